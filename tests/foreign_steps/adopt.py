"""Importing a cluster, adopting it, and what must work from then on."""

import yaml

from support import merged, rights
from support.foreign import differences

_READS = ["autoscaling:Describe*", "ec2:Describe*", "eks:Describe*", "eks:List*"]
_READS += ["iam:Get*", "logs:Describe*", "logs:List*"]
_TAGGING = {"eks:TagResource", "logs:TagResource"}
_RECORD = {"ssm:PutParameter", "ssm:DeleteParameter"}


def import_cluster(eksup, name, *args):
    """Saves the file as eksup.yaml. Returns it as a dict, and what was said about it."""
    eksup.account.clear_calls()
    result = eksup.run("import", "--cluster", name, *args)
    assert eksup.account.writes() == []
    eksup.write(result.stdout)
    comments = " ".join(result.stdout.replace("#", "").split())
    for line in result.stderr.splitlines():
        if line.startswith("not carried over: "):
            assert " ".join(line.split()[3:]) in comments
    assert "eksup plan --adopt" in result.stderr
    return yaml.safe_load(result.stdout), result.stderr


def a_reader_can_import_and_a_denial_is_named(eksup, cluster):
    """The reader has no way into Kubernetes."""
    reader = eksup.account.role("reader", _READS)
    result = eksup.run("import", "--cluster", cluster.name, principal=reader)
    assert "what runs in the cluster: it could not be read" in result.stderr
    with eksup.account.faults(deny=["eks:ListAddons"]):
        result = eksup.run("import", "--cluster", cluster.name, expect=1)
    assert "eks:ListAddons" in result.stderr and result.stdout == ""
    assert "no cluster absent" in eksup.run("import", "--cluster", "absent", expect=1).stderr


def refusal(eksup, config, *args):
    eksup.account.clear_calls()
    result = eksup.up(config, *args, expect=1)
    assert eksup.account.writes() == []
    return result.stderr


def assert_only_marked(before, after):
    """Besides the record, all that differs is tags, labels and annotations of eksup's."""

    def unmarked(marks):
        pairs = (marks or {}).items()
        return {key: value for key, value in pairs if "eksup" not in (key[:5], value)}

    for (kind, name), change in differences(before, after).items():
        # An instance profile repeats its role, with the role's tags.
        if kind == "instanceProfiles" and isinstance(change, dict) and "Roles" in change:
            old, new = change.pop("Roles")
            assert [role["RoleId"] for role in old] == [role["RoleId"] for role in new]
        if not name.startswith("/eksup/"):
            assert isinstance(change, dict), (kind, name, change)
            for field, (old, new) in change.items():
                assert field in ("tags", "Tags", "labels", "annotations"), (kind, name, change)
                assert unmarked(old) == unmarked(new), (kind, name, change)


def adopt(eksup, cluster, config, expected, kills=()):
    """`kills` are the writes after which a run is killed first."""
    account = eksup.account
    assert "--adopt" in refusal(eksup, config)
    before, planned = cluster.snapshot(), eksup.plan(config, "--adopt")
    shown = {address: (one["action"], one["fields"]) for address, one in planned.items()}
    assert shown == {address: ("adopt", []) for address in expected}
    policies = eksup.json("policy", "--adopt")["policies"]
    account.clear_calls()
    for count in kills:
        assert eksup.kill_after_write(count, "up", "--yes", "--adopt", ignore=["ssm:*lock*"])
        eksup.run("unlock", "--yes")
    eksup.up(None, "--adopt")
    assert {call.action for call in account.writes()} <= _TAGGING | _RECORD
    assert rights.missing(policies, account) == set()
    assert_only_marked(before, cluster.snapshot())
    is_settled(eksup)


def is_settled(eksup):
    eksup.run("drift")
    eksup.account.clear_calls()
    eksup.up()
    assert eksup.account.writes() == []


def is_found_by_its_name(eksup, cluster, config):
    """Also without the record, and by the kubeconfig's own call of `token`."""
    account, name = eksup.account, config["name"]
    (listed,) = eksup.json("list")["environments"]
    assert (listed["name"], listed["protect"]) == (name, True)
    assert listed["clusterVersion"] == config["cluster"]["version"]
    account.ssm.delete_parameter(Name=f"/eksup/{name}/record")
    eksup.run("kubeconfig", "--name", name)
    kubeconfig = yaml.safe_load(eksup.kubeconfig.read_text())
    for args in (kubeconfig["users"][0]["user"]["exec"]["args"], ["token"]):
        token = eksup.run(*args).json()["status"]["token"]
        cluster.kubectl.run("get", "nodes", "--token", token)
    unnamed = merged(config, {"cluster": {"name": None}})
    assert "cluster.name cannot change" in refusal(eksup, unnamed)
    eksup.up(config, "--override-protection")


def groups(cluster):
    eks, named = cluster.account.eks, {"clusterName": cluster.name}
    return {
        name: eks.describe_nodegroup(**named, nodegroupName=name)["nodegroup"]
        for name in eks.list_nodegroups(**named)["nodegroups"]
    }


def upgrade(eksup, cluster, config):
    config = merged(config, {"cluster": {"version": "1.36"}})
    result = eksup.up(config)
    assert cluster.describe()["version"] == "1.36"
    for name, group in groups(cluster).items():
        held = config.get("nodeGroups", {}).get(name, {}).get("version")
        assert group["version"] == (held or "1.36")
    eksup.run("drift")
    return config, result.stdout + result.stderr
