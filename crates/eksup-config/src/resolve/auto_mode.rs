//! Defaults of Auto Mode.

use super::dedup;
use crate::Config;
use crate::report::Report;

pub(super) fn resolve(config: &mut Config, report: &Report) {
    let Some(own) = &mut config.auto_mode else {
        return;
    };
    if !report.given("loadBalancerController") {
        config.load_balancer_controller.enabled = false;
    }
    dedup(&mut own.built_in_pools);
    dedup(&mut own.ingress_groups);
    let names_pools = report.keys("autoMode").iter().any(|key| key == "nodePools");
    if !names_pools && own.built_in_pools.is_empty() {
        own.node_pools.entry("default".to_owned()).or_default();
    }
    if (own.node_pools.values()).any(|pool| pool.node_class == "default") {
        own.node_classes.entry("default".to_owned()).or_default();
    }
}
