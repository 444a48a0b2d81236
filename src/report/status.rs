//! An environment's health.

use std::collections::BTreeMap;

use eksup_aws::LockHolder;
use eksup_engine::{Address, Inventory, Resource};
use eksup_model::Environment;
use eksup_model::record::{Record, State};
use eksup_model::stack::app_addresses;
use serde_json::{Value, json};

use super::document::Unread;
use super::{releases, shapes, summary, table};
use crate::base::console::{BOLD, GREEN, YELLOW, inert, paint};
use crate::base::time;

/// What keeps each resource from being ready.
type Problems = BTreeMap<Address, String>;

/// The kinds that are listed even when they are well.
const LANDMARKS: &[&str] = &[
    "job",
    "cluster",
    "auto-mode",
    "node-group",
    "auto-scaling-group",
    "fargate-profile",
    "addon",
    "helm-release",
];

pub struct Health {
    pub environment: Environment,
    pub record: Option<Record>,
    pub locked_by: Option<LockHolder>,
    pub inventory: Inventory,
    pub unread: Vec<Unread>,
    pub problems: Problems,
    /// Whether every read and every check could be made.
    pub is_known: bool,
}

impl Health {
    fn is_healthy(&self) -> bool {
        let is_complete = (self.record.as_ref())
            .is_none_or(|record| record.state == State::Ready && !record.releases.is_unfinished());
        self.problems.is_empty() && self.is_known && is_complete
    }

    pub fn document(&self) -> Value {
        let record = self.record.as_ref();
        let resources = self.inventory.resources().map(|resource| {
            json!({
                "address": resource.address,
                "id": resource.id,
                "ready": !self.problems.contains_key(&resource.address),
                "message": self.problems.get(&resource.address),
            })
        });
        json!({
            "environment": self.environment,
            "healthy": self.is_healthy(),
            "state": shapes::state(record),
            "protect": record.is_some_and(|record| record.protect),
            "expiresAt": record.and_then(|record| record.expires_at),
            "lockedBy": self.locked_by.as_ref().map(shapes::holder),
            "resources": resources.collect::<Vec<_>>(),
            "apps": shapes::apps(&app_addresses(&self.inventory)),
            "releases": record.map_or(json!([]), |record| releases::document(&record.releases)),
            "unknown": self.unread,
        })
    }

    pub fn text(&self, shows_all: bool) -> String {
        let headline = match (self.is_healthy(), self.problems.len()) {
            (true, _) => paint(GREEN, "healthy"),
            (false, 0) if !self.is_known => paint(YELLOW, "unknown"),
            (false, 0) if self.locked_by.is_some() => paint(YELLOW, "being changed"),
            (false, 0)
                if self
                    .record
                    .as_ref()
                    .is_some_and(|one| one.releases.is_unfinished()) =>
            {
                paint(YELLOW, "its last `deploy` or `rollback` did not finish")
            }
            (false, 0) => paint(YELLOW, "its last `up` or `down` did not finish"),
            (false, count) => paint(YELLOW, format!("{count} not ready")),
        };
        let mut lines = vec![format!("{}: {headline}", paint(BOLD, &self.environment))];
        let lock = (self.locked_by.iter()).map(|holder| format!("Locked by {holder}."));
        let notes = self.record.iter().flat_map(record_lines).chain(lock);
        lines.extend(notes.map(|line| inert(&line)));
        let resources = resource_table(&self.inventory, &self.problems, shows_all);
        lines.push(format!("\n{resources}"));
        lines.extend((self.record.as_ref()).and_then(|record| releases::text(&record.releases)));
        let apps = app_addresses(&self.inventory);
        if !apps.is_empty() {
            lines.push(format!("\n{}", summary::addresses(&apps)));
        }
        lines.join("\n")
    }
}

fn record_lines(record: &Record) -> impl Iterator<Item = String> {
    let lines = [
        record
            .host
            .as_ref()
            .map(|host| format!("A preview on {host}.")),
        record.protect.then(|| "Protected.".to_owned()),
        record.expires_at.map(time::expiry),
    ];
    lines.into_iter().flatten()
}

fn resource_table(inventory: &Inventory, problems: &Problems, shows_all: bool) -> String {
    let is_notable = |resource: &&Resource| {
        let address = &resource.address;
        shows_all
            || problems.contains_key(address)
            || LANDMARKS.contains(&address.kind())
            || address.key().starts_with("deployment/")
            || address.key().starts_with("cronjob/")
    };
    let rows: Vec<_> = inventory
        .resources()
        .filter(is_notable)
        .map(|resource| {
            vec![
                resource.address.to_string(),
                resource.summary(),
                (problems.get(&resource.address).cloned()).unwrap_or_else(|| "ready".to_owned()),
            ]
        })
        .collect();
    let others = inventory.resources().count() - rows.len();
    let rest = if others == 0 {
        String::new()
    } else {
        format!("\n  and {others} more, all ready (-v lists them)")
    };
    format!("{}{rest}", table::align(&rows, "  "))
}
