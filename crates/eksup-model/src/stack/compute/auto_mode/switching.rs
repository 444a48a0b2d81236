//! Turning Auto Mode on or off on a live cluster. Whatever would stop the apps is refused, with the steps.

use crate::facts::auto_mode::stack_of;
use crate::impact::listed;
use crate::kinds::compute::{AutoScalingGroup, NodeGroup};
use crate::kinds::eks::{Addon, AutoMode, Cluster};
use crate::kinds::kube::Object;
use crate::stack::{Blueprint, Inputs};

/// The oldest releases that keep their pods off Auto Mode's nodes.
const OLDEST_ADDONS: [(&str, [u32; 3]); 4] = [
    ("vpc-cni", [1, 19, 0]),
    ("aws-ebs-csi-driver", [1, 37, 0]),
    ("eks-pod-identity-agent", [1, 3, 4]),
    ("snapshot-controller", [8, 1, 0]),
];

pub(super) fn check(inputs: &Inputs<'_>, out: &mut Blueprint) {
    let Some(cluster) = inputs.inventory.get::<Cluster>(Cluster::KEY) else {
        return;
    };
    let live = &cluster.spec.auto_mode;
    let is_ours = inputs.inventory.get::<AutoMode>(AutoMode::KEY).is_some();
    match (&inputs.config.auto_mode, is_ours) {
        (Some(wanted), false) => {
            check_turning_on(inputs, out);
            check_anothers_pools(out, wanted, live);
        }
        (None, true) if live.is_enabled => check_turning_off(inputs, out, live),
        (None, false) if live.is_enabled => out.note(
            "Auto Mode was turned on outside eksup, and is left alone; `autoMode` takes it over",
        ),
        _ => {}
    }
}

fn check_turning_on(inputs: &Inputs<'_>, out: &mut Blueprint) {
    let (config, inventory) = (inputs.config, inputs.inventory);
    let managed = (inventory.all::<NodeGroup>()).map(|live| (live.key, live.spec.sizes.scale));
    let own = (inventory.all::<AutoScalingGroup>()).map(|live| (live.key, live.spec.sizes.scale));
    let going: Vec<_> = (managed.chain(own))
        .filter(|(key, scale)| scale.desired > 0 && !config.node_groups.contains_key(key))
        .map(|(key, _)| key)
        .collect();
    if let Some(first) = going.first().filter(|_| config.node_groups.is_empty()) {
        out.refuse(
            format!(
                "autoMode: the node group {} would go before Auto Mode has a node for its pods",
                going.join(", ")
            ),
            format!(
                "1. keep it under `nodeGroups` (`{first}: {{}}` is the default group), and run `eksup up`; \
                 2. give each app the `nodeGroup` of a pool, such as `default`, and run `eksup up`; \
                 3. remove the group"
            ),
        );
    }
    if (inventory.all::<Object>()).any(|live| live.spec.is("ec2nodeclass.karpenter.k8s.aws")) {
        out.refuse(
            "autoMode: Karpenter still runs, and Auto Mode would take over the type of its NodePools",
            "1. replace `karpenter` with a node group that holds the pods, and run `eksup up`; 2. add `autoMode`",
        );
    }
    for (name, oldest) in OLDEST_ADDONS {
        let live = inventory.get::<Addon>(name);
        if let Some(live) = live.filter(|live| is_older(&live.spec.version, oldest)) {
            let oldest = oldest.map(|part| part.to_string()).join(".");
            out.refuse(
                format!(
                    "autoMode: it needs {name} {oldest} or later, and the cluster has {}",
                    live.spec.version
                ),
                format!("1. raise `addons.{name}.version`, and run `eksup up`; 2. add `autoMode`"),
            );
        }
    }
}

/// Of a version such as `v1.19.0-eksbuild.1`.
fn is_older(version: &str, than: [u32; 3]) -> bool {
    let parts = version.trim_start_matches('v').split(['.', '-']).take(3);
    let parts: Option<Vec<u32>> = parts.map(|part| part.parse().ok()).collect();
    parts.is_some_and(|parts| parts[..] < than[..])
}

/// Taking over shows as a create, which would not say that it ends these pools' nodes.
fn check_anothers_pools(out: &mut Blueprint, wanted: &eksup_config::AutoMode, live: &AutoMode) {
    let Some(role) = &live.built_in_role else {
        return;
    };
    let keeps_pools = live.built_in_pools.iter().all(|pool| wanted.has_pool(pool));
    if !keeps_pools || wanted.built_in_role.arn.as_ref() != Some(role) {
        out.refuse(
            "autoMode: it was turned on outside eksup, with built-in pools that the file does not describe",
            format!(
                "set `autoMode: {{builtInPools: [{}], builtInRole: {{arn: {role}}}}}`",
                live.built_in_pools.join(", ")
            ),
        );
    }
}

/// EKS ends every instance and deletes every load balancer at once.
fn check_turning_off(inputs: &Inputs<'_>, out: &mut Blueprint, live: &AutoMode) {
    let facts = &inputs.facts.auto_mode;
    let has_pools = !live.built_in_pools.is_empty()
        || (inputs.inventory.all::<Object>()).any(|one| one.spec.auto_mode_class().is_some());
    if has_pools || !facts.instances.is_empty() {
        out.refuse(
            format!(
                "autoMode: turning it off ends its nodes without a drain, and it still has {}",
                if has_pools { "pools" } else { "nodes, of pools that are not in this file" }
            ),
            "1. set `autoMode: {nodePools: {}}`, add `nodeGroups` that hold the pods, and run `eksup up`; 2. remove `autoMode`",
        );
    }
    let balancers = facts.load_balancers.iter();
    let stacks: Vec<_> = balancers
        .filter_map(|one| stack_of(inputs.env.cluster_name(), &one.tags))
        .collect();
    if !stacks.is_empty() {
        out.refuse(
            format!(
                "autoMode: turning it off deletes the load balancer of {}",
                listed(stacks.into_iter().map(str::to_owned))
            ),
            "1. keep `autoMode`, set `loadBalancerController: true`, add `nodeGroups`, give each app another `group`, and run `eksup up` with no change to its pods; \
             2. delete any other Ingress or Service that Auto Mode serves; 3. remove `autoMode`",
        );
    }
    if !facts.volumes.is_empty() {
        out.warn(
            format!(
                "without Auto Mode no pod can mount the volumes that it made, which stay and are billed: {}",
                listed(facts.volumes.iter().cloned())
            ),
            "copy their data, and delete their claims first",
        );
    }
}

#[test]
fn versions_are_compared_by_number() {
    assert!(is_older("v1.9.3-eksbuild.1", [1, 19, 0]));
    assert!(!is_older("v1.19.0-eksbuild.1", [1, 19, 0]));
    assert!(!is_older("latest", [1, 19, 0]));
}
