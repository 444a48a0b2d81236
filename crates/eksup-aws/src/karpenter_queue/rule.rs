use async_trait::async_trait;
use aws_sdk_eventbridge::types::{self as sdk, RuleState};
use eksup_engine::{
    Changes, Class, Fault, FieldChange, Live, Pass, Provider, Removal, Result, Status, Step,
};
use eksup_model::Tags;
use eksup_model::kinds::compute::{EventRule, Queue};
use eksup_model::tags::TagEdits;
use futures::future::try_join_all;

use crate::Aws;
use crate::error::OrFault;

const NOT_FOUND: &[&str] = &["ResourceNotFoundException"];
const CONCURRENT: &[&str] = &["ConcurrentModificationException"];

#[async_trait]
impl Provider<EventRule> for Aws {
    async fn list(&self, _pass: &Pass) -> Result<Vec<Live<EventRule>>> {
        let found = self.rules(&Queue::name(&self.env)).await?;
        let ours = |(arn, rule): (String, EventRule)| {
            Some(live(self.env.key_of::<EventRule>(&rule.tags)?, arn, rule))
        };
        Ok(found.into_iter().filter_map(ours).collect())
    }

    async fn read(&self, known: &Live<EventRule>, _step: &Step) -> Result<Option<Live<EventRule>>> {
        let found = self
            .rules(&known.id)
            .await?
            .into_iter()
            .find(|(_, rule)| rule.name == known.id);
        Ok(found.map(|(arn, rule)| live(known.key.clone(), arn, rule)))
    }

    async fn create(&self, wanted: &EventRule, step: &Step) -> Result<Live<EventRule>> {
        let arn = self.put_rule(wanted, Some(to_sdk(&wanted.tags)?)).await?;
        let made = EventRule {
            targets: Vec::new(),
            ..wanted.clone()
        };
        Ok(live(step.key(), arn, made))
    }

    async fn update(
        &self,
        live: &Live<EventRule>,
        wanted: &EventRule,
        changes: &[FieldChange],
        _step: &Step,
    ) -> Result<()> {
        if changes.touch("pattern") || changes.touch("enabled") {
            self.put_rule(wanted, None).await?;
        }
        if changes.touch("targets") {
            self.set_targets(&live.id, &wanted.targets)
                .await
                .lagging_on(NOT_FOUND)?;
        }
        let edits = TagEdits::of("tags", changes);
        if !edits.remove.is_empty() {
            let request = self
                .events()
                .untag_resource()
                .resource_arn(&live.output)
                .set_tag_keys(Some(edits.remove));
            request.send().await.lagging_on(NOT_FOUND)?;
        }
        if !edits.set.is_empty() {
            let request = self
                .events()
                .tag_resource()
                .resource_arn(&live.output)
                .set_tags(Some(to_sdk(&edits.set)?));
            request.send().await.lagging_on(NOT_FOUND)?;
        }
        Ok(())
    }

    async fn delete(&self, live: &Live<EventRule>, _step: &Step) -> Result<Removal> {
        self.set_targets(&live.id, &[]).await.none_on(NOT_FOUND)?;
        let reply = self
            .events()
            .delete_rule()
            .name(&live.id)
            .send()
            .await
            .blocked_on(CONCURRENT);
        reply
            .class_on_text(Class::Lagging, "ValidationException", &["has targets"])
            .none_on(NOT_FOUND)?;
        Ok(Removal::Started)
    }

    async fn conflict(&self, wanted: &EventRule, _pass: &Pass) -> Result<Option<String>> {
        let mut alike = self.rules(&wanted.name).await?.into_iter();
        let found = alike.find(|(_, rule)| rule.name == wanted.name);
        let what = format!("the EventBridge rule {}", wanted.name);
        Ok(self.name_conflict::<EventRule>(&what, found.map(|(_, rule)| rule.tags), &wanted.tags))
    }
}

impl Aws {
    /// The rules whose names start with `prefix`, ours or not, with their ARNs.
    async fn rules(&self, prefix: &str) -> Result<Vec<(String, EventRule)>> {
        let (mut rules, mut token) = (Vec::new(), None);
        loop {
            let page = self
                .events()
                .list_rules()
                .name_prefix(prefix)
                .set_next_token(token)
                .send()
                .await
                .or_fault()?;
            rules.extend(page.rules.unwrap_or_default());
            token = page.next_token;
            if token.is_none() {
                break;
            }
        }
        let reads = rules
            .into_iter()
            .map(|rule| async { self.described(rule).await.none_on(NOT_FOUND) });
        Ok(try_join_all(reads).await?.into_iter().flatten().collect())
    }

    async fn described(&self, rule: sdk::Rule) -> Result<(String, EventRule)> {
        let (name, arn) = (rule.name.unwrap_or_default(), rule.arn.unwrap_or_default());
        let (tags, targets) = tokio::join!(
            self.events()
                .list_tags_for_resource()
                .resource_arn(&arn)
                .send(),
            self.targets(&name)
        );
        let tags = tags.or_fault()?.tags.unwrap_or_default();
        let rule = EventRule {
            pattern: serde_json::from_str(&rule.event_pattern.unwrap_or_default())
                .unwrap_or_default(),
            enabled: rule.state != Some(RuleState::Disabled),
            targets: targets?.into_iter().map(|target| target.arn).collect(),
            tags: tags.into_iter().map(|tag| (tag.key, tag.value)).collect(),
            name,
        };
        Ok((arn, rule))
    }

    async fn targets(&self, rule: &str) -> Result<Vec<sdk::Target>> {
        let (mut targets, mut token) = (Vec::new(), None);
        loop {
            let page = self
                .events()
                .list_targets_by_rule()
                .rule(rule)
                .set_next_token(token)
                .send()
                .await
                .or_fault()?;
            targets.extend(page.targets.unwrap_or_default());
            token = page.next_token;
            if token.is_none() {
                return Ok(targets);
            }
        }
    }

    /// Returns its ARN.
    async fn put_rule(&self, rule: &EventRule, tags: Option<Vec<sdk::Tag>>) -> Result<String> {
        let request = self
            .events()
            .put_rule()
            .name(&rule.name)
            .event_pattern(rule.pattern.to_string())
            .state(if rule.enabled {
                RuleState::Enabled
            } else {
                RuleState::Disabled
            })
            .set_tags(tags);
        Ok(request
            .send()
            .await
            .blocked_on(CONCURRENT)?
            .rule_arn
            .unwrap_or_default())
    }

    /// Both calls succeed even where an entry fails, and only count the failures.
    async fn set_targets(&self, rule: &str, arns: &[String]) -> Result<()> {
        let found = self.targets(rule).await?;
        let surplus: Vec<_> = found
            .iter()
            .filter(|target| !arns.contains(&target.arn))
            .map(|target| target.id.clone())
            .collect();
        let mut failed = 0;
        if !surplus.is_empty() {
            let request = self
                .events()
                .remove_targets()
                .rule(rule)
                .set_ids(Some(surplus));
            failed += request
                .send()
                .await
                .blocked_on(CONCURRENT)?
                .failed_entry_count;
        }
        for arn in arns
            .iter()
            .filter(|arn| found.iter().all(|target| target.arn != **arn))
        {
            let target = sdk::Target::builder()
                .id(EventRule::target_id(arn))
                .arn(arn)
                .build()
                .or_fault()?;
            let request = self.events().put_targets().rule(rule).targets(target);
            failed += request
                .send()
                .await
                .blocked_on(CONCURRENT)?
                .failed_entry_count;
        }
        if failed > 0 {
            return Err(Fault::new(
                Class::Transient,
                format!("EventBridge did not change the targets of {rule}"),
            ));
        }
        Ok(())
    }
}

fn to_sdk(tags: &Tags) -> Result<Vec<sdk::Tag>> {
    tags.iter()
        .map(|(key, value)| sdk::Tag::builder().key(key).value(value).build().or_fault())
        .collect()
}

fn live(key: String, arn: String, spec: EventRule) -> Live<EventRule> {
    Live {
        key,
        id: spec.name.clone(),
        spec,
        output: arn,
        status: Status::Ready,
    }
}
