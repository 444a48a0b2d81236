//! How pods get their roles on an existing cluster. eksup uses what it finds. It adds no agent, and
//! no IAM OIDC provider, of which a cluster can have only one that all its users then depend on.

use eksup_config::{Config, Identity, matches_wildcard};
use eksup_engine::Inventory;

use crate::facts::Facts;
use crate::facts::existing_cluster::ExistingFacts;
use crate::kinds::kube::Object;
use crate::stack::Blueprint;
use crate::stack::pod_roles::ROLE_ANNOTATION;

/// Chooses for each service account that leaves `identity` open, and refuses what could not work.
pub(in crate::stack) fn settle_identities(
    config: &mut Config,
    (facts, cluster): (&Facts, &ExistingFacts),
    inventory: &Inventory,
    out: &mut Blueprint,
) {
    let (is_preview, name) = (config.is_preview(), &cluster.name);
    let installed = facts.workloads.installed.as_ref();
    // Where the cluster cannot be read, the plan says so already.
    let has_agent = cluster.found.has_auto_mode
        || cluster.has_agent_addon
        || installed.is_none_or(|found| found.has_pod_identity_agent);
    let has_provider = facts.host_issuer.is_some();
    for (key, account) in &mut config.service_accounts {
        let mut patterns = cluster.fargate_namespaces.iter();
        let is_on_fargate = patterns.any(|pattern| matches_wildcard(pattern, &account.namespace));
        let has_pod_identity = has_agent && !is_on_fargate;
        let live_key = format!("{}/{}", account.namespace, account.name);
        let is_associated = cluster.associated.contains(&live_key);
        let is_annotated = (inventory.get::<Object>(&format!("serviceaccount/{live_key}")))
            .is_some_and(|live| live.spec.annotation(ROLE_ANNOTATION).is_some());
        if account.is_identity_open {
            // IRSA adds nothing to the cluster in EKS. An existing role is taken to trust what is
            // the default elsewhere.
            let prefers_irsa = is_annotated || is_preview || account.role.arn.is_none();
            let uses_irsa = has_provider && prefers_irsa && !is_associated;
            account.identity = match has_pod_identity && !uses_irsa {
                true => Identity::PodIdentity,
                false => Identity::Irsa,
            };
        }
        let add_provider = format!(
            "`aws iam create-open-id-connect-provider --url {} --client-id-list sts.amazonaws.com`",
            cluster.found.issuer
        );
        let add_agent = format!(
            "`aws eks create-addon --cluster-name {name} --addon-name eks-pod-identity-agent`"
        );
        let (lack, remedy) = match account.identity {
            Identity::Irsa if has_provider => continue,
            Identity::PodIdentity if has_pod_identity => continue,
            _ if is_on_fargate && has_provider => (
                "runs these pods on Fargate, which has no Pod Identity",
                "remove `identity`".to_owned(),
            ),
            Identity::Irsa if account.is_identity_open && !is_on_fargate => (
                "has neither an IAM OIDC provider nor the Pod Identity agent",
                format!(
                    "eksup adds neither to an existing cluster: have its owner run {add_provider} or {add_agent}"
                ),
            ),
            Identity::PodIdentity if !is_on_fargate => (
                "has no Pod Identity agent",
                format!("remove `identity`, or have the cluster's owner run {add_agent}"),
            ),
            _ => (
                "has no IAM OIDC provider for sts.amazonaws.com",
                format!("have the cluster's owner run {add_provider}"),
            ),
        };
        let path = account.path(key);
        out.refuse(
            format!(
                "{path}: the pods could not assume their role, because the cluster {name} {lack}"
            ),
            remedy,
        );
    }
}
