//! Editing the user's kubeconfig: atomically, under kubectl's own lock, keeping every other entry.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use eksup_model::Environment;
use serde_json::{Value, json};

use crate::base::error::{Error, Result};
use crate::report::view::View;

const SECTIONS: [(&str, &str); 3] = [
    ("clusters", "cluster"),
    ("users", "user"),
    ("contexts", "context"),
];
const LOCK_POLL: Duration = Duration::from_millis(50);
const LOCK_POLLS: usize = 200;

/// The name of our cluster, user and context entries. It is a stored format.
pub fn entry_name(env: &Environment) -> String {
    format!("{}.{}.{}.eksup", env.name, env.region, env.account)
}

/// Adds or replaces the entries called `name`, and switches to them. Returns the file that it wrote.
pub async fn merge(name: &str, cluster: Value, user: Value, context: Value) -> Result<PathBuf> {
    let paths = paths();
    // As with kubectl, the first file that exists wins wherever several give a value.
    let path = paths.iter().find(|path| path.exists()).or(paths.first());
    let path = path.ok_or_else(|| {
        Error::hinted(
            "there is no home folder to keep a kubeconfig in",
            "set KUBECONFIG",
        )
    })?;
    edit(path, |config| {
        for ((section, key), body) in SECTIONS.into_iter().zip([cluster, user, context]) {
            let mut entries = config[section].as_array().cloned().unwrap_or_default();
            match entries.iter_mut().find(|entry| entry["name"] == name) {
                Some(entry) => {
                    let namespace = entry[key].get("namespace").cloned();
                    entry[key] = body;
                    if let Some(namespace) = namespace {
                        entry[key]["namespace"] = namespace;
                    }
                }
                None => entries.push(json!({"name": name, key: body})),
            }
            config[section] = entries.into();
        }
        config["current-context"] = name.into();
    })
    .await?;
    Ok(path.clone())
}

/// Removes the entries of an environment that is gone. Failing to is only a warning.
pub async fn forget(view: View, env: &Environment) {
    if let Err(error) = remove(&entry_name(env)).await {
        view.warn_of(&error);
    }
}

/// Has the environment's entries sign in with the AWS CLI. Returns their name, if there are any.
pub async fn hand_over(view: View, env: &Environment, cluster: &str) -> Option<String> {
    let (name, mut is_found) = (entry_name(env), false);
    let rewrite = |config: &mut Value| {
        let users = config.get_mut("users").and_then(Value::as_array_mut);
        for user in users
            .into_iter()
            .flatten()
            .filter(|user| user["name"] == name.as_str())
        {
            let Some(exec) = user
                .pointer_mut("/user/exec")
                .filter(|exec| exec["args"][0] == "token")
            else {
                continue;
            };
            let mut args = vec![json!("--region"), json!(env.region)];
            args.extend(
                [
                    "eks",
                    "get-token",
                    "--cluster-name",
                    cluster,
                    "--output",
                    "json",
                ]
                .map(Value::from),
            );
            let old = exec["args"].as_array().into_iter().flatten();
            args.extend(old.skip_while(|word| *word != "--profile").take(2).cloned());
            (exec["command"], exec["args"]) = ("aws".into(), args.into());
        }
    };
    for path in holding(&name) {
        match edit(&path, rewrite).await {
            Ok(()) => is_found = true,
            Err(error) => view.warn_of(&error),
        }
    }
    is_found.then_some(name)
}

fn holding(name: &str) -> Vec<PathBuf> {
    let mut all = paths();
    // One environment's name may end in another's.
    let names = |text: String| {
        text.split(|c: char| c.is_whitespace() || "\"',{}".contains(c))
            .any(|word| word == name)
    };
    all.retain(|path| std::fs::read_to_string(path).is_ok_and(names));
    all
}

/// Removes the entries called `name` from every file that has them, and touches no other file.
async fn remove(name: &str) -> Result<()> {
    for path in holding(name) {
        edit(&path, |config| {
            // `forget` has handed these over, and their cluster still runs.
            let mut users = config["users"].as_array().into_iter().flatten();
            if users.any(|user| user["name"] == name && user["user"]["exec"]["command"] == "aws") {
                return;
            }
            for (section, _) in SECTIONS {
                if let Some(entries) = config.get_mut(section).and_then(Value::as_array_mut) {
                    entries.retain(|entry| entry["name"] != name);
                }
            }
            if config["current-context"] == name {
                config["current-context"] = "".into();
            }
        })
        .await?;
    }
    Ok(())
}

fn paths() -> Vec<PathBuf> {
    let listed = std::env::var_os("KUBECONFIG").unwrap_or_default();
    let mut paths: Vec<_> = std::env::split_paths(&listed)
        .filter(|path| !path.as_os_str().is_empty())
        .collect();
    if paths.is_empty() {
        paths.extend(std::env::home_dir().map(|home| home.join(".kube").join("config")));
    }
    paths
}

async fn edit(path: &Path, change: impl FnOnce(&mut Value)) -> Result<()> {
    let failed =
        |error: io::Error| Error::new(format!("{} could not be updated: {error}", path.display()));
    let path = std::path::absolute(path).map_err(failed)?;
    std::fs::create_dir_all(path.parent().unwrap_or(&path)).map_err(failed)?;
    let _lock = FileLock::take(&path).await?;
    let text = match std::fs::read_to_string(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
        other => other.map_err(failed)?,
    };
    let mut config = parse(&text).ok_or_else(|| {
        // The parser's own message quotes the file, which holds credentials.
        Error::hinted(
            format!(
                "{} is not a kubeconfig, so it was left alone",
                path.display()
            ),
            "repair it, or set KUBECONFIG",
        )
    })?;
    change(&mut config);
    let text = serde_saphyr::to_string(&config)
        .map_err(io::Error::other)
        .map_err(failed)?;
    replace(&path, &text).map_err(failed)
}

fn parse(text: &str) -> Option<Value> {
    let is_blank = text
        .lines()
        .all(|line| line.trim().is_empty() || line.trim_start().starts_with('#'));
    if is_blank {
        return Some(json!({"apiVersion": "v1", "kind": "Config"}));
    }
    let config: Value = serde_saphyr::from_str(text).ok()?;
    let is_section = |value: &Value| {
        value.is_null()
            || value
                .as_array()
                .is_some_and(|entries| entries.iter().all(Value::is_object))
    };
    (config.is_object()
        && SECTIONS
            .iter()
            .all(|(section, _)| is_section(&config[section])))
    .then_some(config)
}

/// Writes through a link, and keeps the file's permissions. A new file is the user's alone.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    if let Ok(old) = path.metadata() {
        if !old.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        draft.as_file().set_permissions(old.permissions())?;
    }
    draft.write_all(text.as_bytes())?;
    draft.as_file().sync_all()?;
    draft.persist(&path)?;
    Ok(())
}

struct FileLock(PathBuf);

impl FileLock {
    async fn take(file: &Path) -> Result<Self> {
        let path = file.with_added_extension("lock");
        for _ in 0..LOCK_POLLS {
            match std::fs::File::create_new(&path) {
                Ok(_) => return Ok(Self(path)),
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                    tokio::time::sleep(LOCK_POLL).await
                }
                Err(error) => {
                    return Err(Error::new(format!(
                        "{} could not be made: {error}",
                        path.display()
                    )));
                }
            }
        }
        Err(Error::hinted(
            format!("another program is editing {}", file.display()),
            format!("if none is, delete {}", path.display()),
        ))
    }
}

impl Drop for FileLock {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.0);
    }
}
