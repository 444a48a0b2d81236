//! What pods run on: node groups, Fargate profiles, Karpenter and Auto Mode.

mod addresses;
mod auto_mode;
mod autoscaling;
mod bootstrap_scripts;
mod checks;
mod cluster_dns;
mod fargate;
mod group;
mod hardware;
mod images;
mod interfaces;
mod karpenter;
mod managed;
mod max_pods;
mod named;
mod node_access;
mod self_managed;
mod shape;
mod systems;
mod template;
mod user_data;
mod volumes;

use std::collections::BTreeSet;

use eksup_config::Map;
use eksup_engine::{Dependency, Input, Inventory, Kind, Ref, Status};

use super::capacity::signed;
use super::cluster::ClusterRef;
use super::network::{Network, SubnetRef, ids_of};
use super::{Blueprint, Inputs, Objects};
use crate::kinds::compute::{GroupOutput, JoinedNodes, Schedule};
use group::Group;
pub(super) use karpenter::release as karpenter_release;
use node_access::NodeAccess;

/// What EKS allows for the name of a node group or a Fargate profile.
const NAME_LIMIT: usize = 63;

/// Where nodes run.
#[derive(Clone, Copy)]
pub(super) struct NodeContext<'a> {
    pub inputs: &'a Inputs<'a>,
    pub network: &'a Network,
    pub cluster: &'a ClusterRef,
    pub before_nodes: &'a [Dependency],
}

/// Returns what says that every group and Fargate profile can run pods.
pub(super) fn build(
    out: &mut Blueprint,
    objects: &mut Objects<'_>,
    context: NodeContext<'_>,
) -> Vec<Dependency> {
    let config = context.inputs.config;
    let mut ready = fargate::build(out, context);
    ready.extend(auto_mode::build(out, objects, context));
    let mut groups = Vec::new();
    for (key, config) in &config.node_groups {
        let group = Group::new(context, key, config);
        if let Some(old) = &group.sizing.predecessor {
            let (path, nodes) = (group.path(), group.sizing.scale.desired);
            out.note(format!(
                "{path} takes over from the group {old}, so it starts with {nodes} nodes"
            ));
        }
        checks::check(out, &group);
        autoscaling::check(out, &group);
        hardware::check(out, &group);
        interfaces::check(out, &group);
        named::check(out, &group);
        systems::check(out, &group);
        groups.push(group);
    }
    // A change to one group may send its pods to another, so new nodes come first.
    groups.sort_by_key(|group| !group.sizing.adds_nodes());
    let mut new_nodes = ready.clone();
    let mut access = NodeAccess::default();
    for group in &mut groups {
        if !group.sizing.adds_nodes() {
            group.after.clone_from(&new_nodes);
        }
        let own = if group.config.is_managed() {
            let added = managed::build(out, group, &mut access);
            // EKS waits for a new group's nodes, but not for those that it adds later.
            let active = complete(out, group, added, group.sizing.grows);
            managed::first_nodes(out, group, added).map_or(active, |early| vec![early])
        } else {
            let added = self_managed::build(out, group, &mut access);
            complete(out, group, added, true)
        };
        new_nodes.extend(own.iter().filter(|_| group.sizing.adds_nodes()));
        ready.extend(own);
    }
    max_pods::check(context.inputs, out, &groups);
    addresses::check(out, context, &groups);
    if let Some(karpenter) = &config.karpenter {
        hardware::check_pools(context.inputs, out, "karpenter", &karpenter.node_pools);
        let pools = karpenter::build(out, objects, context, karpenter, &ready, &mut access);
        ready.extend(pools);
    }
    ready
}

/// Adds a group's schedules. Returns what makes it ready.
fn complete<K: Kind<Output = GroupOutput>>(
    out: &mut Blueprint,
    group: &Group<'_>,
    added: Ref<K>,
    awaits_nodes: bool,
) -> Vec<Dependency> {
    for (name, schedule) in group.config.schedules.clone() {
        let key = format!("{}/{name}", group.key);
        out.graph.add(&key.clone(), move |r| Schedule {
            key: key.clone(),
            auto_scaling_group: r.get(added).auto_scaling_group.clone(),
            cron: schedule.cron.clone(),
            time_zone: schedule.time_zone.clone(),
            min: schedule.min.map(signed),
            desired: schedule.desired.map(signed),
            max: schedule.max.map(signed),
        });
    }
    let mut ready = vec![added.ready()];
    if awaits_nodes {
        let joined = out.graph.check(group.key, move |r| JoinedNodes {
            auto_scaling_group: r.get(added).auto_scaling_group.clone(),
        });
        ready.push(joined.ready());
    }
    ready
}

impl NodeContext<'_> {
    /// What a node in `subnets` needs in order to join.
    fn needs(&self, subnets: &[SubnetRef]) -> Vec<Dependency> {
        let mut needs = [&self.cluster.ready, &self.network.rules, self.before_nodes].concat();
        needs.extend(subnets.iter().flat_map(|subnet| &subnet.egress));
        needs
    }

    /// The security groups of every node. Once a template names any, EKS no longer adds its own.
    fn security_groups(&self) -> Input<BTreeSet<String>> {
        self.with_node_group(self.inputs.config.cluster.attach_primary_security_group)
    }

    fn with_node_group(&self, has_primary: bool) -> Input<BTreeSet<String>> {
        let groups = self.network.node_groups(self.cluster.resource, has_primary);
        Input::new(move |r| groups.get(r).into_iter().collect())
    }
}

/// A name to create `key` under: its own, or with a number while a predecessor holds that.
fn free_name<K: Kind>(inventory: &Inventory, key: &str, all: &Map<impl Sized>) -> String {
    let mut holders: Vec<_> = inventory.all::<K>().collect();
    let own: Vec<_> = holders.iter().filter(|live| live.key == key).collect();
    // One that has failed is deleted before its successor is made.
    if matches!(own[..], [only] if matches!(only.status, Status::Failed(_) | Status::Deleting)) {
        holders.retain(|live| live.key != key);
    }
    let mut taken: BTreeSet<_> = holders.into_iter().map(|live| live.id).collect();
    taken.extend(all.keys().filter(|other| *other != key).cloned());
    let numbered = (2..).map(|number: u32| format!("{key}-{number}"));
    let mut names = std::iter::once(key.to_owned())
        .chain(numbered)
        .map(|name| crate::names::fit(&name, NAME_LIMIT));
    names.find(|name| !taken.contains(name)).unwrap_or_default()
}
