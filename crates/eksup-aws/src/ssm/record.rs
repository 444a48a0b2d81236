use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use eksup_engine::{Pass, Result};
use eksup_model::record::{Record, Stored};

use super::{Lease, Parameter, REREAD, REREADS, ROOT};
use crate::{Account, Aws};

const HEAD: &str = "record";
const PARTS: &str = "part/";
const VOLUMES: &str = "volume/";

/// All that Parameter Store holds for one environment.
#[derive(Clone, Debug, Default)]
pub struct StoredRecord {
    stored: Option<Stored>,
    /// Parts that were found, with those that a killed writer left.
    part_names: Vec<String>,
    /// Changes whenever the record is written.
    pub revision: Option<(i64, jiff::Timestamp)>,
    /// Those that nobody has ended, whether they are live or have lapsed.
    pub leases: Vec<Lease>,
    pub(super) ended_leases: Vec<Lease>,
    /// The volumes that a `down` kept because it could not read their claims. They outlast the record.
    pub unjudged_volumes: BTreeSet<String>,
}

impl StoredRecord {
    pub(super) fn of(parameters: &[Parameter]) -> Self {
        let head = parameters.iter().find(|parameter| parameter.name == HEAD);
        let parts: BTreeMap<_, _> = parameters
            .iter()
            .filter_map(|part| {
                Some((
                    part.name.strip_prefix(PARTS)?.to_owned(),
                    part.value.clone(),
                ))
            })
            .collect();
        let (ended_leases, leases) =
            (parameters.iter().filter_map(Lease::of)).partition(Lease::has_ended);
        Self {
            part_names: parts.keys().cloned().collect(),
            stored: head.map(|head| Stored {
                head: head.value.clone(),
                parts,
            }),
            revision: head.map(|head| (head.version, head.modified_at)),
            leases,
            ended_leases,
            unjudged_volumes: (parameters.iter())
                .filter_map(|note| Some(note.name.strip_prefix(VOLUMES)?.to_owned()))
                .collect(),
        }
    }

    /// The lease of the run that holds the lock, by this machine's clock.
    pub fn live_lease(&self) -> Option<&Lease> {
        let now = jiff::Timestamp::now();
        self.leases.iter().find(|lease| lease.is_live(now))
    }

    pub(super) fn every_lease(&self) -> impl Iterator<Item = &Lease> {
        self.leases.iter().chain(&self.ended_leases)
    }

    pub(super) fn lease(&self, number: u64) -> Option<&Lease> {
        self.every_lease().find(|lease| lease.number == number)
    }

    /// Whether any parameter of its lock is there, if only an ended lease.
    pub fn has_lock_parameters(&self) -> bool {
        self.every_lease().next().is_some()
    }

    /// Whether the record is whole, and no older than the last holder of the lock left it.
    pub(super) fn is_current(&self) -> bool {
        let left = (self.ended_leases.iter())
            .filter_map(|lease| Some((lease.number, lease.holder.record_version?)))
            .max();
        let version = self.revision.map(|(version, _)| version);
        !self.lacks_a_part() && version >= left.map(|(_, version)| version)
    }

    /// Whether a run that has only just been killed took the lock after the record that is shown.
    /// It could not say which version it left, but writing one is the first thing that a run does.
    pub(super) fn predates_killed_run(&self, own: u64, now: jiff::Timestamp) -> bool {
        let written_at = self.revision.map(|(_, at)| at);
        self.leases.iter().any(|lease| {
            lease.number != own && lease.is_running(now) && written_at < Some(lease.holder.since)
        })
    }

    /// A listing can show a head before it shows the parts that were written first.
    fn lacks_a_part(&self) -> bool {
        let head = self.head();
        let mut named = head["parts"].as_array().into_iter().flatten();
        named.any(|name| self.part_names.iter().all(|found| name != found.as_str()))
    }

    fn head(&self) -> serde_json::Value {
        let parsed = (self.stored.as_ref()).and_then(|one| serde_json::from_str(&one.head).ok());
        parsed.unwrap_or_default()
    }

    /// Whether its record names `host`, even if this release cannot read the rest of it.
    pub fn is_preview_of(&self, host: &str) -> bool {
        self.head()["host"] == host
    }

    /// Whether its record names this existing cluster, as a preview's does its host's.
    pub fn uses_cluster(&self, name: &str) -> bool {
        self.head()["existing"]["name"] == name
    }

    /// Whether it has a record or a lock.
    pub fn is_in_use(&self) -> bool {
        self.stored.is_some() || !self.leases.is_empty()
    }

    pub fn record(&self) -> Result<Option<Record>> {
        self.stored.as_ref().map(Record::open).transpose()
    }
}

impl Account {
    /// Every environment in the region that has a record, a lock or a noted volume, by name.
    pub async fn stored_records(&self) -> Result<BTreeMap<String, StoredRecord>> {
        let mut by_environment = BTreeMap::<String, Vec<Parameter>>::new();
        for parameter in self.parameters_under(ROOT).await? {
            if let Some((environment, name)) = parameter.name.clone().split_once('/') {
                let parameter = Parameter {
                    name: name.to_owned(),
                    ..parameter
                };
                by_environment
                    .entry(environment.to_owned())
                    .or_default()
                    .push(parameter);
            }
        }
        let records = by_environment
            .into_iter()
            .map(|(name, parameters)| (name, StoredRecord::of(&parameters)));
        Ok(records
            .filter(|(_, saved)| saved.is_in_use() || !saved.unjudged_volumes.is_empty())
            .collect())
    }
}

impl Aws {
    pub async fn stored_record(&self) -> Result<StoredRecord> {
        if let Some(parameters) = self.locked_copy.read() {
            return Ok(StoredRecord::of(&parameters));
        }
        let mut stored = self.listed_record().await?;
        for _ in 0..REREADS {
            if !stored.lacks_a_part() {
                break;
            }
            tokio::time::sleep(self.pace().scaled(REREAD)).await;
            stored = self.listed_record().await?;
        }
        Ok(stored)
    }

    /// What one listing shows, which may be behind.
    pub(super) async fn listed_record(&self) -> Result<StoredRecord> {
        Ok(StoredRecord::of(&self.listed_parameters().await?))
    }

    pub(crate) async fn shared_record(&self, pass: &Pass) -> Result<Arc<StoredRecord>> {
        pass.once(self.stored_record()).await
    }

    /// Makes `ids` the volumes that are noted, and brings `saved` up to date.
    pub async fn note_volumes(
        &self,
        saved: &mut StoredRecord,
        ids: BTreeSet<String>,
    ) -> Result<()> {
        let name = |id| format!("{VOLUMES}{id}");
        for name in ids.difference(&saved.unjudged_volumes).map(name) {
            let note = || self.put_parameter(&name, "unjudged", true);
            self.pace().retry(note).await?;
        }
        for name in saved.unjudged_volumes.difference(&ids).map(name) {
            self.delete_parameter(&name).await?;
        }
        saved.unjudged_volumes = ids;
        Ok(())
    }

    /// Saves `record` even if it is unchanged, so that its revision tells any run that has just
    /// made a plan, and has yet to take the lock, that the plan is stale.
    pub async fn announce_writes(&self, saved: &mut StoredRecord, record: &Record) -> Result<()> {
        saved.stored = None;
        self.save_record(saved, record).await
    }

    /// Writes whatever of `record` differs from `saved`, and brings `saved` up to date.
    pub async fn save_record(&self, saved: &mut StoredRecord, record: &Record) -> Result<()> {
        let stored = record.store();
        let new_parts = stored
            .parts
            .iter()
            .filter(|(name, _)| !saved.part_names.contains(name));
        let mut writes: Vec<_> = new_parts
            .map(|(name, text)| (format!("{PARTS}{name}"), text))
            .collect();
        if saved
            .stored
            .as_ref()
            .is_none_or(|old| old.head != stored.head)
        {
            writes.push((HEAD.to_owned(), &stored.head));
        }
        for (name, text) in writes {
            self.pace()
                .retry(|| self.put_parameter(&name, text, true))
                .await?;
        }
        for name in saved
            .part_names
            .iter()
            .filter(|name| !stored.parts.contains_key(*name))
        {
            self.delete_parameter(&format!("{PARTS}{name}")).await?;
        }
        saved.part_names = stored.parts.keys().cloned().collect();
        saved.stored = Some(stored);
        Ok(())
    }

    /// The head takes its parts into itself first, so that a kill leaves neither half without the other.
    pub async fn delete_record(&self, saved: &mut StoredRecord) -> Result<()> {
        if let Some(mut record) = saved.record()?.filter(|_| !saved.part_names.is_empty()) {
            record.memory = eksup_engine::Memory::default();
            record.sleep = None;
            record.releases.0.clear();
            self.save_record(saved, &record).await?;
        }
        for name in std::mem::take(&mut saved.part_names) {
            self.delete_parameter(&format!("{PARTS}{name}")).await?;
        }
        for ended in std::mem::take(&mut saved.ended_leases) {
            self.delete_lease(ended.number).await?;
        }
        if saved.stored.take().is_some() {
            self.delete_parameter(HEAD).await?;
        }
        Ok(())
    }
}
