//! Who made each change that `drift` finds, and the edit to the file that would accept it.

mod acceptance;
mod calls;
mod event;
mod questions;
mod search;
#[cfg(test)]
mod tests;

use eksup_engine::Address;
use jiff::Timestamp;
use serde::Serialize;

pub use acceptance::{Edit, edit_for_alert, edits_for};
pub use event::{APP_NAME, Event};
pub use questions::{Asker, Question};
pub use search::{Lookup, Search};

/// All that is known of how one resource came to drift. Its JSON form is a contract.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Attribution {
    pub address: Address,
    pub changed_by: Vec<Author>,
    /// The rest of the drift, which nobody can be named for.
    pub unexplained: Vec<Gap>,
    pub accept: Vec<Edit>,
}

/// One write that explains some fields.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Author {
    /// Empty if the write made or deleted the resource.
    pub fields: Vec<String>,
    /// An ARN or a service. Kubernetes records only the tool.
    pub who: Option<String>,
    /// Kubernetes leaves it out for `kubectl scale`.
    pub when: Option<Timestamp>,
    pub tool: String,
    /// The IAM action, for a write to AWS.
    pub call: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Gap {
    pub fields: Vec<String>,
    pub reason: String,
}

impl Attribution {
    pub fn new(address: Address) -> Self {
        Self {
            address,
            changed_by: Vec::new(),
            unexplained: Vec::new(),
            accept: Vec::new(),
        }
    }

    /// Adds the answer for a field, or for the resource's existence. Like answers are told once.
    pub fn add(&mut self, field: Option<&str>, answer: Result<Author, String>) {
        let field = field.map(str::to_owned);
        match answer {
            Ok(mut author) => {
                let is_same = |one: &&mut Author| {
                    (&one.who, one.when, &one.tool, &one.call)
                        == (&author.who, author.when, &author.tool, &author.call)
                };
                if let Some(known) = self.changed_by.iter_mut().find(is_same) {
                    known.fields.extend(field);
                } else {
                    author.fields.extend(field);
                    self.changed_by.push(author);
                }
            }
            Err(reason) => match self.unexplained.iter_mut().find(|one| one.reason == reason) {
                Some(known) => known.fields.extend(field),
                None => self.unexplained.push(Gap {
                    fields: Vec::from_iter(field),
                    reason,
                }),
            },
        }
    }
}
