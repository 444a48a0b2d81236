//! The IngressClasses by which Auto Mode builds load balancers, and what it would not serve as meant.

use std::collections::BTreeMap;

use eksup_config::alb::unsupported_by_auto_mode;
use eksup_config::{Config, IpFamily, Scheme};
use eksup_engine::{Dependency, Input};
use serde_json::{Value, json};

use super::{Platform, app, apps, ingress, ingress_groups};
use crate::impact::listed;
use crate::kinds::kube::auto_mode::{
    API_GROUP, API_VERSION, INGRESS_CONTROLLER, SERVICE_CLASS, class_of_group, group_of_class,
};
use crate::kinds::kube::{INGRESS_CLASS, Json, NAME_LABEL, Object};
use crate::stack::network::ids_of;
use crate::stack::{Blueprint, Inputs, Objects};

/// Returns what an Ingress must wait for.
pub(super) fn build(
    out: &mut Blueprint,
    objects: &mut Objects<'_>,
    platform: &Platform<'_>,
) -> Vec<Dependency> {
    let (inputs, config) = (objects.inputs, objects.inputs.config);
    if config.auto_mode.is_none() {
        return Vec::new();
    }
    check_annotations(inputs, out);
    check_handover(inputs, out);
    let mut ready = Vec::new();
    for (group, scheme) in groups(inputs) {
        let subnets = ingress_groups::subnets(platform.network, scheme);
        let mut after = platform.cluster.ready.clone();
        after.extend(subnets.iter().flat_map(|subnet| &subnet.egress));
        let ids = match apps::names_subnets(inputs, &group) {
            true => Input::default(),
            false => ids_of(&subnets),
        };
        let spec = json!({"group": {"name": group}, "scheme": scheme.api()});
        ready.push(add_class(
            out,
            objects,
            &class_of_group(&group),
            spec,
            ids,
            &after,
        ));
    }
    // For manifests and charts. Each Ingress of this class gets a load balancer of its own.
    let is_declared = (inputs.declared_objects())
        .any(|one| one.is("ingressclass") && one.name() == INGRESS_CLASS);
    if inputs.ingress.managed().is_none() && !is_declared && has_spare_classes(config) {
        let after = &platform.cluster.ready;
        ready.push(add_class(
            out,
            objects,
            INGRESS_CLASS,
            json!({}),
            Input::default(),
            after,
        ));
    }
    ready
}

fn has_spare_classes(config: &Config) -> bool {
    (config.auto_mode.as_ref()).is_some_and(|own| own.ingress_classes)
}

/// The apps' groups, and the two that previews join.
fn groups(inputs: &Inputs<'_>) -> BTreeMap<String, Scheme> {
    let config = inputs.config;
    let schemes = [Scheme::InternetFacing, Scheme::Internal];
    let mut all =
        BTreeMap::from(schemes.map(|one| (ingress::default_group(&config.name, one), one)));
    // One that exists may be serving previews.
    let exists = |group: &str| {
        (inputs
            .inventory
            .get::<Object>(&format!("ingressclass/{}", class_of_group(group))))
        .is_some()
    };
    all.retain(|group, _| has_spare_classes(config) || exists(group));
    all.extend(ingress_groups::of(config));
    all.retain(|group, _| config.auto_mode_serves(group));
    all
}

fn add_class(
    out: &mut Blueprint,
    objects: &mut Objects<'_>,
    name: &str,
    mut spec: Value,
    subnets: Input<Vec<String>>,
    after: &[Dependency],
) -> Dependency {
    let (config, kind) = (objects.inputs.config, "IngressClassParams");
    let all = objects.inputs.auto_mode_tags();
    if !all.is_empty() {
        spec["tags"] = all
            .iter()
            .map(|(key, value)| json!({"key": key, "value": value}))
            .collect();
    }
    if config.network.ip_family == IpFamily::Ipv6 {
        spec["ipAddressType"] = "dualstack".into();
    }
    let parameters =
        json!({"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec});
    let parameters = objects.add_with(out, parameters, after, move |r, manifest| {
        let ids = subnets.get(r);
        if !ids.is_empty() {
            manifest["spec"]["subnets"] = json!({"ids": ids});
        }
    });
    let class = json!({
        "apiVersion": "networking.k8s.io/v1",
        "kind": "IngressClass",
        "metadata": {"name": name},
        "spec": {
            "controller": INGRESS_CONTROLLER,
            "parameters": {"apiGroup": API_GROUP, "kind": kind, "name": name},
        },
    });
    objects.add(out, class, &[parameters.ready()]).ready()
}

/// Whether Auto Mode serves an Ingress of this class after the run.
fn serves_class(inputs: &Inputs<'_>, class: &str) -> bool {
    let mut declared = inputs.declared_objects();
    match declared.find(|one| one.is("ingressclass") && one.name() == class) {
        Some(own) => own.manifest["spec"]["controller"] == INGRESS_CONTROLLER,
        None if class == INGRESS_CLASS => inputs.ingress.managed().is_none(),
        None => group_of_class(class).is_some(),
    }
}

fn serves(inputs: &Inputs<'_>, object: &Object) -> bool {
    if object.is("ingress") {
        let annotated = object.annotation("kubernetes.io/ingress.class");
        return serves_class(inputs, annotated.unwrap_or(object.ingress_class()));
    }
    let class = object.manifest["spec"]["loadBalancerClass"].as_str();
    (object.is("service") && object.has_load_balancer())
        && class.map_or(inputs.ingress.managed().is_none(), |one| {
            one == SERVICE_CLASS
        })
}

/// Auto Mode passes over these without a word, so a firewall or a login would simply be missing.
fn check_annotations(inputs: &Inputs<'_>, out: &mut Blueprint) {
    for object in inputs.declared_objects().filter(|one| serves(inputs, one)) {
        let all = object.manifest["metadata"]["annotations"].entries();
        let all = all.map(|(key, value)| (key.as_str(), value.text()));
        refuse_unsupported(out, &format!("k8s/{}", object.key()), all);
    }
}

/// A file cannot know what another's cluster runs.
pub(super) fn check_apps(inputs: &Inputs<'_>, out: &mut Blueprint) {
    for placed in app::all(inputs.config).filter(|one| one.is_on_auto_mode()) {
        let all = placed.app.annotations.iter();
        let all = all.map(|(key, value)| (key.as_str(), value.as_str()));
        refuse_unsupported(out, &format!("apps.{}", placed.name), all);
    }
}

fn refuse_unsupported<'a>(
    out: &mut Blueprint,
    subject: &str,
    annotations: impl Iterator<Item = (&'a str, &'a str)>,
) {
    for (key, value) in annotations {
        if let Some(hint) = unsupported_by_auto_mode(key, value) {
            out.refuse(
                format!("{subject}: Auto Mode does not support the annotation {key}"),
                hint,
            );
        }
    }
}

/// Whether Auto Mode or the controller has built its load balancer, by the finalizer that each sets.
fn is_built_by_auto_mode(ingress: &Object) -> Option<bool> {
    let mut finalizers = ingress.manifest["metadata"]["finalizers"].items().iter();
    finalizers.find_map(
        |name| match name.text().trim_start_matches("group.").split_once('/')?.0 {
            "ingress.eks.amazonaws.com" => Some(true),
            "ingress.k8s.aws" => Some(false),
            _ => None,
        },
    )
}

/// Neither takes over the other's load balancer. An app can move to another group, which is a move
/// between load balancers like any other, as long as its old class stays with its old builder.
fn check_handover(inputs: &Inputs<'_>, out: &mut Blueprint) {
    let ours = inputs.inventory.all::<Object>().map(|live| live.spec);
    // Unless eksup makes or made the class `alb`, others' Ingresses stay with whoever serves them.
    let class = inputs
        .inventory
        .get::<Object>(&format!("ingressclass/{INGRESS_CLASS}"));
    let decides_class =
        class.is_some() || inputs.ingress.managed().is_some() || has_spare_classes(inputs.config);
    let others = inputs.facts.workloads.foreign_ingresses.iter();
    let all = ours.chain(others.filter(|_| decides_class).cloned());
    let mut stranded: BTreeMap<bool, Vec<String>> = BTreeMap::new();
    for live in all.filter(|one| one.is("ingress") && one.has_alb_class() && !one.is_deleting()) {
        let Some(was_auto) = is_built_by_auto_mode(&live) else {
            continue;
        };
        let group = live.alb_annotation("group.name");
        let changes_in_place = app::all(inputs.config).any(|placed| {
            (live.namespace(), live.label(NAME_LABEL)) == (placed.namespace(), Some(placed.name))
                && placed.group().as_deref() == Some(group)
                && placed.is_on_auto_mode() != was_auto
        });
        if changes_in_place || serves_class(inputs, live.ingress_class()) != was_auto {
            let name = format!("{}/{}", live.namespace(), live.name());
            stranded.entry(was_auto).or_default().push(name);
        }
    }
    for (was_auto, names) in stranded {
        let (from, to, hint) = if was_auto {
            (
                "Auto Mode",
                "the controller",
                "list an app's group in `autoMode.ingressGroups` to keep its load balancer, or give it another `group` to move it; remove any other Ingress first",
            )
        } else {
            (
                "the controller",
                "Auto Mode",
                "set `loadBalancerController: true`, which keeps it as it is. To move the apps afterwards: \
                 1. give them a new `group`, list that in `autoMode.ingressGroups`, and run `eksup up` with no change to their pods; \
                 2. remove `loadBalancerController` and `ingressGroups`",
            )
        };
        let message = format!(
            "autoMode: {from} built the load balancer of the Ingress {}, and {to} cannot take it over",
            listed(names)
        );
        out.refuse(message, hint);
    }
}
