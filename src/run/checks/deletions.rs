//! What the plan's deletions in the cluster would hit.

use std::collections::BTreeSet;

use eksup_engine::{Action, Address, Kind, Status};
use eksup_model::impact::{Edit, Ruling};
use eksup_model::kinds::eks::Addon;
use eksup_model::kinds::kube::{Json, Object};

use crate::run::planning::Planning;
use crate::run::session::Session;

/// What is in the namespaces `gone` does not count. Returns the objects that it looked at.
pub async fn check(
    session: &Session,
    planning: &mut Planning,
    gone: &BTreeSet<String>,
) -> Vec<Object> {
    let edit = edit_of(planning);
    if !edit.takes_anything_away() {
        return Vec::new();
    }
    let mut surroundings = session.kube.surroundings(&edit).await;
    (surroundings.objects).retain(|one| !gone.contains(one.namespace()));
    for ruling in edit.judge(&surroundings) {
        match ruling {
            Ruling::Release(address, why) => planning.plan.release(&address, why),
            Ruling::Hazard(address, hazard) => {
                if let Some(change) = planning.plan.change_mut(&address) {
                    change.hazards.push(hazard);
                }
            }
            Ruling::Refusal(finding) => planning.document.blockers.push(finding),
            Ruling::Warning(finding) => planning.document.warnings.push(finding),
        }
    }
    surroundings.objects
}

fn edit_of(planning: &Planning) -> Edit {
    let plan = &planning.plan;
    let helms = &planning.release_objects;
    let replaced = plan
        .changes
        .iter()
        .filter(|change| change.action == Action::Replace && change.address.kind() == Object::NAME);
    let addons = plan
        .doomed::<Addon>()
        .filter(|one| !one.spec.is_preserved());
    let release_of = |object: &Object| {
        let annotations = &object.manifest["metadata"]["annotations"];
        let [namespace, name] = ["namespace", "name"]
            .map(|part| annotations[format!("meta.helm.sh/release-{part}")].text());
        format!("{namespace}/{name}")
    };
    let uninstalled = helms.iter().filter(|one| one.after.is_none());
    Edit {
        // Nothing can be saved of what Kubernetes is already deleting.
        objects: planning.transitions(|live| live.status != Status::Deleting),
        replaced: replaced.map(|change| change.address.clone()).collect(),
        helms: helms.iter().map(|one| one.address.clone()).collect(),
        dropped_addons: addons
            .map(|one| Address::new(Addon::NAME, &one.key))
            .collect(),
        dropped_releases: uninstalled
            .flat_map(|one| &one.before)
            .map(release_of)
            .collect(),
    }
}
