//! Reading an environment's ids, ARNs and addresses.

use std::collections::BTreeMap;

use eksup_model::stack::Finding;
use serde_json::Value;

use super::context::Context;
use super::target::Target;
use crate::base::error::{Error, Result};
use crate::report::document::Unread;

type Outputs = BTreeMap<String, Value>;

/// All outputs and what could not be read, or only `key`, which needs no more to be readable.
pub async fn read(context: &Context, key: Option<&str>) -> Result<(Outputs, Vec<Finding>)> {
    let target = Target::find(context).await?;
    let (inventory, unread) = target.inventory().await?;
    let mut outputs =
        eksup_model::outputs(target.session.env(), &target.session.cluster, &inventory);
    let absence = target.session.cluster.absence(target.session.env());
    let absence = absence.map(|message| Finding::new(message, "`eksup status` shows what is left"));
    let errors = unread.iter().map(Unread::finding).chain(absence);
    let Some(key) = key else {
        return Ok((outputs, errors.collect()));
    };
    if let Some(output) = outputs.remove_entry(key) {
        return Ok(([output].into(), Vec::new()));
    }
    Error::unless_empty(errors)?;
    let keys = outputs.into_keys().collect::<Vec<_>>().join(", ");
    Err(Error::hinted(
        format!("there is no output {key}"),
        format!("there are: {keys}"),
    ))
}
