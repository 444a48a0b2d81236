//! Releases of apps: what `deploy` and `rollback` end on, their history, and the access that they need.

use std::collections::BTreeSet;
use std::time::Duration;

use eksup_config::Config;
use eksup_model::Environment;
use eksup_model::deploy::{AppRelease, History, Images, ReleaseSource, ReleaseState, Releases};
use serde_json::{Value, json};

use super::table;
use crate::base::console::{BOLD, GREEN, paint};
use crate::base::time::human;

/// Of each app, in text.
const MOST_LISTED: usize = 5;
const ACCESS_POLICY: &str = "AmazonEKSEditPolicy";

pub fn summary(name: &str, elapsed: Duration, images: &Images) -> String {
    let rows = (images.iter()).map(|(app, image)| vec![app.clone(), image.clone()]);
    let headline = paint(GREEN.bold(), format!("{name} is rolled out"));
    let rows = table::align(&Vec::from_iter(rows), "  ");
    format!("\n{headline} after {}, and runs:\n{rows}", human(elapsed))
}

/// The newest first, each with its state in JSON and in text.
fn listed(history: &History) -> impl Iterator<Item = (&AppRelease, &'static str, &'static str)> {
    history.releases.iter().rev().map(move |release| {
        let is_current = history
            .current()
            .is_some_and(|one| std::ptr::eq(one, release));
        let (word, text) = match release.state {
            ReleaseState::RollingOut | ReleaseState::Returning => ("unfinished", "unfinished"),
            ReleaseState::Done if is_current => ("current", "current"),
            ReleaseState::Done => ("superseded", "superseded"),
            ReleaseState::RolledBack => ("rolledBack", "rolled back"),
            ReleaseState::Failed => ("failed", "failed"),
        };
        (release, word, text)
    })
}

pub fn document(releases: &Releases) -> Value {
    let each = releases.0.iter().flat_map(|(app, history)| {
        listed(history).map(move |(release, state, _)| {
            json!({
                "app": app,
                "image": release.image,
                "state": state,
                "source": release.source,
                "at": release.at,
                "by": release.by,
            })
        })
    });
    each.collect()
}

pub fn text(releases: &Releases) -> Option<String> {
    let rows = releases.0.iter().flat_map(|(app, history)| {
        let shown = (listed(history).enumerate()).filter(|(index, (_, state, _))| {
            *index < MOST_LISTED || ["current", "unfinished"].contains(state)
        });
        shown.map(move |(_, (release, _, state))| {
            let at = (release.at).map(|at| at.strftime("%Y-%m-%d %H:%MZ").to_string());
            let caller = release.by.as_deref().and_then(|arn| arn.rsplit(':').next());
            let source = match release.source {
                ReleaseSource::File => "from the file".to_owned(),
                ReleaseSource::Deploy => format!("by {}", caller.unwrap_or_default()),
            };
            vec![
                app.clone(),
                release.image.clone(),
                state.to_owned(),
                at.unwrap_or_default(),
                source,
            ]
        })
    });
    let rows = table::align(&Vec::from_iter(rows), "  ");
    (!releases.is_empty()).then(|| format!("\n{}\n{rows}", paint(BOLD, "Releases")))
}

/// What a release needs in Kubernetes, where IAM has no say.
pub struct ClusterAccess {
    cluster: String,
    is_preview: bool,
    is_existing: bool,
    namespaces: BTreeSet<String>,
}

impl ClusterAccess {
    pub fn of(config: &Config, env: &Environment) -> Self {
        Self {
            cluster: (env.cluster.as_ref().or(config.host.as_ref()))
                .unwrap_or(&env.name)
                .clone(),
            is_existing: config.cluster.existing.is_some(),
            is_preview: config.is_preview(),
            namespaces: match config.is_preview() {
                true => [env.name.clone()].into(),
                false => config.workloads().map(|one| one.app.namespace).collect(),
            },
        }
    }

    pub fn document(&self) -> Value {
        json!({"cluster": self.cluster, "policy": ACCESS_POLICY, "namespaces": self.namespaces})
    }

    pub fn text(&self) -> String {
        if self.is_existing {
            let (cluster, namespaces) = (
                &self.cluster,
                Vec::from_iter(self.namespaces.iter().cloned()),
            );
            return format!(
                "The caller also needs access to the cluster {cluster}. Have its owner give it an access entry with \
                 {ACCESS_POLICY} for the namespaces {}, or a line in aws-auth and the ClusterRole `edit` in them.",
                namespaces.join(", ")
            );
        }
        let whose = if self.is_preview { " on it" } else { "" };
        format!(
            "The caller also needs access to the cluster {}. Add this to its file, and have an admin run `eksup up`{whose}:\n\n\
             access:\n  entries:\n    deployer:\n      principal: ARN_OF_THE_ROLE\n      policies: [{{ name: {ACCESS_POLICY}, namespaces: {} }}]",
            self.cluster,
            json!(self.namespaces)
        )
    }
}
