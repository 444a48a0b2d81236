//! The zones, load balancers and certificates that the apps' hosts could use.

use std::collections::{BTreeMap, BTreeSet};

use eksup_engine::Result;
use eksup_model::dns::{Zone, names};
use eksup_model::facts::dns::{DnsFacts, has_work};
use eksup_model::kinds::eks::Cluster;
use eksup_model::kinds::network::Vpc;
use eksup_model::{serving, tags};
use futures::future::{join, join_all};

use super::Query;
use crate::error::OrFault;
use crate::fan_out::read_each;
use crate::resolver::Resolver;

pub(super) async fn gather(query: &Query<'_>) -> Result<DnsFacts> {
    let (aws, config) = (query.aws, query.config);
    let hosts: BTreeSet<_> = config
        .apps
        .values()
        .filter_map(|app| app.host.as_deref())
        .collect();
    if config.dns.is_none() || hosts.is_empty() {
        return Ok(DnsFacts::default());
    }
    let (mut facts, load_balancers, shared_certificates) = tokio::try_join!(
        Box::pin(of_zones(query, &hosts)),
        Box::pin(aws.ingress_group_load_balancers()),
        Box::pin(shared_certificates(query, &hosts))
    )?;
    (facts.load_balancers, facts.shared_certificates) = (load_balancers, shared_certificates);
    Ok(facts)
}

async fn of_zones(query: &Query<'_>, hosts: &BTreeSet<&str>) -> Result<DnsFacts> {
    let aws = query.aws;
    let has_work = has_work(query.config, query.inventory);
    let all = aws.zones(query.pass).await?;
    let near = all
        .iter()
        .filter(|zone| hosts.iter().any(|host| zone.holds(host)));
    let reads = near.map(|zone| async move {
        if zone.is_private || has_work {
            aws.zone(&zone.id).await
        } else {
            Ok(Some(zone.clone()))
        }
    });
    let mut facts = DnsFacts {
        zones: read_each(reads.collect()).await?,
        ..DnsFacts::default()
    };
    if facts.zones.iter().any(|zone| zone.is_private) {
        facts.vpc = vpc(query).await?;
    }
    if has_work {
        let domains: BTreeSet<_> = hosts
            .iter()
            .flat_map(|host| names::ancestry(names::base(host)))
            .collect();
        let domains: Vec<_> = domains.into_iter().map(str::to_owned).collect();
        for zone in &facts.zones {
            let found = aws.records_at(&zone.id, &domains, query.pass).await?;
            (facts.records).insert(
                zone.id.clone(),
                found.into_iter().map(|one| one.set).collect(),
            );
        }
        ask_resolver(&mut facts).await?;
    }
    Ok(facts)
}

/// It is never asked for a host, whose absence it would remember after the record is made.
async fn ask_resolver(facts: &mut DnsFacts) -> Result<()> {
    let resolver = &Resolver::new()?;
    let public: Vec<&Zone> = facts.zones.iter().filter(|zone| !zone.is_private).collect();
    let parents = public
        .iter()
        .flat_map(|zone| names::ancestry(&zone.name).skip(1));
    let parents: BTreeSet<_> = parents.map(str::to_owned).collect();
    let delegations = public
        .iter()
        .map(|zone| async move { (zone.id.clone(), resolver.delegation(&zone.name).await) });
    let caa = parents.into_iter().map(|domain| async move {
        let values = resolver.caa(&domain).await?;
        Some((domain, values))
    });
    let (delegations, caa) = join(join_all(delegations), join_all(caa)).await;
    facts.delegations = delegations.into_iter().collect();
    // A domain that gave no answer may have records that overrule those above it.
    facts.parents_caa = caa.into_iter().collect::<Option<_>>().unwrap_or_default();
    Ok(())
}

async fn vpc(query: &Query<'_>) -> Result<Option<String>> {
    let (config, inventory) = (query.config, query.inventory);
    if config.has_own_cluster() {
        let own = || inventory.all::<Vpc>().next().map(|live| live.id);
        let of_cluster = inventory
            .get::<Cluster>(Cluster::KEY)
            .map(|live| live.spec.vpc_id);
        return Ok(config.network.vpc.clone().or_else(own).or(of_cluster));
    }
    let request = query
        .aws
        .eks()
        .describe_cluster()
        .name(&query.aws.target_or_own().name);
    let reply = Box::pin(request.send())
        .await
        .none_on(&["ResourceNotFoundException"])?;
    Ok(reply.and_then(|reply| reply.cluster?.resources_vpc_config?.vpc_id))
}

async fn shared_certificates(
    query: &Query<'_>,
    hosts: &BTreeSet<&str>,
) -> Result<BTreeMap<String, serving::Certificate>> {
    let (aws, config) = (query.aws, query.config);
    if !config.is_preview() || !config.apps.values().any(|app| app.has_managed_certificate) {
        return Ok(BTreeMap::new());
    }
    let mut common_names = BTreeSet::new();
    for wildcard in hosts.iter().map(|host| names::wildcard_over(host)) {
        common_names.extend([names::base(&wildcard), &wildcard].map(names::common_name));
    }
    let mut found = aws
        .tagged_certificates(|name| common_names.contains(name))
        .await?;
    found.retain(|(_, own)| own.get(tags::ENVIRONMENT) == config.host.as_ref());
    let reads = found
        .into_iter()
        .map(|(arn, _)| async move { Ok(aws.certificate(&arn).await?.map(|found| (arn, found))) });
    Ok(read_each(reads.collect()).await?.into_iter().collect())
}
