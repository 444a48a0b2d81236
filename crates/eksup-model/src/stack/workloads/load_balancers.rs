//! Load balancers that are made while the control plane starts, for the controller to adopt.
//!
//! One takes minutes to become active, and would otherwise be the last thing to start.

use std::collections::BTreeSet;

use eksup_config::{IpFamily, Scheme};
use eksup_engine::{Dependency, Input};

use super::{app, ingress_groups};
use crate::Tags;
use crate::kinds::kube::{ALB_ANNOTATION, CONTROLLER, LoadBalancer, Object};
use crate::kinds::network::SecurityGroup;
use crate::stack::network::{Network, ids_of, security_group};
use crate::stack::{Blueprint, Inputs};

const GROUP_KEY: &str = "alb-head-start";
/// The controller keeps an adopted load balancer's name and subnets, so it must make these itself.
const CHOICES: [&str; 3] = ["customer-owned-ipv4-pool", "load-balancer-name", "subnets"];

/// Returns what the controller must wait for, or it would make load balancers of its own.
pub(super) fn build(
    inputs: &Inputs<'_>,
    out: &mut Blueprint,
    network: &Network,
) -> Vec<Dependency> {
    let config = inputs.config;
    let is_on = inputs.ingress.managed().is_some_and(|own| own.head_start);
    let mut wanted = ingress_groups::of(config);
    wanted.retain(|group, _| !config.auto_mode_serves(group));
    let taken = taken_groups(inputs);
    let mut fresh = wanted.clone();
    fresh.retain(|group, _| is_on && taken.as_ref().is_some_and(|taken| !taken.contains(group)));

    // An adopted one is the controller's to change and to delete, whatever the file says now.
    let own_group = inputs
        .inventory
        .get::<SecurityGroup>(GROUP_KEY)
        .map(|group| group.id);
    let mut needs_group = own_group.is_some() && is_on && !wanted.is_empty();
    let mut existing = Vec::new();
    for live in inputs.inventory.all::<LoadBalancer>() {
        let is_adopted = own_group
            .as_ref()
            .is_none_or(|id| !live.spec.security_groups.contains(id));
        if is_adopted || wanted.contains_key(&live.key) {
            needs_group |= !is_adopted;
            fresh.remove(&live.key);
            existing.push(
                out.graph
                    .add(&live.key, move |_| live.spec.clone())
                    .exists(),
            );
        }
    }
    if needs_group || !fresh.is_empty() {
        // It admits nothing. Without a group, a load balancer gets the VPC's default.
        let purpose = "Closes a load balancer until the controller adopts it";
        let closed = security_group(inputs, out, &network.vpc_id, GROUP_KEY, purpose);
        existing.extend(
            fresh
                .iter()
                .map(|(group, scheme)| add(inputs, out, network, group, *scheme, closed.clone())),
        );
    }
    existing
}

/// The groups whose load balancer may not be pre-created. `None` if none may, because a controller
/// has run, or might have: it would take a second load balancer with a group's tags for a stray one.
fn taken_groups(inputs: &Inputs<'_>) -> Option<BTreeSet<String>> {
    let has_run = inputs.inventory.all::<Object>().any(|live| {
        live.spec.is("ingress") || (live.spec.is("deployment") && live.spec.name() == CONTROLLER)
    });
    if has_run || inputs.inventory.unread().next().is_some() {
        return None;
    }
    let choosers = app::all(inputs.config).filter(|placed| {
        let has = |name| {
            placed
                .app
                .annotations
                .contains_key(&format!("{ALB_ANNOTATION}{name}"))
        };
        CHOICES.into_iter().any(has)
    });
    Some(choosers.filter_map(app::Placed::group).collect())
}

fn add(
    inputs: &Inputs<'_>,
    out: &mut Blueprint,
    network: &Network,
    group: &str,
    scheme: Scheme,
    closed: Input<String>,
) -> Dependency {
    let cluster = inputs.env.cluster_name();
    let name = LoadBalancer::name_of(&inputs.env.name, group);
    let is_dual_stack = inputs.config.network.ip_family == IpFamily::Ipv6;
    let subnets = ingress_groups::subnets(network, scheme);
    let ids = ids_of(&subnets);
    let controllers_tags: Tags = [
        (LoadBalancer::CLUSTER_TAG, cluster),
        (LoadBalancer::GROUP_TAG, group),
        (LoadBalancer::RESOURCE_TAG, "LoadBalancer"),
    ]
    .map(|(key, value)| (key.to_owned(), value.to_owned()))
    .into();
    let load_balancer = out.add(inputs, group, move |r, mut tags| {
        tags.extend(controllers_tags.clone());
        if scheme == Scheme::InternetFacing {
            r.after(subnets.iter().flat_map(|subnet| &subnet.egress));
        }
        LoadBalancer {
            name: name.clone(),
            scheme,
            is_dual_stack,
            subnets: ids.get(r),
            security_groups: vec![closed.get(r)],
            tags,
        }
    });
    load_balancer.exists()
}
