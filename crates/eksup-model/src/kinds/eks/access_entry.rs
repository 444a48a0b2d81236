use std::collections::BTreeMap;

use eksup_engine::{Effect, FieldChange, Fields, Hazard, Kind, LastApplied, Risk, Stage};

use crate::kinds::iam::without_path;
use crate::kinds::{Policy, Registered, Section};
use crate::{Tags, stages};

/// One principal's way into the cluster. A principal can have only one, so its key is the principal's.
#[derive(Clone, Debug, Default)]
pub struct AccessEntry {
    pub principal: String,
    /// IAM's unique id, to which EKS binds the entry. It is unknown in other accounts.
    pub principal_id: Option<String>,
    /// [`Self::STANDARD`], or a type of node.
    pub entry_type: String,
    /// `None` for the name that EKS chooses.
    pub username: Option<String>,
    pub groups: Vec<String>,
    /// The namespaces of each access policy, by its name; [`Self::WHOLE_CLUSTER`] for all.
    pub policies: BTreeMap<String, Vec<String>>,
    /// It is an admin's or nodes' entry that eksup did not make, as those that EKS makes are.
    /// It serves, but is never touched.
    pub is_eks_own: bool,
    /// The name of the cluster that it was found in.
    pub cluster: String,
    pub is_caller: bool,
    pub tags: Tags,
}

impl AccessEntry {
    pub const STANDARD: &str = "STANDARD";
    pub const LINUX_NODE: &str = "EC2_LINUX";
    pub const WINDOWS_NODE: &str = "EC2_WINDOWS";
    pub const AUTO_MODE_NODE: &str = "EC2";
    pub const WHOLE_CLUSTER: &str = "(cluster)";
    pub const ADMIN_POLICY: &str = "AmazonEKSClusterAdminPolicy";

    /// The scope of a policy that applies to `namespaces`, or everywhere if there are none.
    pub fn scope(namespaces: &[String]) -> Vec<String> {
        let mut scope = namespaces.to_vec();
        scope.extend(
            namespaces
                .is_empty()
                .then(|| Self::WHOLE_CLUSTER.to_owned()),
        );
        scope.sort();
        scope.dedup();
        scope
    }

    /// The Kubernetes user name that EKS gives a principal unless it is told another.
    pub fn default_username(principal: &str) -> String {
        match without_path(principal).split_once(":role/") {
            Some((account, name)) => {
                let account = account.replace(":iam:", ":sts:");
                format!("{account}:assumed-role/{name}/{{{{SessionName}}}}")
            }
            None => principal.to_owned(),
        }
    }

    /// AWS's documentation does not say whether a user's path is part of it, so both forms count.
    pub fn is_default_username(name: &str, principal: &str) -> bool {
        name == Self::default_username(principal) || name == without_path(principal)
    }

    pub fn is_admin(&self) -> bool {
        self.policies
            .get(Self::ADMIN_POLICY)
            .is_some_and(|scope| scope == &[Self::WHOLE_CLUSTER])
    }

    pub(crate) fn removal_command(&self) -> String {
        // A path may hold any printable character, so the ARN is quoted for a shell.
        let (cluster, principal) = (&self.cluster, self.principal.replace('\'', r"'\''"));
        format!(
            "aws eks delete-access-entry --cluster-name {cluster} --principal-arn '{principal}'"
        )
    }

    fn loses_permissions_to(&self, next: &Self) -> bool {
        let narrowed = |(name, scope): (&String, &Vec<String>)| {
            next.policies.get(name).is_none_or(|next| {
                next != &[Self::WHOLE_CLUSTER] && scope.iter().any(|one| !next.contains(one))
            })
        };
        let leaves_group = self.groups.iter().any(|group| !next.groups.contains(group));
        !next.is_admin() && (leaves_group || self.policies.iter().any(narrowed))
    }
}

impl Kind for AccessEntry {
    const NAME: &'static str = "access-entry";
    const STAGE: &'static Stage = &stages::ACCESS;
    type Output = ();

    fn fields(&self, fields: &mut Fields) {
        fields
            .exact("principal", &self.principal)
            .replaces("an entry is for one ARN");
        fields
            .optional("principalId", &self.principal_id)
            .replaces("the principal was made again, and the entry is bound to the old one");
        fields
            .exact("type", &self.entry_type)
            .replaces("an entry's type is fixed");
        fields.exact("username", &self.username).grants();
        fields.set("groups", &self.groups).grants();
        fields.map("policies", &self.policies).grants();
        fields.shared("tags", &self.tags);
    }

    fn diff(&self, live: &Self, last_applied: &LastApplied) -> Vec<FieldChange> {
        let mut changes = Fields::of(self).diff(&Fields::of(live), last_applied);
        if live.is_eks_own {
            changes.retain(|change| change.is("type"));
            for change in &mut changes {
                change.effect = Effect::Refuse;
                change.reason =
                    Some("the principal has an entry that eksup did not make".to_owned());
            }
        }
        // Without its tag, nothing says which principal the entry is bound to.
        changes.retain(|change| !(change.is("principalId") && change.before.is_null()));
        changes
    }

    fn summary(&self) -> String {
        if self.entry_type != Self::STANDARD {
            return self.entry_type.clone();
        }
        let grants: Vec<_> = self.policies.keys().chain(&self.groups).cloned().collect();
        grants.join(", ")
    }

    fn predict(&self) {}

    fn hazards(&self, after: Option<&Self>, _: &[FieldChange]) -> Vec<Hazard> {
        if self.entry_type != Self::STANDARD {
            return Vec::new();
        }
        let loss = match after {
            None => "access to the cluster",
            Some(after) if self.loses_permissions_to(after) => "permissions in the cluster",
            Some(_) => return Vec::new(),
        };
        let principal = &self.principal;
        vec![if self.is_caller {
            Hazard::new(Risk::Lockout, format!("you ({principal}) lose {loss}"))
        } else {
            Hazard::new(Risk::AccessLoss, format!("{principal} loses {loss}"))
        }]
    }

    fn locator(&self) -> Option<String> {
        Some(self.principal.clone())
    }

    fn kept(&self) -> Option<String> {
        self.is_eks_own.then(|| match self.is_admin() {
            true => format!(
                "{} is still an admin, through an entry that eksup did not make, such as the one that \
                 EKS gives a cluster's creator. To end that, make sure that another admin is left, and run `{}`",
                self.principal,
                self.removal_command()
            ),
            false => "EKS made this entry, so it stays".to_owned(),
        })
    }

    fn is_contained(&self) -> bool {
        true
    }
}

impl Registered for AccessEntry {
    const SECTION: Section = Section::Cluster;

    fn permissions(policy: &mut Policy<'_>) {
        policy.read_eks("DescribeAccessEntry ListAccessEntries ListAssociatedAccessPolicies");
        policy.write_eks("CreateAccessEntry DeleteAccessEntry UpdateAccessEntry");
        policy.write_eks("AssociateAccessPolicy DisassociateAccessPolicy");
    }
}
