//! Whether an existing VPC can hold the cluster. What is missed here fails a quarter of an hour in.

use std::collections::BTreeSet;

use eksup_config::{self as config, Config, IpFamily, NodeSubnets, Scheme, SubnetTier};
use ipnet::IpNet;

use super::existing_load_balancers::{self, Placement};
use crate::facts::network::ExistingVpc;
use crate::facts::routing::{DeadEnd, Exit, Path};
use crate::facts::subnet_discovery::LOAD_BALANCER_ADDRESSES;
use crate::facts::vpc::{RouteTable, Subnet};
use crate::kinds::compute::{FargateProfile, NodeGroup};
use crate::stack::{Blueprint, Inputs};
use crate::tags::ORIGIN;

const CONTROL_PLANE_ADDRESSES: i32 = 6;
/// One for a node, and the fewest for its first pods.
const NODE_ADDRESSES: i32 = 4;
/// What a node with no route out needs in order to start, pull EKS's images and get credentials.
const NODE_ENDPOINTS: [&str; 5] = ["ec2", "ecr.api", "ecr.dkr", "s3", "sts"];

pub(super) fn ids(listed: &[config::Subnet]) -> Vec<&str> {
    listed.iter().filter_map(config::Subnet::id).collect()
}

/// Those listed for it, or else the private ones, less any in a zone that cannot hold it.
pub(super) fn control_plane_subnets<'a>(
    config: &'a config::Network,
    vpc: &ExistingVpc,
) -> Vec<&'a str> {
    if !config.control_plane_subnets.is_empty() {
        return ids(&config.control_plane_subnets);
    }
    let mut chosen = ids(&config.private_subnets);
    chosen.retain(|id| {
        vpc.subnets
            .get(*id)
            .is_some_and(|subnet| subnet.zone.holds_control_planes())
    });
    chosen
}

pub(super) fn check(inputs: &Inputs<'_>, out: &mut Blueprint, vpc_id: &str, vpc: &ExistingVpc) {
    let config = inputs.config;
    let is_new = inputs
        .inventory
        .resources()
        .all(|found| found.address.kind() != "cluster");
    let mut checks = VpcChecks {
        config,
        out,
        vpc,
        is_new,
    };
    checks.vpc(vpc_id);
    checks.control_plane();
    let on_nodes = node_subnets(config).into_iter().map(|id| (id, false));
    for (id, on_fargate) in on_nodes.chain(fargate_subnets(config).into_iter().map(|id| (id, true)))
    {
        let known = checks.out.blockers.len();
        checks.nodes(id, on_fargate);
        // Another tool's nodes may get out in a way that cannot be seen here, such as by a proxy.
        if is_proven(inputs, id) {
            checks
                .out
                .warnings
                .extend(checks.out.blockers.drain(known..));
        }
    }
    checks.pods();
    for placement in existing_load_balancers::placements(config, vpc, checks.out) {
        checks.load_balancer(&placement);
    }
    for scheme in [Scheme::InternetFacing, Scheme::Internal] {
        let mut apps = config.apps.values();
        if apps.any(|app| app.host.is_some() && app.scheme == scheme) {
            existing_load_balancers::warn_of_discovery(config, vpc, scheme, checks.out);
        }
    }
}

/// Whether an adopted group or Fargate profile runs in the subnet.
fn is_proven(inputs: &Inputs<'_>, id: &str) -> bool {
    let groups = (inputs.inventory.all::<NodeGroup>()).map(|one| (one.spec.tags, one.spec.subnets));
    let profiles = inputs.inventory.all::<FargateProfile>();
    let mut all = groups.chain(profiles.map(|one| (one.spec.tags, one.spec.subnets)));
    all.any(|(tags, subnets)| tags.contains_key(ORIGIN) && subnets.iter().any(|one| one == id))
}

/// Those in which pods run, on nodes or on Fargate.
pub(crate) fn compute_subnets(config: &Config) -> BTreeSet<&str> {
    &node_subnets(config) | &fargate_subnets(config)
}

fn node_subnets(config: &Config) -> BTreeSet<&str> {
    let network = &config.network;
    let karpenter = config.karpenter.as_ref().map(|_| &NodeSubnets::Private);
    let choices = config
        .node_groups
        .values()
        .flat_map(|group| &group.subnets)
        .chain(karpenter)
        .chain(
            config
                .has_auto_mode_nodes_in(SubnetTier::Private)
                .then_some(&NodeSubnets::Private),
        )
        .chain(
            config
                .has_auto_mode_nodes_in(SubnetTier::Public)
                .then_some(&NodeSubnets::Public),
        );
    let chosen = choices.flat_map(|choice| match choice {
        NodeSubnets::Private => ids(&network.private_subnets),
        NodeSubnets::Public => ids(&network.public_subnets),
        NodeSubnets::Id(id) => vec![id.as_str()],
    });
    chosen.collect()
}

fn fargate_subnets(config: &Config) -> BTreeSet<&str> {
    let chosen =
        config
            .fargate_profiles
            .values()
            .flat_map(|profile| match profile.subnets.as_slice() {
                [] => ids(&config.network.private_subnets),
                listed => listed.iter().map(String::as_str).collect(),
            });
    chosen.collect()
}

struct VpcChecks<'a> {
    config: &'a Config,
    out: &'a mut Blueprint,
    vpc: &'a ExistingVpc,
    /// There is no cluster yet.
    is_new: bool,
}

impl<'a> VpcChecks<'a> {
    fn known<'i>(&self, ids: &[&'i str]) -> Vec<(&'i str, &'a Subnet)> {
        ids.iter()
            .filter_map(|id| Some((*id, self.vpc.subnets.get(*id)?)))
            .collect()
    }

    fn vpc(&mut self, vpc_id: &str) {
        let config = self.config;
        let attributes = [
            (self.vpc.dns_support, "support"),
            (self.vpc.dns_hostnames, "hostnames"),
        ];
        for (_, attribute) in attributes.into_iter().filter(|(is_on, _)| !is_on) {
            self.out.refuse(
                format!("{vpc_id} has DNS {attribute} off, so nodes could not join"),
                format!(
                    "run `aws ec2 modify-vpc-attribute --vpc-id {vpc_id} --enable-dns-{attribute}`"
                ),
            );
        }
        if let Some(services) = config.cluster.service_cidr {
            let (services, mut ranges) = (IpNet::from(services), self.vpc.cidrs.iter());
            if let Some(range) =
                ranges.find(|range| range.contains(&services) || services.contains(*range))
            {
                self.out.refuse(
                    format!("`cluster.serviceCidr` {services} overlaps {range} of {vpc_id}"),
                    "choose a range outside the VPC, such as 172.20.0.0/16",
                );
            }
        }
        let network = &config.network;
        let tiers = [
            &network.private_subnets,
            &network.public_subnets,
            &network.control_plane_subnets,
            &network.pod_subnets,
        ];
        let mut named: BTreeSet<_> = tiers.into_iter().flat_map(|tier| ids(tier)).collect();
        named.extend(compute_subnets(config));
        for id in named
            .into_iter()
            .filter(|id| !self.vpc.subnets.contains_key(*id))
        {
            self.out.refuse(
                format!("{vpc_id} has no subnet {id}"),
                format!("`aws ec2 describe-subnets --filters Name=vpc-id,Values={vpc_id}` lists its subnets"),
            );
        }
    }

    fn control_plane(&mut self) {
        let subnets = self.known(&control_plane_subnets(&self.config.network, self.vpc));
        for (id, subnet) in &subnets {
            if !subnet.zone.holds_control_planes() {
                self.out.refuse(
                    format!(
                        "{id} is in {} ({}), where EKS cannot put a control plane",
                        subnet.zone.name, subnet.zone.id
                    ),
                    "remove it from `network.controlPlaneSubnets`",
                );
            }
            self.room(id, subnet, CONTROL_PLANE_ADDRESSES, "the control plane");
            self.ipv6(id, subnet.ipv6_cidr.is_some(), "has no IPv6 range");
        }
        if zone_count(&subnets) < 2 {
            self.out.refuse(
                "the control plane needs subnets in two zones that EKS supports",
                "list a subnet from another zone in `network.privateSubnets` or `network.controlPlaneSubnets`",
            );
        }
    }

    fn nodes(&mut self, id: &str, on_fargate: bool) {
        let Some(subnet) = self.vpc.subnets.get(id) else {
            return;
        };
        self.room(id, subnet, NODE_ADDRESSES, "a node");
        self.ipv6(id, subnet.assigns_ipv6, "does not assign IPv6 addresses");
        let routing = self.vpc.routing();
        let (table, path) = (routing.table_of(id), routing.path_from(id));
        // Private DNS is not asked for, because a shared private zone can stand in for it.
        let reaches =
            |service: &str| (self.vpc.endpoints.iter()).any(|one| one.serves(service, table));
        let missing: Vec<_> = NODE_ENDPOINTS
            .into_iter()
            .filter(|service| !reaches(service))
            .collect();
        if let Some(why) = breakage(&path) {
            return self.out.refuse(
                format!("{id} has no route to the internet, so nodes could not join: {why}"),
                "repair its route for 0.0.0.0/0",
            );
        }
        let unseen = table.and_then(|table| table.unseen_endpoints(subnet));
        let (problem, hint) = match path.end {
            Ok(Exit::Direct) if on_fargate => (
                "routes to an internet gateway, and Fargate takes only private subnets".to_owned(),
                "give the profile subnets that route to a NAT gateway".to_owned(),
            ),
            Ok(Exit::Direct) if !subnet.assigns_public_address => (
                "routes to an internet gateway but gives no public addresses, so nodes could not join".to_owned(),
                format!("use a private subnet, or run `aws ec2 modify-subnet-attribute --subnet-id {id} --map-public-ip-on-launch`"),
            ),
            Ok(_) | Err(DeadEnd::NatPending(_)) => return,
            Err(DeadEnd::NoTable(_)) => {
                let message = format!("no route table of {id} is visible, so it is unknown whether nodes can join");
                return self.out.warn(message, "if the VPC is shared, ask its owner");
            }
            Err(_) if !missing.is_empty() && unseen.is_none() => (
                "has no default route, so nodes could not join".to_owned(),
                format!("route 0.0.0.0/0 to a NAT gateway, or add VPC endpoints for {}", missing.join(", ")),
            ),
            Err(_) if !self.config.cluster.endpoint.private => (
                "has no default route, so nodes could not reach a public endpoint".to_owned(),
                "set `cluster.endpoint.private: true`".to_owned(),
            ),
            Err(_) => {
                if let Some(why) = unseen.filter(|_| !missing.is_empty()) {
                    self.out.warn(
                        format!("{id} has no default route, and no VPC endpoint for {} is seen: {why}", missing.join(", ")),
                        "nodes join only if those services' names resolve to endpoints that admit them",
                    );
                }
                let hint = "use images in private ECR, `loadBalancerController.image` too";
                return self.out.warn(format!("nodes in {id} cannot reach public registries"), hint);
            }
        };
        self.out.refuse(format!("{id} {problem}"), hint);
    }

    fn pods(&mut self) {
        let config = self.config;
        let pods = self.known(&ids(&config.network.pod_subnets));
        if pods.is_empty() {
            return;
        }
        if zone_count(&pods) < pods.len() {
            self.out.refuse(
                "two of `network.podSubnets` are in one zone",
                "list one for each zone",
            );
        }
        for (id, subnet) in &pods {
            self.room(id, subnet, NODE_ADDRESSES, "pods");
        }
        for (id, subnet) in self.known(&Vec::from_iter(node_subnets(config))) {
            if pods
                .iter()
                .all(|(_, pod)| pod.zone.name != subnet.zone.name)
            {
                self.out.refuse(
                    format!(
                        "nodes in {id} would have no pod subnet in {}",
                        subnet.zone.name
                    ),
                    "add one to `network.podSubnets`",
                );
            }
        }
    }

    fn load_balancer(&mut self, placement: &Placement<'_>) {
        let subnets = self.known(&placement.subnets);
        let (scheme, key) = if placement.is_public {
            (Scheme::InternetFacing, "publicSubnets")
        } else {
            (Scheme::Internal, "privateSubnets")
        };
        let zones = zone_count(&subnets);
        match placement.named_by {
            Some(app) if zones < subnets.len() => self.out.refuse(
                format!("apps.{app}.annotations: two of its `subnets` are in one zone"),
                "name one for each zone",
            ),
            // One is enough in a Local Zone or on an Outpost.
            Some(app) if zones < 2 => self.out.warn(
                format!("apps.{app}.annotations: a load balancer needs `subnets` in two Availability Zones"),
                "name a second one, unless this one is in a Local Zone or on an Outpost",
            ),
            None if zones < 2 => self.out.refuse(
                format!("an {scheme} load balancer needs subnets in two zones"),
                format!("list them in `network.{key}`"),
            ),
            _ => {}
        }
        let routing = self.vpc.routing();
        for (id, subnet) in subnets {
            let is_public = |table: &RouteTable| {
                table.suits_internet_facing() && routing.path_from(id).end.is_ok()
            };
            if placement.is_public && routing.table_of(id).is_some_and(|table| !is_public(table)) {
                self.out.refuse(
                    format!("{id} is listed as public, but has no route to an internet gateway"),
                    "route 0.0.0.0/0 to one, or give the apps `scheme: internal`",
                );
            }
            self.room(id, subnet, LOAD_BALANCER_ADDRESSES, "a load balancer");
            self.ipv6(id, subnet.ipv6_cidr.is_some(), "has no IPv6 range");
        }
    }

    /// A running cluster fills its own subnets, and that must not stop the change that relieves them.
    fn room(&mut self, id: &str, subnet: &Subnet, needed: i32, user: &str) {
        if subnet.free_addresses < needed {
            let message = format!(
                "{id} has {} free addresses, and {user} needs {needed}",
                subnet.free_addresses
            );
            let hint = "free some, or use another subnet";
            if self.is_new {
                self.out.refuse(message, hint);
            } else {
                self.out.warn(message, hint);
            }
        }
    }

    fn ipv6(&mut self, id: &str, is_fit: bool, problem: &str) {
        if self.config.network.ip_family == IpFamily::Ipv6 && !is_fit {
            self.out.refuse(
                format!("{id} {problem}, which `ipFamily: ipv6` needs"),
                "use dual-stack subnets that assign IPv6 addresses on creation",
            );
        }
    }
}

/// Why a subnet's route to the internet leads nowhere, if it has one and that is so.
fn breakage(path: &Path<'_>) -> Option<String> {
    let first = path.legs.first()?.route?;
    let stranded = |nat: &str, home: &str| {
        format!("{nat} is in {home}, which has no route to an internet gateway")
    };
    Some(match path.end.err()? {
        DeadEnd::NoRoute(..) | DeadEnd::NatPending(_) => return None,
        DeadEnd::Blackhole(..) if first.is_blackhole => {
            format!("its default route leads to {}, which is gone", first.target)
        }
        DeadEnd::Blackhole(..) => stranded(&first.target, path.legs.get(1)?.subnet),
        DeadEnd::NoTable(home) => stranded(&first.target, home),
        DeadEnd::NatInPrivateSubnet(nat, home) => stranded(&nat.id, home),
        DeadEnd::NatUnavailable(nat) => format!("{} is {}", nat.id, nat.state),
        DeadEnd::PrivateNat(nat) => format!(
            "{} is a private NAT gateway, whose traffic an internet gateway drops",
            nat.id
        ),
    })
}

fn zone_count(subnets: &[(&str, &Subnet)]) -> usize {
    subnets
        .iter()
        .map(|(_, subnet)| &subnet.zone.name)
        .collect::<BTreeSet<_>>()
        .len()
}
