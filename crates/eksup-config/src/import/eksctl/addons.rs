//! EKS add-ons, and the load balancer controller.

use serde_json::{Value, json};

use super::cluster::{Cluster, OF_RETIRED_VERSION};
use super::field::Field;
use super::output::{Key, Output, key};
use super::roles::RoleKeys;
use super::service_accounts::{OF_ASSOCIATION, obstacle};
use crate::read::free_form;
use crate::resolve::CORE_ADDONS;

pub(super) const CONTROLLER: &str = "aws-load-balancer-controller";
const KEYS: RoleKeys = RoleKeys {
    arn: "serviceAccountRoleARN",
    name: "roleName",
    boundary: "permissionsBoundary",
    policies: "attachPolicyARNs",
    document: "attachPolicy",
    named: "wellKnownPolicies",
};
/// The namespaces and service accounts of add-ons, which eksctl leaves to EKS. The first three have
/// a role in eksup whatever the file says.
const ACCOUNTS: [(&str, &str, &str); 8] = [
    ("vpc-cni", "kube-system", "aws-node"),
    ("aws-ebs-csi-driver", "kube-system", "ebs-csi-controller-sa"),
    ("aws-efs-csi-driver", "kube-system", "efs-csi-controller-sa"),
    ("aws-fsx-csi-driver", "kube-system", "fsx-csi-controller-sa"),
    (
        "aws-mountpoint-s3-csi-driver",
        "kube-system",
        "s3-csi-driver-sa",
    ),
    (
        "amazon-cloudwatch-observability",
        "amazon-cloudwatch",
        "cloudwatch-agent",
    ),
    ("external-dns", "external-dns", "external-dns"),
    ("cert-manager", "cert-manager", "cert-manager"),
];

pub(super) fn convert(file: &Field<'_>, out: &mut Output, cluster: &Cluster) {
    let all_by_pod_identity = file
        .at("addonsConfig.autoApplyPodIdentityAssociations")
        .is_on();
    for item in file.at("addons").items() {
        let name = item.at("name").peek().unwrap_or_default().to_lowercase();
        let to = key("addons").named(&name);
        if name == CONTROLLER {
            want_controller(&item, out);
            out.leave(
                &item,
                "eksup does not install the load balancer controller as an add-on",
            );
        } else if out.has(&to) {
            out.leave(&item, "the add-on is listed twice");
        } else {
            item.at("name").take();
            out.put(&item, &to, json!({}));
            version(&item.at("version"), out, &to, cluster);
            out.copy(&item.at("resolveConflicts"), &to.at("resolveConflicts"));
            configuration(&item.at("configurationValues"), out, &to);
            role(&item, out, &name, all_by_pod_identity);
        }
    }
    let disabled = file.at("addonsConfig.disableDefaultAddons");
    let lacks = |name: &&str| !out.has(&key("addons").named(name));
    let region = cluster.region.as_deref().unwrap_or_default();
    if disabled.is_on() {
        let missing: Vec<_> = CORE_ADDONS.into_iter().filter(lacks).collect();
        if !missing.is_empty() && (out.has(&key("nodeGroups")) || !out.has(&key("autoMode"))) {
            out.leave(
                &disabled,
                format!("eksup always installs {}", missing.join(", ")),
            );
        }
    } else if lacks(&"metrics-server")
        && !region.starts_with("cn-")
        && !region.starts_with("us-gov-")
    {
        out.set(&key("addons.metrics-server"), json!({}));
    }
}

fn version(field: &Field<'_>, out: &mut Output, to: &Key, cluster: &Cluster) {
    let text = field.peek().unwrap_or_default();
    if field.has_variables() {
        out.copy(field, &to.at("version"));
    } else if !text.contains("-eksbuild") {
        out.leave(field, "eksup takes only a whole version, such as v1.19.2-eksbuild.1, so the add-on has EKS's default one");
    } else if cluster.is_retired {
        out.leave(field, OF_RETIRED_VERSION);
    } else {
        field.take();
        out.put(
            field,
            &to.at("version"),
            format!("v{}", text.trim_start_matches('v')),
        );
    }
}

/// eksctl takes JSON or YAML in a string.
fn configuration(field: &Field<'_>, out: &mut Output, to: &Key) {
    let text = field.peek().unwrap_or_default();
    let parsed = serde_json::from_str(text).ok().or_else(|| {
        let documents = super::document::parse(text).ok()?;
        (documents.first().filter(|_| documents.len() == 1))
            .map(|node| free_form::typed(node, true))
    });
    let Some(values) = field.document().or(parsed).filter(Value::is_object) else {
        return out.leave(field, "it is not a map in JSON or YAML");
    };
    field.take();
    // Agents' own settings have `${NAME}` too, so only a file that is expanded anyway has variables here.
    if field.is_in_template() {
        field.keep_variables(&values.to_string());
    }
    out.put(field, &to.at("configuration"), values);
}

fn role(item: &Field<'_>, out: &mut Output, name: &str, all_by_pod_identity: bool) {
    let to = key("addons").named(name);
    let known = ACCOUNTS.iter().position(|(addon, ..)| *addon == name);
    let account = known.map(|at| (ACCOUNTS[at].1, ACCOUNTS[at].2));
    let recommended = item.at("useDefaultPodIdentityAssociations");
    let mut associations = item.at("podIdentityAssociations").items().into_iter();
    if let Some(first) = associations.next() {
        associations.for_each(|other| out.leave(&other, "an add-on has one role"));
        KEYS.leave(
            item,
            out,
            "the add-on has the role of its Pod Identity association",
        );
        let names = ["namespace", "serviceAccountName"].map(|one| first.at(one).text());
        match (obstacle(&first), names) {
            (None, [namespace, Some(account)]) => {
                OF_ASSOCIATION.convert(&first, out, &to.at("role"));
                give_role(
                    out,
                    &to,
                    (namespace.as_deref().unwrap_or("kube-system"), &account),
                    "podIdentity",
                );
            }
            (reason, _) => out.leave(&first, reason.unwrap_or("it names no service account")),
        }
        recommended.accept(&["false"]);
    } else if KEYS.grant(item)
        || (item.at(KEYS.boundary).is_given() && known.is_some_and(|at| at < 3))
    {
        let Some(account) = account else {
            let reason = "eksup does not know this add-on's service account; give it `role` and `serviceAccount`";
            return KEYS.leave(item, out, reason);
        };
        KEYS.convert(item, out, &to.at("role"));
        give_role(out, &to, account, "irsa");
        recommended.accept(&["false"]);
    } else {
        KEYS.leave(item, out, "the add-on has no role");
        if !recommended.is_on() && !all_by_pod_identity {
            return;
        }
        let is_cloudwatch = name == "amazon-cloudwatch-observability";
        if is_cloudwatch {
            out.push(&to.at("role.policies"), "CloudWatchAgentServerPolicy");
        }
        match account.filter(|_| is_cloudwatch || known.is_some_and(|at| at < 3)) {
            Some(account) => give_role(out, &to, account, "podIdentity"),
            None if CORE_ADDONS.contains(&name) => {}
            None => out.leave(
                &recommended,
                "only EKS knows which role it recommends; `eksup plan` prints it, if there is one",
            ),
        }
    }
}

pub(super) fn give_role(out: &mut Output, addon: &Key, account: (&str, &str), identity: &str) {
    if !out.has(&addon.at("role")) {
        out.set(&addon.at("role"), json!({}));
    }
    out.set(&addon.at("identity"), identity);
    out.set(&addon.at("serviceAccountNamespace"), account.0);
    out.set(&addon.at("serviceAccount"), account.1);
}

/// The cluster's add-on that makes this service account.
pub(super) fn owner_of(out: &Output, namespace: &str, account: &str) -> Option<Key> {
    let (name, ..) = (ACCOUNTS.iter()).find(|one| (one.1, one.2) == (namespace, account))?;
    let addon = key("addons").named(name);
    (out.has(&addon) || *name == "vpc-cni").then_some(addon)
}

/// The controller's permissions are of use only to the controller, so eksup installs its own.
pub(super) fn want_controller(from: &Field<'_>, out: &mut Output) {
    if out.get(&key("network.endpoints")).is_some() {
        let reason = "without NAT, the controller's image must be in ECR; name it in `loadBalancerController.image`";
        return out.leave(from, reason);
    }
    out.set(&key("loadBalancerController.enabled"), true);
    let reason = "in place of these permissions, eksup installs the load balancer controller with a role \
                  of its own, so do not install a second one";
    out.remark(from, reason);
}

pub(super) fn has_controller(out: &Output) -> bool {
    out.has(&key("loadBalancerController"))
}

/// eksctl installs no controller.
pub(super) fn settle_controller(out: &mut Output) {
    if !has_controller(out) {
        out.set(&key("loadBalancerController.enabled"), false);
    }
}
