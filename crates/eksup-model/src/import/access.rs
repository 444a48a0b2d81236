//! Access entries and the identity provider.

use eksup_config::Principal;
use eksup_config::import::Draft;
use serde_json::{Value, json};

use super::{LiveCluster, first_refused};
use crate::audit::{AdminSubjects, unexplained_admins};
use crate::kinds::eks::AccessEntry;
use crate::kinds::iam::principal_key;

/// AWS makes the entries of these for itself.
const LINKED_ROLE: &str = ":role/aws-service-role/";

pub(super) fn describe(draft: &mut Draft, live: &LiveCluster) {
    let cluster = &live.cluster.spec;
    let mode = match cluster.authentication_mode.as_str() {
        "API" => "api",
        "CONFIG_MAP" => "configMap",
        _ => "apiAndConfigMap",
    };
    draft.set(&["access", "authenticationMode"], mode);
    if cluster.reads_aws_auth() {
        draft.note(
            "aws-auth ConfigMap",
            "its lines stay as they are, and go on admitting whom they do",
        );
    }
    for (entry, exists) in &live.entries {
        describe_entry(draft, live, &entry.spec, *exists);
    }
    for provider in &live.identity_providers {
        draft.set(
            &["access", "identityProviders", &provider.name],
            json!(provider.settings),
        );
    }
    if !live.pod_identities.is_empty() {
        draft.note(
            format!("Pod Identity associations of {}", live.pod_identities.join(", ")),
            "they stay as they are, because `serviceAccounts` would take over the ServiceAccounts too",
        );
    }
    if live.has_oidc_provider {
        draft.remark(
            "IAM OIDC provider",
            "eksup uses it for roles of pods, and never changes or deletes it",
        );
    }
}

fn describe_entry(draft: &mut Draft, live: &LiveCluster, entry: &AccessEntry, exists: bool) {
    let arn = &entry.principal;
    if arn.contains(LINKED_ROLE) {
        return;
    }
    if entry.entry_type != AccessEntry::STANDARD {
        let mut roles = (live.groups.iter().map(|one| &one.live.spec.role))
            .chain(live.profiles.iter().map(|one| &one.spec.role))
            .chain(live.scaling_groups.iter().flat_map(|one| &one.profile_role))
            .chain(&live.cluster.spec.auto_mode.built_in_role);
        let key = |arn: &str| principal_key(arn, &live.env.account);
        if !roles.any(|role| key(role) == key(arn)) {
            leave(
                draft,
                arn,
                "it admits nodes that the file does not describe",
            );
        }
    } else if !matches!(arn.parse(), Ok(Principal::Arn(_))) {
        leave(draft, arn, "the file takes only roles and users");
    } else if !exists {
        leave(draft, arn, "IAM no longer has that role or user");
    } else if entry.is_admin()
        && entry.policies.len() == 1
        && entry.groups.is_empty()
        && entry.username.is_none()
    {
        draft.push(&["access", "admins"], arn.as_str());
    } else {
        let name = arn.rsplit('/').next().unwrap_or_default();
        let numbered = (2..).map(|number: u32| format!("{name:.58}-{number}"));
        let mut keys = std::iter::once(name.to_owned()).chain(numbered);
        let key = keys.find(|key| draft.get(&["access", "entries", key]).is_none());
        let policies = entry.policies.iter().map(|(name, scope)| {
            json!({"name": name, "namespaces": (*scope != [AccessEntry::WHOLE_CLUSTER]).then_some(scope)})
        });
        let settings = json!({
            "principal": arn,
            "username": entry.username,
            "groups": entry.groups,
            "policies": Value::from_iter(policies),
        });
        draft.set(&["access", "entries", &key.unwrap_or_default()], settings);
    }
}

fn leave(draft: &mut Draft, arn: &str, why: &str) {
    draft.note(
        format!("access entry of {arn}"),
        format!("{why}; the entry stays as it is"),
    );
}

pub(super) fn is_listed(draft: &Draft, entry: &AccessEntry) -> bool {
    let admins = draft.get(&["access", "admins"]).and_then(Value::as_array);
    let entries = draft.get(&["access", "entries"]).and_then(Value::as_object);
    let others = entries
        .into_iter()
        .flat_map(|all| all.values().map(|one| &one["principal"]));
    (admins.into_iter().flatten().chain(others)).any(|arn| *arn == entry.principal)
}

/// `drift` would report each admin whom the file cannot name, other than the cluster's creator.
pub(super) fn accept_other_admins(draft: &mut Draft, live: &LiveCluster) {
    let all = live.entries.iter().map(|(entry, _)| entry);
    let left =
        all.filter(|one| !is_listed(draft, &one.spec) && !one.spec.principal.contains(LINKED_ROLE));
    let left: Vec<_> = left.cloned().collect();
    for alert in unexplained_admins(&live.env, &left, &AdminSubjects::default(), live.created_at) {
        draft.push(&["drift", "ignore"], alert.address.as_str());
    }
}

pub(super) fn drop_refused(draft: &mut Draft) {
    while let Some((keys, why)) = first_refused(draft, &["access", "entries"]) {
        let entry = draft.remove(&keys[..3]).unwrap_or_default();
        leave(draft, entry["principal"].as_str().unwrap_or_default(), &why);
    }
    while let Some((keys, why)) = first_refused(draft, &["access", "identityProviders"]) {
        draft.remove(&keys[..3]);
        draft.note(format!("identity provider {}", keys[2]), why);
    }
}
