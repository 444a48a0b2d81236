//! Auto Mode's switches, and what they need of the cluster's role.

use eksup_config::Role;
use eksup_engine::Input;

use crate::facts::auto_mode::CLUSTER_TAG;
use crate::kinds::eks::AutoMode;
use crate::kinds::iam::Statement;
use crate::stack::roles::{RolePurpose, RoleRef, service_role};
use crate::stack::{Blueprint, Inputs};

const CLUSTER_POLICIES: [&str; 4] = [
    "AmazonEKSBlockStoragePolicy",
    "AmazonEKSComputePolicy",
    "AmazonEKSLoadBalancingPolicy",
    "AmazonEKSNetworkingPolicy",
];
const NODE_POLICIES: [&str; 2] = [
    "AmazonEC2ContainerRegistryPullOnly",
    "AmazonEKSWorkerNodeMinimalPolicy",
];
const TAGGED_CREATES: [&str; 11] = [
    "ec2:CreateFleet",
    "ec2:CreateLaunchTemplate",
    "ec2:CreateNetworkInterface",
    "ec2:CreateSecurityGroup",
    "ec2:CreateSnapshot",
    "ec2:CreateVolume",
    "ec2:RunInstances",
    "elasticloadbalancing:CreateListener",
    "elasticloadbalancing:CreateLoadBalancer",
    "elasticloadbalancing:CreateRule",
    "elasticloadbalancing:CreateTargetGroup",
];
const RETAGGING: [&str; 4] = [
    "ec2:CreateTags",
    "ec2:DeleteTags",
    "elasticloadbalancing:AddTags",
    "elasticloadbalancing:RemoveTags",
];

/// Adds to the cluster's role.
pub(super) fn with_rights<'a>(
    inputs: &Inputs<'_>,
    out: &mut Blueprint,
    purpose: RolePurpose<'a>,
) -> RolePurpose<'a> {
    if inputs.config.auto_mode.is_none() {
        return purpose;
    }
    if let Some(arn) = &inputs.config.cluster.role.arn
        && inputs.inventory.get::<AutoMode>(AutoMode::KEY).is_none()
    {
        out.warn(
            format!("Auto Mode acts as the cluster's role, {arn}, which eksup does not change"),
            format!(
                "it needs sts:TagSession in its trust policy, {}, and the right to create resources with tags of your own",
                CLUSTER_POLICIES.join(", ")
            ),
        );
    }
    let tags = inputs.auto_mode_tags();
    if !tags.is_empty() && !tags.contains_key(crate::tags::ENVIRONMENT) {
        out.note("Auto Mode can put `tags` on its nodes, volumes and load balancers only if the cluster's role may set tags of your own");
    }
    // AWS's policies allow only EKS's own tag keys, and no change to a tag afterwards.
    let own_name = format!("${{aws:PrincipalTag/{CLUSTER_TAG}}}");
    let for_cluster = |actions: &[&str], source: &str| {
        let key = format!("aws:{source}/{CLUSTER_TAG}");
        (Statement::allow(actions).on(["*"])).when("StringEquals", &key, &own_name)
    };
    let statements = vec![
        for_cluster(&TAGGED_CREATES, "RequestTag"),
        for_cluster(&RETAGGING, "ResourceTag"),
    ];
    purpose
        .managed(&CLUSTER_POLICIES)
        .inline(statements)
        .with_session_tags()
}

pub(in crate::stack) fn node_role(
    inputs: &Inputs<'_>,
    out: &mut Blueprint,
    key: &str,
    config: &Role,
) -> RoleRef {
    service_role(
        inputs,
        out,
        "ec2",
        RolePurpose::new(key, config).managed(&NODE_POLICIES),
    )
}

pub(super) fn settings(inputs: &Inputs<'_>, out: &mut Blueprint) -> Input<AutoMode> {
    let Some(config) = &inputs.config.auto_mode else {
        return Input::default();
    };
    let pools = config.built_in_pools.iter();
    let pools: Vec<_> = pools.map(|pool| pool.api().to_owned()).collect();
    // EKS makes this role's access entry and may remove it with the pools, so no other node shares it.
    let role = (!pools.is_empty())
        .then(|| node_role(inputs, out, "auto-mode-built-in", &config.built_in_role).arn);
    Input::new(move |r| AutoMode {
        is_enabled: true,
        built_in_pools: pools.clone(),
        built_in_role: role.as_ref().map(|arn| arn.get(r)),
    })
}
