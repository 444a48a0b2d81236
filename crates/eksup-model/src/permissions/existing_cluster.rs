//! What an environment on an existing cluster may write in AWS besides its record and its DNS: the
//! roles of its pods, and nothing of the cluster's own.

use eksup_config::{Identity, ServiceAccount};
use serde_json::json;

use super::Policy;
use crate::tags::ENVIRONMENT;

/// The file cannot say whether the cluster has Pod Identity, so this covers it unless the file rules it out.
pub(super) fn pod_identity(policy: &mut Policy<'_>) {
    let (config, env) = (policy.config, policy.env);
    let may_use =
        |one: &&ServiceAccount| one.is_identity_open || one.identity == Identity::PodIdentity;
    let accounts: Vec<_> = config.service_accounts.values().filter(may_use).collect();
    if accounts.is_empty() {
        return;
    }
    let cluster = env.arn("eks", &format!("cluster/{}", env.cluster_name()));
    let ours = env.arn(
        "eks",
        &format!("podidentityassociation/{}/*", env.cluster_name()),
    );
    let create = "CreatePodIdentityAssociation";
    policy.write_if("eks", create, [cluster], policy.adds_tag(ENVIRONMENT));
    // A create with tags needs this too, and EKS has no key that tells it from tagging later.
    policy.write_if(
        "eks",
        "TagResource",
        [ours.clone()],
        policy.adds_tag(ENVIRONMENT),
    );
    let changes =
        "DeletePodIdentityAssociation TagResource UntagResource UpdatePodIdentityAssociation";
    policy.write_if("eks", changes, [ours], policy.has_tag(ENVIRONMENT));

    let mut roles: Vec<_> = accounts
        .iter()
        .filter_map(|one| one.role.arn.clone())
        .collect();
    if accounts.iter().any(|one| one.role.arn.is_none()) {
        roles.extend(policy.managed_role_arns());
    }
    let to_pods = json!({"StringEquals": {"iam:PassedToService": "pods.eks.amazonaws.com"}});
    policy.write_if("iam", "PassRole", roles, to_pods);
}
