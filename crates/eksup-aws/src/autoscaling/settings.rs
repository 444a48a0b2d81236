//! The settings of a group that change without replacing its instances.

use std::collections::BTreeMap;

use aws_sdk_autoscaling::types as sdk;
use eksup_engine::{Changes, Class, FieldChange, Result};
use eksup_model::Tags;
use eksup_model::kinds::compute::{AutoScalingGroup, LifecycleHook, WarmPool};
use eksup_model::tags::{AUTOSCALE, NODE_TEMPLATE, TagEdits};

use super::{REFUSED, lagging, unless_gone};
use crate::Aws;
use crate::error::OrFault;

/// The fields that UpdateAutoScalingGroup changes.
const BASIC: [&str; 9] = [
    "min",
    "desired",
    "max",
    "subnets",
    "capacityRebalance",
    "healthCheckType",
    "healthCheckGracePeriod",
    "terminationPolicies",
    "maxInstanceLifetime",
];

impl Aws {
    pub async fn apply_settings(
        &self,
        live: &AutoScalingGroup,
        wanted: &AutoScalingGroup,
        changes: &[FieldChange],
    ) -> Result<()> {
        if changes.touch("targetGroups") {
            self.set_target_groups(live, wanted).await?;
        }
        if BASIC.into_iter().any(|path| changes.touch(path)) {
            self.set_basics(live, wanted, changes).await?;
        }
        if changes.touch("suspendedProcesses") {
            self.set_suspended(live, wanted).await?;
        }
        if changes.touch("metrics") {
            self.set_metrics(live, wanted).await?;
        }
        for name in changes
            .iter()
            .filter_map(|change| change.key_in("lifecycleHooks"))
        {
            self.set_hook(wanted, name).await?;
        }
        if changes.touch("warmPool") {
            self.set_warm_pool(wanted).await?;
        }
        self.retag_scaling_group(&wanted.name, TagEdits::of("tags", changes))
            .await
    }

    async fn set_basics(
        &self,
        live: &AutoScalingGroup,
        wanted: &AutoScalingGroup,
        changes: &[FieldChange],
    ) -> Result<()> {
        let scale = wanted.sizes.applied(live.sizes.scale, changes);
        let request = self
            .autoscaling()
            .update_auto_scaling_group()
            .auto_scaling_group_name(&wanted.name)
            .min_size(scale.min)
            .max_size(scale.max)
            .set_desired_capacity(
                Some(scale.desired).filter(|desired| *desired != live.sizes.scale.desired),
            )
            .vpc_zone_identifier(wanted.subnets.join(","))
            .capacity_rebalance(wanted.capacity_rebalance)
            .health_check_type(&wanted.health_check_type)
            .health_check_grace_period(wanted.health_check_grace_period)
            .set_termination_policies(Some(wanted.termination_policies.clone()))
            .max_instance_lifetime(wanted.max_instance_lifetime);
        lagging(request.send().await).map(drop)
    }

    async fn set_target_groups(
        &self,
        live: &AutoScalingGroup,
        wanted: &AutoScalingGroup,
    ) -> Result<()> {
        // Each call takes at most ten.
        for arns in missing(&wanted.target_groups, &live.target_groups).chunks(10) {
            let request = self
                .autoscaling()
                .attach_load_balancer_target_groups()
                .auto_scaling_group_name(&wanted.name);
            request
                .set_target_group_arns(Some(arns.to_vec()))
                .send()
                .await
                .or_fault()?;
        }
        for arns in missing(&live.target_groups, &wanted.target_groups).chunks(10) {
            let request = self
                .autoscaling()
                .detach_load_balancer_target_groups()
                .auto_scaling_group_name(&wanted.name);
            request
                .set_target_group_arns(Some(arns.to_vec()))
                .send()
                .await
                .or_fault()?;
        }
        Ok(())
    }

    pub async fn set_suspended(
        &self,
        live: &AutoScalingGroup,
        wanted: &AutoScalingGroup,
    ) -> Result<()> {
        let surplus = missing(&live.suspended_processes, &wanted.suspended_processes);
        self.resume_processes(&wanted.name, &surplus).await?;
        let lacking = missing(&wanted.suspended_processes, &live.suspended_processes);
        self.suspend_processes(&wanted.name, &lacking).await
    }

    /// To these calls, an empty list means all.
    async fn set_metrics(&self, live: &AutoScalingGroup, wanted: &AutoScalingGroup) -> Result<()> {
        let surplus = missing(&live.metrics, &wanted.metrics);
        if !surplus.is_empty() {
            let request = self
                .autoscaling()
                .disable_metrics_collection()
                .auto_scaling_group_name(&wanted.name);
            lagging(request.set_metrics(Some(surplus)).send().await)?;
        }
        let lacking = missing(&wanted.metrics, &live.metrics);
        if !lacking.is_empty() {
            let request = self
                .autoscaling()
                .enable_metrics_collection()
                .auto_scaling_group_name(&wanted.name);
            lagging(
                request
                    .granularity("1Minute")
                    .set_metrics(Some(lacking))
                    .send()
                    .await,
            )?;
        }
        Ok(())
    }

    pub(super) async fn hooks(&self, group: &str) -> Result<BTreeMap<String, LifecycleHook>> {
        let request = self
            .autoscaling()
            .describe_lifecycle_hooks()
            .auto_scaling_group_name(group);
        let found =
            unless_gone(request.send().await.or_fault())?.and_then(|reply| reply.lifecycle_hooks);
        let named = |hook: sdk::LifecycleHook| {
            let own = LifecycleHook {
                transition: hook.lifecycle_transition.unwrap_or_default(),
                heartbeat_timeout: hook.heartbeat_timeout.unwrap_or_default(),
                default_result: hook.default_result.unwrap_or_default(),
                notification_target_arn: hook.notification_target_arn.filter(|arn| !arn.is_empty()),
                role_arn: hook.role_arn,
                notification_metadata: hook.notification_metadata,
            };
            Some((hook.lifecycle_hook_name?, own))
        };
        Ok(found.into_iter().flatten().filter_map(named).collect())
    }

    /// A put keeps whatever it leaves out, so the old hook goes first.
    async fn set_hook(&self, group: &AutoScalingGroup, name: &str) -> Result<()> {
        self.delete_hook(&group.name, name).await?;
        let Some(hook) = group.lifecycle_hooks.get(name) else {
            return Ok(());
        };
        let request = self
            .autoscaling()
            .put_lifecycle_hook()
            .auto_scaling_group_name(&group.name)
            .lifecycle_hook_name(name)
            .lifecycle_transition(&hook.transition)
            .heartbeat_timeout(hook.heartbeat_timeout)
            .default_result(&hook.default_result)
            .set_notification_target_arn(hook.notification_target_arn.clone())
            .set_role_arn(hook.role_arn.clone())
            .set_notification_metadata(hook.notification_metadata.clone());
        lagging(request.send().await).map(drop)
    }

    pub(crate) async fn delete_hook(&self, group: &str, name: &str) -> Result<()> {
        let request = self
            .autoscaling()
            .delete_lifecycle_hook()
            .auto_scaling_group_name(group)
            .lifecycle_hook_name(name);
        unless_gone(request.send().await.or_fault()).map(drop)
    }

    pub async fn set_warm_pool(&self, group: &AutoScalingGroup) -> Result<()> {
        self.replace_warm_pool(&group.name, group.warm_pool.as_ref())
            .await
    }

    pub async fn replace_warm_pool(&self, name: &str, pool: Option<&WarmPool>) -> Result<()> {
        let Some(pool) = pool else {
            let request = self
                .autoscaling()
                .delete_warm_pool()
                .auto_scaling_group_name(name)
                .force_delete(true);
            return unless_gone(request.send().await.blocked_on(super::BUSY)).map(drop);
        };
        let request = self
            .autoscaling()
            .put_warm_pool()
            .auto_scaling_group_name(name)
            .min_size(pool.min_size)
            // -1 clears a limit that was set before.
            .max_group_prepared_capacity(pool.max_prepared_capacity.unwrap_or(-1))
            .pool_state(pool.state.as_str().into())
            .instance_reuse_policy(
                sdk::InstanceReusePolicy::builder()
                    .reuse_on_scale_in(pool.reuse_on_scale_in)
                    .build(),
            );
        let reply = request.send().await.class_on_text(
            Class::Blocked,
            REFUSED,
            &["being deleted", "PendingDelete"],
        );
        lagging(reply).map(drop)
    }

    pub(crate) async fn retag_scaling_group(&self, name: &str, edits: TagEdits) -> Result<()> {
        if !edits.remove.is_empty() {
            let keys = edits
                .remove
                .iter()
                .map(|key| tag(name, key).build())
                .collect();
            lagging(
                self.autoscaling()
                    .delete_tags()
                    .set_tags(Some(keys))
                    .send()
                    .await
                    .or_fault(),
            )?;
        }
        if !edits.set.is_empty() {
            let request = self
                .autoscaling()
                .create_or_update_tags()
                .set_tags(Some(tags_to_sdk(name, &edits.set)));
            lagging(request.send().await)?;
        }
        Ok(())
    }
}

/// The items of `all` that `some` lacks.
fn missing(all: &[String], some: &[String]) -> Vec<String> {
    all.iter()
        .filter(|item| !some.contains(item))
        .cloned()
        .collect()
}

pub(super) fn tag(group: &str, key: &str) -> sdk::builders::TagBuilder {
    sdk::Tag::builder()
        .resource_type("auto-scaling-group")
        .resource_id(group)
        .key(key)
}

pub(super) fn tags_to_sdk(group: &str, tags: &Tags) -> Vec<sdk::Tag> {
    tags.iter()
        .map(|(key, value)| {
            // The autoscaler reads these from the group, and an instance has room for few.
            let is_for_group = key == AUTOSCALE || key.starts_with(NODE_TEMPLATE);
            tag(group, key)
                .value(value)
                .propagate_at_launch(!is_for_group)
                .build()
        })
        .collect()
}

pub(super) fn hook_specification(
    (name, hook): (&String, &LifecycleHook),
) -> sdk::LifecycleHookSpecification {
    sdk::LifecycleHookSpecification::builder()
        .lifecycle_hook_name(name)
        .set_notification_target_arn(hook.notification_target_arn.clone())
        .set_role_arn(hook.role_arn.clone())
        .set_notification_metadata(hook.notification_metadata.clone())
        .lifecycle_transition(&hook.transition)
        .heartbeat_timeout(hook.heartbeat_timeout)
        .default_result(&hook.default_result)
        .build()
}

pub(super) fn warm_pool_of(group: &sdk::AutoScalingGroup) -> Option<WarmPool> {
    // A pool has a status only while it is being deleted.
    let pool = group
        .warm_pool_configuration()
        .filter(|pool| pool.status.is_none())?;
    Some(WarmPool {
        min_size: pool.min_size.unwrap_or_default(),
        max_prepared_capacity: pool.max_group_prepared_capacity.filter(|most| *most >= 0),
        state: pool
            .pool_state()
            .map(ToString::to_string)
            .unwrap_or_default(),
        reuse_on_scale_in: pool
            .instance_reuse_policy()
            .and_then(|policy| policy.reuse_on_scale_in)
            == Some(true),
    })
}
