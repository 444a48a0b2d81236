"""`forget`, under the printed policy. The tests share one cluster, and run in order."""

import json
import re
import subprocess

import pytest
import yaml

from foreign_steps import forget as steps
from support import Environment, dns, helm, load_balancers, rights
from support.foreign import Foreign
from support.throwaway import set_expiry

SPARE = {"type": "selfManaged", "desired": 0, "max": 1, "taints": {"spare": "NoSchedule"}}
WEB = {"image": "nginx", "host": "shop.example.com", "role": ["AmazonS3ReadOnlyAccess"]}
CONFIG = {
    "version": 1,
    "name": "shop",
    "region": "us-east-1",
    "network": {"zones": 2, "nat": "single"},
    "cluster": {"encryption": True, "logs": ["audit"]},
    "nodeGroups": {"main": {"instanceTypes": ["m5.large"], "desired": 1, "autoscale": True}},
    "dns": True,
    "apps": {"web": WEB | {"env": {"MODE": "old"}}},
    "charts": {"cache": {"chart": "charts/cache", "namespace": "cache"}},
}
PREVIEW = {
    "version": 1,
    "name": "pr-1",
    "region": "us-east-1",
    "host": "shop",
    "apps": {"web": {"image": "nginx"}},
}
LOCK_WRITES = ["ssm:*/lock/*"]
ADMIN = "arn:aws:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy"


class Shop(Environment):
    def run(self, *args, **options):
        return self.eksup.run(*args, "--yes", principal=self.deployer, **options)

    def refusal(self, *args, **options):
        self.account.clear_calls()
        said = self.run(*args, expect=1, **options).stderr
        assert self.account.writes() == []
        return said

    def snapshot(self):
        whole = Foreign(self.account, "eksup", self.name, "")
        whole.kubectl = self.kubectl
        return whole.snapshot()

    def serves(self):
        routes = load_balancers.routes(self.account, self.name)
        return ["healthy"] in [list(states) for states in routes.values()]


def admitted(account, role):
    entry = {"clusterName": "shop", "principalArn": role.arn}
    account.eks.create_access_entry(**entry)
    account.eks.associate_access_policy(**entry, policyArn=ADMIN, accessScope={"type": "cluster"})
    return role


@pytest.fixture(scope="module")
def shop(module_eksup, module_account):
    auditor, reader = module_account.role("auditor").arn, module_account.role("reader").arn
    access = {"auditors": [auditor], "awsAuth": {"roles": {"reader": {"principal": reader}}}}
    shop = Shop(module_eksup, CONFIG | {"access": access, "account": module_account.id})
    shop.zone = dns.zone(module_account)
    helm.write_chart(module_eksup, "cache", helm.workload("cache"))
    with_spare = shop.config | {"nodeGroups": CONFIG["nodeGroups"] | {"spare": SPARE}}
    policies = module_eksup.json("policy", config=PREVIEW | {"account": module_account.id})[
        "policies"
    ]
    policies += module_eksup.json("policy", config=with_spare)["policies"]
    shop.deployer = rights.role_with(module_account, "deployer", policies)
    shop.run("up", "--ttl", "4h")
    shop.kubectl = module_account.kubectl("shop").as_principal(shop.deployer)
    return shop


def test_what_cannot_be_forgotten_is_refused_before_any_write(shop):
    for address, why in [
        ("node-group/nothing", "has no resource"),
        ("cluster/main", "without an address"),
        ("internet-gateway/main", "forget vpc/main"),
    ]:
        assert why in shop.refusal("forget", address)
    shop.eksup.write("# mine\n", "mine.tf")
    assert "does not overwrite" in shop.refusal("forget", "--terraform", "mine.tf")
    unasked = shop.eksup.run("forget", principal=shop.deployer, expect=1)
    assert "needs confirmation" in unasked.stderr and shop.account.writes() == []

    network = shop.run("forget", "vpc/main", "--dry-run", "-o", "json").changes()
    kinds = "vpc subnet route-table internet-gateway nat-gateway elastic-ip"
    assert {address.split("/")[0] for address in network} == set(kinds.split())


def test_a_host_waits_for_its_previews(shop):
    preview = {"file": shop.eksup.write(PREVIEW, "preview.yaml")}
    shop.run("up", **preview)
    assert "previews on shop: pr-1" in shop.refusal("forget")
    shop.run("forget", **preview)
    assert "there is no environment" in shop.refusal("down", **preview)
    web = shop.kubectl.get("deployment", "web", "pr-1")
    assert web["status"]["readyReplicas"] == 1 and "eksup/env" not in web["metadata"]["labels"]
    assert "eksup did not make it" in shop.refusal("up", **preview)


def test_a_forgotten_group_keeps_its_parts_and_stops_down(shop):
    before = shop.snapshot()
    address = "auto-scaling-group/spare"
    options = {"ignore": LOCK_WRITES, "principal": shop.deployer}
    assert shop.eksup.kill_after_write(2, "forget", address, "--yes", **options)
    assert f"finish that with `eksup forget {address}`" in shop.refusal("plan")
    shop.run("forget", address)
    assert "is not this environment's" in shop.refusal("up")

    shop.run("up", config=shop.config)
    after = shop.snapshot()
    steps.only_marks_went(before, after)
    kinds = {kind for kind, _ in steps.marked(before) - steps.marked(after)}
    assert kinds >= {"autoScalingGroups", "launchTemplates", "roles", "accessEntries"}
    assert re.search("Auto Scaling group shop-spare.* runs on the cluster", shop.refusal("down"))


def test_the_whole_environment_is_forgotten_although_runs_are_killed(shop):
    account, eksup = shop.account, shop.eksup
    shop.run("kubeconfig")
    before, records = shop.snapshot(), dns.records(account, shop.zone)
    plan = shop.run("forget", "--dry-run", "-o", "json")
    assert {change["action"] for change in plan.changes().values()} == {"release"}
    assert "no longer expires" in plan.stdout

    command = ("forget", "--terraform", "imports.tf")
    for count in (1, 12):
        options = {"ignore": LOCK_WRITES, "principal": shop.deployer}
        assert eksup.kill_after_write(count, *command, "--yes", **options)
    set_expiry(account, "shop")
    for other in ("up", "down", "sleep"):
        assert "only partly forgotten" in shop.run(other, expect=1).stderr
    assert "partly forgotten" in eksup.run("gc", "--yes", "--region", "us-east-1").stdout
    assert shop.run(*command, "-o", "json").events()[-1]["success"]

    after = shop.snapshot()
    marker = {key for key in records if key[1] == "TXT"}
    assert len(marker) == 1
    assert dns.records(account, shop.zone).keys() == records.keys() - marker
    steps.only_marks_went(before, after)
    assert steps.marked(after) == set()
    assert not [
        key for key in dns.certificates(account)["shop.example.com"]["Tags"] if "eksup" in key
    ]
    scaled = [
        one for one in after["autoScalingGroups"].values() if "eksup:autoscale" in one["Tags"]
    ]
    assert len(scaled) == 1 and shop.serves()
    steps.is_unknown(eksup, account, principal=shop.deployer)
    assert "already exists" in shop.refusal("up")

    blocks = dict(
        re.findall(r'to = (\S+)\n  id = "(.*)"', (eksup.folder / "imports.tf").read_text())
    )
    assert blocks["aws_vpc.main"] == shop.cluster()["resourcesVpcConfig"]["vpcId"]
    assert (blocks["aws_eks_cluster.main"], blocks["aws_eks_addon.vpc_cni"]) == (
        "shop",
        "shop:vpc-cni",
    )
    assert f"{shop.zone.rpartition('/')[2]}_shop.example.com_A" in blocks.values()


def test_kubectl_and_helm_work_without_eksup(shop):
    eksup = shop.eksup
    shop.run("down", "--if-exists")
    (user,) = yaml.safe_load(eksup.kubeconfig.read_text())["users"]
    assert user["user"]["exec"]["command"] == "aws"
    env = eksup.environment(principal=shop.deployer)
    listed = subprocess.run(
        ["kubectl", "get", "deployments"], env=env, capture_output=True, text=True
    )
    assert "web" in listed.stdout, listed.stderr

    helm.helm(shop, "cache", "upgrade", "cache", eksup.folder / "charts/cache")
    assert helm.history(shop, "cache", "cache") == ["superseded", "deployed"]
    assert "eksup" not in json.dumps(
        [one["metadata"]["labels"] for one in shop.kubectl.list("secrets", "cache")]
    )


def test_an_environment_on_an_existing_cluster_is_forgotten_too(shop, new_eksup):
    account, eksup = shop.account, new_eksup(shop.account)
    app = {"image": "nginx", "host": "guest.example.org", "role": ["AmazonS3ReadOnlyAccess"]}
    config = {"version": 1, "name": "guest", "region": "us-east-1", "account": account.id}
    config |= {"cluster": {"existing": "shop"}, "apps": {"guest": app | {"namespace": "guest"}}}
    policies = eksup.json("policy", config=config)["policies"]
    guest = admitted(account, rights.role_with(account, "guest", policies))
    eksup.up(principal=guest)
    before = shop.snapshot()
    eksup.run("forget", "--yes", principal=guest)
    after = shop.snapshot()
    steps.only_marks_went(before, after)
    assert steps.marked(after) == set()
    steps.is_unknown(eksup, account, principal=guest)


def test_import_and_adopt_take_it_back(shop):
    eksup = shop.eksup
    options = {"principal": admitted(shop.account, shop.account.role("operator", ["*"]))}
    config = yaml.safe_load(eksup.run("import", "--cluster", "shop", **options).stdout)
    config |= {key: CONFIG[key] for key in ("apps", "charts", "dns")}
    assert "--adopt" in eksup.up(config, expect=1, **options).stderr
    planned = eksup.plan(None, "--adopt", **options)
    others = [address for address, one in planned.items() if one["action"] != "adopt"]
    assert others == ["certificate/shop.example.com"]
    pods = shop.snapshot()["Pod"].keys()
    eksup.up(None, "--adopt", **options)
    assert eksup.plan(**options) == {}
    assert shop.snapshot()["Pod"].keys() == pods and shop.serves()

    eksup.up(config | {"apps": {"web": WEB}}, **options)
    assert "MODE" not in json.dumps(shop.kubectl.get("deployment", "web")["spec"])
