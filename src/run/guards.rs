//! What stops a run before its first write.

use eksup_config::Config;
use eksup_engine::{Address, Cause, Inventory, Kind, Plan, Risk, unless_denied};
use eksup_model::Environment;
use eksup_model::facts::cluster::Insight;
use eksup_model::kinds::eks::Cluster;
use eksup_model::kinds::iam::Role;
use eksup_model::kinds::kube::Object;
use eksup_model::record::Record;
use eksup_model::serving;
use eksup_model::stack::Finding;
use eksup_model::target_cluster::TargetCluster;

use super::planning::Planning;
use super::session::Session;
use crate::base::error::{Error, Result};

pub fn same_project(
    env: &Environment,
    project: Option<&str>,
    record: Option<&Record>,
) -> Result<()> {
    match record.and_then(|record| record.project.as_deref()) {
        Some(owner) if Some(owner) != project => Err(Error::hinted(
            format!(
                "the environment {} belongs to the project {owner}, and this file does not",
                env.name
            ),
            format!(
                "choose another name, or set `project: {owner}` if it is this file's environment"
            ),
        )),
        _ => Ok(()),
    }
}

pub fn not_half_forgotten(env: &Environment, record: Option<&Record>) -> Result<()> {
    let begun = record.and_then(|record| record.forgetting.as_ref());
    Error::unless_empty(begun.map(|begun| begun.refusal(&env.name)))
}

pub fn same_host(config: &Config, record: Option<&Record>) -> Result<()> {
    let Some(record) = record.filter(|record| record.host != config.host) else {
        return Ok(());
    };
    let actual = record
        .host
        .as_ref()
        .map_or("has a cluster of its own".to_owned(), |host| {
            format!("is a preview on {host}")
        });
    Err(Error::hinted(
        format!(
            "host cannot change: the environment {} {actual}",
            config.name
        ),
        "choose another name, or run `eksup down` first",
    ))
}

pub fn same_cluster(env: &Environment, record: Option<&Record>) -> Result<()> {
    let Some(record) =
        record.filter(|record| record.cluster != env.cluster && record.existing.is_none())
    else {
        return Ok(());
    };
    Err(other_cluster(
        env,
        record.cluster.as_ref().unwrap_or(&env.name),
    ))
}

/// The same by the clusters' tags, for an environment that has lost its record.
pub async fn no_other_cluster(
    session: &Session,
    config: &Config,
    inventory: &Inventory,
) -> Result<()> {
    let has_cluster = inventory.all::<Cluster>().next().is_some();
    // In an existing VPC, an environment may own nothing but what its cluster holds.
    let may_exist = config.network.vpc.is_some() || inventory.resources().next().is_some();
    if has_cluster || !config.has_own_cluster() || !may_exist {
        return Ok(());
    }
    let env = session.env();
    let found = unless_denied(session.aws.clusters().await, drop)?.unwrap_or_default();
    match (found.iter()).find(|(_, one)| one.environment.as_ref() == Some(&env.name)) {
        Some((actual, _)) if actual != env.cluster_name() => Err(other_cluster(env, actual)),
        _ => Ok(()),
    }
}

fn other_cluster(env: &Environment, actual: &str) -> Error {
    Error::hinted(
        format!(
            "cluster.name cannot change: the cluster of {} is {actual}",
            env.name
        ),
        format!("set `cluster.name: {actual}`, or choose another name for a new environment"),
    )
}

/// An environment never moves between clusters, and takes over the one that it uses only by `--adopt`.
pub fn same_existing(config: &Config, adopts: bool, record: Option<&Record>) -> Result<()> {
    let Some(record) = record.filter(|_| !config.is_preview()) else {
        return Ok(());
    };
    let name = &config.name;
    match (
        record.existing.as_ref().map(|one| &one.name),
        &config.cluster.existing,
    ) {
        (None, Some(_)) => Err(owns_its_cluster(name)),
        (Some(used), Some(wanted)) if used != wanted => Err(Error::hinted(
            format!("cluster.existing cannot change: {name} runs on the cluster {used}"),
            "choose another name for a second environment; or first run `eksup down`, or `eksup forget` to leave the apps running there",
        )),
        (Some(used), None) if !adopts || config.cluster_name() != used => Err(Error::hinted(
            format!(
                "{name} runs on the existing cluster {used}, and this file would give it one of its own"
            ),
            format!(
                "restore `cluster.existing: {used}`; or to take that cluster over, add what `eksup import --cluster {used}` prints \
                 to this file and run `eksup up --adopt`; or for a new cluster, first run `eksup down`"
            ),
        )),
        _ => Ok(()),
    }
}

/// The same without a record, where only the tags can say that the environment has a cluster.
pub fn no_own_cluster(
    env: &Environment,
    target: &TargetCluster,
    inventory: &Inventory,
) -> Result<()> {
    let mut roles = inventory.all::<Role>();
    let has_own = target.owner.as_ref() == Some(&env.name)
        || roles.any(|role| !role.key.starts_with("service-account/"));
    match target.is_existing() && has_own {
        true => Err(owns_its_cluster(&env.name)),
        false => Ok(()),
    }
}

pub fn owns_its_cluster(name: &str) -> Error {
    Error::hinted(
        format!(
            "this file has `cluster.existing`, but the environment {name} has a cluster of its own"
        ),
        "choose another name; or to keep that cluster and stop managing it, run `eksup forget`, and then `eksup up --adopt` with this file",
    )
}

/// The refusal of a preview's file. `recorded` is the host that the environment really has.
pub fn not_a_preview(name: &str, host: &str, recorded: Option<&str>) -> Error {
    let truth = recorded.map_or("is not a preview".to_owned(), |other| {
        format!("is a preview on {other}")
    });
    Error::hinted(
        format!("this is about a preview on {host}, but the environment {name} {truth}"),
        format!(
            "check --name; to act on {name} itself, leave out --on, and use its own file or none"
        ),
    )
}

/// `up` never replaces a sound cluster or VPC, and deletes one only if it is a duplicate.
pub fn foundations_stay(plan: &Plan) -> impl Iterator<Item = Finding> {
    let doomed = plan.changes.iter().filter(|change| {
        ["cluster", "vpc"].contains(&change.address.kind())
            && change.action.is_destructive()
            && !matches!(change.cause, Some(Cause::Failed(_) | Cause::Duplicate))
    });
    doomed.map(|change| {
        Finding::new(
            format!(
                "{}: this file would delete it, which only `eksup down` does",
                change.address
            ),
            "restore the file's earlier value, or make a new environment",
        )
    })
}

/// A truncated file, or the wrong one, must not take a protected environment down.
pub fn protection(config: &Config, planning: &Planning) -> Option<Finding> {
    let is_recorded = planning
        .record
        .as_ref()
        .is_some_and(|record| record.protect);
    let is_protected = is_recorded || (planning.protects(config) && planning.exists());
    if !is_protected {
        return load_balancer_protection(planning);
    }
    let changes = &planning.plan.changes;
    let risks = [
        (Risk::DataLoss, "loses data"),
        (Risk::Outage, "causes an outage"),
        (Risk::Exposure, "exposes something"),
    ];
    let mut harms: Vec<_> = (risks.into_iter())
        .filter(|(risk, _)| changes.iter().any(|change| change.has_risk(*risk)))
        .map(|(_, harm)| harm)
        .collect();
    // Dropping a variable drops its copy, and the secret itself stays in AWS.
    let copies = (planning.plan.doomed::<Object>()).filter(|one| one.spec.origin().is_some());
    let copies: Vec<_> = copies
        .map(|one| Address::new(Object::NAME, &one.key))
        .collect();
    if (changes.iter()).any(|one| one.action.is_destructive() && !copies.contains(&one.address)) {
        harms.insert(0, "deletes or replaces resources");
    }
    harms.extend((!planning.protects(config)).then_some("lifts its protection"));
    (!harms.is_empty()).then(|| {
        Finding::new(
            format!(
                "{} is protected, and this plan {}",
                config.name,
                harms.join(", and ")
            ),
            "if the plan is what you want, run `eksup up --override-protection`",
        )
    })
}

fn load_balancer_protection(planning: &Planning) -> Option<Finding> {
    let lost = serving::protected_load_balancers(&planning.transitions(|_| true), &planning.facts);
    (!lost.is_empty()).then(|| {
        Finding::new(
            format!(
                "this plan deletes a load balancer that has deletion protection: {}",
                lost.join(", ")
            ),
            "if the plan is what you want, run `eksup up --override-protection`",
        )
    })
}

/// `--force-upgrade` overrides what the first plan showed, and nothing that a later minor brings up.
pub fn unseen_insights(shown: &[Insight], planning: &mut Planning) {
    let (facts, blockers) = (&planning.facts.cluster, &mut planning.document.blockers);
    if !blockers.is_empty() {
        return;
    }
    let unseen = facts.readiness.insights.iter().filter(|insight| {
        insight.is_error
            && !insight.is_about_addons()
            && (insight.version.as_ref()).is_none_or(|version| *version == facts.version)
            && !(shown.iter()).any(|one| one.is_error && one.name == insight.name)
    });
    blockers.extend(unseen.map(|Insight { name, reason, .. }| {
        Finding::new(
            format!(
                "EKS's insight \"{name}\" stands against {}: {reason}",
                facts.version
            ),
            "the plan did not show it: fix it, or run `eksup up --force-upgrade` again",
        )
    }));
}

/// `--yes` agrees to a plan, never to losing data.
pub fn data_loss(planning: &Planning, allowed: &[Address]) -> Vec<Finding> {
    let changes = (planning.plan.changes.iter()).filter(|one| !allowed.contains(&one.address));
    let losses = changes.flat_map(|change| {
        let address = &change.address;
        let hint = format!("to lose this data, run `eksup up --allow-data-loss {address}`");
        let losses = (change.hazards.iter()).filter(|hazard| hazard.risk == Risk::DataLoss);
        losses.map(move |loss| Finding::new(format!("{address}: {}", loss.message), &hint))
    });
    losses.collect()
}
