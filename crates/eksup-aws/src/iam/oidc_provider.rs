use super::tags::Taggable;
use async_trait::async_trait;
use eksup_engine::{
    Changes, FieldChange, Kind, Live, Pass, Probe, Provider, Purpose, Removal, Result, Status,
    Step, UNKNOWN,
};
use eksup_model::kinds::iam::{OidcProvider, OidcProviderOutput};
use eksup_model::tags::TagEdits;

use super::{NOT_FOUND, TAKEN, tag_list, tags_of};
use crate::Aws;
use crate::error::OrFault;
use crate::fan_out::read_each;

#[async_trait]
impl Provider<OidcProvider> for Aws {
    async fn list(&self, pass: &Pass) -> Result<Vec<Live<OidcProvider>>> {
        // IAM cannot filter providers, so all are read only if one may have outlived its cluster.
        if pass.purpose() != Purpose::Teardown
            && let Some(cluster) = self.own_cluster(pass).await?
            && let Some(issuer) = cluster.output.issuer.strip_prefix("https://")
            && let Some(current) = self.read_oidc_provider(issuer).await?
        {
            return Ok(vec![current]);
        }
        let listed = self
            .iam()
            .list_open_id_connect_providers()
            .send()
            .await
            .or_fault()?;
        let issuers = listed
            .open_id_connect_provider_list()
            .iter()
            .filter_map(|provider| Some(provider.arn()?.split_once('/')?.1))
            .filter(|issuer| issuer.contains("eks") && issuer.contains(&self.env.region));
        read_each(
            issuers
                .map(|issuer| self.read_oidc_provider(issuer))
                .collect(),
        )
        .await
    }

    async fn read(
        &self,
        live: &Live<OidcProvider>,
        _step: &Step,
    ) -> Result<Option<Live<OidcProvider>>> {
        self.read_oidc_provider(&live.spec.issuer).await
    }

    async fn create(&self, wanted: &OidcProvider, step: &Step) -> Result<Live<OidcProvider>> {
        // IAM trusts the authority behind EKS's issuers, so it needs no thumbprint.
        let request = self
            .iam()
            .create_open_id_connect_provider()
            .url(format!("https://{}", wanted.issuer))
            .set_client_id_list(Some(wanted.audiences.clone()))
            .set_tags(tag_list(&wanted.tags)?);
        request.send().await.exists_on(TAKEN)?;
        Ok(self.live_oidc_provider(step.key(), wanted.clone()))
    }

    async fn update(
        &self,
        live: &Live<OidcProvider>,
        wanted: &OidcProvider,
        changes: &[FieldChange],
        _step: &Step,
    ) -> Result<()> {
        let (iam, arn) = (self.iam(), &live.id);
        if changes.touch("audiences") {
            let found = &live.spec.audiences;
            for audience in wanted.audiences.iter().filter(|one| !found.contains(one)) {
                let request = iam
                    .add_client_id_to_open_id_connect_provider()
                    .client_id(audience);
                request
                    .open_id_connect_provider_arn(arn)
                    .send()
                    .await
                    .or_fault()?;
            }
            for audience in found.iter().filter(|one| !wanted.audiences.contains(one)) {
                let request = iam
                    .remove_client_id_from_open_id_connect_provider()
                    .client_id(audience);
                request
                    .open_id_connect_provider_arn(arn)
                    .send()
                    .await
                    .or_fault()?;
            }
        }
        self.edit_iam_tags(Taggable::OidcProvider(arn), TagEdits::of("tags", changes))
            .await
    }

    async fn delete(&self, live: &Live<OidcProvider>, _step: &Step) -> Result<Removal> {
        let request = self.iam().delete_open_id_connect_provider();
        let deleted = request.open_id_connect_provider_arn(&live.id).send().await;
        deleted.none_on(NOT_FOUND)?;
        Ok(Removal::Gone)
    }

    async fn conflict(&self, wanted: &OidcProvider, _pass: &Pass) -> Result<Option<String>> {
        if wanted.issuer == UNKNOWN {
            return Ok(None);
        }
        let found = self.get_oidc_provider(&wanted.issuer).await?;
        let arn = self.oidc_provider_arn(&wanted.issuer);
        Ok(self.name_conflict::<OidcProvider>(&arn, found.map(|found| found.tags), &wanted.tags))
    }
}

/// For a provider that is used and not owned.
#[async_trait]
impl Probe<OidcProvider> for Aws {
    async fn probe(&self, wanted: &OidcProvider) -> Result<(Status, OidcProviderOutput)> {
        let status = match self.get_oidc_provider(&wanted.issuer).await? {
            Some(_) => Status::Ready,
            None => Status::Broken("it was deleted after the plan was made".to_owned()),
        };
        Ok((status, wanted.predict()))
    }
}

impl Aws {
    fn oidc_provider_arn(&self, issuer: &str) -> String {
        self.env.iam_arn(&format!("oidc-provider/{issuer}"))
    }

    pub(crate) async fn get_oidc_provider(&self, issuer: &str) -> Result<Option<OidcProvider>> {
        let request = self.iam().get_open_id_connect_provider();
        let found = request
            .open_id_connect_provider_arn(self.oidc_provider_arn(issuer))
            .send()
            .await;
        Ok(found.none_on(NOT_FOUND)?.map(|found| OidcProvider {
            issuer: issuer.to_owned(),
            audiences: found.client_id_list().to_vec(),
            tags: tags_of(found.tags()),
        }))
    }

    async fn read_oidc_provider(&self, issuer: &str) -> Result<Option<Live<OidcProvider>>> {
        let found = self.get_oidc_provider(issuer).await?;
        Ok(found.and_then(|spec| {
            Some(self.live_oidc_provider(self.env.key_of::<OidcProvider>(&spec.tags)?, spec))
        }))
    }

    fn live_oidc_provider(&self, key: String, spec: OidcProvider) -> Live<OidcProvider> {
        Live {
            key,
            id: self.oidc_provider_arn(&spec.issuer),
            output: spec.predict(),
            status: Status::Ready,
            spec,
        }
    }
}
