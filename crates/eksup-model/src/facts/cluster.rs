use std::collections::BTreeMap;

use eksup_config::{Config, KubernetesVersion};
use eksup_engine::{Inventory, Live};
use jiff::Timestamp;

use super::Options;
use super::addons::AddonSchema;
use crate::kinds::compute::{AutoScalingGroup, LaunchTemplate, NodeGroup};
use crate::kinds::eks::{Addon, Cluster};
use crate::kinds::iam::OidcProvider;

#[derive(Clone, Debug, Default)]
pub struct ClusterFacts {
    /// The Kubernetes minor that this round builds, such as `1.35`.
    pub version: String,
    /// The minors to pass through, in order, up to the wanted one. The live cluster's own comes
    /// first only if add-ons or nodes have yet to reach it.
    pub upgrade_path: Vec<String>,
    /// The versions that EKS supports.
    pub releases: Vec<Release>,
    pub now: Timestamp,
    /// For each add-on in the file, what EKS offers on `version`.
    pub addon_versions: BTreeMap<String, AddonVersions>,
    /// The same for each minor of an upgrade that comes before `version`, in order.
    pub earlier_addon_versions: Vec<(String, BTreeMap<String, AddonVersions>)>,
    /// By add-on, of each version that this plan would send new settings to.
    pub addon_schemas: BTreeMap<String, Vec<(String, AddonSchema)>>,
    /// By the ARN that the file gives. One that does not exist is missing.
    pub principals: BTreeMap<String, KnownPrincipal>,
    /// The caller, if only aws-auth can be letting it into the cluster.
    pub caller_without_entry: Option<String>,
    /// That of an adopted cluster, if another made it. Roles that eksup does not know rely on it.
    pub existing_oidc_provider: Option<OidcProvider>,
    /// Empty unless the control plane is to be upgraded.
    pub readiness: Readiness,
}

#[derive(Clone, Debug)]
pub struct Release {
    pub version: KubernetesVersion,
    pub is_default: bool,
    pub standard_ends: Option<Timestamp>,
}

#[derive(Clone, Debug, Default)]
pub struct AddonVersions {
    pub compatible: Vec<String>,
    pub default: Option<String>,
    /// Those that cannot be installed without configuration values.
    pub requiring_configuration: Vec<String>,
    /// Those that call AWS.
    pub requiring_role: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct KnownPrincipal {
    /// With its path.
    pub arn: String,
    /// IAM's unique id. It is unknown in other accounts.
    pub id: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Readiness {
    /// EKS's upgrade insights that do not pass.
    pub insights: Vec<Insight>,
    /// In all of the control plane's subnets.
    pub free_addresses: Option<i32>,
}

#[derive(Clone, Debug)]
pub struct Insight {
    pub name: String,
    pub reason: String,
    /// The version that it is about.
    pub version: Option<String>,
    pub is_error: bool,
}

impl Insight {
    /// Such a one does not stop an upgrade, which moves the add-ons and checks their versions itself.
    pub fn is_about_addons(&self) -> bool {
        self.name.to_lowercase().contains("add-on")
    }
}

impl ClusterFacts {
    /// The facts that follow from the versions in the file, in the cluster and on offer.
    pub fn choose_versions(
        config: &Config,
        options: &Options,
        inventory: &Inventory,
        releases: Vec<Release>,
    ) -> Self {
        let live = live_version(inventory);
        let default = releases
            .iter()
            .max_by_key(|release| (release.is_default, release.version));
        // An older file is refused, and meanwhile must not make anything look out of date.
        let target = config
            .cluster
            .version
            .max(live)
            .or(default.map(|release| release.version));
        let upgrade_path = live.zip(target).map(|(live, target)| {
            let is_behind = lags_behind(config, inventory, live)
                || (target > live && awaits_roll(inventory, live));
            let first = live.minor + u32::from(!is_behind);
            (first..=target.minor)
                .map(|minor| KubernetesVersion { minor }.to_string())
                .collect()
        });
        let target = target.map(|version| version.to_string());
        Self {
            version: options.version_step.clone().or(target).unwrap_or_default(),
            upgrade_path: upgrade_path.unwrap_or_default(),
            releases,
            ..Self::default()
        }
    }

    /// Whether this round ends at the wanted version, rather than on the way to it.
    pub fn is_last_round(&self, config: &Config) -> bool {
        config.cluster.version <= self.version.parse().ok()
    }
}

pub(crate) fn live_version(inventory: &Inventory) -> Option<KubernetesVersion> {
    inventory
        .get::<Cluster>(Cluster::KEY)?
        .spec
        .version
        .parse()
        .ok()
}

/// Whether an earlier upgrade stopped between the control plane and the rest.
fn lags_behind(config: &Config, inventory: &Inventory, live: KubernetesVersion) -> bool {
    let addons = inventory
        .all::<Addon>()
        .map(|addon| addon.spec.cluster_version);
    let groups = inventory.all::<NodeGroup>().map(|group| {
        let held = config
            .node_groups
            .get(&group.key)
            .and_then(|one| one.version);
        (group.spec.version).filter(|own| held.is_none_or(|held| held.to_string() != *own))
    });
    // EKS does not know the version of an image that eksup chose for a managed group.
    let chosen = inventory.all::<NodeGroup>().map(|group| {
        let description = inventory
            .get::<LaunchTemplate>(&group.key)?
            .spec
            .description?;
        description.split(' ').nth(1).map(str::to_owned)
    });
    addons
        .chain(groups)
        .chain(chosen)
        .filter_map(|version| version?.parse::<KubernetesVersion>().ok())
        .any(|version| version < live)
}

/// Whether a self-managed group may have nodes of an earlier minor. Its template moves first, then
/// the group, and then each node.
fn awaits_roll(inventory: &Inventory, live: KubernetesVersion) -> bool {
    inventory.all::<AutoScalingGroup>().any(|group| {
        let is_behind = |template: Live<LaunchTemplate>| {
            // The description of a template whose image eksup chose reads `TYPE MINOR IMAGE`.
            let description = template.spec.description.unwrap_or_default();
            let minor = description
                .split(' ')
                .nth(1)
                .and_then(|word| word.parse().ok());
            minor.is_some_and(|minor: KubernetesVersion| minor < live)
                || template.output.version != group.spec.launch.template.version
        };
        group.spec.roll.is_some() || inventory.get(&group.key).is_some_and(is_behind)
    })
}
