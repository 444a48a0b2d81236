"""Pages every list that AWS pages. Handlers return whole lists."""

import secrets
import threading
from collections import OrderedDict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from botocore.exceptions import DataNotFoundError
from localstack.aws.spec import loader

from eksup_sandbox import accounts
from eksup_sandbox.errors import aws_error
from eksup_sandbox.gateway import wire
from eksup_sandbox.gateway.calls import Call, Origin
from eksup_sandbox.plugin import Handler, Json

_PAGE_SIZES = {
    "autoscaling": 50,
    "cloudtrail": 50,
    "ec2": 1000,
    "elb": 400,
    "elbv2": 400,
    "logs": 50,
    "ssm": 10,
}
_USUAL_PAGE_SIZE = 100
_ORDERED = (
    "DescribeScalingActivities",
    "DescribeInstanceRefreshes",
    "GetParameterHistory",
    "ListHostedZonesByName",
    "ListResourceRecordSets",
    "LookupEvents",
)
_OPEN_CURSORS = 10_000


@dataclass(frozen=True)
class _Pager:
    input_token: str
    output_token: str
    limit: str | None
    items: str
    truncated: str | None


@dataclass(frozen=True)
class _Cursor:
    owner: tuple[str, str]
    result: Json
    items: list[Any]
    after_empty_page: bool = False


_cursors: OrderedDict[str, _Cursor] = OrderedDict()
_cursors_lock = threading.Lock()


@cache
def _pagers(service: str) -> Mapping[str, _Pager]:
    try:
        specs = loader.load_service_model(service, "paginators-1")["pagination"]
    except DataNotFoundError:
        return {}
    pagers = {}
    for operation, spec in specs.items():
        keys = spec["result_key"]
        items = keys[0] if isinstance(keys, list) else keys
        if isinstance(spec["output_token"], str) and f"{items}{spec['output_token']}".isalnum():
            limit, truncated = spec.get("limit_key"), spec.get("more_results")
            tokens = spec["input_token"], spec["output_token"]
            pagers[operation] = _Pager(*tokens, limit, items, truncated)
    return pagers


def _names_its_items(call: Call) -> bool:
    return any(name.endswith(("Ids", "Arns", "Names", "Versions")) for name in call.request)


def _whole_list(call: Call, handler: Handler, pager: _Pager) -> _Cursor:
    """Follows the emulator's own pages, where it has any."""
    context, request = call.context, call.request
    if pager.limit in request:
        # A snapshot's owners select, as a filter does.
        if call.service == "ec2" and any(n.endswith("Ids") and n != "OwnerIds" for n in request):
            message = "The parameter MaxResults cannot be used with a list of ids"
            raise aws_error("InvalidParameterCombination", message)
        request = {name: value for name, value in request.items() if name != pager.limit}
        context = wire.with_request(context, request)
    items: list[Any] = []
    while True:
        result = dict(handler(context, request) or {})
        items += result.pop(pager.items, None) or []
        if not (token := result.pop(pager.output_token, None)):
            return _Cursor((call.account, call.action), result, items)
        request = request | {pager.input_token: token}
        context = wire.with_request(context, request)


def _shuffled(call: Call, items: list[Any]) -> list[Any]:
    dice = accounts.dice(call.account, f"shuffle {call.action}")
    return [
        item | {"Tags": _shuffled(call, item["Tags"])}
        if isinstance(item, dict) and isinstance(item.get("Tags"), list)
        else item
        for item in dice.sample(items, len(items))
    ]


def _resume(call: Call, token: str) -> _Cursor:
    cursor = _cursors.get(token)
    if cursor is None or cursor.owner != (call.account, call.action):
        raise aws_error("InvalidNextToken", "The specified pagination token is not valid")
    return cursor


def _suspend(cursor: _Cursor) -> str:
    token = secrets.token_urlsafe(24)
    with _cursors_lock:
        _cursors[token] = cursor
        if len(_cursors) > _OPEN_CURSORS:
            _cursors.popitem(last=False)
    return token


type View = Callable[[str, list[Any]], list[Any]]
"""What a caller is shown of the whole list with this name."""


def answer(call: Call, handler: Handler, view: View = lambda _, items: items) -> Json:
    faults = accounts.settings(call.account).faults if call.origin is Origin.CLIENT else {}
    shuffle = faults.get("shuffle") and not call.write and call.operation not in _ORDERED
    pager = _pagers(call.service).get(call.operation)
    if pager is None:
        result = handler(call.context, call.request) or {}
        lists = {name: view(name, v) for name, v in result.items() if isinstance(v, list)}
        result = result | lists
        return result | {name: _shuffled(call, items) for name, items in lists.items() if shuffle}

    if token := call.request.get(pager.input_token):
        cursor = _resume(call, token)
    else:
        cursor = _whole_list(call, handler, pager)
        cursor = replace(cursor, items=view(pager.items, cursor.items))
        if shuffle:
            cursor = replace(cursor, items=_shuffled(call, cursor.items))

    usual = _PAGE_SIZES.get(call.service, _USUAL_PAGE_SIZE)
    size = int(call.request.get(pager.limit or "") or usual)
    if call.origin is Origin.STAND_IN:
        size = len(cursor.items)
    empty = False
    if not _names_its_items(call):
        size = min(size, faults.get("pageSize") or size)
        empty = bool(faults.get("emptyPages")) and not cursor.after_empty_page
    if empty:
        size = 0

    page = cursor.result | {pager.items: cursor.items[:size]}
    more = empty or len(cursor.items) > size
    if more:
        rest = replace(cursor, items=cursor.items[size:], after_empty_page=True)
        page[pager.output_token] = _suspend(rest)
    if pager.truncated:
        page[pager.truncated] = more
    return page
