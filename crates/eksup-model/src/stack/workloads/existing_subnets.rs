//! The subnets of a load balancer on an existing cluster. Its controller finds them by tags, which
//! are not ours to add, so where there are none eksup names subnets by their routes.

use std::collections::{BTreeMap, BTreeSet};

use eksup_config::Scheme;

use crate::facts::existing_cluster::ExistingFacts;
use crate::facts::routing::Routing;
use crate::facts::subnet_discovery::LOAD_BALANCER_ADDRESSES;
use crate::facts::vpc::Subnet;
use crate::kinds::kube::{Json, Object, auto_mode};
use crate::stack::Inputs;

const FEWEST_ZONES: usize = 2;

/// Empty where the choice is left to the cluster. `None` if the VPC has none that would do.
pub(super) fn of_group(inputs: &Inputs<'_>, group: &str, scheme: Scheme) -> Option<Vec<String>> {
    let (Some(cluster), Some(installed)) =
        (&inputs.facts.existing, &inputs.facts.workloads.installed)
    else {
        return Some(Vec::new());
    };
    let is_member = |one: &Object| {
        one.alb_annotation("group.name") == group && one.alb_annotation("scheme") == scheme.api()
    };
    let own: Vec<_> = inputs
        .inventory
        .all::<Object>()
        .map(|live| live.spec)
        .collect();
    // A load balancer stays where it was put.
    let chosen_before = own.iter().map(|one| {
        let spec = &one.manifest["spec"];
        if is_member(one) {
            Vec::from_iter(one.alb().list("subnets").into_iter().map(str::to_owned))
        } else if one.name() == auto_mode::class_of_group(group) && spec["scheme"] == scheme.api() {
            Vec::from_iter(
                spec["subnets"]["ids"]
                    .items()
                    .iter()
                    .map(|id| id.text().to_owned()),
            )
        } else {
            Vec::new()
        }
    });
    let exists = |id: &String| cluster.subnets.iter().any(|subnet| subnet.id == *id);
    if let Some(ids) = chosen_before
        .into_iter()
        .find(|ids| !ids.is_empty() && ids.iter().all(exists))
    {
        return Some(ids);
    }

    let class = inputs.config.ingress_classes.get(group);
    let class = (installed.classes.iter())
        .find(|one| one.is("ingressclass") && Some(one.name()) == class.map(String::as_str));
    let parameters = class.and_then(|class| class.parameters_among(&installed.classes));
    let is_set_by_class = parameters.is_some_and(|found| {
        !found.manifest["spec"]["subnets"].is_null()
            && inputs.inventory.get::<Object>(&found.key()).is_none()
    });
    let mut members = own.iter().chain(&inputs.facts.workloads.foreign_ingresses);
    let is_placed = members.any(|one| is_member(one) && !one.output().load_balancer.is_empty());
    let tagged_as = installed
        .controller_flag("cluster-name")
        .unwrap_or(&cluster.name);
    let tagged =
        (cluster.subnets.iter()).filter(|one| one.has_role(scheme) && !one.excludes(tagged_as));
    let tagged_zones: BTreeSet<_> = tagged.map(|subnet| &subnet.zone.name).collect();
    if is_set_by_class || is_placed || tagged_zones.len() >= FEWEST_ZONES {
        return Some(Vec::new());
    }
    match scheme {
        Scheme::InternetFacing => by_routes(cluster, true),
        Scheme::Internal => by_routes(cluster, false).or_else(|| by_routes(cluster, true)),
    }
}

/// One in each zone, because a pod in a zone without one gets no requests.
fn by_routes(cluster: &ExistingFacts, wants_public: bool) -> Option<Vec<String>> {
    let routing = Routing {
        tables: &cluster.route_tables,
        nat_gateways: &[],
    };
    let is_public = |subnet: &Subnet| {
        let route = routing
            .table_of(&subnet.id)
            .and_then(|table| table.route_to_internet());
        route.is_some_and(|route| route.is_to_internet_gateway() && !route.is_blackhole)
    };
    let mut usable: Vec<_> = (cluster.subnets.iter())
        .filter(|one| {
            is_public(one) == wants_public && one.free_addresses >= LOAD_BALANCER_ADDRESSES
        })
        .filter(|one| !cluster.found.is_ipv6 || one.ipv6_cidr.is_some())
        .collect();
    usable.sort_by_key(|one| {
        (
            !cluster.found.subnets.contains(&one.id),
            one.excludes(&cluster.name),
            &one.id,
        )
    });
    let mut by_zone = BTreeMap::new();
    for subnet in usable {
        by_zone
            .entry(&subnet.zone.name)
            .or_insert_with(|| subnet.id.clone());
    }
    (by_zone.len() >= FEWEST_ZONES).then(|| by_zone.into_values().collect())
}
