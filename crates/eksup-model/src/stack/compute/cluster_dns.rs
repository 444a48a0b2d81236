//! The DNS servers of a group's pods.

use std::net::IpAddr;

use super::user_data::{Boot, own_server};
use super::{Group, max_pods};
use crate::kinds::compute::LaunchTemplate;
use crate::kinds::eks::Cluster;
use crate::stack::Blueprint;

/// The file's list, unless the order alone would roll the group's nodes.
pub(super) fn servers(out: &mut Blueprint, group: &Group<'_>) -> Vec<IpAddr> {
    let given = &group.config.kubelet.cluster_dns;
    let Some(kept) = first_releases_order(group) else {
        return given.clone();
    };
    if kept.first() != given.first() {
        out.warn(
            format!(
                "{}: its pods ask the cluster's DNS first, although `kubelet.clusterDns` puts it later",
                group.path()
            ),
            "`eksup up --refresh-nodes` applies the order, and rolls the nodes",
        );
    }
    kept
}

/// The first release put the cluster's server first even where the list held it. Such a list is
/// returned if it gives the user data that the template has now.
fn first_releases_order(group: &Group<'_>) -> Option<Vec<IpAddr>> {
    let inputs = group.inputs;
    let cluster = inputs.inventory.get::<Cluster>(Cluster::KEY)?.output;
    let own = own_server(&cluster.service_cidr)?;
    if inputs.options.refresh_nodes || !group.config.kubelet.cluster_dns.contains(&own) {
        return None;
    }
    let template = inputs.inventory.get::<LaunchTemplate>(group.key)?.spec;
    let mut config = group.config.clone();
    config.kubelet.cluster_dns.insert(0, own);
    let boot = Boot {
        group: &config,
        cluster: inputs.env.cluster_name(),
        endpoint: &cluster.endpoint,
        certificate_authority: &cluster.certificate_authority,
        service_cidr: &cluster.service_cidr,
        max_pods: max_pods::stated_max_pods(group),
    };
    (boot.user_data() == template.data.user_data).then_some(config.kubelet.cluster_dns)
}
