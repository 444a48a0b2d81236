//! Self-managed groups. Only those that eksup once made have the name that it looks for.

use eksup_config::import::Draft;
use eksup_engine::{Address, Kind};
use serde_json::{Value, json};

use super::compute::{lost, schedules, template};
use super::network::Subnets;
use super::{EXTERNAL_NODES, Group, LiveCluster};
use crate::kinds::compute::{AutoScalingGroup, Requirements};
use crate::{names, tags};

const NAME_LIMIT: usize = 255;

pub(super) fn describe(draft: &mut Draft, live: &LiveCluster, name: &str, subnets: &Subnets) {
    for group in &live.scaling_groups {
        let key = key_of(group, name).filter(|key| draft.get(&["nodeGroups", key]).is_none());
        match key.zip(group.profile_role.as_ref()) {
            Some((key, role)) if lost(&group.live.status).is_none() => {
                draft.set(&["nodeGroups", &key], node_group(group, role, subnets));
            }
            _ => {
                draft.note(
                    format!("self-managed group {}", group.live.id),
                    "eksup adopts only managed groups and its own; this one keeps running, and upgrades pass over it",
                );
                draft.set(EXTERNAL_NODES, true);
            }
        }
    }
}

/// Its key in the environment `name`, which its template still gives each instance as a tag.
pub(super) fn key_of(group: &Group<AutoScalingGroup>, name: &str) -> Option<String> {
    let template = group.template.as_ref()?;
    let address = Address::parse(template.launch_tags.get("instance")?.get(tags::ADDRESS)?)?;
    // With an existing template the file cannot say that a self-managed group runs Windows.
    let is_windows =
        (template.user_data.as_ref()).is_some_and(|text| text.contains("<powershell>"));
    let is_derived = address.kind() == AutoScalingGroup::NAME
        && group.live.id == names::unique(&[name, address.key()], NAME_LIMIT);
    (is_derived && !is_windows).then(|| address.key().to_owned())
}

fn node_group(group: &Group<AutoScalingGroup>, role: &str, subnets: &Subnets) -> Value {
    let spec = &group.live.spec;
    let launch = &spec.launch;
    let hooks = spec.lifecycle_hooks.iter().map(|(name, hook)| {
        let mut settings = json!(hook);
        let is_launching = hook.transition.ends_with("LAUNCHING");
        settings["transition"] = if is_launching {
            "launching"
        } else {
            "terminating"
        }
        .into();
        (name.clone(), settings)
    });
    json!({
        "type": "selfManaged",
        "min": spec.sizes.scale.min,
        "desired": spec.sizes.scale.desired,
        "max": spec.sizes.scale.max,
        "instanceTypes": Some(&launch.instance_types).filter(|types| !types.is_empty()),
        "subnets": subnets.choice(&spec.subnets),
        "role": {"arn": role},
        "schedules": schedules(&group.schedules),
        "launchTemplate": template(&launch.template),
        "autoScaling": {
            "mixedInstances": launch.distribution,
            "instanceRequirements": launch.requirements.as_ref().map(requirements),
            "capacityRebalance": spec.capacity_rebalance,
            "warmPool": spec.warm_pool,
            "lifecycleHooks": Value::Object(hooks.collect()),
            "targetGroups": spec.target_groups,
            "healthCheckType": spec.health_check_type,
            "healthCheckGracePeriod": spec.health_check_grace_period,
            "terminationPolicies": Some(&spec.termination_policies).filter(|all| **all != ["Default"]),
            "suspendedProcesses": spec.suspended_processes,
            "maxInstanceLifetime": Some(spec.max_instance_lifetime).filter(|age| *age > 0),
            "metrics": spec.metrics,
        },
    })
}

fn requirements(found: &Requirements) -> Value {
    let range = |(min, max): (i32, Option<i32>)| format!("{min}-{}", max.unwrap_or(min));
    let listed = |all: &std::collections::BTreeSet<String>| (!all.is_empty()).then(|| json!(all));
    json!({
        "vcpus": range(found.vcpus),
        "memoryMiB": range(found.memory_mib),
        "cpuManufacturers": listed(&found.cpu_manufacturers),
        "allowedInstanceTypes": listed(&found.allowed_instance_types),
        "excludedInstanceTypes": listed(&found.excluded_instance_types),
    })
}
