//! Finding every environment in a region, with or without a record.

use std::collections::{BTreeMap, BTreeSet};

use eksup_aws::{Account, StoredRecord};
use eksup_model::cost::{Cost, Meter, Usage};
use eksup_model::stack::Finding;

use super::context::Context;
use super::regions::{Regions, is_on_selected_host, is_selected};
use super::{previews, prices};
use crate::base::error::{Result, about, finding_of};
use crate::base::flags::RegionOptions;
use crate::report::environments::{Entry, Listing};
use crate::report::shapes;

pub async fn read(context: &Context, options: RegionOptions) -> Result<Listing> {
    let regions = Regions::select(context, options).await?;
    let (environments, errors) = regions.each(|one| read_region(context, one)).await;
    Ok(Listing {
        environments,
        errors,
        scope: regions.to_string(),
    })
}

/// Their tags name only the cluster and the group, so the records say whose they are.
async fn add_load_balancers_on_existing<'a>(
    account: &Account,
    records: impl Iterator<Item = (&'a String, &'a StoredRecord)>,
    usage: &mut BTreeMap<String, Usage>,
) -> eksup_engine::Result<()> {
    let users = records.filter_map(|(name, stored)| Some((name, stored.record().ok()??.existing?)));
    let users: Vec<_> = users
        .filter(|(_, cluster)| !cluster.groups.is_empty())
        .collect();
    if users.is_empty() {
        return Ok(());
    }
    for found in account.application_load_balancers().await? {
        if let Some((name, _)) =
            (users.iter()).find(|(_, cluster)| cluster.built_for_apps(&found.tags))
        {
            let own = usage.entry((*name).clone()).or_default();
            own.add(Meter::LoadBalancer, 1);
            if found.is_internet_facing() {
                own.add(Meter::PublicAddress, found.subnets.len() as u64);
            }
        }
    }
    Ok(())
}

/// Whatever could be read, beside an error for whatever could not.
async fn read_region(context: &Context, account: &Account) -> (Vec<Entry>, Vec<Finding>) {
    let region = account.region();
    let (records, clusters, tagged, with_roles) = tokio::join!(
        account.stored_records(),
        account.clusters(),
        account.tagged_environments(),
        account.roles_by_environment()
    );
    let faults = [
        records.as_ref().err(),
        clusters.as_ref().err(),
        tagged.as_ref().err(),
        with_roles.as_ref().err(),
    ];
    let mut errors: Vec<_> = faults
        .into_iter()
        .flatten()
        .map(|fault| about(region, finding_of(fault)))
        .collect();
    errors.dedup();

    let owned = (clusters.iter().flatten())
        .filter_map(|(name, one)| Some((one.environment.as_ref()?, (name, one))));
    let owned: BTreeMap<_, _> = owned.collect();
    let mut names: BTreeSet<String> = tagged.unwrap_or_default();
    let all_stored = || records.iter().flatten();
    names.extend(
        (all_stored().filter(|(_, stored)| stored.is_in_use())).map(|(name, _)| name.clone()),
    );
    names.extend(owned.keys().copied().cloned());
    for (name, roles) in with_roles.unwrap_or_default() {
        if !names.contains(&name) && account.may_own_roles(&roles).await {
            names.insert(name);
        }
    }
    // A cluster that admits only some addresses could keep the listing waiting for a timeout.
    let open = owned.iter().filter(|(_, (_, cluster))| cluster.is_open);
    let noted: Vec<_> =
        (all_stored().flat_map(|(_, stored)| stored.unjudged_volumes.clone())).collect();
    let (found, existing) = tokio::join!(
        previews::on_hosts(account, open.map(|(host, (cluster, _))| (*host, *cluster))),
        account.existing_volumes(&noted)
    );
    let existing = existing.unwrap_or_else(|fault| {
        errors.push(about(region, finding_of(&fault)));
        noted
    });
    let kept_volumes = |stored: &StoredRecord| -> Vec<String> {
        let noted = stored.unjudged_volumes.iter();
        noted.filter(|id| existing.contains(id)).cloned().collect()
    };
    let mut lost_hosts = BTreeMap::new();
    for (host, previews) in found {
        let lost = previews
            .into_iter()
            .flatten()
            .filter(|name| !names.contains(name));
        lost_hosts.extend(lost.map(|name| (name, host.clone())));
    }
    names.extend(lost_hosts.keys().cloned());
    let standing = names.clone();
    let with_volumes = all_stored().filter(|(_, stored)| !kept_volumes(stored).is_empty());
    names.extend(with_volumes.map(|(name, _)| name.clone()));
    names.retain(|name| is_selected(context, name));

    let usage = match &clusters {
        Ok(clusters) if !names.is_empty() => {
            let read = async {
                let mut usage = account.usage(clusters).await?;
                add_load_balancers_on_existing(account, all_stored(), &mut usage).await?;
                eksup_engine::Result::Ok(usage)
            };
            let read = Box::pin(read).await;
            read.map_err(|fault| errors.push(about(region, finding_of(&fault))))
                .ok()
        }
        _ => None,
    };
    let used = names.iter().filter_map(|name| usage.as_ref()?.get(name));
    let prices = prices::look_up(account, used.flat_map(Usage::meters)).await;

    let none = (StoredRecord::default(), Usage::default());
    let entries = names.into_iter().map(|name| {
        let stored = records
            .as_ref()
            .ok()
            .map(|records| records.get(&name).unwrap_or(&none.0));
        let (state, record) = match stored.map(StoredRecord::record) {
            _ if !standing.contains(&name) => ("deleted", None),
            Some(Ok(record)) => {
                let of_host = |host| records.as_ref().ok()?.get(host)?.record().ok()??.sleep;
                let sleep = record.as_ref().and_then(|record| match &record.host {
                    Some(host) => of_host(host.as_str()),
                    None => record.sleep.clone(),
                });
                (shapes::state(record.as_ref(), sleep.as_ref()), record)
            }
            Some(Err(fault)) => {
                errors.push(about(format!("{name} in {region}"), finding_of(&fault)));
                ("unknown", None)
            }
            None => ("unknown", None),
        };
        let host = record.as_ref().and_then(|record| record.host.clone());
        let host = host.or_else(|| lost_hosts.remove(&name));
        let existing_cluster = record
            .as_ref()
            .and_then(|record| Some(record.existing.as_ref()?.name.clone()));
        let cluster = match &existing_cluster {
            Some(existing) => clusters.as_ref().ok().and_then(|all| all.get(existing)),
            None => owned
                .get(host.as_ref().unwrap_or(&name))
                .map(|(_, one)| *one),
        };
        let own_name = owned.get(&name).map(|(own, _)| own.as_str());
        let own_name = own_name.or(record.as_ref().and_then(|one| one.cluster.as_deref()));
        let env = account
            .environment(&name)
            .with_cluster(own_name)
            .env()
            .clone();
        let lease = stored.and_then(StoredRecord::live_lease);
        Entry {
            env,
            state,
            cluster_version: cluster.and_then(|cluster| cluster.version.clone()),
            created_at: record
                .as_ref()
                .map(|record| record.created_at)
                .or_else(|| cluster?.created_at),
            expires_at: record.as_ref().and_then(|record| record.expires_at),
            protect: record.as_ref().is_some_and(|record| record.protect),
            project: record.and_then(|record| record.project),
            host,
            existing_cluster,
            locked_by: lease.map(|lease| lease.holder.clone()),
            cost: usage
                .as_ref()
                .map(|usage| Cost::of(usage.get(&name).unwrap_or(&none.1), None, &prices)),
            kept_volumes: stored.map(kept_volumes).unwrap_or_default(),
        }
    });
    let entries = entries
        .filter(|one| is_on_selected_host(context, one.host.as_deref()))
        .collect();
    (entries, errors)
}
