"""Auto Mode's resource types, and the objects that come with its built-in pools."""

from __future__ import annotations

from eksup_sandbox.controllers.load_balancing.dialect import AUTO_MODE
from eksup_sandbox.kube.api import DEFINITION, Object, Resource

NODE_CLAIM = Resource("karpenter.sh/v1", "NodeClaim")
NODE_CLASS = Resource("eks.amazonaws.com/v1", "NodeClass")
NODE_POOL = Resource("karpenter.sh/v1", "NodePool")
BUILT_IN_LABELS = {"app.kubernetes.io/managed-by": "eks"}
BUILT_IN_CLASS = "default"

_TEXT = {"type": "string"}
_TEXTS = {"type": "array", "items": _TEXT}
_MAP = {"type": "object", "additionalProperties": _TEXT}
_ANY = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
_ANYTHING = {"x-kubernetes-preserve-unknown-fields": True}


def _fields(*required: str, **properties: object) -> Object:
    return {"type": "object", "properties": properties, "required": list(required)}


def _list(items: Object, **limits: int) -> Object:
    return {"type": "array", "items": items, **limits}


def _rule(rule: str, message: str) -> Object:
    return {"x-kubernetes-validations": [{"rule": rule, "message": message}]}


def _node_class() -> Object:
    terms = _list(_fields(id=_TEXT, name=_TEXT, tags=_MAP), minItems=1)
    others = """advancedCompute advancedNetworking advancedSecurity capacityReservationSelectorTerms
        certificateBundles networkPolicy networkPolicyEventLogs podSecurityGroupSelectorTerms
        podSubnetSelectorTerms snatPolicy"""
    number = {"type": "integer"}
    storage = _fields(
        size=_TEXT | {"default": "80Gi"},
        iops=number | {"default": 3000},
        throughput=number | {"default": 125},
        kmsKeyID=_TEXT,
    )
    return _fields(
        "subnetSelectorTerms",
        "securityGroupSelectorTerms",
        role=_TEXT | {"pattern": "^[^/:]{1,64}$"},
        instanceProfile=_TEXT,
        subnetSelectorTerms=terms,
        securityGroupSelectorTerms=terms,
        ephemeralStorage=storage | {"default": {}},
        tags=_MAP,
        **dict.fromkeys(others.split(), _ANYTHING),
    ) | _rule(
        "has(self.role) != has(self.instanceProfile)",
        "must specify exactly one of ['role', 'instanceProfile']",
    )


def _node_pool() -> Object:
    key = _TEXT | {"maxLength": 316}
    key |= _rule("!self.startsWith('karpenter.k8s.aws/')", "this label domain is restricted")
    requirement = _fields(
        "key", "operator", key=key, operator=_TEXT, values=_TEXTS, minValues={"type": "integer"}
    )
    node = _fields(
        "nodeClassRef",
        "requirements",
        nodeClassRef=_fields("group", "kind", "name", group=_TEXT, kind=_TEXT, name=_TEXT),
        requirements=_list(requirement, maxItems=100),
        taints=_list(_ANY),
        startupTaints=_list(_ANY),
        expireAfter=_TEXT | {"default": "336h"},
        terminationGracePeriod=_TEXT,
    )
    return _fields(
        "template",
        template=_fields("spec", metadata=_fields(labels=_MAP, annotations=_MAP), spec=node),
        disruption=_ANY,
        limits=_ANY,
        replicas={"type": "integer"},
        weight={"type": "integer"},
    )


def _class_parameters() -> Object:
    pairs = _list(_fields("key", "value", key=_TEXT, value=_TEXT))
    return _fields(
        scheme=_TEXT | {"enum": ["internal", "internet-facing"]},
        group=_fields("name", name=_TEXT),
        subnets=_fields(ids=_TEXTS | {"minItems": 1}, matchTags=_ANYTHING),
        certificateARNs=_TEXTS,
        inboundCIDRs=_TEXTS,
        ipAddressType=_TEXT,
        sslPolicy=_TEXT,
        targetType=_TEXT,
        namespaceSelector=_ANY,
        loadBalancerAttributes=pairs,
        tags=pairs,
    )


def _definition(resource: Resource, spec: Object, scope: str = "Cluster") -> Object:
    version = {
        "name": "v1",
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "schema": {"openAPIV3Schema": _fields(spec=spec, status=_ANY)},
    }
    return DEFINITION.manifest(
        f"{resource.plural}.{resource.group}",
        spec={
            "group": resource.group,
            "scope": scope,
            "names": {"kind": resource.kind, "plural": resource.plural},
            "versions": [version],
        },
    )


def definitions() -> list[Object]:
    return [
        _definition(NODE_CLASS, _node_class()),
        _definition(NODE_POOL, _node_pool()),
        _definition(NODE_CLAIM, _ANY),
        _definition(AUTO_MODE.class_parameters, _class_parameters()),
        _definition(AUTO_MODE.binding, _ANY, "Namespaced"),
    ]


def built_in_class(role_arn: str, subnet_ids: list[str], group_id: str) -> Object:
    spec = {
        "role": role_arn.rpartition("/")[2],
        "subnetSelectorTerms": [{"id": each} for each in subnet_ids],
        "securityGroupSelectorTerms": [{"id": group_id}],
    }
    return NODE_CLASS.manifest(BUILT_IN_CLASS, metadata={"labels": BUILT_IN_LABELS}, spec=spec)


def built_in_pool(name: str) -> Object:
    is_system = name == "system"
    requirements = [
        ("karpenter.sh/capacity-type", "In", ["on-demand"]),
        ("eks.amazonaws.com/instance-category", "In", ["c", "m", "r"]),
        ("eks.amazonaws.com/instance-generation", "Gt", ["4"]),
        ("kubernetes.io/arch", "In", ["amd64", "arm64"] if is_system else ["amd64"]),
    ]
    node = {
        "nodeClassRef": {"group": NODE_CLASS.group, "kind": "NodeClass", "name": BUILT_IN_CLASS},
        "requirements": [{"key": k, "operator": o, "values": v} for k, o, v in requirements],
        "taints": [{"key": "CriticalAddonsOnly", "effect": "NoSchedule"}] if is_system else [],
    }
    spec = {"template": {"spec": node}}
    return NODE_POOL.manifest(name, metadata={"labels": BUILT_IN_LABELS}, spec=spec)
