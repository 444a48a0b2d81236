//! The IAM policy of `eksup deploy` and `eksup rollback`. They change no infrastructure.

use std::collections::BTreeSet;

use eksup_config::Config;
use serde_json::Value;

use super::{Grants, Policy, images};
use crate::Environment;

/// The environment's name may end in `*`.
pub fn deploy_policies(config: &Config, env: &Environment) -> Vec<Value> {
    let mut policy = Policy {
        config,
        env,
        has_writes: true,
        is_read_only: false,
        boundaries: None,
        linked_services: BTreeSet::new(),
        grants: Grants::default(),
    };
    let record_and_lock = |rest| env.arn("ssm", &format!("parameter/eksup/{}{rest}", env.name));
    policy.read(
        "ssm",
        "GetParametersByPath",
        ["", "/*"].map(record_and_lock),
    );
    policy.write(
        "ssm",
        "DeleteParameter PutParameter",
        [record_and_lock("/*")],
    );
    // The host's record says whether it is asleep.
    if let Some(host) = &config.host {
        let record = |rest| env.arn("ssm", &format!("parameter/eksup/{host}{rest}"));
        policy.read("ssm", "GetParametersByPath", ["", "/*"].map(record));
    }
    let cluster = (env.cluster.as_ref().or(config.host.as_ref())).unwrap_or(&env.name);
    policy.read(
        "eks",
        "DescribeCluster",
        [env.arn("eks", &format!("cluster/{cluster}"))],
    );
    images::describe(&mut policy);
    policy.grants.into_documents()
}
