//! What the file asks of its instance types, against what EC2 says that they can do.

use eksup_config::{Accelerator, Architecture, CapacityType, Map, NodePool, PoolArchitecture};

use super::Group;
use crate::facts::compute::InstanceType;
use crate::stack::{Blueprint, Inputs};

pub(super) fn check(out: &mut Blueprint, group: &Group<'_>) {
    architecture(out, group);
    accelerators(out, group);
    requirements(out, group);
    features(out, group);
    let xen = group.known_types().find(|(_, facts)| facts.is_xen);
    if let Some((name, _)) = xen.filter(|_| group.inputs.config.cni().mode().prefixes) {
        group.cannot_launch(
            out,
            &format!("IPv6 and prefix delegation need Nitro instances, and {name} is not one"),
            "use a newer family such as t3 or m6i",
        );
    }
}

fn architecture(out: &mut Blueprint, group: &Group<'_>) {
    let ami_type = group.ami.ami_type;
    let wanted = ami_type.architecture();
    let each = || (group.known_types()).filter_map(|(name, one)| Some((name, one.architecture?)));
    let Some((name, found)) = each().find(|(_, found)| *found != wanted) else {
        return;
    };
    let has_own_image = (group.existing_template).is_some_and(|one| one.image.is_some());
    let other = match each().find(|(_, found)| *found == wanted) {
        Some((other, _)) => other.to_owned(),
        None if has_own_image => return,
        None => format!("the image {ami_type}"),
    };
    let (path, found, wanted) = (group.path(), found.api(), wanted.api());
    out.refuse(
        format!("{path}: {name} is {found}, but {other} is {wanted}"),
        "give a group instance types and an `amiType` of one architecture",
    );
}

/// Only where eksup chooses the image. Whoever names one may install drivers in another way.
fn accelerators(out: &mut Blueprint, group: &Group<'_>) {
    let (config, ami) = (group.config, &group.ami);
    let has_own_image =
        config.ami.is_some() || (group.existing_template).is_some_and(|one| one.image.is_some());
    if has_own_image || !config.ami_type.is_family() {
        return;
    }
    let (chosen, best) = (ami.ami_type, ami.best);
    let has = |one| ami.accelerators.contains(&Some(one));
    if has(Accelerator::Nvidia) && has(Accelerator::Neuron) {
        let message = "some of its types have NVIDIA GPUs and some Neuron devices, and eksup has no \
                       image for both";
        let hint = "give each kind a group of its own, or choose with `amiType`";
        match group.sizing.is_new {
            true => group.cannot_launch(out, message, hint),
            false => group.warn(out, message, hint),
        }
    } else if chosen != best && ami.accelerators.iter().any(Option::is_some) {
        group.warn(
            out,
            &format!("it keeps the image {chosen}, which has no driver for its accelerators"),
            format!("`amiType: {best}` replaces its nodes, and `amiType: {chosen}` keeps them"),
        );
    } else if ami.accelerators.len() > 1 {
        group.warn(
            out,
            &format!("only some of its instance types have accelerators, and all boot {chosen}"),
            "give those a group of their own, or choose with `amiType`",
        );
    }
}

fn requirements(out: &mut Blueprint, group: &Group<'_>) {
    let architecture = group.ami.ami_type.architecture();
    let matches = group.inputs.facts.compute.matches.get(group.key);
    if matches.is_some_and(|matches| matches.of(architecture).is_empty()) {
        let (architecture, region) = (architecture.api(), &group.inputs.env.region);
        group.cannot_launch(
            out,
            &format!("no {architecture} instance type in {region} meets its `instanceRequirements`"),
            "widen them; burstable and bare metal types count only if `allowedInstanceTypes` names them",
        );
    }
}

fn features(out: &mut Blueprint, group: &Group<'_>) {
    let config = group.config;
    let omits =
        |known: &[String], word: &str| !known.is_empty() && !known.iter().any(|one| one == word);
    let is_invalid = |valid: &[u32], wanted: Option<u32>| {
        wanted.is_some_and(|wanted| !valid.is_empty() && !valid.contains(&wanted))
    };
    // Auto Scaling goes on to another type, so the group fails only if none will do.
    let mut need = |key: &str, what: &str, lacks: &dyn Fn(&InstanceType) -> bool| {
        let lacking = group.known_types().filter(|(_, facts)| lacks(facts));
        let names: Vec<_> = lacking.map(|(name, _)| name).collect();
        let message = format!("EC2 does not offer {what} for {}", names.join(" or "));
        let hint = format!("choose other instance types, or change `{key}`");
        match names.len() {
            0 => {}
            count if count == group.types.len() => group.cannot_launch(out, &message, hint),
            _ => group.warn(out, &message, hint),
        }
    };
    need("cpu.credits", "burst credits", &|one| {
        config.cpu.credits.is_some() && !one.is_burstable
    });
    need("cpu", "that number of cores and threads", &|one| {
        is_invalid(&one.core_counts, config.cpu.core_count)
            || is_invalid(&one.threads_per_core, config.cpu.threads_per_core)
    });
    need("hibernation", "hibernation", &|one| {
        config.hibernation && one.can_hibernate == Some(false)
    });
    need("enclave", "Nitro Enclaves", &|one| {
        config.enclave && one.has_enclaves == Some(false)
    });
    need("ebsOptimized", "EBS optimisation", &|one| {
        config.ebs_optimized == Some(true) && one.has_ebs_optimization == Some(false)
    });
    if let Some(strategy) = config.placement.strategy {
        let what = format!("a {strategy} placement group");
        need("placement", &what, &|one| {
            omits(&one.placement_strategies, strategy.api())
        });
    }
    let is_reserved = config.capacity_reservation.is_some() || config.launch_template.is_some();
    if group.sizing.scale.desired > 0 && !is_reserved {
        let class = match config.capacity_type {
            CapacityType::Spot => "spot",
            CapacityType::OnDemand => "on-demand",
        };
        let what = format!("{class} instances");
        need("capacityType", &what, &|one| {
            omits(&one.usage_classes, class)
        });
    }
}

pub(super) fn check_pools(
    inputs: &Inputs<'_>,
    out: &mut Blueprint,
    section: &str,
    pools: &Map<NodePool>,
) {
    for (key, pool) in pools {
        let path = format!("{section}.nodePools.{key}");
        let own =
            (pool.spec.get("template")).and_then(|one| one["spec"]["requirements"].as_array());
        let is_overridden =
            (own.into_iter().flatten()).any(|one| one["key"] == "kubernetes.io/arch");
        for name in &pool.instance_types {
            let Some(facts) = inputs.facts.compute.instance_types.get(name) else {
                let region = &inputs.env.region;
                out.warn(
                    format!("{path}: there is no instance type {name} in {region}"),
                    "check its spelling, or choose another type",
                );
                continue;
            };
            let needed = facts.architecture.map(|found| match found {
                Architecture::X86_64 => PoolArchitecture::Amd64,
                Architecture::Arm64 => PoolArchitecture::Arm64,
            });
            if let Some(needed) = needed.filter(|one| !pool.architectures.contains(one))
                && !is_overridden
            {
                out.refuse(
                    format!("{path}: {name} is {needed}, which is not the pool's architecture"),
                    "change `architectures`",
                );
            }
        }
    }
}
