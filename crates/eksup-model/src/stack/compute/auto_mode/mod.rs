//! Auto Mode's NodeClasses and NodePools. No node exists until a pod is pending, so none is awaited.

mod switching;

use std::collections::BTreeMap;

use eksup_config::{AutoMode, AutoModeNodeClass, NodePool, SubnetTier};
use eksup_engine::Dependency;
use json_patch::merge;
use serde_json::{Value, json};

use super::karpenter::pools::{by_id, node_pool};
use super::{NodeContext, hardware, ids_of};
use crate::kinds::eks::AccessEntry;
use crate::kinds::iam::principal_key;
use crate::kinds::kube::auto_mode::{API_GROUP, API_VERSION, NODE_CLASS};
use crate::kinds::kube::{Json, Object};
use crate::stack::cluster::auto_mode::node_role;
use crate::stack::network::regional;
use crate::stack::roles::RoleRef;
use crate::stack::{Blueprint, Inputs, Objects};

const ACCESS_POLICY: &str = "AmazonEKSAutoNodePolicy";
const TYPE_LABELS: &str = "eks.amazonaws.com/instance-";

/// Returns what lets it start nodes.
pub(super) fn build(
    out: &mut Blueprint,
    objects: &mut Objects<'_>,
    context: NodeContext<'_>,
) -> Vec<Dependency> {
    let inputs = context.inputs;
    switching::check(inputs, out);
    let Some(config) = &inputs.config.auto_mode else {
        return Vec::new();
    };
    hardware::check_pools(inputs, out, "autoMode", &config.node_pools);
    check_declared_pools(inputs, out, config);
    let mut ready = Vec::new();
    if !config.built_in_pools.is_empty() {
        ready.extend(context.needs(&context.network.control_plane));
    }
    if config.node_classes.is_empty() {
        return ready;
    }
    let role = node_role(inputs, out, "auto-mode-nodes", &config.node_role);
    check_role(inputs, out, config, &role);
    let entry = add_access(out, context, &role);
    let mut classes = BTreeMap::new();
    for (key, class) in &config.node_classes {
        classes.insert(
            key,
            add_class(out, objects, context, (key, class), &role, entry),
        );
    }
    for (name, pool) in &config.node_pools {
        let mut after = context.cluster.ready.clone();
        after.extend(classes.get(&pool.node_class));
        ready.push(objects.add(out, pool_manifest(name, pool), &after).ready());
    }
    ready.extend(classes.into_values());
    ready
}

fn add_access(out: &mut Blueprint, context: NodeContext<'_>, role: &RoleRef) -> Dependency {
    let key = principal_key(&role.planned_arn, &context.inputs.env.account);
    let (role, active) = (role.clone(), context.cluster.ready.clone());
    let entry = out.add(context.inputs, &key, move |r, tags| {
        r.after(&active);
        AccessEntry {
            principal: role.arn.get(r),
            principal_id: role.id.get(r),
            entry_type: AccessEntry::AUTO_MODE_NODE.to_owned(),
            policies: [(ACCESS_POLICY.to_owned(), AccessEntry::scope(&[]))].into(),
            tags,
            ..AccessEntry::default()
        }
    });
    entry.ready()
}

fn add_class(
    out: &mut Blueprint,
    objects: &mut Objects<'_>,
    context: NodeContext<'_>,
    (key, class): (&str, &AutoModeNodeClass),
    role: &RoleRef,
    entry: Dependency,
) -> Dependency {
    let subnets = regional(match class.subnets {
        SubnetTier::Private => &context.network.private,
        SubnetTier::Public => &context.network.public,
    });
    let mut after = context.needs(&subnets);
    after.push(entry);
    let all = context.inputs.auto_mode_tags();
    let manifest = json!({
        "apiVersion": API_VERSION,
        "kind": "NodeClass",
        "metadata": {"name": AutoMode::class_name(key)},
        "spec": {"tags": all},
    });
    // Among them is the primary group, the only one in which Auto Mode may let a load balancer in.
    let groups = context.with_node_group(true);
    let (subnets, role, own) = (
        ids_of(&subnets),
        role.name.clone(),
        Value::from(class.spec.clone()),
    );
    let added = objects.add_with(out, manifest, &after, move |r, manifest| {
        let spec = &mut manifest["spec"];
        if own.get("instanceProfile").is_none() {
            spec["role"] = role.get(r).into();
        }
        spec["subnetSelectorTerms"] = by_id(subnets.get(r));
        spec["securityGroupSelectorTerms"] = by_id(groups.get(r));
        merge(spec, &own);
    });
    added.ready()
}

/// Unless it chooses its own, a pool launches the types that the built-in ones do.
fn pool_manifest(name: &str, pool: &NodePool) -> Value {
    let own = Value::from(pool.spec.clone());
    let chooses_types = !pool.instance_types.is_empty()
        || (own["template"]["spec"]["requirements"].items().iter()).any(|one| {
            let key = one["key"].text();
            let narrows =
                ["cpu", "memory", "size", "generation"].map(|end| format!("{TYPE_LABELS}{end}"));
            key.contains("/instance-") && !narrows.iter().any(|one| one == key)
        });
    let usual = vec![
        json!({"key": format!("{TYPE_LABELS}category"), "operator": "In", "values": ["c", "m", "r"]}),
        json!({"key": format!("{TYPE_LABELS}generation"), "operator": "Gt", "values": ["4"]}),
    ];
    let class = AutoMode::class_name(&pool.node_class);
    let class = json!({"group": API_GROUP, "kind": "NodeClass", "name": class});
    node_pool(
        name,
        pool,
        &class,
        if chooses_types { Vec::new() } else { usual },
    )
}

/// AWS's examples of a NodePool all name the class that only the built-in pools bring.
fn check_declared_pools(inputs: &Inputs<'_>, out: &mut Blueprint, config: &AutoMode) {
    let has_default = !config.built_in_pools.is_empty()
        || (inputs.declared_objects()).any(|one| one.is(NODE_CLASS) && one.name() == "default");
    let pools = inputs.declared_objects();
    for pool in pools.filter(|one| !has_default && one.auto_mode_class() == Some("default")) {
        out.refuse(
            format!(
                "k8s/{}: there is no NodeClass `default` without a built-in pool",
                pool.key()
            ),
            format!(
                "name `{}` in its `nodeClassRef`, or set `autoMode.builtInPools`",
                AutoMode::class_name("default")
            ),
        );
    }
}

/// Auto Mode replaces nodes in its own time, and the old role would be gone long before.
fn check_role(inputs: &Inputs<'_>, out: &mut Blueprint, config: &AutoMode, role: &RoleRef) {
    let wanted = role.planned_arn.rsplit('/').next();
    let mut classes = (config.node_classes.keys()).filter_map(|key| {
        inputs
            .inventory
            .get::<Object>(&format!("{NODE_CLASS}/{}", AutoMode::class_name(key)))
    });
    let old = classes.find_map(|live| {
        let name = live.spec.manifest["spec"]["role"].as_str()?;
        let mut ours = inputs.inventory.all::<AccessEntry>();
        let is_ours = ours.any(|entry| entry.spec.principal.ends_with(&format!("/{name}")));
        (is_ours && Some(name) != wanted).then(|| name.to_owned())
    });
    if let Some(old) = old.filter(|_| !inputs.facts.auto_mode.instances.is_empty()) {
        out.refuse(
            format!("autoMode.nodeRole: running nodes have the role {old}, and would lose their access to the cluster"),
            "keep the role, or change it while Auto Mode runs no node, as after `eksup sleep`",
        );
    }
}
