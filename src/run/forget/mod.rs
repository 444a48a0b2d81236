//! Letting go of an environment, or of one resource: confirm, lock, record, remove our marks.

mod blocks;
mod proposal;

use std::path::Path;
use std::time::Duration;

use async_trait::async_trait;
use eksup_aws::Aws;
use eksup_engine::{Graph, Observer, Plan, Purpose, Releaser, Resource, Step};
use eksup_kube::Kube;
use eksup_model::forget::{Forgetting, has_marks, is_in_cluster};
use eksup_model::stack::Finding;
use tokio::sync::Semaphore;

use super::apply::{Applier, require_complete};
use super::context::Context;
use super::target::Target;
use super::{kubeconfig, lag};
use crate::base::error::{Error, Result, finding_of};
use crate::base::flags::LockOptions;
use crate::report::document::{PlanDocument, Unread};
use crate::report::forget::Forgotten;
use crate::report::view::Conclusion;
use proposal::Proposal;
pub use proposal::Request;

/// IAM and EKS throttle at a few calls a second.
const AT_ONCE: usize = 8;
/// The seconds before each reading, which goes on while AWS still lists a tag that it has removed.
const PAUSES: [u64; 6] = [0, 2, 4, 8, 16, 30];

pub async fn plan(context: &Context, request: Request<'_>) -> Result<PlanDocument> {
    let target = Target::find(context).await?;
    let proposal = Proposal::of(&target, target.stored.clone(), request);
    let proposal = context.until_stopped(proposal).await?;
    if let Some(file) = proposal
        .blocks
        .as_ref()
        .filter(|_| proposal.document.problems().is_empty())
    {
        file.write()?;
    }
    Ok(proposal.document)
}

pub async fn run(
    context: &Context,
    request: Request<'_>,
    lock: LockOptions,
) -> Result<Conclusion<Forgotten>> {
    let mut target = Target::find(context).await?;
    let session = &mut target.session;
    session.registry.release_with(Unmarker {
        aws: session.aws.clone(),
        kube: session.kube.clone(),
        turns: Semaphore::new(AT_ONCE),
    });
    let applier = Applier::new(context, &target.session, "forget", lock);
    let work = async |applier: &mut Applier<'_>| {
        let proposal = Box::pin(approved(&target, request, applier)).await?;
        Box::pin(let_go(proposal, request, applier)).await
    };
    Ok(applier.run(work).await)
}

/// Plans and asks without the lock, so that a refusal writes nothing.
async fn approved(
    target: &Target,
    request: Request<'_>,
    applier: &mut Applier<'_>,
) -> Result<Proposal> {
    let (context, aws) = (applier.context, &target.session.aws);
    let propose = |stored| context.until_stopped(Box::pin(Proposal::of(target, stored, request)));
    let shown = propose(target.stored.clone()).await?;
    context.view.proposal(&shown.document);
    Error::unless_empty(shown.document.problems())?;
    let name = aws.env().name.as_str();
    match request.address {
        Some(_) => context.confirm("Forget it? [y/N]", &["y", "yes"]).await?,
        None => {
            context
                .confirm(&format!("Type {name} to forget it:"), &[name])
                .await?
        }
    }
    applier.locker.take().await?;
    // Another run may have made more, or put it to sleep, while the question stood.
    let stored = aws.stored_record().await?;
    lag::after_run(context, &stored).await?;
    let proposal = propose(stored).await?;
    Error::unless_empty(proposal.document.problems())?;
    let was_shown = |one: &Resource| {
        shown
            .selection
            .marked()
            .any(|seen| seen.address == one.address)
    };
    if request.address.is_some() && !proposal.selection.marked().all(was_shown) {
        return Err(Error::hinted(
            "the environment has changed since the plan",
            "run the command again",
        ));
    }
    Ok(proposal)
}

/// The record says first that the run has begun, and goes last.
async fn let_go(
    mut proposal: Proposal,
    request: Request<'_>,
    applier: &mut Applier<'_>,
) -> Result<Forgotten> {
    let (context, session) = (applier.context, applier.session);
    let aws = &session.aws;
    if let Some(file) = &proposal.blocks {
        file.write()?;
    }
    let address = request.address.cloned();
    proposal.record.forgetting = Some(Forgetting {
        address: address.clone(),
    });
    aws.announce_writes(&mut proposal.stored, &proposal.record)
        .await?;
    let batches = &proposal.selection.batches;
    for (number, batch) in (1..).zip(batches) {
        // A run that is killed after the last batch could no longer tell whose the copies are.
        if number == batches.len() {
            let tolerated = aws.untag_copies(&proposal.copies).await?;
            if let Some(fault) = tolerated.first() {
                let message = format!(
                    "{} instance(s), volume(s) or interface(s) may keep a tag of eksup's: {}",
                    tolerated.len(),
                    finding_of(fault).message
                );
                context.view.warn(&Finding::new(message, "it does no harm"));
            }
        }
        Box::pin(release(batch, &proposal, applier)).await?;
    }
    let released: Vec<_> = proposal
        .selection
        .marked()
        .map(|one| one.address.clone())
        .collect();
    let Proposal {
        mut stored,
        mut record,
        ..
    } = proposal;
    let mut kube_context = None;
    if address.is_some() {
        record.forgetting = None;
        record
            .memory
            .resources
            .retain(|address, _| !released.contains(address));
        aws.save_record(&mut stored, &record).await?;
    } else {
        kube_context =
            kubeconfig::hand_over(context.view, session.env(), session.cluster_name()).await;
        aws.note_volumes(&mut stored, [].into()).await?;
        aws.delete_record(&mut stored).await?;
    }
    Ok(Forgotten {
        address,
        released,
        terraform: request.terraform.map(Path::to_owned),
        cluster: session.cluster_name().to_owned(),
        context: kube_context,
    })
}

/// Removes the marks, and reads until none shows: a `down` that still saw one would delete its holder.
async fn release(batch: &[Resource], proposal: &Proposal, applier: &mut Applier<'_>) -> Result<()> {
    let (context, session) = (applier.context, applier.session);
    if batch.is_empty() {
        return Ok(());
    }
    let plan = Plan::releasing(batch, &proposal.record.memory);
    require_complete(context, &applier.execute(&Graph::default(), &plan).await)?;
    let mut footprint = proposal.record.memory.footprint.clone();
    footprint
        .0
        .retain(|kind, _| batch.iter().any(|one| one.address.kind() == kind));
    (batch.iter()).for_each(|one| footprint.insert(one.address.kind(), None));
    let mut problems = Vec::new();
    for pause in PAUSES.map(Duration::from_secs) {
        context.pause(context.pace.scaled(pause)).await?;
        let read = Observer::observe(
            &session.registry,
            context.pace,
            Purpose::Recorded,
            &footprint,
        );
        let inventory = context
            .until_stopped(async { Ok(read.await.inventory) })
            .await?;
        let was_released = |one: &&Resource| batch.iter().any(|own| own.address == one.address);
        let left = inventory
            .resources()
            .filter(was_released)
            .filter(|one| has_marks(one));
        let left = left.map(|one| {
            Finding::new(
                format!("{} still has eksup's marks", one.address),
                "run `eksup forget` again",
            )
        });
        problems = session
            .unread(&inventory)
            .iter()
            .map(Unread::finding)
            .chain(left)
            .collect();
        if problems.is_empty() {
            break;
        }
    }
    Error::unless_empty(problems)
}

struct Unmarker {
    aws: Aws,
    kube: Kube,
    turns: Semaphore,
}

#[async_trait]
impl Releaser for Unmarker {
    async fn release(&self, resource: &Resource, step: &Step) -> eksup_engine::Result<()> {
        let _turn = self.turns.acquire().await;
        step.permit_write()?;
        match is_in_cluster(&resource.address) {
            true => Box::pin(self.kube.unmark(resource)).await,
            false => Box::pin(self.aws.unmark(resource, step)).await,
        }
    }
}
