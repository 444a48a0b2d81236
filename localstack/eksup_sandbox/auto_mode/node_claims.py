"""The NodeClaim of each of Auto Mode's instances. Deleting one has EKS drain and end it."""

from __future__ import annotations

from eksup_sandbox.auto_mode.definitions import NODE_CLAIM, NODE_CLASS
from eksup_sandbox.auto_mode.machines import Machine
from eksup_sandbox.kube.api import is_deleting, key_of
from eksup_sandbox.kube.runtime import Runtime

_FINALIZER = "karpenter.sh/termination"


class NodeClaims:
    def __init__(self, runtime: Runtime) -> None:
        self._api = runtime.api.acting_as("eks-auto-mode")
        self._claims = runtime.informer(NODE_CLAIM)

    def is_deleted(self, machine: Machine) -> bool:
        claim = self._claims.get(_name(machine))
        return claim is not None and is_deleting(claim)

    def follow(self, machines: list[Machine]) -> None:
        """A claim lasts exactly as long as its instance."""
        by_name = {_name(machine): machine for machine in machines}
        for name, machine in by_name.items():
            if self._claims.get(name) is None:
                kind = {"group": NODE_CLASS.group, "kind": NODE_CLASS.kind}
                spec = {"nodeClassRef": kind | {"name": machine.class_name}}
                claim = NODE_CLAIM.manifest(name, metadata={"finalizers": [_FINALIZER]}, spec=spec)
                self._claims.remember(self._api.apply(claim))
        for claim in self._claims.all():
            if key_of(claim) not in by_name:
                self._api.set_finalizer(NODE_CLAIM, claim, _FINALIZER, held=False)
                self._api.delete(NODE_CLAIM, key_of(claim))


def _name(machine: Machine) -> str:
    return f"{machine.pool}-{machine.instance.id[-5:]}"
