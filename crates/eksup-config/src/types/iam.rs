//! Roles, users, service accounts and policy statements.

use std::fmt::{self, Display, Formatter};
use std::str::FromStr;

use serde_json::{Value, json};

use super::{Map, Object};
use crate::formats::Format;

section! {
    /// An IAM role to make, or an existing one. A role that eksup makes always has the trust and
    /// the permissions that its job needs; `policies` and `statements` add to them.
    #[schemars(extend("x-scalar" = "arn", "x-list" = "policies"))]
    pub struct Role {
        /// The ARN of an existing role. It is never changed or deleted, and excludes the other keys.
        #[schemars(extend("x-format" = Format::RoleArn))]
        pub arn: Option<String>,
        /// The role's name. Default: derived from the environment, the region and the job.
        #[schemars(extend("x-format" = Format::IamName))]
        pub name: Option<String>,
        /// The role's path. Default: `/eksup/REGION/NAME/`.
        #[schemars(extend("x-format" = Format::IamPath))]
        pub path: Option<String>,
        /// The ARN of a permissions boundary. Default: the top-level `permissionsBoundary`.
        #[schemars(extend("x-format" = Format::PolicyArn))]
        pub permissions_boundary: Option<String>,
        /// Managed policies: ARNs, or names of AWS's own such as `AmazonS3ReadOnlyAccess`.
        pub policies: Vec<Policy>,
        /// The statements of an inline policy.
        pub statements: Vec<Statement>,
    }

    /// A statement of an IAM or KMS key policy.
    pub struct Statement {
        /// An identifier, of letters and digits.
        #[schemars(extend("x-format" = Format::Sid))]
        pub sid: Option<String>,
        /// Whether it allows or denies.
        pub effect: Effect = Effect::Allow,
        /// Actions, such as `s3:GetObject`.
        #[schemars(extend("x-format" = Format::Action))]
        pub actions: Vec<String>,
        /// Every action but these, instead of `actions`.
        #[schemars(extend("x-format" = Format::Action))]
        pub not_actions: Vec<String>,
        /// ARNs, or `"*"`. In a key policy, the default is the key.
        #[schemars(extend("x-format" = Format::Resource))]
        pub resources: Vec<String>,
        /// Every resource but these, instead of `resources`.
        #[schemars(extend("x-format" = Format::Resource))]
        pub not_resources: Vec<String>,
        /// Only in a key policy: principals by type, such as `Service: logs.amazonaws.com`.
        #[schemars(extend("x-keys" = Format::PrincipalType))]
        pub principals: Map<Vec<String>>,
        /// Conditions, as operator, then key, then values.
        pub conditions: Map<Map<Vec<String>>>,
    }

    /// An IAM user. `access` and `cluster.encryption` can refer to it by its key.
    #[schemars(extend("x-list" = "policies"))]
    pub struct User {
        /// The user's name, which is unique in the account. Default: its key.
        #[schemars(extend("x-format" = Format::IamName))]
        pub name: String,
        /// The user's path. Default: `/eksup/REGION/NAME/`.
        #[schemars(extend("x-format" = Format::IamPath))]
        pub path: Option<String>,
        /// The ARN of a permissions boundary. Default: the top-level `permissionsBoundary`.
        #[schemars(extend("x-format" = Format::PolicyArn))]
        pub permissions_boundary: Option<String>,
        /// Managed policies: ARNs, or names of AWS's own.
        pub policies: Vec<Policy>,
        /// The statements of an inline policy.
        pub statements: Vec<Statement>,
        /// An ASCII-armoured PGP public key, or a file to read it from. The user then gets a console
        /// password, which is only ever shown encrypted to this key.
        pub pgp_key: Option<String>,
    }

    /// A Kubernetes service account whose pods assume an IAM role.
    pub struct ServiceAccount {
        /// Its name in Kubernetes. Default: its key.
        #[schemars(extend("x-format" = Format::Label))]
        pub name: String,
        /// Its namespace, which is made if need be.
        #[schemars(extend("x-format" = Format::Label))]
        pub namespace: String = "default".into(),
        /// How pods assume the role. Default: `podIdentity`, or `irsa` where they may run on Fargate.
        /// On an existing cluster, the one that it offers.
        #[schemars(extend("default" = null))]
        pub identity: Identity = Identity::PodIdentity,
        /// The role.
        pub role: Role,
        /// The app or job, such as `apps.web`, whose `role` it stands for.
        #[serde(skip)]
        pub declared_by: Option<String>,
        /// The file leaves `identity` out, so that an existing cluster decides it.
        #[serde(skip)]
        pub is_identity_open: bool,
    }
}

choice! {
    pub enum Effect { Allow = "Allow", Deny = "Deny", }
    pub enum Identity { PodIdentity = "podIdentity", Irsa = "irsa", }
}

textual!(Policy, Principal);

impl ServiceAccount {
    /// Where the one with this key is in the file.
    pub fn path(&self, key: &str) -> String {
        (self.declared_by.clone()).unwrap_or_else(|| format!("serviceAccounts.{key}"))
    }
}

impl Statement {
    /// The statement in IAM's policy language.
    pub fn to_json(&self) -> Value {
        let mut statement = Object::new();
        let elements = [
            ("Sid", json!(self.sid)),
            ("Effect", json!(self.effect)),
            ("Principal", json!(self.principals)),
            ("Action", json!(self.actions)),
            ("NotAction", json!(self.not_actions)),
            ("Resource", json!(self.resources)),
            ("NotResource", json!(self.not_resources)),
            ("Condition", json!(self.conditions)),
        ];
        for (name, value) in elements {
            if ![json!(null), json!([]), json!({})].contains(&value) {
                statement.insert(name.to_owned(), value);
            }
        }
        Value::Object(statement)
    }
}

/// A managed policy: an ARN, or the name of one of AWS's own, with its path if it has one.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Policy(String);

impl Policy {
    /// The policy's ARN in a partition such as `aws-cn`.
    pub fn arn(&self, partition: &str) -> String {
        if self.0.starts_with("arn:") {
            self.0.clone()
        } else {
            format!("arn:{partition}:iam::aws:policy/{}", self.0)
        }
    }
}

fn is_iam_name(text: &str) -> bool {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "_+=,.@-".contains(c);
    !text.is_empty() && text.chars().all(allowed)
}

/// The service and resource of an IAM or STS ARN.
fn global_arn(text: &str) -> Option<(&str, &str)> {
    let parts: Vec<_> = text.splitn(6, ':').collect();
    let ["arn", partition, service, "", account, resource] = parts[..] else {
        return None;
    };
    let numeric = account.len() == 12 && account.bytes().all(|byte| byte.is_ascii_digit());
    let owned = numeric || (account == "aws" && resource.starts_with("policy/"));
    (partition.starts_with("aws") && owned && resource.split('/').all(is_iam_name))
        .then_some((service, resource))
}

impl FromStr for Policy {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match global_arn(text) {
            Some(("iam", resource)) if resource.starts_with("policy/") => Ok(Self(text.into())),
            None if text.split('/').all(is_iam_name) => Ok(Self(text.into())),
            _ => Err("a policy's ARN, or the name of an AWS managed policy"),
        }
    }
}

impl Display for Policy {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// An IAM role or user.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Principal {
    /// The ARN of a role or user, or of an STS session, which stands for its role.
    Arn(String),
    /// A key of the file's `users`.
    User(String),
}

impl FromStr for Principal {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let kind = global_arn(text).and_then(|(service, resource)| {
            resource.split_once('/').map(|(kind, _)| (service, kind))
        });
        match kind {
            Some(("iam", "role" | "user") | ("sts", "assumed-role")) => Ok(Self::Arn(text.into())),
            None if is_iam_name(text) => Ok(Self::User(text.into())),
            _ => Err("the ARN of an IAM role or user, or a key of `users`"),
        }
    }
}

impl Display for Principal {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (Self::Arn(text) | Self::User(text)) = self;
        f.write_str(text)
    }
}
