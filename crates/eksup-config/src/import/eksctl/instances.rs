//! A node group's instance types, disks, and other settings of EC2 and Auto Scaling.

use serde_json::json;

use super::field::Field;
use super::nodes::Group;
use super::output::{Key, Output};

const DEFAULT_TYPE: &str = "m5.large";
const DEFAULT_DISK_GIB: u32 = 80;
const ALL_METRICS: &str = "MinSize MaxSize DesiredCapacity InServiceInstances PendingInstances \
                           StandbyInstances TerminatingInstances TotalInstances";

pub(super) fn convert(group: &Group<'_>, out: &mut Output) {
    types(group, out);
    match group.is_managed {
        true => managed(group, out),
        false => self_managed(group, out),
    }
    if group.has_template {
        let (from, to) = (
            group.from.at("launchTemplate"),
            group.to.at("launchTemplate"),
        );
        let version = from.at("version");
        out.copy(&from.at("id"), &to.at("id"));
        if version.accept(&["$Latest"]) {
            out.leave(
                &version,
                "eksup takes a number, so the group has the template's default version",
            );
        } else if !version.accept(&["$Default"]) {
            out.copy(&version, &to.at("version"));
        }
    } else {
        disks(group, out);
        template(group, out);
    }
}

fn types(group: &Group<'_>, out: &mut Output) {
    let (from, to) = (&group.from, group.to.at("instanceTypes"));
    let several = match group.is_managed {
        true => from.at("instanceTypes"),
        false => from.at("instancesDistribution.instanceTypes"),
    };
    let (one, selector) = (from.at("instanceType"), from.at("instanceSelector"));
    if !one.accept(&["mixed"]) {
        out.copy_list(&one, &to);
    }
    out.copy_list(&several, &to);
    if out.has(&to) {
        out.leave(&selector, "the group lists its instance types");
    } else if selector.is_given() {
        by_attributes(group, out, &selector);
    } else if !group.has_template {
        out.set(&to, vec![DEFAULT_TYPE]);
    }
}

/// eksctl asks EC2 which types match. Only a self-managed group can leave that to Auto Scaling.
fn by_attributes(group: &Group<'_>, out: &mut Output, selector: &Field<'_>) {
    let (vcpus, memory) = (selector.at("vCPUs"), selector.at("memory"));
    let is_arm = selector.at("cpuArchitecture").peek() == Some("arm64");
    let count = vcpus.peek().and_then(|text| text.parse::<u32>().ok());
    let gib = (memory.peek())
        .and_then(|text| {
            text.trim_end_matches(['G', 'g', 'i', 'B', 'b', ' '])
                .parse::<u16>()
                .ok()
        })
        .map(u32::from);
    let is_plain = ["gpus", "neuron_devices", "allow", "deny"]
        .iter()
        .all(|one| selector.at(one).accept(&["0"]) || !selector.at(one).is_given());
    if let (Some(count), Some(gib)) = (count, gib)
        && is_plain
        && !group.is_managed
        && gib / 2 >= count
    {
        let makers = if is_arm {
            vec!["amazon-web-services"]
        } else {
            Vec::new()
        };
        let wanted = json!({"vcpus": count, "memoryMiB": gib * 1024, "cpuManufacturers": makers});
        out.put(
            selector,
            &group.to.at("autoScaling.instanceRequirements"),
            wanted,
        );
        selector
            .at("cpuArchitecture")
            .accept(&["arm64", "x86_64", "amd64"]);
        vcpus.take();
        return memory.take();
    }
    let chosen = nearest_type(count.unwrap_or(2), gib, is_arm);
    let reason = format!(
        "only EC2 could list the types that match, so the group has {chosen}; check `instanceTypes`"
    );
    out.leave(selector, reason);
    out.set(&group.to.at("instanceTypes"), vec![chosen]);
}

/// A common type with at least these resources, as far as one exists.
fn nearest_type(vcpus: u32, gib: Option<u32>, is_arm: bool) -> String {
    let family = match gib.map_or(4, |gib| gib.div_ceil(vcpus.max(2))) {
        0..=2 => "c",
        3..=4 => "m",
        _ => "r",
    };
    let needed = vcpus.max(gib.unwrap_or_default() / 8).div_ceil(4);
    let size = match [2, 4, 8, 12].into_iter().find(|size| *size >= needed) {
        _ if vcpus <= 2 && gib.unwrap_or_default() <= 16 => "large".to_owned(),
        _ if needed <= 1 => "xlarge".to_owned(),
        size => format!("{}xlarge", size.unwrap_or(16)),
    };
    format!("{family}{}.{size}", if is_arm { "6g" } else { "6i" })
}

fn managed(group: &Group<'_>, out: &mut Output) {
    let (from, to) = (&group.from, &group.to);
    if from.at("spot").is_on() {
        out.set(&to.at("capacityType"), "spot");
    }
    out.copy(&from.at("nodeRepairConfig.enabled"), &to.at("nodeRepair"));
    let unavailable = to.at("update.maxUnavailable");
    out.set(&unavailable, 1);
    out.copy(&from.at("updateConfig.maxUnavailable"), &unavailable);
    let share = from.at("updateConfig.maxUnavailablePercentage");
    out.put(
        &share,
        &unavailable,
        share.text().map(|share| format!("{share}%")),
    );
    out.leave(
        &from.at("asgSuspendProcesses"),
        "eksup suspends processes only in self-managed groups",
    );
    let propagates = from.at("propagateASGTags");
    if !propagates.accept(&["false"]) {
        out.leave(
            &propagates,
            "labels and taints become tags only with `autoscale: true`",
        );
    }
}

fn self_managed(group: &Group<'_>, out: &mut Output) {
    let (from, to) = (&group.from, group.to.at("autoScaling"));
    out.set(&group.to.at("type"), "selfManaged");
    let mix = from.at("instancesDistribution");
    if mix.is_given() {
        // Auto Scaling's own default, which eksctl leaves in force.
        out.set(
            &to.at("mixedInstances.spotAllocationStrategy"),
            "lowestPrice",
        );
    }
    let same = [
        (
            "onDemandBaseCapacity",
            "mixedInstances.onDemandBaseCapacity",
        ),
        (
            "onDemandPercentageAboveBaseCapacity",
            "mixedInstances.onDemandPercentage",
        ),
        (
            "spotAllocationStrategy",
            "mixedInstances.spotAllocationStrategy",
        ),
        ("capacityRebalance", "capacityRebalance"),
    ];
    out.copy_all(&mix, &to, &same);
    out.copy(
        &from.at("maxInstanceLifetime"),
        &to.at("maxInstanceLifetime"),
    );
    out.copy_list(
        &from.at("asgSuspendProcesses"),
        &to.at("suspendedProcesses"),
    );
    out.copy_list(&from.at("targetGroupARNs"), &to.at("targetGroups"));
    for collection in from.at("asgMetricsCollection").items() {
        collection.at("granularity").accept(&["1Minute"]);
        out.copy_list(&collection.at("metrics"), &to.at("metrics"));
        if !collection.at("metrics").is_given() {
            for metric in ALL_METRICS.split_whitespace() {
                out.push(&to.at("metrics"), format!("Group{metric}"));
            }
        }
    }
    let propagates = from.at("propagateASGTags");
    if !propagates.accept(&["false"]) {
        out.leave(
            &propagates,
            "labels and taints become tags only with `autoscale: true`",
        );
    }
}

fn disks(group: &Group<'_>, out: &mut Output) {
    let (from, to) = (&group.from, &group.to);
    let family = from
        .at("amiFamily")
        .peek()
        .unwrap_or_default()
        .to_lowercase();
    let own_devices: &[&str] = match family.starts_with("bottlerocket") {
        true => &["/dev/xvdb"],
        false => &["/dev/xvda", "/dev/sda1"],
    };
    let device = from.at("volumeName");
    match device.accept(own_devices) {
        true => volume(from, out, &to.at("disk")),
        false => {
            let other = device.text().map(|device| to.at("volumes").named(&device));
            volume(from, out, &other.unwrap_or(to.at("disk")));
        }
    }
    for extra in from.at("additionalVolumes").items() {
        let Some(device) = extra.at("volumeName").text() else {
            out.leave(&extra, "it has no `volumeName`");
            continue;
        };
        let to = to.at("volumes").named(&device);
        out.trace(&extra, &to);
        volume(&extra, out, &to);
        out.copy(&extra.at("snapshotID"), &to.at("snapshot"));
    }
}

fn volume(from: &Field<'_>, out: &mut Output, to: &Key) {
    out.set(&to.at("size"), DEFAULT_DISK_GIB);
    if matches!(from.at("volumeType").peek(), Some("io1" | "io2")) {
        out.set(&to.at("iops"), 100);
    }
    let same = [
        ("volumeSize", "size"),
        ("volumeType", "type"),
        ("volumeIOPS", "iops"),
        ("volumeThroughput", "throughput"),
        ("volumeEncrypted", "encrypted"),
    ];
    out.copy_all(from, to, &same);
    let key = from.at("volumeKmsKeyID");
    match key.has_variables() || key.peek().is_some_and(|text| text.contains(":key/")) {
        true => out.copy(&key, &to.at("kmsKey")),
        false => out.leave(
            &key,
            "the volume gets the account's default key, as `kmsKey` takes only a key's ARN",
        ),
    }
}

fn template(group: &Group<'_>, out: &mut Output) {
    let (from, to) = (&group.from, &group.to);
    let same = [
        ("enableDetailedMonitoring", "monitoring"),
        ("ebsOptimized", "ebsOptimized"),
        ("efaEnabled", "efa"),
        ("enclaveEnabled", "enclave"),
        ("cpuCredits", "cpu.credits"),
        ("placement.groupName", "placement.group"),
    ];
    out.copy_all(from, to, &same);
    out.copy_list(
        &from.at("securityGroups.attachIDs"),
        &to.at("securityGroups"),
    );
    from.at("securityGroups.withShared").accept(&["true"]);
    from.at("securityGroups.withLocal").accept(&["true"]);

    let keeps_pods_out = out.restriction(&from.at("disablePodIMDS"));
    if from.at("disableIMDSv1").flag() == Some(false) && !keeps_pods_out {
        out.set(&to.at("metadata.httpTokens"), "optional");
    }
    out.set(
        &to.at("metadata.hopLimit"),
        if keeps_pods_out { 1 } else { 2 },
    );

    let (reservation, to) = (from.at("capacityReservation"), to.at("capacityReservation"));
    let target = [
        ("capacityReservationID", "id"),
        ("capacityReservationResourceGroupARN", "resourceGroup"),
    ];
    out.copy_all(&reservation.at("capacityReservationTarget"), &to, &target);
    let preference = reservation.at("capacityReservationPreference");
    match out.has(&to) {
        true => out.leave(
            &preference,
            "the group launches into the reservation that it names",
        ),
        false => out.copy(&preference, &to.at("preference")),
    }
}
