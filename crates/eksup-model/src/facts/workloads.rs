use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::existing_cluster::Installed;
use crate::kinds::helm::Release;
use crate::kinds::kube::Object;

#[derive(Clone, Debug, Default)]
pub struct WorkloadFacts {
    /// The controller's webhook certificate: the cluster's own, or a new one where that will not do.
    pub certificate: Certificate,
    /// The objects in `manifests`.
    pub manifests: Vec<Object>,
    /// The wanted Helm releases, by name.
    pub charts: BTreeMap<String, Release>,
    /// The objects of each, as far as they are known before Helm runs.
    pub releases: BTreeMap<String, Vec<Object>>,
    /// Namespaces that exist and are not this environment's.
    pub foreign_namespaces: BTreeSet<String>,
    /// The keys of the CRDs in charts' `crds/` that exist and are another's. Helm leaves those too.
    pub foreign_definitions: BTreeSet<String>,
    /// Ingresses that are not this environment's.
    pub foreign_ingresses: Vec<Object>,
    /// The keys of the objects that others' autoscalers scale.
    pub autoscaled: BTreeSet<String>,
    /// For a preview environment: whether its host runs the load balancer controller.
    pub host_has_controller: bool,
    /// For a preview environment: the Ingress groups for which its host has a class of Auto Mode's.
    pub host_auto_mode_groups: BTreeSet<String>,
    /// Those of `foreign_namespaces` that ask Auto Mode for readiness gates.
    pub gated_namespaces: BTreeSet<String>,
    /// Of an existing cluster, if it could be read.
    pub installed: Option<Installed>,
    /// For a `nodeGroup` on another's cluster: its Nodes and NodePools.
    pub host_nodes: Option<Vec<Object>>,
}

impl WorkloadFacts {
    pub fn host_nodes(&self) -> &[Object] {
        self.host_nodes.as_deref().unwrap_or_default()
    }
}

/// The contents of a TLS Secret: PEM, in base64.
#[derive(Clone, Default)]
pub struct Certificate {
    pub authority: String,
    pub certificate: String,
    pub key: String,
}

impl fmt::Debug for Certificate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Certificate").finish_non_exhaustive()
    }
}
