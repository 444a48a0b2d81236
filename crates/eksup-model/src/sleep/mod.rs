//! An environment whose compute is stopped: what that changed, and what it was before.

mod groups;
mod steps;
#[cfg(test)]
mod tests;
mod workloads;

use std::collections::BTreeMap;

use eksup_engine::{Action, Address, Change, FieldChange, Kind};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::kinds::eks::Addon;
use crate::kinds::helm::Release;
use crate::kinds::kube::Object;
pub use groups::{FoundGroup, SavedGroup};
pub use steps::{SleepStage, SleepStep, WakeStage, WakeStep};
pub use workloads::{FoundPod, FoundWorkloads, SavedWorkload, Tier};

/// It is part of the record, and so a stored format. Nothing is stopped before it is in here.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Sleep {
    pub phase: Phase,
    pub since: Timestamp,
    /// What the environment cost before, in dollars an hour.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub awake_hourly: Option<f64>,
    /// Whether the cluster could be read. If not, only node groups were stopped.
    #[serde(default)]
    pub has_cluster_access: bool,
    /// By the name of their Auto Scaling group.
    #[serde(default)]
    pub groups: BTreeMap<String, SavedGroup>,
    /// By key, such as `deployment/default/web`.
    #[serde(default)]
    pub workloads: BTreeMap<String, SavedWorkload>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Phase {
    FallingAsleep,
    Asleep,
    Waking,
}

impl Phase {
    /// As an environment's state is printed.
    pub fn word(self) -> &'static str {
        match self {
            Self::FallingAsleep => "falling-asleep",
            Self::Asleep => "asleep",
            Self::Waking => "waking",
        }
    }
}

impl Sleep {
    pub fn new(now: Timestamp) -> Self {
        Self {
            phase: Phase::FallingAsleep,
            since: Timestamp::from_second(now.as_second()).unwrap_or(now),
            awake_hourly: None,
            has_cluster_access: false,
            groups: BTreeMap::new(),
            workloads: BTreeMap::new(),
        }
    }

    /// The line of a plan that says that the environment as a whole goes to sleep, or wakes.
    pub fn state_change(before: &str, after: &str) -> Change {
        Change {
            fields: vec![FieldChange::new("state", before.into(), after.into())],
            ..Change::new(Address::new("record", "sleep"), Action::Update)
        }
    }

    /// Whether a sleep is enough to keep the resource at this address from being ready.
    pub fn affects(address: &Address) -> bool {
        [Object::NAME, Release::NAME, Addon::NAME].contains(&address.kind())
    }

    /// Whether the resource at this address is one that it has stopped, or that serves no more.
    pub fn stops(&self, address: &Address) -> bool {
        let key = address.key();
        match address.kind() {
            Object::NAME => self.workloads.contains_key(key) || key.starts_with("ingress/"),
            _ => self.groups.values().any(|group| group.address == *address),
        }
    }

    /// What waking changes.
    pub fn waking_changes(&self) -> Vec<Change> {
        let groups = self.groups.values().filter_map(SavedGroup::waking_change);
        let workloads = (self.workloads.iter()).map(|(key, saved)| saved.waking_change(key));
        let state = Self::state_change(self.phase.word(), "awake");
        [state].into_iter().chain(groups).chain(workloads).collect()
    }
}

/// An update of those `fields` that differ.
fn update(address: Address, mut fields: Vec<FieldChange>) -> Change {
    fields.retain(|field| field.before != field.after);
    Change {
        fields,
        ..Change::new(address, Action::Update)
    }
}
