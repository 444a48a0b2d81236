use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use eksup_config::alb::Annotations;
use eksup_engine::{
    Changes, Effect, FieldChange, Fields, Hazard, Kind, LastApplied, Risk, Stage, Usual, unknown,
};
use serde_json::Value;

use super::{
    ALB_ANNOTATION, Json, ResourceType, SecretCopy, SecretOutline, auto_mode, diff, exposure, marks,
};
use crate::stages;

const REPLICAS: &str = "/spec/replicas";
const DEADLINE: Duration = Duration::from_secs(15 * 60);
/// What a plan shows of a new object.
const CONTENT: &[&str] = &[
    "binaryData",
    "data",
    "parameters",
    "provisioner",
    "roleRef",
    "rules",
    "spec",
    "subjects",
    "type",
    "value",
    "webhooks",
];

/// Any Kubernetes object.
#[derive(Clone, Default)]
pub struct Object {
    /// What to apply, or all that the server holds.
    pub manifest: Arc<Value>,
    /// JSON pointers to values that are set once and then kept, such as an autoscaler's replicas.
    pub set_once: Vec<String>,
    /// The cluster has no nodes, so nothing that needs a pod can happen.
    pub is_scaled_to_zero: bool,
    /// One that exists and is another's is taken over, and is no conflict.
    pub may_adopt: bool,
    /// The paths of the fields that no output may show. All of a Secret is such a field.
    pub sensitive: BTreeSet<String>,
    /// Of a Secret, for a caller who may not read it. A live one that has this holds no other data.
    pub outline: Option<Arc<SecretOutline>>,
    /// Of a wanted Secret whose data is read from AWS as it is written.
    pub copy: Option<Arc<SecretCopy>>,
}

#[derive(Clone, Debug, Default)]
pub struct ObjectOutput {
    /// The DNS name that an Ingress or a Service was given.
    pub load_balancer: String,
    /// A TLS Secret's `ca.crt`, in base64.
    pub certificate_authority: String,
}

impl From<Value> for Object {
    fn from(manifest: Value) -> Self {
        Self {
            manifest: Arc::new(manifest),
            ..Self::default()
        }
    }
}

impl Object {
    /// `deployment/default/web`, or `namespace/shop` for an object outside namespaces.
    pub fn key_of(manifest: &Value) -> String {
        let word = ResourceType::of(manifest).word();
        let name = manifest["metadata"]["name"].text();
        match manifest["metadata"]["namespace"].as_str() {
            Some(namespace) => format!("{word}/{namespace}/{name}"),
            None => format!("{word}/{name}"),
        }
    }

    pub fn key(&self) -> String {
        Self::key_of(&self.manifest)
    }

    /// The references to the objects that it is deleted with.
    pub fn owners(&self) -> &[Value] {
        self.manifest["metadata"]["ownerReferences"].items()
    }

    pub(crate) fn key_of_owner(&self, owner: &Value) -> String {
        let (word, name) = (ResourceType::of(owner).word(), owner["name"].text());
        match self.namespace() {
            "" => format!("{word}/{name}"),
            namespace => format!("{word}/{namespace}/{name}"),
        }
    }

    pub fn resource_type(&self) -> ResourceType {
        ResourceType::of(&self.manifest)
    }

    pub fn name(&self) -> &str {
        self.manifest["metadata"]["name"].text()
    }

    pub fn namespace(&self) -> &str {
        self.manifest["metadata"]["namespace"].text()
    }

    pub fn uid(&self) -> Option<&str> {
        self.manifest["metadata"]["uid"].as_str()
    }

    pub fn generation(&self) -> Option<i64> {
        self.manifest["metadata"]["generation"].as_i64()
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.manifest["metadata"]["labels"][key].as_str()
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.manifest["metadata"]["annotations"][key].as_str()
    }

    pub fn is_deleting(&self) -> bool {
        !self.manifest["metadata"]["deletionTimestamp"].is_null()
    }

    pub fn is(&self, word: &str) -> bool {
        self.resource_type().word() == word
    }

    /// One of the annotations that the load balancer controller reads. Under Auto Mode, the class
    /// stands for `group.name`.
    pub fn alb_annotation(&self, name: &str) -> &str {
        let of_class =
            (name == "group.name").then(|| auto_mode::group_of_class(self.ingress_class()));
        let annotated = || self.annotation(&format!("{ALB_ANNOTATION}{name}"));
        of_class.flatten().or_else(annotated).unwrap_or_default()
    }

    /// All of those.
    pub fn alb(&self) -> Annotations {
        let all = self.manifest["metadata"]["annotations"].entries();
        Annotations::among(all.filter_map(|(key, value)| Some((&**key, value.as_str()?))))
    }

    /// The controller lets no such Ingress go, and applies nothing more for its group meanwhile.
    pub fn has_deletion_protection(&self) -> bool {
        self.is_on_alb() && self.alb().has_deletion_protection()
    }

    /// Whether a controller makes a load balancer for it.
    pub fn has_load_balancer(&self) -> bool {
        match self.resource_type().word().as_str() {
            "ingress" | "gateway.gateway.networking.k8s.io" => true,
            "service" => self.manifest["spec"]["type"] == "LoadBalancer",
            _ => false,
        }
    }

    pub fn runs_pods(&self) -> bool {
        matches!(
            self.resource_type().word().as_str(),
            "daemonset" | "deployment" | "job" | "pod" | "replicaset" | "statefulset"
        )
    }

    pub fn output(&self) -> ObjectOutput {
        let address = &self.manifest["status"]["loadBalancer"]["ingress"][0];
        ObjectOutput {
            load_balancer: address["hostname"].text().to_owned(),
            certificate_authority: self.manifest["data"]["ca.crt"].text().to_owned(),
        }
    }

    /// The manifest to apply over `live`: with the values that are not ours to reset.
    pub fn over(&self, live: &Value) -> Value {
        let mut manifest = Value::clone(&self.manifest);
        for pointer in &self.set_once {
            if let (Some(own), Some(kept)) = (manifest.pointer_mut(pointer), live.pointer(pointer))
            {
                *own = kept.clone();
            }
        }
        manifest
    }

    /// Leaves its number of replicas to an autoscaler, once it exists.
    pub(crate) fn leave_to_autoscaler(&mut self) {
        self.set_once.push(REPLICAS.to_owned());
    }

    /// For a HorizontalPodAutoscaler, the key of what it scales.
    pub fn scale_target(&self) -> Option<String> {
        let target = &self.manifest["spec"]["scaleTargetRef"];
        self.is("horizontalpodautoscaler").then(|| {
            let word = ResourceType::of(target).word();
            format!("{word}/{}/{}", self.namespace(), target["name"].text())
        })
    }

    fn mounts_claims(&self) -> bool {
        let spec = &self.manifest["spec"];
        let volumes = [&spec["volumes"], &spec["template"]["spec"]["volumes"]];
        let mut volumes = volumes.into_iter().flat_map(Json::items);
        volumes.any(|volume| !volume["persistentVolumeClaim"].is_null())
    }
}

/// Shows the key alone, because the manifest may be a Secret.
impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.key())
    }
}

impl Kind for Object {
    const NAME: &'static str = "k8s";
    const STAGE: &'static Stage = &stages::CONTROLLERS;
    type Output = ObjectOutput;

    /// These only describe a new object. [`Self::diff`] compares every field.
    fn fields(&self, fields: &mut Fields) {
        if self.is("customresourcedefinition") {
            return;
        }
        if self.copy.is_some() {
            return self.copy_fields(fields);
        }
        let manifest = self.redacted();
        for name in CONTENT {
            let field = fields.exact(name, &manifest[name]);
            if *name == "data" && self.is("secret") {
                field.secret();
            }
        }
    }

    fn diff(&self, live: &Self, _: &LastApplied) -> Vec<FieldChange> {
        if self.copy.is_some() {
            return self.copy_diff(live);
        }
        if let Some(outline) = &live.outline {
            return outline.changes_to(self.outline.as_deref());
        }
        let mut changes = diff::between(&self.over(&live.manifest), &live.manifest);
        self.redact(live, &mut changes);
        changes
    }

    fn summary(&self) -> String {
        let manifest = self.redacted();
        let spec = &manifest["spec"];
        let each = |list: &Value, field: &str| {
            let words = list.items().iter().map(|item| match &item[field] {
                Value::Number(number) => format!("{field} {number}"),
                other => other.text().to_owned(),
            });
            words.collect::<Vec<_>>().join(", ")
        };
        match self.resource_type().word().as_str() {
            "ingress" => each(&spec["rules"], "host"),
            "secret" => self.copy_summary(),
            "service" => each(&spec["ports"], "port"),
            "persistentvolumeclaim" => spec["resources"]["requests"]["storage"].text().to_owned(),
            "cronjob" => {
                let images = each(
                    &spec["jobTemplate"]["spec"]["template"]["spec"]["containers"],
                    "image",
                );
                match self.annotation(marks::BEFORE_ANNOTATION) {
                    Some(apps) if spec["suspend"] == true => {
                        format!("{images}, the template of the job before {apps}")
                    }
                    _ => format!("{images}, at {}", spec["schedule"].text()),
                }
            }
            _ => each(&spec["template"]["spec"]["containers"], "image"),
        }
    }

    fn predict(&self) -> ObjectOutput {
        ObjectOutput {
            load_balancer: unknown(),
            certificate_authority: unknown(),
        }
    }

    fn predict_update(&self, live: &ObjectOutput, changes: &[FieldChange]) -> Option<ObjectOutput> {
        changes.touch("data").then(|| ObjectOutput {
            certificate_authority: unknown(),
            ..live.clone()
        })
    }

    fn stage(&self) -> &'static Stage {
        let resource_type = self.resource_type();
        match resource_type.word().as_str() {
            _ if self.has_load_balancer() => &stages::INGRESSES,
            "poddisruptionbudget" => &stages::WORKLOADS,
            "persistentvolumeclaim" => &stages::CLAIMS,
            "nodepool.karpenter.sh" => &stages::NODE_POOLS,
            "ec2nodeclass.karpenter.k8s.aws" | auto_mode::NODE_CLASS => &stages::NODE_CLASSES,
            "customresourcedefinition" | "namespace" => &stages::DEFINITIONS,
            "ingressclassparams.elbv2.k8s.aws" | "ingressclassparams.eks.amazonaws.com" => {
                &stages::CONTROLLERS
            }
            // Any other pod may be the controller that a custom resource's finalizer waits for.
            _ if self.mounts_claims() || !resource_type.is_built_in() => &stages::WORKLOADS,
            _ => Self::STAGE,
        }
    }

    fn usual(&self) -> Usual {
        let usual = if self.runs_pods() {
            Usual::seconds(25, 25, 0)
        } else if self.has_load_balancer() {
            Usual::seconds(5, 0, 15)
        } else {
            Usual::MOMENT
        };
        usual.with_deadline(DEADLINE)
    }

    fn hazards(&self, after: Option<&Self>, changes: &[FieldChange]) -> Vec<Hazard> {
        let mut hazards = after.map_or_else(Vec::new, |after| exposure::hazards(self, after));
        let is_replaced = changes.iter().any(|one| one.effect == Effect::Replace);
        let serves = ["deployment", "daemonset", "service"].map(|word| self.is(word));
        if is_replaced && serves.contains(&true) {
            let message = "it is deleted self its successor is made";
            hazards.push(Hazard::new(Risk::Outage, message));
        }
        hazards
    }

    fn locator(&self) -> Option<String> {
        Some(self.resource_type().to_string())
    }

    fn kept(&self) -> Option<String> {
        (self.annotation("helm.sh/resource-policy") == Some("keep") && !self.has_load_balancer())
            .then(|| "it has the annotation helm.sh/resource-policy: keep".to_owned())
    }

    fn is_rechecked(&self) -> bool {
        self.is("deployment") || self.is("statefulset")
    }

    fn is_awaited(&self) -> bool {
        !(self.is_scaled_to_zero && (self.runs_pods() || self.has_load_balancer()))
    }
}
