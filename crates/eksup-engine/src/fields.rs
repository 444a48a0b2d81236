//! How a kind names its fields, and how two sets of them compare.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Effect, FieldChange, Kind};

/// Stands for a value that is never shown.
pub const REDACTED: &str = "(sensitive)";

/// What was last applied to one resource, where the resource itself cannot say.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LastApplied {
    /// For each [`Fields::shared`] map, the keys that we set.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub keys: BTreeMap<String, BTreeSet<String>>,
    /// For each [`Fields::initial`] field, the value that we last asked for.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub values: BTreeMap<String, Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Mode {
    Exact,
    Optional,
    Set,
    Map,
    Shared,
    Initial,
}

#[derive(Debug)]
pub struct Field {
    path: &'static str,
    value: Value,
    mode: Mode,
    effect: Effect,
    reason: Option<&'static str>,
    headline: bool,
    secret: bool,
    grants: bool,
}

/// A resource's managed fields. A field updates in place unless it says otherwise.
#[derive(Debug, Default)]
pub struct Fields(Vec<Field>);

impl Fields {
    pub fn of<K: Kind>(spec: &K) -> Self {
        let mut fields = Self::default();
        spec.fields(&mut fields);
        fields
    }

    /// A value that must be equal. Objects are reported by the leaves that differ.
    pub fn exact(&mut self, path: &'static str, value: impl Serialize) -> &mut Field {
        self.push(path, value, Mode::Exact)
    }

    /// Like [`Self::exact`], but whatever is wanted as null, at any depth, is the server's choice.
    pub fn optional(&mut self, path: &'static str, value: impl Serialize) -> &mut Field {
        self.push(path, value, Mode::Optional)
    }

    /// A list whose order and repeats mean nothing.
    pub fn set(&mut self, path: &'static str, items: impl Serialize) -> &mut Field {
        let field = self.push(path, items, Mode::Set);
        if let Value::Array(items) = &mut field.value {
            items.iter_mut().for_each(Value::sort_all_objects);
            items.sort_by_cached_key(Value::to_string);
            items.dedup();
        }
        field
    }

    /// A map that is wholly ours. Each entry that differs is a change at `path.key`.
    pub fn map(&mut self, path: &'static str, entries: impl Serialize) -> &mut Field {
        self.push(path, entries, Mode::Map)
    }

    /// A map that others add to, such as tags. Only keys that we set, now or earlier, count.
    pub fn shared(&mut self, path: &'static str, entries: impl Serialize) -> &mut Field {
        self.push(path, entries, Mode::Shared)
    }

    /// A value that others may move, such as an autoscaled size. It differs only once it is edited.
    pub fn initial(&mut self, path: &'static str, value: impl Serialize) -> &mut Field {
        self.push(path, value, Mode::Initial)
    }

    fn push(&mut self, path: &'static str, value: impl Serialize, mode: Mode) -> &mut Field {
        let index = self.0.len();
        self.0.push(Field {
            path,
            value: serde_json::to_value(value).expect("fields are plain data with string keys"),
            mode,
            effect: Effect::Update,
            reason: None,
            headline: false,
            secret: false,
            grants: false,
        });
        &mut self.0[index]
    }

    /// The value of one field, or null.
    pub fn value(&self, path: &str) -> &Value {
        let field = self.0.iter().find(|field| field.path == path);
        field.map_or(&Value::Null, |field| &field.value)
    }

    pub fn paths(&self) -> impl Iterator<Item = &'static str> {
        self.0.iter().map(|field| field.path)
    }

    pub fn diff(&self, live: &Self, last_applied: &LastApplied) -> Vec<FieldChange> {
        let mut changes = Vec::new();
        for field in &self.0 {
            let found = live.0.iter().find(|other| other.path == field.path);
            field.diff(
                found.map_or(&Value::Null, |other| &other.value),
                last_applied,
                &mut changes,
            );
        }
        changes
    }

    pub(crate) fn headline(&self) -> String {
        let shown = self
            .0
            .iter()
            .filter(|field| field.headline && !is_blank(&field.value));
        shown
            .map(Field::headline_text)
            .collect::<Vec<_>>()
            .join(", ")
    }

    /// Every field that has a value, as the changes that create it.
    pub(crate) fn creation(&self) -> Vec<FieldChange> {
        let present = self.0.iter().filter(|field| !is_blank(&field.value));
        present
            .map(|field| FieldChange::new(field.path, Value::Null, field.shown(&field.value)))
            .collect()
    }

    pub(crate) fn last_applied(&self) -> LastApplied {
        let mut last_applied = LastApplied::default();
        for field in &self.0 {
            match (field.mode, &field.value) {
                (Mode::Shared, Value::Object(entries)) if !entries.is_empty() => {
                    last_applied
                        .keys
                        .insert(field.path.to_owned(), entries.keys().cloned().collect());
                }
                (Mode::Initial, value) if !value.is_null() => {
                    last_applied
                        .values
                        .insert(field.path.to_owned(), value.clone());
                }
                _ => {}
            }
        }
        last_applied
    }

    pub(crate) fn mentions(&self, id: &str) -> bool {
        self.0
            .iter()
            .any(|field| field.value.to_string().contains(id))
    }
}

impl Field {
    pub fn replaces(&mut self, reason: &'static str) -> &mut Self {
        (self.effect, self.reason) = (Effect::Replace, Some(reason));
        self
    }

    pub fn refuses(&mut self, reason: &'static str) -> &mut Self {
        (self.effect, self.reason) = (Effect::Refuse, Some(reason));
        self
    }

    /// Shows it on the resource's line in a plan.
    pub fn headline(&mut self) -> &mut Self {
        self.headline = true;
        self
    }

    /// Compares it, but never shows it.
    pub fn secret(&mut self) -> &mut Self {
        self.secret = true;
        self
    }

    /// It grants access, so anything found beyond what is wanted widens that access.
    pub fn grants(&mut self) -> &mut Self {
        self.grants = true;
        self
    }

    fn diff(&self, found: &Value, last_applied: &LastApplied, changes: &mut Vec<FieldChange>) {
        match self.mode {
            Mode::Exact | Mode::Optional | Mode::Set => {
                self.diff_leaves(self.path, found, &self.value, changes);
            }
            Mode::Initial => {
                let edited = last_applied
                    .values
                    .get(self.path)
                    .is_some_and(|last| *last != self.value);
                if edited && !self.value.is_null() {
                    self.diff_leaves(self.path, found, &self.value, changes);
                }
            }
            Mode::Map | Mode::Shared => {
                let mut keys = keys_of(&self.value);
                if self.mode == Mode::Map {
                    keys.extend(keys_of(found));
                } else {
                    keys.extend(
                        last_applied
                            .keys
                            .get(self.path)
                            .into_iter()
                            .flatten()
                            .map(String::as_str),
                    );
                }
                for key in keys.into_iter().filter(|key| found[key] != self.value[key]) {
                    changes.push(self.change(
                        format!("{}.{key}", self.path),
                        &found[key],
                        &self.value[key],
                    ));
                }
            }
        }
    }

    fn diff_leaves(
        &self,
        path: &str,
        found: &Value,
        wanted: &Value,
        changes: &mut Vec<FieldChange>,
    ) {
        let lenient = self.mode == Mode::Optional;
        if found == wanted || (lenient && wanted.is_null()) {
            return;
        }
        if wanted.is_object() && (found.is_object() || lenient) && !self.secret {
            for key in keys_of(wanted).union(&keys_of(found)) {
                self.diff_leaves(&format!("{path}.{key}"), &found[key], &wanted[key], changes);
            }
        } else {
            changes.push(self.change(path.to_owned(), found, wanted));
        }
    }

    fn change(&self, path: String, found: &Value, wanted: &Value) -> FieldChange {
        let surplus = match (found, wanted) {
            (Value::Array(found), Value::Array(wanted)) => {
                found.iter().any(|item| !wanted.contains(item))
            }
            (found, _) => !is_blank(found),
        };
        FieldChange {
            path,
            before: self.shown(found),
            after: self.shown(wanted),
            effect: self.effect,
            reason: self.reason.map(str::to_owned),
            widens_access: self.grants && surplus,
        }
    }

    fn shown(&self, value: &Value) -> Value {
        if self.secret && !value.is_null() {
            REDACTED.into()
        } else {
            value.clone()
        }
    }

    fn headline_text(&self) -> String {
        let plain = |value: &Value| {
            value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned)
        };
        match self.shown(&self.value) {
            Value::Bool(_) => self.path.to_owned(),
            Value::Number(number) => format!("{} {number}", self.path),
            Value::Array(items) => items.iter().map(plain).collect::<Vec<_>>().join(" "),
            other => plain(&other),
        }
    }
}

fn keys_of(value: &Value) -> BTreeSet<&str> {
    value
        .as_object()
        .into_iter()
        .flat_map(|entries| entries.keys().map(String::as_str))
        .collect()
}

fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(entries) => entries.is_empty(),
        _ => false,
    }
}
