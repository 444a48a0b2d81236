"""Clusters that other tools made. Each is made once, and goes through all that eksup can do."""

from foreign_steps import adopt as steps
from foreign_steps.existing import use_as_existing
from foreign_steps.forget import forget
from foreign_steps.stacks import make_stacks_let_go
from support import eventually, foreign, merged, tags_of
from support.foreign import differences
from support.secrets import put_secret
from support.throwaway import SMALL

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

    forget(eksup, account, cluster)
    before = cluster.snapshot()
    eksup.up(config, "--adopt")
    steps.assert_only_marked(before, cluster.snapshot())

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
    forget(eksup, account, cluster)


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
    forget(eksup, account, cluster)


def test_an_auto_mode_cluster(eksup, account):
    cluster = foreign.like_auto_mode(account)
    use_as_existing(eksup, account, cluster)
    config, _ = steps.import_cluster(eksup, cluster.name)
    with_app = eksup.plan(merged(config, APP), "--adopt")
    assert {one["action"] for one in with_app.values()} == {"adopt", "create"}
    steps.adopt(eksup, cluster, config, ["auto-mode/main", "cluster/main"])
    config, _ = steps.upgrade(eksup, cluster, merged(config, APP))
    assert is_served(eksup, cluster)
    forget(eksup, account, cluster)

    # It goes on without its cluster, and takes back only an app that is as the file says.
    guest = {key: config[key] for key in ("version", "name", "region", "apps")}
    guest["cluster"] = {"existing": cluster.name}
    other = merged(guest, {"apps": {"web": {"image": "httpd"}}})
    assert "adopting disturbs nothing" in steps.refusal(eksup, other, "--adopt")
    before = cluster.snapshot()
    eksup.up(guest, "--adopt")
    assert cluster.snapshot()["Pod"].keys() == before["Pod"].keys() and is_served(eksup, cluster)
    steps.is_settled(eksup)


def test_an_environment_that_was_forgotten_is_taken_back(eksup, account):
    night = {"night": {"cron": "0 19 * * *", "desired": 1}}
    groups = {
        "main": SMALL_GROUP | {"schedules": night, "tags": {"Pool": "main"}},
        "own": SMALL_GROUP | {"type": "selfManaged", "labels": {"a": "b"}},
        "mixed": {"type": "selfManaged", "instanceTypes": ["m5.large", "m6i.large"], "desired": 0},
    }
    put_secret(account, "db", "not-a-real-password")
    web = {"role": ["AmazonS3ReadOnlyAccess"], "env": {"DB": {"secretsManager": "db"}}}
    jobs = {"migrate": {"image": "nginx", "before": ["web"]}}
    apps = merged(APP, {"apps": {"web": web}, "jobs": jobs})
    earlier = SMALL | apps | {"tags": {"Team": "a"}, "nodeGroups": groups}
    earlier |= {"loadBalancerController": True, "fargateProfiles": {"batch": {}}}
    eksup.up(merged(earlier, {"cluster": {"name": "Small_1", "logs": ["api"]}}))
    vpc = account.eks.describe_cluster(name="Small_1")["cluster"]["resourcesVpcConfig"]["vpcId"]
    cluster = foreign.Foreign(account, "eksup", "Small_1", vpc)
    eksup.run("forget", "--yes")

    config, _ = steps.import_cluster(eksup, cluster.name)
    assert (config["name"], config["tags"]) == ("small", {"Team": "a"})
    before = cluster.snapshot()
    planned = eksup.plan(None, "--adopt")
    assert {one["action"] for one in planned.values()} == {"adopt"}
    assert planned.keys() >= {"auto-scaling-group/mixed", "fargate-profile/batch"}
    assert "k8s/deployment/kube-system/aws-load-balancer-controller" in planned
    # With its earlier keys, a group gets its template and its role back.
    config |= apps | {"nodeGroups": config["nodeGroups"] | {k: groups[k] for k in ("main", "own")}}
    config.pop("nodeDefaults", None)
    planned = eksup.plan(config, "--adopt")
    assert {one["action"] for one in planned.values()} == {"adopt"}
    assert planned.keys() >= {"launch-template/own", "role/nodes/main", "pod-identity/default/web"}
    eksup.up(None, "--adopt")
    steps.assert_only_marked(before, cluster.snapshot())
    steps.is_settled(eksup)
    eksup.up(merged(config, {"apps": {"web": {"port": 8080}}}))
    (port,) = cluster.kubectl.get("service", "web")["spec"]["ports"]
    assert 8080 in port.values()
