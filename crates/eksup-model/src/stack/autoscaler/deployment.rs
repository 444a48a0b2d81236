use eksup_config::AUTOSCALER;
use serde_json::{Value, json};

use super::{manifest, selector};
use crate::{Environment, tags};

/// Where it serves its metrics and its health.
const PORT: u16 = 8085;

pub(super) fn deployment(env: &Environment, image: &str, own_flags: &[String]) -> Value {
    let container = json!({
        "name": AUTOSCALER,
        "image": image,
        "command": ["/cluster-autoscaler"],
        "args": flags(env, own_flags),
        // Without it, it asks instance metadata, which pods cannot reach.
        "env": [{"name": "AWS_REGION", "value": env.region}],
        "ports": [{"name": "metrics", "containerPort": PORT}],
        "livenessProbe": {"httpGet": {"path": "/health-check", "port": PORT}, "timeoutSeconds": 10},
        // Fargate sizes a pod by its requests. Its memory grows with the cluster, so it has no limit.
        "resources": {"requests": {"cpu": "100m", "memory": "600Mi"}},
        "securityContext": {
            "allowPrivilegeEscalation": false,
            "capabilities": {"drop": ["ALL"]},
            "readOnlyRootFilesystem": true,
        },
    });
    let pod = json!({
        "serviceAccountName": AUTOSCALER,
        // On full nodes it takes another pod's place, and then adds a node for that one.
        "priorityClassName": "system-cluster-critical",
        // With the VPC's resolver it can start a node for CoreDNS itself.
        "dnsPolicy": "Default",
        "nodeSelector": {"kubernetes.io/os": "linux"},
        "tolerations": [{"key": "CriticalAddonsOnly", "operator": "Exists"}],
        "securityContext": {
            "runAsNonRoot": true,
            "runAsUser": 65534,
            "fsGroup": 65534,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "containers": [container],
    });
    // It must never end the node that it runs on, which may be the last.
    let annotations = json!({"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"});
    let spec = json!({
        "replicas": 1,
        "selector": {"matchLabels": selector()},
        "template": {"metadata": {"labels": selector(), "annotations": annotations}, "spec": pod},
    });
    manifest("apps/v1", "Deployment", json!({"spec": spec}))
}

fn flags(env: &Environment, own: &[String]) -> Vec<String> {
    let (tag, name) = (tags::AUTOSCALE, &env.name);
    let mut flags = vec![
        "--cloud-provider=aws".to_owned(),
        format!("--node-group-auto-discovery=asg:tag={tag}={name}"),
        // Older releases choose among the groups that fit at random.
        "--expander=least-waste".to_owned(),
        "--balance-similar-node-groups=true".to_owned(),
        // Otherwise a node stays for as long as CoreDNS or a controller happens to be on it.
        "--skip-nodes-with-system-pods=false".to_owned(),
    ];
    let name_of = |flag: &String| flag.split('=').next().map(str::to_owned);
    flags.retain(|flag| own.iter().all(|other| name_of(other) != name_of(flag)));
    // Kubernetes expands `$(NAME)` in arguments.
    flags.extend(own.iter().map(|flag| flag.replace('$', "$$")));
    flags
}
