//! Whether nodes can reach the cluster, AWS and their images.

use crate::report::Report;
use crate::resolve::required_endpoints;
use crate::{Config, Nat, NodeSubnets, SubnetTier};

pub(super) fn check(config: &Config, report: &mut Report) {
    endpoint(config, report);
    let network = &config.network;
    let private_nodes = config
        .node_groups
        .values()
        .any(|group| group.subnets.contains(&NodeSubnets::Private))
        || config.has_auto_mode_nodes_in(SubnetTier::Private);
    // Pods in subnets of their own still leave through their node's address.
    let private_compute =
        private_nodes || !config.fargate_profiles.is_empty() || config.karpenter.is_some();
    if network.vpc.is_none() && network.nat == Nat::None && private_compute {
        isolated(config, report);
    }
    if network
        .endpoints
        .iter()
        .any(|name| name.starts_with("com.amazonaws."))
    {
        report.error(
            "network.endpoints",
            "a service has its full name",
            "drop `com.amazonaws.REGION.`",
        );
    }
}

fn endpoint(config: &Config, report: &mut Report) {
    let endpoint = &config.cluster.endpoint;
    let cidrs = &endpoint.public_access_cidrs;
    let path = "cluster.endpoint.private";
    if !endpoint.public {
        report.forbid(
            "cluster.endpoint",
            &["publicAccessCidrs"],
            "the public endpoint is off",
        );
        if !endpoint.private {
            report.error(
                path,
                "the cluster would have no endpoint",
                "turn `public` or `private` on",
            );
        }
    } else if !endpoint.private
        // The addresses of an existing VPC's NAT gateways are known, and can be listed.
        && config.network.vpc.is_none()
        && !cidrs.is_empty()
        && !cidrs.iter().any(|cidr| cidr.to_string() == "0.0.0.0/0")
    {
        let message =
            "nodes cannot join through a public endpoint that `publicAccessCidrs` restricts";
        report.error(path, message, "set `private: true`");
    }
    let private =
        |cidr: &&ipnet::IpNet| matches!(cidr.addr(), std::net::IpAddr::V4(ip) if ip.is_private());
    if let Some(cidr) = cidrs.iter().find(private) {
        let hint = "open the private endpoint to it with a rule in `cluster.securityGroup`";
        report.error(
            "cluster.endpoint.publicAccessCidrs",
            format!("{cidr} is not a public range"),
            hint,
        );
    }
}

/// A VPC without NAT, with nodes in its private subnets.
fn isolated(config: &Config, report: &mut Report) {
    let endpoints = &config.network.endpoints;
    let mut missing = required_endpoints(config);
    missing.retain(|service| !endpoints.iter().any(|name| name == service));
    if !missing.is_empty() && !report.is_unreadable("network.endpoints") {
        let message = format!(
            "nodes have no route to the internet: no NAT, and no endpoints for {}",
            missing.join(", ")
        );
        let hint = "use `nat: single`, or add `required` to `network.endpoints`";
        report.error("network.nat", message, hint);
    }
    if !config.cluster.endpoint.private {
        let message = "without NAT, nodes cannot reach a public endpoint";
        report.error("cluster.endpoint.private", message, "set `private: true`");
    }
    if config.karpenter.is_some() {
        let message = "Karpenter needs NAT, for its image and to call IAM";
        report.error("karpenter", message, "use `network.nat: single`");
    }
    let controller = &config.load_balancer_controller;
    let workloads: Vec<_> = config.workloads().collect();
    let apps = (workloads.iter().filter(|one| one.app.image_from.is_none()))
        .map(|one| (format!("{}.image", one.path()), &one.app.image));
    let controller = controller
        .enabled
        .then(|| ("loadBalancerController.image".to_owned(), &controller.image));
    let autoscaler =
        (config.autoscaler()).map(|own| ("clusterAutoscaler.image".to_owned(), &own.image));
    for (path, image) in apps.chain(controller).chain(autoscaler) {
        if !in_private_ecr(image, config.region.as_deref()) && !report.is_unreadable(&path) {
            let message = format!("without NAT, nodes cannot pull `{image}`");
            let hint =
                format!("copy it to ECR in this region and set `{path}`, or use `nat: single`");
            let at = if report.given(&path) {
                &path
            } else {
                "network.nat"
            };
            report.error(at, message, hint);
        }
    }
}

fn in_private_ecr(image: &str, region: Option<&str>) -> bool {
    match image.split('.').collect::<Vec<_>>()[..] {
        [_, "dkr", "ecr", own, "amazonaws", ..] => region.is_none_or(|region| region == own),
        _ => false,
    }
}
