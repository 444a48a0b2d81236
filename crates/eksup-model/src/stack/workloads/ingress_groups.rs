//! Ingress groups. One mistake stalls a whole group, so each is checked before any change.

use std::collections::{BTreeMap, BTreeSet};

use eksup_config::{Config, Scheme};
use wildmatch::WildMatch;

use super::app::{self, Placed};
use crate::kinds::kube::{Object, marks};
use crate::stack::network::{Network, SubnetRef, regional};
use crate::stack::{Blueprint, IngressController, Inputs};

/// The scheme of each group that the apps use.
pub(super) fn of(config: &Config) -> BTreeMap<String, Scheme> {
    let apps = app::all(config);
    apps.filter_map(|placed| Some((placed.group()?, placed.app.scheme)))
        .collect()
}

/// The subnets of a load balancer, which takes one in each zone, and cannot span a Local Zone too.
pub(super) fn subnets(network: &Network, scheme: Scheme) -> Vec<SubnetRef> {
    let mut subnets = match scheme {
        Scheme::InternetFacing => regional(&network.public),
        Scheme::Internal if network.private.is_empty() => regional(&network.public),
        Scheme::Internal => regional(&network.private),
    };
    let mut zones = BTreeSet::new();
    subnets.retain(|subnet| zones.insert(subnet.zone.clone()));
    subnets
}

/// Checks the apps' host names against what others already serve from this cluster.
pub(super) fn check(inputs: &Inputs<'_>, out: &mut Blueprint) {
    for placed in app::all(inputs.config).filter(|placed| placed.app.host.is_some()) {
        check_host_name(inputs, out, placed);
    }
}

fn check_host_name(inputs: &Inputs<'_>, out: &mut Blueprint, placed: Placed<'_>) {
    let host = placed.app.host.as_deref().unwrap_or_default();
    let is_claim = |other: &&Object| {
        // A cluster's owner may share a host name with Ingresses that it made by other means.
        let owner = other.manifest["metadata"]["labels"][marks::ENVIRONMENT_LABEL].as_str();
        let is_previews =
            owner.is_some_and(|owner| owner != marks::environment_label(&placed.config.name));
        (is_previews || placed.config.is_preview()) && other.hosts().any(|theirs| theirs == host)
    };
    if let Some(other) = inputs
        .facts
        .workloads
        .foreign_ingresses
        .iter()
        .find(is_claim)
    {
        out.refuse(
            format!(
                "apps.{}.host: {host} is already served for {}",
                placed.name,
                whose(other)
            ),
            "choose another host name, such as one that holds the environment's name",
        );
    } else if placed.config.is_preview() {
        check_wildcards(inputs, out, placed, host);
    }
}

/// An exact name's rule comes before a wildcard's, so a preview would take its requests.
fn check_wildcards(inputs: &Inputs<'_>, out: &mut Blueprint, placed: Placed<'_>, host: &str) {
    let others = inputs.facts.workloads.foreign_ingresses.iter();
    // `--on` puts the preview's name in place of its host's wildcard on purpose.
    let derived_from = (placed
        .config
        .derivation
        .as_ref()
        .and(placed.config.host.as_deref()))
    .map(marks::environment_label);
    let mut wildcards = others
        .filter(|other| {
            derived_from.is_none()
                || other.label(marks::ENVIRONMENT_LABEL) != derived_from.as_deref()
        })
        .filter(|other| Some(other.alb_annotation("group.name")) == placed.group().as_deref())
        .flat_map(|other| other.hosts().map(move |theirs| (other, theirs)))
        .filter(|(_, theirs)| theirs.starts_with('*'));
    let overlaps =
        |theirs: &str| WildMatch::new(theirs).matches(host) || WildMatch::new(host).matches(theirs);
    let Some((other, wildcard)) = wildcards.find(|(_, theirs)| overlaps(theirs)) else {
        return;
    };
    let message = format!(
        "apps.{}.host: {host} is already served for {}, as {wildcard}",
        placed.name,
        whose(other)
    );
    let hint = format!("choose a host name outside {wildcard}");
    // Refusing a preview that has the name already would not give it back.
    let mut own = inputs.inventory.all::<Object>();
    if own.any(|live| live.spec.hosts().any(|name| name == host)) {
        out.warn(message, hint);
    } else {
        out.refuse(message, hint);
    }
}

pub(super) fn check_preview(inputs: &Inputs<'_>, out: &mut Blueprint) {
    let config = inputs.config;
    let host = config.host.as_deref().unwrap_or_default();
    let needs_controller = of(config)
        .keys()
        .any(|group| !config.auto_mode_serves(group));
    if needs_controller && matches!(inputs.ingress, IngressController::Absent) {
        out.refuse(
            format!(
                "{host} has no load balancer controller, so it cannot serve an app with a `host`"
            ),
            format!(
                "set loadBalancerController.enabled in the file of {host}, and run `eksup up` on it"
            ),
        );
    }
}

pub(super) fn whose(ingress: &Object) -> String {
    match ingress.manifest["metadata"]["labels"][marks::ENVIRONMENT_LABEL].as_str() {
        Some(environment) => format!("the environment {environment}"),
        None => format!("the Ingress {}/{}", ingress.namespace(), ingress.name()),
    }
}
