//! Whether Cluster Autoscaler can run, and can scale each group that asks for it.

use super::pods::tolerated;
use crate::report::Report;
use crate::resolve::runs_on_fargate;
use crate::{AUTOSCALER, Config, NodeGroup};

/// An Auto Scaling group takes 50 tags. The rest are EKS's and eksup's.
const MOST_TAGS: usize = 37;
/// What a tag's 128 characters leave after `k8s.io/cluster-autoscaler/node-template/label/`.
const LONGEST_KEY: usize = 82;
/// With these, it would look at other groups than its role may change, or not find its own objects.
const OWN_FLAGS: [&str; 4] = [
    "--cloud-provider",
    "--namespace",
    "--node-group-auto-discovery",
    "--nodes",
];

pub(super) fn check(config: &Config, report: &mut Report) {
    if report.is_unreadable("nodeGroups") || report.is_unreadable("fargateProfiles") {
        return;
    }
    let scaled = || config.node_groups.iter().filter(|(_, one)| one.autoscale);
    let Some((first, _)) = scaled().next() else {
        if report.given("clusterAutoscaler") {
            let hint = "add `autoscale: true` to a node group, or remove it";
            report.error("clusterAutoscaler", "it has no group to scale", hint);
        }
        return;
    };
    if !has_home(config) {
        report.error(
            &format!("nodeGroups.{first}.autoscale"),
            "Cluster Autoscaler has nowhere to run, so nothing would start the first node",
            "give a group without taints a `desired` of at least 1, or add a Fargate profile for `kube-system`",
        );
    }
    for (name, group) in scaled() {
        check_group(config, &format!("nodeGroups.{name}"), group, report);
    }
    for (index, flag) in config.cluster_autoscaler.flags.iter().enumerate() {
        if let Some(name) = flag.split('=').next().filter(|one| OWN_FLAGS.contains(one)) {
            report.error(
                &format!("clusterAutoscaler.flags.{index}"),
                format!("eksup sets `{name}` from the groups that have `autoscale`"),
                "remove it",
            );
        }
    }
}

fn has_home(config: &Config) -> bool {
    let takes_it = |group: &NodeGroup| {
        group.desired > 0 && !group.is_windows() && tolerated(&group.taints, true)
    };
    let of_auto_mode = (config.auto_mode.iter()).flat_map(|own| own.node_pools.values());
    let of_karpenter = (config.karpenter.iter()).flat_map(|own| own.node_pools.values());
    let mut pools = of_karpenter.chain(of_auto_mode);
    let labels = [("app.kubernetes.io/name", AUTOSCALER)];
    config.node_groups.values().any(takes_it)
        || pools.any(|pool| tolerated(&pool.taints, true))
        || (config.auto_mode.iter()).any(|own| !own.built_in_pools.is_empty())
        || runs_on_fargate(config, "kube-system", &labels)
}

fn check_group(config: &Config, path: &str, group: &NodeGroup, report: &mut Report) {
    let mut suspended = group.auto_scaling.suspended_processes.iter();
    if let Some(process) = suspended.find(|one| ["Launch", "Terminate"].contains(&one.as_str())) {
        report.error(
            &format!("{path}.autoScaling.suspendedProcesses"),
            format!("a group cannot be scaled while `{process}` is suspended"),
            "remove it from the list, or remove `autoscale`",
        );
    }
    let labels = group.labels.keys().map(|key| ("labels", key));
    let marks: Vec<_> = labels
        .chain(group.taints.keys().map(|key| ("taints", key)))
        .collect();
    for (field, key) in marks.iter().filter(|(_, key)| key.len() > LONGEST_KEY) {
        report.error(
            &format!("{path}.{field}.{key}"),
            format!("the autoscaler learns of it from a tag, which holds a key of up to {LONGEST_KEY} characters"),
            "shorten it",
        );
    }
    let inherited = (config.tags.keys()).filter(|key| !group.tags.contains_key(*key));
    let count = marks.len() + group.tags.len() + inherited.count();
    if count > MOST_TAGS {
        report.error(
            &format!("{path}.autoscale"),
            format!("each label and taint becomes a tag, and {count} tags are too many"),
            format!("keep the group's labels, taints and tags to {MOST_TAGS} in all"),
        );
    }
}
