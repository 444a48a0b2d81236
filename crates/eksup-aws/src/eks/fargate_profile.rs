use std::sync::Arc;

use async_trait::async_trait;
use aws_sdk_eks::types::{self as sdk, FargateProfileStatus};
use eksup_engine::{Class, FieldChange, Live, Pass, Provider, Removal, Result, Status, Step};
use eksup_model::kinds::compute::{FargateProfile, PodSelector};

use super::{IN_USE, NOT_FOUND, tag_map, tags_of};
use crate::Aws;
use crate::adoption::marking;
use crate::error::OrFault;
use crate::values::{returned, text};

/// What EKS says of a role that it cannot see yet, and of routes that it cannot.
const UNSEEN: &[&str] = &[
    "Misconfigured PodExecutionRole Trust Policy",
    "is not a private subnet",
];

/// Every profile of the cluster, ours or not.
pub(crate) struct Profiles(pub Vec<sdk::FargateProfile>);

#[async_trait]
impl Provider<FargateProfile> for Aws {
    async fn list(&self, pass: &Pass) -> Result<Vec<Live<FargateProfile>>> {
        Ok(self.ours(&self.shared_profiles(pass).await?.0, live))
    }

    async fn read(
        &self,
        known: &Live<FargateProfile>,
        _step: &Step,
    ) -> Result<Option<Live<FargateProfile>>> {
        let found = self.fargate_profile(self.cluster(), &known.id).await?;
        Ok(found.map(|profile| live(known.key.clone(), &profile)))
    }

    async fn create(&self, wanted: &FargateProfile, step: &Step) -> Result<Live<FargateProfile>> {
        self.await_turn(&wanted.name, step).await?;
        let selectors = wanted.selectors.iter().map(|selector| {
            sdk::FargateProfileSelector::builder()
                .namespace(&selector.namespace)
                .set_labels(tag_map(&selector.labels))
                .build()
        });
        let request = self
            .eks()
            .create_fargate_profile()
            .cluster_name(self.cluster())
            .fargate_profile_name(&wanted.name)
            .pod_execution_role_arn(&wanted.role)
            .set_subnets(Some(wanted.subnets.clone()))
            .set_selectors(Some(selectors.collect()))
            .set_tags(tag_map(&wanted.tags));
        let reply = request.send().await.exists_on(IN_USE);
        let reply = reply.class_on_text(Class::Lagging, "InvalidParameterException", UNSEEN)?;
        Ok(live(step.key(), &returned(reply.fargate_profile)?))
    }

    async fn update(
        &self,
        live: &Live<FargateProfile>,
        _wanted: &FargateProfile,
        changes: &[FieldChange],
        _step: &Step,
    ) -> Result<()> {
        self.retag_eks(&live.output, changes).await
    }

    async fn delete(&self, live: &Live<FargateProfile>, step: &Step) -> Result<Removal> {
        self.await_turn(&live.id, step).await?;
        let request = self
            .eks()
            .delete_fargate_profile()
            .cluster_name(self.cluster())
            .fargate_profile_name(&live.id);
        let reply = request.send().await.blocked_on(IN_USE).none_on(NOT_FOUND)?;
        Ok(reply.map_or(Removal::Gone, |_| Removal::Started))
    }

    async fn adoptable(
        &self,
        wanted: &FargateProfile,
        pass: &Pass,
    ) -> Result<Option<Live<FargateProfile>>> {
        let profiles = self.shared_profiles(pass).await?;
        let named =
            (profiles.0.iter()).find(|one| one.fargate_profile_name() == Some(&wanted.name));
        let found = named.map(|profile| live(String::new(), profile));
        Ok(self.as_adopted(found, &wanted.tags, |spec| &mut spec.tags))
    }

    async fn adopt(
        &self,
        live: &Live<FargateProfile>,
        wanted: &FargateProfile,
        _step: &Step,
    ) -> Result<()> {
        self.edit_eks_tags(&live.output, marking(&wanted.tags))
            .await
    }

    async fn conflict(&self, wanted: &FargateProfile, pass: &Pass) -> Result<Option<String>> {
        let profiles = self.shared_profiles(pass).await?;
        let found = profiles
            .0
            .iter()
            .find(|one| one.fargate_profile_name() == Some(&wanted.name));
        let what = format!("the Fargate profile {}", wanted.name);
        Ok(self.name_conflict::<FargateProfile>(&what, found, &wanted.tags))
    }
}

impl Aws {
    /// The selectors of the cluster's active profiles that are not this environment's.
    pub async fn foreign_fargate_selectors(&self, pass: &Pass) -> Result<Vec<PodSelector>> {
        let profiles = self.shared_profiles(pass).await?;
        let all = (profiles.0.iter()).map(|profile| live(String::new(), profile));
        let foreign = all.filter(|profile| {
            let key = self.env.key_of::<FargateProfile>(&profile.spec.tags);
            key.is_none() && profile.status == Status::Ready
        });
        Ok(foreign.flat_map(|profile| profile.spec.selectors).collect())
    }

    pub(crate) async fn shared_profiles(&self, pass: &Pass) -> Result<Arc<Profiles>> {
        pass.once(async {
            if !self.has_cluster(pass).await? {
                return Ok(Profiles(Vec::new()));
            }
            let found = self.fargate_profiles(self.cluster()).await;
            Ok(Profiles(found.none_on(NOT_FOUND)?.unwrap_or_default()))
        })
        .await
    }

    /// A cluster's profiles are made and deleted one at a time.
    async fn await_turn(&self, own_name: &str, step: &Step) -> Result<()> {
        loop {
            let profiles = step
                .retry(|| async { self.shared_profiles(&step.pass()).await })
                .await?;
            let changing = profiles.0.iter().filter(|profile| {
                matches!(
                    profile.status(),
                    Some(FargateProfileStatus::Creating | FargateProfileStatus::Deleting)
                )
            });
            let Some(other) = changing
                .filter_map(|profile| profile.fargate_profile_name())
                .find(|name| *name != own_name)
            else {
                return step.permit_write();
            };
            step.wait(&format!("the profile {other}, which is changing"))
                .await?;
        }
    }
}

pub(crate) fn live(key: String, profile: &sdk::FargateProfile) -> Live<FargateProfile> {
    let name = text(profile.fargate_profile_name());
    let selectors = profile.selectors().iter().map(|selector| PodSelector {
        namespace: text(selector.namespace()),
        labels: tags_of(selector.labels()),
    });
    let issue = profile
        .health()
        .and_then(|health| health.issues().first()?.message());
    Live {
        key,
        id: name.clone(),
        spec: FargateProfile {
            name,
            role: text(profile.pod_execution_role_arn()),
            subnets: profile.subnets().to_vec(),
            selectors: selectors.collect(),
            tags: tags_of(profile.tags()),
        },
        output: text(profile.fargate_profile_arn()),
        status: match profile.status() {
            Some(FargateProfileStatus::Active) => Status::Ready,
            Some(FargateProfileStatus::Deleting) => Status::Deleting,
            Some(
                state @ (FargateProfileStatus::CreateFailed | FargateProfileStatus::DeleteFailed),
            ) => Status::Failed(issue.unwrap_or(state.as_str()).to_owned()),
            _ => Status::Busy("creating".to_owned()),
        },
    }
}
