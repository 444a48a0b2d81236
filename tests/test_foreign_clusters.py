"""Clusters that other tools made. Each is made once, and goes through all that eksup can do."""

from foreign_steps import adopt as steps
from foreign_steps.existing import use_as_existing
from foreign_steps.stacks import make_stacks_let_go
from support import eventually, foreign, merged, tags_of
from support.foreign import differences

CORE = ["addon/coredns", "addon/kube-proxy", "addon/vpc-cni"]
APP = {"apps": {"web": {"image": "nginx", "host": "web.example.com", "replicas": 1}}}
SMALL_GROUP = {"instanceTypes": ["t3.medium"], "desired": 1}


def is_served(eksup, cluster):
    ingress = cluster.kubectl.get("ingress", "web")
    (address,) = ingress["status"]["loadBalancer"]["ingress"]
    balancers = eksup.account.elbv2.describe_load_balancers()["LoadBalancers"]
    return address["hostname"] in [one["DNSName"] for one in balancers]


def test_eksctls_cluster(eksup, account):
    cluster = foreign.like_eksctl(account)
    use_as_existing(eksup, account, cluster)
    config, said = steps.import_cluster(eksup, cluster.name)
    assert "eksctl seems to manage it" in said and "self-managed add-on vpc-cni" in said
    assert (config["name"], config["cluster"]["name"]) == ("legacy-prod", "Legacy-Prod")
    steps.a_reader_can_import_and_a_denial_is_named(eksup, cluster)
    managed = merged(config, {"addons": {"vpc-cni": {"type": "managed"}}})
    assert "would overwrite the copy" in steps.refusal(eksup, managed, "--adopt")
    eksup.write(config)
    make_stacks_let_go(eksup, account, cluster)
    steps.adopt(eksup, cluster, config, ["cluster/main", "node-group/ng-1"])
    steps.is_found_by_its_name(eksup, cluster, config)
    other = config | {"name": "other"}
    assert "belongs to the environment legacy-prod" in steps.refusal(eksup, other, "--adopt")

    # The new group's nodes join through aws-auth, and their role serves the self-managed CNI.
    changed = {"ng-1": {"version": "1.35", "max": 4}, "new": SMALL_GROUP}
    config, said = steps.upgrade(eksup, cluster, merged(config, {"nodeGroups": changed}))
    assert "does not move the self-managed add-ons" in said
    groups = steps.groups(cluster)
    assert groups["ng-1"]["scalingConfig"]["maxSize"] == 4
    assert groups["ng-1"]["labels"]["alpha.eksctl.io/nodegroup-name"] == "ng-1"
    role = groups["new"]["nodeRole"].rpartition("/")[2]
    attached = account.iam.list_attached_role_policies(RoleName=role)["AttachedPolicies"]
    assert "AmazonEKS_CNI_Policy" in [one["PolicyName"] for one in attached]

    # eksctl's own groups have such rules, which EC2 holds the primary group for.
    network = cluster.describe()["resourcesVpcConfig"]
    primary = [{"GroupId": network["clusterSecurityGroupId"]}]
    account.ec2.authorize_security_group_ingress(
        GroupId=network["securityGroupIds"][0],
        IpPermissions=[{"IpProtocol": "-1", "UserIdGroupPairs": primary}],
    )
    assert "is protected" in eksup.down(expect=1).stderr
    eksup.up(config | {"protect": False}, "--override-protection")
    before = account.snapshot()
    eksup.down()
    after = account.snapshot()
    assert account.eks.list_clusters()["clusters"] == []
    for kind in ("vpcs", "subnets", "natGateways", "routeTables"):
        assert after[kind].keys() == before[kind].keys()
    assert after["roles"].keys() == before["roles"].keys() - {role}
    assert list(after["launchTemplates"]) == [groups["ng-1"]["launchTemplate"]["id"]]


def test_terraforms_cluster(eksup, account):
    cluster = foreign.like_terraform(account)
    use_as_existing(eksup, account, cluster)
    (group,) = cluster.node_groups
    web = {"image": "nginx", "replicas": 1, "role": {"policies": ["AmazonS3ReadOnlyAccess"]}}
    apps = {"apps": {"old": web | {"host": "old.example.com", "namespace": "shop"}}}
    eksup.up({"version": 1, "name": cluster.name, "cluster": {"existing": cluster.name}} | apps)
    config, said = steps.import_cluster(eksup, cluster.name)
    config |= apps
    assert "Terraform or OpenTofu seems" in said and "load balancer controller" in said
    for change, why in [
        ({"cluster": {"version": "1.36"}}, 'its version is "1.35"'),
        ({"nodeGroups": {group: {"instanceTypes": ["t3.large"]}}}, "instanceTypes cannot change"),
        ({"addons": {"coredns": {"configuration": {"replicaCount": 3}}}}, "replicaCount"),
    ]:
        assert why in steps.refusal(eksup, merged(config, change), "--adopt")
    warnings = eksup.json("plan", "--adopt", config=config)["warnings"]
    assert any("destroy = false" in one["hint"] for one in warnings)
    expected = [*CORE, "addon/aws-ebs-csi-driver", "cluster/main", "log-group/cluster"]
    expected += [f"node-group/{group}", "access-entry/role/platform-viewer"]
    steps.adopt(eksup, cluster, config, expected, kills=(1, 2, 2, 2))
    assert tags_of(steps.groups(cluster)[group])["Name"] == "general"

    before = cluster.snapshot()
    reader = {"web": {"role": {"policies": ["AmazonS3ReadOnlyAccess"]}, "identity": "irsa"}}
    config = merged(config, APP | {"serviceAccounts": reader})
    eksup.up(config)
    assert is_served(eksup, cluster)
    eksup.up(None, "--name", "pr-1", "--on", cluster.name)
    assert cluster.kubectl.get("ingress", "web", "pr-1")["spec"]["ingressClassName"] == "corp-alb"
    eksup.down("--name", "pr-1")
    changed = differences(before, cluster.snapshot())
    assert not [key for key in changed if key[0] in ("oidcProviders", "IngressClass", "Node")]
    steps.upgrade(eksup, cluster, config)


def test_the_consoles_cluster(eksup, account):
    cluster = foreign.like_console(account)
    use_as_existing(eksup, account, cluster)
    named = {"clusterName": cluster.name}
    admin = named | {"principalArn": account.role("ada", path="/team/").arn}
    account.eks.create_access_entry(**admin)
    policy = "arn:aws:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy"
    account.eks.associate_access_policy(**admin, policyArn=policy, accessScope={"type": "cluster"})
    dns = named | {"addonName": "coredns"}
    account.eks.update_addon(**dns, configurationValues="replicaCount: 1\n")
    eventually(lambda: account.eks.describe_addon(**dns)["addon"]["status"] == "ACTIVE")
    config, _ = steps.import_cluster(eksup, cluster.name)
    assert config["nodeGroups"]["Workers"]["launchTemplate"] is False
    del config["protect"]
    expected = [*CORE, "addon/eks-pod-identity-agent", "cluster/main", "node-group/Workers"]
    steps.adopt(eksup, cluster, config, [*expected, "access-entry/role/ada"])
    assert "its cluster was adopted" in eksup.down(expect=1).stderr

    config = merged(config, {"nodeGroups": {"Workers": {"desired": 1, "labels": {"a": "b"}}}})
    config, _ = steps.upgrade(eksup, cluster, merged(config, {"addons": {"metrics-server": {}}}))
    workers = steps.groups(cluster)["Workers"]
    assert workers["labels"] == {"a": "b"} and "launchTemplate" not in workers
    assert account.eks.describe_addon(**named, addonName="metrics-server")

    # Only a new group can have a launch template.
    config = merged(config, {"nodeGroups": {"Workers": {"kubelet": {"maxPods": 17}}}})
    assert "a new group takes over" in steps.refusal(eksup, config)
    del config["nodeGroups"]["Workers"]["launchTemplate"]
    assert "is protected" in steps.refusal(eksup, config)
    eksup.up(config, "--override-protection")
    assert "launchTemplate" in steps.groups(cluster)["Workers-2"]
    steps.is_settled(eksup)


def test_an_auto_mode_cluster(eksup, account):
    cluster = foreign.like_auto_mode(account)
    use_as_existing(eksup, account, cluster)
    config, _ = steps.import_cluster(eksup, cluster.name)
    steps.adopt(eksup, cluster, config, ["auto-mode/main", "cluster/main"])
    steps.upgrade(eksup, cluster, merged(config, APP))
    assert is_served(eksup, cluster)
