//! When the cluster began. What bears its name and is older is an earlier cluster's.

use aws_sdk_eks::types as sdk;
use eksup_engine::{Pass, Result};
use eksup_model::kinds::eks::Cluster;
use eksup_model::tags::ORIGIN;
use jiff::{SignedDuration, Timestamp};

use crate::Aws;
use crate::eks::tags_of;
use crate::values::timestamp;

/// When the environment's cluster and its record were made, as far as they still exist.
#[derive(Clone, Copy)]
pub(crate) struct Beginnings {
    pub cluster: Option<Timestamp>,
    pub record: Option<Timestamp>,
    /// Another tool made the cluster, so some of what bears its name predates the environment.
    pub is_adopted: bool,
}

impl Beginnings {
    /// Nothing that the cluster made is older. A record's time is rounded down to the second.
    pub fn of_products(self) -> Option<Timestamp> {
        let recorded = self.record.map(|at| at + SignedDuration::from_secs(1));
        self.cluster.or(recorded)
    }
}

impl Aws {
    pub(crate) async fn beginnings(&self, pass: &Pass) -> Result<Beginnings> {
        let read = async {
            let (cluster, stored) = tokio::try_join!(
                self.describe_cluster(self.cluster()),
                self.shared_record(pass)
            )?;
            let own =
                cluster.filter(|one| self.env.key_of::<Cluster>(&tags_of(one.tags())).is_some());
            let has_origin =
                |cluster: &_| tags_of(sdk::Cluster::tags(cluster)).contains_key(ORIGIN);
            Ok(Beginnings {
                is_adopted: own.as_ref().is_some_and(has_origin)
                    || stored.record()?.is_some_and(|record| record.adopted),
                cluster: own.and_then(|cluster| timestamp(cluster.created_at()?)),
                record: stored.record()?.map(|record| record.created_at),
            })
        };
        Ok(*pass.once(Box::pin(read)).await?)
    }
}
