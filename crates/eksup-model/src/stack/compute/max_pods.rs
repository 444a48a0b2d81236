//! How many pods the nodes can hold. On EKS the limit is addresses long before it is memory.

use eksup_config::{AddressMode, Config, NodeGroup, TaintEffect};

use super::Group;
use super::user_data::{must_join, settings_of};
use crate::facts::compute::InstanceType;
use crate::stack::address_mode::{AddressModes, NodeSetup};
use crate::stack::{Blueprint, Capacity, Inputs, Sizing};

/// The CNI's and kube-proxy's pods use the node's own address.
const HOST_NETWORK_PODS: i32 = 2;
/// Where EKS caps a node of up to 30 vCPUs.
pub(super) const USUAL_MAX_PODS: i32 = 110;
pub(super) const ADDRESSES_PER_PREFIX: i32 = 16;
/// Add-ons, with their pods on each node and their pods in all.
const ADDON_PODS: [(&str, i64, i64); 7] = [
    ("vpc-cni", 1, 0),
    ("kube-proxy", 1, 0),
    ("eks-pod-identity-agent", 1, 0),
    ("coredns", 0, 2),
    ("metrics-server", 0, 2),
    ("aws-ebs-csi-driver", 1, 2),
    ("aws-efs-csi-driver", 1, 2),
];

/// The pods that a node has addresses for, by AWS's formula for the VPC CNI.
fn addressable_pods(mode: AddressMode, facts: &InstanceType) -> i32 {
    let most = mode.max_interfaces.map_or(i32::MAX, super::signed);
    let interfaces = facts.interfaces.min(most) - i32::from(mode.custom_networking);
    let slots = interfaces * (facts.addresses_per_interface - 1);
    let per_slot = if mode.prefixes {
        ADDRESSES_PER_PREFIX
    } else {
        1
    };
    slots * per_slot + HOST_NETWORK_PODS
}

pub(super) fn max_pods(mode: AddressMode, facts: &InstanceType) -> i32 {
    let cap = if facts.vcpus > 30 {
        250
    } else {
        USUAL_MAX_PODS
    };
    addressable_pods(mode, facts).min(cap)
}

/// A Windows node has one interface, and its pods never have the node's own address.
pub(super) fn windows_max_pods(config: &Config, group: &NodeGroup, facts: &InstanceType) -> u32 {
    let per_slot = match config.cni().is_on(&["enableWindowsPrefixDelegation"]) {
        true => ADDRESSES_PER_PREFIX,
        false => 1,
    };
    let addresses = ((facts.addresses_per_interface - 1) * per_slot)
        .max(0)
        .unsigned_abs();
    addresses.min(own_limit(group).unwrap_or(USUAL_MAX_PODS.unsigned_abs()))
}

/// One limit serves the whole group, so its smallest type decides.
fn smallest(group: &Group<'_>, limit: impl Fn(&InstanceType) -> i32) -> Option<u32> {
    let known = group.types.iter().filter_map(|(_, facts)| *facts);
    known.map(limit).min().map(i32::unsigned_abs)
}

/// The limit that the file sets, wherever eksup can read it. A flag beats the kubelet's file.
pub(super) fn own_limit(group: &NodeGroup) -> Option<u32> {
    let kubelet = &group.kubelet;
    let flag = (kubelet.flags.iter().rev())
        .find_map(|flag| flag.strip_prefix("--max-pods=")?.parse().ok());
    let settings = settings_of(group).unwrap_or_default();
    let written = (kubelet.config.get("maxPods"))
        .or_else(|| settings.pointer("/settings/kubernetes/max-pods"))
        .and_then(|limit| limit.as_u64()?.try_into().ok());
    flag.or(written).or(kubelet.max_pods)
}

/// Whether user data that eksup does not write, or cannot read, may set the limit.
fn has_hidden_limit(group: &NodeGroup) -> bool {
    let data = &group.user_data;
    let mut parts = data.before.iter().chain(&data.after);
    data.custom.is_some()
        || parts.any(|part| part.content.contains("maxPods") || part.content.contains("max-pods"))
}

/// The limit that the user data must state.
pub(super) fn stated_max_pods(group: &Group<'_>) -> Option<u32> {
    stated_for(AddressModes::of(group.inputs).after, group)
}

fn stated_for(setup: NodeSetup, group: &Group<'_>) -> Option<u32> {
    let config = group.config;
    let is_needed = if config.is_windows() {
        // The scheduler counts a Windows node's addresses by itself.
        false
    } else if must_join(config) {
        // An image knows only the limit of the CNI's default mode.
        setup.mode != AddressMode::default()
    } else {
        // EKS works the limit out only as it makes or rolls a group, and a new limit makes it roll.
        setup.follows_addon && own_limit(config).is_none() && !has_hidden_limit(config)
    };
    // Instance requirements name no type. With prefixes, all but the tiniest reach the cap.
    let of_any_type = setup.follows_addon && setup.mode.prefixes && group.types.is_empty();
    let derived = smallest(group, |facts| max_pods(setup.mode, facts))
        .or(of_any_type.then_some(USUAL_MAX_PODS.unsigned_abs()));
    config.kubelet.max_pods.or(derived.filter(|_| is_needed))
}

/// The limit that its nodes will have, if that is known.
fn limit_of(modes: &AddressModes, group: &Group<'_>) -> Option<u32> {
    let mode = if must_join(group.config) {
        modes.after.mode
    } else {
        modes.wanted
    };
    let limit = own_limit(group.config).or_else(|| smallest(group, |facts| max_pods(mode, facts)));
    limit.filter(|_| !has_hidden_limit(group.config))
}

/// Warns where a group's nodes will not match the CNI's settings.
fn check_limit(out: &mut Blueprint, modes: &AddressModes, group: &Group<'_>) {
    let (config, path) = (group.config, group.path());
    let addressable = smallest(group, |facts| addressable_pods(modes.wanted, facts));
    if let Some((own, addressable)) = own_limit(config).zip(addressable)
        && own > addressable
    {
        out.warn(
            format!(
                "{path} lets a node take {own} pods, and the CNI has addresses for {addressable}"
            ),
            "lower the limit, use larger instance types, or set `network.prefixDelegation: true`",
        );
    }
    let is_unwritten = config.has_own_user_data();
    // Until the cluster is tagged, the user data was written from the `network` keys of the time.
    let before = NodeSetup {
        mode: modes
            .live
            .filter(|_| modes.changes())
            .unwrap_or(modes.before.mode),
        ..modes.before
    };
    let rolls = !is_unwritten && stated_for(before, group) != stated_for(modes.after, group);
    if modes.changes() && !group.sizing.is_new && !rolls {
        out.warn(
            format!("{path}: the CNI's address mode changes, and the group's nodes keep their pod limit and interfaces"),
            "check the limit that its user data sets, and replace its nodes, as by renaming the group",
        );
    }
    let is_behind = must_join(config) && !is_unwritten && own_limit(config).is_none();
    if is_behind && modes.after.mode != modes.wanted {
        out.warn(
            format!(
                "{path}: its nodes' pod limit does not follow the settings of the `vpc-cni` add-on"
            ),
            "`eksup up --refresh-nodes` sets it, and rolls the nodes",
        );
    }
}

/// The pods of the apps, of a job and of the load balancer controller.
pub(super) fn file_replicas(inputs: &Inputs<'_>) -> i64 {
    let apps = inputs.config.apps.values().map(|app| {
        app.autoscaling
            .as_ref()
            .map_or(app.replicas, |scaling| scaling.min)
    });
    let replicas = apps.chain(inputs.ingress.managed().map(|own| own.replicas));
    let replicas = replicas.chain(inputs.config.autoscaler().map(|_| 1));
    // Jobs can take turns in one place.
    replicas.map(i64::from).sum::<i64>() + i64::from(!inputs.config.jobs.is_empty())
}

/// Refuses a file whose pods would stay pending.
pub(super) fn check(inputs: &Inputs<'_>, out: &mut Blueprint, groups: &[Group<'_>]) {
    let (config, modes) = (inputs.config, AddressModes::of(inputs));
    for group in groups.iter().filter(|group| !group.config.is_windows()) {
        check_limit(out, &modes, group);
    }
    if groups.iter().all(|group| group.config.desired == 0) {
        if inputs.capacity.is_scaled_to_zero() && !config.apps.is_empty() {
            out.warn(
                "every node group has `desired: 0`, so the apps do not run",
                "raise `desired` to start them",
            );
        }
        return;
    }
    let must_fit = match inputs.capacity {
        Capacity::Fixed => true,
        // A schedule or an autoscaler has emptied the groups, and will fill them again.
        Capacity::ScaledToZero => config.karpenter.is_none(),
        Capacity::OnDemand | Capacity::Host => false,
    };
    if !must_fit || !config.addons.contains_key("vpc-cni") {
        return;
    }
    let addons = || {
        ADDON_PODS
            .iter()
            .filter(|(name, ..)| config.addons.contains_key(*name))
    };
    let on_each_node: i64 = addons().map(|(_, each, _)| each).sum();
    let needed = file_replicas(inputs) + addons().map(|(.., all)| all).sum::<i64>();

    let (mut room, mut most_room) = (0, 0);
    for group in groups {
        let mut taints = group.config.taints.iter();
        // CoreDNS and the like may run on nodes that are set aside for them, so those count.
        if taints.any(|(key, taint)| {
            taint.effect != TaintEffect::PreferNoSchedule && key != "CriticalAddonsOnly"
        }) {
            continue;
        }
        let Some(limit) = limit_of(&modes, group) else {
            return;
        };
        let free = (i64::from(limit) - on_each_node).max(0);
        let Sizing { scale, sizes, .. } = group.sizing;
        let most = scale.max.max(sizes.scale.max);
        let nodes = match sizes.is_autoscaled {
            true => most,
            false => scale.desired.max(sizes.scale.desired),
        };
        room += free * i64::from(nodes);
        most_room += free * i64::from(most);
    }
    if needed <= room {
        return;
    }
    let message =
        format!("the apps and add-ons need {needed} pods, and the nodes have room for {room}");
    let hint = "raise `desired`, or `max` with `autoscale: true`; use larger instance types; or set `network.prefixDelegation: true`";
    let may_autoscale = !config.charts.is_empty() || !config.manifests.is_empty();
    if may_autoscale && needed <= most_room {
        out.warn(message, hint);
    } else {
        out.refuse(message, hint);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limits_are_those_that_aws_publishes() {
        let t3_medium = InstanceType {
            vcpus: 2,
            interfaces: 3,
            addresses_per_interface: 6,
            ..InstanceType::default()
        };
        let mut mode = AddressMode::default();
        assert_eq!(max_pods(mode, &t3_medium), 17);
        mode.custom_networking = true;
        assert_eq!(max_pods(mode, &t3_medium), 12);
        mode.prefixes = true;
        assert_eq!(max_pods(mode, &t3_medium), 110);
    }
}
