//! What an object names, and so cannot do without.

use std::collections::BTreeSet;

use eksup_engine::{Address, Kind};
use serde_json::Value;

use super::{CONTROLLER, CONTROLLER_NAMESPACE, Json, Object};
use crate::kinds::eks::Addon;

/// The add-on that brings each storage driver.
const DRIVERS: [(&str, &str); 4] = [
    ("ebs.csi.aws.com", "aws-ebs-csi-driver"),
    ("efs.csi.aws.com", "aws-efs-csi-driver"),
    ("fsx.csi.aws.com", "aws-fsx-csi-driver"),
    ("s3.csi.aws.com", "aws-mountpoint-s3-csi-driver"),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    pub target: Address,
    /// The one entry that is needed of a Secret or a ConfigMap.
    pub entry: Option<String>,
    /// A pod starts without it.
    pub is_optional: bool,
    /// It is read when an image is pulled, and never by a running pod.
    pub is_for_pulls: bool,
}

struct Collector<'a> {
    namespace: &'a str,
    found: Vec<Reference>,
}

impl Object {
    /// The spec of its pods, or null.
    pub fn pod_spec(&self) -> &Value {
        let spec = &self.manifest["spec"];
        match self.resource_type().word().as_str() {
            "pod" => spec,
            "cronjob" => &spec["jobTemplate"]["spec"]["template"]["spec"],
            _ if self.runs_pods() => &spec["template"]["spec"],
            _ => &Value::Null,
        }
    }

    /// The images of its pods' containers.
    pub fn images(&self) -> BTreeSet<String> {
        let lists = ["initContainers", "containers"].map(|list| self.pod_spec()[list].items());
        let images = lists.into_iter().flatten().map(|one| &one["image"]);
        images
            .filter_map(Value::as_str)
            .map(str::to_owned)
            .collect()
    }

    pub fn references(&self) -> Vec<Reference> {
        let mut all = Collector {
            namespace: self.namespace(),
            found: Vec::new(),
        };
        let (metadata, spec) = (&self.manifest["metadata"], &self.manifest["spec"]);
        all.pod(self.pod_spec());
        match self.resource_type().word().as_str() {
            "ingress" => {
                all.global("ingressclass", &spec["ingressClassName"]);
                all.local("service", &spec["defaultBackend"]["service"]["name"]);
                for rule in spec["rules"].items() {
                    for path in rule["http"]["paths"].items() {
                        all.local("service", &path["backend"]["service"]["name"]);
                    }
                }
                for tls in spec["tls"].items() {
                    all.local("secret", &tls["secretName"]);
                }
            }
            "statefulset" => {
                for claim in spec["volumeClaimTemplates"].items() {
                    all.global("storageclass", &claim["spec"]["storageClassName"]);
                }
            }
            "persistentvolumeclaim" if spec["volumeName"].is_null() => {
                all.global("storageclass", &spec["storageClassName"]);
            }
            "persistentvolumeclaim" => all.global("persistentvolume", &spec["volumeName"]),
            "persistentvolume" => {
                // Kubernetes hands the old built-in type of EBS volume to the same driver.
                let is_built_in = !spec["awsElasticBlockStore"].is_null();
                let driver = spec["csi"]["driver"].as_str();
                let driver = driver.or(is_built_in.then_some(DRIVERS[0].0));
                all.global("csidriver", &driver.into());
                let addon = DRIVERS.iter().find(|(name, _)| Some(*name) == driver);
                all.addon(addon.map(|(_, addon)| *addon));
            }
            "nodepool.karpenter.sh" => {
                all.global(super::auto_mode::NODE_CLASS, &self.auto_mode_class().into())
            }
            "serviceaccount" => all.pull_secrets(&self.manifest),
            "rolebinding" | "clusterrolebinding" => match &self.manifest["roleRef"] {
                role if role["kind"] == "Role" => all.local("role", &role["name"]),
                role => all.global("clusterrole", &role["name"]),
            },
            "horizontalpodautoscaler" => {
                let is_resource = |metric: &Value| metric["type"].text().ends_with("Resource");
                let uses_resources = spec["metrics"].items().iter().any(is_resource);
                all.addon(uses_resources.then_some("metrics-server"));
            }
            _ => {}
        }
        let is_controllers = |name: &Value| {
            let name = name.text().trim_start_matches("group.");
            ["ingress.k8s.aws/", "service.k8s.aws/", "elbv2.k8s.aws/"]
                .iter()
                .any(|prefix| name.starts_with(prefix))
        };
        if metadata["finalizers"].items().iter().any(is_controllers) {
            all.add(
                format!("deployment/{CONTROLLER_NAMESPACE}/{CONTROLLER}"),
                &Value::Null,
            );
        }
        all.found
    }
}

impl Collector<'_> {
    fn pod(&mut self, spec: &Value) {
        self.local("serviceaccount", &spec["serviceAccountName"]);
        self.global("priorityclass", &spec["priorityClassName"]);
        self.global("runtimeclass", &spec["runtimeClassName"]);
        self.pull_secrets(spec);
        let containers = ["initContainers", "containers"].map(|list| spec[list].items());
        for container in containers.into_iter().flatten() {
            for variable in container["env"].items() {
                self.setting("secret", &variable["valueFrom"]["secretKeyRef"], "name");
                self.setting(
                    "configmap",
                    &variable["valueFrom"]["configMapKeyRef"],
                    "name",
                );
            }
            for source in container["envFrom"].items() {
                self.setting("secret", &source["secretRef"], "name");
                self.setting("configmap", &source["configMapRef"], "name");
            }
        }
        for volume in spec["volumes"].items() {
            self.local(
                "persistentvolumeclaim",
                &volume["persistentVolumeClaim"]["claimName"],
            );
            self.setting("secret", &volume["secret"], "secretName");
            self.setting("configmap", &volume["configMap"], "name");
            for source in volume["projected"]["sources"].items() {
                self.setting("secret", &source["secret"], "name");
                self.setting("configmap", &source["configMap"], "name");
            }
        }
    }

    fn pull_secrets(&mut self, holder: &Value) {
        for secret in holder["imagePullSecrets"].items() {
            let known = self.found.len();
            self.local("secret", &secret["name"]);
            (self.found[known..].iter_mut()).for_each(|added| added.is_for_pulls = true);
        }
    }

    /// A selector of a Secret or a ConfigMap: all of it, one `key`, or some `items`.
    fn setting(&mut self, word: &str, selector: &Value, name: &str) {
        let Some(name) = selector[name].as_str() else {
            return;
        };
        let key = format!("{word}/{}/{name}", self.namespace);
        self.add(key.clone(), selector);
        for item in selector["items"].items() {
            let selector =
                serde_json::json!({"key": item["key"], "optional": selector["optional"]});
            self.add(key.clone(), &selector);
        }
    }

    fn local(&mut self, word: &str, name: &Value) {
        self.global(&format!("{word}/{}", self.namespace), name);
    }

    fn global(&mut self, word: &str, name: &Value) {
        if let Some(name) = name.as_str() {
            self.add(format!("{word}/{name}"), &Value::Null);
        }
    }

    fn addon(&mut self, name: Option<&str>) {
        self.found.extend(name.map(|name| Reference {
            target: Address::new(Addon::NAME, name),
            entry: None,
            is_optional: false,
            is_for_pulls: false,
        }));
    }

    fn add(&mut self, key: String, selector: &Value) {
        self.found.push(Reference {
            target: Address::new(Object::NAME, &key),
            entry: selector["key"].as_str().map(str::to_owned),
            is_optional: selector["optional"] == true,
            is_for_pulls: false,
        });
    }
}
