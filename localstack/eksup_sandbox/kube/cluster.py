"""One cluster's Kubernetes side, as the EKS provider drives it."""

from __future__ import annotations

import base64
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path
from typing import Any

from eksup_sandbox import toolchain
from eksup_sandbox.controllers.autoscaler.controller import ClusterAutoscaler
from eksup_sandbox.controllers.classic_elb import ClassicElb
from eksup_sandbox.controllers.ebs_csi import EbsCsi
from eksup_sandbox.controllers.load_balancing.controller import LoadBalancerController
from eksup_sandbox.kube.addon_manifests import Addon, storage_class
from eksup_sandbox.kube.addons import Addons
from eksup_sandbox.kube.api import CONFIG_MAP, Api, ApiError, Object, is_ready
from eksup_sandbox.kube.control_plane import ControlPlane
from eksup_sandbox.kube.drain import drain, set_cordon
from eksup_sandbox.kube.eks_webhooks import EksWebhooks
from eksup_sandbox.kube.fargate import Fargate
from eksup_sandbox.kube.host import ClusterSpec, Host, NodeSpec
from eksup_sandbox.kube.kubelet import Kubelet
from eksup_sandbox.kube.nodes import Nodes
from eksup_sandbox.kube.pki import Pki
from eksup_sandbox.kube.runtime import Runtime
from eksup_sandbox.kube.tunnel import Tunnel

AWS_AUTH = "kube-system/aws-auth"


class Kubernetes:
    """Methods block, so call them from a worker thread and without a lock that `Host` takes.

    Those that write raise RuntimeError if the API refuses.
    """

    endpoint: str
    """`https://127.0.0.1:PORT`, known from construction."""
    certificate_authority: str
    """Base64 of the PEM, as DescribeCluster gives it, known from construction."""

    def __init__(self, spec: ClusterSpec, host: Host) -> None:
        prefix = f"cluster-{spec.name[:32]}-"
        self._folder = Path(tempfile.mkdtemp(prefix=prefix, dir=toolchain.scratch()))
        pki = Pki(self._folder)
        self._control_plane = ControlPlane(spec, self._folder, pki)
        self.endpoint = self._control_plane.endpoint
        self.certificate_authority = base64.b64encode(pki.authority.read_bytes()).decode()

        api = Api.connect(self._control_plane.port, pki.client_context())
        self._api = api.acting_as("eks")
        self._runtime = runtime = Runtime(spec, host, api)
        self._nodes = nodes = Nodes(runtime)
        self._fargate = Fargate(runtime, nodes)
        self._addons = Addons(runtime)
        self._aws_auth = runtime.informer(CONFIG_MAP, "metadata.name=aws-auth")
        ClassicElb(runtime, nodes)
        EbsCsi(runtime, nodes)
        controller = LoadBalancerController(runtime, nodes)
        autoscaler = ClusterAutoscaler(runtime, nodes)
        Kubelet(
            runtime,
            nodes,
            lambda pod: controller.reason_to_exit(pod) or autoscaler.reason_to_exit(pod),
        )
        self._webhooks = EksWebhooks(runtime, pki)
        self._tunnel = Tunnel(runtime, nodes, pki, controller.admit)

    def start(self) -> None:
        """Return once the API serves, after a few seconds. Raises RuntimeError if it cannot."""
        self._control_plane.start(self._api, self._webhooks.url, self._tunnel.socket_name)
        self._api.apply(self._webhooks.configuration())
        self._api.apply(storage_class("gp2", "kubernetes.io/aws-ebs", "gp2", {}))
        self._runtime.start()

    def stop(self) -> None:
        """End everything at once. Safe at any time; later calls of other methods do nothing."""
        self._runtime.stop()
        self._control_plane.stop()
        self._webhooks.listener.close()
        self._tunnel.listener.close()
        self._api.pool.close()
        shutil.rmtree(self._folder, ignore_errors=True)

    def on_change(self, listener: Callable[[], None]) -> None:
        """Call `listener` when a node, aws-auth, or a pod or workload of kube-system changes.

        It must not block.
        """

        def notify(item: Object) -> None:
            if item["metadata"].get("namespace", "kube-system") == "kube-system":
                listener()

        runtime, workloads = self._runtime, self._addons.workloads.values()
        for informer in (runtime.nodes, runtime.pods, self._aws_auth, *workloads):
            informer.on_change(notify)

    def parts(self) -> tuple[Runtime, Nodes, EksWebhooks]:
        """For stand-ins that EKS starts later."""
        return self._runtime, self._nodes, self._webhooks

    def add_node(self, node: NodeSpec) -> None:
        """Register a node. It turns Ready once a CNI pod runs on it."""
        with self._unless_stopped():
            self._nodes.add(node)

    def node_ready(self, name: str) -> bool:
        node = self._runtime.nodes.get(name)
        return node is not None and is_ready(node)

    def kubelet_versions(self) -> dict[str, str]:
        """Each node's minor by its name, Fargate's nodes too. From memory."""
        return self._nodes.kubelet_versions()

    def relabel_node(self, node: NodeSpec) -> None:
        """Bring an added node's labels and taints in line with a changed spec."""
        with self._unless_stopped():
            self._nodes.relabel(node)

    def drain_nodes(self, names: Sequence[str], timeout: float) -> list[str]:
        """Cordon and evict. Returns the `namespace/name` of pods that budgets held to the end."""
        with self._unless_stopped():
            return drain(self._runtime, names, timeout)
        return []

    def uncordon_nodes(self, names: Sequence[str]) -> None:
        with self._unless_stopped():
            set_cordon(self._runtime, names, cordoned=False)

    def remove_node(self, name: str) -> None:
        """The instance is gone: delete its Node and whatever pods were left on it."""
        with self._unless_stopped():
            self._nodes.remove(name)

    def remove_fargate_pods(self, profile: str) -> None:
        """Delete the pods of a Fargate profile that is being deleted."""
        with self._unless_stopped():
            self._fargate.remove_pods(profile)

    def install_addon(
        self,
        name: str,
        version: str,
        configuration: Mapping[str, Any] | None = None,
        role_arn: str | None = None,
    ) -> None:
        """Create or update an add-on's workloads. `role_arn` is its IRSA role."""
        addon = Addon(self._runtime.spec, name, version, configuration or {}, role_arn)
        with self._unless_stopped():
            self._addons.install(addon)

    def remove_addon(self, name: str) -> None:
        with self._unless_stopped():
            self._addons.remove(name)

    def addon_problem(self, name: str) -> str | None:
        """Why the add-on is degraded (too few replicas are ready), or None. From memory."""
        return self._addons.problem(name)

    def aws_auth(self) -> Mapping[str, str] | None:
        """The data of the aws-auth ConfigMap. From memory."""
        config_map = self._aws_auth.get(AWS_AUTH)
        return config_map and config_map.get("data", {})

    def edit_aws_auth(self, edit: Callable[[], Mapping[str, str] | None]) -> None:
        """Merge the keys that `edit` gives into the aws-auth ConfigMap, making it if need be.

        `edit` sees a fresh `aws_auth`, and is asked again if another writer gets in between.
        """
        with self._unless_stopped():
            while True:
                if current := self._api.get(CONFIG_MAP, AWS_AUTH):
                    self._aws_auth.remember(current)
                if (data := edit()) is None:
                    return
                try:
                    self._aws_auth.remember(self._write_aws_auth(current, dict(data)))
                    return
                except ApiError as error:
                    if error.status != HTTPStatus.CONFLICT:
                        raise

    def _write_aws_auth(
        self, current: dict[str, Any] | None, data: dict[str, str]
    ) -> dict[str, Any]:
        written = None
        if current:
            version = {"resourceVersion": current["metadata"]["resourceVersion"]}
            written = self._api.patch(CONFIG_MAP, AWS_AUTH, {"metadata": version, "data": data})
        return written or self._api.create(CONFIG_MAP.manifest(AWS_AUTH, data=data))

    @contextmanager
    def _unless_stopped(self) -> Iterator[None]:
        try:
            yield
        except ApiError:
            if not self._runtime.stopped.is_set():
                raise
