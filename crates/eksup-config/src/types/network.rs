//! The VPC, its subnets, and security group rules.

use std::fmt::{self, Display, Formatter};
use std::str::FromStr;

use ipnet::{IpNet, Ipv4Net};
use serde::{Deserialize, Deserializer, Serialize};

use super::{FlowLogs, Map, Range};
use crate::formats::Format;

section! {
    /// A VPC to make, or an existing one. A subnet list has one entry per zone, in zone order.
    pub struct Network {
        /// The id of an existing VPC. The subnet lists then hold subnet ids. It is checked, and
        /// never changed or deleted.
        #[schemars(extend("x-format" = Format::VpcId))]
        pub vpc: Option<String>,
        /// The new VPC's range, /16 to /28. Default: 10.0.0.0/16, or none with `vpc`.
        #[schemars(with = "Option<String>", extend("x-format" = Format::Ipv4Cidr))]
        pub cidr: Option<Ipv4Net>,
        /// How many availability zones to use (2 to 6), or their names. Default: as many as there
        /// are listed subnets, or else 3.
        #[schemars(extend("default" = null))]
        pub zones: Zones = Zones::Count(3),
        /// NAT gateways for the private subnets. With `none`, nodes there need `endpoints`.
        pub nat: Nat = Nat::PerZone,
        /// Subnets for nodes and internal load balancers. Default: an eighth of `cidr` each.
        pub private_subnets: Vec<Subnet>,
        /// Subnets for NAT gateways and public load balancers; `[]` for none, and no internet
        /// gateway. Default: a 64th of `cidr` each.
        pub public_subnets: Vec<Subnet>,
        /// Separate subnets, with no route out, for the control plane's interfaces; `true` derives
        /// a /28 each. Default: none, and it uses the private subnets.
        #[serde(deserialize_with = "listed_subnets")]
        #[schemars(with = "Vec<Subnet>", extend("x-switch" = true))]
        pub control_plane_subnets: Vec<Subnet>,
        /// A secondary VPC range for pods, such as 100.64.0.0/16.
        #[schemars(with = "Option<String>", extend("x-format" = Format::Ipv4Cidr))]
        pub pod_cidr: Option<Ipv4Net>,
        /// Subnets that pods take their addresses from, through the CNI's custom networking.
        /// Default: a 16th of `podCidr` each, if that is set.
        pub pod_subnets: Vec<Subnet>,
        /// Give nodes /28 prefixes instead of single addresses, so that each holds more pods. This
        /// sets the `vpc-cni` add-on's configuration.
        pub prefix_delegation: bool,
        /// The address family of pods and Services. `ipv6` makes the VPC dual-stack.
        pub ip_family: IpFamily = IpFamily::Ipv4,
        /// VPC endpoints, by short service name such as `ecr.api`. `s3` and `dynamodb` are gateways.
        /// `required` stands for all that this cluster needs without NAT.
        #[schemars(extend("x-format" = Format::Endpoint))]
        pub endpoints: Vec<String>,
        /// Record the VPC's traffic. With `vpc`, that includes all that others run in it.
        pub flow_logs: Option<FlowLogs>,
    }

    /// A security group to make, or an existing one.
    #[schemars(extend("x-scalar" = "id"))]
    pub struct SecurityGroup {
        /// The id of an existing group. It is never changed or deleted.
        #[schemars(extend("x-format" = Format::SecurityGroupId))]
        pub id: Option<String>,
        /// Rules besides those that the cluster needs. A rule's name is its description.
        #[schemars(extend("x-keys" = Format::Description))]
        pub rules: Map<Rule>,
        /// The file has `false` in its place.
        #[serde(skip)]
        pub is_absent: bool,
    }

    /// A security group rule. It has either `from` or `to`.
    pub struct Rule {
        /// The IP protocol.
        pub protocol: Protocol = Protocol::Tcp,
        /// A port or a range such as 8000-8080. Required for `tcp` and `udp`, and only for them.
        pub ports: Option<Range>,
        /// Who may connect: CIDRs, prefix list ids, security group ids, `self`, `cluster` or `nodes`.
        pub from: Vec<Peer>,
        /// What may be reached, in the same forms.
        pub to: Vec<Peer>,
    }
}

choice! {
    pub enum Nat { PerZone = "perZone", Single = "single", None = "none", }
    pub enum IpFamily { Ipv4 = "ipv4", Ipv6 = "ipv6", }
    pub enum Protocol {
        Tcp = "tcp", Udp = "udp", Icmp = "icmp", Icmpv6 = "icmpv6", All = "all" => "-1",
    }
}

textual!(Subnet, Peer);

/// Availability zones, by number or by name.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(untagged)]
#[schemars(inline, extend("x-format" = Format::Zone, "x-or-count" = true))]
pub enum Zones {
    Count(usize),
    Names(Vec<String>),
}

impl Zones {
    pub fn count(&self) -> usize {
        match self {
            Self::Count(count) => *count,
            Self::Names(names) => names.len(),
        }
    }
}

/// A subnet to make, or (exactly when `network.vpc` is set) an existing one.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Subnet {
    Cidr(Ipv4Net),
    Id(String),
}

impl Subnet {
    pub fn cidr(&self) -> Option<Ipv4Net> {
        match self {
            Self::Cidr(cidr) => Some(*cidr),
            Self::Id(_) => None,
        }
    }

    pub fn id(&self) -> Option<&str> {
        match self {
            Self::Cidr(_) => None,
            Self::Id(id) => Some(id),
        }
    }
}

/// Whether `text` is an EC2 id such as `subnet-0a1b2c3d`.
pub(crate) fn is_id(text: &str, prefix: &str) -> bool {
    text.strip_prefix(prefix)
        .is_some_and(|id| !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

impl FromStr for Subnet {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if is_id(text, "subnet-") {
            return Ok(Self::Id(text.to_owned()));
        }
        text.parse()
            .map(Self::Cidr)
            .map_err(|_| "a CIDR such as 10.0.1.0/24, or a subnet id")
    }
}

impl Display for Subnet {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cidr(cidr) => write!(f, "{cidr}"),
            Self::Id(id) => f.write_str(id),
        }
    }
}

/// Reads a list, or `true` for one that is derived later.
fn listed_subnets<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Subnet>, D::Error> {
    match serde_json::Value::deserialize(deserializer)? {
        serde_json::Value::Bool(_) => Ok(Vec::new()),
        list => serde_json::from_value(list).map_err(serde::de::Error::custom),
    }
}

/// The other end of a security group rule.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Peer {
    Cidr(IpNet),
    PrefixList(String),
    Group(String),
    /// The group that holds the rule.
    Itself,
    /// `cluster.securityGroup`.
    Cluster,
    /// `cluster.nodeSecurityGroup`.
    Nodes,
}

impl FromStr for Peer {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(match text.to_ascii_lowercase().as_str() {
            "self" => Self::Itself,
            "cluster" => Self::Cluster,
            "nodes" => Self::Nodes,
            id if is_id(id, "pl-") => Self::PrefixList(id.to_owned()),
            id if is_id(id, "sg-") => Self::Group(id.to_owned()),
            cidr => Self::Cidr(cidr.parse().map_err(
                |_| "a CIDR, a prefix list id, a security group id, `self`, `cluster` or `nodes`",
            )?),
        })
    }
}

impl Display for Peer {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cidr(cidr) => write!(f, "{cidr}"),
            Self::PrefixList(id) | Self::Group(id) => f.write_str(id),
            Self::Itself => f.write_str("self"),
            Self::Cluster => f.write_str("cluster"),
            Self::Nodes => f.write_str("nodes"),
        }
    }
}
