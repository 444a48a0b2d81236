//! Finding the `ClusterConfig` in a file that may be meant for `envsubst`.

use crate::error::Problem;
use crate::import::variables;
use crate::read::yaml;
use crate::tree::{Data, Node, Origin};

/// The file's first `ClusterConfig`, and the positions of its other documents, counted from 1.
pub(super) fn cluster_config(text: &str) -> Result<(Node, Vec<usize>), Vec<Problem>> {
    let mut all = parse(text)?;
    let says = |node: &Node, key, start| {
        (node.get(key).and_then(Node::text)).is_some_and(|text| text.starts_with(start))
    };
    let is_ours =
        |node: &Node| says(node, "kind", "ClusterConfig") && says(node, "apiVersion", "eksctl.io/");
    let Some(at) = all.iter().position(is_ours) else {
        let hint = "it needs `apiVersion: eksctl.io/v1alpha5` and `kind: ClusterConfig`";
        let message = "the file holds no ClusterConfig of eksctl";
        return Err(vec![Problem::new(&Origin::Nowhere, "", message, hint)]);
    };
    let others = (1..=all.len()).filter(|number| *number != at + 1).collect();
    Ok((all.swap_remove(at), others))
}

/// `[${A}]` is YAML only once it has been expanded, so each variable's braces are hidden from the
/// parser. Their stand-ins are as long, which keeps the places of errors.
pub(super) fn parse(text: &str) -> Result<Vec<Node>, Vec<Problem>> {
    let hides = !text.contains("$<");
    let mut hidden = text.to_owned();
    for (at, _) in text.match_indices("${").filter(|_| hides) {
        let line = text[at..text.floor_char_boundary(at + 256)].lines().next();
        if let Some((_, length)) = line.and_then(variables::leading)
            && !text[at..at + length].contains('>')
        {
            hidden.replace_range(at + 1..at + 2, "<");
            hidden.replace_range(at + length - 1..at + length, ">");
        }
    }
    let mut problems = Vec::new();
    let mut all = yaml::documents(&hidden, &mut problems).map_err(|problem| vec![problem])?;
    if hides {
        all.iter_mut().for_each(restore);
    }
    match problems.is_empty() {
        true => Ok(all),
        false => Err(problems),
    }
}

fn restore(node: &mut Node) {
    let shown = |text: &str| {
        let mut parts = text.split("$<");
        let first = parts.next().unwrap_or_default().to_owned();
        parts.fold(first, |text, part| {
            text + "${" + &part.replacen('>', "}", 1)
        })
    };
    match &mut node.data {
        Data::Scalar { text, .. } => *text = shown(text),
        Data::List(items) => items.iter_mut().for_each(restore),
        Data::Map(entries) => {
            for entry in entries {
                entry.key = shown(&entry.key);
                restore(&mut entry.value);
            }
        }
        Data::Null | Data::Broken => {}
    }
}
