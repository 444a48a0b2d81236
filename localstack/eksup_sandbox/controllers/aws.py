"""A stand-in's calls to AWS, made through the gateway with the rights that its pod would have."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from eksup_sandbox import principals
from eksup_sandbox.errors import error_code
from eksup_sandbox.gateway import dispatch
from eksup_sandbox.kube import workload_identity
from eksup_sandbox.kube.api import Object
from eksup_sandbox.kube.host import ClusterSpec
from eksup_sandbox.kube.nodes import Nodes
from eksup_sandbox.kube.runtime import Runtime
from eksup_sandbox.kube.workqueue import NotYetError
from eksup_sandbox.nodes import network
from eksup_sandbox.nodes.region import Region

type Json = dict[str, Any]
type Tags = Mapping[str, str]


class AwsError(NotYetError):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(f"{code}: {message}")
        self.code = code


@dataclass(frozen=True)
class Aws:
    access_key_id: str
    region: str

    @staticmethod
    def of_control_plane(spec: ClusterSpec) -> Aws:
        return Aws(spec.account_id, spec.region)

    @staticmethod
    def of_pod(runtime: Runtime, nodes: Nodes, pod: Object, services: Iterable[str]) -> Aws:
        """Raises AwsError unless the pod has DNS, a path to the services, and a role."""
        uses_node_resolver = pod["spec"].get("dnsPolicy") == "Default"
        has_own_dns = uses_node_resolver or runtime.is_auto_node(pod["spec"]["nodeName"])
        if not (has_own_dns or runtime.ready_pods("k8s-app", "kube-dns")):
            raise AwsError("RequestError", "DNS lookup failed: no CoreDNS pod is ready")
        for service in (workload_identity.credential_service(pod), *services):
            if not _reaches(runtime.spec, nodes, pod["spec"]["nodeName"], service):
                raise AwsError("RequestError", f"dial tcp: i/o timeout: no path to {service}")
        try:
            role = principals.role(workload_identity.role_of(runtime, pod))
        except workload_identity.NoCredentialsError as error:
            raise AwsError("failed to refresh cached credentials", str(error)) from error
        if role is None:
            raise AwsError("AccessDenied", "the pod's role is gone")
        return Aws(session_key(role, pod["metadata"]["name"]), runtime.spec.region)

    def call(self, service: str, operation: str, /, **parameters: Any) -> Json:
        """Parameters that are None are left out."""
        given = {name: value for name, value in parameters.items() if value is not None}
        try:
            return dispatch.call(self.access_key_id, self.region, service, operation, **given)
        except Exception as error:
            if (code := error_code(error)) is None:
                raise
            raise AwsError(code, f"{operation}: {error}") from error

    def ec2(self, operation: str, /, **parameters: Any) -> Json:
        return self.call("ec2", operation, **parameters)

    def elbv2(self, operation: str, /, **parameters: Any) -> Json:
        return self.call("elbv2", operation, **parameters)


def session_key(role: principals.Role, session: str, tags: Tags | None = None) -> str:
    _, partition, _, _, account, _ = role.arn.split(":")
    caller = f"arn:{partition}:sts::{account}:assumed-role/{role.name}/{session}"
    key = "LSIA" + hashlib.sha256(caller.encode()).hexdigest()[:16].upper()
    pairs = tuple((tags or {}).items())
    owner = principals.Principal(
        account, caller, role.arn, role.unique_id, session, session_tags=pairs
    )
    principals.issue(key, owner)
    return key


def _reaches(spec: ClusterSpec, nodes: Nodes, node: str, service: str) -> bool:
    if nodes.can_pull(node, "public.ecr.aws/any"):
        return True
    machine, region = nodes.get(node), Region(spec.account_id, spec.region)
    if machine is None:
        return False
    subnets = list(region.ec2.subnets[machine.spec.zone].values())
    return any(
        network.reaches_service(
            region, network.inside(subnet, machine.network.security_group_ids), service
        )
        for subnet in subnets
        if subnet.vpc_id == spec.vpc_id
        and network.within(machine.spec.address, [subnet.cidr_block])
    )


def tag_list(tags: Tags) -> list[Json]:
    return [{"Key": key, "Value": value} for key, value in tags.items()]


def tags_of(resource: Json) -> dict[str, str]:
    return {tag["Key"]: tag.get("Value") or "" for tag in resource.get("Tags") or []}


def filters(vpc_id: str, tags: Tags) -> list[Json]:
    wanted = {"vpc-id": vpc_id} | {f"tag:{key}": value for key, value in tags.items()}
    return [{"Name": name, "Values": [value]} for name, value in wanted.items()]
