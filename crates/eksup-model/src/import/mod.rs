//! From a live cluster to the config that describes it as it is, so that adopting changes nothing.
//!
//! What the config cannot say exactly is left out, with a note, and so stays its owner's.

mod access;
mod addons;
mod compute;
mod network;
mod scaling_groups;
mod tags;
mod workloads;

use std::collections::BTreeMap;

use eksup_config::import::{Draft, environment_name};
use eksup_engine::{Fault, Live};
use jiff::Timestamp;
use serde_json::json;

use crate::audit::Entry;
use crate::facts::network::ExistingVpc;
use crate::kinds::compute::{AutoScalingGroup, FargateProfile, NodeGroup, Schedule, TemplateData};
use crate::kinds::eks::{Addon, Cluster, IdentityProvider, LogGroup};
use crate::kinds::kube::Object;
use crate::makers::Maker;
use crate::{Environment, Tags};

/// All that was read of a cluster, whoever made it.
pub struct LiveCluster {
    /// Its name is the cluster's.
    pub env: Environment,
    pub cluster: Live<Cluster>,
    pub created_at: Option<Timestamp>,
    /// Its status, if it does not serve.
    pub inactive_as: Option<String>,
    pub has_hybrid_nodes: bool,
    pub vpc: Option<ExistingVpc>,
    pub log_group: Option<LogGroup>,
    pub has_oidc_provider: bool,
    pub groups: Vec<Group<NodeGroup>>,
    /// The Auto Scaling groups that are tagged for it, and that EKS does not manage.
    pub scaling_groups: Vec<Group<AutoScalingGroup>>,
    pub profiles: Vec<Live<FargateProfile>>,
    pub addons: Vec<Live<Addon>>,
    /// Each with whether IAM still has its principal under that ARN.
    pub entries: Vec<(Entry, bool)>,
    pub identity_providers: Vec<IdentityProvider>,
    /// As `NAMESPACE/NAME`, without those of add-ons.
    pub pod_identities: Vec<String>,
}

pub struct Group<K: eksup_engine::Kind> {
    pub live: Live<K>,
    /// The version that it launches. Its user data may hold a secret.
    pub template: Option<TemplateData>,
    /// The ARN of the role in that template's instance profile.
    pub profile_role: Option<String>,
    /// By name, those that eksup once made.
    pub schedules: BTreeMap<String, Schedule>,
}

/// What runs in the cluster.
#[derive(Default)]
pub struct InCluster {
    pub deployments: Vec<Object>,
    pub ingress_classes: Vec<Object>,
    pub nodes: Vec<Object>,
    pub node_pools: Vec<Object>,
    /// The role of the service account that eksup's load balancer controller has.
    pub controller_role: Option<String>,
}

/// `name` is the environment's, if the user chose one.
pub fn draft(live: &LiveCluster, inside: &Result<InCluster, Fault>, name: Option<&str>) -> Draft {
    let cluster = &live.cluster.spec;
    let name = (name.or(live.earlier_environment()))
        .map_or_else(|| environment_name(&cluster.name), str::to_owned);
    let mut draft = Draft::new(&name);
    draft.heading(format!(
        "Imported from the EKS cluster {}: {}.",
        cluster.name,
        live.maker()
    ));
    draft.set(&["region"], live.env.region.as_str());
    draft.set(&["account"], live.env.account.as_str());
    draft.set(&["protect"], true);
    if let Some(status) = &live.inactive_as {
        let why = format!(
            "it is {status}, so this may not be all of it, and only an active cluster can be adopted"
        );
        draft.remark("the cluster", why);
    }
    control_plane(&mut draft, live, &name);
    let subnets = network::describe(&mut draft, live);
    compute::describe(&mut draft, live, &subnets);
    scaling_groups::describe(&mut draft, live, &name, &subnets);
    access::describe(&mut draft, live);
    workloads::describe(&mut draft, live, inside, &name);
    // Until it is known which groups stay, the cluster may have none but others'.
    let has_others = draft.get(EXTERNAL_NODES).is_some();
    draft.set(EXTERNAL_NODES, true);
    let has_lost_nodes = compute::drop_refused(&mut draft);
    let has_own = ["nodeGroups", "fargateProfiles", "autoMode"]
        .iter()
        .any(|key| !keys_at(&draft, key).is_empty());
    if has_own && !has_others && !has_lost_nodes {
        let before = draft.errors().len();
        draft.remove(EXTERNAL_NODES);
        if draft.errors().len() > before {
            draft.set(EXTERNAL_NODES, true);
        }
    }
    addons::describe(&mut draft, live, inside.as_ref().ok());
    access::drop_refused(&mut draft);
    access::accept_other_admins(&mut draft, live);
    tags::describe(&mut draft, live);
    draft
}

const EXTERNAL_NODES: &[&str] = &["cluster", "externalNodes"];

impl LiveCluster {
    pub fn maker(&self) -> Maker {
        let groups = self.groups.iter().map(|one| &one.live.spec);
        let names = groups.flat_map(|group| [&group.name, &group.role]);
        Maker::of(
            &self.cluster.spec.tags,
            names.chain([&self.cluster.spec.role_arn]),
        )
    }

    /// The one that has it, or that made its role. Derived names hold that name.
    fn earlier_environment(&self) -> Option<&str> {
        let cluster = &self.cluster.spec;
        let by_role = || {
            let (_, path) =
                (cluster.role_arn).split_once(&format!(":role/eksup/{}/", self.env.region))?;
            Some(path.split_once('/')?.0)
        };
        let tagged = cluster
            .tags
            .get(crate::tags::ENVIRONMENT)
            .map(String::as_str);
        tagged
            .or_else(by_role)
            .filter(|name| eksup_config::check_name(name).is_ok())
    }
}

fn control_plane(draft: &mut Draft, live: &LiveCluster, name: &str) {
    let cluster = &live.cluster.spec;
    // EKS's own two choices need no line, and a range outside the private ones can have none.
    let services = cluster.service_cidr.as_ref().filter(|cidr| {
        let is_private = cidr
            .parse::<ipnet::Ipv4Net>()
            .is_ok_and(|range| range.addr().is_private());
        is_private && !["10.100.0.0/16", "172.20.0.0/16"].contains(&cidr.as_str())
    });
    let ranges =
        Some(&cluster.public_access_cidrs).filter(|all| cluster.public_access && !all.is_empty());
    let logs = (!cluster.log_types.is_empty()).then(|| {
        let group = live.log_group.as_ref();
        json!({
            "types": cluster.log_types,
            "retentionDays": group.and_then(|one| one.retention_days).unwrap_or(0),
            "kmsKey": group.and_then(|one| one.key_arn.as_ref()),
        })
    });
    let settings = json!({
        "name": (cluster.name != name).then_some(&cluster.name),
        "version": cluster.version,
        "upgradePolicy": cluster.upgrade_policy.to_lowercase(),
        "serviceCidr": services,
        "deletionProtection": cluster.deletion_protection,
        "zonalShift": cluster.zonal_shift.filter(|is_on| *is_on),
        "tier": cluster.tier.as_ref().filter(|tier| *tier != Cluster::STANDARD_TIER),
        "endpoint": {"public": cluster.public_access, "private": cluster.private_access, "publicAccessCidrs": ranges},
        "logs": logs,
        "encryption": cluster.key_arn.as_ref().map(|arn| json!({"arn": arn})),
        "role": {"arn": cluster.role_arn},
    });
    draft.set(&["cluster"], settings);
    let auto_mode = &cluster.auto_mode;
    if auto_mode.is_enabled {
        draft.set(&["autoMode", "ingressClasses"], false);
        match &auto_mode.built_in_role {
            Some(role) => {
                draft.set(
                    &["autoMode", "builtInPools"],
                    auto_mode.built_in_pools.clone(),
                );
                draft.set(&["autoMode", "builtInRole", "arn"], role.as_str());
            }
            None => {
                draft.set(&["autoMode", "nodePools"], json!({}));
                draft.set(EXTERNAL_NODES, true);
            }
        }
    }
    if live.has_hybrid_nodes {
        draft.note(
            "hybrid nodes",
            "eksup has no key for their networks, which stay as they are",
        );
        draft.set(EXTERNAL_NODES, true);
    }
}

/// The keys of a map at the top of the draft.
fn keys_at(draft: &Draft, section: &str) -> Vec<String> {
    let map = draft.get(&[section]).and_then(|value| value.as_object());
    map.into_iter()
        .flat_map(|map| map.keys().cloned())
        .collect()
}

/// The first key below `section` that the loader refuses, with all the keys of its path, and why.
fn first_refused(draft: &Draft, section: &[&str]) -> Option<(Vec<String>, String)> {
    draft.errors().into_iter().find_map(|error| {
        let keys = draft.keys_of(&error.path);
        let is_below = keys.len() > section.len() && keys.iter().zip(section).all(|(a, b)| a == b);
        is_below.then(|| {
            (
                keys,
                format!("eksup would refuse {}: {}", error.path, error.message),
            )
        })
    })
}

/// Without those whose keys start with one of `prefixes`.
fn without(all: &Tags, prefixes: &[&str]) -> Tags {
    let mut rest = all.clone();
    rest.retain(|key, _| !prefixes.iter().any(|prefix| key.starts_with(prefix)));
    rest
}
