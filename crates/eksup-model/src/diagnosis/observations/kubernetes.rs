//! What the cluster's own API says.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::Reading;
use crate::kinds::kube::{CONTROLLER, Object};

pub(in crate::diagnosis) const SYSTEM_NAMESPACE: &str = "kube-system";
pub(in crate::diagnosis) const CNI: &str = "aws-node";

#[derive(Clone, Debug)]
pub struct Kubernetes {
    pub nodes: Reading<Vec<Node>>,
    pub aws_auth: Reading<AwsAuth>,
    /// Every Deployment, and the DaemonSets of kube-system.
    pub workloads: Reading<Vec<Workload>>,
    pub ingresses: Reading<Vec<Ingress>>,
    pub ingress_classes: Reading<Vec<IngressClass>>,
    pub services: Reading<Vec<Service>>,
    /// Auto Mode's NodeClasses and NodePools.
    pub auto_mode: Reading<Vec<Object>>,
}

impl Kubernetes {
    pub fn unread(fault: &eksup_engine::Fault) -> Self {
        Self {
            nodes: Err(fault.clone()).into(),
            aws_auth: Err(fault.clone()).into(),
            workloads: Err(fault.clone()).into(),
            ingresses: Err(fault.clone()).into(),
            ingress_classes: Err(fault.clone()).into(),
            services: Err(fault.clone()).into(),
            auto_mode: Err(fault.clone()).into(),
        }
    }

    /// The names of the NodeClasses' roles.
    pub fn auto_mode_roles(&self) -> impl Iterator<Item = String> {
        let objects = self.auto_mode.known().into_iter().flatten();
        objects.filter_map(|one| one.manifest["spec"]["role"].as_str().map(str::to_owned))
    }

    pub(super) fn system_workloads(&self) -> impl Iterator<Item = &Workload> {
        let workloads = self.workloads.known().into_iter().flatten();
        workloads.filter(|workload| workload.needs_role())
    }

    /// The namespaces and names of the service accounts whose roles matter.
    pub fn system_accounts(&self) -> Vec<(&str, &str)> {
        let found = self.system_workloads().filter(|each| each.is_controller());
        found
            .map(|workload| (&*workload.namespace, &*workload.service_account))
            .chain([(SYSTEM_NAMESPACE, CNI)])
            .collect()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Node {
    pub name: String,
    pub instance: Option<String>,
    pub created_at: Timestamp,
    pub is_auto_mode: bool,
    /// Why it is not Ready.
    pub problem: Option<String>,
}

#[derive(Clone, Debug)]
pub enum AwsAuth {
    Roles(Vec<MappedRole>),
    /// `mapRoles` is not a YAML list, so it admits nobody.
    Malformed,
}

#[derive(Clone, Debug)]
pub struct MappedRole {
    pub arn: String,
    pub groups: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Workload {
    pub is_daemon_set: bool,
    /// The latest run of one of eksup's `jobs`. Its one pod counts as ready once it has succeeded.
    pub is_job: bool,
    pub namespace: String,
    pub name: String,
    pub pod_labels: BTreeMap<String, String>,
    pub images: Vec<String>,
    pub arguments: Vec<String>,
    pub service_account: String,
    pub desired: u64,
    pub ready: u64,
    /// More pods exist than are ready, as in a rollout.
    pub has_unready_pods: bool,
    /// Why its pods cannot be created, or why a job failed.
    pub replica_failure: Option<String>,
    /// Read only if it [needs a role](Self::needs_role) or is not well.
    pub pods: Vec<Pod>,
    /// The IRSA annotation of its service account. Read only if it needs a role.
    pub annotated_role: Option<String>,
}

impl Workload {
    pub fn is_well(&self) -> bool {
        self.ready >= self.desired && !self.has_unready_pods
    }

    /// Whether it is one of the two whose way to AWS is traced.
    pub fn needs_role(&self) -> bool {
        self.is_controller() || self.is_system(CNI)
    }

    pub(in crate::diagnosis) fn is_controller(&self) -> bool {
        !self.is_daemon_set
            && (self.name == CONTROLLER || self.images.iter().any(|each| each.contains(CONTROLLER)))
    }

    pub(in crate::diagnosis) fn is_system(&self, name: &str) -> bool {
        self.namespace == SYSTEM_NAMESPACE && self.name == name
    }
}

#[derive(Clone, Debug, Default)]
pub struct Pod {
    pub node: Option<String>,
    pub fargate_profile: Option<String>,
    pub credentials: Credentials,
    pub problem: Option<PodProblem>,
}

/// Where a pod's AWS SDK looks first. EKS wires this in when the pod is created.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Credentials {
    Keys,
    WebIdentity(String),
    PodIdentity,
    #[default]
    Node,
}

#[derive(Clone, Debug)]
pub struct PodProblem {
    /// The pod's name.
    pub pod: String,
    /// Kubernetes's word, such as `ImagePullBackOff`.
    pub reason: String,
    pub message: String,
    /// Read for one pod of each workload.
    pub last_lines: Option<LastLines>,
}

/// The end of a failed container's log.
#[derive(Clone, Debug)]
pub struct LastLines {
    /// What prints all of that log.
    pub command: String,
    /// Without secrets. There are none if it wrote nothing, or they could not be read.
    pub lines: Vec<String>,
}

impl LastLines {
    /// The lines, to follow a message.
    pub fn quoted(&self) -> String {
        self.lines
            .iter()
            .map(|line| format!("\n| {line}"))
            .collect()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Ingress {
    pub namespace: String,
    pub name: String,
    pub class: Option<String>,
    /// The class comes from the old annotation, which needs no IngressClass.
    pub is_class_annotated: bool,
    pub is_public: bool,
    pub names_subnets: bool,
    pub address: Option<String>,
    /// Each Service, and its port's name or number.
    pub backends: Vec<(String, String)>,
    /// Its latest event, if that is a warning.
    pub warning: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct IngressClass {
    pub name: String,
    pub controller: String,
    pub is_default: bool,
    /// From its IngressClassParams, which beat an Ingress's annotations.
    pub is_public: Option<bool>,
    pub names_subnets: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Service {
    pub namespace: String,
    pub name: String,
    pub selector: BTreeMap<String, String>,
    /// Their names and their numbers.
    pub ports: Vec<String>,
    pub ready_endpoints: usize,
    pub awaits_balancer: bool,
    /// Its latest event, if that is a warning.
    pub warning: Option<String>,
}
