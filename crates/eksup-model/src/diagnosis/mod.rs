//! Explains a sick cluster from [`observations`] alone. Nothing here depends on who built the cluster.

mod access;
mod apps;
mod auto_mode;
mod balancers;
mod cluster;
mod cni;
mod controller;
mod domains;
mod filters;
mod ingresses;
mod machines;
pub mod observations;
mod pod_role;
mod policy;
mod reach;
mod report;
mod routing;
mod secrets;
#[cfg(test)]
mod tests;
mod workloads;

use observations::Observations;
pub use report::{Check, CheckStatus, Diagnosis, Link};

pub fn diagnose(observed: &Observations) -> Diagnosis {
    let mut diagnosis = Diagnosis::default();
    cluster::check(observed, &mut diagnosis);
    for pool in observed.infrastructure.known_pools() {
        reach::check(observed, pool, &mut diagnosis);
        access::check(observed, pool, &mut diagnosis);
        cni::check(observed, pool, &mut diagnosis);
        machines::check(observed, pool, &mut diagnosis);
    }
    secrets::check(observed, &mut diagnosis);
    auto_mode::check(observed, &mut diagnosis);
    workloads::check(observed, &mut diagnosis);
    controller::check(observed, &mut diagnosis);
    ingresses::check(observed, &mut diagnosis);
    balancers::check(observed, &mut diagnosis);
    apps::check(observed, &mut diagnosis);
    domains::check(observed, &mut diagnosis);
    diagnosis
        .checks
        .sort_by_key(|check| (check.status, check.link));
    diagnosis
}
