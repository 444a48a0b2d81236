//! What Auto Mode has made in the account, and the tags by which that is known.

use super::vpc::{Instance, LoadBalancer};
use crate::Tags;

/// On all that it makes. Karpenter sets it too, so it takes one of the others as well.
pub const CLUSTER_TAG: &str = "eks:eks-cluster-name";
pub const POOL_TAG: &str = "eks:kubernetes-node-pool-name";
pub const GROUP_TAG: &str = "ingress.eks.amazonaws.com/stack";
pub const RESOURCE_TAG: &str = "ingress.eks.amazonaws.com/resource";
const SERVICE_TAGS: [&str; 2] = [
    "service.eks.amazonaws.com/stack",
    "service.eks.amazonaws.com/resource",
];

#[derive(Clone, Debug, Default)]
pub struct AutoModeFacts {
    /// Those that are starting or running.
    pub instances: Vec<Instance>,
    /// These two are read only when the file turns Auto Mode off.
    pub load_balancers: Vec<LoadBalancer>,
    pub volumes: Vec<String>,
}

/// The Ingress group, Ingress or Service that its load balancing made a resource for.
pub fn stack_of<'a>(cluster: &str, tags: &'a Tags) -> Option<&'a str> {
    tags.get(CLUSTER_TAG).filter(|name| *name == cluster)?;
    let mut marks = [GROUP_TAG, RESOURCE_TAG].into_iter().chain(SERVICE_TAGS);
    marks.find_map(|key| tags.get(key)).map(String::as_str)
}
