//! What is being billed now. Unlike a plan, it sees what the clusters made for themselves.

use std::collections::{BTreeMap, BTreeSet};

use aws_sdk_eks::types::VersionStatus;
use eksup_engine::Result;
use eksup_model::Tags;
use eksup_model::cost::{Meter, Usage};
use eksup_model::facts::auto_mode;
use eksup_model::facts::ownership::{CLUSTER_TAG_PREFIX, VOLUME_CLUSTER_TAG, billed_cluster};
use eksup_model::tags::ENVIRONMENT;

use super::ClusterSighting;
use crate::Account;
use crate::ec2::{filter, tags_of};

/// A resource's tags, and what it is billed for.
type Billed = (Tags, Meter, usize);

impl Account {
    /// By environment.
    pub async fn usage(
        &self,
        clusters: &BTreeMap<String, ClusterSighting>,
    ) -> Result<BTreeMap<String, Usage>> {
        let pace = self.pace();
        let (network, machines, balancers, extended) = tokio::try_join!(
            pace.retry(|| self.billed_network()),
            pace.retry(|| self.billed_machines()),
            pace.retry(|| self.billed_balancers()),
            pace.retry(|| self.versions_in_extended_support()),
        )?;
        let mut all = BTreeMap::<String, Usage>::new();
        for (name, cluster) in
            (clusters.values()).filter_map(|one| Some((one.environment.as_ref()?, one)))
        {
            let usage = all.entry(name.clone()).or_default();
            usage.add(Meter::ControlPlane, 1);
            usage.add_tier(cluster.tier.as_deref());
            usage.add(
                Meter::ExtendedSupport,
                cluster
                    .version
                    .as_ref()
                    .is_some_and(|version| extended.contains(version))
                    .into(),
            );
        }
        for (tags, meter, quantity) in [network, machines, balancers].into_iter().flatten() {
            let by_cluster = || {
                let name = billed_cluster(&tags)?;
                clusters
                    .get(name)
                    .map_or(Some(name), |cluster| cluster.environment.as_deref())
            };
            if let Some(owner) = tags
                .get(ENVIRONMENT)
                .map(String::as_str)
                .or_else(by_cluster)
            {
                all.entry(owner.to_owned())
                    .or_default()
                    .add(meter, quantity as u64);
            }
        }
        Ok(all)
    }

    async fn billed_network(&self) -> Result<Vec<Billed>> {
        let ours = || filter("tag-key", [ENVIRONMENT]);
        let alive = |name| [ours(), filter(name, ["pending", "available"])];
        let gateways = self.nat_gateways(&alive("state")).await?;
        let addresses = self.addresses(&[ours()]).await?;
        let mut endpoints = self.vpc_endpoints(&alive("vpc-endpoint-state")).await?;
        endpoints.retain(|endpoint| endpoint.kind == "Interface");

        let gateways = gateways
            .into_iter()
            .map(|gateway| (gateway.tags, Meter::NatGateway, 1));
        let addresses = addresses
            .iter()
            .map(|address| (tags_of(address.tags()), Meter::PublicAddress, 1));
        let endpoints = endpoints
            .into_iter()
            .map(|one| (one.tags, Meter::Endpoint, one.subnets.len()));
        Ok(gateways.chain(addresses).chain(endpoints).collect())
    }

    async fn billed_machines(&self) -> Result<Vec<Billed>> {
        let marked = || {
            filter(
                "tag-key",
                [
                    ENVIRONMENT,
                    VOLUME_CLUSTER_TAG,
                    &format!("{CLUSTER_TAG_PREFIX}*"),
                ],
            )
        };
        let running = filter("instance-state-name", ["pending", "running"]);
        let instances = self.instances(&[marked(), running]).await?;
        let volumes = self.volumes(&[marked()]).await?;

        let mut billed = Vec::new();
        for instance in instances {
            let (kind, is_spot) = (instance.instance_type, instance.is_spot);
            if instance.tags.contains_key(auto_mode::POOL_TAG) {
                billed.push((instance.tags.clone(), Meter::AutoModeFee(kind.clone()), 1));
            }
            let meter = if instance.is_windows {
                Meter::WindowsInstance { kind, is_spot }
            } else {
                Meter::Instance { kind, is_spot }
            };
            let addresses = instance.public_address.iter().len();
            billed.push((instance.tags.clone(), Meter::PublicAddress, addresses));
            billed.push((instance.tags, meter, 1));
        }
        billed.extend(volumes.iter().filter_map(|volume| {
            let meter = Meter::Volume(volume.volume_type()?.to_string());
            Some((tags_of(volume.tags()), meter, volume.size?.try_into().ok()?))
        }));
        Ok(billed)
    }

    async fn billed_balancers(&self) -> Result<Vec<Billed>> {
        let mut billed = Vec::new();
        for balancer in self.load_balancers(|_| true).await? {
            if balancer.is_internet_facing() {
                let addresses = balancer.subnets.len();
                billed.push((balancer.tags.clone(), Meter::PublicAddress, addresses));
            }
            billed.push((balancer.tags, Meter::LoadBalancer, 1));
        }
        Ok(billed)
    }

    async fn versions_in_extended_support(&self) -> Result<BTreeSet<String>> {
        let mut versions = self.cluster_versions().await?;
        versions.retain(|version| version.version_status == Some(VersionStatus::ExtendedSupport));
        Ok(versions
            .into_iter()
            .filter_map(|version| version.cluster_version)
            .collect())
    }
}
