//! Letting go of an environment, or of a part of one: what loses our marks, and in which order.

mod parts;
pub mod terraform;

use std::sync::Arc;

use eksup_engine::{Address, Inventory, Kind, Resource};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::kinds::compute::Schedule;
use crate::kinds::eks::{AccessEntry, AutoMode, AwsAuth, Cluster, LogGroup};
use crate::kinds::helm::Release;
use crate::kinds::kube::{JobRun, Object, SecretOutline, managed_fields, marks};
use crate::kinds::network::{Route, SecurityGroupRules, VpcRange};
use crate::stack::Finding;
use crate::{Tags, tags};

const TAG_PREFIX: &str = "eksup:";
const METADATA_PREFIX: &str = "eksup/";
/// These tell what has happened to an object. Without them, taking it back would restart its pods
/// or run a migration again.
const HISTORY: [&str; 5] = [
    marks::AFTER_JOBS_ANNOTATION,
    marks::CHANGES_ANNOTATION,
    marks::ENTRIES_ANNOTATION,
    marks::SOURCE_ANNOTATION,
    marks::VERSION_ANNOTATION,
];
/// The field manager of what eksup had applied, once it is forgotten.
const FORMER_MANAGER: &str = "forgotten";
/// These are ours because what holds them is, and have no mark of their own to remove.
const UNMARKED_KINDS: [&str; 5] = [
    AutoMode::NAME,
    Route::NAME,
    Schedule::NAME,
    SecurityGroupRules::NAME,
    VpcRange::NAME,
];
const KUBERNETES_KINDS: [&str; 4] = [AwsAuth::NAME, JobRun::NAME, Object::NAME, Release::NAME];

/// A `forget` that has begun. It is stored in the record.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Forgetting {
    /// Without one, the whole environment is meant.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub address: Option<Address>,
}

impl Forgetting {
    /// What has lost its marks would be made a second time, and the rest deleted from under it.
    pub fn refusal(&self, environment: &str) -> Finding {
        let (what, argument) = match &self.address {
            Some(address) => (format!("{address} of {environment}"), format!(" {address}")),
            None => (environment.to_owned(), String::new()),
        };
        Finding::new(
            format!("{what} is only partly forgotten"),
            format!("finish that with `eksup forget{argument}`"),
        )
    }
}

/// What one `forget` lets go of.
#[derive(Default)]
pub struct Selection {
    /// All of it, with what has no marks of its own.
    pub resources: Vec<Resource>,
    /// What has marks. Each batch is found only while the later ones still have theirs.
    pub batches: Vec<Vec<Resource>>,
    /// What it uses, and stays ours.
    pub still_needed: Vec<Address>,
}

impl Selection {
    pub fn everything(inventory: &Inventory) -> Self {
        let resources: Vec<_> = inventory
            .resources()
            .filter(|one| is_ours(one))
            .cloned()
            .collect();
        let turn = |resource: &Resource| match resource.address.kind() {
            _ if is_in_cluster(&resource.address) => 0,
            Cluster::NAME => 2,
            _ => 1,
        };
        let batch = |number| {
            let due = resources
                .iter()
                .filter(|one| has_marks(one) && turn(one) == number);
            due.cloned().collect()
        };
        Self {
            batches: (0..=2).map(batch).collect(),
            resources,
            still_needed: Vec::new(),
        }
    }

    /// The resource at `address`, with the parts that serve it alone. Nothing, if there is none.
    pub fn of(address: &Address, inventory: &Inventory) -> Result<Self, Finding> {
        parts::select(address, inventory)
    }

    pub fn marked(&self) -> impl Iterator<Item = &Resource> {
        self.batches.iter().flatten()
    }
}

pub fn is_in_cluster(address: &Address) -> bool {
    KUBERNETES_KINDS.contains(&address.kind())
}

/// A plan also lists a log group and access entries that EKS made, where the file asks for them.
fn is_ours(resource: &Resource) -> bool {
    let group = resource.of_kind::<LogGroup>().map(|live| live.spec.tags);
    let entry = resource.of_kind::<AccessEntry>().map(|live| live.spec.tags);
    (group.or(entry)).is_none_or(|found| found.contains_key(tags::ENVIRONMENT))
}

pub fn has_marks(resource: &Resource) -> bool {
    is_ours(resource) && !UNMARKED_KINDS.contains(&resource.address.kind())
}

/// The keys of our own among a resource's tags.
pub fn own_tags(found: &Tags) -> Vec<String> {
    found
        .keys()
        .filter(|key| key.starts_with(TAG_PREFIX))
        .cloned()
        .collect()
}

/// On aws-auth, the annotation that counts a Secret's entries lists our lines, and so is a mark.
fn is_history(object: &Object, key: &str) -> bool {
    HISTORY.contains(&key) && (key != marks::ENTRIES_ANNOTATION || object.is("secret"))
}

/// Whether an object holds nothing but eksup's notes on Secrets, and so goes with the marks.
pub fn is_notes(object: &Object) -> bool {
    object.name() == SecretOutline::CONFIG_MAP && (object.is("configmap") || object.is("secret"))
}

/// The field sets of a forgotten object, with the one that eksup had applied as its own again.
pub fn reclaimed_fields(object: &Object) -> Option<Value> {
    let mut entries = managed_fields::entries(&object.manifest).to_vec();
    if entries.iter().any(managed_fields::is_own) {
        return None;
    }
    let former = (entries.iter_mut()).find(|entry| entry["manager"] == FORMER_MANAGER)?;
    former["manager"] = marks::FIELD_MANAGER.into();
    Some(entries.into())
}

/// A live object as it compares once it is taken back.
pub fn as_reclaimed(mut object: Object) -> Object {
    if let Some(entries) = reclaimed_fields(&object) {
        Arc::make_mut(&mut object.manifest)["metadata"]["managedFields"] = entries;
    }
    object
}

/// A merge patch that takes our marks off a live object, if it has any. It leaves pod templates,
/// whose change would restart pods, and fails if anyone has written meanwhile.
pub fn unmarking(object: &Object) -> Option<Value> {
    let manifest = &*object.manifest;
    let nulled = |field: &str| -> Map<String, Value> {
        let all = manifest["metadata"][field]
            .as_object()
            .into_iter()
            .flatten();
        let ours = all.filter(|(key, value)| {
            (key.starts_with(METADATA_PREFIX) && !is_history(object, key))
                || (*key == marks::MANAGED_BY_LABEL && *value == marks::FIELD_MANAGER)
        });
        ours.map(|(key, _)| (key.clone(), Value::Null)).collect()
    };
    let mut metadata = Map::new();
    for field in ["labels", "annotations"] {
        let removals = nulled(field);
        metadata.extend((!removals.is_empty()).then(|| (field.to_owned(), removals.into())));
    }
    // What eksup has applied is its own even without a label. The set of those fields stays under
    // another name, because only it tells them from the server's defaults.
    let mut managers = managed_fields::entries(manifest).to_vec();
    for entry in &mut managers {
        if managed_fields::is_own(entry) {
            entry["manager"] = FORMER_MANAGER.into();
        }
    }
    managers.retain(|entry| {
        !entry["manager"]
            .as_str()
            .is_some_and(|name| name.starts_with(marks::FIELD_MANAGER))
    });
    if managers != managed_fields::entries(manifest) {
        // The server ignores an empty list, and takes this for one.
        managers.extend(managers.is_empty().then(|| json!({})));
        metadata.insert("managedFields".to_owned(), managers.into());
    }
    if metadata.is_empty() {
        return None;
    }
    metadata.insert(
        "resourceVersion".to_owned(),
        manifest["metadata"]["resourceVersion"].clone(),
    );
    let mut patch = json!({"metadata": metadata});
    // Auto Mode would put these back on its load balancers.
    if object.resource_type().kind == "IngressClassParams"
        && let Some(all) = manifest["spec"]["tags"].as_array()
    {
        let others: Vec<_> = all
            .iter()
            .filter(|tag| tag["key"] != tags::ENVIRONMENT)
            .collect();
        patch["spec"] = json!({"tags": (!others.is_empty()).then_some(others)});
    }
    Some(patch)
}
