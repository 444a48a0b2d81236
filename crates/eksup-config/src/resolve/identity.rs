//! Defaults of roles, users, service accounts and access.

use std::io::Read;
use std::path::Path;

use super::{dedup, may_run_on_fargate};
use crate::report::Report;
use crate::{AuthenticationMode, Config, Identity, MAX_FILE_BYTES, Principal, Role};

const PUBLIC_KEY: &str = "-----BEGIN PGP PUBLIC KEY BLOCK-----";

/// Lists every role of a config with its path, borrowed as `&` or as `&mut`.
macro_rules! every_role {
    ($config:ident, $($borrow:tt)+) => {{
        let is_autoscaled = $config.autoscaler().is_some();
        let mut roles = vec![("cluster.role".to_owned(), $($borrow)+ $config.cluster.role)];
        if $config.load_balancer_controller.enabled {
            let role = $($borrow)+ $config.load_balancer_controller.role;
            roles.push(("loadBalancerController.role".to_owned(), role));
        }
        if is_autoscaled {
            let role = $($borrow)+ $config.cluster_autoscaler.role;
            roles.push(("clusterAutoscaler.role".to_owned(), role));
        }
        for (name, group) in $($borrow)+ $config.node_groups {
            roles.push((format!("nodeGroups.{name}.role"), $($borrow)+ group.role));
        }
        for (name, profile) in $($borrow)+ $config.fargate_profiles {
            roles.push((format!("fargateProfiles.{name}.role"), $($borrow)+ profile.role));
        }
        for (name, account) in $($borrow)+ $config.service_accounts {
            roles.push((format!("{}.role", account.path(name)), $($borrow)+ account.role));
        }
        for (name, addon) in $($borrow)+ $config.addons {
            if let Some(role) = $($borrow)+ addon.role {
                roles.push((format!("addons.{name}.role"), role));
            }
        }
        if let Some(logs) = $($borrow)+ $config.network.flow_logs
            && logs.bucket.is_none()
        {
            roles.push(("network.flowLogs.role".to_owned(), $($borrow)+ logs.role));
        }
        if let Some(own) = $($borrow)+ $config.auto_mode {
            roles.push(("autoMode.nodeRole".to_owned(), $($borrow)+ own.node_role));
            roles.push(("autoMode.builtInRole".to_owned(), $($borrow)+ own.built_in_role));
        }
        if let Some(karpenter) = $($borrow)+ $config.karpenter {
            roles.push(("karpenter.role".to_owned(), $($borrow)+ karpenter.role));
            roles.push(("karpenter.nodeRole".to_owned(), $($borrow)+ karpenter.node_role));
        }
        roles
    }};
}

/// Every role, with its path in the file.
pub(crate) fn roles(config: &Config) -> Vec<(String, &Role)> {
    every_role!(config, &)
}

/// Service accounts and Karpenter. Fargate and Windows have no Pod Identity.
pub(super) fn accounts(config: &mut Config, report: &Report) {
    let needs_irsa = |path: &str, namespace: &str| {
        !report.given(&format!("{path}.identity"))
            && (!config.has_ec2_nodes() || may_run_on_fargate(config, namespace))
    };
    let irsa: Vec<_> = (config.service_accounts.iter())
        .map(|(key, account)| {
            let path = format!("serviceAccounts.{key}");
            needs_irsa(&path, &account.namespace)
                || (!report.given(&format!("{path}.identity")) && is_used_on_windows(config, key))
        })
        .collect();
    let karpenter_irsa = config
        .karpenter
        .iter()
        .any(|own| needs_irsa("karpenter", &own.namespace));
    for ((key, account), irsa) in config.service_accounts.iter_mut().zip(irsa) {
        default_to(&mut account.name, key);
        account.is_identity_open = !report.given(&format!("serviceAccounts.{key}.identity"));
        if irsa {
            account.identity = Identity::Irsa;
        }
    }
    if let Some(karpenter) = config.karpenter.as_mut().filter(|_| karpenter_irsa) {
        karpenter.identity = Identity::Irsa;
    }
}

/// IRSA works on any node and on Fargate, and needs no write to the host's cluster in EKS.
pub(super) fn accounts_of_preview(config: &mut Config, report: &Report) {
    for (key, account) in &mut config.service_accounts {
        default_to(&mut account.name, key);
        if !report.given(&format!("serviceAccounts.{key}.namespace")) {
            account.namespace.clone_from(&config.name);
        }
        if !report.given(&format!("serviceAccounts.{key}.identity")) {
            (account.identity, account.is_identity_open) = (Identity::Irsa, true);
        }
    }
}

pub(super) fn accounts_on_existing_cluster(config: &mut Config, report: &Report) {
    for (key, account) in &mut config.service_accounts {
        default_to(&mut account.name, key);
        account.is_identity_open = !report.given(&format!("serviceAccounts.{key}.identity"));
    }
}

/// Whether an app or a job on Windows nodes runs as the service account `key`.
pub(crate) fn is_used_on_windows(config: &Config, key: &str) -> bool {
    if !config.node_groups.values().any(|group| group.is_windows()) {
        return false;
    }
    let name = (config.service_accounts.get(key)).map(|account| account.name.as_str());
    config.workloads().any(|one| {
        let group = (one.app.node_group.as_ref()).and_then(|key| config.node_groups.get(key));
        let account = one.app.service_account.as_deref();
        group.is_some_and(|group| group.is_windows()) && (account == Some(key) || account == name)
    })
}

/// Roles, users and access.
pub(super) fn principals(config: &mut Config, report: &mut Report) {
    let boundary = config.permissions_boundary.clone();
    for (_, role) in every_role!(config, &mut) {
        dedup(&mut role.policies);
        if role.arn.is_none() && role.permissions_boundary.is_none() {
            role.permissions_boundary.clone_from(&boundary);
        }
    }
    for (key, user) in &mut config.users {
        default_to(&mut user.name, key);
        dedup(&mut user.policies);
        user.permissions_boundary = user.permissions_boundary.take().or(boundary.clone());
        match user
            .pgp_key
            .as_deref()
            .map(|given| public_key(given, &config.base_dir))
        {
            Some(Ok(text)) => user.pgp_key = Some(text),
            Some(Err(message)) => {
                let hint = "give the output of `gpg --export --armor ID`, or a file that holds it";
                report.error(&format!("users.{key}.pgpKey"), message, hint);
            }
            None => {}
        }
    }
    let access = &mut config.access;
    for (key, entry) in &mut access.entries {
        default_principal(&mut entry.principal, key);
    }
    for (key, entry) in access
        .aws_auth
        .roles
        .iter_mut()
        .chain(&mut access.aws_auth.users)
    {
        default_principal(&mut entry.principal, key);
        default_to(&mut entry.username, key);
    }
    if !access.aws_auth.is_empty() && !report.given("access.authenticationMode") {
        access.authentication_mode = AuthenticationMode::ApiAndConfigMap;
    }
    config
        .cluster
        .oidc_audiences
        .retain(|audience| audience != "sts.amazonaws.com");
    dedup(&mut config.cluster.oidc_audiences);
    if let Some(key) = &mut config.cluster.encryption {
        for alias in &mut key.aliases {
            *alias = alias.trim_start_matches("alias/").to_owned();
        }
        dedup(&mut key.aliases);
    }
}

fn default_to(name: &mut String, key: &str) {
    if name.is_empty() {
        key.clone_into(name);
    }
}

fn default_principal(principal: &mut Principal, key: &str) {
    if let Principal::User(name) = principal {
        default_to(name, key);
    }
}

/// The armoured key that is given, or that is in the file that is given.
fn public_key(given: &str, base_dir: &Path) -> Result<String, String> {
    let mut text = given.to_owned();
    if !given.contains("-----BEGIN") {
        let path = base_dir.join(given);
        // Opening a pipe would wait for ever.
        if !path.is_file() {
            return Err("there is no such file".to_owned());
        }
        let mut bytes = Vec::new();
        std::fs::File::open(path)
            .and_then(|file| file.take(MAX_FILE_BYTES as u64).read_to_end(&mut bytes))
            .map_err(|error| format!("cannot read the key: {error}"))?;
        text = crate::decode(&bytes).map_err(|why| format!("the key's file {why}"))?;
    }
    match text.find(PUBLIC_KEY) {
        Some(start) if !text.contains("PRIVATE KEY") => Ok(text[start..].replace("\r\n", "\n")),
        _ => Err("this is not an ASCII-armoured PGP public key".to_owned()),
    }
}
