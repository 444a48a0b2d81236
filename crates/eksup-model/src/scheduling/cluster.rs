//! A cluster as its scheduler sees it, and what taking nodes out of it leaves without a place.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use eksup_engine::Address;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{self as k8s, NodeSelector, PersistentVolume};

use super::node::Node;
use super::placement;
use super::pod::Pod;
use super::status::NodeExt;
use crate::kinds::compute::{PodSelector, Room};
use crate::kinds::kube::Object;
use crate::stack::Finding;

const FARGATE_PROFILE: &str = "eks.amazonaws.com/fargate-profile";
/// A node that is older, and not Ready, is broken rather than starting.
const STARTING: Duration = Duration::from_mins(10);

/// All of each type, whoever made them.
#[derive(Default)]
pub struct ClusterObjects {
    pub nodes: Vec<k8s::Node>,
    pub pods: Vec<k8s::Pod>,
    pub daemon_sets: Vec<Object>,
    pub volumes: Vec<PersistentVolume>,
    pub node_pools: Vec<Object>,
}

#[derive(Clone, Default)]
pub struct Cluster {
    pub(super) nodes: Vec<Node>,
    /// Those that keep their node.
    pub(super) pods: Vec<Pod>,
    /// Those that need one, each with the resource whose change is the cause.
    pub(super) waiting: Vec<(Address, Pod)>,
    /// One pod of each DaemonSet.
    pub(super) daemons: Vec<Pod>,
    /// What each NodePool may start, by the pool's key.
    pub(super) pools: BTreeMap<String, Node>,
    pub(super) fargate: Vec<PodSelector>,
    /// The node selector of each bound volume that has one, by its claim's namespace and name.
    volumes: BTreeMap<(String, String), NodeSelector>,
}

/// A pod that would have nowhere to run.
#[derive(Clone, Debug)]
pub struct Stranded {
    pub cause: Address,
    pub workload: String,
    /// Such as `the pod default/db-0`.
    pub pod: String,
    pub reason: Finding,
}

impl ClusterObjects {
    /// The name of a node that is on its way to being Ready.
    pub fn starting_node(&self, now: Timestamp) -> Option<&str> {
        let is_starting = |node: &&k8s::Node| {
            let created = node.metadata.creation_timestamp.as_ref();
            !node.is_ready() && created.is_some_and(|created| created.0 + STARTING > now)
        };
        self.nodes
            .iter()
            .find(is_starting)?
            .metadata
            .name
            .as_deref()
    }
}

impl Cluster {
    /// `groups` gives the Auto Scaling group of each instance, by the instance's id.
    pub fn new(objects: &ClusterObjects, groups: &BTreeMap<String, String>) -> Self {
        let node = |node: &k8s::Node| Node::real(node, groups.get(node.instance()).cloned());
        let volume = |volume: &PersistentVolume| {
            let (spec, phase) = (
                volume.spec.clone()?,
                volume.status.as_ref()?.phase.as_ref()?,
            );
            let (claim, selector) = (spec.claim_ref?, spec.node_affinity?.required?);
            (phase == "Bound").then_some(((claim.namespace?, claim.name?), selector))
        };
        let pool = |pool: &Object| (pool.key(), Node::of_pool(&pool.manifest));
        Self {
            nodes: objects.nodes.iter().map(node).collect(),
            pods: objects.pods.iter().filter_map(Pod::running).collect(),
            daemons: objects.daemon_sets.iter().flat_map(Pod::all_of).collect(),
            pools: objects.node_pools.iter().map(pool).collect(),
            volumes: objects.volumes.iter().filter_map(volume).collect(),
            ..Self::default()
        }
    }

    /// The pods that the real nodes would not hold without what `room` lists.
    pub fn stranded_without(mut self, room: &Room) -> Vec<Stranded> {
        self.fargate.clone_from(&room.fargate_selectors);
        self.remove_pods(|pod| room.deleted_addons.iter().any(|name| pod.is_of_addon(name)));
        for (address, group) in &room.groups {
            self.remove_nodes(Some(address), |node| node.group.as_ref() == Some(group));
        }
        for (address, profile) in &room.fargate_profiles {
            self.remove_profile(address, profile);
        }
        self.stranded()
    }

    /// Without a `cause`, their pods are meant to stop.
    pub(super) fn remove_nodes(&mut self, cause: Option<&Address>, goes: impl Fn(&Node) -> bool) {
        let gone = self.nodes.extract_if(.., |node| goes(node));
        let gone: BTreeSet<_> = gone.map(|node| node.name).collect();
        self.displace(cause, |pod| gone.contains(pod.node()));
    }

    pub(super) fn remove_profile(&mut self, cause: &Address, name: &str) {
        let is_its = |pod: &Pod| {
            pod.labels
                .get(FARGATE_PROFILE)
                .is_some_and(|own| own == name)
        };
        self.displace(Some(cause), is_its);
    }

    pub(super) fn displace(&mut self, cause: Option<&Address>, goes: impl Fn(&Pod) -> bool) {
        for pod in self.pods.extract_if(.., |pod| goes(pod)) {
            if let Some(cause) = cause.filter(|_| !pod.belongs_to_node()) {
                self.waiting.push((cause.clone(), pod));
            }
        }
    }

    /// Takes out pods that nothing will make again, DaemonSets' among them.
    pub(super) fn remove_pods(&mut self, goes: impl Fn(&Pod) -> bool) {
        self.pods.retain(|pod| !goes(pod));
        self.daemons.retain(|pod| !goes(pod));
    }

    /// Each claim of the pod whose volume only some nodes can mount, with the selector of those.
    pub(super) fn volumes_of<'a>(
        &'a self,
        pod: &'a Pod,
    ) -> impl Iterator<Item = (&'a str, &'a NodeSelector)> {
        pod.claims.iter().filter_map(|claim| {
            let selector = self.volumes.get(&(pod.namespace.clone(), claim.clone()))?;
            Some((&**claim, selector))
        })
    }

    /// Whether the pod could run on the node if that were empty.
    pub(super) fn suits(&self, node: &Node, pod: &Pod) -> bool {
        node.takes_pods
            && node.admits(&pod.spec)
            && self
                .volumes_of(pod)
                .all(|(_, selector)| node.meets(selector))
    }

    /// One pod of each workload that has any without a place.
    pub(super) fn stranded(&self) -> Vec<Stranded> {
        let is_for_fargate = |pod: &Pod| self.fargate.iter().any(|one| pod.is_taken_by(one));
        let (on_fargate, on_nodes): (Vec<_>, Vec<_>) =
            (self.waiting.iter()).partition(|(_, pod)| is_for_fargate(pod));
        let refused = on_fargate.into_iter().filter_map(|waiting| {
            let pod = &waiting.1;
            let volume = self.volumes_of(pod).next().map(|_| "a volume of one zone");
            let need = pod.unfit_for_fargate().or(volume)?;
            let reason = Finding::new(
                format!("a Fargate profile selects it, and it needs {need}, which Fargate lacks"),
                "narrow the profile's selectors, and keep a node group for the pod",
            );
            Some((waiting, reason))
        });
        let pods: Vec<_> = on_nodes.iter().map(|(_, pod)| pod).collect();
        let unplaced = placement::place(self, &pods).into_iter();
        let unplaced = unplaced.map(|(index, reason)| (on_nodes[index], reason));
        let mut by_workload = BTreeMap::new();
        for ((cause, pod), reason) in refused.chain(unplaced) {
            // The system's pods come last, since people know their own better.
            let key = (pod.namespace == "kube-system", &pod.workload);
            by_workload.entry(key).or_insert_with(|| Stranded {
                cause: cause.clone(),
                workload: pod.workload.clone(),
                pod: pod.title.clone(),
                reason,
            });
        }
        by_workload.into_values().collect()
    }
}
