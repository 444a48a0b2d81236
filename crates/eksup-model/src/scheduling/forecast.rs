//! What a plan does to nodes and to the pods on them.

use std::collections::{BTreeMap, BTreeSet};

use eksup_engine::{Action, Address, Cause, FieldChange, Kind, Live, Plan, Planned, Status};
use serde_json::Value;

use super::cluster::{Cluster, Stranded};
use super::node::{NODE_POOL, Node};
use super::pod::Pod;
use super::shape::{NodeShape, Outlook};
use crate::kinds::compute::{
    AutoScalingGroup, FargateProfile, GroupOutput, NodeGroup, PodSelector, Room, Scale, Sizes,
};
use crate::kinds::eks::Addon;
use crate::kinds::kube::Object;

const GROUP_LABEL: &str = "eks.amazonaws.com/nodegroup";
pub(super) const NODE_POOL_KEY: &str = "nodepool.karpenter.sh/";

/// All that a plan changes of where pods can run.
#[derive(Default)]
pub struct NodeChanges {
    /// The groups that there will be.
    pub(super) groups: Vec<Group>,
    /// The nodes that go, by their Auto Scaling group.
    pub(super) departures: Vec<(Address, String, Departure)>,
    /// The names of the Fargate profiles that go.
    pub(super) old_profiles: Vec<(Address, String)>,
    pub(super) fargate_selectors: Vec<PodSelector>,
    /// What each Kubernetes object that changes will be. `None` for one that is deleted.
    pub(super) objects: BTreeMap<String, Option<Object>>,
    pub(super) deleted_addons: Vec<String>,
    /// Add-ons and objects whose pods change in a way that only applying them shows.
    pub(super) unforeseeable: BTreeSet<Address>,
}

pub(super) struct Group {
    pub address: Address,
    /// The Auto Scaling group of the nodes that it keeps, if there are any.
    pub kept: Option<String>,
    pub shape: NodeShape,
    pub scale: Scale,
    /// The keys of the labels and of the taints that change on the nodes that it keeps.
    pub relabelled: Vec<String>,
    pub retainted: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Departure {
    /// The group is deleted, at the end of the run.
    Deleted,
    /// The group stays, and AWS replaces or removes its nodes.
    Renewed,
    /// The group is scaled to zero, so its pods are meant to stop.
    Stopped,
}

#[derive(Debug, Default)]
pub struct Forecast {
    /// Pods that cannot run, however the unknowns turn out.
    pub stranded: Vec<Stranded>,
    /// Pods that can run only if they turn out well.
    pub at_risk: Vec<Stranded>,
    /// Pods that lose their node, and that nothing makes again.
    pub bare: Vec<(Address, String)>,
}

/// What the two kinds of group have in common.
trait GroupKind: Kind<Output = GroupOutput> {
    fn sizes(&self) -> &Sizes;
    fn start(&self) -> Scale;
    /// `serving` is the group that will hold the nodes: the live one, or this one once it is made.
    fn shape(&self, serving: &Self) -> NodeShape;
    /// Whether its nodes may differ after this update.
    fn renews(change: &FieldChange) -> bool;
}

impl GroupKind for NodeGroup {
    fn sizes(&self) -> &Sizes {
        &self.sizes
    }

    fn start(&self) -> Scale {
        self.start
    }

    fn shape(&self, serving: &Self) -> NodeShape {
        let mut shape = self.shape.clone();
        (shape.labels).insert(GROUP_LABEL.to_owned(), serving.name.clone());
        shape
    }

    fn renews(change: &FieldChange) -> bool {
        change.is("launchTemplate")
    }
}

impl GroupKind for AutoScalingGroup {
    fn sizes(&self) -> &Sizes {
        &self.sizes
    }

    fn start(&self) -> Scale {
        self.start
    }

    fn shape(&self, _serving: &Self) -> NodeShape {
        self.shape.clone()
    }

    fn renews(change: &FieldChange) -> bool {
        Self::rolls(change) || change.is("subnets")
    }
}

impl NodeChanges {
    /// `rendered` holds the objects that the plan changes through another resource, as a chart's.
    pub fn of<'a>(plan: &Plan, rendered: impl Iterator<Item = &'a Object>) -> Self {
        let mut changes = Self::default();
        changes.add_groups::<NodeGroup>(plan);
        changes.add_groups::<AutoScalingGroup>(plan);
        changes.add_profiles(plan);
        changes.add_workloads(plan, rendered);
        changes
    }

    /// Whether any pod can lose its place.
    pub fn displaces_pods(&self) -> bool {
        self.causes().next().is_some()
    }

    /// The Auto Scaling groups whose members a forecast must know.
    pub fn auto_scaling_groups(&self) -> impl Iterator<Item = &String> {
        let kept = self.groups.iter().filter_map(|group| group.kept.as_ref());
        kept.chain(self.departures.iter().map(|(_, name, _)| name))
    }

    /// Adds the Fargate profiles that others made.
    pub fn add_fargate_selectors(&mut self, selectors: impl IntoIterator<Item = PodSelector>) {
        self.fargate_selectors.extend(selectors);
    }

    /// What a run must check before it deletes groups and profiles, if it deletes any that may have pods.
    pub fn room(&self) -> Option<Room> {
        let deleted = (self.departures.iter()).filter(|(.., how)| *how == Departure::Deleted);
        let groups: Vec<_> = deleted
            .map(|(address, name, _)| (address.clone(), name.clone()))
            .collect();
        (!groups.is_empty() || !self.old_profiles.is_empty()).then(|| Room {
            groups,
            fargate_profiles: self.old_profiles.clone(),
            fargate_selectors: self.fargate_selectors.clone(),
            deleted_addons: self.deleted_addons.clone(),
        })
    }

    pub fn forecast(&self, cluster: &Cluster) -> Forecast {
        let [best, worst] = [Outlook::Best, Outlook::Worst].map(|one| self.apply(cluster, one));
        let (stranded, mut at_risk) = (best.stranded(), worst.stranded());
        at_risk.retain(|one| stranded.iter().all(|other| other.workload != one.workload));
        let bare = (worst.waiting.into_iter()).filter(|(cause, pod)| {
            pod.is_bare() && self.departures.iter().any(|(address, ..)| address == cause)
        });
        Forecast {
            stranded,
            at_risk,
            bare: bare.map(|(cause, pod)| (cause, pod.title)).collect(),
        }
    }

    fn causes(&self) -> impl Iterator<Item = Address> {
        let departed = (self.departures.iter()).filter(|(.., how)| *how != Departure::Stopped);
        let remarked = self.groups.iter().filter(|group| group.is_remarked());
        (departed.map(|(address, ..)| address))
            .chain(remarked.map(|group| &group.address))
            .chain(self.old_profiles.iter().map(|(address, _)| address))
            .cloned()
            .chain(self.deleted_pools().map(|(address, _)| address))
    }

    fn deleted_pools(&self) -> impl Iterator<Item = (Address, &str)> {
        let deleted = self.objects.iter().filter(|(_, next)| next.is_none());
        deleted.filter_map(|(key, _)| {
            let name = key.strip_prefix(NODE_POOL_KEY)?;
            Some((Address::new(Object::NAME, key), name))
        })
    }

    /// The cluster after the plan, with the pods that need a node still waiting.
    fn apply(&self, before: &Cluster, outlook: Outlook) -> Cluster {
        let mut cluster = before.clone();
        cluster.fargate.clone_from(&self.fargate_selectors);
        self.change_workloads(&mut cluster, outlook);
        for (address, name, how) in &self.departures {
            let cause = (*how != Departure::Stopped).then_some(address);
            cluster.remove_nodes(cause, |node| node.group.as_ref() == Some(name));
        }
        for (address, name) in self.deleted_pools() {
            let is_its = |node: &Node| node.labels.get(NODE_POOL).is_some_and(|own| own == name);
            cluster.remove_nodes(Some(&address), is_its);
        }
        for (address, name) in &self.old_profiles {
            cluster.remove_profile(address, name);
        }
        (self.groups.iter()).for_each(|group| group.remark(&mut cluster));

        let waiting = cluster.waiting.iter().map(|(_, pod)| pod);
        let may_grow = outlook == Outlook::Best
            && (cluster.pods.iter().chain(waiting)).any(Pod::is_cluster_autoscaler);
        for group in &self.groups {
            let [desired, max] = [group.scale.desired, group.scale.max]
                .map(|size| usize::try_from(size).unwrap_or_default());
            let useful = desired + cluster.waiting.len() + group.shape.zones.len();
            let may_grow = may_grow || (outlook == Outlook::Best && group.shape.is_autoscaled);
            let count = if may_grow { max.min(useful) } else { desired };
            let name = group.kept.as_deref().unwrap_or(group.address.as_str());
            let model = group.shape.node(outlook, &before.nodes);
            cluster.fill(name, &model, &group.shape.zones, count, outlook);
        }
        if outlook == Outlook::Best {
            cluster.nodes.extend(cluster.pools.values().cloned());
        }
        cluster
    }

    fn change_workloads(&self, cluster: &mut Cluster, outlook: Outlook) {
        let Some(cause) = self.causes().next() else {
            return;
        };
        cluster.remove_pods(|pod| {
            let is_its = |address: &Address| match address.kind() {
                Addon::NAME => pod.is_of_addon(address.key()),
                _ => address.key() == pod.workload,
            };
            // A CronJob names each Job after itself and the time.
            let job = pod.workload.strip_prefix("job/");
            let cron_job = job.and_then(|job| Some(format!("cronjob/{}", job.rsplit_once('-')?.0)));
            self.objects.contains_key(&pod.workload)
                || cron_job.is_some_and(|key| self.objects.contains_key(&key))
                || self.deleted_addons.iter().any(|name| pod.is_of_addon(name))
                || (outlook == Outlook::Best && self.unforeseeable.iter().any(is_its))
        });
        for (key, next) in &self.objects {
            cluster.pools.remove(key);
            match next {
                None => {}
                Some(pool) if key.starts_with(NODE_POOL_KEY) => {
                    cluster
                        .pools
                        .insert(key.clone(), Node::of_pool(&pool.manifest));
                }
                Some(set) if key.starts_with("daemonset/") => {
                    cluster.daemons.extend(Pod::all_of(set));
                }
                Some(workload) => {
                    let pods = Pod::all_of(workload).into_iter();
                    cluster.waiting.extend(pods.map(|pod| (cause.clone(), pod)));
                }
            }
        }
    }

    fn add_groups<K: GroupKind>(&mut self, plan: &Plan) {
        for old in plan.doomed::<K>() {
            self.depart(&old, Departure::Deleted);
        }
        for planned in plan.wanted::<K>() {
            let (wanted, fields) = (planned.wanted, fields_at(plan, planned.address));
            let mut group = Group {
                address: planned.address.clone(),
                kept: None,
                shape: wanted.shape(wanted),
                scale: wanted.start(),
                relabelled: Vec::new(),
                retainted: Vec::new(),
            };
            if let Some(live) = planned.live.as_ref().filter(|live| serves(live)) {
                let is_replaced = planned.action == Some(Action::Replace);
                let before = live.spec.sizes().scale;
                if !is_replaced {
                    group.scale = wanted.sizes().applied(before, fields);
                    group.shape = wanted.shape(&live.spec);
                }
                if group.scale.desired == 0 {
                    self.depart(live, Departure::Stopped);
                } else if is_replaced {
                    self.depart(live, Departure::Deleted);
                } else if group.scale.desired < before.desired || fields.iter().any(K::renews) {
                    self.depart(live, Departure::Renewed);
                } else {
                    let keys_in = |map| {
                        let keys = fields.iter().filter_map(|field| field.key_in(map));
                        keys.map(str::to_owned).collect()
                    };
                    (group.relabelled, group.retainted) = (keys_in("labels"), keys_in("taints"));
                    group.kept = scaling_group_of(live);
                }
            }
            self.groups.push(group);
        }
    }

    fn depart<K: GroupKind>(&mut self, live: &Live<K>, how: Departure) {
        let address = Address::new(K::NAME, &live.key);
        let name = scaling_group_of(live).filter(|_| live.spec.sizes().scale.desired > 0);
        self.departures
            .extend(name.map(|name| (address, name, how)));
    }

    fn add_profiles(&mut self, plan: &Plan) {
        let mut old: Vec<_> = plan.doomed::<FargateProfile>().collect();
        for planned in plan.wanted::<FargateProfile>() {
            self.add_fargate_selectors(planned.wanted.selectors.clone());
            old.extend(
                planned
                    .live
                    .filter(|_| planned.action == Some(Action::Replace)),
            );
        }
        let named = |live: Live<_>| (Address::new(FargateProfile::NAME, &live.key), live.id);
        self.old_profiles = old.into_iter().filter(serves).map(named).collect();
    }

    fn add_workloads<'a>(&mut self, plan: &Plan, rendered: impl Iterator<Item = &'a Object>) {
        let rendered: BTreeMap<_, _> = rendered.map(|object| (object.key(), object)).collect();
        let planned: BTreeMap<_, _> = (plan.wanted::<Object>())
            .map(|planned| (planned.address.key(), planned))
            .collect();
        let is_foreseen = |key: &str| {
            let words = [
                "daemonset/",
                "deployment/",
                "replicaset/",
                "statefulset/",
                NODE_POOL_KEY,
            ];
            words.iter().any(|word| key.starts_with(word))
        };
        for change in &plan.changes {
            let (address, key) = (&change.address, change.address.key());
            match (address.kind(), change.action) {
                (_, Action::Release) => {}
                _ if change.cause == Some(Cause::Duplicate) => {}
                (Addon::NAME, Action::Delete) => self.deleted_addons.push(key.to_owned()),
                (Addon::NAME, _) if change.fields.iter().any(|one| one.is("configuration")) => {
                    self.unforeseeable.insert(address.clone());
                }
                (Object::NAME, Action::Delete) => drop(self.objects.insert(key.to_owned(), None)),
                (Object::NAME, _) if is_foreseen(key) => {
                    let next = planned.get(key).map(|one| next_manifest(one).into());
                    match next.or_else(|| Some(Object::clone(rendered.get(key)?))) {
                        Some(next) => drop(self.objects.insert(key.to_owned(), Some(next))),
                        None => drop(self.unforeseeable.insert(address.clone())),
                    }
                }
                (Object::NAME, Action::Replace) => drop(self.unforeseeable.insert(address.clone())),
                _ => {}
            }
        }
    }
}

impl Group {
    fn is_remarked(&self) -> bool {
        self.kept.is_some() && !(self.relabelled.is_empty() && self.retainted.is_empty())
    }

    /// A pod that its node no longer admits needs another: at once, or when it is next made.
    fn remark(&self, cluster: &mut Cluster) {
        if !self.is_remarked() {
            return;
        }
        let mut changed = BTreeMap::new();
        for node in (cluster.nodes.iter_mut()).filter(|node| node.group == self.kept) {
            let before = node.clone();
            for key in &self.relabelled {
                node.labels.remove(key);
                let label = self.shape.labels.get(key);
                node.labels
                    .extend(label.map(|value| (key.clone(), value.clone())));
            }
            node.taints.retain(|one| !self.retainted.contains(&one.key));
            let taints = self.shape.taints.iter();
            node.taints.extend(
                taints
                    .filter(|one| self.retainted.contains(&one.key))
                    .cloned(),
            );
            changed.insert(node.name.clone(), (before, node.clone()));
        }
        cluster.displace(Some(&self.address), |pod| {
            let change = changed.get(pod.node());
            change
                .is_some_and(|(before, after)| before.admits(&pod.spec) && !after.admits(&pod.spec))
        });
    }
}

fn fields_at<'a>(plan: &'a Plan, address: &Address) -> &'a [FieldChange] {
    let mut changes = plan.changes.iter();
    let own = changes.find(|one| one.address == *address && one.action != Action::Delete);
    own.map_or(&[], |change| &change.fields)
}

fn serves<K: Kind>(live: &Live<K>) -> bool {
    !matches!(live.status, Status::Failed(_) | Status::Deleting)
}

/// `None` until EKS has made it, and for a group that is lost anyway.
fn scaling_group_of<K: GroupKind>(live: &Live<K>) -> Option<String> {
    Some(live.output.auto_scaling_group.clone()).filter(|name| !name.is_empty() && serves(live))
}

/// With the number of replicas that an autoscaler chose, where the manifest leaves it to one.
fn next_manifest(planned: &Planned<'_, Object>) -> Value {
    let Some(live) = &planned.live else {
        return Value::clone(&planned.wanted.manifest);
    };
    let mut next = planned.wanted.over(&live.spec.manifest);
    if let Some(spec) = next.get_mut("spec").and_then(Value::as_object_mut) {
        let replicas = &live.spec.manifest["spec"]["replicas"];
        spec.entry("replicas").or_insert_with(|| replicas.clone());
    }
    next
}
