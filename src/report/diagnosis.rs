//! How a diagnosis looks.

use anstyle::Style;
use eksup_model::Environment;
use eksup_model::diagnosis::{Check, CheckStatus, Diagnosis};
use eksup_model::stack::Finding;
use serde_json::{Value, json};

use crate::base::console::{BOLD, DIM, GREEN, RED, YELLOW, inert, labelled, paint};
use crate::base::error::by_cause;

const SUBJECTS_SHOWN: usize = 4;

pub fn document(cluster: &Environment, diagnosis: &Diagnosis) -> Value {
    json!({
        "cluster": cluster,
        "healthy": diagnosis.is_healthy(),
        "asleep": diagnosis.sleep.is_some(),
        "checks": diagnosis.checks,
    })
}

pub fn text(cluster: &Environment, diagnosis: &Diagnosis, shows_all: bool) -> String {
    let mut blocks = vec![format!("{}: {}", paint(BOLD, cluster), tally(diagnosis))];
    blocks.extend(diagnosis.sleep.iter().map(|sleep| {
        let note = inert(&super::sleep::note(&cluster.name, sleep));
        format!("{note} Its nodes, pods and targets were not judged.")
    }));
    blocks.extend(diagnosis.with(CheckStatus::Broken).map(problem));
    blocks.extend(unknowns(diagnosis));
    blocks.extend(diagnosis.with(CheckStatus::Warning).map(problem));
    if shows_all {
        let passed = diagnosis.with(CheckStatus::Ok).map(|check| {
            let subjects = paint(DIM, format!("({})", subjects(check)));
            let label = paint(GREEN, format!("ok {}:", check.link.name()));
            format!("{label} {} {subjects}", inert(&check.finding.message))
        });
        blocks.push(passed.collect::<Vec<_>>().join("\n"));
    }
    blocks.join("\n\n")
}

fn look(status: CheckStatus) -> (Style, &'static str) {
    match status {
        CheckStatus::Broken => (RED, "broken"),
        CheckStatus::Unknown => (YELLOW, "unknown"),
        CheckStatus::Warning => (YELLOW, "warning"),
        CheckStatus::Ok => (GREEN, "ok"),
    }
}

fn tally(diagnosis: &Diagnosis) -> String {
    let statuses = [
        CheckStatus::Broken,
        CheckStatus::Unknown,
        CheckStatus::Warning,
        CheckStatus::Ok,
    ];
    let counts = statuses.into_iter().filter_map(|status| {
        let ((style, word), count) = (look(status), diagnosis.with(status).count());
        let plural = if status == CheckStatus::Warning && count > 1 {
            "s"
        } else {
            ""
        };
        (count > 0).then(|| paint(style, format!("{count} {word}{plural}")))
    });
    let counts = counts.collect::<Vec<_>>().join(", ");
    match (&diagnosis.sleep, diagnosis.is_healthy()) {
        (Some(sleep), _) => format!("{} ({counts})", sleep.phase.word()),
        (None, true) => format!("no broken link found ({counts})"),
        (None, false) => counts,
    }
}

fn problem(check: &Check) -> String {
    let (style, word) = look(check.status);
    let mut text = labelled(
        style,
        &format!("{word} {}", check.link.name()),
        &check.finding,
    );
    let mut detail = |label: &str, value: &str| {
        text.push_str(&format!("\n  {} {}", paint(DIM, label), inert(value)));
    };
    if !check.trace.is_empty() {
        detail("trace:", &check.trace.join(" -> "));
    }
    if !matches!(&check.subjects[..], [only] if check.finding.message.contains(only)) {
        detail("affects:", &subjects(check));
    }
    text
}

/// One block for each failed read, with all the links that wanted it.
fn unknowns(diagnosis: &Diagnosis) -> Vec<String> {
    let unknown = diagnosis.with(CheckStatus::Unknown);
    let causes = by_cause(unknown.map(|check| (&check.finding, check.link.name())));
    let block = |(cause, links): (&Finding, Vec<String>)| {
        let (style, word) = look(CheckStatus::Unknown);
        format!(
            "{}\n  {} {}",
            labelled(style, word, cause),
            paint(DIM, "not checked:"),
            links.join(", ")
        )
    };
    causes.into_iter().map(block).collect()
}

fn subjects(check: &Check) -> String {
    let (shown, rest) = check
        .subjects
        .split_at(check.subjects.len().min(SUBJECTS_SHOWN));
    let more = if rest.is_empty() {
        String::new()
    } else {
        format!(" and {} more", rest.len())
    };
    inert(&format!("{}{more}", shown.join(", ")))
}
