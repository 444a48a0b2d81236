//! Who can sign in to the cluster.

use super::{Map, Principal};
use crate::formats::Format;

section! {
    /// Access to the cluster. A principal is the ARN of a role, a user or an assumed role, or a key
    /// of `users`. Each may have only one access entry.
    pub struct Access {
        /// Principals who may do anything in the cluster.
        pub admins: Vec<Principal>,
        /// Principals who may read what `plan` and `drift` need, but no Secret, and write nothing.
        pub auditors: Vec<Principal>,
        /// Other access entries.
        #[schemars(extend("x-keys" = Format::IamName))]
        pub entries: Map<AccessEntry>,
        /// Where EKS looks principals up. It can only move towards `api`, never back. Default: `api`, or
        /// `apiAndConfigMap` if there is `awsAuth`.
        #[schemars(extend("default" = null))]
        pub authentication_mode: AuthenticationMode = AuthenticationMode::Api,
        /// Entries for the aws-auth ConfigMap. Those of nodes and of others are kept.
        pub aws_auth: AwsAuth,
        /// OIDC providers whose tokens the cluster accepts.
        #[schemars(extend("x-keys" = Format::Group))]
        pub identity_providers: Map<IdentityProvider>,
    }

    /// An EKS access entry.
    pub struct AccessEntry {
        /// Who it is for. Default: the entry of `users` with the same key.
        #[schemars(extend("default" = null))]
        pub principal: Principal = Principal::User(String::new()),
        /// The Kubernetes user name. Default: EKS chooses.
        pub username: Option<String>,
        /// Kubernetes groups, for your own RBAC bindings.
        pub groups: Vec<String>,
        /// EKS access policies.
        pub policies: Vec<AccessPolicy>,
    }

    /// An EKS access policy and its scope.
    #[schemars(extend("x-scalar" = "name", "required" = ["name"]))]
    pub struct AccessPolicy {
        /// The policy's name, such as `AmazonEKSEditPolicy`.
        #[schemars(extend("x-format" = Format::AccessPolicy))]
        pub name: String,
        /// The namespaces that it applies to, such as `dev-*`. Default: the whole cluster.
        #[schemars(extend("x-format" = Format::NamespacePattern))]
        pub namespaces: Vec<String>,
    }

    /// The aws-auth ConfigMap.
    pub struct AwsAuth {
        /// Entries of `mapRoles`.
        pub roles: Map<AwsAuthEntry>,
        /// Entries of `mapUsers`.
        pub users: Map<AwsAuthEntry>,
        /// Account ids for `mapAccounts`.
        #[schemars(extend("x-format" = Format::Account))]
        pub accounts: Vec<String>,
    }

    /// A role or user in aws-auth.
    pub struct AwsAuthEntry {
        /// Who it is for. Default: the entry of `users` with the same key.
        #[schemars(extend("default" = null))]
        pub principal: Principal = Principal::User(String::new()),
        /// The Kubernetes user name. Default: the key.
        pub username: String,
        /// Kubernetes groups.
        pub groups: Vec<String>,
    }

    /// An OIDC identity provider for signing in to the cluster.
    #[schemars(extend("required" = ["issuerUrl", "clientId"]))]
    pub struct IdentityProvider {
        /// The issuer's `https://` URL.
        #[schemars(extend("x-format" = Format::Issuer))]
        pub issuer_url: String,
        /// The audience of its tokens.
        pub client_id: String,
        /// The claim that holds the user name. Default: `sub`.
        pub username_claim: Option<String>,
        /// A prefix for user names.
        pub username_prefix: Option<String>,
        /// The claim that holds the groups.
        pub groups_claim: Option<String>,
        /// A prefix for group names.
        pub groups_prefix: Option<String>,
        /// Claims that a token must have, with their values.
        pub required_claims: Map<String>,
    }
}

choice! {
    pub enum AuthenticationMode {
        Api = "api" => "API",
        ApiAndConfigMap = "apiAndConfigMap" => "API_AND_CONFIG_MAP",
        ConfigMap = "configMap" => "CONFIG_MAP",
    }
}

impl AwsAuth {
    pub fn is_empty(&self) -> bool {
        self.roles.is_empty() && self.users.is_empty() && self.accounts.is_empty()
    }
}

impl AccessPolicy {
    /// The policy's ARN in a partition such as `aws-cn`.
    pub fn arn(&self, partition: &str) -> String {
        format!(
            "arn:{partition}:eks::aws:cluster-access-policy/{}",
            self.name
        )
    }
}
