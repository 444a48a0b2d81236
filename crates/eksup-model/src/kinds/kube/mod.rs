//! Kubernetes objects, and the load balancers in front of them.

pub mod auto_mode;
mod diff;
mod exposure;
mod immutable;
mod job_run;
pub mod keeper;
mod load_balancer;
pub mod managed_fields;
pub mod marks;
mod object;
mod pod_credentials;
pub mod quantity;
mod redaction;
mod references;
mod resource_type;
mod secret_copy;
mod secret_outline;
mod served;
mod typed;

pub use job_run::{JobRun, JobState, Successor};
pub use load_balancer::LoadBalancer;
pub use object::{Object, ObjectOutput};
pub use pod_credentials::PodCredentials;
pub use references::Reference;
pub use resource_type::ResourceType;
pub use secret_copy::{Origin, SecretCopy};
pub use secret_outline::SecretOutline;
pub use served::*;
pub use typed::typed;

use serde_json::Value;

use crate::kinds::{Policy, Registered, Section};

/// The prefix of the annotations that the load balancer controller reads.
pub const ALB_ANNOTATION: &str = eksup_config::alb::PREFIX;
/// The name of the controller's Deployment and service account, and where they are.
pub const CONTROLLER: &str = "aws-load-balancer-controller";
pub const CONTROLLER_NAMESPACE: &str = "kube-system";
/// The Service in front of its webhooks, and the Secret with their certificate.
pub const WEBHOOK_SERVICE: &str = "aws-load-balancer-webhook-service";
pub const WEBHOOK_SECRET: &str = "aws-load-balancer-tls";
pub const INGRESS_CLASS: &str = "alb";
/// As an IngressClass names it, and the version of that class's parameters.
pub const INGRESS_CONTROLLER: &str = "ingress.k8s.aws/alb";
pub const PARAMETERS_VERSION: &str = "elbv2.k8s.aws/v1beta1";
/// On a namespace, the controller's own way to be asked for readiness gates.
pub const GATE_LABEL: &str = "elbv2.k8s.aws/pod-readiness-gate-inject";

impl Registered for Object {
    const SECTION: Section = Section::Workloads;

    fn permissions(_policy: &mut Policy<'_>) {}

    /// Some of the controller's have no namespace to tell by.
    fn is_system(key: &str) -> bool {
        let marks = [
            "aws-load-balancer",
            ".amazonaws.com/",
            ".k8s.aws",
            "ingressclass/",
            "karpenter",
            "storageclass/",
        ];
        key.split('/').nth(1) == Some("kube-system") || marks.iter().any(|mark| key.contains(mark))
    }
}

/// Lenient readers for manifests, where an absent field means an empty one.
pub trait Json {
    fn text(&self) -> &str;
    fn items(&self) -> &[Value];
    fn count(&self) -> u64;
    fn entries(&self) -> impl Iterator<Item = (&String, &Value)>;
}

impl Json for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn count(&self) -> u64 {
        self.as_u64().unwrap_or_default()
    }

    fn entries(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.as_object().into_iter().flatten()
    }
}

/// A null field is an absent one, so a manifest may be written with `Option`s.
pub fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, inner| !inner.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
