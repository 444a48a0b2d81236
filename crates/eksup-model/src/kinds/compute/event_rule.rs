use eksup_engine::{Fields, Kind, Stage};
use serde_json::Value;

use crate::kinds::{Policy, Registered, Section};
use crate::{Tags, stages};

/// An EventBridge rule on the default bus, which feeds Karpenter's queue.
#[derive(Clone, Debug)]
pub struct EventRule {
    pub name: String,
    pub pattern: Value,
    pub enabled: bool,
    /// Their ARNs.
    pub targets: Vec<String>,
    pub tags: Tags,
}

impl EventRule {
    /// What a rule calls the target with this ARN.
    pub fn target_id(arn: &str) -> String {
        format!("eksup-{}", crate::names::short_hash(arn))
    }
}

impl Kind for EventRule {
    const NAME: &'static str = "event-rule";
    const STAGE: &'static Stage = &stages::UNUSED;
    /// Its ARN.
    type Output = String;

    fn fields(&self, fields: &mut Fields) {
        fields.exact("pattern", &self.pattern);
        fields.exact("enabled", self.enabled);
        fields.set("targets", &self.targets).grants();
        fields.shared("tags", &self.tags);
    }

    fn summary(&self) -> String {
        self.pattern["detail-type"][0]
            .as_str()
            .unwrap_or_default()
            .to_owned()
    }

    fn predict(&self) -> String {
        eksup_engine::unknown()
    }
}

impl Registered for EventRule {
    const SECTION: Section = Section::Compute;

    fn permissions(policy: &mut Policy<'_>) {
        let rules = format!("rule/{}", policy.derived_names("karpenter-"));
        let arns = [policy.env.arn("events", &rules)];
        policy.read_any("events", "ListRules");
        let reads = "ListTagsForResource ListTargetsByRule";
        policy.read("events", reads, arns.clone());
        if policy.config.karpenter.is_some() {
            let writes = "DeleteRule PutRule PutTargets RemoveTargets TagResource UntagResource";
            policy.write("events", writes, arns);
        }
    }
}
