//! The apps' load balancers: the pre-created ones, and what they all serve.

mod describe;
mod load_balancer;
mod routes;

use std::collections::BTreeSet;

use aws_sdk_elasticloadbalancingv2::types as sdk;
use eksup_engine::{Class, Inventory, Pass, Result};
use eksup_model::kinds::helm::Release;
use eksup_model::kinds::kube::Object;
use eksup_model::serving::{Balancer, Route};

use crate::Aws;

const NOT_FOUND: &[&str] = &["LoadBalancerNotFound"];
/// The same, for calls that also name target groups.
pub(crate) const GONE: &[&str] = &["LoadBalancerNotFound", "TargetGroupNotFound"];

/// What AWS says of the load balancers in our Ingresses' status.
pub(crate) struct IngressLoadBalancers {
    /// The DNS names that belong to no load balancer.
    pub lost: BTreeSet<String>,
    /// Those of the apps, unless reading them is denied.
    pub balancers: Result<Vec<Balancer>>,
}

impl Aws {
    pub(crate) async fn ingress_load_balancers(
        &self,
        inventory: &Inventory,
        pass: &Pass,
    ) -> Result<IngressLoadBalancers> {
        let mut served: Vec<_> = inventory.all::<Object>().map(|live| live.spec).collect();
        for release in inventory.all::<Release>() {
            served.extend(release.spec.found.objects.values().cloned());
        }
        served.retain(Object::has_alb_class);
        let names: BTreeSet<_> = (served.iter())
            .map(|one| one.output().load_balancer)
            .filter(|name| !name.is_empty())
            .collect();
        if names.is_empty() {
            return Ok(IngressLoadBalancers {
                lost: names,
                balancers: Ok(Vec::new()),
            });
        }
        let routes = Route::all(inventory);
        let shared = self.shared_load_balancers(pass).await?;
        match self.match_ingresses(&shared, &names, &routes).await {
            Ok(found) if found.lost.is_empty() => Ok(found),
            // The shared list may be older than the Ingresses, so only a new one proves a loss.
            _ => {
                let all = self.every_load_balancer().await?;
                self.match_ingresses(&all, &names, &routes).await
            }
        }
    }

    async fn match_ingresses(
        &self,
        all: &[sdk::LoadBalancer],
        names: &BTreeSet<String>,
        routes: &[Route],
    ) -> Result<IngressLoadBalancers> {
        let is_lost = |name: &&String| {
            let mut existing = all.iter().filter_map(sdk::LoadBalancer::dns_name);
            !existing.any(|own| own.eq_ignore_ascii_case(name))
        };
        let lost = names.iter().filter(is_lost).cloned().collect();
        match self.balancers_among(all, routes).await {
            Err(fault) if fault.class != Class::Denied => Err(fault),
            balancers => Ok(IngressLoadBalancers { lost, balancers }),
        }
    }
}
