//! The controller deletes a load balancer with its group's last Ingress. A host's must outlive its
//! previews, or its DNS name would change between them and each first one would wait for a new one.

use eksup_engine::Result;
use eksup_model::kinds::kube::{Object, keeper, marks};
use k8s_openapi::api::networking::v1::Ingress;

use crate::Kube;
use crate::api::Query;

impl Kube {
    /// Before a preview's Ingress goes, leaves a keeper in its group if only previews are there.
    pub(crate) async fn keep_load_balancer(&self, leaving: &Object) -> Result<()> {
        // It would live in kube-system, which on an existing cluster is not ours to add to.
        let may_keep = self.is_preview && !self.is_on_existing;
        let Some(keeper) = keeper::of(leaving).filter(|_| may_keep) else {
            return Ok(());
        };
        // Another preview may be going at this very moment.
        let stays = |other: &Object| {
            let of_preview = marks::environment_label(other.namespace());
            other.alb_annotation("group.name") == keeper.alb_annotation("group.name")
                && other.label(marks::ENVIRONMENT_LABEL) != Some(&of_preview)
                && !other.is_deleting()
        };
        if !self
            .api
            .objects::<Ingress>(Query::default())
            .await?
            .iter()
            .any(stays)
        {
            self.apply(&keeper).await?;
        }
        Ok(())
    }
}
