//! Listing load balancers and target groups with their tags, for which the API has no filter.

use std::collections::BTreeMap;
use std::sync::Arc;

use aws_sdk_elasticloadbalancing::types::LoadBalancerDescription as Classic;
use aws_sdk_elasticloadbalancingv2::types as sdk;
use eksup_config::Scheme;
use eksup_engine::{Pass, Result};
use eksup_model::Tags;
use eksup_model::facts::vpc::LoadBalancer;

use super::GONE;
use crate::error::OrFault;
use crate::values::{text, word};
use crate::{Account, Aws};

/// What one DescribeTags call takes.
const TAGS_PER_CALL: usize = 20;

impl Aws {
    /// Those that bear the tags of the Ingress groups of the cluster that the environment runs on.
    pub(crate) async fn ingress_group_load_balancers(&self) -> Result<Vec<LoadBalancer>> {
        let target = self.target_or_own();
        // An earlier cluster of the same name may have left some in another VPC.
        let vpc = target.found.as_ref().map(|found| found.vpc_id.as_str());
        let mut found = self.application_load_balancers_in(vpc).await?;
        found.retain(|one| target.builds(&one.tags));
        Ok(found)
    }
}

impl Account {
    /// All but the Classic ones, without their tags.
    pub(super) async fn every_load_balancer(&self) -> Result<Vec<sdk::LoadBalancer>> {
        all!(self.elb().describe_load_balancers().page_size(400)).await
    }

    /// The same, read once for all who ask in this pass.
    pub(super) async fn shared_load_balancers(
        &self,
        pass: &Pass,
    ) -> Result<Arc<Vec<sdk::LoadBalancer>>> {
        pass.once(self.every_load_balancer()).await
    }

    /// Those that pass `filter`, other than Classic ones.
    pub(crate) async fn load_balancers(
        &self,
        filter: impl Fn(&sdk::LoadBalancer) -> bool,
    ) -> Result<Vec<LoadBalancer>> {
        let mut found = self.every_load_balancer().await?;
        found.retain(filter);
        self.with_tags(&found).await
    }

    /// In one VPC, or in all.
    pub(crate) async fn application_load_balancers_in(
        &self,
        vpc: Option<&str>,
    ) -> Result<Vec<LoadBalancer>> {
        let is_wanted = |one: &sdk::LoadBalancer| {
            one.r#type == Some(sdk::LoadBalancerTypeEnum::Application)
                && (vpc.is_none() || one.vpc_id() == vpc)
        };
        self.load_balancers(is_wanted).await
    }

    /// The hosted zone that an alias to the load balancer with this DNS name must give.
    pub(crate) async fn alias_zone(&self, dns_name: &str) -> Result<Option<String>> {
        let mut all = self.every_load_balancer().await?.into_iter();
        let found = all.find(|one| {
            one.dns_name()
                .is_some_and(|own| own.eq_ignore_ascii_case(dns_name))
        });
        Ok(found.and_then(|one| one.canonical_hosted_zone_id))
    }

    /// Those for which `is_near` accepts the VPC.
    pub(crate) async fn classic_load_balancers(
        &self,
        is_near: impl Fn(Option<&str>) -> bool,
    ) -> Result<Vec<LoadBalancer>> {
        let mut listed = all!(self.classic_elb().describe_load_balancers()).await?;
        listed.retain(|one| is_near(one.vpc_id()));
        let name_of = |one: &Classic| text(one.load_balancer_name());
        let names: Vec<_> = listed.iter().map(name_of).collect();
        let mut tags = tags_in_batches(&names, |names| async move {
            let request = self.classic_elb().describe_tags();
            let reply = request.set_load_balancer_names(Some(names)).send().await;
            let each = reply.or_fault()?.tag_descriptions.unwrap_or_default();
            let each = each.iter().map(|one| {
                let pairs =
                    (one.tags().iter()).map(|tag| (tag.key().to_owned(), text(tag.value())));
                (text(one.load_balancer_name()), pairs.collect())
            });
            Ok(each.collect())
        })
        .await?;
        let found = listed.iter().filter_map(|one| {
            Some(LoadBalancer {
                id: name_of(one),
                name: name_of(one),
                dns_name: text(one.dns_name()),
                scheme: scheme(one.scheme()),
                subnets: one.subnets().to_vec(),
                groups: one.security_groups().to_vec(),
                tags: tags.remove(&name_of(one))?,
                ..LoadBalancer::default()
            })
        });
        Ok(found.collect())
    }

    /// Of every type.
    pub(crate) async fn load_balancers_in_vpc(&self, id: &str) -> Result<Vec<LoadBalancer>> {
        let mut found = self.load_balancers(|one| one.vpc_id() == Some(id)).await?;
        found.extend(self.classic_load_balancers(|vpc| vpc == Some(id)).await?);
        Ok(found)
    }

    /// Those of one load balancer, or all.
    pub(crate) async fn target_groups(&self, of: Option<&str>) -> Result<Vec<sdk::TargetGroup>> {
        let request = self.elb().describe_target_groups();
        all!(request.set_load_balancer_arn(of.map(str::to_owned))).await
    }

    pub(super) async fn with_tags(&self, found: &[sdk::LoadBalancer]) -> Result<Vec<LoadBalancer>> {
        let arns: Vec<_> = found
            .iter()
            .map(|one| text(one.load_balancer_arn()))
            .collect();
        let mut tags = self.elb_tags(&arns).await?;
        let tagged = |(one, arn): (_, &String)| Some(convert(one, tags.remove(arn)?));
        Ok(found.iter().zip(&arns).filter_map(tagged).collect())
    }

    /// The tags of load balancers or target groups, by ARN. One that is gone has no entry.
    pub(crate) async fn elb_tags(&self, arns: &[String]) -> Result<BTreeMap<String, Tags>> {
        tags_in_batches(arns, |arns| async move {
            let request = self.elb().describe_tags();
            let reply = request.set_resource_arns(Some(arns)).send().await;
            let each = reply.or_fault()?.tag_descriptions.unwrap_or_default();
            let each = each.iter().map(|one| {
                let pairs = (one.tags().iter()).map(|tag| (text(tag.key()), text(tag.value())));
                (text(one.resource_arn()), pairs.collect())
            });
            Ok(each.collect())
        })
        .await
    }
}

/// One that is deleted can stay listed, and fails the call for its whole batch, so that batch is
/// halved until it stands alone.
async fn tags_in_batches<F: Future<Output = Result<BTreeMap<String, Tags>>>>(
    ids: &[String],
    describe: impl Fn(Vec<String>) -> F,
) -> Result<BTreeMap<String, Tags>> {
    let mut tags = BTreeMap::new();
    let mut batches: Vec<_> = ids.chunks(TAGS_PER_CALL).collect();
    while let Some(batch) = batches.pop() {
        match describe(batch.to_vec()).await.none_on(GONE)? {
            Some(found) => {
                tags.extend(batch.iter().map(|id| (id.clone(), Tags::new())));
                tags.extend(found);
            }
            None if batch.len() > 1 => batches.extend(batch.chunks(batch.len().div_ceil(2))),
            None => {}
        }
    }
    Ok(tags)
}

pub(super) fn convert(found: &sdk::LoadBalancer, tags: Tags) -> LoadBalancer {
    let zones = found.availability_zones().iter();
    LoadBalancer {
        id: text(found.load_balancer_arn()),
        name: text(found.load_balancer_name()),
        kind: word(found.r#type()),
        state: word(found.state().and_then(|state| state.code())),
        dns_name: text(found.dns_name()),
        scheme: scheme(found.scheme().map(AsRef::as_ref)),
        is_dual_stack: found.ip_address_type == Some(sdk::IpAddressType::Dualstack),
        subnets: zones.filter_map(|zone| zone.subnet_id.clone()).collect(),
        groups: found.security_groups().to_vec(),
        tags,
    }
}

fn scheme(word: Option<&str>) -> Option<Scheme> {
    let all = [Scheme::InternetFacing, Scheme::Internal];
    all.into_iter().find(|scheme| word == Some(scheme.api()))
}
