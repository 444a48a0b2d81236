use std::fmt;

use serde_json::Value;

/// Groups whose kinds are unambiguous, so that an address leaves the group out.
const BUILT_IN_GROUPS: &[&str] = &[
    "",
    "admissionregistration.k8s.io",
    "apiextensions.k8s.io",
    "apiregistration.k8s.io",
    "apps",
    "autoscaling",
    "batch",
    "certificates.k8s.io",
    "coordination.k8s.io",
    "discovery.k8s.io",
    "flowcontrol.apiserver.k8s.io",
    "networking.k8s.io",
    "node.k8s.io",
    "policy",
    "rbac.authorization.k8s.io",
    "resource.k8s.io",
    "scheduling.k8s.io",
    "storage.k8s.io",
];

/// Kubernetes' own, and those that EKS and its add-ons define.
const CLUSTER_SCOPED: &[&str] = &[
    "apiservice",
    "certificatesigningrequest",
    "clusterrole",
    "clusterrolebinding",
    "clustertrustbundle",
    "csidriver",
    "csinode",
    "customresourcedefinition",
    "deviceclass",
    "ec2nodeclass.karpenter.k8s.aws",
    "eniconfig.crd.k8s.amazonaws.com",
    "flowschema",
    "gatewayclass.gateway.networking.k8s.io",
    "ingressclass",
    "ingressclassparams.eks.amazonaws.com",
    "ingressclassparams.elbv2.k8s.aws",
    "ipaddress",
    "mutatingadmissionpolicy",
    "mutatingadmissionpolicybinding",
    "mutatingwebhookconfiguration",
    "namespace",
    "node",
    "nodeclass.eks.amazonaws.com",
    "nodepool.karpenter.sh",
    "persistentvolume",
    "priorityclass",
    "prioritylevelconfiguration",
    "resourceslice",
    "runtimeclass",
    "servicecidr",
    "storageclass",
    "validatingadmissionpolicy",
    "validatingadmissionpolicybinding",
    "validatingwebhookconfiguration",
    "volumeattachment",
    "volumeattributesclass",
    "volumesnapshotclass.snapshot.storage.k8s.io",
];

/// An `apiVersion` and a `kind`, written `apps/v1/Deployment`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ResourceType {
    pub api_version: String,
    pub kind: String,
}

impl ResourceType {
    pub fn new(api_version: &str, kind: &str) -> Self {
        Self {
            api_version: api_version.to_owned(),
            kind: kind.to_owned(),
        }
    }

    pub fn of(manifest: &Value) -> Self {
        let text = |field| manifest[field].as_str().unwrap_or_default();
        Self::new(text("apiVersion"), text("kind"))
    }

    pub fn parse(text: &str) -> Option<Self> {
        let (api_version, kind) = text.rsplit_once('/')?;
        Some(Self::new(api_version, kind))
    }

    pub fn group(&self) -> &str {
        self.api_version
            .split_once('/')
            .map_or("", |(group, _)| group)
    }

    pub fn is_built_in(&self) -> bool {
        BUILT_IN_GROUPS.contains(&self.group())
    }

    /// Whether only Kubernetes itself could serve it, because a CRD's group has a dot.
    pub fn is_native(&self) -> bool {
        self.is_built_in() || !self.group().contains('.')
    }

    /// The first part of an object's key: `deployment`, or `nodepool.karpenter.sh`.
    pub fn word(&self) -> String {
        let kind = self.kind.to_lowercase();
        if self.is_built_in() {
            kind
        } else {
            format!("{kind}.{}", self.group())
        }
    }

    /// As far as can be told without a cluster.
    pub fn is_known_cluster_scoped(&self) -> bool {
        CLUSTER_SCOPED.contains(&self.word().as_str())
    }
}

impl fmt::Display for ResourceType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.api_version, self.kind)
    }
}
