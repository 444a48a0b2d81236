//! The names by which Kubernetes objects ask for Auto Mode.

use super::{INGRESS_CLASS, Json, Object, ResourceType, marks};

pub const API_GROUP: &str = "eks.amazonaws.com";
pub const API_VERSION: &str = "eks.amazonaws.com/v1";
pub const INGRESS_CONTROLLER: &str = "eks.amazonaws.com/alb";
pub const SERVICE_CLASS: &str = "eks.amazonaws.com/nlb";
pub const STORAGE_DRIVER: &str = "ebs.csi.eks.amazonaws.com";
pub const COMPUTE_TYPE_LABEL: &str = "eks.amazonaws.com/compute-type";
/// On a namespace, it holds new pods back until the load balancer finds them healthy.
pub const GATE_LABEL: &str = "eks.amazonaws.com/pod-readiness-gate-inject";
pub const NODE_CLASS: &str = "nodeclass.eks.amazonaws.com";
/// Auto Mode reads an Ingress's group only from its class, so each group has a class of its name.
const CLASS_PREFIX: &str = "eksup-";

pub fn class_of_group(group: &str) -> String {
    format!("{CLASS_PREFIX}{group}")
}

pub fn group_of_class(class: &str) -> Option<&str> {
    class.strip_prefix(CLASS_PREFIX)
}

pub fn node_class_type() -> ResourceType {
    ResourceType::new(API_VERSION, "NodeClass")
}

/// Whether a cluster serves this type once Auto Mode is on.
pub fn defines(resource_type: &ResourceType) -> bool {
    [API_VERSION, "karpenter.sh/v1"].contains(&resource_type.api_version.as_str())
}

impl Object {
    /// Empty for anything but an Ingress that names one.
    pub fn ingress_class(&self) -> &str {
        self.manifest["spec"]["ingressClassName"].text()
    }

    /// Whether it is an Ingress of one of the classes that eksup makes, or chose for an app.
    pub fn has_alb_class(&self) -> bool {
        let class = self.ingress_class();
        class == INGRESS_CLASS
            || group_of_class(class).is_some()
            || self.annotation(marks::CLASS_ANNOTATION) == Some(class)
    }

    /// For an IngressClass, the IngressClassParams that it names.
    pub fn parameters_among<'a>(&self, all: &'a [Self]) -> Option<&'a Self> {
        let named = &self.manifest["spec"]["parameters"];
        all.iter().find(|one| {
            one.manifest["kind"] == named["kind"]
                && named["name"] == one.name()
                && named["apiGroup"] == one.resource_type().group()
        })
    }

    /// For a NodePool of Auto Mode's, the name of its NodeClass.
    pub fn auto_mode_class(&self) -> Option<&str> {
        let reference = &self.manifest["spec"]["template"]["spec"]["nodeClassRef"];
        reference["name"]
            .as_str()
            .filter(|_| reference["group"] == API_GROUP)
    }

    /// A NodePool or a NodeClass of Auto Mode's.
    pub fn is_auto_mode_compute(&self) -> bool {
        self.is(NODE_CLASS) || self.auto_mode_class().is_some()
    }

    /// EKS puts these back when they are deleted.
    pub fn is_built_in_compute(&self) -> bool {
        self.is_auto_mode_compute() && self.label("app.kubernetes.io/managed-by") == Some("eks")
    }

    /// Why a NodePool or a NodeClass starts no node. `None` if it is Ready.
    pub fn unready_reason(&self) -> Option<String> {
        let conditions = self.manifest["status"]["conditions"].items();
        let Some(ready) = conditions.iter().find(|one| one["type"] == "Ready") else {
            return Some("Auto Mode has not looked at it yet".to_owned());
        };
        // `Ready` only names the conditions that say why.
        let failing = conditions.iter().filter(|one| one["status"] == "False");
        let cause = failing
            .min_by_key(|one| one["type"] == "Ready")
            .unwrap_or(ready);
        (ready["status"] != "True").then(|| format!("it is not Ready: {}", cause["message"].text()))
    }
}
