//! Sending the pods of an app or a job to its `nodeGroup`.
//!
//! EKS's own label holds a group's name, which changes when the group is replaced, and self-managed
//! nodes have none. So a group that is named gets a label of ours, which holds its key.

use std::borrow::Cow;

use eksup_config::{Config, Map, Taint};
use eksup_engine::Inventory;
use serde_json::{Value, json};

use super::{Blueprint, Inputs};
use crate::kinds::compute::{LaunchTemplate, NodeGroup};
use crate::kinds::kube::marks::NODE_GROUP_LABEL;
use crate::kinds::kube::{Json, Object};

const OS_LABEL: &str = "kubernetes.io/os";
const POOL_LABEL: &str = "karpenter.sh/nodepool";
const EKS_GROUP_LABEL: &str = "eks.amazonaws.com/nodegroup";
/// Taints that come and go with a node's condition.
const PASSING_TAINTS: [&str; 5] = [
    "node.kubernetes.io/",
    "node.cloudprovider.kubernetes.io/",
    "karpenter.sh/",
    "ToBeDeletedByClusterAutoscaler",
    "DeletionCandidateOfClusterAutoscaler",
];

/// A label's value ends in a letter or a digit.
fn label_value(key: &str) -> &str {
    key.trim_end_matches(['-', '_'])
}

/// The config with our label on each group that is named. A group keeps it once it has it, because
/// taking it away would replace self-managed nodes, and strand the pods that still select it.
pub(super) fn with_labels<'a>(config: &'a Config, inventory: &Inventory) -> Cow<'a, Config> {
    let named: Vec<_> = config
        .workloads()
        .filter_map(|one| one.app.node_group)
        .collect();
    let has_label = |key: &str| {
        let template = inventory.get::<LaunchTemplate>(key);
        let user_data = template.and_then(|live| live.spec.data.user_data);
        let group = inventory.get::<NodeGroup>(key);
        user_data.is_some_and(|text| text.contains(NODE_GROUP_LABEL))
            || group.is_some_and(|live| live.spec.labels.contains_key(NODE_GROUP_LABEL))
    };
    let mut labelled = Cow::Borrowed(config);
    for key in config.node_groups.keys() {
        // An imported group states the label, which may hold the key that it had before.
        let is_stated = config.node_groups[key]
            .labels
            .contains_key(NODE_GROUP_LABEL);
        if (named.contains(key) || (has_label(key) && !is_stated))
            && let Some(group) = labelled.to_mut().node_groups.get_mut(key)
        {
            (group.labels).insert(NODE_GROUP_LABEL.to_owned(), label_value(key).to_owned());
        }
    }
    labelled
}

/// The part of a pod template that selects the group `key`. A preview's file does not describe its
/// host's groups, so `host_nodes`, the host's Nodes and NodePools, do. `None` if they do not show it.
pub(super) fn template(config: &Config, host_nodes: &[Object], key: &str) -> Option<Value> {
    let of_file = |taints: &Map<Taint>| {
        let each = taints.iter();
        Vec::from_iter(each.map(|(key, taint)| json!({"key": key, "effect": taint.effect})))
    };
    let auto_mode = config.auto_mode.as_ref().filter(|own| own.has_pool(key));
    let pool = (config.karpenter.as_ref()).and_then(|own| own.node_pools.get(key));
    let pool = pool.or_else(|| auto_mode?.node_pools.get(key));
    let (mut spec, taints) = if !config.has_own_cluster() {
        on_host(host_nodes, key)?
    } else if let Some(pool) = pool {
        let raw = pool
            .spec
            .get("template")
            .and_then(|one| one["spec"]["taints"].as_array());
        (
            selector(POOL_LABEL, key),
            raw.cloned().unwrap_or_else(|| of_file(&pool.taints)),
        )
    } else if auto_mode.is_some() {
        let critical = json!({"key": "CriticalAddonsOnly", "effect": "NoSchedule"});
        (
            selector(POOL_LABEL, key),
            Vec::from_iter((key == "system").then_some(critical)),
        )
    } else {
        let group = config.node_groups.get(key)?;
        (
            on_system(by_our_label(key), group.is_windows()),
            of_file(&group.taints),
        )
    };
    let tolerations = (taints.iter())
        .map(|taint| json!({"key": taint["key"], "operator": "Exists", "effect": taint["effect"]}));
    spec["tolerations"] = json!((!taints.is_empty()).then(|| Value::from_iter(tolerations)));
    // Otherwise a Fargate profile for its namespace would take the pod.
    let annotations = json!({"eks.amazonaws.com/compute-type": "ec2"});
    Some(json!({"metadata": {"annotations": annotations}, "spec": spec}))
}

/// What [`template`] gives without a cluster to ask.
pub(super) fn unverified_template(key: &str) -> Value {
    json!({"spec": by_our_label(key)})
}

/// EKS gives a pod a Windows address only if it selects that system.
fn on_system(mut spec: Value, is_windows: bool) -> Value {
    if is_windows {
        spec["nodeSelector"][OS_LABEL] = "windows".into();
    }
    spec
}

fn by_our_label(key: &str) -> Value {
    selector(NODE_GROUP_LABEL, label_value(key))
}

fn selector(label: &str, value: &str) -> Value {
    json!({"nodeSelector": {label: value}})
}

fn on_host(host_nodes: &[Object], key: &str) -> Option<(Value, Vec<Value>)> {
    if let Some(pool) = (host_nodes.iter()).find(|one| !one.is("node") && one.name() == key) {
        let taints = pool.manifest["spec"]["template"]["spec"]["taints"].items();
        return Some((selector(POOL_LABEL, key), taints.to_vec()));
    }
    let labelled = |label: &str, values: &[String]| {
        let has = |one: &&Object| values.iter().any(|value| one.label(label) == Some(value));
        Some(Vec::from_iter(host_nodes.iter().filter(has))).filter(|nodes| !nodes.is_empty())
    };
    let (spec, nodes) = match labelled(NODE_GROUP_LABEL, &[label_value(key).to_owned()]) {
        Some(nodes) => (by_our_label(key), nodes),
        // Nothing in the host's file names the group. A managed one takes turns between two names.
        None => {
            let names = [key.to_owned(), format!("{key}-2")];
            let rule = json!({"key": EKS_GROUP_LABEL, "operator": "In", "values": names});
            let terms = json!({"nodeSelectorTerms": [{"matchExpressions": [rule]}]});
            let affinity = json!({"requiredDuringSchedulingIgnoredDuringExecution": terms});
            (
                json!({"affinity": {"nodeAffinity": affinity}}),
                labelled(EKS_GROUP_LABEL, &names)?,
            )
        }
    };
    let taints_of = |node: &Object| node.manifest["spec"]["taints"].items().to_vec();
    let mut taints = taints_of(nodes.first()?);
    taints.retain(|taint| {
        !(PASSING_TAINTS.iter()).any(|start| taint["key"].text().starts_with(start))
            && (nodes.iter())
                .all(|node| taints_of(node).iter().any(|one| one["key"] == taint["key"]))
    });
    taints.sort_by_key(|taint| taint["key"].text().to_owned());
    let is_windows = nodes
        .iter()
        .all(|node| node.label(OS_LABEL) == Some("windows"));
    Some((on_system(spec, is_windows), taints))
}

pub(super) fn check(inputs: &Inputs<'_>, out: &mut Blueprint) {
    let (config, facts) = (inputs.config, &inputs.facts.workloads);
    for workload in config.workloads() {
        let Some(key) = &workload.app.node_group else {
            continue;
        };
        let path = workload.path();
        if let (Some(host), Some(nodes)) = (&config.host, &facts.host_nodes)
            && on_host(nodes, key).is_none()
        {
            out.refuse(
                format!("{path}.nodeGroup: the host {host} has no NodePool {key}, and no node that is known to be of a group {key}"),
                "check the name, and that the group has a node; a self-managed group must be the `nodeGroup` of one of the host's apps or jobs",
            );
        }
        if let (Some(cluster), Some(nodes)) = (&config.cluster.existing, &facts.host_nodes)
            && on_host(nodes, key).is_none()
        {
            out.refuse(
                format!("{path}.nodeGroup: the cluster {cluster} has no NodePool {key}, and no node of a managed group {key}"),
                "check the name, and that the group has a node; for any other nodes, give `pod` a `nodeSelector`",
            );
        }
        if inputs
            .sizings
            .get(key.as_str())
            .is_some_and(|group| group.scale.desired == 0 && !group.sizes.is_autoscaled)
            && !inputs.capacity.is_scaled_to_zero()
        {
            out.warn(
                format!("{path}.nodeGroup: the group {key} has no nodes"),
                "raise its `desired`, or give it `autoscale: true`, unless another autoscaler adds nodes to it",
            );
        }
    }
}
