//! Whether the cluster's own pods and the apps have somewhere to run.

use crate::report::Report;
use crate::resolve::{COREDNS_LABELS, may_run_on_fargate, runs_on_fargate};
use crate::{Config, Identity, Map, Taint, TaintEffect};

const NAME: &str = "app.kubernetes.io/name";
const INSTANCE: &str = "app.kubernetes.io/instance";

/// Whether a pod fits nodes with these taints. Critical pods tolerate `CriticalAddonsOnly`.
pub(super) fn tolerated(taints: &Map<Taint>, critical: bool) -> bool {
    taints.iter().all(|(key, taint)| {
        taint.effect == TaintEffect::PreferNoSchedule || (critical && key == "CriticalAddonsOnly")
    })
}

pub(super) fn check(config: &Config, report: &mut Report) {
    if ["nodeGroups", "fargateProfiles", "autoMode"]
        .iter()
        .any(|key| report.is_unreadable(key))
    {
        return;
    }
    if config.cluster.external_nodes {
        return pod_identity(config, report);
    }
    let on_group = |critical| {
        config
            .node_groups
            .values()
            .any(|group| !group.is_windows() && tolerated(&group.taints, critical))
    };
    let mut pools = config
        .karpenter
        .iter()
        .flat_map(|karpenter| karpenter.node_pools.values());
    let on_auto_mode = config.auto_mode.as_ref().is_some_and(|own| {
        // Manifests and charts may bring pools of their own.
        own.has_pool("general-purpose")
            || (own.node_pools.values()).any(|pool| tolerated(&pool.taints, false))
            || !(config.manifests.is_empty() && config.charts.is_empty())
    });
    let on_ec2 =
        on_auto_mode || on_group(false) || pools.any(|pool| tolerated(&pool.taints, false));
    let compute = if config.node_groups.is_empty() {
        "fargateProfiles"
    } else {
        "nodeGroups"
    };
    let mut homeless = |path: &str, what: &str, namespace: &str| {
        let hint = format!(
            "add a Linux node group without taints, or a Fargate profile for `{namespace}`"
        );
        report.error(path, format!("{what} has nowhere to run"), hint);
    };

    // Karpenter needs DNS, so neither of the two can wait for its nodes.
    let auto_mode_hosts_dns = config.auto_mode.as_ref().is_some_and(|own| {
        on_auto_mode || own.has_pool("system") || !config.addons.contains_key("coredns")
    });
    if !on_group(true)
        && !auto_mode_hosts_dns
        && !runs_on_fargate(config, "kube-system", COREDNS_LABELS)
    {
        homeless(compute, "CoreDNS", "kube-system");
    }
    let on_fargate =
        |namespace, name| runs_on_fargate(config, namespace, &[(NAME, name), (INSTANCE, name)]);
    if let Some(own) = config
        .karpenter
        .as_ref()
        .filter(|own| !on_group(true) && !on_fargate(&own.namespace, "karpenter"))
    {
        homeless("karpenter", "Karpenter", &own.namespace);
    }
    if config.load_balancer_controller.enabled
        && !on_ec2
        && !on_fargate("kube-system", "aws-load-balancer-controller")
    {
        homeless(compute, "the load balancer controller", "kube-system");
    }
    for workload in config.workloads() {
        let app = &workload.app;
        let has_tolerations =
            (app.pod.get("spec")).is_some_and(|spec| spec["tolerations"].is_array());
        let chooses_nodes = app.node_group.is_some() || (has_tolerations && config.has_ec2_nodes());
        if !on_ec2 && !chooses_nodes && !may_run_on_fargate(config, &app.namespace) {
            let what = format!("the {}", workload.section.trim_end_matches('s'));
            homeless(&workload.path(), &what, &app.namespace);
        }
    }
    pod_identity(config, report);
}

fn pod_identity(config: &Config, report: &mut Report) {
    let accounts = (config.service_accounts.iter()).map(|(key, one)| {
        (
            format!("serviceAccounts.{key}"),
            one.identity,
            &one.namespace,
        )
    });
    // The CNI's pods run on EC2 nodes whatever the profiles select.
    let addons =
        (config.addons.iter().filter(|(name, _)| *name != "vpc-cni")).map(|(name, one)| {
            (
                format!("addons.{name}"),
                one.identity,
                &one.service_account_namespace,
            )
        });
    let karpenter = config
        .karpenter
        .iter()
        .map(|one| ("karpenter".to_owned(), one.identity, &one.namespace));
    for (path, identity, namespace) in accounts.chain(addons).chain(karpenter) {
        if identity == Identity::PodIdentity
            && (!config.has_ec2_nodes() || runs_on_fargate(config, namespace, &[]))
        {
            report.error(
                &format!("{path}.identity"),
                "Fargate has no Pod Identity",
                "use `irsa`",
            );
        }
    }
}
