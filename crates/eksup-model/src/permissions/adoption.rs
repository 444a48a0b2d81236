//! What `import --cluster` and `up --adopt` need beyond a file's own policy.

use serde_json::{Value, json};

use super::documents::Grants;
use crate::Environment;
use crate::tags::ENVIRONMENT;

/// A policy apart, to detach afterwards: whoever has it can claim what no environment owns.
///
/// The file's own policy already tags in EKS, IAM and CloudWatch, where it goes by name or path.
pub fn adoption_policies(env: &Environment) -> Vec<Value> {
    let mut grants = Grants::default();
    let claims = json!({
        "StringLike": {format!("aws:RequestTag/{ENVIRONMENT}"): env.name},
        "Null": {format!("aws:ResourceTag/{ENVIRONMENT}"): "true"},
    });
    let of_ec2 = ["launch-template/*", "placement-group/*"].map(|kind| env.arn("ec2", kind));
    grants.add("ec2", "CreateTags", of_ec2, claims);
    // To ask whether a stack would still delete what is adopted.
    let stacks = "DescribeStackResources DescribeStacks GetTemplate ListStackResources";
    grants.add("cloudformation", stacks, ["*".to_owned()], Value::Null);
    grants.into_documents()
}
