//! What turns the apps' Ingresses into load balancers.

use std::borrow::Cow;

use eksup_config::{Config, LoadBalancerController};

use crate::facts::Facts;

#[derive(Clone, Copy)]
pub(crate) enum IngressController<'a> {
    /// The AWS Load Balancer Controller that this environment installs.
    Managed(&'a LoadBalancerController),
    /// Auto Mode's load balancing, with no controller beside it.
    AutoMode,
    /// That of a preview environment's host.
    Existing,
    Absent,
}

/// A preview's config, with the groups that Auto Mode serves on its host.
pub(super) fn with_host_groups<'a>(mut config: Cow<'a, Config>, facts: &Facts) -> Cow<'a, Config> {
    let groups = &facts.workloads.host_auto_mode_groups;
    if !groups.is_empty() {
        config.to_mut().host_auto_mode_groups.clone_from(groups);
    }
    config
}

impl<'a> IngressController<'a> {
    pub fn of(config: &'a Config, facts: &Facts) -> Self {
        if config.load_balancer_controller.enabled {
            Self::Managed(&config.load_balancer_controller)
        } else if config.auto_mode.is_some() {
            Self::AutoMode
        } else if config.is_preview() && facts.workloads.host_has_controller {
            Self::Existing
        } else {
            Self::Absent
        }
    }

    pub fn managed(self) -> Option<&'a LoadBalancerController> {
        match self {
            Self::Managed(controller) => Some(controller),
            Self::AutoMode | Self::Existing | Self::Absent => None,
        }
    }
}
