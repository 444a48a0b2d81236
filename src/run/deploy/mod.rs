//! `deploy` and `rollback`: confirm, lock, run the jobs, record, roll out, and undo a rollout that fails.
//!
//! The record names a release after its jobs have succeeded and before any pod gets it. So wherever
//! a run is killed, `up` goes on to an image whose jobs have run.

mod proposal;

use std::time::{Duration, Instant};

use eksup_engine::Outcome;
use eksup_model::deploy::{Images, Releases, Steps};
use eksup_model::stack::Finding;

use super::apply::{Applier, require_complete};
use super::context::Context;
use super::session::Session;
use super::{input, target};
use crate::base::error::{Error, Result, about};
use crate::base::flags::LockOptions;
use crate::report::view::Conclusion;
pub use proposal::Request;
use proposal::{Proposal, Release};

/// A plan older than this, as after a prompt, is made again once the lock is held.
const FRESH: Duration = Duration::from_secs(5);

/// Its result is the images that run now.
pub async fn run(
    context: &Context,
    request: &Request,
    lock: LockOptions,
) -> Result<Conclusion<Images>> {
    let (aws, _, stored) = target::locate(context).await?;
    let (host, existing) = (stored.record()?).map_or((None, None), |one| (one.host, one.existing));
    let aws = Box::pin(super::target_cluster::resolve(
        aws,
        host.as_deref(),
        existing,
    ))
    .await?;
    let session = Session::for_release(aws, host);
    // It only helps to find the apps. A release job need not have the variables that the rest needs.
    let file = match input::has_file(&context.flags) {
        true => input::config_alone(&context.flags).await.ok(),
        false => None,
    };
    let jobs = match (&file, request) {
        (Some(file), _) => file.jobs.clone(),
        (None, Request::Deploy(_)) if input::has_file(&context.flags) => {
            input::jobs(&context.flags).await?
        }
        (None, _) => Default::default(),
    };
    let release = Release {
        context,
        session: &session,
        file: file.as_ref(),
        jobs: &jobs,
        request,
    };
    let command = match request {
        Request::Deploy(_) => "deploy",
        Request::Rollback(_) => "rollback",
    };
    let work = async |applier: &mut Applier<'_>| {
        let proposal = release.approved(applier, stored).await?;
        let images = proposal.images.clone();
        release.apply(applier, proposal).await.map(|()| images)
    };
    Ok(Applier::new(context, &session, command, lock)
        .run(work)
        .await)
}

impl Release<'_> {
    /// Plans and asks without the lock, so that a refusal, or a run with nothing to do, writes nothing.
    async fn approved(
        &self,
        applier: &mut Applier<'_>,
        mut stored: eksup_aws::StoredRecord,
    ) -> Result<Proposal> {
        let (context, aws, locker) = (self.context, &self.session.aws, &mut applier.locker);
        if !stored.leases.is_empty() {
            locker.take().await?;
            stored = aws.stored_record().await?;
        }
        let mut agreed = None;
        loop {
            let proposal = context.until_stopped(self.propose(stored)).await?;
            let (document, planned_at) = (&proposal.document, Instant::now());
            let is_news = agreed.as_ref() != Some(&document.changes);
            if is_news {
                context.view.proposal(document);
            }
            Error::unless_empty(document.problems())?;
            if is_news && !document.changes.is_empty() {
                context
                    .confirm("Apply these changes? [y/N]", &["y", "yes"])
                    .await?;
            }
            if locker.is_held() || !proposal.writes() {
                return Ok(proposal);
            }
            agreed = Some(document.changes.clone());
            locker.take().await?;
            stored = aws.stored_record().await?;
            if stored.revision == proposal.stored.revision && planned_at.elapsed() < FRESH {
                return Ok(proposal);
            }
        }
    }

    async fn apply(&self, applier: &mut Applier<'_>, mut proposal: Proposal) -> Result<()> {
        let (context, writes) = (self.context, proposal.writes());
        if proposal.jobs.graph.addresses().next().is_some() {
            self.record(&mut proposal, |proposal| proposal.record.releases.clone())
                .await?;
            let outcome = execute(applier, &proposal.jobs).await;
            require_complete(context, &outcome).map_err(|error| {
                followed_by(
                    error,
                    "no app was changed",
                    "mend the job or its image, and deploy again",
                )
            })?;
        }
        if writes {
            self.record(&mut proposal, |proposal| proposal.during.clone())
                .await?;
        }
        let outcome = execute(applier, &proposal.rollouts).await;
        match require_complete(context, &outcome) {
            Ok(()) if writes => {
                self.record(&mut proposal, |proposal| {
                    proposal.during.finished(&proposal.images)
                })
                .await
            }
            Err(error)
                if writes
                    && !outcome.failures.is_empty()
                    && proposal.fallback != proposal.images =>
            {
                Err(match Box::pin(self.undo(applier, &mut proposal)).await {
                    Ok(()) => {
                        let each = (proposal.fallback.iter())
                            .map(|(app, image)| format!("{app} runs {image} again"));
                        let message = format!(
                            "the rollout was undone: {}",
                            Vec::from_iter(each).join(", ")
                        );
                        followed_by(
                            error,
                            &message,
                            "what a job has changed in a database stays changed",
                        )
                    }
                    Err(second) => {
                        let second = (second.findings().into_iter())
                            .map(|one| about("while the rollout was undone", one));
                        let both = Error::Several(vec![error, Error::Problems(second.collect())]);
                        followed_by(
                            both,
                            "the rollout is not wholly undone",
                            "`eksup status` shows what runs, and `eksup up` brings it to the recorded release",
                        )
                    }
                })
            }
            verdict => verdict,
        }
    }

    async fn undo(&self, applier: &mut Applier<'_>, proposal: &mut Proposal) -> Result<()> {
        self.context.view.say("The rollout failed. Undoing it.");
        self.record(proposal, |proposal| proposal.undone.clone())
            .await?;
        let steps = self.workloads().await?.rollouts(&proposal.fallback);
        require_complete(self.context, &execute(applier, &steps).await)
    }

    /// Writes even what is unchanged, so that another run's plan is seen to be stale.
    async fn record(
        &self,
        proposal: &mut Proposal,
        releases: impl Fn(&Proposal) -> Releases,
    ) -> Result<()> {
        proposal.record.releases = releases(proposal);
        let Proposal { stored, record, .. } = proposal;
        Ok(self.session.aws.announce_writes(stored, record).await?)
    }
}

async fn execute(applier: &mut Applier<'_>, steps: &Steps) -> Outcome {
    let mut outcome = applier.execute(&steps.graph, &steps.plan).await;
    // The usual advice for these, that nothing was rolled back, would be wrong here.
    if !outcome.failures.is_empty() {
        outcome.skipped.clear();
    }
    outcome
}

fn followed_by(error: Error, message: &str, hint: &str) -> Error {
    match error {
        Error::Stopped => error,
        _ => Error::Problems([error.findings(), vec![Finding::new(message, hint)]].concat()),
    }
}
