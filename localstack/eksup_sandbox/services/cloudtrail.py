"""CloudTrail's event history, made from the calls that the gateway has answered."""

import json
import time
from collections import defaultdict, deque
from datetime import UTC, datetime
from typing import Any

from eksup_sandbox import accounts
from eksup_sandbox.errors import aws_error
from eksup_sandbox.gateway import calls
from eksup_sandbox.plugin import Context, Json, Operations

operations = Operations()

_LOOKUPS_A_SECOND = 2
_GLOBAL = {
    "aws": {"iam": "us-east-1", "route53": "us-east-1"},
    "aws-cn": {"iam": "cn-north-1", "route53": "cn-northwest-1"},
    "aws-us-gov": {"iam": "us-gov-west-1", "route53": "us-gov-west-1"},
}
# The keys of these maps are the user's own, and keep their case.
_MAPS = ("tags", "labels", "addOrUpdateLabels")
_lookups: defaultdict[tuple[str, str], deque[float]] = defaultdict(
    lambda: deque(maxlen=_LOOKUPS_A_SECOND)
)


def throttle(context: Context) -> None:
    """Each page counts, so the gateway asks this before it pages."""
    recent, now = _lookups[context.account_id, context.region], time.monotonic()
    if len(recent) == _LOOKUPS_A_SECOND and now - recent[0] < 1:
        raise aws_error("ThrottlingException", "Rate exceeded")
    recent.append(now)


def _in_camel_case(value: Any) -> Any:
    if isinstance(value, list):
        return [_in_camel_case(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key[:1].lower() + key[1:]: inner if key in _MAPS else _in_camel_case(inner)
        for key, inner in value.items()
    }


def _event(past: calls.Past, region: str) -> Json:
    call = json.loads(past.entry)
    request = _in_camel_case(call["request"])
    if call["service"] == "ec2" and "resources" in request:
        items = [{"resourceId": one} for one in request.pop("resources")]
        request["resourcesSet"] = {"items": items}
    at = datetime.fromtimestamp(int(past.time), UTC)
    record = {
        "userIdentity": {"arn": call["caller"]},
        "eventTime": f"{at:%Y-%m-%dT%H:%M:%SZ}",
        "eventSource": f"{past.source}.amazonaws.com",
        "eventName": past.operation,
        "awsRegion": region,
        "userAgent": call["userAgent"],
        "requestParameters": request,
        "responseElements": _in_camel_case(json.loads(past.reply)),
        "readOnly": not past.write,
    }
    if call["outcome"] != "ok":
        record["errorCode"] = call["outcome"]
    return {
        "EventName": past.operation,
        "EventSource": record["eventSource"],
        "EventTime": at,
        "ReadOnly": str(not past.write).lower(),
        "Resources": [],
        "CloudTrailEvent": json.dumps(record),
    }


def _has(past: calls.Past, attribute: Json) -> bool:
    value = attribute["AttributeValue"]
    match attribute["AttributeKey"]:
        case "EventName":
            return bool(past.operation == value)
        case "EventSource":
            return bool(f"{past.source}.amazonaws.com" == value)
        case "ReadOnly":
            return bool(str(not past.write).lower() == value)
        case "ResourceName" | "ResourceType":
            # Many of AWS's events list no resources, and here none does.
            return False
        case key:
            raise NotImplementedError(f"It cannot look up by {key}.")


@operations.handles("LookupEvents")
def lookup_events(context: Context, request: Json) -> Json:
    attributes = request.get("LookupAttributes", [])
    if len(attributes) > 1:
        raise aws_error("InvalidLookupAttributesException", "Only one attribute is allowed")
    start = request["StartTime"].replace(tzinfo=UTC).timestamp() if "StartTime" in request else 0
    end = time.time() - accounts.settings(context.account_id).trail_delay
    if "EndTime" in request:
        end = min(end, request["EndTime"].replace(tzinfo=UTC).timestamp())
    homes = _GLOBAL[context.partition]
    found = [
        past
        for past in reversed(calls.history(context.account_id))
        if start <= past.time <= end
        and homes.get(past.source, past.region) == context.region
        and all(_has(past, one) for one in attributes)
    ]
    return {"Events": [_event(past, context.region) for past in found]}
