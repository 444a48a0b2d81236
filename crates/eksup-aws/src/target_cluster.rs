//! The cluster that an environment runs on, which need not be its own.

use std::sync::Arc;

use aws_sdk_eks::types::{self as sdk, AuthenticationMode, IpFamily};
use eksup_engine::{Registry, Result};
use eksup_model::facts::vpc::LoadBalancer;
use eksup_model::kinds::dns::{Certificate, DnsRecord};
use eksup_model::kinds::eks::PodIdentity;
use eksup_model::kinds::iam::{Role, principal_arn};
use eksup_model::tags::ENVIRONMENT;
use eksup_model::target_cluster::{ExistingCluster, FoundCluster, TargetCluster};

use crate::eks::{auto_mode_of, tags_of};
use crate::values::{text, to_the_second, word};
use crate::{Account, Aws};

impl Account {
    /// What has become of the cluster that a file or a record names.
    pub async fn look_up_existing(&self, existing: ExistingCluster) -> Result<TargetCluster> {
        let describe = || Box::pin(self.describe_cluster(&existing.name));
        let found = self.pace().retry(describe).await?;
        Ok(TargetCluster {
            name: existing.name.clone(),
            owner: (found.as_ref()).and_then(|one| tags_of(one.tags()).remove(ENVIRONMENT)),
            existing: Some(existing),
            found: found.as_ref().map(described),
        })
    }

    /// The name of the cluster that is tagged as an environment's, for when its record cannot say.
    pub async fn cluster_of(&self, environment: &str) -> Result<Option<String>> {
        let is_its = |one: &sdk::Cluster| {
            tags_of(one.tags())
                .get(ENVIRONMENT)
                .is_some_and(|own| own == environment)
        };
        let named = self
            .pace()
            .retry(|| Box::pin(self.describe_cluster(environment)));
        if named.await?.as_ref().is_some_and(is_its) {
            return Ok(Some(environment.to_owned()));
        }
        let all = self.pace().retry(|| Box::pin(self.every_cluster())).await?;
        Ok(all.into_iter().find(is_its).and_then(|one| one.name))
    }

    /// All of the region's, with their tags.
    pub async fn application_load_balancers(&self) -> Result<Vec<LoadBalancer>> {
        let list = || Box::pin(self.application_load_balancers_in(None));
        self.pace().retry(list).await
    }
}

impl Aws {
    #[must_use]
    pub fn running_on(mut self, target: TargetCluster) -> Self {
        self.target = Some(Arc::new(target));
        self
    }

    /// `None` until it has been worked out.
    pub fn target(&self) -> Option<&TargetCluster> {
        self.target.as_deref()
    }

    /// The same, where that is taken to mean the environment's own.
    pub(crate) fn target_or_own(&self) -> Arc<TargetCluster> {
        let own = || Arc::new(TargetCluster::managed(self.cluster(), &self.env.name));
        self.target.clone().unwrap_or_else(own)
    }

    pub(crate) fn existing_cluster(&self) -> Option<&TargetCluster> {
        self.target().filter(|target| target.is_existing())
    }

    /// All that an environment can own beside an existing cluster. With no other provider and no
    /// sweeper, nothing can mistake what that cluster made for ours, whatever its name.
    pub(crate) fn register_for_existing(&self, registry: &mut Registry) {
        registry.provide::<Role>(self.clone());
        registry.provide::<PodIdentity>(self.clone());
        registry.provide::<Certificate>(self.clone());
        registry.provide::<DnsRecord>(self.clone());
    }

    /// What would let the caller into an existing cluster that eksup does not manage.
    pub async fn existing_access_hint(&self, name: &str, found: &FoundCluster) -> String {
        if !found.has_access_entries {
            // A line of aws-auth matches only an ARN without its path.
            let arn = principal_arn(self.caller());
            return format!(
                "the cluster {name} admits only those in its aws-auth ConfigMap, and IAM permissions do not count: \
                 have its owner map {arn} there to the group system:masters, or to a read-only group for `plan` and `drift`"
            );
        }
        let whom = format!(
            "--cluster-name {name} --principal-arn {}",
            self.caller_principal().await
        );
        let policy = format!(
            "arn:{}:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy",
            self.env.partition().id()
        );
        format!(
            "have the cluster's owner run `aws eks create-access-entry {whom}` and \
             `aws eks associate-access-policy {whom} --access-scope type=cluster --policy-arn {policy}`; \
             AmazonEKSAdminViewPolicy is enough to read"
        )
    }
}

fn described(cluster: &sdk::Cluster) -> FoundCluster {
    let network = cluster.resources_vpc_config();
    let mode = (cluster.access_config()).and_then(|access| access.authentication_mode());
    let family = (cluster.kubernetes_network_config()).and_then(|one| one.ip_family());
    FoundCluster {
        arn: text(cluster.arn()),
        status: word(cluster.status()),
        created_at: cluster.created_at().and_then(to_the_second),
        version: text(cluster.version()),
        endpoint: text(cluster.endpoint()),
        certificate_authority: text(cluster.certificate_authority().and_then(|one| one.data())),
        issuer: text(cluster.identity().and_then(|one| one.oidc()?.issuer())),
        vpc_id: text(network.and_then(|one| one.vpc_id())),
        subnets: network
            .map(|one| one.subnet_ids().to_vec())
            .unwrap_or_default(),
        primary_group: text(network.and_then(|one| one.cluster_security_group_id())),
        is_ipv6: family == Some(&IpFamily::Ipv6),
        has_auto_mode: auto_mode_of(cluster).is_enabled,
        has_access_entries: mode.is_some_and(|mode| *mode != AuthenticationMode::ConfigMap),
    }
}
