//! Roles for pods, through IRSA and through Pod Identity.

use serde_json::{Value, json};

use super::addons::{self, CONTROLLER};
use super::field::Field;
use super::output::{Output, key};
use super::roles::RoleKeys;

const OF_ACCOUNT: RoleKeys = RoleKeys {
    arn: "attachRoleARN",
    name: "roleName",
    boundary: "permissionsBoundary",
    policies: "attachPolicyARNs",
    document: "attachPolicy",
    named: "wellKnownPolicies",
};
pub(super) const OF_ASSOCIATION: RoleKeys = RoleKeys {
    arn: "roleARN",
    name: "roleName",
    boundary: "permissionsBoundaryARN",
    policies: "permissionPolicyARNs",
    document: "permissionPolicy",
    named: "wellKnownPolicies",
};
const IS_MADE: &str = "eksup makes the service account too, so a chart must be told not to make it";

pub(super) fn convert(file: &Field<'_>, out: &mut Output) {
    for item in file.at("iam.serviceAccounts").items() {
        let (name, namespace) = (item.at("metadata.name"), item.at("metadata.namespace"));
        let only_role = item.at("roleOnly");
        let is_role_only = only_role.is_on();
        if account(&item, out, [&name, &namespace], "irsa", &OF_ACCOUNT) && is_role_only {
            out.remark(&only_role, IS_MADE);
        }
    }
    for item in file.at("iam.podIdentityAssociations").items() {
        if let Some(reason) = obstacle(&item) {
            out.leave(&item, reason);
            continue;
        }
        let (name, namespace) = (item.at("serviceAccountName"), item.at("namespace"));
        let makes = item.at("createServiceAccount");
        let is_role_only = !makes.is_on();
        if account(
            &item,
            out,
            [&name, &namespace],
            "podIdentity",
            &OF_ASSOCIATION,
        ) && is_role_only
        {
            out.remark(&item, IS_MADE);
        }
    }
}

/// Why an association's pods would get other permissions than eksctl gives them.
pub(super) fn obstacle(association: &Field<'_>) -> Option<&'static str> {
    association.at("disableSessionTags").accept(&["false"]);
    if association.at("targetRoleARN").is_given() {
        Some("eksup has no `targetRoleARN`, and the pods would hold the wrong role")
    } else if association.at("policy").is_given() {
        Some("eksup has no session `policy`, and the pods would hold all of the role's permissions")
    } else {
        None
    }
}

/// Gives whether it became an entry of `serviceAccounts`.
fn account(
    item: &Field<'_>,
    out: &mut Output,
    names: [&Field<'_>; 2],
    identity: &str,
    keys: &RoleKeys,
) -> bool {
    let [name, namespace] = names.map(Field::text);
    let (Some(name), namespace) = (name, namespace.unwrap_or("default".to_owned())) else {
        out.leave(item, "it names no service account");
        return false;
    };
    let switch = item.at("wellKnownPolicies.awsLoadBalancerController");
    if switch.peek_flag() == Some(true) {
        addons::want_controller(&switch, out);
    }
    if addons::has_controller(out) && (name == CONTROLLER || switch.peek_flag() == Some(true)) {
        out.leave(
            item,
            "eksup's load balancer controller has a service account and a role of its own",
        );
        return false;
    }
    if let Some(addon) = addons::owner_of(out, &namespace, &name) {
        let role = addon.at("role");
        // Often the add-on's `serviceAccountRoleARN` is that of the role that this item makes.
        let arn = out.get(&role.at("arn")).and_then(Value::as_str);
        let made = item.at(keys.name).text().map(|name| format!("/{name}"));
        if arn.is_some_and(|arn| made.is_none_or(|made| !arn.ends_with(&made))) {
            out.leave(
                item,
                "the add-on that has this service account names another role",
            );
            return false;
        }
        out.remove(&role.at("arn"));
        keys.convert(item, out, &role);
        addons::give_role(out, &addon, (&namespace, &name), identity);
        return false;
    }
    let within = key("serviceAccounts");
    let wanted = match out.has(&within.named(&name)) {
        true => format!("{namespace}-{name}"),
        false => name.clone(),
    };
    let to = within.named(&out.free_name(&within, &wanted.to_lowercase().replace('_', "-")));
    out.put(item, &to, json!({"identity": identity}));
    out.put(names[0], &to.at("name"), name);
    out.put(names[1], &to.at("namespace"), namespace);
    keys.convert(item, out, &to.at("role"));
    true
}
