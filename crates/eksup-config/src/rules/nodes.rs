//! Node groups' sizes, images, subnets and labels; Fargate profiles; Karpenter.

use super::{PLAIN_URL, auto_scaling, exists, instance, is_plain_url, pool_labels, unique};
use crate::error::did_you_mean;
use crate::read::{MANAGED_KEYS, SELF_MANAGED_KEYS};
use crate::report::Report;
use crate::resolve::KARPENTER_VERSION;
use crate::{Amount, Config, Karpenter, Map, NodeGroup, NodeSubnets, Os, PlacementStrategy, Zones};

pub(super) fn check(config: &Config, report: &mut Report) {
    for (name, group) in &config.node_groups {
        let path = format!("nodeGroups.{name}");
        if report.is_unreadable(&format!("{path}.type")) {
            continue;
        }
        if group.is_managed() {
            report.forbid(
                &path,
                SELF_MANAGED_KEYS,
                "only a group with `type: selfManaged` has this",
            );
        } else {
            report.forbid(&path, MANAGED_KEYS, "only a managed group has this");
            auto_scaling::check(&path, group, report);
        }
        sizes(&path, group, report);
        image(config, &path, group, report);
        subnets(config, &path, group, report);
        labels(&path, group, report);
        instance::check(&path, group, report);
    }
    if config.node_groups.is_empty() && report.given("nodeDefaults") {
        report.error(
            "nodeDefaults",
            "there is no node group to inherit it",
            "add `nodeGroups`, or remove it",
        );
    }
    fargate(config, report);
    if let Some(own) = &config.karpenter {
        karpenter(config, own, report);
    }
}

fn sizes(path: &str, group: &NodeGroup, report: &mut Report) {
    let NodeGroup {
        min, desired, max, ..
    } = *group;
    let order = "keep min <= desired <= max";
    if ["min", "desired", "max"]
        .iter()
        .any(|key| report.is_unreadable(&format!("{path}.{key}")))
    {
        return;
    }
    if min > max {
        report.error(
            &format!("{path}.min"),
            format!("min {min} is more than max {max}"),
            order,
        );
    } else if !(min..=max).contains(&desired) {
        let message = format!("desired {desired} is not between min {min} and max {max}");
        report.error(&format!("{path}.desired"), message, order);
    } else if max == 0 && group.is_managed() {
        report.error(
            &format!("{path}.max"),
            "EKS needs a max of at least 1",
            "use `desired: 0` for no nodes",
        );
    } else if let Amount::Count(nodes) = group.update.max_unavailable
        && nodes > max
        && group.is_managed()
    {
        report.error(
            &format!("{path}.update.maxUnavailable"),
            format!("EKS takes no more than the group's max of {max}"),
            "lower it, or use a percentage such as 100%",
        );
    }
    for (name, schedule) in &group.schedules {
        let path = format!("{path}.schedules.{name}");
        let given: Vec<_> = [schedule.min, schedule.desired, schedule.max]
            .into_iter()
            .flatten()
            .collect();
        if given.is_empty() {
            report.error(&path, "it changes nothing", "add `min`, `desired` or `max`");
        } else if !given.is_sorted() {
            report.error(&path, "its sizes are out of order", order);
        } else if schedule.min.is_none() && given[0] < min {
            report.error(
                &path,
                format!("it goes below the group's min of {min}"),
                "set `min` here too",
            );
        } else if schedule.max.is_none() && given.iter().any(|size| *size > max) {
            report.error(
                &path,
                format!("it goes above the group's max of {max}"),
                "set `max` here too",
            );
        }
    }
}

fn image(config: &Config, path: &str, group: &NodeGroup, report: &mut Report) {
    let types = format!("{path}.instanceTypes");
    let ami = group.ami_type;
    unique(report, &types, &group.instance_types);
    if group.instance_types.is_empty() && group.auto_scaling.instance_requirements.is_none() {
        report.error(&types, "the list is empty", "add a type such as t3.medium");
    }
    if ami.os() == Os::Al2 {
        let (at, hint) = (format!("{path}.amiType"), "use `AL2023` or `BOTTLEROCKET`");
        if (group.version.or(config.cluster.version)).is_none_or(|version| version.minor >= 33) {
            report.error(
                &at,
                "there is no AL2 image for Kubernetes 1.33 and later",
                hint,
            );
        } else if !group.is_managed() || group.ami.is_some() {
            report.error(
                &at,
                "AL2 works only in a managed group with EKS's own image",
                hint,
            );
        }
    }
    if group.ami.is_some() {
        report.forbid(
            path,
            &["releaseVersion"],
            "an image of your own has no EKS release",
        );
    } else if ami.os() == Os::Ubuntu {
        let why = "an Ubuntu image has no EKS release, and `ami` pins one";
        report.forbid(path, &["releaseVersion"], why);
    }
}

fn subnets(config: &Config, path: &str, group: &NodeGroup, report: &mut Report) {
    let network = &config.network;
    let at = format!("{path}.subnets");
    let only_ids = group
        .subnets
        .iter()
        .all(|subnet| matches!(subnet, NodeSubnets::Id(_)));
    unique(report, &at, &group.subnets);
    if group.subnets.is_empty() || (group.subnets.len() > 1 && !only_ids) {
        report.error(
            &at,
            "a group is in one kind of subnet",
            "use `private`, `public`, or only subnet ids",
        );
    } else if only_ids && network.vpc.is_none() {
        report.error(
            &at,
            "subnet ids need an existing VPC",
            "use `private` or `public`, and `zones`",
        );
    } else if only_ids {
        report.forbid(path, &["zones"], "the subnets already decide the zones");
    } else if group.subnets == [NodeSubnets::Public] && network.public_subnets.is_empty() {
        report.error(
            &at,
            "there are no public subnets",
            "add `network.publicSubnets`",
        );
    } else if group.subnets == [NodeSubnets::Private]
        && network.vpc.is_some()
        && network.private_subnets.is_empty()
    {
        report.error(
            &at,
            "there are no private subnets",
            "add `network.privateSubnets`",
        );
    }
    let at = format!("{path}.zones");
    match (&group.zones, &network.zones) {
        (Some(own), all) if !(1..=all.count()).contains(&own.count()) => {
            report.error(
                &at,
                format!("the network has {} zones", all.count()),
                "use at least one, and no more than that",
            );
        }
        (Some(Zones::Names(own)), Zones::Names(all))
            if !own.iter().all(|zone| all.contains(zone)) =>
        {
            report.error(
                &at,
                "a zone is not in `network.zones`",
                format!("choose from {}", all.join(", ")),
            );
        }
        (Some(Zones::Names(_)), Zones::Count(_)) if network.vpc.is_none() => {
            report.error(
                &at,
                "the network may not have these zones",
                "name the zones in `network.zones` too",
            );
        }
        _ => {}
    }
    let spread = group
        .zones
        .as_ref()
        .map_or(group.subnets.len(), Zones::count);
    if spread > 1 && group.placement.strategy == Some(PlacementStrategy::Cluster) {
        report.error(
            &at,
            "a cluster placement group is in one zone",
            "use one zone or subnet",
        );
    }
}

fn labels(path: &str, group: &NodeGroup, report: &mut Report) {
    node_labels(path, &group.labels, report);
    if !group.is_managed() {
        return;
    }
    let labels = group.labels.keys().map(|key| ("labels", key));
    for (field, key) in labels.chain(group.taints.keys().map(|key| ("taints", key))) {
        if key.len() > 63 {
            report.error(
                &format!("{path}.{field}.{key}"),
                "EKS takes keys of up to 63 characters",
                "shorten it",
            );
        }
    }
    for (key, _) in group.labels.iter().filter(|(_, value)| value.is_empty()) {
        report.error(
            &format!("{path}.labels.{key}"),
            "EKS takes no empty label",
            "give it a value",
        );
    }
    if group.taints.len() > 50 {
        report.error(
            &format!("{path}.taints"),
            "EKS takes at most 50 taints",
            "remove some",
        );
    }
}

/// The kubelet does not start when it is told to give its node one of Kubernetes's own labels.
fn node_labels(path: &str, labels: &Map<String>, report: &mut Report) {
    for (key, domain) in labels
        .keys()
        .filter_map(|key| Some((key, key.split_once('/')?.0)))
    {
        let under = |parent: &&str| domain == *parent || domain.ends_with(&format!(".{parent}"));
        if ["kubernetes.io", "k8s.io", "eks.amazonaws.com"]
            .iter()
            .any(under)
            && !["node.kubernetes.io", "kubelet.kubernetes.io"]
                .iter()
                .any(under)
        {
            let message = format!("a node cannot join with a label in `{domain}`");
            report.error(
                &format!("{path}.labels.{key}"),
                message,
                "use a plain key, or your own domain",
            );
        }
    }
}

fn fargate(config: &Config, report: &mut Report) {
    if config.fargate_profiles.len() > 10 {
        report.error(
            "fargateProfiles",
            "a cluster has at most 10 profiles",
            "give each up to 5 selectors",
        );
    }
    for (name, profile) in &config.fargate_profiles {
        let path = format!("fargateProfiles.{name}");
        if name.starts_with("eks-") {
            report.error(
                &path,
                "EKS reserves names that start with `eks-`",
                "rename it",
            );
        }
        if !report.given(&format!("{path}.selectors")) && crate::check_name(name).is_err() {
            report.error(
                &path,
                "its name is not that of a namespace",
                "add `selectors`",
            );
        }
        if config.network.vpc.is_none() {
            report.forbid(&path, &["subnets"], "subnet ids need an existing VPC");
        }
        for (index, _) in profile
            .selectors
            .iter()
            .enumerate()
            .filter(|(_, one)| one.labels.len() > 5)
        {
            report.error(
                &format!("{path}.selectors.{index}.labels"),
                "a selector has at most 5 labels",
                "remove some",
            );
        }
    }
}

fn karpenter(config: &Config, karpenter: &Karpenter, report: &mut Report) {
    let hint = "give an `oci://` reference, or a path relative to this file";
    if is_plain_url(&karpenter.chart) {
        report.error("karpenter.chart", PLAIN_URL, hint);
    } else if !karpenter.chart.contains("://") {
        exists(config, report, "karpenter.chart", &karpenter.chart, hint);
        report.forbid(
            "karpenter",
            &["version"],
            "a local chart has only its own version",
        );
    }
    for (name, pool) in &karpenter.node_pools {
        let path = format!("karpenter.nodePools.{name}");
        let is_known = karpenter.version.as_deref() == Some(KARPENTER_VERSION);
        pool_labels::check(&path, pool, is_known, report);
        if !karpenter.node_classes.contains_key(&pool.node_class) {
            let hint = did_you_mean(
                &pool.node_class,
                karpenter.node_classes.keys().take(100).map(String::as_str),
            );
            let hint = hint.unwrap_or_else(|| "add it to `karpenter.nodeClasses`".to_owned());
            report.error(
                &format!("{path}.nodeClass"),
                "there is no such node class",
                hint,
            );
        }
    }
}
