"""Day two on one shared environment: drift and its repair, edits to the file, and saved plans."""

import json
from functools import reduce

import pytest

import drift_cases
from support import Environment, example, merged, nodes, tags_of
from support.network import tcp
from support.tables import modules_of

EXTRAS = [getattr(module, "CONFIG", {}) for module in modules_of(drift_cases)]
# What follows from another change, or is a deletion in Kubernetes, has no author to name.
NOBODYS = {
    "a_nat_and_its_address_are_deleted": ("route/",),
    "a_route_table_is_deleted": ("route/", "subnet/"),
    "a_template_allows_imdsv1": ("node-group/",),
    "a_template_is_deleted": ("auto-scaling-group/",),
    "a_user_is_deleted_and_its_entry_is_left_bound_to_it": ("access-entry/",),
    "an_ingress_is_deleted": ("k8s/",),
    "the_webhook_certificate_is_deleted": ("k8s/",),
}


@pytest.fixture(scope="module")
def auditor(module_account):
    return module_account.role("auditor", path="/ci/")


@pytest.fixture(scope="module")
def shared(module_eksup, auditor):
    config = reduce(merged, [*EXTRAS, {"access": {"auditors": [auditor.arn]}}], example())
    env = Environment(module_eksup, config)
    env.account.configure(schedules=False)
    env.up = module_eksup.up(config)
    return env


@pytest.fixture
def env(shared, request):
    failures = request.session.testsfailed
    shared.eksup.write(shared.config)
    yield shared
    # So that one failure does not become many.
    if request.session.testsfailed > failures:
        shared.account.clear_faults()
        shared.eksup.up(shared.config, "--override-protection", expect=None)


def drift(env, expect=0, **options):
    env.account.clear_calls()
    result = env.eksup.run("drift", "-o", "json", expect=expect, **options)
    assert env.account.writes() == []
    return result


def digest(change):
    if change["action"] == "update":
        return sorted(field["path"] for field in change["fields"])
    return change["action"]


def test_the_tables_are_broad():
    assert len(drift_cases.HARMFUL) >= 25 and len(drift_cases.HARMLESS) >= 10


@pytest.mark.parametrize(
    ("case", "expected", "widens"),
    drift_cases.HARMFUL,
    ids=[case.__name__ for case, *_ in drift_cases.HARMFUL],
)
def test_harmful(env, case, expected, widens):
    steps = case(env)
    next(steps)
    result = drift(env, expect=2)
    changes = result.changes()
    assert {address: digest(change) for address, change in changes.items()} == {
        address: sorted(what) if isinstance(what, list) else what
        for address, what in expected.items()
    }
    fields = [field for change in changes.values() for field in change["fields"]]
    assert any(field["widensAccess"] for field in fields) == widens
    named = {one["address"] for one in result.json()["attribution"] if one["changedBy"]}
    assert named == {one for one in changes if not one.startswith(NOBODYS.get(case.__name__, ()))}
    env.eksup.up()
    next(steps, None)
    assert drift(env).changes() == {}


@pytest.mark.parametrize("case", drift_cases.HARMLESS, ids=lambda case: case.__name__)
def test_harmless(env, case):
    steps = case(env)
    next(steps)
    try:
        assert drift(env).changes() == {}
    finally:
        next(steps, None)


def test_an_auditor_sees_what_the_creator_sees(env, auditor):
    theirs, creators = drift(env, principal=auditor).json(), drift(env).json()
    uncompared = [remark["address"] for remark in theirs.pop("uncompared")]
    assert uncompared and all(address.startswith("k8s/secret/") for address in uncompared)
    assert creators.pop("uncompared") == [] and theirs == creators


def test_a_caller_without_access_is_told_the_line_to_add(env):
    stranger = env.account.role("stranger", path="/ci/")
    result = drift(env, expect=1, principal=stranger)
    assert (
        "access" in result.stderr and "auditors" in result.stderr and stranger.arn in result.stderr
    )
    assert result.changes() == {} and "k8s" in result.json()["unknown"][0]["kinds"]

    admins = [*env.config["access"].get("admins", []), stranger.arn]
    env.eksup.up(merged(env.config, {"access": {"admins": admins}}), principal=stranger)
    assert drift(env, principal=stranger).changes() == {}

    plan = env.eksup.run("plan", config=env.config).stdout
    assert plan.index("Take care") < plan.index("stranger") < plan.index("Cluster")
    env.eksup.up()
    drift(env, expect=1, principal=stranger)


def test_a_denied_read_is_unknown_and_never_fine(env):
    with env.account.faults(deny=["ec2:DescribeNatGateways"]):
        result = drift(env, expect=1)
        text = env.eksup.run("drift", expect=1)
        env.eksup.up(expect=1)
        assert env.account.writes() == []
    assert result.changes() == {} and "nat-gateway" in result.json()["unknown"][0]["kinds"]
    assert "No drift" not in text.stdout and "ec2:DescribeNatGateways" in text.stderr


def test_drift_reads_well_as_text_and_markdown(env):
    vpc = env.ec2("vpc/main")["VpcId"]
    env.account.ec2.create_tags(Resources=[vpc], Tags=[{"Key": "Env", "Value": "``` @team"}])
    assert 'tags.Env: expected "dev", found "``` @team"' in env.eksup.run("drift", expect=2).stdout
    markdown = env.eksup.run("drift", "-o", "markdown", expect=2).stdout
    fences = [line for line in markdown.splitlines() if line.startswith("```")]
    assert fences == ["```diff", "```", "```mermaid", "```"]
    assert markdown.index("tags.Env") < markdown.index("<details>"), "a short diff is not folded"
    assert "vpc (1) ~1" in markdown and "subnet" not in markdown
    env.eksup.up()


def test_it_says_who_changed_it_and_which_edit_accepts_that(env):
    ada, bob = env.account.role("ada"), env.account.role("bob")
    group = {"nodegroupName": nodes.managed_group(env)["nodegroupName"]}
    for who, edit in [
        (ada, {"scalingConfig": {"maxSize": 9}}),
        (bob, {"labels": {"addOrUpdateLabels": {"tier": "db"}}}),
    ]:
        env.finish(who.eks.update_nodegroup_config(clusterName=env.name, **group, **edit), **group)
    env.kubectl.run("set", "image", "deployment/search-api", "search-api=httpd")
    primary = env.cluster()["resourcesVpcConfig"]["clusterSecurityGroupId"]
    bob.ec2.authorize_security_group_ingress(GroupId=primary, **tcp(22, "0.0.0.0/0"))
    for port in range(1000, 1060):
        env.account.ssm.put_parameter(Name="/noise", Value=str(port), Type="String", Overwrite=True)

    found = {one["address"]: one for one in drift(env, expect=2).json()["attribution"]}
    lookups = [call for call in env.account.calls() if call.service == "cloudtrail"]
    assert 2 < len(lookups) <= 10
    assert all(call.time - lookups[place].time >= 1 for place, call in enumerate(lookups[2:]))
    authors = {
        tuple(one["fields"]): (one["who"].split("/")[1], one["call"], one["tool"])
        for address in ("node-group/main", "primary-security-group/tcp/22/0.0.0.0/0")
        for one in found[address]["changedBy"]
    }
    assert authors == {
        ("max",): ("ada", "eks:UpdateNodegroupConfig", "boto3"),
        ("labels.tier",): ("bob", "eks:UpdateNodegroupConfig", "boto3"),
        (): ("bob", "ec2:AuthorizeSecurityGroupIngress", "boto3"),
    }
    (author,) = found["k8s/deployment/default/search-api"]["changedBy"]
    assert (author["who"], author["tool"]) == (None, "kubectl-set") and author["when"]

    with env.account.faults(deny=["cloudtrail:*"]):
        text = env.eksup.run("drift", expect=2).stdout
    assert "who: unknown: this caller may not call cloudtrail:LookupEvents" in text
    assert "to accept it: set nodeGroups.main.max to 9 in the file" in text
    env.account.configure(trailDelay=3600)
    assert "CloudTrail has no call that names it" in env.eksup.run("drift", expect=2).stdout
    env.account.configure(trailDelay=0)

    edits = [edit for one in found.values() for edit in one["accept"]]
    sets = [f"--set={one['key']}={json.dumps(one['value']).strip(chr(34))}" for one in edits]
    env.account.clear_calls()
    assert env.eksup.json("drift", *sets)["attribution"] == []
    assert not [call for call in env.account.calls() if call.service == "cloudtrail"]
    bob.ec2.revoke_security_group_ingress(GroupId=primary, **tcp(22, "0.0.0.0/0"))
    env.account.ssm.delete_parameter(Name="/noise")
    env.eksup.up()


def test_a_rule_that_was_added_by_hand_is_called_added(env):
    group = env.ec2("security-group/nodes")["GroupId"]
    rule = {"IpProtocol": "tcp", "FromPort": 23, "ToPort": 23, "CidrIp": "0.0.0.0/0"}
    env.account.ec2.authorize_security_group_ingress(GroupId=group, **rule)
    shown = env.eksup.run("drift", expect=2).stdout
    assert "ingress.tcp 23 from 0.0.0.0/0: added  (widens access)" in shown
    assert "ingress.tcp 23 from 0.0.0.0/0: removed" in env.eksup.up().stdout


def test_a_tag_dropped_from_the_file_goes_and_a_strangers_stays(env):
    vpc = env.ec2("vpc/main")["VpcId"]
    env.account.ec2.create_tags(Resources=[vpc], Tags=[{"Key": "Theirs", "Value": "1"}])
    fewer = env.config | {"tags": {"Env": "dev"}}
    assert digest(env.eksup.plan(fewer)["vpc/main"]) == ["tags.Application"]
    env.eksup.up()
    tags = tags_of(env.ec2("vpc/main"))
    assert "Application" not in tags and tags["Theirs"] == "1"
    assert "Application" not in env.cluster()["tags"]
    assert drift(env).changes() == {}
    env.eksup.up(env.config)


def test_what_would_replace_the_vpc_or_the_cluster_is_refused(env):
    env.account.clear_calls()
    for change, field in [
        ({"network": {"cidr": "10.0.0.0/17"}}, "vpc/main: cidr"),
        ({"cluster": {"serviceCidr": "172.25.0.0/16"}}, "cluster/main: serviceCidr"),
    ]:
        assert field in env.eksup.up(merged(env.config, change), expect=1).stderr
    assert env.account.writes() == []


def test_a_saved_plan_applies_only_while_it_holds(env):
    scaled = merged(env.config, {"apps": {"search-api": {"env": {"MODE": "fast"}}}})
    env.eksup.run("plan", "--out", "plan.json", config=scaled)
    assert json.loads((env.eksup.folder / "plan.json").read_text())["formatVersion"] == 1

    env.account.clear_calls()
    edited = env.eksup.run("up", "--plan", "plan.json", config=env.config, expect=1)
    assert "config has changed" in edited.stderr
    vpc = env.ec2("vpc/main")["VpcId"]
    env.account.ec2.create_tags(Resources=[vpc], Tags=[{"Key": "Env", "Value": "prod"}])
    moved = env.eksup.run("up", "--plan", "plan.json", config=scaled, expect=1)
    assert "has changed since the plan was saved: vpc/main" in moved.stderr
    assert env.account.writes() == []

    env.account.ec2.create_tags(Resources=[vpc], Tags=[{"Key": "Env", "Value": "dev"}])
    env.eksup.run("up", "--plan", "plan.json")
    (container,) = env.kubectl.get("deployment", "search-api")["spec"]["template"]["spec"][
        "containers"
    ]
    assert {"name": "MODE", "value": "fast"} in container["env"]
    assert "has changed" in env.eksup.run("up", "--plan", "plan.json", expect=1).stderr
    env.eksup.up(env.config)


def test_protection_stops_down_and_a_truncated_file(env):
    protected = env.config | {"protect": True}
    env.eksup.up(protected)
    env.account.clear_calls()
    assert "is protected" in env.eksup.down(expect=1).stderr
    truncated = {key: value for key, value in protected.items() if key != "apps"}
    assert "--override-protection" in env.eksup.up(truncated, expect=1).stderr
    assert "lifts its protection" in env.eksup.up(env.config, expect=1).stderr
    (env.eksup.folder / "eksup.yaml").unlink()
    assert "is protected" in env.eksup.down("--name", env.name, expect=1).stderr
    assert env.account.writes() == []
    env.eksup.up(env.config, "--override-protection")
    assert env.eksup.plan(None, "--destroy")["vpc/main"]["action"] == "delete"
