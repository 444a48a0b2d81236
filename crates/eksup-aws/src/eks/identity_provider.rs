use async_trait::async_trait;
use aws_sdk_eks::types::{
    ConfigStatus, IdentityProviderConfig, OidcIdentityProviderConfig,
    OidcIdentityProviderConfigRequest,
};
use eksup_engine::{
    Class, Fault, FieldChange, Live, Pass, Provider, Removal, Result, Status, Step,
};
use eksup_model::kinds::eks::IdentityProvider;

use super::{IN_USE, NOT_FOUND, UpdateTarget, tag_map, tags_of};
use crate::Aws;
use crate::adoption::marking;
use crate::error::OrFault;
use crate::fan_out::read_each;

#[async_trait]
impl Provider<IdentityProvider> for Aws {
    async fn list(&self, pass: &Pass) -> Result<Vec<Live<IdentityProvider>>> {
        if !self.has_cluster(pass).await? {
            return Ok(Vec::new());
        }
        let listed = self.identity_provider_names().await?;
        read_each(
            listed
                .iter()
                .map(|name| self.read_identity_provider(name))
                .collect(),
        )
        .await
    }

    async fn read(
        &self,
        live: &Live<IdentityProvider>,
        _step: &Step,
    ) -> Result<Option<Live<IdentityProvider>>> {
        self.read_identity_provider(&live.spec.name).await
    }

    async fn create(
        &self,
        wanted: &IdentityProvider,
        step: &Step,
    ) -> Result<Live<IdentityProvider>> {
        let settings = &wanted.settings;
        let oidc = OidcIdentityProviderConfigRequest::builder()
            .identity_provider_config_name(&wanted.name)
            .issuer_url(&settings.issuer_url)
            .client_id(&settings.client_id)
            .set_username_claim(settings.username_claim.clone())
            .set_username_prefix(settings.username_prefix.clone())
            .set_groups_claim(settings.groups_claim.clone())
            .set_groups_prefix(settings.groups_prefix.clone())
            .set_required_claims(tag_map(&settings.required_claims));
        let request = self
            .eks()
            .associate_identity_provider_config()
            .cluster_name(self.cluster());
        let request = request
            .oidc(oidc.build().or_fault()?)
            .set_tags(tag_map(&wanted.tags));
        let started = request.send().await.exists_on(IN_USE);
        let started = started.class_on_text(Class::Blocked, IN_USE[0], &["in progress"])?;
        // A provider that EKS cannot reach simply disappears, and only the update says why.
        self.await_update(
            started.update,
            UpdateTarget::Cluster,
            "the association",
            step,
        )
        .await?;
        let found = self.read_identity_provider(&wanted.name).await;
        let unseen = || Fault::new(Class::Ambiguous, "the identity provider is not visible");
        found.ok().flatten().ok_or_else(unseen)
    }

    async fn update(
        &self,
        live: &Live<IdentityProvider>,
        _wanted: &IdentityProvider,
        changes: &[FieldChange],
        _step: &Step,
    ) -> Result<()> {
        self.retag_eks(&live.id, changes).await
    }

    async fn delete(&self, live: &Live<IdentityProvider>, _step: &Step) -> Result<Removal> {
        let request = self
            .eks()
            .disassociate_identity_provider_config()
            .cluster_name(self.cluster());
        let deleted = request
            .identity_provider_config(named(&live.spec.name)?)
            .send()
            .await;
        let started = deleted.blocked_on(IN_USE).none_on(NOT_FOUND)?;
        Ok(started.map_or(Removal::Gone, |_| Removal::Started))
    }

    async fn adoptable(
        &self,
        wanted: &IdentityProvider,
        _pass: &Pass,
    ) -> Result<Option<Live<IdentityProvider>>> {
        let found = self.any_identity_provider(&wanted.name).await?;
        Ok(self.as_adopted(found, &wanted.tags, |spec| &mut spec.tags))
    }

    async fn adopt(
        &self,
        live: &Live<IdentityProvider>,
        wanted: &IdentityProvider,
        _step: &Step,
    ) -> Result<()> {
        self.edit_eks_tags(&live.id, marking(&wanted.tags)).await
    }

    async fn conflict(&self, wanted: &IdentityProvider, pass: &Pass) -> Result<Option<String>> {
        if !self.has_cluster(pass).await? {
            return Ok(None);
        }
        let found = self.describe_identity_provider(&wanted.name).await?;
        let what = format!("the identity provider {}", wanted.name);
        Ok(self.name_conflict::<IdentityProvider>(&what, found, &wanted.tags))
    }
}

impl Aws {
    async fn describe_identity_provider(
        &self,
        name: &str,
    ) -> Result<Option<OidcIdentityProviderConfig>> {
        let request = self
            .eks()
            .describe_identity_provider_config()
            .cluster_name(self.cluster());
        let found = request.identity_provider_config(named(name)?).send().await;
        Ok(found
            .none_on(NOT_FOUND)?
            .and_then(|found| found.identity_provider_config?.oidc))
    }

    async fn read_identity_provider(&self, name: &str) -> Result<Option<Live<IdentityProvider>>> {
        let found = self.any_identity_provider(name).await?;
        Ok(found.filter(|one| self.key_of::<IdentityProvider>(&one.spec.tags).is_some()))
    }

    pub(crate) async fn identity_provider_names(&self) -> Result<Vec<String>> {
        let request = self.eks().list_identity_provider_configs();
        let listed = all!(request.cluster_name(self.cluster())).await?;
        Ok(listed.into_iter().map(|one| one.name).collect())
    }

    /// Whoever made it.
    pub(crate) async fn any_identity_provider(
        &self,
        name: &str,
    ) -> Result<Option<Live<IdentityProvider>>> {
        Ok(self
            .describe_identity_provider(name)
            .await?
            .and_then(|found| {
                let tags = tags_of(found.tags());
                let settings = eksup_config::IdentityProvider {
                    required_claims: tags_of(found.required_claims()),
                    issuer_url: found.issuer_url?,
                    client_id: found.client_id?,
                    username_claim: found.username_claim,
                    username_prefix: found.username_prefix,
                    groups_claim: found.groups_claim,
                    groups_prefix: found.groups_prefix,
                };
                Some(Live {
                    key: self
                        .env
                        .key_of::<IdentityProvider>(&tags)
                        .unwrap_or_default(),
                    id: found.identity_provider_config_arn?,
                    spec: IdentityProvider {
                        name: name.to_owned(),
                        settings,
                        tags,
                    },
                    output: (),
                    status: match found.status {
                        Some(ConfigStatus::Active) => Status::Ready,
                        Some(ConfigStatus::Deleting) => Status::Deleting,
                        _ => Status::Busy("the association".to_owned()),
                    },
                })
            }))
    }
}

fn named(name: &str) -> Result<IdentityProviderConfig> {
    IdentityProviderConfig::builder()
        .r#type("oidc")
        .name(name)
        .build()
        .or_fault()
}
