//! The tags of a managed group's Auto Scaling group, to which EKS passes none of the group's own.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;

use eksup_engine::{Class, FieldChange, Live, Pass, Purpose, Result, Status, Step};
use eksup_model::Tags;
use eksup_model::kinds::compute::NodeGroup;
use eksup_model::tags::{AUTOSCALE, TagEdits};

use crate::Aws;
use crate::autoscaling::tags_of;

/// By the name of each Auto Scaling group that EKS made for the cluster.
struct ScalingGroupTags(BTreeMap<String, Tags>);

impl Aws {
    /// Fills them in. A group with neither the user's tags nor `autoscale` has none, and costs no call.
    pub(super) async fn read_scaling_group_tags(
        &self,
        group: &mut Live<NodeGroup>,
        pass: &Pass,
    ) -> Result<()> {
        let has_any = !group.spec.user_tags().is_empty() || group.spec.tags.contains_key(AUTOSCALE);
        if !has_any || pass.purpose() == Purpose::Teardown {
            return Ok(());
        }
        let all = pass.once(async {
            let groups = self.scaling_groups("tag:eks:cluster-name", self.cluster());
            let groups = groups.await?;
            let named = groups
                .iter()
                .filter_map(|one| Some((one.auto_scaling_group_name.clone()?, tags_of(one))));
            Ok(ScalingGroupTags(named.collect()))
        });
        let all = all.await?;
        let found = all.0.get(&group.output.auto_scaling_group);
        group.spec.scaling_group_tags = Some(found.cloned().unwrap_or_default());
        Ok(())
    }

    /// The same during a run, which polls a busy group and compares nothing until it is done.
    pub(super) async fn reread_scaling_group_tags(
        &self,
        group: &mut Live<NodeGroup>,
        step: &Step,
    ) -> Result<()> {
        if self.is_denied_group_tags.load(Ordering::Relaxed) {
            group.spec.scaling_group_tags = None;
        } else if matches!(group.status, Status::Ready | Status::Broken(_)) {
            self.read_scaling_group_tags(group, &step.pass()).await?;
        }
        Ok(())
    }

    /// An older policy lacks these writes. The run then goes on, and the tags remain as drift.
    pub(super) async fn tag_scaling_group(
        &self,
        group: &Live<NodeGroup>,
        changes: &[FieldChange],
        step: &Step,
    ) -> Result<()> {
        let edits = TagEdits::of(NodeGroup::SCALING_GROUP_TAGS, changes);
        let name = &group.output.auto_scaling_group;
        // No older policy has a file with `autoscale`, and without its tag the group would not scale.
        let is_optional = !edits.set.contains_key(AUTOSCALE);
        match self.retag_scaling_group(name, edits).await {
            Err(fault) if fault.class == Class::Denied && is_optional => {
                self.is_denied_group_tags.store(true, Ordering::Relaxed);
                step.notice(format!(
                    "the tags of its Auto Scaling group, {name}, stay as they are: allow \
                     autoscaling:CreateOrUpdateTags and autoscaling:DeleteTags, as `eksup policy` does"
                ));
                Ok(())
            }
            other => other,
        }
    }
}
