use std::collections::BTreeMap;

use eksup_engine::{FieldChange, Fields, Kind, LastApplied, Stage, Usual};
use serde_json::Value;

use crate::kinds::{Policy, Registered, Section};
use crate::{Tags, stages, tags};

#[derive(Clone, Debug, Default)]
pub struct Addon {
    pub name: String,
    pub version: String,
    /// The versions to install on the way to `version`, in order.
    pub steps: Vec<String>,
    /// The Kubernetes version that `version` was chosen for. If the cluster's is later, an upgrade
    /// has yet to reach this add-on.
    pub cluster_version: Option<String>,
    pub configuration: Value,
    pub irsa_role: Option<String>,
    /// The role of each service account that uses Pod Identity.
    pub pod_identity: BTreeMap<String, String>,
    /// Only another update clears this state.
    pub has_failed_update: bool,
    pub resolve_conflicts: &'static str,
    /// Without a node to run on it cannot, and then nothing waits for that.
    pub can_turn_healthy: bool,
    pub tags: Tags,
}

impl Addon {
    /// Those of which a cluster can have a self-managed copy from its start.
    pub const CORE: [&str; 3] = ["vpc-cni", "kube-proxy", "coredns"];
    /// Leaves its objects in the cluster when it is removed, by when the file no longer says so.
    pub const PRESERVE_TAG: &str = "eksup:preserve";

    /// Whether its version was chosen for this Kubernetes version, as far as it says.
    pub fn is_for(&self, kubernetes: &str) -> bool {
        (self.cluster_version.as_ref()).is_none_or(|chosen_for| chosen_for == kubernetes)
    }

    /// The version that must follow `installed`, unless that is the wanted one.
    pub fn step_after(&self, installed: &str) -> Option<&String> {
        let done = self.steps.iter().position(|step| step == installed);
        (self.steps.get(done.map_or(0, |index| index + 1))).filter(|_| installed != self.version)
    }

    pub fn is_preserved(&self) -> bool {
        self.tags.contains_key(Self::PRESERVE_TAG)
    }
}

impl Kind for Addon {
    const NAME: &'static str = "addon";
    const STAGE: &'static Stage = &stages::ADD_ONS;
    const REMAKES: usize = 1;
    type Output = ();

    fn fields(&self, fields: &mut Fields) {
        fields.exact("version", &self.version).headline();
        fields.exact("clusterVersion", &self.cluster_version);
        fields.exact("configuration", &self.configuration);
        fields.exact("role", &self.irsa_role).grants();
        fields.map("podIdentity", &self.pod_identity).grants();
        fields.exact("lastUpdateFailed", self.has_failed_update);
        fields.shared("tags", &self.tags);
    }

    /// The loader adds this setting on Fargate. An adopted CoreDNS runs already, and it would restart.
    fn diff(&self, live: &Self, last_applied: &LastApplied) -> Vec<FieldChange> {
        let mut changes = Fields::of(self).diff(&Fields::of(live), last_applied);
        if live.tags.contains_key(tags::ORIGIN) {
            changes.retain(|one| !(one.is("configuration.computeType") && one.before.is_null()));
        }
        changes
    }

    fn predict(&self) {}

    fn stage(&self) -> &'static Stage {
        match self.name.as_str() {
            "coredns" | "eks-pod-identity-agent" | "kube-proxy" | "vpc-cni" => {
                &stages::NODE_ADD_ONS
            }
            _ => Self::STAGE,
        }
    }

    fn usual(&self) -> Usual {
        let seconds = match self.name.as_str() {
            "coredns" => 14,
            "kube-proxy" => 24,
            "vpc-cni" => 35,
            _ => 46,
        };
        Usual::seconds(seconds, seconds, 10)
    }

    fn is_awaited(&self) -> bool {
        self.can_turn_healthy
    }

    fn is_contained(&self) -> bool {
        true
    }
}

impl Registered for Addon {
    const SECTION: Section = Section::Cluster;

    fn permissions(policy: &mut Policy<'_>) {
        policy.read_any("eks", "DescribeAddonConfiguration DescribeAddonVersions");
        policy.read_eks("DescribeAddon ListAddons");
        policy.write_eks("CreateAddon DeleteAddon UpdateAddon");
    }
}
