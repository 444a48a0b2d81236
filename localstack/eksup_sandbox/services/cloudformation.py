"""Stacks that hold EKS resources which already exist. It makes and deletes no resource itself."""

import json
import uuid
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime

from eksup_sandbox.errors import aws_error
from eksup_sandbox.plugin import Context, Json, Operations

operations = Operations()

_LONGEST_BODY = 51_200
_PHYSICAL_IDS = {
    "AWS::EKS::AccessEntry": "{PrincipalArn}|{ClusterName}",
    "AWS::EKS::Addon": "{ClusterName}|{AddonName}",
    "AWS::EKS::Cluster": "{Name}",
    "AWS::EKS::FargateProfile": "{ClusterName}|{FargateProfileName}",
    "AWS::EKS::Nodegroup": "{ClusterName}/{NodegroupName}",
    "AWS::IAM::Role": "{RoleName}",
}


@dataclass
class _Stack:
    name: str
    arn: str
    body: str
    parameters: dict[str, str]
    is_protected: bool
    status: str = "CREATE_COMPLETE"
    created: datetime = field(default_factory=lambda: datetime.now(UTC))

    def declarations(self) -> dict[str, Json]:
        declared: dict[str, Json] = json.loads(self.body)["Resources"]
        return declared

    def resources(self) -> list[Json]:
        return [
            {
                "LogicalResourceId": logical_id,
                "PhysicalResourceId": _PHYSICAL_IDS[one["Type"]].format_map(one["Properties"]),
                "ResourceType": one["Type"],
                "ResourceStatus": "CREATE_COMPLETE",
            }
            for logical_id, one in self.declarations().items()
        ]

    def described(self) -> Json:
        own = {"StackName": self.name, "StackId": self.arn, "Timestamp": self.created}
        return {"StackResources": [one | own for one in self.resources()]}


_stacks: defaultdict[tuple[str, str], dict[str, _Stack]] = defaultdict(dict)


def _invalid(message: str) -> Exception:
    return aws_error("ValidationError", message)


def _named(context: Context, request: Json) -> _Stack:
    name = request["StackName"]
    if stack := _stacks[context.account_id, context.region].get(name):
        return stack
    raise _invalid(f"Stack with id {name} does not exist")


def _template(request: Json) -> str:
    body: str = request["TemplateBody"]
    if len(body) > _LONGEST_BODY:
        raise _invalid(f"templateBody must have length less than or equal to {_LONGEST_BODY}")
    has_roles = any(
        one["Type"] == "AWS::IAM::Role" for one in json.loads(body)["Resources"].values()
    )
    if has_roles and "CAPABILITY_NAMED_IAM" not in request.get("Capabilities", ()):
        message = "Requires capabilities : [CAPABILITY_NAMED_IAM]"
        raise aws_error("InsufficientCapabilitiesException", message)
    return body


def _parameters(request: Json, previous: dict[str, str]) -> dict[str, str]:
    given = {
        one["ParameterKey"]: previous[one["ParameterKey"]]
        if one.get("UsePreviousValue")
        else one["ParameterValue"]
        for one in request.get("Parameters", ())
    }
    if lacking := json.loads(request["TemplateBody"]).get("Parameters", {}).keys() - given.keys():
        raise _invalid(f"Parameters: [{', '.join(sorted(lacking))}] must have values")
    return given


@operations.handles("CreateStack")
def create_stack(context: Context, request: Json) -> Json:
    name, stacks = request["StackName"], _stacks[context.account_id, context.region]
    if name in stacks:
        raise aws_error("AlreadyExistsException", f"Stack [{name}] already exists")
    place = f"arn:{context.partition}:cloudformation:{context.region}:{context.account_id}"
    arn = f"{place}:stack/{name}/{uuid.uuid4()}"
    is_protected = request.get("EnableTerminationProtection", False)
    stacks[name] = _Stack(name, arn, _template(request), _parameters(request, {}), is_protected)
    return {"StackId": arn}


@operations.handles("UpdateStack")
def update_stack(context: Context, request: Json) -> Json:
    stack = _named(context, request)
    body, parameters = _template(request), _parameters(request, stack.parameters)
    if (json.loads(body), parameters) == (json.loads(stack.body), stack.parameters):
        raise _invalid("No updates are to be performed.")
    stack.body, stack.parameters, stack.status = body, parameters, "UPDATE_COMPLETE"
    return {"StackId": stack.arn}


@operations.handles("UpdateTerminationProtection")
def update_termination_protection(context: Context, request: Json) -> Json:
    stack = _named(context, request)
    stack.is_protected = request["EnableTerminationProtection"]
    return {"StackId": stack.arn}


@operations.handles("DeleteStack")
def delete_stack(context: Context, request: Json) -> None:
    stacks = _stacks[context.account_id, context.region]
    if not (stack := stacks.get(request["StackName"])):
        return
    if stack.is_protected:
        message = f"Stack [{stack.name}] cannot be deleted while TerminationProtection is enabled"
        raise _invalid(message)
    if any(one.get("DeletionPolicy") != "Retain" for one in stack.declarations().values()):
        raise NotImplementedError("AWS would delete the stack's resources.")
    del stacks[stack.name]


@operations.handles("DescribeStacks")
def describe_stacks(context: Context, request: Json) -> Json:
    every = _stacks[context.account_id, context.region].values()
    stacks = [_named(context, request)] if "StackName" in request else list(every)
    described = [
        {
            "StackName": stack.name,
            "StackId": stack.arn,
            "StackStatus": stack.status,
            "CreationTime": stack.created,
            "EnableTerminationProtection": stack.is_protected,
            "Parameters": [
                {"ParameterKey": key, "ParameterValue": value}
                for key, value in stack.parameters.items()
            ],
        }
        for stack in stacks
    ]
    return {"Stacks": described}


@operations.handles("GetTemplate")
def get_template(context: Context, request: Json) -> Json:
    return {"TemplateBody": _named(context, request).body}


@operations.handles("ListStackResources")
def list_stack_resources(context: Context, request: Json) -> Json:
    stack = _named(context, request)
    updated = {"LastUpdatedTimestamp": stack.created}
    return {"StackResourceSummaries": [one | updated for one in stack.resources()]}


@operations.handles("DescribeStackResources")
def describe_stack_resources(context: Context, request: Json) -> Json:
    physical_id = request.get("PhysicalResourceId")
    if bool(physical_id) == ("StackName" in request):
        raise _invalid("Specify either StackName or PhysicalResourceId")
    if not physical_id:
        return _named(context, request).described()
    for stack in _stacks[context.account_id, context.region].values():
        if any(one["PhysicalResourceId"] == physical_id for one in stack.resources()):
            return stack.described()
    raise _invalid(f"Stack for {physical_id} does not exist")
