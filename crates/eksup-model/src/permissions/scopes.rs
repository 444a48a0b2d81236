//! The ways of holding an action to one environment: by a tag, by its cluster, or by a name.

use serde_json::{Value, json};

use super::Policy;
use crate::tags;

/// Derived names keep at least this much of their start, whatever their limit.
const KEPT_OF_DERIVED_NAME: usize = 38;

/// The resource types whose ARNs go on with the cluster's name.
const CLUSTER_CHILDREN: [&str; 6] = [
    "access-entry",
    "addon",
    "fargateprofile",
    "identityproviderconfig",
    "nodegroup",
    "podidentityassociation",
];

impl Policy<'_> {
    /// On whatever of the service in this region is tagged as ours.
    pub fn read_ours(&mut self, service: &str, actions: &str) {
        let arns = [self.env.arn(service, "*")];
        (self.grants).add(service, actions, arns, self.has_tag(tags::ENVIRONMENT));
    }

    pub fn write_ours(&mut self, service: &str, actions: &str) {
        self.write_tagged(service, actions, tags::ENVIRONMENT);
    }

    /// On whatever of the service in this region has our name as its tag `key`.
    pub fn write_tagged(&mut self, service: &str, actions: &str, key: &str) {
        self.write_in_region(service, actions, self.has_tag(key));
    }

    /// On what Kubernetes' own controllers made. A tag's key cannot be matched with a pattern.
    pub fn write_cluster_owned(&mut self, service: &str, actions: &str) {
        let cluster = self.env.cluster_name();
        if !cluster.contains('*') {
            let key = format!("aws:ResourceTag/kubernetes.io/cluster/{cluster}");
            self.write_in_region(service, actions, json!({"StringLike": {key: "owned"}}));
        }
    }

    pub fn write_in_region(&mut self, service: &str, actions: &str, condition: Value) {
        self.write_if(service, actions, [self.env.arn(service, "*")], condition);
    }

    /// For a create that takes no resource, and so has no ARN to hold it to the region.
    pub fn create_ours(&mut self, service: &str, actions: &str) {
        let mut condition = self.adds_tag(tags::ENVIRONMENT);
        condition["StringEquals"] = json!({"aws:RequestedRegion": self.env.region});
        self.write_if(service, actions, ["*".to_owned()], condition);
    }

    /// `create` may make what it tags as ours, inside what is ours. `changes` reach only what is ours.
    pub fn write_ec2(&mut self, create: &str, changes: &str) {
        let mut condition = self.adds_tag(tags::ENVIRONMENT);
        self.write_in_region("ec2", create, condition.clone());
        self.write_ours("ec2", &format!("{create} {changes} CreateTags DeleteTags"));
        // Without the second condition, anything could be tagged as ours and then deleted.
        condition["Null"] = json!({"ec2:CreateAction": "false"});
        self.write_in_region("ec2", "CreateTags", condition);
    }

    /// On the cluster and all that EKS keeps under its name.
    pub fn read_eks(&mut self, actions: &str) {
        self.read("eks", actions, self.cluster_arns());
    }

    pub fn write_eks(&mut self, actions: &str) {
        self.write("eks", actions, self.cluster_arns());
    }

    fn cluster_arns(&self) -> Vec<String> {
        let name = self.env.cluster_name();
        let children = CLUSTER_CHILDREN.map(|child| format!("{child}/{name}/*"));
        let all = children.into_iter().chain([format!("cluster/{name}")]);
        all.map(|resource| self.env.arn("eks", &resource)).collect()
    }

    /// The condition that a resource has our name as its tag `key`.
    pub fn has_tag(&self, key: &str) -> Value {
        json!({"StringLike": {format!("aws:ResourceTag/{key}"): self.name_in(key)}})
    }

    /// The condition that a call gives that tag.
    pub fn adds_tag(&self, key: &str) -> Value {
        json!({"StringLike": {format!("aws:RequestTag/{key}"): self.name_in(key)}})
    }

    /// eksup's own tags hold the environment's name, and all others the cluster's.
    fn name_in(&self, key: &str) -> &str {
        match key.starts_with("eksup:") {
            true => &self.env.name,
            false => self.env.cluster_name(),
        }
    }

    /// A pattern for the derived names that go on with `rest` after the environment's name.
    pub fn derived_names(&self, rest: &str) -> String {
        let name = &self.env.name;
        let start = name
            .strip_suffix('*')
            .map_or_else(|| format!("{name}-{rest}"), str::to_owned);
        let plain = start
            .chars()
            .map(|c| if c.is_ascii_alphanumeric() { c } else { '-' });
        format!("{}*", plain.take(KEPT_OF_DERIVED_NAME).collect::<String>())
    }
}
