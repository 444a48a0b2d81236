//! The steps of going to sleep and of waking. Each is safe to repeat, whatever was done before.

use std::sync::Arc;
use std::time::Duration;

use eksup_engine::{Fields, Kind, Stage, Usual};

use super::Sleep;
use crate::stages;

#[derive(Clone, Debug)]
pub struct SleepStep {
    pub stage: SleepStage,
    pub sleep: Arc<Sleep>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SleepStage {
    /// Jobs and apps end, while the controllers can still detach their volumes and targets.
    Apps,
    /// Autoscalers end with the rest, so nothing is left to start a node.
    System,
    Nodes,
}

#[derive(Clone, Debug)]
pub struct WakeStep {
    pub stage: WakeStage,
    pub sleep: Arc<Sleep>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WakeStage {
    /// It takes AWS alone, because a webhook without a node refuses writes to Kubernetes.
    Groups,
    Nodes,
    System,
    Apps,
    Jobs,
}

impl SleepStage {
    pub fn key(self) -> &'static str {
        match self {
            Self::Apps => "apps",
            Self::System => "system",
            Self::Nodes => "nodes",
        }
    }
}

impl WakeStage {
    pub fn key(self) -> &'static str {
        match self {
            Self::Groups => "groups",
            Self::Nodes => "nodes",
            Self::System => "system",
            Self::Apps => "apps",
            Self::Jobs => "jobs",
        }
    }
}

impl Kind for SleepStep {
    const NAME: &'static str = "sleep";
    const STAGE: &'static Stage = &stages::UNUSED;
    type Output = ();

    fn fields(&self, _fields: &mut Fields) {}

    fn predict(&self) {}

    /// A pod's grace period, or a lifecycle hook, may be long.
    fn usual(&self) -> Usual {
        Usual::MOMENT.with_deadline(Duration::from_hours(2))
    }
}

impl Kind for WakeStep {
    const NAME: &'static str = "wake";
    const STAGE: &'static Stage = &stages::UNUSED;
    type Output = ();

    fn fields(&self, _fields: &mut Fields) {}

    fn predict(&self) {}

    /// As long as `up` gives a node or a pod.
    fn usual(&self) -> Usual {
        Usual::MOMENT.with_deadline(Duration::from_mins(15))
    }
}
