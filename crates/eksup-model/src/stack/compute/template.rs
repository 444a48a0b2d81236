//! The launch template of a group, managed or not.

use eksup_engine::Input;

use super::user_data::{Boot, must_join};
use super::{Group, cluster_dns, images, interfaces, max_pods, signed, volumes};
use crate::kinds::compute::{
    HostNames, LaunchTemplate, MetadataOptions, PlacementGroup, Reservation, TemplateData,
    TemplateVersion,
};
use crate::stack::Blueprint;
use crate::{Tags, names};

const NAME_LIMIT: usize = 128;

pub(super) fn build(
    out: &mut Blueprint,
    group: &Group<'_>,
    instance_profile: Option<Input<String>>,
) -> Input<TemplateVersion> {
    let (inputs, config) = (group.inputs, group.config);
    if config.has_no_template {
        return Input::default();
    }
    if let Some(existing) = &config.launch_template {
        return Input::fixed(TemplateVersion {
            id: existing.id.clone(),
            version: group
                .existing_template
                .map(|found| found.version.clone())
                .unwrap_or_default(),
        });
    }
    let mut data = fixed_data(group, &group.tags());
    data.volumes = volumes::build(out, group);
    let mut description = None;
    if !config.has_eks_image() && config.ami.is_none() {
        (data.image, description) = images::choose(out, group).unzip();
    }
    let name = names::unique(&[&inputs.env.name, group.key], NAME_LIMIT);
    let placement_group = placement_group(out, group);
    let security_groups = group.context.security_groups();
    let user_data = user_data(out, group);
    let is_in_use = !group.sizing.is_new;
    let template = out.add(inputs, group.key, move |r, tags| {
        let mut data = data.clone();
        data.instance_profile = instance_profile.as_ref().map(|profile| profile.get(r));
        data.placement_group = placement_group.as_ref().map(|name| name.get(r));
        data.user_data = user_data.get(r);
        data.security_groups.extend(security_groups.get(r));
        // EC2 takes groups on the instance or on its interfaces, never on both.
        if !data.interfaces.is_empty() {
            let shared = std::mem::take(&mut data.security_groups);
            for interface in &mut data.interfaces {
                interface.security_groups.extend(shared.clone());
            }
        }
        LaunchTemplate {
            name: name.clone(),
            description: description.clone(),
            data,
            is_in_use,
            tags,
        }
    });
    template.input(Clone::clone)
}

fn user_data(out: &mut Blueprint, group: &Group<'_>) -> Input<Option<String>> {
    let (mut config, cluster) = (group.config.clone(), group.context.cluster.resource);
    config.kubelet.cluster_dns = cluster_dns::servers(out, group);
    let name = group.inputs.env.cluster_name().to_owned();
    let max_pods = max_pods::stated_max_pods(group);
    // Most managed groups say nothing of the cluster, so their template need not wait for it.
    let needs_cluster = must_join(&config) || !config.kubelet.cluster_dns.is_empty();
    Input::new(move |r| {
        let live = needs_cluster.then(|| r.get(cluster));
        let boot = Boot {
            group: &config,
            cluster: &name,
            endpoint: live.map_or("", |live| &live.endpoint),
            certificate_authority: live.map_or("", |live| &live.certificate_authority),
            service_cidr: live.map_or("", |live| &live.service_cidr),
            max_pods,
        };
        boot.user_data()
    })
}

fn placement_group(out: &mut Blueprint, group: &Group<'_>) -> Option<Input<String>> {
    let placement = &group.config.placement;
    if let Some(name) = &placement.group {
        return Some(Input::fixed(name.clone()));
    }
    let strategy = placement.strategy?.api();
    let name = names::unique(&[&group.inputs.env.name, group.key, strategy], NAME_LIMIT);
    let added = out.add(group.inputs, group.key, move |_, tags| PlacementGroup {
        name: name.clone(),
        strategy: strategy.to_owned(),
        tags,
    });
    Some(added.input(Clone::clone))
}

/// All that is known before anything exists.
fn fixed_data(group: &Group<'_>, tags: &Tags) -> TemplateData {
    let config = group.config;
    let names_type = !config.is_managed() && config.auto_scaling.mixed_instances.is_none();
    let launched = ["instance", "volume", "network-interface"];
    TemplateData {
        image: config.ami.clone(),
        instance_type: config
            .instance_types
            .first()
            .filter(|_| names_type)
            .cloned(),
        metadata: MetadataOptions {
            http_endpoint: Some("enabled".to_owned()),
            http_tokens: Some(config.metadata.http_tokens.api().to_owned()),
            hop_limit: Some(signed(config.metadata.hop_limit)),
            // An account may turn this on by default, and EC2 then refuses the tags that nodes need.
            instance_metadata_tags: Some("disabled".to_owned()),
        },
        security_groups: config.security_groups.iter().cloned().collect(),
        interfaces: interfaces::of(group),
        ssh_key: config.ssh_key.clone(),
        monitoring: config.monitoring,
        tenancy: config
            .placement
            .tenancy
            .map(|tenancy| tenancy.api().to_owned()),
        reservation: config
            .capacity_reservation
            .as_ref()
            .map(|reservation| Reservation {
                id: reservation.id.clone(),
                resource_group_arn: reservation.resource_group.clone(),
                preference: reservation.preference.map(|choice| choice.api().to_owned()),
            }),
        core_count: config.cpu.core_count.map(signed),
        threads_per_core: config.cpu.threads_per_core.map(signed),
        cpu_credits: config.cpu.credits.map(|mode| mode.api().to_owned()),
        enclave: config.enclave,
        hibernation: config.hibernation,
        licenses: config.licenses.clone(),
        auto_recovery: config.auto_recovery,
        host_names: config.private_dns_name.as_ref().map(|names| HostNames {
            hostname_type: Some(names.hostname_type.api().to_owned()),
            a_record: names.a_record,
            aaaa_record: names.aaaa_record,
        }),
        termination_protection: config.termination_protection,
        ebs_optimized: config.ebs_optimized,
        launch_tags: launched.map(|kind| (kind.to_owned(), tags.clone())).into(),
        ..TemplateData::default()
    }
}
