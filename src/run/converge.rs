//! Taking an environment from whatever it is to what the file says: confirm, lock, record, apply.

use std::path::Path;
use std::time::{Duration, Instant};

use eksup_config::Config;
use eksup_engine::{Action, Address, Cause, Change, Outcome, Risk};
use eksup_model::adoption::has_adopted_cluster;
use eksup_model::kinds::kube::SecretCopy;
use eksup_model::record::{Record, State};
use jiff::Timestamp;

use super::apply::{Applier, require_complete};
use super::context::Context;
use super::lock::Locker;
use super::planning::Planning;
use super::preflight::{self, Caller};
use super::saved_plan::{SavedPlan, unusable};
use super::session::Session;
use super::sleep::wake;
use super::{doctor, fingerprint, guards, input, lag, plan, secrets};
use crate::base::error::{Error, Result};
use crate::base::flags::{LockOptions, PlanOptions};
use crate::base::selection;
use crate::report::document::Unread;
use crate::report::summary::Converged;
use crate::report::view::Conclusion;

/// A plan older than this, as after a prompt, is made again once the lock is held.
const FRESH: Duration = Duration::from_secs(5);

pub struct Request<'a> {
    /// A saved plan brings its own.
    pub options: PlanOptions,
    pub saved_plan: Option<&'a Path>,
    pub overrides_protection: bool,
    pub allowed_losses: &'a [Address],
    pub lock: LockOptions,
}

pub async fn run(context: &Context, request: &Request<'_>) -> Result<Conclusion<Converged>> {
    let (mut flags, mut saved) = (context.flags.clone(), None);
    if let Some(path) = request.saved_plan {
        saved
            .insert(SavedPlan::read(path).await?)
            .complete(&mut flags)?;
        selection::remember(&flags);
    }
    let (config, fingerprint) = input::fingerprinted(&flags).await?;
    if let Some(saved) = &saved {
        saved.verify_config(&fingerprint::digest(&config, fingerprint)?)?;
    }
    let session = Session::for_config(context, &config).await?;
    let mut convergence = Convergence {
        context,
        session: &session,
        config: &config,
        request,
        saved,
        approved: Vec::new(),
    };
    let applier = Applier::new(context, &session, "up", request.lock);
    let end = (applier.run(async |applier| convergence.run(applier).await)).await;
    if end.result.is_err() && end.has_failed_wait {
        doctor::explain(context, &session).await;
    }
    Ok(end)
}

struct Convergence<'a> {
    context: &'a Context,
    session: &'a Session,
    config: &'a Config,
    request: &'a Request<'a>,
    saved: Option<SavedPlan>,
    /// What the user has seen and agreed to.
    approved: Vec<Change>,
}

impl Convergence<'_> {
    async fn run(&mut self, applier: &mut Applier<'_>) -> Result<Converged> {
        let mut planning = self.first_plan(&mut applier.locker).await?;

        // The AWS side can be what lets the caller in: an access entry, or an allowed address.
        if !planning.is_all_read() {
            let outcome = self
                .apply(&mut planning, State::Incomplete, applier)
                .await?;
            // While it sleeps, nothing that needs a pod can turn ready.
            if !outcome.failures.is_empty() && planning.sleep.is_none() {
                require_complete(self.context, &outcome)?;
            }
            planning = self.plan_once_admitted().await?;
            self.approve(&planning).await?;
        }

        if let Some(record) = planning.record.take_if(|record| record.sleep.is_some()) {
            // What does not serve after that may be just what this run is to mend.
            let troubles = Box::pin(wake::restore(applier, &mut planning.stored, record)).await?;
            troubles.iter().for_each(|one| self.context.view.warn(one));
            planning = self.plan(None).await?;
            self.approve(&planning).await?;
        }

        // Control plane, add-ons and nodes all settle on one minor before any moves to the next.
        let mut steps = planning.facts.cluster.upgrade_path.clone();
        steps.pop();
        let shown = planning.facts.cluster.readiness.insights.clone();
        for version in &steps {
            let mut step = self.plan(Some(version.clone())).await?;
            guards::unseen_insights(&shown, &mut step);
            self.approve(&step).await?;
            let outcome = self.apply(&mut step, State::Incomplete, applier).await?;
            require_complete(self.context, &outcome)?;
        }
        if !steps.is_empty() {
            planning = self.plan(None).await?;
            guards::unseen_insights(&shown, &mut planning);
            self.approve(&planning).await?;
        }

        let outcome = self.apply(&mut planning, State::Ready, applier).await?;
        require_complete(self.context, &outcome)?;
        if outcome.may_have_duplicates {
            let mut last = self.plan(None).await?;
            if !last.plan.changes.is_empty() && last.plan.changes.iter().all(is_duplicate) {
                let outcome = self.apply(&mut last, State::Ready, applier).await?;
                require_complete(self.context, &outcome)?;
            }
        }
        let resolver = outcome.values.resolver();
        let apps = planning.blueprint.apps.iter().map(|app| app.get(&resolver));
        Ok(Converged {
            apps: apps.collect(),
            is_running: !planning.blueprint.is_scaled_to_zero,
            alerts: planning.document.alerts,
        })
    }

    /// Plans and confirms without the lock, so that a refusal, or an `up` with nothing to do, writes nothing.
    async fn first_plan(&mut self, locker: &mut Locker<'_>) -> Result<Planning> {
        let (context, session, config) = (self.context, self.session, self.config);
        lag::after_record(context, &session.aws).await?;
        loop {
            let mut planning = self.plan(None).await?;
            let planned_at = Instant::now();
            if !locker.is_held() && !planning.stored.leases.is_empty() {
                locker.take().await?;
                lag::after_run(context, &session.aws.stored_record().await?).await?;
                continue;
            }
            preflight::run(context, session, config, &mut planning, Caller::Applies).await?;
            if let Some(saved) = &self.saved {
                saved.verify(&planning)?;
            }
            let is_first_showing = self.approved.is_empty();
            if is_first_showing && planning.document.changes.is_empty() {
                context.view.proposal(&planning.document);
            }
            self.approve(&planning).await?;
            let is_recorded =
                planning.record.as_ref() == Some(&self.record(&planning, State::Ready));
            if locker.is_held() || (planning.document.changes.is_empty() && is_recorded) {
                return Ok(planning);
            }
            locker.take().await?;
            // Every run that writes anything writes the record first.
            let stored = session.aws.stored_record().await?;
            if stored.revision != planning.stored.revision {
                lag::after_run(context, &stored).await?;
            } else if planned_at.elapsed() < FRESH {
                return Ok(planning);
            }
        }
    }

    async fn plan(&self, version_step: Option<String>) -> Result<Planning> {
        let options = (self.saved.as_ref()).map_or(self.request.options, |saved| saved.options);
        let planning = plan::for_up(self.session, self.config, options, version_step);
        self.context.until_stopped(planning).await
    }

    /// A new access entry takes some seconds to work.
    async fn plan_once_admitted(&self) -> Result<Planning> {
        let mut planning = self.plan(None).await?;
        for _ in 0..6 {
            if planning.is_all_read() {
                break;
            }
            tokio::time::sleep(self.context.pace.scaled(Duration::from_secs(5))).await;
            planning = self.plan(None).await?;
        }
        Error::unless_empty(planning.document.unknown.iter().map(Unread::finding))?;
        Ok(planning)
    }

    /// All that may stop a plan before its first write. No secret is read for one that is declined.
    async fn approve(&mut self, planning: &Planning) -> Result<()> {
        self.ask(planning).await?;
        let values = secrets::read_ahead(&self.session.aws, &planning.plan);
        self.context.until_stopped(values).await
    }

    /// Stops at any blocker, and asks about whatever the user has not yet seen and agreed to.
    async fn ask(&mut self, planning: &Planning) -> Result<()> {
        let document = &planning.document;
        let is_news = !document
            .changes
            .iter()
            .all(|change| self.approved.iter().any(|seen| covers(seen, change)));
        if is_news {
            self.context.view.proposal(document);
        }
        // An upgrade's checks need the cluster, so it cannot go ahead without it.
        let may_open_cluster = !document.changes.is_empty()
            && !planning.is_upgrade()
            && !self.session.cluster.is_existing()
            && document.unknown.iter().all(|unread| unread.is_in_cluster);
        let mut problems = if may_open_cluster {
            document.blockers.clone()
        } else {
            document.problems()
        };
        if !self.request.overrides_protection {
            problems.extend(guards::protection(self.config, planning));
        }
        problems.extend(guards::data_loss(planning, self.request.allowed_losses));
        Error::unless_empty(problems)?;
        if !is_news {
            return Ok(());
        }
        for unread in &document.unknown {
            self.context.view.warn(&unread.finding());
        }
        if self.saved.is_none() {
            let question = "Apply these changes? [y/N]";
            self.context.confirm(question, &["y", "yes"]).await?;
        } else if !self.approved.is_empty() {
            let message = "the run has come to changes that the saved plan does not hold";
            return Err(unusable(message));
        }
        self.approved.extend(document.changes.iter().cloned());
        Ok(())
    }

    fn record(&self, planning: &Planning, state: State) -> Record {
        let record = Record {
            project: self.config.project.clone(),
            protect: planning.protects(self.config),
            adopted: has_adopted_cluster(&planning.inventory),
            protected_by_adoption: planning.is_protected_by_adoption(self.config),
            host: self.config.host.clone(),
            cluster: planning.document.environment.cluster.clone(),
            existing: planning.blueprint.existing_cluster.clone(),
            expires_at: planning.document.expires_at,
            memory: planning.plan.memory.clone(),
            ..planning
                .record
                .clone()
                .unwrap_or_else(|| Record::new(Timestamp::now()))
        };
        self.in_state(record, state)
    }

    /// A release gives way to the file's new image only once that runs.
    fn in_state(&self, mut record: Record, state: State) -> Record {
        if state == State::Ready {
            record.releases = record.releases.after_up(self.config, Timestamp::now());
        }
        Record { state, ..record }
    }

    /// The record is written ahead of the writes that it describes, and again after them.
    async fn apply(
        &self,
        planning: &mut Planning,
        on_success: State,
        applier: &mut Applier<'_>,
    ) -> Result<Outcome> {
        let (aws, is_locked) = (&self.session.aws, applier.locker.is_held());
        let mut record = self.record(planning, State::Incomplete);
        if is_locked && !planning.plan.changes.is_empty() {
            aws.announce_writes(&mut planning.stored, &record).await?;
        }
        let outcome = applier
            .execute(&planning.blueprint.graph, &planning.plan)
            .await;
        if is_locked {
            record.memory = outcome.memory.clone();
            if outcome.is_complete() {
                let record = self.in_state(record, on_success);
                aws.save_record(&mut planning.stored, &record).await?;
            } else {
                // The time of this write tells the next run how long AWS may still lag. If it fails,
                // the failed step's fault is the one to report.
                drop(aws.announce_writes(&mut planning.stored, &record).await);
            }
        }
        Ok(outcome)
    }
}

/// Whether agreeing to `seen` was agreeing to `change`. A later round may update what an earlier one made.
fn covers(seen: &Change, change: &Change) -> bool {
    let is_within =
        |field: &eksup_engine::FieldChange| seen.fields.iter().any(|shown| field.is(&shown.path));
    // Between two plans, something may have come to live in what is deleted.
    let is_worse = change.has_risk(Risk::DataLoss) && !seen.has_risk(Risk::DataLoss);
    let is_seen_version = SecretCopy::version_fields(change).all(|field| {
        (seen.fields.iter()).any(|shown| shown.path == field.path && shown.after == field.after)
    });
    seen.address == change.address
        && !is_worse
        && is_seen_version
        && match (seen.action, change.action) {
            (Action::Create | Action::Adopt | Action::Replace, Action::Update) => true,
            (Action::Update, Action::Update) => change.fields.iter().all(is_within),
            (shown, planned) => shown == planned,
        }
}

fn is_duplicate(change: &Change) -> bool {
    change.cause == Some(Cause::Duplicate)
}
