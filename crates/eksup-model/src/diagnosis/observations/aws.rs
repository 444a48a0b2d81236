//! The cluster, its VPC, its nodes, their roles and the load balancers, as AWS describes them.

use ipnet::Ipv4Net;
use jiff::Timestamp;
use serde_json::Value;

use super::Reading;
use crate::facts::vpc::{
    Instance, LoadBalancer, NatGateway, NetworkAcl, RouteTable, SecurityGroup, Subnet, VpcEndpoint,
};

pub(in crate::diagnosis) const CNI_ADDON: &str = "vpc-cni";

#[derive(Clone, Debug, Default)]
pub struct Cluster {
    pub name: String,
    pub region: String,
    pub status: String,
    pub issues: Vec<String>,
    pub vpc: String,
    pub subnets: Vec<String>,
    /// The group that EKS made, which Fargate pods and most managed nodes get too.
    pub own_group: Option<String>,
    pub further_groups: Vec<String>,
    pub endpoint: Option<String>,
    pub has_private_endpoint: bool,
    pub public_cidrs: Vec<Ipv4Net>,
    pub reads_access_entries: bool,
    pub reads_aws_auth: bool,
    pub is_ipv6: bool,
    /// Auto Mode or hybrid nodes: machines that are not the account's to trace.
    pub has_other_compute: bool,
    /// The cluster's role, if Auto Mode is on and so acts as it.
    pub auto_mode_role: Option<String>,
    /// Without its scheme.
    pub oidc_issuer: Option<String>,
    /// Why the key of its Secrets cannot be used, or could not be read.
    pub key_trouble: Option<eksup_engine::Result<crate::audit::Alert>>,
}

/// The cluster's VPC. Only IPv4 is traced: nodes of an IPv6 cluster need it too.
#[derive(Clone, Debug)]
pub struct Network {
    pub dns: Reading<Dns>,
    pub subnets: Reading<Vec<Subnet>>,
    pub route_tables: Reading<Vec<RouteTable>>,
    pub nat_gateways: Reading<Vec<NatGateway>>,
    /// The ids of the internet gateways that are attached to the VPC.
    pub internet_gateways: Reading<Vec<String>>,
    pub endpoints: Reading<Vec<VpcEndpoint>>,
    pub acls: Reading<Vec<NetworkAcl>>,
    pub security_groups: Reading<Vec<SecurityGroup>>,
}

#[derive(Clone, Debug)]
pub struct Dns {
    pub support: bool,
    pub hostnames: bool,
    /// The name servers of the VPC's DHCP options.
    pub servers: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PoolKind {
    Managed,
    SelfManaged,
    /// Instances outside any group, such as Karpenter's.
    Loose,
    /// What a NodeClass would launch. Its role is known by name.
    AutoMode,
    Fargate,
}

/// Nodes that are launched alike.
#[derive(Clone, Debug)]
pub struct Pool {
    pub kind: PoolKind,
    pub name: String,
    /// EKS's status and health issues, for what EKS manages.
    pub status: Option<String>,
    pub issues: Vec<String>,
    pub subnets: Vec<String>,
    /// `None` if its instances have no instance profile with a role.
    pub role: Reading<Option<String>>,
    /// `None` until EKS has made the group's template, and if EKS never got so far.
    pub launch: Reading<Option<Launch>>,
    /// Those that run, and should be nodes.
    pub instances: Reading<Vec<Instance>>,
    pub scaling: Reading<Option<Scaling>>,
}

#[derive(Clone, Debug, Default)]
pub struct Launch {
    pub groups: Vec<String>,
    /// Overrides the subnet's setting.
    pub public_address: Option<bool>,
    /// `None` where EKS or another controller writes the user data.
    pub user_data: Option<UserData>,
}

/// What user data says about the cluster. The text itself may hold secrets, and is not kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UserData {
    NamesCluster,
    NamesOtherEndpoint,
    NamesNoCluster,
}

impl UserData {
    pub fn of(text: &str, cluster: &Cluster) -> Self {
        let text = text.to_lowercase();
        let sets_endpoint = ["apiserverendpoint", "api-server", "apiserver-endpoint"]
            .iter()
            .any(|key| text.contains(key));
        match cluster.endpoint.as_deref().map(str::to_lowercase) {
            Some(endpoint) if text.contains(&endpoint) => Self::NamesCluster,
            // A script may look the endpoint up, and then holds no URL of EKS's.
            Some(_) if sets_endpoint && text.contains(".eks.amazonaws.com") => {
                Self::NamesOtherEndpoint
            }
            _ if text.contains(&cluster.name.to_lowercase()) => Self::NamesCluster,
            _ => Self::NamesNoCluster,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Scaling {
    pub group: String,
    pub desired: i32,
    /// In capacity units, where the group weighs its instance types.
    pub capacity: i32,
    pub is_launch_suspended: bool,
    /// Why the latest launch failed, if it did.
    pub launch_failure: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Addon {
    pub name: String,
    pub status: String,
    pub issues: Vec<String>,
    pub role: Option<String>,
}

/// A Pod Identity association.
#[derive(Clone, Debug)]
pub struct Association {
    pub namespace: String,
    pub service_account: String,
    pub role: String,
    /// The role only leads to another, which holds the permissions.
    pub is_chained: bool,
}

/// Its policies are lists of statements.
#[derive(Clone, Debug, Default)]
pub struct Role {
    pub arn: String,
    pub created_at: Timestamp,
    pub trust: Vec<Value>,
    pub statements: Vec<Value>,
    pub boundary: Option<Vec<Value>>,
}

#[derive(Clone, Debug)]
pub struct AccessEntry {
    /// Such as `EC2_LINUX`.
    pub kind: String,
    pub created_at: Timestamp,
}

#[derive(Clone, Debug, Default)]
pub struct Balancer {
    pub found: LoadBalancer,
    /// Whether a controller of this cluster made it. Only then are its targets read.
    pub is_clusters: bool,
    pub target_groups: Vec<TargetGroup>,
}

#[derive(Clone, Debug, Default)]
pub struct TargetGroup {
    pub name: String,
    pub health_check_path: Option<String>,
    pub targets_pods: bool,
    pub targets: Vec<Target>,
}

#[derive(Clone, Debug, Default)]
pub struct Target {
    pub port: Option<i32>,
    pub state: String,
    /// Such as `Target.Timeout`.
    pub reason: String,
    pub description: String,
}
