//! The steps that start a sleeping environment's compute again.

use std::time::Duration;

use async_trait::async_trait;
use eksup_engine::{Class, Fault, Probe, Result, Status, Step};
use eksup_model::kinds::compute::{JoinedNodes, MemberState, Members};
use eksup_model::kinds::kube::Served;
use eksup_model::sleep::{SavedGroup, Sleep, Tier, WakeStage, WakeStep};
use futures::future::{join_all, try_join_all};

use super::prober::Prober;

/// How long instances may fail to launch. Capacity can come back.
const LAUNCH_PATIENCE: Duration = Duration::from_mins(10);

#[async_trait]
impl Probe<WakeStep> for Prober {
    async fn prepare(&self, wanted: &WakeStep, step: &Step) -> Result<()> {
        let (sleep, groups) = (&*wanted.sleep, wanted.sleep.groups.iter());
        match wanted.stage {
            WakeStage::Groups => {
                let starts = groups.map(|(name, one)| Box::pin(self.start_group(name, one, step)));
                // One group's trouble must not leave another half started.
                join_all(starts).await.into_iter().collect()
            }
            WakeStage::Nodes => {
                for (name, group) in groups {
                    Box::pin(self.await_nodes(name, group, sleep, step)).await?;
                }
                Ok(())
            }
            WakeStage::System => {
                self.start_tier(sleep, Tier::System, step).await?;
                // One of them may itself need an app, so only the next stage gives the verdict.
                match Box::pin(self.await_tiers(sleep, &[Tier::System], step)).await {
                    Err(fault) if matches!(fault.class, Class::Unhealthy | Class::TimedOut) => {
                        step.notice(format!("{fault}; starting the apps all the same"));
                        Ok(())
                    }
                    other => other,
                }
            }
            WakeStage::Apps => {
                self.start_tier(sleep, Tier::Apps, step).await?;
                Box::pin(self.await_tiers(sleep, &[Tier::System, Tier::Apps], step)).await?;
                Box::pin(self.await_serving(sleep, step)).await
            }
            WakeStage::Jobs => {
                self.start_tier(sleep, Tier::Jobs, step).await?;
                self.disown_all(sleep, step).await
            }
        }
    }

    /// Each stage has read its own result back.
    async fn probe(&self, _wanted: &WakeStep) -> Result<(Status, ())> {
        Ok((Status::Ready, ()))
    }
}

impl Prober {
    async fn start_group(&self, name: &str, group: &SavedGroup, step: &Step) -> Result<()> {
        let aws = &self.aws;
        let Some(found) = step.retry(|| aws.group_state(name)).await? else {
            step.notice(format!(
                "{} is gone; `eksup up` makes it again",
                group.address
            ));
            return Ok(());
        };
        // Even if it reads as started: the update of a `sleep` that was killed may still be under way.
        let scale = group.restored(found.members.scale);
        aws.resize(name, group, scale, step).await?;
        let placed = match group.zones.is_empty() {
            true => Ok(()),
            false => self.cover_zones(name, group, scale.desired, step).await,
        };
        step.retry(|| aws.resume_processes(name, &group.paused))
            .await?;
        if let Some(pool) = &group.warm_pool {
            step.retry(|| aws.replace_warm_pool(name, Some(pool)))
                .await?;
        }
        placed
    }

    /// No workload has been started yet, so the instances that it ends hold none of their pods.
    async fn cover_zones(
        &self,
        name: &str,
        group: &SavedGroup,
        size: i32,
        step: &Step,
    ) -> Result<()> {
        let aws = &self.aws;
        let mut members = self.await_instances(name, group, size, step).await?;
        if let Some(wide) = group.widened(&members) {
            aws.resize(name, group, wide, step).await?;
            match self.await_instances(name, group, wide.desired, step).await {
                Ok(found) => members = found,
                Err(fault) => {
                    aws.resize(name, group, group.scale, step).await?;
                    return Err(fault);
                }
            }
        }
        let spare = group.spare(&members);
        for id in &spare {
            step.retry(|| aws.remove_member(name, id)).await?;
        }
        if !spare.is_empty() {
            aws.resize(name, group, group.scale, step).await?;
        }
        Ok(())
    }

    /// Waits until the group has at least `size` instances, all in service.
    async fn await_instances(
        &self,
        name: &str,
        group: &SavedGroup,
        size: i32,
        step: &Step,
    ) -> Result<Members> {
        let (address, began) = (&group.address, step.elapsed());
        loop {
            let members = step.retry(|| self.aws.members(name)).await?;
            let states = || members.counted().map(|one| one.state);
            let running = states()
                .filter(|state| *state == MemberState::InService)
                .count();
            let wanted = usize::try_from(size.max(members.scale.desired)).unwrap_or_default();
            if running >= wanted && members.scale.desired >= size {
                return Ok(members);
            }
            let on = match self.aws.launch_failure(name).await {
                Some(why) if step.elapsed() > began + step.pace().scaled(LAUNCH_PATIENCE) => {
                    return Err(Fault::new(Class::Unhealthy, format!("{address}: {why}")));
                }
                Some(why) => why,
                None => format!("{running} of {wanted} instances are in service"),
            };
            step.wait(&format!("{address}: {on}")).await?;
        }
    }

    async fn await_nodes(
        &self,
        name: &str,
        group: &SavedGroup,
        sleep: &Sleep,
        step: &Step,
    ) -> Result<()> {
        if step.retry(|| self.aws.group_state(name)).await?.is_none() {
            return Ok(());
        }
        self.await_instances(name, group, group.scale.desired, step)
            .await?;
        if !sleep.has_cluster_access {
            return Ok(());
        }
        let joined = JoinedNodes {
            auto_scaling_group: name.to_owned(),
        };
        loop {
            let (status, ()) = step
                .retry(|| Probe::<JoinedNodes>::probe(self, &joined))
                .await?;
            if is_over(status, group.address.as_str(), step).await? {
                return Ok(());
            }
        }
    }

    /// Leaves a workload that somebody has started meanwhile as it is.
    async fn start_tier(&self, sleep: &Sleep, tier: Tier, step: &Step) -> Result<()> {
        let kube = &self.kube;
        let live = step.retry(|| kube.every_workload()).await?;
        let stopped: Vec<_> = (sleep.workloads.iter())
            .filter_map(|(key, saved)| Some((live.get(key)?, saved)))
            .filter(|(object, saved)| saved.tier == tier && saved.is_stopped(object))
            .collect();
        step.permit_write()?;
        let writes = stopped.into_iter().map(|(object, saved)| async move {
            let (field, awake, _) = saved.switch();
            step.retry(|| kube.switch(object, field, &awake)).await
        });
        try_join_all(writes).await.map(drop)
    }

    async fn await_tiers(&self, sleep: &Sleep, tiers: &[Tier], step: &Step) -> Result<()> {
        loop {
            let mut live = step.retry(|| self.kube.every_workload()).await?;
            live.retain(|key, _| {
                let saved = sleep.workloads.get(key);
                saved.is_some_and(|saved| tiers.contains(&saved.tier) && !saved.was_unready)
            });
            let live = Vec::from_iter(live.into_values());
            let Some((key, status)) = step.retry(|| self.kube.first_unready(&live, step)).await?
            else {
                return Ok(());
            };
            is_over(status, &format!("k8s/{key}"), step).await?;
        }
    }

    async fn await_serving(&self, sleep: &Sleep, step: &Step) -> Result<()> {
        let (mut apps, _) = step.retry(|| self.kube.apps()).await?;
        apps.retain(|app| {
            let key = format!("deployment/{}/{}", app.route.namespace, app.route.app);
            sleep
                .workloads
                .get(&key)
                .is_none_or(|saved| !saved.was_unready)
        });
        let served = Served {
            ingresses: apps.into_iter().map(|app| app.route.key).collect(),
            leaving: Vec::new(),
        };
        while !served.ingresses.is_empty() {
            let (status, _) = step.retry(|| Probe::<Served>::probe(self, &served)).await?;
            if is_over(status, "the apps", step).await? {
                break;
            }
        }
        Ok(())
    }

    /// The workloads run whether or not this works, so only a stop ends it early.
    async fn disown_all(&self, sleep: &Sleep, step: &Step) -> Result<()> {
        let live = step.retry(|| self.kube.every_workload()).await?;
        let own: Vec<_> = sleep
            .workloads
            .keys()
            .filter_map(|key| live.get(key))
            .collect();
        step.permit_write()?;
        let writes = own.into_iter().map(|object| async move {
            let attempt = || async {
                // A webhook that is down is not worth waiting for.
                self.kube
                    .disown(object)
                    .await
                    .map_err(|fault| match fault.class {
                        Class::Lagging => fault.with_class(Class::Fatal),
                        _ => fault,
                    })
            };
            if let Err(fault) = step.retry(attempt).await {
                tracing::debug!(%fault, "a field manager stays");
            }
        });
        join_all(writes).await;
        step.permit_write()
    }
}

/// Whether a wait for `subject` has ended well. If it goes on, this pauses first.
async fn is_over(status: Status, subject: &str, step: &Step) -> Result<bool> {
    let why = format!("{subject}: {}", status.problem().unwrap_or_default());
    match status {
        Status::Ready => Ok(true),
        Status::Broken(_) | Status::Failed(_) => Err(Fault::new(Class::Unhealthy, why)),
        _ => step.wait(&why).await.map(|()| false),
    }
}
