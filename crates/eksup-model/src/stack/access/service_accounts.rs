//! Service accounts whose pods hold an IAM role.

use eksup_config::ServiceAccount;
use eksup_engine::Dependency;
use serde_json::{Value, json};

use crate::kinds::kube::Object;
use crate::stack::cluster::ClusterRef;
use crate::stack::pod_roles::{Workload, existing_cluster_role, preview_role, workload_role};
use crate::stack::roles::RolePurpose;
use crate::stack::{Blueprint, Inputs, Objects};

/// Returns what must precede their pods. `cluster` is the environment's own, if it has one.
pub(super) fn build(
    out: &mut Blueprint,
    objects: &mut Objects<'_>,
    cluster: Option<&ClusterRef>,
) -> Vec<Dependency> {
    let inputs = objects.inputs;
    let mut before_pods = Vec::new();
    for (key, config) in &inputs.config.service_accounts {
        let workload = Workload {
            identity: config.identity,
            namespace: &config.namespace,
            service_account: &config.name,
        };
        let role_key = account_role_key(key);
        let purpose = RolePurpose::new(&role_key, &config.role);
        warn_of_stale_pods(inputs, out, workload, &purpose.planned_arn(inputs.env));
        let role = match cluster {
            Some(cluster) => workload_role(inputs, out, cluster, workload, purpose),
            None if inputs.facts.existing.is_some() => {
                existing_cluster_role(inputs, out, workload, purpose)
            }
            None => preview_role(inputs, out, workload, purpose),
        };
        let manifest = account_manifest(config);
        let after = objects.namespace(
            out,
            &config.namespace,
            cluster.map_or(&[], |one| &one.ready),
        );
        let annotations = role.annotations.clone();
        let account = objects.add_with(out, manifest, &after, move |r, manifest| {
            for (name, value) in annotations.get(r) {
                manifest["metadata"]["annotations"][name] = value.into();
            }
        });
        before_pods.extend(role.before_pods(out, Some(account.ready())));
    }
    before_pods
}

pub(in crate::stack) fn account_role_key(key: &str) -> String {
    format!("service-account/{key}")
}

pub(in crate::stack) fn account_manifest(account: &ServiceAccount) -> Value {
    let metadata = json!({"name": account.name, "namespace": account.namespace});
    json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata})
}

/// A pod is given its role as it is made, and eksup does not know every pod of the account.
fn warn_of_stale_pods(inputs: &Inputs<'_>, out: &mut Blueprint, workload: Workload<'_>, arn: &str) {
    let (namespace, account) = (workload.namespace, workload.service_account);
    let key = format!("{namespace}/{account}");
    let runs_as_it = |object: &Object| {
        let pod = &object.manifest["spec"]["template"]["spec"];
        let own = pod["serviceAccountName"].as_str().unwrap_or("default");
        pod.is_object() && object.namespace() == namespace && own == account
    };
    let is_stale = match workload.live_role(inputs) {
        Some((identity, role)) => identity != workload.identity || role != arn,
        None => (inputs.inventory.all::<Object>()).any(|live| runs_as_it(&live.spec)),
    };
    if is_stale {
        out.warn(
            format!("running pods of the service account {key} do not follow its change of role or identity"),
            format!("restart them afterwards, as with `kubectl rollout restart deployment -n {namespace}`"),
        );
    }
}
