//! Writing a config file from another description of a cluster.
//!
//! An importer fills a [`Draft`] with all that it knows, in the keys' long forms and in any order.
//! [`Draft::finish`] then leaves out the defaults, and writes a file that is known to load.

pub mod eksctl;
mod emit;
mod meaning;
mod tidy;
mod variables;

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;

use crate::tree::below;
use crate::{ConfigError, Object};

/// Something that a reader of the imported file must know.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Note {
    /// What it is about, in the source's own words, such as `nodeGroups[0].ssh`.
    pub key: String,
    pub reason: String,
}

/// A config that is being written. Each of its strings is plain text, which is escaped as needed.
#[derive(Debug, Clone)]
pub struct Draft {
    config: Value,
    heading: Vec<String>,
    left_out: Vec<Note>,
    remarks: Vec<Note>,
    /// The paths that are written even if they hold a default.
    pinned: Vec<Vec<String>>,
    /// The names whose `${NAME}` is a variable, and not text.
    variables: BTreeSet<String>,
}

/// A finished file.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Imported {
    /// The YAML, with the notes as comments.
    pub config: String,
    /// What was not carried over.
    pub left_out: Vec<Note>,
    /// What was carried over, but works in another way.
    pub remarks: Vec<Note>,
}

impl Draft {
    /// For the environment `name`. See [`environment_name`].
    pub fn new(name: &str) -> Self {
        Self {
            config: serde_json::json!({"version": 1, "name": name}),
            heading: Vec::new(),
            left_out: Vec::new(),
            remarks: Vec::new(),
            pinned: Vec::new(),
            variables: BTreeSet::new(),
        }
    }

    /// Sets a key, and makes the maps above it. Null sets nothing, so an `Option` may be passed.
    /// Nulls inside `value` are dropped too, except in free-form settings.
    pub fn set(&mut self, path: &[&str], value: impl Into<Value>) {
        let value = value.into();
        if !value.is_null() {
            *slot(&mut self.config, path) = value;
        }
    }

    /// Adds an item to a list that does not hold it yet.
    pub fn push(&mut self, path: &[&str], item: impl Into<Value>) {
        match (slot(&mut self.config, path), item.into()) {
            (Value::Array(items), item) if items.contains(&item) => {}
            (Value::Array(items), item) => items.push(item),
            (other, item) => *other = vec![item].into(),
        }
    }

    pub fn get(&self, path: &[impl AsRef<str>]) -> Option<&Value> {
        (path.iter()).try_fold(&self.config, |value, key| child(value, key.as_ref()))
    }

    pub fn remove(&mut self, path: &[impl AsRef<str>]) -> Option<Value> {
        remove(&mut self.config, path)
    }

    /// Has a key written even if it holds the default.
    pub fn pin(&mut self, path: &[&str]) {
        self.pinned
            .push(path.iter().map(|&key| key.to_owned()).collect());
    }

    /// Adds a sentence to the comment at the top of the file.
    pub fn heading(&mut self, text: impl Into<String>) {
        self.heading.push(text.into());
    }

    /// Says that something of the source is not carried over.
    pub fn note(&mut self, key: impl Into<String>, reason: impl Into<String>) {
        add_note(&mut self.left_out, key.into(), reason.into());
    }

    /// Says that something is carried over, but works in another way.
    pub fn remark(&mut self, key: impl Into<String>, reason: impl Into<String>) {
        add_note(&mut self.remarks, key.into(), reason.into());
    }

    /// Lets `${NAME}` and `${NAME:-default}` stay variables wherever a value holds them.
    pub fn keep_variable(&mut self, name: &str) {
        self.variables.insert(name.to_owned());
    }

    /// What `eksup validate` would refuse. A value with a variable is taken to be right.
    pub fn errors(&self) -> Vec<ConfigError> {
        meaning::of(&tidy::ordered(&self.config), &self.variables).errors
    }

    /// The keys of an error's dotted path, as far as the draft holds them. Keys may have dots.
    pub fn keys_of(&self, path: &str) -> Vec<String> {
        let (mut keys, mut value, mut rest) = (Vec::new(), &self.config, path);
        while let Some((key, inner, after)) = (children(value).into_iter())
            .filter_map(|(key, inner)| below(rest, &key).map(|after| (key, inner, after)))
            .min_by_key(|(.., after)| after.len())
        {
            keys.push(key);
            (value, rest) = (inner, after);
        }
        keys
    }

    /// The shortest file that means the same, or why the draft does not load.
    pub fn finish(self) -> Result<Imported, Vec<ConfigError>> {
        let config = tidy::tidy(&self)?;
        Ok(Imported {
            config: emit::comments(&self) + &emit::document(&config, &self.variables),
            left_out: self.left_out,
            remarks: self.remarks,
        })
    }
}

/// The nearest valid name of an environment. If it differs, `cluster.name` holds the cluster's own.
pub fn environment_name(cluster: &str) -> String {
    let plain = (cluster.to_ascii_lowercase()).replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let short: String = plain.trim_matches('-').chars().take(63).collect();
    match short.trim_end_matches('-') {
        "" => "imported".to_owned(),
        name => name.to_owned(),
    }
}

fn add_note(notes: &mut Vec<Note>, key: String, reason: String) {
    let note = Note { key, reason };
    if !notes.contains(&note) {
        notes.push(note);
    }
}

fn slot<'a>(root: &'a mut Value, path: &[&str]) -> &'a mut Value {
    path.iter().fold(root, |value, &key| {
        if !value.is_object() {
            *value = Object::new().into();
        }
        &mut value[key]
    })
}

fn child<'a>(value: &'a Value, key: &str) -> Option<&'a Value> {
    match value {
        Value::Array(items) => items.get(key.parse::<usize>().ok()?),
        _ => value.get(key),
    }
}

/// A map's entries, or a list's items under their positions.
fn children(value: &Value) -> Vec<(String, &Value)> {
    match value {
        Value::Array(items) => (items.iter().enumerate())
            .map(|(at, item)| (at.to_string(), item))
            .collect(),
        Value::Object(map) => map.iter().map(|(key, one)| (key.clone(), one)).collect(),
        _ => Vec::new(),
    }
}

fn remove(root: &mut Value, path: &[impl AsRef<str>]) -> Option<Value> {
    let (last, above) = path.split_last()?;
    let parent = above.iter().try_fold(root, |value, key| match value {
        Value::Array(items) => items.get_mut(key.as_ref().parse::<usize>().ok()?),
        other => other.get_mut(key.as_ref()),
    })?;
    match parent {
        Value::Array(items) => {
            let at = last.as_ref().parse::<usize>().ok()?;
            (at < items.len()).then(|| items.remove(at))
        }
        other => other.as_object_mut()?.shift_remove(last.as_ref()),
    }
}
