//! What makes a Kubernetes object ours. These are a stored format.

use eksup_engine::{Address, Kind};
use serde_json::Value;

use super::{Json, Object, ResourceType};
use crate::names;

pub const FIELD_MANAGER: &str = "eksup";
pub const MANAGED_BY_LABEL: &str = "app.kubernetes.io/managed-by";
pub const ENVIRONMENT_LABEL: &str = "eksup/env";
pub const ADDRESS_ANNOTATION: &str = "eksup/address";
/// A hash of which fields were applied, without their values. The server tracks some lists and
/// maps only as a whole, so nothing else tells a field dropped from one from a server's default.
pub const SHAPE_ANNOTATION: &str = "eksup/shape";

/// The paths of the fields whose values came from a variable, as a JSON list.
pub const SENSITIVE_ANNOTATION: &str = "eksup/sensitive";
/// The environment that let go of it, and may take it back.
pub const RELEASED_ANNOTATION: &str = "eksup/released-by";
/// On the namespace of a preview on an existing cluster, its host.
pub const HOST_ANNOTATION: &str = "eksup/host";
/// On an app's Ingress, its class where that is an existing cluster's, under a name of its own.
pub const CLASS_ANNOTATION: &str = "eksup/alb-class";
/// On a Secret or a ConfigMap, how often its data has changed.
pub const CHANGES_ANNOTATION: &str = "eksup/changes";
/// On a pod template, that count for each of them that its pods read.
pub const INPUTS_ANNOTATION: &str = "eksup/inputs";

/// On a copy of a secret in AWS: its source's ARN, the version, and how many entries were written.
pub const SOURCE_ANNOTATION: &str = "eksup/source";
pub const VERSION_ANNOTATION: &str = "eksup/source-version";
pub const ENTRIES_ANNOTATION: &str = "eksup/entries";

/// On a pod template, a hash of what its pods read only as they start.
pub(crate) const REVISION_ANNOTATION: &str = "eksup/revision";

/// The DNS name of a load balancer that was deleted. Writing it wakes the controller.
pub const LOST_ANNOTATION: &str = "eksup/deleted-load-balancer";
/// The same for an edited listener. It holds a count and the cause, so that the same repair twice
/// is a change both times.
pub const REPAIR_ANNOTATION: &str = "eksup/repair";

/// On a Deployment, the jobs that have succeeded for its image.
pub const AFTER_JOBS_ANNOTATION: &str = "eksup/after-jobs";
/// On a CronJob, the apps in its job's `before`.
pub const BEFORE_ANNOTATION: &str = "eksup/before";
/// On a Deployment or a CronJob, the app whose image it runs.
pub const IMAGE_FROM_ANNOTATION: &str = "eksup/image-from";
/// On the CronJob of one of `jobs`, and on the Jobs that it starts.
pub const JOB_LABEL: &str = "eksup/job";
/// On a Job that precedes apps, and on its pods.
pub const JOB_RUN_LABEL: &str = "eksup/job-run";
/// On such a Job, the change of each app that it runs for, as a JSON map.
pub const PRECEDES_ANNOTATION: &str = "eksup/precedes";
/// On the nodes of a group that an app or a job names. It holds the group's key.
pub const NODE_GROUP_LABEL: &str = "eksup/node-group";
/// Kubernetes's own count of a Deployment's pod templates.
pub const DEPLOYMENT_REVISION: &str = "deployment.kubernetes.io/revision";

const LABEL_LIMIT: usize = 63;

/// The value of [`ENVIRONMENT_LABEL`].
pub fn environment_label(environment: &str) -> String {
    names::fit(environment, LABEL_LIMIT)
}

pub(crate) fn add(manifest: &mut Value, environment: &str) {
    let address = Address::new(Object::NAME, &Object::key_of(manifest));
    let mut outline = String::new();
    trace(manifest, &mut outline);
    let metadata = &mut manifest["metadata"];
    // A selector may depend on the manifest's own value.
    if metadata["labels"][MANAGED_BY_LABEL].is_null() {
        metadata["labels"][MANAGED_BY_LABEL] = FIELD_MANAGER.into();
    }
    metadata["labels"][ENVIRONMENT_LABEL] = environment_label(environment).into();
    metadata["annotations"][ADDRESS_ANNOTATION] = address.as_str().into();
    metadata["annotations"][SHAPE_ANNOTATION] = names::short_hash(&outline).into();
}

/// The key that a live object was applied at. Controllers copy labels and annotations to what they
/// make, so an address counts only on the object that it names.
pub fn key_on(live: &Value) -> Option<String> {
    let metadata = &live["metadata"];
    let address = Address::parse(metadata["annotations"][ADDRESS_ANNOTATION].text())?;
    let key = address.key();
    // Without a cluster, a custom resource may have been given a namespace that it cannot have.
    let is_same_outside_namespaces = || {
        metadata["namespace"].is_null()
            && key.starts_with(&format!("{}/", ResourceType::of(live).word()))
            && key.ends_with(&format!("/{}", metadata["name"].text()))
    };
    (key == Object::key_of(live) || is_same_outside_namespaces()).then(|| key.to_owned())
}

fn trace(value: &Value, outline: &mut String) {
    outline.push('(');
    let mut entries: Vec<_> = value.entries().collect();
    entries.sort_by_key(|(key, _)| *key);
    for (key, inner) in entries {
        outline.push_str(key);
        trace(inner, outline);
    }
    for item in value.items() {
        trace(item, outline);
    }
    outline.push(')');
}
