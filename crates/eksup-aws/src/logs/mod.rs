//! The log groups of the control plane and of flow logs.

use async_trait::async_trait;
use eksup_engine::{
    Changes, FieldChange, Live, Pass, Provider, Purpose, Removal, Result, Status, Step,
};
use eksup_model::kinds::eks::{Cluster, LogGroup};
use eksup_model::tags::{ENVIRONMENT, TagEdits};
use jiff::{SignedDuration, Timestamp};

use crate::Aws;
use crate::adoption::marking;
use crate::eks::{tag_map, tags_of};
use crate::error::OrFault;

const NOT_FOUND: &[&str] = &["ResourceNotFoundException"];
/// How far a machine's clock can be from AWS's while AWS still takes its signatures.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(15);

#[async_trait]
impl Provider<LogGroup> for Aws {
    async fn list(&self, pass: &Pass) -> Result<Vec<Live<LogGroup>>> {
        let (of_cluster, of_flow_logs) = tokio::try_join!(
            Box::pin(self.control_plane_group(pass)),
            Box::pin(self.flow_logs_group(pass))
        )?;
        Ok(of_cluster.into_iter().chain(of_flow_logs).collect())
    }

    async fn read(&self, live: &Live<LogGroup>, _step: &Step) -> Result<Option<Live<LogGroup>>> {
        self.read_log_group(&live.id).await
    }

    async fn create(&self, wanted: &LogGroup, _step: &Step) -> Result<Live<LogGroup>> {
        let request = self.logs().create_log_group().log_group_name(&wanted.name);
        let request = request
            .set_kms_key_id(wanted.key_arn.clone())
            .set_tags(tag_map(&wanted.tags));
        request
            .send()
            .await
            .exists_on(&["ResourceAlreadyExistsException"])?;
        Ok(live(LogGroup {
            retention_days: None,
            ..wanted.clone()
        }))
    }

    async fn update(
        &self,
        live: &Live<LogGroup>,
        wanted: &LogGroup,
        changes: &[FieldChange],
        step: &Step,
    ) -> Result<()> {
        let (logs, name) = (self.logs(), &live.id);
        let mut edits = TagEdits::of("tags", changes);
        if edits.set.contains_key(ENVIRONMENT) && self.predates_cluster(name, &step.pass()).await? {
            let mark = LogGroup::ADOPTED_TAG.to_owned();
            edits.set.insert(mark, "true".to_owned());
        }
        if !edits.set.is_empty() {
            let request = logs.tag_resource().resource_arn(self.log_group_arn(name));
            request
                .set_tags(tag_map(&edits.set))
                .send()
                .await
                .lagging_on(NOT_FOUND)?;
        }
        if !edits.remove.is_empty() {
            let request = logs.untag_resource().resource_arn(self.log_group_arn(name));
            request
                .set_tag_keys(Some(edits.remove))
                .send()
                .await
                .or_fault()?;
        }
        if changes.touch("retentionDays") {
            if let Some(days) = wanted.retention_days {
                let request = logs
                    .put_retention_policy()
                    .log_group_name(name)
                    .retention_in_days(days);
                request.send().await.lagging_on(NOT_FOUND)?;
            } else {
                logs.delete_retention_policy()
                    .log_group_name(name)
                    .send()
                    .await
                    .or_fault()?;
            }
        }
        if changes.touch("kmsKey") {
            if let Some(key) = &wanted.key_arn {
                logs.associate_kms_key()
                    .log_group_name(name)
                    .kms_key_id(key)
                    .send()
                    .await
                    .or_fault()?;
            } else {
                logs.disassociate_kms_key()
                    .log_group_name(name)
                    .send()
                    .await
                    .or_fault()?;
            }
        }
        Ok(())
    }

    async fn delete(&self, live: &Live<LogGroup>, _step: &Step) -> Result<Removal> {
        let deleted = self
            .logs()
            .delete_log_group()
            .log_group_name(&live.id)
            .send()
            .await;
        deleted.none_on(NOT_FOUND)?;
        Ok(Removal::Gone)
    }

    async fn adoptable(&self, wanted: &LogGroup, _pass: &Pass) -> Result<Option<Live<LogGroup>>> {
        let found = self.read_log_group(&wanted.name).await?;
        Ok(self.as_adopted(found, &wanted.tags, |spec| &mut spec.tags))
    }

    async fn adopt(&self, live: &Live<LogGroup>, wanted: &LogGroup, _step: &Step) -> Result<()> {
        let request = self
            .logs()
            .tag_resource()
            .resource_arn(self.log_group_arn(&live.id));
        let sent = request
            .set_tags(tag_map(&marking(&wanted.tags).set))
            .send()
            .await;
        sent.or_fault().map(drop)
    }

    async fn conflict(&self, wanted: &LogGroup, pass: &Pass) -> Result<Option<String>> {
        if !LogGroup::is_for_flow_logs(&wanted.name) && !self.adopts_with_cluster(pass).await? {
            return Ok(None);
        }
        let found = self.read_log_group(&wanted.name).await?;
        let what = format!("the log group {}", wanted.name);
        let tags = found.as_ref().map(|group| &group.spec.tags);
        Ok(self.name_conflict::<LogGroup>(&what, tags, &wanted.tags))
    }
}

impl Aws {
    async fn control_plane_group(&self, pass: &Pass) -> Result<Option<Live<LogGroup>>> {
        let name = LogGroup::name_for(self.cluster());
        let Some(group) = self.read_log_group(&name).await? else {
            return Ok(None);
        };
        let made_at = group.output.unwrap_or_default();
        let tags = &group.spec.tags;
        let is_marked = self.env.key_of::<LogGroup>(tags).is_some();
        if !is_marked
            && (tags.contains_key(ENVIRONMENT)
                || self.has_foreign_cluster(pass).await?
                || self.adopts_with_cluster(pass).await?)
        {
            return Ok(None);
        }
        if pass.purpose() != Purpose::Teardown {
            // EKS writes to the group of this name, so a file that asks for logs adopts it.
            let is_ours = is_marked || pass.locators::<LogGroup>().any(|one| one == name);
            return Ok(is_ours.then_some(group));
        }
        if !is_marked {
            let began = self.beginnings(pass).await?;
            // EKS makes the group, without tags, whenever it is missing.
            let had_cluster =
                began.cluster.is_some() || pass.locators::<Cluster>().next().is_some();
            let is_clusters = had_cluster
                && !began.is_adopted
                && tags.is_empty()
                && began.of_products().is_some_and(|born| made_at >= born);
            return Ok(is_clusters.then_some(group));
        }
        self.spare_if_older(group, pass).await.map(Some)
    }

    /// Nothing but eksup makes this one, so it is ours only with our tags.
    async fn flow_logs_group(&self, pass: &Pass) -> Result<Option<Live<LogGroup>>> {
        let name = LogGroup::name_for_flow_logs(&self.env.name);
        if !pass.must_search() && !pass.locators::<LogGroup>().any(|one| one == name) {
            return Ok(None);
        }
        let found = self.read_log_group(&name).await?;
        match found.filter(|group| self.env.key_of::<LogGroup>(&group.spec.tags).is_some()) {
            Some(group) if pass.purpose() == Purpose::Teardown => {
                self.spare_if_older(group, pass).await.map(Some)
            }
            found => Ok(found),
        }
    }

    async fn spare_if_older(
        &self,
        mut group: Live<LogGroup>,
        pass: &Pass,
    ) -> Result<Live<LogGroup>> {
        let (began, made_at) = (
            self.beginnings(pass).await?,
            group.output.unwrap_or_default(),
        );
        // One that an earlier environment or release left has our tags, and only its age gives it
        // away. A record that was written anew is younger than all else, and says nothing.
        let is_original =
            |record: &Timestamp| began.cluster.is_none_or(|at| *record - CLOCK_SKEW <= at);
        if (began.record.filter(is_original)).is_some_and(|record| made_at < record - CLOCK_SKEW) {
            group
                .spec
                .tags
                .insert(LogGroup::ADOPTED_TAG.to_owned(), "true".to_owned());
        }
        Ok(group)
    }

    async fn predates_cluster(&self, name: &str, pass: &Pass) -> Result<bool> {
        let (group, began) = tokio::try_join!(self.read_log_group(name), self.beginnings(pass))?;
        Ok(group.is_some_and(|group| {
            began.is_adopted || began.cluster.is_none_or(|born| group.output < Some(born))
        }))
    }

    fn log_group_arn(&self, name: &str) -> String {
        self.env.arn("logs", &format!("log-group:{name}"))
    }

    /// Whoever made it.
    pub(crate) async fn read_log_group(&self, name: &str) -> Result<Option<Live<LogGroup>>> {
        let groups = all!(
            self.logs()
                .describe_log_groups()
                .log_group_name_prefix(name)
        )
        .await?;
        let Some(group) = groups
            .into_iter()
            .find(|group| group.log_group_name() == Some(name))
        else {
            return Ok(None);
        };
        let made_at = (group.creation_time).and_then(|at| Timestamp::from_millisecond(at).ok());
        let request = self
            .logs()
            .list_tags_for_resource()
            .resource_arn(self.log_group_arn(name));
        Ok(request.send().await.none_on(NOT_FOUND)?.map(|tagged| {
            let group = live(LogGroup {
                name: name.to_owned(),
                retention_days: group.retention_in_days,
                account_policy: group.retention_policy_name,
                key_arn: group.kms_key_id,
                tags: tags_of(tagged.tags()),
            });
            Live {
                output: made_at,
                ..group
            }
        }))
    }
}

fn live(spec: LogGroup) -> Live<LogGroup> {
    let key = match LogGroup::is_for_flow_logs(&spec.name) {
        true => LogGroup::FLOW_LOGS_KEY,
        false => LogGroup::KEY,
    };
    Live {
        key: key.to_owned(),
        id: spec.name.clone(),
        spec,
        output: None,
        status: Status::Ready,
    }
}
