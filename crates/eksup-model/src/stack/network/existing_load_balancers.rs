//! Which subnets of an existing VPC the apps' load balancers go into.

use std::collections::{BTreeMap, BTreeSet};

use eksup_config::{Config, Scheme};

use crate::facts::network::ExistingVpc;
use crate::facts::ownership::cluster_tag;
use crate::facts::subnet_discovery::role_tag;
use crate::facts::vpc::Subnet;
use crate::stack::Blueprint;

/// The subnets of one load balancer.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Placement<'a> {
    pub is_public: bool,
    pub subnets: Vec<&'a str>,
    /// The app whose annotation names them. Otherwise they are the file's for the scheme.
    pub named_by: Option<&'a str>,
}

pub(super) fn placements<'a>(
    config: &'a Config,
    vpc: &'a ExistingVpc,
    out: &mut Blueprint,
) -> BTreeSet<Placement<'a>> {
    let mut groups = BTreeMap::new();
    for (name, app) in config.apps.iter().filter(|(_, app)| app.host.is_some()) {
        let namer = groups
            .entry(app.group_in(&config.name))
            .or_insert((name, app));
        if namer.1.alb().get("subnets").is_none() {
            *namer = (name, app);
        }
    }
    let placements = groups.into_values().map(|(name, app)| {
        let (alb, is_public) = (app.alb(), app.scheme == Scheme::InternetFacing);
        if alb.get("subnets").is_none() {
            let (mut subnets, mut zones) = (listed(config, vpc, app.scheme), BTreeSet::new());
            // A load balancer is given the first of each zone.
            subnets.retain(|subnet| zones.insert(subnet.zone.name.clone()));
            let subnets = subnets.into_iter().map(|subnet| &*subnet.id).collect();
            return Placement { is_public, subnets, named_by: None };
        }
        let subnets = alb.list("subnets").into_iter().filter_map(|wanted| {
            let is_it = |one: &&Subnet| one.id == wanted || one.tags.get("Name").is_some_and(|name| name == wanted);
            let found = vpc.subnets.values().find(is_it);
            if found.is_none() {
                out.refuse(
                    format!("apps.{name}.annotations: the VPC has no subnet {wanted}"),
                    "name its subnets by id, since a shared subnet's Name tag is seen only by its owner",
                );
            }
            found.map(|subnet| &*subnet.id)
        });
        Placement { is_public, subnets: subnets.collect(), named_by: Some(name) }
    });
    placements.collect()
}

fn listed<'a>(config: &Config, vpc: &'a ExistingVpc, scheme: Scheme) -> Vec<&'a Subnet> {
    let listed = match scheme {
        Scheme::InternetFacing => &config.network.public_subnets,
        Scheme::Internal => &config.network.private_subnets,
    };
    let known = listed.iter().filter_map(|one| vpc.subnets.get(one.id()?));
    known.collect()
}

/// The apps' Ingresses name their subnets, and need no tag. For any other load balancer the
/// controller goes by the role tag, or by the routes if no subnet has that.
pub(super) fn warn_of_discovery(
    config: &Config,
    vpc: &ExistingVpc,
    scheme: Scheme,
    out: &mut Blueprint,
) {
    let is_by_tag = vpc.subnets.values().any(|one| one.has_role(scheme));
    for subnet in listed(config, vpc, scheme) {
        let (problem, key, value) = if is_by_tag && !subnet.has_role(scheme) {
            let role = role_tag(scheme);
            (format!("lacks the tag {role}"), role.to_owned(), "1")
        } else if subnet.excludes(config.cluster_name()) {
            (
                "is tagged for other clusters only".to_owned(),
                cluster_tag(config.cluster_name()),
                "shared",
            )
        } else {
            continue;
        };
        let id = &subnet.id;
        out.warn(
            format!("{id} {problem}, so a Service or Ingress that names no subnets would not use it"),
            format!("the apps need no tag; for others, run `aws ec2 create-tags --resources {id} --tags Key={key},Value={value}`"),
        );
    }
}
