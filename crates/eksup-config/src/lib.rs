//! Parsing, validation and the schema of eksup's config file.
//!
//! [`load`] returns a [`Config`] that is checked and resolved as far as is possible offline:
//! defaults are filled in, `nodeDefaults` is merged into each group, shorthand is expanded, and the
//! default node group, the core add-ons and derived subnets are present. Where a key's
//! documentation names a default, the loaded value holds it, unless only AWS can know it.
//!
//! `read` takes bytes to a tree that remembers where each value came from, and checks it against
//! the `shape` of the `types`. `resolve` fills in the defaults that depend on other keys, and
//! `rules` checks keys against each other. No stage stops at an error, except broken syntax.

pub mod alb;
mod cni;
mod duration;
mod error;
mod every_entry;
mod formats;
pub mod import;
mod job_schedule;
pub mod pod_template;
mod quantity;
mod read;
mod reference;
mod report;
mod resolve;
mod rules;
mod schema;
mod sensitive;
mod shape;
mod starter;
mod tree;
mod types;

use std::collections::BTreeMap;
use std::path::Path;

use formats::Format;

pub use cni::{AddressMode, CniSettings};
pub use duration::parse_duration;
pub use error::{ConfigError, ConfigErrors, odd_space};
pub use quantity::parse_quantity;
pub use read::{Expansion, MAX_FILE_BYTES, Variables, decode, typed_without_loss};
pub use reference::{Explanation, Key, Table, UnknownKey, explain};
pub use resolve::matches_wildcard;
pub use schema::schema;
pub use sensitive::Sensitive;
pub use starter::Starter;
pub use types::*;

use error::Problem;
use report::Report;

/// A config file's content and origin.
#[derive(Debug, Clone, Copy)]
pub struct Source<'a> {
    /// What errors call the file.
    pub name: &'a str,
    pub bytes: &'a [u8],
    /// The folder that paths in the file are relative to.
    pub base_dir: &'a Path,
}

/// What the command line and the process's environment add to the file.
#[derive(Clone, Default)]
pub struct Overrides {
    pub name: Option<String>,
    pub region: Option<String>,
    /// `--env`: the entry of `environments` to lay over the file.
    pub entry: Option<String>,
    /// `--on`: the environment to make a preview on.
    pub on: Option<String>,
    /// Whether the command writes, and so needs one of those two if the file has `environments`.
    pub is_writing: bool,
    /// Arguments of `--set`, each `path=value`.
    pub sets: Vec<String>,
    /// The variables that `${VAR}` may read.
    pub env: BTreeMap<String, String>,
}

/// Reads, checks and resolves a config.
pub fn load(source: Source<'_>, overrides: &Overrides) -> Result<Config, ConfigErrors> {
    with_text(source, |text| check(text, source.base_dir, overrides))
}

/// Loads each entry of `environments`, unless the flags choose one, and checks `previews` too.
pub fn load_all(source: Source<'_>, overrides: &Overrides) -> Result<Vec<Config>, ConfigErrors> {
    with_text(source, |text| {
        every_entry::check_all(text, source.base_dir, overrides)
    })
}

/// The keys that say which environment a file is about.
#[derive(Debug, Clone)]
pub struct Target {
    pub name: String,
    pub region: Option<String>,
    pub account: Option<String>,
    pub project: Option<String>,
    pub host: Option<String>,
    pub protect: bool,
    /// `cluster.name` and `cluster.existing`, as far as they can be read.
    pub cluster: Option<String>,
    pub existing: Option<String>,
}

/// Reads those keys alone, so that an error or an unset variable elsewhere cannot stop `down`.
pub fn load_target(source: Source<'_>, overrides: &Overrides) -> Result<Target, ConfigErrors> {
    const KEYS: [&str; 7] = [
        "version", "name", "region", "account", "project", "host", "protect",
    ];
    with_text(source, |text| {
        let (config, report) = read::read(text, overrides, |key| KEYS.contains(&key))?;
        let with_cluster = read::read(text, overrides, |key| {
            key == "cluster" || KEYS.contains(&key)
        });
        let cluster = with_cluster.map(|(own, _)| own.cluster).unwrap_or_default();
        let Config {
            name,
            region,
            account,
            project,
            host,
            protect,
            ..
        } = config;
        report.finish().map(|()| Target {
            name,
            region,
            account,
            project,
            host,
            protect,
            cluster: cluster.name,
            existing: cluster.existing,
        })
    })
}

/// Reads `jobs` as far as it can, so that an unset variable cannot hide a migration from `deploy`.
pub fn load_jobs(source: Source<'_>, overrides: &Overrides) -> Result<Map<Job>, ConfigErrors> {
    with_text(source, |text| {
        Ok(read::read(text, overrides, |_| true)?.0.jobs)
    })
}

fn with_text<T>(
    source: Source<'_>,
    read: impl FnOnce(&str) -> Result<T, Vec<Problem>>,
) -> Result<T, ConfigErrors> {
    let text = read::text(source.bytes)
        .map_err(|problem| ConfigErrors::new(source.name, "", vec![problem]))?;
    read(&text).map_err(|problems| ConfigErrors::new(source.name, &text, problems))
}

fn check(text: &str, base_dir: &Path, overrides: &Overrides) -> Result<Config, Vec<Problem>> {
    let (mut config, mut report): (Config, Report) = read::read(text, overrides, |_| true)?;
    config.base_dir = base_dir.to_owned();
    resolve::resolve(&mut config, &mut report);
    rules::check(&config, &mut report);
    report.finish().map(|()| config)
}

/// Checks an environment's name that comes without a file. The error says what is expected.
pub fn check_name(name: &str) -> Result<(), String> {
    Format::Environment.read(name).map(drop)
}

/// Checks that a text can be a container image. The error says what is expected.
pub fn check_image(image: &str) -> Result<(), String> {
    Format::Image.read(image).map(drop)
}

/// Checks that a text can be an environment variable's name. The error says what is expected.
pub fn check_variable_name(name: &str) -> Result<(), String> {
    Format::EnvName.read(name).map(drop)
}

/// Checks a region's name that comes without a file, and so is used as it is spelt.
pub fn check_region(region: &str) -> Result<(), String> {
    match Format::Region.read(region)? {
        lower if lower != region => Err(format!("a region in lower case, such as {lower}")),
        _ if region.starts_with("eusc-") || region.contains("-iso") => {
            Err("a region of the partition aws, aws-cn or aws-us-gov".to_owned())
        }
        _ => Ok(()),
    }
}

/// Checks a host name that an app is to be served under. The error says what is expected.
pub fn check_host_name(host: &str) -> Result<(), String> {
    Format::Host.read(host).map(drop)
}
