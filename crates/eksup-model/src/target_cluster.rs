//! The cluster that an environment runs on: its own, its host's, or one that someone else manages.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::facts::ownership::{ingress_marks, is_load_balancer_for};
use crate::{Environment, Tags};

/// It is worked out once, as a command starts.
#[derive(Clone, Debug)]
pub struct TargetCluster {
    /// In EKS.
    pub name: String,
    /// The environment that manages it. An existing cluster has one only if eksup made it.
    pub owner: Option<String>,
    /// Set if the file, or a preview's host's, has `cluster.existing`.
    pub existing: Option<ExistingCluster>,
    /// What EKS says of an existing cluster, if it is there.
    pub found: Option<FoundCluster>,
}

/// What the record holds of an existing cluster. It is a stored format.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ExistingCluster {
    pub name: String,
    /// Tells it from a later cluster of the same name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub created_at: Option<Timestamp>,
    /// Its load balancer controller's `--cluster-name`, where that is not `name`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tagged_as: Option<String>,
    /// The Ingress groups whose load balancers exist for the apps alone.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub groups: BTreeSet<String>,
}

#[derive(Clone, Debug, Default)]
pub struct FoundCluster {
    pub arn: String,
    /// Such as `ACTIVE`.
    pub status: String,
    pub created_at: Option<Timestamp>,
    pub version: String,
    pub endpoint: String,
    pub certificate_authority: String,
    /// The URL of its OIDC issuer.
    pub issuer: String,
    pub vpc_id: String,
    pub subnets: Vec<String>,
    pub primary_group: String,
    pub is_ipv6: bool,
    pub has_auto_mode: bool,
    /// Otherwise only aws-auth lets anyone in.
    pub has_access_entries: bool,
}

impl ExistingCluster {
    pub fn named(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            ..Self::default()
        }
    }

    /// Whether its controller, or Auto Mode, builds the load balancer that has these tags.
    pub fn builds(&self, tags: &Tags) -> bool {
        let mut names = std::iter::once(&self.name).chain(&self.tagged_as);
        names.any(|name| is_load_balancer_for(name, tags))
    }

    /// Whether it built that one for the environment's apps.
    pub fn built_for_apps(&self, tags: &Tags) -> bool {
        self.builds(tags)
            && (ingress_marks(tags).0).is_some_and(|group| self.groups.contains(group))
    }
}

impl TargetCluster {
    pub fn managed(name: &str, owner: &str) -> Self {
        Self {
            name: name.to_owned(),
            owner: Some(owner.to_owned()),
            existing: None,
            found: None,
        }
    }

    pub fn is_existing(&self) -> bool {
        self.existing.is_some()
    }

    /// Whether a cluster of its name, with this `eksup:env` tag, is the one that is meant.
    pub fn is_tagged(&self, owner: Option<&String>) -> bool {
        self.is_existing() || owner == self.owner.as_ref()
    }

    /// An existing cluster, if its API is up.
    pub fn serving(&self) -> Option<&FoundCluster> {
        (self.found.as_ref()).filter(|found| ["ACTIVE", "UPDATING"].contains(&&*found.status))
    }

    /// Whether the existing cluster is another than the one that the last `up` wrote to.
    pub fn is_remade(&self) -> bool {
        let recorded = self.existing.as_ref().and_then(|one| one.created_at);
        let found = self.found.as_ref().and_then(|one| one.created_at);
        recorded.zip(found).is_some_and(|(old, new)| old != new)
    }

    /// Why nothing can run on an existing cluster.
    pub fn absence(&self, env: &Environment) -> Option<String> {
        let name = &self.existing.as_ref()?.name;
        match &self.found {
            Some(_) if self.serving().is_some() => None,
            Some(found) => Some(format!("the cluster {name} is {}", found.status)),
            None => Some(format!(
                "there is no cluster {name} in account {}, region {}",
                env.account, env.region
            )),
        }
    }

    /// Whether the cluster's controller, or Auto Mode, may still manage this load balancer.
    pub fn builds(&self, tags: &Tags) -> bool {
        match &self.existing {
            Some(existing) => self.serving().is_some() && existing.builds(tags),
            None => is_load_balancer_for(&self.name, tags),
        }
    }
}
