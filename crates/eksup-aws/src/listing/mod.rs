//! All of a region's environments at once, in a fixed number of calls.

mod usage;

use std::collections::{BTreeMap, BTreeSet};

use eksup_engine::Result;
use eksup_model::facts::ownership::environment_of_cluster;
use eksup_model::tags::{ADDRESS, ENVIRONMENT};
use jiff::Timestamp;

use crate::Account;
use crate::ec2::filter;
use crate::eks::tags_of;
use crate::error::OrFault;
use crate::values::{text, to_the_second};

/// EC2 keeps listing the tags of these for an hour after they are deleted.
pub(crate) const LINGERING: [&str; 7] = [
    "fleet",
    "instance",
    "natgateway",
    "network-interface",
    "spot-instances-request",
    "volume",
    "vpc-endpoint",
];

/// One of the region's clusters, whoever made it.
#[derive(Clone, Debug)]
pub struct ClusterSighting {
    /// The one that owns it.
    pub environment: Option<String>,
    /// Its API can be reached from anywhere.
    pub is_open: bool,
    pub version: Option<String>,
    pub tier: Option<String>,
    pub created_at: Option<Timestamp>,
}

impl Account {
    /// The regions that the account has enabled.
    pub async fn regions(&self) -> Result<BTreeSet<String>> {
        let read = || async { self.ec2().describe_regions().send().await.or_fault() };
        let regions = self.pace().retry(read).await?.regions.unwrap_or_default();
        Ok(regions
            .into_iter()
            .filter_map(|region| region.region_name)
            .collect())
    }

    pub async fn clusters(&self) -> Result<BTreeMap<String, ClusterSighting>> {
        let found = self.pace().retry(|| self.every_cluster()).await?;
        let each = found.into_iter().map(|cluster| {
            let name = text(cluster.name());
            let sighting = ClusterSighting {
                environment: environment_of_cluster(&name, &tags_of(cluster.tags()))
                    .map(str::to_owned),
                is_open: cluster.resources_vpc_config().is_some_and(|network| {
                    let mut ranges = network.public_access_cidrs().iter();
                    network.endpoint_public_access && ranges.any(|range| range.ends_with("/0"))
                }),
                created_at: cluster.created_at().and_then(to_the_second),
                tier: crate::eks::tier_of(&cluster),
                version: cluster.version,
            };
            (name, sighting)
        });
        Ok(each.collect())
    }

    /// The environments that EC2 resources are tagged with.
    pub async fn tagged_environments(&self) -> Result<BTreeSet<String>> {
        let read = || async {
            let request = self
                .ec2()
                .describe_tags()
                .filters(filter("key", [ENVIRONMENT, ADDRESS]));
            all!(request).await
        };
        let mut tags = self.pace().retry(read).await?;
        let addressed: BTreeSet<_> = (tags.extract_if(.., |tag| tag.key() == Some(ADDRESS)))
            .map(|tag| tag.resource_id)
            .collect();
        // Karpenter goes on tagging its templates after their environment is forgotten.
        tags.retain(|tag| {
            addressed.contains(&tag.resource_id) || !text(tag.resource_id()).starts_with("lt-")
        });
        tags.retain(|tag| {
            tag.resource_type()
                .is_some_and(|kind| !LINGERING.contains(&kind.as_str()))
        });
        Ok(tags.into_iter().filter_map(|tag| tag.value).collect())
    }

    /// The names of the roles under each environment's default path.
    pub async fn roles_by_environment(&self) -> Result<BTreeMap<String, Vec<String>>> {
        let prefix = format!("/eksup/{}/", self.region());
        let mut all = BTreeMap::<_, Vec<_>>::new();
        for role in self.pace().retry(|| self.roles_under(&prefix)).await? {
            let rest = role.path.strip_prefix(&prefix);
            if let Some((name, _)) = rest.and_then(|rest| rest.split_once('/')) {
                all.entry(name.to_owned()).or_default().push(role.role_name);
            }
        }
        Ok(all)
    }

    /// Whether any of them has our tag, or cannot be read. A forgotten role keeps only its path.
    pub async fn may_own_roles(&self, names: &[String]) -> bool {
        for name in names {
            let read = self.pace().retry(|| self.get_role(name)).await;
            let is_tagged = |role: aws_sdk_iam::types::Role| {
                role.tags().iter().any(|tag| tag.key == ENVIRONMENT)
            };
            if read.map_or(true, |role| role.is_some_and(is_tagged)) {
                return true;
            }
        }
        false
    }
}
