//! Whether the cluster can have the version that the file asks for.

use eksup_config::{KubernetesVersion, UpgradePolicy};
use jiff::SignedDuration;

use crate::facts::cluster::{Release, live_version};
use crate::kinds::eks::Cluster;
use crate::stack::{Blueprint, Inputs};

const NOTICE_OF_PRICE_RISE: SignedDuration = SignedDuration::from_hours(60 * 24);
/// What EKS needs for the network interfaces of the new control plane.
const ADDRESSES_FOR_UPGRADE: i32 = 5;

pub(super) fn check(inputs: &Inputs<'_>, out: &mut Blueprint) {
    let facts = &inputs.facts.cluster;
    let live = live_version(inputs.inventory);
    let pinned = inputs.config.cluster.version;
    let Some(wanted) = pinned.or_else(|| facts.version.parse().ok()) else {
        return out.refuse(
            "EKS lists no Kubernetes version in this region",
            "check the region's name",
        );
    };
    if let Some(live) = live.filter(|live| wanted < *live) {
        return out.refuse(
            format!("the file has cluster.version {wanted}, but the cluster is at {live}, and eksup never rolls one back"),
            format!("use the newest copy of the file, or set `cluster.version: \"{live}\"`"),
        );
    }
    match facts.releases.iter().find(|release| release.version == wanted) {
        Some(release) => check_support(inputs, out, release),
        // The caller may not list them.
        None if facts.releases.is_empty() => {}
        None if live == Some(wanted) => out.warn(
            format!("Kubernetes {wanted} is out of support, and EKS may upgrade the control plane at any time"),
            "raise `cluster.version`",
        ),
        None => {
            let mut offered: Vec<_> = facts.releases.iter().map(|release| release.version).collect();
            offered.sort();
            offered.dedup();
            let offered: Vec<_> = offered.iter().map(ToString::to_string).collect();
            out.refuse(
                format!("EKS does not offer Kubernetes {wanted}"),
                format!("set `cluster.version` to one of {}", offered.join(", ")),
            );
        }
    }
    if let Some(live) = live.filter(|live| wanted > *live) {
        let minor = live.minor + 1;
        check_readiness(inputs, out, KubernetesVersion { minor });
    }
}

fn check_support(inputs: &Inputs<'_>, out: &mut Blueprint, release: &Release) {
    let now = inputs.facts.cluster.now;
    let Some(end) = release
        .standard_ends
        .filter(|end| end.duration_since(now) <= NOTICE_OF_PRICE_RISE)
    else {
        return;
    };
    let (version, day) = (release.version, end.strftime("%F"));
    let hint = "raise `cluster.version`";
    match (inputs.config.cluster.upgrade_policy, end <= now) {
        (UpgradePolicy::Extended, true) => out.warn(
            format!("Kubernetes {version} left standard support on {day}: its control plane costs six times as much"),
            hint,
        ),
        (UpgradePolicy::Extended, false) => out.warn(
            format!("Kubernetes {version} leaves standard support on {day}: its control plane then costs six times as much"),
            hint,
        ),
        (UpgradePolicy::Standard, false) => out.warn(
            format!("Kubernetes {version} leaves standard support on {day}: AWS then upgrades the control plane unasked"),
            hint,
        ),
        (UpgradePolicy::Standard, true) => {
            let live = inputs.inventory.get::<Cluster>(Cluster::KEY);
            let message = format!("Kubernetes {version} left standard support on {day}, and `upgradePolicy` is standard");
            if live.is_some_and(|live| live.spec.upgrade_policy == UpgradePolicy::Standard.api()) {
                out.warn(format!("{message}: AWS may upgrade the control plane at any time"), hint);
            } else {
                out.refuse(message, "raise `cluster.version`, or use `upgradePolicy: extended`");
            }
        }
    }
}

/// EKS judges only the next minor, so each later one is checked when its round begins.
fn check_readiness(inputs: &Inputs<'_>, out: &mut Blueprint, next: KubernetesVersion) {
    let readiness = &inputs.facts.cluster.readiness;
    let (name, next) = (inputs.env.cluster_name(), next.to_string());
    let relevant = readiness.insights.iter().filter(|insight| {
        insight
            .version
            .as_ref()
            .is_none_or(|version| *version == next)
    });
    for insight in relevant {
        let message = format!(
            "EKS's insight \"{}\" stands against {next}: {}",
            insight.name, insight.reason
        );
        if insight.is_error && !insight.is_about_addons() && !inputs.options.force_upgrade {
            let hint = format!(
                "fix it, then have EKS look again: `aws eks start-insights-refresh --cluster-name {name}`. \
                 A removed API's use counts for 30 days, so once it has stopped, pass --force-upgrade"
            );
            out.refuse(message, hint);
        } else {
            out.warn(
                message,
                format!("`aws eks list-insights --cluster-name {name}` says more"),
            );
        }
    }
    if let Some(free) = readiness
        .free_addresses
        .filter(|free| *free < ADDRESSES_FOR_UPGRADE)
    {
        out.refuse(
            format!("an upgrade needs {ADDRESSES_FOR_UPGRADE} free addresses in the control plane's subnets, which have {free}"),
            "free some, or add `network.controlPlaneSubnets`",
        );
    }
}
