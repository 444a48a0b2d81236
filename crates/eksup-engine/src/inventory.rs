//! What exists.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::erased::{Output, Spec, output_as, spec_as};
use crate::{Address, Fault, Kind};

/// A live resource's condition. The text says what it waits on, or what went wrong.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Status {
    Ready,
    /// It is being created or updated, and takes no writes until that ends.
    Busy(String),
    /// It takes writes, but does not serve yet.
    Settling(String),
    /// It takes writes, and will not serve until something changes, so a run ends early.
    Broken(String),
    /// It is beyond repair, and must be deleted and made again.
    Failed(String),
    Deleting,
}

impl Status {
    /// What keeps it from being ready.
    pub fn problem(&self) -> Option<&str> {
        match self {
            Self::Ready => None,
            Self::Busy(text) | Self::Settling(text) | Self::Broken(text) | Self::Failed(text) => {
                Some(text)
            }
            Self::Deleting => Some("being deleted"),
        }
    }

    pub(crate) fn is_lost(&self) -> bool {
        matches!(self, Self::Failed(_) | Self::Deleting)
    }
}

/// One of our resources, as it was found.
#[derive(Clone, Debug)]
pub struct Live<K: Kind> {
    /// The key of its address.
    pub key: String,
    /// Tells it from a duplicate at the same address, and is how other resources refer to it.
    pub id: String,
    pub spec: K,
    pub output: K::Output,
    pub status: Status,
}

/// A [`Live`] of any kind.
#[derive(Clone, Debug)]
pub struct Resource {
    pub address: Address,
    pub id: String,
    pub status: Status,
    pub(crate) spec: Spec,
    pub(crate) output: Output,
}

impl Resource {
    pub fn summary(&self) -> String {
        self.spec.summary()
    }

    pub fn of_kind<K: Kind>(&self) -> Option<Live<K>> {
        (self.address.kind() == K::NAME).then(|| self.typed())
    }

    /// Whether any of its fields holds this text, as JSON spells it.
    pub fn mentions(&self, text: &str) -> bool {
        self.spec.all_fields().mentions(text)
    }

    pub(crate) fn typed<K: Kind>(&self) -> Live<K> {
        Live {
            key: self.address.key().to_owned(),
            id: self.id.clone(),
            spec: spec_as::<K>(&self.spec).clone(),
            output: output_as::<K>(&self.output).clone(),
            status: self.status.clone(),
        }
    }
}

impl<K: Kind> From<Live<K>> for Resource {
    fn from(live: Live<K>) -> Self {
        Self {
            address: Address::new(K::NAME, &live.key),
            id: live.id,
            status: live.status,
            spec: Arc::new(live.spec),
            output: Arc::new(live.output),
        }
    }
}

/// Everything that an environment owns, and the kinds that could not be read.
#[derive(Clone, Debug, Default)]
pub struct Inventory {
    by_address: BTreeMap<Address, Vec<Resource>>,
    unread: BTreeMap<&'static str, Fault>,
    /// What is here although it is not ours yet.
    pub(crate) adoptable: BTreeSet<Address>,
}

impl Inventory {
    pub fn insert(&mut self, resource: impl Into<Resource>) {
        let resource = resource.into();
        let duplicates = self.by_address.entry(resource.address.clone()).or_default();
        duplicates.retain(|duplicate| duplicate.id != resource.id);
        duplicates.push(resource);
        duplicates.sort_by(|a, b| a.id.cmp(&b.id));
    }

    pub fn resources(&self) -> impl Iterator<Item = &Resource> {
        self.by_address.values().flatten()
    }

    pub fn all<K: Kind>(&self) -> impl Iterator<Item = Live<K>> {
        (self.by_address.range(Address::new(K::NAME, "")..))
            .take_while(|(address, _)| address.kind() == K::NAME)
            .flat_map(|(_, duplicates)| duplicates.iter().map(Resource::typed))
    }

    /// The resource at a key, unless it has failed or is being deleted.
    pub fn get<K: Kind>(&self, key: &str) -> Option<Live<K>> {
        let duplicates = self.at(&Address::new(K::NAME, key));
        duplicates
            .iter()
            .find(|resource| !resource.status.is_lost())
            .map(Resource::typed)
    }

    /// Each kind that could not be read, and why. Nothing is known about its resources.
    pub fn unread(&self) -> impl Iterator<Item = (&'static str, &Fault)> {
        self.unread.iter().map(|(kind, fault)| (*kind, fault))
    }

    pub(crate) fn at(&self, address: &Address) -> &[Resource] {
        self.by_address.get(address).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn is_unread(&self, kind: &str) -> bool {
        self.unread.contains_key(kind)
    }

    pub(crate) fn set_kind(&mut self, kind: &'static str, listed: Result<Vec<Resource>, Fault>) {
        self.by_address.retain(|address, _| address.kind() != kind);
        self.unread.remove(kind);
        match listed {
            Ok(resources) => resources
                .into_iter()
                .for_each(|resource| self.insert(resource)),
            Err(fault) => drop(self.unread.insert(kind, fault)),
        }
    }
}
