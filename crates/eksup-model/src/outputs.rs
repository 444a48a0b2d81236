//! What other tools need to know of an environment. The keys are a contract.

use std::collections::BTreeMap;

use eksup_engine::Inventory;
use serde_json::{Value, json};

use crate::Environment;
use crate::kinds::eks::Cluster;
use crate::kinds::iam::Role;
use crate::stack::{AppAddress, app_addresses};
use crate::target_cluster::TargetCluster;

/// Each list's key, with the kind and the start of the keys that it holds the ids of.
const LISTS: [(&str, &str, &str); 4] = [
    ("privateSubnetIds", "subnet", "private-"),
    ("publicSubnetIds", "subnet", "public-"),
    ("podSubnetIds", "subnet", "pod-"),
    ("natGatewayIds", "nat-gateway", ""),
];
/// For each resource of the kind, `PREFIX.KEY.SUFFIX` is its id.
const EACH: [(&str, &str, &str); 5] = [
    ("certificate", "certificates", "arn"),
    ("security-group", "securityGroups", "id"),
    ("node-group", "nodeGroups", "name"),
    ("auto-scaling-group", "nodeGroups", "name"),
    ("kms-key", "keys", "arn"),
];

pub fn outputs(
    env: &Environment,
    target: &TargetCluster,
    inventory: &Inventory,
) -> BTreeMap<String, Value> {
    let mut outputs = BTreeMap::new();
    let mut put = |key: &str, value: Value| {
        if value != "" && value != json!([]) {
            outputs.insert(key.to_owned(), value);
        }
    };
    put("name", json!(env.name));
    put("region", json!(env.region));
    put("account", json!(env.account));
    let of_kind = |kind| {
        inventory
            .resources()
            .filter(move |resource| resource.address.kind() == kind)
    };
    for vpc in of_kind("vpc") {
        put("vpcId", json!(vpc.id));
    }
    if let Some(cluster) = inventory.get::<Cluster>(Cluster::KEY) {
        put("vpcId", json!(cluster.spec.vpc_id));
        put("clusterName", json!(cluster.spec.name));
        put("clusterVersion", json!(cluster.spec.version));
        put("clusterArn", json!(cluster.output.arn));
        put("clusterEndpoint", json!(cluster.output.endpoint));
        put(
            "clusterCertificateAuthority",
            json!(cluster.output.certificate_authority),
        );
        put(
            "clusterSecurityGroupId",
            json!(cluster.output.primary_group),
        );
        put("oidcIssuer", json!(cluster.output.issuer));
    }
    if let Some(found) = &target.found {
        for (key, value) in [
            ("vpcId", &found.vpc_id),
            ("clusterName", &target.name),
            ("clusterVersion", &found.version),
            ("clusterArn", &found.arn),
            ("clusterEndpoint", &found.endpoint),
            ("clusterCertificateAuthority", &found.certificate_authority),
            ("clusterSecurityGroupId", &found.primary_group),
            ("oidcIssuer", &found.issuer),
        ] {
            put(key, json!(value));
        }
    }
    for (key, kind, start) in LISTS {
        let members = of_kind(kind).filter(|resource| resource.address.key().starts_with(start));
        put(key, members.map(|resource| resource.id.as_str()).collect());
    }
    for (kind, prefix, suffix) in EACH {
        for resource in of_kind(kind) {
            put(
                &format!("{prefix}.{}.{suffix}", resource.address.key()),
                json!(resource.id),
            );
        }
    }
    for role in inventory.all::<Role>() {
        put(&format!("roles.{}.arn", role.key), json!(role.output.arn));
    }
    for app in app_addresses(inventory) {
        put(&format!("apps.{}.url", app.app), json!(app.url()));
        put(
            &format!("apps.{}.loadBalancer", app.app),
            json!(app.load_balancer),
        );
    }
    outputs
}

impl AppAddress {
    pub fn url(&self) -> String {
        let scheme = if self.https { "https" } else { "http" };
        format!("{scheme}://{}{}", self.host, self.path)
    }
}
