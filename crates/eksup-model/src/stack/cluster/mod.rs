//! The control plane, with its role, logs and key.

pub(super) mod auto_mode;
mod encryption;
mod versions;

use std::cell::{Cell, OnceCell};
use std::collections::BTreeSet;

use eksup_engine::{Dependency, Ref, UNKNOWN};

use super::address_mode::{AddressModes, MAX_PODS_TAG};
use super::network::{Network, SubnetRef, ids_of};
use super::principals::Principals;
use super::roles::{RolePurpose, service_role};
use super::{Blueprint, Inputs, log_groups};
use crate::Tags;
use crate::kinds::eks::{Addon, AutoMode, Cluster, LogGroup};
use crate::kinds::iam::OidcProvider;

/// The zones that the control plane was made in.
const ZONES_TAG: &str = "eksup:zones";
/// With it, the control plane attaches the interfaces of pods that have security groups, and gives
/// Windows pods their addresses.
pub(super) const RESOURCE_CONTROLLER_POLICY: &str = "AmazonEKSVPCResourceController";

pub(crate) struct ClusterRef {
    pub resource: Ref<Cluster>,
    pub version: String,
    /// The cluster is active. Every Kubernetes object waits for this.
    pub ready: Vec<Dependency>,
    /// The agent runs, once its add-on is in the graph.
    pub pod_identity_agent: Cell<Option<Dependency>>,
    oidc_provider: OnceCell<Ref<OidcProvider>>,
}

impl ClusterRef {
    /// The IAM OIDC provider, which is added when it is first needed.
    pub fn oidc_provider(&self, inputs: &Inputs<'_>, out: &mut Blueprint) -> Ref<OidcProvider> {
        *self.oidc_provider.get_or_init(|| {
            let mut audiences = vec!["sts.amazonaws.com".to_owned()];
            audiences.extend_from_slice(&inputs.config.cluster.oidc_audiences);
            if let Some(existing) = inputs.facts.cluster.existing_oidc_provider.clone() {
                for audience in audiences.iter().filter(|one| !existing.audiences.contains(one)) {
                    out.refuse(
                        format!("the cluster's IAM OIDC provider is not eksup's, and lacks the audience {audience}"),
                        "add it with `aws iam add-client-id-to-open-id-connect-provider`",
                    );
                }
                return out.graph.check("main", move |_| existing.clone());
            }
            let (cluster, tags) = (self.resource, inputs.iam_tags::<OidcProvider>("main"));
            out.graph.add("main", move |r| OidcProvider {
                issuer: r.get(cluster).issuer.trim_start_matches("https://").into(),
                audiences: audiences.clone(),
                tags: tags.clone(),
            })
        })
    }
}

pub(super) fn build(
    inputs: &Inputs<'_>,
    out: &mut Blueprint,
    network: &Network,
    principals: &Principals,
) -> ClusterRef {
    versions::check(inputs, out);
    let config = &inputs.config.cluster;
    let has_windows = inputs
        .config
        .node_groups
        .values()
        .any(|one| one.is_windows());
    let for_pods = (has_windows || inputs.config.cni().has_pod_security_groups())
        .then_some(RESOURCE_CONTROLLER_POLICY);
    let purpose = RolePurpose::new("cluster", &config.role)
        .managed(&["AmazonEKSClusterPolicy"])
        .managed(for_pods.as_slice())
        .inline(encryption::role_statements(config.encryption.as_ref()));
    let purpose = auto_mode::with_rights(inputs, out, purpose);
    let role = service_role(inputs, out, "eks", purpose);
    let switches = auto_mode::settings(inputs, out);
    let at_creation = switches.clone();
    let key = encryption::build(inputs, out, &role, principals);
    let log_group = log_group(inputs, out);
    let subnets = subnets(inputs, out, network);
    let settings = settings(inputs, &subnets);
    let subnets = ids_of(&subnets);
    let (vpc_id, group) = (network.vpc_id.clone(), network.cluster_group.clone());
    // The control plane needs no route or gateway, so those are built while it starts.
    let cluster = out.add(inputs, Cluster::KEY, move |r, mut tags| {
        r.after(&log_group);
        tags.extend(settings.tags.clone());
        Cluster {
            role_arn: role.arn.get(r),
            vpc_id: vpc_id.get(r),
            subnets: subnets.get(r),
            security_groups: (group.iter().map(|id| id.get(r)))
                .chain(settings.security_groups.clone())
                .collect(),
            key_arn: key.get(r),
            auto_mode: at_creation.get(r),
            tags,
            ..settings.clone()
        }
    });
    let mut ready = vec![cluster.ready()];
    if inputs.config.auto_mode.is_some() {
        // Turning it on is an update of the cluster, during which no node group can be made.
        let added = out.graph.add(AutoMode::KEY, move |r| {
            r.after(&[cluster.ready()]);
            switches.get(r)
        });
        ready.push(added.ready());
    }
    let cluster = ClusterRef {
        resource: cluster,
        version: inputs.facts.cluster.version.clone(),
        ready,
        pod_identity_agent: Cell::default(),
        oidc_provider: OnceCell::new(),
    };
    if !config.oidc_audiences.is_empty() {
        cluster.oidc_provider(inputs, out);
    }
    cluster
}

/// All of the cluster that comes from no other resource.
fn settings(inputs: &Inputs<'_>, subnets: &[SubnetRef]) -> Cluster {
    let config = &inputs.config.cluster;
    let zones: BTreeSet<_> = subnets.iter().map(|subnet| subnet.zone.as_str()).collect();
    let mut tags = Tags::from([(ZONES_TAG.to_owned(), Vec::from_iter(zones).join(" "))]);
    tags.extend(Cluster::delete_deadline_tag(config.timeouts.delete));
    tags.extend((inputs.env.cluster.clone()).map(|name| (crate::tags::CLUSTER.to_owned(), name)));
    if AddressModes::of(inputs).after.follows_addon {
        tags.insert(MAX_PODS_TAG.to_owned(), "stated".to_owned());
    }
    let mut primary_group_tags = inputs.config.tags.clone();
    // EKS names its group itself.
    primary_group_tags.remove("Name");
    primary_group_tags.extend(config.primary_security_group_tags.clone());
    let live = inputs.inventory.get::<Cluster>(Cluster::KEY);
    let is_made = live.is_some_and(|live| live.output.endpoint != UNKNOWN);
    let deadline = if is_made {
        config.timeouts.update
    } else {
        config.timeouts.create
    };
    let ranges = config
        .endpoint
        .public_access_cidrs
        .iter()
        .map(ToString::to_string);
    let insights = &inputs.facts.cluster.readiness.insights;
    Cluster {
        name: inputs.env.cluster_name().to_owned(),
        version: inputs.facts.cluster.version.clone(),
        ip_family: inputs.config.network.ip_family.api().to_owned(),
        service_cidr: config.service_cidr.map(|cidr| cidr.to_string()),
        public_access: config.endpoint.public,
        private_access: config.endpoint.private,
        public_access_cidrs: Cluster::restricting(ranges.collect()),
        log_types: config
            .logs
            .types
            .iter()
            .map(|log| log.api().to_owned())
            .collect(),
        authentication_mode: inputs.config.access.authentication_mode.api().to_owned(),
        upgrade_policy: config.upgrade_policy.api().to_owned(),
        deletion_protection: config.deletion_protection,
        zonal_shift: config.zonal_shift,
        tier: config.tier.map(|tier| tier.api().to_owned()),
        force_upgrade: insights.iter().any(|insight| {
            insight.is_error && (insight.is_about_addons() || inputs.options.force_upgrade)
        }),
        deadline: deadline.duration(),
        security_groups: config.additional_security_groups.clone(),
        // EKS installs none beside Auto Mode.
        bootstraps_addons: inputs.config.auto_mode.is_none()
            && (Addon::CORE.iter()).any(|name| inputs.config.self_managed_addons.contains(*name)),
        primary_group_tags,
        tags,
        ..Cluster::default()
    }
}

/// A control plane stays in the zones that it was made in, while nodes may spread to more.
fn subnets(inputs: &Inputs<'_>, out: &mut Blueprint, network: &Network) -> Vec<SubnetRef> {
    let mut subnets = network.control_plane.clone();
    let live = inputs.inventory.get::<Cluster>(Cluster::KEY);
    let Some(zones) = live.and_then(|mut live| live.spec.tags.remove(ZONES_TAG)) else {
        return subnets;
    };
    subnets.retain(|subnet| zones.split(' ').any(|zone| zone == subnet.zone));
    for zone in zones.split(' ') {
        if subnets.iter().all(|subnet| subnet.zone != zone) {
            out.refuse(
                format!("network.zones: the control plane is in {zone}, and EKS cannot take it out of a zone"),
                "keep a subnet in that zone, or make a new environment",
            );
        }
    }
    subnets
}

/// It comes before the cluster, or EKS would make one that keeps its logs for ever.
fn log_group(inputs: &Inputs<'_>, out: &mut Blueprint) -> Option<Dependency> {
    let logs = inputs.config.cluster.logs.clone();
    if logs.types.is_empty() {
        return None;
    }
    let settings = log_groups::Settings {
        key: LogGroup::KEY,
        name: LogGroup::name_for(inputs.env.cluster_name()),
        retention_days: logs.retention_days,
        kms_key: logs.kms_key,
        keep: logs.keep,
    };
    Some(log_groups::add(inputs, out, settings))
}
