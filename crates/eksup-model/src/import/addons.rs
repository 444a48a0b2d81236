//! EKS add-ons, and the software that runs in their place.

use eksup_config::import::Draft;
use eksup_engine::Live;
use serde_json::{Value, json};

use super::compute::lost;
use super::{InCluster, LiveCluster, first_refused, keys_at};
use crate::kinds::eks::Addon;

const POD_IDENTITY_AGENT: &str = "eks-pod-identity-agent";
const METRICS_SERVER: &str = "metrics-server";
const EBS_DRIVER: &str = "aws-ebs-csi-driver";
const SECRET_WORDS: [&str; 8] = [
    "password",
    "passwd",
    "secret",
    "token",
    "apikey",
    "accesskey",
    "licensekey",
    "credential",
];

pub(super) fn describe(draft: &mut Draft, live: &LiveCluster, inside: Option<&InCluster>) {
    let has_windows = (live.groups.iter()).any(|one| {
        one.live.spec.ami_type.starts_with("WINDOWS")
            && draft.get(&["nodeGroups", &one.live.id]).is_some()
    });
    for addon in &live.addons {
        match obstacle(addon, has_windows) {
            Some(why) => leave(draft, &addon.spec.name, &why),
            None => draft.set(&["addons", &addon.spec.name], settings(&addon.spec)),
        }
    }
    let is_installed = |name: &str| live.addons.iter().any(|one| one.spec.name == name);
    let has_auto_mode = live.cluster.spec.auto_mode.is_enabled;
    let has_groups = !keys_at(draft, "nodeGroups").is_empty();
    let has_profiles = !keys_at(draft, "fargateProfiles").is_empty();
    let has_node_addons = has_groups || !has_auto_mode;
    // Each of these is one that eksup would otherwise install.
    let core =
        Addon::CORE.map(|name| (name, has_node_addons || (name == "coredns" && has_profiles)));
    let uses_agent = (live.addons.iter()).any(|one| !one.spec.pod_identity.is_empty())
        || !live.pod_identities.is_empty();
    let mut deployments = inside.iter().flat_map(|inside| &inside.deployments);
    let others = [
        (POD_IDENTITY_AGENT, uses_agent && has_node_addons),
        (
            METRICS_SERVER,
            deployments.any(|one| one.name().ends_with(METRICS_SERVER)),
        ),
    ];
    for (name, is_needed) in core.into_iter().chain(others) {
        if is_needed && !is_installed(name) {
            draft.note(
                format!("self-managed add-on {name}"),
                "EKS does not manage it, so it stays as it is, and upgrades pass over it",
            );
            draft.set(&["addons", name], self_managed());
        }
    }
    while let Some((keys, why)) = first_refused(draft, &["addons"]) {
        if draft.get(&keys[..2]) == Some(&self_managed()) {
            break;
        }
        leave(draft, &keys[1], &why);
    }
    if has_auto_mode || draft.get(&["addons", EBS_DRIVER]).is_some() {
        draft.set(&["cluster", "defaultStorageClass"], false);
    }
}

fn self_managed() -> Value {
    json!({"type": "selfManaged"})
}

fn leave(draft: &mut Draft, name: &str, why: &str) {
    draft.note(
        format!("add-on {name}"),
        format!("{why}; it stays as it is, and upgrades pass over it"),
    );
    draft.set(&["addons", name], self_managed());
}

fn obstacle(addon: &Live<Addon>, has_windows: bool) -> Option<String> {
    let spec = &addon.spec;
    let why = if spec.has_failed_update {
        "its last update failed"
    } else if !spec.configuration.is_object() {
        "its configuration is not a map"
    } else if may_hold_secret(&spec.configuration) {
        "its configuration may hold a secret, which is never printed"
    } else if spec.pod_identity.len() + usize::from(spec.irsa_role.is_some()) > 1 {
        "it has several roles, and the file takes one"
    } else if has_windows
        && spec.name == "vpc-cni"
        && spec.configuration["enableWindowsIpam"] != "true"
    {
        "eksup would add `enableWindowsIpam` to its configuration"
    } else {
        return lost(&addon.status);
    };
    Some(why.to_owned())
}

/// By the words of its keys, and of text such as an embedded file or a URL with a password.
fn may_hold_secret(value: &Value) -> bool {
    let is_secret = |text: &str| {
        let letters = text.to_lowercase().replace(['_', '-'], "");
        SECRET_WORDS.iter().any(|word| letters.contains(word))
    };
    match value {
        Value::Object(map) => map.iter().any(|(key, inner)| {
            let is_text = inner
                .as_str()
                .is_some_and(|text| !["", "true", "false"].contains(&text));
            (is_text && is_secret(key)) || may_hold_secret(inner)
        }),
        Value::Array(items) => items.iter().any(may_hold_secret),
        Value::String(text) => {
            let has_login = text.split("://").skip(1).any(|rest| {
                rest.split('/')
                    .next()
                    .is_some_and(|host| host.contains('@'))
            });
            is_secret(text) || has_login || text.contains("PRIVATE KEY") || text.contains("Bearer ")
        }
        _ => false,
    }
}

/// Without a version, an add-on stays at the one that it has until the cluster is upgraded.
fn settings(addon: &Addon) -> Value {
    let mut settings = json!({"configuration": addon.configuration, "role": false});
    if let Some(arn) = &addon.irsa_role {
        settings["role"] = json!({"arn": arn});
    } else if let Some((account, arn)) = addon.pod_identity.first_key_value() {
        settings["role"] = json!({"arn": arn});
        settings["identity"] = "podIdentity".into();
        settings["serviceAccount"] = account.as_str().into();
    }
    settings
}
