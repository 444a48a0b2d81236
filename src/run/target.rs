//! The environment that a command is about, for the commands that need no file.

use std::collections::BTreeMap;

use eksup_aws::{Aws, StoredRecord};
use eksup_engine::{Class, Inventory};
use eksup_model::record::Record;
use eksup_model::target_cluster::ExistingCluster;

use super::context::Context;
use super::guards::{self, not_a_preview};
use super::session::Session;
use super::{input, previews, target_cluster};
use crate::base::error::{Error, Result, unchecked};
use crate::report::document::Unread;

pub struct Target {
    pub session: Session,
    pub is_protected_by_file: bool,
    /// The file has `cluster.existing`, whatever the record says.
    pub is_existing_by_file: bool,
    pub stored: StoredRecord,
    pub record: Option<Record>,
}

/// Signs in, and applies the guards of the file if there is one. A damaged record is no error here.
pub async fn locate(context: &Context) -> Result<(Aws, eksup_config::Target, StoredRecord)> {
    let mut file = input::target(&context.flags).await?;
    let account = context
        .account(file.region.as_deref(), file.account.as_deref())
        .await?;
    let aws = account.environment(&file.name);
    let stored = aws.stored_record().await?;
    if let Ok(record) = stored.record() {
        if input::has_file(&context.flags) {
            guards::same_project(aws.env(), file.project.as_deref(), record.as_ref())?;
        }
        match (&file.host, record.map(|record| record.host)) {
            (Some(host), Some(recorded)) if recorded.as_ref() != Some(host) => {
                return Err(not_a_preview(&file.name, host, recorded.as_deref()));
            }
            (Some(host), None) if *host == file.name => {
                return Err(not_a_preview(&file.name, host, None));
            }
            // A cluster's file does not describe the preview that `--name` picks beside it.
            (None, Some(Some(_))) if context.flags.name.is_some() => file.protect = false,
            _ => {}
        }
    }
    let cluster = stored.record().ok().flatten().and_then(|one| one.cluster);
    Ok((aws.with_cluster(cluster.as_deref()), file, stored))
}

/// The host of a preview whose record is lost, if the name is not that of an environment in AWS.
/// If a cluster is tagged as that environment's, `aws` learns its name.
async fn lost_host(context: &Context, aws: &mut Aws) -> Result<Option<String>> {
    let name = &aws.env().name.clone();
    let warn = |subject: String, fault| context.view.warn(&unchecked(&subject, &fault));
    let read = tokio::try_join!(aws.clusters(), aws.tagged_environments());
    let (clusters, tagged) = match read {
        Ok(read) => read,
        Err(fault) if fault.class == Class::Denied => {
            warn(format!("whether {name} is a preview"), fault);
            return Ok(None);
        }
        Err(fault) => return Err(fault.into()),
    };
    let hosts: BTreeMap<_, _> = (clusters.into_iter())
        .filter_map(|(name, cluster)| Some((cluster.environment?, name)))
        .collect();
    if let Some(cluster) = hosts.get(name) {
        *aws = aws.clone().with_cluster(Some(cluster));
    }
    if hosts.contains_key(name) || tagged.contains(name) {
        return Ok(None);
    }
    let search = async { Ok(previews::on_hosts(aws, &hosts).await) };
    let (mut found, mut unread) = (Vec::new(), Vec::new());
    for (host, previews) in context.until_stopped(search).await? {
        match previews {
            Ok(previews) => found.extend(previews.contains(name).then(|| host.clone())),
            Err(fault) => unread.push((host, fault)),
        }
    }
    if found.len() > 1 {
        return Err(Error::hinted(
            format!(
                "{name} has no record, and is a preview on each of {}",
                found.join(", ")
            ),
            "pass --on with the one that you mean",
        ));
    }
    for (host, fault) in unread.into_iter().filter(|_| found.is_empty()) {
        warn(format!("whether {name} is a preview on {host}"), fault);
    }
    Ok(found.pop())
}

impl Target {
    /// The record says whether the environment is a preview, or else the file, or else its host.
    pub async fn find(context: &Context) -> Result<Self> {
        let (mut aws, file, stored) = locate(context).await?;
        let record = stored.record()?;
        let host = match (&record, &file.host) {
            (Some(record), _) => record.host.clone(),
            (None, Some(host)) => Some(host.clone()),
            (None, None) if file.existing.is_some() => None,
            (None, None) => Box::pin(lost_host(context, &mut aws)).await?,
        };
        let existing = match &record {
            Some(record) => record.existing.clone(),
            None => file.existing.as_deref().map(ExistingCluster::named),
        };
        let aws = Box::pin(target_cluster::resolve(aws, host.as_deref(), existing)).await?;
        Ok(Self {
            session: Session::new(aws, host),
            is_existing_by_file: file.existing.is_some(),
            is_protected_by_file: file.protect,
            stored,
            record,
        })
    }

    /// What exists, and what could not be read. Fails if there is no such environment.
    pub async fn inventory(&self) -> Result<(Inventory, Vec<Unread>)> {
        let observer = self.session.observe(self.record.as_ref(), false).await;
        let inventory = observer.inventory;
        let unread = self.session.unread(&inventory);
        if self.record.is_none() && unread.is_empty() && inventory.resources().next().is_none() {
            return Err(self.session.not_found());
        }
        Ok((inventory, unread))
    }
}
