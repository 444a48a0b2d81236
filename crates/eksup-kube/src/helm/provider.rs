//! The provider of Helm releases.

use async_trait::async_trait;
use eksup_engine::{
    Class, Fault, FieldChange, Live, Pass, Provider, Purpose, Removal, Result, Step,
};
use eksup_model::kinds::helm::Release;
use futures::future::try_join_all;

use super::storage::ledger_map;
use crate::Kube;

#[async_trait]
impl Provider<Release> for Kube {
    async fn list(&self, pass: &Pass) -> Result<Vec<Live<Release>>> {
        // A release goes with its cluster, and what it made in AWS is found by its objects.
        if (pass.purpose() == Purpose::Teardown && self.owns_cluster()) || self.is_preview {
            return Ok(Vec::new());
        }
        let maps = self.ledger_maps().await?;
        let mut loads = Vec::new();
        for (named, map) in &maps {
            loads.push(self.load_release(named, Some(map)));
        }
        try_join_all(loads).await
    }

    async fn read(&self, known: &Live<Release>, step: &Step) -> Result<Option<Live<Release>>> {
        self.reload_release(known, step).await
    }

    async fn create(&self, wanted: &Release, step: &Step) -> Result<Live<Release>> {
        self.deploy(wanted, true, step).await?;
        let read = || async {
            let map = self.api.reload(&ledger_map(wanted)).await?;
            let map =
                map.ok_or_else(|| Fault::new(Class::Lagging, "its ConfigMap is not visible"))?;
            self.load_release(wanted, Some(&map)).await
        };
        step.retry(read).await
    }

    async fn update(
        &self,
        _live: &Live<Release>,
        wanted: &Release,
        changes: &[FieldChange],
        step: &Step,
    ) -> Result<()> {
        self.deploy(wanted, Release::needs_helm(changes), step)
            .await
    }

    async fn delete(&self, known: &Live<Release>, step: &Step) -> Result<Removal> {
        self.uninstall(&known.spec, step)
            .await
            .map(|()| Removal::Gone)
    }

    /// Only one that may be adopted. Any other is a blocker of its own, with a hint that fits.
    async fn conflict(&self, wanted: &Release, _pass: &Pass) -> Result<Option<String>> {
        Ok(wanted
            .request
            .is_foreign
            .then(|| "Helm installed it".to_owned()))
    }

    async fn adoptable(&self, wanted: &Release, _pass: &Pass) -> Result<Option<Live<Release>>> {
        self.load_release(wanted, None).await.map(Some)
    }

    async fn adopt(&self, _live: &Live<Release>, wanted: &Release, step: &Step) -> Result<()> {
        self.deploy(wanted, true, step).await
    }
}
