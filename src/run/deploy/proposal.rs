//! Planning a release from the record and the workloads, which is all that it reads.

use std::collections::BTreeSet;

use eksup_aws::StoredRecord;
use eksup_config::{Config, Job, Map};
use eksup_engine::{Class, Fault};
use eksup_model::deploy::{Images, Releases, Steps, Workloads};
use eksup_model::ecr::ImageUse;
use eksup_model::kinds::kube::JobRun;
use eksup_model::record::{Record, State};
use futures::future::try_join_all;
use jiff::Timestamp;

use crate::base::error::{Error, Result};
use crate::report::document::PlanDocument;
use crate::run::checks;
use crate::run::context::Context;
use crate::run::session::Session;
use crate::run::sleep::host;

pub enum Request {
    Deploy(Images),
    /// Of one app, or else of the latest release.
    Rollback(Option<String>),
}

/// One run of either command.
pub struct Release<'a> {
    pub context: &'a Context,
    pub session: &'a Session,
    pub file: Option<&'a Config>,
    /// The file's, which are known even where it does not load.
    pub jobs: &'a Map<Job>,
    pub request: &'a Request,
}

pub struct Proposal {
    pub stored: StoredRecord,
    pub record: Record,
    pub document: PlanDocument,
    pub images: Images,
    pub jobs: Steps,
    pub rollouts: Steps,
    /// The history while the images are rolled out.
    pub during: Releases,
    /// The history and the images if that fails.
    pub undone: Releases,
    pub fallback: Images,
}

impl Proposal {
    pub fn writes(&self) -> bool {
        !self.document.changes.is_empty()
            || self.record.releases != self.during.finished(&self.images)
    }
}

impl Release<'_> {
    pub(super) async fn propose(&self, stored: StoredRecord) -> Result<Proposal> {
        let (session, name) = (self.session, &self.session.env().name);
        let record = stored.record()?.ok_or_else(|| session.not_found())?;
        crate::run::guards::not_half_forgotten(session.env(), Some(&record))?;
        if record.state == State::Deleting {
            let hint = "finish that with `eksup down`, or make it whole again with `eksup up`";
            return Err(Error::hinted(format!("{name} is being deleted"), hint));
        }
        if Box::pin(host::sleep_of(session, Some(&record)))
            .await?
            .is_some()
        {
            return Err(Error::Problems(vec![host::refusal(session)]));
        }
        let workloads = self.workloads().await?;
        let owner = |app: &str| {
            (workloads.owner(app, self.file)).map_err(|finding| Error::Problems(vec![finding]))
        };
        let mut during = record.releases.clone();
        for app in record.releases.0.keys() {
            if let Some(image) = owner(app).ok().and_then(Workloads::applied_image) {
                during.observe(app, image);
            }
        }
        let (images, undone, jobs) = match self.request {
            Request::Deploy(images) => {
                for app in images
                    .keys()
                    .filter(|app| !record.releases.0.contains_key(*app))
                {
                    let applied = Workloads::applied_image(owner(app)?).map(str::to_owned);
                    during.observe(app, &applied.map_or_else(|| self.file_image(app), Ok)?);
                }
                during.deploy(images, Timestamp::now(), session.aws.caller());
                (
                    images.clone(),
                    during.failed(images),
                    workloads.jobs(images, name),
                )
            }
            Request::Rollback(app) => {
                app.as_deref().map(owner).transpose()?;
                let undone = during.clone();
                let images = (during.roll_back(app.as_deref()))
                    .map_err(|finding| Error::Problems(vec![finding]))?;
                // An old migration cannot undo a newer one, and may fail on what that has done.
                (images, undone, workloads.jobs(&Images::new(), name))
            }
        };
        let mut fallback = Images::new();
        for app in images.keys() {
            fallback.insert(
                app.clone(),
                undone.fallback(app, owner(app)?.image()).to_owned(),
            );
        }

        let rollouts = workloads.rollouts(&images);
        let mut document = PlanDocument::new(session.env(), Vec::new());
        document.include(&jobs.plan);
        document.include(&rollouts.plan);
        document.blockers.extend(workloads.blockers(&images));
        if matches!(self.request, Request::Deploy(_)) {
            (document.blockers).extend(workloads.missing_jobs(&images, self.jobs));
        }
        let uses = images.iter().map(|(app, image)| ImageUse {
            user: app.clone(),
            image: image.clone(),
            is_running: owner(app).is_ok_and(|owner| owner.image() == image),
        });
        let findings = Box::pin(checks::images::verify(&session.aws, &Vec::from_iter(uses))).await;
        document.blockers.extend(findings.blockers);
        document.warnings.extend(findings.warnings);
        let runs = jobs
            .plan
            .wanted::<JobRun>()
            .filter(|one| one.action.is_some());
        document
            .notes
            .extend(runs.map(|one| one.wanted.announcement()));
        if matches!(self.request, Request::Rollback(_)) {
            document
                .notes
                .push("a rollback runs no job, and undoes no migration".to_owned());
        }
        Ok(Proposal {
            stored,
            record,
            document,
            images,
            jobs,
            rollouts,
            during,
            undone,
            fallback,
        })
    }

    /// For an app whose image was set by hand, so that the cluster no longer says.
    fn file_image(&self, app: &str) -> Result<String> {
        let mut all = self.file.iter().flat_map(|file| file.workloads());
        all.find(|one| one.name == app).map(|one| one.app.image).ok_or_else(|| {
            Error::hinted(
                format!("the image of {app} was not set by `eksup up`, so only the file can say which one a release stands in for"),
                "run this where `eksup validate` passes, or run `eksup up` first",
            )
        })
    }

    /// A caller whose access is held to some namespaces needs the file to name them.
    pub(super) async fn workloads(&self) -> Result<Workloads> {
        let session = self.session;
        let own = session.host.as_ref().map(|_| session.env().name.clone());
        let found = match (
            self.workloads_in([own.clone().unwrap_or_default()].into())
                .await,
            self.file,
        ) {
            (Err(fault), Some(file)) if fault.class == Class::Denied && own.is_none() => {
                self.workloads_in(file.workloads().map(|one| one.app.namespace).collect())
                    .await
            }
            (found, _) => found,
        };
        Ok(found?)
    }

    async fn workloads_in(&self, namespaces: BTreeSet<String>) -> Result<Workloads, Fault> {
        let (kube, pace) = (&self.session.kube, self.context.pace);
        let reads = namespaces.iter().map(|namespace| {
            pace.retry(move || async move {
                tokio::try_join!(
                    Box::pin(kube.rollouts(namespace)),
                    Box::pin(kube.job_runs(namespace))
                )
            })
        });
        let (owned, runs): (Vec<_>, Vec<_>) = try_join_all(reads).await?.into_iter().unzip();
        Ok(Workloads::new(owned.concat(), runs.concat()))
    }
}
