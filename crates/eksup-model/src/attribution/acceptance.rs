//! The one key of the file that would make a drifted value the wanted one.

use eksup_config::{AuthenticationMode, Config};
use eksup_engine::{Action, Change, FieldChange, REDACTED};
use serde::Serialize;
use serde_json::{Value, json};

use crate::audit::Alert;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Edit {
    /// As `--set` takes it.
    pub key: String,
    /// Null removes the key.
    pub value: Value,
}

impl Edit {
    fn new(keys: &[&str], value: Value) -> Self {
        let escaped = |key: &&str| key.replace('\\', r"\\").replace('.', r"\.");
        let key = Vec::from_iter(keys.iter().map(escaped)).join(".");
        Self { key, value }
    }

    /// The argument of `--set` that makes the edit.
    pub fn assignment(&self) -> String {
        match &self.value {
            Value::String(text) => format!("{}={text}", self.key),
            other => format!("{}={other}", self.key),
        }
    }
}

pub fn edits_for(config: &Config, change: &Change) -> Vec<Edit> {
    let fields = (change.fields.iter()).filter(|_| change.action == Action::Update);
    let shown = fields.filter(|field| !field.before.to_string().contains(REDACTED));
    let (kind, key) = (change.address.kind(), change.address.key());
    (shown.filter_map(|field| edit(config, kind, key, field))).collect()
}

pub fn edit_for_alert(config: &Config, alert: &Alert) -> Edit {
    let all = (config.drift.ignore.iter().map(String::as_str)).chain([alert.address.as_str()]);
    Edit::new(&["drift", "ignore"], all.collect())
}

fn edit(config: &Config, kind: &str, key: &str, field: &FieldChange) -> Option<Edit> {
    let (path, found) = (field.path.as_str(), &field.before);
    let set = |holder: &[&str], path: &str| {
        let keys: Vec<_> = holder.iter().copied().chain(path.split('.')).collect();
        (!found.is_null()).then(|| Edit::new(&keys, found.clone()))
    };
    let in_lower_case =
        |keys: &[&str]| Some(Edit::new(keys, found.as_str()?.to_lowercase().into()));
    match (kind, path) {
        (
            "node-group" | "auto-scaling-group",
            "min" | "max" | "nodeRepair" | "update.maxUnavailable",
        ) => set(&["nodeGroups", key], path),
        ("node-group", "update.strategy") => {
            in_lower_case(&["nodeGroups", key, "update", "strategy"])
        }
        ("node-group", _) => {
            let keys = ["nodeGroups", key, "labels", field.key_in("labels")?];
            (!field.after.is_null()).then(|| Edit::new(&keys, found.clone()))
        }
        (
            "auto-scaling-group",
            "capacityRebalance"
            | "healthCheckType"
            | "metrics"
            | "suspendedProcesses"
            | "targetGroups"
            | "terminationPolicies",
        ) => set(&["nodeGroups", key, "autoScaling"], path),
        ("auto-scaling-group", "healthCheckGracePeriod") => {
            let keys = ["nodeGroups", key, "autoScaling", path];
            Some(Edit::new(&keys, format!("{}s", found.as_u64()?).into()))
        }
        ("schedule", "cron" | "timeZone" | "min" | "desired" | "max") => {
            let (group, name) = key.split_once('/')?;
            set(&["nodeGroups", group, "schedules", name], path)
        }
        ("cluster", "version" | "deletionProtection" | "zonalShift" | "tier") => {
            set(&["cluster"], path)
        }
        ("cluster", _) if field.is("endpoint") => set(&["cluster"], path),
        ("cluster", "upgradePolicy") => in_lower_case(&["cluster", path]),
        // With no types there is no log group either, so that edit would delete or make one.
        ("cluster", "logTypes") if *found != json!([]) && field.after != json!([]) => {
            set(&["cluster", "logs"], "types")
        }
        ("cluster", "authenticationMode") => (*found == AuthenticationMode::Api.api())
            .then(|| Edit::new(&["access", path], "api".into())),
        ("log-group", "retentionDays") => {
            let holder = if key == "cluster" {
                ["cluster", "logs"]
            } else {
                ["network", "flowLogs"]
            };
            Some(Edit::new(
                &[holder[0], holder[1], path],
                found.as_u64().unwrap_or(0).into(),
            ))
        }
        ("kms-key", "rotation") => set(&["cluster", "encryption"], path),
        ("addon", "version") => set(&["addons", key], path),
        // A dot in such a path may as well be a part of a key.
        ("addon", _) => {
            let setting = field
                .key_in("configuration")
                .filter(|one| !one.contains(['.', '[']))?;
            set(&["addons", key, "configuration"], setting)
        }
        ("role", "policies") => policies(config, key, field),
        ("k8s", _) => of_workload(config, key, field),
        _ => None,
    }
}

/// Only policies that were added: the file cannot take away those that eksup gives a role.
fn policies(config: &Config, key: &str, field: &FieldChange) -> Option<Edit> {
    let (holder, role) = match key.split_once('/') {
        None if key == "cluster" => (vec!["cluster"], &config.cluster.role),
        Some(("nodes" | "self-managed-nodes", name)) => (
            vec!["nodeGroups", name],
            &config.node_groups.get(name)?.role,
        ),
        Some(("service-account", name)) => match config.apps.get(name) {
            Some(app) if app.role.is_some() => (vec!["apps", name], app.role.as_ref()?),
            _ => (
                vec!["serviceAccounts", name],
                &config.service_accounts.get(name)?.role,
            ),
        },
        _ => return None,
    };
    let (found, wanted) = (field.before.as_array()?, field.after.as_array()?);
    let added = found.iter().filter(|one| !wanted.contains(one)).cloned();
    let all = (role.policies.iter().map(|one| json!(one.to_string()))).chain(added);
    (wanted.iter().all(|one| found.contains(one))).then(|| {
        Edit::new(
            &[&holder[..], &["role", "policies"]].concat(),
            all.collect(),
        )
    })
}

fn of_workload(config: &Config, key: &str, field: &FieldChange) -> Option<Edit> {
    let [word, namespace, name] = Vec::from_iter(key.split('/'))[..] else {
        return None;
    };
    let workload = (config.workloads()).find(|one| {
        (one.name, one.app.namespace.as_str()) == (name, namespace)
            && (one.section == "jobs") == (word == "cronjob")
    })?;
    let container = format!("template.spec.containers[{name}].");
    let in_container = field.path.split_once(&container).map(|(_, rest)| rest);
    let path = match (word, field.path.as_str(), in_container) {
        ("deployment", "spec.replicas", _) => "replicas",
        ("horizontalpodautoscaler", "spec.minReplicas", _) => "autoscaling.min",
        ("horizontalpodautoscaler", "spec.maxReplicas", _) => "autoscaling.max",
        ("cronjob", "spec.schedule", _) => "schedule",
        ("cronjob", "spec.timeZone", _) => "timeZone",
        ("deployment" | "cronjob", _, Some(path @ ("image" | "command" | "args"))) => path,
        ("deployment" | "cronjob", _, Some(path)) if path.starts_with("resources.") => path,
        _ => return None,
    };
    let keys: Vec<_> = [workload.section, name]
        .into_iter()
        .chain(path.splitn(3, '.'))
        .collect();
    (!field.before.is_null()).then(|| Edit::new(&keys, field.before.clone()))
}
