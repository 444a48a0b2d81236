//! The control plane's logs, key and security groups, and add-ons.

use crate::report::Report;
use crate::resolve::{CORE_ADDONS, POD_IDENTITY_AGENT};
use crate::{Config, Identity, Protocol, Rule};

const RETENTION_DAYS: [u32; 23] = [
    0, 1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922,
    3288, 3653,
];

pub(super) fn retention(path: &str, days: u32, report: &mut Report) {
    if !RETENTION_DAYS.contains(&days) {
        report.error(
            &format!("{path}.retentionDays"),
            "CloudWatch has no such retention",
            format!("use one of {RETENTION_DAYS:?}"),
        );
    }
}

pub(super) fn check(config: &Config, report: &mut Report) {
    let cluster = &config.cluster;
    let timeouts = &cluster.timeouts;
    for (key, limit) in [
        ("create", timeouts.create),
        ("update", timeouts.update),
        ("delete", timeouts.delete),
    ] {
        if limit.0 == 0 {
            report.error(
                &format!("cluster.timeouts.{key}"),
                "it leaves no time",
                "use a duration such as 30m",
            );
        }
    }
    retention("cluster.logs", cluster.logs.retention_days, report);
    if cluster.logs.types.is_empty()
        && !report.keys("cluster.logs").iter().all(|key| key == "types")
    {
        report.error(
            "cluster.logs",
            "no log is turned on",
            "add `types`, such as [api, audit, authenticator]",
        );
    }
    report.exclusive(
        "cluster.encryption",
        "arn",
        "eksup does not change an existing key",
    );
    if cluster
        .encryption
        .iter()
        .flat_map(|key| &key.aliases)
        .any(|alias| alias.is_empty() || alias.starts_with("aws/"))
    {
        report.error(
            "cluster.encryption.aliases",
            "an alias is empty or starts with `aws/`",
            "rename it",
        );
    }
    for (key, group) in [
        ("securityGroup", &cluster.security_group),
        ("nodeSecurityGroup", &cluster.node_security_group),
    ] {
        report.exclusive(
            &format!("cluster.{key}"),
            "id",
            "eksup does not change an existing group",
        );
        for (name, rule) in &group.rules {
            check_rule(&format!("cluster.{key}.rules.{name}"), rule, report);
        }
    }
    addons(config, report);
}

fn check_rule(path: &str, rule: &Rule, report: &mut Report) {
    if rule.from.is_empty() == rule.to.is_empty() {
        report.error(
            path,
            "a rule has either `from` or `to`",
            "use `from` to let traffic in and `to` to let it out",
        );
    }
    super::unique(report, &format!("{path}.from"), &rule.from);
    super::unique(report, &format!("{path}.to"), &rule.to);
    match (rule.protocol, rule.ports) {
        (Protocol::Tcp | Protocol::Udp, None) => {
            report.error(
                path,
                "`ports` is missing",
                "add `ports`, or use `protocol: all`",
            );
        }
        (Protocol::Tcp | Protocol::Udp, Some(ports)) if ports.max > 65535 => {
            report.error(
                &format!("{path}.ports"),
                "there is no such port",
                "use 0 to 65535",
            );
        }
        (Protocol::Tcp | Protocol::Udp, _) => {}
        _ => report.forbid(path, &["ports"], "only `tcp` and `udp` have ports"),
    }
}

fn addons(config: &Config, report: &mut Report) {
    let ec2 = config.has_ec2_nodes();
    for name in CORE_ADDONS
        .into_iter()
        .filter(|name| (ec2 || *name == "coredns") && config.needs_node_addon(name))
    {
        let path = format!("addons.{name}");
        match config.addons.get(name) {
            None if config.self_managed_addons.contains(name) => {}
            None => report.error(
                &path,
                "the cluster cannot work without it",
                "remove this line, or give it `type: selfManaged` if you run it yourself",
            ),
            Some(addon) if !addon.before_compute && name != "coredns" => {
                report.forbid(
                    &path,
                    &["beforeCompute"],
                    "nodes cannot become ready before it",
                );
            }
            Some(_) => {}
        }
    }
    let agent = format!("addons.{POD_IDENTITY_AGENT}");
    if config
        .identities()
        .any(|identity| identity == Identity::PodIdentity)
        && config.needs_node_addon(POD_IDENTITY_AGENT)
        && report.switch(&agent) == Some(false)
    {
        report.error(
            &agent,
            "Pod Identity needs it",
            "remove this line, or use `identity: irsa`",
        );
    }
    if config
        .addons
        .get("vpc-cni")
        .is_some_and(|cni| cni.identity == Identity::PodIdentity)
        && config
            .addons
            .get(POD_IDENTITY_AGENT)
            .is_some_and(|agent| !agent.before_compute)
    {
        report.forbid(
            &agent,
            &["beforeCompute"],
            "nodes cannot become ready before the CNI has its role",
        );
    }
    for (name, addon) in &config.addons {
        let path = format!("addons.{name}");
        if addon.role.is_none() {
            let keys = ["identity", "serviceAccount", "serviceAccountNamespace"];
            report.forbid(&path, &keys, "the add-on has no `role`");
        } else if addon.service_account.is_none()
            && (addon.identity == Identity::PodIdentity
                || addon.role.iter().any(|role| role.arn.is_none()))
        {
            let hint = "add `serviceAccount`: the name of the one that the add-on makes";
            report.error(&path, "nothing would assume its role", hint);
        }
        let deployments = [
            "coredns",
            "aws-ebs-csi-driver",
            "aws-efs-csi-driver",
            "metrics-server",
        ];
        if addon.before_compute && deployments.contains(&name.as_str()) {
            report.forbid(
                &path,
                &["beforeCompute"],
                "it cannot become active without nodes",
            );
        }
        if !ec2 && name == "aws-ebs-csi-driver" {
            report.error(
                &path,
                "Fargate pods cannot mount EBS volumes",
                "add a node group, or remove it",
            );
        }
        if name == "aws-load-balancer-controller" {
            report.error(
                &path,
                "eksup installs this itself",
                "use `loadBalancerController`",
            );
        }
    }
}
