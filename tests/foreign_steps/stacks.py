"""eksctl's stacks hold the cluster until the commands that the plan prints have been run."""

import json
import subprocess


def _make_stack(account, name, resources, **settings):
    template = {"Parameters": {"Purpose": {"Type": "String"}}, "Resources": resources}
    account.cloudformation.create_stack(
        StackName=name,
        TemplateBody=json.dumps(template),
        Parameters=[{"ParameterKey": "Purpose", "ParameterValue": "shop"}],
        Capabilities=["CAPABILITY_NAMED_IAM"],
        **settings,
    )


def _run_commands(eksup, findings):
    """The first line of each hint is prose."""
    hints = [one["hint"] for one in findings if "CloudFormation stack" in one["message"]]
    assert len(hints) == 2
    env = eksup.environment({"AWS_SDK_UA_APP_ID": "sandbox-observer"})
    for hint in hints:
        script = hint.partition("\n")[2]
        subprocess.run(
            ["bash", "-euo", "pipefail", "-c", script], cwd=eksup.folder, env=env, check=True
        )


def make_stacks_let_go(eksup, account, cluster):
    """The imported file is in place."""
    role = cluster.describe()["roleArn"].rpartition("/")[2]
    control_plane = {
        "ControlPlane": {"Type": "AWS::EKS::Cluster", "Properties": {"Name": cluster.name}},
        "ServiceRole": {"Type": "AWS::IAM::Role", "Properties": {"RoleName": role}},
    }
    group = {"ClusterName": cluster.name, "NodegroupName": cluster.node_groups[0]}
    nodes = {"ManagedNodeGroup": {"Type": "AWS::EKS::Nodegroup", "Properties": group}}
    prefix = f"eksctl-{cluster.name}"
    _make_stack(account, f"{prefix}-cluster", control_plane, EnableTerminationProtection=True)
    _make_stack(account, f"{prefix}-nodegroup-{cluster.node_groups[0]}", nodes)

    account.clear_calls()
    assert "deleting it would delete 2 of its 2" in eksup.up(None, "--adopt", expect=1).stderr
    with account.faults(deny=["cloudformation:*"]):
        assert "cloudformation:DescribeStack" in eksup.up(None, "--adopt", expect=1).stderr
    assert account.writes() == []

    _run_commands(eksup, eksup.json("plan", "--adopt", expect=1)["blockers"])
    _run_commands(eksup, eksup.json("plan", "--adopt")["warnings"])
    assert account.cloudformation.describe_stacks()["Stacks"] == []
