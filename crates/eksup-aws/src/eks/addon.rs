use async_trait::async_trait;
use aws_sdk_eks::types::{self as sdk, AddonPodIdentityAssociations, AddonStatus};
use eksup_engine::{Changes, FieldChange, Live, Pass, Provider, Removal, Result, Status, Step};
use eksup_model::Tags;
use eksup_model::kinds::eks::Addon;
use eksup_model::tags::TagEdits;
use serde_json::{Value, json};

use super::pod_identity::new_role_may_lag;
use super::{IN_USE, NOT_FOUND, UpdateTarget, tag_map, tags_of};
use crate::Aws;
use crate::adoption::marking;
use crate::error::OrFault;
use crate::fan_out::read_each;
use crate::values::{returned, text};

const CLUSTER_VERSION_TAG: &str = "eksup:cluster-version";

#[async_trait]
impl Provider<Addon> for Aws {
    async fn list(&self, pass: &Pass) -> Result<Vec<Live<Addon>>> {
        if !self.has_cluster(pass).await? {
            return Ok(Vec::new());
        }
        let names = self.addon_names(self.cluster()).await?;
        read_each(names.iter().map(|name| self.read_addon(name)).collect()).await
    }

    async fn read(&self, live: &Live<Addon>, _step: &Step) -> Result<Option<Live<Addon>>> {
        self.read_addon(&live.spec.name).await
    }

    async fn create(&self, wanted: &Addon, step: &Step) -> Result<Live<Addon>> {
        let mut tags = wanted.tags.clone();
        tags.extend(cluster_version_tag(wanted));
        let is_configured = wanted.configuration != json!({});
        let request = self
            .eks()
            .create_addon()
            .cluster_name(self.cluster())
            .addon_name(&wanted.name)
            .addon_version(&wanted.version)
            .resolve_conflicts(wanted.resolve_conflicts.into())
            .set_configuration_values(is_configured.then(|| wanted.configuration.to_string()))
            .set_service_account_role_arn(wanted.irsa_role.clone())
            .set_pod_identity_associations(
                Some(associations(wanted)?).filter(|all| !all.is_empty()),
            )
            .set_tags(tag_map(&tags));
        let created = new_role_may_lag(request.send().await.or_fault())
            .exists_on(IN_USE)?
            .addon;
        let created = returned(created)?;
        Ok(Live {
            key: step.key(),
            id: created.addon_arn.unwrap_or_default(),
            spec: wanted.clone(),
            output: (),
            status: Status::Busy("EKS to install it".to_owned()),
        })
    }

    async fn update(
        &self,
        live: &Live<Addon>,
        wanted: &Addon,
        changes: &[FieldChange],
        step: &Step,
    ) -> Result<()> {
        let on_the_way = wanted.step_after(&live.spec.version);
        if changes.go_beyond(&["tags", "clusterVersion"]) {
            // New values were checked against the wanted version, and an older one may not know them.
            let values = on_the_way.map_or(&wanted.configuration, |_| &live.spec.configuration);
            let values = (values.as_str()).map_or_else(|| values.to_string(), str::to_owned);
            // A role that is left out of the call is taken away, while associations would stay.
            let request = self
                .eks()
                .update_addon()
                .cluster_name(self.cluster())
                .addon_name(&wanted.name)
                .addon_version(on_the_way.unwrap_or(&wanted.version))
                .resolve_conflicts(wanted.resolve_conflicts.into())
                .configuration_values(values)
                .set_service_account_role_arn(wanted.irsa_role.clone())
                .set_pod_identity_associations(
                    Some(associations(wanted)?).filter(|_| changes.touch("podIdentity")),
                );
            let started = new_role_may_lag(request.send().await.or_fault()).blocked_on(IN_USE)?;
            if wanted.can_turn_healthy {
                let what = format!("the update of {}", wanted.name);
                self.await_update(
                    started.update,
                    UpdateTarget::Addon(&wanted.name),
                    &what,
                    step,
                )
                .await?;
            }
        }
        if on_the_way.is_some() {
            return Ok(());
        }
        // The tag comes last, because it tells a later run that this add-on's upgrade is done.
        let mut edits = TagEdits::of("tags", changes);
        if changes.touch("clusterVersion") {
            edits.set.extend(cluster_version_tag(wanted));
        }
        self.edit_eks_tags(&live.id, edits).await
    }

    async fn delete(&self, live: &Live<Addon>, _step: &Step) -> Result<Removal> {
        let request = self
            .eks()
            .delete_addon()
            .cluster_name(self.cluster())
            .addon_name(&live.spec.name);
        let deleted = request.preserve(live.spec.is_preserved()).send().await;
        let started = deleted.blocked_on(IN_USE).none_on(NOT_FOUND)?;
        Ok(started.map_or(Removal::Gone, |_| Removal::Started))
    }

    async fn adoptable(&self, wanted: &Addon, _pass: &Pass) -> Result<Option<Live<Addon>>> {
        let found = self.whole_addon(&wanted.name).await?;
        Ok(self.as_adopted(found, &wanted.tags, |spec| &mut spec.tags))
    }

    async fn adopt(&self, live: &Live<Addon>, wanted: &Addon, _step: &Step) -> Result<()> {
        let mut edits = marking(&wanted.tags);
        edits.set.extend(cluster_version_tag(wanted));
        self.edit_eks_tags(&live.id, edits).await
    }

    async fn conflict(&self, wanted: &Addon, pass: &Pass) -> Result<Option<String>> {
        if !self.has_cluster(pass).await? {
            return Ok(None);
        }
        let found = self.addon(self.cluster(), &wanted.name).await?;
        let what = format!("the add-on {}", wanted.name);
        Ok(self.name_conflict::<Addon>(&what, found, &wanted.tags))
    }
}

impl Aws {
    async fn read_addon(&self, name: &str) -> Result<Option<Live<Addon>>> {
        self.any_addon(name, |tags| self.env.key_of::<Addon>(tags))
            .await
    }

    /// Whoever made it.
    pub(crate) async fn whole_addon(&self, name: &str) -> Result<Option<Live<Addon>>> {
        self.any_addon(name, |_| Some(String::new())).await
    }

    /// The add-on, if `key` gives its tags a key.
    async fn any_addon(
        &self,
        name: &str,
        key: impl Fn(&Tags) -> Option<String>,
    ) -> Result<Option<Live<Addon>>> {
        let Some(addon) = self.addon(self.cluster(), name).await? else {
            return Ok(None);
        };
        let tags = tags_of(addon.tags());
        let Some(key) = key(&tags) else {
            return Ok(None);
        };
        // An add-on names its associations only by their ARNs, which end in their ids.
        let ids = addon
            .pod_identity_associations()
            .iter()
            .filter_map(|arn| arn.rsplit('/').next());
        let reads = ids.map(|id| self.association(self.cluster(), id));
        let associations = read_each(reads.collect()).await?;
        let roles = associations
            .into_iter()
            .filter_map(|one| one.service_account.zip(one.role_arn));
        Ok(Some(Live {
            key,
            id: text(addon.addon_arn()),
            output: (),
            status: status_of(&addon),
            spec: Addon {
                name: name.to_owned(),
                version: text(addon.addon_version()),
                cluster_version: tags.get(CLUSTER_VERSION_TAG).cloned(),
                configuration: configuration_of(addon.configuration_values().unwrap_or_default()),
                irsa_role: addon
                    .service_account_role_arn
                    .clone()
                    .filter(|arn| !arn.is_empty()),
                pod_identity: roles.collect(),
                has_failed_update: addon.status == Some(AddonStatus::UpdateFailed),
                tags,
                ..Addon::default()
            },
        }))
    }
}

fn status_of(addon: &sdk::Addon) -> Status {
    let issues = addon.health().map_or(&[][..], sdk::AddonHealth::issues);
    let with_causes = |state: &'static str| {
        let causes = issues.iter().filter_map(sdk::AddonIssue::message);
        [state]
            .into_iter()
            .chain(causes)
            .collect::<Vec<_>>()
            .join(": ")
    };
    match addon.status() {
        Some(AddonStatus::Active) => Status::Ready,
        // This is how an add-on waits for nodes, so it is no failure.
        Some(AddonStatus::Degraded) => Status::Settling(with_causes("its pods")),
        Some(AddonStatus::UpdateFailed) => Status::Broken(with_causes("its last update failed")),
        Some(AddonStatus::CreateFailed) => Status::Failed(with_causes("EKS could not install it")),
        Some(AddonStatus::DeleteFailed) => Status::Failed(with_causes("EKS could not remove it")),
        Some(AddonStatus::Deleting) => Status::Deleting,
        Some(AddonStatus::Updating) => Status::Busy("EKS to update it".to_owned()),
        _ => Status::Busy("EKS to install it".to_owned()),
    }
}

/// Others may have written YAML. Text that is neither is shown as it is.
fn configuration_of(text: &str) -> Value {
    if text.trim().is_empty() {
        return json!({});
    }
    let as_yaml = || serde_saphyr::from_str(text).ok().filter(Value::is_object);
    (serde_json::from_str(text).ok().or_else(as_yaml)).unwrap_or_else(|| text.into())
}

fn cluster_version_tag(addon: &Addon) -> Tags {
    let version = addon.cluster_version.clone();
    Tags::from_iter(version.map(|version| (CLUSTER_VERSION_TAG.to_owned(), version)))
}

fn associations(addon: &Addon) -> Result<Vec<AddonPodIdentityAssociations>> {
    let association = |(account, role)| {
        AddonPodIdentityAssociations::builder()
            .service_account(account)
            .role_arn(role)
            .build()
            .or_fault()
    };
    addon.pod_identity.iter().map(association).collect()
}
