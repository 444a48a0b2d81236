use std::fmt;

use eksup_engine::{Address, Kind};
use serde::{Deserialize, Serialize};

use crate::{Partition, Tags, tags};

/// Which environment is meant, and where it lives. Its JSON form is a contract.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Environment {
    pub name: String,
    pub region: String,
    pub account: String,
    /// The name of its own cluster, where that is not the environment's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
}

impl fmt::Display for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} (account {}, {})",
            self.name, self.account, self.region
        )
    }
}

impl Environment {
    /// The name of its own EKS cluster, which is also what that cluster's controllers tag with.
    pub fn cluster_name(&self) -> &str {
        self.cluster.as_deref().unwrap_or(&self.name)
    }

    pub fn partition(&self) -> Partition {
        Partition::of(&self.region)
    }

    /// The ARN of a resource in this region and account.
    pub fn arn(&self, service: &str, resource: &str) -> String {
        format!(
            "arn:{}:{service}:{}:{}:{resource}",
            self.partition().id(),
            self.region,
            self.account
        )
    }

    pub fn iam_arn(&self, resource: &str) -> String {
        format!(
            "arn:{}:iam::{}:{resource}",
            self.partition().id(),
            self.account
        )
    }

    /// The default path of its IAM objects, which makes them cheap to list.
    pub fn iam_path(&self) -> String {
        format!("/eksup/{}/{}/", self.region, self.name)
    }

    /// The key of a resource with these tags, if it is one of this environment's, of the kind `K`.
    pub fn key_of<K: Kind>(&self, found: &Tags) -> Option<String> {
        let in_region = found
            .get(tags::REGION)
            .is_none_or(|region| *region == self.region);
        if found.get(tags::ENVIRONMENT) != Some(&self.name) || !in_region {
            return None;
        }
        let address = Address::parse(found.get(tags::ADDRESS)?)?;
        (address.kind() == K::NAME).then(|| address.key().to_owned())
    }
}
