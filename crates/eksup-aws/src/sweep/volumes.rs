//! EBS volumes that were made for claims. They block nothing, and are billed until they are deleted.

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
use aws_sdk_ec2::types::{self as sdk, VolumeState};
use eksup_engine::{Live, Pass, Removal, Result, Stage, Step, Sweeper};
use eksup_model::facts::ownership::{VOLUME_CLUSTER_TAG, cluster_tag};
use eksup_model::kinds::swept::{Fate, Product, Swept, Volume};

use super::{Found, ScopeFinder, found};
use crate::ec2::{filter, give_up_after, tags_of};
use crate::error::OrFault;
use crate::values::{text, timestamp};
use crate::{Account, Aws};

/// Our nodes are gone by now, so a volume that stays attached for longer serves someone else.
const DETACHING: Duration = Duration::from_secs(2 * 60);
/// What one filter takes.
const IDS_PER_CALL: usize = 200;

/// Says which of the cluster's volumes a teardown may delete. The others are kept, and listed.
#[async_trait]
pub trait VolumeJudge: Send + Sync + 'static {
    async fn fate(&self, volume_id: &str) -> Fate;
}

pub(super) struct Volumes {
    pub finder: ScopeFinder,
    pub judge: Box<dyn VolumeJudge>,
}

#[async_trait]
impl Sweeper<Swept<Volume>> for Volumes {
    fn stage(&self) -> &'static Stage {
        Volume::stage()
    }

    /// A volume is in no VPC and bears only a cluster's name, so its age tells which cluster made it.
    async fn list(&self, pass: &Pass) -> Result<Found<Volume>> {
        let aws = &self.finder.aws;
        let (scope, born, stored) = tokio::try_join!(
            self.finder.scope(pass),
            self.finder.birth(pass),
            aws.shared_record(pass)
        )?;
        if scope.is_none() && stored.unjudged_volumes.is_empty() {
            return Ok(Vec::new());
        }
        let mut all = Vec::new();
        for (id, volume) in aws.volumes_with_cluster_tag().await? {
            let is_noted = stored.unjudged_volumes.contains(&id);
            let is_deleting = volume.state() == Some(&VolumeState::Deleting);
            let made_at = volume.create_time().and_then(timestamp);
            let is_older = born.zip(made_at).map(|(born, made_at)| made_at < born);
            let fate = match (is_older, is_noted) {
                (Some(true), true) => Fate::Earlier,
                (Some(true), false) => continue,
                (_, false) if scope.is_none() => continue,
                _ if is_deleting => Fate::Deleted,
                (None, false) => Fate::Unproven,
                // Someone has put it to use since.
                _ if scope.is_none() && !volume.attachments().is_empty() => Fate::Attached,
                _ => self.judge.fate(&id).await,
            };
            let spec = Swept::volume(summary(&volume), fate, &id, &aws.env);
            all.push(found(id.clone(), id, spec, is_deleting));
        }
        Ok(all)
    }

    async fn delete(&self, live: &Live<Swept<Volume>>, step: &Step) -> Result<Removal> {
        let request = self.finder.aws.ec2().delete_volume();
        let sent = request.volume_id(&live.id).send().await;
        sent.blocked_on(&["VolumeInUse", "IncorrectState"])
            .none_on(&["InvalidVolume.NotFound"])
            .map_err(|fault| give_up_after(DETACHING, fault, step))?;
        Ok(Removal::Started)
    }
}

impl Aws {
    async fn volumes_with_cluster_tag(&self) -> Result<BTreeMap<String, sdk::Volume>> {
        let cluster = self.cluster();
        // Which of the two tags a volume has depends on how the driver was installed.
        let named = [filter(&format!("tag:{VOLUME_CLUSTER_TAG}"), [cluster])];
        let owned = [filter(&format!("tag:{}", cluster_tag(cluster)), ["owned"])];
        let (named, owned, of_auto_mode) = tokio::try_join!(
            self.volumes(&named),
            self.volumes(&owned),
            self.auto_mode_volumes()
        )?;
        let all = named
            .into_iter()
            .chain(owned)
            .chain(of_auto_mode)
            .filter(outlives_nodes);
        Ok(all.map(|one| (text(one.volume_id()), one)).collect())
    }
}

impl Account {
    /// Those of `ids` that are still there.
    pub async fn existing_volumes(&self, ids: &[String]) -> Result<Vec<String>> {
        let mut found = Vec::new();
        for batch in ids.chunks(IDS_PER_CALL) {
            let filters = [filter("volume-id", batch)];
            found.extend(self.pace().retry(|| self.volumes(&filters)).await?);
        }
        let standing = found.into_iter().filter(outlives_nodes);
        Ok(standing.filter_map(|volume| volume.volume_id).collect())
    }
}

/// A node's own disks can bear the cluster's tag too.
fn outlives_nodes(volume: &sdk::Volume) -> bool {
    let goes_with_node = volume
        .attachments()
        .iter()
        .any(|attachment| attachment.delete_on_termination == Some(true));
    !goes_with_node && volume.state() != Some(&VolumeState::Deleted)
}

fn summary(volume: &sdk::Volume) -> String {
    let tags = tags_of(volume.tags());
    let part = |name| tags.get(&format!("kubernetes.io/created-for/pvc/{name}"));
    let size = format!("{} GiB", volume.size.unwrap_or_default());
    match part("namespace").zip(part("name")) {
        Some((namespace, name)) => format!("{size}, for the claim {namespace}/{name}"),
        None => size,
    }
}
