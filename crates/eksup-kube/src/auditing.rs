//! Reading as an auditor, who may not read Secrets, or the types that no `up` has applied yet.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use eksup_engine::{Class, Fault, Result};
use eksup_model::kinds::kube::{Object, ResourceType, SecretOutline};
use eksup_model::stack::AUDITORS;
use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::api::rbac::v1::ClusterRole;

use crate::Kube;

/// The types that this caller could not list, and that no object of ours has.
#[derive(Default)]
pub(crate) struct UnusedTypes(Mutex<BTreeSet<ResourceType>>);

impl Kube {
    /// Our objects of a type that could not be listed, if they can be known all the same.
    pub(crate) async fn despite(
        &self,
        fault: Fault,
        resource_type: &ResourceType,
    ) -> Result<Vec<Object>> {
        if fault.class == Class::Denied && resource_type.word() == "secret" {
            return self.outlined_secrets().await.ok_or(fault);
        }
        if fault.class != Class::Denied || !self.owns_cluster() {
            return Err(fault);
        }
        // The auditors' role names the group of each type that the file had when it was applied.
        let role = self.api.object::<ClusterRole>("", AUDITORS).await;
        let role = role.ok().flatten().map(|role| role.typed());
        let omits_group = |role: ClusterRole| {
            let rules = role.rules.into_iter().flatten();
            let mut groups = rules.flat_map(|rule| rule.api_groups.unwrap_or_default());
            !groups.any(|group| group == resource_type.group())
        };
        if !role.is_some_and(omits_group) {
            return Err(fault);
        }
        let mut unused = self.unused.0.lock().unwrap_or_else(PoisonError::into_inner);
        unused.insert(resource_type.clone());
        Ok(Vec::new())
    }

    /// `None` if no outlines can be read. A preview has them whenever it has a Secret.
    async fn outlined_secrets(&self) -> Option<Vec<Object>> {
        let namespace = match self.is_preview {
            true => &self.env.name,
            false => SecretOutline::NAMESPACE,
        };
        let found = (self.api).object::<ConfigMap>(namespace, SecretOutline::CONFIG_MAP);
        match found.await.ok()?.filter(|found| self.owns(found)) {
            Some(outlines) => Some(SecretOutline::secrets_in(&outlines)),
            None => self.is_preview.then(Vec::new),
        }
    }

    /// Whether objects of this type were taken not to exist, because they could not be listed.
    pub fn was_not_listed(&self, resource_type: &ResourceType) -> bool {
        let unused = self.unused.0.lock().unwrap_or_else(PoisonError::into_inner);
        unused.contains(resource_type)
    }
}
