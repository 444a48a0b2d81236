//! The subnet layout and VPC endpoints.
//!
//! Each zone has a fixed slot in each tier, so adding a zone or a tier moves nothing:
//!
//! | Eighths of the VPC | Hold | In 10.0.0.0/16 |
//! |---|---|---|
//! | first six | a private subnet each | 10.0.0.0/19, 10.0.32.0/19, ... |
//! | seventh | the public subnets | 10.0.192.0/22, 10.0.196.0/22, ... |
//! | eighth | the control plane's subnets | 10.0.224.0/28, 10.0.224.16/28, ... |

use std::net::Ipv4Addr;

use ipnet::Ipv4Net;

use super::{POD_IDENTITY_AGENT, dedup};
use crate::report::Report;
use crate::{Config, Subnet, Zones};

const DEFAULT_CIDR: Ipv4Net = Ipv4Net::new_assert(Ipv4Addr::new(10, 0, 0, 0), 16);

pub(super) fn resolve(config: &mut Config, report: &Report) {
    if config
        .network
        .endpoints
        .iter()
        .any(|name| name == "required")
    {
        let required = required_endpoints(config);
        let endpoints = &mut config.network.endpoints;
        endpoints.retain(|name| name != "required");
        endpoints.extend(required.into_iter().map(str::to_owned));
    }
    dedup(&mut config.network.endpoints);

    let network = &mut config.network;
    let listed = [&network.private_subnets, &network.public_subnets].map(Vec::len);
    if let (false, Some(count)) = (
        report.given("network.zones"),
        listed.into_iter().find(|n| *n > 0),
    ) {
        network.zones = Zones::Count(count);
    }
    if network.vpc.is_some() {
        return;
    }
    let cidr = *network.cidr.get_or_insert(DEFAULT_CIDR);
    let zones = network.zones.count().min(6);
    // The range is split by `bits`; the slots start at the `first` part.
    let slots = |range: Ipv4Net, bits: u8, first: usize| -> Vec<Ipv4Net> {
        let parts = range
            .subnets(range.prefix_len() + bits)
            .into_iter()
            .flatten();
        parts.skip(first).take(zones).collect()
    };
    let subnets = |cidrs: Vec<Ipv4Net>| cidrs.into_iter().map(Subnet::Cidr).collect();
    if !report.given("network.privateSubnets") {
        network.private_subnets = subnets(slots(cidr, 3, 0));
    }
    if !report.given("network.publicSubnets") {
        network.public_subnets = subnets(slots(cidr, 6, 48));
    }
    if let (Some(true), [last]) = (
        report.switch("network.controlPlaneSubnets"),
        &slots(cidr, 3, 7)[..],
    ) {
        let bits = 28_u8.saturating_sub(last.prefix_len());
        network.control_plane_subnets = subnets(slots(*last, bits, 0));
    }
    if let (Some(pods), false) = (network.pod_cidr, report.given("network.podSubnets")) {
        network.pod_subnets = subnets(slots(pods, 4, 0));
    }
}

/// The services that nodes and the cluster's own pods call.
pub(crate) fn required_endpoints(config: &Config) -> Vec<&'static str> {
    let mut services = vec!["ec2", "ecr.api", "ecr.dkr", "s3", "sts"];
    if config.addons.contains_key(POD_IDENTITY_AGENT) || config.auto_mode.is_some() {
        services.push("eks-auth");
    }
    if config.load_balancer_controller.enabled {
        services.push("elasticloadbalancing");
    }
    if config.autoscaler().is_some() {
        services.extend(["autoscaling", "eks"]);
    }
    if config.addons.contains_key("aws-efs-csi-driver") {
        services.push("elasticfilesystem");
    }
    services
}
