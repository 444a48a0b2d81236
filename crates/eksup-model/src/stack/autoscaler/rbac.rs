//! Its permissions: it watches all that the scheduler does, and taints and drains nodes.

use eksup_config::AUTOSCALER;
use serde_json::{Value, json};

use super::{NAMESPACE, manifest};

const API_VERSION: &str = "rbac.authorization.k8s.io/v1";
const READ: &str = "get list watch";

/// An API group, resources, verbs, and the one name that they are held to, if any.
type Rule = (&'static str, &'static str, &'static str, &'static str);

const CLUSTER_RULES: &[Rule] = &[
    ("", "events", "create patch", ""),
    ("", "namespaces pods replicationcontrollers", READ, ""),
    ("", "persistentvolumeclaims persistentvolumes", READ, ""),
    ("", "services", READ, ""),
    ("", "nodes", "get list update watch", ""),
    ("", "pods/eviction", "create", ""),
    ("", "pods/status", "update", ""),
    ("apps", "daemonsets deployments", READ, ""),
    ("apps", "replicasets statefulsets", READ, ""),
    ("batch", "cronjobs jobs", READ, ""),
    ("policy", "poddisruptionbudgets", READ, ""),
    ("resource.k8s.io", "deviceclasses resourceclaims", READ, ""),
    ("resource.k8s.io", "resourceslices", READ, ""),
    ("storage.k8s.io", "csidrivers csinodes", READ, ""),
    ("storage.k8s.io", "csistoragecapacities", READ, ""),
    ("storage.k8s.io", "storageclasses", READ, ""),
    ("storage.k8s.io", "volumeattachments", READ, ""),
];

/// For its status, the priority expander's settings, and the election of its leader.
const OWN_RULES: &[Rule] = &[
    ("", "configmaps", "create get list watch", ""),
    ("", "configmaps", "delete update", STATUS),
    ("coordination.k8s.io", "leases", "create", ""),
    ("coordination.k8s.io", "leases", "get update", AUTOSCALER),
];
const STATUS: &str = "cluster-autoscaler-status";

pub(super) fn all() -> Vec<Value> {
    [
        bound_role("ClusterRole", CLUSTER_RULES),
        bound_role("Role", OWN_RULES),
    ]
    .concat()
}

fn bound_role(kind: &str, rules: &[Rule]) -> [Value; 2] {
    let words = |text: &str| Value::from_iter(text.split(' '));
    let rules = rules.iter().map(|(group, resources, verbs, name)| {
        json!({
            "apiGroups": [group],
            "resources": words(resources),
            "resourceNames": (!name.is_empty()).then_some([name]),
            "verbs": words(verbs),
        })
    });
    let binding = json!({
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": AUTOSCALER},
        "subjects": [{"kind": "ServiceAccount", "name": AUTOSCALER, "namespace": NAMESPACE}],
    });
    [
        manifest(API_VERSION, kind, json!({"rules": Value::from_iter(rules)})),
        manifest(API_VERSION, &format!("{kind}Binding"), binding),
    ]
}
