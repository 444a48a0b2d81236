//! The sleep that an environment is in: its own, or that of the cluster's owner.

use eksup_aws::Aws;
use eksup_engine::unless_denied;
use eksup_model::record::Record;
use eksup_model::sleep::Sleep;
use eksup_model::stack::Finding;

use crate::base::error::Result;
use crate::run::session::Session;

/// `record` is the environment's own.
pub async fn sleep_of(session: &Session, record: Option<&Record>) -> Result<Option<Sleep>> {
    match sleeper(session) {
        own if own == session.env().name => Ok(record.and_then(|record| record.sleep.clone())),
        owner => recorded(&session.aws.environment(owner)).await,
    }
}

/// The environment that would have put the cluster to sleep.
pub fn sleeper(session: &Session) -> &str {
    (session.cluster.owner.as_ref()).unwrap_or(&session.env().name)
}

/// Of an environment whose record the caller may be unable to read, and need not.
pub async fn recorded(aws: &Aws) -> Result<Option<Sleep>> {
    let stored = unless_denied(aws.stored_record().await, drop)?;
    Ok(stored.and_then(|stored| stored.record().ok()??.sleep))
}

/// The refusal of what needs a pod to run, or a controller to answer.
pub fn refusal(session: &Session) -> Finding {
    let name = &session.env().name;
    match &session.host {
        _ if session.cluster.is_existing() => Finding::new(
            format!(
                "{name} runs on the cluster of {}, which is asleep",
                sleeper(session)
            ),
            format!(
                "run `eksup wake --name {}` first, with its own file or none",
                sleeper(session)
            ),
        ),
        Some(host) => Finding::new(
            format!("{name} is a preview on {host}, which is asleep"),
            format!("run `eksup wake --name {host}` first, with its own file or none"),
        ),
        None => Finding::new(format!("{name} is asleep"), "run `eksup wake` first"),
    }
}
