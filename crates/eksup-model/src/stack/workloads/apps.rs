//! The apps in the graph, and the check that each is served.

mod certificates;
mod domains;
mod handover;
mod managed_certificates;
mod records;
mod zones;

use std::collections::{BTreeMap, BTreeSet};

use eksup_config::Config;
use eksup_engine::{Dependency, Input, Ref};
use serde_json::Value;

use super::app::{self, Placed};
use super::jobs::{self, Gates};
use super::manifests::Prerequisites;
use super::{backing, existing_subnets, ingress, ingress_groups, job, neighbours};
use crate::kinds::kube::{Object, Served, drop_nulls, marks};
use crate::stack::network::{Network, ids_of};
use crate::stack::objects::{is_built_in_namespace, namespace_manifest};
use crate::stack::{AppAddress, Blueprint, Inputs, Objects};
use domains::Domains;
use handover::Handover;

/// Where the apps go.
struct Target<'a> {
    after: &'a Prerequisites,
    /// `None` on another's cluster.
    network: Option<&'a Network>,
    handover: Handover<'a>,
    domains: Domains<'a>,
    gates: Gates<'a>,
}

/// An app that has an Ingress in the graph.
struct Member<'a> {
    placed: Placed<'a>,
    ingress: Ref<Object>,
    keys: Vec<String>,
    ready: Vec<Dependency>,
}

/// The apps' and the jobs' manifests, without ownership marks.
pub fn render(config: &Config) -> Vec<Value> {
    let namespaces: BTreeSet<_> = config.workloads().map(|one| one.app.namespace).collect();
    let mut manifests: Vec<_> = namespaces
        .iter()
        .filter(|name| !is_built_in_namespace(name))
        .map(|name| namespace_manifest(name))
        .collect();
    manifests.extend(job::render(config));
    for placed in app::all(config) {
        let (mut deployment, autoscaler) = (placed.deployment(&[]), placed.autoscaler());
        if autoscaler.is_some() {
            deployment["spec"]["replicas"] = Value::Null;
        }
        manifests.push(deployment);
        manifests.extend(
            [placed.service(), placed.disruption_budget(), autoscaler]
                .into_iter()
                .flatten(),
        );
        manifests.extend(placed.ingresses());
    }
    manifests.iter_mut().for_each(drop_nulls);
    manifests
}

pub(super) fn build(
    out: &mut Blueprint,
    objects: &mut Objects<'_>,
    after: &Prerequisites,
    network: Option<&Network>,
) {
    let inputs = objects.inputs;
    ingress_groups::check(inputs, out);
    let handover = Handover::new(inputs, &out.graph);
    let ingresses = app::all(inputs.config).flat_map(|placed| handover.ingresses(placed));
    let ingresses: Vec<_> = ingresses.map(as_applied).collect();
    neighbours::check(inputs, out, &ingresses, handover.leaving_ingresses());
    if let Some(network) = network {
        check_zones(inputs, out, network, handover.leaving_ingresses());
    }
    let mut target = Target {
        after,
        network,
        handover,
        domains: Domains::begin(inputs, out),
        gates: Gates::open(inputs),
    };
    let (first, rest): (Vec<_>, Vec<_>) =
        app::all(inputs.config).partition(|placed| backing::is_backing_app(inputs, *placed));
    for placed in first {
        add_app(out, objects, &target, placed);
    }
    target.gates = jobs::build(out, objects, after);
    let mut by_group: BTreeMap<String, Vec<Member<'_>>> = BTreeMap::new();
    for placed in rest {
        certificates::check(inputs, out, placed);
        let member = add_app(out, objects, &target, placed);
        if let Some((group, member)) = placed.group().zip(member) {
            by_group.entry(group).or_default().push(member);
        }
    }
    for (group, members) in by_group {
        let served = (!inputs.capacity.is_scaled_to_zero())
            .then(|| add_check(out, &target.handover, &group, &members));
        let is_new = |member: &&Member<'_>| target.handover.live_ingress(member.placed).is_none();
        let new_ingress = members.iter().find(is_new).map(|member| member.ingress);
        (target.domains.records).finish(inputs, out, &group, served, new_ingress);
        for Member {
            placed, ingress, ..
        } in members
        {
            let address = AppAddress {
                app: placed.name.to_owned(),
                host: placed.app.host.clone().unwrap_or_default(),
                path: placed.app.path.clone(),
                https: placed.app.certificate_arn().is_some(),
                has_record: inputs.config.dns.is_some(),
                load_balancer: String::new(),
            };
            out.apps.push(Input::new(move |r| AppAddress {
                load_balancer: match served {
                    Some(served) => r.get(served).clone(),
                    None => r.get(ingress).load_balancer.clone(),
                },
                ..address.clone()
            }));
        }
    }
}

/// With the mark by which an app's Ingress is known.
fn as_applied(mut ingress: Value) -> Object {
    ingress["metadata"]["labels"][marks::MANAGED_BY_LABEL] = marks::FIELD_MANAGER.into();
    ingress.into()
}

fn add_app<'a>(
    out: &mut Blueprint,
    objects: &mut Objects<'_>,
    target: &Target<'_>,
    placed: Placed<'a>,
) -> Option<Member<'a>> {
    let (handover, needs) = (&target.handover, target.after);
    let mut placement = objects.namespace(out, placed.namespace(), &needs.all);
    let copies = (placed.variables()).add_copies(out, objects, placed.namespace(), &placement);
    let runs = target.gates.runs_before(placed);
    // A job that fails leaves all of an app as it was. A new app's load balancer need not wait.
    if handover.live("deployment", placed).is_some() {
        placement.extend(runs);
    }
    let before_pods = [&placement[..], &needs.pods, &copies, runs].concat();
    if placed.app.host.is_none() {
        add_pods(out, objects, target, placed, &before_pods);
        objects.add(out, placed.service()?, &placement);
        return None;
    }
    let service = handover.service(placed)?;
    let (pods, ingresses);
    if handover.live("deployment", placed).is_some() {
        // A pod gets its readiness gate as it is made, and only if the webhook and the binding
        // exist by then. Without one, it would replace a pod that serves before it does itself.
        let after = [&placement[..], &needs.load_balancing].concat();
        let service = objects.add(out, service, &after);
        ingresses = add_ingresses(out, objects, target, placed, &[service.ready()]);
        let bound = ingresses.iter().map(|(_, ingress)| ingress.ready());
        let after: Vec<_> = (before_pods.into_iter().chain(bound))
            .chain([service.ready()])
            .collect();
        pods = add_pods(out, objects, target, placed, &after);
    } else {
        // The first pods replace none, so they start while the load balancer does.
        pods = add_pods(out, objects, target, placed, &before_pods);
        let mut after = vec![objects.add(out, service, &placement).ready()];
        after.extend(handover.joins_served_host(placed).then_some(pods));
        ingresses = add_ingresses(out, objects, target, placed, &after);
    }
    let ready = ingresses.iter().map(|(_, ingress)| ingress.ready());
    Some(Member {
        placed,
        ingress: ingresses.first()?.1,
        ready: ready.chain([pods]).collect(),
        keys: ingresses.into_iter().map(|(key, _)| key).collect(),
    })
}

/// Returns the Deployment's readiness.
fn add_pods(
    out: &mut Blueprint,
    objects: &mut Objects<'_>,
    target: &Target<'_>,
    placed: Placed<'_>,
    after: &[Dependency],
) -> Dependency {
    let host_nodes = objects.inputs.facts.workloads.host_nodes();
    let mut deployment = Object::from(target.handover.deployment(placed, host_nodes));
    target.gates.guard(placed, &mut deployment);
    let autoscaler = placed.autoscaler();
    if autoscaler.is_some() {
        deployment.leave_to_autoscaler();
    }
    let deployment = objects.add(out, deployment, after);
    for companion in [placed.disruption_budget(), autoscaler]
        .into_iter()
        .flatten()
    {
        objects.add(out, companion, &[deployment.exists()]);
    }
    deployment.ready()
}

/// Returns each with its key.
fn add_ingresses(
    out: &mut Blueprint,
    objects: &mut Objects<'_>,
    target: &Target<'_>,
    placed: Placed<'_>,
    after: &[Dependency],
) -> Vec<(String, Ref<Object>)> {
    let inputs = objects.inputs;
    let mut after = [&target.after.load_balancing[..], after].concat();
    let live = target.handover.live_ingress(placed);
    after.extend(target.domains.records.before_ingress(placed, live.as_ref()));
    let subnets = chosen_subnets(inputs, target.network, placed);
    let mut ingresses = Vec::new();
    for manifest in target.handover.ingresses(placed) {
        let key = Object::key_of(&manifest);
        // The controller's webhook refuses every Ingress while it has no node to run on.
        if inputs.capacity.is_scaled_to_zero() && inputs.inventory.get::<Object>(&key).is_none() {
            out.warn(
                format!("k8s/{key} is not made while the cluster has no nodes"),
                "run `eksup up` again once it has",
            );
            continue;
        }
        let (subnets, complete) = (subnets.clone(), target.domains.completion(placed));
        let ingress = objects.add_with(out, manifest, &after, move |r, manifest| {
            complete(r, manifest);
            let ids = subnets.get(r);
            if !ids.is_empty() {
                ingress::annotate(manifest, "subnets", &ids.join(","));
            }
        });
        ingresses.push((key, ingress));
    }
    ingresses
}

/// Left to itself, the controller finds subnets by tags that in a shared VPC may mean others, and
/// never moves a load balancer afterwards: pods in a zone that is added would get no traffic.
fn chosen_subnets(
    inputs: &Inputs<'_>,
    network: Option<&Network>,
    placed: Placed<'_>,
) -> Input<Vec<String>> {
    // Under Auto Mode the group's class names them.
    let group = placed
        .group()
        .filter(|group| !placed.is_on_auto_mode() && !names_subnets(inputs, group));
    let scheme = placed.app.scheme;
    // Another's controller has chosen these, and naming others would move its load balancer.
    let was_left = |group: &str| {
        let mut own = inputs.inventory.all::<Object>().map(|live| live.spec);
        inputs.config.load_balancer_controller.existing
            && own.any(|one| {
                one.alb_annotation("group.name") == group
                    && one.alb_annotation("subnets").is_empty()
            })
    };
    match (group, network) {
        (Some(group), Some(_)) if was_left(&group) => Input::default(),
        (Some(_), Some(network)) => ids_of(&ingress_groups::subnets(network, scheme)),
        (Some(group), None) => {
            Input::fixed(existing_subnets::of_group(inputs, &group, scheme).unwrap_or_default())
        }
        (None, _) => Input::default(),
    }
}

/// Whether the file chooses the group's subnets itself.
pub(super) fn names_subnets(inputs: &Inputs<'_>, group: &str) -> bool {
    let of_apps = (app::all(inputs.config).filter(|one| one.group().as_deref() == Some(group)))
        .map(|placed| placed.app.alb());
    let declared = (inputs
        .declared_objects()
        .filter(|one| one.alb_annotation("group.name") == group))
    .map(Object::alb);
    of_apps
        .chain(declared)
        .any(|alb| alb.get("subnets").is_some())
}

/// An Ingress that leaves goes on naming the old subnets, which conflicts with those that stay.
fn check_zones(inputs: &Inputs<'_>, out: &mut Blueprint, network: &Network, leaving: &[Object]) {
    for (group, scheme) in ingress_groups::of(inputs.config) {
        let zones = ingress_groups::subnets(network, scheme).len();
        let differs = |old: &&Object| {
            old.alb_annotation("group.name") == group
                && !old.is_deleting()
                && ![0, zones].contains(&old.alb().list("subnets").len())
        };
        if let Some(old) = leaving
            .iter()
            .find(differs)
            .filter(|_| !names_subnets(inputs, &group))
        {
            out.refuse(
                format!("k8s/{} is deleted last, and until then holds the load balancer of {group} in its old subnets", old.key()),
                "remove it in one `up`, and change the zones in another",
            );
        }
    }
}

fn add_check(
    out: &mut Blueprint,
    handover: &Handover<'_>,
    group: &str,
    members: &[Member<'_>],
) -> Ref<Served> {
    let served = Served {
        ingresses: members.iter().flat_map(|one| one.keys.clone()).collect(),
        leaving: handover.leaving(group),
    };
    let after: Vec<_> = members
        .iter()
        .flat_map(|member| member.ready.clone())
        .collect();
    out.graph.check(group, move |r| {
        r.after(&after);
        served.clone()
    })
}
