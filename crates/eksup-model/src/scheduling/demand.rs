//! Whether the nodes hold the pods that the file asks for, now and once they have scaled up.

use std::collections::{BTreeMap, BTreeSet};

use eksup_engine::{Action, Kind, Plan};

use super::cluster::Cluster;
use super::forecast::{NODE_POOL_KEY, NodeChanges};
use super::node::{COMPUTE_TYPE, HOSTNAME, Node};
use super::placement;
use super::pod::Pod;
use super::resources::{CPU, MEMORY, Resources, spell};
use super::shape::Outlook;
use crate::kinds::compute::{AutoScalingGroup, NodeGroup};
use crate::kinds::kube::Object;
use crate::stack::Finding;

/// Enough pods of one workload, and nodes of one group, to tell a shortage in a moment.
const MOST_PODS: usize = 1000;
const MOST_NODES: usize = 200;
/// What the pods of the VPC CNI and of kube-proxy request on every node.
const SYSTEM_CORES: f64 = 0.15;

/// The workloads that there will be after a plan.
#[derive(Default)]
pub struct Demand {
    pub(super) workloads: Vec<Workload>,
    pub(super) daemons: Vec<Pod>,
    pub(super) pools: Vec<Node>,
    pub(super) changes_groups: bool,
}

pub(super) struct Workload {
    pub pod: Pod,
    /// The pods that run all the time. A Job has none.
    pub fewest: usize,
    /// What its autoscaler may raise that to.
    pub most: usize,
    /// The plan changes it, or its autoscaler. What stands already is never refused.
    pub is_changed: bool,
}

#[derive(Debug, Default)]
pub struct Shortfall {
    /// Pods that are larger than any node that they may run on.
    pub certain: Vec<Finding>,
    /// Pods that wait, unless something that the file does not show makes room.
    pub likely: Vec<Finding>,
}

impl Shortfall {
    pub fn is_empty(&self) -> bool {
        self.certain.is_empty() && self.likely.is_empty()
    }
}

impl Demand {
    /// `rendered` holds the objects of charts.
    pub fn of<'a>(plan: &'a Plan, rendered: impl Iterator<Item = &'a Object>) -> Self {
        let made = [Action::Create, Action::Update, Action::Replace];
        let changes = (plan.changes.iter()).filter(|one| made.contains(&one.action));
        let changed: BTreeSet<_> = (changes.map(|one| &one.address))
            .map(|address| (address.kind(), address.key()))
            .collect();
        let is_changed = |object: &Object| changed.contains(&(Object::NAME, &object.key()));
        let objects = plan.wanted::<Object>().map(|one| one.wanted);
        let objects: BTreeMap<_, _> =
            (objects.chain(rendered).map(|one| (one.key(), one))).collect();
        let autoscalers: BTreeMap<_, _> = (objects.values())
            .filter_map(|one| Some((one.scale_target()?, *one)))
            .collect();
        let groups = [NodeGroup::NAME, AutoScalingGroup::NAME];
        let mut demand = Self {
            changes_groups: changed.iter().any(|(kind, _)| groups.contains(kind)),
            ..Self::default()
        };
        for (key, object) in &objects {
            if key.starts_with(NODE_POOL_KEY) {
                demand.pools.push(Node::of_pool(&object.manifest));
            } else if object.is("daemonset") {
                demand.daemons.extend(Pod::all_of(object));
            } else if let Some(mut workload) = Workload::of(object, autoscalers.get(key).copied()) {
                workload.is_changed =
                    is_changed(object) || autoscalers.get(key).is_some_and(|one| is_changed(one));
                demand.workloads.push(workload);
            }
        }
        demand
    }

    /// Whether the plan changes a workload that reserves CPU or memory.
    pub fn changes_requests(&self) -> bool {
        let reserves = |pod: &Pod| {
            [CPU, MEMORY]
                .iter()
                .any(|name| pod.requests.get(name) > Some(0))
        };
        (self.workloads.iter()).any(|one| one.is_changed && reserves(&one.pod))
    }

    /// `real` is the cluster as it is, with others' nodes too. It is empty if there is none.
    pub fn shortfall(&self, changes: &NodeChanges, real: &Cluster) -> Shortfall {
        let mut found = Shortfall::default();
        if !self.changes_groups && self.workloads.iter().all(|one| !one.is_changed) {
            return found;
        }
        let own = self.workloads.iter().map(|one| &one.pod);
        let may_grow = own.chain(&real.pods).any(Pod::is_cluster_autoscaler);
        let pools = self.pools.iter().chain(real.pools.values());
        let models: Vec<_> = (changes.groups.iter())
            .map(|group| group.shape.node(Outlook::Best, &real.nodes))
            .collect();
        // A Fargate node is made for one pod, and says nothing of the next.
        let machines = (real.nodes.iter()).filter(|node| {
            node.labels
                .get(COMPUTE_TYPE)
                .is_none_or(|one| one != "fargate")
        });
        let kinds: Vec<_> = (models.iter().chain(pools.clone()).chain(machines)).collect();

        let mut fitting = Vec::new();
        for workload in &self.workloads {
            let pod = &workload.pod;
            if kinds.is_empty()
                || (changes.fargate_selectors.iter()).any(|one| pod.is_taken_by(one))
            {
                continue;
            }
            match misfit(pod, &kinds, real) {
                None => fitting.push(workload),
                Some(_) if !workload.is_changed => {}
                // An autoscaler may also know another's group that has no node now.
                Some((finding, true)) if !may_grow || real.nodes.is_empty() => {
                    found.certain.push(finding)
                }
                Some((finding, _)) => found.likely.push(finding),
            }
        }

        let mut cluster = Cluster::default();
        cluster.daemons.clone_from(&self.daemons);
        let mut system = Resources::default();
        system.set(CPU, SYSTEM_CORES);
        for (group, model) in changes.groups.iter().zip(&models) {
            let count = if may_grow || group.shape.is_autoscaled {
                group.scale.max
            } else {
                group.scale.desired
            };
            let count = usize::try_from(count).unwrap_or_default();
            if count > MOST_NODES {
                return found;
            }
            cluster.nodes.extend((0..count).map(|number| {
                let mut node = model.clone();
                node.name = format!("node {number} of {}", group.address);
                node.labels.insert(HOSTNAME.to_owned(), node.name.clone());
                node.allocatable.reduce_by(&system);
                node
            }));
        }
        let foreign = real.nodes.iter().filter(|node| node.group.is_none());
        cluster.nodes.extend(foreign.chain(pools).cloned());
        // Without nodes the pods are meant to wait, and the plan says so already.
        if cluster.nodes.iter().any(|node| node.takes_pods) {
            fitting.retain(|one| kinds.iter().any(|node| node.admits(&one.pod.spec)));
            let may_grow = may_grow || (changes.groups.iter()).any(|one| one.shape.is_autoscaled);
            found
                .likely
                .extend(self.crowding(&cluster, &fitting, may_grow));
        }
        found
    }

    /// The workloads that have more pods than `cluster` holds, each at its most beside the others' fewest.
    fn crowding(&self, cluster: &Cluster, all: &[&Workload], may_grow: bool) -> Vec<Finding> {
        let mut pods = Vec::new();
        for one in all {
            pods.extend(std::iter::repeat_n(&one.pod, one.fewest.min(MOST_PODS)));
        }
        let waiting = placement::place(cluster, &pods);
        let hint = match may_grow {
            true => {
                "raise the group's `max` and give it `autoscale: true` if it lacks that, choose larger `instanceTypes`, or ask for fewer or smaller pods"
            }
            false => {
                "nothing adds nodes by itself: give the group `autoscale: true`, raise its `desired`, turn `karpenter` on, or ask for fewer or smaller pods"
            }
        };
        let judge = |workload: &Workload| {
            let Workload {
                pod, fewest, most, ..
            } = workload;
            let mut own = waiting
                .iter()
                .filter(|(at, _)| pods[*at].workload == pod.workload);
            let (asked, room, reason) = if let Some((_, reason)) = own.next() {
                let room = (*fewest).min(MOST_PODS) - 1 - own.count();
                let scaling = if most > fewest {
                    format!(" and may scale to {most}")
                } else {
                    String::new()
                };
                (
                    format!("has {fewest} pod(s){scaling}"),
                    room,
                    reason.clone(),
                )
            } else if most > fewest {
                let extra = (most - fewest).min(MOST_PODS);
                let more: Vec<_> =
                    (pods.iter().copied().chain(std::iter::repeat_n(pod, extra))).collect();
                let left = placement::place(cluster, &more);
                let lacking = left
                    .len()
                    .checked_sub(waiting.len())
                    .filter(|count| *count > 0)?;
                let (_, reason) = left.into_iter().next_back()?;
                (
                    format!("may scale to {most} pods"),
                    fewest + extra.saturating_sub(lacking),
                    reason,
                )
            } else {
                return None;
            };
            let (key, why) = (&pod.workload, reason.message);
            let message = format!(
                "k8s/{key} {asked}, and the nodes have room for {room}; for the next, {why}"
            );
            Some(Finding::new(message, hint))
        };
        let asked = all
            .iter()
            .filter(|one| one.is_changed || self.changes_groups);
        asked.filter_map(|one| judge(one)).collect()
    }
}

impl Workload {
    /// `None` for what makes no pod.
    pub(super) fn of(object: &Object, autoscaler: Option<&Object>) -> Option<Self> {
        let (pod, spec) = (Pod::template_of(object)?, &object.manifest["spec"]);
        let count = |value: &serde_json::Value| usize::try_from(value.as_u64()?).ok();
        let is_passing = object.is("job") || object.is("cronjob");
        let (fewest, most) = match autoscaler.map(|one| &one.manifest["spec"]) {
            _ if spec["suspend"] == true || spec["replicas"] == 0 => return None,
            _ if is_passing => (0, None),
            Some(scaling) => (
                count(&scaling["minReplicas"]).unwrap_or(1),
                count(&scaling["maxReplicas"]),
            ),
            None => (count(&spec["replicas"]).unwrap_or(1), None),
        };
        Some(Self {
            pod,
            fewest,
            most: most.unwrap_or_default().max(fewest),
            is_changed: true,
        })
    }
}

/// Why no node of these kinds takes the pod even when it is empty, and whether that is certain.
fn misfit(pod: &Pod, kinds: &[&Node], real: &Cluster) -> Option<(Finding, bool)> {
    let key = &pod.workload;
    // A webhook may have changed the pods that run, and EKS lets a pod onto nodes tainted with what it requests.
    let running = real.pods.iter().filter(|one| one.workload == *key);
    let homes: BTreeSet<_> = running.map(Pod::node).collect();
    let admits = |node: &Node| {
        let mut node = node.clone();
        node.taints
            .retain(|taint| pod.requests.get(&taint.key).is_none());
        homes.contains(&*node.name) || node.admits(&pod.spec)
    };
    let mut nodes: Vec<_> = kinds.iter().filter(|node| admits(node)).collect();
    if nodes.is_empty() {
        // Labels and tolerations can still come from an operator or a webhook.
        let finding = Finding::new(
            format!(
                "k8s/{key}: no node has the labels that its pod selects and only taints that it tolerates"
            ),
            "correct its `nodeSelector`, affinity or tolerations, or add a group for it",
        );
        return Some((finding, false));
    }
    for (name, amount) in pod.requests.iter() {
        let offer = |node: &Node| node.free(name, &Resources::default());
        let most = nodes
            .iter()
            .filter_map(|node| offer(node))
            .max()
            .unwrap_or_default();
        nodes.retain(|node| offer(node).is_none_or(|offer| offer >= amount));
        if nodes.is_empty() {
            let (amount, most) = (spell(name, amount), spell(name, most));
            let finding = Finding::new(
                format!(
                    "k8s/{key}: its pod requests {amount} of {name}, and the most that a node offers it is {most}"
                ),
                "lower the request, or give a node group `instanceTypes` that have enough",
            );
            return Some((finding, true));
        }
    }
    None
}
