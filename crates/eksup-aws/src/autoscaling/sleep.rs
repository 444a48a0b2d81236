//! The calls that stop a group of either type, and start it again.

use eksup_engine::{Result, Step};
use eksup_model::kinds::compute::Scale;
use eksup_model::sleep::{FoundGroup, SavedGroup};

use super::roll::members_of;
use super::settings::warm_pool_of;
use super::{lagging, unless_gone};
use crate::Aws;

impl Aws {
    /// `None` if it is gone or going. Its schedules take another call, and are left out.
    pub async fn group_state(&self, name: &str) -> Result<Option<FoundGroup>> {
        let group = self.scaling_group(name).await?;
        Ok(group.filter(|one| one.status.is_none()).map(|group| {
            let suspended = group.suspended_processes().iter();
            FoundGroup {
                members: members_of(&group),
                suspended: (suspended.filter_map(|one| one.process_name.clone())).collect(),
                warm_pool: warm_pool_of(&group),
                has_schedules: false,
            }
        }))
    }

    /// Whether it has any scheduled action, ours or not.
    pub async fn has_schedules(&self, name: &str) -> Result<bool> {
        let request = self.autoscaling().describe_scheduled_actions();
        let actions = unless_gone(all!(request.auto_scaling_group_name(name)).await)?;
        Ok(actions.is_some_and(|all| !all.is_empty()))
    }

    /// To this call, and to the next, an empty list means all.
    pub async fn suspend_processes(&self, name: &str, processes: &[String]) -> Result<()> {
        if processes.is_empty() {
            return Ok(());
        }
        let request = (self.autoscaling().suspend_processes()).auto_scaling_group_name(name);
        let request = request.set_scaling_processes(Some(processes.to_vec()));
        lagging(request.send().await).map(drop)
    }

    pub async fn resume_processes(&self, name: &str, processes: &[String]) -> Result<()> {
        if processes.is_empty() {
            return Ok(());
        }
        let request = (self.autoscaling().resume_processes()).auto_scaling_group_name(name);
        let request = request.set_scaling_processes(Some(processes.to_vec()));
        lagging(request.send().await).map(drop)
    }

    /// A managed group is resized through EKS, which keeps a copy of the sizes.
    pub async fn resize(
        &self,
        name: &str,
        group: &SavedGroup,
        scale: Scale,
        step: &Step,
    ) -> Result<()> {
        match &group.node_group {
            Some(node_group) => Box::pin(self.resize_node_group(node_group, scale, step)).await,
            None => step.retry(|| self.resize_group(name, scale)).await,
        }
    }

    /// Ends an instance and lowers the group's size. That it is leaving already is success.
    pub async fn remove_member(&self, name: &str, id: &str) -> Result<()> {
        match self.terminate_member(name, id, true).await {
            Err(fault) if fault.has_code(&[super::REFUSED]) => Ok(()),
            other => other,
        }
    }
}
