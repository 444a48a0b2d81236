"""Auto Mode's compute: a node for pods that are pending, and none that nothing needs."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from eksup_sandbox import accounts, clock
from eksup_sandbox.auto_mode import definitions, machines, node_classes, offers
from eksup_sandbox.auto_mode.definitions import BUILT_IN_LABELS, NODE_CLASS, NODE_POOL
from eksup_sandbox.auto_mode.machines import Machine
from eksup_sandbox.auto_mode.node_claims import NodeClaims
from eksup_sandbox.auto_mode.node_classes import Resolved, UnreadyError
from eksup_sandbox.controllers.aws import AwsError
from eksup_sandbox.controllers.ebs_csi import CLAIM, VOLUME
from eksup_sandbox.controllers.load_balancing.tracking import satisfies
from eksup_sandbox.eks.joining import JoinError
from eksup_sandbox.eks.state import Cluster
from eksup_sandbox.kube import drain
from eksup_sandbox.kube.api import (
    POD,
    ApiError,
    Object,
    Resource,
    annotations_of,
    belongs_to_daemon_set,
    is_deleting,
    key_of,
    labels_of,
    sibling,
)
from eksup_sandbox.kube.containers import condition_of
from eksup_sandbox.nodes import background, console
from eksup_sandbox.nodes.background import Worker
from eksup_sandbox.nodes.templates import LaunchError

_FINALIZER = "eks.amazonaws.com/termination"
_BOOT_SECONDS = 40
_EMPTY_SECONDS = 30
_SHUTDOWN_SECONDS = 60
# The time scale does not speed up the scheduler, which may back off from a pod for this long.
_SCHEDULER_SECONDS = 12
_LEAST_EMPTY_SECONDS = 3


class Compute:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._runtime, _, _ = cluster.kubernetes.parts()
        self._api = self._runtime.api.acting_as("eks-auto-mode")
        self._classes = self._runtime.informer(NODE_CLASS)
        self._pools = self._runtime.informer(NODE_POOL)
        self._claims = NodeClaims(self._runtime)
        self._machines: list[Machine] = []
        self._resolved: dict[str, Resolved] = {}
        for informer in (self._classes, self._pools, self._runtime.pods):
            informer.on_change(lambda _: background.poke(cluster.region))

    def step(self, worker: Worker) -> float:
        self._keep_built_in()
        for node_class in self._classes.all():
            self._reconcile_class(worker, node_class)
        for pool in self._pools.all():
            problem = None if self._class_of(pool) else "NodeClassReady=False"
            self._report(NODE_POOL, pool, problem, {})
        for machine in list(self._machines):
            self._tend(worker, machine)
        for pod in self._runtime.pods.all():
            if _is_unschedulable(pod):
                self._provide(worker, pod)
        self._claims.follow(self._machines)
        return 0.1 if any(each.joined_at is None for each in self._machines) else 1

    def end(self) -> None:
        """Ends every instance, with no drain. Call it with the account's lock."""
        cluster, ending, self._machines = self._cluster, self._machines, []
        leaks = bool(accounts.settings(cluster.region.account_id).faults.get("autoModeLeaks"))

        def finish() -> None:
            for machine in ending:
                machines.terminate(cluster, machine, keeps_template=leaks)

        clock.after(cluster.region.account_id, _SHUTDOWN_SECONDS, finish)

    def _keep_built_in(self) -> None:
        """EKS puts back what others change or delete of these."""
        config, vpc = self._cluster.document["computeConfig"], self._cluster.vpc
        wanted = [definitions.built_in_pool(name) for name in config["nodePools"]]
        if wanted:
            subnets, group = vpc["subnetIds"], vpc["clusterSecurityGroupId"]
            wanted.append(definitions.built_in_class(config["nodeRoleArn"], subnets, group))
        for resource, informer in ((NODE_POOL, self._pools), (NODE_CLASS, self._classes)):
            own = {key_of(each): each for each in wanted if each["kind"] == resource.kind}
            for name, manifest in own.items():
                if not satisfies(informer.get(name), {"spec": manifest["spec"]}):
                    informer.remember(self._api.apply(manifest))
            for live in informer.all():
                is_built_in = BUILT_IN_LABELS.items() <= labels_of(live).items()
                if is_built_in and key_of(live) not in own and not is_deleting(live):
                    self._api.delete(resource, key_of(live))

    def _reconcile_class(self, worker: Worker, node_class: Object) -> None:
        cluster, name = self._cluster, key_of(node_class)
        self._resolved.pop(name, None)
        if is_deleting(node_class):
            if all(each.class_name != name for each in self._machines):
                if not accounts.settings(cluster.region.account_id).faults.get("autoModeLeaks"):
                    with worker.locked():
                        node_classes.delete_profile(cluster, node_class)
                self._api.set_finalizer(NODE_CLASS, node_class, _FINALIZER, held=False)
            return
        self._api.set_finalizer(NODE_CLASS, node_class, _FINALIZER, held=True)
        try:
            with worker.locked():
                resolved = self._resolved[name] = node_classes.resolve(cluster, node_class)
            self._report(NODE_CLASS, node_class, None, resolved.status())
        except UnreadyError as error:
            self._report(NODE_CLASS, node_class, str(error), {})

    def _report(self, resource: Resource, item: Object, problem: str | None, more: Object) -> None:
        ready = {
            "type": "Ready",
            "status": str(problem is None),
            "message": problem or "",
            "observedGeneration": item["metadata"]["generation"],
        }
        if not satisfies(item.get("status"), status := more | {"conditions": [ready]}):
            self._api.patch_status(resource, key_of(item), status)

    def _class_of(self, pool: Object) -> tuple[Object, Resolved] | None:
        reference = pool["spec"]["template"]["spec"]["nodeClassRef"]
        name = reference["name"] if reference["group"] == NODE_CLASS.group else ""
        node_class, resolved = self._classes.get(name), self._resolved.get(name)
        return (node_class, resolved) if node_class and resolved else None

    def _tend(self, worker: Worker, machine: Machine) -> None:
        cluster, now = self._cluster, time.monotonic()
        if machine.joined_at is None:
            if now - machine.launched_at >= self._runtime.duration(_BOOT_SECONDS):
                self._join(worker, machine)
        elif now - machine.joined_at > _SCHEDULER_SECONDS:
            machine.pods.clear()
        everyone = self._runtime.pods.all()
        pending = {pod["metadata"]["uid"] for pod in everyone if not pod["spec"].get("nodeName")}
        machine.pods = {uid: pod for uid, pod in machine.pods.items() if uid in pending}
        held = [pod for pod in everyone if _keeps(pod, machine.node_name)]
        if held or machine.pods:
            machine.needed_at = now
        is_outdated = self._pools.get(machine.pool) is None or machine.version != cluster.version
        is_outdated |= self._claims.is_deleted(machine)
        patience = max(self._runtime.duration(_EMPTY_SECONDS), _LEAST_EMPTY_SECONDS)
        if is_outdated and held:
            self._drain(machine, held)
        elif is_outdated or now - machine.needed_at > patience:
            with worker.locked():
                machines.terminate(cluster, machine)
                self._machines.remove(machine)
            background.poke(cluster.region)

    def _drain(self, machine: Machine, pods: list[Object]) -> None:
        drain.set_cordon(self._runtime, [machine.node_name], cordoned=True)
        for pod in pods:
            if annotations_of(pod).get("karpenter.sh/do-not-disrupt") != "true":
                with suppress(ApiError):
                    eviction = drain.EVICTION.manifest(key_of(pod))
                    self._api.request("POST", f"{POD.path(key_of(pod))}/eviction", eviction)

    def _join(self, worker: Worker, machine: Machine) -> None:
        cluster, instance_id = self._cluster, machine.instance.id
        with worker.locked():
            try:
                node = cluster.nodes[instance_id] = machines.admit(cluster, machine)
            except JoinError as error:
                console.write(instance_id, f"cannot join: {error}")
                return
        cluster.kubernetes.add_node(node.spec)
        machine.joined_at = time.monotonic()

    def _volume_rules(self, pod: Object) -> Iterator[Object]:
        for volume in pod["spec"].get("volumes", []):
            name = volume.get("persistentVolumeClaim", {}).get("claimName")
            claim = name and self._api.get(CLAIM, sibling(pod, name))
            bound = claim and claim["spec"].get("volumeName")
            if found := bound and self._api.get(VOLUME, bound):
                required = found["spec"].get("nodeAffinity", {}).get("required", {})
                for term in required.get("nodeSelectorTerms", []):
                    yield from term.get("matchExpressions", [])

    def _provide(self, worker: Worker, pod: Object) -> None:
        uid = pod["metadata"]["uid"]
        if any(uid in each.pods for each in self._machines):
            return
        rules = list(self._volume_rules(pod))

        def fits(offer: offers.Offer, others: list[Object]) -> bool:
            suits = offer.suits(pod) and offers.meets(offer.labels, rules)
            return suits and offer.holds([pod, *others])

        for machine in self._machines:
            if machine.pods and fits(machine.offer, list(machine.pods.values())):
                machine.pods[uid] = pod
                return
        used = Counter(each.offer.labels[offers.ZONE_LABEL] for each in self._machines)
        for pool in sorted(self._pools.all(), key=lambda each: -each["spec"].get("weight", 0)):
            if not (found := self._class_of(pool)) or not _may_take(pool, pod):
                continue
            zones = sorted(
                {s.availability_zone for s in found[1].subnets}, key=lambda z: (used[z], z)
            )
            for offer in offers.of_pool(pool, zones):
                if self._is_within_limits(pool, offer) and fits(offer, []):
                    self._launch(worker, pod, offer, *found)
                    return

    def _is_within_limits(self, pool: Object, offer: offers.Offer) -> bool:
        held = [offer, *(each.offer for each in self._machines if each.pool == key_of(pool))]
        return all(
            sum(each.room.get(name, 0) for each in held) <= offers.amount(limit)
            for name, limit in pool["spec"].get("limits", {}).items()
        )

    def _launch(
        self, worker: Worker, pod: Object, offer: offers.Offer, node_class: Object, found: Resolved
    ) -> None:
        try:
            with worker.locked():
                machine = machines.launch(self._cluster, offer, node_class, found)
                machine.pods[pod["metadata"]["uid"]] = pod
                self._machines.append(machine)
        except (AwsError, LaunchError) as error:
            self._api.warn(POD, pod, "FailedScheduling", f"Failed to launch a node: {error}")


def _is_unschedulable(pod: Object) -> bool:
    is_refused = condition_of(pod, "PodScheduled").get("reason") == "Unschedulable"
    return is_refused and not (is_deleting(pod) or belongs_to_daemon_set(pod))


def _may_take(pool: Object, pod: Object) -> bool:
    """Spares the walk through every type of a pool that the pod does not name."""
    return pod["spec"].get("nodeSelector", {}).get(offers.POOL_LABEL) in (None, key_of(pool))


def _keeps(pod: Object, node: str) -> bool:
    has_ended = pod["status"].get("phase") in ("Succeeded", "Failed")
    return pod["spec"].get("nodeName") == node and not (has_ended or belongs_to_daemon_set(pod))
