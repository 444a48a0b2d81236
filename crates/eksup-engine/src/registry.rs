//! The providers, by the name of their kind.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::Semaphore;

use crate::erased::{Output, Spec, spec_as};
use crate::{
    Fault, FieldChange, Kind, Pass, Probe, Provider, Removal, Resource, Result, Stage, Status,
    Step, Sweeper,
};

/// Calls in flight for one kind. It keeps a large environment within AWS's burst limits.
const CALLS_PER_KIND: usize = 12;

#[derive(Default)]
pub struct Registry {
    releaser: Option<Arc<dyn crate::Releaser>>,
    providers: BTreeMap<&'static str, Arc<dyn AnyProvider>>,
    removers: BTreeMap<&'static str, Arc<dyn AnyRemover>>,
    probes: BTreeMap<&'static str, Arc<dyn AnyProbe>>,
    sweeps: BTreeMap<&'static str, &'static Stage>,
}

impl Registry {
    pub fn provide<K: Kind>(&mut self, provider: impl Provider<K>) {
        let managed = Arc::new(Managed::<K>(
            Box::new(provider),
            Semaphore::new(CALLS_PER_KIND),
        ));
        self.removers.insert(K::NAME, managed.clone());
        self.providers.insert(K::NAME, managed);
    }

    pub fn sweep<K: Kind>(&mut self, sweeper: impl Sweeper<K>) {
        self.sweeps.insert(K::NAME, sweeper.stage());
        self.removers
            .insert(K::NAME, Arc::new(Swept::<K>(Box::new(sweeper))));
    }

    pub fn probe<K: Kind>(&mut self, probe: impl Probe<K>) {
        self.probes
            .insert(K::NAME, Arc::new(Probed(probe, PhantomData)));
    }

    /// Has `releaser` make every release, in place of each kind's provider.
    pub fn release_with(&mut self, releaser: impl crate::Releaser) {
        self.releaser = Some(Arc::new(releaser));
    }

    pub(crate) async fn release(&self, resource: &Resource, step: &Step) -> Result<()> {
        match &self.releaser {
            Some(releaser) => releaser.release(resource, step).await,
            None => {
                self.provider(resource.address.kind())?
                    .release(resource, step)
                    .await
            }
        }
    }

    /// Every kind that can be listed.
    pub fn kinds(&self) -> impl Iterator<Item = &'static str> {
        self.removers.keys().copied()
    }

    pub(crate) fn provider(&self, kind: &str) -> Result<&dyn AnyProvider> {
        registered(&self.providers, kind)
    }

    pub(crate) fn remover(&self, kind: &str) -> Result<&dyn AnyRemover> {
        registered(&self.removers, kind)
    }

    pub(crate) fn prober(&self, kind: &str) -> Result<&dyn AnyProbe> {
        registered(&self.probes, kind)
    }

    pub(crate) fn managed_kinds(&self) -> impl Iterator<Item = &'static str> {
        self.providers.keys().copied()
    }

    pub(crate) fn swept_kinds(&self) -> impl Iterator<Item = (&'static str, &'static Stage)> {
        self.sweeps.iter().map(|(kind, stage)| (*kind, *stage))
    }
}

fn registered<'a, T: ?Sized>(all: &'a BTreeMap<&str, Arc<T>>, kind: &str) -> Result<&'a T> {
    let unknown = || format!("nothing here can manage resources of the kind {kind}");
    let found = all.get(kind).map(Arc::as_ref);
    found.ok_or_else(|| Fault::fatal(unknown()))
}

#[async_trait]
pub(crate) trait AnyRemover: Send + Sync {
    async fn list(&self, pass: &Pass) -> Result<Vec<Resource>>;
    async fn read(&self, live: &Resource, step: &Step) -> Result<Option<Resource>>;
    async fn delete(&self, live: &Resource, step: &Step) -> Result<Removal>;

    async fn pause(&self, _live: &Resource, suggested: Duration) {
        tokio::time::sleep(suggested).await;
    }
}

#[async_trait]
pub(crate) trait AnyProvider: AnyRemover {
    async fn create(&self, wanted: &Spec, step: &Step) -> Result<Resource>;
    async fn update(
        &self,
        live: &Resource,
        wanted: &Spec,
        changes: &[FieldChange],
        step: &Step,
    ) -> Result<()>;
    async fn conflict(&self, wanted: &Spec, pass: &Pass) -> Result<Option<String>>;
    async fn adoptable(&self, wanted: &Spec, pass: &Pass) -> Result<Option<Resource>>;
    async fn adopt(&self, live: &Resource, wanted: &Spec, step: &Step) -> Result<()>;
    async fn release(&self, live: &Resource, step: &Step) -> Result<()>;
}

#[async_trait]
pub(crate) trait AnyProbe: Send + Sync {
    async fn probe(&self, wanted: &Spec) -> Result<(Status, Output)>;
    async fn prepare(&self, wanted: &Spec, step: &Step) -> Result<()>;
}

struct Managed<K: Kind>(Box<dyn Provider<K>>, Semaphore);

#[async_trait]
impl<K: Kind> AnyRemover for Managed<K> {
    async fn list(&self, pass: &Pass) -> Result<Vec<Resource>> {
        let found = self.0.list(pass).await?;
        Ok(found.into_iter().map(Resource::from).collect())
    }

    async fn read(&self, live: &Resource, step: &Step) -> Result<Option<Resource>> {
        Ok(self.0.read(&live.typed(), step).await?.map(Resource::from))
    }

    async fn delete(&self, live: &Resource, step: &Step) -> Result<Removal> {
        let _turn = self.1.acquire().await;
        step.permit_write()?;
        self.0.delete(&live.typed(), step).await
    }

    async fn pause(&self, live: &Resource, suggested: Duration) {
        self.0.pause(&live.typed(), suggested).await;
    }
}

#[async_trait]
impl<K: Kind> AnyProvider for Managed<K> {
    async fn create(&self, wanted: &Spec, step: &Step) -> Result<Resource> {
        let _turn = self.1.acquire().await;
        step.permit_write()?;
        Ok(self.0.create(spec_as(wanted), step).await?.into())
    }

    async fn update(
        &self,
        live: &Resource,
        wanted: &Spec,
        changes: &[FieldChange],
        step: &Step,
    ) -> Result<()> {
        let _turn = self.1.acquire().await;
        step.permit_write()?;
        self.0
            .update(&live.typed(), spec_as(wanted), changes, step)
            .await
    }

    async fn conflict(&self, wanted: &Spec, pass: &Pass) -> Result<Option<String>> {
        let _turn = self.1.acquire().await;
        self.0.conflict(spec_as(wanted), pass).await
    }

    async fn adoptable(&self, wanted: &Spec, pass: &Pass) -> Result<Option<Resource>> {
        let _turn = self.1.acquire().await;
        let found = self.0.adoptable(spec_as(wanted), pass).await?;
        Ok(found.map(Resource::from))
    }

    async fn adopt(&self, live: &Resource, wanted: &Spec, step: &Step) -> Result<()> {
        let _turn = self.1.acquire().await;
        step.permit_write()?;
        self.0.adopt(&live.typed(), spec_as(wanted), step).await
    }

    async fn release(&self, live: &Resource, step: &Step) -> Result<()> {
        let _turn = self.1.acquire().await;
        step.permit_write()?;
        self.0.release(&live.typed(), step).await
    }
}

struct Swept<K: Kind>(Box<dyn Sweeper<K>>);

#[async_trait]
impl<K: Kind> AnyRemover for Swept<K> {
    async fn list(&self, pass: &Pass) -> Result<Vec<Resource>> {
        let found = self.0.list(pass).await?;
        Ok(found.into_iter().map(Resource::from).collect())
    }

    async fn read(&self, live: &Resource, step: &Step) -> Result<Option<Resource>> {
        let found = self.list(&step.pass()).await?;
        Ok(found.into_iter().find(|other| other.id == live.id))
    }

    async fn delete(&self, live: &Resource, step: &Step) -> Result<Removal> {
        step.permit_write()?;
        self.0.delete(&live.typed(), step).await
    }
}

struct Probed<K, P>(P, PhantomData<fn() -> K>);

#[async_trait]
impl<K: Kind, P: Probe<K>> AnyProbe for Probed<K, P> {
    async fn probe(&self, wanted: &Spec) -> Result<(Status, Output)> {
        let (status, output) = self.0.probe(spec_as(wanted)).await?;
        Ok((status, Arc::new(output)))
    }

    async fn prepare(&self, wanted: &Spec, step: &Step) -> Result<()> {
        self.0.prepare(spec_as(wanted), step).await
    }
}
