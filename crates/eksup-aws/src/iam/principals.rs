//! Roles and users that the file names, and the one that calls.

use eksup_engine::Result;
use eksup_model::facts::cluster::KnownPrincipal;
use eksup_model::kinds::iam::{principal_arn, principal_key};

use crate::Aws;

impl Aws {
    /// The role or user behind an ARN, with its path. `None` if this account has no such one.
    pub(crate) async fn resolve_principal(&self, arn: &str) -> Result<Option<KnownPrincipal>> {
        let plain = principal_arn(arn);
        let Some(resource) = plain.strip_prefix(&self.env.iam_arn("")) else {
            // Another account's principals cannot be looked up.
            return Ok(Some(KnownPrincipal {
                arn: plain,
                id: None,
            }));
        };
        let name = resource.rsplit('/').next().unwrap_or_default();
        let found = if resource.starts_with("role/") {
            self.get_role(name)
                .await?
                .map(|role| (role.arn, role.role_id))
        } else {
            self.get_user(name)
                .await?
                .map(|user| (user.arn, user.user_id))
        };
        Ok(found.map(|(arn, id)| KnownPrincipal { arn, id: Some(id) }))
    }

    pub(crate) fn is_caller(&self, arn: &str) -> bool {
        principal_key(arn, "") == principal_key(self.caller(), "")
    }

    /// With its path, if IAM may be asked for that.
    pub(crate) async fn caller_principal(&self) -> String {
        let resolved = self.resolve_principal(self.caller()).await.ok().flatten();
        resolved.map_or_else(|| principal_arn(self.caller()), |known| known.arn)
    }

    /// The config line that would let the caller into the cluster.
    pub async fn access_hint(&self) -> String {
        // An ARN without its path is resolved again when the line is used.
        let arn = self.caller_principal().await;
        format!(
            "add `access.admins: [{arn}]` to the file, or `access.auditors: [{arn}]` to only read, \
             and have an admin run `eksup up`"
        )
    }
}
