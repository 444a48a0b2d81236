//! Observe, build the graph, compare: the one path that `plan`, `up` and `drift` share.

use std::collections::HashSet;

use eksup_config::Config;
use eksup_engine::{Action, Address, Change, Class, FieldChange, Inventory, Kind, Plan, Remark};
use eksup_model::adoption;
use eksup_model::facts::Options;
use eksup_model::kinds::kube::{Object, SecretOutline};
use eksup_model::record::Record;
use eksup_model::sleep::Sleep;
use eksup_model::stack::{self, Finding};
use serde_json::json;

use super::fingerprint::new_salt;
use super::planning::Planning;
use super::session::Session;
use super::sleep::host;
use super::{checks, guards};
use crate::base::error::{Result, unchecked};
use crate::base::flags::{PlanOptions, Ttl};
use crate::report::document::PlanDocument;
use crate::report::sleep;

/// The plan that `up` would apply, with the expiry that it would leave.
pub async fn for_up(
    session: &Session,
    config: &Config,
    flags: PlanOptions,
    version_step: Option<String>,
) -> Result<Planning> {
    let options = Options {
        refresh_nodes: flags.refresh_nodes,
        force_upgrade: flags.force_upgrade,
        adopt: flags.adopt,
        version_step,
    };
    let mut planning = Box::pin(make(session, config, &options)).await?;
    if let Some(ttl) = flags.ttl {
        let refusal = ttl_refusal(ttl, config, &planning);
        planning.document.blockers.extend(refusal);
        planning.document.expires_at = ttl.expiry();
    }
    Box::pin(checks::images::check(session, &mut planning)).await;
    Box::pin(checks::other_tools::check(session, &mut planning)).await?;
    if let Some(sleep) = &planning.sleep {
        let document = &mut planning.document;
        match config.has_own_cluster() {
            false => document.blockers.push(host::refusal(session)),
            true => {
                (document.changes).insert(0, Sleep::state_change(sleep.phase.word(), "awake"));
                (document.notes)
                    .push("`eksup up` wakes it before it changes anything else".to_owned());
            }
        }
    }
    Box::pin(checks::drains::check(session, config, &mut planning)).await?;
    Ok(planning)
}

pub async fn make(session: &Session, config: &Config, options: &Options) -> Result<Planning> {
    let Session { aws, kube, .. } = session;
    let stored = aws.stored_record().await?;
    let record = stored.record()?;
    guards::same_project(session.env(), config.project.as_deref(), record.as_ref())?;
    guards::not_half_forgotten(session.env(), record.as_ref())?;
    guards::same_host(config, record.as_ref())?;
    guards::same_existing(config, options.adopt, record.as_ref())?;
    guards::same_cluster(session.env(), record.as_ref())?;
    let releases = record.as_ref().map(|record| &record.releases);
    let (config, release_notes) = releases.cloned().unwrap_or_default().lay_over(config);
    let config = &*config;

    let mut memory = record
        .as_ref()
        .map(|record| record.memory.clone())
        .unwrap_or_default();
    let sleep = Box::pin(host::sleep_of(session, record.as_ref())).await?;
    kube.show_awake(sleep.as_ref());
    let show_awake = |inventory: &mut Inventory| {
        (sleep.iter()).for_each(|sleep| sleep.show_groups_awake(inventory))
    };
    if options.adopt {
        aws.allow_adoption(config.has_own_cluster());
    }
    let mut observer = session.observe(record.as_ref(), false).await;
    guards::no_own_cluster(session.env(), &session.cluster, &observer.inventory)?;
    if record.is_none() {
        Box::pin(guards::no_other_cluster(
            session,
            config,
            &observer.inventory,
        ))
        .await?;
    }
    if !config.access.auditors.is_empty() && memory.salt.is_none() {
        memory.salt = SecretOutline::salt_in(&observer.inventory).or_else(|| Some(new_salt()));
    }
    // The graph reads earlier choices from the inventory, and may itself name more to look for.
    let (facts, blueprint, plan, conflicts, denied) = loop {
        show_awake(&mut observer.inventory);
        let (inventory, pass) = (&observer.inventory, observer.pass());
        let takes_back = options.adopt
            && (config.cluster.existing.is_some() || adoption::has_adopted_cluster(inventory));
        if takes_back {
            kube.allow_taking_back();
        }
        let mut facts = aws.facts(config, options, inventory, pass).await?;
        facts.workloads = (kube.facts(config, &facts, options, inventory, &memory)).await?;
        let blueprint = stack::build(config, session.env(), &facts, options, inventory, &memory);
        if observer.widen(&blueprint.graph).await {
            continue;
        }
        show_awake(&mut observer.inventory);

        let mut plan = Plan::converge(&blueprint.graph, &observer.inventory, &memory);
        let conflicts = observer.conflicts(&blueprint.graph, &plan).await;
        let (denied, conflicts): (Vec<_>, Vec<_>) = conflicts.into_iter().partition(|found| {
            found
                .as_ref()
                .is_err_and(|fault| fault.class == Class::Denied)
        });
        let mut conflicts = conflicts.into_iter().collect::<Result<Vec<_>, _>>()?;
        let with_choices = |all: &[Remark]| {
            let is_taken_back = |one: &Remark| takes_back && one.address.kind() == Object::NAME;
            all.iter()
                .filter(|one| adoption::covers(&one.address) || is_taken_back(one))
                .count()
        };
        let before = with_choices(&conflicts);
        if observer.adopt(&plan, &mut conflicts).await? {
            // These bring earlier choices of their own, such as a version or a certificate.
            if with_choices(&conflicts) < before {
                continue;
            }
            plan = Plan::converge(&blueprint.graph, &observer.inventory, &memory);
        }
        break (facts, blueprint, plan, conflicts, denied);
    };
    let pass = observer.pass().clone();
    let inventory = observer.inventory;
    let unread = session.unread(&inventory);

    let mut document = PlanDocument::new(session.env(), unread);
    document.expires_at = record.as_ref().and_then(|record| record.expires_at);
    document.blockers.extend(blueprint.blockers.iter().cloned());
    document.blockers.extend(conflicts.iter().map(|conflict| {
        Finding::new(
            format!("{}: {}", conflict.address, conflict.message),
            adoption::conflict_hint(&conflict.address, session.env(), options.adopt),
        )
    }));
    document.warnings.extend(blueprint.warnings.iter().cloned());
    let names = (denied.iter()).filter_map(|found| found.as_ref().err());
    let names = names.map(|fault| unchecked("names already in use", fault));
    let checks = (facts.denied_checks.iter()).map(|(subject, fault)| unchecked(subject, fault));
    for warning in checks.chain(names) {
        document.warn_once(warning);
    }
    if session.cluster.is_remade() {
        let message = format!(
            "the cluster {} has been deleted and made again since the last `up`",
            session.cluster_name()
        );
        document.warnings.push(Finding::new(
            message,
            "`eksup up` puts back what is missing, without the data of its volumes",
        ));
    }
    document.notes.extend(release_notes);
    document.notes.extend(blueprint.notes.iter().cloned());
    let mut planning = Planning {
        stored,
        record,
        sleep,
        inventory,
        pass,
        facts,
        blueprint,
        plan,
        release_objects: Vec::new(),
        document,
    };
    checks::run(session, config, &mut planning).await?;
    describe_plan(&mut planning, config);
    if let Some(asleep) = &planning.sleep {
        let document = &mut planning.document;
        document.unready.retain(|one| !Sleep::affects(&one.address));
        document
            .notes
            .push(sleep::note(host::sleeper(session), asleep));
    }
    Box::pin(checks::kubelets::check(
        session,
        config,
        options,
        &mut planning,
    ))
    .await?;
    Ok(planning)
}

/// Puts the plan into the document, once no check can revise it any more.
fn describe_plan(planning: &mut Planning, config: &Config) {
    let disturbances = adoption::review(&mut planning.plan, &planning.document.environment);
    let takes_cluster = adoption::adopts_cluster(&planning.plan);
    let protects = planning.protects(config);
    let recorded = record_change(config, protects, planning.record.as_ref());
    // What is adopted begins as a new environment does, with the record that its file gives.
    let is_new = takes_cluster && (protects || planning.record.is_none());
    let recorded = recorded.filter(|_| planning.exists() && !is_new);
    let (plan, document) = (&planning.plan, &mut planning.document);
    document.blockers.extend(disturbances);
    if takes_cluster && protects {
        let note =
            "an adopted environment is protected from `down` until its file has `protect: false`";
        document.notes.push(note.to_owned());
    }
    document.include(plan);
    document.changes.extend(recorded);
    document.blockers.extend(guards::foundations_stay(plan));
    let changed: HashSet<_> = plan.changes.iter().map(|change| &change.address).collect();
    let addresses = planning.blueprint.graph.addresses();
    document.unchanged = (addresses.filter(|address| !changed.contains(address)))
        .cloned()
        .collect();
}

/// A forgotten `--name` must not schedule production for deletion.
fn ttl_refusal(ttl: Ttl, config: &Config, planning: &Planning) -> Option<Finding> {
    let expires = (planning.record.as_ref()).is_some_and(|record| record.expires_at.is_some());
    (ttl != Ttl::None && planning.exists() && !expires).then(|| {
        Finding::new(
            format!(
                "--ttl is refused, because {} exists and has no expiry",
                config.name
            ),
            "pass --name to make a separate, throwaway environment",
        )
    })
}

/// The keys of the file that live in the record alone.
fn record_change(config: &Config, protects: bool, record: Option<&Record>) -> Option<Change> {
    let mut fields = vec![
        FieldChange::new(
            "protect",
            json!(record.is_some_and(|record| record.protect)),
            json!(protects),
        ),
        FieldChange::new(
            "project",
            json!(record.and_then(|record| record.project.as_ref())),
            json!(config.project),
        ),
    ];
    fields.retain(|field| field.before != field.after);
    (!fields.is_empty()).then(|| Change {
        fields,
        ..Change::new(Address::new("record", "main"), Action::Update)
    })
}
