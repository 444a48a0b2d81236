use std::time::Duration;

use eksup_engine::{Address, Fields, Kind, Stage, Usual};

use super::PodSelector;
use crate::stages;

/// A check: the nodes that stay can hold the pods of the groups and profiles that are about to go.
#[derive(Clone, Debug)]
pub struct Room {
    /// Each with the name of its Auto Scaling group.
    pub groups: Vec<(Address, String)>,
    /// Each with its name in EKS.
    pub fargate_profiles: Vec<(Address, String)>,
    /// Those of the profiles that stay.
    pub fargate_selectors: Vec<PodSelector>,
    /// The add-ons that go too, whose pods need no other place.
    pub deleted_addons: Vec<String>,
}

impl Kind for Room {
    const NAME: &'static str = "room";
    /// By then, the workloads that the same run deletes are gone.
    const STAGE: &'static Stage = &stages::COMPUTE;
    type Output = ();

    fn fields(&self, _fields: &mut Fields) {}

    fn predict(&self) {}

    fn usual(&self) -> Usual {
        Usual::MOMENT.with_deadline(Duration::from_mins(15))
    }
}
