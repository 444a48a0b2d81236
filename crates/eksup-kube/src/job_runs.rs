//! The provider of the Jobs that precede apps.

use std::time::Duration;

use async_trait::async_trait;
use eksup_engine::{FieldChange, Live, Pass, Provider, Purpose, Removal, Result, Status, Step};
use eksup_model::kinds::kube::{JobRun, JobState, Object, marks};
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Pod;

use crate::api::{Query, pod_selector};
use crate::{Kube, readiness};

const RUNNING: &str = "the job to finish";

#[async_trait]
impl Provider<JobRun> for Kube {
    async fn list(&self, pass: &Pass) -> Result<Vec<Live<JobRun>>> {
        // They go with their cluster or their namespace.
        if pass.purpose() == Purpose::Teardown && !self.is_on_existing {
            return Ok(Vec::new());
        }
        self.job_runs("").await
    }

    async fn read(&self, known: &Live<JobRun>, step: &Step) -> Result<Option<Live<JobRun>>> {
        let Some(job) = self.api.reload(&known.spec.job).await? else {
            let status = Status::Broken("the Job was deleted before it was seen to succeed".into());
            return Ok(Some(Live {
                status,
                ..known.clone()
            }));
        };
        let mut found = live(job);
        match found.spec.state() {
            JobState::Succeeded => {}
            JobState::Failed => {
                found.status = Status::Broken(self.why_failed(&found.spec.job).await?)
            }
            JobState::Running => found.status = self.progress(&found.spec.job, step).await?,
        }
        Ok(Some(found))
    }

    async fn create(&self, wanted: &JobRun, _step: &Step) -> Result<Live<JobRun>> {
        let mut made = live(self.apply(&wanted.job).await?);
        // Only `read` may say how it ended.
        made.status = Status::Busy(RUNNING.to_owned());
        Ok(made)
    }

    /// The last run is over by now, since a busy resource takes no writes.
    async fn update(
        &self,
        known: &Live<JobRun>,
        wanted: &JobRun,
        _: &[FieldChange],
        _step: &Step,
    ) -> Result<()> {
        let last = self.api.reload(&known.spec.job).await?;
        if let Some(last) = last.filter(|last| last.uid() == known.spec.job.uid()) {
            self.api.delete(&last).await?;
        }
        self.apply(&wanted.job).await.map(drop)
    }

    async fn delete(&self, known: &Live<JobRun>, _step: &Step) -> Result<Removal> {
        self.api.delete(&known.spec.job).await?;
        Ok(Removal::Gone)
    }

    async fn conflict(&self, wanted: &JobRun, _pass: &Pass) -> Result<Option<String>> {
        let found = self.api.reload(&wanted.job).await?;
        let is_run = |job: &Object| self.owns(job) && job.label(marks::JOB_RUN_LABEL).is_some();
        Ok((found.filter(|job| !is_run(job))).map(|_| "another Job has this name".to_owned()))
    }

    async fn pause(&self, known: &Live<JobRun>, suggested: Duration) {
        if self.api.watch(&known.spec.job, suggested).await.is_none() {
            tokio::time::sleep(suggested).await;
        }
    }
}

/// A run that is over is no problem of the environment's, however it ended: its apps did not change.
fn live(job: Object) -> Live<JobRun> {
    let spec = JobRun::found(job);
    Live {
        key: spec.key(),
        id: spec.key(),
        output: (),
        status: match spec.state() {
            JobState::Running => Status::Busy(RUNNING.to_owned()),
            JobState::Succeeded | JobState::Failed => Status::Ready,
        },
        spec,
    }
}

impl Kube {
    /// The last run of each job in a namespace, or in all for an empty name.
    pub async fn job_runs(&self, namespace: &str) -> Result<Vec<Live<JobRun>>> {
        let labels = format!(
            "{}={},{}",
            marks::ENVIRONMENT_LABEL,
            self.label(),
            marks::JOB_RUN_LABEL
        );
        let jobs = self
            .api
            .objects::<Job>(Query::labelled(&labels).within(namespace));
        Ok(jobs.await?.into_iter().map(live).collect())
    }

    async fn why_failed(&self, job: &Object) -> Result<String> {
        let status = readiness::of(job);
        let why = status.problem().unwrap_or_default();
        Ok(match self.last_failure(job).await? {
            Some(failure) => format!("the job failed: {failure}"),
            None => why.to_owned(),
        })
    }

    async fn progress(&self, job: &Object, step: &Step) -> Result<Status> {
        let why = match self.diagnose(job, step).await? {
            Some(Status::Broken(why)) => why,
            Some(Status::Settling(why)) => return Ok(Status::Busy(why)),
            _ => return Ok(Status::Busy(RUNNING.to_owned())),
        };
        let labels = pod_selector(job)?;
        let query = Query::labelled(&labels).within(job.namespace());
        let pods = self.api.typed::<Pod>(query).await?;
        if pods.iter().any(has_running_container) {
            return Ok(Status::Busy(why));
        }
        // Left alone, it would start whenever the cause is mended, with nobody to follow it up.
        step.permit_write()?;
        self.api.delete(job).await?;
        Ok(Status::Broken(format!(
            "the job could not start, and was removed: {why}"
        )))
    }
}

/// Init containers aside.
fn has_running_container(pod: &Pod) -> bool {
    let statuses =
        (pod.status.iter()).flat_map(|status| status.container_statuses.iter().flatten());
    (statuses.filter_map(|one| one.state.as_ref())).any(|state| state.running.is_some())
}
