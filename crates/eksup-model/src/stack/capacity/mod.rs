//! Where pods find room once this run has ended.

mod predecessors;
mod sizing;

use std::collections::BTreeMap;

use eksup_config::Config;

pub(super) use sizing::{Sizing, signed};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Capacity {
    /// Node groups alone.
    Fixed,
    /// Fargate, Karpenter or Auto Mode adds room for a pending pod.
    OnDemand,
    /// No pod can run, not even Karpenter's, so none is waited for.
    ScaledToZero,
    /// The pods run on the nodes of a preview's host, or of an existing cluster.
    Host,
}

impl Capacity {
    pub fn of(config: &Config, sizings: &BTreeMap<&str, Sizing>) -> Self {
        let has_fargate = !config.fargate_profiles.is_empty();
        if !config.has_own_cluster() {
            Self::Host
        } else if config.cluster.external_nodes
            || (config.auto_mode.as_ref()).is_some_and(|own| own.has_pools() || sizings.is_empty())
        {
            Self::OnDemand
        } else if !has_fargate && sizings.values().all(|group| group.scale.desired == 0) {
            Self::ScaledToZero
        } else if has_fargate || config.karpenter.is_some() {
            Self::OnDemand
        } else {
            Self::Fixed
        }
    }

    pub fn is_scaled_to_zero(self) -> bool {
        self == Self::ScaledToZero
    }
}
