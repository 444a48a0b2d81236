//! The variables that a draft keeps, and text that only looks like one.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::Variables;

/// The name and the length of the `${NAME}` or `${NAME:-default}` that `text` starts with.
pub(super) fn leading(text: &str) -> Option<(&str, usize)> {
    let (inside, _) = text.strip_prefix("${")?.split_once('}')?;
    let name = inside.split_once(":-").map_or(inside, |(name, _)| name);
    let is_name = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    (is_name && !name.is_empty() && !inside.contains("${")).then_some((name, inside.len() + 3))
}

/// The names of all that look like variables in `text`.
pub(super) fn names(text: &str) -> impl Iterator<Item = &str> {
    (text.match_indices("${")).filter_map(|(at, _)| leading(&text[at..]).map(|(name, _)| name))
}

/// Whether a value, or one below it, has one of the variables `kept`.
pub(super) fn are_in(value: &Value, kept: &BTreeSet<String>) -> bool {
    match value {
        Value::String(text) => names(text).any(|name| kept.contains(name)),
        Value::Array(items) => items.iter().any(|item| are_in(item, kept)),
        Value::Object(map) => map.values().any(|item| are_in(item, kept)),
        _ => false,
    }
}

/// What to write so that the loader expands the variables `kept`, and nothing else.
pub(super) fn escaped(text: &str, kept: &BTreeSet<String>) -> String {
    let unset = BTreeMap::new();
    if (Variables::new(&unset, "").expand(text)).is_ok_and(|(read, _)| read == text) {
        return text.to_owned();
    }
    let (mut written, mut rest) = (String::new(), text);
    while let Some(at) = rest.find('$') {
        let variable = leading(&rest[at..]).filter(|(name, _)| kept.contains(*name));
        let (taken, after) = rest.split_at(at + variable.map_or(1, |(_, length)| length));
        written.push_str(taken);
        if variable.is_none() && after.starts_with(['$', '{']) {
            written.push('$');
        }
        rest = after;
    }
    written + rest
}
