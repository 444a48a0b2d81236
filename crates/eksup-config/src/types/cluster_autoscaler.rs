//! Cluster Autoscaler, which a node group's `autoscale` installs.

use super::{Config, Role};
use crate::formats::Format;

/// The name of its Deployment, its service account and its role's key.
pub const AUTOSCALER: &str = "cluster-autoscaler";
pub const AUTOSCALER_IMAGE: &str = "registry.k8s.io/autoscaling/cluster-autoscaler";

section! {
    /// Cluster Autoscaler. It assumes its role through IRSA.
    pub struct ClusterAutoscaler {
        /// Its image. Without a tag, eksup adds the one for the cluster's version. A cluster without
        /// NAT needs a copy in private ECR.
        #[schemars(extend("x-format" = Format::Image))]
        pub image: String = AUTOSCALER_IMAGE.into(),
        /// More command-line flags, such as `--scale-down-unneeded-time=5m`. Each takes the place of
        /// eksup's flag of the same name.
        #[schemars(extend("x-format" = Format::Flag))]
        pub flags: Vec<String>,
        /// Its IAM role.
        pub role: Role,
    }
}

impl Config {
    /// Cluster Autoscaler's settings, if any group asks for it.
    pub fn autoscaler(&self) -> Option<&ClusterAutoscaler> {
        let is_needed = self.node_groups.values().any(|group| group.autoscale);
        is_needed.then_some(&self.cluster_autoscaler)
    }
}
