//! Working out which cluster an environment runs on.

use eksup_aws::Aws;
use eksup_engine::unless_denied;
use eksup_model::record::Record;
use eksup_model::target_cluster::{ExistingCluster, TargetCluster};

use crate::base::error::Result;

/// `existing` is what the environment's own file or record says. A preview goes by its host's record,
/// and without that by its own, or by the clusters' tags.
pub async fn resolve(
    aws: Aws,
    host: Option<&str>,
    existing: Option<ExistingCluster>,
) -> Result<Aws> {
    let (name, existing) = match host {
        None => (aws.env().cluster_name().to_owned(), existing),
        Some(host) => match record_of(&aws.environment(host)).await? {
            Some(record) => (
                record.cluster.unwrap_or_else(|| host.to_owned()),
                record.existing,
            ),
            None if existing.is_some() => (host.to_owned(), existing),
            None => {
                let tagged = unless_denied(Box::pin(aws.cluster_of(host)).await, drop)?;
                (tagged.flatten().unwrap_or_else(|| host.to_owned()), None)
            }
        },
    };
    let target = match existing {
        Some(existing) => Box::pin(aws.look_up_existing(existing)).await?,
        None => TargetCluster::managed(&name, host.unwrap_or(&aws.env().name)),
    };
    Ok(aws.running_on(target))
}

/// `None` if it is missing, damaged or not for this caller to read.
pub async fn record_of(aws: &Aws) -> Result<Option<Record>> {
    let stored = unless_denied(Box::pin(aws.stored_record()).await, drop)?;
    Ok(stored.and_then(|stored| stored.record().ok()?))
}
