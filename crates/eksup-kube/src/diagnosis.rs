//! Why an object does not serve, so that a run need not wait out its deadline.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use eksup_engine::{Result, Status, Step};
use eksup_model::kinds::kube::Object;
use eksup_model::scheduling::PodExt;
use k8s_openapi::api::apps::v1::{DeploymentStatus, ReplicaSet, StatefulSetStatus};
use k8s_openapi::api::core::v1::{ContainerStateTerminated, Pod};
use kube::ResourceExt;

use crate::api::{Query, pod_selector};
use crate::events::Events;
use crate::readiness::condition;
use crate::refusal::WEBHOOK_DOWN;
use crate::{Kube, last_lines};

/// Nothing is looked into before this, which keeps an ordinary rollout cheap.
const FIRST_LOOK: Duration = Duration::from_secs(30);
/// For what only a change can mend, apart from a registry's hiccup or a Secret that is on its way.
const SHORT: Duration = Duration::from_secs(30);
/// For what may pass by itself: a node is starting, a role is new, a dependency is not up yet.
const LONG: Duration = Duration::from_secs(4 * 60);
/// As long as Cluster Autoscaler waits for a node that it has asked for.
const SCALE_UP: Duration = Duration::from_secs(15 * 60);
const CRASHES: i32 = 3;
const REVISION: &str = "deployment.kubernetes.io/revision";

struct Trouble {
    /// Of the pod, or other object, that has it.
    uid: String,
    reason: String,
    /// How long after it is first seen it becomes final. `None` for never.
    patience: Option<Duration>,
}

impl Trouble {
    fn new(uid: Option<&str>, reason: String, patience: impl Into<Option<Duration>>) -> Self {
        Self {
            uid: uid.unwrap_or_default().to_owned(),
            reason,
            patience: patience.into(),
        }
    }
}

/// When each pod's troubles began. Late in a long rollout, a new pod gets as much time as the first.
#[derive(Default)]
pub(crate) struct Onsets(Mutex<HashMap<(String, Duration), Instant>>);

impl Onsets {
    fn age(&self, uid: String, patience: Duration, now: Instant) -> Duration {
        let mut onsets = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        now - *onsets.entry((uid, patience)).or_insert(now)
    }
}

impl Kube {
    /// A status that says more than the object's own, which is that it is settling.
    pub(crate) async fn diagnose(&self, object: &Object, step: &Step) -> Result<Option<Status>> {
        if step.elapsed() < self.pace.scaled(FIRST_LOOK) {
            return Ok(None);
        }
        let trouble = if object.runs_pods() {
            self.trouble_of_pods(object, step).await?
        } else if object.is_auto_mode_compute() {
            (object.unready_reason()).map(|reason| Trouble::new(object.uid(), reason, LONG))
        } else {
            let warning = self.last_warning(object.namespace(), object.uid()).await?;
            warning.map(|reason| Trouble::new(object.uid(), reason, LONG))
        };
        let Some(Trouble {
            uid,
            reason,
            patience,
        }) = trouble
        else {
            return Ok(None);
        };
        let is_final = patience.is_some_and(|patience| {
            self.onsets.age(uid.clone(), patience, Instant::now()) >= self.pace.scaled(patience)
        });
        if !is_final {
            return Ok(Some(Status::Settling(reason)));
        }
        let pods = match object.runs_pods() {
            true => self.current_pods(object).await.unwrap_or_default(),
            false => Vec::new(),
        };
        let troubled = (pods.iter()).find(|pod| pod.metadata.uid.as_ref() == Some(&uid));
        Ok(Some(Status::Broken(match troubled {
            Some(pod) => self.with_last_lines(reason, object, pod).await,
            None => reason,
        })))
    }

    /// `message`, and below it what the pod's failed container last wrote, if it has one.
    pub(crate) async fn with_last_lines(
        &self,
        message: String,
        workload: &Object,
        pod: &Pod,
    ) -> String {
        match Box::pin(last_lines::read(&self.api, workload, pod)).await {
            Some(last) => format!(
                "{message}{}\nits whole log: `{}`",
                last.quoted(),
                last.command
            ),
            None => message,
        }
    }

    /// Why a job failed, from its last pod.
    pub(crate) async fn last_failure(&self, job: &Object) -> Result<Option<String>> {
        let mut pods = self.current_pods(job).await?;
        pods.sort_by_key(|pod| pod.creation_timestamp().map(|time| time.0));
        let failed = pods.iter().rev().find_map(|pod| {
            let ended = (pod.container_statuses())
                .filter_map(|container| container.state.as_ref()?.terminated.as_ref())
                .find(|ended| ended.exit_code > 0)?;
            Some((pod, format!("pod {} {}", pod.name_any(), ending(ended))))
        });
        Ok(match failed {
            Some((pod, message)) => Some(self.with_last_lines(message, job, pod).await),
            None => None,
        })
    }

    async fn trouble_of_pods(&self, object: &Object, step: &Step) -> Result<Option<Trouble>> {
        let (namespace, uid) = (object.namespace(), object.uid());
        // Every workload's conditions have this form.
        let status: DeploymentStatus = object.status();
        if let Some(failure) = condition!(status, "ReplicaFailure", "True") {
            // A new namespace's service account, or a webhook, may be on its way.
            let message = failure.message.as_deref().unwrap_or_default();
            let may_pass =
                message.contains("looking up service account") || message.contains(WEBHOOK_DOWN);
            let patience = if may_pass { LONG } else { SHORT };
            return Ok(Some(Trouble::new(uid, message.to_owned(), patience)));
        }
        let pods = self.current_pods(object).await?;
        let mut unready = (pods.iter()).filter(|pod| !pod.is_ready() && pod.phase() != "Succeeded");
        if let Some(mut trouble) = unready
            .clone()
            .filter_map(trouble_of_pod)
            .min_by_key(|trouble| trouble.patience)
        {
            let is_unplaced = |pod: &&Pod| pod.node_name().is_empty();
            let mut unplaced = pods.iter().filter(is_unplaced);
            if unplaced.any(|pod| pod.metadata.uid.as_ref() == Some(&trouble.uid)) {
                let fields = format!("reason=TriggeredScaleUp,involvedObject.uid={}", trouble.uid);
                let events = Events::read(&self.api, namespace, &fields).await?;
                if events.about(Some(&trouble.uid)).next().is_some() {
                    trouble.reason.push_str("; the autoscaler is adding a node");
                    trouble.patience = Some(SCALE_UP);
                }
            }
            return Ok(Some(trouble));
        }
        // The deadline may have passed before this run, which has perhaps just mended the cause.
        let is_overdue = condition!(status, "Progressing", "False").is_some()
            && step.elapsed() >= self.pace.scaled(LONG);
        let Some(pod) = unready.next() else {
            // Nothing but an event says why a StatefulSet, DaemonSet or Job has no pod.
            let warning = self.last_warning(namespace, uid).await?;
            let warning = warning.filter(|_| pods.is_empty());
            return Ok(warning.map(|reason| Trouble::new(uid, reason, LONG)));
        };
        let uid = pod.metadata.uid.as_deref();
        let reason = match self.last_warning(namespace, uid).await? {
            Some(warning) => warning,
            None if is_overdue => "it is not ready".to_owned(),
            None => return Ok(None),
        };
        // A slow start looks like a failing probe, so only the Deployment's own deadline ends that.
        let patience = if is_overdue {
            Some(Duration::ZERO)
        } else {
            reason.starts_with("FailedMount").then_some(LONG)
        };
        let reason = format!("pod {}: {reason}", pod.name_any());
        Ok(Some(Trouble::new(uid, reason, patience)))
    }

    /// The pods of its latest template. Those of an earlier one may be what is being fixed.
    async fn current_pods(&self, object: &Object) -> Result<Vec<Pod>> {
        if object.is("pod") {
            return Ok(vec![object.typed()]);
        }
        let (namespace, mut labels) = (object.namespace(), pod_selector(object)?);
        if object.is("deployment") {
            let query = Query::labelled(&labels).within(namespace);
            let sets = self.api.objects::<ReplicaSet>(query).await?;
            let is_current = |set: &&Object| {
                set.owners().first().and_then(|owner| owner["uid"].as_str()) == object.uid()
                    && set.annotation(REVISION) == object.annotation(REVISION)
            };
            let status: DeploymentStatus = object.status();
            let is_observed = status.observed_generation == object.generation();
            let Some(set) = sets.iter().find(is_current).filter(|_| is_observed) else {
                return Ok(Vec::new());
            };
            let hash = set.label("pod-template-hash").unwrap_or_default();
            labels = format!("{labels},pod-template-hash={hash}");
        } else if object.is("statefulset") {
            let status: StatefulSetStatus = object.status();
            let hash = status.update_revision.unwrap_or_default();
            labels = format!("{labels},controller-revision-hash={hash}");
        }
        let query = Query::labelled(&labels).within(namespace);
        let mut pods = self.api.typed::<Pod>(query).await?;
        pods.retain(|pod| pod.metadata.deletion_timestamp.is_none());
        Ok(pods)
    }

    async fn last_warning(&self, namespace: &str, uid: Option<&str>) -> Result<Option<String>> {
        let fields = format!(
            "type=Warning,involvedObject.uid={}",
            uid.unwrap_or_default()
        );
        let events = Events::read(&self.api, namespace, &fields).await?;
        Ok(events.warning_text(uid))
    }
}

fn trouble_of_pod(pod: &Pod) -> Option<Trouble> {
    let (name, uid) = (pod.name_any(), pod.metadata.uid.as_deref());
    if let Some(unplaced) = pod.condition("PodScheduled", "False") {
        let why = unplaced.message.as_deref().unwrap_or_default();
        let reason = format!("pod {name} is unschedulable: {why}");
        return Some(Trouble::new(uid, reason, LONG));
    }
    if let Some(why) = shut_gate(pod) {
        let reason = format!("pod {name} runs, but its target is not healthy: {why}");
        return Some(Trouble::new(uid, reason, LONG));
    }
    pod.container_statuses().find_map(|container| {
        let waiting = container.state.as_ref()?.waiting.as_ref()?;
        let reason = waiting.reason.as_deref()?;
        let message = waiting.message.as_deref().unwrap_or_default();
        let (detail, patience) = match reason {
            "ErrImagePull" | "ImagePullBackOff" | "ErrImageNeverPull" | "InvalidImageName" => {
                (format!("cannot pull {}: {message}", container.image), SHORT)
            }
            "CreateContainerConfigError" | "CreateContainerError" | "RunContainerError" => {
                (message.to_owned(), SHORT)
            }
            "CrashLoopBackOff" => {
                let last = container.last_state.clone().unwrap_or_default().terminated;
                let ending = last.as_ref().map_or_else(|| "exited".to_owned(), ending);
                let may_pass = container.restart_count < CRASHES;
                let patience = if may_pass { LONG } else { SHORT };
                (format!("its container {ending}"), patience)
            }
            _ => return None,
        };
        let reason = format!("pod {name}: {reason}: {detail}");
        Some(Trouble::new(uid, reason, patience))
    })
}

/// Why the load balancer holds back a pod that is otherwise ready, once its first checks are over.
fn shut_gate(pod: &Pod) -> Option<String> {
    pod.condition("ContainersReady", "True")?;
    let mut gates = pod.spec.as_ref()?.readiness_gates.iter().flatten();
    gates.find_map(|gate| {
        let shut = pod.condition(&gate.condition_type, "False")?;
        let reason = shut.reason.as_deref()?;
        let message = shut.message.as_deref().unwrap_or_default();
        (reason.starts_with("Target.")).then(|| format!("{reason}: {message}"))
    })
}

fn ending(terminated: &ContainerStateTerminated) -> String {
    let reason = terminated.reason.as_deref().unwrap_or_default();
    format!("exited with code {} ({reason})", terminated.exit_code)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_pod_and_each_kind_of_trouble_has_its_own_clock() {
        let (onsets, start) = (Onsets::default(), Instant::now());
        let age = |pod: &str, patience, seconds| {
            let now = start + Duration::from_secs(seconds);
            onsets.age(pod.to_owned(), patience, now).as_secs()
        };
        assert_eq!(age("first", LONG, 30), 0);
        assert_eq!(age("first", LONG, 200), 170);
        assert_eq!(age("first", SHORT, 210), 0);
        assert_eq!(age("second", LONG, 600), 0);
    }
}
