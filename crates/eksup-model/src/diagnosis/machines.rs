//! Whether a pool's instances are launched, and whether they have become Ready nodes.

use jiff::{SignedDuration, Timestamp};

use super::cluster::with_issues;
use super::observations::{Observations, Pool, PoolKind, Scaling, UserData};
use super::report::{Checked, Diagnosis, Link};
use crate::facts::vpc::Instance;

/// A node usually takes one to three minutes to turn Ready.
const GRACE: SignedDuration = SignedDuration::from_mins(5);

const LAUNCH_FIXES: &[(&str, &str)] = &[
    (
        "Free Tier",
        "the account is on the Free plan: use an eligible type such as t3.small, or upgrade the plan",
    ),
    (
        "vCPU",
        "ask for a higher vCPU quota in Service Quotas, or use smaller instances",
    ),
    (
        "KMS",
        "let the role AWSServiceRoleForAutoScaling use the volumes' KMS key",
    ),
    ("capacity", "allow more instance types or zones"),
    (
        "not supported",
        "choose an instance type that all of the group's zones offer",
    ),
    (
        "not authorized",
        "look for a service control policy that forbids this launch",
    ),
];

impl Pool {
    pub(super) fn label(&self) -> String {
        let kind = match self.kind {
            PoolKind::Managed => "node group",
            PoolKind::SelfManaged => "Auto Scaling group",
            PoolKind::Loose => "instances of",
            PoolKind::AutoMode => "NodeClass",
            PoolKind::Fargate => "Fargate profile",
        };
        format!("{kind} {}", self.name)
    }
}

pub(super) fn check(observed: &Observations, pool: &Pool, diagnosis: &mut Diagnosis) {
    let subject = pool.label();
    if let Some(status) = &pool.status {
        diagnosis.record(Link::Nodes, &subject, health(pool, status));
    }
    if pool.kind == PoolKind::Fargate {
        return;
    }
    if let Some(Some(scaling)) = diagnosis.require(Link::AutoScaling, &subject, pool.scaling.get())
    {
        diagnosis.record(Link::AutoScaling, &subject, launches(scaling));
    }
    let launch = pool.launch.known().and_then(Option::as_ref);
    if let Some(found) = launch.and_then(|launch| launch.user_data) {
        diagnosis.record(Link::UserData, &subject, user_data(observed, pool, found));
    }
    diagnosis.record(Link::Nodes, &subject, joined(observed, pool));
}

fn health(pool: &Pool, status: &str) -> Checked {
    let message = with_issues(format!("{} is {status}", pool.label()), &pool.issues);
    match status {
        "CREATE_FAILED" => Err(Link::Nodes.broken(
            message,
            "EKS does not try again: mend the cause, then delete it and create it anew",
        )),
        _ if status == "DEGRADED" || status.ends_with("FAILED") || !pool.issues.is_empty() => {
            Err(Link::Nodes.broken(message, "EKS clears the issue once its cause is mended"))
        }
        _ => Ok(message),
    }
}

fn launches(scaling: &Scaling) -> Checked {
    let Scaling {
        group,
        desired,
        capacity,
        ..
    } = scaling;
    let state = format!("{group} has {capacity} of {desired} instances");
    if capacity >= desired {
        return Ok(state);
    }
    if scaling.is_launch_suspended {
        return Err(Link::AutoScaling.broken(
            format!("{state}, and its Launch process is suspended"),
            format!("run `aws autoscaling resume-processes --auto-scaling-group-name {group}`"),
        ));
    }
    let Some(why) = &scaling.launch_failure else {
        return Err(Link::AutoScaling.warning(state, "it is still launching"));
    };
    let fix = LAUNCH_FIXES.iter().find(|(sign, _)| why.contains(sign));
    Err(Link::AutoScaling.broken(
        format!("{state}, and its last launch failed: {why}"),
        fix.map_or(
            "correct the launch template; the group keeps trying",
            |(_, fix)| fix,
        ),
    ))
}

fn user_data(observed: &Observations, pool: &Pool, found: UserData) -> Checked {
    let hint = "give nodeadm or Bottlerocket this cluster's name, endpoint and certificate, then replace the instances";
    match found {
        UserData::NamesCluster => Ok("the user data names this cluster".to_owned()),
        UserData::NamesOtherEndpoint => {
            Err(Link::UserData.broken("the user data names the endpoint of another cluster", hint))
        }
        // An image may have the settings built in, so this counts only for instances that stay away.
        UserData::NamesNoCluster if absent(observed, pool)?.is_empty() => Ok(
            "the user data does not name this cluster, but no instance is missing from it"
                .to_owned(),
        ),
        UserData::NamesNoCluster => {
            Err(Link::UserData.broken("the user data does not name this cluster", hint))
        }
    }
}

fn absent<'a>(observed: &Observations, pool: &'a Pool) -> Checked<Vec<&'a Instance>> {
    let nodes = observed.kubernetes.nodes.get()?;
    let is_node = |id: &String| nodes.iter().any(|node| node.instance.as_ref() == Some(id));
    Ok(pool
        .instances
        .get()?
        .iter()
        .filter(|each| !is_node(&each.id))
        .collect())
}

fn joined(observed: &Observations, pool: &Pool) -> Checked {
    let is_new = |since: Timestamp| observed.now.duration_since(since) < GRACE;
    let instances = pool.instances.get()?;
    let of_all = |count: usize| {
        format!(
            "{count} of {} instances of {}",
            instances.len(),
            pool.label()
        )
    };
    let absent = absent(observed, pool)?;
    if let Some(oldest) = absent.iter().min_by_key(|each| each.launched_at) {
        return Err(Link::Nodes.broken(
            format!("{} have not joined the cluster", of_all(absent.len())),
            format!(
                "joining takes a few minutes; if no link is broken, read `aws ec2 get-console-output --region {} --instance-id {}`",
                observed.cluster.region, oldest.id
            ),
        ).softened(is_new(oldest.launched_at)));
    }
    let nodes = observed.kubernetes.nodes.get()?.iter();
    let unready: Vec<_> = nodes
        .filter(|node| {
            instances
                .iter()
                .any(|each| node.instance.as_ref() == Some(&each.id))
        })
        .filter_map(|node| Some((node, node.problem.as_ref()?)))
        .collect();
    match unready.iter().min_by_key(|(node, _)| node.created_at) {
        Some((node, why)) => Err(Link::Nodes
            .broken(
                format!("{} are not Ready: {why}", of_all(unready.len())),
                format!("see `kubectl describe node {}`", node.name),
            )
            .softened(is_new(node.created_at))),
        None => Ok(format!("{} are Ready nodes", of_all(instances.len()))),
    }
}
