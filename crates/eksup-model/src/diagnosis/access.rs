//! The nodes' role, and whether the cluster admits it.

use super::observations::{AccessEntry, AwsAuth, Observations, Pool, PoolKind, Role};
use super::report::{Checked, Diagnosis, Link};
use crate::kinds::iam::without_path;

const PULLING: &[&str] = &[
    "ecr:GetAuthorizationToken",
    "ecr:BatchGetImage",
    "ecr:GetDownloadUrlForLayer",
];
const NODES_GROUP: &str = "system:nodes";

pub(super) fn check(observed: &Observations, pool: &Pool, diagnosis: &mut Diagnosis) {
    let subject = pool.label();
    let Some(Some(role)) = diagnosis.require(Link::NodeRole, &subject, role_of(observed, pool))
    else {
        return;
    };
    diagnosis.record(Link::NodeRole, &subject, permissions(pool, role));
    diagnosis.record(Link::NodeAccess, &subject, admission(observed, pool, role));
}

pub(super) fn role_of<'a>(observed: &'a Observations, pool: &Pool) -> Checked<Option<&'a Role>> {
    let arn = pool.role.get()?.as_ref().ok_or_else(|| {
        Link::NodeRole.broken(
            "the instances have no instance profile with a role",
            "name an instance profile that holds the node role in the launch template",
        )
    })?;
    observed.identities.role(Link::NodeRole, arn)
}

fn permissions(pool: &Pool, role: &Role) -> Checked {
    let link = Link::NodeRole;
    if pool.kind == PoolKind::Fargate {
        role.require_trust(link, "eks-fargate-pods", &["sts:AssumeRole"])?;
        role.require(link, PULLING, "AmazonEKSFargatePodExecutionRolePolicy")?;
    } else {
        role.require_trust(link, "ec2", &["sts:AssumeRole"])?;
        let (action, policy) = match pool.kind {
            PoolKind::AutoMode => (
                "eks-auth:AssumeRoleForPodIdentity",
                "AmazonEKSWorkerNodeMinimalPolicy",
            ),
            _ => ("ec2:DescribeInstances", "AmazonEKSWorkerNodePolicy"),
        };
        role.require(link, &[action], policy)?;
        role.require(link, PULLING, "AmazonEC2ContainerRegistryPullOnly")?;
    }
    Ok(format!(
        "role {} has the trust and the permissions of a node",
        role.name()
    ))
}

fn admission(observed: &Observations, pool: &Pool, role: &Role) -> Checked {
    let (cluster, name) = (&observed.cluster, role.name());
    let kind = match pool.kind {
        PoolKind::Fargate => "FARGATE_LINUX",
        PoolKind::AutoMode => "EC2",
        _ => "EC2_LINUX",
    };
    let mut create = format!(
        "aws eks create-access-entry --region {} --cluster-name {} --type {kind} --principal-arn {}",
        cluster.region, cluster.name, role.arn
    );
    if pool.kind == PoolKind::AutoMode {
        create += "`, and give the entry the access policy `AmazonEKSAutoNodePolicy";
    }
    let entries = &observed.identities.access_entries;
    let entry = pool.role.get()?.as_ref().and_then(|arn| entries.get(arn));
    // An entry takes precedence over aws-auth, even one of the wrong type.
    if let Some(reading) = entry
        && let Some(entry) = reading.get()?
    {
        return match entry_fault(entry, pool, role) {
            Some(fault) => Err(Link::NodeAccess.broken(
                format!("the access entry of role {name} {fault}"),
                format!("delete the entry, then run `{create}`"),
            )),
            None => Ok(format!(
                "role {name} has an access entry of type {}",
                entry.kind
            )),
        };
    }
    let message = match (cluster.reads_access_entries, cluster.reads_aws_auth) {
        (true, false) => format!("role {name} has no access entry"),
        (true, true) => format!("role {name} has no access entry, and is not in aws-auth"),
        (false, _) => format!("role {name} is not in aws-auth"),
    };
    if cluster.reads_aws_auth && is_mapped(observed.kubernetes.aws_auth.get()?, role)? {
        return Ok(format!("aws-auth maps role {name} to {NODES_GROUP}"));
    }
    let hint = if cluster.reads_access_entries {
        format!("run `{create}`")
    } else {
        format!(
            "add {} to mapRoles, with the groups system:bootstrappers and {NODES_GROUP}",
            without_path(&role.arn)
        )
    };
    Err(Link::NodeAccess.broken(message, hint))
}

fn entry_fault(entry: &AccessEntry, pool: &Pool, role: &Role) -> Option<String> {
    let prefix = match pool.kind {
        PoolKind::Fargate => "FARGATE",
        _ => "EC2",
    };
    if !entry.kind.starts_with(prefix) || (pool.kind == PoolKind::AutoMode && entry.kind != prefix)
    {
        Some(format!(
            "has the type {}, which these nodes cannot use",
            entry.kind
        ))
    } else if role.created_at.as_second() > entry.created_at.as_second() {
        // An entry is bound to the role's hidden id, not to its ARN.
        Some("is older than the role, so it is bound to an earlier role of that name".to_owned())
    } else {
        None
    }
}

fn is_mapped(aws_auth: &AwsAuth, role: &Role) -> Checked<bool> {
    let broken = |message: String, hint: String| Err(Link::NodeAccess.broken(message, hint));
    let AwsAuth::Roles(mapped) = aws_auth else {
        return broken(
            "mapRoles in aws-auth is not a valid YAML list".to_owned(),
            "correct it with `kubectl edit -n kube-system configmap aws-auth`".to_owned(),
        );
    };
    let (name, arn) = (role.name(), without_path(&role.arn));
    match mapped
        .iter()
        .find(|each| each.arn.eq_ignore_ascii_case(&arn))
    {
        Some(found) if found.groups.iter().any(|group| group == NODES_GROUP) => Ok(true),
        Some(_) => broken(
            format!("aws-auth does not put role {name} in the group {NODES_GROUP}"),
            format!("give it the groups system:bootstrappers and {NODES_GROUP}"),
        ),
        None if mapped.iter().any(|each| each.arn == role.arn) => broken(
            format!("aws-auth names role {name} with its path, which never matches"),
            format!("write it as {arn}"),
        ),
        None => Ok(false),
    }
}
