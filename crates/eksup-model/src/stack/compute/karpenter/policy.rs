//! What Karpenter's controller may do. It can change only what carries its cluster's tags.

use crate::Environment;
use crate::kinds::compute::Queue;
use crate::kinds::iam::Statement;

const EQUALS: &str = "StringEquals";
const CLUSTER_NAME: &str = "aws:RequestTag/eks:eks-cluster-name";
const LAUNCH: [&str; 2] = ["ec2:RunInstances", "ec2:CreateFleet"];
const CREATED: [&str; 6] = [
    "fleet",
    "instance",
    "launch-template",
    "network-interface",
    "spot-instances-request",
    "volume",
];
const DESCRIBED: [&str; 11] = [
    "CapacityReservations",
    "Images",
    "InstanceStatus",
    "InstanceTypeOfferings",
    "InstanceTypes",
    "Instances",
    "LaunchTemplates",
    "PlacementGroups",
    "SecurityGroups",
    "SpotPriceHistory",
    "Subnets",
];

/// They go in an inline policy: together they can outgrow a managed one.
pub(super) fn statements(env: &Environment, node_role: &str) -> Vec<Statement> {
    [instances(env), profiles(env, node_role), reads(env)].concat()
}

/// Holds a statement to what has, or is being given, the cluster's tag and any value of `tag`.
/// `source` is `ResourceTag` or `RequestTag`.
fn tagged(statement: Statement, env: &Environment, source: &str, tag: &str) -> Statement {
    let owner = format!("aws:{source}/kubernetes.io/cluster/{}", env.cluster_name());
    statement
        .when(EQUALS, &owner, "owned")
        .when("StringLike", &format!("aws:{source}/{tag}"), "*")
}

fn instances(env: &Environment) -> Vec<Statement> {
    let prefix = format!("arn:{}:ec2:{}", env.partition().id(), env.region);
    let of = |account: &str, kinds: &[&str]| -> Vec<String> {
        kinds
            .iter()
            .map(|kind| format!("{prefix}:{account}:{kind}/*"))
            .collect()
    };
    let pool = "karpenter.sh/nodepool";
    let owned = |actions: &[&str], kinds: &[&str]| {
        let statement = Statement::allow(actions).on(of("*", kinds));
        tagged(statement, env, "ResourceTag", pool)
    };
    let marked = |actions: &[&str]| {
        let statement = Statement::allow(actions).on(of("*", &CREATED));
        tagged(statement, env, "RequestTag", pool).when(EQUALS, CLUSTER_NAME, env.cluster_name())
    };
    let creations = ["RunInstances", "CreateFleet", "CreateLaunchTemplate"];
    let later_tags = ["eks:eks-cluster-name", "karpenter.sh/nodeclaim", "Name"];
    let used = [
        "capacity-reservation",
        "placement-group",
        "security-group",
        "subnet",
    ];
    vec![
        Statement::allow(LAUNCH).on([of("", &["image", "snapshot"]), of("*", &used)].concat()),
        owned(&LAUNCH, &["launch-template"]),
        marked(&[&LAUNCH[..], &["ec2:CreateLaunchTemplate"]].concat()),
        marked(&["ec2:CreateTags"]).when(EQUALS, "ec2:CreateAction", creations),
        owned(&["ec2:CreateTags"], &["instance"])
            .when("StringEqualsIfExists", CLUSTER_NAME, env.cluster_name())
            .when("ForAllValues:StringEquals", "aws:TagKeys", later_tags),
        owned(
            &["ec2:TerminateInstances", "ec2:DeleteLaunchTemplate"],
            &["instance", "launch-template"],
        ),
        // EC2 makes the account's role for spot instances at the first request, if the caller may.
        Statement::allow(["iam:CreateServiceLinkedRole"])
            .on([env.iam_arn("role/aws-service-role/spot.amazonaws.com/*")])
            .when(EQUALS, "iam:AWSServiceName", "spot.amazonaws.com"),
    ]
}

fn profiles(env: &Environment, node_role: &str) -> Vec<Statement> {
    let allow =
        |actions: &[&str]| Statement::allow(actions).on([env.iam_arn("instance-profile/*")]);
    let of_class = |statement, source: &str| {
        let region = format!("aws:{source}/topology.kubernetes.io/region");
        tagged(statement, env, source, "karpenter.k8s.aws/ec2nodeclass").when(
            EQUALS,
            &region,
            &env.region,
        )
    };
    let owned = |statement| of_class(statement, "ResourceTag");
    let marked = |statement| {
        of_class(statement, "RequestTag").when(EQUALS, CLUSTER_NAME, env.cluster_name())
    };
    let ec2 = ["ec2.amazonaws.com", "ec2.amazonaws.com.cn"];
    vec![
        Statement::allow(["iam:PassRole"])
            .on([node_role])
            .when(EQUALS, "iam:PassedToService", ec2),
        marked(allow(&["iam:CreateInstanceProfile"])),
        marked(owned(allow(&["iam:TagInstanceProfile"]))),
        owned(allow(&[
            "iam:AddRoleToInstanceProfile",
            "iam:RemoveRoleFromInstanceProfile",
            "iam:DeleteInstanceProfile",
        ])),
        allow(&["iam:GetInstanceProfile"]),
    ]
}

fn reads(env: &Environment) -> Vec<Statement> {
    let cluster = env.arn("eks", &format!("cluster/{}", env.cluster_name()));
    let images = format!(
        "arn:{}:ssm:{}::parameter/aws/service/*",
        env.partition().id(),
        env.region
    );
    let queue = ["sqs:DeleteMessage", "sqs:GetQueueUrl", "sqs:ReceiveMessage"];
    vec![
        Statement::allow(DESCRIBED.map(|what| format!("ec2:Describe{what}")))
            .on(["*"])
            .when(EQUALS, "aws:RequestedRegion", &env.region),
        Statement::allow(["iam:ListInstanceProfiles", "pricing:GetProducts"]).on(["*"]),
        Statement::allow(["ssm:GetParameter"]).on([images]),
        Statement::allow(["eks:DescribeCluster"]).on([&cluster]),
        Statement::allow(["arc-zonal-shift:GetManagedResource"])
            .on(["*"])
            .when(EQUALS, "arc-zonal-shift:ResourceIdentifier", &cluster),
        Statement::allow(queue).on([env.arn("sqs", &Queue::name(env))]),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kinds::iam::Statements;

    #[test]
    fn the_longest_names_fit_in_an_inline_policy() {
        let env = Environment {
            name: "n".repeat(100),
            region: "us-gov-west-1".to_owned(),
            account: "123456789012".to_owned(),
            cluster: None,
        };
        let role = env.iam_arn(&format!("role{}{}", env.iam_path(), "r".repeat(64)));
        let size = Statements::new(statements(&env, &role)).document().len();
        assert!(size < 10_240, "{size}");
    }
}
