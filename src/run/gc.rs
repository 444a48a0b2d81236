//! Deleting the environments whose time has run out.

use std::time::{Duration, Instant};

use eksup_aws::Account;
use eksup_engine::Address;
use eksup_model::stack::Finding;
use eksup_model::target_cluster::ExistingCluster;
use futures::{StreamExt, stream};

use super::apply::Applier;
use super::context::Context;
use super::expiry::{is_expired, reprieve};
use super::regions::{Regions, is_on_selected_host, is_selected};
use super::session::Session;
use super::teardown::Teardown;
use super::{kubeconfig, lag, target_cluster};
use crate::base::error::{Error, Result, about, finding_of};
use crate::base::flags::{LockOptions, RegionOptions};
use crate::report::expired::{self, Collection, Entry, Outcome};

/// Teardowns mostly wait, but they share the account's request rate.
const AT_ONCE: usize = 6;

struct Candidate {
    entry: Entry,
    errors: Vec<Finding>,
    /// It failed because others' resources stood in its way.
    is_occupied: bool,
    account: Account,
    existing: Option<ExistingCluster>,
}

pub async fn collect(
    context: &Context,
    options: RegionOptions,
    is_dry_run: bool,
) -> Result<Collection> {
    let regions = Regions::select(context, options).await?;
    let (mut candidates, mut errors) = regions.each(|one| find(context, one)).await;
    let due = count(&candidates, Outcome::Expired);
    let mut elapsed = Duration::ZERO;
    if due > 0 && !is_dry_run {
        if !context.flags.yes {
            let entries = candidates.iter().map(|one| &one.entry);
            context.view.preface(expired::listing(entries));
        }
        let question = format!("Delete {due} expired environment(s)? [y/N]");
        context.confirm(&question, &["y", "yes"]).await?;
        let began = Instant::now();
        delete_all(context, &mut candidates).await;
        elapsed = began.elapsed();
    }
    for one in &mut candidates {
        let subject = format!("{} in {}", one.entry.env.name, one.entry.env.region);
        errors.extend(one.errors.drain(..).map(|error| about(&subject, error)));
    }
    Ok(Collection {
        environments: candidates.into_iter().map(|one| one.entry).collect(),
        errors,
        elapsed,
        scope: regions.to_string(),
    })
}

fn count(candidates: &[Candidate], outcome: Outcome) -> usize {
    let outcomes = candidates.iter().map(|one| one.entry.outcome);
    outcomes.filter(|own| *own == outcome).count()
}

async fn find(context: &Context, account: &Account) -> (Vec<Candidate>, Vec<Finding>) {
    let region = account.region();
    let records = match account.stored_records().await {
        Ok(records) => records,
        Err(fault) => return (Vec::new(), vec![about(region, finding_of(&fault))]),
    };
    let (mut candidates, mut errors) = (Vec::new(), Vec::new());
    for (name, stored) in (records.iter()).filter(|(name, _)| is_selected(context, name)) {
        let record = stored.record().unwrap_or_else(|fault| {
            errors.push(about(format!("{name} in {region}"), finding_of(&fault)));
            None
        });
        let record = record.filter(|one| is_on_selected_host(context, one.host.as_deref()));
        let Some(record) = record.filter(is_expired) else {
            continue;
        };
        let reason = reprieve(name, &records, false);
        let entry = Entry {
            env: (account
                .environment(name)
                .with_cluster(record.cluster.as_deref())
                .env())
            .clone(),
            host: record.host,
            expires_at: record.expires_at.unwrap_or_default(),
            outcome: if reason.is_some() {
                Outcome::Skipped
            } else {
                Outcome::Expired
            },
            reason,
            kept: Vec::new(),
        };
        candidates.push(Candidate {
            entry,
            errors: Vec::new(),
            is_occupied: false,
            account: account.clone(),
            existing: record.existing,
        });
    }
    (candidates, errors)
}

/// Previews go first, while the cluster that they are in still answers.
async fn delete_all(context: &Context, candidates: &mut [Candidate]) {
    for is_preview in [true, false] {
        let due = candidates.iter_mut().filter(|one| {
            one.entry.outcome == Outcome::Expired && one.entry.host.is_some() == is_preview
        });
        stream::iter(due)
            .for_each_concurrent(AT_ONCE, |candidate| candidate.delete(context))
            .await;
    }
    // One that another expired environment lived in may be free now.
    let mut deleted = 0;
    while deleted < count(candidates, Outcome::Deleted) {
        deleted = count(candidates, Outcome::Deleted);
        stream::iter(candidates.iter_mut().filter(|one| one.is_occupied))
            .for_each_concurrent(AT_ONCE, |candidate| candidate.delete(context))
            .await;
    }
    // A preview that could not be removed by itself, as without access to the cluster, went with its host.
    let deleted: Vec<_> = (candidates.iter().map(|one| &one.entry))
        .filter(|one| one.outcome == Outcome::Deleted)
        .map(|one| (one.env.region.clone(), Some(one.env.name.clone())))
        .collect();
    // Unless its roles could not be deleted, for which the host's teardown kept its record.
    let kept: Vec<_> = (candidates.iter().map(|one| &one.entry))
        .flat_map(|one| {
            (one.kept.iter()).map(|kept| (one.env.region.clone(), kept.address.clone()))
        })
        .collect();
    for Candidate { entry, errors, .. } in candidates {
        let (region, record) = (&entry.env.region, Address::new("record", &entry.env.name));
        if deleted.contains(&(region.clone(), entry.host.clone()))
            && !kept.contains(&(region.clone(), record))
        {
            (entry.outcome, entry.reason, *errors) = (Outcome::Deleted, None, Vec::new());
        }
    }
}

impl Candidate {
    async fn delete(&mut self, context: &Context) {
        let env = &self.entry.env;
        let aws = (self.account.environment(&env.name)).with_cluster(env.cluster.as_deref());
        (self.errors, self.is_occupied) = (Vec::new(), false);
        let host = self.entry.host.clone();
        let session = match Box::pin(target_cluster::resolve(
            aws,
            host.as_deref(),
            self.existing.clone(),
        ))
        .await
        {
            Ok(aws) => Session::new(aws, host),
            Err(error) => {
                return (self.entry.outcome, self.errors) = (Outcome::Failed, error.findings());
            }
        };
        let no_wait = LockOptions {
            lock_timeout: Some(Duration::ZERO),
        };
        // Once stopped, a new locker would queue behind the exit, and nothing would be reported.
        let result = if context.interrupt.stop.is_cancelled() {
            Err(Error::Stopped)
        } else {
            let mut applier = Applier::new(context, &session, "gc", no_wait);
            applier.is_shared = true;
            let run = applier.run(async |applier| self.delete_if_still_due(applier).await);
            run.await.result
        };
        let entry = &mut self.entry;
        match result {
            Ok(Some(reason)) => (entry.outcome, entry.reason) = (Outcome::Skipped, Some(reason)),
            Ok(None) => {
                entry.outcome = Outcome::Deleted;
                kubeconfig::forget(context.view, session.env()).await;
            }
            Err(error) => (entry.outcome, self.errors) = (Outcome::Failed, error.findings()),
        }
    }

    /// Returns why it stays, if it does. Much may have happened since it was found.
    async fn delete_if_still_due(&mut self, applier: &mut Applier<'_>) -> Result<Option<String>> {
        let (context, session) = (applier.context, applier.session);
        let name = &session.env().name;
        let taken = applier.locker.take().await;
        let mut records = session.aws.stored_records().await?;
        // Only what was read with the lock is sure to be current.
        let stored = session.aws.stored_record().await?;
        records.insert(name.clone(), stored.clone());
        let reason = match stored.record()? {
            None => Some("another run deleted it".to_owned()),
            Some(record) if !is_expired(&record) || record.host != self.entry.host => {
                Some("it is no longer expired".to_owned())
            }
            Some(record) if record.existing.is_some() != self.existing.is_some() => {
                Some("another run has changed it".to_owned())
            }
            Some(_) => reprieve(name, &records, taken.is_ok()),
        };
        if reason.is_some() {
            return Ok(reason);
        }
        taken?;
        lag::after_run(context, &stored).await?;
        let teardown = context
            .until_stopped(Teardown::plan(session, stored, false))
            .await?;
        for warning in &teardown.document.warnings {
            context.view.warn(&about(name, warning.clone()));
        }
        self.is_occupied = teardown.is_occupied;
        Error::unless_empty(teardown.document.problems())?;
        self.entry.kept = teardown.run(applier).await?;
        Ok(None)
    }
}
