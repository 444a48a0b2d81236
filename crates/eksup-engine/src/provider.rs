//! The I/O half of a kind. The executor owns polling, deadlines, retries and events.

use std::time::Duration;

use async_trait::async_trait;

use crate::{Fault, FieldChange, Kind, Live, Pass, Resource, Result, Stage, Status, Step};

/// How far a delete call got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Removal {
    Gone,
    /// The executor reads the resource until it is gone.
    Started,
}

/// Manages one kind. Any method may be cut off or repeated, so each write must be safe to redo.
#[async_trait]
pub trait Provider<K: Kind>: Send + Sync + 'static {
    /// Every resource of this kind that the environment owns. A failed read is an error.
    async fn list(&self, pass: &Pass) -> Result<Vec<Live<K>>>;

    /// Reads one again, by its id. `None` means gone, or not visible yet.
    async fn read(&self, live: &Live<K>, step: &Step) -> Result<Option<Live<K>>> {
        Ok(self
            .list(&step.pass())
            .await?
            .into_iter()
            .find(|other| other.id == live.id))
    }

    /// Makes the one call that creates it, with its tags, and returns what that call made.
    /// The executor then compares again and calls `update` for whatever is still missing.
    async fn create(&self, wanted: &K, step: &Step) -> Result<Live<K>>;

    /// Applies `changes`, and nothing else. It may apply only some: it is called while any remain.
    async fn update(
        &self,
        live: &Live<K>,
        wanted: &K,
        changes: &[FieldChange],
        step: &Step,
    ) -> Result<()>;

    /// Deletes it. That it is already gone is success.
    async fn delete(&self, live: &Live<K>, step: &Step) -> Result<Removal>;

    /// Describes another's resource that holds the unique name which `wanted` needs.
    async fn conflict(&self, _wanted: &K, _pass: &Pass) -> Result<Option<String>> {
        Ok(None)
    }

    /// The resource that is in `conflict`, if this environment may take it over.
    async fn adoptable(&self, _wanted: &K, _pass: &Pass) -> Result<Option<Live<K>>> {
        Ok(None)
    }

    /// Makes an `adoptable` resource ours. The executor then compares, and calls `update`.
    async fn adopt(&self, live: &Live<K>, _wanted: &K, _step: &Step) -> Result<()> {
        Err(Fault::fatal(format!("{} cannot be adopted", live.id)))
    }

    /// Removes our marks from it, and nothing else. That it is already gone is success.
    async fn release(&self, live: &Live<K>, _step: &Step) -> Result<()> {
        Err(Fault::fatal(format!("{} cannot be released", live.id)))
    }

    /// Waits before the next `read`. A provider that can watch returns as soon as there is news.
    async fn pause(&self, _live: &Live<K>, suggested: Duration) {
        tokio::time::sleep(suggested).await;
    }
}

/// Removes what the environment made by itself, such as a controller's load balancers.
/// Only a teardown looks for these.
#[async_trait]
pub trait Sweeper<K: Kind>: Send + Sync + 'static {
    /// They are listed again when this stage opens, and whenever a later delete is blocked.
    fn stage(&self) -> &'static Stage;

    async fn list(&self, pass: &Pass) -> Result<Vec<Live<K>>>;

    async fn delete(&self, live: &Live<K>, step: &Step) -> Result<Removal>;
}

/// Lets go of resources of any kind for good, where [`Provider::release`] leaves a way back.
#[async_trait]
pub trait Releaser: Send + Sync + 'static {
    async fn release(&self, resource: &Resource, step: &Step) -> Result<()>;
}

/// Answers a [`crate::Graph::check`]. It is asked until it is ready, broken or out of time.
#[async_trait]
pub trait Probe<K: Kind>: Send + Sync + 'static {
    async fn probe(&self, wanted: &K) -> Result<(Status, K::Output)>;

    /// Brings about what will not happen by itself. Only [`crate::Plan::finish_with`] leads here.
    async fn prepare(&self, _wanted: &K, _step: &Step) -> Result<()> {
        Ok(())
    }
}
