//! Waiting for an EKS update. Only its id tells how it went: the status of what it changes turns
//! late, and returns to active after a failure too.

use aws_sdk_eks::types::{Update, UpdateStatus};
use eksup_engine::{Fault, Result, Step};

use super::NOT_FOUND;
use crate::Aws;
use crate::error::OrFault;
use crate::values::returned;

/// What an update changes.
#[derive(Clone, Copy)]
pub(crate) enum UpdateTarget<'a> {
    Cluster,
    NodeGroup(&'a str),
    Addon(&'a str),
}

impl Aws {
    /// Waits until the update that a call returned has ended. `what` names it, as in "the upgrade".
    pub(crate) async fn await_update(
        &self,
        update: Option<Update>,
        target: UpdateTarget<'_>,
        what: &str,
        step: &Step,
    ) -> Result<()> {
        let mut update = returned(update)?;
        let request = self
            .eks()
            .describe_update()
            .name(self.cluster())
            .set_update_id(update.id.clone());
        let request = match target {
            UpdateTarget::Cluster => request,
            UpdateTarget::NodeGroup(name) => request.nodegroup_name(name),
            UpdateTarget::Addon(name) => request.addon_name(name),
        };
        loop {
            match update.status() {
                Some(UpdateStatus::Successful) => return Ok(()),
                Some(UpdateStatus::Failed | UpdateStatus::Cancelled) => {
                    return Err(failure(&update, what));
                }
                _ => step.wait(what).await?,
            }
            let describe = || async { request.clone().send().await.lagging_on(NOT_FOUND) };
            update = step.retry(describe).await?.update.unwrap_or(update);
        }
    }
}

fn failure(update: &Update, what: &str) -> Fault {
    let causes = update.errors().iter().map(|error| {
        let code = error.error_code().map_or("Unknown", |code| code.as_str());
        format!("{code}: {}", error.error_message().unwrap_or_default())
    });
    let causes = causes.collect::<Vec<_>>().join("; ");
    let message = if causes.is_empty() {
        format!("{what} did not finish, and EKS gives no reason")
    } else {
        format!("{what} failed: {causes}")
    };
    let mut fault = Fault::fatal(message).with_hint("fix the cause and run `eksup up` again");
    let code = update.errors().first().and_then(|error| error.error_code());
    fault.code = code.map(|code| code.as_str().to_owned());
    fault
}
