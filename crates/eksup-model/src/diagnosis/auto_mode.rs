//! Auto Mode: the role that it acts as, its pools and classes, and the way in for its load balancers.

use super::observations::{Launch, Observations, Pool, PoolKind, Reading};
use super::report::{Checked, Diagnosis, Link};
use super::{access, reach};
use crate::facts::auto_mode::CLUSTER_TAG;
use crate::kinds::kube::auto_mode::NODE_CLASS;
use crate::kinds::kube::{Json, Object};

/// For each of AWS's policies, an action that no other of the cluster's grants.
const NEEDS: [(&str, &str); 4] = [
    ("iam:AddRoleToInstanceProfile", "AmazonEKSComputePolicy"),
    (
        "ec2:EnableFastSnapshotRestores",
        "AmazonEKSBlockStoragePolicy",
    ),
    (
        "elasticloadbalancing:ModifyRule",
        "AmazonEKSLoadBalancingPolicy",
    ),
    ("ec2:AssignPrivateIpAddresses", "AmazonEKSNetworkingPolicy"),
];
const SUBJECT: &str = "Auto Mode";

pub(super) fn check(observed: &Observations, diagnosis: &mut Diagnosis) {
    let Some(role) = &observed.cluster.auto_mode_role else {
        return;
    };
    diagnosis.record(Link::AutoMode, SUBJECT, cluster_role(observed, role));
    diagnosis.record(Link::SecurityGroup, SUBJECT, primary_group(observed));
    diagnosis.record(Link::Nodes, SUBJECT, nodes(observed));
    let read = observed.kubernetes.auto_mode.get();
    let Some(objects) = diagnosis.require(Link::AutoMode, SUBJECT, read) else {
        return;
    };
    if !objects.iter().any(|one| one.auto_mode_class().is_some()) {
        let mut groups = observed.infrastructure.known_pools();
        let none = Link::AutoMode.broken(
            "there is no NodePool, so Auto Mode starts no node",
            "add a NodePool, or turn on a built-in one",
        );
        diagnosis.record(
            Link::AutoMode,
            SUBJECT,
            Err(none.softened(groups.next().is_some())),
        );
    }
    for object in objects {
        let subject = format!("{} {}", object.manifest["kind"].text(), object.name());
        diagnosis.record(Link::AutoMode, &subject, readiness(&subject, object));
        if object.is(NODE_CLASS) {
            let pool = pool_of(object);
            reach::check(observed, &pool, diagnosis);
            if object.manifest["spec"]["role"].is_string() {
                access::check(observed, &pool, diagnosis);
            }
        }
    }
}

fn cluster_role(observed: &Observations, arn: &str) -> Checked {
    let Some(role) = observed.identities.role(Link::AutoMode, arn)? else {
        return Ok("the cluster's role is another account's, and was not traced".to_owned());
    };
    role.require_trust(Link::AutoMode, "eks", &["sts:AssumeRole", "sts:TagSession"])?;
    for (action, policy) in NEEDS {
        // A policy of one's own may do without the one rare action that tells AWS's apart.
        let checked = role.require(Link::AutoMode, &[action], policy);
        checked.map_err(|failure| failure.softened(action.contains("Snapshot")))?;
    }
    Ok(format!(
        "role {} has the trust and the permissions that Auto Mode needs",
        role.name()
    ))
}

/// Its load balancing may add rules only to a group that it knows by one of two tags.
fn primary_group(observed: &Observations) -> Checked {
    let mut groups = observed
        .infrastructure
        .network
        .security_groups
        .get()?
        .iter();
    let own = groups.find(|group| Some(&group.id) == observed.cluster.own_group.as_ref());
    let Some(group) = own else {
        return Err(Link::SecurityGroup.warning(
            "the cluster's primary security group was not found",
            "EKS makes it with the cluster, and again at its next update",
        ));
    };
    let is_named = (group.tags.get("Name")).is_some_and(|name| name.starts_with("eks-cluster-sg"));
    if is_named || group.tags.contains_key(CLUSTER_TAG) {
        return Ok(format!(
            "Auto Mode may let its load balancers into {}",
            group.id
        ));
    }
    Err(Link::SecurityGroup.broken(
        format!(
            "the Name tag of {} was changed, so Auto Mode may not let its load balancers in",
            group.id
        ),
        format!("set that tag back to {}", group.name),
    ))
}

fn nodes(observed: &Observations) -> Checked {
    let all = observed.kubernetes.nodes.get()?.iter();
    let own: Vec<_> = all.filter(|node| node.is_auto_mode).collect();
    if let Some((node, why)) = own
        .iter()
        .find_map(|node| Some((node, node.problem.as_ref()?)))
    {
        return Err(Link::Nodes.warning(
            format!("the node {} is not Ready: {why}", node.name),
            "Auto Mode replaces a node that stays so; see `kubectl get nodeclaims`",
        ));
    }
    Ok(format!(
        "Auto Mode runs {} node(s), and starts more for pods that are pending",
        own.len()
    ))
}

fn readiness(subject: &str, object: &Object) -> Checked {
    let Some(why) = object.unready_reason() else {
        return Ok(format!("{subject} is Ready"));
    };
    let hint = match object.auto_mode_class() {
        Some(class) => format!("it needs the NodeClass {class} to exist and be Ready"),
        None => "check its selectors, its role and that role's access entry".to_owned(),
    };
    Err(Link::AutoMode.broken(format!("{subject} starts no node, because {why}"), hint))
}

/// The nodes that a class would launch, as Auto Mode has resolved its selectors.
fn pool_of(class: &Object) -> Pool {
    let ids = |list: &str| {
        let items = class.manifest["status"][list].items().iter();
        items.map(|one| one["id"].text().to_owned()).collect()
    };
    Pool {
        kind: PoolKind::AutoMode,
        name: class.name().to_owned(),
        status: None,
        issues: Vec::new(),
        subnets: ids("subnets"),
        role: Reading::of(class.manifest["spec"]["role"].as_str().map(str::to_owned)),
        launch: Reading::of(Some(Launch {
            groups: ids("securityGroups"),
            ..Launch::default()
        })),
        instances: Reading::of(Vec::new()),
        scaling: Reading::of(None),
    }
}
