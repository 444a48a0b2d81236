//! Access entries, aws-auth and identity providers.

use serde_json::{Value, json};

use super::field::Field;
use super::output::{Key, Output, key};

pub(super) fn convert(file: &Field<'_>, out: &mut Output) {
    let config = file.at("accessConfig");
    let (mode, to) = (
        config.at("authenticationMode"),
        key("access.authenticationMode"),
    );
    out.set(&to, "apiAndConfigMap");
    match mode.accept(&["CONFIG_MAP"]) {
        true => out.leave(
            &mode,
            "eksup needs access entries, so the cluster accepts those as well as aws-auth",
        ),
        false => out.copy(&mode, &to),
    }
    let creator = config.at("bootstrapClusterCreatorAdminPermissions");
    if !creator.accept(&["true"]) {
        out.leave(
            &creator,
            "whoever makes the cluster with eksup is an admin of it",
        );
    }
    for entry in config.at("accessEntries").items() {
        access_entry(&entry, out);
    }
    let mappings = file.at("iamIdentityMappings");
    match mode.accept(&["API"]) {
        true => out.leave(&mappings, "the authentication mode API ignores aws-auth"),
        false => mappings.items().iter().for_each(|one| mapping(one, out)),
    }
    for provider in file.at("identityProviders").items() {
        identity_provider(&provider, out);
    }
}

/// A new entry of `within`, named after a principal.
fn entry_for(out: &Output, within: &Key, arn: &str) -> Key {
    within.named(&out.free_name(within, arn.rsplit(['/', ':']).next().unwrap_or_default()))
}

fn access_entry(entry: &Field<'_>, out: &mut Output) {
    let kind = entry.at("type");
    if kind.is_given() && !kind.accept(&["STANDARD"]) {
        return out.leave(
            entry,
            "eksup makes entries of this type only for its own nodes and profiles",
        );
    }
    let principal = entry.at("principalARN");
    let Some(arn) = principal.text() else {
        return out.leave(entry, "it has no `principalARN`");
    };
    let (groups, username) = (entry.at("kubernetesGroups"), entry.at("kubernetesUsername"));
    let listed = entry.at("accessPolicies");
    let policies: Vec<_> = (listed.items().iter())
        .filter_map(|one| access_policy(one, out))
        .collect();
    if policies == [json!({"name": "AmazonEKSClusterAdminPolicy"})]
        && !groups.is_given()
        && !username.is_given()
    {
        out.trace(entry, &key("access.admins"));
        return out.push(&key("access.admins"), arn);
    }
    let to = entry_for(out, &key("access.entries"), &arn);
    out.trace(entry, &to);
    out.put(&principal, &to.at("principal"), arn);
    out.copy(&username, &to.at("username"));
    out.copy_list(&groups, &to.at("groups"));
    out.put(&listed, &to.at("policies"), policies);
}

/// In eksup, a policy without namespaces holds in the whole cluster, so an unclear scope gives none.
fn access_policy(policy: &Field<'_>, out: &mut Output) -> Option<Value> {
    let (arn, scope) = (policy.at("policyARN").text(), policy.at("accessScope"));
    let name = arn.as_deref().and_then(|arn| arn.rsplit('/').next());
    let namespaces = scope.at("namespaces").texts();
    match name {
        Some(name) if namespaces.is_empty() && scope.at("type").accept(&["cluster"]) => {
            Some(json!({"name": name}))
        }
        Some(name) if !namespaces.is_empty() && scope.at("type").accept(&["namespace"]) => {
            Some(json!({"name": name, "namespaces": namespaces}))
        }
        _ => {
            out.leave(policy, "it needs a `policyARN`, and a scope that is either the cluster or a list of namespaces");
            None
        }
    }
}

fn mapping(item: &Field<'_>, out: &mut Output) {
    // eksup maps each principal once.
    item.at("noDuplicateARNs").flag();
    let (account, principal) = (item.at("account"), item.at("arn"));
    if account.is_given() {
        return out.copy_list(&account, &key("access.awsAuth.accounts"));
    }
    let Some(arn) = principal.text() else {
        return out.leave(
            item,
            "eksup maps only roles, users and accounts, and sets up no service such as EMR",
        );
    };
    let kind = if arn.contains(":user/") {
        "users"
    } else {
        "roles"
    };
    let to = entry_for(out, &key("access.awsAuth").named(kind), &arn);
    // Without a name, eksup would take the entry's key, which a role binding might name.
    out.put(item, &to, json!({"username": arn}));
    out.put(&principal, &to.at("principal"), arn);
    out.copy(&item.at("username"), &to.at("username"));
    out.copy_list(&item.at("groups"), &to.at("groups"));
}

fn identity_provider(provider: &Field<'_>, out: &mut Output) {
    let (within, claims) = (
        key("access.identityProviders"),
        provider.at("requiredClaims"),
    );
    if out.has(&within) {
        return out.leave(provider, "EKS takes one identity provider for a cluster");
    }
    let to = out.entry(provider, &within);
    provider.at("type").accept(&["oidc"]);
    let same = [
        ("issuerURL", "issuerUrl"),
        ("clientID", "clientId"),
        ("usernameClaim", "usernameClaim"),
        ("usernamePrefix", "usernamePrefix"),
        ("groupsClaim", "groupsClaim"),
        ("groupsPrefix", "groupsPrefix"),
    ];
    out.copy_all(provider, &to, &same);
    out.put(
        &claims,
        &to.at("requiredClaims"),
        claims.is_given().then(|| claims.as_texts()),
    );
}
