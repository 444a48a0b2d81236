use eksup_engine::{Fields, Kind, Stage};

use crate::kinds::{Policy, Registered, Section};
use crate::stages;

/// A scheduled action of a group's Auto Scaling group. Its key is `GROUP/NAME`.
#[derive(Clone, Debug)]
pub struct Schedule {
    pub key: String,
    pub auto_scaling_group: String,
    pub cron: String,
    pub time_zone: String,
    pub min: Option<i32>,
    pub desired: Option<i32>,
    pub max: Option<i32>,
}

impl Schedule {
    /// An action takes no tags, so this start of its name is what makes it ours.
    pub const PREFIX: &'static str = "eksup-";
}

impl Kind for Schedule {
    const NAME: &'static str = "schedule";
    const STAGE: &'static Stage = &stages::UNUSED;
    type Output = ();

    fn fields(&self, fields: &mut Fields) {
        let group = fields.exact("autoScalingGroup", &self.auto_scaling_group);
        group.replaces("a schedule belongs to one group");
        fields.exact("cron", &self.cron).headline();
        fields.exact("timeZone", &self.time_zone).headline();
        fields.exact("min", self.min).headline();
        fields.exact("desired", self.desired).headline();
        fields.exact("max", self.max).headline();
    }

    fn predict(&self) {}

    fn is_contained(&self) -> bool {
        true
    }
}

impl Registered for Schedule {
    const SECTION: Section = Section::Compute;

    fn permissions(policy: &mut Policy<'_>) {
        policy.read_any("autoscaling", "DescribeScheduledActions");
        let writes = "DeleteScheduledAction PutScheduledUpdateGroupAction";
        for group in policy.config.node_groups.values() {
            if !group.is_managed() {
                policy.write_ours("autoscaling", writes);
            } else if !group.schedules.is_empty() {
                policy.write_tagged("autoscaling", writes, "eks:cluster-name");
            }
        }
    }
}
