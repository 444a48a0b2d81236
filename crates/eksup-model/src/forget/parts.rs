//! What is forgotten with one resource. A part that stayed ours would be deleted from under it as
//! soon as the file no longer asks for it.

use eksup_engine::{Address, Inventory, Kind, Resource};

use super::{Selection, has_marks, is_in_cluster, is_ours};
use crate::kinds::compute::{
    AutoScalingGroup, LaunchTemplate, NodeGroup, PlacementGroup, Schedule,
};
use crate::kinds::eks::{AccessEntry, Cluster, LogGroup};
use crate::kinds::iam::{InstanceProfile, Role};
use crate::kinds::kube::LoadBalancer;
use crate::kinds::network::{
    EgressOnlyGateway, ElasticIp, InternetGateway, NatGateway, Route, RouteTable,
    SecurityGroupRules, Subnet, Vpc, VpcEndpoint, VpcRange,
};
use crate::stack::Finding;

/// A file has all of these or, with `network.vpc`, none.
const NETWORK: [&str; 9] = [
    EgressOnlyGateway::NAME,
    ElasticIp::NAME,
    InternetGateway::NAME,
    NatGateway::NAME,
    Route::NAME,
    RouteTable::NAME,
    Subnet::NAME,
    VpcEndpoint::NAME,
    VpcRange::NAME,
];
/// These are made for what uses them.
const ACCESSORIES: [&str; 5] = [
    InstanceProfile::NAME,
    LaunchTemplate::NAME,
    LogGroup::NAME,
    PlacementGroup::NAME,
    Role::NAME,
];

pub(super) fn select(address: &Address, inventory: &Inventory) -> Result<Selection, Finding> {
    let all: Vec<_> = (inventory.resources())
        .filter(|one| is_ours(one) && (one.address == *address || !is_in_cluster(&one.address)))
        .collect();
    let mut chosen: Vec<_> = all
        .iter()
        .copied()
        .filter(|one| one.address == *address)
        .collect();
    if let Some(refusal) = chosen.first().and_then(|first| refusal(first)) {
        return Err(refusal);
    }
    let is_among =
        |list: &[&Resource], one: &Resource| list.iter().any(|other| other.address == one.address);
    let mut batches = vec![chosen.clone()];
    loop {
        let is_part = |one: &&Resource| {
            let mut users = all.iter().filter(|user| uses(user, one)).peekable();
            (ACCESSORIES.contains(&one.address.kind())
                && users.peek().is_some()
                && users.all(|user| is_among(&chosen, user)))
                || chosen.iter().any(|holder| holds(holder, one))
        };
        let more: Vec<_> = (all.iter().copied())
            .filter(|one| !is_among(&chosen, one))
            .filter(is_part)
            .collect();
        if more.is_empty() {
            break;
        }
        chosen.extend(&more);
        // A part goes before what leads to it, so that a run that was killed finds the rest.
        batches.insert(0, more);
    }
    let is_needed = |one: &&&Resource| {
        has_marks(one) && !is_among(&chosen, one) && chosen.iter().any(|user| uses(user, one))
    };
    let marked = |batch: Vec<&Resource>| {
        batch
            .into_iter()
            .filter(|one| has_marks(one))
            .cloned()
            .collect()
    };
    Ok(Selection {
        still_needed: all
            .iter()
            .filter(is_needed)
            .map(|one| one.address.clone())
            .collect(),
        batches: batches.into_iter().map(marked).collect(),
        resources: chosen.into_iter().cloned().collect(),
    })
}

fn refusal(resource: &Resource) -> Option<Finding> {
    let (why, hint) = match resource.address.kind() {
        Cluster::NAME => (
            "the rest of the environment lives in it",
            "run `eksup forget` without an address",
        ),
        LoadBalancer::NAME => (
            "it is the controller's, which deletes it with its last Ingress",
            "forget the Ingress",
        ),
        kind if NETWORK.contains(&kind) => (
            "it is a part of the VPC",
            "forget vpc/main, and then name it in `network.vpc`",
        ),
        _ if !has_marks(resource) => (
            "it has no marks of its own",
            "forget the cluster or the group that holds it",
        ),
        _ => return None,
    };
    let message = format!("{} cannot be forgotten by itself: {why}", resource.address);
    Some(Finding::new(message, hint))
}

fn uses(user: &Resource, used: &Resource) -> bool {
    if user.address == used.address || node_entry(user).is_some() {
        return false;
    }
    let of_profile = user
        .of_kind::<InstanceProfile>()
        .and_then(|live| live.spec.role);
    let of_template = user
        .of_kind::<LaunchTemplate>()
        .and_then(|live| live.spec.data.placement_group);
    let by_name = match (used.of_kind::<Role>(), used.of_kind::<PlacementGroup>()) {
        (Some(role), _) => of_profile == Some(role.output.name),
        (_, Some(group)) => of_template == Some(group.spec.name),
        _ => false,
    };
    // Other kinds have plain names for ids, which a tag or a label could hold too.
    let has_unique_id = used.id.starts_with('/')
        || ["arn:", "lt-", "sg-", "subnet-", "vpc-"]
            .iter()
            .any(|start| used.id.starts_with(start));
    by_name || (has_unique_id && user.mentions(&format!("\"{}\"", used.id)))
}

fn holds(holder: &Resource, part: &Resource) -> bool {
    let of_group = |key: &str| {
        key.split_once('/')
            .is_some_and(|(group, _)| group == holder.address.key())
    };
    match (holder.address.kind(), part.address.kind()) {
        (Vpc::NAME, kind) => NETWORK.contains(&kind),
        (Role::NAME, _) => node_entry(part).is_some_and(|principal| principal == holder.id),
        (NodeGroup::NAME | AutoScalingGroup::NAME, Schedule::NAME) => of_group(part.address.key()),
        (_, SecurityGroupRules::NAME) => part.id == holder.id,
        _ => false,
    }
}

/// The role that an access entry lets nodes join with.
fn node_entry(resource: &Resource) -> Option<String> {
    let entry = resource.of_kind::<AccessEntry>()?.spec;
    (entry.entry_type != AccessEntry::STANDARD).then_some(entry.principal)
}
