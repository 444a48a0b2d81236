//! The control plane, its add-ons and its Pod Identity associations.

use aws_sdk_eks::types::{self as sdk, AuthenticationMode, IpFamily};
use eksup_engine::Result;
use eksup_model::audit::{ExistingKey, KeyUse};
use eksup_model::diagnosis::observations::{Addon, Association, Cluster};

use super::patiently;
use crate::Aws;
use crate::eks::{auto_mode_of, key_arn_of};
use crate::fan_out::read_each;
use crate::values::{text, word};

impl Aws {
    /// Any cluster of the region, whoever made it.
    pub async fn observe_cluster(&self, name: &str) -> Result<Option<Cluster>> {
        let Some(found) = patiently(self, || self.describe_cluster(name)).await? else {
            return Ok(None);
        };
        let mut cluster = cluster(&found, self.region());
        if let Some(arn) = key_arn_of(&found) {
            let purpose = KeyUse::Secrets;
            let key = ExistingKey { arn, purpose };
            cluster.key_trouble = patiently(self, || self.key_alert(&key)).await.transpose();
        }
        Ok(Some(cluster))
    }
}

fn cluster(found: &sdk::Cluster, region: &str) -> Cluster {
    let network = found.resources_vpc_config().cloned();
    let network = network.unwrap_or_else(|| sdk::VpcConfigResponse::builder().build());
    let mode = found
        .access_config()
        .and_then(|access| access.authentication_mode());
    let mode = mode.unwrap_or(&AuthenticationMode::ConfigMap);
    let issuer = found
        .identity()
        .and_then(|identity| identity.oidc()?.issuer());
    let family = found
        .kubernetes_network_config()
        .and_then(|config| config.ip_family());
    let is_auto = auto_mode_of(found).is_enabled;
    let is_hybrid = found
        .remote_network_config()
        .is_some_and(|remote| !remote.remote_node_networks().is_empty());
    Cluster {
        name: text(found.name()),
        region: region.to_owned(),
        status: word(found.status()),
        issues: issues!(found),
        vpc: text(network.vpc_id()),
        subnets: network.subnet_ids().to_vec(),
        own_group: network.cluster_security_group_id.clone(),
        further_groups: network.security_group_ids().to_vec(),
        endpoint: found.endpoint.clone(),
        has_private_endpoint: network.endpoint_private_access,
        public_cidrs: network
            .public_access_cidrs()
            .iter()
            .filter_map(|cidr| cidr.parse().ok())
            .collect(),
        reads_access_entries: *mode != AuthenticationMode::ConfigMap,
        reads_aws_auth: *mode != AuthenticationMode::Api,
        is_ipv6: family == Some(&IpFamily::Ipv6),
        auto_mode_role: found.role_arn.clone().filter(|_| is_auto),
        has_other_compute: is_auto || is_hybrid,
        oidc_issuer: issuer.map(|issuer| issuer.trim_start_matches("https://").to_owned()),
        key_trouble: None,
    }
}

pub(super) async fn addons(aws: &Aws, cluster: &str) -> Result<Vec<Addon>> {
    let names = aws.addon_names(cluster).await?;
    let describe = |name: String| async move {
        Ok(aws.addon(cluster, &name).await?.map(|addon| Addon {
            name,
            status: word(addon.status()),
            issues: issues!(addon),
            role: addon
                .service_account_role_arn
                .clone()
                .filter(|arn| !arn.is_empty()),
        }))
    };
    read_each(names.into_iter().map(describe).collect()).await
}

/// Those of the service accounts `wanted`, each a namespace and a name.
pub(super) async fn associations(
    aws: &Aws,
    cluster: &str,
    wanted: &[(&str, &str)],
) -> Result<Vec<Association>> {
    let mut listed = aws.association_summaries(cluster, None).await?;
    listed.retain(|one| {
        let account = one.namespace().zip(one.service_account());
        account.is_some_and(|account| wanted.contains(&account))
    });
    let all = aws.associations(cluster, &listed).await?;
    let each = all.iter().map(|found| Association {
        namespace: text(found.namespace()),
        service_account: text(found.service_account()),
        role: text(found.role_arn()),
        is_chained: found.target_role_arn().is_some_and(|arn| !arn.is_empty()),
    });
    Ok(each.collect())
}
