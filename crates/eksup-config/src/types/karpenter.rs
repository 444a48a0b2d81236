//! Karpenter, its NodePools and its EC2NodeClasses.

use super::{Identity, Map, Object, Role, Taint};
use crate::formats::Format;

section! {
    /// Karpenter. Its own pods need a node group or a Fargate profile to run on.
    #[schemars(extend("x-switch" = true))]
    pub struct Karpenter {
        /// Its chart: an `oci://` reference, or a path relative to this file.
        pub chart: String = "oci://public.ecr.aws/karpenter/karpenter".into(),
        /// The chart's version. Default: 1.14.1, and none for a local chart.
        pub version: Option<String>,
        /// The controller's namespace.
        #[schemars(extend("x-format" = Format::Label))]
        pub namespace: String = "kube-system".into(),
        /// Chart values, read as in a Helm values file and merged over those that eksup sets.
        #[schemars(extend("x-helm" = true))]
        pub values: Object,
        /// The controller's IAM role.
        pub role: Role,
        /// How it assumes the role. Default: `podIdentity`, or `irsa` where it may run on Fargate.
        #[schemars(extend("default" = null))]
        pub identity: Identity = Identity::PodIdentity,
        /// The IAM role of the nodes that it starts.
        pub node_role: Role,
        /// NodePools. Default: one, `default`.
        #[schemars(extend("x-keys" = Format::Label))]
        pub node_pools: Map<NodePool>,
        /// EC2NodeClasses. `default` is there whenever a pool uses it.
        #[schemars(extend("x-keys" = Format::Label))]
        pub node_classes: Map<NodeClass>,
    }

    /// A NodePool, of Karpenter or of Auto Mode.
    pub struct NodePool {
        /// A key of `nodeClasses`.
        pub node_class: String = "default".into(),
        /// How instances may be bought.
        #[schemars(length(min = 1))]
        pub capacity_types: Vec<PoolCapacityType> = vec![PoolCapacityType::OnDemand],
        /// Processor architectures.
        #[schemars(length(min = 1))]
        pub architectures: Vec<PoolArchitecture> = vec![PoolArchitecture::Amd64],
        /// Instance types. Default: any, or under Auto Mode the C, M and R families from generation 5.
        #[schemars(extend("x-format" = Format::InstanceType))]
        pub instance_types: Vec<String>,
        /// Kubernetes labels for the nodes.
        #[schemars(extend("x-keys" = Format::LabelKey, "x-format" = Format::LabelValue))]
        pub labels: Map<String>,
        /// Kubernetes taints, by key.
        #[schemars(extend("x-keys" = Format::LabelKey))]
        pub taints: Map<Taint>,
        /// The most that the pool may hold, such as `cpu: 100`.
        #[schemars(extend("x-format" = Format::Quantity))]
        pub limits: Map<String>,
        /// Any other fields of the NodePool's `spec`, merged over those that eksup sets.
        pub spec: Object,
    }

    /// A Karpenter EC2NodeClass. eksup fills in its role, subnets, security groups and tags.
    pub struct NodeClass {
        /// The image, such as `bottlerocket@latest` or `al2023@v20260101`.
        #[schemars(extend("x-format" = Format::AmiAlias))]
        pub ami_alias: String = "al2023@latest".into(),
        /// Any other fields of the EC2NodeClass's `spec`, merged over those that eksup sets.
        pub spec: Object,
    }
}

choice! {
    pub enum PoolCapacityType { OnDemand = "onDemand" => "on-demand", Spot = "spot", }
    pub enum PoolArchitecture { Amd64 = "amd64", Arm64 = "arm64", }
}
