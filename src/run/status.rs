//! Reading an environment's health.

use std::collections::BTreeMap;

use eksup_engine::{Address, Class, Kind};
use eksup_model::kinds::dns::DnsRecord;
use eksup_model::kinds::eks::Cluster;
use eksup_model::serving::Route;
use eksup_model::sleep::Sleep;

use super::context::Context;
use super::probes::serving;
use super::sleep::host;
use super::target::Target;
use crate::base::error::{Result, unchecked};
use crate::report::status::Health;

pub async fn read(context: &Context) -> Result<Health> {
    let target = Target::find(context).await?;
    let (inventory, unread) = target.inventory().await?;
    let (aws, kube) = (&target.session.aws, &target.session.kube);
    let mut problems: BTreeMap<_, _> = (inventory.resources())
        .filter_map(|one| Some((one.address.clone(), one.status.problem()?.to_owned())))
        .collect();
    problems.extend(DnsRecord::astray(&inventory));
    let sleep = Box::pin(host::sleep_of(&target.session, target.record.as_ref())).await?;
    problems.retain(|address, _| sleep.is_none() || !Sleep::affects(address));
    let mut is_known = unread.is_empty();
    let mut warn = |subject, fault| {
        context.view.warn(&unchecked(subject, &fault));
        is_known = false;
    };
    // An app's Ingress is ready when the app serves.
    if sleep.is_none() && !Route::all(&inventory).is_empty() {
        let read = || async { serving::judge(aws, &kube.apps().await?.0, false).await };
        match aws.pace().retry(read).await {
            Ok(apps) => problems.extend(
                (apps.into_iter())
                    .filter_map(|app| Some((app.route.address(), app.problem?.to_string()))),
            ),
            Err(fault) if fault.class == Class::Denied => warn("whether the apps serve", fault),
            Err(fault) => return Err(fault.into()),
        }
    }
    // An existing key is no resource of ours, so its trouble is shown as the cluster's.
    let cluster = Address::new(Cluster::NAME, Cluster::KEY);
    for found in Box::pin(aws.key_alerts(&inventory)).await {
        match found {
            Ok(alert) => drop(problems.insert(cluster.clone(), alert.message)),
            Err(fault) => warn("an existing KMS key", fault),
        }
    }
    let existing = &target.session.cluster;
    let remade = || {
        format!(
            "the cluster {} has been deleted and made again since the last `up`",
            existing.name
        )
    };
    let trouble = (existing.absence(aws.env())).or_else(|| existing.is_remade().then(remade));
    problems.extend(trouble.map(|problem| (Address::new(Cluster::NAME, &existing.name), problem)));
    Ok(Health {
        cluster: existing.clone(),
        environment: aws.env().clone(),
        record: target.record,
        sleep,
        locked_by: target.stored.live_lease().map(|lease| lease.holder.clone()),
        inventory,
        unread,
        problems,
        is_known,
    })
}
