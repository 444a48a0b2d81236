//! NodePools and EC2NodeClasses.

use std::collections::BTreeMap;

use eksup_config::{Karpenter, NodeClass, NodePool};
use eksup_engine::{Dependency, Input};
use json_patch::merge;
use serde_json::{Value, json};

use crate::stack::address_mode::AddressModes;
use crate::stack::compute::max_pods::USUAL_MAX_PODS;
use crate::stack::compute::{NodeContext, ids_of};
use crate::stack::{Blueprint, Inputs, Objects};
use crate::tags;

pub(super) fn build(
    out: &mut Blueprint,
    objects: &mut Objects<'_>,
    context: NodeContext<'_>,
    karpenter: &Karpenter,
    node_role: &Input<String>,
    after: &[Dependency],
) -> Vec<Dependency> {
    let mut classes = BTreeMap::new();
    for (name, class) in &karpenter.node_classes {
        let (subnets, groups) = (ids_of(&context.network.private), context.security_groups());
        let (role, own) = (node_role.clone(), Value::from(class.spec.clone()));
        let manifest = node_class(context.inputs, name, class);
        let object = objects.add_with(out, manifest, after, move |r, manifest| {
            let spec = &mut manifest["spec"];
            // The CRD takes a role or a profile, and not both.
            if own.get("instanceProfile").is_none() {
                spec["role"] = role.get(r).into();
            }
            spec["subnetSelectorTerms"] = by_id(subnets.get(r));
            spec["securityGroupSelectorTerms"] = by_id(groups.get(r));
            merge(spec, &own);
        });
        classes.insert(name, object.ready());
    }
    let pools = karpenter.node_pools.iter().map(|(name, pool)| {
        let mut after = after.to_vec();
        after.extend(classes.get(&pool.node_class));
        let class = json!({"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": pool.node_class});
        let on_nitro = uses_prefixes(context.inputs).then(|| {
            json!({"key": "karpenter.k8s.aws/instance-hypervisor", "operator": "In", "values": ["nitro"]})
        });
        let manifest = node_pool(name, pool, &class, Vec::from_iter(on_nitro));
        objects.add(out, manifest, &after).ready()
    });
    pools.collect()
}

fn uses_prefixes(inputs: &Inputs<'_>) -> bool {
    AddressModes::of(inputs).after.mode.prefixes
}

pub(in crate::stack::compute) fn by_id(ids: impl IntoIterator<Item = String>) -> Value {
    ids.into_iter().map(|id| json!({"id": id})).collect()
}

fn node_class(inputs: &Inputs<'_>, name: &str, class: &NodeClass) -> Value {
    let mut all = inputs.config.tags.clone();
    all.insert(tags::ENVIRONMENT.to_owned(), inputs.env.name.clone());
    json!({
        "apiVersion": "karpenter.k8s.aws/v1",
        "kind": "EC2NodeClass",
        "metadata": {"name": name},
        "spec": {
            "amiSelectorTerms": [{"alias": class.ami_alias}],
            // By itself Karpenter counts single addresses.
            "kubelet": uses_prefixes(inputs).then(|| json!({"maxPods": USUAL_MAX_PODS})),
            "tags": all,
        },
    })
}

/// `implied` are requirements beyond those that the pool's keys stand for.
pub(in crate::stack::compute) fn node_pool(
    name: &str,
    pool: &NodePool,
    class: &Value,
    implied: Vec<Value>,
) -> Value {
    let choices: [(&str, Vec<&str>); 3] = [
        (
            "karpenter.sh/capacity-type",
            pool.capacity_types.iter().map(|one| one.api()).collect(),
        ),
        (
            "kubernetes.io/arch",
            pool.architectures.iter().map(|one| one.api()).collect(),
        ),
        (
            "node.kubernetes.io/instance-type",
            pool.instance_types.iter().map(String::as_str).collect(),
        ),
    ];
    let limited = choices.into_iter().filter(|(_, values)| !values.is_empty());
    let mut requirements: Vec<_> = limited
        .map(|(key, values)| json!({"key": key, "operator": "In", "values": values}))
        .chain(implied)
        .collect();
    let taints = pool
        .taints
        .iter()
        .map(|(key, taint)| json!({"key": key, "value": taint.value, "effect": taint.effect}));
    let mut spec = json!({
        "template": {
            "metadata": (!pool.labels.is_empty()).then(|| json!({"labels": pool.labels})),
            "spec": {
                "nodeClassRef": class,
                "taints": (!pool.taints.is_empty()).then(|| taints.collect::<Value>()),
            },
        },
        "limits": (!pool.limits.is_empty()).then_some(&pool.limits),
    });
    merge(&mut spec, &pool.spec.clone().into());
    // Requirements add up, except that the user's own for a key take the place of ours.
    let own = spec
        .pointer("/template/spec/requirements")
        .and_then(Value::as_array)
        .cloned()
        .unwrap_or_default();
    requirements.retain(|ours| own.iter().all(|other| other.get("key") != ours.get("key")));
    requirements.extend(own);
    merge(
        &mut spec,
        &json!({"template": {"spec": {"requirements": requirements}}}),
    );
    json!({"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": name}, "spec": spec})
}
