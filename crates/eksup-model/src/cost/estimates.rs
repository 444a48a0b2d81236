//! Prices for when the Pricing API gives none.

use super::{HOURS_A_MONTH, Meter};

pub(super) const SOURCE: &str = "us-east-1 list prices of July 2026";

/// The `large` of families whose price grows in step with their size.
const FAMILIES: [(&str, f64); 20] = [
    ("c5", 0.085),
    ("c6a", 0.0765),
    ("c6g", 0.068),
    ("c6i", 0.085),
    ("c7g", 0.0725),
    ("c7i", 0.08925),
    ("m5", 0.096),
    ("m5a", 0.086),
    ("m6a", 0.0864),
    ("m6g", 0.077),
    ("m6i", 0.096),
    ("m7g", 0.0816),
    ("m7i", 0.1008),
    ("r5", 0.126),
    ("r6g", 0.1008),
    ("r6i", 0.126),
    ("r7i", 0.1323),
    ("t3", 0.0832),
    ("t3a", 0.0752),
    ("t4g", 0.0672),
];
const TYPES: [(&str, f64); 5] = [
    ("c7i-flex.large", 0.08479),
    ("g4dn.xlarge", 0.526),
    ("g5.xlarge", 1.006),
    ("g6.xlarge", 0.8048),
    ("m7i-flex.large", 0.09576),
];
const TIERS: [(&str, f64); 4] = [
    ("tier-xl", 1.65),
    ("tier-2xl", 3.40),
    ("tier-4xl", 6.90),
    ("tier-8xl", 13.90),
];
/// For the two vCPUs of a `large`. Burstable types have lower rates, which follow no rule.
const WINDOWS_LICENCE: f64 = 0.092;
/// For a gibibyte and a month.
const VOLUMES: [(&str, f64); 6] = [
    ("gp2", 0.10),
    ("gp3", 0.08),
    ("io1", 0.125),
    ("io2", 0.125),
    ("sc1", 0.015),
    ("st1", 0.045),
];

/// Of an instance's on-demand price.
const AUTO_MODE_SHARE: f64 = 0.12;

pub(super) fn hourly(meter: &Meter) -> Option<f64> {
    match meter {
        Meter::ControlPlane => Some(0.10),
        Meter::ExtendedSupport => Some(0.50),
        Meter::NatGateway => Some(0.045),
        Meter::PublicAddress => Some(0.005),
        Meter::Endpoint => Some(0.01),
        Meter::LoadBalancer => Some(0.0225),
        Meter::Instance { kind, .. } => look_up(&TYPES, kind).or_else(|| by_size(kind)),
        Meter::WindowsInstance { kind, .. } if kind.starts_with('t') => None,
        Meter::WindowsInstance { kind, .. } => {
            Some(by_size(kind)? + larges(kind)? * WINDOWS_LICENCE)
        }
        Meter::Tier(tier) => look_up(&TIERS, tier),
        Meter::AutoModeFee(kind) => {
            Some(look_up(&TYPES, kind).or_else(|| by_size(kind))? * AUTO_MODE_SHARE)
        }
        Meter::Volume(kind) => Some(look_up(&VOLUMES, kind)? / HOURS_A_MONTH),
        Meter::Unpriced(_) => None,
    }
}

fn look_up(table: &[(&str, f64)], name: &str) -> Option<f64> {
    table
        .iter()
        .find(|(key, _)| *key == name)
        .map(|(_, price)| *price)
}

fn by_size(instance_type: &str) -> Option<f64> {
    Some(look_up(&FAMILIES, instance_type.split_once('.')?.0)? * larges(instance_type)?)
}

fn larges(instance_type: &str) -> Option<f64> {
    let (_, size) = instance_type.split_once('.')?;
    Some(match size {
        "nano" => 0.0625,
        "micro" => 0.125,
        "small" => 0.25,
        "medium" => 0.5,
        "large" => 1.0,
        "xlarge" => 2.0,
        _ => 2.0 * f64::from(size.strip_suffix("xlarge")?.parse::<u16>().ok()?),
    })
}
