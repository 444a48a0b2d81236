//! What the providers share in order to take a resource over.

use std::sync::atomic::{AtomicBool, Ordering};

use eksup_engine::{Address, Kind, Live, Pass, Result, Status};
use eksup_model::Tags;
use eksup_model::adoption::{is_unowned, marks};
use eksup_model::tags::{ADDRESS, ADOPTED, ENVIRONMENT, ORIGIN, TagEdits};

use crate::Aws;

/// What this run may take over.
#[derive(Default)]
pub(crate) struct Allowance {
    resources: AtomicBool,
    cluster: AtomicBool,
}

impl Aws {
    /// With `cluster`, one that has our cluster's name and no owner is read as the environment's.
    pub fn allow_adoption(&self, cluster: bool) {
        self.adoption.resources.store(true, Ordering::Relaxed);
        self.adoption.cluster.store(cluster, Ordering::Relaxed);
    }

    pub fn may_adopt_cluster(&self) -> bool {
        self.adoption.cluster.load(Ordering::Relaxed)
    }

    /// Whether this run may adopt, and the cluster is one that another tool made.
    pub(crate) async fn adopts_with_cluster(&self, pass: &Pass) -> Result<bool> {
        if !self.may_adopt_cluster() {
            return Ok(false);
        }
        let cluster = self.own_cluster(pass).await?;
        Ok(cluster
            .is_some_and(|one| is_unowned(&one.spec.tags) || one.spec.tags.contains_key(ORIGIN)))
    }

    /// `found` as it will read once it is adopted, if it may be. `wanted` are the tags that the file
    /// gives it. One that has failed is left, because the next plan would replace it.
    pub(crate) fn as_adopted<K: Kind>(
        &self,
        found: Option<Live<K>>,
        wanted: &Tags,
        tags: fn(&mut K) -> &mut Tags,
    ) -> Option<Live<K>> {
        let mut live = self.as_taken_back(found, wanted, tags)?;
        tags(&mut live.spec).insert(ORIGIN.to_owned(), ADOPTED.to_owned());
        Some(live)
    }

    /// The same for what eksup once made, and so treats as it did then.
    pub(crate) fn as_taken_back<K: Kind>(
        &self,
        found: Option<Live<K>>,
        wanted: &Tags,
        tags: fn(&mut K) -> &mut Tags,
    ) -> Option<Live<K>> {
        let mut live = found.filter(|_| self.adoption.resources.load(Ordering::Relaxed))?;
        let own = tags(&mut live.spec);
        if !is_unowned(own) || matches!(live.status, Status::Failed(_) | Status::Deleting) {
            return None;
        }
        let address = wanted.get(ADDRESS)?;
        own.insert(ENVIRONMENT.to_owned(), self.env.name.clone());
        own.insert(ADDRESS.to_owned(), address.clone());
        live.key = Address::parse(address)?.key().to_owned();
        Some(live)
    }
}

/// The one write that adopts a resource with these wanted tags.
pub(crate) fn marking(wanted: &Tags) -> TagEdits {
    TagEdits {
        set: marks(wanted),
        remove: Vec::new(),
    }
}
