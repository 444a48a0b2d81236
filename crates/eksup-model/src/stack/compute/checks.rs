//! Refusing, before any change, a group that AWS would refuse late or whose nodes would never start.

use std::collections::BTreeSet;

use eksup_config::{InterfaceType, KubernetesVersion, Zones};

use super::user_data::{Boot, settings_of};
use super::{Group, images, max_pods};
use crate::facts::compute::{extra_security_groups, names_types, overrides_template};
use crate::kinds::compute::NodeGroup;
use crate::stack::{Blueprint, Finding};

const USER_DATA_LIMIT: usize = 16 * 1024;
/// The length of a cluster's certificate in base64, with a little to spare.
const CERTIFICATE_LENGTH: usize = 1500;
const ENDPOINT_LENGTH: usize = 90;

pub(super) fn check(out: &mut Blueprint, group: &Group<'_>) {
    let found = [
        zones(group),
        instance_types(group),
        efa(group),
        own_image(group),
        named_resources(group),
        shared_role(group),
        release(group),
        held_version(group),
        existing_template(group),
        marks(group),
        user_data(group),
    ];
    for Finding { message, hint } in found.into_iter().flatten() {
        out.refuse(format!("{}: {message}", group.path()), hint);
    }
    let existing_image = group
        .existing_template
        .and_then(|template| template.image.as_ref());
    if let Some(image) = group.config.ami.as_ref().or(existing_image)
        && !group.inputs.facts.cluster.upgrade_path.is_empty()
    {
        out.warn(
            format!(
                "{}: an upgrade does not move its nodes from the image {image}",
                group.path()
            ),
            "name an image that is built for the new version",
        );
    }
}

fn zones(group: &Group<'_>) -> Option<Finding> {
    let Some(Zones::Names(names)) = &group.config.zones else {
        return None;
    };
    let missing = names
        .iter()
        .find(|zone| group.subnets.iter().all(|subnet| subnet.zone != **zone))?;
    Some(Finding::new(
        format!("there is no subnet for it in {missing}"),
        "list only zones that the network has, under `zones`",
    ))
}

fn instance_types(group: &Group<'_>) -> Option<Finding> {
    let region = &group.inputs.env.region;
    if let Some((name, _)) = group.types.iter().find(|(_, facts)| facts.is_none()) {
        return Some(Finding::new(
            format!("there is no instance type {name} in {region}"),
            "check its spelling, or choose another type",
        ));
    }
    let known = group.types.iter().filter_map(|(_, facts)| *facts);
    let each: Vec<_> = known
        .map(|facts| facts.zones.as_ref())
        .collect::<Option<_>>()?;
    let offered: BTreeSet<_> = each.into_iter().flatten().map(String::as_str).collect();
    let mut zones = group.subnets.iter().map(|subnet| subnet.zone.as_str());
    let zone = zones.find(|zone| !group.types.is_empty() && !offered.contains(zone))?;
    let names: Vec<_> = group.types.iter().map(|(name, _)| *name).collect();
    Some(Finding::new(
        format!("{zone} does not offer {}", names.join(" or ")),
        format!(
            "choose another type, or name zones from [{}] in `network.zones` and the group's `zones`",
            Vec::from_iter(offered).join(", ")
        ),
    ))
}

fn efa(group: &Group<'_>) -> Option<Finding> {
    let listed = &group.config.network_interfaces;
    let adapters = listed
        .iter()
        .filter(|one| one.kind != InterfaceType::Interface)
        .count();
    if group.config.efa && !listed.is_empty() && adapters == 0 {
        return Some(Finding::new(
            "`efa` is on, but none of its `networkInterfaces` is one",
            "give one `type: efa`, or remove `networkInterfaces`",
        ));
    }
    let needed = adapters.max(group.config.efa.into());
    let (name, most) = group.types.iter().find_map(|(name, facts)| {
        let most = usize::try_from((*facts)?.efa_interfaces).ok()?;
        (most < needed).then_some((name, most))
    })?;
    Some(Finding::new(
        format!("{name} takes {most} EFA interfaces, and the group needs {needed}"),
        "choose a type with EFA, such as g5.8xlarge or c6in.32xlarge",
    ))
}

fn own_image(group: &Group<'_>) -> Option<Finding> {
    let id = group.config.ami.as_ref()?;
    let wanted = group.ami.ami_type.architecture().api();
    let (images, region) = (&group.inputs.facts.compute.images, &group.inputs.env.region);
    match images.get(id).map(|image| &image.architecture) {
        Some(found) if found == wanted => None,
        Some(found) => Some(Finding::new(
            format!("the image {id} is {found}, but the instances are {wanted}"),
            "use an image and instance types of one architecture",
        )),
        None => Some(Finding::new(
            format!("there is no image {id} in {region} that this account may use"),
            "check `ami`; an image's id differs in each region",
        )),
    }
}

fn named_resources(group: &Group<'_>) -> Option<Finding> {
    let (config, facts) = (group.config, &group.inputs.facts.compute);
    let key = config
        .ssh_keys()
        .find(|name| !facts.key_pairs.contains(*name));
    let security =
        extra_security_groups(config).find(|id| !facts.security_groups.contains_key(*id));
    let placement = config
        .placement
        .group
        .iter()
        .find(|name| !facts.placement_groups.contains(*name));
    let missing = [
        ("key pair", "sshKey", key),
        ("security group", "securityGroups", security),
        ("placement group", "placement.group", placement),
    ];
    let region = &group.inputs.env.region;
    missing.into_iter().find_map(|(what, path, name)| {
        Some(Finding::new(
            format!("there is no {what} {} in {region}", name?),
            format!("make it first, or correct `{path}`"),
        ))
    })
}

/// EKS makes the access entry of a managed group's role, and may remove it with the group.
fn shared_role(group: &Group<'_>) -> Option<Finding> {
    let (config, own) = (group.inputs.config, group.config);
    let arn = own.role.arn.as_ref().filter(|_| own.is_managed())?;
    let groups = config.node_groups.values().filter(|one| !one.is_managed());
    let karpenter = config.karpenter.iter().map(|one| &one.node_role);
    let mut unmanaged = groups.map(|other| &other.role).chain(karpenter);
    unmanaged
        .any(|role| role.arn.as_ref() == Some(arn))
        .then(|| {
            Finding::new(
                format!("its role {arn} also serves nodes that EKS does not manage"),
                "give those a role of their own: EKS controls this role's access to the cluster",
            )
        })
}

fn release(group: &Group<'_>) -> Option<Finding> {
    let cluster = &group.inputs.facts.cluster;
    let version = cluster.upgrade_path.last().unwrap_or(&cluster.version);
    let version = &group.config.version_under(version);
    let minor = images::minor_of_release(group).filter(|minor| minor != version)?;
    Some(Finding::new(
        format!(
            "its `releaseVersion` is for Kubernetes {minor}, and the cluster is to run {version}"
        ),
        format!("pin a release of {version}, or remove `releaseVersion`"),
    ))
}

fn held_version(group: &Group<'_>) -> Option<Finding> {
    let (own, cluster) = (group.config.version?, &group.context.cluster.version);
    let live = group.inputs.inventory.get::<NodeGroup>(group.key);
    let live = live.and_then(|live| live.spec.version?.parse::<KubernetesVersion>().ok());
    let message = match live {
        _ if group
            .existing_template
            .is_some_and(|one| one.image.is_some()) =>
        {
            "the image in its launch template decides its version".to_owned()
        }
        Some(live) if live > own => format!("its nodes are at {live}, and cannot go back to {own}"),
        None if group.version() != *cluster => {
            format!("EKS makes a new group only at the control plane's version, {cluster}")
        }
        _ => return None,
    };
    Some(Finding::new(message, "remove the group's `version`"))
}

fn existing_template(group: &Group<'_>) -> Option<Finding> {
    let config = group.config;
    let id = &config.launch_template.as_ref()?.id;
    let refusal = |what: &str, hint: &str| {
        Some(Finding::new(
            format!("the launch template {id} {what}"),
            hint,
        ))
    };
    let Some(existing) = group.existing_template else {
        return refusal(
            "does not exist, or has no such version",
            "check `launchTemplate`",
        );
    };
    if names_types(config)
        && !overrides_template(config)
        && existing
            .instance_type
            .as_ref()
            .is_some_and(|own| config.instance_types != [own.as_str()])
    {
        refusal(
            "names another instance type than the group",
            "give the type in only one of the two",
        )
    } else if !config.is_managed() {
        let is_complete = existing.image.is_some() && existing.has_instance_profile;
        refusal(
            "lacks an image or an instance profile",
            "a self-managed group's template needs both, and user data that joins the cluster",
        )
        .filter(|_| !is_complete)
    } else if !existing.unmanageable.is_empty() {
        let what = format!(
            "sets {}, which a managed group forbids",
            existing.unmanageable.join(" and ")
        );
        refusal(&what, "use a version without that, or `type: selfManaged`")
    } else if existing.image.is_some() && config.release_version.is_some() {
        refusal("names its own image", "remove `releaseVersion`")
    } else {
        None
    }
}

/// Nothing but its user data gives a self-managed node labels and taints.
fn marks(group: &Group<'_>) -> Option<Finding> {
    let config = group.config;
    let has_marks = !config.labels.is_empty() || !config.taints.is_empty();
    (!config.is_managed() && config.has_own_user_data() && has_marks).then(|| {
        Finding::new(
            "eksup does not write its user data, so `labels` and `taints` would not reach its nodes",
            "remove them, and set them in that user data",
        )
    })
}

fn user_data(group: &Group<'_>) -> Option<Finding> {
    if let Err(error) = settings_of(group.config) {
        return Some(Finding::new(
            format!("`userData.settings` is not TOML: {error}"),
            "write it as Bottlerocket's documentation does, under `[settings...]`",
        ));
    }
    let boot = Boot {
        group: group.config,
        cluster: group.inputs.env.cluster_name(),
        endpoint: &"e".repeat(ENDPOINT_LENGTH),
        certificate_authority: &"c".repeat(CERTIFICATE_LENGTH),
        service_cidr: "fd00:1234:5678::/108",
        max_pods: max_pods::stated_max_pods(group),
    };
    let size = boot.user_data()?.len();
    (size > USER_DATA_LIMIT).then(|| {
        Finding::new(
            format!(
                "its user data comes to {size} bytes with eksup's own part, and EC2 takes 16 KB"
            ),
            "have a short script download the rest",
        )
    })
}
