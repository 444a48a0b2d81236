use std::sync::Arc;

use async_trait::async_trait;
use aws_sdk_eks::types::{
    self as sdk, ClusterStatus, CreateAccessConfigRequest, KubernetesNetworkConfigRequest,
    VpcConfigRequest,
};
use eksup_engine::{
    Class, FieldChange, Live, Pass, Provider, Removal, Result, Status, Step, unknown,
};
use eksup_model::adoption::is_unowned;
use eksup_model::facts::vpc::SecurityGroup;
use eksup_model::kinds::eks::{Cluster, ClusterOutput};
use eksup_model::kinds::iam::principal_key;

use super::cluster_updates::{
    encryption, logging, public_access_cidrs, tier, upgrade_policy, zonal_shift,
};
use super::describe::unless_gone;
use super::{IN_USE, auto_mode, key_arn_of, tag_map, tags_of};
use crate::Aws;
use crate::adoption::marking;
use crate::error::OrFault;
use crate::values::{returned, text};

/// How EKS words a role, key, subnet or group that it cannot see yet.
const UNSEEN_INPUT: &[&str] = &[
    "does not exist",
    "Error in role params",
    "Role could not be assumed",
    "doesn't have the Amazon EKS Managed Policies",
    "IAM role's policy must include",
    "Access denied to KMS key",
    "The KeyArn in encryptionConfig provider",
    "is not found",
];

/// The cluster that has our cluster's name, whoever owns it.
pub(crate) struct Named(pub Option<sdk::Cluster>);

struct PrimaryGroup(Option<SecurityGroup>);

#[async_trait]
impl Provider<Cluster> for Aws {
    async fn list(&self, pass: &Pass) -> Result<Vec<Live<Cluster>>> {
        let found = self.with_primary_group(pass).await?;
        Ok(Vec::from_iter(
            found.filter(|one| !is_unowned(&one.spec.tags)),
        ))
    }

    async fn create(&self, wanted: &Cluster, step: &Step) -> Result<Live<Cluster>> {
        let network = VpcConfigRequest::builder()
            .set_subnet_ids(Some(wanted.subnets.clone()))
            .set_security_group_ids(Some(wanted.security_groups.clone()))
            .endpoint_public_access(wanted.public_access)
            .endpoint_private_access(wanted.private_access)
            .set_public_access_cidrs(public_access_cidrs(wanted));
        let switches = Some(&wanted.auto_mode).filter(|own| own.is_enabled);
        let services = KubernetesNetworkConfigRequest::builder()
            .set_elastic_load_balancing(switches.map(auto_mode::load_balancing))
            .ip_family(wanted.ip_family.as_str().into())
            .set_service_ipv4_cidr(wanted.service_cidr.clone());
        let access = CreateAccessConfigRequest::builder()
            .authentication_mode(wanted.authentication_mode.as_str().into())
            .bootstrap_cluster_creator_admin_permissions(true);
        // EKS makes the caller an admin, and does not say afterwards who that was.
        let mut tags = wanted.tags.clone();
        let creator = principal_key(self.caller(), &self.env.account);
        tags.insert(Cluster::CREATOR_TAG.to_owned(), creator);
        tags.extend(switches.map(|_| auto_mode::mark()));
        let request = self
            .eks()
            .create_cluster()
            .name(&wanted.name)
            .version(&wanted.version)
            .role_arn(&wanted.role_arn)
            .resources_vpc_config(network.build())
            .kubernetes_network_config(services.build())
            .set_compute_config(switches.map(auto_mode::compute))
            .set_storage_config(switches.map(auto_mode::storage))
            .access_config(access.build())
            .upgrade_policy(upgrade_policy(wanted))
            .set_logging((!wanted.log_types.is_empty()).then(|| logging(wanted)))
            .set_encryption_config(encryption(wanted))
            .set_deletion_protection(wanted.deletion_protection.then_some(true))
            .set_zonal_shift_config(wanted.zonal_shift.map(|_| zonal_shift(wanted)))
            .set_control_plane_scaling_config(wanted.tier.as_ref().map(|_| tier(wanted)))
            .bootstrap_self_managed_addons(wanted.bootstraps_addons)
            .set_tags(tag_map(&tags));
        let created = request.send().await.exists_on(IN_USE);
        let created = created
            .class_on_text(Class::Lagging, "InvalidParameterException", UNSEEN_INPUT)
            .class_on_text(Class::Lagging, "InvalidRequestException", UNSEEN_INPUT)?;
        Ok(live(step.key(), &returned(created.cluster)?))
    }

    async fn update(
        &self,
        live: &Live<Cluster>,
        wanted: &Cluster,
        changes: &[FieldChange],
        step: &Step,
    ) -> Result<()> {
        self.update_cluster(live, wanted, changes, step).await
    }

    async fn delete(&self, live: &Live<Cluster>, _step: &Step) -> Result<Removal> {
        let deleted = self
            .eks()
            .delete_cluster()
            .name(&live.spec.name)
            .send()
            .await;
        let started = unless_gone(deleted.blocked_on(IN_USE))?;
        Ok(started.map_or(Removal::Gone, |_| Removal::Started))
    }

    async fn adoptable(&self, wanted: &Cluster, pass: &Pass) -> Result<Option<Live<Cluster>>> {
        let found = self.with_primary_group(pass).await?;
        Ok(self.as_adopted(found, &wanted.tags, |spec| &mut spec.tags))
    }

    async fn adopt(&self, live: &Live<Cluster>, wanted: &Cluster, _step: &Step) -> Result<()> {
        self.edit_eks_tags(&live.output.arn, marking(&wanted.tags))
            .await
    }

    async fn conflict(&self, wanted: &Cluster, pass: &Pass) -> Result<Option<String>> {
        let named = self.named_cluster(pass).await?;
        let tags = named.0.as_ref().map(|cluster| tags_of(cluster.tags()));
        let what = format!("a cluster named {}", wanted.name);
        Ok(self.name_conflict::<Cluster>(&what, tags, &wanted.tags))
    }
}

impl Aws {
    pub(crate) async fn named_cluster(&self, pass: &Pass) -> Result<Arc<Named>> {
        pass.once(async { self.describe_cluster(self.cluster()).await.map(Named) })
            .await
    }

    async fn with_primary_group(&self, pass: &Pass) -> Result<Option<Live<Cluster>>> {
        let mut cluster = self.own_cluster(pass).await?;
        if let (Some(cluster), Some(group)) = (&mut cluster, self.primary_group(pass).await?) {
            cluster.spec.primary_group_tags = group.tags;
        }
        Ok(cluster)
    }

    /// The environment's cluster in any state, or the one that this run may adopt, without the tags
    /// of its primary group.
    pub(crate) async fn own_cluster(&self, pass: &Pass) -> Result<Option<Live<Cluster>>> {
        Ok(self
            .named_cluster(pass)
            .await?
            .0
            .as_ref()
            .and_then(|cluster| {
                let tags = tags_of(cluster.tags());
                let is_claimed = self.may_adopt_cluster() && is_unowned(&tags) && serves(cluster);
                let claimed = is_claimed.then(|| Cluster::KEY.to_owned());
                Some(live(
                    self.env.key_of::<Cluster>(&tags).or(claimed)?,
                    cluster,
                ))
            }))
    }

    /// Whether the environment has a cluster that can hold anything. One that is being made has
    /// nothing yet, and one that has failed or is being deleted takes its contents with it.
    pub(crate) async fn has_cluster(&self, pass: &Pass) -> Result<bool> {
        let named = self.named_cluster(pass).await?;
        Ok(named.0.as_ref().is_some_and(serves) && self.own_cluster(pass).await?.is_some())
    }

    /// The security group that EKS made for the environment's cluster.
    pub(crate) async fn primary_group(&self, pass: &Pass) -> Result<Option<SecurityGroup>> {
        let read = async {
            let (Some(cluster), true) =
                (self.own_cluster(pass).await?, self.has_cluster(pass).await?)
            else {
                return Ok(PrimaryGroup(None));
            };
            let group = self.security_group(&cluster.output.primary_group).await?;
            Ok(PrimaryGroup(group))
        };
        Ok(pass.once(Box::pin(read)).await?.0.clone())
    }

    pub(crate) async fn has_foreign_cluster(&self, pass: &Pass) -> Result<bool> {
        Ok(self.named_cluster(pass).await?.0.is_some() && self.own_cluster(pass).await?.is_none())
    }
}

pub(crate) fn serves(cluster: &sdk::Cluster) -> bool {
    matches!(
        cluster.status(),
        Some(ClusterStatus::Active | ClusterStatus::Updating)
    )
}

pub(crate) fn live(key: String, cluster: &sdk::Cluster) -> Live<Cluster> {
    let once_made = |value: Option<&str>| value.map_or_else(unknown, str::to_owned);
    let network = cluster
        .resources_vpc_config
        .clone()
        .unwrap_or_else(|| sdk::VpcConfigResponse::builder().build());
    let services = cluster.kubernetes_network_config();
    let service_cidr = services.and_then(|services| services.service_ipv4_cidr());
    let ipv6_cidr = services.and_then(|services| services.service_ipv6_cidr());
    let setups = cluster
        .logging()
        .map_or(&[][..], sdk::Logging::cluster_logging);
    let enabled = setups.iter().filter(|setup| setup.enabled == Some(true));
    let mode = cluster
        .access_config()
        .and_then(|access| access.authentication_mode());
    let support = cluster
        .upgrade_policy()
        .and_then(|policy| policy.support_type());
    let tags = tags_of(cluster.tags());
    Live {
        key,
        id: text(cluster.name()),
        status: status_of(cluster),
        output: ClusterOutput {
            arn: once_made(cluster.arn()),
            endpoint: once_made(cluster.endpoint()),
            certificate_authority: once_made(
                cluster.certificate_authority().and_then(|ca| ca.data()),
            ),
            service_cidr: once_made(ipv6_cidr.or(service_cidr)),
            primary_group: once_made(network.cluster_security_group_id()),
            issuer: once_made(
                cluster
                    .identity()
                    .and_then(|identity| identity.oidc()?.issuer()),
            ),
        },
        spec: Cluster {
            name: text(cluster.name()),
            version: text(cluster.version()),
            role_arn: text(cluster.role_arn()),
            vpc_id: text(network.vpc_id()),
            subnets: network.subnet_ids().to_vec(),
            security_groups: network.security_group_ids().to_vec(),
            ip_family: services
                .and_then(|services| services.ip_family())
                .map_or("ipv4", sdk::IpFamily::as_str)
                .to_owned(),
            service_cidr: service_cidr.map(str::to_owned),
            // A cluster from before there were private endpoints may report neither.
            public_access: network.endpoint_public_access || !network.endpoint_private_access,
            private_access: network.endpoint_private_access,
            public_access_cidrs: Cluster::restricting(network.public_access_cidrs().to_vec()),
            log_types: enabled
                .flat_map(sdk::LogSetup::types)
                .map(ToString::to_string)
                .collect(),
            authentication_mode: mode
                .map_or("CONFIG_MAP", sdk::AuthenticationMode::as_str)
                .to_owned(),
            upgrade_policy: support
                .map_or("EXTENDED", sdk::SupportType::as_str)
                .to_owned(),
            // It does not hold a cluster that has failed or is already going.
            deletion_protection: cluster.deletion_protection == Some(true)
                && !matches!(
                    cluster.status(),
                    Some(ClusterStatus::Failed | ClusterStatus::Deleting)
                ),
            zonal_shift: cluster.zonal_shift_config().and_then(|shift| shift.enabled),
            tier: tier_of(cluster),
            key_arn: key_arn_of(cluster),
            primary_group_tags: eksup_model::Tags::new(),
            auto_mode: auto_mode::auto_mode_of(cluster),
            bootstraps_addons: false,
            force_upgrade: false,
            deadline: Cluster::delete_deadline(&tags),
            tags,
        },
    }
}

pub(crate) fn tier_of(cluster: &sdk::Cluster) -> Option<String> {
    Some(
        cluster
            .control_plane_scaling_config()?
            .tier()?
            .as_str()
            .to_owned(),
    )
}

fn status_of(cluster: &sdk::Cluster) -> Status {
    match cluster.status() {
        Some(ClusterStatus::Active) => Status::Ready,
        Some(ClusterStatus::Deleting) => Status::Deleting,
        Some(ClusterStatus::Updating) => Status::Busy("an update of the control plane".to_owned()),
        Some(ClusterStatus::Failed) => {
            let issues = cluster.health().map_or(&[][..], sdk::ClusterHealth::issues);
            let causes = issues.iter().filter_map(sdk::ClusterIssue::message);
            let parts: Vec<_> = ["EKS could not make the control plane"]
                .into_iter()
                .chain(causes)
                .collect();
            Status::Failed(parts.join(": "))
        }
        _ => Status::Busy("the control plane".to_owned()),
    }
}
