//! Taking one environment down: plan, confirm, lock, tear down.

use eksup_engine::Remark;
use eksup_model::stack::Finding;

use super::apply::Applier;
use super::context::Context;
use super::target::Target;
use super::teardown::Teardown;
use super::{guards, lag};
use crate::base::error::{Error, Result};
use crate::base::flags::LockOptions;
use crate::report::document::PlanDocument;
use crate::report::view::Conclusion;

/// What was kept, or `None` if there was nothing to delete.
type Kept = Option<Vec<Remark>>;

pub async fn plan(context: &Context, deletes_volumes: bool) -> Result<PlanDocument> {
    let target = find(context, deletes_volumes).await?;
    let session = &target.session;
    let teardown = Teardown::plan(session, target.stored, target.is_protected_by_file).await?;
    if teardown.is_empty() {
        return Err(session.not_found());
    }
    Ok(teardown.document)
}

pub async fn run(
    context: &Context,
    deletes_volumes: bool,
    may_be_absent: bool,
    lock: LockOptions,
) -> Result<Conclusion<Kept>> {
    let mut target = find(context, deletes_volumes).await?;
    if !target.stored.is_in_use() && lag::until_recorded(context, &target.session.aws).await? {
        target = find(context, deletes_volumes).await?;
    }
    let applier = Applier::new(context, &target.session, "down", lock);
    let run = applier.run(async |applier| match remove(&target, applier).await? {
        None if !may_be_absent => Err(target.session.not_found()),
        kept => Ok(kept),
    });
    Ok(run.await)
}

async fn find(context: &Context, deletes_volumes: bool) -> Result<Target> {
    let mut target = Target::find(context).await?;
    let session = &target.session;
    // Whoever has such a file expects the cluster to stay.
    if target.is_existing_by_file && session.host.is_none() && !session.cluster.is_existing() {
        return Err(guards::owns_its_cluster(&session.env().name));
    }
    if deletes_volumes && session.cluster.is_existing() {
        context.view.warn(&Finding::new(
            "--delete-volumes does not apply to an existing cluster, where a volume goes only with its claim",
            "",
        ));
    } else if deletes_volumes {
        target.session.delete_all_volumes();
    }
    Ok(target)
}

async fn remove(target: &Target, applier: &mut Applier<'_>) -> Result<Kept> {
    let context = applier.context;
    let (session, is_protected) = (&target.session, target.is_protected_by_file);
    let plan = |stored| context.until_stopped(Teardown::plan(session, stored, is_protected));
    if target.stored.leases.is_empty() {
        lag::after_run(context, &target.stored).await?;
    }
    let mut teardown = plan(target.stored.clone()).await?;
    if teardown.is_empty() && !teardown.stored.has_lock_parameters() {
        return Ok(None);
    }
    context.view.proposal(&teardown.document);
    Error::unless_empty(teardown.document.problems())?;
    let name = &session.env().name;
    let question = format!("Type {name} to delete it:");
    context.confirm(&question, &[name]).await?;

    applier.locker.take().await?;
    let stored = session.aws.stored_record().await?;
    if !teardown.stored.leases.is_empty() || stored.revision != teardown.stored.revision {
        lag::after_run(context, &stored).await?;
        teardown = plan(stored).await?;
        Error::unless_empty(teardown.document.problems())?;
    } else {
        // The earlier listing may have lacked a part or a note, which would then be left.
        teardown.stored = stored;
    }
    Ok(Some(teardown.run(applier).await?))
}
