//! The IAM policy that eksup needs for one file. Each kind adds its own actions to it.

mod adoption;
mod deploy;
pub(crate) mod dns;
mod documents;
mod existing_cluster;
mod images;
mod lookups;
mod previews;
mod principals;
mod scopes;
mod secrets;

use std::collections::BTreeSet;

use eksup_config::Config;
use serde_json::{Value, json};

use crate::stack::Finding;
use crate::{Environment, kinds};
pub use adoption::adoption_policies;
pub use deploy::deploy_policies;
use documents::Grants;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// For the commands that change nothing.
    ReadOnly,
    Full,
    /// Roles and users can be made and changed only under the file's permissions boundaries.
    WithinBoundary,
}

/// As few managed policies as IAM's size limit allows. The environment's name may end in `*`, and
/// its `cluster` is the one that it runs on.
pub fn policies(config: &Config, env: &Environment, access: Access) -> Result<Vec<Value>, Finding> {
    // The kinds' own writes are those of a cluster, which others leave to its owner.
    let has_writes = access != Access::ReadOnly && config.has_own_cluster();
    let has_preview_roles = !config.has_own_cluster()
        && config
            .service_accounts
            .values()
            .any(|one| one.role.arn.is_none());
    let boundaries = ((has_writes || has_preview_roles) && access == Access::WithinBoundary)
        .then(|| principals::boundaries(config))
        .transpose()?;
    let mut policy = Policy {
        config,
        env,
        has_writes,
        is_read_only: !matches!(access, Access::Full | Access::WithinBoundary),
        boundaries,
        linked_services: BTreeSet::new(),
        grants: Grants::default(),
    };
    lookups::permissions(&mut policy);
    images::describe(&mut policy);
    secrets::describe(&mut policy);
    if matches!(access, Access::Full | Access::WithinBoundary) {
        secrets::read_values(&mut policy);
    }
    if access != Access::ReadOnly {
        let record_and_lock = [env.arn("ssm", &format!("parameter/eksup/{}/*", env.name))];
        let actions = "DeleteParameter PutParameter";
        (policy.grants).add("ssm", actions, record_and_lock, Value::Null);
    }
    for kind in kinds::all() {
        (kind.permissions)(&mut policy);
    }
    if has_preview_roles && access != Access::ReadOnly {
        policy.has_writes = true;
        previews::permissions(&mut policy);
        policy.has_writes = false;
    }
    if config.cluster.existing.is_some() && access != Access::ReadOnly {
        policy.has_writes = true;
        existing_cluster::pod_identity(&mut policy);
        policy.has_writes = false;
    }
    Ok(policy.into_documents())
}

/// Collects the kinds' permissions. Actions are words, without their service's prefix.
pub(crate) struct Policy<'a> {
    pub config: &'a Config,
    pub env: &'a Environment,
    has_writes: bool,
    is_read_only: bool,
    boundaries: Option<BTreeSet<&'a String>>,
    linked_services: BTreeSet<&'static str>,
    grants: Grants,
}

impl Policy<'_> {
    /// Few reads may depend on the file, because an environment without a record is searched for
    /// every kind, and so is one that is being deleted.
    pub fn read(&mut self, service: &str, actions: &str, arns: impl IntoIterator<Item = String>) {
        self.grants.add(service, actions, arns, Value::Null);
    }

    /// For what takes no resource, or must see what others own: to find a name taken, or count a quota.
    pub fn read_any(&mut self, service: &str, actions: &str) {
        self.read(service, actions, ["*".to_owned()]);
    }

    /// A read-only policy leaves these out, and so does a preview's.
    pub fn write(&mut self, service: &str, actions: &str, arns: impl IntoIterator<Item = String>) {
        self.write_if(service, actions, arns, Value::Null);
    }

    pub fn write_if(
        &mut self,
        service: &str,
        actions: &str,
        arns: impl IntoIterator<Item = String>,
        condition: Value,
    ) {
        if self.has_writes {
            self.grants.add(service, actions, arns, condition);
        }
    }

    /// Each service makes its own, as the caller, the first time that the account uses it.
    pub fn service_linked_role(&mut self, service: &'static str) {
        self.linked_services.insert(service);
    }

    fn into_documents(mut self) -> Vec<Value> {
        let services: Vec<_> = (self.linked_services.iter())
            .map(|service| format!("{service}.amazonaws.com"))
            .collect();
        let roles = [self.env.iam_arn("role/aws-service-role/*")];
        let condition = json!({"StringEquals": {"iam:AWSServiceName": services}});
        self.write_if("iam", "CreateServiceLinkedRole", roles, condition);
        self.grants.into_documents()
    }
}
