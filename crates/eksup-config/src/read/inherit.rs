//! The default node group, and `nodeDefaults`.

use super::MAX_EXPANSION;
use crate::error::{Problem, loose};
use crate::tree::{Data, Entry, Node, Origin};

/// A node group's keys that only one type of group has.
pub(crate) const MANAGED_KEYS: &[&str] = &[
    "version",
    "releaseVersion",
    "update",
    "nodeRepair",
    "remoteAccess",
];
pub(crate) const SELF_MANAGED_KEYS: &[&str] = &["autoScaling", "hibernation"];

/// A node group's keys that go into its launch template.
pub(crate) const TEMPLATE_KEYS: &[&str] = &[
    "disk",
    "volumes",
    "sshKey",
    "securityGroups",
    "metadata",
    "monitoring",
    "networkInterfaces",
    "efa",
    "placement",
    "capacityReservation",
    "cpu",
    "enclave",
    "hibernation",
    "licenses",
    "autoRecovery",
    "privateDnsName",
    "terminationProtection",
    "ebsOptimized",
    "kubelet",
    "userData",
    "ami",
];

pub(super) fn node_defaults(root: &mut Node, problems: &mut Vec<Problem>) {
    let has = |key| root.get(key).is_some_and(|node| !node.entries().is_empty());
    let has_auto_mode = (root.get("autoMode")).is_some_and(|node| node.boolean() != Some(false));
    let has_others =
        (root.find("cluster.externalNodes").0).is_some_and(|node| node.boolean() == Some(true));
    let needs_group =
        !has("nodeGroups") && !has("fargateProfiles") && !has_auto_mode && !has_others;
    if root.get("host").is_some() || root.find("cluster.existing").0.is_some() {
        return;
    }
    let defaults = root.get("nodeDefaults").cloned().unwrap_or_default();
    let Some(groups) = root.slot("nodeGroups", &Origin::Nowhere) else {
        return;
    };
    if needs_group {
        groups.slot("main", &Origin::Nowhere);
    }
    let Data::Map(groups) = &mut groups.data else {
        return;
    };
    if defaults.weight() * groups.len() > MAX_EXPANSION {
        let message = "all groups together inherit more than 16 MiB";
        problems.push(Problem::new(
            &defaults.origin,
            "nodeDefaults",
            message,
            "make it smaller",
        ));
        return;
    }
    for group in groups {
        let skipped = not_inherited(&group.value, &defaults);
        let applies = |entry: &&Entry| !skipped.contains(&entry.key.as_str());
        merge(&mut group.value, defaults.entries().iter().filter(applies));
    }
}

/// The defaults that cannot apply to a group, given what it says itself.
fn not_inherited(group: &Node, defaults: &Node) -> Vec<&'static str> {
    let kind = group
        .get("type")
        .or(defaults.get("type"))
        .and_then(Node::text);
    let self_managed = kind.is_some_and(|kind| loose(kind) == "selfmanaged");
    let mut keys = if self_managed {
        MANAGED_KEYS
    } else {
        SELF_MANAGED_KEYS
    }
    .to_vec();
    let template = group.get("launchTemplate").map(Node::boolean);
    if template == Some(Some(false)) {
        keys.extend(TEMPLATE_KEYS.iter().filter(|key| **key != "disk"));
    } else if template == Some(None) {
        keys.extend(TEMPLATE_KEYS);
        keys.extend(self_managed.then_some("amiType"));
    }
    if group.find("autoScaling.instanceRequirements").0.is_some() {
        keys.push("instanceTypes");
    }
    if group.get("ami").is_some() {
        keys.push("releaseVersion");
    }
    if group.find("userData.custom").0.is_some() {
        keys.extend(["userData", "kubelet"]);
    }
    // An existing role excludes the other role keys, so the two are never mixed.
    let existing = |node: &Node| node.find("role.arn").0.is_some();
    if group.get("role").is_some() && (existing(group) || existing(defaults)) {
        keys.push("role");
    }
    keys
}

fn merge<'a>(node: &mut Node, defaults: impl Iterator<Item = &'a Entry>) {
    for default in defaults {
        match node.slot(&default.key, &default.origin) {
            Some(own) if matches!(own.data, Data::Null) => *own = default.value.clone(),
            Some(own) => merge(own, default.value.entries().iter()),
            None => return,
        }
    }
}

#[test]
fn each_key_of_a_group_is_its_own_or_its_templates() {
    let own = "type min desired max instanceTypes capacityType amiType releaseVersion labels taints \
        subnets zones role tags update nodeRepair autoscale autoScaling schedules launchTemplate \
               version remoteAccess";
    let group = serde_json::to_value(crate::NodeGroup::default()).unwrap();
    let mut keys: Vec<_> = group.as_object().unwrap().keys().collect();
    let mut classed: Vec<_> = own
        .split(' ')
        .chain(TEMPLATE_KEYS.iter().copied())
        .collect();
    keys.sort();
    classed.sort_unstable();
    assert_eq!(keys, classed);
}
