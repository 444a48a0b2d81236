//! What the graph needs to know from the disk and the cluster.

use eksup_config::Config;
use eksup_engine::{Fault, Inventory, Kind, Memory, Result};
use eksup_model::facts::workloads::WorkloadFacts;
use eksup_model::facts::{Facts, Options};
use eksup_model::kinds::helm::Release;
use eksup_model::kinds::kube::{
    CONTROLLER_NAMESPACE, INGRESS_CLASS, INGRESS_CONTROLLER, Object, WEBHOOK_SECRET, auto_mode,
};
use k8s_openapi::Resource;
use k8s_openapi::api::autoscaling::v2::HorizontalPodAutoscaler;
use k8s_openapi::api::core::v1::{Namespace, Node};
use k8s_openapi::api::networking::v1::{Ingress, IngressClass};
use time::OffsetDateTime;

use crate::api::Query;
use crate::{Kube, certificate, helm, manifests};

/// What is slow to find, for a run that plans several times.
#[derive(Default)]
pub(crate) struct LocalCache {
    pub helm: helm::Cache,
}

impl Kube {
    /// What the graph needs from the disk and the cluster. `facts` holds those from AWS.
    pub async fn facts(
        &self,
        config: &Config,
        facts: &Facts,
        options: &Options,
        inventory: &Inventory,
        memory: &Memory,
    ) -> Result<WorkloadFacts> {
        let mut found = WorkloadFacts {
            manifests: manifests::read(config)?,
            ..WorkloadFacts::default()
        };
        let has_cluster = self
            .add_cluster_facts(config, inventory, &mut found)
            .await?;
        let scene = helm::Scene {
            config,
            inventory,
            version: &facts.cluster.version,
            salt: memory.salt.as_deref(),
            adopts: options.adopt,
            lost_load_balancers: &facts.lost_load_balancers,
            has_cluster,
        };
        Box::pin(self.add_releases(&scene, &mut found)).await?;
        Ok(found)
    }

    /// Returns whether there is a cluster that can be read.
    async fn add_cluster_facts(
        &self,
        config: &Config,
        inventory: &Inventory,
        found: &mut WorkloadFacts,
    ) -> Result<bool> {
        if config.load_balancer_controller.enabled && !self.is_preview {
            let secret =
                inventory.get::<Object>(&format!("secret/{CONTROLLER_NAMESPACE}/{WEBHOOK_SECRET}"));
            let secret = secret.as_ref().map(|secret| &secret.spec);
            found.certificate = certificate::reuse_or_make(secret, OffsetDateTime::now_utc())?;
        }
        // The plan already says that it knows nothing of the cluster, and why.
        if inventory
            .unread()
            .any(|(kind, _)| [Object::NAME, Release::NAME].contains(&kind))
        {
            found.host_has_controller = true;
            return Ok(false);
        }
        if !self.pace.retry(|| self.api.client.has_cluster()).await? {
            return match &config.host {
                Some(host) => Err(Fault::fatal(format!(
                    "the host {host} has no active cluster in {}",
                    self.env.region
                ))
                .with_hint(
                    "run `eksup up` on the host first; `eksup list` shows the environments",
                )),
                None => Ok(false),
            };
        }

        let (namespaces, ingresses, autoscalers) = tokio::try_join!(
            self.foreign::<Namespace>(),
            self.foreign::<Ingress>(),
            self.foreign::<HorizontalPodAutoscaler>()
        )?;
        found.foreign_namespaces = namespaces
            .iter()
            .map(|namespace| namespace.name().to_owned())
            .collect();
        found.gated_namespaces = (namespaces.iter())
            .filter(|namespace| namespace.label(auto_mode::GATE_LABEL) == Some("enabled"))
            .map(|namespace| namespace.name().to_owned())
            .collect();
        found.foreign_ingresses = ingresses;
        found.autoscaled = autoscalers
            .iter()
            .filter_map(Object::scale_target)
            .collect();
        if self.is_on_existing || config.load_balancer_controller.existing {
            let read = || Box::pin(self.installed(config, &namespaces));
            found.installed = Some(self.pace.retry(read).await?);
        } else if self.is_preview {
            let list = || self.api.objects::<IngressClass>(Query::default());
            let mut has_other_class = false;
            for class in self.pace.retry(list).await? {
                if class.manifest["spec"]["controller"] == auto_mode::INGRESS_CONTROLLER {
                    let group = auto_mode::group_of_class(class.name());
                    found.host_auto_mode_groups.extend(group.map(str::to_owned));
                } else {
                    found.host_has_controller |= class.name() == INGRESS_CLASS;
                    has_other_class |= class.manifest["spec"]["controller"] == INGRESS_CONTROLLER;
                }
            }
            // The host uses a controller that it found, under whatever name its class has.
            if has_other_class && !found.host_has_controller {
                let read = || Box::pin(self.installed(config, &namespaces));
                found.installed = Some(self.pace.retry(read).await?);
                found.host_has_controller = true;
            }
        }
        if !self.owns_cluster() && config.workloads().any(|one| one.app.node_group.is_some()) {
            let (nodes, pools) = tokio::try_join!(
                self.pace
                    .retry(|| self.api.objects::<Node>(Query::default())),
                self.pace.retry(|| self.node_pools())
            )?;
            found.host_nodes = Some([nodes, pools].concat());
        }
        Ok(true)
    }

    pub(crate) async fn foreign<K: Resource>(&self) -> Result<Vec<Object>> {
        let list = || self.api.objects::<K>(Query::default());
        let mut objects = self.pace.retry(list).await?;
        objects.retain(|object| !self.owns(object));
        Ok(objects)
    }
}
