//! Auto Mode's nodes, and the fee on each.

use std::collections::BTreeMap;

use super::{Meter, Planned, Usage};
use crate::kinds::eks::AutoMode;
use crate::kinds::kube::Object;
use crate::scheduling::requested_by;

/// The cheapest type that a pool launches by default, and the CPUs and GiB that it leaves for pods.
const SMALLEST: (&str, f64, f64) = ("c6a.large", 1.8, 3.0);
/// A node's two volumes, at their default sizes.
const DISK_GIB: u64 = 4 + 80;

pub(super) fn add(
    planned: Planned<'_>,
    is_after: bool,
    objects: &BTreeMap<String, Object>,
    usage: &mut Usage,
) {
    let config = planned.config;
    let wanted = config.auto_mode.as_ref().filter(|own| own.has_pools());
    let exists = planned.inventory.get::<AutoMode>(AutoMode::KEY).is_some();
    let has_pools = objects.values().any(|one| one.auto_mode_class().is_some());
    if !(has_pools || (wanted.is_some() && (is_after || exists))) {
        return;
    }
    usage.add(
        Meter::Unpriced("nodes that Auto Mode adds, each with a fee of about 12%".to_owned()),
        1,
    );
    for node in &planned.facts.auto_mode.instances {
        add_nodes(usage, &node.instance_type, node.is_spot, 1);
        usage.add(Meter::PublicAddress, node.public_address.is_some().into());
    }
    // Before it has run, the least that the file's pods take.
    if let Some(own) = wanted.filter(|_| !exists && config.node_groups.is_empty()) {
        let (smallest, cpus, gibibytes) = SMALLEST;
        let Some((cpu, memory)) = requested_by(objects.values()) else {
            return;
        };
        let mut pools = own
            .node_pools
            .values()
            .filter(|pool| pool.taints.is_empty());
        match pools.next().and_then(|pool| pool.instance_types.first()) {
            Some(chosen) => add_nodes(usage, chosen, false, 1),
            None => {
                let count = (cpu / cpus).max(memory / gibibytes).ceil().max(1.0);
                add_nodes(usage, smallest, false, count as u64);
            }
        }
    }
}

fn add_nodes(usage: &mut Usage, kind: &str, is_spot: bool, count: u64) {
    let kind = kind.to_owned();
    usage.add(Meter::AutoModeFee(kind.clone()), count);
    usage.add(Meter::Instance { kind, is_spot }, count);
    usage.add(Meter::Volume("gp3".to_owned()), DISK_GIB * count);
}
