//! What a group's nodes will be like, before they exist.

use super::cluster::Cluster;
use super::node::{AUTOMATIC_LABELS, HOSTNAME, INSTANCE_TYPE, Node, Taint, ZONE};
use super::resources::{CPU, GPU, MEMORY, MIB, PODS, Resources};
use crate::Tags;

/// The labels that name a node's zone. The EBS driver's volumes select by the last.
const ZONE_LABELS: [&str; 3] = [
    ZONE,
    "failure-domain.beta.kubernetes.io/zone",
    "topology.ebs.csi.aws.com/zone",
];
/// What EKS's images keep from pods: for the kubelet, for each pod that it may run, and for eviction.
const RESERVED_MIB: f64 = 255.0 + 100.0;
const RESERVED_MIB_PER_POD: f64 = 11.0;
/// They also keep 6% of the first core, and at most 1% of each further one.
const RESERVED_CORES: f64 = 0.06;
const RESERVED_PER_CORE: f64 = 0.01;
/// The hypervisor and the kernel take up to this much of an instance's nominal memory.
const OVERHEAD: f64 = 0.075;

#[derive(Clone, Debug, Default)]
pub struct NodeShape {
    /// Each instance that the group may launch.
    pub machines: Vec<Machine>,
    pub zones: Vec<String>,
    pub labels: Tags,
    pub taints: Vec<Taint>,
    /// Its image, user data or kubelet settings are the user's, and may set labels and limits.
    pub is_custom: bool,
    /// Our Cluster Autoscaler adds such nodes for pods that wait.
    pub is_autoscaled: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Machine {
    /// `None` where Auto Scaling chooses it by its attributes.
    pub instance_type: Option<String>,
    pub vcpus: u32,
    pub memory_mib: u32,
    pub gpus: Option<u32>,
    pub max_pods: u32,
}

/// How to settle what cannot be known before the nodes exist.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Outlook {
    /// What fails even so cannot work.
    Best,
    /// What fails only so may work.
    Worst,
}

impl NodeShape {
    /// A node of this shape, still without a name or a zone.
    pub(super) fn node(&self, outlook: Outlook, real: &[Node]) -> Node {
        let mut node = Node {
            labels: self.labels.clone(),
            taints: self.taints.clone(),
            is_foreseen: true,
            takes_pods: true,
            ..Node::default()
        };
        let each = self.machines.iter();
        let each = each.map(|machine| self.allocatable(machine, outlook, real));
        let bound = each.reduce(|mut bound, other| {
            match outlook {
                Outlook::Best => bound.raise_to(&other),
                Outlook::Worst => bound.lower_to(&other),
            }
            bound
        });
        node.allocatable = bound.unwrap_or_default();
        if let [only] = &self.machines[..] {
            let name = only.instance_type.clone();
            node.labels
                .extend(name.map(|name| (INSTANCE_TYPE.to_owned(), name)));
        }
        node.possible_labels = match outlook {
            Outlook::Best if self.is_custom => vec!["*".to_owned()],
            Outlook::Best => AUTOMATIC_LABELS.map(str::to_owned).into(),
            Outlook::Worst => Vec::new(),
        };
        node
    }

    fn allocatable(&self, machine: &Machine, outlook: Outlook, real: &[Node]) -> Resources {
        let [cores, memory, pods] =
            [machine.vcpus, machine.memory_mib, machine.max_pods].map(f64::from);
        let (cores, memory, pods) = match outlook {
            Outlook::Best if self.is_custom => (cores, memory, f64::INFINITY),
            Outlook::Best => (cores - RESERVED_CORES, memory - RESERVED_MIB, pods),
            Outlook::Worst => (
                cores - RESERVED_CORES - RESERVED_PER_CORE * (cores - 1.0),
                memory * (1.0 - OVERHEAD) - RESERVED_MIB - RESERVED_MIB_PER_POD * pods,
                pods,
            ),
        };
        let gpus = match (outlook, machine.gpus) {
            // A device plugin may offer one GPU as several.
            (Outlook::Best, None | Some(1..)) => f64::INFINITY,
            (_, count) => count.unwrap_or_default().into(),
        };
        let mut all = Resources::default();
        for (name, amount) in [
            (CPU, cores),
            (MEMORY, memory * MIB),
            (PODS, pods),
            (GPU, gpus),
        ] {
            all.set(name, amount);
        }
        // A node of the same type says what the estimate only bounds.
        let is_alike = |node: &&Node| {
            let own = node.labels.get(INSTANCE_TYPE);
            !node.is_foreseen && own.is_some() && own == machine.instance_type.as_ref()
        };
        if let Some(alike) = real.iter().find(is_alike) {
            let mut seen = Resources::default();
            seen.copy(&alike.allocatable, &[CPU, MEMORY]);
            all.raise_to(&seen);
        }
        all
    }
}

impl Cluster {
    /// Brings a group to `count` nodes like `model`. Auto Scaling keeps its zones even, and chooses
    /// which of them get the nodes that do not divide.
    pub(super) fn fill(
        &mut self,
        group: &str,
        model: &Node,
        zones: &[String],
        count: usize,
        outlook: Outlook,
    ) {
        let in_zone = |zone: &String| {
            let mut node = model.clone();
            node.group = Some(group.to_owned());
            node.labels
                .extend(ZONE_LABELS.map(|key| (key.to_owned(), zone.clone())));
            node
        };
        let is_member = |node: &&Node| node.takes_pods && node.group.as_deref() == Some(group);
        let homeless = self.waiting.iter().map(|(_, pod)| pod);
        let homeless: Vec<_> = homeless
            .filter(|pod| !self.nodes.iter().any(|node| self.suits(node, pod)))
            .collect();
        let choice = |zone: &String| {
            let node = in_zone(zone);
            let members = self.nodes.iter().filter(is_member);
            let members = members.filter(|member| member.labels.get(ZONE) == Some(zone));
            let served = homeless.iter().filter(|pod| self.suits(&node, pod)).count();
            let rank = match outlook {
                Outlook::Best => usize::MAX - served,
                Outlook::Worst => served,
            };
            (members.count(), rank, node)
        };
        let mut choices: Vec<_> = zones.iter().map(choice).collect();
        for number in self.nodes.iter().filter(is_member).count()..count {
            let emptiest = (choices.iter_mut()).min_by_key(|(members, rank, _)| (*members, *rank));
            let Some((members, _, node)) = emptiest else {
                return;
            };
            *members += 1;
            let mut node = node.clone();
            node.name = format!("new node {number} of {group}");
            node.labels.insert(HOSTNAME.to_owned(), node.name.clone());
            self.nodes.push(node);
        }
    }
}
