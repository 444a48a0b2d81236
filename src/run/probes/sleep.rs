//! The steps that stop an environment's compute.

use std::time::Duration;

use async_trait::async_trait;
use eksup_engine::{Probe, Result, Status, Step};
use eksup_model::kinds::compute::Scale;
use eksup_model::sleep::{FoundPod, SavedGroup, Sleep, SleepStage, SleepStep, Tier};
use futures::future::try_join_all;

use super::prober::Prober;

/// As long as EKS gives the pods of a node that it ends.
const POD_PATIENCE: Duration = Duration::from_mins(15);
/// For what an operator keeps starting again, or a volume that a DaemonSet holds.
const SHORT_PATIENCE: Duration = Duration::from_mins(1);
/// Auto Mode starts a node again for any pod that could not be stopped.
const CLAIM_PATIENCE: Duration = Duration::from_mins(20);

#[async_trait]
impl Probe<SleepStep> for Prober {
    async fn prepare(&self, wanted: &SleepStep, step: &Step) -> Result<()> {
        let sleep = &*wanted.sleep;
        match wanted.stage {
            SleepStage::Apps => {
                Box::pin(self.stop_tiers(sleep, &[Tier::Jobs, Tier::Apps], step)).await?;
                self.await_detachment(step).await
            }
            // An operator among the system's pods may have started an app again.
            SleepStage::System => {
                Box::pin(self.stop_tiers(sleep, &[Tier::Jobs, Tier::Apps, Tier::System], step))
                    .await
            }
            SleepStage::Nodes => {
                let groups = (sleep.groups.iter())
                    .map(|(name, group)| Box::pin(self.stop_group(name, group, step)));
                tokio::try_join!(
                    try_join_all(groups),
                    Box::pin(self.stop_karpenter_nodes(sleep, step)),
                    Box::pin(self.stop_auto_mode_nodes(sleep, step))
                )
                .map(drop)
            }
        }
    }

    /// Each stage has read its own result back.
    async fn probe(&self, _wanted: &SleepStep) -> Result<(Status, ())> {
        Ok((Status::Ready, ()))
    }
}

impl Prober {
    /// Waits until their pods have ended, so that no node is ended under one.
    async fn stop_tiers(&self, sleep: &Sleep, tiers: &[Tier], step: &Step) -> Result<()> {
        let kube = &self.kube;
        let is_due = |pod: &FoundPod| {
            let saved = pod
                .workload
                .as_ref()
                .and_then(|key| sleep.workloads.get(key));
            saved.is_some_and(|saved| tiers.contains(&saved.tier))
        };
        loop {
            let live = step.retry(|| kube.every_workload()).await?;
            let mut has_written = false;
            for tier in tiers {
                let saved = sleep.workloads.iter().filter(|(_, one)| one.tier == *tier);
                let running: Vec<_> = saved
                    .filter_map(|(key, saved)| Some((live.get(key)?, saved)))
                    .filter(|(object, saved)| !saved.is_stopped(object))
                    .collect();
                has_written |= !running.is_empty();
                step.permit_write()?;
                let writes = running.into_iter().map(|(object, saved)| async move {
                    let (field, _, asleep) = saved.switch();
                    step.retry(|| kube.switch(object, field, &asleep)).await
                });
                try_join_all(writes).await?;
            }
            let mut pods = step.retry(|| kube.placed_pods()).await?;
            pods.retain(is_due);
            let patience = match pods.iter().any(|pod| pod.is_ending) {
                true => POD_PATIENCE,
                false => SHORT_PATIENCE,
            };
            let is_overdue =
                step.has_outlasted(patience) || step.elapsed() > step.pace().scaled(POD_PATIENCE);
            let on = match pods.first() {
                None if !has_written || is_overdue => return Ok(()),
                None => "the workloads to stay stopped".to_owned(),
                Some(pod) if is_overdue => {
                    step.notice(format!("pods such as {} have not ended", pod.name));
                    return Ok(());
                }
                Some(pod) => format!("{} pod(s) to end, such as {}", pods.len(), pod.name),
            };
            step.wait(&on).await?;
        }
    }

    /// An attachment that outlives its driver holds the volume's next pod back for minutes.
    async fn await_detachment(&self, step: &Step) -> Result<()> {
        step.renew_patience();
        loop {
            let attached = step.retry(|| self.kube.attached_volumes()).await?;
            if attached == 0 || step.has_outlasted(SHORT_PATIENCE) {
                return Ok(());
            }
            step.wait(&format!("{attached} volume(s) to be detached"))
                .await?;
        }
    }

    async fn stop_group(&self, name: &str, group: &SavedGroup, step: &Step) -> Result<()> {
        let aws = &self.aws;
        let read = || step.retry(|| aws.group_state(name));
        let Some(found) = read().await? else {
            return Ok(());
        };
        step.retry(|| aws.suspend_processes(name, &group.paused))
            .await?;
        if group.warm_pool.is_some() {
            step.retry(|| aws.replace_warm_pool(name, None)).await?;
        }
        let zero = Scale {
            max: found.members.scale.max,
            ..Scale::default()
        };
        // Even if it reads as stopped: the update of a `wake` that was killed may still be under way.
        aws.resize(name, group, zero, step).await?;
        while let Some(found) = read().await?.filter(|found| !found.is_stopped()) {
            let (address, left) = (&group.address, found.members.all.len());
            step.wait(&format!("{address}: {left} instance(s) to end"))
                .await?;
            // An autoscaler that could not be stopped first may have raised it again.
            if found.members.scale.desired > 0 {
                aws.resize(name, group, zero, step).await?;
            }
        }
        Ok(())
    }

    /// Karpenter itself is stopped by now. On waking it drops the claims whose instances are gone.
    async fn stop_karpenter_nodes(&self, sleep: &Sleep, step: &Step) -> Result<()> {
        if !sleep.has_cluster_access {
            return Ok(());
        }
        loop {
            let instances = step.retry(|| self.aws.karpenter_instances()).await?;
            if instances.is_empty() {
                return Ok(());
            }
            for instance in instances
                .iter()
                .filter(|one| one.status != Status::Deleting)
            {
                step.retry(|| self.aws.terminate_instance(&instance.id))
                    .await?;
            }
            step.wait(&format!(
                "{} of Karpenter's instance(s) to end",
                instances.len()
            ))
            .await?;
        }
    }

    async fn stop_auto_mode_nodes(&self, sleep: &Sleep, step: &Step) -> Result<()> {
        if !sleep.has_cluster_access {
            return Ok(());
        }
        loop {
            let claims = step.retry(|| self.kube.auto_mode_claims()).await?;
            if claims.is_empty() || step.elapsed() > step.pace().scaled(CLAIM_PATIENCE) {
                return Ok(());
            }
            for claim in claims.iter().filter(|claim| !claim.is_deleting()) {
                step.permit_write()?;
                step.retry(|| self.kube.delete_node_claim(claim)).await?;
            }
            step.wait(&format!("{} of Auto Mode's node(s) to end", claims.len()))
                .await?;
        }
    }
}
