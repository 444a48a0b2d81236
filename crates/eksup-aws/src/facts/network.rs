use std::collections::{BTreeMap, BTreeSet};

use eksup_config::Zones;
use eksup_engine::Result;
use eksup_model::facts::network::{EndpointService, ExistingVpc, NetworkFacts, Zone, choose_zones};
use eksup_model::kinds::network::Subnet;

use super::Query;
use crate::Aws;
use crate::ec2::filter;
use crate::error::OrFault;
use crate::values::text;

pub(super) async fn gather(query: &Query<'_>) -> Result<NetworkFacts> {
    let Query {
        aws,
        config,
        inventory,
        ..
    } = query;
    let network = &config.network;
    let groups = [
        &config.cluster.security_group.id,
        &config.cluster.node_security_group.id,
    ];
    let mut facts = NetworkFacts {
        existing_groups: group_homes(
            aws,
            groups
                .into_iter()
                .flatten()
                .chain(&config.cluster.additional_security_groups)
                .collect(),
        )
        .await?,
        ..NetworkFacts::default()
    };
    if let Some(id) = &network.vpc {
        let (vpc, edge_zones) = tokio::join!(existing_vpc(aws, id), edge_zones(aws));
        facts.existing_vpc = vpc?;
        let edge_zones = query.unless_denied("the types of the subnets' zones", edge_zones)?;
        let edge_zones = edge_zones.unwrap_or_default();
        for subnet in (facts.existing_vpc.iter_mut()).flat_map(|vpc| vpc.subnets.values_mut()) {
            subnet.zone.is_edge |= edge_zones.contains(&subnet.zone.id);
        }
        let listed = network
            .private_subnets
            .iter()
            .chain(&network.public_subnets);
        for subnet in
            listed.filter_map(|subnet| facts.existing_vpc.as_ref()?.subnets.get(subnet.id()?))
        {
            if !facts.zones.contains(&subnet.zone.name) {
                facts.zones.push(subnet.zone.name.clone());
            }
        }
        return Ok(facts);
    }

    let in_use: BTreeSet<_> = inventory
        .all::<Subnet>()
        .map(|subnet| subnet.spec.zone)
        .collect();
    let is_settled = match &network.zones {
        Zones::Count(count) => in_use.len() >= *count,
        Zones::Names(names) => names.iter().all(|name| in_use.contains(name)),
    };
    if !is_settled {
        facts.offered_zones = offered_zones(aws).await?;
    }
    facts.zones = choose_zones(network, inventory, &facts.offered_zones);
    facts.endpoint_services = endpoint_services(aws, &network.endpoints).await?;
    Ok(facts)
}

async fn offered_zones(aws: &Aws) -> Result<Vec<Zone>> {
    // Local and Wavelength Zones are listed with the others once an account opts in to them.
    let request = aws
        .ec2()
        .describe_availability_zones()
        .filters(filter("zone-type", ["availability-zone"]));
    let reply = request
        .filters(filter("state", ["available"]))
        .send()
        .await
        .or_fault()?;
    let zones = reply.availability_zones().iter();
    let mut zones: Vec<_> = zones
        .map(|zone| Zone {
            name: text(zone.zone_name()),
            id: text(zone.zone_id()),
            is_edge: false,
        })
        .collect();
    zones.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(zones)
}

/// The ids of the region's Local and Wavelength Zones.
pub(super) async fn edge_zones(aws: &Aws) -> Result<BTreeSet<String>> {
    // A shared subnet may be in a zone that this account has not opted in to.
    let request = aws.ec2().describe_availability_zones();
    let reply = request
        .all_availability_zones(true)
        .send()
        .await
        .or_fault()?;
    let zones = reply.availability_zones().iter();
    let edge = zones.filter(|zone| {
        zone.zone_type()
            .is_some_and(|one| one != "availability-zone")
    });
    Ok(edge.map(|zone| text(zone.zone_id())).collect())
}

/// The VPC of each of these security groups that exists.
pub(super) async fn group_homes(
    aws: &Aws,
    ids: BTreeSet<&String>,
) -> Result<BTreeMap<String, String>> {
    if ids.is_empty() {
        return Ok(BTreeMap::new());
    }
    let found = aws.security_groups(&[filter("group-id", ids)]).await?;
    Ok(found.into_iter().map(|one| (one.id, one.vpc_id)).collect())
}

/// In China some services' names start with `cn.` and some do not, by no rule, so AWS is asked.
async fn endpoint_services(
    aws: &Aws,
    short_names: &[String],
) -> Result<BTreeMap<String, EndpointService>> {
    let spellings = |short: &String| {
        ["com", "cn.com"].map(|start| format!("{start}.amazonaws.{}.{short}", aws.region()))
    };
    let mut offered = Vec::new();
    let mut token = None;
    let mut has_more = !short_names.is_empty();
    while has_more {
        let named = filter("service-name", short_names.iter().flat_map(spellings));
        let request = aws.ec2().describe_vpc_endpoint_services().filters(named);
        let page = request.set_next_token(token).send().await.or_fault()?;
        offered.extend(page.service_details.unwrap_or_default());
        token = page.next_token.filter(|token| !token.is_empty());
        has_more = token.is_some();
    }
    // Where both spellings exist, as for S3, the plain one is the gateway.
    let service = |short: &String| {
        let named = |name: &String| {
            offered
                .iter()
                .find(|detail| detail.service_name.as_ref() == Some(name))
        };
        let detail = spellings(short).iter().find_map(named)?;
        Some((
            short.clone(),
            EndpointService {
                name: text(detail.service_name()),
                zones: detail.availability_zones().to_vec(),
            },
        ))
    };
    Ok(short_names.iter().filter_map(service).collect())
}

pub(crate) async fn existing_vpc(aws: &Aws, id: &str) -> Result<Option<ExistingVpc>> {
    let in_vpc = [filter("vpc-id", [id])];
    let Some(vpc) = aws.vpcs(&in_vpc).await?.pop() else {
        return Ok(None);
    };
    let ((dns_support, dns_hostnames), subnets, route_tables, nat_gateways, endpoints) = tokio::try_join!(
        aws.dns_attributes(id),
        aws.subnets(&in_vpc),
        aws.route_tables(&in_vpc),
        aws.nat_gateways(&in_vpc),
        aws.vpc_endpoints(&in_vpc),
    )?;
    let by_id = subnets.into_iter().map(|one| (one.id.clone(), one));
    Ok(Some(ExistingVpc {
        dns_support,
        dns_hostnames,
        cidrs: vpc.cidrs().collect(),
        subnets: by_id.collect(),
        route_tables,
        nat_gateways,
        endpoints,
    }))
}
