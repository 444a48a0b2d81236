use async_trait::async_trait;
use aws_sdk_iam::types as sdk;
use eksup_engine::{
    Changes, Class, FieldChange, Live, Pass, Provider, Removal, Result, Status, Step,
};
use eksup_model::Tags;
use eksup_model::kinds::iam::{IamName, Permissions, PrincipalOutput, Role};

use super::permissions::Identity;
use super::tags::Taggable;
use super::{IN_USE, NOT_FOUND, TAKEN, candidates, statements_of, tag_list, tags_of};
use crate::adoption::marking;
use crate::error::OrFault;
use crate::fan_out::read_each;
use crate::{Account, Aws};

#[async_trait]
impl Provider<Role> for Aws {
    async fn list(&self, pass: &Pass) -> Result<Vec<Live<Role>>> {
        let listed = self.roles_under(&self.env.iam_path()).await?;
        let names = candidates::<Role>(listed.into_iter().map(|role| role.role_name), pass);
        read_each(names.iter().map(|name| self.read_role(name)).collect()).await
    }

    async fn read(&self, live: &Live<Role>, _step: &Step) -> Result<Option<Live<Role>>> {
        self.read_role(&live.output.name).await
    }

    async fn create(&self, wanted: &Role, step: &Step) -> Result<Live<Role>> {
        let request = self
            .iam()
            .create_role()
            .role_name(&wanted.name.name)
            .path(&wanted.name.path)
            .assume_role_policy_document(wanted.trust.document())
            .set_permissions_boundary(wanted.permissions.boundary.clone())
            .set_tags(tag_list(&wanted.tags)?);
        let created = new_principal_may_lag(request.send().await.or_fault()).exists_on(TAKEN)?;
        let permissions = Permissions {
            boundary: wanted.permissions.boundary.clone(),
            ..Permissions::default()
        };
        let id = created.role.map(|role| role.role_id).unwrap_or_default();
        Ok(live(
            step.key(),
            id,
            Role {
                permissions,
                ..wanted.clone()
            },
        ))
    }

    async fn update(
        &self,
        live: &Live<Role>,
        wanted: &Role,
        changes: &[FieldChange],
        _step: &Step,
    ) -> Result<()> {
        let name = &live.output.name;
        if changes.touch("trust") {
            let request = self.iam().update_assume_role_policy().role_name(name);
            let updated = request
                .policy_document(wanted.trust.document())
                .send()
                .await;
            new_principal_may_lag(updated.or_fault()).lagging_on(NOT_FOUND)?;
        }
        let permissions = (&live.spec.permissions, &wanted.permissions);
        self.update_permissions(Identity::Role(name), permissions, changes)
            .await
    }

    async fn delete(&self, live: &Live<Role>, step: &Step) -> Result<Removal> {
        self.remove_node_entry(&live.id, step).await?;
        let name = &live.output.name;
        let profiles = all!(self.iam().list_instance_profiles_for_role().role_name(name)).await;
        for profile in profiles.none_on(NOT_FOUND)?.unwrap_or_default() {
            self.empty_profile(&profile.instance_profile_name, name)
                .await?;
        }
        self.revoke(Identity::Role(name), &live.spec.permissions)
            .await?;
        let deleted = self.iam().delete_role().role_name(name).send().await;
        deleted.blocked_on(IN_USE).none_on(NOT_FOUND)?;
        Ok(Removal::Gone)
    }

    async fn adoptable(&self, wanted: &Role, _pass: &Pass) -> Result<Option<Live<Role>>> {
        // Any other role may serve more than this environment, and is named by its ARN instead.
        let found = self
            .any_role(&wanted.name.name, |_| Some(String::new()))
            .await?;
        let found = found.filter(|role| role.spec.name.path == self.env.iam_path());
        Ok(self.as_taken_back(found, &wanted.tags, |spec| &mut spec.tags))
    }

    async fn adopt(&self, live: &Live<Role>, wanted: &Role, _step: &Step) -> Result<()> {
        let role = Taggable::Identity(Identity::Role(&live.output.name));
        self.edit_iam_tags(role, marking(&wanted.tags)).await
    }

    async fn conflict(&self, wanted: &Role, _pass: &Pass) -> Result<Option<String>> {
        let found = self.get_role(&wanted.name.name).await?;
        Ok(found.and_then(|role| self.name_conflict::<Role>(&role.arn, Some(&role), &wanted.tags)))
    }
}

impl Account {
    pub(crate) async fn roles_under(&self, path: &str) -> Result<Vec<sdk::Role>> {
        all!(self.iam().list_roles().path_prefix(path)).await
    }

    pub(crate) async fn get_role(&self, name: &str) -> Result<Option<sdk::Role>> {
        let found = self.iam().get_role().role_name(name).send().await;
        Ok(found.none_on(NOT_FOUND)?.and_then(|found| found.role))
    }
}

impl Aws {
    /// A listing has neither tags nor boundaries, so each role is read by itself.
    async fn read_role(&self, name: &str) -> Result<Option<Live<Role>>> {
        self.any_role(name, |tags| self.env.key_of::<Role>(tags))
            .await
    }

    /// The role, if `key` gives its tags a key.
    async fn any_role(
        &self,
        name: &str,
        key: impl Fn(&Tags) -> Option<String>,
    ) -> Result<Option<Live<Role>>> {
        let Some(role) = self.get_role(name).await? else {
            return Ok(None);
        };
        let tags = tags_of(role.tags());
        let Some(key) = key(&tags) else {
            return Ok(None);
        };

        let permissions = self.read_permissions(Identity::Role(name), role.permissions_boundary);
        // IAM can still return a role that is deleted.
        let Some(permissions) = permissions.await.none_on(NOT_FOUND)? else {
            return Ok(None);
        };
        let spec = Role {
            name: IamName::new(&self.env, "role", &role.role_name, Some(&role.path)),
            trust: statements_of(&role.assume_role_policy_document.unwrap_or_default())?,
            permissions,
            tags,
        };
        Ok(Some(live(key, role.role_id, spec)))
    }
}

fn live(key: String, id: String, spec: Role) -> Live<Role> {
    Live {
        key,
        id: spec.name.arn.clone(),
        output: PrincipalOutput::of(&spec.name, id),
        status: Status::Ready,
        spec,
    }
}

fn new_principal_may_lag<T>(result: Result<T>) -> Result<T> {
    result.class_on_text(
        Class::Lagging,
        "MalformedPolicyDocument",
        &["Invalid principal"],
    )
}
