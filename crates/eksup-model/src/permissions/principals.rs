//! The roles and users that a file makes or names, and their ARNs.

use std::collections::BTreeSet;

use eksup_config::{Config, Role};
use serde_json::{Value, json};

use super::Policy;
use crate::stack::Finding;

/// Every role that the file makes or names.
fn roles(config: &Config) -> impl Iterator<Item = &Role> {
    let controller = &config.load_balancer_controller;
    let karpenter = config
        .karpenter
        .iter()
        .flat_map(|karpenter| [&karpenter.role, &karpenter.node_role]);
    let flow_logs = (config.network.flow_logs.iter()).filter(|logs| logs.bucket.is_none());
    [&config.cluster.role]
        .into_iter()
        .chain(flow_logs.map(|logs| &logs.role))
        .chain(controller.enabled.then_some(&controller.role))
        .chain(config.autoscaler().map(|own| &own.role))
        .chain(config.node_groups.values().map(|group| &group.role))
        .chain(
            config
                .fargate_profiles
                .values()
                .map(|profile| &profile.role),
        )
        .chain(
            config
                .addons
                .values()
                .filter_map(|addon| addon.role.as_ref()),
        )
        .chain(
            config
                .service_accounts
                .values()
                .map(|account| &account.role),
        )
        .chain(
            config
                .auto_mode
                .iter()
                .flat_map(|own| [&own.node_role, &own.built_in_role]),
        )
        .chain(karpenter)
}

fn managed_roles(config: &Config) -> impl Iterator<Item = &Role> {
    roles(config).filter(|role| role.arn.is_none())
}

/// Fails if any role or user would be made without one, which the policy would then refuse.
pub(super) fn boundaries(config: &Config) -> Result<BTreeSet<&String>, Finding> {
    let of_users = config
        .users
        .values()
        .map(|user| user.permissions_boundary.as_ref());
    let all = managed_roles(config)
        .map(|role| role.permissions_boundary.as_ref())
        .chain(of_users);
    all.collect::<Option<_>>().ok_or_else(|| {
        Finding::new(
            "the file makes roles or users without a permissions boundary, so none can be required",
            "add `permissionsBoundary: ARN` to the file",
        )
    })
}

impl Policy<'_> {
    /// What a `Role` and a `User` share. Only what empowers one is held to the boundaries.
    pub fn write_principals(&mut self, kind: &str, arns: Vec<String>) {
        let within = self.boundaries.as_ref().map_or(
            Value::Null,
            |all| json!({"StringEquals": {"iam:PermissionsBoundary": all}}),
        );
        let empowering =
            format!("Attach{kind}Policy Create{kind} Put{kind}PermissionsBoundary Put{kind}Policy");
        self.write_if("iam", &empowering, arns.clone(), within);
        let others =
            format!("Delete{kind} Delete{kind}Policy Detach{kind}Policy Tag{kind} Untag{kind}");
        self.write("iam", &others, arns.clone());
        if self.boundaries.is_none() {
            self.write("iam", &format!("Delete{kind}PermissionsBoundary"), arns);
        }
    }

    pub fn managed_role_arns(&self) -> Vec<String> {
        managed_roles(self.config)
            .map(|role| self.iam_pattern("role", role.path.as_deref(), role.name.as_deref()))
            .collect()
    }

    pub fn used_role_arns(&self) -> Vec<String> {
        roles(self.config)
            .filter_map(|role| role.arn.clone())
            .chain(self.managed_role_arns())
            .collect()
    }

    pub fn user_arns(&self) -> Vec<String> {
        (self.config.users.values())
            .map(|user| self.iam_pattern("user", user.path.as_deref(), Some(&user.name)))
            .collect()
    }

    /// A profile has the path that the file gives its role, or else the environment's own.
    pub fn instance_profile_arns(&self) -> Vec<String> {
        let paths = managed_roles(self.config).map(|role| role.path.as_deref());
        (paths.chain([None]))
            .map(|path| self.iam_pattern("instance-profile", path, None))
            .collect()
    }

    /// All of the environment's own path; on any other, only the chosen or derived name.
    fn iam_pattern(&self, resource: &str, path: Option<&str>, name: Option<&str>) -> String {
        self.env.iam_arn(&match path {
            None => format!("{resource}{}*", self.env.iam_path()),
            Some(path) => format!(
                "{resource}{path}{}",
                name.map_or_else(|| self.derived_names(""), str::to_owned)
            ),
        })
    }
}
