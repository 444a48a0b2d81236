"""The log of every call that an account has received."""

import json
import time
from collections import deque
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from eksup_sandbox.plugin import Context, Json

_KEPT_PER_ACCOUNT = 50_000
_READ_PREFIXES = (
    "Describe",
    "Get",
    "List",
    "Lookup",
    "Search",
    "Simulate",
    "AssumeRole",
    "Receive",
)
_OPERATION_FIELDS = ("service", "operation", "action", "origin", "write")
_ACTION_PREFIXES = {
    "elb": "elasticloadbalancing",
    "elbv2": "elasticloadbalancing",
    "service-quotas": "servicequotas",
}


class Origin(StrEnum):
    """Faults strike clients alone. The others name themselves in their user agent."""

    CLIENT = "client"
    OBSERVER = "observer"
    STAND_IN = "stand-in"


def origin_of(context: Context) -> Origin:
    user_agent = context.request.headers.get("User-Agent", "")
    return next((origin for origin in Origin if f"sandbox-{origin}" in user_agent), Origin.CLIENT)


@dataclass
class Call:
    context: Context
    outcome: str = "ok"
    """`ok`, or the error code."""
    reply_lost: bool = False
    reply: Json | None = None
    started: float = field(default_factory=time.time)

    def __post_init__(self) -> None:
        context = self.context
        self.account: str = context.account_id
        self.service: str = context.service.service_name
        self.operation: str = context.operation.name
        self.request: Json = context.service_request
        self.action = f"{_ACTION_PREFIXES.get(self.service, self.service)}:{self.operation}"
        self.write = not self.operation.startswith(_READ_PREFIXES)
        self.origin = origin_of(context)

    def entry(self) -> Json:
        return {
            "service": self.service,
            "operation": self.operation,
            "action": self.action,
            "region": self.context.region,
            "caller": self.context.principal.caller_arn,
            "userAgent": self.context.request.user_agent.string,
            "origin": self.origin,
            "write": self.write,
            "request": self.request,
            "outcome": self.outcome,
            "replyLost": self.reply_lost,
            "time": self.started,
        }


class Past(NamedTuple):
    """A call as CloudTrail keeps it, which `clear` does not touch."""

    time: float
    source: str
    operation: str
    region: str
    write: bool
    entry: str
    reply: str
    """In JSON, as the entry is. Only a write has one."""


_histories: dict[str, deque[Past]] = {}
_logs: dict[str, deque[str]] = {}
_operations: dict[str, set[str]] = {}


def _log(account_id: str) -> deque[str]:
    return _logs.setdefault(account_id, deque(maxlen=_KEPT_PER_ACCOUNT))


def record(call: Call) -> None:
    entry = call.entry()
    text = json.dumps(entry, default=str)
    _log(call.account).append(text)
    source, reply = call.action.partition(":")[0], json.dumps(call.reply, default=str)
    past = Past(call.started, source, call.operation, entry["region"], call.write, text, reply)
    _histories.setdefault(call.account, deque(maxlen=_KEPT_PER_ACCOUNT)).append(past)
    operation = {name: entry[name] for name in _OPERATION_FIELDS}
    operation["program"] = entry["userAgent"].partition("/")[0]
    _operations.setdefault(call.account, set()).add(json.dumps(operation))


def history(account_id: str) -> deque[Past]:
    return _histories.get(account_id, deque()).copy()


def as_json(account_id: str) -> str:
    return f"[{','.join(_log(account_id).copy())}]"


def operations_as_json(account_id: str) -> str:
    """Each operation that was ever called, once for each program. `clear` leaves these."""
    return f"[{','.join(_operations.get(account_id, set()).copy())}]"


def clear(account_id: str) -> None:
    _log(account_id).clear()


def forget(account_id: str) -> None:
    clear(account_id)
    _histories.pop(account_id, None)
    _operations.pop(account_id, None)
