"""Cluster Autoscaler: what is refused, and its example under the printed policy and every fault."""

import pytest

from support import Environment, eventually, example, merged, nodes, refused, rights, tags_of
from support.manifests import deployment
from test_convergence import EVERY_FAULT

BASE = {"version": 1, "name": "scaled", "region": "us-east-1"}
SCALED = {"autoscale": True}
AUTOSCALER = "k8s/deployment/kube-system/cluster-autoscaler"


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"nodeGroups": {"a": SCALED | {"min": 0, "desired": 0}}}, "nowhere to run"),
        ({"clusterAutoscaler": {"flags": ["--v=4"]}}, "no group to scale"),
        (
            {"nodeGroups": {"a": SCALED}, "clusterAutoscaler": {"flags": ["--nodes=1:9:other"]}},
            "eksup sets `--nodes`",
        ),
        (
            {"nodeGroups": {"a": SCALED | {"labels": {f"k{n}": "v" for n in range(38)}}}},
            "38 tags are too many",
        ),
        (
            {
                "nodeGroups": {"a": SCALED},
                "network": {"nat": "none", "endpoints": ["required"]},
                "loadBalancerController": False,
            },
            "set `clusterAutoscaler.image`",
        ),
    ],
)
def test_what_cannot_scale_is_refused(eksup, keys, words):
    result = eksup.run("validate", config=BASE | keys, expect=1)
    assert words in result.stderr


def test_the_plan_says_when_pods_can_outgrow_the_nodes(eksup):
    def warnings(**group):
        app = {"image": "nginx", "resources": {"requests": {"cpu": "500m"}}}
        config = BASE | {
            "nodeGroups": {"a": {"max": 9} | group},
            "apps": {"web": app | {"autoscaling": {"max": 20}}},
        }
        return str(eksup.json("plan", config=config)["warnings"])

    assert "autoscale: true" in warnings()
    assert warnings(**SCALED) == "[]"
    assert "raise the group's `max`" in warnings(**SCALED, max=3)
    assert "another size" in warnings(**SCALED, instanceTypes=["m5.large", "m5.xlarge"])


def pods_for(name, replicas, **pod):
    """Each takes more than half of a node."""
    container = {"resources": {"requests": {"cpu": "1200m"}}}
    return merged(deployment(name, container=container, **pod), {"spec": {"replicas": replicas}})


def test_the_example_scales_and_sleeps_under_the_printed_policy_and_every_fault(eksup, account):
    fixed = {"fixed": {"min": 0, "desired": 0, "labels": {"work": "fixed"}}}
    config = merged(example("autoscaling"), {"cluster": {"version": "1.35"}, "nodeGroups": fixed})
    policies = eksup.json("policy", config=config | {"account": account.id})["policies"]
    deployer = {"principal": rights.role_with(account, "deployer", policies)}
    env, before = Environment(eksup, config), account.snapshot()
    account.configure(seed=7)
    account.set_faults(**EVERY_FAULT)
    eksup.up(config, **deployer)
    env.kubectl = account.kubectl(env.name).as_principal(deployer["principal"])

    def size(key):
        return nodes.scaling_group(env, key)["DesiredCapacity"]

    env.kubectl.apply(pods_for("stuck", 1, nodeSelector={"work": "fixed"}), pods_for("large", 2))
    eventually(lambda: env.kubectl.get("deployment", "large")["status"].get("readyReplicas") == 2)
    grown = size("general")
    assert grown > 1 and size("fixed") == 0
    assert "k8s.io/cluster-autoscaler/enabled" in tags_of(nodes.scaling_group(env, "fixed"))
    assert eksup.run("drift", "-o", "json", **deployer).changes() == {}

    # Its role stops at the groups that have the key, whatever it is told to look at.
    own = env.kubectl.get("serviceaccount", "cluster-autoscaler", "kube-system")
    role = own["metadata"]["annotations"]["eks.amazonaws.com/role-arn"].rpartition("/")[2]
    (name,) = account.iam.list_role_policies(RoleName=role)["PolicyNames"]
    policy = account.iam.get_role_policy(RoleName=role, PolicyName=name)["PolicyDocument"]
    copy = account.role("copy", policy)
    with refused("AccessDenied"):
        group = nodes.scaling_group(env, "fixed")["AutoScalingGroupName"]
        copy.autoscaling.set_desired_capacity(AutoScalingGroupName=group, DesiredCapacity=1)
    account.iam.delete_role_policy(RoleName="copy", PolicyName="rights")
    account.iam.delete_role(RoleName="copy")

    edited = {"cluster": {"version": "1.36"}, "nodeGroups": {"general": {"max": 7}}}
    changes = eksup.plan(merged(config, edited), **deployer)
    (image,) = changes[AUTOSCALER]["fields"]
    assert ":v1.35." in image["before"] and ":v1.36." in image["after"]
    assert "desired" not in [field["path"] for field in changes["node-group/general"]["fields"]]

    eksup.run("sleep", "--yes", config=config, **deployer)
    assert env.kubectl.list("nodes") == [] and size("general") == size("batch") == 0
    woken = eksup.run("wake", **deployer).stdout
    assert "were not waited for: deployment/default/stuck" in woken
    assert (size("general"), size("batch")) == (grown, 1)

    env.kubectl.delete("deployment", "large")
    env.kubectl.patch("deployment", "cruncher", {"spec": {"replicas": 0}})
    eventually(lambda: size("batch") == 0)
    eksup.down(**deployer)
    account.clear_faults()
    assert account.snapshot() == before
