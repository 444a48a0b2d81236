//! What the API server says of the planned objects. An object that is as it was applied costs no call.

use std::collections::{BTreeMap, BTreeSet};

use eksup_engine::{Action, Address, Change, Fault, Kind, Plan, Planned};
use eksup_model::kinds::eks::{Addon, AutoMode};
use eksup_model::kinds::kube::{Json, Object, ResourceType, auto_mode};
use eksup_model::stack::Finding;
use futures::future::join_all;

use crate::base::error::Result;
use crate::run::planning::Planning;
use crate::run::session::Session;

pub async fn check(session: &Session, planning: &mut Planning) -> Result<()> {
    let is_upgrade = planning.is_upgrade();
    let (plan, document) = (&planning.plan, &mut planning.document);
    // Such as another's object under the same name, which a dry run would be about.
    let is_blocked = |address: &Address| {
        let prefix = format!("{address}: ");
        (document.blockers.iter()).any(|one| one.message.starts_with(&prefix))
    };
    let mut asked: Vec<_> = (plan.wanted::<Object>())
        .filter(|one| may_change(one) && !is_blocked(one.address))
        .collect();
    if asked.is_empty() || !session.kube.can_be_asked().await? {
        return Ok(());
    }

    let mut by_type: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for one in &asked {
        let addresses = by_type.entry(one.wanted.resource_type()).or_default();
        addresses.push(one.address);
    }
    let answers = join_all(by_type.keys().map(|one| session.kube.served_instead(one))).await;
    let mut unserved = BTreeSet::new();
    for ((resource_type, addresses), answer) in by_type.iter().zip(answers) {
        let Some(versions) = answer? else { continue };
        unserved.insert(resource_type.clone());
        let (findings, versions) = match arrival(plan, resource_type, is_upgrade) {
            Arrival::Planned => continue,
            Arrival::Possible => (&mut document.warnings, versions),
            Arrival::InOtherVersions(defined) => (&mut document.blockers, defined),
            Arrival::Never => (&mut document.blockers, versions),
        };
        let hint = how_to_serve(resource_type, &versions);
        findings.extend((addresses.iter()).map(|one| not_served(one, resource_type, &hint)));
    }
    asked.retain(|one| !unserved.contains(&one.wanted.resource_type()));

    let runs = asked.iter().map(|one| {
        let live = one.live.as_ref().map(|live| &live.spec);
        session.kube.dry_run(one.wanted, live, one.inputs)
    });
    let mut revisions = Vec::new();
    for (one, run) in asked.iter().zip(join_all(runs).await) {
        let address = one.address;
        let is_outdated = schema_may_change(plan, &one.wanted.resource_type(), is_upgrade);
        if let Some(fault) = run.refusal.filter(|_| !is_outdated) {
            let message = format!("{address}: {}", fault.message);
            document
                .blockers
                .push(Finding::new(message, "correct it in its file"));
        }
        let widens =
            (one.live.as_ref()).is_some_and(|live| one.wanted.grants_more_than(&live.spec));
        // The load balancer controller refuses an Ingress until its class is there.
        let class = format!("ingressclass/{}", one.wanted.ingress_class());
        let awaits_class = (plan.changes.iter())
            .any(|change| change.action == Action::Create && change.address.key() == class);
        let objection = (run.objection)
            .filter(|fault| !(awaits_class && fault.message.contains("invalid ingress class")));
        (document.warnings).extend(warnings(address, objection.as_ref(), widens));
        let changes = run.changes.filter(|_| one.action != Some(Action::Adopt));
        revisions.extend(changes.map(|changes| (address.clone(), changes)));
    }
    for (address, changes) in revisions {
        let planned = planning.plan.change_mut(&address);
        if planned.map_or(&[][..], |change| &change.fields) != changes {
            planning.plan.revise(&address, changes);
        }
    }
    Ok(())
}

/// What the user should know of an object that can be applied, be it a manifest's or a chart's.
pub fn warnings(address: &Address, objection: Option<&Fault>, widens_access: bool) -> Vec<Finding> {
    let objection = objection.map(|fault| {
        Finding::new(
            format!("{address}: in a dry run, {}", fault.message),
            "`up` fails on it, unless an earlier step lifts the cause",
        )
    });
    let widening = widens_access.then(|| {
        Finding::new(
            format!("{address}: this change widens access"),
            "check who is granted what in its rules, subjects or role",
        )
    });
    objection.into_iter().chain(widening).collect()
}

fn may_change(one: &Planned<'_, Object>) -> bool {
    match (&one.live, one.action) {
        (None, action) => action.is_some(),
        // Its predecessor is still being deleted.
        (Some(_), Some(Action::Create)) => false,
        (Some(live), _) if live.spec.outline.is_some() => false,
        (Some(live), action) => action.is_some() || one.wanted.is_reshaped(&live.spec),
    }
}

/// Whether the cluster will serve a type that it does not serve now.
enum Arrival {
    Planned,
    /// Only once the plan has run will anyone know.
    Possible,
    InOtherVersions(Vec<String>),
    Never,
}

fn arrival(plan: &Plan, resource_type: &ResourceType, is_upgrade: bool) -> Arrival {
    let group = resource_type.group();
    let defines = |object: &&Object| {
        let spec = &object.manifest["spec"];
        spec["group"] == group
            && (object.is("apiservice")
                || (object.is("customresourcedefinition")
                    && spec["names"]["kind"] == resource_type.kind))
    };
    let definition = plan.wanted::<Object>().map(|one| one.wanted).find(defines);
    // A chart's or an add-on's controller may register its types as it starts.
    let may_register = |change: &Change| {
        change.action < Action::Release
            && (change.part_of.is_some() || change.address.kind() == Addon::NAME)
    };
    match definition {
        Some(service) if service.is("apiservice") => Arrival::Planned,
        Some(definition) => {
            let versions = definition.manifest["spec"]["versions"].items().iter();
            let served: Vec<_> = (versions.filter(|version| version["served"] == true))
                .map(|version| format!("{group}/{}", version["name"].text()))
                .collect();
            if served.contains(&resource_type.api_version) {
                Arrival::Planned
            } else {
                Arrival::InOtherVersions(served)
            }
        }
        None if resource_type.is_native() && is_upgrade => Arrival::Possible,
        None if resource_type.is_native() => Arrival::Never,
        None if auto_mode::defines(resource_type)
            && plan.wanted::<AutoMode>().any(|one| one.action.is_some()) =>
        {
            Arrival::Planned
        }
        None if is_redefined(&plan.changes, resource_type) => Arrival::Planned,
        None if plan.changes.iter().any(may_register) => Arrival::Possible,
        None => Arrival::Never,
    }
}

/// Whether the server would judge an object by a schema that the plan is about to change.
fn schema_may_change(plan: &Plan, resource_type: &ResourceType, is_upgrade: bool) -> bool {
    let updates_addon =
        |change: &Change| change.action == Action::Update && change.address.kind() == Addon::NAME;
    if resource_type.is_native() {
        is_upgrade
    } else {
        is_redefined(&plan.changes, resource_type) || plan.changes.iter().any(updates_addon)
    }
}

/// Whether the plan writes a CRD of this type's group, be it a manifest's or a chart's.
pub fn is_redefined<'a>(
    changes: impl IntoIterator<Item = &'a Change>,
    resource_type: &ResourceType,
) -> bool {
    changes.into_iter().any(|change| {
        let name = change
            .address
            .key()
            .strip_prefix("customresourcedefinition/");
        let group = name.and_then(|name| name.split_once('.'));
        change.action < Action::Release
            && group.is_some_and(|(_, one)| one == resource_type.group())
    })
}

pub fn not_served(address: &Address, resource_type: &ResourceType, hint: &str) -> Finding {
    let ResourceType { api_version, kind } = resource_type;
    let message = format!("{address}: the cluster does not serve {kind} in {api_version}");
    Finding::new(message, hint)
}

fn how_to_serve(resource_type: &ResourceType, versions: &[String]) -> String {
    let kind = &resource_type.kind;
    match versions {
        [] if resource_type.is_native() => "check its apiVersion and kind against the cluster's version of Kubernetes".to_owned(),
        [] => "check its apiVersion and kind, and add the chart, add-on or manifest with its CRD; if a controller registers the type, run `eksup up` without this object first".to_owned(),
        _ => format!("{kind} is served in {}: convert the object to that", versions.join(" and ")),
    }
}
