//! The Kubernetes client, and the provider of Kubernetes objects.
//!
//! This crate serves the `eksup` binary and has no stable interface.

mod api;
mod auditing;
mod aws_auth;
mod budgets;
mod certificate;
mod client;
mod diagnosis;
mod discovery;
mod drain;
mod dry_run;
mod edits;
mod events;
mod existing_cluster;
mod facts;
mod fargate;
mod forget;
pub mod helm;
mod import;
mod job_runs;
mod last_lines;
mod load_balancer_keeper;
pub mod manifests;
mod nodes;
mod observations;
mod pod_credentials;
mod provider;
mod readiness;
mod refusal;
mod rollouts;
mod secret_copies;
mod serving;
mod sleep;
mod source;
mod surroundings;
mod teardown;
mod types;

use std::sync::Arc;

use eksup_engine::Pace;
use eksup_model::Environment;

use api::Api;
pub use budgets::HeldPod;
pub use source::{BearerToken, ClusterSource, Endpoint};

/// One environment's view of its cluster. It connects on first use, and is cheap to clone.
#[derive(Clone)]
pub struct Kube {
    api: Arc<Api>,
    env: Arc<Environment>,
    is_preview: bool,
    is_on_existing: bool,
    pace: Pace,
    local: Arc<facts::LocalCache>,
    onsets: Arc<diagnosis::Onsets>,
    unused: Arc<auditing::UnusedTypes>,
}

impl Kube {
    /// A preview is an environment on another's cluster.
    pub fn new(
        env: &Environment,
        is_preview: bool,
        source: Arc<dyn ClusterSource>,
        pace: Pace,
    ) -> Self {
        Self {
            api: Arc::new(Api::new(source, pace)),
            env: Arc::new(env.clone()),
            is_preview,
            is_on_existing: false,
            pace,
            local: Arc::default(),
            onsets: Arc::default(),
            unused: Arc::default(),
        }
    }
}
