//! What a server-side apply would change.
//!
//! A wanted field must be there with its value. A field that is there and not wanted counts only
//! if the server says that we set it, so defaults and others' additions do not, unless they give a
//! pod privilege or stand in the way of a wanted field.
//!
//! The comparison needs no server. Where a dry run has answered, that answer settles what the
//! comparison would otherwise take from its tables, and the changes keep their form.

mod authors;
mod comparison;
mod foreign;
mod place;
mod rbac;
mod server;

use eksup_engine::{Effect, FieldChange};
use serde_json::Value;

use super::{Json, Object, ResourceType, immutable, managed_fields, marks};
use comparison::Comparison;
use place::Place;
use server::Storage;

/// These follow the fields that they describe, and are no reason to write by themselves.
const NOTES: [&str; 2] = [marks::SHAPE_ANNOTATION, marks::SENSITIVE_ANNOTATION];
const HELM: &str = "helm";
const RBAC: &str = "rbac.authorization.k8s.io";

pub(super) fn between(wanted: &Value, live: &Value) -> Vec<FieldChange> {
    changes(wanted, live, None)
}

impl Object {
    /// As `diff`, given the object that a dry-run apply returned.
    pub fn diff_with_answer(&self, live: &Self, answer: &Value) -> Vec<FieldChange> {
        let wanted = self.over(&live.manifest);
        let mut changes = changes(&wanted, &live.manifest, Some(answer));
        // A caller that cannot ask would see that difference until the new shape is written.
        if changes.is_empty()
            && self.is_reshaped(live)
            && !between(&wanted, &live.manifest).is_empty()
        {
            let path = format!("metadata.annotations.{}", marks::SHAPE_ANNOTATION);
            let (before, after) = (shape(&live.manifest).clone(), shape(&wanted).clone());
            changes.push(FieldChange::new(path, before, after));
        }
        self.shown(live, changes)
    }

    /// As `diff`, for a custom resource whose defaults are in this CRD.
    pub fn diff_with_definition(&self, live: &Self, definition: &Self) -> Vec<FieldChange> {
        let wanted = self.over(&live.manifest);
        let mut versions = definition.manifest["spec"]["versions"].items().iter();
        let own = wanted["apiVersion"].text().rsplit('/').next();
        let mut defaulted = wanted.clone();
        if let Some(version) = versions.find(|version| version["name"].as_str() == own) {
            server::add_defaults(&mut defaulted, &version["schema"]["openAPIV3Schema"]);
        }
        // An object's metadata is not stored as it was sent, so the comparison's tables judge it.
        let is_metadata = |change: &FieldChange| change.is("metadata");
        let mut found = between(&wanted, &live.manifest);
        found.retain(is_metadata);
        let rest = changes(&wanted, &live.manifest, Some(&defaulted));
        found.extend(rest.into_iter().filter(|change| !is_metadata(change)));
        self.shown(live, found)
    }

    /// The removal of all that was added to its `spec` with kubectl.
    pub fn edits_by_hand(&self, live: &Self) -> Vec<FieldChange> {
        let entries = managed_fields::entries(&live.manifest);
        let is_by_hand = |members: &[String]| {
            let has = |entry: &Value| {
                !(members
                    .iter()
                    .fold(&entry["fieldsV1"], |set, one| &set[one]))
                .is_null()
            };
            (entries.iter()).any(|entry| managed_fields::is_by_hand(entry) && has(entry))
        };
        let foreign = walk(&self.manifest, &live.manifest, None)
            .foreign
            .into_iter();
        let edits = foreign.filter(|one| one.change.is("spec") && is_by_hand(&one.members));
        self.shown(live, edits.map(|one| one.change).collect())
    }

    /// The field sets that `live` must be given first, if an apply alone would not make `changes`.
    pub fn entries_for(&self, live: &Self, changes: &[FieldChange]) -> Option<Vec<Value>> {
        let mut foreign = walk(&self.manifest, &live.manifest, None).foreign;
        foreign.retain(|one| changes.iter().any(|shown| shown.path == one.change.path));
        let owner = applier(&self.manifest, &live.manifest).filter(|_| !foreign.is_empty())?;
        let mut entries = managed_fields::entries(&live.manifest).to_vec();
        for one in foreign {
            managed_fields::transfer(&mut entries, owner, &one.members);
        }
        entries.retain(|entry| !is_empty(&entry["fieldsV1"]));
        Some(entries)
    }

    /// Whether it has other fields than were last applied, which may or may not change anything.
    pub fn is_reshaped(&self, live: &Self) -> bool {
        is_reshaped(&self.manifest, &live.manifest)
    }

    /// Whether it is a role or a binding that was edited in its file to grant more than it does.
    pub fn grants_more_than(&self, live: &Self) -> bool {
        let mut names = self.manifest.entries().map(|(name, _)| name);
        names.any(|name| is_widened(name, &self.manifest, &live.manifest))
    }

    /// The field manager that applies it: eksup, or Helm for an object of a release.
    pub fn field_manager(&self) -> &'static str {
        match shape(&self.manifest) {
            Value::Null => HELM,
            _ => marks::FIELD_MANAGER,
        }
    }

    fn shown(&self, live: &Self, mut changes: Vec<FieldChange>) -> Vec<FieldChange> {
        self.redact(live, &mut changes);
        changes
    }
}

fn changes(wanted: &Value, live: &Value, answer: Option<&Value>) -> Vec<FieldChange> {
    if wanted["apiVersion"] != live["apiVersion"] {
        // Fields of two versions cannot be compared.
        let (before, after) = (live["apiVersion"].clone(), wanted["apiVersion"].clone());
        return vec![FieldChange::new("apiVersion", before, after)];
    }
    let Comparison {
        mut changes,
        mut additions,
        ..
    } = walk(wanted, live, answer);
    // Nobody can have added to what cannot change.
    additions.retain(|change| immutable::effect(live, change) == Effect::Update);
    changes.extend(additions);
    changes.retain(|change| {
        let annotation = change.key_in("metadata.annotations").unwrap_or_default();
        change.path != "metadata.namespace" && !NOTES.contains(&annotation)
    });
    let is_rbac = ResourceType::of(live).group() == RBAC;
    for change in &mut changes {
        immutable::classify(live, change);
        let name = change.path.split(['.', '[']).next().unwrap_or_default();
        change.widens_access |=
            is_rbac && (rbac::grants_more(name, live, wanted) || is_widened(name, wanted, live));
    }
    changes
}

/// Putting back what another has taken away widens nothing.
fn is_widened(name: &str, wanted: &Value, live: &Value) -> bool {
    let (entries, member) = (managed_fields::entries(live), format!("f:{name}"));
    let owns = |entry: &Value| !entry["fieldsV1"][&member].is_null();
    let is_ours = applier(wanted, live).is_some_and(|index| owns(&entries[index]));
    ResourceType::of(live).group() == RBAC
        && (is_ours || !entries.iter().any(owns))
        && rbac::grants_more(name, wanted, live)
}

fn walk(wanted: &Value, live: &Value, answer: Option<&Value>) -> Comparison {
    let (entries, own) = (managed_fields::entries(live), applier(wanted, live));
    let resource_type = ResourceType::of(live);
    let mut others = Value::Null;
    let mut is_rewritten = false;
    for (_, entry) in (entries.iter().enumerate()).filter(|(index, _)| Some(*index) != own) {
        managed_fields::unite(&mut others, &entry["fieldsV1"]);
        is_rewritten |= entry["subresource"].is_null() && !managed_fields::is_by_hand(entry);
    }
    let own = own.map_or(&Value::Null, |index| &entries[index]);
    let mut comparison = Comparison {
        // Helm records no shape, so only the server can tell.
        is_reshaped: is_reshaped(wanted, live) || (shape(wanted).is_null() && answer.is_some()),
        is_rewritten: is_rewritten && !resource_type.is_built_in(),
        is_applied: own["operation"] == "Apply",
        is_helms: own["manager"] == HELM,
        storage: Storage {
            word: resource_type.word(),
            is_custom: !resource_type.is_built_in(),
        },
        changes: Vec::new(),
        additions: Vec::new(),
        foreign: Vec::new(),
    };
    comparison.compare(&Place {
        parent: None,
        path: String::new(),
        name: "",
        member: String::new(),
        wanted,
        found: live,
        answer,
        ours: &own["fieldsV1"],
        others: &others,
        is_inside: false,
    });
    comparison
}

/// Which of the live object's field sets holds what was last applied of `wanted`.
fn applier(wanted: &Value, live: &Value) -> Option<usize> {
    let entries = managed_fields::entries(live);
    let of_helm = |operation: &str| {
        let is_helms = |entry: &Value| entry["manager"] == HELM && entry["operation"] == operation;
        entries.iter().position(is_helms)
    };
    let of_release = || of_helm("Apply").or_else(|| of_helm("Update"));
    (shape(wanted).is_null().then(of_release).flatten())
        .or_else(|| entries.iter().position(managed_fields::is_own))
}

fn shape(manifest: &Value) -> &Value {
    &manifest["metadata"]["annotations"][marks::SHAPE_ANNOTATION]
}

fn is_reshaped(wanted: &Value, live: &Value) -> bool {
    !shape(wanted).is_null() && shape(wanted) != shape(live)
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
    }
}

#[cfg(test)]
#[path = "diff_tests.rs"]
mod tests;
