//! Taking our marks off what is in the cluster. No pod restarts for it.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use eksup_engine::{Resource, Result};
use eksup_model::forget::{is_notes, unmarking};
use eksup_model::kinds::helm::Release;
use eksup_model::kinds::kube::{JobRun, Object, marks};

use crate::{Kube, aws_auth};

impl Kube {
    pub fn allow_taking_back(&self) {
        self.api.takes_back.store(true, Ordering::Relaxed);
    }

    /// No mark is left to tell a forgotten object by, so its name and having no owner must do.
    pub(crate) fn taken_back(&self, mut found: Object, wanted: &Object) -> Option<Object> {
        let is_free =
            found.label(marks::ENVIRONMENT_LABEL).is_none() && found.release_key().is_none();
        if !is_free || !self.api.takes_back.load(Ordering::Relaxed) {
            return None;
        }
        // Without a shape, the server's defaults would count as fields that left the file.
        let shape = wanted.annotation(marks::SHAPE_ANNOTATION);
        Arc::make_mut(&mut found.manifest)["metadata"]["annotations"][marks::SHAPE_ANNOTATION] =
            shape.into();
        Some(found)
    }

    pub async fn unmark(&self, resource: &Resource) -> Result<()> {
        if let Some(live) = resource.of_kind::<Release>() {
            return self.unmark_release(&live.spec).await;
        }
        let job = resource.of_kind::<JobRun>().map(|live| live.spec.job);
        let object = resource.of_kind::<Object>().map(|live| live.spec);
        match object.or(job).unwrap_or_else(aws_auth::bare) {
            notes if is_notes(&notes) => self.api.delete(&notes).await,
            object => self.unmark_object(&object).await,
        }
    }

    pub(crate) async fn unmark_object(&self, object: &Object) -> Result<()> {
        let found = self.api.reload(object).await?;
        match found.as_ref().and_then(unmarking) {
            Some(patch) => self.api.merge(object, &patch).await.map(drop),
            None => Ok(()),
        }
    }
}
