//! Restoring what a sleep stopped, and waiting until it serves.

use std::sync::Arc;

use eksup_aws::StoredRecord;
use eksup_engine::Class;
use eksup_model::record::Record;
use eksup_model::sleep::{Phase, WakeStage, WakeStep};
use eksup_model::stack::{Finding, app_addresses};

use super::proposal::sleeper;
use super::stage::{execute, followed_by};
use crate::base::error::{Error, Result};
use crate::base::flags::LockOptions;
use crate::report::document::PlanDocument;
use crate::report::sleep::Woken;
use crate::report::view::Conclusion;
use crate::run::apply::{Applier, require_complete};
use crate::run::context::Context;
use crate::run::doctor::explain;
use crate::run::target::Target;

/// Its result is `None` if the environment was not asleep.
pub async fn run(context: &Context, lock: LockOptions) -> Result<Conclusion<Option<Woken>>> {
    let target = Target::find(context).await?;
    let applier = Applier::new(context, &target.session, "wake", lock);
    let mut is_unhealthy = false;
    let end = (applier.run(async |applier| wake(&target, applier, &mut is_unhealthy).await)).await;
    if is_unhealthy {
        explain(context, &target.session).await;
    }
    Ok(end)
}

async fn wake(
    target: &Target,
    applier: &mut Applier<'_>,
    is_unhealthy: &mut bool,
) -> Result<Option<Woken>> {
    let (context, aws) = (applier.context, &target.session.aws);
    if sleeper(target, &target.stored).await?.sleep.is_none() && target.stored.leases.is_empty() {
        return Ok(None);
    }
    applier.locker.take().await?;
    let mut stored = aws.stored_record().await?;
    let record = sleeper(target, &stored).await?;
    let Some(sleep) = record.sleep.clone() else {
        return Ok(None);
    };
    let mut document = PlanDocument::new(aws.env(), Vec::new());
    document.changes = sleep.waking_changes();
    context.view.proposal(&document);

    let troubles = Box::pin(restore(applier, &mut stored, record)).await?;
    *is_unhealthy = !troubles.is_empty();
    Error::unless_empty(troubles).map_err(|error| {
        let message = format!("{} is awake, and not all of it serves", aws.env().name);
        followed_by(
            error,
            &message,
            "mend the cause; `eksup status` shows when it does",
        )
    })?;
    let (inventory, _) = context.until_stopped(target.inventory()).await?;
    let mut unready = sleep.workloads.clone();
    unready.retain(|_, saved| saved.was_unready);
    Ok(Some(Woken {
        apps: app_addresses(&inventory),
        unawaited: unready.into_keys().collect(),
        is_checked: sleep.has_cluster_access,
    }))
}

/// The lock must be held. Returns the waits that failed: all is restored in spite of those, and the
/// sleep ends, because the cure may take an `up` or a `deploy`.
pub async fn restore(
    applier: &mut Applier<'_>,
    stored: &mut StoredRecord,
    mut record: Record,
) -> Result<Vec<Finding>> {
    let (context, session) = (applier.context, applier.session);
    let Some(mut sleep) = record.sleep.take() else {
        return Ok(Vec::new());
    };
    session.kube.show_awake(None);
    sleep.phase = Phase::Waking;
    let mut stages = vec![WakeStage::Groups, WakeStage::Nodes];
    if sleep.has_cluster_access {
        stages.extend([WakeStage::System, WakeStage::Apps, WakeStage::Jobs]);
    }
    let mut troubles = Vec::new();
    for stage in stages {
        // Pods are about to start, so no later run may end an instance in order to change its zone.
        if stage == WakeStage::Nodes {
            sleep.groups.values_mut().for_each(|one| one.zones.clear());
        }
        if matches!(stage, WakeStage::Groups | WakeStage::Nodes) {
            record.sleep = Some(sleep.clone());
            session.aws.announce_writes(stored, &record).await?;
        }
        let step = WakeStep {
            stage,
            sleep: Arc::new(sleep.clone()),
        };
        let outcome = execute(applier, stage.key(), step).await;
        let is_of_wait = |class| match stage {
            // A write that runs out of time has restored nothing.
            WakeStage::Groups | WakeStage::System | WakeStage::Jobs => class == Class::Unhealthy,
            WakeStage::Nodes | WakeStage::Apps => {
                matches!(class, Class::Unhealthy | Class::TimedOut)
            }
        };
        match require_complete(context, &outcome) {
            Ok(()) => {}
            Err(error)
                if outcome
                    .failures
                    .iter()
                    .any(|(_, one)| is_of_wait(one.class)) =>
            {
                troubles.extend(error.findings());
            }
            Err(error) => {
                let hint = "run `eksup wake` again to go on";
                return Err(followed_by(
                    error,
                    "the environment is only partly awake",
                    hint,
                ));
            }
        }
    }
    record.sleep = None;
    session.aws.save_record(stored, &record).await?;
    Ok(troubles)
}
