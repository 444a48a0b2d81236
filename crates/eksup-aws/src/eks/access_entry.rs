use std::collections::BTreeMap;

use async_trait::async_trait;
use aws_sdk_eks::types::{self as sdk, AccessScope, AccessScopeType};
use eksup_engine::{
    Changes, Class, FieldChange, Live, Pass, Provider, Purpose, Removal, Result, Status, Step,
};
use eksup_model::adoption::is_unowned;
use eksup_model::kinds::eks::AccessEntry;
use eksup_model::kinds::iam::principal_key;
use jiff::Timestamp;

use super::{IN_USE, NOT_FOUND, tag_map, tags_of};
use crate::Aws;
use crate::adoption::marking;
use crate::error::OrFault;
use crate::fan_out::read_each;
use crate::values::{returned, text, timestamp};

const PRINCIPAL_ID_TAG: &str = "eksup:principal-id";

#[async_trait]
impl Provider<AccessEntry> for Aws {
    async fn list(&self, pass: &Pass) -> Result<Vec<Live<AccessEntry>>> {
        let is_named = |arn: &str| pass.locators::<AccessEntry>().any(|named| named == arn);
        let mut principals = self.principals_with_access(pass).await?;
        principals.retain(|arn| pass.purpose() != Purpose::Recorded || is_named(arn));
        let mut found =
            read_each(principals.iter().map(|arn| self.read_entry(arn)).collect()).await?;
        let adopts = self.adopts_with_cluster(pass).await?;
        found.retain(|entry| {
            self.owns_entry(entry)
                || (serves_as_it_is(entry, adopts) && is_named(&entry.spec.principal))
        });
        Ok(found)
    }

    async fn read(
        &self,
        live: &Live<AccessEntry>,
        _step: &Step,
    ) -> Result<Option<Live<AccessEntry>>> {
        self.read_entry(&live.spec.principal).await
    }

    async fn create(&self, wanted: &AccessEntry, _step: &Step) -> Result<Live<AccessEntry>> {
        let mut tags = wanted.tags.clone();
        tags.extend(
            wanted
                .principal_id
                .clone()
                .map(|id| (PRINCIPAL_ID_TAG.to_owned(), id)),
        );
        let request = self
            .eks()
            .create_access_entry()
            .cluster_name(self.cluster())
            .principal_arn(&wanted.principal)
            .r#type(&wanted.entry_type)
            .set_username(wanted.username.clone())
            .set_kubernetes_groups(Some(wanted.groups.clone()).filter(|groups| !groups.is_empty()))
            .set_tags(tag_map(&tags));
        // EKS has its own entry for the creator of a new cluster. Looking again finds that one.
        let created = request.send().await.exists_on(IN_USE);
        let created = created.class_on_text(
            Class::Lagging,
            "InvalidParameterException",
            &["invalid principal"],
        )?;
        let entry = returned(created.access_entry)?;
        Ok(self.live_entry(entry, BTreeMap::new()))
    }

    async fn update(
        &self,
        live: &Live<AccessEntry>,
        wanted: &AccessEntry,
        changes: &[FieldChange],
        _step: &Step,
    ) -> Result<()> {
        let (cluster, principal) = (self.cluster(), &live.spec.principal);
        let policies = || {
            changes
                .iter()
                .filter_map(|change| change.key_in("policies"))
        };
        let policy_arn = |name| {
            format!(
                "arn:{}:eks::aws:cluster-access-policy/{name}",
                self.env.partition().id()
            )
        };
        for (name, namespaces) in
            policies().filter_map(|name| Some((name, wanted.policies.get(name)?)))
        {
            let request = self
                .eks()
                .associate_access_policy()
                .cluster_name(cluster)
                .principal_arn(principal);
            let request = request
                .policy_arn(policy_arn(name))
                .access_scope(scope_of(namespaces));
            request.send().await.lagging_on(NOT_FOUND)?;
        }
        if changes.touch("username") || changes.touch("groups") {
            let username = wanted
                .username
                .clone()
                .unwrap_or_else(|| AccessEntry::default_username(principal));
            let request = self
                .eks()
                .update_access_entry()
                .cluster_name(cluster)
                .principal_arn(principal);
            let request = request
                .username(username)
                .set_kubernetes_groups(Some(wanted.groups.clone()));
            request.send().await.lagging_on(NOT_FOUND)?;
        }
        for name in policies().filter(|name| !wanted.policies.contains_key(*name)) {
            let request = self
                .eks()
                .disassociate_access_policy()
                .cluster_name(cluster)
                .principal_arn(principal);
            request
                .policy_arn(policy_arn(name))
                .send()
                .await
                .none_on(NOT_FOUND)?;
        }
        self.retag_eks(&live.id, changes).await
    }

    async fn delete(&self, live: &Live<AccessEntry>, _step: &Step) -> Result<Removal> {
        let request = self
            .eks()
            .delete_access_entry()
            .cluster_name(self.cluster());
        let deleted = request.principal_arn(&live.spec.principal).send().await;
        deleted.blocked_on(IN_USE).none_on(NOT_FOUND)?;
        Ok(Removal::Gone)
    }

    async fn adoptable(
        &self,
        wanted: &AccessEntry,
        _pass: &Pass,
    ) -> Result<Option<Live<AccessEntry>>> {
        let mut found = self.read_entry(&wanted.principal).await?;
        if let Some(entry) = &mut found {
            entry.spec.is_eks_own = false;
        }
        Ok(self.as_adopted(found, &wanted.tags, |spec| &mut spec.tags))
    }

    async fn adopt(
        &self,
        live: &Live<AccessEntry>,
        wanted: &AccessEntry,
        _step: &Step,
    ) -> Result<()> {
        let mut edits = marking(&wanted.tags);
        let id = wanted.principal_id.clone();
        edits
            .set
            .extend(id.map(|id| (PRINCIPAL_ID_TAG.to_owned(), id)));
        self.edit_eks_tags(&live.id, edits).await
    }

    async fn conflict(&self, wanted: &AccessEntry, pass: &Pass) -> Result<Option<String>> {
        if !self.has_access_entries(pass).await? {
            return Ok(None);
        }
        let adopts = self.adopts_with_cluster(pass).await?;
        let found = self.read_entry(&wanted.principal).await?;
        let is_taken =
            found.is_some_and(|entry| !self.owns_entry(&entry) && !serves_as_it_is(&entry, adopts));
        Ok(is_taken.then(|| {
            format!(
                "{} already has an access entry, which eksup did not make",
                wanted.principal
            )
        }))
    }
}

impl Aws {
    /// EKS refuses every call about them on a cluster that reads only aws-auth.
    async fn has_access_entries(&self, pass: &Pass) -> Result<bool> {
        let cluster = self.own_cluster(pass).await?;
        Ok(cluster.is_some_and(|one| one.spec.has_access_entries())
            && self.has_cluster(pass).await?)
    }

    /// The ARN of every principal that has an access entry.
    pub(crate) async fn principals_with_access(&self, pass: &Pass) -> Result<Vec<String>> {
        struct Principals(Vec<String>);
        if !self.has_access_entries(pass).await? {
            return Ok(Vec::new());
        }
        let listed = async { (self.access_entry_principals(self.cluster()).await).map(Principals) };
        Ok(pass.once(Box::pin(listed)).await?.0.clone())
    }

    /// EKS leaves the entry that it made for a group's role. That would shut out the nodes of a
    /// later role with the same ARN, because it stays bound to the old one.
    pub(crate) async fn remove_node_entry(&self, role_arn: &str, step: &Step) -> Result<()> {
        if step.is_teardown() || !self.has_access_entries(&step.pass()).await? {
            return Ok(());
        }
        if let Some(entry) = self.read_entry(role_arn).await?
            && entry.spec.entry_type != AccessEntry::STANDARD
        {
            Provider::<AccessEntry>::delete(self, &entry, step).await?;
        }
        Ok(())
    }

    fn owns_entry(&self, entry: &Live<AccessEntry>) -> bool {
        self.env.key_of::<AccessEntry>(&entry.spec.tags).is_some()
    }

    /// The principal's entry, whoever made it.
    async fn read_entry(&self, principal: &str) -> Result<Option<Live<AccessEntry>>> {
        let found = self.read_dated_entry(principal).await?;
        Ok(found.map(|(entry, _)| entry))
    }

    /// The same, with the time at which it was made.
    pub(crate) async fn read_dated_entry(
        &self,
        principal: &str,
    ) -> Result<Option<(Live<AccessEntry>, Option<Timestamp>)>> {
        let Some(entry) = self.access_entry(self.cluster(), principal).await? else {
            return Ok(None);
        };
        let mut policies = BTreeMap::new();
        if let Some(AccessEntry::STANDARD | AccessEntry::AUTO_MODE_NODE) = entry.r#type() {
            let request = self
                .eks()
                .list_associated_access_policies()
                .cluster_name(self.cluster());
            let associated = all!(request.principal_arn(principal)).await;
            let Some(associated) = associated.none_on(NOT_FOUND)? else {
                return Ok(None);
            };
            policies.extend(associated.iter().filter_map(policy_of));
        }
        let created_at = entry.created_at().and_then(timestamp);
        Ok(Some((self.live_entry(entry, policies), created_at)))
    }

    fn live_entry(
        &self,
        entry: sdk::AccessEntry,
        policies: BTreeMap<String, Vec<String>>,
    ) -> Live<AccessEntry> {
        let principal = text(entry.principal_arn());
        let tags = tags_of(entry.tags());
        let mut spec = AccessEntry {
            principal_id: tags.get(PRINCIPAL_ID_TAG).cloned(),
            entry_type: entry.r#type().unwrap_or(AccessEntry::STANDARD).to_owned(),
            cluster: self.cluster().to_owned(),
            is_caller: self.is_caller(&principal),
            principal,
            policies,
            tags,
            ..AccessEntry::default()
        };
        // A node's user name and groups are EKS's to choose.
        let is_for_nodes = spec.entry_type != AccessEntry::STANDARD;
        if !is_for_nodes {
            spec.username = entry
                .username
                .filter(|name| !AccessEntry::is_default_username(name, &spec.principal));
            spec.groups = entry.kubernetes_groups.unwrap_or_default();
        }
        let is_ours = self.env.key_of::<AccessEntry>(&spec.tags).is_some();
        spec.is_eks_own = !is_ours && (is_for_nodes || spec.is_admin());
        Live {
            key: principal_key(&spec.principal, &self.env.account),
            id: entry.access_entry_arn.unwrap_or_default(),
            spec,
            output: (),
            status: Status::Ready,
        }
    }
}

/// An admin's entry does, unless the run takes over another tool's cluster, admins and all.
fn serves_as_it_is(entry: &Live<AccessEntry>, adopts: bool) -> bool {
    let spec = &entry.spec;
    spec.is_eks_own
        && !(adopts && spec.entry_type == AccessEntry::STANDARD && is_unowned(&spec.tags))
}

fn policy_of(associated: &sdk::AssociatedAccessPolicy) -> Option<(String, Vec<String>)> {
    let name = associated.policy_arn()?.rsplit('/').next()?;
    let scope = associated
        .access_scope()
        .filter(|scope| scope.r#type() == Some(&AccessScopeType::Namespace));
    Some((
        name.to_owned(),
        AccessEntry::scope(scope.map_or(&[][..], AccessScope::namespaces)),
    ))
}

fn scope_of(namespaces: &[String]) -> AccessScope {
    let scope = AccessScope::builder();
    if namespaces == [AccessEntry::WHOLE_CLUSTER] {
        scope.r#type(AccessScopeType::Cluster).build()
    } else {
        scope
            .r#type(AccessScopeType::Namespace)
            .set_namespaces(Some(namespaces.to_vec()))
            .build()
    }
}
