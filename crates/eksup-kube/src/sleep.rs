//! Stopping a cluster's workloads, whoever made them, and starting them again.

use std::collections::BTreeMap;
use std::sync::Arc;

use eksup_engine::{Fault, Result, Status, Step};
use eksup_model::kinds::kube::{Object, ResourceType, managed_fields};
use eksup_model::sleep::{FoundPod, FoundWorkloads, Sleep};
use futures::future::try_join_all;
use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhookConfiguration, ValidatingWebhookConfiguration,
};
use k8s_openapi::api::apps::v1::{Deployment, ReplicaSet, StatefulSet};
use k8s_openapi::api::batch::v1::{CronJob, Job};
use k8s_openapi::api::core::v1::{PersistentVolume, Pod};
use k8s_openapi::api::storage::v1::VolumeAttachment;
use serde_json::{Value, json};

use crate::api::{Query, UNFINISHED};
use crate::{Kube, readiness, types};

/// Under eksup's own name, the next apply would take these fields for its own.
const MANAGER: &str = "eksup-sleep";
/// The API group of the node classes of EKS Auto Mode.
const AUTO_MODE: &str = "eks.amazonaws.com";

impl Kube {
    /// From now on, reads show the workloads that `sleep` has stopped as they were before.
    pub fn show_awake(&self, sleep: Option<&Sleep>) {
        self.api.show_awake(sleep.cloned().map(Arc::new));
    }

    pub async fn found_workloads(&self) -> Result<FoundWorkloads> {
        if !self.api.client.has_cluster().await? {
            return Err(Fault::fatal("there is no active cluster"));
        }
        let all = Query::default();
        let (workloads, validating, mutating, volumes) = tokio::try_join!(
            self.every_workload(),
            self.api.objects::<ValidatingWebhookConfiguration>(all),
            self.api.objects::<MutatingWebhookConfiguration>(all),
            self.api.objects::<PersistentVolume>(all)
        )?;
        let with_readiness = |object: Object| {
            let is_ready = readiness::of(&object) == Status::Ready;
            (object, is_ready)
        };
        Ok(FoundWorkloads {
            objects: workloads.into_values().map(with_readiness).collect(),
            webhook_configurations: [validating, mutating].concat(),
            volumes,
        })
    }

    /// By key.
    pub async fn every_workload(&self) -> Result<BTreeMap<String, Object>> {
        let listed = [
            types::of::<Deployment>(),
            types::of::<StatefulSet>(),
            types::of::<ReplicaSet>(),
            types::of::<CronJob>(),
            types::of::<Job>(),
        ];
        let lists = (listed.iter()).map(|one| self.api.list(one, Query::default()));
        let objects = try_join_all(lists).await?.into_iter().flatten();
        Ok(objects.map(|object| (object.key(), object)).collect())
    }

    pub async fn placed_pods(&self) -> Result<Vec<FoundPod>> {
        let query = Query::default().with_fields(UNFINISHED);
        let pods = self.api.typed::<Pod>(query).await?;
        Ok(pods.iter().filter_map(FoundPod::of).collect())
    }

    pub async fn attached_volumes(&self) -> Result<usize> {
        let attachments = self.api.objects::<VolumeAttachment>(Query::default());
        Ok(attachments.await?.len())
    }

    /// Sets `spec.replicas` or `spec.suspend`. That the workload is gone is success.
    pub async fn switch(&self, workload: &Object, field: &str, value: &Value) -> Result<()> {
        let patch = json!({"spec": {field: value}});
        let written = match field {
            "replicas" => self.api.scale(MANAGER, workload, &patch).await,
            _ => self.api.merge_as(MANAGER, workload, &patch).await.map(drop),
        };
        match written {
            Err(fault) if fault.has_code(&["NotFound"]) => Ok(()),
            other => other,
        }
    }

    /// Gives up the field that [`Self::switch`] set, or another tool's next apply would conflict.
    pub async fn disown(&self, workload: &Object) -> Result<()> {
        let is_ours = |entry: &Value| entry["manager"] == MANAGER;
        let has_ours = |object: &Object| {
            managed_fields::entries(&object.manifest)
                .iter()
                .any(is_ours)
        };
        if !has_ours(workload) {
            return Ok(());
        }
        let Some(current) = self.api.reload(workload).await?.filter(has_ours) else {
            return Ok(());
        };
        let mut entries = managed_fields::entries(&current.manifest).to_vec();
        entries.retain(|entry| !is_ours(entry));
        let version = &current.manifest["metadata"]["resourceVersion"];
        let patch = json!({"metadata": {"managedFields": entries, "resourceVersion": version}});
        self.api.merge_as(MANAGER, &current, &patch).await.map(drop)
    }

    /// The first of `workloads` that is not ready, with its key and its diagnosis.
    pub async fn first_unready(
        &self,
        workloads: &[Object],
        step: &Step,
    ) -> Result<Option<(String, Status)>> {
        for workload in workloads {
            let own = readiness::of(workload);
            if matches!(own, Status::Settling(_)) {
                let status = self.diagnose(workload, step).await?.unwrap_or(own);
                return Ok(Some((workload.key(), status)));
            }
        }
        Ok(None)
    }

    /// The NodeClaims of EKS Auto Mode. Only by deleting one can its instance be ended.
    pub async fn auto_mode_claims(&self) -> Result<Vec<Object>> {
        let listed = ResourceType::new("karpenter.sh/v1", "NodeClaim");
        let mut claims = self.api.list(&listed, Query::default()).await?;
        claims.retain(|claim| claim.manifest["spec"]["nodeClassRef"]["group"] == AUTO_MODE);
        Ok(claims)
    }

    pub async fn delete_node_claim(&self, claim: &Object) -> Result<()> {
        self.api.delete(claim).await
    }
}
