//! Adding Kubernetes objects to the graph.

mod readiness_gates;
mod reconcile;
mod restarts;
mod secret_copies;

use std::collections::BTreeMap;
use std::sync::Arc;

use eksup_engine::{Dependency, Graph, Ref, Resolver};
use serde_json::{Value, json};

use super::{Blueprint, Inputs};
use crate::Environment;
use crate::kinds::kube::{Object, SecretOutline, drop_nulls, marks};
use restarts::ChangeCounts;

const BUILT_IN_NAMESPACES: &[&str] = &["default", "kube-node-lease", "kube-public", "kube-system"];

/// Adds objects, and keeps what a later one needs to know of the earlier ones.
pub(crate) struct Objects<'a> {
    pub inputs: &'a Inputs<'a>,
    namespaces: BTreeMap<String, Dependency>,
    declared_namespaces: BTreeMap<&'a str, &'a Object>,
    pub change_counts: ChangeCounts,
    /// For auditors: the outline of each Secret, and when it is written.
    secret_outlines: Vec<(SecretOutline, Dependency)>,
    /// By key.
    secret_copies: BTreeMap<String, Dependency>,
}

impl<'a> Objects<'a> {
    pub fn new(inputs: &'a Inputs<'a>) -> Self {
        let mut declared_namespaces = BTreeMap::new();
        for object in inputs.declared_objects().filter(|one| one.is("namespace")) {
            declared_namespaces.entry(object.name()).or_insert(object);
        }
        Self {
            inputs,
            declared_namespaces,
            namespaces: BTreeMap::new(),
            change_counts: ChangeCounts::default(),
            secret_outlines: Vec::new(),
            secret_copies: BTreeMap::new(),
        }
    }

    /// Adds an object, with its ownership marks. `after` must hold the cluster's readiness.
    pub fn add(
        &mut self,
        out: &mut Blueprint,
        object: impl Into<Object>,
        after: &[Dependency],
    ) -> Ref<Object> {
        self.add_with(out, object, after, |_, _| {})
    }

    /// The same, where `fill` adds to the manifest what comes from other resources.
    pub fn add_with(
        &mut self,
        out: &mut Blueprint,
        object: impl Into<Object>,
        after: &[Dependency],
        fill: impl Fn(&Resolver<'_>, &mut Value) + Send + Sync + 'static,
    ) -> Ref<Object> {
        let (inputs, mut object): (_, Object) = (self.inputs, object.into());
        let key = object.key();
        if inputs.facts.workloads.autoscaled.contains(&key) {
            object.leave_to_autoscaler();
        }
        reconcile::request(inputs, &key, &mut object);
        object.is_scaled_to_zero = inputs.capacity.is_scaled_to_zero();
        drop_nulls(Arc::make_mut(&mut object.manifest));
        self.conceal_variables(&mut object);
        let outline = self.outline(&object);
        object.outline = outline.clone().map(Arc::new);
        let changes = self.change_counts.count(inputs.inventory, &mut object);
        self.change_counts.follow(&mut object);
        let added = add_marked(inputs.env, &mut out.graph, object, after, fill);
        let outline = outline.map(|outline| (outline.with_changes(changes), added.ready()));
        self.secret_outlines.extend(outline);
        added
    }

    /// By name and not by value, so that an image stays in view when a variable holds its tag too.
    pub fn conceal_variables(&self, object: &mut Object) {
        let (config, name) = (self.inputs.config, object.name().to_owned());
        let (own_section, namespace) = match object.resource_type().word().as_str() {
            "deployment" => ("apps", config.apps.get(&name).map(|app| &*app.namespace)),
            "cronjob" => ("jobs", config.jobs.get(&name).map(|job| &*job.namespace)),
            _ => return,
        };
        if namespace != Some(object.namespace()) {
            return;
        }
        for sensitive in &config.sensitive {
            match &sensitive.keys[..] {
                [section, owner, ..] if section != own_section || *owner != name => {}
                [_, _, map, variable, ..] if map == "env" => object.conceal_variable(variable),
                _ => object.conceal_variables_holding(sensitive.text()),
            }
        }
    }

    /// Of a Secret, where an auditor will read that in its place, or this caller just has.
    fn outline(&self, object: &Object) -> Option<SecretOutline> {
        let inputs = self.inputs;
        if object.copy.is_some() {
            return Some(SecretOutline::of_copy(object));
        }
        let salt = (inputs.memory.salt.as_ref()).filter(|_| object.is("secret"))?;
        let live = inputs.inventory.get::<Object>(&object.key());
        let is_needed = !inputs.config.access.auditors.is_empty()
            || live.is_some_and(|live| live.spec.outline.is_some());
        is_needed.then(|| SecretOutline::of(object, salt))
    }

    /// Makes a namespace unless it is there anyway. Returns `after`, and the namespace with it.
    pub fn namespace(
        &mut self,
        out: &mut Blueprint,
        name: &str,
        after: &[Dependency],
    ) -> Vec<Dependency> {
        if !self.namespaces.contains_key(name) {
            let facts = &self.inputs.facts.workloads;
            let object = match self.declared_namespaces.get(name) {
                Some(declared) => Object::clone(declared),
                None if is_built_in_namespace(name) || facts.foreign_namespaces.contains(name) => {
                    match readiness_gates::existing(self.inputs, out, name) {
                        Some(labelled) => labelled,
                        None => return after.to_vec(),
                    }
                }
                None => namespace_manifest(name).into(),
            };
            self.add_namespace(out, object, after);
        }
        [after, &[self.namespaces[name]]].concat()
    }

    pub fn add_namespace(&mut self, out: &mut Blueprint, mut object: Object, after: &[Dependency]) {
        readiness_gates::request(self.inputs, &mut object);
        let name = object.name().to_owned();
        let added = self.add(out, object, after);
        self.namespaces.insert(name, added.ready());
    }

    /// Adds a user's object, after its namespace if it has one.
    pub fn add_declared(
        &mut self,
        out: &mut Blueprint,
        object: Object,
        after: &[Dependency],
    ) -> Dependency {
        let after = match object.namespace() {
            "" => after.to_vec(),
            namespace => self.namespace(out, namespace, after),
        };
        self.add(out, object, &after).ready()
    }

    /// Adds the ConfigMap that outlines every Secret, so no object can follow.
    pub fn add_secret_outlines(mut self, out: &mut Blueprint, cluster: &[Dependency]) {
        let (outlines, mut after): (Vec<_>, Vec<_>) = self.secret_outlines.drain(..).unzip();
        after.extend(cluster);
        let config_map = SecretOutline::config_map(SecretOutline::NAMESPACE, outlines.iter());
        self.add(out, config_map, &after);
    }

    /// The same for a preview that has Secrets. Its file cannot say whether its host has auditors.
    pub fn add_preview_outlines(mut self, out: &mut Blueprint) {
        let (outlines, after): (Vec<_>, Vec<_>) = self.secret_outlines.drain(..).unzip();
        if !outlines.is_empty() {
            let config_map = SecretOutline::config_map(&self.inputs.env.name, outlines.iter());
            self.add(out, config_map, &after);
        }
    }
}

/// Adds an object with its ownership marks alone, which is enough for one that precedes the nodes.
pub(super) fn add_marked(
    env: &Environment,
    graph: &mut Graph,
    object: Object,
    after: &[Dependency],
    fill: impl Fn(&Resolver<'_>, &mut Value) + Send + Sync + 'static,
) -> Ref<Object> {
    let (environment, after) = (env.name.clone(), after.to_vec());
    graph.add(&object.key(), move |resolver| {
        resolver.after(&after);
        let mut manifest = Value::clone(&object.manifest);
        fill(resolver, &mut manifest);
        drop_nulls(&mut manifest);
        marks::add(&mut manifest, &environment);
        let mut object = Object {
            manifest: manifest.into(),
            ..object.clone()
        };
        object.note_sensitive_fields();
        object
    })
}

pub(super) fn is_built_in_namespace(name: &str) -> bool {
    BUILT_IN_NAMESPACES.contains(&name)
}

pub(super) fn namespace_manifest(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
}
