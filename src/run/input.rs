//! Finding and reading the config file.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::Path;

use eksup_config::{Config, ConfigError, ConfigErrors, Job, Map, Overrides, Source, Target};
use eksup_kube::manifests;
use eksup_model::stack::Finding;
use tokio::sync::OnceCell;

use super::fingerprint::Fingerprint;
use crate::base::error::{Error, Result};
use crate::base::flags::Global;

const DEFAULT_FILE: &str = "eksup.yaml";
/// Above the loader's own limit, so that the loader refuses a large file and an endless one ends.
const READ_LIMIT: u64 = 64 << 20;

pub fn path(flags: &Global) -> &Path {
    flags.file.as_deref().unwrap_or(Path::new(DEFAULT_FILE))
}

/// The config with its manifests.
pub async fn config(flags: &Global) -> Result<Config> {
    with_manifests(config_alone(flags).await?).await
}

/// For a command that has no use for the manifests' objects.
pub async fn config_alone(flags: &Global) -> Result<Config> {
    load(flags, eksup_config::load).await
}

/// The file's jobs, even if it has errors.
pub async fn jobs(flags: &Global) -> Result<Map<Job>> {
    load(flags, eksup_config::load_jobs).await
}

async fn with_manifests(mut config: Config) -> Result<Config> {
    let finding =
        |error: ConfigError| Finding::new(format!("{}: {}", error.file, error.message), error.hint);
    match manifests::load(&mut config, variables()).await {
        Ok(()) => Ok(config),
        Err(errors) => Err(Error::Problems(errors.into_iter().map(finding).collect())),
    }
}

/// The config of each of the file's `environments`, unless the flags choose one.
pub async fn every_config(flags: &Global) -> Result<Vec<Config>> {
    let mut configs = Vec::new();
    for config in load(flags, eksup_config::load_all).await? {
        configs.push(with_manifests(config).await?);
    }
    Ok(configs)
}

pub async fn every_config_alone(flags: &Global) -> Result<Vec<Config>> {
    load(flags, eksup_config::load_all).await
}

/// What is wrong with those configs, or else with their manifests.
pub async fn errors(flags: &Global) -> Result<Vec<ConfigError>> {
    match load(flags, eksup_config::load_all).await {
        Ok(configs) => {
            for mut config in configs {
                if let Err(errors) = manifests::load(&mut config, variables()).await {
                    return Ok(errors);
                }
            }
            Ok(Vec::new())
        }
        Err(Error::Config(config)) => Ok(config.errors),
        Err(error) => Err(error),
    }
}

/// The config with its manifests, and a digest of what it was read from.
pub async fn fingerprinted(flags: &Global) -> Result<(Config, Fingerprint)> {
    let (config, fingerprint) = load(flags, |source, overrides| {
        let config = eksup_config::load(source, overrides)?;
        Ok((config, Fingerprint::of(source.bytes, overrides)))
    })
    .await?;
    Ok((with_manifests(config).await?, fingerprint))
}

/// The process's variables.
fn variables() -> BTreeMap<String, String> {
    std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .collect()
}

/// Which environment is meant. `--name` is enough, but a file that is there still guards it.
pub async fn target(flags: &Global) -> Result<Target> {
    if !has_file(flags) {
        let name = flags.name.as_ref().ok_or_else(|| {
            let message = format!("there is no {DEFAULT_FILE} here");
            Error::hinted(message, "pass --name and --region, or -f FILE")
        })?;
        let host = flags.on.clone();
        if let Some(Err(why)) = host.as_deref().map(eksup_config::check_name) {
            return Err(Error::new(format!("--on: {why}")));
        }
        return Ok(Target {
            host,
            ..named(name, flags.region.clone())?
        });
    }
    match load(flags, eksup_config::load_target).await {
        Err(error) if flags.name.is_some() && !needs_file(flags) && !is_of_flags(&error) => {
            let refusal = Error::hinted(
                format!("{DEFAULT_FILE} does not load, so its guards cannot be checked"),
                format!(
                    "correct it, or run this with --region in a folder that has no {DEFAULT_FILE}"
                ),
            );
            Err(Error::Several(vec![error, refusal]))
        }
        target => target,
    }
}

fn is_of_flags(error: &Error) -> bool {
    matches!(error, Error::Config(all) if all.errors.iter().all(|one| one.file != DEFAULT_FILE))
}

/// `--set` and `--env` can bring a guard too, and have nothing to act on without the file.
fn needs_file(flags: &Global) -> bool {
    flags.file.is_some() || flags.env.is_some() || !flags.set.is_empty()
}

/// Whether there is a file, or a flag that needs one.
pub fn has_file(flags: &Global) -> bool {
    needs_file(flags) || path(flags).exists()
}

pub fn named(name: &str, region: Option<String>) -> Result<Target> {
    eksup_config::check_name(name).map_err(|why| Error::new(format!("--name: {why}")))?;
    Ok(Target {
        name: name.to_owned(),
        region,
        account: None,
        project: None,
        host: None,
        protect: false,
        cluster: None,
        existing: None,
    })
}

async fn load<T>(
    flags: &Global,
    parse: fn(Source<'_>, &Overrides) -> Result<T, ConfigErrors>,
) -> Result<T> {
    let path = path(flags);
    let is_stdin = path == Path::new("-");
    let name = if is_stdin {
        "<stdin>".to_owned()
    } else {
        path.display().to_string()
    };
    let bytes = read(path).await.map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => Error::hinted(
            format!("there is no file {name}"),
            "write one with `eksup init`, or pass -f FILE",
        ),
        _ => Error::new(format!("{name} could not be read: {error}")),
    })?;
    let base_dir = path
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."));
    let overrides = Overrides {
        name: flags.name.clone(),
        region: flags.region.clone(),
        entry: flags.env.clone(),
        on: flags.on.clone(),
        is_writing: flags.is_writing,
        sets: flags.set.clone(),
        env: variables(),
    };
    let source = Source {
        name: &name,
        bytes: &bytes,
        base_dir,
    };
    Ok(parse(source, &overrides)?)
}

pub async fn read(path: &Path) -> io::Result<Vec<u8>> {
    // A command may load its file more than once, and standard input gives it only once.
    static STDIN: OnceCell<Vec<u8>> = OnceCell::const_new();
    if path == Path::new("-") {
        return STDIN.get_or_try_init(|| read_anew(path)).await.cloned();
    }
    read_anew(path).await
}

/// Off the main task, so that Ctrl-C still works while a pipe has nothing to give.
async fn read_anew(path: &Path) -> io::Result<Vec<u8>> {
    let path = path.to_owned();
    let read = move || {
        let source: Box<dyn Read> = if path == Path::new("-") {
            Box::new(io::stdin())
        } else {
            Box::new(std::fs::File::open(path)?)
        };
        let mut bytes = Vec::new();
        source.take(READ_LIMIT).read_to_end(&mut bytes)?;
        Ok(bytes)
    };
    tokio::task::spawn_blocking(read).await?
}
