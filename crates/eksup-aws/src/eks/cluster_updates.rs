//! Changing a cluster. EKS takes one kind of change in a call, and runs one update at a time.

use aws_sdk_eks::types::{
    ControlPlaneScalingConfig, EncryptionConfig, LogSetup, LogType, Logging, Provider, Update,
    UpdateAccessConfigRequest, UpgradePolicyRequest, VpcConfigRequest, ZonalShiftConfigRequest,
};
use eksup_config::KubernetesVersion;
use eksup_engine::{Changes, Class, Fault, FieldChange, Live, Result, Step};
use eksup_model::kinds::eks::Cluster;

use super::{IN_USE, UpdateTarget};
use crate::Aws;
use crate::error::OrFault;

/// How EKS words a change that an earlier attempt has made, or an input that it cannot see yet.
pub(super) const STALE_VIEW: &[&str] = &[
    "already at the desired configuration",
    "No changes needed",
    "Unsupported authentication mode update",
    "does not exist",
    "Access denied to KMS key",
];

impl Aws {
    /// Applies the tags and one other kind of change.
    pub(super) async fn update_cluster(
        &self,
        live: &Live<Cluster>,
        wanted: &Cluster,
        changes: &[FieldChange],
        step: &Step,
    ) -> Result<()> {
        self.retag_eks(&live.output.arn, changes).await?;
        let group_tags = changes.iter().filter_map(|change| {
            let path = format!("tags.{}", change.key_in("primarySecurityGroupTags")?);
            Some(FieldChange {
                path,
                ..change.clone()
            })
        });
        self.retag_ec2(&live.output.primary_group, &group_tags.collect::<Vec<_>>())
            .await?;

        let started = self
            .start_cluster_update(&live.spec, wanted, changes)
            .await
            .blocked_on(IN_USE);
        match started.class_on_text(Class::Lagging, "InvalidParameterException", STALE_VIEW)? {
            Some((update, what)) => {
                self.await_update(update, UpdateTarget::Cluster, &what, step)
                    .await
            }
            None => Ok(()),
        }
    }

    async fn start_cluster_update(
        &self,
        live: &Cluster,
        wanted: &Cluster,
        changes: &[FieldChange],
    ) -> Result<Option<(Option<Update>, String)>> {
        let request = self.eks().update_cluster_config().name(&live.name);
        let network = VpcConfigRequest::builder();
        let (request, what) = if changes.touch("deletionProtection") {
            (
                request.deletion_protection(wanted.deletion_protection),
                "deletion protection",
            )
        } else if changes.touch("upgradePolicy") && !changes.touch("version") {
            // A version in extended support cannot take the standard policy, so it moves first.
            (
                request.upgrade_policy(upgrade_policy(wanted)),
                "the upgrade policy",
            )
        } else if changes.touch("logTypes") {
            (request.logging(logging(wanted)), "logging")
        } else if changes.touch("zonalShift") {
            (
                request.zonal_shift_config(zonal_shift(wanted)),
                "zonal shift",
            )
        } else if changes.touch("tier") {
            (
                request.control_plane_scaling_config(tier(wanted)),
                "the control plane's tier",
            )
        } else if changes.touch("subnets") {
            let network = network.set_subnet_ids(Some(wanted.subnets.clone()));
            (request.resources_vpc_config(network.build()), "the subnets")
        } else if changes.touch("securityGroups") {
            let network = network.set_security_group_ids(Some(wanted.security_groups.clone()));
            (
                request.resources_vpc_config(network.build()),
                "the security groups",
            )
        } else if changes.touch("endpoint") {
            let network = network
                .endpoint_public_access(wanted.public_access)
                .endpoint_private_access(wanted.private_access)
                .set_public_access_cidrs(public_access_cidrs(wanted));
            (
                request.resources_vpc_config(network.build()),
                "the endpoint",
            )
        } else if changes.touch("authenticationMode") {
            let modes = Cluster::AUTHENTICATION_MODES.into_iter();
            let next = modes
                .skip_while(|mode| *mode != live.authentication_mode)
                .nth(1);
            let access =
                UpdateAccessConfigRequest::builder().set_authentication_mode(next.map(Into::into));
            (
                request.access_config(access.build()),
                "the authentication mode",
            )
        } else if changes.touch("encryptionKey") {
            let request = self
                .eks()
                .associate_encryption_config()
                .cluster_name(&live.name);
            let started = request
                .set_encryption_config(encryption(wanted))
                .send()
                .await
                .or_fault()?;
            return Ok(Some((
                started.update,
                "the encryption of Secrets".to_owned(),
            )));
        } else if changes.touch("version") {
            return self.start_upgrade(live, wanted).await.map(Some);
        } else {
            return Ok(None);
        };
        let started = request.send().await.or_fault()?;
        Ok(Some((started.update, format!("the update of {what}"))))
    }

    async fn start_upgrade(
        &self,
        live: &Cluster,
        wanted: &Cluster,
    ) -> Result<(Option<Update>, String)> {
        let version = &wanted.version;
        let minor = |text: &str| {
            text.parse::<KubernetesVersion>()
                .ok()
                .map(|version| version.minor)
        };
        // The same call with the previous minor would roll the cluster back.
        if minor(&live.version).map(|live| live + 1) != minor(version) {
            return Err(Fault::fatal(format!(
                "the cluster is at {}, and cannot move to {version}",
                live.version
            ))
            .with_hint("its version changed since the plan; run `eksup plan` again"));
        }
        let request = self
            .eks()
            .update_cluster_version()
            .name(&live.name)
            .version(version)
            .set_force(wanted.force_upgrade.then_some(true));
        Ok((
            request.send().await.or_fault()?.update,
            format!("the upgrade to {version}"),
        ))
    }
}

/// Left out, the ranges would stay as they are, so "everyone" is spelt out.
pub(super) fn public_access_cidrs(cluster: &Cluster) -> Option<Vec<String>> {
    let mut ranges = cluster.public_access_cidrs.clone();
    if ranges.is_empty() {
        ranges.push("0.0.0.0/0".to_owned());
        ranges.extend((cluster.ip_family == "ipv6").then(|| "::/0".to_owned()));
    }
    cluster.public_access.then_some(ranges)
}

/// A type that is not named stays as it is, so the unwanted ones are turned off by name.
pub(super) fn logging(cluster: &Cluster) -> Logging {
    let setup = |enabled| {
        let types = LogType::values()
            .iter()
            .filter(|name| cluster.log_types.iter().any(|wanted| wanted == *name) == enabled);
        let types: Vec<_> = types.map(|name| LogType::from(*name)).collect();
        (!types.is_empty()).then(|| {
            LogSetup::builder()
                .enabled(enabled)
                .set_types(Some(types))
                .build()
        })
    };
    let setups = [true, false].into_iter().filter_map(setup).collect();
    Logging::builder().set_cluster_logging(Some(setups)).build()
}

pub(super) fn zonal_shift(cluster: &Cluster) -> ZonalShiftConfigRequest {
    let enabled = cluster.zonal_shift.unwrap_or_default();
    ZonalShiftConfigRequest::builder().enabled(enabled).build()
}

pub(super) fn tier(cluster: &Cluster) -> ControlPlaneScalingConfig {
    let tier = cluster.tier.as_deref().unwrap_or(Cluster::STANDARD_TIER);
    ControlPlaneScalingConfig::builder()
        .tier(tier.into())
        .build()
}

pub(super) fn upgrade_policy(cluster: &Cluster) -> UpgradePolicyRequest {
    UpgradePolicyRequest::builder()
        .support_type(cluster.upgrade_policy.as_str().into())
        .build()
}

#[expect(deprecated, reason = "EKS still demands `resources`")]
pub(super) fn encryption(cluster: &Cluster) -> Option<Vec<EncryptionConfig>> {
    let key = Provider::builder()
        .key_arn(cluster.key_arn.as_ref()?)
        .build();
    Some(vec![
        EncryptionConfig::builder()
            .resources("secrets")
            .provider(key)
            .build(),
    ])
}
