"""Compares the output of `eksup policy` with the calls that the sandbox logged."""

import json
import tempfile
from contextlib import closing
from fnmatch import fnmatchcase
from pathlib import Path

from support.eksup import Eksup, example
from support.throwaway import SMALL

OFFLINE = SMALL | {"account": "111122223333", "region": "eu-west-1"}
# It uses every kind.
EVERYTHING = OFFLINE | {
    "network": {"ipFamily": "ipv6", "endpoints": ["sts"], "flowLogs": True},
    "cluster": {"logs": {"types": ["api"]}, "encryption": {}},
    "access": {
        "identityProviders": {"sso": {"issuerUrl": "https://sso.example.com", "clientId": "k8s"}}
    },
    "users": {"ada": {}},
    "nodeGroups": {
        "managed": {"placement": {"strategy": "spread"}},
        "own": {"type": "selfManaged"},
    },
    "fargateProfiles": {"jobs": {"selectors": [{"namespace": "jobs"}]}},
    "karpenter": {},
    "dns": {},
    "loadBalancerController": {},
    "apps": example()["apps"]
    | {
        "private": {
            "image": "111122223333.dkr.ecr.eu-west-1.amazonaws.com/shop",
            "envFrom": [{"secretsManager": "shop"}, {"parameter": "/shop"}],
        }
    },
}

_TAGGING = {
    "autoscaling": "autoscaling:CreateOrUpdateTags",
    "ec2": "ec2:CreateTags",
    "eks": "eks:TagResource",
    "elbv2": "elasticloadbalancing:AddTags",
    "events": "events:TagResource",
    "kms": "kms:TagResource",
    "logs": "logs:TagResource",
    "sqs": "sqs:TagQueue",
}
_LAUNCH = ["ec2:RunInstances", "ec2:CreateTags", "iam:CreateServiceLinkedRole"]
# What AWS checks or does as the caller, beside the call's own action.
_IMPLIED = {
    "autoscaling:CreateAutoScalingGroup": [*_LAUNCH, "iam:PassRole"],
    "eks:CreateCluster": ["iam:CreateServiceLinkedRole"],
    "eks:CreateFargateProfile": ["iam:CreateServiceLinkedRole"],
    "eks:CreateNodegroup": [*_LAUNCH, "iam:GetRole", "iam:ListAttachedRolePolicies"],
    "elasticloadbalancing:CreateLoadBalancer": ["iam:CreateServiceLinkedRole"],
    "iam:AddRoleToInstanceProfile": ["iam:PassRole"],
}
_PASSED_ROLES = ("roleArn", "nodeRole", "podExecutionRoleArn", "serviceAccountRoleArn")
_ever_granted = set()


def statements(policies):
    return [statement for policy in policies for statement in policy["Statement"]]


def actions(policies):
    return {action for statement in statements(policies) for action in statement["Action"]}


def writes(policies):
    reads = ("Describe", "Get", "List", "Lookup")
    return {action for action in actions(policies) if not action.split(":")[1].startswith(reads)}


def allows(policies, action, arn=None):
    """By action, and by resource if one is given. Conditions are not judged."""
    return any(
        action in statement["Action"]
        and (arn is None or any(fnmatchcase(arn, pattern) for pattern in statement["Resource"]))
        for statement in statements(policies)
    )


def _resource(call, account):
    """The ARN that a call is judged on, where its request spells it out."""
    request = call.request
    here = f"arn:aws:{call.service}:{call.region}:{account.id}"
    if call.service == "ssm" and (name := request.get("Name") or request.get("Path")):
        return f"{here}:parameter{name}"
    if call.service == "iam" and call.operation.startswith("Create") and "Path" in request:
        kind = call.operation.removeprefix("Create")
        word = kind.lower().replace("instanceprofile", "instance-profile")
        return f"arn:aws:iam::{account.id}:{word}{request['Path']}{request[f'{kind}Name']}"
    forms = {
        "clusterName": "cluster/{}",
        "QueueName": "{}",
        "logGroupName": "log-group:{}",
        "AutoScalingGroupName": "autoScalingGroup:id:autoScalingGroupName/{}",
        "AliasName": "{}",
        "Rule": "rule/{}",
    }
    return next(
        (f"{here}:{form.format(request[k])}" for k, form in forms.items() if k in request), None
    )


def _needs(call, account):
    request = call.request
    yield call.action, _resource(call, account)
    for action in _IMPLIED.get(call.action, ()):
        yield action, None
    if call.service == "eks":
        for role in filter(None, map(request.get, _PASSED_ROLES)):
            yield "iam:PassRole", role
        if request.get("encryptionConfig"):
            yield from (("kms:CreateGrant", None), ("kms:DescribeKey", None))
    if request.get("TagSpecifications"):
        yield "ec2:CreateTags", None
    if call.operation.startswith(("Create", "Put")) and (
        request.get("Tags") or request.get("tags")
    ):
        if call.service == "iam":
            yield f"iam:Tag{call.operation.removeprefix('Create')}", None
        else:
            yield _TAGGING[call.service], None


def missing(policies, account):
    """Each action and resource that the logged calls needed and the policies do not allow."""
    calls = [call for call in account.calls() if call.action != "sts:GetCallerIdentity"]
    assert calls
    needs = {need for call in calls for need in _needs(call, account)}
    return {need for need in needs if not allows(policies, *need)}


def called_by_eksup(operations):
    """STS is left out, because no policy of eksup's decides who may sign in."""
    return {
        one.action for one in operations if one.program == "aws-sdk-rust" and one.service != "sts"
    }


def check_granted(operations, account):
    """Fails if eksup called an action that not even the policy for `EVERYTHING` names."""
    called = called_by_eksup(operations)
    if called and not _ever_granted:
        with tempfile.TemporaryDirectory() as root, closing(Eksup(account, Path(root))) as eksup:
            _ever_granted.update(
                actions(eksup.json("policy", "--adopt", config=EVERYTHING)["policies"])
            )
    refused = ", ".join(sorted(called - _ever_granted))
    assert not refused, f"no kind's permissions allow {refused}, or EVERYTHING lacks that kind"


def role_with(account, name, policies):
    """A role that has these as managed policies, and nothing else."""
    role = account.role(name, policy=[])
    for index, policy in enumerate(policies):
        made = account.iam.create_policy(
            PolicyName=f"{name}-{index}", PolicyDocument=json.dumps(policy)
        )
        account.iam.attach_role_policy(RoleName=name, PolicyArn=made["Policy"]["Arn"])
    return role
