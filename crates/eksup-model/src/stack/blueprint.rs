//! What comes out: the graph, and what was found on the way.

use eksup_engine::{Graph, Input, Kind, Ref, Resolver};
use serde::Serialize;

use super::{AppAddress, Inputs};
use crate::Tags;
use crate::target_cluster::ExistingCluster;

/// A problem found before any change, and its fix.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    pub message: String,
    pub hint: String,
}

impl Finding {
    pub fn new(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            hint: hint.into(),
        }
    }
}

/// Everything that a config asks for.
#[derive(Default)]
pub struct Blueprint {
    pub graph: Graph,
    /// Reasons to change nothing.
    pub blockers: Vec<Finding>,
    pub warnings: Vec<Finding>,
    /// By the key of a group, why it could start no node. Each blocks only a plan that needs it to.
    pub launch_problems: Vec<(String, Finding)>,
    /// Worth knowing, and no drift: a newer node image, say.
    pub notes: Vec<String>,
    /// Where each app is served, once the run has ended.
    pub apps: Vec<Input<AppAddress>>,
    /// No pod can run, so none is waited for.
    pub is_scaled_to_zero: bool,
    /// For the record.
    pub existing_cluster: Option<ExistingCluster>,
}

impl Blueprint {
    /// Adds a resource, handing `build` its [`Inputs::tags`].
    pub(super) fn add<K: Kind>(
        &mut self,
        inputs: &Inputs<'_>,
        key: &str,
        build: impl Fn(&Resolver<'_>, Tags) -> K + Send + Sync + 'static,
    ) -> Ref<K> {
        let tags = inputs.tags::<K>(key);
        self.graph
            .add(key, move |resolver| build(resolver, tags.clone()))
    }

    pub(super) fn refuse(&mut self, message: impl Into<String>, hint: impl Into<String>) {
        self.blockers.push(Finding::new(message, hint));
    }

    pub(super) fn warn(&mut self, message: impl Into<String>, hint: impl Into<String>) {
        self.warnings.push(Finding::new(message, hint));
    }

    pub(super) fn note(&mut self, message: impl Into<String>) {
        self.notes.push(message.into());
    }
}
