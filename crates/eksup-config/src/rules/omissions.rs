//! What cannot work once a file goes without something that eksup usually makes.

use crate::read::TEMPLATE_KEYS;
use crate::report::Report;
use crate::{AuthenticationMode, Config, NodeGroup, Os, Peer};

/// How many minors Kubernetes lets a kubelet be behind the control plane.
const MOST_SKEW: u32 = 3;
/// What EKS takes for a control plane, besides the primary group.
const MOST_SECURITY_GROUPS: usize = 5;

pub(super) fn check(config: &Config, report: &mut Report) {
    for (name, group) in &config.node_groups {
        let path = format!("nodeGroups.{name}");
        template(&path, group, report);
        version(config, &path, group, report);
    }
    security_groups(config, report);
    access_entries(config, report);
    for name in &config.self_managed_addons {
        let why = "eksup does not change a self-managed add-on";
        report.exclusive(&format!("addons.{name}"), "type", why);
    }
    if config.load_balancer_controller.existing {
        let why = "eksup does not change an existing controller";
        report.exclusive("loadBalancerController", "existing", why);
        if config.auto_mode.is_some() {
            let why = "Auto Mode serves the apps, and leaves an existing controller alone";
            report.forbid("loadBalancerController", &["existing"], why);
        }
    }
}

fn template(path: &str, group: &NodeGroup, report: &mut Report) {
    if !group.has_no_template {
        let why = "EKS takes it only with `launchTemplate: false`; a template has `sshKey`";
        return report.forbid(path, &["remoteAccess"], why);
    }
    if !group.is_managed() || group.ami_type.os() == Os::Ubuntu {
        report.error(
            &format!("{path}.launchTemplate"),
            "only a managed group with an image of EKS's can do without one",
            "remove `launchTemplate`",
        );
    }
    let of_disk = report.keys(&format!("{path}.disk")).into_iter();
    let of_disk = of_disk
        .filter(|key| key != "size")
        .map(|key| format!("disk.{key}"));
    let others = TEMPLATE_KEYS.iter().filter(|key| **key != "disk");
    for key in others.map(|key| (*key).to_owned()).chain(of_disk) {
        let at = format!("{path}.{key}");
        if report.given(&at) {
            report.error(
                &at,
                "it needs a launch template, and EKS cannot add one to a group",
                "remove `launchTemplate: false`, and a new group takes over from this one",
            );
        }
    }
}

fn version(config: &Config, path: &str, group: &NodeGroup, report: &mut Report) {
    let Some(own) = group.version.filter(|_| group.is_managed()) else {
        return;
    };
    let (message, hint) = match config.cluster.version {
        _ if !group.has_eks_image() => (
            "its image decides its version".to_owned(),
            "remove `version`",
        ),
        None => (
            "the control plane's version is not in the file".to_owned(),
            "set `cluster.version`",
        ),
        Some(cluster) if own > cluster => (
            format!("nodes cannot be ahead of the control plane's {cluster}"),
            "raise `cluster.version`, or remove `version`",
        ),
        Some(cluster) if cluster.minor - own.minor > MOST_SKEW => (
            format!("nodes can be at most {MOST_SKEW} minors behind the control plane's {cluster}"),
            "remove `version`, so that the nodes move too",
        ),
        Some(_) => return,
    };
    report.error(&format!("{path}.version"), message, hint);
}

fn security_groups(config: &Config, report: &mut Report) {
    let cluster = &config.cluster;
    let (own, nodes) = (&cluster.security_group, &cluster.node_security_group);
    for (key, group) in [("securityGroup", own), ("nodeSecurityGroup", nodes)] {
        for (name, rule) in &group.rules {
            let names = |peer| rule.from.contains(&peer) || rule.to.contains(&peer);
            if (own.is_absent && names(Peer::Cluster)) || (nodes.is_absent && names(Peer::Nodes)) {
                report.error(
                    &format!("cluster.{key}.rules.{name}"),
                    "it names a security group that the file turns off",
                    "name a group by its id, or remove that `false`",
                );
            }
        }
    }
    let path = "cluster.additionalSecurityGroups";
    super::unique(report, path, &cluster.additional_security_groups);
    if cluster.additional_security_groups.len() + usize::from(!own.is_absent) > MOST_SECURITY_GROUPS
    {
        let message =
            format!("EKS takes {MOST_SECURITY_GROUPS}, and `securityGroup` is one of them");
        report.error(path, message, "remove one");
    }
    // The rules of a node group that eksup makes admit the control plane by its own group.
    let needs_primary = nodes.is_absent || (own.is_absent && nodes.id.is_none());
    if needs_primary && !cluster.attach_primary_security_group {
        let why = "nothing else would let the nodes and the control plane reach each other";
        report.forbid("cluster", &["attachPrimarySecurityGroup"], why);
    }
    for (name, _) in (config.node_groups.iter()).filter(|(_, one)| one.efa && nodes.is_absent) {
        let why = "its rules go into `cluster.nodeSecurityGroup`, which the file turns off";
        report.forbid(&format!("nodeGroups.{name}"), &["efa"], why);
    }
}

fn access_entries(config: &Config, report: &mut Report) {
    let access = &config.access;
    if access.authentication_mode != AuthenticationMode::ConfigMap {
        return;
    }
    let needs_entry =
        |one: &NodeGroup| !one.is_managed() || (one.is_windows() && !one.has_eks_image());
    let users = [
        (!access.admins.is_empty(), "`access.admins`"),
        (!access.auditors.is_empty(), "`access.auditors`"),
        (!access.entries.is_empty(), "`access.entries`"),
        (
            config.node_groups.values().any(needs_entry),
            "nodes that EKS does not admit by itself",
        ),
        (config.karpenter.is_some(), "Karpenter's nodes"),
        (config.auto_mode.is_some(), "Auto Mode"),
    ];
    if let Some((_, user)) = users.into_iter().find(|(is_used, _)| *is_used) {
        report.error(
            "access.authenticationMode",
            format!("this mode has no access entries, which are needed for {user}"),
            "use `apiAndConfigMap`, under which aws-auth still counts; EKS never goes back from it",
        );
    }
}
