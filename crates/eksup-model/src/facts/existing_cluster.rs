//! What an existing cluster offers to the apps that come to it.

use std::collections::BTreeSet;

use super::vpc::{RouteTable, Subnet};
use crate::kinds::kube::{Json, Object};
use crate::target_cluster::FoundCluster;

/// What AWS says. Each part is read only if the file has a use for it.
#[derive(Clone, Debug, Default)]
pub struct ExistingFacts {
    pub name: String,
    pub found: FoundCluster,
    pub has_agent_addon: bool,
    /// The service accounts that have a Pod Identity association, whoever made it, as `NAMESPACE/NAME`.
    pub associated: BTreeSet<String>,
    /// The patterns of the namespaces whose every pod goes to Fargate.
    pub fargate_namespaces: Vec<String>,
    /// Those of its VPC, without the ones outside the region's own zones.
    pub subnets: Vec<Subnet>,
    pub route_tables: Vec<RouteTable>,
}

/// What Kubernetes says, whoever installed it.
#[derive(Clone, Debug, Default)]
pub struct Installed {
    /// IngressClasses and their IngressClassParams.
    pub classes: Vec<Object>,
    /// The load balancer controller's Deployment.
    pub controller: Option<Object>,
    pub has_pod_identity_agent: bool,
    /// The metadata of the pods that have an app's name as their name label.
    pub namesakes: Vec<Object>,
    /// The namespaces that ask that controller for readiness gates.
    pub gated_namespaces: BTreeSet<String>,
}

impl Installed {
    /// The value of one of the controller's flags. That of a switch is empty.
    pub fn controller_flag(&self, name: &str) -> Option<&str> {
        let container = &self.controller.as_ref()?.pod_spec()["containers"][0];
        let words = [&container["command"], &container["args"]].map(Json::items);
        let words: Vec<_> = words.into_iter().flatten().map(Json::text).collect();
        words.iter().enumerate().rev().find_map(|(index, word)| {
            match word.strip_prefix("--")?.strip_prefix(name)? {
                "" => {
                    let next = words.get(index + 1).filter(|next| !next.starts_with('-'));
                    Some(next.copied().unwrap_or_default())
                }
                rest => rest.strip_prefix('='),
            }
        })
    }
}
