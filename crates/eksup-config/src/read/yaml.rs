//! Builds the tree from the parser's events: aliases, merge keys, duplicates and limits.

use std::collections::{HashMap, HashSet};

use granit_parser::{Event, Marker, Parser, ScalarStyle, StrInput, Tag};

use super::MAX_EXPANSION;
use crate::error::{Problem, quote};
use crate::tree::{Data, Entry, Node, Origin};

pub(super) const MAX_DEPTH: usize = 64;
const MAX_ITEMS: usize = 2000;

/// Parses one document. Errors that leave its structure clear go to `problems`.
pub(super) fn parse(text: &str, problems: &mut Vec<Problem>) -> Result<Node, Problem> {
    let mut all = documents(text, problems)?.into_iter();
    match (all.next(), all.next()) {
        (_, Some(second)) => {
            let hint = "keep one environment in a file, and remove the `---` above";
            Err(Problem::new(
                &second.origin,
                "",
                "a second YAML document",
                hint,
            ))
        }
        (first, None) => Ok(first.unwrap_or_default()),
    }
}

/// Parses each document that is not empty.
pub(crate) fn documents(text: &str, problems: &mut Vec<Problem>) -> Result<Vec<Node>, Problem> {
    let mut builder = Builder {
        text,
        parser: Parser::new_from_str(text),
        anchors: HashMap::new(),
        copied: 0,
        problems,
    };
    let mut all = Vec::new();
    while let Some(node) = builder.node(0)? {
        if !matches!(node.data, Data::Null) {
            all.push(node);
        }
    }
    Ok(all)
}

/// Whether unquoted text means "no value".
fn is_null(text: &str) -> bool {
    ["", "~", "null", "Null", "NULL"].contains(&text)
}

struct Builder<'a> {
    text: &'a str,
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Node>,
    /// The weight of all that anchors and aliases have copied.
    copied: usize,
    problems: &'a mut Vec<Problem>,
}

fn offset(marker: &Marker) -> usize {
    marker.byte_offset().unwrap_or(marker.index())
}

impl Builder<'_> {
    /// The next node, or `None` at the end of the collection or stream.
    fn node(&mut self, depth: usize) -> Result<Option<Node>, Problem> {
        loop {
            let (event, span) = match self.parser.next() {
                Some(Ok(event)) => event,
                Some(Err(error)) => return Err(self.syntax(offset(error.marker()), &error.info())),
                None => return Ok(None),
            };
            let origin = Origin::File(offset(&span.start), offset(&span.end));
            within_depth(depth, &origin)?;
            let (data, anchor, tag) = match event {
                Event::Scalar(text, style, anchor, tag) => {
                    let as_text = tag
                        .as_ref()
                        .is_some_and(|tag| tag.is_yaml_core_schema_tag("str"));
                    let quoted = as_text || style != ScalarStyle::Plain;
                    let data = if !quoted && is_null(&text) {
                        Data::Null
                    } else {
                        Data::Scalar {
                            text: text.into_owned(),
                            quoted,
                        }
                    };
                    (data, anchor, tag)
                }
                Event::SequenceStart(_, anchor, tag) => (self.list(depth + 1)?, anchor, tag),
                Event::MappingStart(_, anchor, tag) => (self.map(depth + 1)?, anchor, tag),
                Event::Alias(anchor) => return self.alias(anchor, depth, &origin).map(Some),
                Event::SequenceEnd | Event::MappingEnd | Event::StreamEnd => return Ok(None),
                _ => continue,
            };
            let node = Node::new(&origin, data);
            within_length(&node)?;
            self.refuse_tag(tag.as_deref(), &node.origin);
            if anchor != 0 {
                self.count_copy(node.weight(), &node.origin)?;
                self.anchors.insert(anchor, node.clone());
            }
            return Ok(Some(node));
        }
    }

    fn list(&mut self, depth: usize) -> Result<Data, Problem> {
        let mut items = Vec::new();
        while let Some(item) = self.node(depth)? {
            items.push(item);
        }
        Ok(Data::List(items))
    }

    fn map(&mut self, depth: usize) -> Result<Data, Problem> {
        let (mut entries, mut merged, mut keys) = (Vec::new(), Vec::new(), HashSet::new());
        while let Some(Node { origin, data, .. }) = self.node(depth)? {
            let value = self.node(depth)?.unwrap_or_default();
            match data {
                Data::Scalar {
                    text,
                    quoted: false,
                } if text == "<<" => self.merge(value, &mut merged),
                Data::Scalar { text, .. } if keys.insert(text.clone()) => {
                    entries.push(Entry {
                        key: text,
                        origin,
                        value,
                    });
                }
                Data::Scalar { text, .. } => {
                    let message = format!("duplicate key {}", quote(&text));
                    self.problem(
                        &origin,
                        message,
                        "join it with the one above, or rename one",
                    );
                }
                _ => self.problem(&origin, "a key must be text", "put it in quotes"),
            }
        }
        entries.extend(
            merged
                .into_iter()
                .filter(|entry| keys.insert(entry.key.clone())),
        );
        Ok(Data::Map(entries))
    }

    fn merge(&mut self, source: Node, into: &mut Vec<Entry>) {
        match source.data {
            Data::Map(entries) => into.extend(entries),
            Data::List(maps) => maps.into_iter().for_each(|map| self.merge(map, into)),
            _ => self.problem(
                &source.origin,
                "`<<` can only merge maps",
                "write `<<: *anchor`",
            ),
        }
    }

    fn alias(&mut self, anchor: usize, depth: usize, origin: &Origin) -> Result<Node, Problem> {
        let Some(node) = self.anchors.get(&anchor).cloned() else {
            return Err(Problem::new(
                origin,
                "",
                "an alias inside its own anchor",
                "remove it",
            ));
        };
        self.count_copy(node.weight(), origin)?;
        within_depth(depth + node.height(), origin)?;
        Ok(node)
    }

    fn count_copy(&mut self, weight: usize, origin: &Origin) -> Result<(), Problem> {
        self.copied += weight;
        if self.copied > MAX_EXPANSION {
            let message = "aliases expand to more than 16 MiB";
            return Err(Problem::new(
                origin,
                "",
                message,
                "use fewer or smaller aliases",
            ));
        }
        Ok(())
    }

    fn refuse_tag(&mut self, tag: Option<&Tag>, origin: &Origin) {
        if let Some(tag) = tag.filter(|tag| !tag.is_yaml_core_schema()) {
            let message = format!("the YAML tag {} is not supported", quote(&tag.original()));
            self.problem(origin, message, "remove it, or put the value in quotes");
        }
    }

    fn problem(&mut self, origin: &Origin, message: impl Into<String>, hint: &str) {
        self.problems.push(Problem::new(origin, "", message, hint));
    }

    fn syntax(&self, at: usize, cause: &str) -> Problem {
        let before = self.text.get(..at).unwrap_or_default();
        let start = before.rfind('\n').map_or(0, |end| end + 1);
        let line = self.text[start..].lines().next().unwrap_or_default();
        let hint = if line.starts_with('\t') || cause.contains("tab") {
            "indent with spaces, not tabs"
        } else if line.contains("${") {
            "inside [ ] or { }, put a value with `${...}` in quotes"
        } else if line.contains('*') {
            "put a value that starts with `*` in quotes"
        } else {
            "check the indentation, quotes and brackets here and on the line above"
        };
        Problem::new(
            &Origin::File(at, at + 1),
            "",
            format!("invalid YAML: {cause}"),
            hint,
        )
    }
}

fn within_depth(depth: usize, origin: &Origin) -> Result<(), Problem> {
    if depth > MAX_DEPTH {
        let message = format!("nested more than {MAX_DEPTH} levels deep");
        return Err(Problem::new(
            origin,
            "",
            message,
            "move deep objects to `manifests`",
        ));
    }
    Ok(())
}

fn within_length(node: &Node) -> Result<(), Problem> {
    let length = match &node.data {
        Data::List(items) => items.len(),
        _ => node.entries().len(),
    };
    if length > MAX_ITEMS {
        let message = format!("a list or map has more than {MAX_ITEMS} items");
        return Err(Problem::new(
            &node.origin,
            "",
            message,
            "split the environment, or use `manifests`",
        ));
    }
    Ok(())
}
