//! What it takes to find and delete each product, held to the tags or the path of its maker.

use serde_json::json;

use crate::facts::auto_mode::CLUSTER_TAG;
use crate::kinds::kube::LoadBalancer;
use crate::permissions::Policy;

/// The tag on the security group that EKS makes.
const EKS_CLUSTER_TAG: &str = "aws:eks:cluster-name";
const DELETE_GROUP: &str =
    "DeleteSecurityGroup RevokeSecurityGroupEgress RevokeSecurityGroupIngress";
const ELB: &str = "elasticloadbalancing";

pub(super) fn instance(policy: &mut Policy<'_>) {
    policy.read_any("ec2", "DescribeInstances");
    if policy.config.karpenter.is_some() {
        policy.write_tagged("ec2", "TerminateInstances", "eks:eks-cluster-name");
    }
}

pub(super) fn launch_template(policy: &mut Policy<'_>) {
    policy.read_any("ec2", "DescribeLaunchTemplates");
    if policy.config.karpenter.is_some() {
        policy.write_tagged("ec2", "DeleteLaunchTemplate", "karpenter.k8s.aws/cluster");
    }
}

pub(super) fn instance_profile(policy: &mut Policy<'_>) {
    policy.read_any("iam", "GetInstanceProfile ListInstanceProfiles");
    if policy.config.karpenter.is_some() {
        let env = policy.env;
        let profiles = format!(
            "instance-profile/karpenter/{}/{}/*",
            env.region,
            env.cluster_name()
        );
        let actions = "DeleteInstanceProfile RemoveRoleFromInstanceProfile";
        policy.write("iam", actions, [env.iam_arn(&profiles)]);
    }
}

pub(super) fn load_balancer(policy: &mut Policy<'_>) {
    policy.read_any(ELB, "DescribeLoadBalancers DescribeTags");
    let actions = "DeleteLoadBalancer ModifyLoadBalancerAttributes";
    policy.write_tagged(ELB, actions, LoadBalancer::CLUSTER_TAG);
    policy.write_cluster_owned(ELB, actions);
}

pub(super) fn target_group(policy: &mut Policy<'_>) {
    policy.read_any(ELB, "DescribeTags DescribeTargetGroups");
    policy.write_tagged(ELB, "DeleteTargetGroup", LoadBalancer::CLUSTER_TAG);
    policy.write_cluster_owned(ELB, "DeleteTargetGroup");
}

/// All that Auto Mode leaves, of whatever type.
pub(super) fn auto_mode(policy: &mut Policy<'_>) {
    if policy.config.auto_mode.is_none() {
        return;
    }
    let of_ec2 = format!("{DELETE_GROUP} DeleteLaunchTemplate DeleteVolume");
    policy.write_tagged("ec2", &of_ec2, CLUSTER_TAG);
    let of_elb = "DeleteLoadBalancer DeleteTargetGroup ModifyLoadBalancerAttributes";
    policy.write_tagged(ELB, of_elb, CLUSTER_TAG);
    let profiles = [policy.env.iam_arn("instance-profile/eks*")];
    let actions = "DeleteInstanceProfile RemoveRoleFromInstanceProfile";
    policy.write_if("iam", actions, profiles, policy.has_tag(CLUSTER_TAG));
}

pub(super) fn guardduty_endpoint(policy: &mut Policy<'_>) {
    policy.read_any("ec2", "DescribeVpcEndpoints");
    if policy.config.network.vpc.is_none() {
        let actions = format!("{DELETE_GROUP} DeleteVpcEndpoints ModifyVpcEndpoint");
        let guardduty = json!({"StringLike": {"aws:ResourceTag/GuardDutyManaged": "true"}});
        policy.write_in_region("ec2", &actions, guardduty);
        // Taking it out of a subnet is judged on the subnet too.
        policy.write_ours("ec2", "ModifyVpcEndpoint");
    }
}

pub(super) fn volume(policy: &mut Policy<'_>) {
    policy.read_any("ec2", "DescribeVolumes");
    policy.write_tagged("ec2", "DeleteVolume", "ebs.csi.aws.com/cluster-name");
    policy.write_cluster_owned("ec2", "DeleteVolume");
}

pub(super) fn interface(policy: &mut Policy<'_>) {
    policy.read_any("ec2", "DescribeNetworkInterfaces");
    // Not every leaked interface has a tag. EC2 refuses to delete one that is attached.
    let interfaces = [policy.env.arn("ec2", "network-interface/*")];
    policy.write("ec2", "DeleteNetworkInterface", interfaces);
}

pub(super) fn security_group(policy: &mut Policy<'_>) {
    let (config, env) = (policy.config, policy.env);
    policy.read_any("ec2", "DescribeSecurityGroups");
    policy.write_tagged("ec2", DELETE_GROUP, EKS_CLUSTER_TAG);
    policy.write_tagged("ec2", "CreateTags DeleteTags", EKS_CLUSTER_TAG);
    policy.write_tagged("ec2", DELETE_GROUP, LoadBalancer::CLUSTER_TAG);
    policy.write_cluster_owned("ec2", DELETE_GROUP);

    // The load balancer controller adds rules to the nodes' groups, also to existing ones.
    let of_groups = (config.node_groups.values()).flat_map(|group| &group.security_groups);
    let existing = of_groups.chain(&config.cluster.node_security_group.id);
    let arns = existing.map(|id| env.arn("ec2", &format!("security-group/{id}")));
    policy.write("ec2", "RevokeSecurityGroupIngress", arns);
}
