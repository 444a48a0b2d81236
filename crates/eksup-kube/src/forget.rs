//! Taking our marks off what is in the cluster. No pod restarts for it.

use eksup_engine::{Resource, Result};
use eksup_model::forget::{is_notes, unmarking};
use eksup_model::kinds::helm::Release;
use eksup_model::kinds::kube::{JobRun, Object};

use crate::{Kube, aws_auth};

impl Kube {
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
