use async_trait::async_trait;
use aws_sdk_ec2::types::{self as sdk, PlacementGroupState, ResourceType};
use eksup_engine::{FieldChange, Live, Pass, Provider, Removal, Result, Status, Step};
use eksup_model::kinds::compute::PlacementGroup;

use super::{filter, tag_specification, tags_of};
use crate::Aws;
use crate::adoption::marking;
use crate::error::OrFault;
use crate::values::{returned, text, word};

#[async_trait]
impl Provider<PlacementGroup> for Aws {
    async fn list(&self, _pass: &Pass) -> Result<Vec<Live<PlacementGroup>>> {
        let groups = self.placement_groups(self.owned()).await?;
        Ok(self.ours(&groups, live))
    }

    async fn create(&self, wanted: &PlacementGroup, step: &Step) -> Result<Live<PlacementGroup>> {
        let request = self
            .ec2()
            .create_placement_group()
            .group_name(&wanted.name)
            .strategy(wanted.strategy.as_str().into())
            .tag_specifications(tag_specification(
                ResourceType::PlacementGroup,
                &wanted.tags,
            ));
        let reply = request
            .send()
            .await
            .exists_on(&["InvalidPlacementGroup.Duplicate"])?;
        Ok(live(step.key(), &returned(reply.placement_group)?))
    }

    async fn update(
        &self,
        live: &Live<PlacementGroup>,
        _wanted: &PlacementGroup,
        changes: &[FieldChange],
        _step: &Step,
    ) -> Result<()> {
        self.retag_ec2(&live.id, changes).await
    }

    async fn delete(&self, live: &Live<PlacementGroup>, _step: &Step) -> Result<Removal> {
        let request = self
            .ec2()
            .delete_placement_group()
            .group_name(&live.spec.name);
        let reply = request
            .send()
            .await
            .blocked_on(&["InvalidPlacementGroup.InUse"]);
        reply.none_on(&["InvalidPlacementGroup.Unknown"])?;
        Ok(Removal::Started)
    }

    async fn adoptable(
        &self,
        wanted: &PlacementGroup,
        _pass: &Pass,
    ) -> Result<Option<Live<PlacementGroup>>> {
        let named = self
            .placement_groups(filter("group-name", [&wanted.name]))
            .await?;
        let found = named.first().map(|group| live(String::new(), group));
        Ok(self.as_taken_back(found, &wanted.tags, |spec| &mut spec.tags))
    }

    async fn adopt(
        &self,
        live: &Live<PlacementGroup>,
        wanted: &PlacementGroup,
        _step: &Step,
    ) -> Result<()> {
        self.edit_ec2_tags(&live.id, marking(&wanted.tags)).await
    }

    async fn conflict(&self, wanted: &PlacementGroup, _pass: &Pass) -> Result<Option<String>> {
        let named = filter("group-name", [&wanted.name]);
        let found = self.placement_groups(named).await?.pop();
        let what = format!("the placement group {}", wanted.name);
        Ok(self.name_conflict::<PlacementGroup>(&what, found, &wanted.tags))
    }
}

impl Aws {
    /// This call has no pages.
    pub(crate) async fn placement_groups(
        &self,
        filter: sdk::Filter,
    ) -> Result<Vec<sdk::PlacementGroup>> {
        let reply = self
            .ec2()
            .describe_placement_groups()
            .filters(filter)
            .send()
            .await
            .or_fault()?;
        let mut groups = reply.placement_groups.unwrap_or_default();
        groups.retain(|group| group.state != Some(PlacementGroupState::Deleted));
        Ok(groups)
    }
}

fn live(key: String, group: &sdk::PlacementGroup) -> Live<PlacementGroup> {
    let name = text(group.group_name());
    Live {
        key,
        id: text(group.group_id()),
        output: name.clone(),
        spec: PlacementGroup {
            name,
            strategy: word(group.strategy()),
            tags: tags_of(group.tags()),
        },
        status: match group.state() {
            Some(PlacementGroupState::Pending) => Status::Busy("pending".to_owned()),
            Some(PlacementGroupState::Deleting) => Status::Deleting,
            _ => Status::Ready,
        },
    }
}
