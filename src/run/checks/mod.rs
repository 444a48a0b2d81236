//! What is read once a plan is known. Each check may revise the plan, or add to what it says.

mod audit;
mod capacity;
mod deletions;
mod demand;
pub mod dependents;
pub mod drains;
mod dry_run;
mod helm;
pub mod images;
pub mod kubelets;
mod launches;
pub mod other_tools;
mod references;
mod releases;
mod serving;
mod uncompared;

use std::collections::BTreeSet;

use eksup_config::Config;
use eksup_model::kinds::kube::Object;

use super::planning::Planning;
use super::session::Session;
use crate::base::error::Result;

/// For a `down` on an existing cluster, where `previews` go first. Returns the objects that it looked at.
pub async fn for_removal(
    session: &Session,
    planning: &mut Planning,
    previews: &BTreeSet<String>,
) -> Result<Vec<Object>> {
    Box::pin(releases::check(session, planning)).await?;
    Ok(Box::pin(deletions::check(session, planning, previews)).await)
}

/// Each is boxed, because the SDK's futures are large enough to overflow the stack together.
pub async fn run(session: &Session, config: &Config, planning: &mut Planning) -> Result<()> {
    Box::pin(releases::check(session, planning)).await?;
    Box::pin(dry_run::check(session, planning)).await?;
    Box::pin(deletions::check(session, planning, &BTreeSet::new())).await;
    Box::pin(dependents::check(session, planning)).await?;
    uncompared::check(session, planning);
    launches::check(config, planning);
    Box::pin(references::check(session, planning)).await;
    Box::pin(serving::check(session, config, planning)).await?;
    Box::pin(capacity::check(session, config, planning)).await?;
    Box::pin(demand::check(session, config, planning)).await?;
    Box::pin(audit::check(session, config, planning)).await
}
