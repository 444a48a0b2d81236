//! Tags. The file's `tags` go on every resource, so it can list only those that all of them have.

use std::collections::BTreeSet;

use eksup_config::import::Draft;
use serde_json::json;

use super::{LiveCluster, access, first_refused, scaling_groups, without};
use crate::Tags;
use crate::kinds::eks::AccessEntry;

/// Those of AWS, of Kubernetes's controllers and of the tools.
const MACHINE_MADE: [&str; 8] = [
    "aws:",
    "eks:",
    "eksup:",
    "kubernetes.io/",
    "k8s.io/",
    "alpha.eksctl.io/",
    "eksctl.",
    "terraform-aws-modules",
];

fn users(all: &Tags) -> Tags {
    let mut own = without(all, &MACHINE_MADE);
    own.remove("Name");
    own
}

fn common(first: &Tags, second: &Tags) -> Tags {
    let mut both = first.clone();
    both.retain(|key, value| second.get(key) == Some(value));
    both
}

pub(super) fn describe(draft: &mut Draft, live: &LiveCluster) {
    let cluster = &live.cluster.spec;
    let name = draft
        .get(&["name"])
        .and_then(|name| name.as_str())
        .unwrap_or_default();
    // eksup hands a managed group's tags on to its Auto Scaling group.
    let managed = live.groups.iter().map(|one| {
        let spec = &one.live.spec;
        let handed_on = spec.scaling_group_tags.clone().unwrap_or_default();
        (spec.name.clone(), common(&users(&spec.tags), &handed_on))
    });
    let own = (live.scaling_groups.iter()).filter_map(|one| {
        Some((
            scaling_groups::key_of(one, name)?,
            users(&one.live.spec.tags),
        ))
    });
    let mut groups: Vec<_> = managed.chain(own).collect();
    groups.retain(|(key, _)| draft.get(&["nodeGroups", key]).is_some());

    let is_listed = |entry: &&AccessEntry| access::is_listed(draft, entry);
    let others = (groups.iter().map(|(_, tags)| tags))
        .chain([&cluster.primary_group_tags])
        .chain(live.log_group.iter().map(|one| &one.tags))
        .chain(live.profiles.iter().map(|one| &one.spec.tags))
        .chain(live.addons.iter().map(|one| &one.spec.tags))
        .chain(live.identity_providers.iter().map(|one| &one.tags))
        .chain(
            (live.entries.iter().map(|(entry, _)| &entry.spec))
                .filter(is_listed)
                .map(|one| &one.tags),
        );
    let mut shared = others.fold(users(&cluster.tags), |shared, tags| common(&shared, tags));
    // Under AWS's own policies, Auto Mode may make nothing that has a tag of the user's.
    if cluster.auto_mode.is_enabled && live.earlier_environment().is_none() {
        shared.clear();
    }
    draft.set(&["tags"], json!(shared));
    for (key, mut tags) in groups {
        tags.retain(|key, _| !shared.contains_key(key));
        draft.set(&["nodeGroups", &key, "tags"], json!(tags));
    }
    for section in ["tags", "nodeGroups"] {
        while let Some((keys, _)) = first_refused(draft, &[section])
            .filter(|(keys, _)| keys.iter().any(|key| key == "tags"))
        {
            draft.remove(&keys);
        }
    }
    // There are more than the file takes.
    if draft.errors().iter().any(|error| error.path == "tags") {
        draft.remove(&["tags"]);
    }

    let is_unlisted = |key: &String| draft.get(&["tags", key]).is_none();
    let mut unlisted: BTreeSet<_> = users(&cluster.tags)
        .into_keys()
        .filter(is_unlisted)
        .collect();
    for group in live.groups.iter().map(|one| &one.live.spec) {
        let is_own = |key: &String| {
            draft
                .get(&["nodeGroups", &group.name, "tags", key])
                .is_some()
        };
        unlisted.extend(
            (users(&group.tags).into_keys()).filter(|key| is_unlisted(key) && !is_own(key)),
        );
    }
    if !unlisted.is_empty() {
        draft.note(
            format!("tags {}", Vec::from_iter(unlisted).join(", ")),
            "they stay where they are; under `tags`, eksup would also put them on resources that lack them",
        );
    }
}
