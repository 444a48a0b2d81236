//! IAM roles, managed or existing, and their instance profiles.

use eksup_config::Policy;
use eksup_engine::{Address, Input, Kind};

use super::{Blueprint, Inputs};
use crate::kinds::iam::{IamName, InstanceProfile, Permissions, Role, Statement, Statements};
use crate::{Environment, Partition, names};

const NAME_LIMIT: usize = 64;
/// What all the inline policies of a role may hold, white space aside.
const INLINE_LIMIT: usize = 10_240;

/// The role `role/KEY`, and what it needs for its job. The policies and statements of `config` add to that.
pub(crate) struct RolePurpose<'a> {
    key: &'a str,
    config: &'a eksup_config::Role,
    /// The names of AWS's managed policies, each with its path if it has one.
    policies: Vec<&'static str>,
    statements: Vec<Statement>,
    /// The service tags the sessions in which it assumes the role.
    has_session_tags: bool,
}

impl<'a> RolePurpose<'a> {
    pub fn new(key: &'a str, config: &'a eksup_config::Role) -> Self {
        Self {
            key,
            config,
            policies: Vec::new(),
            statements: Vec::new(),
            has_session_tags: false,
        }
    }

    pub fn managed(mut self, policies: &[&'static str]) -> Self {
        self.policies.extend(policies);
        self
    }

    pub fn inline(mut self, statements: Vec<Statement>) -> Self {
        self.statements.extend(statements);
        self
    }

    pub fn with_session_tags(self) -> Self {
        Self {
            has_session_tags: true,
            ..self
        }
    }

    /// The ARN that the file gives in place of a role to make.
    pub fn existing(&self) -> Option<&str> {
        self.config.arn.as_deref()
    }

    /// The role's ARN, for use before there is a graph.
    pub fn planned_arn(&self, env: &Environment) -> String {
        let managed = || self.name(env).arn;
        self.config.arn.clone().unwrap_or_else(managed)
    }

    fn name(&self, env: &Environment) -> IamName {
        let (name, path) = (self.config.name.as_ref(), self.config.path.as_deref());
        let derived = derived_name(env, self.key, &[path]);
        IamName::new(env, "role", name.unwrap_or(&derived), path)
    }
}

/// A role. Reading an input waits until the role has all of its policies.
#[derive(Clone)]
pub(crate) struct RoleRef {
    pub arn: Input<String>,
    pub name: Input<String>,
    /// The ARN, for a policy that names the role and need not wait for it.
    pub planned_arn: String,
    pub id: Input<Option<String>>,
    /// That of its nodes, unless it is Linux.
    pub system: Option<&'static str>,
    path: Option<String>,
    /// `None` where its name is derived.
    chosen_name: Option<String>,
}

/// A role for an AWS service such as `ec2` or `eks-fargate-pods` to assume.
pub(super) fn service_role(
    inputs: &Inputs<'_>,
    out: &mut Blueprint,
    service: &str,
    purpose: RolePurpose<'_>,
) -> RoleRef {
    let env = inputs.env;
    let principal = env.partition().service_principal(service);
    let actions = ["sts:AssumeRole"]
        .into_iter()
        .chain(purpose.has_session_tags.then_some("sts:TagSession"));
    let mut trust = Statement::allow(actions).by("Service", principal);
    if service == "eks-fargate-pods" {
        // Otherwise any cluster's profile could be made to use the role.
        let profiles = env.arn("eks", &format!("fargateprofile/{}/*", env.cluster_name()));
        trust = trust.when("ArnLike", "aws:SourceArn", profiles);
    }
    role(inputs, out, Input::fixed(trust), purpose)
}

/// The ARN of an instance profile that holds `role`.
///
/// Running instances can take an hour to notice that their profile holds another role, and by
/// then the old one is gone. So another role means another profile, and the nodes roll.
pub(super) fn instance_profile(
    inputs: &Inputs<'_>,
    out: &mut Blueprint,
    key: &str,
    role: &RoleRef,
) -> Input<String> {
    let path = role.path.as_deref();
    let name = derived_name(
        inputs.env,
        key,
        &[path, role.chosen_name.as_deref(), role.system],
    );
    let name = IamName::new(inputs.env, "instance-profile", &name, path);
    let (role, tags) = (role.name.clone(), inputs.iam_tags::<InstanceProfile>(key));
    let profile = out.graph.add(key, move |r| InstanceProfile {
        name: name.clone(),
        role: Some(role.get(r)),
        tags: tags.clone(),
    });
    profile.input(|profile| profile.arn.clone())
}

/// Adds the role, unless the config names an existing one.
pub(super) fn role(
    inputs: &Inputs<'_>,
    out: &mut Blueprint,
    trust: Input<Statement>,
    purpose: RolePurpose<'_>,
) -> RoleRef {
    let RolePurpose { key, config, .. } = purpose;
    if let Some(arn) = &config.arn {
        return existing_role(inputs, out, arn);
    }
    let name = purpose.name(inputs.env);
    let planned_arn = name.arn.clone();
    let tags = inputs.iam_tags::<Role>(key);
    let (partition, boundary) = (inputs.env.partition(), &config.permissions_boundary);
    let mut permissions = permissions(partition, boundary, &config.policies, &config.statements);
    for name in purpose.policies {
        permissions.managed.push(partition.managed_policy(name));
    }
    if !purpose.statements.is_empty() {
        let needed = Statements::new(purpose.statements);
        permissions.inline.insert("eksup".to_owned(), needed);
    }
    check_inline_size(out, key, &permissions);
    let role = out.graph.add(key, move |r| Role {
        name: name.clone(),
        trust: Statements::new([trust.get(r)]),
        permissions: permissions.clone(),
        tags: tags.clone(),
    });
    RoleRef {
        arn: role.input(|role| role.arn.clone()),
        name: role.input(|role| role.name.clone()),
        id: role.input(|role| Some(role.id.clone())),
        system: None,
        path: config.path.clone(),
        chosen_name: config.name.clone(),
        planned_arn,
    }
}

fn existing_role(inputs: &Inputs<'_>, out: &mut Blueprint, arn: &str) -> RoleRef {
    let mut managed = inputs.inventory.all::<Role>();
    if let Some(own) = managed.find(|role| role.output.arn == arn) {
        out.refuse(
            format!(
                "{arn} is named as an existing role, but eksup made it, as role/{}",
                own.key
            ),
            "remove its `arn`, or take the eksup:env tag off the role to make it yours",
        );
    }
    let name = arn.rsplit('/').next().unwrap_or_default();
    RoleRef {
        arn: Input::fixed(arn.to_owned()),
        name: Input::fixed(name.to_owned()),
        planned_arn: arn.to_owned(),
        id: Input::default(),
        system: None,
        path: None,
        chosen_name: Some(name.to_owned()),
    }
}

fn check_inline_size(out: &mut Blueprint, key: &str, permissions: &Permissions) {
    let address = Address::new(Role::NAME, key);
    let documents = permissions.inline.values().map(Statements::document);
    let text: String = documents.collect();
    let size: usize = text.split_whitespace().map(str::len).sum();
    if size > INLINE_LIMIT {
        out.refuse(
            format!("the inline policies of {address} have {size} characters, and IAM allows {INLINE_LIMIT}"),
            "move some `statements` into a managed policy, and name it under `policies`",
        );
    }
}

/// What the config grants to a role or user.
pub(super) fn permissions(
    partition: Partition,
    boundary: &Option<String>,
    policies: &[Policy],
    statements: &[eksup_config::Statement],
) -> Permissions {
    let managed = policies.iter().map(|policy| policy.arn(partition.id()));
    let statements = Statements::new(statements.iter().map(|one| one.to_json()));
    let inline = (!statements.is_empty()).then(|| ("eksup-statements".to_owned(), statements));
    Permissions {
        boundary: boundary.clone(),
        managed: managed.collect(),
        inline: inline.into_iter().collect(),
    }
}

/// IAM's names are unique across regions, so a derived one holds the region. It also follows the
/// `choices` that cannot change in place, such as a path, because a successor needs another name.
fn derived_name(env: &Environment, key: &str, choices: &[Option<&str>]) -> String {
    let mut parts = vec![env.name.as_str(), key, &env.region];
    parts.extend(choices.iter().flatten());
    names::unique(&parts, NAME_LIMIT)
}
