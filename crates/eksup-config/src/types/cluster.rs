//! The control plane, its logs and its encryption key.

use ipnet::{IpNet, Ipv4Net};

use super::{KubernetesVersion, Map, Principal, Role, Seconds, SecurityGroup, Statement};
use crate::formats::Format;

section! {
    /// The EKS control plane.
    pub struct Cluster {
        /// The cluster's name in EKS. It cannot change. Default: the environment's `name`.
        #[serde(skip_serializing_if = "Option::is_none")]
        #[schemars(extend("x-format" = Format::Cluster))]
        pub name: Option<String>,
        /// The name of a cluster that someone else manages. eksup runs the apps on it, and never changes
        /// or deletes it. It excludes the other keys here, and those for the network, nodes and access.
        #[serde(skip_serializing_if = "Option::is_none")]
        #[schemars(extend("x-format" = Format::Cluster))]
        pub existing: Option<String>,
        /// The Kubernetes version. Raising it upgrades the cluster, its add-ons and its nodes.
        /// Default: EKS's default when the cluster is made.
        pub version: Option<KubernetesVersion>,
        /// At the end of standard support, `extended` costs more and `standard` lets AWS upgrade.
        pub upgrade_policy: UpgradePolicy = UpgradePolicy::Extended,
        /// The range for Services: private, /12 to /24 and outside the VPC. Default: EKS chooses.
        #[schemars(with = "Option<String>", extend("x-format" = Format::Ipv4Cidr))]
        pub service_cidr: Option<Ipv4Net>,
        /// Have EKS itself refuse to delete the cluster.
        pub deletion_protection: bool,
        /// Let Application Recovery Controller shift traffic away from an impaired zone. Default: off,
        /// and a value that was set outside eksup stays.
        pub zonal_shift: Option<bool>,
        /// The control plane's capacity. Each tier above `standard` is billed by the hour. Default:
        /// `standard`, and a value that was set outside eksup stays.
        pub tier: Option<ControlPlaneTier>,
        /// How long to wait for the control plane.
        pub timeouts: Timeouts,
        /// Where the Kubernetes API can be reached from.
        pub endpoint: Endpoint,
        /// Control plane logs.
        pub logs: Logs,
        /// Encrypt Secrets with a KMS key of your own. It can be added later, but never removed.
        pub encryption: Option<Encryption>,
        /// The cluster's IAM role.
        pub role: Role,
        /// The control plane's security group. With `false` it has only the primary group, which EKS makes.
        #[schemars(extend("x-switch" = true))]
        pub security_group: SecurityGroup,
        /// Ids of more security groups for the control plane. They are never changed or deleted.
        #[schemars(length(max = 5), extend("x-format" = Format::SecurityGroupId))]
        pub additional_security_groups: Vec<String>,
        /// The security group that all nodes share. With `false` they have only the primary group.
        #[schemars(extend("x-switch" = true))]
        pub node_security_group: SecurityGroup,
        /// Put the nodes of eksup's launch templates, and Karpenter's, in the primary group too.
        pub attach_primary_security_group: bool = true,
        /// Nodes that the file does not describe also run pods, such as those of a Karpenter that
        /// you installed. There is then no default node group.
        pub external_nodes: bool,
        /// Make a default StorageClass along with the EBS driver or Auto Mode.
        pub default_storage_class: bool = true,
        /// Extra tags for the primary security group, which EKS makes.
        #[schemars(extend("x-keys" = Format::TagKey, "x-format" = Format::TagValue))]
        pub primary_security_group_tags: Map<String>,
        /// Audiences of the IAM OIDC provider, besides `sts.amazonaws.com`.
        pub oidc_audiences: Vec<String>,
    }

    /// Deadlines for the control plane.
    pub struct Timeouts {
        /// For making it.
        pub create: Seconds = Seconds(30 * 60),
        /// For each update or upgrade step.
        pub update: Seconds = Seconds(60 * 60),
        /// For deleting it.
        pub delete: Seconds = Seconds(15 * 60),
    }

    /// The Kubernetes API endpoint.
    pub struct Endpoint {
        /// Reachable from the internet.
        pub public: bool = true,
        /// Reachable from inside the VPC.
        pub private: bool = true,
        /// Who may reach the public endpoint. Default: everyone.
        #[schemars(with = "Vec<String>", length(max = 40), extend("x-format" = Format::Cidr))]
        pub public_access_cidrs: Vec<IpNet>,
    }

    /// Control plane logs. The log group is made only if there are `types`.
    #[schemars(extend("x-list" = "types", "x-scalar" = "types"))]
    pub struct Logs {
        /// The logs to send to CloudWatch.
        pub types: Vec<LogType>,
        /// How long to keep them: one of CloudWatch's values, or 0 for ever.
        pub retention_days: u32 = 90,
        /// The ARN of a KMS key for the log group.
        #[schemars(extend("x-format" = Format::KeyArn))]
        pub kms_key: Option<String>,
        /// Keep the log group after `down`.
        pub keep: bool,
    }

    /// A KMS key to make, or an existing one.
    #[schemars(extend("x-scalar" = "arn", "x-switch" = true))]
    pub struct Encryption {
        /// The ARN of an existing key. It is never changed or deleted.
        #[schemars(extend("x-format" = Format::KeyArn))]
        pub arn: Option<String>,
        /// Rotate the key every year.
        pub rotation: bool = true,
        /// Aliases, without the `alias/` prefix.
        #[schemars(extend("x-format" = Format::Alias))]
        pub aliases: Vec<String>,
        /// Who may manage the key, besides the account's own IAM policies.
        pub administrators: Vec<Principal>,
        /// Who may use the key, besides the cluster's role.
        pub users: Vec<Principal>,
        /// Extra statements for the key policy.
        pub statements: Vec<Statement>,
        /// How long the key can still be recovered after `down`.
        #[schemars(range(min = 7, max = 30))]
        pub deletion_window_days: u32 = 30,
    }
}

choice! {
    pub enum UpgradePolicy { Extended = "extended" => "EXTENDED", Standard = "standard" => "STANDARD", }
    pub enum ControlPlaneTier {
        Standard = "standard",
        Xl = "tier-xl",
        Xl2 = "tier-2xl",
        Xl4 = "tier-4xl",
        Xl8 = "tier-8xl",
    }
    pub enum LogType {
        Api = "api",
        Audit = "audit",
        Authenticator = "authenticator",
        ControllerManager = "controllerManager",
        Scheduler = "scheduler",
    }
}
