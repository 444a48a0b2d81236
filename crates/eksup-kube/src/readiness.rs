//! Whether an object serves, by its own status alone.

use eksup_engine::Status;
use eksup_model::kinds::kube::Object;
use eksup_model::scheduling::PodExt;
use k8s_openapi::api::apps::v1::{
    DaemonSetSpec, DaemonSetStatus, DeploymentSpec, DeploymentStatus, StatefulSetSpec,
    StatefulSetStatus,
};
use k8s_openapi::api::batch::v1::{JobSpec, JobStatus};
use k8s_openapi::api::core::v1::{LoadBalancerIngress, Pod, ServiceStatus};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinitionStatus;

/// The condition of this type, if it is in this state. Each kind has its own struct for them.
macro_rules! condition {
    ($status:expr, $kind:expr, $state:expr) => {
        ($status.conditions.iter().flatten()).find(|one| one.type_ == $kind && one.status == $state)
    };
}
pub(crate) use condition;

pub(crate) fn of(object: &Object) -> Status {
    if object.is_deleting() {
        return Status::Deleting;
    }
    let unless = |is_done: bool, what: &str| (!is_done).then(|| what.to_owned());
    // Until then, the status describes the last rollout.
    let generation = object.generation();
    let unseen = |observed: Option<i64>| unless(observed >= generation, "the rollout to start");
    let waiting_on = match object.resource_type().word().as_str() {
        "deployment" => {
            let (spec, status): (_, DeploymentStatus) = (object.spec(), object.status());
            unseen(status.observed_generation).or_else(|| deployment(&spec, &status))
        }
        "statefulset" => {
            let (spec, status): (_, StatefulSetStatus) = (object.spec(), object.status());
            unseen(status.observed_generation).or_else(|| stateful_set(spec, &status))
        }
        "daemonset" => {
            let (spec, status): (_, DaemonSetStatus) = (object.spec(), object.status());
            unseen(status.observed_generation).or_else(|| daemon_set(spec, &status))
        }
        "job" => {
            let (spec, status): (JobSpec, JobStatus) = (object.spec(), object.status());
            if let Some(failure) = condition!(status, "Failed", "True") {
                let message = failure.message.as_deref().unwrap_or_default();
                return Status::Failed(format!("the job failed: {message}"));
            }
            let is_complete = condition!(status, "Complete", "True").is_some();
            unless(
                is_complete || spec.suspend == Some(true),
                "the job to finish",
            )
        }
        "pod" => {
            let pod: Pod = object.typed();
            match pod.phase() {
                "Failed" => return Status::Failed("the pod failed".to_owned()),
                "Succeeded" => None,
                _ => unless(pod.is_ready(), "the pod to be ready"),
            }
        }
        "customresourcedefinition" => {
            let status: CustomResourceDefinitionStatus = object.status();
            let is_served = condition!(status, "Established", "True").is_some();
            unless(is_served, "the type to be served")
        }
        "ingress" => {
            // Another controller need not report an address at all.
            let is_anothers = !object.has_alb_class();
            unless(
                is_anothers || load_balancer(object).is_some(),
                "a load balancer",
            )
        }
        "service" if object.has_load_balancer() => {
            unless(load_balancer(object).is_some(), "a load balancer")
        }
        _ if object.is_auto_mode_compute() => object.unready_reason(),
        _ => None,
    };
    waiting_on.map_or(Status::Ready, Status::Settling)
}

/// The first that a Service reports, or an Ingress, whose status has the same form.
pub(crate) fn load_balancer(object: &Object) -> Option<LoadBalancerIngress> {
    let status: ServiceStatus = object.status();
    status.load_balancer?.ingress?.into_iter().next()
}

fn short_of(have: Option<i32>, want: i32, state: &str) -> Option<String> {
    let have = have.unwrap_or_default();
    (have < want).then(|| format!("{have} of {want} pods are {state}"))
}

fn deployment(spec: &DeploymentSpec, status: &DeploymentStatus) -> Option<String> {
    if spec.paused == Some(true) {
        return None;
    }
    let wanted = spec.replicas.unwrap_or_default();
    let old = status.replicas.unwrap_or_default() - status.updated_replicas.unwrap_or_default();
    short_of(status.updated_replicas, wanted, "up to date")
        .or_else(|| (old > 0).then(|| format!("{old} old pods are still to be replaced")))
        .or_else(|| short_of(status.available_replicas, wanted, "ready"))
}

fn stateful_set(spec: StatefulSetSpec, status: &StatefulSetStatus) -> Option<String> {
    let wanted = spec.replicas.unwrap_or_default();
    let strategy = spec.update_strategy.unwrap_or_default();
    let held = match strategy.type_.as_deref() {
        Some("OnDelete") => Some(wanted),
        _ => strategy.rolling_update.and_then(|update| update.partition),
    };
    let rolled = wanted - held.unwrap_or_default();
    short_of(status.updated_replicas, rolled, "up to date")
        .or_else(|| short_of(status.ready_replicas, wanted, "ready"))
}

fn daemon_set(spec: DaemonSetSpec, status: &DaemonSetStatus) -> Option<String> {
    let wanted = status.desired_number_scheduled;
    let rolled = match spec.update_strategy.unwrap_or_default().type_.as_deref() {
        Some("OnDelete") => 0,
        _ => wanted,
    };
    short_of(status.updated_number_scheduled, rolled, "up to date")
        .or_else(|| short_of(status.number_available, wanted, "ready"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn deployment_with(observed: u64, all: u64, updated: u64, available: u64) -> Status {
        of(&Object::from(json!({
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {"generation": 2},
            "spec": {"replicas": 2},
            "status": {
                "observedGeneration": observed,
                "replicas": all,
                "updatedReplicas": updated,
                "availableReplicas": available,
            },
        })))
    }

    #[test]
    fn a_rollout_ends_when_only_new_pods_are_left_and_ready() {
        assert_eq!(deployment_with(2, 2, 2, 2), Status::Ready);
        for unfinished in [(1, 2, 2, 2), (2, 3, 1, 2), (2, 3, 2, 2), (2, 2, 2, 1)] {
            let (observed, all, updated, available) = unfinished;
            let status = deployment_with(observed, all, updated, available);
            assert!(matches!(status, Status::Settling(_)), "{unfinished:?}");
        }
    }
}
