//! How many nodes each group will have.

use std::collections::BTreeMap;

use eksup_config::{self as config, Config};
use eksup_engine::{Inventory, Memory};

use super::predecessors::{self, last_applied, live_scale};
use crate::kinds::compute::{NodeGroup, Scale, Sizes};

pub(crate) struct Sizing {
    pub sizes: Sizes,
    /// Its sizes after this run, which an autoscaler or a schedule may have moved.
    pub scale: Scale,
    pub is_new: bool,
    /// Whether this run may add nodes to a group that exists.
    pub grows: bool,
    /// The key of the old group whose size it starts with.
    pub predecessor: Option<String>,
}

impl Sizing {
    pub fn of_groups<'a>(
        config: &'a Config,
        inventory: &Inventory,
        memory: &Memory,
    ) -> BTreeMap<&'a str, Self> {
        let mut all = BTreeMap::new();
        let predecessors = predecessors::pair(config, inventory);
        for (key, group) in &config.node_groups {
            let sizes = sizes_of(group);
            let outcome = |scale, key: &str, is_managed| {
                sizes.outcome(scale, &last_applied(memory, key, is_managed))
            };
            let live = live_scale(inventory, key, group);
            let scale = live.map_or(sizes.scale, |live| outcome(live, key, group.is_managed()));
            // It starts as large as an autoscaler made the old group, unless the file changes the size too.
            let inherited = (predecessors.get(key.as_str()))
                .map(|old| (old, outcome(old.scale, &old.key, old.is_managed)))
                .filter(|(_, inherited)| inherited.desired > scale.desired);
            // During a replacement, the sizes that were read may be either group's.
            let managed = inventory.all::<NodeGroup>();
            let is_half_replaced = managed.filter(|one| one.key == *key).count() > 1;
            let sizing = Self {
                scale: inherited.map_or(scale, |(_, inherited)| inherited),
                is_new: live.is_none(),
                grows: live.is_some_and(|live| scale.desired > live.desired || is_half_replaced),
                predecessor: inherited.map(|(old, _)| old.key.clone()),
                sizes,
            };
            all.insert(key.as_str(), sizing);
        }
        all
    }

    pub fn adds_nodes(&self) -> bool {
        self.is_new || self.grows
    }
}

fn sizes_of(config: &config::NodeGroup) -> Sizes {
    let schedules = || config.schedules.values();
    Sizes {
        scale: Scale {
            min: signed(config.min),
            desired: signed(config.desired),
            max: signed(config.max),
        },
        scheduled_mins: schedules().filter_map(|one| one.min).map(signed).collect(),
        scheduled_maxes: schedules().filter_map(|one| one.max).map(signed).collect(),
        is_autoscaled: config.autoscale,
    }
}

/// AWS's numbers are signed.
pub(crate) fn signed(number: u32) -> i32 {
    number.try_into().unwrap_or(i32::MAX)
}
