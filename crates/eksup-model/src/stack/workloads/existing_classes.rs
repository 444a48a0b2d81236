//! On an existing cluster: the IngressClasses that the apps need, and whether they can be served.

use eksup_config::Scheme;
use eksup_engine::Dependency;
use serde_json::json;

use super::existing_groups::OwnClass;
use super::{app, apps, auto_mode, existing_subnets, ingress_groups};
use crate::kinds::eks::Cluster;
use crate::kinds::kube::auto_mode::{self as names, class_of_group};
use crate::kinds::kube::{INGRESS_CONTROLLER, NAME_LABEL, Object, PARAMETERS_VERSION};
use crate::stack::{Blueprint, Inputs, Objects};

/// Returns what an Ingress must wait for.
pub(super) fn build(
    out: &mut Blueprint,
    objects: &mut Objects<'_>,
    classes: &[OwnClass],
) -> Vec<Dependency> {
    let inputs = objects.inputs;
    auto_mode::check_apps(inputs, out);
    check_subnets(inputs, out);
    check_namesakes(inputs, out);
    let add = |OwnClass {
                   group,
                   scheme,
                   is_for_auto_mode,
               }: &OwnClass| {
        let (name, kind) = (class_of_group(group), "IngressClassParams");
        let (version, controller) = match is_for_auto_mode {
            true => (names::API_VERSION, names::INGRESS_CONTROLLER),
            false => (PARAMETERS_VERSION, INGRESS_CONTROLLER),
        };
        // The controller is told its subnets by each Ingress.
        let subnets = existing_subnets::of_group(inputs, group, *scheme).filter(|ids| {
            *is_for_auto_mode && !ids.is_empty() && !apps::names_subnets(inputs, group)
        });
        let is_ipv6 = inputs
            .facts
            .existing
            .as_ref()
            .is_some_and(|cluster| cluster.found.is_ipv6);
        // No tags, because by default Auto Mode may create nothing that has one of ours.
        let spec = json!({
            "group": {"name": group},
            "scheme": scheme.api(),
            "subnets": subnets.map(|ids| json!({"ids": ids})),
            "ipAddressType": is_ipv6.then_some("dualstack"),
        });
        let parameters =
            json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec});
        let parameters = objects.add(out, parameters, &[]);
        let class = json!({
            "apiVersion": "networking.k8s.io/v1",
            "kind": "IngressClass",
            "metadata": {"name": name},
            "spec": {
                "controller": controller,
                "parameters": {"apiGroup": version.split('/').next(), "kind": kind, "name": name},
            },
        });
        objects.add(out, class, &[parameters.ready()]).ready()
    };
    classes.iter().map(add).collect()
}

/// An app's Service and its disruption budget select pods by their name label alone.
fn check_namesakes(inputs: &Inputs<'_>, out: &mut Blueprint) {
    let pods = (inputs.facts.workloads.installed.iter()).flat_map(|found| &found.namesakes);
    for placed in app::all(inputs.config) {
        let (namespace, name) = (placed.namespace(), placed.name);
        let is_anothers = |pod: &&Object| {
            let own_set = format!(
                "{name}-{}",
                pod.label("pod-template-hash").unwrap_or_default()
            );
            (pod.namespace(), pod.label(NAME_LABEL)) == (namespace, Some(name))
                && !pod.is_deleting()
                && pod.owners().iter().all(|owner| owner["name"] != own_set)
        };
        let Some(pod) = pods.clone().find(is_anothers) else {
            continue;
        };
        let message = format!(
            "apps.{name}: another's pod {namespace}/{} has the label {NAME_LABEL}={name}, so it would count as one of the app's, and get its requests",
            pod.name()
        );
        let hint = "give the app another name or `namespace`";
        // What already runs that way must not hold up other changes.
        match inputs
            .inventory
            .get::<Object>(&format!("deployment/{namespace}/{name}"))
        {
            Some(_) => out.warn(message, hint),
            None => out.refuse(message, hint),
        }
    }
}

/// For `loadBalancerController.existing`: a cluster that is yet to be made has none.
pub(super) fn check_cluster(inputs: &Inputs<'_>, out: &mut Blueprint) {
    let is_new = inputs.inventory.get::<Cluster>(Cluster::KEY).is_none();
    if is_new && !ingress_groups::of(inputs.config).is_empty() {
        out.refuse(
            "loadBalancerController.existing: a new cluster has no controller to serve the apps that have a `host`",
            "remove `existing`; or make the cluster and install your controller before you add those apps",
        );
    }
}

fn check_subnets(inputs: &Inputs<'_>, out: &mut Blueprint) {
    for (group, scheme) in ingress_groups::of(inputs.config) {
        if !apps::names_subnets(inputs, &group)
            && existing_subnets::of_group(inputs, &group, scheme).is_none()
        {
            let (which, other) = match scheme {
                Scheme::InternetFacing => ("public subnets", "use `scheme: internal`, or "),
                Scheme::Internal => ("subnets", ""),
            };
            out.refuse(
                format!("the load balancer of {group} needs {which} with free addresses in two zones, and the cluster's VPC has none"),
                format!("{other}name subnets in the annotation alb.ingress.kubernetes.io/subnets"),
            );
        }
    }
}
