//! The config's keys. Their doc comments are the JSON Schema's descriptions and the reference page.

#[macro_use]
mod macros;

mod access;
mod addons;
mod ami;
mod apps;
mod auto_mode;
mod auto_scaling;
mod cluster;
mod cluster_autoscaler;
mod dns;
mod drift;
mod env;
mod flow_logs;
mod iam;
mod instance;
mod jobs;
mod karpenter;
mod manifests;
mod network;
mod nodes;
mod previews;
mod values;

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::Sensitive;
use crate::formats::Format;

pub use access::*;
pub use addons::*;
pub use ami::*;
pub use apps::*;
pub use auto_mode::*;
pub use auto_scaling::*;
pub use cluster::*;
pub use cluster_autoscaler::*;
pub use dns::*;
pub use drift::*;
pub use env::*;
pub use flow_logs::*;
pub use iam::*;
pub use instance::*;
pub use jobs::*;
pub use karpenter::*;
pub use manifests::*;
pub use network::*;
pub use nodes::*;
pub use previews::*;
pub use values::*;

/// A collection keyed by name.
pub type Map<T> = BTreeMap<String, T>;

/// Free-form settings that are passed on to another program.
pub type Object = serde_json::Map<String, serde_json::Value>;

section! {
    /// An EKS environment.
    #[schemars(extend("required" = ["version", "name"]))]
    pub struct Config {
        /// The config format. Defaults and the subnet layout never change within one.
        #[schemars(range(min = 1, max = 1))]
        pub version: u32 = 1,
        /// The name of the environment and, by default, of its cluster. `--name` overrides it.
        #[schemars(extend("x-format" = Format::Environment))]
        pub name: String,
        /// The AWS region. `--region` overrides it; without either, AWS's usual settings decide.
        #[schemars(extend("x-format" = Format::Region))]
        pub region: Option<String>,
        /// The only AWS account that this file may be used in.
        #[schemars(extend("x-format" = Format::Account))]
        pub account: Option<String>,
        /// Who the environment belongs to, such as a repository. A file with the same name and
        /// another project is refused.
        #[schemars(extend("x-format" = Format::Project))]
        pub project: Option<String>,
        /// Refuse `down`, and any `up` that deletes, replaces, loses data, causes an outage or exposes
        /// something, unless overridden. `up --adopt` turns it on if the file does not have it.
        pub protect: bool,
        /// Another eksup environment whose cluster and load balancer this one shares. Such a preview
        /// holds only a namespace, named after it, and what runs there. `--on` overrides it.
        #[schemars(extend("x-format" = Format::Environment))]
        pub host: Option<String>,
        /// Tags for every AWS resource.
        #[schemars(extend("x-keys" = Format::TagKey, "x-format" = Format::TagValue))]
        pub tags: Map<String>,
        /// The ARN of the permissions boundary for every role and user that names none of its own.
        #[schemars(extend("x-format" = Format::PolicyArn))]
        pub permissions_boundary: Option<String>,
        /// The VPC and its subnets.
        pub network: Network,
        /// The control plane.
        pub cluster: Cluster,
        /// Who can reach the cluster, besides its creator.
        pub access: Access,
        /// IAM users to make.
        #[schemars(extend("x-keys" = Format::IamName))]
        pub users: Map<User>,
        /// Kubernetes service accounts with an IAM role.
        #[schemars(extend("x-keys" = Format::Label))]
        pub service_accounts: Map<ServiceAccount>,
        /// EKS add-ons, by EKS's name. `vpc-cni`, `kube-proxy` and `coredns` are always there;
        /// `eks-pod-identity-agent` and `metrics-server` come when something needs them. `false`
        /// leaves out one that the cluster can do without.
        #[schemars(extend("x-keys" = Format::Addon))]
        pub addons: Map<Addon>,
        /// EKS Auto Mode: AWS runs the nodes, the load balancing and the block storage. The cluster
        /// then has no default node group, load balancer controller or core add-ons.
        pub auto_mode: Option<AutoMode>,
        /// Settings that every node group inherits. Maps are merged; other values are replaced.
        #[serde(skip_serializing)]
        #[schemars(with = "NodeGroup")]
        pub node_defaults: Inherited,
        /// Groups of EC2 nodes. Without these, Fargate profiles or Auto Mode, there is one group, `main`.
        #[schemars(extend("x-keys" = Format::Group))]
        pub node_groups: Map<NodeGroup>,
        /// Cluster Autoscaler's settings. A node group's `autoscale` installs it.
        pub cluster_autoscaler: ClusterAutoscaler,
        /// Fargate profiles.
        #[schemars(extend("x-keys" = Format::Group))]
        pub fargate_profiles: Map<FargateProfile>,
        /// Karpenter, with its roles, interruption queue and chart.
        pub karpenter: Option<Karpenter>,
        /// The AWS Load Balancer Controller, which serves the apps that have a `host`.
        pub load_balancer_controller: LoadBalancerController,
        /// DNS records and certificates for the apps that have a `host`.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub dns: Option<Dns>,
        /// Containers to run. Each gets a Deployment, a Service if it has a port, and an Ingress if
        /// it has a host.
        #[schemars(extend("x-keys" = Format::Service))]
        pub apps: Map<App>,
        /// Containers that run to an end: before apps get a new image, or on a schedule.
        #[schemars(extend("x-keys" = Format::Job))]
        pub jobs: Map<Job>,
        /// Helm charts, by release name. They need the `helm` program.
        #[schemars(extend("x-keys" = Format::Release))]
        pub charts: Map<Chart>,
        /// Files or folders of Kubernetes objects, relative to this file.
        pub manifests: Vec<Manifests>,
        /// What `eksup drift` reports.
        pub drift: Drift,
        /// Environments that share this file. Each entry holds the keys that differ, and `--env` lays
        /// it over the rest: maps are merged, null removes a key, and other values are replaced.
        #[serde(skip_serializing)]
        #[schemars(with = "Object")]
        pub environments: Inherited,
        /// What differs in the previews that `--on` makes of this file.
        #[serde(skip_serializing)]
        pub previews: Previews,
        /// Whether the file has `protect` at all. An adopted environment is protected until it does.
        #[serde(skip)]
        pub states_protect: bool,
        /// The add-ons with `type: selfManaged`, which are not in `addons`.
        #[serde(skip)]
        pub self_managed_addons: std::collections::BTreeSet<String>,
        /// The entries of `environments`, if none was laid over the file.
        #[serde(skip)]
        pub unchosen_entries: Vec<String>,
        /// For a preview that `--on` made of another environment's file.
        #[serde(skip)]
        pub derivation: Option<Derivation>,
        /// The folder that `manifests` and local charts are relative to.
        #[serde(skip)]
        pub base_dir: PathBuf,
        /// The values that took text from a process variable, and so may be secrets.
        #[serde(skip)]
        pub sensitive: Vec<Sensitive>,
        /// On another's cluster: the Ingress groups that Auto Mode serves there, once that has been read.
        #[serde(skip)]
        pub host_auto_mode_groups: std::collections::BTreeSet<String>,
        /// On an existing cluster: the IngressClass of each Ingress group, once that has been read.
        #[serde(skip)]
        pub ingress_classes: Map<String>,
        /// The objects of `manifests`, once they have been opened.
        #[serde(skip)]
        pub loaded_manifests: Option<Vec<LoadedManifest>>,
    }
}

impl Config {
    /// Whether this environment lives in another's cluster. Its network, cluster and compute
    /// sections then mean nothing.
    pub fn is_preview(&self) -> bool {
        self.host.is_some()
    }

    /// Whether it is neither a preview nor on an existing cluster.
    pub fn has_own_cluster(&self) -> bool {
        !self.is_preview() && self.cluster.existing.is_none()
    }

    /// The name of the environment's own cluster.
    pub fn cluster_name(&self) -> &str {
        self.cluster.name.as_deref().unwrap_or(&self.name)
    }

    /// Where the config is not what a reader of the file might expect.
    pub fn warnings(&self) -> Vec<Warning> {
        let unchosen = (!self.unchosen_entries.is_empty()).then(|| Warning {
            message: "this is the file without any of its `environments`".to_owned(),
            hint: crate::read::choices(&self.unchosen_entries),
        });
        let of_preview = self.derivation.iter().flat_map(|one| one.warnings.clone());
        unchosen.into_iter().chain(of_preview).collect()
    }

    /// Whether there can be EC2 nodes, as opposed to Fargate alone.
    pub fn has_ec2_nodes(&self) -> bool {
        !self.node_groups.is_empty()
            || self.karpenter.is_some()
            || self.auto_mode.is_some()
            || self.cluster.external_nodes
    }

    /// Whether the VPC CNI has no role that eksup knows of, and so acts as each node.
    pub fn cni_uses_node_role(&self) -> bool {
        (self.addons.get("vpc-cni")).is_none_or(|cni| cni.role.is_none())
    }

    /// Whether anything assumes a role through the cluster's IAM OIDC provider.
    pub fn uses_irsa(&self) -> bool {
        self.load_balancer_controller.enabled
            || self.autoscaler().is_some()
            || !self.cluster.oidc_audiences.is_empty()
            || self.identities().any(|identity| identity == Identity::Irsa)
    }

    /// How each service account, add-on and controller with a choice assumes its role.
    pub fn identities(&self) -> impl Iterator<Item = Identity> + '_ {
        let accounts = self
            .service_accounts
            .values()
            .map(|account| account.identity);
        let addons = self.addons.values().filter(|addon| addon.role.is_some());
        accounts
            .chain(addons.map(|addon| addon.identity))
            .chain(self.karpenter.iter().map(|karpenter| karpenter.identity))
    }
}
