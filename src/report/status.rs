//! An environment's health.

use std::collections::BTreeMap;

use eksup_aws::LockHolder;
use eksup_engine::{Address, Inventory, Resource};
use eksup_model::Environment;
use eksup_model::record::{Record, State};
use eksup_model::sleep::{Phase, Sleep};
use eksup_model::stack::app_addresses;
use eksup_model::target_cluster::TargetCluster;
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
    pub cluster: TargetCluster,
    pub record: Option<Record>,
    /// Its own, or its host's.
    pub sleep: Option<Sleep>,
    pub locked_by: Option<LockHolder>,
    pub inventory: Inventory,
    pub unread: Vec<Unread>,
    pub problems: Problems,
    /// Whether every read and every check could be made.
    pub is_known: bool,
}

impl Health {
    fn is_healthy(&self) -> bool {
        let is_complete = (self.record.as_ref()).is_none_or(|record| {
            record.state == State::Ready
                && record.forgetting.is_none()
                && !record.releases.is_unfinished()
        });
        let is_settled = (self.sleep.as_ref()).is_none_or(|sleep| sleep.phase == Phase::Asleep);
        self.problems.is_empty() && self.is_known && is_complete && is_settled
    }

    /// Why a resource is not ready, if it is not.
    fn condition(&self, address: &Address) -> Option<&str> {
        let is_stopped = self
            .sleep
            .as_ref()
            .is_some_and(|sleep| sleep.stops(address));
        (self.problems.get(address).map(String::as_str)).or(is_stopped.then_some("asleep"))
    }

    /// The name of an existing cluster, which is no resource of ours, and what is wrong with it.
    fn existing_cluster(&self) -> Option<(&str, Option<&String>)> {
        let name = &self.cluster.existing.as_ref()?.name;
        Some((name, self.problems.get(&Address::new("cluster", name))))
    }

    pub fn document(&self) -> Value {
        let record = self.record.as_ref();
        let resources = self.inventory.resources().map(|resource| {
            json!({
                "address": resource.address,
                "id": resource.id,
                "ready": self.condition(&resource.address).is_none(),
                "message": self.condition(&resource.address),
            })
        });
        let mut document = json!({
            "environment": self.environment,
            "healthy": self.is_healthy(),
            "state": shapes::state(record, self.sleep.as_ref()),
            "protect": record.is_some_and(|record| record.protect),
            "expiresAt": record.and_then(|record| record.expires_at),
            "lockedBy": self.locked_by.as_ref().map(shapes::holder),
            "resources": resources.collect::<Vec<_>>(),
            "apps": shapes::apps(&app_addresses(&self.inventory)),
            "releases": record.map_or(json!([]), |record| releases::document(&record.releases)),
            "unknown": self.unread,
        });
        if let Some((name, problem)) = self.existing_cluster() {
            document["existingCluster"] =
                json!({"name": name, "ready": problem.is_none(), "message": problem});
        }
        document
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
        let headline = match (&self.sleep, self.problems.len()) {
            (None, _) => headline,
            (Some(sleep), 0) => paint(YELLOW, sleep.phase.word()),
            (Some(sleep), _) => format!("{}, {headline}", paint(YELLOW, sleep.phase.word())),
        };
        let mut lines = vec![format!("{}: {headline}", paint(BOLD, &self.environment))];
        lines.extend(
            self.existing_cluster()
                .map(|(name, problem)| match problem {
                    Some(problem) => {
                        inert(&format!("It ran on an existing cluster, and {problem}."))
                    }
                    None => inert(&format!("On the existing cluster {name}.")),
                }),
        );
        let sleeper = (self.cluster.owner.as_ref()).unwrap_or(&self.environment.name);
        lines.extend((self.sleep.iter()).map(|sleep| inert(&super::sleep::note(sleeper, sleep))));
        let lock = (self.locked_by.iter()).map(|holder| format!("Locked by {holder}."));
        let notes = self.record.iter().flat_map(record_lines).chain(lock);
        lines.extend(notes.map(|line| inert(&line)));
        let resources = resource_table(self, shows_all);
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

fn resource_table(health: &Health, shows_all: bool) -> String {
    let inventory = &health.inventory;
    let is_notable = |resource: &&Resource| {
        let address = &resource.address;
        shows_all
            || health.condition(address).is_some()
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
                health
                    .condition(&resource.address)
                    .unwrap_or("ready")
                    .to_owned(),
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
