//! A VPC of our own, and its subnets.

use eksup_config::{self as config, IpFamily, NodeSubnets, Scheme};
use eksup_engine::{Dependency, Ref, unknown};
use ipnet::Ipv6Net;

use super::routing::{self, Table};
use super::{AddressRange, KARPENTER_DISCOVERY, Network, SubnetRef, endpoints};
use crate::Tags;
use crate::facts::subnet_discovery::role_tag;
use crate::kinds::network::{Subnet, Vpc, VpcRange};
use crate::stack::{Blueprint, Inputs};

/// Each tier has this many of the 256 subnets in the VPC's IPv6 range, one for each zone letter.
const IPV6_SLOTS: usize = 32;

/// The order is that of the tiers' IPv6 ranges, and so is frozen.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Tier {
    Private,
    Public,
    ControlPlane,
    Pod,
}

impl Tier {
    fn name(self) -> &'static str {
        match self {
            Self::Private => "private",
            Self::Public => "public",
            Self::ControlPlane => "control-plane",
            Self::Pod => "pod",
        }
    }

    fn ranges(self, network: &config::Network) -> &[config::Subnet] {
        match self {
            Self::Private => &network.private_subnets,
            Self::Public => &network.public_subnets,
            Self::ControlPlane => &network.control_plane_subnets,
            Self::Pod => &network.pod_subnets,
        }
    }

    fn discovery_tags(self, cluster: &str) -> Tags {
        let tags: &[(&str, &str)] = match self {
            Self::Private => &[
                (role_tag(Scheme::Internal), "1"),
                (KARPENTER_DISCOVERY, cluster),
            ],
            Self::Public => &[(role_tag(Scheme::InternetFacing), "1")],
            Self::ControlPlane | Self::Pod => &[],
        };
        tags.iter()
            .map(|(key, value)| ((*key).to_owned(), (*value).to_owned()))
            .collect()
    }
}

pub(super) fn build(inputs: &Inputs<'_>, out: &mut Blueprint) -> Network {
    check_zones(inputs, out);
    let config = &inputs.config.network;
    let cidr = config.cidr.map(|cidr| cidr.to_string()).unwrap_or_default();
    let ipv6 = config.ip_family == IpFamily::Ipv6;
    let vpc = out.add(inputs, "main", move |_, tags| Vpc {
        cidr: cidr.clone(),
        ipv6,
        dns_support: true,
        dns_hostnames: true,
        tags,
    });
    let pod_range = config.pod_cidr.map(|cidr| {
        out.add(inputs, &cidr.to_string(), move |resolver, _| VpcRange {
            vpc_id: resolver.get(vpc).id.clone(),
            cidr: cidr.to_string(),
        })
    });

    let tables = routing::Tables::build(inputs, out, vpc);
    let mut tier = |tier, tables: &[Table], after: Option<Dependency>| {
        subnets(inputs, out, vpc, tier, tables, after)
    };
    let mut network = Network {
        vpc_id: vpc.input(|vpc| vpc.id.clone()),
        private: tier(Tier::Private, &tables.private, None),
        public: tier(Tier::Public, tables.public.as_slice(), None),
        control_plane: tier(Tier::ControlPlane, tables.control_plane.as_slice(), None),
        pods: tier(Tier::Pod, &tables.private, pod_range.map(Ref::ready)),
        ..Network::default()
    };
    tables.add_routes(inputs, out, vpc, &mut network);
    endpoints::build(inputs, out, vpc, &tables, &mut network);
    if network.control_plane.is_empty() {
        network.control_plane = network.private.clone();
    }
    network
}

/// `tables` holds one for each zone, or one for all.
fn subnets(
    inputs: &Inputs<'_>,
    out: &mut Blueprint,
    vpc: Ref<Vpc>,
    tier: Tier,
    tables: &[Table],
    after: Option<Dependency>,
) -> Vec<SubnetRef> {
    let (config, facts) = (inputs.config, inputs.facts);
    let ipv6 = config.network.ip_family == IpFamily::Ipv6;
    let has_public_nodes = config
        .node_groups
        .values()
        .any(|group| group.subnets.contains(&NodeSubnets::Public))
        || config.has_auto_mode_nodes_in(config::SubnetTier::Public);
    let places = facts
        .network
        .zones
        .iter()
        .zip(tier.ranges(&config.network))
        .zip(tables.iter().cycle());
    let add = |((zone, cidr), table): ((&String, &config::Subnet), &Table)| {
        let (name, cidr, table) = (zone.clone(), cidr.to_string(), table.resource);
        let range = AddressRange::new(cidr.clone(), cidr.parse().ok(), None);
        let discovery = tier.discovery_tags(inputs.env.cluster_name());
        let key = format!("{}-{zone}", tier.name());
        let subnet = out.add(inputs, &key, move |resolver, tags| {
            resolver.after(&after);
            let vpc = resolver.get(vpc);
            let ipv6_range = vpc.ipv6_cidr.as_deref().filter(|_| ipv6);
            Subnet {
                vpc_id: vpc.id.clone(),
                zone: name.clone(),
                cidr: cidr.clone(),
                ipv6_cidr: ipv6_range
                    .map(|range| ipv6_slot(range, tier, &name).unwrap_or_else(unknown)),
                route_table_id: Some(resolver.get(table).id.clone()),
                map_public_ip: tier == Tier::Public && has_public_nodes,
                assign_ipv6: ipv6,
                tags: tags.into_iter().chain(discovery.clone()).collect(),
            }
        });
        SubnetRef {
            is_edge: false,
            zone: zone.clone(),
            id: subnet.input(|subnet| subnet.id.clone()),
            egress: Vec::new(),
            range,
        }
    };
    places.map(add).collect()
}

/// The subnet's /64. It follows the zone's letter, so adding or dropping a zone moves no other.
fn ipv6_slot(range: &str, tier: Tier, zone: &str) -> Option<String> {
    let letter = zone.bytes().last()?.checked_sub(b'a')?;
    let mut slots = range.parse::<Ipv6Net>().ok()?.subnets(64).ok()?;
    Some(
        slots
            .nth(tier as usize * IPV6_SLOTS + usize::from(letter))?
            .to_string(),
    )
}

fn check_zones(inputs: &Inputs<'_>, out: &mut Blueprint) {
    let (facts, region) = (&inputs.facts.network, &inputs.env.region);
    let usable = facts
        .offered_zones
        .iter()
        .filter(|zone| zone.holds_control_planes());
    let usable: Vec<_> = usable.map(|zone| zone.name.as_str()).collect();
    let wanted = inputs.config.network.zones.count();
    if facts.zones.len() < wanted {
        out.refuse(
            format!(
                "{region} has {} zones that EKS can use, not {wanted}",
                facts.zones.len()
            ),
            format!("set `network.zones: {}`", facts.zones.len()),
        );
    }
    let inventory = inputs.inventory;
    let is_new = |zone: &&String| {
        inventory
            .all::<Subnet>()
            .all(|subnet| subnet.spec.zone != **zone)
    };
    for name in facts.zones.iter().filter(is_new) {
        let message = match facts.offered_zones.iter().find(|zone| zone.name == *name) {
            Some(zone) if zone.holds_control_planes() => continue,
            Some(zone) => format!("EKS cannot put a control plane in {name} ({})", zone.id),
            None => {
                format!("{name} is not an availability zone that this account can use in {region}")
            }
        };
        out.refuse(
            message,
            format!("choose `network.zones` from {}", usable.join(", ")),
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ipv6_ranges_follow_the_tier_and_the_zone() {
        let slot = |tier, zone| ipv6_slot("2600:1f18:a:b00::/56", tier, zone).unwrap();
        assert_eq!(slot(Tier::Private, "us-east-1a"), "2600:1f18:a:b00::/64");
        assert_eq!(slot(Tier::Public, "us-east-1c"), "2600:1f18:a:b22::/64");
    }
}
