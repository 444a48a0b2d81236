//! Auto Mode, and a controller that eksup did not install, give readiness gates only to the pods of a
//! namespace that asks for them. Without one, a rollout stops an old pod before the load balancer
//! sends requests to the new one.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::namespace_manifest;
use crate::adoption::has_adopted_cluster;
use crate::kinds::kube::{GATE_LABEL, Object, auto_mode, marks};
use crate::stack::{Blueprint, Inputs};

/// Those that the namespace needs for its apps.
fn labels(inputs: &Inputs<'_>, namespace: &str) -> BTreeSet<&'static str> {
    let config = inputs.config;
    let owner = config.host.as_ref().unwrap_or(&config.name);
    let is_anothers = inputs
        .facts
        .workloads
        .installed
        .as_ref()
        .is_some_and(|found| {
            (found.controller.as_ref())
                .is_none_or(|one| one.label(marks::ENVIRONMENT_LABEL).is_none())
        });
    let apps =
        (config.apps.values()).filter(|app| app.host.is_some() && app.namespace == namespace);
    let each = apps.filter_map(|app| match config.auto_mode_serves(&app.group_in(owner)) {
        true => Some(auto_mode::GATE_LABEL),
        false => is_anothers.then_some(GATE_LABEL),
    });
    each.collect()
}

pub(super) fn request(inputs: &Inputs<'_>, namespace: &mut Object) {
    for label in labels(inputs, namespace.name()) {
        Arc::make_mut(&mut namespace.manifest)["metadata"]["labels"][label] = "enabled".into();
    }
}

/// For a namespace that exists without us: the object to apply, if its label is ours to set.
pub(super) fn existing(inputs: &Inputs<'_>, out: &mut Blueprint, name: &str) -> Option<Object> {
    let (facts, label) = (&inputs.facts.workloads, labels(inputs, name).pop_first()?);
    // On a cluster that another tool made, the label would hold back others' pods too.
    let has_others_pods = inputs.facts.existing.is_some()
        || facts.installed.is_some()
        || has_adopted_cluster(inputs.inventory);
    if name == "default" && !has_others_pods {
        return Some(Object {
            may_adopt: true,
            ..namespace_manifest(name).into()
        });
    }
    let gated = match &facts.installed {
        Some(installed) if label == GATE_LABEL => &installed.gated_namespaces,
        _ => &facts.gated_namespaces,
    };
    let message = format!(
        "the namespace {name} is not this environment's, so eksup cannot ask for readiness gates there, and a rollout may drop requests"
    );
    let is_told = out.warnings.iter().any(|one| one.message == message);
    if !is_told && !gated.contains(name) {
        out.warn(
            message,
            format!("run `kubectl label namespace {name} {label}=enabled`, or give the apps a new `namespace`"),
        );
    }
    None
}
