"""The autoscaler's loop. It adds nodes for pods that have none, and removes empty ones."""

from __future__ import annotations

import time

from eksup_sandbox.controllers.autoscaler import process
from eksup_sandbox.controllers.autoscaler.templates import Template
from eksup_sandbox.controllers.aws import Aws, Json
from eksup_sandbox.kube.api import POD, Object, belongs_to_daemon_set, is_deleting, is_ready, key_of
from eksup_sandbox.kube.nodes import Nodes
from eksup_sandbox.kube.runtime import Runtime

_SCAN_SECONDS = 10
_UNNEEDED_SECONDS = 600
# Real seconds, whatever the time scale: the scheduler and the kubelets keep their own pace.
_SCAN_FLOOR = 0.5
_UNNEEDED_FLOOR = 10
_SETTLING_FLOOR = 5


class ClusterAutoscaler:
    def __init__(self, runtime: Runtime, nodes: Nodes) -> None:
        self._runtime = runtime
        self._nodes = nodes
        self._api = runtime.api.acting_as(process.NAME)
        self._ready_since: dict[str, float] = {}
        self._empty_since: dict[str, float] = {}
        self._queue = runtime.queue(process.NAME, self._scan)
        runtime.pods.on_change(self._pod_changed)

    def reason_to_exit(self, pod: Object) -> str | None:
        return process.reason_to_exit(self._api, pod)

    def _pod_changed(self, pod: Object) -> None:
        if process.is_autoscaler(pod) and is_ready(pod):
            self._queue.add("scan")

    def _scan(self, key: str) -> None:
        pods = self._runtime.pods.all()
        leader = next((pod for pod in pods if process.is_autoscaler(pod) and is_ready(pod)), None)
        if leader is None:
            self._empty_since.clear()
            return
        self._queue.add(key, max(self._runtime.duration(_SCAN_SECONDS), _SCAN_FLOOR))
        nodes = {_instance(node): node for node in self._runtime.nodes.all() if is_ready(node)}
        waiting, unneeded = list(filter(_is_unschedulable, pods)), self._unneeded(nodes, pods)
        if process.flags_of(leader).get("scale-down-enabled") == "false":
            unneeded = set()
        filters = process.discovery_filters(leader)
        if not (filters and (waiting or unneeded)):
            return
        aws = Aws.of_pod(self._runtime, self._nodes, leader, ["autoscaling", "ec2"])
        found = aws.call("autoscaling", "DescribeAutoScalingGroups", Filters=filters)
        for group in found["AutoScalingGroups"]:
            before = len(waiting)
            waiting = self._grow(aws, group, nodes, waiting) if waiting else []
            if len(waiting) == before:
                self._shrink(aws, group, unneeded)

    def _unneeded(self, nodes: dict[str, Object], pods: list[Object]) -> set[str]:
        """The instances that have long run nothing but DaemonSets."""
        now, busy = time.monotonic(), {p["spec"].get("nodeName") for p in pods if _holds_node(p)}
        self._ready_since = {each: self._ready_since.get(each, now) for each in nodes}
        self._empty_since = {
            each: self._empty_since.get(each, now)
            for each, node in nodes.items()
            if key_of(node) not in busy
        }
        patience = max(self._runtime.duration(_UNNEEDED_SECONDS), _UNNEEDED_FLOOR)
        return {each for each, since in self._empty_since.items() if now - since >= patience}

    def _grow(
        self, aws: Aws, group: Json, nodes: dict[str, Object], waiting: list[Object]
    ) -> list[Object]:
        """Returns the pods that this group has no room for."""
        own = [each["InstanceId"] for each in _live(group) if each["InstanceId"] in nodes]
        template = Template.of_node(nodes[own[0]]) if own else Template.of_empty_group(aws, group)
        now, desired = time.monotonic(), group["DesiredCapacity"]
        settled = sum(now - self._ready_since[each] >= _SETTLING_FLOOR for each in own)
        coming: list[list[Object]] = [[] for _ in range(max(group["MaxSize"] - settled, 0))]
        left: list[Object] = []
        for pod in waiting:
            fitting = (each for each in coming if template.holds([*each, pod]))
            node = next(fitting, None) if template.admits(pod) else None
            (left if node is None else node).append(pod)
        size, name = settled + sum(map(bool, coming)), group["AutoScalingGroupName"]
        if size > desired:
            aws.call(
                "autoscaling", "SetDesiredCapacity", AutoScalingGroupName=name, DesiredCapacity=size
            )
            message = f"pod triggered scale-up: [{{{name} {desired}->{size}}}]"
            for pod in (pod for node in coming for pod in node):
                self._api.record(POD, pod, "Normal", "TriggeredScaleUp", message)
        return left

    def _shrink(self, aws: Aws, group: Json, unneeded: set[str]) -> None:
        idle = [each["InstanceId"] for each in _live(group) if each["InstanceId"] in unneeded]
        for instance in idle[: max(group["DesiredCapacity"] - group["MinSize"], 0)]:
            aws.call(
                "autoscaling",
                "TerminateInstanceInAutoScalingGroup",
                InstanceId=instance,
                ShouldDecrementDesiredCapacity=True,
            )


def _instance(node: Object) -> str:
    return str(node["spec"].get("providerID", "").rpartition("/")[2])


def _live(group: Json) -> list[Json]:
    return [each for each in group["Instances"] if each["LifecycleState"] == "InService"]


def _holds_node(pod: Object) -> bool:
    has_ended = pod["status"].get("phase") in ("Succeeded", "Failed")
    return not (has_ended or belongs_to_daemon_set(pod))


def _is_unschedulable(pod: Object) -> bool:
    conditions = pod["status"].get("conditions", [])
    is_refused = any(each.get("reason") == "Unschedulable" for each in conditions)
    is_placed = bool(pod["spec"].get("nodeName"))
    return is_refused and not (is_placed or is_deleting(pod) or belongs_to_daemon_set(pod))
