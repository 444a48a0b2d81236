//! Deleting the objects that have made something in AWS. All others go with the cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use eksup_engine::{Fault, Kind, Result, Step};
use eksup_model::kinds::kube::{
    ALB_ANNOTATION, CONTROLLER, CONTROLLER_NAMESPACE, Json, Object, ResourceType, auto_mode, marks,
};
use futures::future::try_join_all;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{
    Namespace, Node, PersistentVolume, PersistentVolumeClaim, PersistentVolumeClaimSpec,
    PersistentVolumeSpec, Pod, PodSpec, Service,
};
use k8s_openapi::api::networking::v1::Ingress;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use kube::ResourceExt;
use serde_json::json;

use crate::api::Query;
use crate::{Kube, types};

/// How long a teardown gives a controller that runs, before its resources are swept instead.
const PATIENCE: Duration = Duration::from_secs(3 * 60);
/// How long anything else gives a controller that does not run, which may be restarting.
const RESTART: Duration = Duration::from_secs(60);

/// Controllers by their name label, each with a part of its finalizers' names.
const FINALIZERS: &[(&str, &str)] = &[(CONTROLLER, ".k8s.aws/"), ("karpenter", "karpenter.")];

impl Kube {
    /// The EBS volumes whose claims say Delete. `None` once there is no cluster to ask.
    pub async fn deletable_volume_ids(&self) -> Result<Option<BTreeSet<String>>> {
        if !self.api.client.has_cluster().await? {
            return Ok(None);
        }
        let volumes = self.volumes_to_delete().await?;
        let ids = volumes.into_iter().filter_map(|(volume, _)| {
            let spec = volume.spec?;
            let handle = (spec.csi.map(|driver| driver.volume_handle))
                .or(spec.aws_elastic_block_store.map(|disk| disk.volume_id))?;
            let id = handle.rsplit('/').next()?;
            id.starts_with("vol-").then(|| id.to_owned())
        });
        Ok(Some(ids.collect()))
    }

    /// The previews on this environment's cluster. Each has applied a namespace of its own name.
    pub async fn preview_names(&self) -> Result<BTreeSet<String>> {
        let query = Query::labelled(marks::ENVIRONMENT_LABEL);
        let namespaces = self.api.objects::<Namespace>(query).await?;
        let previews = namespaces.iter().filter(|namespace| {
            let label = namespace.label(marks::ENVIRONMENT_LABEL);
            namespace.name() != self.env.name
                && namespace
                    .annotation(marks::HOST_ANNOTATION)
                    .is_none_or(|host| host == self.env.name)
                && label == Some(&marks::environment_label(namespace.name()))
                && marks::key_on(&namespace.manifest).is_some()
        });
        Ok(previews.map(|one| one.name().to_owned()).collect())
    }

    /// Whoever made them: a cluster that goes first leaves their load balancers, disks and nodes.
    /// Disruption budgets are among them, because they hold nodes whose pods have nowhere to go.
    pub(crate) async fn with_effects_in_aws(&self) -> Result<Vec<Object>> {
        let makers = [
            types::of::<Ingress>(),
            types::of::<Service>(),
            types::of::<PodDisruptionBudget>(),
            ResourceType::new("gateway.networking.k8s.io/v1", "Gateway"),
            types::node_pool(),
            ResourceType::new("karpenter.k8s.aws/v1", "EC2NodeClass"),
            auto_mode::node_class_type(),
        ];
        let lists = try_join_all(
            makers
                .iter()
                .map(|maker| self.api.list(maker, Query::default())),
        );
        let (lists, volumes) = tokio::try_join!(lists, self.volumes_to_delete())?;
        let objects = lists
            .into_iter()
            .flatten()
            .filter(|object| !object.is("service") || object.has_load_balancer())
            .filter(|object| !object.is_built_in_compute());
        // The driver would also delete a volume that came from elsewhere. Its own bear their claim's uid.
        let claims = volumes.into_iter().filter_map(|(volume, claim)| {
            claim.filter(|claim| volume.name_any().ends_with(claim.uid().unwrap_or_default()))
        });
        Ok(objects.chain(claims).collect())
    }

    /// Each volume that goes with its claim, and that claim.
    async fn volumes_to_delete(&self) -> Result<Vec<(PersistentVolume, Option<Object>)>> {
        let (mut volumes, claims) = tokio::try_join!(
            self.api.typed::<PersistentVolume>(Query::default()),
            self.api.objects::<PersistentVolumeClaim>(Query::default())
        )?;
        volumes.retain(|volume| volume.spec.as_ref().is_some_and(goes_with_claim));
        let mut by_volume = BTreeMap::new();
        for claim in claims {
            by_volume.entry(volume_name(&claim)).or_insert(claim);
        }
        let pairs = volumes.into_iter().map(|volume| {
            let claim = by_volume.remove(&volume.name_any());
            (volume, claim)
        });
        Ok(pairs
            .filter(|(_, claim)| claim.as_ref().and_then(Kind::kept).is_none())
            .collect())
    }

    /// Whether `object` was a claim, and the storage driver has yet to delete its volume.
    pub(crate) async fn volume_remains(&self, object: &Object) -> Result<bool> {
        if !object.is("persistentvolumeclaim") {
            return Ok(false);
        }
        let volume = match &*volume_name(object) {
            "" => None,
            name => self.api.object::<PersistentVolume>("", name).await?,
        };
        Ok(volume.is_some_and(|volume| goes_with_claim(&volume.spec())))
    }

    /// Whether all that is left of a deleted Ingress can be swept, so that its nodes need not wait.
    ///
    /// The controller deletes the load balancer first. Then it deletes the bindings, and with them
    /// its rules in the nodes' security groups. Only its own groups remain, which it cannot delete
    /// until the load balancer's interfaces are gone. The Ingress goes with the cluster.
    pub(crate) async fn leaves_only_sweepings(&self, object: &Object, step: &Step) -> Result<bool> {
        if !step.is_teardown() || !self.owns_cluster() || !is_held_by_controller_alone(object) {
            return Ok(false);
        }
        let binding = ResourceType::new("elbv2.k8s.aws/v1beta1", "TargetGroupBinding");
        let (bindings, controller) = tokio::try_join!(
            self.api.list(&binding, Query::default()),
            (self.api).object::<Deployment>(CONTROLLER_NAMESPACE, CONTROLLER)
        )?;
        let is_of_ingress = |binding: &Object| {
            let stacks = ["ingress.k8s.aws/stack", "ingress.k8s.aws/stack-name"];
            stacks.iter().any(|label| binding.label(label).is_some())
        };
        // Another installation may tag what it makes with another cluster's name.
        Ok(controller.is_some_and(|one| self.owns(&one)) && !bindings.iter().any(is_of_ingress))
    }

    /// Otherwise the controller holds this Ingress, and with it all others of its group.
    pub(crate) async fn lift_deletion_protection(&self, ingress: &Object) {
        let annotation = format!("{ALB_ANNOTATION}load-balancer-attributes");
        let patch = json!({"metadata": {"annotations": {annotation: null}}});
        // The controller's webhook may be down, and the load balancer is then swept anyway.
        drop(self.api.merge(ingress, &patch).await);
    }

    /// Deletes the pods that keep a deleted claim alive. Their successors cannot be scheduled.
    pub(crate) async fn release_claim(&self, claim: &Object) -> Result<()> {
        let namespace = claim.namespace();
        let pods = self.api.objects::<Pod>(Query::default().within(namespace));
        for pod in pods.await? {
            let volumes = pod.spec::<PodSpec>().volumes.unwrap_or_default();
            let holds = volumes.into_iter().any(|volume| {
                (volume.persistent_volume_claim).is_some_and(|own| own.claim_name == claim.name())
                    || (volume.ephemeral.is_some()
                        && claim.name() == format!("{}-{}", pod.name(), volume.name))
            });
            if !holds {
                continue;
            }
            // A StatefulSet would make the claim again, and with it a new volume.
            let owner = &pod.manifest["metadata"]["ownerReferences"][0];
            if owner["kind"] == "StatefulSet"
                && let Some(set) = self
                    .api
                    .get(&ResourceType::of(owner), namespace, owner["name"].text())
                    .await?
            {
                self.api.delete(&set).await?;
            }
            self.api.delete(&pod).await?;
        }
        Ok(())
    }

    /// Fails once there is no more point in waiting for an object that is being deleted.
    pub(crate) async fn check_deletion(&self, object: &Object, step: &Step) -> Result<()> {
        let has_passed = |time| step.elapsed() >= self.pace.scaled(time);
        let is_swept = step.is_teardown() && self.owns_cluster();
        let finalizers: Vec<_> = object.manifest["metadata"]["finalizers"]
            .items()
            .iter()
            .map(Json::text)
            .collect();
        let controller = FINALIZERS
            .iter()
            .rfind(|(_, part)| finalizers.iter().any(|name| name.contains(part)));
        if let Some((name, _)) = controller.filter(|_| is_swept || has_passed(RESTART))
            && !self.is_running(name).await?
        {
            let hint = match self.is_on_existing {
                true => "have the cluster's owner start it, then try again",
                false => "run `eksup up` on the environment that owns the cluster, then try again",
            };
            return Err(
                Fault::fatal(format!("it waits for {name}, which is not running")).with_hint(hint),
            );
        }
        if is_swept
            && object.is("persistentvolumeclaim")
            && object.annotation("volume.kubernetes.io/storage-provisioner")
                != Some(auto_mode::STORAGE_DRIVER)
            && self.api.objects::<Node>(Query::default()).await?.is_empty()
        {
            return Err(Fault::fatal(
                "it waits for its storage driver, which has no node to run on",
            ));
        }
        let limit = if is_swept { PATIENCE } else { PATIENCE * 4 };
        if step.is_teardown() && has_passed(limit) {
            let what = if finalizers.is_empty() {
                "what it holds".to_owned()
            } else {
                finalizers.join(", ")
            };
            return Err(Fault::fatal(format!("it still waits for {what}")));
        }
        Ok(())
    }

    async fn is_running(&self, controller: &str) -> Result<bool> {
        let labels = format!("app.kubernetes.io/name={controller}");
        let found = self.api.typed::<Deployment>(Query::labelled(&labels));
        let mut statuses = found.await?.into_iter().filter_map(|one| one.status);
        Ok(statuses.any(|status| status.available_replicas > Some(0)))
    }
}

pub(crate) fn is_held_by_controller_alone(object: &Object) -> bool {
    let finalizers = object.manifest["metadata"]["finalizers"].items();
    let is_controllers = |name: &str| {
        name == "ingress.k8s.aws/resources" || name.starts_with("group.ingress.k8s.aws/")
    };
    object.is("ingress") && finalizers.iter().map(Json::text).all(is_controllers)
}

fn volume_name(claim: &Object) -> String {
    let spec: PersistentVolumeClaimSpec = claim.spec();
    spec.volume_name.unwrap_or_default()
}

fn goes_with_claim(volume: &PersistentVolumeSpec) -> bool {
    volume.persistent_volume_reclaim_policy.as_deref() == Some("Delete")
}
