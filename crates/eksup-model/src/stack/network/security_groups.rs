//! The cluster's and the nodes' security groups, and their rules.

use std::collections::{BTreeMap, BTreeSet};

use eksup_config::{self as config, Config, IpFamily, Peer};
use eksup_engine::{Dependency, Input};

use super::{KARPENTER_DISCOVERY, Network};
use crate::kinds::network::{Direction, Family, Rule, SecurityGroup, SecurityGroupRules, Vpc};
use crate::names;
use crate::stack::{Blueprint, Inputs};

const CLUSTER: &str = SecurityGroupRules::CLUSTER;
const NODES: &str = SecurityGroupRules::NODES;

/// A rule and its description.
pub(super) struct Grant(Rule, String);

impl Grant {
    fn new(
        direction: Direction,
        protocol: &str,
        ports: Option<(i32, i32)>,
        peer: &str,
        why: &str,
    ) -> Self {
        let rule = Rule {
            direction,
            protocol: protocol.to_owned(),
            ports,
            peer: peer.to_owned(),
        };
        Self(rule, why.to_owned())
    }

    pub fn tcp(port: i32, from: &str, why: &str) -> Self {
        Self::new(Direction::Ingress, "tcp", Some((port, port)), from, why)
    }

    fn all(direction: Direction, peer: &str, why: &str) -> Self {
        Self::new(direction, "-1", None, peer, why)
    }
}

pub(super) fn build(inputs: &Inputs<'_>, out: &mut Blueprint, network: &mut Network) {
    let config = inputs.config;
    let sides = [
        (
            CLUSTER,
            "EKS control plane",
            &config.cluster.security_group,
            cluster_grants(),
        ),
        (
            NODES,
            "EKS nodes",
            &config.cluster.node_security_group,
            node_grants(config),
        ),
    ];
    let ids = sides
        .each_ref()
        .map(|(key, description, side, _)| match &side.id {
            Some(id) => {
                check_existing(inputs, out, id);
                Some(Input::fixed(id.clone()))
            }
            None if side.is_absent => None,
            None => Some(group(inputs, out, &network.vpc_id, key, description)),
        });
    for id in &config.cluster.additional_security_groups {
        check_existing(inputs, out, id);
    }
    // The primary group, which both sides then have, admits all between them.
    let absent: Vec<_> = (sides.iter())
        .filter_map(|(key, _, side, _)| side.is_absent.then_some(*key))
        .collect();
    let managed = sides
        .iter()
        .zip(&ids)
        .filter(|((_, _, side, _), _)| side.id.is_none());
    let peers: Vec<_> = managed
        .filter_map(|((key, ..), id)| Some((*key, id.clone()?)))
        .collect();

    for ((key, _, side, built_in), id) in sides.into_iter().zip(&ids) {
        if let (None, Some(id)) = (&side.id, id) {
            let extras = side
                .rules
                .iter()
                .flat_map(|(name, rule)| extra_grants(key, name, rule));
            let mut grants: Vec<_> = built_in.into_iter().chain(extras).collect();
            grants.retain(|Grant(rule, _)| !absent.contains(&rule.peer.as_str()));
            for Grant(rule, _) in &mut grants {
                rule.peer = canonical_peer(inputs, &rule.peer);
            }
            let added = rules(out, key, id, grants, peers.clone());
            network.rules.push(added);
        }
    }
    [network.cluster_group, network.node_group] = ids;
}

/// A group of ours, without rules. Returns its id.
pub(in crate::stack) fn group(
    inputs: &Inputs<'_>,
    out: &mut Blueprint,
    vpc_id: &Input<String>,
    key: &str,
    description: &'static str,
) -> Input<String> {
    // The prefix keeps the name from starting with `sg-`, which EC2 refuses.
    let name = names::unique(&["eksup", &inputs.env.name, key], 255);
    let discovery = (key == NODES).then(|| {
        (
            KARPENTER_DISCOVERY.to_owned(),
            inputs.env.cluster_name().to_owned(),
        )
    });
    let vpc_id = vpc_id.clone();
    let group = out.add(inputs, key, move |resolver, tags| SecurityGroup {
        vpc_id: vpc_id.get(resolver),
        name: name.clone(),
        description: description.to_owned(),
        tags: tags.into_iter().chain(discovery.clone()).collect(),
    });
    group.input(|group| group.id.clone())
}

pub(super) fn rules(
    out: &mut Blueprint,
    key: &str,
    group_id: &Input<String>,
    grants: Vec<Grant>,
    peers: Vec<(&'static str, Input<String>)>,
) -> Dependency {
    let rules: BTreeMap<_, _> = grants
        .into_iter()
        .map(|Grant(rule, why)| (rule, why))
        .collect();
    let group_id = group_id.clone();
    let resource = out.graph.add(key, move |resolver| SecurityGroupRules {
        group_id: group_id.get(resolver),
        rules: rules.clone(),
        tolerated: BTreeSet::new(),
        peer_ids: peers
            .iter()
            .map(|(key, id)| ((*key).to_owned(), id.get(resolver)))
            .collect(),
    });
    resource.ready()
}

/// The control plane's egress is through the primary group, which EKS makes.
fn cluster_grants() -> Vec<Grant> {
    vec![Grant::tcp(443, NODES, "API server from nodes")]
}

fn node_grants(config: &Config) -> Vec<Grant> {
    let between_nodes =
        |protocol, ports, why| Grant::new(Direction::Ingress, protocol, Some(ports), NODES, why);
    let mut grants = vec![
        Grant::tcp(10250, CLUSTER, "Kubelet from the control plane"),
        Grant::tcp(10251, CLUSTER, "Metrics server from the control plane"),
        between_nodes("tcp", (53, 53), "DNS between nodes"),
        between_nodes("udp", (53, 53), "DNS between nodes"),
        between_nodes("tcp", (1025, 65535), "Pods between nodes"),
        Grant::all(
            Direction::Egress,
            Family::Ipv4.anywhere(),
            "All traffic out",
        ),
    ];
    let webhook = |port| Grant::tcp(port, CLUSTER, "Webhooks from the control plane");
    grants.extend([443, 4443, 6443, 8443, 9443].map(webhook));
    if config.network.ip_family == IpFamily::Ipv6 {
        grants.push(Grant::all(
            Direction::Egress,
            Family::Ipv6.anywhere(),
            "All traffic out",
        ));
    }
    // EFA's traffic is not IP, so only a rule that names the group lets it out.
    if config.node_groups.values().any(|group| group.efa) {
        grants.extend(
            Direction::BOTH.map(|direction| Grant::all(direction, NODES, "EFA between nodes")),
        );
    }
    grants
}

fn extra_grants(own_key: &str, name: &str, rule: &config::Rule) -> Vec<Grant> {
    let port = |port: u32| i32::try_from(port).unwrap_or(i32::MAX);
    let ports = rule.ports.map(|range| (port(range.min), port(range.max)));
    let ends = [
        (Direction::Ingress, &rule.from),
        (Direction::Egress, &rule.to),
    ];
    let grant = |direction, peer: &Peer| {
        let peer = match peer {
            Peer::Itself => own_key.to_owned(),
            Peer::Cluster => CLUSTER.to_owned(),
            Peer::Nodes => NODES.to_owned(),
            // EC2 zeroes the host bits, and the rule must read back as it was written.
            Peer::Cidr(cidr) => cidr.trunc().to_string(),
            Peer::PrefixList(id) | Peer::Group(id) => id.clone(),
        };
        Grant::new(direction, rule.protocol.api(), ports, &peer, name)
    };
    let pairs = ends
        .into_iter()
        .flat_map(|(direction, peers)| peers.iter().map(move |peer| (direction, peer)));
    pairs
        .map(|(direction, peer)| grant(direction, peer))
        .collect()
}

/// A peer as it reads back: a group of ours by its key, and any other by its id.
fn canonical_peer(inputs: &Inputs<'_>, peer: &str) -> String {
    let cluster = &inputs.config.cluster;
    let existing = match peer {
        CLUSTER => cluster.security_group.id.clone(),
        NODES => cluster.node_security_group.id.clone(),
        _ => None,
    };
    let ours = || {
        let mut groups = inputs.inventory.all::<SecurityGroup>();
        groups.find(|group| group.id == peer).map(|group| group.key)
    };
    existing.or_else(ours).unwrap_or_else(|| peer.to_owned())
}

fn check_existing(inputs: &Inputs<'_>, out: &mut Blueprint, id: &str) {
    let own = inputs.inventory.get::<Vpc>("main").map(|vpc| vpc.id);
    let vpc = inputs.config.network.vpc.clone().or(own);
    let mut managed = inputs.inventory.all::<SecurityGroup>();
    let is_ours = managed.any(|group| group.id == id);
    match inputs.facts.network.existing_groups.get(id) {
        None => out.refuse(
            format!("there is no security group {id} in {}", inputs.env.region),
            "check the id, the region and the account",
        ),
        Some(_) if is_ours => out.refuse(
            format!("security group {id} is this environment's own, and would be deleted"),
            "remove the id to keep using it",
        ),
        Some(home) if Some(home) != vpc.as_ref() => out.refuse(
            format!("security group {id} is in {home}, which is not the cluster's VPC"),
            "give a group in `network.vpc`, or remove the id to have one made",
        ),
        Some(_) => {}
    }
}
