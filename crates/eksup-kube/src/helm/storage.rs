//! Where a release is stored: Helm's Secret for each revision, and our ConfigMap with its ledger.

use std::collections::BTreeSet;
use std::io::{self, Read, Write};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use eksup_engine::{Fault, Result};
use eksup_model::kinds::helm::{DEPLOYED, Fingerprints, Ledger, Operation, Release};
use eksup_model::kinds::kube::{Json, Object, marks};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::chart::Metadata;
use crate::api::Query;
use crate::{Kube, manifests};

/// On the ConfigMap, and on Helm's Secrets, whose environment the release is.
const OWNER_LABEL: &str = "eksup/release-of";
const CHART_LABEL: &str = "eksup/chart";
const VALUES_LABEL: &str = "eksup/values";
const PREFIX: &str = "eksup.release.";
const LEDGER_KEY: &str = "ledger.json.gz";
const FORMAT_VERSION: u32 = 1;
/// A ConfigMap holds 1 MiB.
const MAX_LEDGER_BYTES: usize = 1_000_000;
const FAILED: &str = "failed";
const UNINSTALLED: &str = "uninstalled";

/// The parts of Helm's record that eksup reads. Its dry runs print the same form.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Record {
    manifest: String,
    hooks: Option<Vec<Hook>>,
    pub config: Value,
    pub chart: RecordedChart,
}

#[derive(Deserialize)]
struct Hook {
    manifest: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct RecordedChart {
    pub metadata: Metadata,
}

impl Record {
    /// Its objects and its hooks, as one text.
    pub fn documents(&self) -> String {
        let hooks = self.hooks.iter().flatten().map(|hook| &hook.manifest);
        let all: Vec<_> = std::iter::once(&self.manifest)
            .chain(hooks)
            .cloned()
            .collect();
        all.join("\n---\n")
    }
}

pub(super) struct Revision {
    secret: Object,
    pub number: u64,
    pub status: String,
    pub record: Record,
}

impl Revision {
    fn label(&self, name: &str) -> Option<String> {
        let label = self.secret.manifest["metadata"]["labels"][name].as_str();
        label.map(str::to_owned)
    }

    pub fn fingerprints(&self) -> Option<Fingerprints<String>> {
        Some(Fingerprints {
            chart: self.label(CHART_LABEL)?,
            values: self.label(VALUES_LABEL)?,
        })
    }

    /// Whether Helm is, or was killed while, working on it.
    pub fn is_pending(&self) -> bool {
        ![DEPLOYED, FAILED, UNINSTALLED].contains(&self.status.as_str())
    }
}

/// The revisions whose objects may be live: the deployed one, and all after it.
#[derive(Default)]
pub(super) struct History(pub Vec<Revision>);

impl History {
    /// The last revision, unless that was uninstalled.
    pub fn last(&self) -> Option<&Revision> {
        self.0.last().filter(|last| last.status != UNINSTALLED)
    }

    pub fn deployed(&self) -> Option<&Revision> {
        self.0.first().filter(|first| first.status == DEPLOYED)
    }

    pub fn next_number(&self) -> u64 {
        self.0.last().map_or(1, |last| last.number + 1)
    }

    /// Whether the next run of Helm is an upgrade. An install that did not end is made again, or
    /// its hooks would never run.
    pub fn is_installed(&self, ledger: &Ledger) -> bool {
        let attempt = ledger.attempt.as_ref();
        let was_installing = attempt.is_some_and(|one| one.operation == Operation::Install);
        self.last().is_some() && (self.deployed().is_some() || !was_installing)
    }

    /// Whether Helm saw the ledger's attempt through, although the run that made it did not end.
    pub fn has_landed(&self, ledger: &Ledger) -> bool {
        let pair = self.last().zip(ledger.attempt.as_ref());
        pair.is_some_and(|(last, attempt)| {
            last.status == DEPLOYED && last.number == attempt.revision
        })
    }
}

fn pack(value: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut packer = GzEncoder::new(Vec::new(), Compression::default());
    packer.write_all(&serde_json::to_vec(value)?)?;
    packer.finish()
}

/// Says nothing of the cause, because a parser's message may quote a Secret.
fn unpack<T: DeserializeOwned>(packed: &[u8]) -> Option<T> {
    let mut json = Vec::new();
    GzDecoder::new(packed).read_to_end(&mut json).ok()?;
    serde_json::from_slice(&json).ok()
}

/// Helm encodes its record in base64, and the Secret encodes that again.
fn record_in<T: DeserializeOwned>(secret: &Object) -> Result<T> {
    let once = STANDARD.decode(secret.manifest["data"]["release"].text());
    let twice = once.and_then(|once| STANDARD.decode(once));
    twice.ok().and_then(|packed| unpack(&packed)).ok_or_else(|| {
        Fault::fatal(format!("Helm's record in {secret:?} is damaged"))
            .with_hint("delete that Secret; `eksup up` then installs or upgrades the release over its objects")
    })
}

fn unwritable(error: io::Error) -> Fault {
    Fault::fatal(format!("a release's record cannot be encoded: {error}"))
}

/// The ConfigMap of a release's ledger, without its content.
pub(super) fn ledger_map(release: &Release) -> Object {
    let metadata =
        json!({"name": format!("{PREFIX}{}", release.name), "namespace": release.namespace});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}).into()
}

/// One that is damaged is an empty one, which the next upgrade writes again.
pub(super) fn ledger_in(map: &Object) -> Result<Ledger> {
    let format = map.manifest["data"]["formatVersion"].text().parse::<u32>();
    if format.is_ok_and(|format| format > FORMAT_VERSION) {
        return Err(Fault::fatal(format!("a newer eksup wrote {map:?}")).with_hint("upgrade eksup"));
    }
    let packed = STANDARD.decode(map.manifest["binaryData"][LEDGER_KEY].text());
    Ok(packed
        .ok()
        .and_then(|packed| unpack(&packed))
        .unwrap_or_default())
}

impl Kube {
    fn owner_label(&self) -> String {
        marks::environment_label(&self.env.name)
    }

    /// The labels for a revision that eksup makes, as Helm's flag takes them.
    pub(super) fn revision_labels(&self, release: &Release) -> String {
        let mut labels = format!("--labels={OWNER_LABEL}={}", self.owner_label());
        if let Some(Fingerprints { chart, values }) = &release.fingerprints {
            labels.push_str(&format!(",{CHART_LABEL}={chart},{VALUES_LABEL}={values}"));
        }
        labels
    }

    pub(super) fn made(&self, revision: &Revision) -> bool {
        revision.label(OWNER_LABEL) == Some(self.owner_label())
    }

    /// Each of our releases, by its name and namespace alone, with the ConfigMap of its ledger.
    pub(super) async fn ledger_maps(&self) -> Result<Vec<(Release, Object)>> {
        let labels = format!("{OWNER_LABEL}={}", self.owner_label());
        let maps = self
            .api
            .objects::<ConfigMap>(Query::labelled(&labels))
            .await?;
        let named = maps.into_iter().filter_map(|map| {
            let release = Release {
                name: map.name().strip_prefix(PREFIX)?.to_owned(),
                namespace: map.namespace().to_owned(),
                ..Release::default()
            };
            Some((release, map))
        });
        Ok(named.collect())
    }

    pub(super) async fn ledger_of(&self, release: &Release) -> Result<Ledger> {
        let map = self.api.reload(&ledger_map(release)).await?;
        map.as_ref().map_or(Ok(Ledger::default()), ledger_in)
    }

    pub(super) async fn save_ledger(&self, release: &Release, mut ledger: Ledger) -> Result<()> {
        let mut packed = pack(&ledger).map_err(unwritable)?;
        if packed.len() > MAX_LEDGER_BYTES {
            ledger.definitions = None;
            packed = pack(&ledger).map_err(unwritable)?;
        }
        let mut map = Value::clone(&ledger_map(release).manifest);
        map["metadata"]["labels"] = json!({OWNER_LABEL: self.owner_label()});
        map["data"] = json!({"formatVersion": FORMAT_VERSION.to_string()});
        map["binaryData"] = json!({LEDGER_KEY: STANDARD.encode(packed)});
        self.api.apply(&map.into()).await.map(drop)
    }

    pub(super) async fn history(&self, release: &Release) -> Result<History> {
        let labels = format!("owner=helm,name={},status!=superseded", release.name);
        let query = Query::labelled(&labels).within(&release.namespace);
        let mut secrets = self.api.objects::<Secret>(query).await?;
        let label = |secret: &Object, name: &str| {
            secret.manifest["metadata"]["labels"][name]
                .text()
                .to_owned()
        };
        let number = |secret: &Object| label(secret, "version").parse::<u64>().unwrap_or(0);
        secrets.sort_by_key(number);
        let deployed = secrets
            .iter()
            .rposition(|one| label(one, "status") == DEPLOYED);
        let revisions = secrets
            .into_iter()
            .skip(deployed.unwrap_or(0))
            .map(|secret| {
                Ok(Revision {
                    number: number(&secret),
                    status: label(&secret, "status"),
                    record: record_in(&secret)?,
                    secret,
                })
            });
        revisions.collect::<Result<_>>().map(History)
    }

    /// Leaves the release to Helm alone. The ledger goes last, since the release is found by it.
    pub(crate) async fn unmark_release(&self, release: &Release) -> Result<()> {
        let labels = format!("owner=helm,name={},{OWNER_LABEL}", release.name);
        let query = Query::labelled(&labels).within(&release.namespace);
        for secret in self.api.objects::<Secret>(query).await? {
            self.unmark_object(&secret).await?;
        }
        self.api.delete(&ledger_map(release)).await
    }

    /// Helm refuses to touch a release that is pending, and has no command that ends that state.
    pub(super) async fn fail_pending(&self, history: &History) -> Result<()> {
        for revision in history.0.iter().filter(|one| one.is_pending()) {
            self.rewrite(revision, FAILED, |record| {
                record["info"]["status"] = FAILED.into();
                record["info"]["description"] = "Interrupted".into();
            })
            .await?;
        }
        Ok(())
    }

    /// Leaves the objects, which the next install takes for its own.
    pub(super) async fn purge(&self, history: &History) -> Result<()> {
        for revision in history.0.iter().filter(|one| one.status != UNINSTALLED) {
            self.api.delete(&revision.secret).await?;
        }
        Ok(())
    }

    /// Takes objects out of the stored manifests, so that no upgrade or uninstall deletes them.
    pub(super) async fn forget(
        &self,
        release: &Release,
        history: &History,
        keys: &BTreeSet<String>,
    ) -> Result<()> {
        let is_meant = |object: &Object| {
            let (word, name) = (object.resource_type().word(), object.name());
            let namespace = Some(object.namespace()).filter(|own| !own.is_empty());
            let namespace = namespace.unwrap_or(&release.namespace);
            keys.contains(&format!("{word}/{name}"))
                || keys.contains(&format!("{word}/{namespace}/{name}"))
        };
        let stays = |document: &&str| {
            !manifests::parse(document, "").is_ok_and(|objects| objects.iter().any(is_meant))
        };
        for revision in history.0.iter().filter(|_| !keys.is_empty()) {
            let manifest = &revision.record.manifest;
            let rest = manifest
                .split("\n---\n")
                .filter(stays)
                .collect::<Vec<_>>()
                .join("\n---\n");
            if rest != *manifest {
                let edit = |record: &mut Value| record["manifest"] = rest.into();
                self.rewrite(revision, &revision.status, edit).await?;
            }
        }
        Ok(())
    }

    async fn rewrite(
        &self,
        revision: &Revision,
        status: &str,
        edit: impl FnOnce(&mut Value),
    ) -> Result<()> {
        let mut record: Value = record_in(&revision.secret)?;
        edit(&mut record);
        let encoded = STANDARD.encode(STANDARD.encode(pack(&record).map_err(unwritable)?));
        let version = &revision.secret.manifest["metadata"]["resourceVersion"];
        let metadata = json!({"labels": {"status": status}, "resourceVersion": version});
        let patch = json!({"metadata": metadata, "data": {"release": encoded}});
        self.api.merge(&revision.secret, &patch).await.map(drop)
    }
}
