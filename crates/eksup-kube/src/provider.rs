//! The provider of every Kubernetes object.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use async_trait::async_trait;
use eksup_engine::{
    Class, Fault, FieldChange, Live, Pass, Provider, Purpose, Removal, Result, Status, Step,
};
use eksup_model::forget::{as_reclaimed, reclaimed_fields};
use eksup_model::kinds::kube::{Json, Object, ResourceType, managed_fields, marks};
use futures::future::try_join_all;
use serde_json::json;

use crate::api::Query;
use crate::teardown::is_held_by_controller_alone;
use crate::{Kube, readiness, types};

/// A watch ends as soon as there is news, so it may last this many polls.
const POLLS_PER_WATCH: u32 = 4;

#[async_trait]
impl Provider<Object> for Kube {
    async fn list(&self, pass: &Pass) -> Result<Vec<Live<Object>>> {
        let is_teardown = pass.purpose() == Purpose::Teardown;
        if is_teardown {
            self.api.client.disconnect().await;
        }
        if !self.api.client.has_cluster().await? {
            return Ok(Vec::new());
        }
        let objects = if is_teardown && self.owns_cluster() {
            self.with_effects_in_aws().await?
        } else {
            self.owned(pass).await?
        };
        Ok(objects.into_iter().map(live).collect())
    }

    async fn read(&self, known: &Live<Object>, step: &Step) -> Result<Option<Live<Object>>> {
        let found = self.read_again(known, step).await;
        found.map_err(|fault| self.without_patience(fault, step))
    }

    async fn create(&self, wanted: &Object, _step: &Step) -> Result<Live<Object>> {
        self.apply(wanted).await.map(live)
    }

    async fn update(
        &self,
        known: &Live<Object>,
        wanted: &Object,
        changes: &[FieldChange],
        _step: &Step,
    ) -> Result<()> {
        self.edit(known, wanted, changes).await
    }

    async fn delete(&self, known: &Live<Object>, step: &Step) -> Result<Removal> {
        let removal = async {
            // The same object may have been applied at another address since the plan.
            if self.current(known).await?.is_some() {
                // On an existing cluster `down` deletes as `up` does, and `up` has refused such a plan.
                let is_down = step.is_teardown() || self.is_on_existing;
                if is_down && known.spec.has_deletion_protection() {
                    self.lift_deletion_protection(&known.spec).await;
                }
                self.keep_load_balancer(&known.spec).await?;
                // Its successor takes over its pods and claims, which hold its data.
                if step.is_replacement() && known.spec.is("statefulset") {
                    self.api.delete_alone(&known.spec).await?;
                } else {
                    self.api.delete(&known.spec).await?;
                }
                if step.is_teardown() && known.spec.is("persistentvolumeclaim") {
                    self.release_claim(&known.spec).await?;
                }
            }
            Ok(Removal::Started)
        };
        removal
            .await
            .map_err(|fault| self.without_patience(fault, step))
    }

    async fn conflict(&self, wanted: &Object, pass: &Pass) -> Result<Option<String>> {
        struct HasCluster(bool);
        let has_cluster = async { self.api.client.has_cluster().await.map(HasCluster) };
        if !pass.once(has_cluster).await?.0 {
            return Ok(None);
        }
        let found = self.api.reload(wanted).await?;
        Ok(found.filter(|found| !self.owns(found)).map(|found| {
            match found.label(marks::ENVIRONMENT_LABEL) {
                Some(other) if other != self.label() => {
                    format!("it belongs to the environment {other}")
                }
                _ => "it exists, and eksup did not make it".to_owned(),
            }
        }))
    }

    async fn adoptable(&self, wanted: &Object, _pass: &Pass) -> Result<Option<Live<Object>>> {
        let found = self.api.reload(wanted).await?.map(as_reclaimed);
        let was_ours = |found: &Object| released_by(found) == Some(&self.env.name);
        Ok(
            found.and_then(|one| match wanted.may_adopt || was_ours(&one) {
                true => Some(live(one)),
                false => self.taken_back(one, wanted).map(live),
            }),
        )
    }

    async fn adopt(&self, known: &Live<Object>, _wanted: &Object, step: &Step) -> Result<()> {
        let mut marks = json!({"metadata": {
            "labels": {marks::ENVIRONMENT_LABEL: self.label()},
            "annotations": {marks::ADDRESS_ANNOTATION: step.address(), marks::RELEASED_ANNOTATION: null},
        }});
        let found = self.api.reload(&known.spec).await?;
        if let Some(entries) = found.as_ref().and_then(reclaimed_fields) {
            marks["metadata"]["managedFields"] = entries;
        } else if managed_fields::entries(&known.spec.manifest).is_empty() {
            // With no field set at all, the server would give every field to `before-first-apply`,
            // and so keep one that later leaves the file.
            marks["metadata"]["managedFields"] = json!([{
                "manager": marks::FIELD_MANAGER,
                "operation": "Update",
                "apiVersion": known.spec.manifest["apiVersion"],
                "fieldsType": "FieldsV1",
                "fieldsV1": {"f:metadata": {"f:labels": {".": {}}}},
            }]);
        }
        self.api.merge(&known.spec, &marks).await.map(drop)
    }

    async fn release(&self, known: &Live<Object>, _step: &Step) -> Result<()> {
        let manager = known.spec.label(marks::MANAGED_BY_LABEL);
        let anothers = manager.filter(|name| *name != marks::FIELD_MANAGER);
        let marks = json!({"metadata": {
            "labels": {marks::ENVIRONMENT_LABEL: null, marks::MANAGED_BY_LABEL: anothers},
            "annotations": {
                marks::ADDRESS_ANNOTATION: null,
                marks::SHAPE_ANNOTATION: null,
                marks::RELEASED_ANNOTATION: self.env.name,
            },
        }});
        if self.api.reload(&known.spec).await?.is_some() {
            self.api.merge(&known.spec, &marks).await?;
        }
        Ok(())
    }

    async fn pause(&self, known: &Live<Object>, suggested: Duration) {
        // A deleted claim is waited for until its volume is gone too, which no watch of it tells.
        let is_watchable = !known.spec.is("persistentvolumeclaim");
        // Nor does a watch of an Ingress tell that its bindings are gone.
        let limit =
            match known.status == Status::Deleting && is_held_by_controller_alone(&known.spec) {
                true => suggested / 4,
                false => suggested * POLLS_PER_WATCH,
            };
        if !is_watchable || self.api.watch(&known.spec, limit).await.is_none() {
            tokio::time::sleep(suggested).await;
        }
    }
}

pub(crate) fn live(object: Object) -> Live<Object> {
    let key = marks::key_on(&object.manifest).unwrap_or_else(|| object.key());
    Live {
        id: key.split_once('/').map_or("", |(_, name)| name).to_owned(),
        key,
        output: object.output(),
        status: readiness::of(&object),
        spec: object,
    }
}

fn released_by(object: &Object) -> Option<&str> {
    object.annotation(marks::RELEASED_ANNOTATION)
}

/// The type that it was last applied as. Its fields may be named otherwise in any other version.
fn applied_type(object: &Object) -> ResourceType {
    let mut resource_type = object.resource_type();
    if let Some(entry) = managed_fields::own_entry(&object.manifest) {
        entry["apiVersion"]
            .text()
            .clone_into(&mut resource_type.api_version);
    }
    resource_type
}

impl Kube {
    pub(crate) fn label(&self) -> String {
        marks::environment_label(&self.env.name)
    }

    /// One whose label was removed is still ours, and is mended by the next apply.
    pub(crate) fn owns(&self, object: &Object) -> bool {
        let was_applied = managed_fields::own_entry(&object.manifest).is_some();
        match object.label(marks::ENVIRONMENT_LABEL) {
            Some(label) => {
                label == self.label() && (was_applied || marks::key_on(&object.manifest).is_some())
            }
            None => was_applied && released_by(object).is_none(),
        }
    }

    /// One list for each type, however many objects there are.
    async fn owned(&self, pass: &Pass) -> Result<Vec<Object>> {
        let mut wanted: BTreeSet<_> = pass
            .locators::<Object>()
            .filter_map(ResourceType::parse)
            .collect();
        match pass.purpose() {
            Purpose::Recorded => {}
            _ if self.is_preview => wanted.extend(types::of_previews()),
            _ if self.is_on_existing => {
                wanted.extend(types::common().chain(types::class_parameters()))
            }
            _ => wanted.extend(types::common()),
        }
        let labels = format!("{}={}", marks::ENVIRONMENT_LABEL, self.label());
        let lists = wanted.iter().map(|resource_type| async {
            match self.api.list(resource_type, Query::labelled(&labels)).await {
                Err(fault) => self.despite(fault, resource_type).await,
                listed => listed,
            }
        });
        let mut by_key = BTreeMap::new();
        for object in try_join_all(lists).await?.into_iter().flatten() {
            let outlined = object.outline.as_ref().map(|_| object.key());
            if let Some(key) = marks::key_on(&object.manifest).or(outlined)
                && (applied_type(&object) == object.resource_type() || !by_key.contains_key(&key))
            {
                by_key.insert(key, object);
            }
        }
        Ok(by_key.into_values().collect())
    }

    async fn current(&self, known: &Live<Object>) -> Result<Option<Live<Object>>> {
        let Some(mut object) = self.api.reload(&known.spec).await? else {
            return Ok(None);
        };
        let applied = applied_type(&object);
        if applied != object.resource_type() {
            let converted = self
                .api
                .get(&applied, object.namespace(), object.name())
                .await?;
            object = converted.unwrap_or(object);
        }
        Ok(Some(live(object)).filter(|found| found.key == known.key))
    }

    async fn read_again(&self, known: &Live<Object>, step: &Step) -> Result<Option<Live<Object>>> {
        let found = match self.current(known).await? {
            // The storage driver may be the next to go.
            None if self.volume_remains(&known.spec).await? => Some(Live {
                status: Status::Deleting,
                ..known.clone()
            }),
            found => found,
        };
        let Some(mut found) = found else {
            return Ok(None);
        };
        if found.status == Status::Deleting && self.leaves_only_sweepings(&found.spec, step).await?
        {
            return Ok(None);
        }
        match &mut found.status {
            Status::Deleting => self.check_deletion(&found.spec, step).await?,
            Status::Settling(_) => {
                if let Some(status) = self.diagnose(&found.spec, step).await? {
                    found.status = status;
                }
            }
            Status::Failed(why) => {
                if let Some(failure) = self.last_failure(&found.spec).await? {
                    *why = format!("{why}; {failure}");
                }
            }
            _ => {}
        }
        Ok(Some(found))
    }

    /// A cluster that is going is not worth retrying: what its objects leave in AWS is swept.
    fn without_patience(&self, fault: Fault, step: &Step) -> Fault {
        if step.is_teardown()
            && self.owns_cluster()
            && fault.code.as_deref() != Some("TooManyRequests")
        {
            fault.with_class(Class::Fatal)
        } else {
            fault
        }
    }
}
