use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use aws_sdk_autoscaling::types as sdk;
use eksup_engine::{FieldChange, Live, Pass, Provider, Removal, Result, Status, Step};
use eksup_model::kinds::compute::{AutoScalingGroup, GroupOutput, Refresh, RollMark, Scale};
use eksup_model::tags::ENVIRONMENT;
use futures::future::try_join_all;

use super::roll::scale_of;
use super::settings::{hook_specification, tags_to_sdk, warm_pool_of};
use super::{BUSY, in_service, lagging, launch, subnets_of, tags_of, unless_gone};
use crate::Aws;
use crate::adoption::marking;
use crate::error::OrFault;
use crate::values::text;

/// How long instances may fail to launch before a run gives up. Capacity can come back.
const LAUNCH_PATIENCE: Duration = Duration::from_mins(10);

/// The environment's groups, without what takes a call for each.
pub(super) struct Groups(pub Vec<(String, sdk::AutoScalingGroup)>);

#[async_trait]
impl Provider<AutoScalingGroup> for Aws {
    async fn list(&self, pass: &Pass) -> Result<Vec<Live<AutoScalingGroup>>> {
        let groups = self.own_scaling_groups(pass).await?;
        try_join_all(groups.0.iter().map(|(key, group)| self.in_full(key, group))).await
    }

    async fn read(
        &self,
        live: &Live<AutoScalingGroup>,
        step: &Step,
    ) -> Result<Option<Live<AutoScalingGroup>>> {
        let Some(group) = self.scaling_group(&live.id).await? else {
            return Ok(None);
        };
        let mut found = self.in_full(&live.key, &group).await?;
        if matches!(found.status, Status::Settling(_))
            && let Some(failure) = self.launch_failure(&live.id).await
        {
            let is_hopeless = step.elapsed() > self.pace().scaled(LAUNCH_PATIENCE);
            found.status = if is_hopeless {
                Status::Broken(failure)
            } else {
                Status::Settling(failure)
            };
        }
        Ok(Some(found))
    }

    async fn create(
        &self,
        wanted: &AutoScalingGroup,
        step: &Step,
    ) -> Result<Live<AutoScalingGroup>> {
        let (template, mixed) = launch::to_sdk(&wanted.launch);
        let hooks: Vec<_> = wanted
            .lifecycle_hooks
            .iter()
            .map(hook_specification)
            .collect();
        let Scale { min, desired, max } = wanted.start;
        let request = self
            .autoscaling()
            .create_auto_scaling_group()
            .auto_scaling_group_name(&wanted.name)
            .set_launch_template(template)
            .set_mixed_instances_policy(mixed)
            .min_size(min)
            .desired_capacity(desired)
            .max_size(max)
            .vpc_zone_identifier(wanted.subnets.join(","))
            .capacity_rebalance(wanted.capacity_rebalance)
            .health_check_type(&wanted.health_check_type)
            .health_check_grace_period(wanted.health_check_grace_period)
            .set_termination_policies(Some(wanted.termination_policies.clone()))
            .set_max_instance_lifetime(Some(wanted.max_instance_lifetime).filter(|age| *age > 0))
            .set_target_group_arns(
                Some(wanted.target_groups.clone()).filter(|arns| !arns.is_empty()),
            )
            .set_lifecycle_hook_specification_list(Some(hooks).filter(|hooks| !hooks.is_empty()))
            .set_tags(Some(tags_to_sdk(&wanted.name, &wanted.tags)));
        lagging(request.send().await.exists_on(&["AlreadyExists"]))?;
        Ok(Live {
            key: step.key(),
            id: wanted.name.clone(),
            spec: wanted.clone(),
            output: output(&wanted.name, ""),
            status: Status::Busy("instances to start".to_owned()),
        })
    }

    /// Whatever ends a node takes the cluster too, and is left to the caller.
    async fn update(
        &self,
        live: &Live<AutoScalingGroup>,
        wanted: &AutoScalingGroup,
        changes: &[FieldChange],
        _step: &Step,
    ) -> Result<()> {
        self.apply_settings(&live.spec, wanted, changes).await
    }

    async fn delete(&self, live: &Live<AutoScalingGroup>, _step: &Step) -> Result<Removal> {
        let request = self
            .autoscaling()
            .delete_auto_scaling_group()
            .auto_scaling_group_name(&live.id)
            .force_delete(true);
        let reply = unless_gone(request.send().await.blocked_on(BUSY))?;
        Ok(reply.map_or(Removal::Gone, |_| Removal::Started))
    }

    async fn adoptable(
        &self,
        wanted: &AutoScalingGroup,
        _pass: &Pass,
    ) -> Result<Option<Live<AutoScalingGroup>>> {
        let found = match self.scaling_group(&wanted.name).await? {
            Some(group) => Some(self.in_full("", &group).await?),
            None => None,
        };
        Ok(self.as_taken_back(found, &wanted.tags, |spec| &mut spec.tags))
    }

    async fn adopt(
        &self,
        live: &Live<AutoScalingGroup>,
        wanted: &AutoScalingGroup,
        _step: &Step,
    ) -> Result<()> {
        self.retag_scaling_group(&live.id, marking(&wanted.tags))
            .await
    }

    async fn conflict(&self, wanted: &AutoScalingGroup, _pass: &Pass) -> Result<Option<String>> {
        let found = self.scaling_group(&wanted.name).await?;
        let tags = found.as_ref().map(tags_of);
        let what = format!("the Auto Scaling group {}", wanted.name);
        Ok(self.name_conflict::<AutoScalingGroup>(&what, tags, &wanted.tags))
    }
}

impl Aws {
    pub(super) async fn own_scaling_groups(&self, pass: &Pass) -> Result<Arc<Groups>> {
        pass.once(async {
            let owned = format!("tag:{ENVIRONMENT}");
            let groups = self.scaling_groups(&owned, &self.env.name).await?;
            let keyed = |group| {
                Some((
                    self.env.key_of::<AutoScalingGroup>(&tags_of(&group))?,
                    group,
                ))
            };
            Ok(Groups(groups.into_iter().filter_map(keyed).collect()))
        })
        .await
    }

    pub(crate) async fn in_full(
        &self,
        key: &str,
        group: &sdk::AutoScalingGroup,
    ) -> Result<Live<AutoScalingGroup>> {
        let name = group.auto_scaling_group_name().unwrap_or_default();
        let (lifecycle_hooks, refresh) =
            tokio::try_join!(self.hooks(name), self.running_refresh(name))?;
        let (found, tags) = (scale_of(group), tags_of(group));
        let roll = tags.get(RollMark::TAG).map(|value| RollMark::parse(value));
        let scale = roll.map_or(found, |mark| mark.settled(found));
        let desired = scale.desired;
        let spec = AutoScalingGroup {
            name: name.to_owned(),
            subnets: subnets_of(group),
            launch: launch::from_sdk(group),
            sizes: scale.into(),
            start: scale,
            shape: Default::default(),
            capacity_rebalance: group.capacity_rebalance == Some(true),
            health_check_type: text(group.health_check_type()),
            health_check_grace_period: group.health_check_grace_period.unwrap_or_default(),
            termination_policies: group.termination_policies().to_vec(),
            max_instance_lifetime: group.max_instance_lifetime.unwrap_or_default(),
            target_groups: group.target_group_arns().to_vec(),
            suspended_processes: group
                .suspended_processes()
                .iter()
                .filter_map(|one| one.process_name.clone())
                .collect(),
            metrics: group
                .enabled_metrics()
                .iter()
                .filter_map(|one| one.metric.clone())
                .collect(),
            lifecycle_hooks,
            warm_pool: warm_pool_of(group),
            refresh: Refresh::default(),
            roll,
            tags,
        };
        let running = in_service(group).count();
        // A group has a status only while it is being deleted.
        let status = if group.status.is_some() {
            Status::Deleting
        } else if let Some(progress) = refresh {
            Status::Busy(progress)
        } else if running < usize::try_from(desired).unwrap_or_default() {
            Status::Settling(format!("{running} of {desired} instances are in service"))
        } else {
            Status::Ready
        };
        Ok(Live {
            key: key.to_owned(),
            id: name.to_owned(),
            spec,
            output: output(name, group.auto_scaling_group_arn().unwrap_or_default()),
            status,
        })
    }
}

fn output(name: &str, arn: &str) -> GroupOutput {
    GroupOutput {
        arn: arn.to_owned(),
        auto_scaling_group: name.to_owned(),
    }
}
