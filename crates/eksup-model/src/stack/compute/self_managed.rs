use eksup_config::{self as config, MixedInstances};
use eksup_engine::{Input, Ref};

use super::{Group, NodeAccess, autoscaling, ids_of, shape, signed, template};
use crate::facts::ownership::cluster_tag;
use crate::kinds::compute::{
    AutoScalingGroup, Distribution, Launch, LifecycleHook, Refresh, Requirements, WarmPool,
};
use crate::kinds::eks::AccessEntry;
use crate::names;
use crate::stack::Blueprint;
use crate::stack::roles::instance_profile;

const NAME_LIMIT: usize = 255;

pub(super) fn build(
    out: &mut Blueprint,
    group: &Group<'_>,
    access: &mut NodeAccess,
) -> Ref<AutoScalingGroup> {
    let inputs = group.inputs;
    let scaling = &group.config.auto_scaling;
    let role = group.role(out);
    let profile = match &scaling.instance_profile {
        Some(arn) => Some(Input::fixed(arn.clone())),
        None if group.config.launch_template.is_some() => None,
        None => Some(instance_profile(inputs, out, group.key, &role)),
    };
    let template = template::build(out, group, profile);
    let subnets = ids_of(&group.subnets);
    let mut needs = group.needs();
    needs.push(match group.config.is_windows() {
        true => access.add_of_type(out, group.context, &role, AccessEntry::WINDOWS_NODE),
        false => access.add(out, group.context, &role),
    });

    let shape = shape::of(inputs.config, group);
    let mut tags = autoscaling::tags(group, &shape);
    tags.extend(group.tags());
    // The cloud controller finds a node's instance by this tag.
    let owner = cluster_tag(inputs.env.cluster_name());
    tags.insert(owner, "owned".to_owned());
    let mut termination_policies = scaling.termination_policies.clone();
    if termination_policies.is_empty() {
        termination_policies.push("Default".to_owned());
    }
    let hooks = scaling.lifecycle_hooks.iter();
    let draft = AutoScalingGroup {
        name: names::unique(&[&inputs.env.name, group.key], NAME_LIMIT),
        subnets: Vec::new(),
        launch: launch(group),
        sizes: group.sizing.sizes.clone(),
        start: group.sizing.scale,
        shape,
        capacity_rebalance: scaling.capacity_rebalance,
        health_check_type: scaling.health_check_type.api().to_owned(),
        health_check_grace_period: signed(scaling.health_check_grace_period.0),
        termination_policies,
        max_instance_lifetime: signed(scaling.max_instance_lifetime.unwrap_or_default().0),
        target_groups: scaling.target_groups.clone(),
        suspended_processes: scaling.suspended_processes.clone(),
        metrics: scaling.metrics.clone(),
        lifecycle_hooks: hooks.map(|(name, one)| (name.clone(), hook(one))).collect(),
        warm_pool: scaling.warm_pool.as_ref().map(|pool| WarmPool {
            min_size: signed(pool.min),
            max_prepared_capacity: pool.max_prepared_capacity.map(signed),
            state: pool.state.api().to_owned(),
            reuse_on_scale_in: pool.reuse_on_scale_in,
        }),
        refresh: Refresh {
            min_healthy_percentage: signed(scaling.refresh.min_healthy_percentage),
            instance_warmup: scaling.refresh.instance_warmup.map(|time| signed(time.0)),
            force: scaling.refresh.force,
        },
        roll: None,
        tags,
    };
    out.graph.add(group.key, move |r| {
        r.after(&needs);
        let mut wanted = draft.clone();
        wanted.subnets = subnets.get(r);
        wanted.launch.template = template.get(r);
        wanted
    })
}

fn launch(group: &Group<'_>) -> Launch {
    let scaling = &group.config.auto_scaling;
    // Only a mixed policy can supply the type that an existing template leaves out.
    let lacks_type = group
        .existing_template
        .is_some_and(|template| template.instance_type.is_none());
    let Some(mix) = scaling
        .mixed_instances
        .clone()
        .or(lacks_type.then(MixedInstances::default))
    else {
        return Launch::default();
    };
    Launch {
        distribution: Some(Distribution {
            on_demand_base_capacity: signed(mix.on_demand_base_capacity),
            on_demand_percentage: signed(mix.on_demand_percentage),
            spot_allocation_strategy: mix.spot_allocation_strategy.api().to_owned(),
        }),
        instance_types: group
            .types
            .iter()
            .map(|(name, _)| (*name).to_owned())
            .collect(),
        requirements: scaling
            .instance_requirements
            .as_ref()
            .map(|wanted| requirements(group, wanted)),
        ..Launch::default()
    }
}

/// A change rolls the nodes, so a group that can launch without the implied kinds of type stays so.
fn requirements(group: &Group<'_>, wanted: &config::InstanceRequirements) -> Requirements {
    let (wanted, facts) = (Requirements::of(wanted), &group.inputs.facts.compute);
    let is_ordinary = |name: &String| {
        (facts.instance_types.get(name)).is_none_or(|one| !one.is_burstable && !one.is_bare_metal)
    };
    let architecture = group.ami.ami_type.architecture();
    let can_launch = (facts.matches.get(group.key))
        .is_none_or(|matches| matches.of(architecture).iter().any(is_ordinary));
    let live = group.inputs.inventory.get::<AutoScalingGroup>(group.key);
    live.and_then(|live| live.spec.launch.requirements)
        .filter(|live| can_launch && *live == wanted.clone().as_written())
        .unwrap_or(wanted)
}

fn hook(hook: &config::LifecycleHook) -> LifecycleHook {
    LifecycleHook {
        transition: hook.transition.api().to_owned(),
        heartbeat_timeout: signed(hook.heartbeat_timeout.0),
        default_result: hook.default_result.api().to_owned(),
        notification_target_arn: hook.notification_target.clone(),
        role_arn: hook.notification_role.clone(),
        notification_metadata: hook
            .notification_metadata
            .clone()
            .filter(|text| !text.is_empty()),
    }
}
