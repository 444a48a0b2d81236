//! A draft as YAML, in which text stays text for every reader of YAML.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Draft, Note, variables};
use crate::shape::{ROOT, Shape};
use crate::starter::RESERVED;

const WIDTH: usize = 100;

pub(super) fn comments(draft: &Draft) -> String {
    let heading = draft.heading.iter().map(|line| wrapped(line, "# ", "# "));
    let list = |title: &str, notes: &[Note]| {
        let line = |note: &Note| wrapped(&format!("{}: {}", note.key, note.reason), "# - ", "#   ");
        let lines: String = notes.iter().map(line).collect();
        (!lines.is_empty()).then(|| format!("# {title}\n{lines}"))
    };
    let parts = [
        Some(heading.collect::<String>()).filter(|text| !text.is_empty()),
        list("Not carried over:", &draft.left_out),
        list("Works differently:", &draft.remarks),
    ];
    Vec::from_iter(parts.into_iter().flatten()).join("#\n")
}

/// Comment lines, out of which no character of `text` can break.
fn wrapped(text: &str, first: &str, later: &str) -> String {
    let mut lines: Vec<String> = Vec::new();
    let words = text.split(|c| c == ' ' || is_unprintable(c));
    for word in words.filter(|word| !word.is_empty()) {
        match lines.last_mut() {
            Some(line) if line.len() + word.len() < WIDTH => *line += &format!(" {word}"),
            Some(_) => lines.push(format!("{later}{word}")),
            None => lines.push(format!("{first}{word}")),
        }
    }
    lines.into_iter().map(|line| line + "\n").collect()
}

/// `kept` names the variables that the loader is to expand.
pub(super) fn document(config: &Value, kept: &BTreeSet<String>) -> String {
    let (mut text, mut was_block) = (String::new(), false);
    for (key, value) in config.as_object().into_iter().flatten() {
        let written = as_written(value, ROOT.child(key), kept);
        let entry = format!("{}:{}", scalar(key), after_mark(&written, 2));
        let is_block = entry.lines().count() > 1;
        if (is_block || was_block) && !text.is_empty() {
            text.push('\n');
        }
        text.push_str(&entry);
        was_block = is_block;
    }
    text
}

fn as_written(value: &Value, shape: Option<&Shape>, kept: &BTreeSet<String>) -> Value {
    let inner = |key: &str, one| as_written(one, shape.and_then(|shape| shape.child(key)), kept);
    match value {
        _ if shape.is_some_and(|shape| shape.verbatim) => value.clone(),
        Value::String(text) => variables::escaped(text, kept).into(),
        Value::Array(items) => items.iter().map(|item| inner("", item)).collect(),
        Value::Object(map) => (map.iter())
            .map(|(key, item)| (key.clone(), inner(key, item)))
            .collect(),
        _ => value.clone(),
    }
}

/// What follows a key's `:` or an item's `-`, with its lines below indented by `depth`.
fn after_mark(value: &Value, depth: usize) -> String {
    let indent = " ".repeat(depth);
    match value {
        Value::String(text) if suits_block(text) => {
            let lines = text.lines().map(|line| match line {
                "" => "\n".to_owned(),
                _ => format!("{indent}{line}\n"),
            });
            let strip = if text.ends_with('\n') { "" } else { "-" };
            format!(" |{strip}\n{}", lines.collect::<String>())
        }
        Value::Object(map) if !map.is_empty() => {
            let entries = (map.iter()).map(|(key, one)| {
                format!("{indent}{}:{}", scalar(key), after_mark(one, depth + 2))
            });
            format!("\n{}", entries.collect::<String>())
        }
        Value::Array(items) if !suits_line(items, depth) => {
            let item = |one| {
                format!(
                    "{indent}- {}",
                    after_mark(one, depth + 2).trim_ascii_start()
                )
            };
            format!("\n{}", items.iter().map(item).collect::<String>())
        }
        _ => format!(" {}\n", inline(value)),
    }
}

fn suits_line(items: &[Value], depth: usize) -> bool {
    let is_simple = |item: &Value| match item {
        Value::String(text) => !text.contains('\n'),
        other => !other.is_object() && !other.is_array(),
    };
    let width = || items.iter().map(|one| inline(one).len() + 2).sum::<usize>();
    items.is_empty() || (items.iter().all(is_simple) && depth + width() < WIDTH - 20)
}

fn suits_block(text: &str) -> bool {
    let is_padded = |line: &str| !line.is_empty() && line.trim().is_empty();
    text.contains('\n')
        && !text.starts_with(char::is_whitespace)
        && !text.ends_with("\n\n")
        && !text.lines().any(is_padded)
        && !text.contains(|c| c != '\n' && c != '\t' && is_unprintable(c))
}

fn inline(value: &Value) -> String {
    match value {
        Value::String(text) => scalar(text),
        Value::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(inline)).join(", ")),
        other => other.to_string(),
    }
}

fn scalar(text: &str) -> String {
    let is_word = text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/')
        && !RESERVED.contains(&text.to_ascii_lowercase().as_str());
    let is_plain = (is_word || text.parse::<ipnet::Ipv4Net>().is_ok())
        && text.ends_with(|c: char| c.is_ascii_alphanumeric())
        && (text.chars()).all(|c| c.is_ascii_alphanumeric() || "-._/:@".contains(c));
    if is_plain {
        return text.to_owned();
    }
    // JSON leaves some characters as they are that YAML forbids, or takes for the end of a line.
    (Value::from(text).to_string().chars())
        .map(|c| match is_unprintable(c) {
            true => format!("\\u{:04x}", u32::from(c)),
            false => c.to_string(),
        })
        .collect()
}

fn is_unprintable(c: char) -> bool {
    c.is_control()
        || matches!(
            c,
            '\u{2028}'..='\u{202e}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
}
