//! What the graph needs to know beyond the config: whatever only AWS or the disk can say.

pub mod addons;
pub mod ami_type;
pub mod auto_mode;
pub mod cluster;
pub mod compute;
pub mod dns;
pub mod existing_cluster;
pub mod network;
pub mod ownership;
pub mod routing;
pub mod subnet_discovery;
pub mod vpc;
pub mod workloads;

use std::collections::{BTreeMap, BTreeSet};

use eksup_engine::Fault;

use crate::secrets::SecretStates;
use crate::serving::{Balancer, Certificate};

#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub network: network::NetworkFacts,
    pub cluster: cluster::ClusterFacts,
    pub compute: compute::ComputeFacts,
    pub auto_mode: auto_mode::AutoModeFacts,
    /// The DNS names in our Ingresses' status that belong to no load balancer any more.
    pub lost_load_balancers: BTreeSet<String>,
    /// The load balancers of the apps that exist. `None` if they may not be read.
    pub balancers: Option<Vec<Balancer>>,
    /// The apps' certificates, by ARN. `None` for one that this account and region do not have.
    pub certificates: BTreeMap<String, Option<Certificate>>,
    /// The secrets and parameters that the file names.
    pub secrets: SecretStates,
    pub dns: dns::DnsFacts,
    /// Set on an existing cluster, for a preview too.
    pub existing: Option<existing_cluster::ExistingFacts>,
    /// For roles on another's cluster: its OIDC issuer, if IAM has a provider for it.
    pub host_issuer: Option<String>,
    pub workloads: workloads::WorkloadFacts,
    /// Why each of these things could not be checked.
    pub denied_checks: BTreeMap<&'static str, Fault>,
}

/// What the command line adds to the config.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Move nodes to the newest image of their version.
    pub refresh_nodes: bool,
    /// Upgrade although one of EKS's insights is in `ERROR`.
    pub force_upgrade: bool,
    /// Take over what exists and is another tool's.
    pub adopt: bool,
    /// During an upgrade over several minors, the one to reach in this round.
    pub version_step: Option<String>,
}
