//! From a config and the facts to the graph of resources.
//!
//! Each part reads the [`Inputs`], adds to the [`Blueprint`], and returns what later parts need.

mod access;
mod addons;
mod address_mode;
mod app_address;
mod autoscaler;
mod blueprint;
mod capacity;
mod cluster;
mod compute;
mod helm;
mod ingress_controller;
mod inputs;
mod log_groups;
mod network;
mod objects;
mod placement;
mod pod_roles;
mod principals;
mod render;
mod roles;
mod workloads;

use eksup_config::{Config, IpFamily};
use eksup_engine::{Inventory, Memory};

pub use access::AUDITORS;
pub use app_address::{AppAddress, app_addresses};
pub use blueprint::{Blueprint, Finding};
pub use render::{render, render_gaps};
pub use workloads::releases;

use crate::Environment;
use crate::facts::existing_cluster::ExistingFacts;
use crate::facts::{Facts, Options};
use capacity::{Capacity, Sizing};
use ingress_controller::IngressController;
use inputs::Inputs;
use objects::Objects;

/// The inventory supplies the choices that were made at creation, so that they never turn into a diff.
pub fn build(
    config: &Config,
    env: &Environment,
    facts: &Facts,
    options: &Options,
    inventory: &Inventory,
    memory: &Memory,
) -> Blueprint {
    let mut config =
        ingress_controller::with_host_groups(placement::with_labels(config, inventory), facts);
    let (mut blueprint, mut classes) = (Blueprint::default(), Vec::new());
    // What a file leaves open on an existing cluster is decided by what that has.
    if let Some(cluster) = &facts.existing {
        let config = config.to_mut();
        if cluster.found.is_ipv6 {
            config.network.ip_family = IpFamily::Ipv6;
        }
        access::settle_identities(config, (facts, cluster), inventory, &mut blueprint);
        classes = workloads::settle_groups(config, (facts, cluster), inventory, &mut blueprint);
    } else if facts.workloads.installed.is_some() {
        // The cluster is ours or our host's, and only its load balancer controller is another's.
        let name = config
            .host
            .as_deref()
            .unwrap_or(env.cluster_name())
            .to_owned();
        let cluster = ExistingFacts {
            name,
            ..ExistingFacts::default()
        };
        classes = workloads::settle_groups(
            config.to_mut(),
            (facts, &cluster),
            inventory,
            &mut blueprint,
        );
        blueprint.existing_cluster = None;
    }
    access::keep_irsa(&mut config, inventory);
    let config = &*config;
    let sizings = Sizing::of_groups(config, inventory, memory);
    let inputs = Inputs {
        config,
        env,
        facts,
        options,
        inventory,
        memory,
        ingress: IngressController::of(config, facts),
        capacity: Capacity::of(config, &sizings),
        sizings,
    };
    blueprint.is_scaled_to_zero = inputs.capacity.is_scaled_to_zero();
    for warning in config.warnings() {
        blueprint.warn(warning.message, warning.hint);
    }
    placement::check(&inputs, &mut blueprint);
    if config.is_preview() {
        build_preview(&inputs, &mut blueprint);
    } else if config.cluster.existing.is_some() {
        let mut objects = Objects::new(&inputs);
        let service_accounts = access::build_service_accounts(&mut blueprint, &mut objects);
        workloads::build_on_existing(&mut blueprint, &mut objects, &classes, service_accounts);
    } else {
        build_cluster(&inputs, &mut blueprint, &classes);
    }
    blueprint
}

/// A namespace and what runs in it, on another environment's cluster.
fn build_preview(inputs: &Inputs<'_>, out: &mut Blueprint) {
    let mut objects = Objects::new(inputs);
    workloads::add_preview_namespace(out, &mut objects);
    let service_accounts = access::build_service_accounts(out, &mut objects);
    workloads::build_preview(out, &mut objects, service_accounts);
    objects.add_preview_outlines(out);
}

fn build_cluster(inputs: &Inputs<'_>, out: &mut Blueprint, classes: &[workloads::OwnClass]) {
    let network = &network::build(inputs, out);
    let principals = &principals::build_users(inputs, out);
    let cluster = &cluster::build(inputs, out, network, principals);
    let before_nodes = &addons::build_before_nodes(inputs, out, network, cluster);
    let mut objects = Objects::new(inputs);
    let context = compute::NodeContext {
        inputs,
        network,
        cluster,
        before_nodes,
    };
    let compute = &compute::build(out, &mut objects, context);
    let addons = &addons::build_after_nodes(out, &mut objects, cluster, compute);
    let service_accounts = &access::build(out, &mut objects, cluster, compute, principals);
    let autoscaler = autoscaler::build(out, &mut objects, cluster, compute);
    let platform = workloads::Platform {
        network,
        cluster,
        compute,
        addons,
        autoscaler,
        service_accounts,
    };
    workloads::build(out, &mut objects, &platform, classes);
    access::build_auditing(out, objects, cluster);
}
