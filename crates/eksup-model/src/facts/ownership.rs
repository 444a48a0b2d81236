//! Whose a resource is. [`Environment::key_of`] then gives the address of one that is ours.
//!
//! People put a cluster's tags on resources of their own, so that its controllers may use them. One
//! such tag therefore proves nothing: each test of what a cluster made also asks for a mark that only
//! the maker sets.

use std::collections::{BTreeMap, BTreeSet};

use eksup_engine::Inventory;

use super::auto_mode::{self, CLUSTER_TAG as AUTO_MODE_CLUSTER_TAG};
use super::vpc::{Instance, NetworkInterface, Permission, SecurityGroup, VpcEndpoint};
use crate::kinds::compute::AutoScalingGroup;
use crate::kinds::eks::Cluster;
use crate::kinds::kube::LoadBalancer;
use crate::tags::{CLUSTER, ENVIRONMENT};
use crate::{Environment, Tags};

pub const CLUSTER_TAG_PREFIX: &str = "kubernetes.io/cluster/";
pub const VOLUME_CLUSTER_TAG: &str = "ebs.csi.aws.com/cluster-name";
pub const NODE_POOL_TAG: &str = "karpenter.sh/nodepool";
pub const NODE_GROUP_TAG: &str = "eks:nodegroup-name";
pub const SCALING_GROUP_TAG: &str = "aws:autoscaling:groupName";
const CNI_CLUSTER_TAG: &str = "cluster.k8s.amazonaws.com/name";
const MANAGED_CLUSTER_TAG: &str = "eks:cluster-name";
const PRIMARY_GROUP_CLUSTER_TAG: &str = "aws:eks:cluster-name";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Owner {
    Ours,
    /// Our cluster made it, or we did for its controller to adopt. A teardown sweeps it.
    OurCluster,
    /// A node of a managed group or of Auto Mode on our cluster, or a part of one, which EKS removes itself.
    Eks,
    GuardDuty,
    /// Another environment, by name.
    Environment(String),
    /// A cluster that another tool made, by name.
    Cluster(String),
    /// No mark says whose it is.
    Nobody,
}

impl Owner {
    /// Whether it outlives the environment.
    pub fn is_foreign(&self) -> bool {
        matches!(self, Self::Environment(_) | Self::Cluster(_) | Self::Nobody)
    }

    /// Whether eksup itself deletes it from a VPC of ours.
    pub fn is_deleted_by_us(&self) -> bool {
        matches!(self, Self::Ours | Self::OurCluster | Self::GuardDuty)
    }
}

/// Tells owners apart, from one environment's point of view.
pub struct Owners<'a> {
    pub env: &'a Environment,
    /// The name that our cluster's products bear. `None` if a stranger's cluster has it.
    pub cluster: Option<&'a str>,
    scaling_groups: BTreeSet<String>,
    /// Others' clusters that are near, by name.
    neighbours: BTreeMap<String, Owner>,
}

impl<'a> Owners<'a> {
    pub fn new(env: &'a Environment) -> Self {
        Self {
            env,
            cluster: Some(env.cluster_name()),
            scaling_groups: BTreeSet::new(),
            neighbours: BTreeMap::new(),
        }
    }

    /// An instance is ours by its group, even if it was launched without our tags.
    #[must_use]
    pub fn with_scaling_groups(mut self, inventory: &Inventory) -> Self {
        let groups = inventory.all::<AutoScalingGroup>();
        self.scaling_groups = groups.map(|group| group.id).collect();
        self
    }

    /// Learns of the other clusters in a VPC, so that what each made counts as a part of it.
    pub fn add_neighbours(&mut self, interfaces: &[NetworkInterface], groups: &[SecurityGroup]) {
        let clusters = interfaces.iter().filter_map(control_plane_of);
        for name in clusters.filter(|name| Some(*name) != self.cluster) {
            let has_groups = (groups.iter()).any(|group| has(&group.tags, ENVIRONMENT, name));
            let owner = if has_groups && name != self.env.name {
                Owner::Environment(name.to_owned())
            } else {
                Owner::Cluster(name.to_owned())
            };
            self.neighbours.insert(name.to_owned(), owner);
        }
    }

    pub fn of_neighbour(&self, cluster: &str) -> Owner {
        let known = self.neighbours.get(cluster).cloned();
        known.unwrap_or_else(|| Owner::Cluster(cluster.to_owned()))
    }

    pub fn of_cluster(&self, name: &str, tags: &Tags) -> Owner {
        if self.cluster == Some(name) && self.env.key_of::<Cluster>(tags).is_some() {
            Owner::Ours
        } else if let Some(environment) = environment_of_cluster(name, tags) {
            Owner::Environment(environment.to_owned())
        } else {
            Owner::Cluster(name.to_owned())
        }
    }

    /// For the types that neither a cluster nor GuardDuty makes, such as subnets.
    pub fn of_tags(&self, tags: &Tags) -> Owner {
        if self.is_ours(tags) {
            Owner::Ours
        } else {
            self.of_foreign(tags)
        }
    }

    pub fn of_endpoint(&self, endpoint: &VpcEndpoint) -> Owner {
        if is_guardduty(&endpoint.tags) {
            Owner::GuardDuty
        } else {
            self.of_tags(&endpoint.tags)
        }
    }

    pub fn of_group(&self, group: &SecurityGroup) -> Owner {
        let tags = &group.tags;
        if self.names_us(tags, PRIMARY_GROUP_CLUSTER_TAG)
            || self.is_the_controllers(tags)
            || self.is_classic_group(group)
        {
            Owner::OurCluster
        } else if is_guardduty(tags) {
            Owner::GuardDuty
        } else if self.is_made_by_eks(tags) && !self.is_ours(tags) {
            Owner::Eks
        } else {
            self.of_tags(tags)
        }
    }

    /// The cloud provider's group for a Classic load balancer.
    pub fn is_classic_group(&self, group: &SecurityGroup) -> bool {
        self.is_owned(&group.tags) && group.name.starts_with("k8s-")
    }

    /// Of a load balancer or a target group. Kubernetes' own cloud provider makes them too.
    pub fn of_load_balancer(&self, tags: &Tags) -> Owner {
        if self.is_the_controllers(tags)
            || (self.is_owned(tags) && tags.contains_key("kubernetes.io/service-name"))
        {
            Owner::OurCluster
        } else if self.is_made_by_eks(tags) {
            Owner::Eks
        } else {
            self.of_tags(tags)
        }
    }

    /// We launch none directly, so our tag on one outside a group was only copied.
    pub fn of_instance(&self, instance: &Instance) -> Owner {
        let tags = &instance.tags;
        let group = tags.get(SCALING_GROUP_TAG);
        if group.is_some_and(|name| self.scaling_groups.contains(name) || self.is_ours(tags)) {
            Owner::Ours
        } else if self.is_owned(tags) && tags.contains_key(NODE_POOL_TAG) {
            Owner::OurCluster
        } else if self.is_made_by_eks(tags) {
            Owner::Eks
        } else {
            self.of_foreign(tags)
        }
    }

    /// The cluster's are the control plane's, the CNI's and Fargate pods'. The CNI does not always
    /// tag its own, and they are then known by having one of the cluster's `groups`.
    pub fn of_interface(&self, interface: &NetworkInterface, groups: &[String]) -> Owner {
        let (tags, description) = (&interface.tags, &interface.description);
        let is_made_by = |cluster: &str| match tags.get(CNI_CLUSTER_TAG) {
            Some(name) => name == cluster,
            None if description.to_ascii_lowercase().starts_with("aws-k8s-") => {
                interface.groups.iter().any(|id| groups.contains(id)) || self.is_owned(tags)
            }
            None => {
                control_plane_of(interface) == Some(cluster)
                    || self.names_us(tags, MANAGED_CLUSTER_TAG)
                    || self.names_us(tags, AUTO_MODE_CLUSTER_TAG)
                    || self.is_ours(tags)
            }
        };
        if self.cluster.is_some_and(is_made_by) {
            Owner::OurCluster
        } else {
            self.of_foreign(tags)
        }
    }

    fn of_foreign(&self, tags: &Tags) -> Owner {
        let is_other =
            |name: &&String| **name != self.env.name && eksup_config::check_name(name).is_ok();
        if let Some(name) = tags.get(ENVIRONMENT).filter(is_other) {
            return Owner::Environment(name.clone());
        }
        let neighbour = (self.neighbours.iter()).find(|(name, _)| mentions(tags, name));
        neighbour.map_or(Owner::Nobody, |(_, owner)| owner.clone())
    }

    fn is_ours(&self, tags: &Tags) -> bool {
        has(tags, ENVIRONMENT, &self.env.name)
    }

    /// Whether the tag `key` holds our cluster's name.
    fn names_us(&self, tags: &Tags, key: &str) -> bool {
        self.cluster.is_some_and(|name| has(tags, key, name))
    }

    fn is_owned(&self, tags: &Tags) -> bool {
        (self.cluster).is_some_and(|name| has(tags, &cluster_tag(name), "owned"))
    }

    fn is_made_by_eks(&self, tags: &Tags) -> bool {
        (self.names_us(tags, MANAGED_CLUSTER_TAG) && tags.contains_key(NODE_GROUP_TAG))
            || self.names_us(tags, AUTO_MODE_CLUSTER_TAG)
    }

    /// Made by the load balancer controller or Auto Mode's, or by us for the former to adopt.
    fn is_the_controllers(&self, tags: &Tags) -> bool {
        if (self.cluster).is_some_and(|name| auto_mode::stack_of(name, tags).is_some()) {
            return true;
        }
        let is_mark = |key: &String| {
            (key.contains(".k8s.aws") && key.ends_with("/stack")) || key == "elbv2.k8s.aws/resource"
        };
        self.names_us(tags, LoadBalancer::CLUSTER_TAG)
            && (tags.keys().any(is_mark) || self.is_ours(tags))
    }
}

/// The tag by which Kubernetes knows a cluster's resources.
pub fn cluster_tag(cluster: &str) -> String {
    format!("{CLUSTER_TAG_PREFIX}{cluster}")
}

/// The environment that owns the cluster, if one does.
pub fn environment_of_cluster<'a>(name: &str, tags: &'a Tags) -> Option<&'a str> {
    let environment = tags.get(ENVIRONMENT)?;
    (tags.get(CLUSTER).unwrap_or(environment) == name).then_some(environment)
}

/// The cluster that a billed resource is tagged for. That is enough to count it, but not to delete it.
pub fn billed_cluster(tags: &Tags) -> Option<&str> {
    let named = (tags.get(LoadBalancer::CLUSTER_TAG))
        .or_else(|| tags.get(VOLUME_CLUSTER_TAG))
        .or_else(|| tags.get(AUTO_MODE_CLUSTER_TAG));
    let mut keys = tags.keys();
    named
        .map(String::as_str)
        .or_else(|| keys.find_map(|key| key.strip_prefix(CLUSTER_TAG_PREFIX)))
}

/// Whether the cluster's controller, or Auto Mode's, may manage a load balancer with these tags.
pub fn is_load_balancer_for(cluster: &str, tags: &Tags) -> bool {
    has(tags, LoadBalancer::CLUSTER_TAG, cluster) || has(tags, AUTO_MODE_CLUSTER_TAG, cluster)
}

/// The Ingress group of a load balancer or a target group, and the builder's name for it there.
pub fn ingress_marks(tags: &Tags) -> (Option<&String>, Option<&String>) {
    let either = |first: &str, second: &str| tags.get(first).or_else(|| tags.get(second));
    (
        either(LoadBalancer::GROUP_TAG, auto_mode::GROUP_TAG),
        either(LoadBalancer::RESOURCE_TAG, auto_mode::RESOURCE_TAG),
    )
}

/// A rule that the controller or the cloud provider added, which both say in its description.
pub fn is_controllers_rule(permission: &Permission) -> bool {
    let description = permission.description.as_deref().unwrap_or_default();
    [
        "elbv2.k8s.aws/targetGroupBinding=",
        "eks.amazonaws.com/targetGroupBinding=",
        "kubernetes.io/rule/nlb/",
    ]
    .iter()
    .any(|label| description.contains(label))
}

/// The cluster whose control plane has this interface.
pub fn control_plane_of(interface: &NetworkInterface) -> Option<&str> {
    let name = interface.description.strip_prefix("Amazon EKS ")?;
    // The description is anyone's to write, and a cluster's name has no space.
    (!name.contains(' ')).then_some(name)
}

/// Whether an interface is a load balancer's, a NAT gateway's or an endpoint's. These put their
/// name or id last in its description, and it lingers after they are gone.
pub fn is_of_listed_service(interface: &NetworkInterface) -> bool {
    [
        "ELB ",
        "Interface for NAT Gateway ",
        "VPC Endpoint Interface ",
    ]
    .iter()
    .any(|start| interface.description.starts_with(start))
}

fn has(tags: &Tags, key: &str, value: &str) -> bool {
    tags.get(key).is_some_and(|found| found == value)
}

/// The same tag opts a cluster in to GuardDuty, so a file may put it on all of an environment.
fn is_guardduty(tags: &Tags) -> bool {
    has(tags, "GuardDutyManaged", "true") && !tags.contains_key(ENVIRONMENT)
}

/// Whether any tag ties it to the cluster. That is enough to name its owner, but not to delete it.
fn mentions(tags: &Tags, cluster: &str) -> bool {
    let keys = [
        PRIMARY_GROUP_CLUSTER_TAG,
        CNI_CLUSTER_TAG,
        MANAGED_CLUSTER_TAG,
        LoadBalancer::CLUSTER_TAG,
        AUTO_MODE_CLUSTER_TAG,
    ];
    has(tags, &cluster_tag(cluster), "owned") || keys.iter().any(|key| has(tags, key, cluster))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Asks on behalf of the environment `store`, whose cluster is `shop`.
    fn ask(pairs: &[(&str, &str)], question: impl Fn(&Owners<'_>, Tags) -> Owner) -> Owner {
        let env = Environment {
            name: "store".to_owned(),
            region: "us-east-1".to_owned(),
            account: "1".to_owned(),
            cluster: Some("shop".to_owned()),
        };
        let tags = (pairs.iter()).map(|(key, value)| ((*key).to_owned(), (*value).to_owned()));
        question(&Owners::new(&env), tags.collect())
    }

    #[test]
    fn a_cluster_tag_alone_does_not_make_a_load_balancer_the_clusters() {
        let owner = |tags: &[_]| ask(tags, |owners, tags| owners.of_load_balancer(&tags));
        let named = ("elbv2.k8s.aws/cluster", "shop");
        let other = ("elbv2.k8s.aws/cluster", "shop-2");
        let owned = ("kubernetes.io/cluster/shop", "owned");
        let stack = ("gateway.k8s.aws.alb/stack", "a");
        let service = ("kubernetes.io/service-name", "a/b");
        assert_eq!(owner(&[named]), Owner::Nobody);
        assert_eq!(owner(&[owned]), Owner::Nobody);
        assert_eq!(owner(&[other, stack]), Owner::Nobody);
        assert_eq!(owner(&[named, stack]), Owner::OurCluster);
        assert_eq!(owner(&[owned, service]), Owner::OurCluster);
        assert_eq!(owner(&[named, (ENVIRONMENT, "store")]), Owner::OurCluster);
        assert!(owner(&[named, (ENVIRONMENT, "shop")]).is_foreign());
    }

    #[test]
    fn guarddutys_tag_does_not_make_an_environments_group_guarddutys() {
        let of_group = |owners: &Owners<'_>, tags| {
            owners.of_group(&SecurityGroup {
                tags,
                ..SecurityGroup::default()
            })
        };
        let mark = ("GuardDutyManaged", "true");
        assert_eq!(ask(&[mark], of_group), Owner::GuardDuty);
        assert_eq!(ask(&[mark, (ENVIRONMENT, "store")], of_group), Owner::Ours);
        assert!(ask(&[mark, (ENVIRONMENT, "blog")], of_group).is_foreign());
    }
}
