use eksup_engine::{Effect, FieldChange, Fields, Hazard, Kind, LastApplied, Risk, Stage, Usual};

use crate::kinds::{Policy, Registered, Section};
use crate::stages;

/// The cluster's three switches for compute, block storage and load balancing, which go together.
///
/// It is apart from the cluster so that it is turned off last, once its objects have gone.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AutoMode {
    pub is_enabled: bool,
    pub built_in_pools: Vec<String>,
    /// The ARN of their nodes' role.
    pub built_in_role: Option<String>,
}

impl AutoMode {
    pub const KEY: &str = "main";
    /// On a cluster whose Auto Mode is ours. One that others turned on is left alone.
    pub const TAG: &str = "eksup:auto-mode";
}

impl Kind for AutoMode {
    const NAME: &'static str = "auto-mode";
    const STAGE: &'static Stage = &stages::AUTO_MODE;
    type Output = ();

    fn fields(&self, fields: &mut Fields) {
        fields.exact("enabled", self.is_enabled);
        fields.set("builtInPools", &self.built_in_pools);
        fields.exact("builtInRole", &self.built_in_role);
    }

    fn diff(&self, live: &Self, last_applied: &LastApplied) -> Vec<FieldChange> {
        let mut changes = Fields::of(self).diff(&Fields::of(live), last_applied);
        let is_swap = self.built_in_role.is_some() && live.built_in_role.is_some();
        for change in changes
            .iter_mut()
            .filter(|one| is_swap && one.is("builtInRole"))
        {
            let reason =
                "EKS fixes the role of the built-in pools; use `autoMode.nodePools` instead";
            (change.effect, change.reason) = (Effect::Refuse, Some(reason.to_owned()));
        }
        changes
    }

    fn summary(&self) -> String {
        match &self.built_in_pools[..] {
            [] => "compute, block storage and load balancing".to_owned(),
            pools => format!("with the built-in pools {}", pools.join(", ")),
        }
    }

    fn predict(&self) {}

    fn usual(&self) -> Usual {
        Usual::seconds(30, 30, 30)
    }

    fn hazards(&self, after: Option<&Self>, _: &[FieldChange]) -> Vec<Hazard> {
        let goes = |pool: &&String| after.is_none_or(|after| !after.built_in_pools.contains(pool));
        let each = self.built_in_pools.iter().filter(goes).map(|pool| {
            let message = format!(
                "the nodes of the pool {pool} end, and their pods restart elsewhere if they can"
            );
            Hazard::new(Risk::Outage, message)
        });
        each.collect()
    }

    fn is_contained(&self) -> bool {
        true
    }
}

impl Registered for AutoMode {
    const SECTION: Section = Section::Compute;

    fn permissions(policy: &mut Policy<'_>) {
        policy.write_eks("TagResource UntagResource UpdateClusterConfig");
    }
}
