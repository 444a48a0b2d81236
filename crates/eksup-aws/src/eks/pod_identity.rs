use async_trait::async_trait;
use aws_sdk_eks::types::PodIdentityAssociation;
use eksup_engine::{
    Changes, Class, Fault, FieldChange, Live, Pass, Provider, Removal, Result, Status, Step,
};
use eksup_model::kinds::eks::PodIdentity;

use super::{IN_USE, NOT_FOUND, tag_map, tags_of};
use crate::Aws;
use crate::adoption::marking;
use crate::error::OrFault;

#[async_trait]
impl Provider<PodIdentity> for Aws {
    async fn list(&self, pass: &Pass) -> Result<Vec<Live<PodIdentity>>> {
        let found = self.cluster_associations(None, pass).await?;
        // An add-on's associations are its own, whatever tags they have.
        let unowned = found
            .iter()
            .filter(|association| association.owner_arn.is_none());
        Ok(unowned
            .filter_map(|association| self.live_association(association))
            .collect())
    }

    async fn read(
        &self,
        live: &Live<PodIdentity>,
        _step: &Step,
    ) -> Result<Option<Live<PodIdentity>>> {
        let found = self
            .association(self.associated_cluster(), id_of(live))
            .await?;
        Ok(found.and_then(|association| self.live_association(&association)))
    }

    async fn create(&self, wanted: &PodIdentity, _step: &Step) -> Result<Live<PodIdentity>> {
        let request = self
            .eks()
            .create_pod_identity_association()
            .cluster_name(self.associated_cluster())
            .namespace(&wanted.namespace)
            .service_account(&wanted.service_account)
            .role_arn(&wanted.role_arn)
            .set_tags(tag_map(&wanted.tags));
        let created = new_role_may_lag(request.send().await.or_fault())
            .exists_on(IN_USE)?
            .association;
        let created = created.and_then(|association| self.live_association(&association));
        created
            .ok_or_else(|| Fault::new(Class::Ambiguous, "EKS did not return the new association"))
    }

    async fn update(
        &self,
        live: &Live<PodIdentity>,
        wanted: &PodIdentity,
        changes: &[FieldChange],
        _step: &Step,
    ) -> Result<()> {
        if changes.go_beyond(&["tags"]) {
            let request = self
                .eks()
                .update_pod_identity_association()
                .cluster_name(self.associated_cluster())
                .association_id(id_of(live))
                .role_arn(&wanted.role_arn)
                .set_target_role_arn(live.spec.target_role_arn.as_ref().map(|_| String::new()));
            new_role_may_lag(request.send().await.or_fault())?;
        }
        self.retag_eks(&live.id, changes).await
    }

    async fn delete(&self, live: &Live<PodIdentity>, _step: &Step) -> Result<Removal> {
        let request = self
            .eks()
            .delete_pod_identity_association()
            .cluster_name(self.associated_cluster());
        request
            .association_id(id_of(live))
            .send()
            .await
            .none_on(NOT_FOUND)?;
        Ok(Removal::Gone)
    }

    async fn adoptable(
        &self,
        wanted: &PodIdentity,
        pass: &Pass,
    ) -> Result<Option<Live<PodIdentity>>> {
        let named = self.cluster_associations(Some(wanted), pass).await?.pop();
        let named = named.filter(|association| association.owner_arn.is_none());
        let found = named.and_then(|association| live(String::new(), &association));
        Ok(self.as_adopted(found, &wanted.tags, |spec| &mut spec.tags))
    }

    async fn adopt(
        &self,
        live: &Live<PodIdentity>,
        wanted: &PodIdentity,
        _step: &Step,
    ) -> Result<()> {
        self.edit_eks_tags(&live.id, marking(&wanted.tags)).await
    }

    async fn conflict(&self, wanted: &PodIdentity, pass: &Pass) -> Result<Option<String>> {
        let what = format!(
            "an association for {}/{}",
            wanted.namespace, wanted.service_account
        );
        let found = self.cluster_associations(Some(wanted), pass).await?.pop();
        Ok(self.name_conflict::<PodIdentity>(&what, found, &wanted.tags))
    }
}

impl Aws {
    fn associated_cluster(&self) -> &str {
        (self.existing_cluster()).map_or(self.cluster(), |target| &target.name)
    }

    /// All of the cluster's associations, or those for the service account of `like`.
    async fn cluster_associations(
        &self,
        like: Option<&PodIdentity>,
        pass: &Pass,
    ) -> Result<Vec<PodIdentityAssociation>> {
        let has_cluster = match self.existing_cluster() {
            Some(target) => target.serving().is_some(),
            None => self.has_cluster(pass).await?,
        };
        if !has_cluster {
            return Ok(Vec::new());
        }
        let only = like.map(|like| (&*like.namespace, &*like.service_account));
        let listed = self
            .association_summaries(self.associated_cluster(), only)
            .await?;
        self.associations(self.associated_cluster(), &listed).await
    }

    fn live_association(&self, association: &PodIdentityAssociation) -> Option<Live<PodIdentity>> {
        live(self.key_of::<PodIdentity>(association)?, association)
    }
}

fn live(key: String, association: &PodIdentityAssociation) -> Option<Live<PodIdentity>> {
    let tags = tags_of(association.tags());
    Some(Live {
        key,
        id: association.association_arn.clone()?,
        spec: PodIdentity {
            namespace: association.namespace.clone()?,
            service_account: association.service_account.clone()?,
            role_arn: association.role_arn.clone()?,
            target_role_arn: association
                .target_role_arn
                .clone()
                .filter(|arn| !arn.is_empty()),
            tags,
        },
        output: (),
        status: Status::Ready,
    })
}

/// The last part of its ARN.
fn id_of(live: &Live<PodIdentity>) -> &str {
    live.id.rsplit('/').next().unwrap_or_default()
}

/// For the calls that bind a service account to a role, an add-on's included.
pub(super) fn new_role_may_lag<T>(result: Result<T>) -> Result<T> {
    let unseen = [
        "does not exist",
        "CREATE_FAILED",
        "Trust policy of the role",
    ];
    result.class_on_text(Class::Lagging, "InvalidParameterException", &unseen)
}
