//! Who changed a drifted resource, in lines for under it.

use eksup_engine::Address;
use eksup_model::attribution::{Author, Edit};
use serde_json::Value;

use super::document::PlanDocument;
use crate::base::console::inert;

pub fn lines(document: &PlanDocument, address: &Address) -> Vec<String> {
    let mut all = document.attribution.iter().flatten();
    let Some(found) = all.find(|one| one.address == *address) else {
        return Vec::new();
    };
    // The fields are named only where the answers differ.
    let has_several = found.changed_by.len() + found.unexplained.len() > 1;
    let about = |fields: &[String]| match has_several {
        true => format!(" ({})", fields.join(", ")),
        false => String::new(),
    };
    let authors =
        (found.changed_by.iter()).map(|one| format!("who{}: {}", about(&one.fields), author(one)));
    let gaps = (found.unexplained.iter())
        .map(|one| format!("who{}: unknown: {}", about(&one.fields), one.reason));
    let edits = found.accept.iter().map(edit);
    (authors.chain(gaps).chain(edits).map(|line| inert(&line))).collect()
}

fn author(author: &Author) -> String {
    let who = author.who.as_deref().unwrap_or("someone");
    let when = author.when.map(|time| format!(" at {time:.0}"));
    let call = author.call.as_ref().map(|call| format!(" ({call})"));
    let [when, call] = [when, call].map(Option::unwrap_or_default);
    format!("{who}{when}, with {}{call}", author.tool)
}

fn edit(Edit { key, value }: &Edit) -> String {
    match value {
        Value::Null => format!("to accept it: remove {key} from the file"),
        _ => format!("to accept it: set {key} to {value} in the file"),
    }
}
