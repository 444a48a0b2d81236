//! All of a region's environments at once, in a fixed number of calls.

mod usage;

use std::collections::{BTreeMap, BTreeSet};

use eksup_engine::Result;
use eksup_model::facts::ownership::environment_of_cluster;
use eksup_model::tags::ENVIRONMENT;
use jiff::Timestamp;

use crate::Account;
use crate::ec2::filter;
use crate::eks::tags_of;
use crate::error::OrFault;
use crate::values::{text, to_the_second};

/// EC2 keeps listing the tags of these for an hour after they are deleted.
const LINGERING: [&str; 6] = [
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
                .filters(filter("key", [ENVIRONMENT]));
            all!(request).await
        };
        let mut tags = self.pace().retry(read).await?;
        tags.retain(|tag| {
            tag.resource_type()
                .is_some_and(|kind| !LINGERING.contains(&kind.as_str()))
        });
        Ok(tags.into_iter().filter_map(|tag| tag.value).collect())
    }

    /// The environments that have a role under their default path.
    pub async fn environments_with_roles(&self) -> Result<BTreeSet<String>> {
        let prefix = format!("/eksup/{}/", self.region());
        let roles = self.pace().retry(|| self.roles_under(&prefix)).await?;
        let names = roles
            .iter()
            .filter_map(|role| role.path.strip_prefix(&prefix)?.split_once('/'));
        Ok(names.map(|(name, _)| name.to_owned()).collect())
    }
}
