//! A node group's launch template and user data.

use super::unique;
use crate::read::TEMPLATE_KEYS;
use crate::report::Report;
use crate::{InterfaceType, NodeGroup, NodeSubnets, Os, Volume, VolumeType};

const MAX_USER_DATA: usize = 16 * 1024;

pub(super) fn check(path: &str, group: &NodeGroup, report: &mut Report) {
    if group.has_no_template {
        return;
    }
    if group.launch_template.is_some() {
        return report.forbid(
            path,
            TEMPLATE_KEYS,
            "eksup does not change an existing launch template",
        );
    }
    volumes(path, group, report);
    interfaces(path, group, report);
    user_data(path, group, report);
    if report.keys(&format!("{path}.capacityReservation")).len() != 1
        && group.capacity_reservation.is_some()
    {
        let hint = "give one of `id`, `resourceGroup` and `preference`";
        report.error(
            &format!("{path}.capacityReservation"),
            "it has exactly one key",
            hint,
        );
    }
    if group.placement.group.is_some() {
        report.forbid(
            path,
            &["placement.strategy"],
            "an existing placement group has its own strategy",
        );
    }
    if group.cpu.core_count.is_some() != group.cpu.threads_per_core.is_some() {
        report.error(
            &format!("{path}.cpu"),
            "`coreCount` and `threadsPerCore` go together",
            "set both",
        );
    }
    if group.hibernation && (group.enclave || !group.disk.encrypted) {
        let message = "hibernation needs an encrypted disk and no enclave";
        report.error(
            &format!("{path}.hibernation"),
            message,
            "remove `hibernation`",
        );
    }
    if group.termination_protection && group.capacity_type == crate::CapacityType::Spot {
        report.forbid(
            path,
            &["terminationProtection"],
            "spot instances cannot be protected",
        );
    }
}

fn volumes(path: &str, group: &NodeGroup, report: &mut Report) {
    let disk = format!("{path}.disk");
    volume(&disk, &group.disk, group, report);
    if group.disk.size.is_some_and(|size| size < 20) && group.ami.is_none() && !group.is_windows() {
        report.error(
            &format!("{disk}.size"),
            "it is smaller than the image's 20 GiB",
            "use 20 or more",
        );
    }
    if matches!(group.disk.kind, VolumeType::St1 | VolumeType::Sc1) {
        report.error(
            &format!("{disk}.type"),
            "a node cannot boot from this type",
            "use gp3",
        );
    }
    for (device, extra) in &group.volumes {
        let path = format!("{path}.volumes.{device}");
        volume(&path, extra, group, report);
        if device == group.disk_device() {
            report.error(
                &path,
                "this device is the node's disk",
                "set it with `disk`",
            );
        }
    }
}

fn volume(path: &str, volume: &Volume, group: &NodeGroup, report: &mut Report) {
    // One that starts from a snapshot may be as large as that, which only the plan knows.
    let is_blank = volume.snapshot.is_none() && group.ami.is_none();
    let size = volume.size.or(is_blank.then_some(Volume::DEFAULT_SIZE));
    match volume.kind {
        VolumeType::Gp3 => {
            if volume.iops.is_some_and(|iops| {
                iops < 3000 || size.is_some_and(|size| iops > Volume::most_gp3_iops(size))
            }) {
                report.error(
                    &format!("{path}.iops"),
                    "gp3 has from 3000 IOPS to 500 for each GiB",
                    "change `iops` or `size`",
                );
            } else if volume
                .throughput
                .is_some_and(|rate| rate * 4 > volume.iops.unwrap_or(3000))
            {
                report.error(
                    &format!("{path}.throughput"),
                    "gp3 needs 4 IOPS for each MiB/s",
                    "raise `iops`",
                );
            }
        }
        VolumeType::Io1 | VolumeType::Io2 => {
            report.forbid(path, &["throughput"], "only gp3 has this");
            if volume.iops.is_none() {
                report.error(
                    path,
                    format!("{} needs `iops`", volume.kind),
                    "add `iops`, or use gp3",
                );
            }
        }
        kind => {
            report.forbid(
                path,
                &["iops", "throughput"],
                &format!("{kind} does not have this"),
            );
            if kind != VolumeType::Gp2 && size.is_some_and(|size| size < 125) {
                report.error(path, format!("{kind} starts at 125 GiB"), "raise `size`");
            }
        }
    }
    if !volume.encrypted {
        report.forbid(path, &["kmsKey"], "the volume is not encrypted");
    }
}

fn interfaces(path: &str, group: &NodeGroup, report: &mut Report) {
    let list = format!("{path}.networkInterfaces");
    let interfaces = &group.network_interfaces;
    let public = group.subnets == [NodeSubnets::Public];
    let no_address =
        "in a public subnet, a node without a public address cannot reach the internet";
    if public && group.efa {
        report.error(&format!("{path}.efa"), no_address, "use `subnets: private`");
    }
    if interfaces.is_empty() {
        return;
    }
    let positions = || {
        interfaces
            .iter()
            .map(|one| (one.network_card_index, one.device_index))
    };
    unique(report, &list, positions());
    let primary = positions()
        .position(|position| position == (0, 0))
        .map(|at| &interfaces[at]);
    if primary.is_none_or(|primary| primary.kind == InterfaceType::EfaOnly) {
        let hint = "put an `interface` or `efa` at `deviceIndex: 0` of card 0";
        report.error(
            &list,
            "a node needs a primary interface with an address",
            hint,
        );
    }
    let addresses = || {
        interfaces
            .iter()
            .filter_map(|one| one.associate_public_ip_address)
    };
    if public && (interfaces.len() > 1 || addresses().any(|wanted| !wanted)) {
        report.error(
            &list,
            no_address,
            "use one interface with a public address, or `subnets: private`",
        );
    } else if interfaces.len() > 1 && addresses().any(|wanted| wanted) {
        report.error(
            &list,
            "EC2 gives no public address with several interfaces",
            "remove `associatePublicIpAddress`",
        );
    }
}

fn user_data(path: &str, group: &NodeGroup, report: &mut Report) {
    let at = format!("{path}.userData");
    let data = &group.user_data;
    let os = group.ami_type.os();
    let parts = data
        .before
        .iter()
        .chain(&data.after)
        .map(|part| &part.content);
    let size: usize = parts
        .chain(&data.settings)
        .chain(&data.custom)
        .map(String::len)
        .sum();
    if size > MAX_USER_DATA {
        report.error(
            &at,
            format!("it has {size} bytes, and EC2 takes 16 KB"),
            "have a short script download the rest",
        );
    }
    if let Some(custom) = &data.custom {
        report.exclusive(&at, "custom", "`custom` is the whole user data");
        report.forbid(
            path,
            &["kubelet"],
            "`userData.custom` is the whole user data",
        );
        if ![Os::Bottlerocket, Os::Windows].contains(&os)
            && group.has_eks_image()
            && !custom.contains("multipart/mixed")
        {
            let message = "EKS merges its own part into this, so it must be MIME multipart";
            report.error(
                &format!("{at}.custom"),
                message,
                "put a script in `userData.before`",
            );
        }
        return;
    }
    if os == Os::Bottlerocket {
        let keys = [
            "userData.before",
            "userData.after",
            "kubelet.config",
            "kubelet.flags",
        ];
        report.forbid(
            path,
            &keys,
            "Bottlerocket takes only TOML, in `userData.settings`",
        );
    } else {
        report.forbid(&at, &["settings"], "only Bottlerocket has settings");
    }
    if [Os::Ubuntu, Os::Windows].contains(&os) {
        let why = "this image takes kubelet settings only as `kubelet.flags`";
        report.forbid(path, &["kubelet.config"], why);
    }
    if os == Os::Al2 {
        report.forbid(
            path,
            &["kubelet"],
            "kubelet settings need AL2023 or Bottlerocket",
        );
    }
}
