use async_trait::async_trait;
use aws_sdk_eks::types::{
    self as sdk, BlockStorage, ComputeConfigRequest, ElasticLoadBalancing,
    KubernetesNetworkConfigRequest, StorageConfigRequest,
};
use eksup_engine::{
    Class, Fault, FieldChange, Live, Pass, Provider, Removal, Result, Status, Step,
};
use eksup_model::kinds::eks::{AutoMode, Cluster};
use eksup_model::tags::TagEdits;

use super::cluster_updates::STALE_VIEW;
use super::{IN_USE, UpdateTarget};
use crate::Aws;
use crate::error::OrFault;

#[async_trait]
impl Provider<AutoMode> for Aws {
    async fn list(&self, pass: &Pass) -> Result<Vec<Live<AutoMode>>> {
        let cluster = self.own_cluster(pass).await?;
        // One that has failed or is going takes Auto Mode with it.
        let marked = cluster.filter(|one| {
            one.spec.tags.contains_key(AutoMode::TAG)
                && !matches!(one.status, Status::Failed(_) | Status::Deleting)
        });
        Ok(Vec::from_iter(marked.map(live)))
    }

    /// Only marks it as ours. Turning it on is then an update.
    async fn create(&self, _wanted: &AutoMode, step: &Step) -> Result<Live<AutoMode>> {
        let cluster = self.own_cluster(&step.pass()).await?;
        let cluster =
            cluster.ok_or_else(|| Fault::new(Class::Lagging, "the cluster is not visible"))?;
        if !cluster.spec.tags.contains_key(AutoMode::TAG) {
            let edits = TagEdits {
                set: [mark()].into(),
                ..TagEdits::default()
            };
            self.edit_eks_tags(&cluster.output.arn, edits).await?;
        }
        Ok(live(cluster))
    }

    async fn update(
        &self,
        _live: &Live<AutoMode>,
        wanted: &AutoMode,
        _changes: &[FieldChange],
        step: &Step,
    ) -> Result<()> {
        self.switch_auto_mode(wanted, step).await
    }

    /// On a cluster of our own, naming it in the file is enough to take it over.
    async fn conflict(&self, _wanted: &AutoMode, pass: &Pass) -> Result<Option<String>> {
        let found = self.adoptable_auto_mode(pass).await?;
        Ok(found.map(|_| "Auto Mode was turned on outside eksup".to_owned()))
    }

    async fn adoptable(&self, _wanted: &AutoMode, pass: &Pass) -> Result<Option<Live<AutoMode>>> {
        self.adoptable_auto_mode(pass).await
    }

    async fn adopt(&self, _live: &Live<AutoMode>, wanted: &AutoMode, step: &Step) -> Result<()> {
        Provider::<AutoMode>::create(self, wanted, step)
            .await
            .map(drop)
    }

    /// The mark goes last, so that a run which is killed takes up the rest.
    async fn delete(&self, _live: &Live<AutoMode>, step: &Step) -> Result<Removal> {
        let Some(cluster) = self.own_cluster(&step.pass()).await? else {
            return Ok(Removal::Gone);
        };
        if cluster.spec.auto_mode.is_enabled {
            self.switch_auto_mode(&AutoMode::default(), step).await?;
        }
        for name in self.auto_mode_profiles().await? {
            self.sweep_profile(&name).await?;
        }
        let edits = TagEdits {
            remove: vec![AutoMode::TAG.to_owned()],
            ..TagEdits::default()
        };
        self.edit_eks_tags(&cluster.output.arn, edits).await?;
        Ok(Removal::Gone)
    }
}

impl Aws {
    async fn adoptable_auto_mode(&self, pass: &Pass) -> Result<Option<Live<AutoMode>>> {
        if !self.adopts_with_cluster(pass).await? {
            return Ok(None);
        }
        let cluster = self.own_cluster(pass).await?;
        Ok(cluster
            .filter(|one| one.spec.auto_mode.is_enabled)
            .map(live))
    }

    /// EKS wants all three switches in every call, even to change only the pools.
    async fn switch_auto_mode(&self, wanted: &AutoMode, step: &Step) -> Result<()> {
        let network = KubernetesNetworkConfigRequest::builder()
            .elastic_load_balancing(load_balancing(wanted));
        let request = (self.eks().update_cluster_config().name(self.cluster()))
            .compute_config(compute(wanted))
            .storage_config(storage(wanted))
            .kubernetes_network_config(network.build());
        let started = Box::pin(request.send()).await.blocked_on(IN_USE);
        let started =
            started.class_on_text(Class::Lagging, "InvalidParameterException", STALE_VIEW)?;
        let what = "the update of Auto Mode";
        self.await_update(started.update, UpdateTarget::Cluster, what, step)
            .await
    }
}

fn live(cluster: Live<Cluster>) -> Live<AutoMode> {
    Live {
        key: AutoMode::KEY.to_owned(),
        id: cluster.id,
        spec: cluster.spec.auto_mode,
        output: (),
        status: match cluster.status {
            Status::Busy(on) => Status::Busy(on),
            _ => Status::Ready,
        },
    }
}

pub(super) fn mark() -> (String, String) {
    (AutoMode::TAG.to_owned(), "managed".to_owned())
}

/// Off reads back as absent, or as `enabled: false`.
pub(crate) fn auto_mode_of(cluster: &sdk::Cluster) -> AutoMode {
    let Some(compute) = cluster
        .compute_config()
        .filter(|own| own.enabled == Some(true))
    else {
        return AutoMode::default();
    };
    let pools = compute.node_pools().to_vec();
    AutoMode {
        is_enabled: true,
        // A role that outlasts its pools means nothing, and cannot be taken away.
        built_in_role: compute.node_role_arn.clone().filter(|_| !pools.is_empty()),
        built_in_pools: pools,
    }
}

pub(super) fn compute(wanted: &AutoMode) -> ComputeConfigRequest {
    ComputeConfigRequest::builder()
        .enabled(wanted.is_enabled)
        .set_node_pools(wanted.is_enabled.then(|| wanted.built_in_pools.clone()))
        .set_node_role_arn(wanted.built_in_role.clone())
        .build()
}

pub(super) fn storage(wanted: &AutoMode) -> StorageConfigRequest {
    let block = BlockStorage::builder().enabled(wanted.is_enabled).build();
    StorageConfigRequest::builder().block_storage(block).build()
}

pub(super) fn load_balancing(wanted: &AutoMode) -> ElasticLoadBalancing {
    ElasticLoadBalancing::builder()
        .enabled(wanted.is_enabled)
        .build()
}
