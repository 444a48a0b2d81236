//! The cluster's name and version, its control plane, and Auto Mode.

use serde_json::json;

use super::field::Field;
use super::output::{Output, key, map_text};
use crate::KubernetesVersion;
use crate::import::environment_name;

/// EKS had ended all earlier versions when this was written. `plan` asks it about the later ones.
const OLDEST_MINOR: u32 = 32;
const LOG_TYPES: [&str; 5] = [
    "api",
    "audit",
    "authenticator",
    "controllerManager",
    "scheduler",
];

/// What the other parts need to know of the cluster.
pub(super) struct Cluster {
    pub name: String,
    pub region: Option<String>,
    pub version: Option<KubernetesVersion>,
    /// Whether the file is for a version that EKS no longer offers.
    pub is_retired: bool,
}

pub(super) const OF_RETIRED_VERSION: &str = "it is for the file's retired Kubernetes version";

pub(super) fn convert(
    file: &Field<'_>,
    out: &mut Output,
    name: Option<&str>,
    region: Option<&str>,
) -> Cluster {
    file.at("apiVersion").take();
    file.at("kind").take();
    let metadata = file.at("metadata");
    let mut overridden = |theirs, flag: Option<&str>| {
        let field = metadata.at(theirs);
        if flag.is_some_and(|flag| field.peek() != Some(flag)) {
            out.leave(&field, format!("--{theirs} takes its place"));
        }
        out.trace(&field, &key(theirs));
        field.take();
        flag.map(str::to_owned).or_else(|| field.text())
    };
    let (name, region) = (overridden("name", name), overridden("region", region));
    let name = name.unwrap_or_else(|| {
        out.fail(
            &metadata.at("name"),
            "the cluster has no name",
            "add one, or pass --name",
        );
        String::new()
    });
    let environment = match name.contains("${") {
        true => map_text(
            &name,
            |text| text.to_lowercase().replace('_', "-"),
            str::to_owned,
        ),
        false => environment_name(&name),
    };
    if name.contains("${") {
        (out.draft).heading("`name` takes only lower-case letters, digits and hyphens; `cluster.name` takes any of EKS's.");
    }
    if environment != name {
        out.put(&metadata.at("name"), &key("cluster.name"), name.clone());
    }
    out.set(&key("name"), environment);
    out.set(&key("region"), region.clone());
    out.copy_map(&metadata.at("tags"), &key("tags"));

    let outpost = file.at("outpost");
    if outpost.is_given() {
        let hint = "eksup makes only clusters whose control plane is in a region";
        out.fail(
            &outpost,
            "a control plane on an Outpost cannot be converted",
            hint,
        );
    }
    let same = [
        ("upgradePolicy.supportType", "upgradePolicy"),
        ("zonalShiftConfig.enabled", "zonalShift"),
        ("controlPlaneScalingConfig.tier", "tier"),
        ("kubernetesNetworkConfig.serviceIPv4CIDR", "serviceCidr"),
        ("secretsEncryption.keyARN", "encryption.arn"),
    ];
    out.copy_all(file, &key("cluster"), &same);
    role(&file.at("iam"), out);
    logs(&file.at("cloudWatch.clusterLogging"), out);
    auto_mode(&file.at("autoModeConfig"), out);
    let (version, is_retired) = version(&metadata.at("version"), out);
    Cluster {
        name,
        region,
        version,
        is_retired,
    }
}

fn version(field: &Field<'_>, out: &mut Output) -> (Option<KubernetesVersion>, bool) {
    let parsed = (field.peek()).and_then(|text| text.parse::<KubernetesVersion>().ok());
    if let Some(old) = parsed.filter(|version| version.minor < OLDEST_MINOR) {
        let reason = format!(
            "EKS no longer offers Kubernetes {old}, so a new cluster gets EKS's default version"
        );
        out.leave(field, reason);
        return (None, true);
    }
    if field.accept(&["latest"]) {
        let reason = "a file cannot follow the latest version, so a new cluster gets EKS's default one; \
                      set `cluster.version` to choose another";
        out.leave(field, reason);
    } else if !field.accept(&["auto", "default"]) {
        out.put(field, &key("cluster.version"), field.text());
    }
    (parsed, false)
}

fn role(iam: &Field<'_>, out: &mut Output) {
    // The CNI's role always needs the provider.
    iam.at("withOIDC").flag();
    let (arn, boundary) = (
        iam.at("serviceRoleARN"),
        iam.at("serviceRolePermissionsBoundary"),
    );
    let has_controller_policy = iam.at("vpcResourceControllerPolicy").flag() != Some(false);
    if arn.is_given() {
        out.copy(&arn, &key("cluster.role.arn"));
        return out.leave(&boundary, super::roles::EXISTING);
    }
    out.copy(&boundary, &key("cluster.role.permissionsBoundary"));
    if has_controller_policy {
        out.push(
            &key("cluster.role.policies"),
            "AmazonEKSVPCResourceController",
        );
    }
}

fn logs(logging: &Field<'_>, out: &mut Output) {
    let (types, days) = (logging.at("enableTypes"), logging.at("logRetentionInDays"));
    let mut listed = types.texts();
    if listed.is_empty() {
        return out.leave(&days, "no log is turned on");
    }
    if listed.iter().any(|one| one == "*" || one == "all") {
        listed = LOG_TYPES.map(str::to_owned).into();
    }
    // eksctl leaves the log group to EKS, so it never expires and outlives the cluster.
    out.put(
        logging,
        &key("cluster.logs"),
        json!({"retentionDays": 0, "keep": true}),
    );
    out.put(&types, &key("cluster.logs.types"), listed);
    out.copy(&days, &key("cluster.logs.retentionDays"));
}

fn auto_mode(config: &Field<'_>, out: &mut Output) {
    let (to, pools) = (key("autoMode"), config.at("nodePools"));
    let role = [
        ("nodeRoleARN", "builtInRole.arn"),
        ("permissionsBoundaryARN", "builtInRole.permissionsBoundary"),
    ];
    let leave_role = |out: &mut Output, reason| {
        (role.iter()).for_each(|(theirs, _)| out.leave(&config.at(theirs), reason));
    };
    if !config.at("enabled").is_on() {
        out.leave(&pools, "Auto Mode is off");
        return leave_role(out, "Auto Mode is off");
    }
    out.trace(config, &to);
    if pools.is_empty_list() {
        out.set(&to.at("nodePools"), json!({}));
        return leave_role(out, "there are no built-in pools to use it");
    }
    out.copy_list(&pools, &to.at("builtInPools"));
    if !pools.is_given() {
        out.set(&to.at("builtInPools"), vec!["general-purpose", "system"]);
    }
    out.copy_all(config, &to, &role);
}
