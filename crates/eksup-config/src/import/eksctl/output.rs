//! The draft, and which key of the eksctl file each of its values came from.

use std::collections::BTreeMap;

use serde_json::Value;

use super::field::Field;
use crate::error::Problem;
use crate::import::{Draft, variables};
use crate::tree::Origin;

/// A key of the draft.
#[derive(Clone, Default)]
pub(super) struct Key(Vec<String>);

impl Key {
    /// Follows dotted keys.
    pub fn at(&self, keys: &'static str) -> Self {
        keys.split('.')
            .fold(self.clone(), |key, one| key.named(one))
    }

    /// Follows one key, which may hold dots.
    pub fn named(&self, name: &str) -> Self {
        Self([&self.0[..], &[name.to_owned()]].concat())
    }

    fn parts(&self) -> Vec<&str> {
        self.0.iter().map(String::as_str).collect()
    }
}

pub(super) fn key(keys: &'static str) -> Key {
    Key::default().at(keys)
}

pub(super) struct Output {
    pub draft: Draft,
    /// What makes the conversion fail.
    pub problems: Vec<Problem>,
    sources: BTreeMap<Vec<String>, (String, Origin)>,
}

impl Output {
    pub fn new() -> Self {
        Self {
            draft: Draft::new(""),
            problems: Vec::new(),
            sources: BTreeMap::new(),
        }
    }

    pub fn get(&self, to: &Key) -> Option<&Value> {
        self.draft.get(&to.0)
    }

    pub fn has(&self, to: &Key) -> bool {
        self.get(to).is_some()
    }

    pub fn remove(&mut self, to: &Key) {
        self.draft.remove(&to.0);
    }

    /// Writes a value that no key of the file holds, such as a default of eksctl.
    pub fn set(&mut self, to: &Key, value: impl Into<Value>) {
        self.draft.set(&to.parts(), value);
    }

    pub fn pin(&mut self, to: &Key) {
        self.draft.pin(&to.parts());
    }

    pub fn push(&mut self, to: &Key, item: impl Into<Value>) {
        self.draft.push(&to.parts(), item);
    }

    /// Records that all at and below `to` comes from `from`.
    pub fn trace(&mut self, from: &Field<'_>, to: &Key) {
        if from.is_given() {
            let source = (from.path.clone(), from.origin.clone());
            self.sources.insert(to.0.clone(), source);
        }
    }

    pub fn put(&mut self, from: &Field<'_>, to: &Key, value: impl Into<Value>) {
        self.trace(from, to);
        self.set(to, value);
    }

    /// Carries over a single value that means the same in both files.
    pub fn copy(&mut self, from: &Field<'_>, to: &Key) {
        self.put(from, to, from.value());
    }

    /// The same for several keys of one map.
    pub fn copy_all(&mut self, from: &Field<'_>, to: &Key, pairs: &[(&'static str, &'static str)]) {
        for (theirs, ours) in pairs {
            self.copy(&from.at(theirs), &to.at(ours));
        }
    }

    pub fn copy_list(&mut self, from: &Field<'_>, to: &Key) {
        self.trace(from, to);
        for item in from.texts() {
            self.push(to, item);
        }
    }

    /// Carries over a map of texts, such as tags.
    pub fn copy_map(&mut self, from: &Field<'_>, to: &Key) {
        self.trace(from, to);
        for (name, value) in from.entries() {
            match name.contains('$') {
                true => self.leave(&value, "eksup expands variables in values, and not in keys"),
                false => self.put(&value, &to.named(name), value.as_texts()),
            }
        }
    }

    /// Says that a key is not carried over, if the file has it.
    pub fn leave(&mut self, from: &Field<'_>, reason: impl Into<String>) {
        from.take();
        if from.is_given() {
            self.draft.note(&from.path, reason);
        }
    }

    pub fn remark(&mut self, from: &Field<'_>, reason: impl Into<String>) {
        self.draft.remark(&from.path, reason);
    }

    pub fn fail(&mut self, from: &Field<'_>, message: &str, hint: impl Into<String>) {
        from.take();
        (self.problems).push(Problem::new(from.origin, &from.path, message, hint));
    }

    /// A switch that restricts something. If it cannot be read, it is on.
    pub fn restriction(&mut self, from: &Field<'_>) -> bool {
        from.flag().unwrap_or_else(|| {
            self.leave(
                from,
                "it is neither true nor false, so it is taken to be true, which is safer",
            );
            from.is_given()
        })
    }

    /// The key of the file that the draft's `keys` came from, or else the nearest above it.
    pub fn source_of(&self, keys: &[String]) -> (String, Origin) {
        let mut above = (1..=keys.len()).rev().map(|count| &keys[..count]);
        let source = above.find_map(|keys| self.sources.get(keys)).cloned();
        source.unwrap_or_else(|| (keys.join("."), Origin::Nowhere))
    }

    /// A name that the map `within` does not hold yet. A key cannot have variables.
    pub fn free_name(&self, within: &Key, wanted: &str) -> String {
        let plain = map_text(wanted, |text| text.to_owned(), |_| String::new());
        let plain = plain.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-");
        let words: Vec<_> = plain.split('-').filter(|word| !word.is_empty()).collect();
        let base = match plain == wanted && !wanted.starts_with('-') {
            true => plain.clone(),
            false => words.join("-"),
        };
        let base = if base.is_empty() { "main" } else { &base };
        let numbered = (2..).map(|number| format!("{base}-{number}"));
        let mut names = [base.to_owned()].into_iter().chain(numbered);
        (names.find(|name| !self.has(&within.named(name)))).unwrap_or_default()
    }

    /// Adds an entry to `within` for an item of a list that has a `name`.
    pub fn entry(&mut self, item: &Field<'_>, within: &Key) -> Key {
        let name = item.at("name");
        name.take();
        let wanted = name.peek().unwrap_or_default();
        let free = self.free_name(within, wanted);
        if free != wanted {
            let why = match name.has_variables() {
                true => "a key cannot hold a variable",
                false => "it needs a valid name of its own",
            };
            self.remark(&name, format!("it is called `{free}`, because {why}"));
        }
        let to = within.named(&free);
        self.put(item, &to, crate::Object::new());
        to
    }
}

/// Rewrites the variables of `text` with `variable`, and what is between them with `literal`.
pub(super) fn map_text(
    text: &str,
    literal: impl Fn(&str) -> String,
    variable: impl Fn(&str) -> String,
) -> String {
    let (mut mapped, mut done) = (String::new(), 0);
    for (at, _) in text.match_indices("${") {
        if let Some((_, length)) = variables::leading(&text[at..]).filter(|_| at >= done) {
            mapped += &(literal(&text[done..at]) + &variable(&text[at..at + length]));
            done = at + length;
        }
    }
    mapped + &literal(&text[done..])
}
