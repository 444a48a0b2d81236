//! The reads that belong to no kind: those of records, facts, checks, costs and `doctor`.

use super::Policy;

pub(super) fn permissions(policy: &mut Policy<'_>) {
    policy.read_any("acm", "DescribeCertificate");
    policy.read_any("autoscaling", "DescribeLaunchConfigurations");
    policy.read_any("cloudtrail", "LookupEvents");
    policy.read_any(
        "ec2",
        "DescribeAvailabilityZones DescribeDhcpOptions DescribeImages DescribeInstanceTypeOfferings \
         DescribeInstanceTypes DescribeKeyPairs DescribeNetworkAcls DescribeRegions DescribeSnapshots \
         DescribeTags DescribeVpcEndpointServices DescribeVpcPeeringConnections DescribeVpnGateways",
    );
    let routing = "DescribeListeners DescribeRules DescribeTargetHealth";
    policy.read_any("elasticloadbalancing", routing);
    policy.read_any("iam", "GetPolicy GetPolicyVersion");
    policy.read_any("pricing", "GetProducts");
    policy.read_any("servicequotas", "GetAWSDefaultServiceQuota GetServiceQuota");

    // `list` and `gc` read every record, in any region, and `down` looks for previews among them.
    let env = policy.env;
    let (partition, region, account) = (env.partition().id(), &env.region, &env.account);
    let records =
        ["", "/*"].map(|rest| format!("arn:{partition}:ssm:*:{account}:parameter/eksup{rest}"));
    policy.read("ssm", "GetParametersByPath", records);
    if !policy.config.node_groups.is_empty() {
        let images = format!("arn:{partition}:ssm:{region}::parameter/aws/service/*");
        policy.read("ssm", "GetParameters", [images]);
        policy.read_any(
            "ec2",
            "DescribeCapacityReservations GetEbsDefaultKmsKeyId GetInstanceMetadataDefaults \
             GetInstanceTypesFromInstanceRequirements",
        );
        policy.read_any("freetier", "GetAccountPlanState");
        // The file does not name the account's default key for EBS.
        policy.read("kms", "GetKeyPolicy", [env.arn("kms", "key/*")]);
    } else if let Some(key) = &policy.config.cluster.logs.kms_key {
        policy.read("kms", "GetKeyPolicy", [key.clone()]);
    }
}
