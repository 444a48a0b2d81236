//! What several JSON outputs hold, so that it looks the same in each. These are a contract.

use eksup_aws::LockHolder;
use eksup_model::record::{Record, State};
use eksup_model::sleep::Sleep;
use eksup_model::stack::AppAddress;
use serde_json::{Value, json};

/// `sleep` is the environment's own, or its host's.
pub fn state(record: Option<&Record>, sleep: Option<&Sleep>) -> &'static str {
    match (record.map(|record| record.state), sleep) {
        _ if record.is_some_and(|record| record.forgetting.is_some()) => "forgetting",
        (Some(State::Deleting), _) => "deleting",
        (_, Some(sleep)) => sleep.phase.word(),
        (Some(State::Incomplete), None) => "incomplete",
        (Some(State::Ready), None) => "ready",
        (None, None) => "unrecorded",
    }
}

/// Not the stored lock itself, which has a format version of its own.
pub fn holder(holder: &LockHolder) -> Value {
    json!({
        "runId": holder.run_id,
        "command": holder.command,
        "caller": holder.caller,
        "hostname": holder.host,
        "pid": holder.pid,
        "job": holder.job,
        "since": holder.since,
        "leaseSeconds": holder.lease_seconds,
    })
}

pub fn apps(apps: &[AppAddress]) -> Value {
    let each = apps.iter().map(|app| {
        json!({
            "name": app.app,
            "url": app.url(),
            "host": app.host,
            "path": app.path,
            "https": app.https,
            "loadBalancer": Some(&app.load_balancer).filter(|name| !name.is_empty()),
        })
    });
    each.collect()
}
