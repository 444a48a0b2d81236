//! Managed node groups and Fargate profiles.

use std::collections::{BTreeMap, BTreeSet};

use eksup_config::import::Draft;
use eksup_engine::Status;
use serde_json::{Value, json};

use super::network::Subnets;
use super::{EXTERNAL_NODES, Group, LiveCluster, first_refused, without};
use crate::kinds::compute::{NodeGroup, Schedule, TemplateVersion, Unavailable};

/// eksctl takes a group with these for its own, which a successor would not be.
const EKSCTL_LABELS: &str = "alpha.eksctl.io/";

pub(super) fn describe(draft: &mut Draft, live: &LiveCluster, subnets: &Subnets) {
    for group in &live.groups {
        let name = &group.live.spec.name;
        match obstacle(group) {
            Some(why) => {
                draft.note(format!("node group {name}"), why);
                draft.set(EXTERNAL_NODES, true);
            }
            None => {
                draft.set(&["nodeGroups", name], node_group(group, live, subnets));
                remark_on_version(draft, &group.live.spec, live);
            }
        }
    }
    for profile in &live.profiles {
        let spec = &profile.spec;
        if let Some(why) = lost(&profile.status) {
            draft.note(format!("Fargate profile {}", spec.name), why);
            continue;
        }
        let is_default = BTreeSet::from_iter(spec.subnets.iter().cloned()) == subnets.private;
        let settings = json!({
            "selectors": spec.selectors,
            "subnets": (!is_default).then_some(&spec.subnets),
            "role": {"arn": spec.role},
        });
        draft.set(&["fargateProfiles", &spec.name], settings);
    }
}

/// Why a resource in this state cannot be adopted.
pub(super) fn lost(status: &Status) -> Option<String> {
    match status {
        Status::Failed(why) => Some(format!("it has failed: {why}")),
        Status::Deleting => Some("it is being deleted".to_owned()),
        _ => None,
    }
}

fn obstacle(group: &Group<NodeGroup>) -> Option<String> {
    let spec = &group.live.spec;
    let why = if !spec.template.id.is_empty() && group.template.is_none() {
        "its launch template, or that version of it, no longer exists"
    } else if spec.taints.values().any(|effects| effects.len() > 1) {
        "it has a taint key with several effects, and the file takes one for each key"
    } else if spec.ami_type.starts_with("WINDOWS") && !spec.taints.contains_key("os") {
        "eksup would taint its nodes with os=windows:NoSchedule; give it a taint `os` first"
    } else if !["ON_DEMAND", "SPOT"].contains(&spec.capacity_type.as_str()) {
        "eksup has only on-demand and spot groups"
    } else {
        return lost(&group.live.status);
    };
    Some(why.to_owned())
}

/// Its version, if that is behind the control plane's and EKS chooses its image.
fn held_version<'a>(group: &'a NodeGroup, live: &LiveCluster) -> Option<&'a String> {
    let is_held = |own: &&String| **own != live.cluster.spec.version;
    (group.version.as_ref()).filter(|own| is_held(own) && group.ami_type != NodeGroup::CUSTOM_AMI)
}

fn remark_on_version(draft: &mut Draft, group: &NodeGroup, live: &LiveCluster) {
    if let Some(version) = held_version(group, live) {
        draft.remark(
            format!("node group {}", group.name),
            format!("it is held at {version}, behind the control plane; remove its `version` to upgrade it"),
        );
    }
}

fn node_group(group: &Group<NodeGroup>, live: &LiveCluster, subnets: &Subnets) -> Value {
    let spec = &group.live.spec;
    let names_type = (group.template.as_ref()).is_some_and(|data| data.instance_type.is_some());
    let taints = spec.taints.iter().filter_map(|(key, effects)| {
        let taint = effects.first()?;
        let effect = match taint.effect.as_str() {
            "NO_EXECUTE" => "NoExecute",
            "PREFER_NO_SCHEDULE" => "PreferNoSchedule",
            _ => "NoSchedule",
        };
        Some((key.clone(), json!({"value": taint.value, "effect": effect})))
    });
    json!({
        "min": spec.sizes.scale.min,
        "desired": spec.sizes.scale.desired,
        "max": spec.sizes.scale.max,
        "instanceTypes": Some(&spec.instance_types).filter(|types| !types.is_empty() && !names_type),
        "capacityType": (spec.capacity_type == "SPOT").then_some("spot"),
        // A bare family keeps the variant that a group has.
        "amiType": match spec.ami_type.as_str() {
            NodeGroup::CUSTOM_AMI | "AL2023_x86_64_STANDARD" | "AL2023_ARM_64_STANDARD" => None,
            "BOTTLEROCKET_x86_64" | "BOTTLEROCKET_ARM_64" => Some("BOTTLEROCKET"),
            other => Some(other),
        },
        "version": held_version(spec, live),
        "labels": without(&spec.labels, &[EKSCTL_LABELS]),
        "taints": Value::Object(taints.collect()),
        "subnets": subnets.choice(&spec.subnets),
        "role": {"arn": spec.role},
        "update": {
            "maxUnavailable": match spec.max_unavailable {
                Unavailable::Nodes(nodes) => json!(nodes),
                Unavailable::Percent(share) => json!(format!("{share}%")),
            },
            "strategy": spec.update_strategy.to_lowercase(),
        },
        "nodeRepair": spec.node_repair,
        "schedules": schedules(&group.schedules),
        "remoteAccess": spec.remote_access,
        "launchTemplate": template(&spec.template),
        "disk": spec.disk_size.filter(|size| spec.template.id.is_empty() && *size != 20).map(|size| json!({"size": size})),
    })
}

pub(super) fn template(template: &TemplateVersion) -> Value {
    match template.id.as_str() {
        "" => false.into(),
        id => json!({"id": id, "version": template.version.parse::<u32>().ok()}),
    }
}

pub(super) fn schedules(all: &BTreeMap<String, Schedule>) -> Value {
    let each = all.iter().map(|(name, one)| {
        let Schedule { cron, time_zone, min, desired, max, .. } = one;
        let settings = json!({"cron": cron, "timeZone": time_zone, "min": min, "desired": desired, "max": max});
        (name.clone(), settings)
    });
    Value::Object(each.collect())
}

/// Takes out what the loader would refuse. Returns whether a whole group or profile went.
pub(super) fn drop_refused(draft: &mut Draft) -> bool {
    let mut has_dropped = false;
    for (section, noun) in [
        ("nodeGroups", "node group"),
        ("fargateProfiles", "Fargate profile"),
    ] {
        while let Some((keys, why)) = first_refused(draft, &[section]) {
            let subject = format!("{noun} {}", keys[1]);
            // A label that the file does not list stays on the group.
            if let [_, _, field, label] = &keys[..]
                && field == "labels"
            {
                draft.remove(&keys);
                draft.note(format!("label {label} of the {subject}"), why);
            } else {
                draft.remove(&keys[..2]);
                draft.note(subject, why);
                has_dropped = true;
            }
        }
    }
    has_dropped
}
