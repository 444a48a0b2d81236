//! The default `StorageClass`, without which a claim that names none stays pending.

use serde_json::{Value, json};

use crate::kinds::kube::Object;
use crate::kinds::kube::auto_mode::{COMPUTE_TYPE_LABEL, STORAGE_DRIVER};
use crate::stack::cluster::ClusterRef;
use crate::stack::{Blueprint, Objects};

const NAME: &str = "gp3";
const DEFAULT_ANNOTATION: &str = "storageclass.kubernetes.io/is-default-class";
const AUTO_MODE_NAME: &str = "auto-gp3";

pub(super) fn build(out: &mut Blueprint, objects: &mut Objects<'_>, cluster: &ClusterRef) {
    if !objects.inputs.config.cluster.default_storage_class {
        return;
    }
    for_driver(out, objects, cluster);
    for_auto_mode(out, objects, cluster);
}

/// It comes with the EBS driver, unless the file brings a default class of its own.
fn for_driver(out: &mut Blueprint, objects: &mut Objects<'_>, cluster: &ClusterRef) {
    let inputs = objects.inputs;
    let Some(driver) = inputs.config.addons.get("aws-ebs-csi-driver") else {
        return;
    };
    let drivers_own = driver.configuration.get("defaultStorageClass");
    let mut declared = inputs.declared_objects();
    if drivers_own.is_some_and(|class| class["enabled"] == true) || declared.any(takes_its_place) {
        return;
    }
    objects.add(out, manifest(NAME, "ebs.csi.aws.com"), &cluster.ready);
}

/// Beside the EBS driver it is not the default, so that claims go on getting the volumes they got.
fn for_auto_mode(out: &mut Blueprint, objects: &mut Objects<'_>, cluster: &ClusterRef) {
    let (inputs, config) = (objects.inputs, objects.inputs.config);
    let classes = || {
        inputs
            .declared_objects()
            .filter(|one| one.is("storageclass"))
    };
    if config.auto_mode.is_none() || classes().any(|one| one.name() == AUTO_MODE_NAME) {
        return;
    }
    let mut class = manifest(AUTO_MODE_NAME, STORAGE_DRIVER);
    if config.addons.contains_key("aws-ebs-csi-driver") || classes().any(is_default) {
        class["metadata"]["annotations"] = Value::Null;
    }
    // No other node can mount its volumes.
    let on_its_nodes = json!({"key": COMPUTE_TYPE_LABEL, "values": ["auto"]});
    class["allowedTopologies"] = json!([{"matchLabelExpressions": [on_its_nodes]}]);
    for (number, (key, value)) in (1..).zip(&config.tags) {
        class["parameters"][format!("tagSpecification_{number}")] = format!("{key}={value}").into();
    }
    objects.add(out, class, &cluster.ready);
}

fn manifest(name: &str, provisioner: &str) -> Value {
    json!({
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": {"name": name, "annotations": {DEFAULT_ANNOTATION: "true"}},
        "provisioner": provisioner,
        "parameters": {"type": "gp3", "encrypted": "true"},
        "reclaimPolicy": "Delete",
        "volumeBindingMode": "WaitForFirstConsumer",
        "allowVolumeExpansion": true,
    })
}

fn is_default(class: &Object) -> bool {
    class.annotation(DEFAULT_ANNOTATION) == Some("true")
}

fn takes_its_place(object: &Object) -> bool {
    object.manifest["kind"] == "StorageClass" && (is_default(object) || object.name() == NAME)
}
