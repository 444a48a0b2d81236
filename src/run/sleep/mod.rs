//! Taking an environment's compute to zero: confirm, lock, record what there is, stop it.

pub mod host;
mod proposal;
mod stage;
pub mod wake;

use std::sync::Arc;

use eksup_aws::Aws;
use eksup_model::cost::Cost;
use eksup_model::sleep::{Phase, Sleep, SleepStage, SleepStep};

use super::apply::{Applier, require_complete};
use super::context::Context;
use super::target::Target;
use super::{lag, prices};
use crate::base::error::{Error, Result, unchecked};
use crate::base::flags::LockOptions;
use crate::report::sleep::Slept;
use crate::report::view::Conclusion;
use proposal::Proposal;
use stage::{execute, followed_by};

pub async fn run(context: &Context, lock: LockOptions) -> Result<Conclusion<Slept>> {
    let target = Target::find(context).await?;
    let applier = Applier::new(context, &target.session, "sleep", lock);
    let work = async |applier: &mut Applier<'_>| {
        let mut proposal = approved(&target, applier).await?;
        if applier.locker.is_held() {
            Box::pin(stop(&mut proposal, applier)).await?;
        }
        Box::pin(verdict(&proposal.sleep, applier)).await
    };
    Ok(applier.run(work).await)
}

/// Plans and asks without the lock, so that a refusal, or a run with nothing to do, writes nothing.
async fn approved(target: &Target, applier: &mut Applier<'_>) -> Result<Proposal> {
    let (context, aws, locker) = (applier.context, &target.session.aws, &mut applier.locker);
    let propose = |stored| context.until_stopped(Proposal::of(target, stored));
    let mut stored = target.stored.clone();
    if !stored.leases.is_empty() {
        locker.take().await?;
        stored = aws.stored_record().await?;
        lag::after_run(context, &stored).await?;
    }
    let proposal = propose(stored).await?;
    context.view.proposal(&proposal.document);
    Error::unless_empty(proposal.document.problems())?;
    if proposal.document.changes.is_empty() {
        return Ok(proposal);
    }
    let question = format!("Put {} to sleep? [y/N]", aws.env().name);
    context.confirm(&question, &["y", "yes"]).await?;
    // An autoscaler may have moved a size while the question stood.
    locker.take().await?;
    let proposal = propose(aws.stored_record().await?).await?;
    Error::unless_empty(proposal.document.problems())?;
    Ok(proposal)
}

async fn stop(proposal: &mut Proposal, applier: &mut Applier<'_>) -> Result<()> {
    let (context, session) = (applier.context, applier.session);
    let (aws, kube) = (&session.aws, &session.kube);
    if proposal.is_first {
        proposal.sleep.awake_hourly = cost(context, aws).await?.map(|cost| cost.hourly);
    }
    proposal.save(aws, Phase::FallingAsleep).await?;
    if proposal.sleep.has_cluster_access {
        run_stage(applier, SleepStage::Apps, &proposal.sleep).await?;
        // A CronJob may have started a Job, or an operator made a workload, before it was stopped.
        let found = aws.pace().retry(|| kube.found_workloads()).await?;
        if proposal.sleep.save_workloads(&found) {
            proposal.save(aws, Phase::FallingAsleep).await?;
        }
        run_stage(applier, SleepStage::System, &proposal.sleep).await?;
    }
    run_stage(applier, SleepStage::Nodes, &proposal.sleep).await?;
    proposal.save(aws, Phase::Asleep).await
}

async fn run_stage(applier: &mut Applier<'_>, stage: SleepStage, sleep: &Sleep) -> Result<()> {
    let sleep = Arc::new(sleep.clone());
    let outcome = execute(applier, stage.key(), SleepStep { stage, sleep }).await;
    require_complete(applier.context, &outcome).map_err(|error| {
        let hint = "run `eksup sleep` again to go on, or `eksup wake` to go back";
        followed_by(error, "the environment is only partly asleep", hint)
    })
}

/// What runs and what bills, as both are read after the last write.
async fn verdict(sleep: &Sleep, applier: &Applier<'_>) -> Result<Slept> {
    let (context, aws, kube) = (applier.context, &applier.session.aws, &applier.session.kube);
    let mut running = Vec::new();
    if sleep.has_cluster_access {
        let reads = || async { tokio::try_join!(kube.placed_pods(), kube.auto_mode_claims()) };
        let (pods, claims) = aws.pace().retry(reads).await?;
        let pods = pods.iter().filter(|pod| pod.is_on_fargate);
        running.extend(pods.map(|pod| format!("the Fargate pod {}", pod.name)));
        running.extend(
            claims
                .iter()
                .map(|one| format!("Auto Mode's node {}", one.name())),
        );
    }
    Ok(Slept {
        running,
        awake_hourly: sleep.awake_hourly,
        cost: cost(context, aws).await?,
    })
}

/// What the environment is billed for now. Not knowing it stops nothing.
async fn cost(context: &Context, aws: &Aws) -> Result<Option<Cost>> {
    let read = async {
        let usage = async { aws.usage(&aws.clusters().await?).await };
        let usage = match Box::pin(usage).await {
            Ok(mut all) => all.remove(&aws.env().name).unwrap_or_default(),
            Err(fault) => {
                context.view.warn(&unchecked("the cost", &fault));
                return Ok(None);
            }
        };
        let prices = prices::look_up(aws, usage.meters()).await;
        Ok(Some(Cost::of(&usage, None, &prices)))
    };
    context.until_stopped(read).await
}
