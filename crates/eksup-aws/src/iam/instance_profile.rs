use super::tags::Taggable;
use async_trait::async_trait;
use aws_sdk_iam::types as sdk;
use eksup_engine::{
    Changes, FieldChange, Kind, Live, Pass, Provider, Removal, Result, Status, Step,
};
use eksup_model::kinds::iam::{IamName, InstanceProfile};
use eksup_model::tags::TagEdits;

use super::{IN_USE, NOT_FOUND, TAKEN, candidates, tag_list, tags_of};
use crate::Aws;
use crate::adoption::marking;
use crate::error::OrFault;
use crate::fan_out::read_each;

#[async_trait]
impl Provider<InstanceProfile> for Aws {
    async fn list(&self, pass: &Pass) -> Result<Vec<Live<InstanceProfile>>> {
        let listed = self.instance_profile_names(&self.env.iam_path()).await?;
        let names = candidates::<InstanceProfile>(listed, pass);
        read_each(names.iter().map(|name| self.read_profile(name)).collect()).await
    }

    async fn read(
        &self,
        live: &Live<InstanceProfile>,
        _step: &Step,
    ) -> Result<Option<Live<InstanceProfile>>> {
        self.read_profile(&live.spec.name.name).await
    }

    async fn create(&self, wanted: &InstanceProfile, step: &Step) -> Result<Live<InstanceProfile>> {
        let request = self
            .iam()
            .create_instance_profile()
            .instance_profile_name(&wanted.name.name)
            .path(&wanted.name.path)
            .set_tags(tag_list(&wanted.tags)?);
        request.send().await.exists_on(TAKEN)?;
        Ok(live(
            step.key(),
            InstanceProfile {
                role: None,
                ..wanted.clone()
            },
        ))
    }

    async fn update(
        &self,
        live: &Live<InstanceProfile>,
        wanted: &InstanceProfile,
        changes: &[FieldChange],
        _step: &Step,
    ) -> Result<()> {
        let name = &live.spec.name.name;
        if changes.touch("role") {
            if let Some(role) = &live.spec.role {
                self.empty_profile(name, role).await?;
            }
            let request = self
                .iam()
                .add_role_to_instance_profile()
                .instance_profile_name(name);
            let added = request.set_role_name(wanted.role.clone()).send().await;
            // A profile holds one role, so repeating a call whose reply was lost exceeds that limit.
            added.lagging_on(&[NOT_FOUND, TAKEN, &["LimitExceeded"]].concat())?;
        }
        self.edit_iam_tags(
            Taggable::InstanceProfile(name),
            TagEdits::of("tags", changes),
        )
        .await
    }

    async fn delete(&self, live: &Live<InstanceProfile>, _step: &Step) -> Result<Removal> {
        let name = &live.spec.name.name;
        if let Some(role) = &live.spec.role {
            self.empty_profile(name, role).await?;
        }
        let deleted = self
            .iam()
            .delete_instance_profile()
            .instance_profile_name(name)
            .send()
            .await;
        deleted.blocked_on(IN_USE).none_on(NOT_FOUND)?;
        Ok(Removal::Gone)
    }

    async fn adoptable(
        &self,
        wanted: &InstanceProfile,
        _pass: &Pass,
    ) -> Result<Option<Live<InstanceProfile>>> {
        let found = self.get_profile(&wanted.name.name).await?;
        let found = found.map(|spec| live(String::new(), spec));
        Ok(self.as_taken_back(found, &wanted.tags, |spec| &mut spec.tags))
    }

    async fn adopt(
        &self,
        live: &Live<InstanceProfile>,
        wanted: &InstanceProfile,
        _step: &Step,
    ) -> Result<()> {
        let profile = Taggable::InstanceProfile(&live.spec.name.name);
        self.edit_iam_tags(profile, marking(&wanted.tags)).await
    }

    async fn conflict(&self, wanted: &InstanceProfile, _pass: &Pass) -> Result<Option<String>> {
        let found = self.get_profile(&wanted.name.name).await?;
        Ok(found.and_then(|found| {
            self.name_conflict::<InstanceProfile>(&found.name.arn, Some(found.tags), &wanted.tags)
        }))
    }
}

impl Aws {
    pub(crate) async fn instance_profile_names(&self, path: &str) -> Result<Vec<String>> {
        let listed = all!(self.iam().list_instance_profiles().path_prefix(path)).await?;
        let under = listed.into_iter().filter(|one| one.path.starts_with(path));
        Ok(under.map(|one| one.instance_profile_name).collect())
    }

    pub(crate) async fn instance_profile(
        &self,
        name: &str,
    ) -> Result<Option<sdk::InstanceProfile>> {
        let request = self.iam().get_instance_profile();
        let reply = request.instance_profile_name(name).send().await;
        Ok((reply.none_on(NOT_FOUND)?).and_then(|reply| reply.instance_profile))
    }

    pub(crate) async fn empty_profile(&self, profile: &str, role: &str) -> Result<()> {
        let request = self
            .iam()
            .remove_role_from_instance_profile()
            .instance_profile_name(profile);
        request.role_name(role).send().await.none_on(NOT_FOUND)?;
        Ok(())
    }

    /// Deletes one that the cluster made, whatever role it holds.
    pub(crate) async fn sweep_profile(&self, name: &str) -> Result<()> {
        let profile = self.instance_profile(name).await?;
        for role in profile.map(|profile| profile.roles).unwrap_or_default() {
            self.empty_profile(name, &role.role_name).await?;
        }
        let request = self.iam().delete_instance_profile();
        let sent = request.instance_profile_name(name).send().await;
        sent.lagging_on(&["DeleteConflict"])
            .none_on(NOT_FOUND)
            .map(drop)
    }

    async fn get_profile(&self, name: &str) -> Result<Option<InstanceProfile>> {
        let found = self.instance_profile(name).await?;
        Ok(found.map(|profile| InstanceProfile {
            name: IamName::new(
                &self.env,
                "instance-profile",
                &profile.instance_profile_name,
                Some(&profile.path),
            ),
            role: profile.roles.first().map(|role| role.role_name.clone()),
            tags: tags_of(profile.tags()),
        }))
    }

    async fn read_profile(&self, name: &str) -> Result<Option<Live<InstanceProfile>>> {
        let found = self.get_profile(name).await?;
        Ok(
            found
                .and_then(|spec| Some(live(self.env.key_of::<InstanceProfile>(&spec.tags)?, spec))),
        )
    }
}

fn live(key: String, spec: InstanceProfile) -> Live<InstanceProfile> {
    Live {
        key,
        id: spec.name.arn.clone(),
        output: spec.predict(),
        status: Status::Ready,
        spec,
    }
}
