//! The add-ons that a cluster gets without asking, and the settings that other keys imply.

use serde_json::Value;

use super::runs_on_fargate;
use crate::report::Report;
use crate::{Addon, AddonKind, Config, Identity, NodeGroup, Object};

pub(crate) const CORE_ADDONS: [&str; 3] = ["vpc-cni", "kube-proxy", "coredns"];
pub(crate) const POD_IDENTITY_AGENT: &str = "eks-pod-identity-agent";
pub(crate) const COREDNS_LABELS: &[(&str, &str)] = &[
    ("k8s-app", "kube-dns"),
    ("eks.amazonaws.com/component", "coredns"),
];

/// The add-ons that always get a role, and the service accounts that assume it.
const SERVICE_ACCOUNTS: [(&str, &str); 3] = [
    ("vpc-cni", "aws-node"),
    ("aws-ebs-csi-driver", "ebs-csi-controller-sa"),
    ("aws-efs-csi-driver", "efs-csi-controller-sa"),
];

pub(super) fn resolve(config: &mut Config, report: &Report) {
    let is_self_managed = |_: &String, addon: &mut Addon| addon.kind == AddonKind::SelfManaged;
    let self_managed = config.addons.extract_if(.., is_self_managed);
    config.self_managed_addons = self_managed.map(|(name, _)| name).collect();
    let add = |config: &mut Config, name: &str| {
        let is_needed = (name == "metrics-server" || config.needs_node_addon(name))
            && !config.self_managed_addons.contains(name);
        if is_needed && report.switch(&format!("addons.{name}")) != Some(false) {
            config.addons.entry(name.to_owned()).or_default();
        }
    };
    for name in CORE_ADDONS {
        add(config, name);
    }
    for (name, account) in SERVICE_ACCOUNTS {
        let has_role = report.switch(&format!("addons.{name}.role")) != Some(false);
        if let Some(addon) = config.addons.get_mut(name).filter(|_| has_role) {
            addon.role.get_or_insert_default();
            addon
                .service_account
                .get_or_insert_with(|| account.to_owned());
        }
    }
    if config
        .identities()
        .any(|identity| identity == Identity::PodIdentity)
    {
        let is_named = config.addons.contains_key(POD_IDENTITY_AGENT);
        add(config, POD_IDENTITY_AGENT);
        if let Some(agent) = config.addons.get_mut(POD_IDENTITY_AGENT) {
            agent.is_implied = !is_named;
        }
    }
    if config.apps.values().any(|app| app.autoscaling.is_some()) {
        add(config, "metrics-server");
    }
    for (name, addon) in &mut config.addons {
        if !report.given(&format!("addons.{name}.beforeCompute")) {
            addon.before_compute =
                ["vpc-cni", "kube-proxy", POD_IDENTITY_AGENT].contains(&name.as_str());
        }
    }
    let on_fargate = runs_on_fargate(config, "kube-system", COREDNS_LABELS);
    if let Some(coredns) = config.addons.get_mut("coredns").filter(|_| on_fargate) {
        coredns
            .configuration
            .entry("computeType")
            .or_insert("Fargate".into());
    }
    configure_cni(config);
}

fn configure_cni(config: &mut Config) {
    let network = &config.network;
    let Some(cni) = config.addons.get_mut("vpc-cni") else {
        return;
    };
    if config.node_groups.values().any(NodeGroup::is_windows) {
        let prefixes = (network.prefix_delegation).then_some("enableWindowsPrefixDelegation");
        for key in prefixes.into_iter().chain(["enableWindowsIpam"]) {
            let value = cni.configuration.entry(key).or_insert(true.into());
            if value.is_boolean() {
                *value = value.to_string().into();
            }
        }
    }
    let mut implied = Vec::new();
    if network.prefix_delegation {
        implied.extend([
            ("ENABLE_PREFIX_DELEGATION", "true"),
            ("WARM_PREFIX_TARGET", "1"),
        ]);
    }
    if network.pod_cidr.is_some() || !network.pod_subnets.is_empty() {
        implied.push(("AWS_VPC_K8S_CNI_CUSTOM_NETWORK_CFG", "true"));
        implied.push(("ENI_CONFIG_LABEL_DEF", "topology.kubernetes.io/zone"));
    }
    if !implied.is_empty() {
        cni.configuration
            .entry("env")
            .or_insert(Object::new().into());
    }
    if let Some(Value::Object(env)) = cni.configuration.get_mut("env") {
        for (name, value) in implied {
            env.entry(name).or_insert(value.into());
        }
        // The add-on's schema takes only strings here.
        for value in env
            .values_mut()
            .filter(|value| value.is_boolean() || value.is_number())
        {
            *value = value.to_string().into();
        }
    }
}
