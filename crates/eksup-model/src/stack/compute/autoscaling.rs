//! What Cluster Autoscaler must be told of a group, and what would mislead it.

use eksup_config::Volume;

use super::Group;
use crate::scheduling::NodeShape;
use crate::stack::Blueprint;
use crate::tags::{AUTOSCALE, NODE_TEMPLATE, Tags};

const OS: &str = "kubernetes.io/os";
/// Each Windows pod requests one, so a node that lacks them seems to take no pod.
const WINDOWS_ADDRESSES: &str = "vpc.amazonaws.com/PrivateIPv4Address";

/// For its Auto Scaling group: the tag by which the autoscaler finds it and may change it, and those
/// that describe a node while the group has none. It reads CPUs, memory and GPUs from the type.
pub(super) fn tags(group: &Group<'_>, shape: &NodeShape) -> Tags {
    if !group.config.autoscale {
        return Tags::new();
    }
    let mut tags = Tags::from([(AUTOSCALE.to_owned(), group.inputs.env.name.clone())]);
    let mut describe = |part: &str, key: &str, value: String| {
        tags.insert(format!("{NODE_TEMPLATE}{part}/{key}"), value);
    };
    for (key, value) in &shape.labels {
        let is_assumed = key == "kubernetes.io/arch" || (key == OS && value == "linux");
        if !is_assumed {
            describe("label", key, value.clone());
        }
    }
    for taint in &shape.taints {
        let value = format!("{}:{}", taint.value, taint.effect);
        describe("taint", &taint.key, value);
    }
    // It would assume 110.
    if let Some(pods) = shape.machines.iter().map(|one| one.max_pods).min() {
        describe("resources", "pods", pods.to_string());
        if shape.labels.get(OS).is_some_and(|os| os == "windows") {
            describe("resources", WINDOWS_ADDRESSES, pods.to_string());
        }
    }
    // It would assume none. The kubelet keeps a tenth of the disk, and a gibibyte for itself.
    let disk = group.config.disk.size.unwrap_or(Volume::DEFAULT_SIZE);
    let storage = (disk * 9 / 10).saturating_sub(1).max(1);
    describe("resources", "ephemeral-storage", format!("{storage}Gi"));
    tags
}

pub(super) fn check(out: &mut Blueprint, group: &Group<'_>) {
    let config = group.config;
    if !config.autoscale {
        return;
    }
    if config.min == config.max && config.schedules.is_empty() {
        let message = format!(
            "its `min` and `max` are both {}, so it never scales",
            config.max
        );
        group.warn(out, &message, "raise `max`, or remove `autoscale`");
    }
    let mut types = group.known_types();
    if let Some((first, model)) = types.next()
        && let Some((other, _)) = types.find(|(_, one)| {
            // Types of one size differ a little in memory from one generation to the next.
            one.vcpus != model.vcpus
                || one.memory_mib.abs_diff(model.memory_mib) > model.memory_mib / 8
        })
    {
        group.warn(
            out,
            &format!("the autoscaler takes every node of a group to be alike, and {other} has another size than {first}"),
            "list types with the same CPUs and memory, and give other sizes a group of their own",
        );
    }
}
