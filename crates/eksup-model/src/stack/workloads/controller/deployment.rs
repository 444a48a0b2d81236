use eksup_config::Config;
use serde_json::{Value, json};

use super::{manifest, selector};
use crate::kinds::kube::{CONTROLLER, INGRESS_CLASS, WEBHOOK_SECRET, marks};
use crate::{Environment, Tags, tags};

pub(super) const WEBHOOK_PORT: &str = "webhook-server";
const HEALTH_PORT: u16 = 61779;

/// All of it but what [`complete`] adds.
pub(super) fn deployment(config: &Config, env: &Environment, unavailable: &[&str]) -> Value {
    let controller = &config.load_balancer_controller;
    let probe = |path, delay, period| {
        json!({
            "httpGet": {"path": path, "port": HEALTH_PORT},
            "initialDelaySeconds": delay,
            "periodSeconds": period,
            "timeoutSeconds": 10,
        })
    };
    let container = json!({
        "name": CONTROLLER,
        "image": controller.image,
        "args": flags(config, env, unavailable),
        "ports": [
            {"name": WEBHOOK_PORT, "containerPort": 9443},
            {"name": "metrics-server", "containerPort": 8080},
        ],
        "livenessProbe": probe("/healthz", 30, 10),
        "readinessProbe": probe("/readyz", 2, 3),
        "securityContext": {
            "allowPrivilegeEscalation": false,
            "readOnlyRootFilesystem": true,
            "runAsNonRoot": true,
        },
        "volumeMounts": [
            {"name": "cert", "mountPath": "/tmp/k8s-webhook-server/serving-certs", "readOnly": true},
        ],
    });
    let apart = json!({
        "weight": 100,
        "podAffinityTerm": {
            "topologyKey": "kubernetes.io/hostname",
            "labelSelector": {"matchLabels": selector()},
        },
    });
    let pod = json!({
        "serviceAccountName": CONTROLLER,
        "priorityClassName": "system-cluster-critical",
        "terminationGracePeriodSeconds": 10,
        "securityContext": {"fsGroup": 65534},
        "affinity": {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [apart]}},
        "containers": [container],
        "volumes": [{"name": "cert", "secret": {"secretName": WEBHOOK_SECRET}}],
    });
    let scraping = json!({"prometheus.io/scrape": "true", "prometheus.io/port": "8080"});
    let spec = json!({
        "replicas": controller.replicas,
        "selector": {"matchLabels": selector()},
        "template": {"metadata": {"labels": selector(), "annotations": scraping}, "spec": pod},
    });
    manifest("apps/v1", "Deployment", CONTROLLER, json!({"spec": spec}))
}

/// Adds what other resources decide. A new `revision` restarts the pods.
pub(super) fn complete(deployment: &mut Value, vpc_id: &str, revision: &str) {
    let template = &mut deployment["spec"]["template"];
    template["metadata"]["annotations"][marks::REVISION_ANNOTATION] = revision.into();
    if let Some(flags) = template["spec"]["containers"][0]["args"].as_array_mut() {
        flags.push(format!("--aws-vpc-id={vpc_id}").into());
    }
}

fn flags(config: &Config, env: &Environment, unavailable: &[&str]) -> Vec<String> {
    let mut flags = vec![
        format!("--cluster-name={}", env.cluster_name()),
        format!("--ingress-class={INGRESS_CLASS}"),
        // Told neither region nor VPC, it asks instance metadata, which pods cannot reach.
        format!("--aws-region={}", env.region),
        // It strips every tag that it does not know.
        format!(
            "--external-managed-tags={},{}",
            tags::ENVIRONMENT,
            tags::ADDRESS
        ),
        // By default it leaves an Ingress without an address for two minutes at a time.
        "--lb-stabilization-monitor-interval=5s".to_owned(),
    ];
    if !config.tags.is_empty() {
        flags.push(format!("--default-tags={}", tag_list(&config.tags)));
    }
    flags.extend(
        unavailable
            .iter()
            .map(|service| format!("--enable-{service}=false")),
    );
    flags
}

/// The flag is read as CSV, unless it has a single `=`.
fn tag_list(tags: &Tags) -> String {
    let pairs: Vec<_> = tags
        .iter()
        .map(|(key, value)| format!("{key}={value}"))
        .collect();
    let is_csv = pairs.concat().matches('=').count() > 1;
    let fields = pairs.into_iter().map(|pair| {
        if is_csv && pair.contains([',', '"']) {
            format!("\"{}\"", pair.replace('"', "\"\""))
        } else {
            pair
        }
    });
    // Kubernetes expands `$(NAME)` in arguments.
    fields.collect::<Vec<_>>().join(",").replace('$', "$$")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tags_are_quoted_only_where_the_flag_is_csv() {
        let mut tags = Tags::from([("a".to_owned(), "x,y".to_owned())]);
        assert_eq!(tag_list(&tags), "a=x,y");
        tags.insert("b".to_owned(), "$(HOME)".to_owned());
        assert_eq!(tag_list(&tags), r#""a=x,y",b=$$(HOME)"#);
    }
}
