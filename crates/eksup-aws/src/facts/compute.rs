use std::collections::{BTreeMap, BTreeSet};

use aws_sdk_ec2::types::{self as sdk, LocationType};
use eksup_config::NodeGroup;
use eksup_engine::Result;
use eksup_model::facts::ami_type::AmiChoice;
use eksup_model::facts::cluster::ClusterFacts;
use eksup_model::facts::compute::{
    ComputeFacts, ExistingTemplate, Image, extra_security_groups, image_parameter,
    release_parameter,
};
use eksup_model::kinds::compute as kinds;
use futures::future::try_join_all;

use super::network::group_homes;
use super::{Query, sources};
use crate::Aws;
use crate::ec2::{Template, filter, template_data};
use crate::error::OrFault;
use crate::values::word;

/// What GetParameters takes in one call.
const PARAMETERS_PER_CALL: usize = 10;

pub(super) async fn gather(query: &Query<'_>, cluster: &ClusterFacts) -> Result<ComputeFacts> {
    let (aws, groups) = (query.aws, &query.config.node_groups);
    let named = |names: fn(&NodeGroup) -> Vec<String>| groups.values().flat_map(names).collect();
    let (launchable, key_pairs, security_groups, placement_groups, snapshots, reservations) = tokio::try_join!(
        Box::pin(types_and_images(query, cluster)),
        key_pairs(aws, named(|group| group.ssh_keys().cloned().collect())),
        group_homes(
            aws,
            groups.values().flat_map(extra_security_groups).collect()
        ),
        placement_groups(
            aws,
            named(|group| Vec::from_iter(group.placement.group.clone()))
        ),
        Box::pin(sources::snapshots(query)),
        Box::pin(sources::reservations(query)),
    )?;
    Ok(ComputeFacts {
        key_pairs,
        security_groups,
        placement_groups,
        snapshots,
        reservations,
        ..launchable
    })
}

/// A template may name a type and an image, and those decide which of AWS's images is looked up.
async fn types_and_images(query: &Query<'_>, cluster: &ClusterFacts) -> Result<ComputeFacts> {
    let (aws, groups) = (query.aws, &query.config.node_groups);
    let (templates, matches) = tokio::try_join!(
        try_join_all(
            groups
                .iter()
                .map(|(key, group)| existing_template(aws, key, group))
        ),
        Box::pin(sources::matches(query)),
    )?;
    let templates: BTreeMap<_, _> = templates.into_iter().flatten().collect();
    let (mut types, mut images, mut matched) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
    for (key, group) in groups {
        types.extend(group.instance_types.iter().cloned());
        images.extend(group.ami.clone());
        // Without allowed types, hundreds may match, and none is burstable or asked for by name.
        let requirements = group.auto_scaling.instance_requirements.as_ref();
        if requirements.is_some_and(|wanted| !wanted.allowed_instance_types.is_empty())
            && let Some(found) = matches.get(key)
        {
            matched.extend(found.x86_64.iter().chain(&found.arm64).cloned());
        }
    }
    for template in templates.values() {
        types.extend(template.instance_type.clone());
        images.extend(template.image.clone().filter(|id| id.starts_with("ami-")));
    }
    let described = (types.union(&matched).cloned())
        .chain(pool_types(query))
        .collect();
    let (mut instance_types, zones, images) = tokio::try_join!(
        aws.instance_types(&described),
        Box::pin(zones_offering(query, &types)),
        Box::pin(own_images(aws, images)),
    )?;
    for (name, facts) in instance_types
        .iter_mut()
        .filter(|one| types.contains(one.0))
    {
        facts.zones = (zones.as_ref()).map(|all| all.get(name).cloned().unwrap_or_default());
    }
    let mut facts = ComputeFacts {
        instance_types,
        images,
        templates,
        matches,
        ..ComputeFacts::default()
    };
    let parameters = image_parameters(query, &facts, &cluster.version);
    facts.newest = public_parameters(aws, parameters).await?;
    Ok(facts)
}

fn pool_types(query: &Query<'_>) -> Vec<String> {
    let pools = (query.config.karpenter.iter()).flat_map(|own| own.node_pools.values());
    let pools =
        pools.chain((query.config.auto_mode.iter()).flat_map(|own| own.node_pools.values()));
    pools.flat_map(|pool| pool.instance_types.clone()).collect()
}

fn image_parameters(query: &Query<'_>, facts: &ComputeFacts, version: &str) -> BTreeSet<String> {
    let groups = query.config.node_groups.iter();
    let parameters = groups
        .filter(|(_, group)| group.ami.is_none())
        .filter_map(|(key, group)| {
            let ami_type = AmiChoice::of(key, group, facts, query.inventory).ami_type;
            if group.has_eks_image() {
                // EKS itself gives a new group the newest release.
                let exists = query.inventory.get::<kinds::NodeGroup>(key).is_some();
                release_parameter(ami_type, &group.version_under(version)).filter(|_| exists)
            } else {
                (group.launch_template.is_none()).then(|| image_parameter(ami_type, version))
            }
        });
    parameters.collect()
}

async fn public_parameters(aws: &Aws, names: BTreeSet<String>) -> Result<BTreeMap<String, String>> {
    let names = Vec::from_iter(names);
    let calls = names.chunks(PARAMETERS_PER_CALL).map(|names| async {
        aws.ssm()
            .get_parameters()
            .set_names(Some(names.to_vec()))
            .send()
            .await
            .or_fault()
    });
    let found = try_join_all(calls)
        .await?
        .into_iter()
        .flat_map(|reply| reply.parameters.unwrap_or_default());
    Ok(found
        .filter_map(|parameter| parameter.name.zip(parameter.value))
        .collect())
}

/// By filter, because one unknown id in a list would fail the whole call.
async fn own_images(aws: &Aws, ids: BTreeSet<String>) -> Result<BTreeMap<String, Image>> {
    if ids.is_empty() {
        return Ok(BTreeMap::new());
    }
    let request = aws
        .ec2()
        .describe_images()
        .filters(filter("image-id", ids))
        .include_deprecated(true);
    let images = all!(request).await?;
    let pair = |image: sdk::Image| {
        let volumes = || {
            let mappings = image.block_device_mappings().iter();
            mappings.filter_map(|one| one.device_name().zip(one.ebs()))
        };
        let sizes = volumes()
            .filter(|(_, ebs)| ebs.snapshot_id.is_some())
            .filter_map(|(device, ebs)| Some((device.to_owned(), ebs.volume_size?.unsigned_abs())));
        let facts = Image {
            volume_sizes: sizes.collect(),
            is_encrypted: volumes().any(|(_, ebs)| ebs.encrypted == Some(true)),
            state: word(image.state()),
            is_windows: word(image.platform()).eq_ignore_ascii_case("windows"),
            architecture: image.architecture?.as_str().to_owned(),
            root_device: image.root_device_name?,
        };
        Some((image.image_id?, facts))
    };
    Ok(images.into_iter().filter_map(pair).collect())
}

async fn key_pairs(aws: &Aws, names: BTreeSet<String>) -> Result<BTreeSet<String>> {
    if names.is_empty() {
        return Ok(names);
    }
    let request = aws
        .ec2()
        .describe_key_pairs()
        .filters(filter("key-name", names));
    let found = request
        .send()
        .await
        .or_fault()?
        .key_pairs
        .unwrap_or_default();
    Ok(found.into_iter().filter_map(|pair| pair.key_name).collect())
}

async fn placement_groups(aws: &Aws, names: BTreeSet<String>) -> Result<BTreeSet<String>> {
    if names.is_empty() {
        return Ok(names);
    }
    let found = aws.placement_groups(filter("group-name", names)).await?;
    Ok(found
        .into_iter()
        .filter_map(|group| group.group_name)
        .collect())
}

/// The zones that offer each type, if the caller may ask.
async fn zones_offering(
    query: &Query<'_>,
    names: &BTreeSet<String>,
) -> Result<Option<BTreeMap<String, BTreeSet<String>>>> {
    if names.is_empty() {
        return Ok(None);
    }
    let request = (query.aws.ec2())
        .describe_instance_type_offerings()
        .location_type(LocationType::AvailabilityZone)
        .filters(filter("instance-type", names));
    let offerings = query.unless_denied("the instance types' zones", all!(request).await)?;
    Ok(offerings.map(|offerings| {
        let mut zones: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for offering in offerings {
            let name = word(offering.instance_type());
            zones.entry(name).or_default().extend(offering.location);
        }
        zones
    }))
}

async fn existing_template(
    aws: &Aws,
    key: &str,
    group: &NodeGroup,
) -> Result<Option<(String, ExistingTemplate)>> {
    let Some(existing) = &group.launch_template else {
        return Ok(None);
    };
    let wanted = existing
        .version
        .map_or("$Default".to_owned(), |number| number.to_string());
    let Some(version) = aws
        .template_version(Template::Id(&existing.id), &wanted)
        .await?
    else {
        return Ok(None);
    };
    let data = version
        .launch_template_data
        .unwrap_or_else(|| sdk::ResponseLaunchTemplateData::builder().build());
    let is_spot = |options: &sdk::LaunchTemplateInstanceMarketOptions| {
        options.market_type == Some(sdk::MarketType::Spot)
    };
    let forbidden = [
        ("an instance profile", data.iam_instance_profile.is_some()),
        (
            "a subnet",
            data.network_interfaces()
                .iter()
                .any(|interface| interface.subnet_id.is_some()),
        ),
        (
            "a spot request",
            data.instance_market_options().is_some_and(is_spot),
        ),
        (
            "hibernation",
            data.hibernation_options()
                .is_some_and(|options| options.configured == Some(true)),
        ),
        (
            "a shutdown behaviour",
            data.instance_initiated_shutdown_behavior.is_some(),
        ),
    ];
    let facts = ExistingTemplate {
        version: version.version_number.unwrap_or_default().to_string(),
        data: template_data(data.clone()),
        has_instance_profile: data.iam_instance_profile.is_some(),
        image: data.image_id,
        instance_type: data.instance_type.map(|name| name.as_str().to_owned()),
        unmanageable: forbidden
            .into_iter()
            .filter_map(|(what, is_set)| is_set.then_some(what))
            .collect(),
    };
    Ok(Some((key.to_owned(), facts)))
}
