"""The instances that Auto Mode launches, and the nodes that they become."""

from __future__ import annotations

import secrets
import time
from dataclasses import dataclass, field
from typing import Any

from eksup_sandbox import principals
from eksup_sandbox.auto_mode import node_classes, offers, rights
from eksup_sandbox.auto_mode.node_classes import CLASS_TAG, Resolved
from eksup_sandbox.auto_mode.offers import Offer
from eksup_sandbox.controllers.aws import Aws, AwsError, tag_list
from eksup_sandbox.eks import joining
from eksup_sandbox.eks.joining import JoinError
from eksup_sandbox.eks.state import Cluster, Node
from eksup_sandbox.kube.api import Object, key_of
from eksup_sandbox.kube.host import Taint
from eksup_sandbox.nodes import images, instances, network
from eksup_sandbox.nodes.network import Interface
from eksup_sandbox.nodes.templates import Template
from eksup_sandbox.nodes.user_data import Bootstrap
from eksup_sandbox.services.ec2 import managed

POOL_TAG = "eks:kubernetes-node-pool-name"


@dataclass(eq=False)
class Machine:
    instance: Any
    offer: Offer
    class_name: str
    template_id: str
    version: str
    pods: dict[str, Object] = field(default_factory=dict)
    """The pending pods that it was launched for, by uid."""
    launched_at: float = field(default_factory=time.monotonic)
    joined_at: float | None = None
    needed_at: float = field(default_factory=time.monotonic)

    @property
    def pool(self) -> str:
        return self.offer.labels[offers.POOL_LABEL]

    @property
    def node_name(self) -> str:
        return str(self.instance.private_dns_name)


def _ec2(cluster: Cluster, operation: str, **parameters: Any) -> Any:
    return Aws(cluster.region.account_id, cluster.region.name).ec2(operation, **parameters)


def launch(cluster: Cluster, offer: Offer, node_class: Object, resolved: Resolved) -> Machine:
    """Call it with the account's lock. Raises AwsError or LaunchError."""
    spec, region = node_class["spec"], cluster.region
    tags = spec.get("tags", {}) | {
        rights.CLUSTER_TAG: cluster.name,
        CLASS_TAG: key_of(node_class),
        POOL_TAG: offer.labels[offers.POOL_LABEL],
        f"kubernetes.io/cluster/{cluster.name}": "owned",
    }
    rights.require(cluster, "ec2:CreateLaunchTemplate", "launch-template", tags)
    rights.require(cluster, "ec2:CreateFleet", "fleet", tags)
    rights.require(cluster, "ec2:RunInstances", "instance", tags)
    architecture = "ARM_64" if offer.machine.architecture == "arm64" else "x86_64"
    sizes = {"/dev/xvda": 4, "/dev/xvdb": offers.amount(spec["ephemeralStorage"]["size"]) / 2**30}
    data = {
        "ImageId": images.Image(f"BOTTLEROCKET_{architecture}", cluster.version, 0).id,
        "SecurityGroupIds": resolved.group_ids,
        "IamInstanceProfile": {"Name": resolved.profile},
        "BlockDeviceMappings": [
            {"DeviceName": device, "Ebs": {"VolumeSize": round(size), "DeleteOnTermination": True}}
            for device, size in sizes.items()
        ],
        "TagSpecifications": [
            {"ResourceType": kind, "Tags": tag_list(tags)}
            for kind in ("volume", "network-interface")
        ],
    }
    zone = offer.labels[offers.ZONE_LABEL]
    subnet = next(each for each in resolved.subnets if each.availability_zone == zone)
    name = f"eks.amazonaws.com/{secrets.randbits(60)}"
    is_spot = offer.labels[offers.CAPACITY_LABEL] == "spot"
    request = instances.Launch(Template("", name, 1, data), subnet.id, offer.machine.name, is_spot)
    instance = instances.run(region, request, tags)
    template_id = _ec2(
        cluster,
        "CreateLaunchTemplate",
        LaunchTemplateName=name,
        LaunchTemplateData=data,
        TagSpecifications=[{"ResourceType": "launch-template", "Tags": tag_list(tags)}],
    )["LaunchTemplate"]["LaunchTemplateId"]
    disks = [each.volume_id for each in instance.block_device_mapping.values()]
    managed.mark([instance.id, instance.nics[0].id, template_id, *disks])
    return Machine(instance, offer, key_of(node_class), template_id, cluster.version)


def terminate(cluster: Cluster, machine: Machine, *, keeps_template: bool = False) -> None:
    """Call it with the account's lock."""
    instances.terminate(machine.instance)
    try:
        if not keeps_template:
            _ec2(cluster, "DeleteLaunchTemplate", LaunchTemplateId=machine.template_id)
    except AwsError as error:
        if "NotFound" not in error.code:
            raise


def admit(cluster: Cluster, machine: Machine) -> Node:
    """Call it with the account's lock. Raises JoinError."""
    region, instance = cluster.region, machine.instance
    interface = Interface.of(instance.nics[0])
    if problem := joining.api_problem(cluster, interface):
        raise JoinError(problem)
    if service := network.unreachable_for_ecr(region, interface):
        raise JoinError(f"it does not reach {service}")
    roles = region.ec2.iam_instance_profile_associations[instance.id].iam_instance_profile.roles
    if not (roles and node_classes.admits(cluster, roles[0])):
        raise JoinError("Unauthorized: no access entry of the type EC2 admits its role")
    for action in ("ecr:BatchGetImage", "eks-auth:AssumeRoleForPodIdentity"):
        if not principals.allows(roles[0].arn, action):
            raise JoinError(f"its role does not allow {action}")
    taints = [Taint(t["key"], t.get("value", ""), t["effect"]) for t in machine.offer.taints]
    bootstrap = Bootstrap(
        labels=dict(machine.offer.labels),
        taints=taints,
        max_pods=int(machine.offer.room["pods"]),
    )
    return Node(joining.node_spec(cluster, instance, bootstrap), interface)
