//! All that the graph is made from.

use std::collections::BTreeMap;

use eksup_config::Config;
use eksup_engine::{Address, Fields, Inventory, Kind, Live, Memory};

use super::{Capacity, IngressController, Sizing};
use crate::adoption::has_adopted_cluster;
use crate::facts::{Facts, Options};
use crate::kinds::kube::Object;
use crate::{Environment, Tags, tags};

pub(crate) struct Inputs<'a> {
    pub config: &'a Config,
    pub env: &'a Environment,
    pub facts: &'a Facts,
    pub options: &'a Options,
    pub inventory: &'a Inventory,
    pub memory: &'a Memory,
    pub ingress: IngressController<'a>,
    pub capacity: Capacity,
    /// Of each node group, by its key.
    pub sizings: BTreeMap<&'a str, Sizing>,
}

impl Inputs<'_> {
    /// The objects of the file's manifests and charts.
    pub fn declared_objects(&self) -> impl Iterator<Item = &Object> {
        let facts = &self.facts.workloads;
        let of_charts = facts.releases.values().flatten();
        facts.manifests.iter().chain(of_charts)
    }

    /// The [`Self::derived_tags`], except that an adopted resource keeps its own `Name`.
    pub fn tags<K: Kind>(&self, key: &str) -> Tags {
        let mut all = self.derived_tags::<K>(key);
        let is_adopted =
            |live: Live<K>| Fields::of(&live.spec).value("tags")[tags::ORIGIN].is_string();
        if self.inventory.get::<K>(key).is_some_and(is_adopted) {
            all.remove("Name");
            all.insert(tags::ORIGIN.to_owned(), tags::ADOPTED.to_owned());
        }
        all
    }

    /// The user's tags, a `Name`, and the tags that make the resource ours.
    pub fn derived_tags<K: Kind>(&self, key: &str) -> Tags {
        let name = if key == "main" {
            self.env.name.clone()
        } else {
            format!("{}-{key}", self.env.name)
        };
        let mut all = Tags::from([("Name".to_owned(), name)]);
        all.extend(self.config.tags.clone());
        all.insert(tags::ENVIRONMENT.to_owned(), self.env.name.clone());
        let address = Address::new(K::NAME, key);
        all.insert(tags::ADDRESS.to_owned(), address.to_string());
        all
    }

    /// For what Auto Mode makes. Under the role of an adopted cluster it may set none of ours.
    pub fn auto_mode_tags(&self) -> Tags {
        let mut all = self.config.tags.clone();
        let is_anothers = |arn: &String| !arn.contains(&self.env.iam_path());
        if !(has_adopted_cluster(self.inventory)
            && self.config.cluster.role.arn.iter().any(is_anothers))
        {
            all.insert(tags::ENVIRONMENT.to_owned(), self.env.name.clone());
        }
        all
    }

    pub fn iam_tags<K: Kind>(&self, key: &str) -> Tags {
        let mut all = self.tags::<K>(key);
        // IAM refuses two keys that differ only in case.
        if all
            .keys()
            .any(|key| key != "Name" && key.eq_ignore_ascii_case("Name"))
        {
            all.remove("Name");
        }
        all.insert(tags::REGION.to_owned(), self.env.region.clone());
        all
    }
}
