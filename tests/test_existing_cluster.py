"""`cluster.existing`. What it does on other tools' clusters is in test_foreign_clusters.py."""

import json

from support import eventually, foreign, load_balancers, rights

ROLE = {"policies": ["AmazonS3ReadOnlyAccess"]}
BASE = {"version": 1, "region": "us-east-1"}
SHOP = BASE | {
    "name": "shop",
    "cluster": {"existing": "Team_Prod"},
    "apps": {"web": {"image": "nginx", "replicas": 1, "host": "shop.example.com", "role": ROLE}},
}
OWNER = BASE | {
    "name": "team",
    "cluster": {"name": "Team_Prod"},
    "network": {"zones": 2, "nat": "single"},
    "loadBalancerController": {"replicas": 1},
    "apps": {"api": {"image": "nginx", "replicas": 1, "host": "team.example.com", "role": ROLE}},
}


def test_keys_that_describe_the_cluster_are_refused_beside_it(eksup):
    eksup.run("validate", config=SHOP)
    config = SHOP | {"karpenter": {}, "nodeGroups": {"main": {}}, "network": {"zones": 2}}
    config["cluster"] = {"existing": "Team_Prod", "version": "1.35"}
    errors = eksup.json("validate", config=config, expect=1)["errors"]
    paths = {error["path"] for error in errors}
    assert paths == {"karpenter", "nodeGroups", "network", "cluster.version"}


def test_the_policy_allows_no_write_to_the_cluster_or_its_network(eksup):
    def policies(*flags, **changes):
        config = SHOP | {"account": "111122223333"} | changes
        return eksup.json("policy", *flags, config=config)["policies"]

    full = policies()
    assert {action.split(":")[0] for action in rights.writes(full)} == {"eks", "iam", "ssm"}
    assert all(
        "PodIdentity" in action or action.endswith("agResource")
        for action in rights.writes(full)
        if action.startswith("eks:")
    )
    assert rights.writes(policies(apps={})) == {"ssm:DeleteParameter", "ssm:PutParameter"}
    assert rights.writes(policies("--read-only")) == set()
    cluster = "arn:aws:eks:us-east-1:111122223333:cluster/Team_Prod"
    for flags in ([], ["--on", "shop", "--name-prefix", "pr-"]):
        assert rights.allows(policies("--deploy", *flags), "eks:DescribeCluster", cluster)
        assert rights.allows(policies(*flags), "eks:CreatePodIdentityAssociation", cluster)


def test_on_another_environments_cluster_until_that_is_made_anew(eksup, account, new_eksup):
    owner, eks = new_eksup(account), account.eks
    owner.up(OWNER)
    kubectl = account.kubectl("Team_Prod")

    # A preview finds a cluster that does not have its host's name.
    preview = ("--name", "pr-1", "--on", "team")
    owner.up(None, *preview)
    assert len(load_balancers.routes(account, "team")) == 2
    token = json.loads(owner.run("token", *preview).stdout)["status"]["token"]
    assert kubectl.run("get", "namespace", "pr-1", "--token", token).returncode == 0
    assert owner.json("doctor", *preview)["healthy"]
    account.ssm.delete_parameter(Name="/eksup/team/record")
    owner.down(*preview)
    assert not kubectl.get("namespace", "pr-1")
    owner.up()

    eksup.up(SHOP)
    assert load_balancers.routes(account, "shop") == {(80, "shop.example.com", "/*"): ["healthy"]}
    assert eksup.plan() == {} and owner.plan() == {}
    assert "the environment shop runs on the cluster" in owner.down(expect=1).stderr
    mistaken = SHOP | {"name": "team"}
    for words in (["up"], ["down"]):
        said = new_eksup(account).run(*words, "--yes", config=mistaken, expect=1).stderr
        assert "has a cluster of its own" in said and "eksup forget" in said

    cluster = eks.describe_cluster(name="Team_Prod")["cluster"]
    eks.delete_nodegroup(clusterName="Team_Prod", nodegroupName="main")
    eventually(lambda: not eks.list_nodegroups(clusterName="Team_Prod")["nodegroups"])
    eks.delete_cluster(name="Team_Prod")
    eventually(lambda: not eks.list_clusters()["clusters"])
    assert "seems to have deleted it" in eksup.run("plan", expect=1).stderr
    assert "there is no cluster Team_Prod" in eksup.run("status", expect=None).stdout

    subnets = {"subnetIds": cluster["resourcesVpcConfig"]["subnetIds"]}
    eks.create_cluster(name="Team_Prod", roleArn=cluster["roleArn"], resourcesVpcConfig=subnets)
    eventually(lambda: eks.describe_cluster(name="Team_Prod")["cluster"]["status"] == "ACTIVE")
    assert "made again" in eksup.run("status", expect=None).stdout
    before = account.snapshot()
    assert "has outlived the cluster that made it" in eksup.down().stdout
    gone = foreign.differences(before, account.snapshot())
    assert {kind for kind, _ in gone} == {"roles", "parameters"}
