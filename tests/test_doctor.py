"""`eksup doctor`: each test breaks one link of a shared cluster, diagnoses it and mends it."""

import json
from contextlib import ExitStack, closing, contextmanager
from functools import partial

import pytest

from sandbox.eks_world import World, settled
from sandbox.kubernetes.objects import CONTROLLER, ingress, manifest
from support import EXAMPLES, Account, Eksup, eventually, example
from support.network import where

EVERYWHERE = "0.0.0.0/0"


class Doctor:
    def __init__(self, eksup, *target):
        self.eksup, self.target = eksup, target

    def run(self, *args, **options):
        """Every run also proves that nothing is written."""
        self.eksup.account.clear_calls()
        result = self.eksup.run("doctor", *self.target, *args, **options)
        assert self.eksup.account.writes() == []
        return result

    def checks(self, status, **options):
        result = self.run("-o", "json", expect=(0, 1), **options)
        report = result.json()
        assert result.code == (0 if report["healthy"] else 1)
        return [check for check in report["checks"] if check["status"] == status]

    def blames(self, link, *words, **options):
        """The first broken link is this one, and its message and hint hold these words."""
        broken = self.checks("broken", **options)
        assert broken and broken[0]["link"] == link, broken
        told = f"{broken[0]['message']} {broken[0]['hint']}"
        assert broken[0]["hint"] and all(word in told for word in words), told
        return broken

    def recovers(self):
        eventually(lambda: self.run(expect=None).code == 0, what="a clean diagnosis")


@contextmanager
def undone(undo, **arguments):
    try:
        yield
    finally:
        undo(**arguments)


class Foreign(World):
    """Built without eksup. Its NAT gateways are in the nodes' subnets, which have no routes."""

    name = "Terraformed_1"

    def __init__(self, eksup):
        super().__init__(eksup.account)
        self.doctor = Doctor(eksup, "--cluster", self.name)
        [working] = self.ec2.describe_nat_gateways()["NatGateways"]
        self.ec2.delete_nat_gateway(NatGatewayId=working["NatGatewayId"])
        self.misplaced = [self.network.nat(subnet)["NatGatewayId"] for subnet in self.isolated]
        self.create_cluster(
            resourcesVpcConfig={"subnetIds": self.isolated, "endpointPrivateAccess": True}
        )
        self.group = settled(self.cluster)["resourcesVpcConfig"]["clusterSecurityGroupId"]
        self.create_nodegroup("first", subnets=self.isolated)
        assert settled(lambda: self.nodegroup("first"))["status"] == "CREATE_FAILED"
        self.first_text = self.doctor.run(expect=1).stdout
        self.first_checks = self.doctor.checks("broken")

        self.nat = self.network.nat(self.public[0])
        self.table = self.route_table(self.isolated, NatGatewayId=self.nat["NatGatewayId"])
        self.delete_nodegroups("first")
        self.create_nodegroup("main", subnets=self.isolated)
        assert settled(lambda: self.nodegroup("main"))["status"] == "ACTIVE"
        self.doctor.recovers()

    @contextmanager
    def routed(self, **target):
        """With another default route for the nodes, or none."""
        route = {"RouteTableId": self.table, "DestinationCidrBlock": EVERYWHERE}
        self.ec2.delete_route(**route)
        with ExitStack() as stack:
            stack.callback(self.ec2.create_route, **route, NatGatewayId=self.nat["NatGatewayId"])
            if target:
                self.ec2.create_route(**route, **target)
                stack.callback(self.ec2.delete_route, **route)
            yield

    def set_endpoint(self, **access):
        self.finished(self.eks.update_cluster_config(name=self.name, resourcesVpcConfig=access))

    @contextmanager
    def scaling_group(self, subnet, user_data, **template):
        """A self-managed group of one instance, with a role of its own."""
        scaling, name = (
            self.account.autoscaling,
            f"own-{len(self.account.iam.list_roles()['Roles'])}",
        )
        role = self.profile(name)
        template_id = self.template(
            name,
            user_data,
            ImageId=self.image(),
            IamInstanceProfile={"Name": name},
            SecurityGroupIds=[self.group],
            **{"InstanceType": "t3.small"} | template,
        )
        scaling.create_auto_scaling_group(
            AutoScalingGroupName=name,
            LaunchTemplate={"LaunchTemplateId": template_id},
            MinSize=1,
            MaxSize=1,
            VPCZoneIdentifier=subnet,
            Tags=[{"Key": f"kubernetes.io/cluster/{self.name}", "Value": "owned"}],
        )
        # An instance is not missing from the cluster until it runs, and is in service in its group.
        running = [
            {"Name": "tag:aws:autoscaling:groupName", "Values": [name]},
            {"Name": "instance-state-name", "Values": ["running"]},
        ]

        def has_launched_or_failed():
            listed = scaling.describe_scaling_activities(AutoScalingGroupName=name)["Activities"]
            if any(activity["StatusCode"] == "Failed" for activity in listed):
                return True
            groups = scaling.describe_auto_scaling_groups(AutoScalingGroupNames=[name])
            states = [one["LifecycleState"] for one in groups["AutoScalingGroups"][0]["Instances"]]
            instances = self.account.ec2.describe_instances(Filters=running)["Reservations"]
            return instances and states == ["InService"]

        eventually(has_launched_or_failed)
        with undone(self.delete_scaling_group, name=name):
            yield role

    def delete_scaling_group(self, name):
        """To the end, or the next diagnosis would blame it."""
        scaling = self.account.autoscaling
        scaling.delete_auto_scaling_group(AutoScalingGroupName=name, ForceDelete=True)
        describe = partial(scaling.describe_auto_scaling_groups, AutoScalingGroupNames=[name])
        eventually(lambda: not describe()["AutoScalingGroups"])


@pytest.fixture(scope="class")
def foreign(tmp_path_factory):
    with (
        closing(Account()) as account,
        closing(Eksup(account, tmp_path_factory.mktemp("eksup"))) as eksup,
    ):
        yield Foreign(eksup)


class TestNodesThatDoNotJoin:
    def test_nat_gateways_in_private_subnets_with_no_routes(self, foreign):
        links = [check["link"] for check in foreign.first_checks]
        assert links[:4] == ["route", "route", "nat", "nat"]
        assert "nodes" in links
        for subnet, nat in zip(foreign.isolated, foreign.misplaced, strict=True):
            assert f"NAT gateway {nat} is in a private subnet: {subnet}" in foreign.first_text
        assert "the main table" in foreign.first_text
        assert "NodeCreationFailure" in foreign.first_text
        assert "hint: a NAT gateway cannot be moved" in foreign.first_text

    def test_once_mended_nothing_is_wrong(self, foreign):
        eventually(lambda: not foreign.doctor.checks("warning"))
        report = foreign.doctor.run("-o", "json").json()
        assert report["formatVersion"] == 1
        assert report["cluster"]["name"] == foreign.name
        assert {check["status"] for check in report["checks"]} == {"ok"}
        assert foreign.nat["NatGatewayId"] in foreign.doctor.run("-v").stdout

    def test_route_to_a_misplaced_nat(self, foreign):
        with foreign.routed(NatGatewayId=foreign.misplaced[0]):
            broken = foreign.doctor.blames("nat", foreign.misplaced[0], "private subnet")
        assert broken[0]["trace"][1:3] == [foreign.table, foreign.misplaced[0]]

    def test_missing_route_names_the_nat_to_use(self, foreign):
        with foreign.routed():
            foreign.doctor.blames("route", foreign.table, foreign.nat["NatGatewayId"])

    def test_up_and_doctor_agree_on_a_route(self, foreign):
        ec2, network, eksup = foreign.ec2, foreign.network, foreign.doctor.eksup
        public = foreign.nat["NatGatewayId"]

        def private_nat(subnet):
            made = ec2.create_nat_gateway(SubnetId=subnet, ConnectivityType="private")
            return network.settled_nat(made["NatGateway"]["NatGatewayId"])["NatGatewayId"]

        relay = network.subnet(40)
        foreign.route_table([relay], NatGatewayId=public)
        chained, dropped = private_nat(relay), private_nat(foreign.public[1])
        config = {
            "version": 1,
            "name": "guest",
            "network": {"vpc": foreign.vpc, "privateSubnets": foreign.isolated},
        }
        halves = {"0.0.0.0/1": public, "128.0.0.0/1": public}
        for routes, works in [
            (halves, True),
            ({"128.0.0.0/1": public}, False),
            (halves | {EVERYWHERE: dropped}, True),
            ({EVERYWHERE: public, "0.0.0.0/1": dropped}, False),
            ({EVERYWHERE: chained}, True),
            ({EVERYWHERE: dropped}, False),
            ({EVERYWHERE: foreign.misplaced[0]}, False),
        ]:
            with foreign.routed(), ExitStack() as stack:
                for destination, nat in routes.items():
                    route = {"RouteTableId": foreign.table, "DestinationCidrBlock": destination}
                    ec2.create_route(**route, NatGatewayId=nat)
                    stack.callback(ec2.delete_route, **route)
                links = {check["link"] for check in foreign.doctor.checks("broken")}
                assert links.isdisjoint({"route", "nat"}) == works, routes
                eksup.run("plan", config=config, expect=0 if works else 1)
        (eksup.folder / "eksup.yaml").unlink()
        for nat in (chained, dropped):
            ec2.delete_nat_gateway(NatGatewayId=nat)
            network.settled_nat(nat)

    def test_blackhole(self, foreign):
        doomed = foreign.misplaced[1]
        with foreign.routed(NatGatewayId=doomed):
            foreign.ec2.delete_nat_gateway(NatGatewayId=doomed)
            foreign.network.settled_nat(doomed)
            foreign.doctor.blames("route", "blackhole", doomed)

    def test_public_subnet_without_public_addresses(self, foreign):
        [gateway] = foreign.ec2.describe_internet_gateways(
            Filters=[{"Name": "attachment.vpc-id", "Values": [foreign.vpc]}]
        )["InternetGateways"]
        with foreign.routed(GatewayId=gateway["InternetGatewayId"]):
            foreign.doctor.blames("public-address", "MapPublicIpOnLaunch")

    def test_missing_vpc_endpoints(self, foreign):
        endpoint = foreign.ec2.create_vpc_endpoint(
            VpcId=foreign.vpc,
            VpcEndpointType="Interface",
            ServiceName="com.amazonaws.us-east-1.ec2",
            SubnetIds=foreign.isolated,
            SecurityGroupIds=[foreign.group],
            PrivateDnsEnabled=True,
        )["VpcEndpoint"]["VpcEndpointId"]
        ids = {"VpcEndpointIds": [endpoint]}
        eventually(
            lambda: (
                foreign.ec2.describe_vpc_endpoints(**ids)["VpcEndpoints"][0]["State"] == "available"
            )
        )
        with undone(foreign.ec2.delete_vpc_endpoints, **ids), foreign.routed():
            foreign.doctor.blames("vpc-endpoint", "for ecr.api, ecr.dkr, s3", foreign.table)
        eventually(lambda: not foreign.ec2.describe_vpc_endpoints()["VpcEndpoints"])

    def test_dns_host_names_off(self, foreign):
        modify = foreign.ec2.modify_vpc_attribute
        modify(VpcId=foreign.vpc, EnableDnsHostnames={"Value": False})
        with undone(modify, VpcId=foreign.vpc, EnableDnsHostnames={"Value": True}):
            foreign.doctor.blames("dns", "enableDnsHostnames")

    def test_network_acl_drops_replies(self, foreign):
        [acl] = foreign.ec2.describe_network_acls(**where(vpc_id=foreign.vpc))["NetworkAcls"]
        entry = {"NetworkAclId": acl["NetworkAclId"], "RuleNumber": 7, "Egress": False}
        foreign.ec2.create_network_acl_entry(
            **entry,
            Protocol="6",
            RuleAction="deny",
            CidrBlock=EVERYWHERE,
            PortRange={"From": 1024, "To": 65535},
        )
        with undone(foreign.ec2.delete_network_acl_entry, **entry):
            foreign.doctor.blames("network-acl", acl["NetworkAclId"], "replies", "before rule 7")

    def test_security_group_shuts_nodes_out_of_the_api(self, foreign):
        [group] = foreign.ec2.describe_security_groups(GroupIds=[foreign.group])["SecurityGroups"]
        rules = {"GroupId": foreign.group, "IpPermissions": group["IpPermissions"]}
        foreign.ec2.revoke_security_group_ingress(**rules)
        with undone(foreign.ec2.authorize_security_group_ingress, **rules):
            foreign.doctor.blames("security-group", "control plane", "443", foreign.group)

    def test_allowed_cidrs_leave_the_nat_out(self, foreign):
        foreign.set_endpoint(endpointPrivateAccess=False, publicAccessCidrs=["203.0.113.0/24"])
        address = foreign.nat["NatGatewayAddresses"][0]["PublicIp"]
        with undone(
            foreign.set_endpoint, endpointPrivateAccess=True, publicAccessCidrs=[EVERYWHERE]
        ):
            foreign.doctor.blames("cluster-endpoint", f"{address}/32")

    @pytest.mark.parametrize(
        ("link", "policy"),
        [("node-role", "AmazonEC2ContainerRegistryPullOnly"), ("cni", "AmazonEKS_CNI_Policy")],
    )
    def test_role_lacks_a_policy(self, foreign, link, policy):
        attachment = {"RoleName": "node", "PolicyArn": f"arn:aws:iam::aws:policy/{policy}"}
        foreign.account.iam.detach_role_policy(**attachment)
        with undone(foreign.account.iam.attach_role_policy, **attachment):
            foreign.doctor.blames(link, "role node", policy)

    def test_self_managed_nodes_lack_access_and_user_data(self, foreign):
        with foreign.scaling_group(foreign.isolated[0], "#!/bin/sh\nSECRET=hunter2\n") as role:
            broken = foreign.doctor.blames("node-access", "create-access-entry", role)
            assert broken[1]["link"] == "user-data"
            assert "hunter2" not in json.dumps(broken)

            mapped = [{"rolearn": role, "groups": ["system:bootstrappers"]}]
            foreign.account.kubectl(foreign.name).apply(
                {
                    "apiVersion": "v1",
                    "kind": "ConfigMap",
                    "metadata": {"name": "aws-auth", "namespace": "kube-system"},
                    "data": {"mapRoles": json.dumps(mapped)},
                }
            )
            foreign.doctor.blames("node-access", "aws-auth", "system:nodes")

    def test_launches_fail(self, foreign):
        foreign.account.configure(freePlan=True)
        with (
            undone(foreign.account.configure, freePlan=False),
            foreign.scaling_group(
                foreign.isolated[0], foreign.name, InstanceType="m5.large"
            ) as role,
        ):
            foreign.eks.create_access_entry(
                clusterName=foreign.name, principalArn=role, type="EC2_LINUX"
            )
            foreign.doctor.blames("auto-scaling", "Free Tier", "t3.small")

    def test_a_denied_read_is_unknown_and_never_fine(self, foreign):
        foreign.doctor.recovers()
        with foreign.account.faults(deny=["ec2:DescribeRouteTables"]):
            result = foreign.doctor.run("-o", "json", expect=1)
        by_status = {(check["link"], check["status"]) for check in result.json()["checks"]}
        assert ("route", "unknown") in by_status and ("route", "ok") not in by_status
        assert "broken" not in {status for _, status in by_status}
        assert "ec2:DescribeRouteTables" in result.stdout

    def test_the_documented_actions_trace_aws_without_cluster_access(self, foreign):
        manual = (EXAMPLES.parent / "docs/reference/doctor.md").read_text()
        policy = json.loads(manual.split("## Permissions")[1].split("```")[1].removeprefix("json"))
        stranger = foreign.account.role("stranger", policy)
        with foreign.routed():
            foreign.doctor.blames("route", foreign.table, principal=stranger)
        unknown = foreign.doctor.checks("unknown", principal=stranger)
        assert {"nodes", "ingress"} <= {check["link"] for check in unknown}
        assert all("access entry" in check["hint"] for check in unknown), unknown

    def test_pages_and_throttling_change_nothing(self, foreign):
        foreign.doctor.recovers()
        with foreign.account.faults(pageSize=1, emptyPages=True, shuffle=True, throttle=0.1):
            foreign.doctor.run()


@pytest.fixture(scope="class")
def own(module_eksup):
    """An environment whose first `up` fails, for an image that does not exist."""
    config = example("reference")
    config["network"] = {"zones": 2, "nat": "single"}
    config["apps"] = {"web": {"image": "nginx:missing", "port": 80, "host": "web.example.com"}}
    doctor = Doctor(module_eksup)
    doctor.failed_up = module_eksup.up(config, "-o", "json", expect=1)
    doctor.failed_again = module_eksup.up(expect=1)
    config["apps"]["web"]["image"] = "nginx"
    module_eksup.up(config)
    doctor.kubectl = module_eksup.account.kubectl(config["name"])
    return doctor


class TestAppsWithNoAddress:
    def test_it_runs_by_itself_after_a_failed_wait(self, own):
        *_, diagnosis, done = own.failed_up.events()
        assert (diagnosis["event"], diagnosis["healthy"]) == ("diagnosis", False)
        assert diagnosis["checks"][0]["link"] == "pods"
        assert "nginx:missing" in done["errors"][0]["message"]

        explanation, _, error = own.failed_again.stderr.partition("\nerror: ")
        assert "broken pods: deployment default/web has 0 of" in explanation
        assert "nginx:missing" in error

    def test_a_healthy_environment_needs_no_file(self, own):
        own.recovers()
        result = own.run("--name", "altana", "--region", "us-east-1")
        assert "no broken link found" in result.stdout

    def test_targets_fail_their_health_checks(self, own, module_account):
        with module_account.faults(unhealthyTargets=True):
            own.blames("targets", "targets healthy", "Target.")

    def test_unknown_ingress_class(self, own):
        stray = ingress("stray", "web", "stray")
        stray["spec"]["ingressClassName"] = "nginx"
        # The controller's webhook refuses an Ingress whose class is missing from the start.
        other = {"controller": "k8s.io/ingress-nginx"}
        own.kubectl.apply(manifest("networking.k8s.io/v1", "IngressClass", "nginx", spec=other))
        eventually(
            lambda: (
                not own.kubectl.run(
                    "apply", "-f", "-", stdin=json.dumps(stray), expect=None
                ).returncode
            )
        )
        own.kubectl.delete("ingressclass", "nginx")
        with undone(own.kubectl.delete, kind="ingress", name="stray"):
            own.blames("ingress-class", "no IngressClass nginx", "alb")

    def test_subnets_are_tagged_in_one_zone_only(self, own, module_account):
        role = "kubernetes.io/role/internal-elb"
        subnet, _ = module_account.ec2.describe_subnets(**where(tag_key=role))["Subnets"]
        tags = {"Resources": [subnet["SubnetId"]], "Tags": [{"Key": role, "Value": "1"}]}
        module_account.ec2.delete_tags(**tags)
        own.kubectl.apply(ingress("inner", "absent", "inner", scheme="internal"))
        with (
            undone(module_account.ec2.create_tags, **tags),
            undone(own.kubectl.delete, kind="ingress", name="inner"),
        ):
            eventually(lambda: "inner" in own.kubectl.run("get", "events").stdout)
            broken = own.blames("subnet-tags", role, "1 zone")
        told = {check["link"]: check["message"] for check in broken}
        assert told["service"] == "service default/absent does not exist"
        assert "has no address: Failed" in told["ingress"]

    def test_the_controllers_role_trusts_another_service_account(self, own, module_account):
        iam = module_account.iam
        account = own.kubectl.get("serviceaccount", CONTROLLER, "kube-system")
        name = account["metadata"]["annotations"]["eks.amazonaws.com/role-arn"].rpartition("/")[2]
        trust = json.dumps(iam.get_role(RoleName=name)["Role"]["AssumeRolePolicyDocument"])
        mistaken = trust.replace(":kube-system:", ":default:")
        iam.update_assume_role_policy(RoleName=name, PolicyDocument=mistaken)
        with undone(iam.update_assume_role_policy, RoleName=name, PolicyDocument=trust):
            own.blames("controller-role", name, f"system:serviceaccount:kube-system:{CONTROLLER}")

    def test_it_does_not_run_after_a_refusal(self, own, module_eksup, module_account):
        with module_account.faults(deny=["ec2:CreateTags"]):
            result = module_eksup.up(None, "--set", "tags.Team=web", "-o", "json", expect=1)
        names = [event["event"] for event in result.events()]
        assert "failed" in names and "diagnosis" not in names

    def test_the_controller_is_scaled_down_or_gone(self, own):
        own.kubectl.patch("deployment", CONTROLLER, {"spec": {"replicas": 0}}, "kube-system")
        own.blames("controller", "scaled to 0")
        own.kubectl.delete("deployment", CONTROLLER, "kube-system")
        own.blames("controller", "not installed")


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["--cluster", "absent"], "there is no cluster absent in account"),
        (["--cluster", "arn:aws:eks:us-east-1:111122223333:cluster/x"], "not its ARN"),
        (["--cluster", "one", "--name", "other"], "do not apply"),
        ([], "there is no eksup.yaml"),
    ],
)
def test_bad_input(eksup, args, words):
    assert words in eksup.run("doctor", *args, expect=1).stderr
