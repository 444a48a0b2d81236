//! A pod that runs, or that a workload will make.

use std::sync::Arc;

use eksup_config::matches_wildcard;
use k8s_openapi::api::apps::v1::StatefulSetSpec;
use k8s_openapi::api::core::v1::{self as k8s, Container, PodAffinityTerm, PodSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelectorRequirement, ObjectMeta};

use super::node::{COMPUTE_TYPE, satisfies};
use super::resources::{CPU, GPU, MEMORY, MIB, PODS, Resources};
use super::status::PodExt;
use crate::Tags;
use crate::kinds::compute::PodSelector;
use crate::kinds::kube::{Object, ResourceType, typed};

/// Far more pods of one workload than it takes to tell whether the nodes hold them.
const MOST_REPLICAS: i32 = 5000;

/// It has no `Debug`, because a spec's variables may hold secrets.
#[derive(Clone)]
pub(super) struct Pod {
    /// What a message calls it.
    pub title: String,
    pub namespace: String,
    /// The key of what makes it, such as `deployment/default/web`. A bare pod has its own.
    pub workload: String,
    pub labels: Tags,
    pub spec: Arc<PodSpec>,
    pub requests: Resources,
    pub claims: Vec<String>,
    shuns_fargate: bool,
}

impl Pod {
    /// `None` for a pod that holds no place on a node, or soon will not.
    pub fn running(pod: &k8s::Pod) -> Option<Self> {
        let metadata = &pod.metadata;
        let has_ended = matches!(pod.phase(), "Succeeded" | "Failed");
        if has_ended || pod.node_name().is_empty() || metadata.deletion_timestamp.is_some() {
            return None;
        }
        let (namespace, name) = (metadata.namespace.as_ref()?, metadata.name.as_ref()?);
        let workload = workload_of(metadata, namespace);
        let workload = workload.unwrap_or_else(|| format!("pod/{namespace}/{name}"));
        Some(Self {
            title: format!("the pod {namespace}/{name}"),
            ..Self::new(namespace, metadata, pod.spec.clone()?, workload)
        })
    }

    /// Every pod of a Deployment, ReplicaSet or StatefulSet, and one of a DaemonSet.
    pub fn all_of(workload: &Object) -> Vec<Self> {
        // A StatefulSet's spec has all the fields that matter of the others'.
        let spec: StatefulSetSpec = workload.spec();
        let first = spec.ordinals.unwrap_or_default().start.unwrap_or_default();
        let count = spec.replicas.filter(|_| !workload.is("daemonset"));
        let count = count.unwrap_or(1).min(MOST_REPLICAS);
        let template = Self::new(
            workload.namespace(),
            &spec.template.metadata.unwrap_or_default(),
            spec.template.spec.unwrap_or_default(),
            workload.key(),
        );
        let claims = spec.volume_claim_templates.into_iter().flatten();
        let claims: Vec<_> = claims.filter_map(|claim| claim.metadata.name).collect();
        let pods = (first..first.saturating_add(count)).map(|ordinal| {
            let (mut pod, name) = (template.clone(), workload.name());
            (pod.claims).extend(claims.iter().map(|own| format!("{own}-{name}-{ordinal}")));
            pod
        });
        pods.collect()
    }

    /// One pod of whatever makes pods, Jobs and CronJobs among them.
    pub fn template_of(workload: &Object) -> Option<Self> {
        let spec = Some(workload.pod_spec()).filter(|spec| spec.is_object())?;
        let holders = ["/spec/jobTemplate/spec/template", "/spec/template", ""];
        let holder = (holders.iter()).find_map(|path| workload.manifest.pointer(path))?;
        let metadata = typed(&holder["metadata"]);
        Some(Self::new(
            workload.namespace(),
            &metadata,
            typed(spec),
            workload.key(),
        ))
    }

    fn new(namespace: &str, metadata: &ObjectMeta, spec: PodSpec, workload: String) -> Self {
        let volumes = spec.volumes.iter().flatten();
        let claims = volumes.filter_map(|one| one.persistent_volume_claim.as_ref());
        let compute_type = (metadata.annotations.as_ref()).and_then(|all| all.get(COMPUTE_TYPE));
        Self {
            title: format!("a pod of {workload}"),
            namespace: namespace.to_owned(),
            workload,
            labels: metadata.labels.clone().unwrap_or_default(),
            requests: Resources::requested_by(&spec),
            claims: claims.map(|claim| claim.claim_name.clone()).collect(),
            shuns_fargate: compute_type.is_some_and(|one| one == "ec2"),
            spec: Arc::new(spec),
        }
    }

    /// Empty until it is placed.
    pub fn node(&self) -> &str {
        self.spec.node_name.as_deref().unwrap_or_default()
    }

    /// A DaemonSet's pod or a static one, which goes with its node and is not missed.
    pub fn belongs_to_node(&self) -> bool {
        self.workload.starts_with("daemonset/") || self.workload.starts_with("node/")
    }

    /// Nothing makes it again once it is deleted.
    pub fn is_bare(&self) -> bool {
        self.workload.starts_with("pod/")
    }

    /// Add-ons say whose their pods are in different ways.
    pub fn is_of_addon(&self, addon: &str) -> bool {
        let name = self.workload.rsplit('/').next().unwrap_or_default();
        let driver = addon
            .strip_prefix("aws-")
            .and_then(|rest| rest.strip_suffix("driver"));
        let is_named = |key| self.labels.get(key).is_some_and(|value| value == addon);
        (self.namespace == "kube-system"
            && (name == addon || driver.is_some_and(|stem| name.starts_with(stem))))
            || is_named("app.kubernetes.io/instance")
    }

    /// Whether it is another's Cluster Autoscaler, which may scale any group. Ours has only some.
    pub fn is_cluster_autoscaler(&self) -> bool {
        let containers = || self.spec.containers.iter();
        let mut images = containers().filter_map(|one| one.image.as_ref());
        let mut flags = containers().flat_map(|one| one.args.iter().flatten());
        images.any(|image| image.contains("cluster-autoscaler"))
            && !flags.any(|flag| flag.contains(crate::tags::AUTOSCALE))
    }

    pub fn host_ports(&self) -> impl Iterator<Item = (i32, &str)> {
        let ports = (self.spec.containers.iter()).flat_map(|one| one.ports.iter().flatten());
        ports.filter_map(|port| {
            // On the host's network, the server makes each container port a host port.
            let number = match self.spec.host_network {
                Some(true) => port.container_port,
                _ => port.host_port?,
            };
            (number > 0).then(|| (number, port.protocol.as_deref().unwrap_or("TCP")))
        })
    }

    /// The required terms of its `podAffinity`.
    pub fn affinities(&self) -> &[PodAffinityTerm] {
        let own = (self.spec.affinity.as_ref()).and_then(|all| all.pod_affinity.as_ref());
        own.and_then(|own| {
            own.required_during_scheduling_ignored_during_execution
                .as_deref()
        })
        .unwrap_or_default()
    }

    /// The required terms of its `podAntiAffinity`.
    pub fn anti_affinities(&self) -> &[PodAffinityTerm] {
        let own = (self.spec.affinity.as_ref()).and_then(|all| all.pod_anti_affinity.as_ref());
        own.and_then(|own| {
            own.required_during_scheduling_ignored_during_execution
                .as_deref()
        })
        .unwrap_or_default()
    }

    /// Whether one of its terms means `other`.
    pub fn means(&self, term: &PodAffinityTerm, other: &Self) -> bool {
        let is_in_scope = match term.namespaces.as_deref().unwrap_or_default() {
            // Namespaces' labels are not read, so a selector of them counts as selecting all.
            _ if term.namespace_selector.is_some() => true,
            [] => self.namespace == other.namespace,
            listed => listed.contains(&other.namespace),
        };
        let has = |(key, value): (&String, &String)| other.labels.get(key) == Some(value);
        let meets = |rule: &LabelSelectorRequirement| {
            satisfies(
                other.labels.get(&rule.key),
                &rule.operator,
                rule.values.as_deref(),
            )
        };
        is_in_scope
            && term.label_selector.as_ref().is_some_and(|selector| {
                selector.match_labels.iter().flatten().all(has)
                    && selector.match_expressions.iter().flatten().all(meets)
            })
    }

    /// Whether a Fargate profile with this selector takes it when it is made.
    pub fn is_taken_by(&self, selector: &PodSelector) -> bool {
        let has = |(key, value): (&String, &String)| {
            let mut own = self.labels.iter();
            own.any(|own| matches_wildcard(key, own.0) && matches_wildcard(value, own.1))
        };
        !self.shuns_fargate
            && matches_wildcard(&selector.namespace, &self.namespace)
            && selector.labels.iter().all(has)
    }

    /// What it needs that Fargate does not offer, volumes of a zone aside.
    pub fn unfit_for_fargate(&self) -> Option<&'static str> {
        let spec = &*self.spec;
        let mut volumes = spec.volumes.iter().flatten();
        let is_privileged = |one: &Container| {
            (one.security_context.as_ref()).is_some_and(|own| own.privileged == Some(true))
        };
        let needs = [
            ("the host's network", spec.host_network == Some(true)),
            ("a host port", self.host_ports().next().is_some()),
            ("a host path", volumes.any(|one| one.host_path.is_some())),
            ("privilege", spec.containers.iter().any(is_privileged)),
            ("a GPU", self.requests.get(GPU) > Some(0)),
        ];
        (needs.into_iter()).find_map(|(what, is_needed)| is_needed.then_some(what))
    }
}

/// The CPUs and GiB that these workloads' pods request together. `None` if they run no pod.
pub(crate) fn requested_by<'a>(objects: impl Iterator<Item = &'a Object>) -> Option<(f64, f64)> {
    let workloads = objects.filter(|one| one.is("deployment") || one.is("statefulset"));
    let mut total = Resources::default();
    workloads
        .flat_map(Pod::all_of)
        .for_each(|pod| total.add(&pod.requests));
    let amount = |name| total.get(name).unwrap_or_default() as f64 / 1000.0;
    (amount(PODS) > 0.0).then(|| (amount(CPU), amount(MEMORY) / MIB / 1024.0))
}

/// `None` for a pod that has no controller.
pub(crate) fn workload_of(pod: &ObjectMeta, namespace: &str) -> Option<String> {
    let mut owners = pod.owner_references.iter().flatten();
    let owner = owners.find(|owner| owner.controller == Some(true))?;
    // A Deployment names each ReplicaSet after itself and its template's hash.
    let hash = (pod.labels.as_ref()).and_then(|labels| labels.get("pod-template-hash"));
    let deployment = hash.and_then(|hash| owner.name.strip_suffix(&**hash)?.strip_suffix('-'));
    let word = ResourceType::new(&owner.api_version, &owner.kind).word();
    Some(match deployment {
        Some(name) => format!("deployment/{namespace}/{name}"),
        None => format!("{word}/{namespace}/{}", owner.name),
    })
}
