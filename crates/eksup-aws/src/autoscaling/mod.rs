mod describe;
mod group;
mod launch;
mod members;
mod roll;
mod schedule;
mod settings;
mod sleep;

use eksup_engine::{Class, Result};

use crate::error::OrFault;

pub(crate) use describe::{has_failed, in_service, subnets_of, tags_of};

/// Auto Scaling has this one code for nearly every refusal.
const REFUSED: &str = "ValidationError";
/// Something that the group is doing must end first.
const BUSY: &[&str] = &[
    "ResourceInUse",
    "ScalingActivityInProgress",
    "InstanceRefreshInProgress",
];

/// `None` if the group, or what was asked of it, does not exist.
fn unless_gone<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(fault) if fault.has_code(&[REFUSED]) && says_gone(&fault.message) => Ok(None),
        other => other.map(Some),
    }
}

/// Retries while a group that was just made, or its template or profile, is not visible.
fn lagging<T>(reply: impl OrFault<T>) -> Result<T> {
    reply.or_fault().map_err(|fault| {
        let is_unseen =
            says_gone(&fault.message) || fault.message.contains("Invalid IAM Instance Profile");
        if fault.has_code(&[REFUSED]) && is_unseen {
            fault.with_class(Class::Lagging)
        } else if fault.has_code(BUSY) {
            fault.with_class(Class::Blocked)
        } else {
            fault
        }
    })
}

fn says_gone(message: &str) -> bool {
    let message = message.to_ascii_lowercase();
    [
        "not found",
        "does not exist",
        "no lifecycle hook found",
        "no warm pool found",
    ]
    .iter()
    .any(|text| message.contains(text))
}
