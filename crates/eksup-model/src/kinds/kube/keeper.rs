//! An Ingress without a route, which keeps a group's load balancer while it has no other.

use serde_json::json;

use super::{
    ALB_ANNOTATION, CONTROLLER_NAMESPACE, INGRESS_CLASS, Object, auto_mode, drop_nulls, marks,
};

const SUFFIX: &str = ".previews";

/// The keeper for the load balancer of an Ingress, if that has one.
pub fn of(ingress: &Object) -> Option<Object> {
    let group = ingress.alb_annotation("group.name");
    if !ingress.is_on_alb() || group.is_empty() || ingress.output().load_balancer.is_empty() {
        return None;
    }
    let auto_class =
        auto_mode::group_of_class(ingress.ingress_class()).map(|_| ingress.ingress_class());
    let mut manifest = json!({
        "apiVersion": "networking.k8s.io/v1",
        "kind": "Ingress",
        "metadata": {
            "name": format!("{group}{SUFFIX}"),
            "namespace": CONTROLLER_NAMESPACE,
            "annotations": {
                format!("{ALB_ANNOTATION}group.name"): auto_class.is_none().then_some(group),
                format!("{ALB_ANNOTATION}scheme"): ingress.alb_annotation("scheme"),
                // No environment's `up` deletes it. The host's `down` does, like every Ingress.
                marks::RELEASED_ANNOTATION: ingress.namespace(),
            },
        },
        // Kubernetes asks for a rule. One without paths makes none on the load balancer.
        "spec": {"ingressClassName": auto_class.unwrap_or(INGRESS_CLASS), "rules": [{"host": "previews.invalid"}]},
    });
    drop_nulls(&mut manifest);
    Some(manifest.into())
}

pub fn is_keeper(ingress: &Object) -> bool {
    ingress.namespace() == CONTROLLER_NAMESPACE
        && ingress.name().strip_suffix(SUFFIX) == Some(ingress.alb_annotation("group.name"))
}
