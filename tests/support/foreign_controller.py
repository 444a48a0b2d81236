"""A load balancer controller as a cluster's owner installs one: by Helm, under their own names."""

import base64
import json
import os
import subprocess
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

CHART = "aws-load-balancer-controller"
GROUP = "elbv2.k8s.aws"


def _object(api_version, kind, name, labels=None, **fields):
    metadata = {"name": name, "labels": labels or {}}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def _definition(kind, plural, scope):
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": "v1beta1", "served": True, "storage": True, "subresources": {"status": {}}}
    spec = {
        "group": GROUP,
        "scope": scope,
        "names": {"kind": kind, "plural": plural},
        "versions": [version | {"schema": {"openAPIV3Schema": schema}}],
    }
    name = f"{plural}.{GROUP}"
    return _object("apiextensions.k8s.io/v1", "CustomResourceDefinition", name, spec=spec)


def _webhook(name, service, authority, group, resource, operations, **selectors):
    rule = {"apiGroups": [group], "apiVersions": ["v1"], "resources": [resource]}
    return {
        "name": f"{name}.{GROUP}",
        "clientConfig": {"service": service, "caBundle": authority},
        "rules": [rule | {"operations": operations}],
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        **selectors,
    }


def _self_signed(host):
    """A certificate and its key, as a TLS Secret holds them."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, CHART)])
    valid = (now - timedelta(hours=1), now + timedelta(days=365))
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, *valid)
    draft = draft.add_extension(x509.SubjectAlternativeName([x509.DNSName(host)]), critical=False)
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    texts = (
        draft.sign(key, hashes.SHA256()).public_bytes(pem),
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain),
    )
    return (base64.b64encode(text).decode() for text in texts)


def _objects(release, namespace, role_arn, ingress_class, flags):
    name = f"{release}-{CHART}"
    labels = {"app.kubernetes.io/name": CHART, "app.kubernetes.io/instance": release}
    service = {"namespace": namespace, "name": f"{release}-webhook"}
    certificate, key = _self_signed(f"{service['name']}.{namespace}.svc")
    account = _object("v1", "ServiceAccount", name, labels)
    account["metadata"]["annotations"] = {"eks.amazonaws.com/role-arn": role_arn}
    container = {
        "name": CHART,
        "image": f"public.ecr.aws/eks/{CHART}:v3.5.0",
        "args": [f"--{flag}={value}" for flag, value in flags.items()],
        "ports": [{"name": "webhook-server", "containerPort": 9443}],
        "volumeMounts": [{"name": "cert", "mountPath": "/tmp/k8s-webhook-server/serving-certs"}],
    }
    pod = {
        "serviceAccountName": name,
        "containers": [container],
        "volumes": [{"name": "cert", "secret": {"secretName": f"{name}-tls"}}],
    }
    template = {"metadata": {"labels": labels}, "spec": pod}
    rbac, admission = "rbac.authorization.k8s.io", "admissionregistration.k8s.io/v1"
    gated = {"matchLabels": {f"{GROUP}/pod-readiness-gate-inject": "enabled"}}
    gates = _webhook("mpod", service, certificate, "", "pods", ["CREATE"], namespaceSelector=gated)
    ingresses = ("networking.k8s.io", "ingresses", ["CREATE", "UPDATE"])
    return [
        account,
        _object(
            f"{rbac}/v1",
            "ClusterRoleBinding",
            name,
            roleRef={"apiGroup": rbac, "kind": "ClusterRole", "name": "cluster-admin"},
            subjects=[{"kind": "ServiceAccount", "name": name, "namespace": namespace}],
        ),
        _object("v1", "Secret", f"{name}-tls", data={"tls.crt": certificate, "tls.key": key}),
        _object(
            "v1",
            "Service",
            service["name"],
            spec={"selector": labels, "ports": [{"port": 443, "targetPort": "webhook-server"}]},
        ),
        _object(
            "apps/v1",
            "Deployment",
            name,
            labels,
            spec={"selector": {"matchLabels": labels}, "template": template},
        ),
        _object(
            "networking.k8s.io/v1",
            "IngressClass",
            ingress_class,
            labels,
            spec={"controller": "ingress.k8s.aws/alb"},
        ),
        _object(admission, "MutatingWebhookConfiguration", name, webhooks=[gates]),
        _object(
            admission,
            "ValidatingWebhookConfiguration",
            name,
            webhooks=[_webhook("vingress", service, certificate, *ingresses)],
        ),
    ]


def install(kubectl, release, namespace, role_arn, ingress_class, flags):
    """The service account is `RELEASE-aws-load-balancer-controller`. Returns once it is ready."""
    with tempfile.TemporaryDirectory(dir=os.environ["EKSUP_SANDBOX"]) as folder:
        root = Path(folder)
        objects = _objects(release, namespace, role_arn, ingress_class, flags)
        definitions = [
            _definition("TargetGroupBinding", "targetgroupbindings", "Namespaced"),
            _definition("IngressClassParams", "ingressclassparams", "Cluster"),
        ]
        files = {
            "chart/Chart.yaml": [{"apiVersion": "v2", "name": CHART, "version": "3.5.0"}],
            "chart/crds/all.yaml": definitions,
            "chart/templates/all.yaml": objects,
            "kubeconfig": [kubectl._kubeconfig()],
        }
        for path, documents in files.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_text("\n---\n".join(map(json.dumps, documents)))
        (root / "kubeconfig").chmod(0o600)
        where = ["--kubeconfig", "kubeconfig", "--namespace", namespace, "--create-namespace"]
        done = subprocess.run(
            ["helm", "install", release, "./chart", *where],
            cwd=root,
            env=os.environ | {"HOME": folder},
            capture_output=True,
            text=True,
            timeout=120,
        )
    assert done.returncode == 0, done.stderr
    kubectl.run("rollout", "status", f"deployment/{release}-{CHART}", "-n", namespace)
