//! Whether nodes reach the API server and the AWS services that they boot from.

use std::net::Ipv4Addr;

use super::filters::{End, HTTPS, INTERNET};
use super::observations::{Network, Observations, Pool, PoolKind};
use super::report::{CheckStatus, Checked, Diagnosis, Link};
use super::routing::Trace;
use crate::facts::routing::Exit;
use crate::facts::vpc::{Subnet, VpcEndpoint};

const NODE_SERVICES: &[&str] = &["ec2", "ecr.api", "ecr.dkr", "s3"];
const FARGATE_SERVICES: &[&str] = &["ecr.api", "ecr.dkr", "s3"];
const KUBELET: i32 = 10_250;
const FEW_ADDRESSES: i32 = 6;

/// A pool's nodes in one subnet.
pub(super) struct Host<'a> {
    network: &'a Network,
    subnet: &'a Subnet,
    groups: Vec<String>,
    has_public_address: bool,
    public_addresses: Vec<Ipv4Addr>,
}

pub(super) fn check(observed: &Observations, pool: &Pool, diagnosis: &mut Diagnosis) {
    let subject = pool.label();
    let services = match pool.kind {
        PoolKind::Fargate | PoolKind::AutoMode => FARGATE_SERVICES,
        _ => NODE_SERVICES,
    };
    for host in hosts(observed, pool) {
        let Some(host) = diagnosis.require(Link::Subnet, &subject, host) else {
            continue;
        };
        diagnosis.record(
            Link::Subnet,
            &subject,
            host.addresses(observed.cluster.is_ipv6),
        );
        host.check_routes(services, &subject, diagnosis);
        // Routes can be traced without the nodes' security groups, but these cannot pass.
        let with_groups = |seen: String| pool.launch.get().map(|_| seen);
        diagnosis.record(
            Link::ClusterEndpoint,
            &subject,
            host.api_server(observed).and_then(with_groups),
        );
        diagnosis.record(
            Link::SecurityGroup,
            &subject,
            host.kubelet(observed).and_then(with_groups),
        );
    }
}

/// Whether all of a pool's nodes reach `services`.
pub(super) fn services(observed: &Observations, pool: &Pool, services: &[&str]) -> Checked<()> {
    hosts(observed, pool).try_for_each(|host| host?.services(services).map(drop))
}

/// Lets a check go on past endpoints that may be there unseen, which the route's check warns of.
pub(super) fn unless_only_unseen(reached: Checked<()>) -> Checked<()> {
    reached.or_else(|failure| match (failure.link, failure.status) {
        (Some(Link::VpcEndpoint), CheckStatus::Warning) => Ok(()),
        _ => Err(failure),
    })
}

/// For a cluster without nodes: whether any would get out of the cluster's own subnets.
pub(super) fn check_vacant(observed: &Observations, subject: &str, diagnosis: &mut Diagnosis) {
    let network = &observed.infrastructure.network;
    for id in &observed.cluster.subnets {
        if let Some(subnet) = diagnosis.require(Link::Subnet, subject, network.subnet(id)) {
            let host = Host {
                network,
                subnet,
                groups: Vec::new(),
                has_public_address: true,
                public_addresses: Vec::new(),
            };
            host.check_routes(NODE_SERVICES, subject, diagnosis);
        }
    }
}

fn hosts<'a>(
    observed: &'a Observations,
    pool: &'a Pool,
) -> impl Iterator<Item = Checked<Host<'a>>> {
    let network = &observed.infrastructure.network;
    let launch = pool.launch.known().and_then(Option::as_ref);
    pool.subnets.iter().map(move |id| {
        let subnet = network.subnet(id)?;
        let instances = pool.instances.known().into_iter().flatten();
        let here: Vec<_> = instances
            .filter(|each| each.subnet.as_ref() == Some(id))
            .collect();
        let groups = here.first().map(|instance| &instance.groups);
        let would_get_address = launch
            .and_then(|launch| launch.public_address)
            .unwrap_or(subnet.assigns_public_address);
        Ok(Host {
            network,
            subnet,
            groups: groups
                .or(launch.map(|launch| &launch.groups))
                .cloned()
                .unwrap_or_default(),
            has_public_address: if here.is_empty() {
                would_get_address
            } else {
                here.iter()
                    .all(|instance| instance.public_address.is_some())
            },
            public_addresses: here.iter().filter_map(|each| each.public_address).collect(),
        })
    })
}

impl<'a> Host<'a> {
    fn end(&self) -> End<'_> {
        End {
            name: "the nodes",
            subnet: Some(self.subnet),
            groups: &self.groups,
        }
    }

    fn addresses(&self, needs_ipv6: bool) -> Checked {
        let (label, free) = (self.subnet.label(), self.subnet.free_addresses);
        if needs_ipv6 && !self.subnet.assigns_ipv6 {
            return Err(Link::Subnet.broken(
                format!("{label} does not assign IPv6 addresses, which this cluster's nodes need"),
                "give it an IPv6 block, and turn on AssignIpv6AddressOnCreation",
            ));
        }
        let message = format!("{label} has {free} free addresses");
        if free < FEW_ADDRESSES {
            let hint = "every node and pod takes one; free some, or add a larger subnet";
            return Err(Link::Subnet.broken(message, hint).softened(free > 0));
        }
        Ok(message)
    }

    fn check_routes(&self, services: &[&str], subject: &str, diagnosis: &mut Diagnosis) {
        let reached = self.services(services);
        let table = self.network.table_of(self.subnet);
        let has_route = table.is_ok_and(|table| table.route_to_internet().is_some());
        match &reached {
            // Endpoints let the nodes join, but a route that is there was meant to work.
            Ok(_) if has_route => {
                let way = self.internet().map_err(|failure| failure.softened(true));
                diagnosis.require(Link::Route, subject, way);
            }
            Err(failure) if !has_route && failure.link == Some(Link::Route) => {
                for failure in self.network.useless_nats() {
                    diagnosis.record(Link::Nat, subject, Err(failure));
                }
            }
            _ => {}
        }
        diagnosis.record(Link::Route, subject, reached);
    }

    fn internet(&self) -> Checked<Trace<'a>> {
        let network = self.network;
        let way = network.route_to_internet(self.subnet)?;
        if matches!(way.exit, Exit::Direct) && !self.has_public_address {
            return Err(Link::PublicAddress.broken(
                format!(
                    "{} routes to an internet gateway, but its nodes get no public address",
                    self.subnet.label()
                ),
                "use a private subnet behind a NAT gateway, or turn on MapPublicIpOnLaunch and replace the nodes",
            ).after(&way.hops));
        }
        network.groups_pass(self.end(), INTERNET, HTTPS)?;
        network.acls_pass(self.end(), INTERNET, HTTPS)?;
        if let Exit::Nat(nat) = way.exit
            && let Some(home) = &nat.subnet
        {
            let nat = End {
                name: &nat.id,
                subnet: Some(network.subnet(home)?),
                groups: &[],
            };
            // Packets keep the internet's address on this leg, so only the NAT's side sees the nodes'.
            network.acls_admit(self.end(), nat, HTTPS)?;
            network.acls_pass(nat, INTERNET, HTTPS)?;
        }
        Ok(way)
    }

    fn services(&self, services: &[&str]) -> Checked {
        let endpoints = self.network.endpoints.get()?;
        let table = self.network.table_of(self.subnet)?;
        let mut missing = Vec::new();
        for service in services {
            let own = || {
                endpoints
                    .iter()
                    .filter(|each| each.serves(service, Some(table)))
            };
            if own().any(VpcEndpoint::is_gateway) {
                continue;
            }
            // Private DNS sends all traffic to the endpoint, whatever other route there is.
            match own().find(|each| each.has_private_dns && !each.is_dns_inbound_only) {
                Some(endpoint) => {
                    let name = format!("the {service} endpoint {}", endpoint.id);
                    self.connects(&name, &endpoint.subnets, &endpoint.groups)?;
                }
                None => missing.push(*service),
            }
        }
        let label = self.subnet.label();
        if missing.is_empty() {
            return Ok(format!(
                "{label} reaches {} through VPC endpoints",
                services.join(", ")
            ));
        }
        if table.route_to_internet().is_none()
            && let Some(why) = table.unseen_endpoints(self.subnet)
        {
            return Err(Link::VpcEndpoint.warning(
                format!(
                    "{label} has no route to the internet, and no VPC endpoint for {} is seen: {why}",
                    missing.join(", ")
                ),
                "check that those services' names resolve to endpoints that admit the nodes",
            ));
        }
        let is_meant_private = table.route_to_internet().is_none()
            && endpoints
                .iter()
                .any(|each| !each.is_gateway() && NODE_SERVICES.contains(&&*each.service));
        if !is_meant_private {
            return Ok(self.internet()?.hops.join(" -> "));
        }
        let fixes = missing.iter().map(|service| {
            endpoint_fix(
                service,
                endpoints.iter().find(|each| each.service == *service),
                &table.id,
            )
        });
        Err(Link::VpcEndpoint.broken(
            format!(
                "{label} has no route to the internet, and no working VPC endpoint for {}",
                missing.join(", ")
            ),
            fixes.collect::<Vec<_>>().join("; "),
        ))
    }

    /// To something with an interface in each of `subnets`, any of which DNS may give.
    fn connects(&self, name: &str, subnets: &[String], groups: &[String]) -> Checked<()> {
        for id in subnets {
            let subnet = Some(self.network.subnet(id)?);
            let target = End {
                name,
                subnet,
                groups,
            };
            if !self.groups.is_empty() {
                self.network.groups_pass(self.end(), target, HTTPS)?;
            }
            self.network.acls_pass(self.end(), target, HTTPS)?;
        }
        Ok(())
    }

    fn api_server(&self, observed: &Observations) -> Checked {
        let cluster = &observed.cluster;
        if cluster.has_private_endpoint {
            self.connects("the control plane", &cluster.subnets, &cluster.groups())?;
            return Ok("nothing blocks the private endpoint".to_owned());
        }
        let way = self.internet().or_else(|failure| {
            unless_only_unseen(self.services(FARGATE_SERVICES).map(drop))?;
            let is_cut_off = self.network.table_of(self.subnet)?.route_to_internet().is_none();
            Err(if is_cut_off {
                Link::ClusterEndpoint.broken(
                    "the cluster's endpoint is public only, and the nodes have no route to the internet",
                    "turn on the cluster's private endpoint access",
                )
            } else {
                failure
            })
        })?;
        let allowed = &cluster.public_cidrs;
        if allowed.iter().any(|cidr| cidr.prefix_len() == 0) {
            return Ok("the public endpoint admits every address".to_owned());
        }
        let sources = match way.exit {
            Exit::Nat(nat) => &nat.public_addresses[..],
            Exit::Direct => &self.public_addresses,
            Exit::UnlistedNat | Exit::Elsewhere => &[],
        };
        let listed = allowed
            .iter()
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join(", ");
        let rule = format!("the private endpoint is off, and the public one admits only {listed}");
        let fix = "turn on the cluster's private endpoint access";
        match sources
            .iter()
            .find(|source| !allowed.iter().any(|cidr| cidr.contains(*source)))
        {
            Some(source) => Err(Link::ClusterEndpoint
                .broken(
                    format!("{rule}; the nodes come from {source}"),
                    format!("{fix}, or add {source}/32 to publicAccessCidrs"),
                )
                .after(&way.hops)),
            None if sources.is_empty() => Err(Link::ClusterEndpoint.warning(
                format!("{rule}; the nodes' public address cannot be told from here"),
                fix,
            )),
            None => Ok("the public endpoint admits the nodes' addresses".to_owned()),
        }
    }

    /// Nodes join without this, but `kubectl logs` and `exec` fail.
    fn kubelet(&self, observed: &Observations) -> Checked {
        let groups = observed.cluster.groups();
        for id in observed
            .cluster
            .subnets
            .iter()
            .filter(|_| !self.groups.is_empty())
        {
            let source = End {
                name: "the control plane",
                subnet: Some(self.network.subnet(id)?),
                groups: &groups,
            };
            let passes = self.network.groups_pass(source, self.end(), KUBELET);
            passes.map_err(|failure| failure.softened(true))?;
        }
        Ok("no security group keeps the control plane from the kubelets".to_owned())
    }
}

fn endpoint_fix(service: &str, existing: Option<&VpcEndpoint>, table: &str) -> String {
    match existing {
        None if service == "s3" => format!("add a gateway endpoint for s3 to {table}"),
        None => format!("add an interface endpoint for {service}, with private DNS"),
        Some(found) if !found.is_available() => format!("wait for {}, or replace it", found.id),
        Some(found) if found.is_gateway() => format!("associate {} with {table}", found.id),
        Some(found) => format!("turn on private DNS for {}", found.id),
    }
}
