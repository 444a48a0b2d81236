//! What `eksup render` prints: the workloads, and the service accounts that their pods run as.

use eksup_config::{Config, Identity, ServiceAccount};
use serde_json::Value;

use super::access::{account_manifest, account_role_key};
use super::pod_roles::ROLE_ANNOTATION;
use super::roles::RolePurpose;
use super::{Finding, workloads};
use crate::Environment;
use crate::kinds::kube::Object;

/// Without ownership marks, and in an order in which they can be applied.
pub fn render(config: &Config) -> Vec<Value> {
    let mut manifests = workloads::render(config);
    let accounts = accounts_of(config, &manifests)
        .into_iter()
        .map(|(key, account)| {
            let mut manifest = account_manifest(account);
            if let Some(arn) =
                role_arn(config, key, account).filter(|_| account.identity == Identity::Irsa)
            {
                manifest["metadata"]["annotations"][ROLE_ANNOTATION] = arn.into();
            }
            manifest
        });
    let namespaces = manifests
        .iter()
        .take_while(|one| one["kind"] == "Namespace");
    let at = namespaces.count();
    manifests.splice(at..at, accounts);
    manifests
}

/// What these manifests lack, because only AWS could say.
pub fn render_gaps(config: &Config, manifests: &[Value]) -> Vec<Finding> {
    let accounts = accounts_of(config, manifests).into_iter();
    let lacking = accounts.filter(|(key, account)| {
        account.identity == Identity::Irsa && role_arn(config, key, account).is_none()
    });
    let finding = |(key, _): (&String, _)| {
        Finding::new(
            format!("serviceAccounts.{key} is printed without the annotation that names its role"),
            "give `account` and `region`, in the file or with --set, so that the role's ARN is known",
        )
    };
    lacking.map(finding).collect()
}

fn accounts_of<'a>(
    config: &'a Config,
    manifests: &[Value],
) -> Vec<(&'a String, &'a ServiceAccount)> {
    let objects: Vec<_> = manifests.iter().cloned().map(Object::from).collect();
    let is_used = |account: &ServiceAccount| {
        objects.iter().any(|one| {
            one.namespace() == account.namespace
                && one.pod_spec()["serviceAccountName"] == account.name
        })
    };
    let accounts = config.service_accounts.iter();
    accounts.filter(|(_, account)| is_used(account)).collect()
}

fn role_arn(config: &Config, key: &str, account: &ServiceAccount) -> Option<String> {
    account.role.arn.clone().or_else(|| {
        let env = Environment {
            name: config.name.clone(),
            region: config.region.clone()?,
            account: config.account.clone()?,
            cluster: config.cluster.name.clone(),
        };
        Some(RolePurpose::new(&account_role_key(key), &account.role).planned_arn(&env))
    })
}
