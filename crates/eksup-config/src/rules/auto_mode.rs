//! Auto Mode's pools and classes, and the keys that cannot work beside it.

use super::pool_labels;
use crate::alb::unsupported_by_auto_mode;
use crate::error::did_you_mean;
use crate::report::Report;
use crate::resolve::POD_IDENTITY_AGENT;
use crate::{AutoMode, Config, NodePool, SubnetTier};

const BUILT_IN_POOLS: [&str; 2] = ["general-purpose", "system"];
const KARPENTER_LABELS: &str = "karpenter.k8s.aws/";
/// Fields of Karpenter's EC2NodeClass, which people carry over.
const NOT_IN_A_CLASS: [&str; 6] = [
    "amiFamily",
    "amiSelectorTerms",
    "blockDeviceMappings",
    "kubelet",
    "metadataOptions",
    "userData",
];

pub(super) fn check(config: &Config, report: &mut Report) {
    let Some(own) = &config.auto_mode else {
        return;
    };
    if config.karpenter.is_some() {
        let message = "Auto Mode has Karpenter built in, and both would define NodePools";
        report.error(
            "karpenter",
            message,
            "move the pools to `autoMode.nodePools`",
        );
    }
    for (name, pool) in &own.node_pools {
        check_pool(own, name, pool, report);
    }
    classes(config, own, report);
    built_in_pools(config, own, report);
    roles(config, own, report);
    without_groups(config, report);
    load_balancing(config, own, report);
}

fn check_pool(own: &AutoMode, name: &str, pool: &NodePool, report: &mut Report) {
    let path = format!("autoMode.nodePools.{name}");
    if BUILT_IN_POOLS.contains(&name) {
        let hint = "choose another name, or list it in `autoMode.builtInPools`";
        report.error(&path, "EKS keeps this name for a pool of its own", hint);
    }
    pool_labels::check(&path, pool, false, report);
    for (at, key) in pool_labels::keys(&path, pool) {
        if let Some(name) = key.strip_prefix(KARPENTER_LABELS) {
            let hint = format!("use `eks.amazonaws.com/{name}`");
            report.error(&at, "Auto Mode's nodes do not have this label", hint);
        }
    }
    if !own.node_classes.contains_key(&pool.node_class) {
        let known = own.node_classes.keys().take(100).map(String::as_str);
        let hint = did_you_mean(&pool.node_class, known);
        let hint = hint.unwrap_or_else(|| "add it to `autoMode.nodeClasses`".to_owned());
        report.error(
            &format!("{path}.nodeClass"),
            "there is no such node class",
            hint,
        );
    }
}

fn classes(config: &Config, own: &AutoMode, report: &mut Report) {
    for (name, class) in &own.node_classes {
        let path = format!("autoMode.nodeClasses.{name}");
        let spec = format!("{path}.spec");
        report.forbid(
            &spec,
            &NOT_IN_A_CLASS,
            "AWS decides this for Auto Mode's nodes",
        );
        if class.spec.contains_key("role") {
            let hint = "use `autoMode.nodeRole`, for which eksup makes the access entry";
            report.error(&format!("{spec}.role"), "eksup sets this field", hint);
        }
        if class.spec.contains_key("subnetSelectorTerms") {
            report.forbid(
                &path,
                &["subnets"],
                "`spec.subnetSelectorTerms` chooses the subnets",
            );
        }
        if name == AutoMode::class_name("default") {
            report.error(&path, "the class `default` has this name", "use that key");
        }
    }
    let network = &config.network;
    for (tier, subnets) in [
        (SubnetTier::Private, &network.private_subnets),
        (SubnetTier::Public, &network.public_subnets),
    ] {
        let key = format!("network.{tier}Subnets");
        let is_stated = network.vpc.is_some() || report.given(&key);
        if is_stated
            && subnets.is_empty()
            && config.has_auto_mode_nodes_in(tier)
            && !report.is_unreadable(&key)
        {
            let hint = format!("list `{key}`, or change `subnets` in `autoMode.nodeClasses`");
            report.error("autoMode", format!("its nodes need {tier} subnets"), hint);
        }
    }
}

fn built_in_pools(config: &Config, own: &AutoMode, report: &mut Report) {
    if own.built_in_pools.is_empty() {
        report.forbid("autoMode", &["builtInRole"], "there are no `builtInPools`");
    } else if config.network.vpc.is_none() && !config.network.control_plane_subnets.is_empty() {
        report.error(
            "autoMode.builtInPools",
            "they launch into the control plane's subnets, which have no route and few addresses",
            "use `autoMode.nodePools`",
        );
    }
}

/// A principal has one access entry, and each of these needs its own type or maker.
fn roles(config: &Config, own: &AutoMode, report: &mut Report) {
    if own.node_classes.is_empty() {
        report.forbid(
            "autoMode",
            &["nodeRole"],
            "there is no node class to use it",
        );
    }
    let of_groups = config.node_groups.values().map(|group| &group.role.arn);
    let mut taken: Vec<_> = of_groups.collect();
    for (key, role) in [
        ("nodeRole", &own.node_role),
        ("builtInRole", &own.built_in_role),
    ] {
        if role.arn.is_some() && taken.contains(&&role.arn) {
            let message = "other nodes have this role, and a role has only one access entry";
            report.error(
                &format!("autoMode.{key}"),
                message,
                "give each a role of its own",
            );
        }
        taken.push(&role.arn);
    }
}

fn without_groups(config: &Config, report: &mut Report) {
    if !config.node_groups.is_empty() || report.is_unreadable("nodeGroups") {
        return;
    }
    for name in [
        "vpc-cni",
        "kube-proxy",
        POD_IDENTITY_AGENT,
        "aws-ebs-csi-driver",
    ] {
        if config.addons.contains_key(name) {
            let message = "Auto Mode has this built in, and the add-on runs only on node groups";
            report.error(
                &format!("addons.{name}"),
                message,
                "remove it, or add `nodeGroups`",
            );
        }
    }
    let why = "it sets up the VPC CNI of node groups, and there is none; Auto Mode takes such settings in a node class's `spec`";
    report.forbid("network", &["podCidr", "podSubnets"], why);
    if config.network.prefix_delegation {
        report.forbid("network", &["prefixDelegation"], why);
    }
}

fn load_balancing(config: &Config, own: &AutoMode, report: &mut Report) {
    let mut groups = vec![config.name.clone(), format!("{}-internal", config.name)];
    for (name, app) in config.apps.iter().filter(|(_, app)| app.host.is_some()) {
        let group = app.group_in(&config.name);
        for (key, value) in &app.annotations {
            // Every app is refused `group.name`, with a hint at its own `group`.
            let hint =
                unsupported_by_auto_mode(key, value).filter(|_| !key.ends_with("/group.name"));
            if let Some(hint) = hint.filter(|_| config.auto_mode_serves(&group)) {
                let path = format!("apps.{name}.annotations.{key}");
                report.error(&path, "Auto Mode does not support this annotation", hint);
            }
        }
        groups.push(group);
    }
    if !config.load_balancer_controller.enabled {
        let why = "without `loadBalancerController`, Auto Mode serves every group";
        return report.forbid("autoMode", &["ingressGroups"], why);
    }
    for group in own
        .ingress_groups
        .iter()
        .filter(|one| !groups.contains(one))
    {
        let message = format!("no app is in the group `{group}`");
        report.error(
            "autoMode.ingressGroups",
            message,
            "remove it, or give an app that `group`",
        );
    }
}
