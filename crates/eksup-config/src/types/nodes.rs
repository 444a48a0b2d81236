//! Node groups and Fargate profiles.

use std::fmt::{self, Display, Formatter};
use std::str::FromStr;

use super::network::is_id;
use super::{
    AmiType, Amount, AutoScaling, CapacityReservation, Cpu, Kubelet, KubernetesVersion,
    LaunchTemplate, Map, Metadata, NetworkInterface, Placement, PrivateDnsName, Role, UserData,
    Volume, Zones,
};
use crate::formats::Format;

section! {
    /// A managed or self-managed group of EC2 nodes.
    pub struct NodeGroup {
        /// Whether EKS runs the group, or eksup makes its Auto Scaling group.
        #[serde(rename = "type")]
        pub kind: GroupKind = GroupKind::Managed,
        /// The fewest nodes. Default: 1, or `desired` if that is less.
        #[schemars(range(max = 10000), extend("default" = null))]
        pub min: u32 = 1,
        /// The number of nodes. Editing it takes effect; an autoscaler's change is left alone.
        /// Default: 2, kept within `min` and `max`.
        #[schemars(range(max = 10000), extend("default" = null))]
        pub desired: u32 = 2,
        /// The most nodes. Default: 3, or `desired` if that is more.
        #[schemars(range(max = 10000), extend("default" = null))]
        pub max: u32 = 3,
        /// Let Cluster Autoscaler add nodes for pods that have no room, and remove idle ones, between
        /// `min` and `max`. An edit to `desired` can then raise the size, and never lowers it.
        pub autoscale: bool,
        /// Instance types, all of one architecture. None with `autoScaling.instanceRequirements`.
        #[schemars(length(max = 20), extend("x-format" = Format::InstanceType))]
        pub instance_types: Vec<String> = vec!["t3.medium".into()],
        /// How instances are bought.
        pub capacity_type: CapacityType = CapacityType::OnDemand,
        /// The image's family. `AL2023`, `BOTTLEROCKET`, `UBUNTU_2404` and `UBUNTU_2204` choose the
        /// variant that suits the instance types. `WINDOWS_CORE_2022_x86_64` and the like give Windows
        /// nodes. With `ami`, it decides the form of the user data.
        pub ami_type: AmiType = AmiType::any_al2023(),
        /// Managed groups: hold the nodes at this Kubernetes version while the control plane moves
        /// on, by up to three minors. Default: the cluster's.
        pub version: Option<KubernetesVersion>,
        /// Managed groups: a release of that image. Default: the newest when the group is made.
        pub release_version: Option<String>,
        /// The id of an image of your own.
        #[schemars(extend("x-format" = Format::AmiId))]
        pub ami: Option<String>,
        /// Kubernetes labels for the nodes.
        #[schemars(extend("x-keys" = Format::LabelKey, "x-format" = Format::LabelValue))]
        pub labels: Map<String>,
        /// Kubernetes taints, by key. Windows nodes also get `os=windows:NoSchedule`, unless `os` is here.
        #[schemars(extend("x-keys" = Format::LabelKey))]
        pub taints: Map<Taint>,
        /// `private`, `public`, or ids of subnets in `network.vpc`.
        pub subnets: Vec<NodeSubnets> = vec![NodeSubnets::Private],
        /// Use only these of the network's zones, or only the first so many. Default: all, or the
        /// first with a cluster placement group.
        pub zones: Option<Zones>,
        /// The nodes' IAM role.
        pub role: Role,
        /// Extra tags for the group and its instances, volumes and interfaces.
        #[schemars(extend("x-keys" = Format::TagKey, "x-format" = Format::TagValue))]
        pub tags: Map<String>,
        /// Managed groups: how nodes are replaced.
        pub update: Update,
        /// Managed groups: let EKS replace unhealthy nodes.
        pub node_repair: bool,
        /// Self-managed groups: the Auto Scaling group's settings.
        pub auto_scaling: AutoScaling,
        /// Sizes to take at set times.
        #[schemars(extend("x-keys" = Format::Group))]
        pub schedules: Map<Schedule>,
        /// Managed groups with `launchTemplate: false`: SSH to the nodes, for which EKS opens port 22.
        pub remote_access: Option<RemoteAccess>,
        /// An existing launch template. It excludes `ami` and all the keys below. So does `false`,
        /// which is for a managed group without any template, but that still takes `disk.size`.
        #[schemars(extend("x-switch" = true))]
        pub launch_template: Option<LaunchTemplate>,
        /// The file has `launchTemplate: false`.
        #[serde(skip)]
        pub has_no_template: bool,
        /// The disk for images and pods' files: the root volume, or Bottlerocket's data volume.
        pub disk: Volume,
        /// More volumes, by device name such as `/dev/xvdc`.
        #[schemars(extend("x-keys" = Format::Device))]
        pub volumes: Map<Volume>,
        /// The name of an EC2 key pair. Open port 22 with a rule in `cluster.nodeSecurityGroup`.
        pub ssh_key: Option<String>,
        /// Ids of more security groups for the nodes. With eksup's two, they must fit the account's
        /// quota for an interface, which is 5 by default.
        #[schemars(length(max = 14), extend("x-format" = Format::SecurityGroupId))]
        pub security_groups: Vec<String>,
        /// The instance metadata service.
        pub metadata: Metadata,
        /// Detailed CloudWatch monitoring.
        pub monitoring: bool,
        /// Network interfaces, in place of the usual single one.
        pub network_interfaces: Vec<NetworkInterface>,
        /// Elastic Fabric Adapter: its interfaces, its security group rules and, unless `placement`
        /// names one, a cluster placement group.
        pub efa: bool,
        /// Placement group and tenancy.
        pub placement: Placement,
        /// The capacity reservation to launch into.
        pub capacity_reservation: Option<CapacityReservation>,
        /// Cores, threads and burst credits.
        pub cpu: Cpu,
        /// Enable Nitro Enclaves.
        pub enclave: bool,
        /// Self-managed groups: allow hibernation.
        pub hibernation: bool,
        /// ARNs of License Manager configurations.
        #[schemars(extend("x-format" = Format::Arn))]
        pub licenses: Vec<String>,
        /// Let EC2 recover an instance on failed hardware. Default: EC2's.
        pub auto_recovery: Option<bool>,
        /// The instances' host names.
        pub private_dns_name: Option<PrivateDnsName>,
        /// Refuse to terminate instances through EC2's API. Auto Scaling still can.
        pub termination_protection: bool,
        /// EBS optimisation. Default: the instance type's.
        pub ebs_optimized: Option<bool>,
        /// Kubelet settings.
        pub kubelet: Kubelet,
        /// What runs when a node boots. Variables are not expanded here.
        #[schemars(extend("x-verbatim" = true))]
        pub user_data: UserData,
    }

    /// SSH access to the nodes of a group without a launch template.
    #[schemars(extend("required" = ["sshKey"]))]
    pub struct RemoteAccess {
        /// The name of an EC2 key pair.
        pub ssh_key: String,
        /// Ids of the security groups that may connect. Default: any address may.
        #[schemars(extend("x-format" = Format::SecurityGroupId))]
        pub source_security_groups: Vec<String>,
    }

    /// A Kubernetes taint.
    #[schemars(extend("x-scalar" = "effect"))]
    pub struct Taint {
        /// Its value.
        #[schemars(extend("x-format" = Format::LabelValue))]
        pub value: Option<String>,
        /// What it does to pods that do not tolerate it.
        pub effect: TaintEffect = TaintEffect::NoSchedule,
    }

    /// How EKS replaces a managed group's nodes.
    pub struct Update {
        /// How many nodes may be down at once: a number up to `max`, or a percentage.
        pub max_unavailable: Amount = Amount::Percent(33),
        /// `minimal` ends old nodes before it launches new ones, for a group that fills its quota
        /// or its capacity reservation.
        pub strategy: UpdateStrategy = UpdateStrategy::Default,
        /// Replace a node even if a disruption budget blocks its drain.
        pub force: bool,
    }

    /// A recurring change of size. Sizes that it leaves out stay as they are.
    #[schemars(extend("required" = ["cron"]))]
    pub struct Schedule {
        /// When, as five cron fields such as `0 19 * * MON-FRI`.
        #[schemars(extend("x-format" = Format::Cron))]
        pub cron: String,
        /// An IANA time zone such as `Europe/Paris`.
        #[schemars(extend("x-format" = Format::TimeZone))]
        pub time_zone: String = "Etc/UTC".into(),
        /// The fewest nodes from then on.
        #[schemars(range(max = 10000))]
        pub min: Option<u32>,
        /// The number of nodes from then on.
        #[schemars(range(max = 10000))]
        pub desired: Option<u32>,
        /// The most nodes from then on.
        #[schemars(range(max = 10000))]
        pub max: Option<u32>,
    }

    /// Pods to run on Fargate.
    #[schemars(extend("x-list" = "selectors", "x-scalar" = "selectors"))]
    pub struct FargateProfile {
        /// Which pods. Default: all in the namespace that the profile is named after.
        #[schemars(length(max = 5))]
        pub selectors: Vec<Selector>,
        /// Ids of private subnets in `network.vpc`. Default: the network's private subnets.
        #[schemars(extend("x-format" = Format::SubnetId))]
        pub subnets: Vec<String>,
        /// The pod execution role.
        pub role: Role,
    }

    /// Pods in a namespace. `*` and `?` are wildcards.
    #[schemars(extend("x-scalar" = "namespace", "required" = ["namespace"]))]
    pub struct Selector {
        /// The namespace.
        #[schemars(extend("x-format" = Format::NamespacePattern))]
        pub namespace: String,
        /// Labels that a pod must all have.
        pub labels: Map<String>,
    }
}

choice! {
    pub enum UpdateStrategy { Default = "default" => "DEFAULT", Minimal = "minimal" => "MINIMAL", }
    pub enum GroupKind { Managed = "managed", SelfManaged = "selfManaged", }
    pub enum CapacityType { OnDemand = "onDemand" => "ON_DEMAND", Spot = "spot" => "SPOT", }
    pub enum TaintEffect {
        NoSchedule = "NoSchedule" => "NO_SCHEDULE",
        PreferNoSchedule = "PreferNoSchedule" => "PREFER_NO_SCHEDULE",
        NoExecute = "NoExecute" => "NO_EXECUTE",
    }
}

textual!(NodeSubnets);

impl NodeGroup {
    pub fn is_managed(&self) -> bool {
        self.kind == GroupKind::Managed
    }

    pub fn is_windows(&self) -> bool {
        self.ami_type.os() == super::Os::Windows
    }

    /// Whether EKS chooses its image and tells its nodes how to join. It has no Ubuntu image.
    pub fn has_eks_image(&self) -> bool {
        self.is_managed() && self.ami.is_none() && self.ami_type.os() != super::Os::Ubuntu
    }

    /// The Kubernetes version of its nodes under a control plane at `cluster`, such as `1.35`.
    pub fn version_under(&self, cluster: &str) -> String {
        let held = self
            .version
            .filter(|own| cluster.parse().is_ok_and(|at| *own < at));
        held.map_or_else(|| cluster.to_owned(), |own| own.to_string())
    }

    /// The key pair that it names, in either of the two ways.
    pub fn ssh_keys(&self) -> impl Iterator<Item = &String> {
        (self.ssh_key.iter()).chain(self.remote_access.iter().map(|access| &access.ssh_key))
    }

    /// Whether its user data is wholly the user's.
    pub fn has_own_user_data(&self) -> bool {
        self.user_data.custom.is_some() || self.launch_template.is_some() || self.has_no_template
    }

    /// Every volume by device name: `disk`, `volumes` and Bottlerocket's small system volume.
    pub fn block_devices(&self) -> Map<Volume> {
        let mut devices = Map::new();
        if self.ami_type.os() == super::Os::Bottlerocket {
            let system = Volume {
                encrypted: self.disk.encrypted,
                kms_key: self.disk.kms_key.clone(),
                ..Volume::default()
            };
            devices.insert("/dev/xvda".to_owned(), system);
        }
        devices.extend(self.volumes.clone());
        devices.insert(self.disk_device().to_owned(), self.disk.clone());
        devices
    }

    pub(crate) fn has_own_subnets(&self) -> bool {
        self.subnets
            .iter()
            .any(|subnet| matches!(subnet, NodeSubnets::Id(_)))
    }

    pub(crate) fn disk_device(&self) -> &'static str {
        match self.ami_type.os() {
            super::Os::Bottlerocket => "/dev/xvdb",
            _ => self.ami_type.root_device(),
        }
    }
}

/// Stands for `nodeDefaults`, which the loader has merged into each group.
#[derive(Debug, Clone, Default, PartialEq, serde::Deserialize)]
pub struct Inherited {}

/// Subnets for nodes. A group has one of the two tiers, or only ids.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum NodeSubnets {
    Private,
    Public,
    Id(String),
}

impl FromStr for NodeSubnets {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.to_ascii_lowercase().as_str() {
            "private" => Ok(Self::Private),
            "public" => Ok(Self::Public),
            id if is_id(id, "subnet-") => Ok(Self::Id(id.to_owned())),
            _ => Err("`private`, `public` or a subnet id"),
        }
    }
}

impl Display for NodeSubnets {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Private => "private",
            Self::Public => "public",
            Self::Id(id) => id,
        })
    }
}
