use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use eksup_config::{InstanceRequirements, Range};
use eksup_engine::{Changes, FieldChange, Fields, Hazard, Kind, LastApplied, Risk, Stage, Usual};
use serde::{Deserialize, Serialize};

use super::{GroupOutput, Replaces, RollMark, Scale, Sizes, TemplateVersion};
use crate::kinds::{Policy, Registered, Section};
use crate::scheduling::NodeShape;
use crate::stages;
use crate::tags::{ENVIRONMENT, Tags};

/// The Auto Scaling group of a self-managed node group. Choices are in the words of its API.
#[derive(Clone, Debug)]
pub struct AutoScalingGroup {
    pub name: String,
    pub subnets: Vec<String>,
    pub launch: Launch,
    pub sizes: Sizes,
    /// The sizes to create it with. A successor starts at its predecessor's.
    pub start: Scale,
    /// What a wanted group's nodes will be like.
    pub shape: NodeShape,
    pub capacity_rebalance: bool,
    pub health_check_type: String,
    pub health_check_grace_period: i32,
    pub termination_policies: Vec<String>,
    /// In seconds; 0 for no limit.
    pub max_instance_lifetime: i32,
    pub target_groups: Vec<String>,
    pub suspended_processes: Vec<String>,
    pub metrics: Vec<String>,
    pub lifecycle_hooks: BTreeMap<String, LifecycleHook>,
    pub warm_pool: Option<WarmPool>,
    pub refresh: Refresh,
    /// Of a live group whose nodes a run has not finished with. Its `sizes` leave out the surge.
    pub roll: Option<RollMark>,
    pub tags: Tags,
}

/// What a group launches. A change to it replaces the nodes.
#[derive(Clone, Debug, Default)]
pub struct Launch {
    pub template: TemplateVersion,
    /// `None` where the group launches the template as it is.
    pub distribution: Option<Distribution>,
    /// In order of preference.
    pub instance_types: Vec<String>,
    pub requirements: Option<Requirements>,
}

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Distribution {
    pub on_demand_base_capacity: i32,
    pub on_demand_percentage: i32,
    pub spot_allocation_strategy: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Requirements {
    pub vcpus: (i32, Option<i32>),
    #[serde(rename = "memoryMiB")]
    pub memory_mib: (i32, Option<i32>),
    pub cpu_manufacturers: BTreeSet<String>,
    pub allowed_instance_types: BTreeSet<String>,
    pub excluded_instance_types: BTreeSet<String>,
    /// Whether such types are included. Auto Scaling's default is to leave both kinds out.
    pub burstable: bool,
    pub bare_metal: bool,
}

impl Requirements {
    pub fn of(wanted: &InstanceRequirements) -> Self {
        let signed = |number: u32| number.try_into().unwrap_or(i32::MAX);
        let bounds = |range: Range| (signed(range.min), Some(signed(range.max)));
        let allowed = &wanted.allowed_instance_types;
        Self {
            vcpus: bounds(wanted.vcpus),
            memory_mib: bounds(wanted.memory_mib),
            cpu_manufacturers: wanted.cpu_manufacturers.iter().cloned().collect(),
            allowed_instance_types: allowed.iter().cloned().collect(),
            excluded_instance_types: wanted.excluded_instance_types.iter().cloned().collect(),
            burstable: !allowed.is_empty(),
            bare_metal: allowed.iter().any(|pattern| pattern.contains("metal")),
        }
    }

    /// Without what the file only implies.
    pub fn as_written(self) -> Self {
        Self {
            burstable: false,
            bare_metal: false,
            ..self
        }
    }
}

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LifecycleHook {
    pub transition: String,
    pub heartbeat_timeout: i32,
    pub default_result: String,
    #[serde(rename = "notificationTarget")]
    pub notification_target_arn: Option<String>,
    #[serde(rename = "notificationRole")]
    pub role_arn: Option<String>,
    pub notification_metadata: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WarmPool {
    #[serde(rename = "min")]
    pub min_size: i32,
    pub max_prepared_capacity: Option<i32>,
    pub state: String,
    pub reuse_on_scale_in: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Refresh {
    pub min_healthy_percentage: i32,
    pub instance_warmup: Option<i32>,
    /// End a node even if a disruption budget blocks its drain.
    pub force: bool,
}

impl AutoScalingGroup {
    /// Whether this change replaces every node.
    pub fn rolls(change: &FieldChange) -> bool {
        let launch = [
            "launchTemplate",
            "instanceTypes",
            "instanceRequirements",
            "mixedInstances",
            "roll",
        ];
        launch.iter().any(|path| change.is(path))
    }

    /// Which nodes of the live `self` are replaced on its way to `wanted`.
    pub fn replaces(&self, wanted: &Self, changes: &[FieldChange]) -> Replaces {
        let leaves_subnet = changes.touch("subnets")
            && (self.subnets.iter()).any(|subnet| !wanted.subnets.contains(subnet));
        let own = if changes.touch("mixedInstances") || changes.touch("instanceRequirements") {
            Replaces::All
        } else if leaves_subnet || changes.iter().any(Self::rolls) {
            Replaces::Outdated
        } else {
            Replaces::Nothing
        };
        own.max(self.roll.map(|mark| mark.replaces).unwrap_or_default())
    }

    /// Whether the live `self` loses any node on its way to `wanted`.
    pub fn ends_nodes(&self, wanted: &Self, changes: &[FieldChange]) -> bool {
        let found = self.sizes.scale;
        self.roll.is_some()
            || self.replaces(wanted, changes) != Replaces::Nothing
            || wanted.sizes.applied(found, changes).desired < found.desired
    }
}

impl Kind for AutoScalingGroup {
    const NAME: &'static str = "auto-scaling-group";
    const STAGE: &'static Stage = &stages::COMPUTE;
    type Output = GroupOutput;

    fn fields(&self, fields: &mut Fields) {
        let launch = &self.launch;
        fields.exact("launchTemplate.id", &launch.template.id);
        fields.exact("launchTemplate.version", &launch.template.version);
        fields
            .exact("instanceTypes", &launch.instance_types)
            .headline();
        fields.exact("instanceRequirements", &launch.requirements);
        fields.exact("mixedInstances", &launch.distribution);
        self.sizes.fields(fields);
        fields.set("subnets", &self.subnets);
        fields.exact("capacityRebalance", self.capacity_rebalance);
        fields.exact("healthCheckType", &self.health_check_type);
        fields.exact("healthCheckGracePeriod", self.health_check_grace_period);
        fields.exact("terminationPolicies", &self.termination_policies);
        fields.exact("maxInstanceLifetime", self.max_instance_lifetime);
        fields.set("targetGroups", &self.target_groups).grants();
        fields.set("suspendedProcesses", &self.suspended_processes);
        fields.set("metrics", &self.metrics);
        fields.map("lifecycleHooks", &self.lifecycle_hooks);
        fields.exact("warmPool", &self.warm_pool);
        fields.shared("tags", &self.tags);
    }

    fn diff(&self, live: &Self, last_applied: &LastApplied) -> Vec<FieldChange> {
        let mut changes = Fields::of(self).diff(&Fields::of(live), last_applied);
        self.sizes.add_strays(live.sizes.scale, &mut changes);
        changes.extend(live.roll.map(|mark| {
            let path = match mark.replaces {
                Replaces::Nothing => "drain",
                _ => "roll",
            };
            FieldChange::new(path, "unfinished".into(), "finished".into())
        }));
        changes
    }

    fn predict(&self) -> GroupOutput {
        GroupOutput {
            arn: eksup_engine::unknown(),
            auto_scaling_group: self.name.clone(),
        }
    }

    fn usual(&self) -> Usual {
        Usual::seconds(30, 0, 90).with_deadline(Duration::from_hours(2))
    }

    fn hazards(&self, after: Option<&Self>, changes: &[FieldChange]) -> Vec<Hazard> {
        let (risk, fate) = if after.is_none() {
            (Risk::Outage, "are drained and terminated")
        } else if after.is_some_and(|next| next.sizes.stops(&self.sizes, changes)) {
            (Risk::Outage, Sizes::STOPPED)
        } else if changes.iter().any(Self::rolls) {
            (Risk::NodeRoll, "are drained and replaced in turn")
        } else if after.is_some_and(|next| self.replaces(next, changes) != Replaces::Nothing) {
            (
                Risk::NodeRoll,
                "are drained and replaced if their zone goes",
            )
        } else {
            return Vec::new();
        };
        self.sizes.hazards(risk, fate)
    }
}

impl Registered for AutoScalingGroup {
    const SECTION: Section = Section::Compute;

    fn permissions(policy: &mut Policy<'_>) {
        let reads = "DescribeAutoScalingGroups DescribeInstanceRefreshes DescribeLifecycleHooks \
                     DescribeScalingActivities";
        policy.read_any("autoscaling", reads);
        if (policy.config.node_groups.values()).any(|group| !group.is_managed()) {
            let names = policy.derived_names("");
            let groups = format!("autoScalingGroup:*:autoScalingGroupName/{names}");
            let arns = [policy.env.arn("autoscaling", &groups)];
            let create = "CreateAutoScalingGroup CreateOrUpdateTags";
            policy.write_if("autoscaling", create, arns, policy.adds_tag(ENVIRONMENT));
            policy.write_ours(
                "autoscaling",
                "AttachLoadBalancerTargetGroups CreateOrUpdateTags DeleteAutoScalingGroup \
                 DeleteLifecycleHook DeleteTags DeleteWarmPool DetachLoadBalancerTargetGroups \
                 DisableMetricsCollection EnableMetricsCollection PutLifecycleHook PutWarmPool \
                 ResumeProcesses SuspendProcesses TerminateInstanceInAutoScalingGroup \
                 UpdateAutoScalingGroup",
            );
            policy.service_linked_role("autoscaling");
        }
    }
}
