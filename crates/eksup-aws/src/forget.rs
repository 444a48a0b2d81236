//! Taking our marks off AWS resources, and nothing else.

use std::collections::BTreeMap;

use aws_sdk_ec2::types::Tag;
use eksup_engine::{
    Address, Class, Fault, FieldChange, Kind, Live, Provider, Resource, Result, Step,
};
use eksup_model::Tags;
use eksup_model::forget::own_tags;
use eksup_model::kinds::compute::{
    AutoScalingGroup, EventRule, FargateProfile, LaunchTemplate, NodeGroup, PlacementGroup, Queue,
};
use eksup_model::kinds::dns::{Certificate, DnsRecord};
use eksup_model::kinds::eks::{
    AccessEntry, Addon, Cluster, IdentityProvider, Key, LogGroup, PodIdentity,
};
use eksup_model::kinds::iam::{InstanceProfile, OidcProvider, Role, User};
use eksup_model::kinds::kube::LoadBalancer;
use eksup_model::kinds::network::{
    EgressOnlyGateway, ElasticIp, FlowLog, InternetGateway, NatGateway, RouteTable, SecurityGroup,
    Subnet, Vpc, VpcEndpoint,
};
use eksup_model::tags::{ADDRESS, AUTOSCALE, ENVIRONMENT};
use futures::future::BoxFuture;
use serde_json::Value;

use crate::Aws;
use crate::ec2::filter;
use crate::error::OrFault;
use crate::listing::LINGERING;

/// EC2 takes a thousand, and recommends fewer.
const IDS_PER_CALL: usize = 200;

/// What a launch template, EKS or a controller has copied our tags to, such as an instance.
pub struct TagCopy {
    pub id: String,
    /// That of the resource whose tags these are.
    pub address: Option<Address>,
    /// EC2 lists its tags for a while after it is gone.
    pub lingers: bool,
    keys: Vec<String>,
}

impl Aws {
    pub async fn unmark(&self, resource: &Resource, step: &Step) -> Result<()> {
        macro_rules! by_tags {
            ($($kind:ty),+) => {$(
                if let Some(live) = resource.of_kind::<$kind>() {
                    let keys = own_tags(&live.spec.tags);
                    return self.untag(live, keys, step).await;
                }
            )+};
        }
        by_tags!(
            Vpc,
            Subnet,
            RouteTable,
            InternetGateway,
            EgressOnlyGateway,
            ElasticIp,
            NatGateway
        );
        by_tags!(
            VpcEndpoint,
            SecurityGroup,
            FlowLog,
            Role,
            User,
            InstanceProfile,
            OidcProvider
        );
        by_tags!(
            Cluster,
            LogGroup,
            Key,
            Addon,
            AccessEntry,
            IdentityProvider,
            PodIdentity,
            Certificate
        );
        by_tags!(
            LaunchTemplate,
            PlacementGroup,
            NodeGroup,
            FargateProfile,
            Queue,
            EventRule
        );
        if let Some(live) = resource.of_kind::<AutoScalingGroup>() {
            // Cluster Autoscaler finds the group by this tag, and may scale it only with it.
            let mut keys = own_tags(&live.spec.tags);
            keys.retain(|key| key != AUTOSCALE);
            return self.untag(live, keys, step).await;
        }
        if let Some(live) = resource.of_kind::<LoadBalancer>() {
            let request = self.elb().remove_tags().resource_arns(&live.id);
            let request = request.set_tag_keys(Some(own_tags(&live.spec.tags)));
            let removed = Box::pin(request.send())
                .await
                .none_on(crate::elb::GONE)
                .map(drop);
            return self.unless_let_go(&live, removed, step).await;
        }
        match resource.of_kind::<DnsRecord>() {
            Some(live) => Box::pin(self.delete_marker(&live.spec, step)).await,
            None => Err(Fault::fatal(format!(
                "{} has no marks to remove",
                resource.address
            ))),
        }
    }

    /// As an update that changes only tags, so each service's call is written once.
    fn untag<'a, K: Kind>(
        &'a self,
        live: Live<K>,
        keys: Vec<String>,
        step: &'a Step,
    ) -> BoxFuture<'a, Result<()>>
    where
        Self: Provider<K>,
    {
        Box::pin(async move {
            let removal = |key| FieldChange::new(format!("tags.{key}"), Value::Null, Value::Null);
            let changes: Vec<_> = keys.iter().map(removal).collect();
            let removed = self.update(&live, &live.spec, &changes, step).await;
            self.unless_let_go(&live, removed, step).await
        })
    }

    /// A policy that goes by our tag denies the repeat of a call whose reply was lost.
    async fn unless_let_go<K: Kind>(
        &self,
        live: &Live<K>,
        removed: Result<()>,
        step: &Step,
    ) -> Result<()>
    where
        Self: Provider<K>,
    {
        match removed {
            Err(fault) if matches!(fault.class, Class::Denied | Class::Lagging) => {
                let listed = Provider::<K>::list(self, &step.pass()).await;
                match listed.is_ok_and(|all| all.iter().all(|one| one.id != live.id)) {
                    true => Ok(()),
                    false => Err(fault),
                }
            }
            other => other,
        }
    }

    /// All in EC2 that has the environment's tag, whether eksup made it or not.
    pub async fn tag_copies(&self) -> Result<Vec<TagCopy>> {
        let request = self
            .ec2()
            .describe_tags()
            .filters(filter("key", ["eksup:*"]));
        let mut by_id = BTreeMap::<String, (Tags, bool)>::new();
        for tag in all!(request).await? {
            let (tags, lingers) = by_id
                .entry(tag.resource_id.unwrap_or_default())
                .or_default();
            *lingers = (tag.resource_type).is_some_and(|kind| LINGERING.contains(&kind.as_str()));
            tags.insert(tag.key.unwrap_or_default(), tag.value.unwrap_or_default());
        }
        by_id.retain(|_, (tags, _)| tags.get(ENVIRONMENT) == Some(&self.env.name));
        let copy = |(id, (tags, lingers)): (String, (Tags, bool))| TagCopy {
            id,
            address: tags.get(ADDRESS).and_then(|text| Address::parse(text)),
            lingers,
            keys: own_tags(&tags),
        };
        Ok(by_id.into_iter().map(copy).collect())
    }

    /// Gives the faults of those that may be gone by now, which no command takes for ours.
    pub async fn untag_copies(&self, copies: &[TagCopy]) -> Result<Vec<Fault>> {
        let mut tolerated = Vec::new();
        for batch in copies.chunks(IDS_PER_CALL) {
            // One id that is gone fails the whole call.
            if self.delete_copied_tags(batch).await.is_ok() {
                continue;
            }
            for copy in batch {
                match self.delete_copied_tags(std::slice::from_ref(copy)).await {
                    Err(fault)
                        if fault
                            .code
                            .as_ref()
                            .is_some_and(|code| code.ends_with("NotFound")) => {}
                    Err(fault) if copy.lingers && fault.code.is_some() => tolerated.push(fault),
                    other => other?,
                }
            }
        }
        Ok(tolerated)
    }

    async fn delete_copied_tags(&self, copies: &[TagCopy]) -> Result<()> {
        let keys = std::collections::BTreeSet::from_iter(copies.iter().flat_map(|one| &one.keys));
        let request = (self.ec2().delete_tags())
            .set_resources(Some(copies.iter().map(|one| one.id.clone()).collect()))
            .set_tags(Some(
                keys.into_iter()
                    .map(|key| Tag::builder().key(key).build())
                    .collect(),
            ));
        let delete = || async { Box::pin(request.clone().send()).await.or_fault() };
        self.pace().retry(delete).await.map(drop)
    }
}
