//! EKS add-ons and the load balancer controller.

use super::{Identity, Object, Role};
use crate::formats::Format;

/// The controller's image, in a public registry.
pub const CONTROLLER_IMAGE: &str = "public.ecr.aws/eks/aws-load-balancer-controller:v3.5.0";

section! {
    /// An EKS add-on.
    #[schemars(extend("x-scalar" = "version", "x-switch" = true))]
    pub struct Addon {
        /// `selfManaged` is for software that you install and upgrade yourself, so eksup makes no
        /// add-on. A new cluster gets EKS's plain copies of `vpc-cni`, `kube-proxy` and `coredns`.
        #[serde(rename = "type")]
        pub kind: AddonKind = AddonKind::Managed,
        /// A version such as `v1.19.2-eksbuild.1`. Default: EKS's default for the cluster's version.
        #[schemars(extend("x-format" = Format::AddonVersion))]
        pub version: Option<String>,
        /// Configuration values. Those for `network.prefixDelegation`, `network.podSubnets` and
        /// CoreDNS on Fargate are added for you.
        pub configuration: Object,
        /// What EKS does about fields that were edited in the cluster.
        pub resolve_conflicts: ResolveConflicts = ResolveConflicts::Overwrite,
        /// Leave its objects in the cluster when the add-on is removed.
        pub preserve: bool,
        /// Install it before any node. Default: true for `vpc-cni`, `kube-proxy` and
        /// `eks-pod-identity-agent`.
        #[schemars(extend("default" = null))]
        pub before_compute: bool,
        /// Its IAM role. `vpc-cni`, `aws-ebs-csi-driver` and `aws-efs-csi-driver` have one unless this
        /// is `false`, which leaves their pods with the node's role.
        #[schemars(extend("x-switch" = true))]
        pub role: Option<Role>,
        /// How it assumes the role.
        pub identity: Identity = Identity::Irsa,
        /// The service account that assumes the role. Required with `role`, except for the three
        /// add-ons above, and for an existing role under IRSA.
        #[schemars(extend("x-format" = Format::Label))]
        pub service_account: Option<String>,
        /// The namespace that the add-on keeps that service account in.
        #[schemars(extend("x-format" = Format::Label))]
        pub service_account_namespace: String = "kube-system".into(),
        /// It is the Pod Identity agent, and the file does not name it.
        #[serde(skip)]
        pub is_implied: bool,
    }

    /// The AWS Load Balancer Controller. It assumes its role through IRSA.
    #[schemars(extend("x-bool" = "enabled"))]
    pub struct LoadBalancerController {
        /// Install it. With `autoMode`, it is installed only if this section is given.
        pub enabled: bool = true,
        /// Use the controller that the cluster already has, and its IngressClass. It is
        /// never changed or deleted, and excludes the other keys.
        pub existing: bool,
        /// Its image. A cluster without NAT needs a copy in private ECR.
        #[schemars(extend("x-format" = Format::Image))]
        pub image: String = CONTROLLER_IMAGE.into(),
        /// How many pods to run.
        #[schemars(range(min = 1, max = 10))]
        pub replicas: u32 = 2,
        /// Its IAM role.
        pub role: Role,
        /// Make the apps' load balancers while the control plane starts, for the controller to adopt.
        pub head_start: bool = true,
    }
}

choice! {
    pub enum AddonKind { Managed = "managed", SelfManaged = "selfManaged", }
    pub enum ResolveConflicts {
        Overwrite = "overwrite" => "OVERWRITE",
        Preserve = "preserve" => "PRESERVE",
        None = "none" => "NONE",
    }
}
