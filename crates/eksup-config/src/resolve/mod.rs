//! Fills in the defaults that depend on other keys. They are frozen for each config version.

mod addons;
mod auto_mode;
mod dns;
mod identity;
mod network;
mod nodes;
mod workloads;

use crate::report::Report;
use crate::{App, Config, Probe};

pub(crate) use addons::{CORE_ADDONS, COREDNS_LABELS, POD_IDENTITY_AGENT};
pub(crate) use identity::{is_used_on_windows, roles};
pub(crate) use network::required_endpoints;
pub(crate) use nodes::KARPENTER_VERSION;
pub use nodes::matches_wildcard;
pub(crate) use nodes::{may_run_on_fargate, runs_on_fargate};

pub(crate) fn resolve(config: &mut Config, report: &mut Report) {
    let preview = config.is_preview();
    config.states_protect = report.given("protect");
    workloads::resolve(config, report);
    config.edit_workloads(|_, _, app| resolve_app(app));
    dns::resolve(config);
    if !config.has_own_cluster() {
        config.load_balancer_controller.enabled = false;
        match preview {
            true => identity::accounts_of_preview(config, report),
            false => identity::accounts_on_existing_cluster(config, report),
        }
        identity::principals(config, report);
        return;
    }
    dedup(&mut config.cluster.logs.types);
    dedup(&mut config.cluster.endpoint.public_access_cidrs);
    for (key, group) in [
        ("cluster.securityGroup", &mut config.cluster.security_group),
        (
            "cluster.nodeSecurityGroup",
            &mut config.cluster.node_security_group,
        ),
    ] {
        group.is_absent = report.switch(key) == Some(false);
    }
    config.load_balancer_controller.enabled &= !config.load_balancer_controller.existing;
    auto_mode::resolve(config, report);
    nodes::resolve(config, report);
    identity::accounts(config, report);
    addons::resolve(config, report);
    identity::principals(config, report);
    network::resolve(config, report);
}

fn resolve_app(app: &mut App) {
    if app.host.is_some() {
        app.port.get_or_insert(80);
    }
    let probes = &mut app.probes;
    if app.port.is_some() {
        probes.readiness.get_or_insert_with(Probe::default);
    }
    for probe in [
        &mut probes.readiness,
        &mut probes.liveness,
        &mut probes.startup,
    ]
    .into_iter()
    .flatten()
    {
        if probe.command.is_empty() {
            probe.port = probe.port.or(app.port);
        }
    }
    for (name, variable) in &mut app.env {
        variable.resolve(name);
    }
    if let Some(autoscaling) = app
        .autoscaling
        .as_mut()
        .filter(|scaling| scaling.memory.is_none())
    {
        autoscaling.cpu.get_or_insert(80);
    }
}

/// Drops repeats from a list that stands for a set.
fn dedup<T: Ord>(items: &mut Vec<T>) {
    items.sort();
    items.dedup();
}
