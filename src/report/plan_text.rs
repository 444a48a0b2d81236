//! A plan, or a drift check, for a terminal.

use anstyle::Style;
use eksup_engine::{Action, Change};
use eksup_model::audit::Alert;

use super::document::{PlanDocument, drift_word, symbol, widens_access};
use super::field_text::{self, Voice};
use super::{attribution, cost, sections};
use crate::base::console::{BOLD, DIM, GREEN, RED, YELLOW, inert, labelled, paint};
use crate::base::time;

const WIDEST_ADDRESS: usize = 48;

pub fn plan(document: &PlanDocument, shows_every_field: bool) -> String {
    let mut lines = vec![paint(BOLD, format!("Plan for {}", document.environment))];
    let warnings = dangers(document);
    if !warnings.is_empty() {
        lines.push(format!("\n{}", paint(RED.bold(), "Take care")));
        lines.extend(indented(&format!("  {} ", paint(RED, "!")), warnings));
    }
    for (section, changes) in sections::grouped(&document.changes) {
        lines.push(format!("\n{}", paint(BOLD, section.title())));
        let width = changes
            .iter()
            .map(|change| change.address.as_str().len())
            .filter(|width| *width <= WIDEST_ADDRESS)
            .max();
        for change in changes {
            let mark = paint(
                colour(change.action),
                format!("{:>3}", symbol(change.action)),
            );
            let address = format!(
                "{:width$}",
                inert(change.address.as_str()),
                width = width.unwrap_or_default()
            );
            let line = match description(change) {
                text if text.is_empty() => address.trim_end().to_owned(),
                text => format!("{address}  {}", paint(DIM, text)),
            };
            lines.push(format!("{mark} {line}"));
            let fields = details(change, Voice::Plan, shows_every_field);
            lines.extend(indented("        ", fields));
        }
    }
    lines.push(String::new());
    lines.extend(remarks(document));
    lines.push(paint(
        BOLD,
        match document.tally() {
            tally if !tally.is_empty() => format!("Plan: {tally}."),
            _ if document.problems().is_empty() => "No changes.".to_owned(),
            _ => "No changes can be planned.".to_owned(),
        },
    ));
    lines.join("\n")
}

pub fn drift(document: &PlanDocument) -> String {
    let mut lines = vec![paint(
        BOLD,
        format!("Drift check of {}", document.environment),
    )];
    let mut changes: Vec<_> = document.changes.iter().collect();
    changes.sort_by_key(|change| !widens_access(change));
    if !changes.is_empty() {
        lines.push(String::new());
    }
    for change in changes {
        let (style, mark) = if widens_access(change) {
            (RED, "!")
        } else {
            (YELLOW, "*")
        };
        let reason = change
            .cause
            .as_ref()
            .map(|cause| format!(" ({})", inert(&cause.to_string())))
            .unwrap_or_default();
        lines.push(format!(
            "  {} {}: {}{reason}",
            paint(style, mark),
            inert(change.address.as_str()),
            drift_word(change.action)
        ));
        lines.extend(indented("      ", details(change, Voice::Drift, false)));
        lines.extend(indented(
            "      ",
            attribution::lines(document, &change.address),
        ));
    }
    lines.push(String::new());
    lines.extend(remarks(document));
    let mut advice = "";
    if !document.changes.is_empty() {
        lines.extend(
            document
                .blockers
                .iter()
                .map(|blocker| labelled(RED, "blocked", blocker)),
        );
        advice = match (document.blockers.is_empty(), document.alerts.is_empty()) {
            (true, true) => " `eksup up` repairs it.",
            (true, false) => " `eksup up` repairs all but the alerts.",
            (false, _) => "",
        };
    }
    lines.push(format!(
        "{}{advice}",
        paint(BOLD, format!("{}.", document.drift_verdict()))
    ));
    lines.join("\n")
}

fn indented(prefix: &str, lines: Vec<String>) -> impl Iterator<Item = String> {
    lines.into_iter().map(move |line| format!("{prefix}{line}"))
}

/// Every hazard, then the deletions that have none, unless the whole environment goes.
pub(super) fn dangers(document: &PlanDocument) -> Vec<String> {
    let hazards = document
        .hazards()
        .into_iter()
        .map(|(address, hazard)| format!("{address}: {}", hazard.message));
    let plain = document
        .changes
        .iter()
        .filter(|change| !document.is_teardown && change.hazards.is_empty());
    let removals = plain.filter_map(|change| match change.action {
        Action::Delete => Some(format!("{} is deleted", change.address)),
        Action::Replace => Some(format!("{} is replaced", change.address)),
        _ => None,
    });
    hazards.chain(removals).map(|line| inert(&line)).collect()
}

pub(super) fn description(change: &Change) -> String {
    let id = change.id.as_deref().filter(|id| {
        change.action == Action::Delete && id.len() <= 32 && !change.address.key().contains(id)
    });
    let summary = Some(change.summary.as_str()).filter(|_| change.action != Action::Update);
    let cause = change.cause.as_ref().map(ToString::to_string);
    let parts = [id, summary, cause.as_deref()]
        .into_iter()
        .flatten()
        .filter(|part| !part.is_empty());
    inert(&parts.collect::<Vec<_>>().join("  "))
}

pub(super) fn details(change: &Change, voice: Voice, shows_every_field: bool) -> Vec<String> {
    let fields = change.fields.iter();
    match change.action {
        Action::Create if !shows_every_field => Vec::new(),
        Action::Create => fields
            .map(|field| {
                format!(
                    "{}: {}",
                    inert(&field.path),
                    field_text::value(&field.after)
                )
            })
            .collect(),
        _ => fields
            .flat_map(|field| field_text::lines(field, voice))
            .collect(),
    }
}

/// The lines that a plan and a drift check both end on.
pub(super) fn notes(document: &PlanDocument) -> Vec<(&'static str, String)> {
    let remarks = [
        ("kept", &document.kept),
        ("not ready", &document.unready),
        ("not compared", &document.uncompared),
    ];
    let remarks = remarks.into_iter().flat_map(|(label, remarks)| {
        (remarks.iter()).map(move |one| (label, format!("{}: {}", one.address, one.message)))
    });
    let notes = document
        .notes
        .iter()
        .cloned()
        .chain(document.expires_at.map(time::expiry))
        .map(|note| ("note", note));
    let alerts = document.alerts.iter().flat_map(|alert| {
        let Alert {
            address,
            message,
            hint,
        } = alert;
        let text =
            format!("{address}: {message}. It is another's, so `eksup up` leaves it: {hint}");
        let more = attribution::lines(document, address).into_iter();
        let more = more.map(move |line| format!("{address}: {line}"));
        std::iter::once(text)
            .chain(more)
            .map(|line| ("alert", line))
    });
    alerts
        .chain(remarks)
        .chain(notes)
        .map(|(label, text)| (label, inert(&text)))
        .collect()
}

fn remarks(document: &PlanDocument) -> Vec<String> {
    let warnings = document
        .warnings
        .iter()
        .map(|warning| labelled(YELLOW, "warning", warning));
    let notes = notes(document)
        .into_iter()
        .map(|(label, text)| format!("{} {text}", paint(BOLD, format!("{label}:"))));
    let cost = document
        .cost
        .as_ref()
        .map(cost::lines)
        .filter(|lines| !lines.is_empty());
    let cost = cost.map(|lines| format!("{} {}", paint(BOLD, "cost:"), lines.join("\n      ")));
    warnings.chain(notes).chain(cost).collect()
}

fn colour(action: Action) -> Style {
    match action {
        Action::Create | Action::Adopt => GREEN,
        Action::Update | Action::Release => YELLOW,
        Action::Replace | Action::Delete => RED,
    }
}
