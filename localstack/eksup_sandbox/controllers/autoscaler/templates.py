"""What the autoscaler believes that a group's next node would be like, and which pods it takes."""

from __future__ import annotations

import math
import re
from collections import Counter
from dataclasses import dataclass

from eksup_sandbox.controllers.aws import Aws, Json, tags_of
from eksup_sandbox.kube.api import Object, labels_of
from eksup_sandbox.nodes import hardware

_PREFIX = "k8s.io/cluster-autoscaler/node-template/"
_ASSUMED_PODS = 110
_EFFECTS = {"NO_SCHEDULE": "NoSchedule", "NO_EXECUTE": "NoExecute"}


@dataclass
class Template:
    labels: dict[str, str]
    taints: list[Object]
    room: dict[str, float]

    @staticmethod
    def of_node(node: Object) -> Template:
        room = {name: _amount(text) for name, text in node["status"]["allocatable"].items()}
        taints = node["spec"].get("taints", [])
        lasting = [each for each in taints if not each["key"].startswith("node.kubernetes.io/")]
        return Template(labels_of(node), lasting, room)

    @staticmethod
    def of_empty_group(aws: Aws, group: Json) -> Template:
        """Only its instance type, its tags and, for a managed group, EKS say anything."""
        tags, machine = tags_of(group), hardware.find(_instance_type(aws, group))
        template = Template({"kubernetes.io/os": "linux"}, [], {"pods": _ASSUMED_PODS})
        if machine:
            template.labels["node.kubernetes.io/instance-type"] = machine.name
            is_arm = machine.architecture == "arm64"
            template.labels["kubernetes.io/arch"] = "arm64" if is_arm else "amd64"
            template.room |= {"cpu": machine.cpus, "memory": machine.memory_mib * 2**20}
            template.room["nvidia.com/gpu"] = machine.gpus
        template.labels["topology.kubernetes.io/zone"] = group["AvailabilityZones"][0]
        for key, text in tags.items():
            part, _, name = key.removeprefix(_PREFIX).partition("/")
            if not key.startswith(_PREFIX):
                continue
            if part == "label":
                template.labels[name] = text
            elif part == "resources":
                template.room[name] = _amount(text)
            elif part == "taint" and ":" in text:
                value, _, effect = text.partition(":")
                template.taints.append({"key": name, "value": value, "effect": effect})
        if name := tags.get("eks:nodegroup-name", ""):
            named = {"clusterName": tags["eks:cluster-name"], "nodegroupName": name}
            managed = aws.call("eks", "DescribeNodegroup", **named)["nodegroup"]
            template.labels |= managed.get("labels", {}) | {"eks.amazonaws.com/nodegroup": name}
            for taint in managed.get("taints", []):
                template.taints.append(taint | {"effect": _EFFECTS.get(taint["effect"])})
        return template

    def admits(self, pod: Object) -> bool:
        spec = pod["spec"]
        hard = [each for each in self.taints if each["effect"] in _EFFECTS.values()]
        tolerations = spec.get("tolerations", [])
        return spec.get("nodeSelector", {}).items() <= self.labels.items() and all(
            any(_tolerates(toleration, taint) for toleration in tolerations) for taint in hard
        )

    def holds(self, pods: list[Object]) -> bool:
        used: Counter[str] = Counter()
        for container in (each for pod in pods for each in pod["spec"]["containers"]):
            for name, text in container.get("resources", {}).get("requests", {}).items():
                used[name] += math.ceil(_amount(text) * 1000)
        used["pods"] = len(pods) * 1000
        return all(amount <= self.room.get(name, 0) * 1000 for name, amount in used.items())


def _tolerates(toleration: Object, taint: Object) -> bool:
    is_any_value = toleration.get("operator") == "Exists"
    return (
        toleration.get("key", taint["key"]) == taint["key"]
        and toleration.get("effect", taint["effect"]) == taint["effect"]
        and (is_any_value or toleration.get("value", "") == taint.get("value", ""))
    )


def _instance_type(aws: Aws, group: Json) -> str:
    """The first, which stands for all."""
    mixed = group.get("MixedInstancesPolicy", {}).get("LaunchTemplate", {})
    if overrides := mixed.get("Overrides"):
        return str(overrides[0].get("InstanceType", ""))
    source = mixed.get("LaunchTemplateSpecification") or group["LaunchTemplate"]
    (version,) = aws.ec2(
        "DescribeLaunchTemplateVersions",
        LaunchTemplateId=source["LaunchTemplateId"],
        Versions=[source["Version"]],
    )["LaunchTemplateVersions"]
    return str(version["LaunchTemplateData"].get("InstanceType", ""))


def _amount(quantity: str) -> float:
    number, prefix, binary = re.findall(r"([\d.]+)([mkKMGT]?)(i?)", quantity)[0]
    power = -1 if prefix == "m" else " KMGT".index(prefix.upper() or " ")
    return float(number) * math.pow(1024 if binary else 1000, power)
