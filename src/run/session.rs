//! One environment's providers, wired together.

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;
use eksup_aws::Aws;
use eksup_config::Config;
use eksup_engine::{Inventory, Observer, Purpose, Registry};
use eksup_kube::{BearerToken, ClusterSource, Endpoint, Kube};
use eksup_model::Environment;
use eksup_model::deploy::Rollout;
use eksup_model::kinds::kube::SecretCopy;
use eksup_model::record::Record;
use eksup_model::secrets::Entries;
use eksup_model::target_cluster::{ExistingCluster, TargetCluster};

use super::context::Context;
use super::{probes, self_managed, target_cluster, volumes};
use crate::base::error::{Error, Result, by_cause, finding_of};
use crate::report::document::Unread;

pub struct Session {
    pub aws: Aws,
    pub kube: Kube,
    pub registry: Registry,
    /// The environment whose cluster this one is a preview on.
    pub host: Option<String>,
    pub cluster: TargetCluster,
    kube_kinds: BTreeSet<&'static str>,
}

impl Session {
    /// Unless [`target_cluster::resolve`] has said otherwise, the cluster is its own, or has its host's name.
    pub fn new(aws: Aws, host: Option<String>) -> Self {
        Self::with_access(aws, host, Access::Own)
    }

    /// Of Kubernetes objects, it can change only the images.
    pub fn for_release(aws: Aws, host: Option<String>) -> Self {
        let mut session = Self::with_access(aws, host, Access::Release);
        session.registry.provide::<Rollout>(session.kube.clone());
        session
    }

    fn with_access(aws: Aws, host: Option<String>, access: Access) -> Self {
        let cluster = aws.target().cloned().unwrap_or_else(|| match &host {
            Some(host) => TargetCluster::managed(host, host),
            None => TargetCluster::managed(aws.env().cluster_name(), &aws.env().name),
        });
        let aws = aws.running_on(cluster.clone());
        let source = EksCluster {
            aws: aws.clone(),
            target: cluster.clone(),
            access,
        };
        let mut kube = Kube::new(aws.env(), host.is_some(), Arc::new(source), aws.pace());
        if cluster.is_existing() {
            kube = kube.on_existing_cluster();
        }
        let mut registry = Registry::default();
        eksup_model::kinds::provide_kubernetes(&kube, &mut registry);
        let kube_kinds = registry.kinds().collect();
        aws.register(&mut registry);
        if !cluster.is_existing() {
            self_managed::register(&mut registry, &aws, &kube);
        }
        probes::register(&mut registry, &aws, &kube);
        aws.register_volume_sweeper(&mut registry, volumes::ByClaim::new(&kube));
        Self {
            aws,
            kube,
            registry,
            host,
            cluster,
            kube_kinds,
        }
    }

    pub async fn for_config(context: &Context, config: &Config) -> Result<Self> {
        let (region, expected) = (config.region.as_deref(), config.account.as_deref());
        let account = context.account(region, expected).await?;
        let aws = (account.environment(&config.name)).with_cluster(config.cluster.name.as_deref());
        let existing = match &config.cluster.existing {
            Some(name) => {
                let recorded = target_cluster::record_of(&aws)
                    .await?
                    .and_then(|one| one.existing);
                let same = recorded.filter(|one| one.name == *name);
                Some(same.unwrap_or_else(|| ExistingCluster::named(name)))
            }
            None => None,
        };
        let aws = Box::pin(target_cluster::resolve(
            aws,
            config.host.as_deref(),
            existing,
        ))
        .await?;
        Ok(Self::new(aws, config.host.clone()))
    }

    /// Has a teardown delete the cluster's volumes whatever their claims say.
    pub fn delete_all_volumes(&mut self) {
        self.aws
            .register_volume_sweeper(&mut self.registry, volumes::All);
    }

    pub fn env(&self) -> &Environment {
        self.aws.env()
    }

    pub fn cluster_name(&self) -> &str {
        &self.cluster.name
    }

    pub async fn observe(&self, record: Option<&Record>, is_teardown: bool) -> Observer<'_> {
        let purpose = match record {
            _ if is_teardown => Purpose::Teardown,
            Some(_) => Purpose::Recorded,
            None => Purpose::Unrecorded,
        };
        let footprint = record
            .map(|record| record.memory.footprint.clone())
            .unwrap_or_default();
        Observer::observe(&self.registry, self.aws.pace(), purpose, &footprint).await
    }

    /// What could not be read, with the kinds that share a cause together.
    pub fn unread(&self, inventory: &Inventory) -> Vec<Unread> {
        let each = (inventory.unread())
            .map(|(kind, fault)| ((finding_of(fault), self.kube_kinds.contains(kind)), kind));
        let unread = |((cause, is_in_cluster), kinds)| Unread {
            kinds,
            cause,
            is_in_cluster,
        };
        by_cause(each).into_iter().map(unread).collect()
    }

    pub fn not_found(&self) -> Error {
        let Environment {
            name,
            region,
            account,
            ..
        } = self.env();
        Error::hinted(
            format!("there is no environment {name} in account {account}, region {region}"),
            "check --name, --region and --profile; `eksup list` shows what there is",
        )
    }
}

/// A view, for reading only, of the cluster that has the name of the environment's, whoever made it.
pub fn any_cluster(aws: &Aws) -> Kube {
    let source = EksCluster {
        aws: aws.clone(),
        target: TargetCluster::managed(aws.env().cluster_name(), &aws.env().name),
        access: Access::Foreign,
    };
    Kube::new(aws.env(), false, Arc::new(source), aws.pace())
}

/// What a cluster is opened for, which decides what a refused caller is told to ask for.
#[derive(Clone, Copy, PartialEq)]
enum Access {
    Own,
    Release,
    /// To read it, whoever made it.
    Foreign,
}

struct EksCluster {
    aws: Aws,
    target: TargetCluster,
    access: Access,
}

#[async_trait]
impl ClusterSource for EksCluster {
    async fn endpoint(&self) -> eksup_engine::Result<Option<Endpoint>> {
        let found = self.aws.cluster_endpoint(&self.target.name).await?;
        // A stranger's cluster of the same name holds nothing of ours.
        let ours = found.filter(|cluster| {
            self.access == Access::Foreign
                || self.target.is_tagged(cluster.owner.as_ref())
                || (cluster.owner.is_none() && self.aws.may_adopt_cluster())
        });
        Ok(ours.map(|cluster| Endpoint {
            restriction: if !cluster.is_public {
                Some("its endpoint is private, so only a machine in its VPC or a connected network can reach it".to_owned())
            } else if cluster.public_cidrs.iter().all(|cidr| !cidr.ends_with("/0")) {
                Some(format!("its public endpoint admits only {}", cluster.public_cidrs.join(", ")))
            } else {
                None
            },
            url: cluster.url,
            certificate_authority: cluster.certificate_authority,
        }))
    }

    async fn token(&self) -> eksup_engine::Result<BearerToken> {
        let token = self.aws.connection().token(&self.target.name).await?;
        Ok(BearerToken {
            secret: token.secret,
            expires_at: token.expires_at,
        })
    }

    async fn secret_entries(&self, copy: &SecretCopy) -> eksup_engine::Result<Entries> {
        self.aws.secret_entries(copy).await
    }

    async fn access_hint(&self) -> String {
        if self.access == Access::Release {
            return "`eksup policy --deploy` prints the cluster access that a release needs"
                .to_owned();
        }
        let TargetCluster {
            name, owner, found, ..
        } = &self.target;
        if let Some(found) = found.as_ref().filter(|_| owner.is_none()) {
            return self.aws.existing_access_hint(name, found).await;
        }
        let line = self.aws.access_hint().await;
        if let Some(owner) = owner.as_ref().filter(|_| self.target.is_existing()) {
            format!("the cluster belongs to the environment {owner}; there, {line}")
        } else if self.access == Access::Foreign {
            format!(
                "get an access entry with AmazonEKSAdminViewPolicy; if eksup made the cluster, {line}"
            )
        } else {
            line
        }
    }
}
