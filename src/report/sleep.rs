//! What `sleep` and `wake` end on, and what other commands say of a sleeping environment.

use std::time::Duration;

use eksup_model::cost::Cost;
use eksup_model::sleep::{Phase, Sleep};
use eksup_model::stack::AppAddress;
use serde_json::{Value, json};

use super::{cost, shapes, summary, table};
use crate::base::console::{GREEN, YELLOW, inert, paint};
use crate::base::time::human;

pub struct Slept {
    /// The compute that could not be stopped.
    pub running: Vec<String>,
    pub awake_hourly: Option<f64>,
    /// Of what still bills.
    pub cost: Option<Cost>,
}

pub struct Woken {
    pub apps: Vec<AppAddress>,
    /// The keys of the workloads that were not ready before the sleep.
    pub unawaited: Vec<String>,
    /// Whether the cluster could be asked.
    pub is_checked: bool,
}

impl Slept {
    /// In dollars an hour and a month.
    fn saving(&self) -> Option<(f64, f64)> {
        Some(self.cost.as_ref()?.below(self.awake_hourly?))
    }

    pub fn details(done: Option<&Self>) -> Value {
        let saving = done.and_then(Self::saving);
        json!({
            "saves": saving.map(|(hourly, monthly)| json!({"hourly": hourly, "monthly": monthly})),
            "cost": done.and_then(|done| done.cost.as_ref()),
            "stillRunning": done.map_or(&[][..], |done| &done.running),
        })
    }

    pub fn text(&self, name: &str, elapsed: Duration) -> String {
        let style = if self.running.is_empty() {
            GREEN
        } else {
            YELLOW
        };
        let state = paint(style.bold(), format!("{name} is asleep"));
        let mut lines = vec![format!(
            "\n{state} after {}. Its data and addresses are kept, and `eksup wake` starts it again.",
            human(elapsed)
        )];
        if !self.running.is_empty() {
            lines.push(format!(
                "\nThese could not be stopped: {}.",
                inert(&self.running.join(", "))
            ));
        }
        lines.push(match self.saving() {
            Some((hourly, monthly)) => format!(
                "\nIt saves ${hourly:.2} an hour, ${monthly:.2} a month, before any Fargate pods and traffic."
            ),
            None => "\nWhat it saves is unknown.".to_owned(),
        });
        lines.extend(self.cost.iter().flat_map(still_billed));
        lines.join("\n")
    }
}

fn still_billed(cost: &Cost) -> Vec<String> {
    let bound = if cost.complete { "" } else { "at least " };
    let rows = cost.parts.iter().map(|part| {
        let price = (part.monthly).map_or("price unknown".to_owned(), |one| {
            format!("${one:.2} a month")
        });
        vec![cost::counted(part), price]
    });
    let mut lines = vec![
        format!(
            "It still bills {bound}${:.2} an hour, ${:.2} a month:",
            cost.hourly, cost.monthly
        ),
        table::align(&Vec::from_iter(rows), "  "),
    ];
    lines
        .extend((cost.estimated_from).map(|source| format!("These are estimates, from {source}.")));
    lines
}

impl Woken {
    pub fn details(done: Option<&Self>) -> Value {
        json!({
            "wasAsleep": done.is_some(),
            "apps": shapes::apps(done.map_or(&[], |done| &done.apps)),
            "notAwaited": done.map_or(&[][..], |done| &done.unawaited),
        })
    }

    pub fn text(&self, name: &str, elapsed: Duration) -> String {
        let state = paint(GREEN.bold(), format!("{name} is awake"));
        let mut lines = vec![format!("\n{state} after {}.", human(elapsed))];
        if !self.is_checked {
            lines.push("Its instances are in service. `sleep` could not read the cluster, so no pod was checked.".to_owned());
        }
        if !self.unawaited.is_empty() {
            let keys = inert(&self.unawaited.join(", "));
            lines.push(format!(
                "These were not ready before the sleep, and were not waited for: {keys}."
            ));
        }
        if !self.apps.is_empty() {
            lines.push(format!("\n{}", summary::addresses(&self.apps)));
        }
        lines.join("\n")
    }
}

/// A sentence about `name`, whose cluster is in this sleep.
pub fn note(name: &str, sleep: &Sleep) -> String {
    match sleep.phase {
        Phase::Asleep => format!(
            "{name} has been asleep since {}; `eksup wake` starts it.",
            sleep.since
        ),
        Phase::FallingAsleep => {
            format!("{name} is partly asleep; `eksup sleep` goes on, and `eksup wake` goes back.")
        }
        Phase::Waking => format!("{name} is partly awake; `eksup wake` goes on."),
    }
}
