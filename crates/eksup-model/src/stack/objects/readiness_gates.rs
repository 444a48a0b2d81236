//! Auto Mode gives readiness gates only to the pods of a namespace that asks for them. Without one,
//! a rollout stops an old pod before the load balancer sends requests to the new one.

use std::sync::Arc;

use eksup_config::Config;

use super::namespace_manifest;
use crate::kinds::kube::Object;
use crate::kinds::kube::auto_mode::GATE_LABEL;
use crate::stack::{Blueprint, Inputs};

fn are_needed(config: &Config, namespace: &str) -> bool {
    let owner = config.host.as_ref().unwrap_or(&config.name);
    config.apps.values().any(|app| {
        app.host.is_some()
            && app.namespace == namespace
            && config.auto_mode_serves(&app.group_in(owner))
    })
}

pub(super) fn request(config: &Config, namespace: &mut Object) {
    if are_needed(config, namespace.name()) {
        Arc::make_mut(&mut namespace.manifest)["metadata"]["labels"][GATE_LABEL] = "enabled".into();
    }
}

/// For a namespace that exists without us: the object to apply, if its label is ours to set.
pub(super) fn existing(inputs: &Inputs<'_>, out: &mut Blueprint, name: &str) -> Option<Object> {
    if !are_needed(inputs.config, name) {
        return None;
    }
    if name == "default" {
        return Some(Object {
            may_adopt: true,
            ..namespace_manifest(name).into()
        });
    }
    let message = format!(
        "the namespace {name} is not this environment's, so eksup cannot ask for readiness gates there, and a rollout may drop requests"
    );
    let is_told = out.warnings.iter().any(|one| one.message == message);
    if !is_told && !inputs.facts.workloads.gated_namespaces.contains(name) {
        out.warn(
            message,
            format!("run `kubectl label namespace {name} {GATE_LABEL}=enabled`"),
        );
    }
    None
}
