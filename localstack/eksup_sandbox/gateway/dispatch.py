"""Takes one call through every stage of the gateway."""

import logging
from contextlib import nullcontext
from functools import partial
from typing import Any

from localstack.aws.api import ServiceException
from moto.core.exceptions import RESTError
from moto.core.exceptions import ServiceException as MotoException

from eksup_sandbox import accounts, plugin
from eksup_sandbox.errors import aws_error, error_code
from eksup_sandbox.gateway import (
    authorization,
    calls,
    faults,
    lag,
    stale,
    targets,
    validation,
    wire,
)
from eksup_sandbox.gateway.calls import Call, Origin
from eksup_sandbox.plugin import Context, Json
from eksup_sandbox.services import cloudtrail

LOG = logging.getLogger(__name__)

_OWN_LOCKING = ("autoscaling", "eks", "sqs")


def _as_aws_error(call: Call, error: Exception) -> Exception:
    if issubclass(type(error), ServiceException):
        return error
    if isinstance(error, RESTError | MotoException):
        status = getattr(error, "code", None)
        message = getattr(error, "message", "")
        return aws_error(error_code(error) or "", message, status if type(status) is int else 400)
    if isinstance(error, NotImplementedError):
        return aws_error("NotImplemented", f"The sandbox lacks {call.action}. {error}", 501)
    LOG.error("%s failed on %r", call.action, call.request, exc_info=error)
    # Not a 500: a client would retry that, and so hide the sandbox's own fault.
    return aws_error("SandboxError", f"The sandbox failed on {call.action}: {error!r}", 501)


def _reader(subject: Call) -> targets.Read:
    return partial(call, subject.account, subject.context.region, subject.service)


def _perform(call: Call) -> Json:
    from_client = call.origin is Origin.CLIENT
    if from_client:
        faults.before(call)
    validation.check(call)
    authorization.check(call, _reader(call))
    if from_client:
        lag.before(call)
    if call.service == "cloudtrail":
        cloudtrail.throttle(call.context)
    handler = plugin.operations(call.service).get(call.operation)
    if handler is None:
        raise NotImplementedError
    if call.request.get("DryRun") and call.service == "ec2":
        raise aws_error("DryRunOperation", "Request would have succeeded, but DryRun is set.", 412)
    with nullcontext() if call.service in _OWN_LOCKING else accounts.lock(call.account):
        result = stale.answer(call, handler, _reader(call))
        return lag.after(call, result) if from_client else result


def perform(context: Context) -> Json | Exception:
    """The result or the AWS error. Raises ConnectionDropped where a fault loses the reply."""
    if context.principal is None:
        return authorization.unknown_key(context)
    call = Call(context)
    is_clients_write = call.write and call.origin is Origin.CLIENT
    with faults.turn_to_write(call.account) if is_clients_write else nullcontext():
        return _perform_and_record(call)


def _perform_and_record(call: Call) -> Json | Exception:
    try:
        result = _perform(call)
    except faults.ConnectionDropped:
        raise
    except Exception as cause:
        error = _as_aws_error(call, cause)
        call.outcome = error_code(error) or type(error).__name__
        calls.record(call)
        return error
    call.reply = result if call.write else None
    if call.write and call.origin is Origin.CLIENT:
        faults.after_write(call)
    else:
        calls.record(call)
    return result


def call(account_id: str, region: str, service: str, operation: str, /, **parameters: Any) -> Json:
    """A stand-in's call, as boto3 would make it but in process, unpaged and free of faults.

    Raises the AWS error, whose code `errors.error_code` gives. Treat the result as read-only.
    """
    model = plugin.model(service)
    headers = {
        "Authorization": f"AWS4-HMAC-SHA256 Credential={account_id}/20000101/{region}/"
        f"{model.signing_name}/aws4_request, SignedHeaders=host, Signature=0",
        "User-Agent": f"sandbox-{Origin.STAND_IN}",
    }
    outcome = perform(
        wire.parse(wire.encode(model.operation_model(operation), parameters, headers))
    )
    if isinstance(outcome, Exception):
        raise outcome
    return outcome
