//! From bytes to a `Config` whose values are each valid on their own.

mod convert;
mod environments;
pub(crate) mod free_form;
mod inherit;
mod normalize;
mod overlay;
mod overrides;
mod previews;
mod selection;
mod variables;
pub(crate) mod yaml;

use crate::error::Problem;
use crate::report::Report;
use crate::shape::ROOT;
use crate::tree::{Data, Node, Origin};
use crate::{Config, Overrides, sensitive};
use overlay::Overlay;

pub(crate) use environments::choices;
pub use free_form::typed_without_loss;
pub(crate) use inherit::{MANAGED_KEYS, SELF_MANAGED_KEYS, TEMPLATE_KEYS};
pub(crate) use previews::CHANGEABLE as PREVIEW_CHANGES;
pub use variables::{Expansion, Variables};

/// The largest config file. A reader need not take more than one byte beyond it.
pub const MAX_FILE_BYTES: usize = 1 << 20;
/// The most that aliases, variables or `nodeDefaults` may each add, by `Node::weight`.
const MAX_EXPANSION: usize = 16 << 20;

/// A file's text: UTF-8, or what its byte order mark says. The error says what the file is not.
pub fn decode(bytes: &[u8]) -> Result<String, &'static str> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) if !text.contains('\0') => Ok(text.into_owned()),
        _ => Err("is not UTF-8 text, or UTF-16 with a byte order mark"),
    }
}

/// The config's text, with `\n` line ends.
pub(crate) fn text(bytes: &[u8]) -> Result<String, Problem> {
    let refuse = |message: &str, hint| Problem::new(&Origin::Nowhere, "", message, hint);
    if bytes.len() > MAX_FILE_BYTES {
        return Err(refuse(
            "the file is larger than 1 MiB",
            "move large objects to `manifests`",
        ));
    }
    let text =
        decode(bytes).map_err(|why| refuse(&format!("the file {why}"), "save it as UTF-8"))?;
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// The file's keys, without those that only hold anchors.
fn parse(text: &str, problems: &mut Vec<Problem>) -> Result<Node, Vec<Problem>> {
    let mut tree = yaml::parse(text, problems).map_err(|problem| vec![problem])?;
    let message = match tree.data {
        Data::Map(_) => {
            tree.retain(|entry| !entry.key.starts_with("x-"));
            return Ok(tree);
        }
        Data::Null => "the file is empty",
        _ => "the file must be a map of keys",
    };
    let hint = "`eksup init` writes a first one";
    Err(vec![Problem::new(&Origin::Nowhere, "", message, hint)])
}

/// Each `--env` that the flags leave open, with whether the file then says anything of previews.
pub(crate) fn entries(
    text: &str,
    flags: &Overrides,
) -> Result<Vec<(Option<String>, bool)>, Vec<Problem>> {
    Ok(selection::entries(&parse(text, &mut Vec::new())?, flags))
}

/// Reads the config without its invalid values, which the report lists.
pub(crate) fn read(
    text: &str,
    flags: &Overrides,
    is_wanted: impl Fn(&str) -> bool,
) -> Result<(Config, Report), Vec<Problem>> {
    let mut problems = Vec::new();
    let mut tree = parse(text, &mut problems)?;
    // What is wrong in a part that is not wanted stops nothing.
    let (mut of_layers, env) = (Vec::new(), &flags.env);
    let overlay = Overlay {
        text,
        env,
        problems: &mut of_layers,
    };
    let is_whole = is_wanted(environments::KEY);
    let selection =
        selection::apply(&mut tree, overlay, flags, is_whole).map_err(|problem| vec![problem])?;
    problems.extend(of_layers.into_iter().filter(|problem| {
        let key = problem.path.split('.').next().unwrap_or_default();
        is_wanted(key) || key == environments::KEY || matches!(problem.origin, Origin::Flag(_))
    }));
    if !selection.unchosen.is_empty() && tree.get("name").is_none() {
        let hint = choices(&selection.unchosen);
        return Err(vec![environments::refusal(
            "--env",
            "only the file's `environments` have names",
            hint,
        )]);
    }
    tree.retain(|entry| is_wanted(&entry.key));
    let mut variables = Variables::of_file(&flags.env, &tree);
    normalize::normalize(&mut tree, &ROOT, "", Some(&mut variables), &mut problems);
    let derivation =
        (selection.left_to_host).map(|left| previews::derive(&mut tree, &left, &mut problems));
    inherit::node_defaults(&mut tree, &mut problems);

    let mut converter = convert::Converter {
        problems,
        arns: Vec::new(),
    };
    let value = converter.convert(&tree, &ROOT, "").unwrap_or_default();
    let convert::Converter { mut problems, arns } = converter;
    // Comparing each rule's path with thousands of errors would be slow, and of no use.
    if problems.len() > 100 {
        return Err(problems);
    }
    match serde_json::from_value(value) {
        Ok(config) => {
            let sensitive = sensitive::collect(&tree);
            let report = Report::new(tree, problems, arns);
            Ok((
                Config {
                    sensitive,
                    derivation,
                    unchosen_entries: selection.unchosen,
                    ..config
                },
                report,
            ))
        }
        Err(error) => {
            let hint = "compare the file with `eksup schema`";
            problems.push(Problem::new(&Origin::Nowhere, "", error.to_string(), hint));
            Err(problems)
        }
    }
}
