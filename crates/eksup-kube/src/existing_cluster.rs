//! Reading what others have installed on an existing cluster.

use std::collections::BTreeSet;

use eksup_config::Config;
use eksup_engine::Result;
use eksup_model::facts::existing_cluster::Installed;
use eksup_model::kinds::kube::{CONTROLLER, GATE_LABEL, NAME_LABEL, Object, marks};
use futures::future::try_join_all;
use k8s_openapi::api::apps::v1::{DaemonSet, Deployment};
use k8s_openapi::api::core::v1::{Namespace, Pod};
use k8s_openapi::api::networking::v1::{Ingress, IngressClass};

use crate::api::Query;
use crate::{Kube, types};

impl Kube {
    /// The same view of a cluster that stays when the environment goes, and whose owner is not its host.
    #[must_use]
    pub fn on_existing_cluster(mut self) -> Self {
        self.is_on_existing = true;
        self
    }

    /// Whether its objects go with the cluster, so that a teardown need not delete them.
    pub(crate) fn owns_cluster(&self) -> bool {
        !self.is_preview && !self.is_on_existing
    }

    /// `namespaces` are those of others.
    pub(crate) async fn installed(
        &self,
        config: &Config,
        namespaces: &[Object],
    ) -> Result<Installed> {
        let [controller, agent] =
            [CONTROLLER, "eks-pod-identity-agent"].map(|name| format!("{NAME_LABEL}={name}"));
        let mut of_classes = types::class_parameters().to_vec();
        of_classes.push(types::of::<IngressClass>());
        let (classes, mut controllers, agents, namesakes) = tokio::try_join!(
            try_join_all(
                of_classes
                    .iter()
                    .map(|one| self.api.list(one, Query::default()))
            ),
            self.api.objects::<Deployment>(Query::labelled(&controller)),
            self.api.objects::<DaemonSet>(Query::labelled(&agent)),
            self.namesakes(config)
        )?;
        // One that was scaled down may have been left beside its successor.
        controllers.sort_by_key(|one| one.manifest["spec"]["replicas"] != 0);
        let gated = (namespaces.iter()).filter(|one| one.label(GATE_LABEL) == Some("enabled"));
        Ok(Installed {
            classes: classes.concat(),
            controller: controllers.pop(),
            has_pod_identity_agent: !agents.is_empty(),
            namesakes,
            gated_namespaces: gated.map(|one| one.name().to_owned()).collect(),
        })
    }

    async fn namesakes(&self, config: &Config) -> Result<Vec<Object>> {
        if config.apps.is_empty() || self.is_preview {
            return Ok(Vec::new());
        }
        let names = Vec::from_iter(config.apps.keys().map(String::as_str)).join(",");
        let labels = format!("{NAME_LABEL} in ({names})");
        self.api.list_metadata(&types::of::<Pod>(), &labels).await
    }

    /// Those of Helm releases are among them.
    pub async fn foreign_ingresses(&self) -> Result<Vec<Object>> {
        self.foreign::<Ingress>().await
    }

    /// This environment's previews, with or without a record. The cluster may hold others' too.
    pub async fn own_previews(&self) -> Result<BTreeSet<String>> {
        let query = Query::labelled(marks::ENVIRONMENT_LABEL);
        let mut namespaces = self.api.objects::<Namespace>(query).await?;
        namespaces.retain(|one| one.annotation(marks::HOST_ANNOTATION) == Some(&self.env.name));
        Ok(namespaces.iter().map(|one| one.name().to_owned()).collect())
    }
}
