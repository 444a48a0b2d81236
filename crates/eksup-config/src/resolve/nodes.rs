//! Defaults of node groups, Fargate profiles and Karpenter.

use super::dedup;
use crate::report::Report;
use crate::{
    CapacityType, Config, Karpenter, MixedInstances, NodeGroup, PlacementStrategy, Selector, Taint,
    Zones,
};

pub(crate) const KARPENTER_VERSION: &str = "1.14.1";

pub(super) fn resolve(config: &mut Config, report: &Report) {
    for (name, group) in &mut config.node_groups {
        let given = |key: &str| report.given(&format!("nodeGroups.{name}.{key}"));
        if let Some(has_template) = report.switch(&format!("nodeGroups.{name}.launchTemplate")) {
            (group.launch_template, group.has_no_template) = (None, !has_template);
        }
        resolve_sizes(group, given);
        resolve_instances(group, given);
        // Few Linux pods say that they need Linux. Only eksup's user data taints a self-managed node.
        if group.is_windows() && (group.is_managed() || !group.has_own_user_data()) {
            group.taints.entry("os".to_owned()).or_insert(Taint {
                value: Some("windows".to_owned()),
                ..Taint::default()
            });
        }
    }
    for (name, profile) in &mut config.fargate_profiles {
        if profile.selectors.is_empty() {
            profile.selectors.push(Selector {
                namespace: name.clone(),
                ..Selector::default()
            });
        }
    }
    if let Some(karpenter) = &mut config.karpenter {
        resolve_karpenter(karpenter);
    }
}

fn resolve_sizes(group: &mut NodeGroup, given: impl Fn(&str) -> bool) {
    if !given("desired") {
        let most = if given("max") { group.max } else { u32::MAX };
        let fewest = if given("min") { group.min } else { 0 };
        group.desired = group.desired.min(most).max(fewest);
    }
    if !given("min") {
        group.min = group.min.min(group.desired);
    }
    if !given("max") {
        group.max = group.max.max(group.desired).max(group.min);
    }
}

fn resolve_instances(group: &mut NodeGroup, given: impl Fn(&str) -> bool) {
    let managed = group.is_managed();
    let scaling = &mut group.auto_scaling;
    let by_attributes = scaling.instance_requirements.is_some();
    if by_attributes && !given("instanceTypes") {
        group.instance_types.clear();
    }

    let spot = group.capacity_type == CapacityType::Spot;
    if !managed && (spot || by_attributes || group.instance_types.len() > 1) {
        let mixed = scaling
            .mixed_instances
            .get_or_insert_with(MixedInstances::default);
        if spot && !given("autoScaling.mixedInstances.onDemandPercentage") {
            mixed.on_demand_percentage = 0;
        }
    }
    // Once the autoscaler has left the zones uneven, rebalancing would end nodes without a drain.
    if group.autoscale && !managed && !given("autoScaling.suspendedProcesses") {
        scaling.suspended_processes.push("AZRebalance".to_owned());
    }
    dedup(&mut scaling.suspended_processes);
    dedup(&mut scaling.metrics);
    dedup(&mut scaling.target_groups);

    let placement = &mut group.placement;
    if group.efa && placement.group.is_none() {
        placement.strategy.get_or_insert(PlacementStrategy::Cluster);
    }
    // A cluster placement group cannot span zones.
    if (group.efa || placement.strategy == Some(PlacementStrategy::Cluster))
        && placement
            .strategy
            .is_none_or(|strategy| strategy == PlacementStrategy::Cluster)
        && !group.has_own_subnets()
    {
        group.zones.get_or_insert(Zones::Count(1));
    }
}

fn resolve_karpenter(karpenter: &mut Karpenter) {
    if karpenter.chart.contains("://") {
        karpenter
            .version
            .get_or_insert_with(|| KARPENTER_VERSION.to_owned());
    }
    if karpenter.node_pools.is_empty() {
        karpenter
            .node_pools
            .entry("default".to_owned())
            .or_default();
    }
    if karpenter
        .node_pools
        .values()
        .any(|pool| pool.node_class == "default")
    {
        karpenter
            .node_classes
            .entry("default".to_owned())
            .or_default();
    }
}

/// Matches with the wildcards `*` and `?`.
pub fn matches_wildcard(pattern: &str, text: &str) -> bool {
    wildmatch::WildMatch::new(pattern).matches(text)
}

fn selectors<'a>(config: &'a Config, namespace: &'a str) -> impl Iterator<Item = &'a Selector> {
    let all = config
        .fargate_profiles
        .values()
        .flat_map(|profile| &profile.selectors);
    all.filter(move |selector| matches_wildcard(&selector.namespace, namespace))
}

/// Whether some pods of a namespace run on Fargate.
pub(crate) fn may_run_on_fargate(config: &Config, namespace: &str) -> bool {
    selectors(config, namespace).next().is_some()
}

/// Whether pods with these labels do.
pub(crate) fn runs_on_fargate(config: &Config, namespace: &str, labels: &[(&str, &str)]) -> bool {
    selectors(config, namespace).any(|selector| {
        selector.labels.iter().all(|(key, value)| {
            labels
                .iter()
                .any(|label| matches_wildcard(key, label.0) && matches_wildcard(value, label.1))
        })
    })
}
