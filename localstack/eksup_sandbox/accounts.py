"""Each account's settings, lock and switchable faults."""

import os
import random
import re
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

DEFAULT_QUOTAS = {
    "vpcs": 5,
    "internetGateways": 5,
    "elasticIps": 5,
    "natGatewaysPerZone": 5,
    "rulesPerSecurityGroup": 60,
    "groupsPerInterface": 5,
    "policiesPerRole": 10,
    "loadBalancers": 50,
    "rulesPerLoadBalancer": 100,
    "clusters": 100,
    "nodeGroupsPerCluster": 30,
    "nodesPerGroup": 450,
    "fargateProfilesPerCluster": 10,
    "fargateVcpus": 6,
    "onDemandVcpus": 256,
    "spotVcpus": 256,
    **{
        f"{market}{family}Vcpus": 768
        for market in ("onDemand", "spot")
        for family in ("G", "P", "Inf", "Trn", "Dl", "F", "X", "Hpc", "HighMemory")
    },
}


def _default_time_scale() -> float | None:
    scale = os.environ.get("EKSUP_SANDBOX_TIME_SCALE")
    return float(scale) if scale else None


@dataclass
class Settings:
    """The control API spells these names in camelCase."""

    time_scale: float | None = field(default_factory=_default_time_scale)
    seed: int = 0
    quotas: dict[str, int] = field(default_factory=DEFAULT_QUOTAS.copy)
    faults: dict[str, Any] = field(default_factory=dict)
    load_balancer_controller: bool = True
    failing_insights: list[str] = field(default_factory=list)
    ami_releases: int = 0
    addon_releases: int = 0
    free_plan: bool = False
    enforce_imdsv2: bool = False
    managed_resources_visible: bool = False
    schedules: bool = True
    token_lifetime: float = 900
    log_retention_policy: int | None = None
    trail_delay: float = 0
    undelegated_zones: list[str] = field(default_factory=list)


@dataclass
class _Account:
    settings: Settings = field(default_factory=Settings)
    lock: threading.RLock = field(default_factory=threading.RLock)
    dice: dict[str, random.Random] = field(default_factory=dict)
    visible_from: dict[str, float] = field(default_factory=dict)


_accounts: dict[str, _Account] = {}
_settings_lock = threading.Lock()


def _account(account_id: str) -> _Account:
    return _accounts.get(account_id) or _accounts.setdefault(account_id, _Account())


def settings(account_id: str) -> Settings:
    return _account(account_id).settings


def lock(account_id: str) -> threading.RLock:
    """Guards the account's state in moto. Calls hold it, apart from EKS and Auto Scaling's."""
    return _account(account_id).lock


def dice(account_id: str, topic: str) -> random.Random:
    """A seeded source of chance. Each topic has its own, so others' draws do not shift it."""
    account = _account(account_id)
    return account.dice.setdefault(topic, random.Random(f"{account.settings.seed} {topic}"))


def configure(account_id: str, changes: Mapping[str, Any]) -> None:
    """Merge camelCase settings. `faults: null` clears every fault."""
    current = settings(account_id)
    named = {re.sub("([A-Z])", r"_\1", key).lower(): value for key, value in changes.items()}
    unknown = set(named) - {setting.name for setting in fields(Settings)}
    unknown |= set(named.get("quotas", ())) - set(DEFAULT_QUOTAS)
    if unknown:
        raise ValueError(f"unknown settings: {', '.join(sorted(unknown))}")
    with _settings_lock:
        for name, value in named.items():
            if name in ("quotas", "faults"):
                value = {} if value is None else getattr(current, name) | value
            setattr(current, name, value)
        if "seed" in named:
            _account(account_id).dice.clear()


def fault_fires(account_id: str, name: str) -> bool:
    """Use up one firing of a fault whose value is a count; `true` counts as one."""
    with _settings_lock:
        faults = settings(account_id).faults
        if not faults.get(name):
            return False
        faults[name] -= 1
        return True


def start_lag(account_id: str, id_or_arn: str) -> None:
    """Hide something new for as many seconds as the `lag` fault says."""
    if seconds := settings(account_id).faults.get("lag"):
        _account(account_id).visible_from[id_or_arn] = time.monotonic() + seconds


def lagging(account_id: str, id_or_arn: str) -> bool:
    return _account(account_id).visible_from.get(id_or_arn, 0) > time.monotonic()
