//! What `down` does on an existing cluster. That cluster stays, so each object is deleted by itself,
//! after the same look at what it holds and at who needs it as when it is dropped from the file.

use std::collections::BTreeSet;

use eksup_aws::StoredRecord;
use eksup_engine::{Action, Address, Cause, Graph, Inventory, Kind, Memory, Pass, Plan, Remark};
use eksup_model::facts::Facts;
use eksup_model::kinds::dns::Certificate;
use eksup_model::kinds::kube::{Json, LoadBalancer, Object};
use eksup_model::stack::Blueprint;

use super::checks;
use super::planning::Planning;
use super::session::Session;
use crate::base::error::Result;
use crate::report::document::PlanDocument;

/// Its document holds only the checks' findings.
pub async fn plan(
    session: &Session,
    inventory: Inventory,
    pass: Pass,
    memory: &Memory,
) -> Result<Planning> {
    let mut planning = Planning {
        stored: StoredRecord::default(),
        record: None,
        sleep: None,
        plan: Plan::converge(&Graph::default(), &inventory, memory),
        inventory,
        pass,
        facts: Facts::default(),
        blueprint: Blueprint::default(),
        release_objects: Vec::new(),
        document: PlanDocument::new(session.env(), Vec::new()),
    };
    let previews = previews(session).await?;
    let around = Box::pin(checks::for_removal(session, &mut planning, &previews)).await?;
    let claims = claims_of_sets(&planning, &around);
    planning.plan.kept.extend(claims);
    Box::pin(keep_named_certificates(session, &mut planning, &previews)).await?;
    for blocker in &mut planning.document.blockers {
        if blocker.hint.starts_with("keep it in the file") {
            "first remove what needs it; or run `eksup forget` with its address, which leaves it in place".clone_into(&mut blocker.hint);
        }
    }
    Ok(planning)
}

/// The names of those that are on the cluster now, whether or not they have a record.
pub async fn previews(session: &Session) -> Result<BTreeSet<String>> {
    if session.host.is_some() {
        return Ok(BTreeSet::new());
    }
    Ok(session
        .aws
        .pace()
        .retry(|| session.kube.own_previews())
        .await?)
}

/// What a plan lets go of, with the reason.
pub fn released(plan: &Plan) -> impl Iterator<Item = Remark> {
    plan.changes
        .iter()
        .filter_map(|change| match (change.action, &change.cause) {
            (Action::Release, Some(Cause::InUse(why))) => {
                Some(Remark::new(&change.address, format!("it {why}")))
            }
            _ => None,
        })
}

/// ACM deletes none that is in use, and others' Ingresses stay.
async fn keep_named_certificates(
    session: &Session,
    planning: &mut Planning,
    previews: &BTreeSet<String>,
) -> Result<()> {
    let certificates: Vec<_> = planning.plan.doomed::<Certificate>().collect();
    if certificates.is_empty() {
        return Ok(());
    }
    let mut staying = session.kube.foreign_ingresses().await?;
    let of_releases = &planning.release_objects;
    staying.retain(|one| {
        !previews.contains(one.namespace())
            && of_releases.iter().all(|own| own.address.key() != one.key())
    });
    for live in certificates {
        if let Some(user) =
            (staying.iter()).find(|one| one.alb_annotation("certificate-arn").contains(&live.id))
        {
            let why = format!("{} uses it", user.key());
            planning
                .plan
                .keep(&Address::new(Certificate::NAME, &live.key), why);
        }
    }
    Ok(())
}

/// Kubernetes keeps the claims that a StatefulSet made, and their volumes go on costing money.
fn claims_of_sets(planning: &Planning, around: &[Object]) -> Vec<Remark> {
    let going = planning
        .transitions(|_| true)
        .into_iter()
        .filter_map(|one| one.before);
    let mut kept = Vec::new();
    for set in going.filter(|one| one.is("statefulset")) {
        let templates = set.manifest["spec"]["volumeClaimTemplates"].items();
        let is_its = |claim: &&Object| {
            let starts = templates
                .iter()
                .map(|one| format!("{}-{}-", one["metadata"]["name"].text(), set.name()));
            let mut ordinals = starts.filter_map(|start| claim.name().strip_prefix(&start));
            claim.is("persistentvolumeclaim")
                && claim.namespace() == set.namespace()
                && claim.owners().is_empty()
                && ordinals.any(|rest| rest.parse::<u32>().is_ok())
        };
        kept.extend(around.iter().filter(is_its).map(|claim| {
            let why = format!(
                "it holds the data of the StatefulSet {}; `kubectl delete pvc {} --namespace {}` deletes it",
                set.name(),
                claim.name(),
                claim.namespace()
            );
            Remark::new(&Address::new(Object::NAME, &claim.key()), why)
        }));
    }
    kept
}

/// The apps' load balancers that are still there. They are the controller's to delete, and never ours.
pub async fn load_balancers_left(session: &Session) -> Result<Vec<Remark>> {
    let existing = session.cluster.existing.as_ref();
    let Some(existing) = existing.filter(|one| !one.groups.is_empty() && session.host.is_none())
    else {
        return Ok(Vec::new());
    };
    let why = match session.cluster.serving().is_some() && !session.cluster.is_remade() {
        true => {
            "the cluster's controller has not deleted it, so another's Ingress may have joined its group; if none has"
        }
        false => {
            "it has outlived the cluster that made it, as have its target groups and security groups"
        }
    };
    let all = session.aws.application_load_balancers().await?.into_iter();
    let left = all
        .filter(|one| existing.built_for_apps(&one.tags))
        .map(|one| {
            let why = format!(
                "{why}: `aws elbv2 delete-load-balancer --load-balancer-arn {}` deletes it",
                one.id
            );
            Remark::new(&Address::new(LoadBalancer::NAME, &one.name), why)
        });
    Ok(left.collect())
}
