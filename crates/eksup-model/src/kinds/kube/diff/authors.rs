//! Which field manager set a field that a comparison names.

use eksup_engine::FieldChange;
use serde_json::Value;

use super::place::label;
use crate::attribution::Author;
use crate::kinds::kube::{Json, Object, managed_fields, marks};

impl Object {
    /// Of a live object. The error says why nobody can be named.
    pub fn author_of(&self, field: &FieldChange) -> Result<Author, String> {
        let entries = managed_fields::entries(&self.manifest).iter();
        let mut owners: Vec<_> = entries
            .filter(|entry| claims(&entry["fieldsV1"], "", &field.path))
            .collect();
        let was_applied = !owners.is_empty();
        owners.retain(|entry| !entry["manager"].text().starts_with(marks::FIELD_MANAGER));
        // An entry without a time is of a subresource, which only a later write can have taken.
        let latest = (owners.into_iter())
            .max_by_key(|entry| (entry["time"].is_null(), entry["time"].text()));
        match latest {
            Some(entry) => Ok(Author {
                fields: Vec::new(),
                who: None,
                when: entry["time"].text().parse().ok(),
                tool: match entry["subresource"].as_str() {
                    Some(subresource) => format!("{} ({subresource})", entry["manager"].text()),
                    None => entry["manager"].text().to_owned(),
                },
                call: None,
            }),
            None if was_applied => Err(
                "it is as eksup last applied it, so the file or what it refers to has changed"
                    .to_owned(),
            ),
            None => Err(
                "it is new in the file, or was removed, which only Kubernetes's audit log records"
                    .to_owned(),
            ),
        }
    }
}

/// Whether a field set, which lies at `at`, holds the field at `path`, a part of it, or a whole
/// that it is a part of.
fn claims(set: &Value, at: &str, path: &str) -> bool {
    let is_in = |inner: &str, outer: &str| {
        (inner.strip_prefix(outer))
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
    };
    set.entries().any(|(member, inner)| {
        let own = match member.split_once(':') {
            Some(("f", name)) if at.is_empty() => name.to_owned(),
            Some(("f", name)) => format!("{at}.{name}"),
            Some(("k", keys)) => {
                let keys = serde_json::from_str(keys).unwrap_or_default();
                format!("{at}[{}]", label(&keys, &keys))
            }
            _ => return false,
        };
        let is_whole = inner.entries().next().is_none();
        is_in(&own, path) || (is_in(path, &own) && (is_whole || claims(inner, &own, path)))
    })
}
