//! Why pods do not run.

use super::observations::{LastLines, Observations, PodProblem, PoolKind, Workload};
use super::report::{Checked, Diagnosis, Link};
use crate::kinds::kube::SecretCopy;

impl Workload {
    pub(super) fn label(&self) -> String {
        format!("{} {}/{}", self.kind(), self.namespace, self.name)
    }

    fn kind(&self) -> &'static str {
        if self.is_daemon_set {
            "daemonset"
        } else if self.is_job {
            "job"
        } else {
            "deployment"
        }
    }
}

pub(super) fn check(observed: &Observations, diagnosis: &mut Diagnosis) {
    let read = observed.kubernetes.workloads.get();
    let workloads = diagnosis.require(Link::Pods, &observed.cluster.label(), read);
    for workload in workloads
        .into_iter()
        .flatten()
        .filter(|each| !each.is_controller())
    {
        diagnosis.record(
            Link::Pods,
            &workload.label(),
            pods(observed, Link::Pods, workload),
        );
    }
}

pub(super) fn pods(observed: &Observations, link: Link, workload: &Workload) -> Checked {
    if workload.is_job {
        return job(observed, link, workload);
    }
    let state = format!(
        "{} has {} of {} pods ready",
        workload.label(),
        workload.ready,
        workload.desired
    );
    if workload.is_well() {
        return Ok(state);
    }
    if let Some(why) = &workload.replica_failure {
        return Err(link.broken(
            format!("{state}: {why}"),
            "the API server refuses its pods; mend the quota, policy or service account that it names",
        ));
    }
    let problems = workload.pods.iter().filter_map(|pod| pod.problem.as_ref());
    let explained = problems.map(|problem| (problem, fix(observed, workload, problem)));
    let Some((problem, fix)) =
        explained.max_by_key(|(problem, fix)| (fix.is_some(), problem.last_lines.is_some()))
    else {
        let hint = format!("see `kubectl get events -n {}`", workload.namespace);
        return Err(link.broken(state, hint).softened(workload.ready > 0));
    };
    let message = format!(
        "{state}: pod {}: {}: {}",
        problem.pod, problem.reason, problem.message
    );
    let lines = problem.last_lines.iter().map(LastLines::quoted);
    let message = format!(
        "{}{}",
        message.trim_end_matches([':', ' ']),
        String::from_iter(lines)
    );
    Err(match fix {
        Some(fix) => link.broken(message, fix),
        None => link
            .broken(
                message,
                "it may still be starting; if not, check its readiness probe and its port",
            )
            .softened(workload.ready > 0),
    })
}

/// A run that failed leaves the cluster sound, so it is only a warning.
fn job(observed: &Observations, link: Link, job: &Workload) -> Checked {
    let (label, mut problems) = (
        job.label(),
        job.pods.iter().filter_map(|pod| pod.problem.as_ref()),
    );
    if let Some(why) = &job.replica_failure {
        let hint = format!("read `kubectl logs -n {} job/{}`", job.namespace, job.name);
        return Err(link
            .broken(format!("{label} failed: {why}"), hint)
            .softened(true));
    }
    match problems.find_map(|problem| Some((problem, fix(observed, job, problem)?))) {
        Some((
            PodProblem {
                reason, message, ..
            },
            fix,
        )) => Err(link.broken(format!("{label} cannot run: {reason}: {message}"), fix)),
        None if job.is_well() => Ok(format!("{label} succeeded")),
        None => Ok(format!("{label} is running")),
    }
}

/// `None` for a state that every starting pod passes through.
fn fix(observed: &Observations, workload: &Workload, problem: &PodProblem) -> Option<String> {
    let says = |text: &str| problem.message.contains(text);
    let mut pools = observed.infrastructure.known_pools().peekable();
    let is_fargate_only =
        pools.peek().is_some() && pools.all(|pool| pool.kind == PoolKind::Fargate);
    let fix = match &*problem.reason {
        "ImagePullBackOff" | "ErrImagePull" | "InvalidImageName" => {
            "check the image's name and tag, and that the nodes may reach its registry and pull from it"
        }
        "CrashLoopBackOff" | "RunContainerError" | "Error" => {
            // Given the workload's name, kubectl would choose a pod that is well.
            let command = problem.last_lines.as_ref().map_or_else(
                || {
                    format!(
                        "kubectl describe pod -n {} {}",
                        workload.namespace, problem.pod
                    )
                },
                |last| last.command.clone(),
            );
            return Some(format!("read `{command}`"));
        }
        "OOMKilled" => "raise its memory limit",
        "CreateContainerConfigError" if says(SecretCopy::PREFIX) => {
            "if that Secret is a copy of one in AWS, run `eksup up`, which writes it again; if not, create it"
        }
        "CreateContainerConfigError" | "FailedMount" => {
            "create the Secret, ConfigMap or volume that it names"
        }
        "FailedCreatePodSandBox" => {
            "the CNI gave it no address: check the CNI's pods and the subnet's free addresses"
        }
        "Unschedulable" | "FailedScheduling" if observed.cluster.auto_mode_role.is_some() => {
            "Auto Mode starts a node only from a Ready NodePool that suits the pod and is within its limits; the pod's events say why none did"
        }
        "Unschedulable" | "FailedScheduling" if is_fargate_only => {
            "a Fargate profile must select the pod when it is created: add a selector, then restart the pods"
        }
        "Unschedulable" | "FailedScheduling" if says("Insufficient") || says("Too many pods") => {
            "add nodes or use larger ones, or lower the pod's requests"
        }
        "Unschedulable" | "FailedScheduling" => {
            "it needs a Ready node that suits its selectors and tolerations"
        }
        _ => return None,
    };
    Some(fix.to_owned())
}
