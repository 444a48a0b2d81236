//! What a group's nodes will offer pods, as far as the file and EC2 say.

use std::collections::BTreeSet;

use eksup_config::{Architecture, Config, NodeGroup};

use super::Group;
use super::max_pods::{USUAL_MAX_PODS, max_pods, own_limit, windows_max_pods};
use crate::scheduling::{Machine, NodeShape, Taint};

pub(super) fn of(config: &Config, group: &Group<'_>) -> NodeShape {
    let own = group.config;
    let architecture = match group.ami.ami_type.architecture() {
        Architecture::X86_64 => "amd64",
        Architecture::Arm64 => "arm64",
    };
    let mut labels = own.labels.clone();
    let mut label = |key: &str, value: &str| labels.insert(key.to_owned(), value.to_owned());
    let system = if own.is_windows() { "windows" } else { "linux" };
    label("kubernetes.io/os", system);
    // An existing template's image may be of any architecture.
    if own.launch_template.is_none() {
        label("kubernetes.io/arch", architecture);
    }
    if own.is_managed() {
        label("eks.amazonaws.com/capacityType", own.capacity_type.api());
    }
    let taints = own.taints.iter().map(|(key, taint)| Taint {
        key: key.clone(),
        value: taint.value.clone().unwrap_or_default(),
        effect: taint.effect.to_string(),
    });
    let zones: BTreeSet<_> = group.subnets.iter().map(|one| one.zone.clone()).collect();
    NodeShape {
        machines: machines(config, group),
        zones: zones.into_iter().collect(),
        labels,
        taints: taints.collect(),
        is_custom: is_custom(own),
        is_autoscaled: own.autoscale,
    }
}

fn machines(config: &Config, group: &Group<'_>) -> Vec<Machine> {
    let own = group.config;
    if let Some(wanted) = &own.auto_scaling.instance_requirements {
        let (vcpus, memory) = (wanted.vcpus, wanted.memory_mib);
        let ends = [(vcpus.min, memory.min), (vcpus.max, memory.max)];
        let machine = |(vcpus, memory_mib)| Machine {
            vcpus,
            memory_mib,
            max_pods: own_limit(own).unwrap_or(USUAL_MAX_PODS.unsigned_abs()),
            ..Machine::default()
        };
        return ends.map(machine).into();
    }
    let cores = own.cpu.core_count.zip(own.cpu.threads_per_core);
    let known = (group.types.iter()).filter_map(|(name, facts)| Some((name, (*facts)?)));
    let machines = known.map(|(name, facts)| Machine {
        instance_type: Some((*name).to_owned()),
        vcpus: cores.map_or(facts.vcpus.unsigned_abs(), |(cores, threads)| {
            cores.saturating_mul(threads)
        }),
        memory_mib: facts.memory_mib,
        gpus: Some(facts.gpus),
        max_pods: match own.is_windows() {
            true => windows_max_pods(config, own, facts),
            false => own_limit(own).unwrap_or(max_pods(config.cni().mode(), facts).unsigned_abs()),
        },
    });
    machines.collect()
}

fn is_custom(group: &NodeGroup) -> bool {
    let (data, kubelet) = (&group.user_data, &group.kubelet);
    group.ami.is_some()
        || group.launch_template.is_some()
        || data.custom.is_some()
        || data.settings.is_some()
        || !(data.before.is_empty() && data.after.is_empty())
        || !(kubelet.config.is_empty() && kubelet.flags.is_empty())
}
