//! What add-ons and their settings need of IAM and of the nodes.

use eksup_config::{CniSettings, IpFamily};

use crate::kinds::eks::Addon;
use crate::kinds::iam::{Role, Statement};
use crate::kinds::kube::Object;
use crate::stack::cluster::RESOURCE_CONTROLLER_POLICY;
use crate::stack::roles::RolePurpose;
use crate::stack::{Blueprint, Inputs};

const EBS_DRIVER: &str = "aws-ebs-csi-driver";
/// It reaches every volume in the account.
const BROAD_EBS_POLICY: &str = "service-role/AmazonEBSCSIDriverPolicy";
const EBS_POLICY: &str = "AmazonEBSCSIDriverPolicyV2";

/// Adds to the role of a well-known add-on.
pub(super) fn of_role<'a>(
    inputs: &Inputs<'_>,
    name: &str,
    purpose: RolePurpose<'a>,
) -> RolePurpose<'a> {
    match name {
        EBS_DRIVER => purpose.managed(&[ebs_policy(inputs)]),
        "aws-efs-csi-driver" => purpose.managed(&["service-role/AmazonEFSCSIDriverPolicy"]),
        "vpc-cni" => of_cni_role(inputs, purpose),
        _ => purpose,
    }
}

/// Adds to the role of nodes what their CNI needs, if that has no role of its own.
pub(in crate::stack) fn of_node_role<'a>(
    inputs: &Inputs<'_>,
    purpose: RolePurpose<'a>,
) -> RolePurpose<'a> {
    match inputs.config.cni_uses_node_role() {
        true => of_cni_role(inputs, purpose),
        false => purpose,
    }
}

/// The narrow policy is not known to exist in China or GovCloud, where `up` would then fail.
fn ebs_policy(inputs: &Inputs<'_>) -> &'static str {
    match inputs.env.partition().id() {
        "aws" => EBS_POLICY,
        _ => BROAD_EBS_POLICY,
    }
}

fn of_cni_role<'a>(inputs: &Inputs<'_>, mut purpose: RolePurpose<'a>) -> RolePurpose<'a> {
    let mut statements = Vec::new();
    // AWS's managed policy covers only IPv4.
    if inputs.config.network.ip_family == IpFamily::Ipv6 {
        let partition = inputs.env.partition().id();
        let interfaces = format!("arn:{partition}:ec2:*:*:network-interface/*");
        let actions = [
            "ec2:AssignIpv6Addresses",
            "ec2:DescribeInstanceTypes",
            "ec2:DescribeInstances",
            "ec2:DescribeNetworkInterfaces",
            "ec2:DescribeSecurityGroups",
            "ec2:DescribeSubnets",
            "ec2:DescribeTags",
        ];
        statements.push(Statement::allow(actions).on(["*"]));
        statements.push(Statement::allow(["ec2:CreateTags"]).on([interfaces]));
    } else {
        purpose = purpose.managed(&["AmazonEKS_CNI_Policy"]);
    }
    // Without these the network policy agent crashes, and it shares the CNI's pod.
    if (inputs.config.cni()).is_on(&["nodeAgent", "enableCloudWatchLogs"]) {
        let groups = inputs.env.arn("logs", "log-group:/aws/eks/*");
        let writes = [
            "logs:CreateLogGroup",
            "logs:CreateLogStream",
            "logs:PutLogEvents",
        ];
        statements.push(Statement::allow(["logs:DescribeLogGroups"]).on(["*"]));
        statements.push(Statement::allow(writes).on([groups]));
    }
    purpose.inline(statements)
}

/// Warns of what eksup cannot supply.
pub(super) fn check(inputs: &Inputs<'_>, out: &mut Blueprint) {
    pod_security_groups(inputs, out);
    eni_configs(inputs, out);
    imported_volumes(inputs, out);
}

fn pod_security_groups(inputs: &Inputs<'_>, out: &mut Blueprint) {
    let config = inputs.config;
    if !config.cni().has_pod_security_groups() {
        return;
    }
    if let Some(arn) = &config.cluster.role.arn {
        let message = format!(
            "security groups for pods need {RESOURCE_CONTROLLER_POLICY} on the cluster's role, {arn}, which eksup does not change"
        );
        let was_on = inputs.inventory.get::<Addon>("vpc-cni").is_some_and(|cni| {
            let values = cni.spec.configuration.as_object();
            CniSettings::new(values, config.network.ip_family).has_pod_security_groups()
        });
        if was_on {
            out.note(message);
        } else {
            out.warn(message, "attach that policy, or such pods never start");
        }
    }
    for (key, group) in &config.node_groups {
        // EC2 does not say which types take a trunk interface. AWS's guide rules out this family.
        let is_t_family = |name: &&String| {
            (name.strip_prefix('t')).is_some_and(|rest| rest.starts_with(char::is_numeric))
        };
        if let Some(name) = group.instance_types.iter().find(is_t_family) {
            out.warn(
                format!("nodeGroups.{key}: {name} takes no trunk interface, so no pod with a security group runs on it"),
                "give such pods a group of another family, such as m6i.large",
            );
        }
    }
}

fn eni_configs(inputs: &Inputs<'_>, out: &mut Blueprint) {
    let (config, cni) = (inputs.config, inputs.config.cni());
    let has_configs = !config.network.pod_subnets.is_empty()
        || cni.is_on(&["eniConfig", "create"])
        || (inputs.declared_objects()).any(|object| object.manifest["kind"] == "ENIConfig");
    if cni.mode().custom_networking && !has_configs {
        out.warn(
            "addons.vpc-cni turns custom networking on, and nothing in the file makes an ENIConfig, without which pods get no address",
            "set `network.podCidr` or `network.podSubnets`, or the add-on's `eniConfig`",
        );
    }
}

/// The narrow policy reaches only volumes and snapshots that have the driver's tag.
fn imported_volumes(inputs: &Inputs<'_>, out: &mut Blueprint) {
    let driver = inputs.config.addons.get(EBS_DRIVER);
    let Some(role) = driver.and_then(|driver| driver.role.as_ref()) else {
        return;
    };
    let partition = inputs.env.partition();
    let broad = partition.managed_policy(BROAD_EBS_POLICY);
    let mut own = role.policies.iter();
    if role.arn.is_some()
        || ebs_policy(inputs) == BROAD_EBS_POLICY
        || own.any(|policy| policy.arn(partition.id()) == broad)
    {
        return;
    }
    let hint = format!(
        "first tag each imported volume and snapshot with ebs.csi.aws.com/cluster=true, or set `addons.{EBS_DRIVER}.role: [{BROAD_EBS_POLICY}]`"
    );
    let live = inputs.inventory.get::<Role>(&format!("addon/{EBS_DRIVER}"));
    if live.is_some_and(|live| live.spec.permissions.managed.contains(&broad)) {
        let message = format!(
            "the EBS driver's role moves to {EBS_POLICY}, which reaches only the volumes and snapshots that the driver made"
        );
        return out.warn(message, hint);
    }
    for object in inputs.declared_objects() {
        let is_imported = object.manifest["kind"] == "PersistentVolume"
            && object.manifest["spec"]["csi"]["driver"] == "ebs.csi.aws.com";
        let live = || (inputs.inventory).get::<Object>(&object.key());
        if is_imported && live().is_none() {
            let name = object.name();
            out.warn(
                format!("the EBS driver can attach the volume of the PersistentVolume {name} only if that has the driver's tag"),
                &hint,
            );
        }
    }
}
