//! IAM roles: attached policies, inline documents, and the permissions that eksctl has names for.

use serde_json::{Value, json};

use super::cluster::Cluster;
use super::field::Field;
use super::nodes::Group;
use super::output::{Key, Output, key};

pub(super) const EXISTING: &str = "the role exists already, and eksup does not change it";
const EBS_POLICY: &str = "service-role/AmazonEBSCSIDriverPolicy";
const SSM_POLICY: &str = "AmazonSSMManagedInstanceCore";
const STATEMENT_KEYS: [(&str, &str); 7] = [
    ("Sid", "sid"),
    ("Effect", "effect"),
    ("Action", "actions"),
    ("NotAction", "notActions"),
    ("Resource", "resources"),
    ("NotResource", "notResources"),
    ("Condition", "conditions"),
];

/// What one kind of item calls the parts of its role.
pub(super) struct RoleKeys {
    pub arn: &'static str,
    pub name: &'static str,
    pub boundary: &'static str,
    pub policies: &'static str,
    pub document: &'static str,
    pub named: &'static str,
}

impl RoleKeys {
    /// Whether the item grants anything.
    pub fn grant(&self, from: &Field<'_>) -> bool {
        let named = from.at(self.named).entries();
        [self.arn, self.policies, self.document]
            .iter()
            .any(|one| from.at(one).is_given())
            || named.iter().any(|(_, one)| one.peek_flag() == Some(true))
    }

    pub fn leave(&self, from: &Field<'_>, out: &mut Output, reason: &str) {
        out.leave(&from.at(self.arn), reason);
        self.leave_all_but_arn(from, out, reason);
    }

    fn leave_all_but_arn(&self, from: &Field<'_>, out: &mut Output, reason: &str) {
        for theirs in [self.name, self.boundary, self.policies, self.document] {
            out.leave(&from.at(theirs), reason);
        }
        for (_, one) in from.at(self.named).entries() {
            if !one.accept(&["false"]) {
                out.leave(&one, reason);
            }
        }
    }

    pub fn convert(&self, from: &Field<'_>, out: &mut Output, to: &Key) {
        if from.at(self.arn).is_given() {
            out.put(
                &from.at(self.arn),
                &to.at("arn"),
                from.at(self.arn).as_texts(),
            );
            return self.leave_all_but_arn(from, out, EXISTING);
        }
        let boundary = from.at(self.boundary);
        out.put(
            &boundary,
            &to.at("permissionsBoundary"),
            boundary.is_given().then(|| boundary.as_texts()),
        );
        out.copy(&from.at(self.name), &to.at("name"));
        out.trace(&from.at(self.policies), &to.at("policies"));
        for arn in from.at(self.policies).texts() {
            let of_aws = arn.split_once(":iam::aws:policy/").map(|(_, name)| name);
            out.push(&to.at("policies"), of_aws.unwrap_or(&arn));
        }
        document(&from.at(self.document), out, &to.at("statements"));
        for (name, switch) in from.at(self.named).entries() {
            if switch.accept(&["false"])
                || (switch.peek_flag().is_some() && named(name, &switch, out, to))
            {
                switch.take();
            } else if switch.has_variables() {
                out.leave(&switch, super::unread::VARIABLE);
            } else {
                out.leave(&switch, "eksup knows no such set of permissions");
            }
        }
    }
}

/// A key that a statement does not have is passed on, so that the loader refuses the statement.
fn document(from: &Field<'_>, out: &mut Output, to: &Key) {
    out.trace(from, to);
    from.at("Version").accept(&["2012-10-17"]);
    let field = from.at("Statement");
    let lone = (!field.entries().is_empty()).then(|| field.clone());
    for statement in field.items().into_iter().chain(lone) {
        statement.take();
        let entries = statement.entries().into_iter().map(|(theirs, value)| {
            let known = STATEMENT_KEYS
                .iter()
                .find(|(one, _)| one.eq_ignore_ascii_case(theirs));
            (known.map_or(theirs, |(_, ours)| ours), value.as_texts())
        });
        out.push(to, Value::from_iter(entries));
    }
}

/// Grants what eksctl does under `name`, if that is known.
fn named(name: &str, switch: &Field<'_>, out: &mut Output, to: &Key) -> bool {
    let region = out
        .get(&key("region"))
        .and_then(Value::as_str)
        .unwrap_or_default();
    let partition = match region {
        _ if region.starts_with("cn-") => "aws-cn",
        _ if region.starts_with("us-gov-") => "aws-us-gov",
        _ => "aws",
    };
    let mut allow = |service: &str, actions: &str, resource: &str| {
        let actions: Vec<_> = (actions.split_whitespace())
            .map(|one| format!("{service}:{one}"))
            .collect();
        let resource = match resource {
            "*" => resource.to_owned(),
            _ => format!("arn:{partition}:{service}:{resource}"),
        };
        out.push(
            &to.at("statements"),
            json!({"actions": actions, "resources": resource}),
        );
    };
    let mut policy = None;
    match name.to_lowercase().as_str() {
        "imagebuilder" => policy = Some("AmazonEC2ContainerRegistryPowerUser"),
        "cloudwatch" => policy = Some("CloudWatchAgentServerPolicy"),
        "xray" => policy = Some("AWSXRayDaemonWriteAccess"),
        "ebs" | "ebscsicontroller" => policy = Some(EBS_POLICY),
        "efscsicontroller" => policy = Some("service-role/AmazonEFSCSIDriverPolicy"),
        "externaldns" => {
            allow("route53", "ChangeResourceRecordSets", "::hostedzone/*");
            allow(
                "route53",
                "ListHostedZones ListResourceRecordSets ListTagsForResource",
                "*",
            );
        }
        "certmanager" => {
            allow("route53", "ChangeResourceRecordSets", "::hostedzone/*");
            allow("route53", "GetChange", "::change/*");
            allow(
                "route53",
                "ListHostedZonesByName ListResourceRecordSets",
                "*",
            );
        }
        "efs" => {
            allow("elasticfilesystem", "*", "*");
            let actions = "CreateNetworkInterface DeleteNetworkInterface DescribeNetworkInterfaceAttribute \
                           DescribeNetworkInterfaces DescribeSubnets ModifyNetworkInterfaceAttribute";
            allow("ec2", actions, "*");
        }
        "fsx" => {
            allow("fsx", "*", "*");
            let actions = "AttachRolePolicy CreateServiceLinkedRole PutRolePolicy";
            allow("iam", actions, ":*:role/aws-service-role/*");
        }
        "autoscaler" => {
            let actions = "DescribeAutoScalingGroups DescribeAutoScalingInstances DescribeLaunchConfigurations \
                           DescribeScalingActivities DescribeTags SetDesiredCapacity TerminateInstanceInAutoScalingGroup";
            allow("autoscaling", actions, "*");
            let actions = "DescribeImages DescribeInstanceTypes DescribeLaunchTemplateVersions \
                           GetInstanceTypesFromInstanceRequirements";
            allow("ec2", actions, "*");
            allow("eks", "DescribeNodegroup", "*");
            let reason = "these are only the permissions, as with eksctl; `autoscale: true` on a node group \
                          installs Cluster Autoscaler with a narrower role, and then you can remove them";
            out.remark(switch, reason);
        }
        "appmesh" | "appmeshpreview" => {
            out.leave(switch, "AWS has ended App Mesh");
        }
        "awsloadbalancercontroller" | "albingress" => super::addons::want_controller(switch, out),
        _ => return false,
    }
    if let Some(policy) = policy {
        out.push(&to.at("policies"), policy);
    }
    true
}

pub(super) fn of_nodes(group: &Group<'_>, out: &mut Output, cluster: &Cluster) {
    const KEYS: RoleKeys = RoleKeys {
        arn: "instanceRoleARN",
        name: "instanceRoleName",
        boundary: "instanceRolePermissionsBoundary",
        policies: "attachPolicyARNs",
        document: "attachPolicy",
        named: "withAddonPolicies",
    };
    let (iam, to) = (group.from.at("iam"), group.to.at("role"));
    KEYS.convert(&iam, out, &to);
    let (ssm, profile) = (group.from.at("ssh.enableSsm"), iam.at("instanceProfileARN"));
    if !group.is_managed && profile.is_given() {
        out.copy(&profile, &group.to.at("autoScaling.instanceProfile"));
        if !out.has(&to.at("arn")) {
            let hint = "add `instanceRoleARN`; `aws iam get-instance-profile` shows it";
            out.fail(
                &profile,
                "only AWS could tell which role this profile holds",
                hint,
            );
        }
    }
    // A list of the user's own takes the place of eksctl's, which has Session Manager.
    let wants_ssm = ssm.flag().unwrap_or(!iam.at(KEYS.policies).is_given());
    if wants_ssm && !out.has(&to.at("arn")) {
        out.push(&to.at("policies"), SSM_POLICY);
    } else if ssm.peek_flag() == Some(true) {
        out.leave(&ssm, EXISTING);
    }
    // EKS adds the tags by which Cluster Autoscaler finds a managed group.
    if !group.is_managed && iam.at("withAddonPolicies.autoScaler").peek_flag() == Some(true) {
        for (name, value) in [("enabled", "true"), (cluster.name.as_str(), "owned")] {
            let tag = group
                .to
                .at("tags")
                .named(&format!("k8s.io/cluster-autoscaler/{name}"));
            if !name.contains('$') && !out.has(&tag) {
                out.set(&tag, value);
            }
        }
    }
}
