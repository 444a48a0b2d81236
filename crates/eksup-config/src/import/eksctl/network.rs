//! The VPC, its subnets, and who can reach the cluster's endpoint.

use ipnet::{IpNet, Ipv4Net};
use serde_json::json;

use super::cluster::Cluster;
use super::field::Field;
use super::output::{Output, key};
use crate::formats::Format;

const DEFAULT_CIDR: &str = "192.168.0.0/16";
const NOT_CHANGED: &str = "eksup does not change an existing VPC";

/// What node groups need to know of the network.
pub(super) struct Network {
    pub is_existing: bool,
    /// Whether it is eksctl's fully private kind.
    pub is_private: bool,
    pub cidr: Option<String>,
    pub subnets: Vec<Subnet>,
}

/// An entry of `vpc.subnets`.
pub(super) struct Subnet {
    pub name: String,
    pub is_public: bool,
    pub zone: Option<String>,
    pub id: Option<String>,
    cidr: Option<String>,
}

impl Network {
    pub fn ids(&self, is_public: bool) -> Vec<String> {
        let tier = self.subnets.iter().filter(|one| one.is_public == is_public);
        tier.filter_map(|one| one.id.clone()).collect()
    }
}

pub(super) fn convert(file: &Field<'_>, out: &mut Output, cluster: &Cluster) -> Network {
    let vpc = file.at("vpc");
    out.trace(&vpc, &key("network"));
    let is_existing = vpc.at("id").is_given();
    let network = Network {
        is_existing,
        is_private: out.restriction(&file.at("privateCluster.enabled")),
        cidr: (vpc.at("cidr").text()).or((!is_existing).then(|| DEFAULT_CIDR.to_owned())),
        subnets: subnets(&vpc, out, is_existing),
    };
    match is_existing {
        true => existing(file, out, &network),
        false => managed(file, out, cluster, &network),
    }
    out.copy(
        &file.at("kubernetesNetworkConfig.ipFamily"),
        &key("network.ipFamily"),
    );
    let dual_stack = vpc.at("autoAllocateIPv6");
    if !dual_stack.accept(&["false"]) {
        out.leave(
            &dual_stack,
            "a VPC has IPv6 addresses only with `network.ipFamily: ipv6`",
        );
    }
    vpc.at("manageSharedNodeSecurityGroupRules")
        .accept(&["true"]);
    endpoint(&vpc, out, network.is_private);
    network
}

fn subnets(vpc: &Field<'_>, out: &mut Output, is_existing: bool) -> Vec<Subnet> {
    let mut all = Vec::new();
    for (tier, is_public) in [("subnets.private", false), ("subnets.public", true)] {
        for (name, spec) in vpc.at(tier).entries() {
            let id = spec.at("id").text();
            if is_existing && id.is_none() {
                out.leave(
                    &spec,
                    "only AWS could tell which subnet this is; give its `id`",
                );
                continue;
            }
            let named_zone = Format::Zone.read(name).ok();
            let named_zone = named_zone.or_else(|| {
                (!is_existing && name.contains('$')).then(|| spec.keep_variables(name))
            });
            all.push(Subnet {
                name: name.to_owned(),
                is_public,
                zone: spec.at("az").text().or(named_zone),
                id,
                cidr: spec.at("cidr").text(),
            });
        }
    }
    all
}

fn existing(file: &Field<'_>, out: &mut Output, network: &Network) {
    let vpc = file.at("vpc");
    out.copy(&vpc.at("id"), &key("network.vpc"));
    let (private, public) = (network.ids(false), network.ids(true));
    for (theirs, ours, ids) in [
        ("subnets.private", "network.privateSubnets", &private),
        ("subnets.public", "network.publicSubnets", &public),
    ] {
        out.put(
            &vpc.at(theirs),
            &key(ours),
            (!ids.is_empty()).then(|| ids.clone()),
        );
    }
    let control_plane = key("network.controlPlaneSubnets");
    out.copy_list(&vpc.at("controlPlaneSubnetIDs"), &control_plane);
    let stays_private = vpc.at("controlPlaneOnPrivateSubnets").is_on();
    if !out.has(&control_plane) && private.len() < 2 && !stays_private {
        out.put(
            &vpc.at("subnets"),
            &control_plane,
            [private, public].concat(),
        );
    }

    out.copy(
        &vpc.at("sharedNodeSecurityGroup"),
        &key("cluster.nodeSecurityGroup.id"),
    );
    let (group, listed) = (
        key("cluster.securityGroup.id"),
        vpc.at("controlPlaneSecurityGroupIDs"),
    );
    let given = [vpc.at("securityGroup")].into_iter().chain(listed.items());
    for one in given.filter(Field::is_given) {
        match out.has(&group) {
            true => out.leave(&one, "the control plane has one security group of yours"),
            false => out.copy(&one, &group),
        }
    }

    let nat = vpc.at("nat");
    if !nat.at("gateway").accept(&["Disable"]) {
        out.leave(&nat, NOT_CHANGED);
    }
    out.leave(
        &file.at("availabilityZones"),
        "the subnets decide the zones",
    );
    let private = file.at("privateCluster");
    out.leave(&private.at("additionalEndpointServices"), NOT_CHANGED);
    if !private.at("skipEndpointCreation").is_on() && network.is_private {
        let reason = "eksup makes no endpoints in an existing VPC, so it must have them already";
        out.remark(&private.at("enabled"), reason);
    }
}

fn managed(file: &Field<'_>, out: &mut Output, cluster: &Cluster, network: &Network) {
    let vpc = file.at("vpc");
    if network.subnets.iter().any(|one| one.id.is_some()) {
        let hint = "add `vpc.id`; `aws ec2 describe-subnets --subnet-ids ID` shows it";
        out.fail(
            &vpc.at("subnets"),
            "only AWS could tell which VPC these subnets are in",
            hint,
        );
    }
    for theirs in [
        "controlPlaneSubnetIDs",
        "controlPlaneSecurityGroupIDs",
        "securityGroup",
        "sharedNodeSecurityGroup",
    ] {
        out.leave(
            &vpc.at(theirs),
            "it belongs to an existing VPC, and there is no `vpc.id`",
        );
    }
    vpc.at("controlPlaneOnPrivateSubnets").flag();
    out.put(&vpc.at("cidr"), &key("network.cidr"), network.cidr.clone());
    if network.subnets.is_empty() {
        let count = zones(file, out, cluster);
        default_subnets(&vpc.at("cidr"), out, network, count);
    } else {
        listed_subnets(file, out, network);
    }

    let (gateway, private) = (vpc.at("nat.gateway"), file.at("privateCluster"));
    let nat = if gateway.accept(&["Disable"]) || network.is_private {
        "none"
    } else if gateway.accept(&["HighlyAvailable"]) {
        "perZone"
    } else {
        gateway.accept(&["Single"]);
        "single"
    };
    out.put(&gateway, &key("network.nat"), nat);
    private.at("skipEndpointCreation").accept(&["false"]);
    if network.is_private {
        out.set(&key("network.publicSubnets"), json!([]));
        out.push(&key("network.endpoints"), "required");
        out.copy_list(
            &private.at("additionalEndpointServices"),
            &key("network.endpoints"),
        );
    }
}

/// Writes the zones, and gives their number.
fn zones(file: &Field<'_>, out: &mut Output, cluster: &Cluster) -> usize {
    let (field, to) = (file.at("availabilityZones"), key("network.zones"));
    let region = cluster.region.as_deref().unwrap_or_default();
    let usual = if ["us-east-1", "us-west-1"].contains(&region) {
        2
    } else {
        3
    };
    let mut names = field.texts();
    if names.is_empty() {
        let groups = ["nodeGroups", "managedNodeGroups"].map(|list| file.at(list).items());
        for group in groups.iter().flatten() {
            let listed = group.at("availabilityZones").items();
            names.extend(
                listed
                    .iter()
                    .filter_map(|one| Some(one.keep_variables(one.peek()?))),
            );
        }
        let Some(first) = names.first().cloned() else {
            out.set(&to, usual);
            return usual;
        };
        names.sort();
        names.dedup();
        let region = cluster
            .region
            .as_deref()
            .unwrap_or(first.trim_end_matches(char::is_lowercase));
        let letters = match region {
            "ap-northeast-1" => "acd",
            "ca-central-1" | "cn-north-1" => "abd",
            _ => "abc",
        };
        let others = letters.chars().map(|letter| format!("{region}{letter}"));
        let others: Vec<_> = others.filter(|zone| !names.contains(zone)).collect();
        names.extend(others.into_iter().take(usual.saturating_sub(names.len())));
        names.sort();
        out.remark(&field, "eksctl would choose zones at random; `network.zones` has those that the node groups name");
    }
    let count = names.len();
    out.put(&field, &to, names);
    count
}

/// eksctl cuts the range into 8 or 16 equal parts, and gives the first ones to the public subnets.
fn default_subnets(cidr: &Field<'_>, out: &mut Output, network: &Network, zones: usize) {
    let Some(range) = (network.cidr.as_ref()).and_then(|text| text.parse::<Ipv4Net>().ok()) else {
        return out.remark(
            cidr,
            "the subnets have eksup's sizes, as eksctl's depend on this value",
        );
    };
    let bits = if zones <= 4 { 3 } else { 4 };
    let parts = range
        .subnets(range.prefix_len() + bits)
        .into_iter()
        .flatten();
    let mut parts = parts.map(|part| part.to_string());
    for ours in ["network.publicSubnets", "network.privateSubnets"] {
        out.put(cidr, &key(ours), Vec::from_iter(parts.by_ref().take(zones)));
    }
    out.set(&key("network.cidr"), range.trunc().to_string());
}

fn listed_subnets(file: &Field<'_>, out: &mut Output, network: &Network) {
    let field = file.at("vpc.subnets");
    let mut zones: Vec<_> = network.subnets.iter().map(|one| one.zone.clone()).collect();
    zones.sort();
    zones.dedup();
    let is_whole = |one: &Subnet| one.id.is_some() || (one.zone.is_some() && one.cidr.is_some());
    if !network.subnets.iter().all(is_whole) {
        let hint = "give each its `az` and its `cidr`, or give `vpc.id` and their ids";
        return out.fail(
            &field,
            "a subnet cannot be made without its zone and its range",
            hint,
        );
    }
    out.leave(
        &file.at("availabilityZones"),
        "the subnets decide the zones",
    );
    out.put(&field, &key("network.zones"), zones);
    for (ours, is_public) in [
        ("network.privateSubnets", false),
        ("network.publicSubnets", true),
    ] {
        let mut tier: Vec<_> = (network.subnets.iter())
            .filter(|one| one.is_public == is_public)
            .collect();
        tier.sort_by_key(|one| &one.zone);
        let ranges: Vec<_> = tier.iter().map(|one| one.cidr.clone()).collect();
        out.put(&field, &key(ours), (!ranges.is_empty()).then_some(ranges));
    }
}

fn endpoint(vpc: &Field<'_>, out: &mut Output, is_private_cluster: bool) {
    let (to, cidrs) = (key("cluster.endpoint"), vpc.at("publicAccessCIDRs"));
    let (public, private) = (
        vpc.at("clusterEndpoints.publicAccess"),
        vpc.at("clusterEndpoints.privateAccess"),
    );
    for (theirs, name) in [
        ("extraCIDRs", "extra ranges"),
        ("extraIPv6CIDRs", "extra IPv6 ranges"),
    ] {
        let (field, rule) = (
            vpc.at(theirs),
            key("cluster.securityGroup.rules").named(name),
        );
        if out.has(&key("cluster.securityGroup.id")) {
            out.leave(&field, "eksup does not change an existing security group");
        } else if field.is_given() {
            out.put(&field, &rule, json!({"ports": 443, "from": field.texts()}));
        }
    }
    if is_private_cluster {
        out.set(&to.at("public"), false);
        public.accept(&["false"]);
        private.accept(&["true"]);
        return out.leave(&cidrs, "a fully private cluster has no public endpoint");
    }
    // Whatever is wrong with these must stop the conversion, or the endpoint would be open to all.
    out.set(&to.at("private"), false);
    for (field, ours) in [(&public, "public"), (&private, "private")] {
        if field.is_given() {
            out.put(
                field,
                &to.at(ours),
                field.flag().map_or_else(|| field.as_texts(), Into::into),
            );
        }
    }
    if public.peek_flag() == Some(false) {
        return out.leave(&cidrs, "the public endpoint is off");
    }
    let without_host_bits = |text: String| {
        text.parse()
            .map_or(text, |net: IpNet| net.trunc().to_string())
    };
    let ranges: Vec<_> = cidrs.texts().into_iter().map(without_host_bits).collect();
    if cidrs.is_given() && ranges.is_empty() {
        out.fail(
            &cidrs,
            "this is not a list of ranges",
            "write it as [203.0.113.0/24]",
        );
    }
    if ranges.is_empty() || ranges == ["0.0.0.0/0"] {
        return;
    }
    out.put(&cidrs, &to.at("publicAccessCidrs"), ranges);
    if out
        .get(&to.at("private"))
        .is_some_and(|value| *value == false)
    {
        out.set(&to.at("private"), true);
        let reason =
            "the private endpoint is on, because nodes cannot join through a restricted public one";
        out.remark(&private, reason);
    }
}
