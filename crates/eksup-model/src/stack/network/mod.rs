//! The VPC, managed or existing, and the security groups.

mod endpoints;
mod existing;
mod existing_checks;
mod existing_load_balancers;
mod flow_logs;
mod managed;
mod routing;
mod security_groups;

use std::collections::BTreeMap;

use eksup_engine::{Dependency, Input, Ref};
pub(super) use existing_checks::compute_subnets;
use ipnet::Ipv4Net;
pub(super) use security_groups::group as security_group;

use super::{Blueprint, Inputs};
use crate::kinds::eks::Cluster;

/// The network, whether managed or existing.
#[derive(Clone, Default)]
pub(crate) struct Network {
    pub vpc_id: Input<String>,
    pub private: Vec<SubnetRef>,
    pub public: Vec<SubnetRef>,
    /// The subnets that the cluster is created over.
    pub control_plane: Vec<SubnetRef>,
    /// Empty unless pods have subnets of their own.
    pub pods: Vec<SubnetRef>,
    /// `None` where the file has `false` for it, here and in `node_group`.
    pub cluster_group: Option<Input<String>>,
    pub node_group: Option<Input<String>>,
    /// The rules between the two groups, which nodes need in order to join.
    pub rules: Vec<Dependency>,
    existing: BTreeMap<String, SubnetRef>,
}

impl Network {
    /// The group that nodes share, and then the cluster's primary one.
    pub fn node_groups(&self, cluster: Ref<Cluster>, has_primary: bool) -> Input<Vec<String>> {
        let primary = has_primary.then(|| cluster.input(|live| live.primary_group.clone()));
        let all: Vec<_> = self.node_group.iter().cloned().chain(primary).collect();
        Input::new(move |r| all.iter().map(|id| id.get(r)).collect())
    }

    /// Subnets of an existing VPC. If the config names one that is not there, a blocker says so.
    pub fn by_ids(&self, ids: impl IntoIterator<Item: AsRef<str>>) -> Vec<SubnetRef> {
        let found = ids
            .into_iter()
            .filter_map(|id| self.existing.get(id.as_ref()));
        found.cloned().collect()
    }
}

#[derive(Clone, Default)]
pub(crate) struct SubnetRef {
    pub zone: String,
    /// It is in a Local Zone, a Wavelength Zone or an Outpost.
    pub is_edge: bool,
    pub id: Input<String>,
    /// The routes, gateways and endpoints that whatever runs in it needs.
    pub egress: Vec<Dependency>,
    pub range: AddressRange,
}

/// A subnet's IPv4 addresses.
#[derive(Clone, Default)]
pub(crate) struct AddressRange {
    /// An existing subnet's id, or else its range.
    pub name: String,
    pub size: i64,
    /// In an existing subnet, which others may share.
    pub free: Option<i64>,
}

impl AddressRange {
    fn new(name: String, cidr: Option<Ipv4Net>, free: Option<i32>) -> Self {
        Self {
            name,
            size: cidr.map_or(0, |cidr| 1 << (32 - cidr.prefix_len())),
            free: free.map(i64::from),
        }
    }
}

/// Those in the region's own zones, unless there is none.
pub(super) fn regional(subnets: &[SubnetRef]) -> Vec<SubnetRef> {
    let has_any = subnets.iter().any(|subnet| !subnet.is_edge);
    let kept = subnets.iter().filter(|subnet| !has_any || !subnet.is_edge);
    kept.cloned().collect()
}

pub(super) fn ids_of(subnets: &[SubnetRef]) -> Input<Vec<String>> {
    let ids: Vec<_> = subnets.iter().map(|subnet| subnet.id.clone()).collect();
    Input::new(move |r| ids.iter().map(|id| id.get(r)).collect())
}

pub(super) fn build(inputs: &Inputs<'_>, out: &mut Blueprint) -> Network {
    let mut network = match &inputs.config.network.vpc {
        Some(id) => existing::build(inputs, out, id),
        None => managed::build(inputs, out),
    };
    security_groups::build(inputs, out, &mut network);
    flow_logs::build(inputs, out, network.vpc_id.clone());
    network
}

const KARPENTER_DISCOVERY: &str = "karpenter.sh/discovery";
