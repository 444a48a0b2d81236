//! Taking over what exists in AWS. A plan that does so may update, but disturbs nothing.

use eksup_engine::{Action, Address, Change, FieldChange, Inventory, Kind, Plan};

use crate::kinds::compute::{
    AutoScalingGroup, FargateProfile, LaunchTemplate, NodeGroup, PlacementGroup,
};
use crate::kinds::eks::{
    AccessEntry, Addon, AutoMode, Cluster, IdentityProvider, LogGroup, PodIdentity,
};
use crate::kinds::iam::{InstanceProfile, Role};
use crate::kinds::kube::Object;
use crate::kinds::kube::marks::{MANAGED_BY_LABEL, RELEASED_ANNOTATION};
use crate::stack::Finding;
use crate::{Environment, Tags, tags};

const MARK_PREFIX: &str = "eksup:";
const AS_IT_RUNS: &str = "make the file describe it as it runs, and change it in a later `eksup up`; \
                          or, if it is someone else's, choose another name";
/// From the role on, they go by names that only eksup derives, so it once made what is found.
const KINDS: [&str; 14] = [
    Cluster::NAME,
    AutoMode::NAME,
    NodeGroup::NAME,
    FargateProfile::NAME,
    Addon::NAME,
    AccessEntry::NAME,
    PodIdentity::NAME,
    IdentityProvider::NAME,
    LogGroup::NAME,
    Role::NAME,
    InstanceProfile::NAME,
    LaunchTemplate::NAME,
    AutoScalingGroup::NAME,
    PlacementGroup::NAME,
];

/// Whether `--adopt` can take over an AWS resource at this address.
pub fn covers(address: &Address) -> bool {
    KINDS.contains(&address.kind())
}

/// Whether no environment owns a resource with these tags.
pub fn is_unowned(found: &Tags) -> bool {
    !found.contains_key(tags::ENVIRONMENT)
}

/// Those of a resource's wanted tags that are eksup's own.
pub fn marks(wanted: &Tags) -> Tags {
    let mut marks = wanted.clone();
    marks.retain(|key, _| key.starts_with(MARK_PREFIX));
    marks
}

/// Whether the environment's cluster was adopted, or is about to be.
pub fn has_adopted_cluster(inventory: &Inventory) -> bool {
    let cluster = inventory.get::<Cluster>(Cluster::KEY);
    cluster.is_some_and(|live| live.spec.tags.contains_key(tags::ORIGIN))
}

pub fn adopts_cluster(plan: &Plan) -> bool {
    (plan.wanted::<Cluster>()).any(|one| one.action == Some(Action::Adopt))
}

/// What to do about another's resource that holds a name which the file needs.
pub fn conflict_hint(address: &Address, env: &Environment, is_allowed: bool) -> String {
    const LEAVE: &str =
        "eksup never touches what it did not make: choose another name, or delete that resource";
    if is_allowed || !covers(address) {
        LEAVE.to_owned()
    } else if address.kind() == Cluster::NAME {
        format!(
            "choose another name; or, unless another environment owns it, take it over with --adopt \
             and the file that `eksup import --cluster {}` prints",
            env.cluster_name()
        )
    } else {
        format!("{LEAVE}; or, unless another environment owns it, take it over with --adopt")
    }
}

/// Takes our own marks out of what adoptions show, and refuses all that would disturb the cluster.
pub fn review(plan: &mut Plan, env: &Environment) -> Vec<Finding> {
    let takes_cluster = adopts_cluster(plan);
    let hint = format!(
        "adopt it as it is, which `eksup import --cluster {}` prints, and make this change in a later `eksup up`",
        env.cluster_name()
    );
    // Only its name says that such an object was ever ours, so it may be someone else's.
    let by_name: Vec<_> = (plan.wanted::<Object>())
        .filter(|one| one.action == Some(Action::Adopt) && !one.wanted.may_adopt)
        .filter(|one| {
            (one.live.as_ref())
                .is_some_and(|live| live.spec.annotation(RELEASED_ANNOTATION).is_none())
        })
        .map(|one| one.address.clone())
        .collect();
    let mut blockers = Vec::new();
    for change in &mut plan.changes {
        let is_adopted = change.action == Action::Adopt && covers(&change.address);
        let is_by_name = by_name.contains(&change.address);
        if is_adopted || is_by_name {
            change.fields.retain(|field| !is_mark(field));
        }
        if let Some(harm) = harm(change).filter(|_| is_adopted || is_by_name || takes_cluster) {
            let hint = if is_by_name {
                AS_IT_RUNS
            } else {
                hint.as_str()
            };
            let message = format!("{}: adopting disturbs nothing, but {harm}", change.address);
            blockers.push(Finding::new(message, hint));
        }
    }
    blockers
}

fn is_mark(field: &FieldChange) -> bool {
    let in_metadata = (field.key_in("metadata.labels")).or(field.key_in("metadata.annotations"));
    let is_objects = |key: &str| key.starts_with("eksup/") || key == MANAGED_BY_LABEL;
    (field.key_in("tags")).is_some_and(|key| key.starts_with(MARK_PREFIX))
        || (in_metadata.is_some_and(is_objects) && field.before.is_null())
        || (field.is("clusterVersion") && field.before.is_null())
}

fn harm(change: &Change) -> Option<String> {
    let (kind, key) = (change.address.kind(), change.address.key());
    if change.action == Action::Create {
        let overwrites = kind == Addon::NAME && Addon::CORE.contains(&key);
        return overwrites.then(|| "this add-on would overwrite the copy that runs now".to_owned());
    }
    let mut fields = change
        .fields
        .iter()
        .filter(|_| change.action == Action::Adopt);
    match fields.find(|field| disturbs(kind, field)) {
        Some(FieldChange {
            path,
            before,
            after,
            ..
        }) => Some(format!(
            "its {path} is {before}, and the file makes it {after}"
        )),
        None => (change.hazards.first()).map(|hazard| format!("with this file {}", hazard.message)),
    }
}

/// Whether the update replaces nodes, restarts pods, can cut traffic off or cannot be undone.
fn disturbs(kind: &str, field: &FieldChange) -> bool {
    let is_any = |paths: &[&str]| paths.iter().any(|path| field.is(path));
    match kind {
        Cluster::NAME => is_any(&[
            "version",
            "subnets",
            "securityGroups",
            "authenticationMode",
            "encryptionKey",
        ]),
        NodeGroup::NAME => NodeGroup::rolls(field),
        AutoScalingGroup::NAME => AutoScalingGroup::rolls(field),
        Addon::NAME | LaunchTemplate::NAME => !field.is("tags"),
        Object::NAME => field.is("spec.template"),
        _ => false,
    }
}
