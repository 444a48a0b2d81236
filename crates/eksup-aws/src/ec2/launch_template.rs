use async_trait::async_trait;
use aws_sdk_ec2::types::{self as sdk, ResourceType};
use eksup_engine::{FieldChange, Live, Pass, Provider, Removal, Result, Status, Step};
use eksup_model::kinds::compute::{LaunchTemplate, TemplateVersion};
use futures::future::try_join_all;

use super::template_data::{from_sdk, to_sdk};
use super::{filter, tag_specification, tags_of};
use crate::Aws;
use crate::adoption::marking;
use crate::error::OrFault;
use crate::values::{returned, text};

const NOT_FOUND: &[&str] = &[
    "InvalidLaunchTemplateId.NotFound",
    "InvalidLaunchTemplateId.VersionNotFound",
];

pub(crate) enum Template<'a> {
    Id(&'a str),
    Name(&'a str),
}

#[async_trait]
impl Provider<LaunchTemplate> for Aws {
    async fn list(&self, _pass: &Pass) -> Result<Vec<Live<LaunchTemplate>>> {
        let templates = self.launch_templates(&[self.owned()]).await?;
        let found = try_join_all(
            templates
                .iter()
                .map(|template| self.with_latest_version(template)),
        )
        .await?;
        Ok(found.into_iter().flatten().collect())
    }

    async fn read(
        &self,
        live: &Live<LaunchTemplate>,
        _step: &Step,
    ) -> Result<Option<Live<LaunchTemplate>>> {
        let named = self
            .launch_templates(&[filter("launch-template-name", [&live.spec.name])])
            .await?;
        match named
            .iter()
            .find(|template| template.launch_template_id() == Some(&live.id))
        {
            Some(template) => self.with_latest_version(template).await,
            None => Ok(None),
        }
    }

    async fn create(&self, wanted: &LaunchTemplate, step: &Step) -> Result<Live<LaunchTemplate>> {
        let request = self
            .ec2()
            .create_launch_template()
            .launch_template_name(&wanted.name)
            .set_version_description(wanted.description.clone())
            .launch_template_data(to_sdk(&wanted.data))
            .tag_specifications(tag_specification(
                ResourceType::LaunchTemplate,
                &wanted.tags,
            ));
        let reply = request
            .send()
            .await
            .exists_on(&["InvalidLaunchTemplateName.AlreadyExistsException"])?;
        let id = reply
            .launch_template
            .and_then(|template| template.launch_template_id);
        let id = returned(id)?;
        Ok(live(step.key(), id, 1, wanted.clone()))
    }

    async fn update(
        &self,
        live: &Live<LaunchTemplate>,
        wanted: &LaunchTemplate,
        changes: &[FieldChange],
        _step: &Step,
    ) -> Result<()> {
        if LaunchTemplate::needs_version(changes) {
            // With no source version, so that nothing is inherited from one that another made.
            let request = self
                .ec2()
                .create_launch_template_version()
                .launch_template_id(&live.id)
                .set_version_description(wanted.description.clone())
                .launch_template_data(to_sdk(&wanted.data));
            request.send().await.lagging_on(NOT_FOUND)?;
        }
        self.retag_ec2(&live.id, changes).await
    }

    async fn delete(&self, live: &Live<LaunchTemplate>, _step: &Step) -> Result<Removal> {
        let request = self
            .ec2()
            .delete_launch_template()
            .launch_template_id(&live.id);
        request.send().await.none_on(NOT_FOUND)?;
        Ok(Removal::Gone)
    }

    async fn adoptable(
        &self,
        wanted: &LaunchTemplate,
        _pass: &Pass,
    ) -> Result<Option<Live<LaunchTemplate>>> {
        let named = [filter("launch-template-name", [&wanted.name])];
        let found = match self.launch_templates(&named).await?.pop() {
            Some(template) => self.at_latest_version(String::new(), &template).await?,
            None => None,
        };
        Ok(self.as_taken_back(found, &wanted.tags, |spec| &mut spec.tags))
    }

    async fn adopt(
        &self,
        live: &Live<LaunchTemplate>,
        wanted: &LaunchTemplate,
        _step: &Step,
    ) -> Result<()> {
        self.edit_ec2_tags(&live.id, marking(&wanted.tags)).await
    }

    async fn conflict(&self, wanted: &LaunchTemplate, _pass: &Pass) -> Result<Option<String>> {
        let named = [filter("launch-template-name", [&wanted.name])];
        let found = self.launch_templates(&named).await?.pop();
        let what = format!("the launch template {}", wanted.name);
        Ok(self.name_conflict::<LaunchTemplate>(&what, found, &wanted.tags))
    }
}

fn live(key: String, id: String, version: i64, spec: LaunchTemplate) -> Live<LaunchTemplate> {
    Live {
        key,
        output: TemplateVersion {
            id: id.clone(),
            version: version.to_string(),
        },
        id,
        spec,
        status: Status::Ready,
    }
}

impl Aws {
    /// `version` is a number, `$Latest` or `$Default`.
    pub(crate) async fn template_version(
        &self,
        template: Template<'_>,
        version: &str,
    ) -> Result<Option<sdk::LaunchTemplateVersion>> {
        let request = self.ec2().describe_launch_template_versions();
        let request = match template {
            Template::Id(id) => request.launch_template_id(id),
            Template::Name(name) => request.launch_template_name(name),
        };
        let unknown = [
            "InvalidLaunchTemplateId.Malformed",
            "InvalidLaunchTemplateName.NotFoundException",
        ];
        let found = all!(request.versions(version)).await;
        let found = found.none_on(&[NOT_FOUND, &unknown].concat())?;
        Ok(found.and_then(|mut versions| versions.pop()))
    }

    /// `None` if the template is not ours, or is deleted and still listed.
    async fn with_latest_version(
        &self,
        template: &sdk::LaunchTemplate,
    ) -> Result<Option<Live<LaunchTemplate>>> {
        match self.key_of::<LaunchTemplate>(template) {
            Some(key) => self.at_latest_version(key, template).await,
            None => Ok(None),
        }
    }

    async fn at_latest_version(
        &self,
        key: String,
        template: &sdk::LaunchTemplate,
    ) -> Result<Option<Live<LaunchTemplate>>> {
        let tags = tags_of(template.tags());
        let id = text(template.launch_template_id());
        let Some(latest) = self.template_version(Template::Id(&id), "$Latest").await? else {
            return Ok(None);
        };
        let spec = LaunchTemplate {
            name: text(template.launch_template_name()),
            description: latest.version_description,
            data: latest
                .launch_template_data
                .map(from_sdk)
                .unwrap_or_default(),
            is_in_use: false,
            tags,
        };
        Ok(Some(live(
            key,
            id,
            latest.version_number.unwrap_or_default(),
            spec,
        )))
    }
}
