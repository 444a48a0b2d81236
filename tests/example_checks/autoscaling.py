"""Nodes that scale."""

import json

from example_checks import checks
from support import nodes, tags_of

TEMPLATE = "k8s.io/cluster-autoscaler/node-template/"


@checks("autoscaling")
def the_autoscaler_started_a_node_for_the_pod_that_needs_one(env):
    (node,) = nodes.ready_nodes(env, "batch")
    (pod,) = env.kubectl.list("pods", "default", "app.kubernetes.io/name=cruncher")
    assert pod["spec"]["nodeName"] == node["metadata"]["name"]
    (created,) = env.account.calls("autoscaling:CreateAutoScalingGroup")
    assert created.request["DesiredCapacity"] == 0
    (call,) = env.account.calls("autoscaling:SetDesiredCapacity", origin=None)
    assert "cluster-autoscaler" in call.caller and call.outcome == "ok"


@checks("autoscaling")
def each_group_describes_its_nodes_in_tags(env):
    batch, general = (nodes.scaling_group(env, key) for key in ("batch", "general"))
    assert (
        tags_of(batch).items()
        >= {
            f"{TEMPLATE}label/work": "batch",
            f"{TEMPLATE}taint/batch": ":NoSchedule",
            f"{TEMPLATE}resources/ephemeral-storage": "17Gi",
        }.items()
    )
    assert tags_of(general)[f"{TEMPLATE}resources/pods"] == "29"
    assert [each["ProcessName"] for each in batch["SuspendedProcesses"]] == ["AZRebalance"]
    for instance in nodes.instances(env, "batch").values():
        assert TEMPLATE not in json.dumps(instance["Tags"])
