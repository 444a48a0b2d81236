//! What EKS offers, who the file's principals are, and whether an upgrade can go ahead.

use std::collections::{BTreeMap, BTreeSet};

use aws_sdk_eks::types::{
    Category, ClusterVersionInformation, InsightStatusValue, InsightsFilter, VersionStatus,
};
use eksup_config::{Config, Principal};
use eksup_engine::{Fault, Result};
use eksup_model::adoption::has_adopted_cluster;
use eksup_model::facts::cluster::{ClusterFacts, Insight, KnownPrincipal, Readiness, Release};
use eksup_model::kinds::eks::Cluster;
use eksup_model::kinds::iam::OidcProvider;
use jiff::Timestamp;

use super::{Query, addons};
use crate::fan_out::read_each;
use crate::values::to_the_second;
use crate::{Aws, ec2, iam};

pub(super) async fn gather(query: &Query<'_>) -> Result<ClusterFacts> {
    let Query {
        aws,
        config,
        inventory,
        ..
    } = query;
    check_pgp_keys(config)?;
    let (releases, principals) = tokio::join!(releases(aws), principals(aws, config));
    // With no version in the file or in a cluster, the list is what chooses one.
    let releases =
        if config.cluster.version.is_some() || inventory.get::<Cluster>(Cluster::KEY).is_some() {
            query
                .unless_denied("the Kubernetes version's support", releases)?
                .unwrap_or_default()
        } else {
            releases?
        };
    let principals = principals?;
    let mut facts = ClusterFacts::choose_versions(config, query.options, inventory, releases);
    let live = inventory.get::<Cluster>(Cluster::KEY).map(|live| live.spec);
    let upgrading = live
        .as_ref()
        .filter(|live| !facts.upgrade_path.is_empty() && live.version != facts.version);
    let (offers, readiness) =
        tokio::try_join!(addons::offers(query, &facts), readiness(aws, upgrading))?;
    (facts.earlier_addon_versions, facts.addon_versions) = offers;
    facts.addon_schemas = addons::schemas(query, &facts).await?;
    (facts.principals, facts.readiness, facts.now) = (principals, readiness, Timestamp::now());
    if let Some(cluster) = inventory.get::<Cluster>(Cluster::KEY)
        && has_adopted_cluster(inventory)
        && (config.uses_irsa() || !config.service_accounts.is_empty())
    {
        let issuer = cluster.output.issuer.trim_start_matches("https://");
        let found = aws.get_oidc_provider(issuer).await?;
        facts.existing_oidc_provider =
            found.filter(|one| aws.key_of::<OidcProvider>(&one.tags).is_none());
    }
    if live.is_some_and(|live| live.reads_aws_auth()) {
        let entries = aws.principals_with_access(query.pass).await?;
        let has_entry = entries.iter().any(|arn| aws.is_caller(arn));
        facts.caller_without_entry = (!has_entry).then(|| aws.caller().to_owned());
    }
    Ok(facts)
}

fn check_pgp_keys(config: &Config) -> Result<()> {
    for (name, user) in &config.users {
        if let Some(Err(fault)) = user.pgp_key.as_ref().map(|key| iam::encrypt(key, "")) {
            let message = format!("users.{name}.pgpKey: {fault}");
            return Err(Fault { message, ..fault });
        }
    }
    Ok(())
}

async fn releases(aws: &Aws) -> Result<Vec<Release>> {
    let listed = aws.cluster_versions().await?;
    let release = |one: ClusterVersionInformation| {
        Some(Release {
            version: one.cluster_version()?.parse().ok()?,
            is_default: one.default_version,
            standard_ends: one.end_of_standard_support_date().and_then(to_the_second),
        })
        .filter(|_| one.version_status() != Some(&VersionStatus::Unsupported))
    };
    Ok(listed.into_iter().filter_map(release).collect())
}

async fn principals(aws: &Aws, config: &Config) -> Result<BTreeMap<String, KnownPrincipal>> {
    let access = &config.access;
    let mapped = access
        .aws_auth
        .roles
        .values()
        .chain(access.aws_auth.users.values());
    let key_holders = config
        .cluster
        .encryption
        .iter()
        .flat_map(|key| key.administrators.iter().chain(&key.users));
    let named = (access.admins.iter().chain(&access.auditors))
        .chain(access.entries.values().map(|entry| &entry.principal))
        .chain(mapped.map(|entry| &entry.principal))
        .chain(key_holders);
    let arns: BTreeSet<_> = named
        .filter_map(|principal| match principal {
            Principal::Arn(arn) => Some(arn.clone()),
            Principal::User(_) => None,
        })
        .collect();
    let resolve = |arn: String| async move {
        Ok(aws.resolve_principal(&arn).await?.map(|known| (arn, known)))
    };
    let found = read_each(arns.into_iter().map(resolve).collect()).await?;
    Ok(found.into_iter().collect())
}

async fn readiness(aws: &Aws, upgrading: Option<&Cluster>) -> Result<Readiness> {
    let Some(cluster) = upgrading else {
        return Ok(Readiness::default());
    };
    let filter = InsightsFilter::builder()
        .categories(Category::UpgradeReadiness)
        .build();
    let insights = all!(
        aws.eks()
            .list_insights()
            .cluster_name(&cluster.name)
            .filter(filter)
    )
    .await?;
    let insights = insights.into_iter().filter_map(|insight| {
        let status = insight.insight_status?;
        Some(Insight {
            is_error: match status.status? {
                InsightStatusValue::Error => true,
                InsightStatusValue::Warning => false,
                _ => return None,
            },
            name: insight.name?,
            reason: status.reason.unwrap_or_default(),
            version: insight.kubernetes_version,
        })
    });
    let subnets = aws
        .subnets(&[ec2::filter("subnet-id", &cluster.subnets)])
        .await?;
    Ok(Readiness {
        insights: insights.collect(),
        free_addresses: Some(subnets.iter().map(|subnet| subnet.free_addresses).sum()),
    })
}
