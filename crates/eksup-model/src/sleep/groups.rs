//! Node groups during a sleep. Nothing in AWS remembers the size that a group had.

use std::collections::BTreeSet;

use eksup_engine::{Address, Change, FieldChange, Inventory};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Sleep, update};
use crate::kinds::compute::{
    AutoScalingGroup, Member, MemberState, Members, NodeGroup, Scale, WarmPool,
};
use crate::stack::Finding;

/// It would start the group again in the morning.
const SCHEDULES: &str = "ScheduledActions";
/// It runs the scaling policies that others may have put on a self-managed group.
const POLICIES: &str = "AlarmNotification";

/// A group's Auto Scaling group as it is. EKS learns late of a size that an autoscaler has set.
#[derive(Clone, Debug, Default)]
pub struct FoundGroup {
    pub members: Members,
    pub suspended: Vec<String>,
    pub warm_pool: Option<WarmPool>,
    pub has_schedules: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SavedGroup {
    pub address: Address,
    /// A managed group's name in EKS, through which it is resized.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node_group: Option<String>,
    pub scale: Scale,
    /// The processes that only the sleep has suspended.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub paused: Vec<String>,
    /// A pool grows by as much as its group shrinks, so it is deleted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub warm_pool: Option<WarmPool>,
    /// Where it had a node and the cluster has a volume, until it has a node there again.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub zones: BTreeSet<String>,
}

impl FoundGroup {
    pub fn is_stopped(&self) -> bool {
        is_zero(self.members.scale) && self.members.all.is_empty() && !self.members.has_warm_pool
    }

    /// Why it would not go to zero.
    pub fn obstacle(&self, address: &Address) -> Option<Finding> {
        let is_held = |one: &&Member| one.is_protected || one.state == MemberState::Standby;
        if let Some(Member { id, .. }) = self.members.all.iter().find(is_held) {
            return Some(Finding::new(
                format!("{address}: its instance {id} is on standby or protected from scale-in"),
                "lift that in Auto Scaling, and run `eksup sleep` again",
            ));
        }
        let mut suspended = self.suspended.iter().filter(|_| !self.is_stopped());
        let process = suspended.find(|one| ["Launch", "Terminate"].contains(&one.as_str()))?;
        Some(Finding::new(
            format!("{address}: it cannot stop and start again while `{process}` is suspended"),
            "resume that process, and run `eksup sleep` again",
        ))
    }
}

impl SavedGroup {
    /// `volume_zones` is `None` if the cluster could not be asked, and any zone may then have one.
    pub fn of(
        address: Address,
        node_group: Option<String>,
        found: &FoundGroup,
        volume_zones: Option<&BTreeSet<String>>,
    ) -> Self {
        let processes = match (node_group.is_some(), found.has_schedules) {
            (false, _) => &[POLICIES, SCHEDULES][..],
            (true, true) => &[SCHEDULES],
            (true, false) => &[],
        };
        let mut paused: Vec<_> = processes.iter().map(ToString::to_string).collect();
        paused.retain(|process| !found.suspended.contains(process));
        let zones = found.members.counted().map(|one| one.zone.clone());
        Self {
            address,
            node_group,
            scale: found.members.scale,
            paused,
            warm_pool: found.warm_pool.clone(),
            zones: (zones.filter(|zone| volume_zones.is_none_or(|all| all.contains(zone))))
                .collect(),
        }
    }

    /// What going to sleep changes, if `self` is how the group is now.
    pub fn sleeping_change(&self) -> Option<Change> {
        Some(update(self.address.clone(), self.fields())).filter(|one| !one.fields.is_empty())
    }

    pub(super) fn waking_change(&self) -> Option<Change> {
        let mut change = self.sleeping_change()?;
        for field in &mut change.fields {
            std::mem::swap(&mut field.before, &mut field.after);
        }
        Some(change)
    }

    fn fields(&self) -> Vec<FieldChange> {
        let pauses = self.paused.iter().map(|process| {
            let path = format!("processes.{process}");
            FieldChange::new(path, "running".into(), "suspended".into())
        });
        let own = [
            FieldChange::new("min", self.scale.min.into(), 0.into()),
            FieldChange::new("desired", self.scale.desired.into(), 0.into()),
            FieldChange::new("warmPool", json!(self.warm_pool), json!(null)),
        ];
        own.into_iter().chain(pauses).collect()
    }

    /// Its sizes once it is awake. Nodes that something has added meanwhile may hold pods, and stay.
    pub fn restored(&self, found: Scale) -> Scale {
        let desired = self.scale.desired.max(found.desired.min(self.scale.max));
        Scale {
            desired,
            ..self.scale
        }
    }

    /// A volume attaches only in its own zone, and Auto Scaling chooses the zones itself. It does
    /// spread evenly, so these sizes, if `members` lack a zone, give one node in each.
    pub fn widened(&self, members: &Members) -> Option<Scale> {
        let mut needed = self.zones.iter().filter(|one| members.zones.contains(one));
        let lacks_one = needed.any(|zone| members.counted().all(|one| one.zone != *zone));
        let desired = i32::try_from(members.zones.len()).ok()?;
        (lacks_one && members.scale.desired < desired).then_some(Scale {
            min: self.scale.min,
            desired,
            max: self.scale.max.max(desired),
        })
    }

    /// The instances beyond its size, which leave one in each zone that has a volume.
    pub fn spare(&self, members: &Members) -> Vec<String> {
        let (mut seen, mut spare) = (BTreeSet::new(), Vec::new());
        for member in members.counted() {
            if !(self.zones.contains(&member.zone) && seen.insert(&member.zone)) {
                spare.push(member.id.clone());
            }
        }
        let size = usize::try_from(self.scale.desired).unwrap_or_default();
        spare.truncate(members.counted().count().saturating_sub(size));
        spare
    }

    fn awake(&self, found: Scale) -> Scale {
        match is_zero(found) {
            true => Scale {
                max: found.max.max(self.scale.desired),
                ..self.scale
            },
            false => found,
        }
    }
}

impl Sleep {
    /// An earlier run may have stopped the group since it saved it, so what that run saw stands.
    pub fn save_group(&mut self, name: &str, found: SavedGroup) {
        let Some(saved) = self.groups.get_mut(name) else {
            self.groups.insert(name.to_owned(), found);
            return;
        };
        if is_zero(saved.scale) {
            saved.scale = found.scale;
        }
        if saved.zones.is_empty() {
            saved.zones = found.zones;
        }
        saved.warm_pool = saved.warm_pool.take().or(found.warm_pool);
        saved.paused.extend(found.paused);
        saved.paused.sort();
        saved.paused.dedup();
    }

    /// Shows each group as waking will leave it, so that the sleep is no difference from the file.
    pub fn show_groups_awake(&self, inventory: &mut Inventory) {
        for mut live in Vec::from_iter(inventory.all::<NodeGroup>()) {
            if let Some(saved) = self.groups.get(&live.output.auto_scaling_group) {
                live.spec.sizes.scale = saved.awake(live.spec.sizes.scale);
                inventory.insert(live);
            }
        }
        for mut live in Vec::from_iter(inventory.all::<AutoScalingGroup>()) {
            if let Some(saved) = self.groups.get(&live.id) {
                let spec = &mut live.spec;
                spec.sizes.scale = saved.awake(spec.sizes.scale);
                (spec.suspended_processes).retain(|process| !saved.paused.contains(process));
                spec.warm_pool = spec.warm_pool.take().or(saved.warm_pool.clone());
                inventory.insert(live);
            }
        }
    }
}

fn is_zero(scale: Scale) -> bool {
    (scale.min, scale.desired) == (0, 0)
}
