//! Workloads during a sleep. While any wants a pod, Fargate bills and an autoscaler starts nodes.
//!
//! A HorizontalPodAutoscaler leaves a workload that has no replicas alone, so it needs no change.

use std::collections::BTreeSet;

use eksup_config::AUTOSCALER;
use eksup_engine::{Address, Change, FieldChange, Hazard, Kind, Risk};
use k8s_openapi::api::core::v1::Pod;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Sleep, update};
use crate::kinds::kube::{Json, NAME_LABEL, Object};
use crate::scheduling::{PodExt, workload_of};

const FARGATE_LABEL: &str = "eks.amazonaws.com/fargate-profile";

/// The order of waking. Going to sleep takes the reverse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Tier {
    /// What others need in order to start and to stop: DNS, drivers, controllers and webhooks.
    System,
    Apps,
    /// Jobs and CronJobs, which are suspended.
    Jobs,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SavedWorkload {
    pub tier: Tier,
    /// `None` for what is suspended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replicas: Option<i64>,
    /// It did not serve before the sleep, so waking does not wait for it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_unready: bool,
}

/// All of a cluster's workloads, whoever made them.
#[derive(Default)]
pub struct FoundWorkloads {
    /// Each with whether it is ready.
    pub objects: Vec<(Object, bool)>,
    pub webhook_configurations: Vec<Object>,
    pub volumes: Vec<Object>,
}

/// A pod that has a node, has not ended, and is no DaemonSet's.
pub struct FoundPod {
    /// As `namespace/name`.
    pub name: String,
    /// The key of what makes it, if anything does.
    pub workload: Option<String>,
    pub is_ending: bool,
    pub is_on_fargate: bool,
}

impl FoundPod {
    pub fn of(pod: &Pod) -> Option<Self> {
        let metadata = &pod.metadata;
        let (namespace, name) = (metadata.namespace.as_ref()?, metadata.name.as_ref()?);
        let workload = workload_of(metadata, namespace);
        let is_of_node =
            (workload.iter()).any(|key| key.starts_with("daemonset/") || key.starts_with("node/"));
        (!is_of_node && !pod.node_name().is_empty()).then(|| Self {
            name: format!("{namespace}/{name}"),
            workload,
            is_ending: metadata.deletion_timestamp.is_some(),
            is_on_fargate: (metadata.labels.iter()).any(|all| all.contains_key(FARGATE_LABEL)),
        })
    }
}

impl FoundWorkloads {
    /// Those that want a pod now or at a set time, by key.
    pub fn running(&self) -> Vec<(String, SavedWorkload)> {
        let webhooks = (self.webhook_configurations.iter())
            .flat_map(|configuration| configuration.manifest["webhooks"].items());
        let mut system: BTreeSet<_> = webhooks
            .filter_map(|webhook| webhook["clientConfig"]["service"]["namespace"].as_str())
            .collect();
        system.insert("kube-system");
        let running = self.objects.iter().filter(|(object, _)| is_running(object));
        let saved = running.map(|(object, is_ready)| {
            let name = object.label(NAME_LABEL).unwrap_or_default();
            let starts_nodes = name == "karpenter" || name.ends_with(AUTOSCALER);
            let tier = match is_suspended_kind(object) {
                true => Tier::Jobs,
                false if starts_nodes || system.contains(object.namespace()) => Tier::System,
                false => Tier::Apps,
            };
            let saved = SavedWorkload {
                tier,
                replicas: object.manifest["spec"]["replicas"].as_i64(),
                was_unready: !is_ready && tier != Tier::Jobs,
            };
            (object.key(), saved)
        });
        saved.collect()
    }

    /// The zones that hold a volume which some claim has.
    pub fn volume_zones(&self) -> BTreeSet<String> {
        let specs = self.volumes.iter().map(|volume| &volume.manifest["spec"]);
        let terms = (specs.filter(|spec| !spec["claimRef"].is_null()))
            .flat_map(|spec| spec["nodeAffinity"]["required"]["nodeSelectorTerms"].items());
        let rules = terms.flat_map(|term| term["matchExpressions"].items());
        let zones = (rules.filter(|rule| rule["key"].text().ends_with("/zone")))
            .flat_map(|rule| rule["values"].items());
        zones.map(|zone| zone.text().to_owned()).collect()
    }
}

fn is_suspended_kind(object: &Object) -> bool {
    object.is("job") || object.is("cronjob")
}

fn is_running(object: &Object) -> bool {
    let (spec, status) = (&object.manifest["spec"], &object.manifest["status"]);
    let has_ended = status["conditions"].items().iter().any(|condition| {
        condition["status"] == "True" && ["Complete", "Failed"].contains(&condition["type"].text())
    });
    // A Deployment scales its own ReplicaSets.
    let is_led = object.is("replicaset") && !object.owners().is_empty();
    match is_suspended_kind(object) {
        _ if object.is_deleting() || is_led => false,
        true => spec["suspend"] != true && !has_ended,
        false => spec["replicas"].as_i64() > Some(0),
    }
}

impl SavedWorkload {
    /// The field of its `spec` that stops it, with its value while awake and while asleep.
    pub fn switch(&self) -> (&'static str, Value, Value) {
        match self.replicas {
            Some(replicas) => ("replicas", replicas.into(), 0.into()),
            None => ("suspend", false.into(), true.into()),
        }
    }

    /// Whether `live` is as a sleep leaves it. If not, somebody has chosen otherwise since.
    pub fn is_stopped(&self, live: &Object) -> bool {
        let (field, _, asleep) = self.switch();
        live.manifest["spec"][field] == asleep
    }

    pub fn sleeping_change(&self, key: &str) -> Change {
        let (field, awake, asleep) = self.switch();
        let field = FieldChange::new(format!("spec.{field}"), awake, asleep);
        let mut change = update(Address::new(Object::NAME, key), vec![field]);
        if key.starts_with("job/") {
            let message = "it is interrupted, and its pods start afresh on waking";
            change.hazards.push(Hazard::new(Risk::Outage, message));
        }
        change
    }

    pub(super) fn waking_change(&self, key: &str) -> Change {
        let (field, awake, asleep) = self.switch();
        let field = FieldChange::new(format!("spec.{field}"), asleep, awake);
        update(Address::new(Object::NAME, key), vec![field])
    }
}

impl Sleep {
    /// What an earlier run saved stands. Returns whether there was anything to add.
    pub fn save_workloads(&mut self, found: &FoundWorkloads) -> bool {
        let known = self.workloads.len();
        for (key, saved) in found.running() {
            self.workloads.entry(key).or_insert(saved);
        }
        self.workloads.len() > known
    }

    /// Shows a workload as waking will leave it, so that the sleep is no difference from the file.
    pub fn show_awake(&self, object: &mut Object) {
        let saved = self.workloads.get(&object.key());
        if let Some((field, awake, _)) =
            (saved.filter(|one| one.is_stopped(object))).map(SavedWorkload::switch)
        {
            std::sync::Arc::make_mut(&mut object.manifest)["spec"][field] = awake;
        }
    }
}
