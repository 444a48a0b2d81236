use eksup_engine::{FieldChange, Fields, Hazard, Kind, LastApplied, Risk, Stage};
use jiff::{SignedDuration, Timestamp};

use crate::kinds::{Policy, Registered, Section};
use crate::{Tags, stages};

/// Where EKS sends the control plane's logs, or EC2 the VPC's flow logs.
#[derive(Clone, Debug)]
pub struct LogGroup {
    pub name: String,
    /// `None` for ever.
    pub retention_days: Option<i32>,
    /// The account's retention policy, if one overrides the group's own. It is only ever found.
    pub account_policy: Option<String>,
    pub key_arn: Option<String>,
    pub tags: Tags,
}

impl LogGroup {
    pub const KEY: &str = "cluster";
    pub const FLOW_LOGS_KEY: &str = "flow-logs";
    /// Spares it from `down`, which may run without the file.
    pub const KEEP_TAG: &str = "eksup:keep";
    /// It was there before the cluster, so it holds another's logs, and `down` spares it too.
    pub const ADOPTED_TAG: &str = "eksup:adopted";

    pub fn name_for(cluster: &str) -> String {
        format!("/aws/eks/{cluster}/cluster")
    }

    pub fn name_for_flow_logs(environment: &str) -> String {
        format!("/aws/vpc/{environment}/flow-logs")
    }

    pub fn is_for_flow_logs(name: &str) -> bool {
        name.starts_with("/aws/vpc/")
    }

    /// Where its settings are in the file.
    pub fn path(&self) -> &'static str {
        match Self::is_for_flow_logs(&self.name) {
            true => "network.flowLogs",
            false => "cluster.logs",
        }
    }

    /// Whether `wanted` gives it its first retention, and it is too young to lose anything by that.
    pub fn loses_nothing_to(&self, wanted: &Self, age: SignedDuration) -> bool {
        let kept_for = |days| SignedDuration::from_hours(24 * i64::from(days));
        self.retention_days.is_none()
            && (wanted.retention_days).is_some_and(|days| age < kept_for(days))
    }
}

impl Kind for LogGroup {
    const NAME: &'static str = "log-group";
    const STAGE: &'static Stage = &stages::LOGS;
    /// When it was made, once it has been read.
    type Output = Option<Timestamp>;

    fn fields(&self, fields: &mut Fields) {
        fields.exact("name", &self.name).headline();
        fields
            .exact("retentionDays", self.retention_days)
            .headline();
        fields.exact("kmsKey", &self.key_arn);
        fields.shared("tags", &self.tags);
    }

    /// Under an account's policy AWS takes a retention, and goes on reporting the policy's.
    fn diff(&self, live: &Self, last_applied: &LastApplied) -> Vec<FieldChange> {
        let mut changes = Fields::of(self).diff(&Fields::of(live), last_applied);
        changes.retain(|change| live.account_policy.is_none() || !change.is("retentionDays"));
        changes
    }

    fn predict(&self) -> Option<Timestamp> {
        None
    }

    fn hazards(&self, after: Option<&Self>, _: &[FieldChange]) -> Vec<Hazard> {
        let lost = match after.map(|after| after.retention_days) {
            None => "all logs".to_owned(),
            Some(_) if self.account_policy.is_some() => return Vec::new(),
            Some(Some(days)) if self.retention_days.is_none_or(|had| days < had) => {
                format!("logs older than {days} days")
            }
            Some(_) => return Vec::new(),
        };
        vec![Hazard::new(
            Risk::DataLoss,
            format!("{lost} in {} are deleted", self.name),
        )]
    }

    /// Shows that the file asks for the group, so that one which EKS made is adopted.
    fn locator(&self) -> Option<String> {
        Some(self.name.clone())
    }

    fn kept(&self) -> Option<String> {
        let why = if self.tags.contains_key(Self::KEEP_TAG) {
            &format!("`{}.keep` was set", self.path())
        } else if self.tags.contains_key(crate::tags::ORIGIN) {
            "it was adopted, with the logs that it held"
        } else if self.tags.contains_key(Self::ADOPTED_TAG) {
            "it was there before this environment's cluster"
        } else {
            return None;
        };
        Some(format!("{} stays, because {why}", self.name))
    }
}

impl Registered for LogGroup {
    const SECTION: Section = Section::Cluster;

    fn permissions(policy: &mut Policy<'_>) {
        let (config, environment) = (policy.config, &policy.env.name);
        let flow_logs = (config.network.flow_logs.as_ref()).filter(|logs| logs.bucket.is_none());
        let groups = [
            (
                Self::name_for(policy.env.cluster_name()),
                !config.cluster.logs.types.is_empty(),
            ),
            (Self::name_for_flow_logs(environment), flow_logs.is_some()),
        ];
        policy.read_any("logs", "DescribeLogGroups");
        if let Some(key) = flow_logs.and_then(|logs| logs.kms_key.clone()) {
            policy.read("kms", "GetKeyPolicy", [key]);
        }
        for (name, is_wanted) in groups {
            // Some calls are judged on the group's ARN with `:*` after it, and some without.
            let arns = [policy.env.arn("logs", &format!("log-group:{name}*"))];
            policy.read("logs", "ListTagsForResource", arns.clone());
            policy.write("logs", "DeleteLogGroup", arns.clone());
            if is_wanted {
                let writes = "AssociateKmsKey CreateLogGroup DeleteRetentionPolicy DisassociateKmsKey \
                          PutRetentionPolicy TagResource UntagResource";
                policy.write("logs", writes, arns);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_young_group_without_a_retention_loses_nothing_to_one() {
        let group = |retention_days| LogGroup {
            name: String::new(),
            retention_days,
            account_policy: None,
            key_arn: None,
            tags: Tags::new(),
        };
        let is_safe = |had, days: i64| {
            group(had).loses_nothing_to(&group(Some(90)), SignedDuration::from_hours(24 * days))
        };
        assert!(is_safe(None, 89));
        assert!(!is_safe(None, 91));
        assert!(!is_safe(Some(365), 1));
    }
}
