//! The waits that take both AWS and Kubernetes to judge.

mod fargate;
mod nodes;
mod pod_credentials;
mod prober;
pub mod room;
pub mod serving;
mod sleep;
mod wake;

use eksup_aws::Aws;
use eksup_engine::Registry;
use eksup_kube::Kube;
use eksup_model::kinds::compute::{FargatePods, FirstNodes, JoinedNodes, Room};
use eksup_model::kinds::kube::{PodCredentials, Served};
use eksup_model::sleep::{SleepStep, WakeStep};

use prober::Prober;

pub fn register(registry: &mut Registry, aws: &Aws, kube: &Kube) {
    registry.probe::<FargatePods>(Prober::new(aws, kube));
    registry.probe::<FirstNodes>(Prober::new(aws, kube));
    registry.probe::<JoinedNodes>(Prober::new(aws, kube));
    registry.probe::<PodCredentials>(Prober::new(aws, kube));
    registry.probe::<Room>(Prober::new(aws, kube));
    registry.probe::<Served>(Prober::new(aws, kube));
    registry.probe::<SleepStep>(Prober::new(aws, kube));
    registry.probe::<WakeStep>(Prober::new(aws, kube));
}
