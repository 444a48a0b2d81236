//! EKS Auto Mode, its NodePools and its NodeClasses.

use super::{Config, Map, NodePool, Object, Role};
use crate::formats::Format;

section! {
    /// EKS Auto Mode.
    #[schemars(extend("x-switch" = true))]
    pub struct AutoMode {
        /// NodePools. Default: one, `default`, unless there are `builtInPools`. `{}` means none.
        #[schemars(extend("x-keys" = Format::Label))]
        pub node_pools: Map<NodePool>,
        /// NodeClasses. `default` is there whenever a pool uses it, under the name `eksup-default`.
        #[schemars(extend("x-keys" = Format::Label))]
        pub node_classes: Map<AutoModeNodeClass>,
        /// The IAM role of the nodes of `nodeClasses`.
        pub node_role: Role,
        /// EKS's own pools. They take no tags or limits, and launch into the control plane's subnets.
        pub built_in_pools: Vec<BuiltInPool>,
        /// The IAM role of their nodes.
        pub built_in_role: Role,
        /// Beside `loadBalancerController`, the Ingress groups that Auto Mode serves. Without the
        /// controller it serves all.
        #[schemars(extend("x-format" = Format::IngressGroup))]
        pub ingress_groups: Vec<String>,
        /// Make the IngressClass `alb`, and the two for previews. With `false`, eksup makes only
        /// those of the apps' groups.
        pub ingress_classes: bool = true,
    }

    /// An Auto Mode NodeClass. eksup fills in its role, subnets, security groups and tags.
    pub struct AutoModeNodeClass {
        /// The subnets of its nodes.
        pub subnets: SubnetTier = SubnetTier::Private,
        /// Any other fields of the NodeClass's `spec`, merged over those that eksup sets.
        pub spec: Object,
    }
}

choice! {
    pub enum BuiltInPool { GeneralPurpose = "general-purpose", System = "system", }
    pub enum SubnetTier { Private = "private", Public = "public", }
}

impl AutoMode {
    /// The name of the NodeClass with this key. EKS keeps `default` for its own.
    pub fn class_name(key: &str) -> &str {
        if key == "default" {
            "eksup-default"
        } else {
            key
        }
    }

    pub fn has_pool(&self, name: &str) -> bool {
        self.node_pools.contains_key(name)
            || self.built_in_pools.iter().any(|pool| pool.api() == name)
    }

    pub fn has_pools(&self) -> bool {
        !(self.node_pools.is_empty() && self.built_in_pools.is_empty())
    }
}

impl Config {
    /// Whether Auto Mode, and not the load balancer controller, builds this Ingress group's ALB.
    pub fn auto_mode_serves(&self, group: &str) -> bool {
        let is_ours = self.auto_mode.as_ref().is_some_and(|own| {
            !self.load_balancer_controller.enabled
                || own.ingress_groups.iter().any(|listed| listed == group)
        });
        is_ours || self.host_auto_mode_groups.contains(group)
    }

    /// Whether Auto Mode may start nodes in these subnets.
    pub fn has_auto_mode_nodes_in(&self, tier: SubnetTier) -> bool {
        self.auto_mode.as_ref().is_some_and(|own| {
            let mut classes = own.node_classes.values();
            // The built-in pools use the control plane's subnets, which in an existing VPC may be public.
            let has_private =
                self.network.vpc.is_none() || !self.network.private_subnets.is_empty();
            (tier == SubnetTier::Private && has_private && !own.built_in_pools.is_empty())
                || classes.any(|class| {
                    class.subnets == tier && !class.spec.contains_key("subnetSelectorTerms")
                })
        })
    }

    /// Whether some pods need this add-on, of those whose work Auto Mode's nodes do themselves.
    pub(crate) fn needs_node_addon(&self, name: &str) -> bool {
        self.auto_mode.is_none()
            || !self.node_groups.is_empty()
            || (name == "coredns" && !self.fargate_profiles.is_empty())
    }
}
