"""The services that the sandbox offers, each loaded on first use."""

import importlib
import threading
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from localstack.aws.spec import load_service

type Json = dict[str, Any]
type Context = Any
"""LocalStack's `RequestContext`: `account_id`, `region`, `partition`, `operation`, `request`.
The gateway adds `principal` and, over HTTP, `client_has_left`."""
type Handler = Callable[[Context, Json], Json | None]

_MODULES = {
    "acm": "services.acm.provider",
    "autoscaling": "autoscaling",
    "cloudformation": "services.cloudformation",
    "cloudtrail": "services.cloudtrail",
    "ec2": "services.ec2.provider",
    "ecr": "services.ecr",
    "eks": "eks",
    "elb": "services.elb",
    "elbv2": "services.elbv2.provider",
    "events": "services.events",
    "freetier": "services.freetier",
    "iam": "services.iam.provider",
    "kms": "services.kms",
    "logs": "services.logs",
    "pricing": "services.pricing",
    "route53": "services.route53.provider",
    "secretsmanager": "services.secrets",
    "service-quotas": "services.quotas",
    "sqs": "services.sqs",
    "ssm": "services.ssm",
    "sts": "services.sts",
}
SERVICES = frozenset(_MODULES)

# Modules that import each other deadlock when two threads load them at once.
_loading = threading.RLock()


class Operations(dict[str, Handler]):
    """A service's handlers by operation name."""

    def handles[H: Handler](self, *names: str) -> Callable[[H], H]:
        def register(handler: H) -> H:
            self.update(dict.fromkeys(names, handler))
            return handler

        return register


@cache
def model(service: str) -> Any:
    """botocore's description of the service's API."""
    loaded = load_service(service)
    if service == "ec2":
        _add_newer_ec2_fields(loaded._service_description["shapes"])
    elif service == "eks":
        _add_newer_eks_values(loaded._service_description["shapes"])
    return loaded


def _add_newer_eks_values(shapes: Json) -> None:
    newer = {
        "AMITypes": ["WINDOWS_CORE_2025_x86_64", "WINDOWS_FULL_2025_x86_64"],
        "ProvisionedControlPlaneTier": ["tier-8xl"],
    }
    for name, values in newer.items():
        shapes[name]["enum"] = list(dict.fromkeys([*shapes[name]["enum"], *values]))


def _add_newer_ec2_fields(shapes: Json) -> None:
    """Fields that AWS has added since the bundled model was published."""
    for listed in ("Instances", "LaunchTemplates", "NetworkInterfaces", "Volumes"):
        request = shapes[f"Describe{listed}Request"]["members"]
        request["IncludeManagedResources"] = {"shape": "Boolean"}
    shapes["NetworkCardInfo"]["members"]["InterfaceTypes"] = {
        "shape": "ValueStringList",
        "locationName": "interfaceTypeSet",
    }
    shapes["InstanceMetadataDefaultsResponse"]["members"]["HttpTokensEnforced"] = {
        "shape": "String",
        "locationName": "httpTokensEnforced",
    }


@cache
def operations(service: str) -> Mapping[str, Handler]:
    with _loading:
        module = importlib.import_module(f"eksup_sandbox.{_MODULES[service]}")
    table: Mapping[str, Handler] = module.operations
    return table
