//! Tags that eksup, EKS or the controller need for themselves.

use std::collections::HashMap;

use crate::report::Report;
use crate::{Config, Map};

/// AWS allows 50. The rest are for ownership, discovery, EKS and the controllers.
const MAX_TAGS: usize = 35;
const RESERVED: [&str; 9] = [
    "aws:",
    "eksup:",
    "eks:",
    "kubernetes.io/cluster/",
    "kubernetes.io/role/",
    "elbv2.k8s.aws/",
    "ingress.k8s.aws/",
    "ingress.eks.amazonaws.com/",
    "service.eks.amazonaws.com/",
];

pub(super) fn check(config: &Config, report: &mut Report) {
    check_set(report, "tags", &config.tags, &Map::new());
    let primary = &config.cluster.primary_security_group_tags;
    check_set(
        report,
        "cluster.primarySecurityGroupTags",
        primary,
        &config.tags,
    );
    for (name, group) in &config.node_groups {
        check_set(
            report,
            &format!("nodeGroups.{name}.tags"),
            &group.tags,
            &config.tags,
        );
    }
}

fn check_set(report: &mut Report, path: &str, tags: &Map<String>, inherited: &Map<String>) {
    if tags.is_empty() {
        return;
    }
    let count = inherited.len()
        + tags
            .keys()
            .filter(|key| !inherited.contains_key(*key))
            .count();
    if count > MAX_TAGS {
        let hint = format!("keep to {MAX_TAGS}: AWS allows 50, and eksup and EKS add their own");
        return report.error(path, format!("{count} tags are too many"), hint);
    }
    let mut seen: HashMap<_, _> = inherited
        .keys()
        .map(|key| (key.to_lowercase(), key))
        .collect();
    for key in tags.keys() {
        let (path, lower) = (format!("{path}.{key}"), key.to_lowercase());
        if let Some(prefix) = RESERVED.iter().find(|prefix| lower.starts_with(*prefix)) {
            report.error(
                &path,
                format!("tags that start with `{prefix}` are reserved"),
                "rename it",
            );
        } else if lower == "name" {
            report.error(
                &path,
                "eksup gives each resource its own `Name` tag",
                "remove or rename it",
            );
        } else if let Some(twin) = seen.insert(lower, key).filter(|twin| *twin != key) {
            report.error(
                &path,
                format!("IAM takes this and `{twin}` for one tag"),
                "keep one",
            );
        }
    }
}
