//! What the stages of going to sleep and of waking share.

use eksup_engine::{Action, Address, Change, Graph, Kind, Outcome, Plan};
use eksup_model::stack::Finding;

use crate::base::error::Error;
use crate::run::apply::Applier;

/// Runs a plan of one step.
pub async fn execute<K: Kind>(applier: &mut Applier<'_>, key: &str, step: K) -> Outcome {
    let mut plan = Plan::default();
    (plan.changes).push(Change::new(Address::new(K::NAME, key), Action::Update));
    plan.finish_with(key, step);
    Box::pin(applier.execute(&Graph::default(), &plan)).await
}

pub fn followed_by(error: Error, message: &str, hint: &str) -> Error {
    match error {
        Error::Stopped => error,
        _ => Error::Problems([error.findings(), vec![Finding::new(message, hint)]].concat()),
    }
}
