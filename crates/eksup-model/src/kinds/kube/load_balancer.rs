use eksup_config::Scheme;
use eksup_engine::{FieldChange, Fields, Kind, LastApplied, Stage, unknown};
use serde_json::json;

use crate::kinds::{Policy, Registered, Section};
use crate::{Tags, names, stages};

/// With a hyphen and a hash, it makes the 32 characters that a name may have.
const PREFIX_LIMIT: usize = 23;

/// An application load balancer that is made early, for the controller to adopt.
#[derive(Clone, Debug)]
pub struct LoadBalancer {
    pub name: String,
    pub scheme: Scheme,
    pub is_dual_stack: bool,
    pub subnets: Vec<String>,
    pub security_groups: Vec<String>,
    pub tags: Tags,
}

impl LoadBalancer {
    /// The tags by which the controller knows a load balancer as an Ingress group's.
    pub const CLUSTER_TAG: &str = "elbv2.k8s.aws/cluster";
    pub const GROUP_TAG: &str = "ingress.k8s.aws/stack";
    pub const RESOURCE_TAG: &str = "ingress.k8s.aws/resource";

    pub fn name_of(environment: &str, group: &str) -> String {
        format!(
            "{}{}",
            Self::name_prefix(environment),
            names::short_hash(group)
        )
    }

    /// How the names of an environment's start, which spares reading the tags of all others.
    pub fn name_prefix(environment: &str) -> String {
        format!("{}-", names::unique(&["k8s", environment], PREFIX_LIMIT))
    }
}

impl Kind for LoadBalancer {
    const NAME: &'static str = "alb";
    const STAGE: &'static Stage = &stages::LOAD_BALANCERS;
    /// Its DNS name.
    type Output = String;

    fn fields(&self, fields: &mut Fields) {
        fields.exact("name", &self.name);
        fields.exact("scheme", self.scheme).headline();
        fields.set("subnets", &self.subnets);
    }

    /// Once it exists, all of it is the controller's to set.
    fn diff(&self, _live: &Self, _: &LastApplied) -> Vec<FieldChange> {
        Vec::new()
    }

    fn predict(&self) -> String {
        unknown()
    }

    /// A teardown finds it by the controller's tags, like every load balancer of the cluster.
    fn is_contained(&self) -> bool {
        true
    }
}

impl Registered for LoadBalancer {
    const SECTION: Section = Section::Network;

    fn permissions(policy: &mut Policy<'_>) {
        const ELB: &str = "elasticloadbalancing";
        policy.read_any(ELB, "DescribeLoadBalancers DescribeTags");
        let controller = &policy.config.load_balancer_controller;
        if !controller.enabled {
            return;
        }
        policy.service_linked_role(ELB);
        policy.write_ours(ELB, "RemoveTags");
        if controller.head_start && policy.config.apps.values().any(|app| app.host.is_some()) {
            let arns = [policy.env.arn(ELB, "loadbalancer/app/*")];
            let mut condition = policy.adds_tag(Self::CLUSTER_TAG);
            policy.write_if(ELB, "CreateLoadBalancer", arns.clone(), condition.clone());
            condition["StringEquals"] =
                json!({"elasticloadbalancing:CreateAction": "CreateLoadBalancer"});
            policy.write_if(ELB, "AddTags", arns, condition);
            // ELB reads these as the caller.
            let reads = "DescribeAccountAttributes GetSecurityGroupsForVpc";
            policy.write("ec2", reads, ["*".to_owned()]);
        }
    }
}
