//! All that runs in the cluster: the load balancer controller, charts, manifests and apps.

mod app;
mod apps;
mod auto_mode;
mod backing;
mod charts;
mod controller;
mod env;
mod existing_classes;
mod existing_groups;
mod existing_subnets;
mod ingress;
mod ingress_groups;
mod job;
mod jobs;
mod load_balancers;
mod manifests;
mod neighbours;
mod previews;
mod rule_order;

use eksup_config::{Chart, Config};
use eksup_engine::Dependency;

pub use apps::render;
pub(super) use existing_groups::{OwnClass, settle_groups};

use super::cluster::ClusterRef;
use super::network::Network;
use super::objects::namespace_manifest;
use super::{Blueprint, Objects, compute, helm};
use crate::Environment;
use crate::kinds::kube::{GATE_LABEL, marks};

use manifests::Prerequisites;

/// What workloads run on.
pub(super) struct Platform<'a> {
    pub network: &'a Network,
    pub cluster: &'a ClusterRef,
    pub compute: &'a [Dependency],
    pub addons: &'a [Dependency],
    pub autoscaler: Option<Dependency>,
    pub service_accounts: &'a [Dependency],
}

/// The Helm charts to install, each with the name of its release.
pub fn releases(config: &Config, env: &Environment) -> Vec<(String, Chart)> {
    let charts = config.charts.clone().into_iter();
    charts
        .chain(compute::karpenter_release(config, env))
        .collect()
}

pub(super) fn build(
    out: &mut Blueprint,
    objects: &mut Objects<'_>,
    platform: &Platform<'_>,
    classes: &[OwnClass],
) {
    let (inputs, cluster) = (objects.inputs, &platform.cluster.ready);
    let load_balancers = load_balancers::build(inputs, out, platform.network);
    let mut controller = controller::build(out, objects, platform, &load_balancers);
    controller.extend(auto_mode::build(out, objects, platform));
    if inputs.config.load_balancer_controller.existing {
        controller.extend(existing_classes::build(out, objects, classes));
        existing_classes::check_cluster(inputs, out);
    }
    let mut for_apps = Prerequisites {
        all: cluster.clone(),
        pods: [platform.compute, platform.service_accounts].concat(),
        load_balancing: [&controller, platform.addons].concat(),
        addons: platform.addons.to_vec(),
    };
    for_apps.pods.extend(platform.autoscaler);
    add_all(out, objects, for_apps, Some(platform.network));
    previews::note_keepers(inputs, out);
}

pub(super) fn build_on_existing(
    out: &mut Blueprint,
    objects: &mut Objects<'_>,
    classes: &[OwnClass],
    service_accounts: Vec<Dependency>,
) {
    let needs = Prerequisites {
        pods: service_accounts,
        load_balancing: existing_classes::build(out, objects, classes),
        ..Prerequisites::default()
    };
    add_all(out, objects, needs, None);
}

/// The manifests, charts, jobs and apps.
fn add_all(
    out: &mut Blueprint,
    objects: &mut Objects<'_>,
    mut for_apps: Prerequisites,
    network: Option<&Network>,
) {
    let (inputs, cluster) = (objects.inputs, &for_apps.all.clone());
    // A chart or an app may need a Secret of the manifests, and a manifest may need a chart's CRD.
    let settings = manifests::add_settings(out, objects, cluster);
    for_apps.pods.extend(settings);
    for_apps.pods = vec![out.graph.join(for_apps.pods)];
    let mut for_declared = for_apps.clone();
    for_declared.pods.extend(&for_apps.addons);
    // Karpenter's release comes earlier, and has then brought them.
    if inputs.config.karpenter.is_none() {
        for_declared.all = helm::add_definitions(out, objects, cluster);
    }
    let charts = charts::add_charts(out, objects, &for_declared);
    for_apps.pods.extend(&charts.settings);
    for_declared.pods.extend(&charts.settings);
    manifests::add_rest(out, objects, &for_declared, &charts.types);

    env::check(inputs, out);
    apps::build(out, objects, &for_apps, network);
    charts::refuse_repeated(inputs, out);
}

/// Unlike a host's, it is never shared: a namespace of this name that exists is a conflict.
pub(super) fn add_preview_namespace(out: &mut Blueprint, objects: &mut Objects<'_>) {
    let mut manifest = namespace_manifest(&objects.inputs.env.name);
    // The controller's own way to ask for readiness gates, so it works on a host of any version.
    manifest["metadata"]["labels"][GATE_LABEL] = "enabled".into();
    // The cluster's deletion does not take it, so its host must find it even without a record.
    if objects.inputs.facts.existing.is_some() {
        manifest["metadata"]["annotations"][marks::HOST_ANNOTATION] =
            objects.inputs.config.host.clone().into();
    }
    objects.add_namespace(out, manifest.into(), &[]);
}

pub(super) fn build_preview(
    out: &mut Blueprint,
    objects: &mut Objects<'_>,
    service_accounts: Vec<Dependency>,
) {
    if objects.inputs.facts.existing.is_some() {
        existing_classes::build(out, objects, &[]);
    } else {
        ingress_groups::check_preview(objects.inputs, out);
        auto_mode::check_apps(objects.inputs, out);
    }
    previews::explain(objects.inputs, out);
    env::check(objects.inputs, out);
    let needs = Prerequisites {
        pods: service_accounts,
        ..Prerequisites::default()
    };
    apps::build(out, objects, &needs, None);
}
