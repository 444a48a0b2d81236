//! A file with `cluster.existing` describes only what runs on that cluster.

use super::iam;
use crate::Config;
use crate::report::Report;

/// The keys that describe a cluster, its network or its nodes.
const OWNERS_KEYS: [&str; 11] = [
    "network",
    "access",
    "users",
    "addons",
    "autoMode",
    "nodeDefaults",
    "nodeGroups",
    "clusterAutoscaler",
    "fargateProfiles",
    "karpenter",
    "loadBalancerController",
];

pub(super) fn check(config: &Config, report: &mut Report) {
    let of_root = report.keys("").into_iter();
    let of_root = of_root.filter(|key| OWNERS_KEYS.contains(&key.as_str()));
    let of_cluster = report.keys("cluster").into_iter();
    let of_cluster = of_cluster.filter(|key| key != "existing");
    // An empty section counts too, since `karpenter: {}` asks for Karpenter.
    for path in of_root.chain(of_cluster.map(|key| format!("cluster.{key}"))) {
        report.error(
            &path,
            "eksup does not change a cluster that is `existing`, its network or its nodes",
            format!(
                "remove `{path}`; to manage the cluster too, start from `eksup import --cluster`"
            ),
        );
    }
    iam::check(config, report);
}
