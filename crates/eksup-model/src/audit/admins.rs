//! Admins of the cluster whom neither the file, its creation nor AWS accounts for.

use std::collections::BTreeMap;
use std::time::Duration;

use eksup_config::matches_wildcard;
use eksup_engine::{Address, Inventory, Kind, Plan};
use jiff::Timestamp;

use super::Alert;
use crate::Environment;
use crate::kinds::compute::{FargateProfile, NodeGroup};
use crate::kinds::eks::{AccessEntry, Cluster};
use crate::kinds::iam::principal_key;
use crate::kinds::kube::{Json, Object};

/// On the whole cluster, the second reads every Secret and runs pods as any service account.
const ADMIN_POLICIES: [&str; 2] = [AccessEntry::ADMIN_POLICY, "AmazonEKSAdminPolicy"];
/// Far longer than EKS takes to make a cluster.
const CREATION: Duration = Duration::from_mins(30);

/// An access entry, whoever made it.
#[derive(Clone)]
pub struct Entry {
    pub spec: AccessEntry,
    pub created_at: Timestamp,
}

/// The Kubernetes users and groups that may do anything, each with the binding that says so.
#[derive(Default)]
pub struct AdminSubjects {
    users: BTreeMap<String, String>,
    groups: BTreeMap<String, String>,
}

impl AdminSubjects {
    pub fn new(roles: &[Object], bindings: &[Object]) -> Self {
        let allows_all = |role: &&Object| {
            role.manifest["rules"].items().iter().any(|rule| {
                let is_all = |field| rule[field].items().iter().any(|one| one == "*");
                ["apiGroups", "resources", "verbs"].into_iter().all(is_all)
            })
        };
        let almighty: Vec<_> = roles.iter().filter(allows_all).map(Object::name).collect();
        let mut found = Self::default();
        let grants_all = |one: &&Object| almighty.contains(&one.manifest["roleRef"]["name"].text());
        for binding in bindings.iter().filter(grants_all) {
            for subject in binding.manifest["subjects"].items() {
                let names = match subject["kind"].text() {
                    "User" => &mut found.users,
                    "Group" => &mut found.groups,
                    _ => continue,
                };
                names.insert(subject["name"].text().to_owned(), binding.name().to_owned());
            }
        }
        found
    }

    fn grant_to(&self, entry: &AccessEntry) -> Option<String> {
        let username = (entry.username.clone())
            .unwrap_or_else(|| AccessEntry::default_username(&entry.principal));
        // Whoever assumes a role chooses the session's name.
        let usernames =
            (username.replace("{{SessionName}}", "*")).replace("{{SessionNameRaw}}", "*");
        let groups = (self.groups.iter())
            .filter(|(name, _)| entry.groups.contains(name) || *name == "system:authenticated");
        let users = (self.users.iter()).filter(|(name, _)| matches_wildcard(&usernames, name));
        let mut grants = (groups.map(|one| ("group", one))).chain(users.map(|one| ("user", one)));
        grants.next().map(|(kind, (name, binding))| {
            format!("the Kubernetes {kind} {name} and the ClusterRoleBinding {binding}")
        })
    }
}

impl Entry {
    /// Whether only Kubernetes's bindings can say if it is an admin's.
    pub fn may_be_admin_by_rbac(&self) -> bool {
        self.spec.entry_type == AccessEntry::STANDARD && self.admin_policy().is_none()
    }

    fn admin_policy(&self) -> Option<&'static str> {
        let is_held = |name: &&str| {
            let scope = self.spec.policies.get(*name);
            scope.is_some_and(|scope| scope == &[AccessEntry::WHOLE_CLUSTER])
        };
        ADMIN_POLICIES.into_iter().find(is_held)
    }
}

/// Whether a principal's entry is accounted for, so that it need not be read.
pub fn is_explained(
    principal: &str,
    env: &Environment,
    inventory: &Inventory,
    plan: &Plan,
) -> bool {
    let key = principal_key(principal, &env.account);
    let is_it = |arn: String| principal_key(&arn, &env.account) == key;
    let cluster = inventory.get::<Cluster>(Cluster::KEY);
    let node_roles = inventory.all::<NodeGroup>().map(|group| group.spec.role);
    let pod_roles = inventory.all::<FargateProfile>().map(|one| one.spec.role);
    // EKS lets nobody but AWS make an entry for a service-linked role.
    principal.contains(":role/aws-service-role/")
        || cluster.is_some_and(|live| live.spec.tags.get(Cluster::CREATOR_TAG) == Some(&key))
        || node_roles.chain(pod_roles).any(is_it)
        // The plan itself compares an entry of ours.
        || (inventory.get::<AccessEntry>(&key)).is_some_and(|live| !live.spec.is_eks_own)
        || (plan.wanted::<AccessEntry>()).any(|one| one.address.key() == key && one.wanted.is_admin())
}

/// `entries` are those that are not [`is_explained`]. `untagged_since` is when the cluster was made,
/// if it has no tag that names its creator, whose entry is then the first that was made with it.
pub fn unexplained_admins(
    env: &Environment,
    entries: &[Entry],
    subjects: &AdminSubjects,
    untagged_since: Option<Timestamp>,
) -> Vec<Alert> {
    let came_with_cluster = |entry: &&Entry| {
        untagged_since.is_some_and(|made| entry.created_at < made + CREATION)
            && entry.spec.is_eks_own
            && entry.spec.is_admin()
    };
    let first = entries.iter().filter(came_with_cluster);
    let creator = first.min_by_key(|entry| entry.created_at);
    let others = (entries.iter())
        .filter(|entry| {
            creator.is_none_or(|creator| creator.spec.principal != entry.spec.principal)
        })
        .filter(|entry| entry.spec.entry_type == AccessEntry::STANDARD);
    let alert = |entry: &Entry| {
        let (spec, policy) = (&entry.spec, entry.admin_policy().map(str::to_owned));
        let grant = policy.or_else(|| subjects.grant_to(spec))?;
        let principal = &spec.principal;
        // Only such an entry serves as it is for a principal that the file names.
        let naming = if spec.is_admin() {
            "list it under `access.admins`, "
        } else {
            ""
        };
        Some(Alert {
            address: Address::new(AccessEntry::NAME, &principal_key(principal, &env.account)),
            message: format!(
                "{principal} is an admin of the cluster through {grant}, and the file does not say so"
            ),
            hint: format!(
                "remove it with `{}`, {naming}or accept its address under `drift.ignore`",
                spec.removal_command()
            ),
        })
    };
    others.filter_map(alert).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn at(minute: i64) -> Timestamp {
        Timestamp::from_second(minute * 60).unwrap()
    }

    fn entry(role: &str, minute: i64, policy: &str, namespaces: &[String]) -> Entry {
        let mut spec = AccessEntry {
            principal: format!("arn:aws:iam::111122223333:role/team/{role}"),
            entry_type: AccessEntry::STANDARD.to_owned(),
            policies: [(policy.to_owned(), AccessEntry::scope(namespaces))].into(),
            ..AccessEntry::default()
        };
        spec.is_eks_own = spec.is_admin();
        Entry {
            spec,
            created_at: at(minute),
        }
    }

    fn admin(role: &str, minute: i64) -> Entry {
        entry(role, minute, AccessEntry::ADMIN_POLICY, &[])
    }

    fn alerted(entries: &[Entry], subjects: &AdminSubjects, made: Option<i64>) -> Vec<String> {
        let env = Environment {
            name: "shop".to_owned(),
            region: "eu-west-1".to_owned(),
            account: "111122223333".to_owned(),
            cluster: None,
        };
        let alerts = unexplained_admins(&env, entries, subjects, made.map(at));
        let keys = alerts.iter().map(|alert| alert.address.key().to_owned());
        keys.collect()
    }

    #[test]
    fn without_a_tag_the_creator_is_the_first_admin_made_with_the_cluster() {
        let none = AdminSubjects::default();
        let entries = [admin("early", 12), admin("creator", 0), admin("late", 600)];
        assert_eq!(
            alerted(&entries, &none, Some(0)),
            ["role/early", "role/late"]
        );
        assert_eq!(alerted(&entries[2..], &none, Some(0)), ["role/late"]);
        assert_eq!(alerted(&entries, &none, None).len(), 3);
    }

    #[test]
    fn an_admin_policy_counts_only_on_the_whole_cluster() {
        let entries = [
            entry("a", 1, AccessEntry::ADMIN_POLICY, &["dev".to_owned()]),
            entry("b", 1, "AmazonEKSAdminPolicy", &[]),
            entry("c", 1, "AmazonEKSViewPolicy", &[]),
        ];
        assert_eq!(
            alerted(&entries, &AdminSubjects::default(), None),
            ["role/b"]
        );
    }

    #[test]
    fn a_group_or_user_that_is_bound_to_everything_is_an_admin() {
        let role = |name: &str, verbs: &str| {
            let rule = json!({"apiGroups": ["*"], "resources": ["*"], "verbs": [verbs]});
            Object::from(json!({"metadata": {"name": name}, "rules": [rule]}))
        };
        let binding = |role: &str, subject: Value| {
            Object::from(json!({"roleRef": {"name": role}, "subjects": [subject]}))
        };
        let session = "arn:aws:sts::111122223333:assumed-role/by-name/sam";
        let subjects = AdminSubjects::new(
            &[role("root", "*"), role("reader", "get")],
            &[
                binding("root", json!({"kind": "Group", "name": "owners"})),
                binding("root", json!({"kind": "User", "name": session})),
                binding("reader", json!({"kind": "Group", "name": "readers"})),
            ],
        );
        let member = |role, group: &str| {
            let mut entry = entry(role, 1, "AmazonEKSViewPolicy", &[]);
            entry.spec.groups.push(group.to_owned());
            entry
        };
        let entries = [
            member("owner", "owners"),
            member("reader", "readers"),
            member("by-name", "x"),
        ];
        assert_eq!(
            alerted(&entries, &subjects, None),
            ["role/owner", "role/by-name"]
        );
    }
}
