use std::collections::BTreeMap;
use std::time::Duration;

use eksup_config::{RemoteAccess, UpdateStrategy};
use eksup_engine::{
    Effect, FieldChange, Fields, Hazard, Kind, LastApplied, Replacement, Risk, Stage, Usual,
    unknown,
};
use serde::Serialize;
use serde_json::Value;

use super::{Scale, Sizes, TemplateVersion};
use crate::kinds::kube::Json;
use crate::kinds::{Policy, Registered, Section};
use crate::scheduling::NodeShape;
use crate::{Tags, stages};

/// A managed node group.
#[derive(Clone, Debug)]
pub struct NodeGroup {
    /// Its name in EKS. For a wanted group, a name that is free to create it under.
    pub name: String,
    pub role: String,
    pub subnets: Vec<String>,
    /// Empty where an existing launch template names the type.
    pub instance_types: Vec<String>,
    pub capacity_type: String,
    /// `CUSTOM` where the launch template names the image.
    pub ami_type: String,
    /// `None` with a custom image.
    pub version: Option<String>,
    /// `None` keeps the release until the version changes.
    pub release_version: Option<String>,
    /// Empty for a group without one, which alone has the next two.
    pub template: TemplateVersion,
    pub disk_size: Option<i32>,
    pub remote_access: Option<RemoteAccess>,
    pub sizes: Sizes,
    /// The sizes to create it with. A successor starts at its predecessor's.
    pub start: Scale,
    /// What a wanted group's nodes will be like.
    pub shape: NodeShape,
    pub labels: Tags,
    /// By key. Kubernetes allows one key with several effects.
    pub taints: BTreeMap<String, Vec<NodeTaint>>,
    pub max_unavailable: Unavailable,
    pub update_strategy: String,
    pub node_repair: bool,
    /// Replace a node even if a disruption budget blocks its drain.
    pub force: bool,
    pub tags: Tags,
    /// Those of its Auto Scaling group. `None` where they are not to be compared.
    pub scaling_group_tags: Option<Tags>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct NodeTaint {
    /// In EKS's spelling, such as `NO_SCHEDULE`.
    pub effect: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unavailable {
    Nodes(i32),
    Percent(i32),
}

#[derive(Clone, Debug)]
pub struct GroupOutput {
    pub arn: String,
    /// Empty until EKS has made it.
    pub auto_scaling_group: String,
}

impl NodeGroup {
    pub const CUSTOM_AMI: &'static str = "CUSTOM";
    pub const SCALING_GROUP_TAGS: &'static str = "autoScalingGroupTags";

    /// Its tags that come from the file. The others would mark the Auto Scaling group as ours to delete.
    pub fn user_tags(&self) -> Tags {
        let mut tags = self.tags.clone();
        tags.retain(|key, _| key != "Name" && !key.starts_with("eksup:"));
        tags
    }

    /// Whether EKS applies this change by replacing every node.
    pub fn rolls(change: &FieldChange) -> bool {
        ["version", "releaseVersion", "launchTemplate.version"].contains(&change.path.as_str())
    }
}

impl Kind for NodeGroup {
    const NAME: &'static str = "node-group";
    const STAGE: &'static Stage = &stages::COMPUTE;
    const REPLACEMENT: Replacement = Replacement::CreateFirst;
    type Output = GroupOutput;

    fn fields(&self, fields: &mut Fields) {
        const FIXED: &str = "EKS fixes it when a group is made";
        let types = fields.set("instanceTypes", &self.instance_types);
        types.headline().replaces(FIXED);
        fields
            .exact("capacityType", &self.capacity_type)
            .replaces(FIXED);
        fields.exact("amiType", &self.ami_type).replaces(FIXED);
        fields.exact("role", &self.role).replaces(FIXED);
        fields.set("subnets", &self.subnets).replaces(FIXED);
        fields
            .exact("launchTemplate.id", &self.template.id)
            .replaces(FIXED);
        fields.exact("launchTemplate.version", &self.template.version);
        fields.optional("diskSize", self.disk_size).replaces(FIXED);
        fields
            .exact("remoteAccess", &self.remote_access)
            .replaces(FIXED);
        fields.optional("version", &self.version);
        fields.optional("releaseVersion", &self.release_version);
        self.sizes.fields(fields);
        fields.shared("labels", &self.labels);
        fields.shared("taints", &self.taints);
        match self.max_unavailable {
            Unavailable::Nodes(nodes) => fields.exact("update.maxUnavailable", nodes),
            Unavailable::Percent(share) => {
                fields.exact("update.maxUnavailable", format!("{share}%"))
            }
        };
        fields.exact("update.strategy", &self.update_strategy);
        fields.exact("nodeRepair", self.node_repair);
        fields.shared("tags", &self.tags);
        fields.shared(Self::SCALING_GROUP_TAGS, &self.scaling_group_tags);
    }

    fn diff(&self, live: &Self, last_applied: &LastApplied) -> Vec<FieldChange> {
        let mut changes = Fields::of(self).diff(&Fields::of(live), last_applied);
        self.sizes.add_strays(live.sizes.scale, &mut changes);
        // EKS may report the template's instance type as the group's own.
        changes.retain(|change| !(change.is("instanceTypes") && self.instance_types.is_empty()));
        // And it may report none where neither names one, and it launches its own default.
        if live.instance_types.is_empty()
            && self.instance_types == ["t3.medium"]
            && self.template == live.template
        {
            changes.retain(|change| !change.is("instanceTypes"));
        }
        if live.scaling_group_tags.is_none() {
            changes.retain(|change| !change.is(Self::SCALING_GROUP_TAGS));
        }
        changes
    }

    fn predict(&self) -> GroupOutput {
        GroupOutput {
            arn: unknown(),
            auto_scaling_group: unknown(),
        }
    }

    fn usual(&self) -> Usual {
        Usual::seconds(111, 0, 326).with_deadline(Duration::from_hours(2))
    }

    fn hazards(&self, after: Option<&Self>, changes: &[FieldChange]) -> Vec<Hazard> {
        let replaces = |change: &FieldChange| change.effect == Effect::Replace;
        let evicts = |change: &FieldChange| {
            let has = |taints: &Value| {
                taints
                    .items()
                    .iter()
                    .any(|one| one["effect"] == "NO_EXECUTE")
            };
            change.is("taints") && has(&change.after)
        };
        let (risk, fate) = if after.is_none() {
            (Risk::Outage, "are terminated")
        } else if after.is_some_and(|next| next.sizes.stops(&self.sizes, changes)) {
            (Risk::Outage, Sizes::STOPPED)
        } else if changes.iter().any(replaces) {
            (Risk::NodeRoll, "are drained once a new group takes over")
        } else if changes.iter().any(evicts) {
            (
                Risk::Outage,
                "evict at once each pod that does not tolerate the new taint",
            )
        } else if changes.iter().any(Self::rolls)
            && after.is_some_and(|next| next.update_strategy == UpdateStrategy::Minimal.api())
        {
            (
                Risk::NodeRoll,
                "are drained and terminated before their replacements start",
            )
        } else if changes.iter().any(Self::rolls) {
            (Risk::NodeRoll, "are drained and replaced in turn")
        } else {
            return Vec::new();
        };
        self.sizes.hazards(risk, fate)
    }
}

impl Registered for NodeGroup {
    const SECTION: Section = Section::Compute;

    fn permissions(policy: &mut Policy<'_>) {
        policy.read_eks("DescribeNodegroup ListNodegroups");
        // A cluster cannot go before its groups, whoever made them.
        policy.write_eks("DeleteNodegroup");
        if (policy.config.node_groups.values()).any(|group| group.is_managed()) {
            policy.write_eks("CreateNodegroup UpdateNodegroupConfig UpdateNodegroupVersion");
            // A teardown removes the hook with which EKS drains each node.
            policy.write_tagged("autoscaling", "DeleteLifecycleHook", "eks:cluster-name");
            let tagging = "CreateOrUpdateTags DeleteTags";
            policy.write_tagged("autoscaling", tagging, "eks:cluster-name");
            // `sleep` pauses schedules, and `wake` ends a node that is not in its volume's zone.
            let sleeping = "ResumeProcesses SuspendProcesses TerminateInstanceInAutoScalingGroup";
            policy.write_tagged("autoscaling", sleeping, "eks:cluster-name");
            policy.service_linked_role("autoscaling");
            policy.service_linked_role("eks-nodegroup");
        }
    }
}
