//! What a run would cost, and what would stop it halfway, found before its first write.

use std::collections::BTreeMap;
use std::time::Duration;

use eksup_aws::{Account, Quota};
use eksup_config::Config;
use eksup_engine::{Action, Fault, Kind, Plan};
use eksup_model::cost::{Cost, Planned};
use eksup_model::kinds::network::{ElasticIp, InternetGateway, NatGateway, Vpc};
use eksup_model::stack::Finding;
use futures::future::join_all;
use jiff::Timestamp;

use super::context::Context;
use super::planning::Planning;
use super::session::Session;
use super::{launches, prices};
use crate::base::error::{Result, unchecked};
use crate::base::time::human;

/// A check is a courtesy, so it may not hold a run up.
const PATIENCE: Duration = Duration::from_secs(15);

/// Each quota, the kind that uses it, and what it counts.
const QUOTAS: [(Quota, &str, &str); 4] = [
    (Quota::Vpcs, Vpc::NAME, "VPC"),
    (
        Quota::InternetGateways,
        InternetGateway::NAME,
        "internet gateway",
    ),
    (Quota::ElasticIps, ElasticIp::NAME, "Elastic IP"),
    (Quota::NatGateways, NatGateway::NAME, "NAT gateway"),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Caller {
    /// Other credentials may apply the plan, so the life of these does not block it.
    OnlyPlans,
    Applies,
}

enum Diagnostic {
    Blocker(Finding),
    Warning(Finding),
}

/// Adds the cost to the plan, and blockers and warnings to those that it already has.
pub async fn run(
    context: &Context,
    session: &Session,
    config: &Config,
    planning: &mut Planning,
    caller: Caller,
) -> Result<()> {
    let checks = async {
        let quotas = QUOTAS.map(|(quota, kind, noun)| {
            check_quota(&session.aws, &planning.plan, quota, kind, noun)
        });
        Ok(tokio::join!(
            join_all(quotas),
            check_credentials(&session.aws, planning, caller),
            cost(&session.aws, config, planning),
            Box::pin(launches::check(&session.aws, config, planning, PATIENCE))
        ))
    };
    let (quotas, credentials, cost, launches) = context.until_stopped(checks).await?;
    planning.document.cost = Some(cost);
    planning.document.blockers.extend(launches.blockers);
    planning.document.warnings.extend(launches.warnings);
    for diagnostic in quotas.into_iter().flatten().chain(credentials) {
        match diagnostic {
            Diagnostic::Blocker(finding) => planning.document.blockers.push(finding),
            Diagnostic::Warning(finding) => planning.document.warnings.push(finding),
        }
    }
    Ok(())
}

async fn cost(account: &Account, config: &Config, planning: &Planning) -> Cost {
    let planned = Planned {
        config,
        facts: &planning.facts,
        inventory: &planning.inventory,
        graph: &planning.blueprint.graph,
        plan: &planning.plan,
        is_asleep: planning.sleep.is_some(),
    };
    let (before, after) = (planned.before(), planned.after());
    let prices = prices::look_up(account, before.meters().chain(after.meters())).await;
    Cost::of(&after, Some(&before), &prices)
}

async fn check_quota(
    account: &Account,
    plan: &Plan,
    quota: Quota,
    kind: &str,
    noun: &str,
) -> Vec<Diagnostic> {
    let needs = needs(plan, quota, kind, account.region());
    if needs.is_empty() {
        return Vec::new();
    }
    let reads = async { tokio::try_join!(account.quota_limit(quota), account.quota_use(quota)) };
    let read = tokio::time::timeout(PATIENCE, reads)
        .await
        .unwrap_or_else(|_| Err(Fault::fatal("AWS did not answer")));
    let (limit, used) = match read {
        Ok(read) => read,
        Err(fault) => {
            let subject = format!("the {noun} quota ({} by default)", Quota::DEFAULT);
            return vec![Diagnostic::Warning(unchecked(&subject, &fault))];
        }
    };
    let exceeded = needs.into_iter().filter_map(|(place, needed)| {
        let used = used.get(place).copied().unwrap_or_default();
        let message = format!("the {noun} quota in {place} is {limit}: {used} in use, and this plan needs {needed} more");
        (used + needed > limit).then(|| Diagnostic::Blocker(Finding::new(message, remedy(quota, needed))))
    });
    exceeded.collect()
}

/// By region or zone. Deletions come last in a run, so they make no room.
fn needs<'a>(
    plan: &'a Plan,
    quota: Quota,
    kind: &str,
    region: &'a str,
) -> BTreeMap<&'a str, usize> {
    let mut needs = BTreeMap::new();
    for change in plan
        .changes
        .iter()
        .filter(|change| change.address.kind() == kind && change.action == Action::Create)
    {
        let place = if quota == Quota::NatGateways {
            change.address.key()
        } else {
            region
        };
        *needs.entry(place).or_default() += 1;
    }
    needs
}

fn remedy(quota: Quota, needed: usize) -> String {
    let fewer = match quota {
        Quota::ElasticIps if needed > 1 => {
            "set `nat: single` under `network`, which needs one address"
        }
        _ => "share a cluster with `host:`",
    };
    let (service, code) = quota.codes();
    format!(
        "{fewer}; or free some (`eksup list`, `eksup gc`); or raise {code} of {service} in Service Quotas"
    )
}

async fn check_credentials(
    account: &Account,
    planning: &Planning,
    caller: Caller,
) -> Option<Diagnostic> {
    // An upgrade runs the same steps once for each minor.
    let rounds = u32::try_from(planning.facts.cluster.upgrade_path.len())
        .ok()?
        .max(1);
    let usual = planning.plan.usual_duration(&planning.blueprint.graph) * rounds;
    let expiry = account.connection().final_expiry().await?;
    // These credentials have just worked, so a time in the past was left over from others.
    let left = Duration::try_from(expiry.duration_since(Timestamp::now())).ok()?;
    let finding = Finding::new(
        format!(
            "these credentials expire in {} and cannot be renewed; this plan usually takes {}",
            human(left),
            human(usual)
        ),
        if account.connection().uses_mfa() {
            "raise `duration_seconds` in the profile, and the role's maximum session duration"
        } else {
            "export fresh ones, or pass --profile, whose credentials are renewed as needed"
        },
    );
    match caller {
        Caller::Applies if left < usual => Some(Diagnostic::Blocker(finding)),
        _ => (left < usual * 2).then_some(Diagnostic::Warning(finding)),
    }
}
