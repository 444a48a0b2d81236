//! What an environment uses before a plan, and after it.

use std::collections::BTreeMap;

use eksup_config::{Config, NodeSubnets, Scheme};
use eksup_engine::{Action, Changes, Graph, Inventory, Kind, Plan};

use super::{Meter, Usage};
use crate::facts::Facts;
use crate::kinds::compute::{
    AutoScalingGroup, FargateProfile, LaunchTemplate, NodeGroup, Scale, Sizes, TemplateData,
};
use crate::kinds::eks::Cluster;
use crate::kinds::helm::Release;
use crate::kinds::kube::{LoadBalancer, Object, marks};
use crate::kinds::network::{ElasticIp, EndpointAttachment, FlowLog, NatGateway, VpcEndpoint};

/// What EKS gives a node whose launch template says nothing.
const DEFAULT_VOLUME: &str = "gp3";

/// A plan, with all that it was made from.
#[derive(Clone, Copy)]
pub struct Planned<'a> {
    pub config: &'a Config,
    pub facts: &'a Facts,
    pub inventory: &'a Inventory,
    pub graph: &'a Graph,
    pub plan: &'a Plan,
    /// Its nodes are stopped, although the inventory shows their sizes.
    pub is_asleep: bool,
}

impl Planned<'_> {
    pub fn before(self) -> Usage {
        Side {
            planned: self,
            is_after: false,
        }
        .usage()
    }

    pub fn after(self) -> Usage {
        Side {
            planned: self,
            is_after: true,
        }
        .usage()
    }
}

struct Side<'a> {
    planned: Planned<'a>,
    is_after: bool,
}

impl Side<'_> {
    /// By key. A kind that could not be read is taken to be as the file says.
    fn all<K: Kind>(&self) -> BTreeMap<String, K> {
        let Planned {
            inventory, graph, ..
        } = self.planned;
        if self.is_after || inventory.unread().any(|(kind, _)| kind == K::NAME) {
            graph
                .drafts::<K>()
                .map(|(address, spec)| (address.key().to_owned(), spec.clone()))
                .collect()
        } else {
            inventory
                .all::<K>()
                .map(|live| (live.key, live.spec))
                .collect()
        }
    }

    fn usage(&self) -> Usage {
        let mut usage = Usage::default();
        // A preview runs on what its host pays for.
        if self.planned.config.is_preview() {
            return usage;
        }
        let facts = &self.planned.facts.cluster;
        for cluster in self.all::<Cluster>().values() {
            let release = facts
                .releases
                .iter()
                .find(|release| release.version.to_string() == cluster.version);
            let is_extended = release
                .and_then(|release| release.standard_ends)
                .is_some_and(|end| end <= facts.now);
            usage.add(Meter::ControlPlane, 1);
            usage.add(Meter::ExtendedSupport, is_extended.into());
            usage.add_tier(self.tier(cluster).as_deref());
        }
        let flow_logs = self.all::<FlowLog>().len() as u64;
        usage.add(
            Meter::Unpriced("flow log (billed by the GB)".to_owned()),
            flow_logs,
        );
        usage.add(Meter::NatGateway, self.all::<NatGateway>().len() as u64);
        usage.add(Meter::PublicAddress, self.all::<ElasticIp>().len() as u64);
        for endpoint in self.all::<VpcEndpoint>().values() {
            if let EndpointAttachment::Interface { subnet_ids, .. } = &endpoint.attachment {
                usage.add(Meter::Endpoint, subnet_ids.len() as u64);
            }
        }
        if self.is_after || !self.planned.is_asleep {
            self.add_node_groups(&mut usage);
        }
        let mut objects = self.all::<Object>();
        let of_charts = self
            .all::<Release>()
            .into_values()
            .flat_map(|one| one.objects);
        objects.extend(of_charts.map(|object| (object.key(), object)));
        self.add_load_balancers(&objects, &mut usage);
        let has_pools = objects
            .values()
            .any(|object| object.is("nodepool.karpenter.sh") && object.auto_mode_class().is_none());
        super::auto_mode::add(self.planned, self.is_after, &objects, &mut usage);
        let has_fargate = !self.all::<FargateProfile>().is_empty();
        usage.add(
            Meter::Unpriced("Karpenter's nodes".to_owned()),
            has_pools.into(),
        );
        usage.add(
            Meter::Unpriced("Fargate pods".to_owned()),
            has_fargate.into(),
        );
        usage
    }

    /// A tier that was set outside eksup stays, and is billed all the same.
    fn tier(&self, cluster: &Cluster) -> Option<String> {
        let Planned {
            inventory, plan, ..
        } = self.planned;
        let mut changes = (plan.changes.iter()).filter(|one| one.address.kind() == Cluster::NAME);
        let moves = self.is_after && changes.any(|change| change.fields.touch("tier"));
        match inventory.get::<Cluster>(Cluster::KEY) {
            Some(live) if !moves => live.spec.tier,
            _ => cluster.tier.clone(),
        }
    }

    /// A live group shows its system by its AMI type or, with a custom image, by its user data.
    fn is_windows(&self, key: &str, template: &TemplateData) -> bool {
        let Planned {
            config, inventory, ..
        } = self.planned;
        let named = config.node_groups.get(key);
        if self.is_after || named.is_some_and(|group| group.launch_template.is_some()) {
            return named.is_some_and(|group| group.is_windows());
        }
        let managed = inventory.get::<NodeGroup>(key);
        managed.is_some_and(|live| live.spec.ami_type.starts_with("WINDOWS"))
            || (template.user_data.as_ref())
                .is_some_and(|text| text.trim_start().starts_with("<powershell>"))
    }

    fn add_node_groups(&self, usage: &mut Usage) {
        let inventory = self.planned.inventory;
        for (key, group) in self.all::<NodeGroup>() {
            let live = inventory
                .get::<NodeGroup>(&key)
                .map(|live| live.spec.sizes.scale);
            let count = self.nodes::<NodeGroup>(&key, &group.sizes, group.start, live);
            self.add_nodes(
                &key,
                group.instance_types.first(),
                group.capacity_type == "SPOT",
                count,
                usage,
            );
        }
        for (key, group) in self.all::<AutoScalingGroup>() {
            let live = inventory
                .get::<AutoScalingGroup>(&key)
                .map(|live| live.spec.sizes.scale);
            let count = self.nodes::<AutoScalingGroup>(&key, &group.sizes, group.start, live);
            let is_spot = group
                .launch
                .distribution
                .is_some_and(|mix| mix.on_demand_percentage < 100);
            self.add_nodes(
                &key,
                group.launch.instance_types.first(),
                is_spot,
                count,
                usage,
            );
        }
    }

    /// A size that an autoscaler chose stays, unless the plan changes it.
    fn nodes<K: Kind>(&self, key: &str, sizes: &Sizes, start: Scale, live: Option<Scale>) -> u64 {
        let change = self.planned.plan.changes.iter().find(|change| {
            change.address.kind() == K::NAME
                && change.address.key() == key
                && change.action != Action::Delete
        });
        let scale = match (live, change) {
            (Some(live), Some(change)) if self.is_after => sizes.applied(live, &change.fields),
            (Some(live), _) => live,
            (None, _) => start,
        };
        scale.desired.try_into().unwrap_or_default()
    }

    /// A group with several instance types is priced by its first.
    fn add_nodes(
        &self,
        key: &str,
        first_type: Option<&String>,
        is_spot: bool,
        count: u64,
        usage: &mut Usage,
    ) {
        let template = self
            .all::<LaunchTemplate>()
            .remove(key)
            .map(|template| template.data)
            .unwrap_or_default();
        let is_windows = self.is_windows(key, &template);
        let meter = match first_type.cloned().or(template.instance_type) {
            Some(kind) if is_windows => Meter::WindowsInstance { kind, is_spot },
            Some(kind) => Meter::Instance { kind, is_spot },
            None => Meter::Unpriced(format!("node of {key}")),
        };
        usage.add(meter, count);
        for volume in template.volumes.into_values() {
            let size = volume
                .size
                .and_then(|size| u64::try_from(size).ok())
                .unwrap_or_default();
            usage.add(
                Meter::Volume(volume.kind.unwrap_or_else(|| DEFAULT_VOLUME.to_owned())),
                size * count,
            );
        }
        let group = self.planned.config.node_groups.get(key);
        if group.is_some_and(|group| group.subnets.contains(&NodeSubnets::Public)) {
            usage.add(Meter::PublicAddress, count);
        }
    }

    /// On an existing cluster, a load balancer that others use is there without us.
    fn joins_anothers(&self, ingress: &Object, own: &BTreeMap<String, Object>) -> bool {
        let (facts, group) = (self.planned.facts, ingress.alb_annotation("group.name"));
        let is_previews =
            |one: &Object| one.label(marks::ENVIRONMENT_LABEL) == Some(one.namespace());
        let mut others = facts.workloads.foreign_ingresses.iter();
        facts.existing.is_some()
            && !group.is_empty()
            && others.any(|one| {
                one.alb_annotation("group.name") == group
                    && !is_previews(one)
                    && !own.contains_key(&one.key())
            })
    }

    /// One for each Ingress group and each Service of type LoadBalancer.
    fn add_load_balancers(&self, objects: &BTreeMap<String, Object>, usage: &mut Usage) {
        let public = Scheme::InternetFacing;
        let mut is_public = BTreeMap::<String, bool>::new();
        // One that the controller has adopted stays in the graph after its last Ingress has gone.
        if !self.is_after {
            is_public.extend(
                self.all::<LoadBalancer>()
                    .into_iter()
                    .map(|(group, alb)| (group, alb.scheme == public)),
            );
        }
        for (key, object) in objects
            .iter()
            .filter(|(_, object)| object.has_load_balancer())
        {
            let manifest = &object.manifest;
            if object.is("service") {
                let scheme = &manifest["metadata"]["annotations"]["service.beta.kubernetes.io/aws-load-balancer-scheme"];
                is_public.insert(key.clone(), *scheme == public.api());
            } else if object.has_alb_class() && !self.joins_anothers(object, objects) {
                let group =
                    Some(object.alb_annotation("group.name")).filter(|group| !group.is_empty());
                *is_public
                    .entry(group.unwrap_or(key).to_owned())
                    .or_default() |= object.alb_annotation("scheme") == public.api();
            }
        }
        let addresses = is_public.values().filter(|is_public| **is_public).count()
            * self.planned.facts.network.zones.len();
        usage.add(Meter::LoadBalancer, is_public.len() as u64);
        usage.add(Meter::PublicAddress, addresses as u64);
    }
}
