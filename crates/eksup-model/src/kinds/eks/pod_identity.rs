use eksup_engine::{Fields, Kind, Stage};

use crate::kinds::{Policy, Registered, Section};
use crate::{Tags, stages};

/// Gives the pods of one service account a role. Its key is `NAMESPACE/NAME`.
#[derive(Clone, Debug)]
pub struct PodIdentity {
    pub namespace: String,
    pub service_account: String,
    pub role_arn: String,
    /// A further role that pods would be handed instead. None is ever wanted.
    pub target_role_arn: Option<String>,
    pub tags: Tags,
}

impl Kind for PodIdentity {
    const NAME: &'static str = "pod-identity";
    const STAGE: &'static Stage = &stages::ACCESS;
    type Output = ();

    fn fields(&self, fields: &mut Fields) {
        fields.exact("role", &self.role_arn).grants();
        fields.exact("targetRole", &self.target_role_arn).grants();
        fields.shared("tags", &self.tags);
    }

    fn summary(&self) -> String {
        let role = self.role_arn.rsplit('/').next().unwrap_or_default();
        format!("as {role}")
    }

    fn predict(&self) {}

    fn is_contained(&self) -> bool {
        true
    }
}

impl Registered for PodIdentity {
    const SECTION: Section = Section::Cluster;

    fn permissions(policy: &mut Policy<'_>) {
        policy.read_eks("DescribePodIdentityAssociation ListPodIdentityAssociations");
        let config = policy.config;
        // Auto Mode has the agent built in.
        if config.auto_mode.is_some() || config.addons.contains_key("eks-pod-identity-agent") {
            policy.write_eks("CreatePodIdentityAssociation DeletePodIdentityAssociation");
            policy.write_eks("UpdatePodIdentityAssociation");
        }
    }
}
