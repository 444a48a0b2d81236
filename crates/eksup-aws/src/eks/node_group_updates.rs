//! The two updates of a managed group: of its settings, and of what its nodes boot.

use aws_sdk_eks::types as sdk;
use eksup_engine::{Changes, Class, FieldChange, Live, Result, Step};
use eksup_model::kinds::compute::{NodeGroup, NodeTaint, Scale, Unavailable};
use eksup_model::tags::TagEdits;

use super::{IN_USE, UpdateTarget, tag_map};
use crate::Aws;
use crate::error::OrFault;

impl Aws {
    pub(super) async fn reconfigure_node_group(
        &self,
        live: &Live<NodeGroup>,
        wanted: &NodeGroup,
        changes: &[FieldChange],
        step: &Step,
    ) -> Result<()> {
        if changes.iter().all(|change| {
            change.is("tags")
                || change.is(NodeGroup::SCALING_GROUP_TAGS)
                || NodeGroup::rolls(change)
        }) {
            return Ok(());
        }
        let changed = |paths: &[&str]| paths.iter().any(|path| changes.touch(path));
        let found = live.spec.sizes.scale;
        let scale = wanted.sizes.applied(found, changes);
        // A size that does not change is left out, so that an autoscaler's latest word stands.
        let scaling = sdk::NodegroupScalingConfig::builder()
            .min_size(scale.min)
            .max_size(scale.max.max(1))
            .set_desired_size(Some(scale.desired).filter(|desired| *desired != found.desired));
        let labels = TagEdits::of("labels", changes);
        let labels = sdk::UpdateLabelsPayload::builder()
            .set_add_or_update_labels(tag_map(&labels.set))
            .set_remove_labels(Some(labels.remove).filter(|keys| !keys.is_empty()));
        let request = self
            .eks()
            .update_nodegroup_config()
            .cluster_name(self.cluster())
            .nodegroup_name(&live.id)
            .set_scaling_config(changed(&["min", "desired", "max"]).then(|| scaling.build()))
            .set_labels(changed(&["labels"]).then(|| labels.build()))
            .set_taints(changed(&["taints"]).then(|| taint_edits(&live.spec, wanted, changes)))
            .set_update_config(changed(&["update"]).then(|| update_config(wanted)))
            .set_node_repair_config(changed(&["nodeRepair"]).then(|| node_repair(wanted)));
        let reply = request.send().await.blocked_on(IN_USE)?;
        self.await_update(
            reply.update,
            UpdateTarget::NodeGroup(&live.id),
            "the update",
            step,
        )
        .await
    }

    /// Waits for any earlier update, and for its own. That the group has these sizes is success.
    pub(crate) async fn resize_node_group(
        &self,
        name: &str,
        scale: Scale,
        step: &Step,
    ) -> Result<()> {
        let scaling = sdk::NodegroupScalingConfig::builder()
            .min_size(scale.min)
            .desired_size(scale.desired)
            .max_size(scale.max.max(1));
        let request = self
            .eks()
            .update_nodegroup_config()
            .cluster_name(self.cluster())
            .nodegroup_name(name)
            .scaling_config(scaling.build());
        let send = || async { request.clone().send().await.blocked_on(IN_USE) };
        match step.retry(send).await {
            Ok(reply) => {
                let target = UpdateTarget::NodeGroup(name);
                self.await_update(reply.update, target, "the resizing", step)
                    .await
            }
            Err(fault) if fault.message.contains("No changes needed") => Ok(()),
            Err(fault) => Err(fault),
        }
    }

    pub(super) async fn roll_node_group(
        &self,
        live: &Live<NodeGroup>,
        wanted: &NodeGroup,
        step: &Step,
    ) -> Result<()> {
        // Unless it is told a release, EKS takes the newest.
        let kept = live
            .spec
            .release_version
            .clone()
            .filter(|_| wanted.version.is_some() && wanted.version == live.spec.version);
        let request = self
            .eks()
            .update_nodegroup_version()
            .cluster_name(self.cluster())
            .nodegroup_name(&live.id)
            .set_version(wanted.version.clone())
            .set_release_version(wanted.release_version.clone().or(kept))
            .set_launch_template(launch_template(wanted))
            .force(wanted.force);
        let reply = request.send().await.blocked_on(IN_USE);
        let reply = reply.class_on_text(
            Class::Lagging,
            "InvalidParameterException",
            &["could not be found", "does not exist"],
        )?;
        let rolled = self.await_update(
            reply.update,
            UpdateTarget::NodeGroup(&live.id),
            "the replacement of its nodes",
            step,
        );
        rolled.await.map_err(|fault| {
            if fault.has_code(&["PodEvictionFailure"]) {
                fault.with_hint("relax the disruption budget that blocks the drain, or set the group's `update.force`")
            } else {
                fault
            }
        })
    }
}

pub(super) fn launch_template(group: &NodeGroup) -> Option<sdk::LaunchTemplateSpecification> {
    (!group.template.id.is_empty()).then(|| {
        sdk::LaunchTemplateSpecification::builder()
            .id(&group.template.id)
            .version(&group.template.version)
            .build()
    })
}

pub(super) fn node_repair(group: &NodeGroup) -> sdk::NodeRepairConfig {
    sdk::NodeRepairConfig::builder()
        .enabled(group.node_repair)
        .build()
}

pub(super) fn update_config(group: &NodeGroup) -> sdk::NodegroupUpdateConfig {
    let config = sdk::NodegroupUpdateConfig::builder()
        .update_strategy(group.update_strategy.as_str().into());
    match group.max_unavailable {
        Unavailable::Nodes(nodes) => config.max_unavailable(nodes).build(),
        Unavailable::Percent(share) => config.max_unavailable_percentage(share).build(),
    }
}

/// `None` if there are none.
pub(super) fn taints<'a>(
    taints: impl Iterator<Item = (&'a str, &'a NodeTaint)>,
) -> Option<Vec<sdk::Taint>> {
    let each = taints.map(|(key, taint)| {
        sdk::Taint::builder()
            .key(key)
            .set_value(taint.value.clone())
            .effect(taint.effect.as_str().into())
            .build()
    });
    Some(each.collect::<Vec<_>>()).filter(|all| !all.is_empty())
}

/// EKS tells taints apart by key and effect together, so a new effect also removes the old one.
fn taint_edits(
    live: &NodeGroup,
    wanted: &NodeGroup,
    changes: &[FieldChange],
) -> sdk::UpdateTaintsPayload {
    fn at<'a>(
        group: &'a NodeGroup,
        key: &'a str,
    ) -> impl Iterator<Item = (&'a str, &'a NodeTaint)> {
        group
            .taints
            .get(key)
            .into_iter()
            .flatten()
            .map(move |taint| (key, taint))
    }
    let keys = || changes.iter().filter_map(|change| change.key_in("taints"));
    let gone = keys()
        .flat_map(|key| at(live, key))
        .filter(|(key, old)| at(wanted, key).all(|(_, new)| new.effect != old.effect));
    sdk::UpdateTaintsPayload::builder()
        .set_add_or_update_taints(taints(keys().flat_map(|key| at(wanted, key))))
        .set_remove_taints(taints(gone))
        .build()
}
