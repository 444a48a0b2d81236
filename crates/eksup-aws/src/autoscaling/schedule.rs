use async_trait::async_trait;
use aws_sdk_autoscaling::types as sdk;
use eksup_engine::{FieldChange, Live, Pass, Provider, Removal, Result, Status, Step, UNKNOWN};
use eksup_model::kinds::compute::{NodeGroup, Schedule};
use futures::future::try_join_all;

use super::{lagging, unless_gone};
use crate::Aws;
use crate::error::OrFault;

#[async_trait]
impl Provider<Schedule> for Aws {
    async fn list(&self, pass: &Pass) -> Result<Vec<Live<Schedule>>> {
        let (managed, own) = tokio::try_join!(
            Provider::<NodeGroup>::list(self, pass),
            self.own_scaling_groups(pass)
        )?;
        let managed = managed
            .iter()
            .map(|group| (&group.key, group.output.auto_scaling_group.as_str()));
        let own = own
            .0
            .iter()
            .map(|(key, group)| (key, group.auto_scaling_group_name().unwrap_or_default()));
        let groups = managed.chain(own).filter(|(_, name)| !name.is_empty());
        let reads: Vec<_> = groups
            .map(|(key, name)| self.schedules(key, name))
            .collect();
        Ok(try_join_all(reads).await?.into_iter().flatten().collect())
    }

    async fn read(&self, live: &Live<Schedule>, _step: &Step) -> Result<Option<Live<Schedule>>> {
        let found = self
            .schedules(split(&live.key).0, &live.spec.auto_scaling_group)
            .await?;
        Ok(found.into_iter().find(|other| other.id == live.id))
    }

    async fn create(&self, wanted: &Schedule, step: &Step) -> Result<Live<Schedule>> {
        self.put_schedule(&step.key(), wanted).await?;
        Ok(live(step.key(), wanted.clone()))
    }

    async fn update(
        &self,
        live: &Live<Schedule>,
        wanted: &Schedule,
        changes: &[FieldChange],
        step: &Step,
    ) -> Result<()> {
        // A put keeps a size that it leaves out.
        if changes.iter().any(|change| change.after.is_null()) {
            Provider::<Schedule>::delete(self, live, step).await?;
        }
        step.retry(|| self.put_schedule(&live.key, wanted)).await
    }

    async fn delete(&self, live: &Live<Schedule>, _step: &Step) -> Result<Removal> {
        let request = self
            .autoscaling()
            .delete_scheduled_action()
            .auto_scaling_group_name(&live.spec.auto_scaling_group)
            .scheduled_action_name(action_name(&live.key));
        unless_gone(request.send().await.or_fault())?;
        Ok(Removal::Gone)
    }

    /// Only a group that is being taken back can have one that is not listed.
    async fn conflict(&self, wanted: &Schedule, _pass: &Pass) -> Result<Option<String>> {
        let found = self.left_schedule(wanted).await?;
        Ok(found.map(|_| "its group has it already".to_owned()))
    }

    async fn adoptable(&self, wanted: &Schedule, _pass: &Pass) -> Result<Option<Live<Schedule>>> {
        self.left_schedule(wanted).await
    }

    /// It takes no marks, and is ours along with its group.
    async fn adopt(&self, _live: &Live<Schedule>, _wanted: &Schedule, _step: &Step) -> Result<()> {
        Ok(())
    }
}

impl Aws {
    async fn left_schedule(&self, wanted: &Schedule) -> Result<Option<Live<Schedule>>> {
        if !self.may_adopt_cluster() || wanted.auto_scaling_group == UNKNOWN {
            return Ok(None);
        }
        let all = self
            .schedules(split(&wanted.key).0, &wanted.auto_scaling_group)
            .await?;
        Ok(all.into_iter().find(|one| one.key == wanted.key))
    }

    pub(crate) async fn schedules(
        &self,
        group_key: &str,
        group: &str,
    ) -> Result<Vec<Live<Schedule>>> {
        let actions = unless_gone(
            all!(
                self.autoscaling()
                    .describe_scheduled_actions()
                    .auto_scaling_group_name(group)
            )
            .await,
        )?;
        let ours = |action: sdk::ScheduledUpdateGroupAction| {
            let name = action
                .scheduled_action_name()?
                .strip_prefix(Schedule::PREFIX)?;
            let key = format!("{group_key}/{name}");
            let spec = Schedule {
                key: key.clone(),
                auto_scaling_group: group.to_owned(),
                cron: action.recurrence.unwrap_or_default(),
                time_zone: action.time_zone.unwrap_or_default(),
                min: action.min_size,
                desired: action.desired_capacity,
                max: action.max_size,
            };
            Some(live(key, spec))
        };
        Ok(actions.into_iter().flatten().filter_map(ours).collect())
    }

    async fn put_schedule(&self, key: &str, schedule: &Schedule) -> Result<()> {
        let request = self
            .autoscaling()
            .put_scheduled_update_group_action()
            .auto_scaling_group_name(&schedule.auto_scaling_group)
            .scheduled_action_name(action_name(key))
            .recurrence(&schedule.cron)
            .time_zone(&schedule.time_zone)
            .set_min_size(schedule.min)
            .set_desired_capacity(schedule.desired)
            .set_max_size(schedule.max);
        lagging(request.send().await).map(drop)
    }
}

/// The group's key, and the schedule's name within it.
fn split(key: &str) -> (&str, &str) {
    key.split_once('/').unwrap_or_default()
}

fn action_name(key: &str) -> String {
    format!("{}{}", Schedule::PREFIX, split(key).1)
}

fn live(key: String, spec: Schedule) -> Live<Schedule> {
    Live {
        id: format!("{}/{}", spec.auto_scaling_group, action_name(&key)),
        key,
        spec,
        output: (),
        status: Status::Ready,
    }
}
