//! Makes a draft as short as a person would write it. The loader judges each step, so that no
//! default is known in two places.

use serde_json::Value;

use super::{Draft, child, children, meaning, remove, variables};
use crate::error::loose;
use crate::shape::{Kind, ROOT, Section, Shape};
use crate::{Config, ConfigError, Object};

/// Each step loads the whole file, so a huge one keeps some defaults rather than take minutes.
const MAX_BYTES_LOADED: usize = 8 << 20;
/// What a reader looks for in each group, even if all groups agree.
const NEVER_SHARED: [&str; 4] = ["min", "desired", "max", "launchTemplate"];

pub(super) fn tidy(draft: &Draft) -> Result<Value, Vec<ConfigError>> {
    let config = ordered(&draft.config);
    let meaning = meaning::of(&config, &draft.variables);
    let Some(meant) = meaning.config.filter(|_| meaning.errors.is_empty()) else {
        return Err(meaning.errors);
    };
    let mut editor = Editor {
        draft,
        meant,
        config,
        loaded: 0,
    };
    editor.prune(&mut Vec::new(), &ROOT);
    editor.share_node_settings();
    editor.attempt(editor.shortened(&editor.config, &ROOT));
    Ok(editor.config)
}

/// With each section's keys in the reference's order and its spelling, and without those that are null.
pub(super) fn ordered(config: &Value) -> Value {
    fn walk(value: &Value, shape: &Shape) -> Value {
        let inner = |(key, value): (&String, &Value)| {
            let shape = shape.child(key);
            let value = shape.map_or_else(|| value.clone(), |shape| walk(value, shape));
            (key.clone(), value)
        };
        match (&shape.kind, value) {
            (Kind::Section(section), Value::Object(map)) => {
                let mut entries: Vec<_> = map.iter().filter(|(_, one)| !one.is_null()).collect();
                entries
                    .sort_by_key(|(key, _)| section.fields.iter().position(|one| one.0 == **key));
                Value::Object(entries.into_iter().map(inner).collect())
            }
            (Kind::Map { .. }, Value::Object(map)) => {
                Value::Object(map.iter().map(inner).collect())
            }
            (Kind::List { item, .. }, Value::Array(items)) => {
                items.iter().map(|one| walk(one, item)).collect()
            }
            (Kind::Choice(words), Value::String(text)) => {
                let word = words.iter().find(|word| loose(word) == loose(text));
                word.unwrap_or(text).as_str().into()
            }
            _ => value.clone(),
        }
    }
    walk(config, &ROOT)
}

struct Editor<'a> {
    draft: &'a Draft,
    meant: Config,
    config: Value,
    loaded: usize,
}

impl Editor<'_> {
    /// Takes `edited` if it means the same.
    fn attempt(&mut self, edited: Value) -> bool {
        let meaning = meaning::of(&edited, &self.draft.variables);
        self.loaded += meaning.cost;
        let is_same = meaning.errors.is_empty() && meaning.config.as_ref() == Some(&self.meant);
        if is_same {
            self.config = edited;
        }
        is_same
    }

    fn has_variables(&self, value: &Value) -> bool {
        variables::are_in(value, &self.draft.variables)
    }

    /// Removes each key below `path` that the loader would fill in by itself.
    fn prune(&mut self, path: &mut Vec<String>, shape: &Shape) {
        let here = (path.iter()).try_fold(&self.config, |value, key| child(value, key));
        let here = here.cloned().unwrap_or_default();
        let is_number = |key: &str| {
            (shape.child(key)).is_some_and(|one| matches!(one.kind, Kind::Integer { .. }))
        };
        // The default of one size depends on the others.
        let has_unknown_number =
            (children(&here).iter()).any(|(key, one)| is_number(key) && self.has_variables(one));
        for (key, value) in children(&here) {
            let Some(inner) = shape.child(&key) else {
                continue;
            };
            let is_section = matches!(inner.kind, Kind::Section(_));
            let may_go = match shape.kind {
                Kind::Section(_) => !(has_unknown_number && is_number(&key)),
                Kind::Map { .. } => is_section,
                Kind::List { .. } => false,
                _ => return,
            };
            path.push(key);
            let is_pinned = (self.draft.pinned.iter()).any(|pinned| pinned.starts_with(path));
            let may_go = may_go && !is_pinned && !self.has_variables(value);
            if self.loaded < MAX_BYTES_LOADED && !(may_go && self.attempt_without(path)) {
                self.prune(path, inner);
            }
            path.pop();
        }
    }

    fn attempt_without(&mut self, path: &[String]) -> bool {
        let mut edited = self.config.clone();
        remove(&mut edited, path);
        self.attempt(edited)
    }

    /// Moves to `nodeDefaults` what every node group says.
    fn share_node_settings(&mut self) {
        let groups = self.config["nodeGroups"].as_object().cloned();
        let Some(groups) = groups.filter(|groups| groups.len() > 1) else {
            return;
        };
        for (key, value) in groups.values().take(1).flat_map(children) {
            let is_shared = groups.values().all(|group| group.get(&key) == Some(value));
            if is_shared && !NEVER_SHARED.contains(&key.as_str()) {
                let mut edited = self.config.clone();
                for name in groups.keys() {
                    remove(&mut edited, &["nodeGroups", name, &key]);
                }
                edited["nodeDefaults"][&key] = value.clone();
                self.attempt(ordered(&edited));
            }
        }
    }

    fn shortened(&self, value: &Value, shape: &Shape) -> Value {
        match (&shape.kind, value) {
            (Kind::Section(_), Value::Object(map)) if map.is_empty() && shape.switch => true.into(),
            (Kind::Section(_) | Kind::Map { .. }, Value::Object(map)) => {
                let inner = map.iter().map(|(key, one)| {
                    let short = shape.child(key).map(|inner| self.shortened(one, inner));
                    (key.clone(), short.unwrap_or_else(|| one.clone()))
                });
                let inner: Object = inner.collect();
                match &shape.kind {
                    Kind::Section(section) if !self.has_variables(value) => lone(section, &inner),
                    _ => None,
                }
                .unwrap_or(Value::Object(inner))
            }
            (Kind::List { item, .. }, Value::Array(items)) => {
                items.iter().map(|one| self.shortened(one, item)).collect()
            }
            _ => value.clone(),
        }
    }
}

/// The value of a section's only key, if it may stand for the section.
fn lone(section: &Section, map: &Object) -> Option<Value> {
    let (key, value) = map.iter().next().filter(|_| map.len() == 1)?;
    let short = match value {
        Value::Array(_) => section.list.as_ref(),
        Value::Object(_) => None,
        _ => section.boolean.as_ref().or(section.scalar.as_ref()),
    };
    (short == Some(key)).then(|| value.clone())
}
