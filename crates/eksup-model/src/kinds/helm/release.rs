use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use eksup_config::Chart;
use eksup_engine::{Changes, FieldChange, Fields, Kind, LastApplied, Stage, Usual};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Ledger, ownership};
use crate::kinds::kube::Object;
use crate::kinds::{Policy, Registered, Section};
use crate::sensitive::Digest;
use crate::stack::Finding;
use crate::stages;

pub const DEPLOYED: &str = "deployed";
/// The path of the one change that is made without a run of Helm.
const LEDGER: &str = "record";
/// A shorter value of a Secret is more likely a user's or a database's name, which other objects
/// have for reasons of their own.
const SHORTEST_GENERATED: usize = 10;

/// A Helm release. Its key is `NAMESPACE/NAME`.
#[derive(Clone, Default)]
pub struct Release {
    pub name: String,
    pub namespace: String,
    pub inputs: Inputs,
    /// Exact, and therefore stored only in Helm's own Secret.
    pub fingerprints: Option<Fingerprints<String>>,
    /// As they are rendered, with the marks that Helm adds.
    pub objects: Vec<Object>,
    pub hooks: Vec<Object>,
    /// What its `crds/` hold. These are eksup's to apply, because Helm would never update them.
    pub definitions: Vec<Object>,
    /// The texts of its values that came from variables.
    pub secrets: Vec<String>,
    /// The cluster has no nodes, so nothing that needs a pod can happen.
    pub is_scaled_to_zero: bool,
    /// Of a wanted release.
    pub request: Arc<Request>,
    /// Of a live one.
    pub found: Arc<Found>,
}

/// What a revision was made from. It is a stored format.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Inputs {
    pub chart: String,
    pub version: String,
    /// The API versions that its templates look for in `.Capabilities`.
    pub asked: BTreeSet<String>,
    /// Those of them that the cluster serves.
    pub capabilities: BTreeSet<String>,
    /// JSON pointers to its values that came from variables.
    pub sensitive: BTreeSet<String>,
    /// For auditors, where the environment has any.
    pub digests: Option<Fingerprints<Digest>>,
    /// How often the data of each of its Secrets and ConfigMaps has changed, if ever.
    pub change_counts: BTreeMap<String, u64>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Fingerprints<T> {
    pub chart: T,
    pub values: T,
}

#[derive(Clone, Default)]
pub struct Request {
    pub chart: Chart,
    pub base_dir: PathBuf,
    /// The content of each values file, in order, and last the values in the config itself.
    pub values: Vec<Vec<u8>>,
    /// Why the revision `seen` needs an upgrade, although its chart and values are the wanted ones.
    pub reasons: Vec<FieldChange>,
    pub seen: u64,
    /// Its objects are what an install or an upgrade would make, and not what the last one made.
    pub is_rendered: bool,
    /// They were rendered without the cluster, so `lookup` found nothing.
    pub is_estimate: bool,
    /// The keys of its objects that are missing or were edited.
    pub drifted: BTreeSet<String>,
    /// The DNS names in Ingresses' status that belong to no load balancer.
    pub lost_load_balancers: BTreeSet<String>,
    pub adoption: Option<Adoption>,
    /// Helm has a release of this name, which is not this environment's.
    pub is_foreign: bool,
    /// The keys of the environment's other releases, which it may take objects from.
    pub siblings: BTreeSet<String>,
    /// The keys of the objects that leave it for another place in the file.
    pub spared: BTreeSet<String>,
    pub blockers: Vec<Finding>,
    /// What this caller could not compare.
    pub uncompared: Vec<String>,
}

/// How objects that exist become a release's. It is a stored format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Adoption {
    /// The chart is rendered as for an upgrade.
    pub as_upgrade: bool,
    /// Its objects change too, so its upgrade hooks run.
    pub runs_hooks: bool,
}

#[derive(Clone, Default)]
pub struct Found {
    /// Helm's word for its last revision, or what else keeps it from counting as deployed.
    pub status: String,
    /// The revision that is deployed, or 0.
    pub revision: u64,
    /// Whether this caller may read Helm's Secrets.
    pub is_readable: bool,
    pub ledger: Arc<Ledger>,
    /// The resource version of the ConfigMap that holds the ledger.
    pub ledger_version: String,
    /// Its live objects, by key.
    pub objects: BTreeMap<String, Object>,
    /// The keys of those that this caller may not read.
    pub unreadable: BTreeSet<String>,
    /// The values of each revision whose objects may be live.
    pub values: Vec<Value>,
}

impl Release {
    pub fn key(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }

    /// The labels and annotations that Helm gives each of its objects.
    pub fn ownership(&self) -> Value {
        ownership(&self.namespace, &self.name)
    }

    /// Whether a live object says that it is this release's.
    pub fn owns(&self, object: &Object) -> bool {
        object.release_key() == Some(self.key())
    }

    /// The annotation that wakes the controller for a live Ingress whose load balancer was deleted.
    pub fn wake_up(&self, live: &Object) -> Option<(&'static str, &String)> {
        let lost = &self.request.lost_load_balancers;
        let name = lost.get(&live.output().load_balancer)?;
        Some((crate::kinds::kube::marks::LOST_ANNOTATION, name))
    }

    /// Whether any of a release's changes takes an install or an upgrade.
    pub fn needs_helm(changes: &[FieldChange]) -> bool {
        changes.go_beyond(&[LEDGER])
    }

    /// The texts that nothing may show: those from variables, and its Secrets' values, which a chart
    /// may repeat in other objects.
    pub fn hidden(&self) -> Vec<String> {
        let objects = self.objects.iter().chain(&self.hooks);
        let secrets = (objects.chain(self.found.objects.values())).filter(|one| one.is("secret"));
        let values = secrets.flat_map(Object::sensitive_values);
        // Of a whole file, the short lines are words that any object may have.
        let lines = values
            .filter_map(|value| Some(value.lines().max_by_key(|line| line.len())?.to_owned()));
        let long = lines.filter(|line| line.len() >= SHORTEST_GENERATED);
        let all: BTreeSet<_> = long.chain(self.secrets.iter().cloned()).collect();
        all.into_iter().collect()
    }

    /// The API versions that the CRDs among its templates serve.
    pub fn defined_versions(&self) -> BTreeSet<String> {
        let objects = self.objects.iter().chain(&self.hooks);
        objects.flat_map(Object::served_versions).collect()
    }

    /// Whether its chart, and whether its values, are other than those of `live`.
    fn edits(&self, live: &Self) -> [bool; 2] {
        fn differ<T: PartialEq>(
            wanted: &Option<Fingerprints<T>>,
            live: &Option<Fingerprints<T>>,
        ) -> Option<[bool; 2]> {
            let (wanted, live) = wanted.as_ref().zip(live.as_ref())?;
            Some([wanted.chart != live.chart, wanted.values != live.values])
        }
        differ(&self.fingerprints, &live.fingerprints)
            .or_else(|| differ(&self.inputs.digests, &live.inputs.digests))
            .unwrap_or_default()
    }
}

/// Shows the key alone, because the rest may hold secrets.
impl fmt::Debug for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.key())
    }
}

impl Kind for Release {
    const NAME: &'static str = "helm-release";
    const STAGE: &'static Stage = &stages::CONTROLLERS;
    type Output = ();

    /// These only describe a new release.
    fn fields(&self, fields: &mut Fields) {
        fields.exact("chart", &self.inputs.chart).headline();
        fields.exact("version", &self.inputs.version).headline();
    }

    /// Two renders are never compared, because a chart may draw random values at each.
    fn diff(&self, live: &Self, _: &LastApplied) -> Vec<FieldChange> {
        let mut changes = Fields::of(self).diff(&Fields::of(live), &LastApplied::default());
        let is_new_version = !changes.is_empty();
        let mut note = |path: &str, before: &str, after: &str| {
            changes.push(FieldChange::new(path, json!(before), json!(after)));
        };
        // Any value may be a password, so the objects alone show what an edit does.
        let [chart, values] = self.edits(live);
        if chart && !is_new_version {
            note("chart", "as installed", "as in the file");
        }
        if values {
            note("values", "as installed", "as in the file");
        }
        if live.found.status != DEPLOYED {
            note("status", &live.found.status, DEPLOYED);
        }
        if self.request.seen == live.found.revision {
            changes.extend(self.request.reasons.iter().cloned());
        }
        let is_outdated = live.found.ledger.attempt.is_some()
            || self.inputs.digests != live.inputs.digests
            || self.inputs.sensitive != live.inputs.sensitive;
        if changes.is_empty() && is_outdated {
            changes.push(FieldChange::new(
                LEDGER,
                json!("outdated"),
                json!("current"),
            ));
        }
        changes
    }

    fn predict(&self) {}

    /// As early as any of its objects must go, so that the controllers which they need still run.
    fn stage(&self) -> &'static Stage {
        let defined = self.definitions.iter().chain(&self.objects);
        let own: BTreeSet<_> = defined.flat_map(Object::served_versions).collect();
        let needs_another = |object: &Object| {
            let resource_type = object.resource_type();
            object.has_load_balancer()
                || object.is("persistentvolumeclaim")
                || !(resource_type.is_built_in() || own.contains(&resource_type.api_version))
        };
        if self.objects.iter().any(needs_another) {
            &stages::WORKLOADS
        } else {
            Self::STAGE
        }
    }

    fn usual(&self) -> Usual {
        Usual::seconds(30, 30, 5)
    }

    fn is_rechecked(&self) -> bool {
        true
    }

    fn is_awaited(&self) -> bool {
        !self.is_scaled_to_zero
    }
}

impl Registered for Release {
    const SECTION: Section = Section::Workloads;

    fn permissions(_policy: &mut Policy<'_>) {}

    fn is_system(key: &str) -> bool {
        // An object's key has its type before its namespace.
        Object::is_system(&format!("/{key}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn release(values: &str, revision: u64) -> Release {
        let digest = |part: &str| Digest::of("salt", "a", &json!(part));
        let mut release = Release {
            fingerprints: Some(Fingerprints {
                chart: "chart".to_owned(),
                values: values.to_owned(),
            }),
            found: Arc::new(Found {
                status: DEPLOYED.to_owned(),
                revision,
                ..Found::default()
            }),
            ..Release::default()
        };
        release.inputs.digests = Some(Fingerprints {
            chart: digest("chart"),
            values: digest(values),
        });
        release
    }

    fn paths(wanted: &Release, live: &Release) -> Vec<String> {
        let changes = wanted.diff(live, &LastApplied::default());
        changes.into_iter().map(|change| change.path).collect()
    }

    #[test]
    fn an_auditor_sees_an_edit_by_its_digest() {
        let mut live = release("old", 1);
        live.fingerprints = None;
        assert_eq!(paths(&release("new", 0), &live), ["values"]);
        assert!(paths(&release("old", 0), &live).is_empty());
    }

    #[test]
    fn digests_for_new_auditors_take_no_upgrade() {
        let mut live = release("same", 1);
        live.inputs.digests = None;
        let changes = release("same", 0).diff(&live, &LastApplied::default());
        assert!(changes.len() == 1 && !Release::needs_helm(&changes));
    }

    #[test]
    fn a_repair_takes_one_upgrade() {
        let mut wanted = release("same", 0);
        wanted.request = Arc::new(Request {
            reasons: vec![FieldChange::new("objects", json!(1), json!(0))],
            seen: 3,
            ..Request::default()
        });
        assert_eq!(paths(&wanted, &release("same", 3)), ["objects"]);
        assert!(paths(&wanted, &release("same", 4)).is_empty());
    }
}
