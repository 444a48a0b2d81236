"""Whether the autoscaler's pod would start, and what its flags say."""

from __future__ import annotations

from collections.abc import Iterator

from eksup_sandbox.controllers.load_balancing.process import ACCESS_REVIEW
from eksup_sandbox.kube.api import Api, Object, environment_of
from eksup_sandbox.kube.workload_identity import user_of

NAME = "cluster-autoscaler"
# The real one has some two hundred.
_FLAGS = """
    balance-similar-node-groups balancing-ignore-label cloud-provider expander
    max-node-provision-time max-nodes-total namespace node-group-auto-discovery
    scale-down-delay-after-add scale-down-enabled scale-down-unneeded-time
    scale-down-utilization-threshold scan-interval skip-nodes-with-local-storage
    skip-nodes-with-system-pods stderrthreshold v
"""
_WATCHED = {
    "": "namespaces nodes persistentvolumeclaims persistentvolumes pods replicationcontrollers "
    "services",
    "apps": "daemonsets replicasets statefulsets",
    "batch": "jobs",
    "policy": "poddisruptionbudgets",
    "resource.k8s.io": "deviceclasses resourceclaims resourceslices",
    "storage.k8s.io": "csidrivers csinodes csistoragecapacities storageclasses volumeattachments",
}


def flags_of(pod: Object) -> dict[str, str]:
    container = pod["spec"]["containers"][0]
    words = [*container.get("command", [])[1:], *container.get("args", [])]
    pairs = (word.removeprefix("--").partition("=") for word in words)
    return {name: value or "true" for name, _, value in pairs}


def is_autoscaler(pod: Object) -> bool:
    is_its_image = NAME in pod["spec"]["containers"][0]["image"]
    return is_its_image and flags_of(pod).get("cloud-provider") == "aws"


def discovery_filters(pod: Object) -> list[Object]:
    """A tag without a value matches by its key alone."""
    listed = flags_of(pod).get("node-group-auto-discovery", "").removeprefix("asg:tag=")
    pairs = (tag.partition("=") for tag in listed.split(",") if tag)
    return [
        {"Name": f"tag:{key}", "Values": [value]} if value else {"Name": "tag-key", "Values": [key]}
        for key, _, value in pairs
    ]


def reason_to_exit(api: Api, pod: Object) -> str | None:
    return next(_start_up_problems(api, pod), None) if is_autoscaler(pod) else None


def _start_up_problems(api: Api, pod: Object) -> Iterator[str]:
    # The image has no entry point, so arguments alone would take the program's place.
    if pod["spec"]["containers"][0].get("command", [""])[0].lstrip(".") != f"/{NAME}":
        yield "executable file not found"
    flags = flags_of(pod)
    for name in flags.keys() - set(_FLAGS.split()):
        yield f"unknown flag: --{name}"
    if not flags.get("node-group-auto-discovery", "asg:tag=").startswith("asg:tag="):
        yield "Failed to create AWS Manager: invalid node group auto discovery spec"
    if not environment_of(pod).get("AWS_REGION"):
        yield "failed to determine AWS region"
    lease = {"group": "coordination.k8s.io", "resource": "leases", "namespace": "kube-system"}
    needs = [
        *(
            {"verb": verb, "group": group, "resource": resource}
            for group, resources in _WATCHED.items()
            for resource in resources.split()
            for verb in ("list", "watch")
        ),
        {"verb": "update", "resource": "nodes"},
        {"verb": "create", "resource": "pods", "subresource": "eviction"},
        {"verb": "create", "resource": "configmaps", "namespace": "kube-system"},
        lease | {"verb": "create"},
        *(lease | {"verb": verb, "name": NAME} for verb in ("get", "update")),
    ]
    for need in needs:
        spec = {"user": user_of(pod), "resourceAttributes": need}
        if not api.create(ACCESS_REVIEW.manifest("", spec=spec))["status"]["allowed"]:
            yield f'{need["resource"]} is forbidden: User "{user_of(pod)}" cannot {need["verb"]}'
