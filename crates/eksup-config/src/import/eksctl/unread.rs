//! Why a key that no part of the conversion has read is not carried over.

use crate::error::did_you_mean;

pub(super) const VARIABLE: &str = "what to write depends on its value, which a variable hides; put the value here and import again";
pub(super) const VALUE: &str = "eksup has no counterpart for this value";

const REASONS: [(&str, &str); 15] = [
    (
        "gitops git",
        "eksup does not bootstrap Flux; run `flux bootstrap`, or install it under `charts`",
    ),
    (
        "capabilities",
        "eksup does not manage EKS capabilities; add them with `aws eks create-capability`",
    ),
    ("remoteNetworkConfig", "eksup has no hybrid nodes"),
    ("localZones", "eksup makes no subnets in Local Zones"),
    (
        "kubeAPIServerConfig kubeControllerManagerConfig kubeSchedulerConfig",
        "eksup does not set the options of the control plane's components",
    ),
    (
        "tags",
        "only node groups have tags of their own; the top-level `tags` go on everything",
    ),
    ("labels annotations", "eksup sets none of yours here"),
    (
        "instanceName instancePrefix",
        "eksup names instances after their environment and group",
    ),
    (
        "classicLoadBalancerNames",
        "eksup attaches a group only to target groups",
    ),
    (
        "maxPrice",
        "eksup sets no price limit, so a spot instance may cost up to the on-demand price",
    ),
    (
        "spotInstancePools",
        "eksup leaves the number of spot pools to Auto Scaling",
    ),
    (
        "subjectPattern",
        "the role trusts only the service account of this very name",
    ),
    (
        "forceUpdateVersion",
        "pass --force-upgrade to `eksup up` for the same effect",
    ),
    ("status", "this is what eksctl reports, and not a setting"),
    (
        "nodeRepairConfigOverrides maxUnhealthyNodeThresholdCount maxUnhealthyNodeThresholdPercentage maxParallelNodesRepairedCount maxParallelNodesRepairedPercentage",
        "eksup only turns node repair on or off, with EKS's own limits",
    ),
];

/// `known` holds the keys that are read in the same map.
pub(super) fn reason(key: &str, known: &[&'static str]) -> String {
    let names = |keys: &str| keys.split(' ').any(|one| one.eq_ignore_ascii_case(key));
    if let Some((_, reason)) = REASONS.iter().find(|(keys, _)| names(keys)) {
        return (*reason).to_owned();
    }
    let is_close =
        |one: &&str| strsim::damerau_levenshtein(&key.to_lowercase(), &one.to_lowercase()) <= 2;
    let close = known
        .iter()
        .copied()
        .filter(|one| key.len() <= 64 && is_close(one));
    match did_you_mean(key, close) {
        Some(hint) => format!("this key is unknown here; {hint}"),
        None if key.is_empty() => VALUE.to_owned(),
        None => "eksup has no setting for this key".to_owned(),
    }
}
