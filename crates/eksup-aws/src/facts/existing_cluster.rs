//! What an existing cluster offers, as far as AWS can say.

use std::collections::BTreeSet;

use eksup_engine::{Fault, Result};
use eksup_model::facts::Facts;
use eksup_model::facts::existing_cluster::ExistingFacts;
use eksup_model::facts::vpc::{RouteTable, Subnet};
use eksup_model::target_cluster::{FoundCluster, TargetCluster};

use super::{Query, network};
use crate::ec2::filter;

pub(super) async fn gather(query: &Query<'_>, target: &TargetCluster) -> Result<Facts> {
    let Some(found) = target.serving() else {
        let hint = match (
            &target.found,
            target.existing.as_ref().and_then(|one| one.created_at),
        ) {
            (Some(_), _) => {
                "wait until it is active; if it is going away, `eksup down` removes what eksup added outside it"
            }
            (None, Some(_)) => {
                "its owner seems to have deleted it; `eksup down` removes what eksup added outside it"
            }
            (None, None) => {
                "check `cluster.existing`, in which capitals count, and --region and --profile; `aws eks list-clusters` shows what there is"
            }
        };
        let message = target.absence(query.aws.env()).unwrap_or_default();
        return Err(Fault::fatal(message).with_hint(hint));
    };
    let ((host_issuer, of_identities), (subnets, route_tables)) = tokio::try_join!(
        Box::pin(identities(query, &target.name, found)),
        Box::pin(subnets(query, found))
    )?;
    let mut facts = Facts {
        host_issuer,
        ..Facts::default()
    };
    facts.cluster.version.clone_from(&found.version);
    let zones: BTreeSet<_> = subnets.iter().map(|one| one.zone.name.clone()).collect();
    facts.network.zones = zones.into_iter().collect();
    facts.existing = Some(ExistingFacts {
        name: target.name.clone(),
        found: found.clone(),
        subnets,
        route_tables,
        ..of_identities
    });
    Ok(facts)
}

/// The issuer if IAM trusts it, and what decides whether Pod Identity can be used.
async fn identities(
    query: &Query<'_>,
    name: &str,
    found: &FoundCluster,
) -> Result<(Option<String>, ExistingFacts)> {
    if query.config.service_accounts.is_empty() {
        return Ok(Default::default());
    }
    let aws = query.aws;
    let (provider, addons, profiles, associations) = tokio::try_join!(
        Box::pin(aws.get_oidc_provider(found.issuer.trim_start_matches("https://"))),
        Box::pin(aws.addon_names(name)),
        Box::pin(aws.fargate_profiles(name)),
        Box::pin(aws.association_summaries(name, None))
    )?;
    let provider =
        provider.filter(|one| one.audiences.iter().any(|name| name == "sts.amazonaws.com"));
    let selectors = profiles.iter().flat_map(|profile| profile.selectors());
    let unlabelled = selectors.filter(|one| one.labels().is_none_or(|labels| labels.is_empty()));
    let associated = (associations.iter())
        .filter_map(|one| Some(format!("{}/{}", one.namespace()?, one.service_account()?)));
    let facts = ExistingFacts {
        has_agent_addon: addons.iter().any(|name| name == "eks-pod-identity-agent"),
        associated: associated.collect(),
        fargate_namespaces: unlabelled.filter_map(|one| one.namespace.clone()).collect(),
        ..ExistingFacts::default()
    };
    Ok((provider.map(|one| one.issuer), facts))
}

async fn subnets(
    query: &Query<'_>,
    found: &FoundCluster,
) -> Result<(Vec<Subnet>, Vec<RouteTable>)> {
    // Under Auto Mode, the classes for previews are made whether or not there are apps.
    if !found.has_auto_mode && query.config.apps.values().all(|app| app.host.is_none()) {
        return Ok(Default::default());
    }
    let (aws, in_vpc) = (query.aws, [filter("vpc-id", [&found.vpc_id])]);
    let (mut subnets, tables, edge_zones) = tokio::try_join!(
        aws.subnets(&in_vpc),
        aws.route_tables(&in_vpc),
        Box::pin(network::edge_zones(aws))
    )?;
    subnets.retain(|one| !one.zone.is_edge && !edge_zones.contains(&one.zone.id));
    Ok((subnets, tables))
}
