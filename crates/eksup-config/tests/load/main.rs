//! The loader, through its public interface.
#![cfg(test)]

mod defaults;
mod eksctl;
mod environments;
mod errors;
mod examples;
mod import;
mod load_balancers;
mod overrides;
mod properties;
mod rules;
mod spelling;
mod values;
mod variables;

use std::path::{Path, PathBuf};

use eksup_config::{Config, ConfigErrors, Overrides, Source};

const HEAD: &str = "version: 1\nname: demo\n";

fn examples_dir() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples")
}

fn load_with(bytes: impl AsRef<[u8]>, overrides: &Overrides) -> Result<Config, ConfigErrors> {
    let source = Source {
        name: "eksup.yaml",
        bytes: bytes.as_ref(),
        base_dir: &examples_dir(),
    };
    eksup_config::load(source, overrides)
}

fn load(bytes: impl AsRef<[u8]>) -> Result<Config, ConfigErrors> {
    load_with(bytes, &Overrides::default())
}

/// Loads a file that is given without its `version` and `name`, with flags and variables.
fn with(body: &str, sets: &[&str], env: &[(&str, &str)]) -> Result<Config, ConfigErrors> {
    let overrides = Overrides {
        sets: sets.iter().map(|set| (*set).to_owned()).collect(),
        env: env
            .iter()
            .map(|(name, value)| ((*name).to_owned(), (*value).to_owned()))
            .collect(),
        ..Overrides::default()
    };
    load_with(format!("{HEAD}{body}"), &overrides)
}

/// Loads a valid file that is given without its `version` and `name`.
#[track_caller]
fn valid(body: &str) -> Config {
    match load(format!("{HEAD}{body}")) {
        Ok(config) => config,
        Err(errors) => panic!("{body}\n{errors}"),
    }
}

/// The errors of such a file, as `path: message (hint)`.
fn refusals(body: &str) -> Vec<String> {
    let errors = load(format!("{HEAD}{body}"))
        .err()
        .into_iter()
        .flat_map(|all| all.errors);
    errors
        .map(|e| format!("{}: {} ({})", e.path, e.message, e.hint))
        .collect()
}

/// Checks a table whose lines are `file => path | text in the message or hint`. Each file must have
/// that one error and no other. `;;` stands for a line break.
#[track_caller]
fn assert_refused(table: &str) {
    let mut wrong = Vec::new();
    for line in table.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let (body, expected) = line.split_once(" => ").unwrap();
        let (path, text) = expected.split_once("| ").unwrap();
        let errors = refusals(&body.replace(";; ", "\n"));
        let at_path = format!("{}: ", path.trim());
        if !matches!(&errors[..], [one] if one.starts_with(&at_path) && one.contains(text)) {
            wrong.push(format!("{line}\n    got {errors:?}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
