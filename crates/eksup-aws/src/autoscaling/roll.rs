//! The calls with which a run replaces and removes a self-managed group's instances.

use aws_sdk_autoscaling::types as sdk;
use eksup_engine::{Class, Fault, Result};
use eksup_model::kinds::compute::{
    Launch, Member, MemberState, Members, RollMark, Scale, TemplateVersion,
};

use super::settings::tag;
use super::{lagging, launch, subnets_of};
use crate::Aws;
use crate::values::text;

impl Aws {
    pub async fn members(&self, group: &str) -> Result<Members> {
        let unseen = || Fault::new(Class::Lagging, format!("{group} is not visible"));
        let group = self.scaling_group(group).await?.ok_or_else(unseen)?;
        Ok(members_of(&group))
    }

    /// `None` removes the mark.
    pub async fn mark_roll(&self, group: &str, mark: Option<RollMark>) -> Result<()> {
        let (client, tag) = (self.autoscaling(), tag(group, RollMark::TAG));
        let Some(mark) = mark else {
            return lagging(client.delete_tags().tags(tag.build()).send().await).map(drop);
        };
        let tag = tag.value(mark.to_string()).propagate_at_launch(false);
        let request = client.create_or_update_tags().tags(tag.build());
        lagging(request.send().await).map(drop)
    }

    pub async fn resize_group(&self, group: &str, scale: Scale) -> Result<()> {
        let request = self
            .autoscaling()
            .update_auto_scaling_group()
            .auto_scaling_group_name(group)
            .min_size(scale.min)
            .desired_capacity(scale.desired)
            .max_size(scale.max);
        lagging(request.send().await).map(drop)
    }

    /// The instances that run stay as they are.
    pub async fn set_launch(&self, group: &str, wanted: &Launch) -> Result<()> {
        let (template, mixed) = launch::to_sdk(wanted);
        let request = self
            .autoscaling()
            .update_auto_scaling_group()
            .auto_scaling_group_name(group)
            .set_launch_template(template)
            .set_mixed_instances_policy(mixed);
        lagging(request.send().await).map(drop)
    }

    /// Unless the group `shrinks`, it launches another. Safe to repeat.
    pub async fn terminate_member(&self, group: &str, id: &str, shrinks: bool) -> Result<()> {
        let members = self.members(group).await?;
        if !members.counted().any(|member| member.id == id) {
            return Ok(());
        }
        // A blind retry could lower the size twice.
        let request = self
            .autoscaling_once()
            .terminate_instance_in_auto_scaling_group()
            .instance_id(id)
            .should_decrement_desired_capacity(shrinks);
        lagging(request.send().await).map(drop)
    }
}

pub(super) fn members_of(group: &sdk::AutoScalingGroup) -> Members {
    Members {
        scale: scale_of(group),
        subnets: subnets_of(group),
        zones: group.availability_zones().to_vec(),
        has_warm_pool: group.warm_pool_configuration.is_some(),
        all: group.instances().iter().map(member).collect(),
    }
}

pub(super) fn scale_of(group: &sdk::AutoScalingGroup) -> Scale {
    Scale {
        min: group.min_size.unwrap_or_default(),
        desired: group.desired_capacity.unwrap_or_default(),
        max: group.max_size.unwrap_or_default(),
    }
}

fn member(instance: &sdk::Instance) -> Member {
    let template = instance.launch_template().map(|template| TemplateVersion {
        id: text(template.launch_template_id()),
        version: text(template.version()),
    });
    Member {
        id: text(instance.instance_id()),
        zone: text(instance.availability_zone()),
        template: template.unwrap_or_default(),
        instance_type: text(instance.instance_type()),
        state: match instance
            .lifecycle_state()
            .map_or("", |state| state.as_str())
        {
            "InService" => MemberState::InService,
            "EnteringStandby" | "Standby" => MemberState::Standby,
            state if state.starts_with("Pending") => MemberState::Starting,
            _ => MemberState::Leaving,
        },
        is_protected: instance.protected_from_scale_in == Some(true),
    }
}
