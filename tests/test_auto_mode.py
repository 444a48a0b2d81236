"""EKS Auto Mode: one cluster in the order of its life, and one that it is turned on and off in."""

import pytest

from eksup_sandbox.inventory import show_managed_resources
from support import Environment, dns, eventually, example, load_balancers, merged, rights, tags_of
from support.throwaway import SMALL
from test_convergence import EVERY_FAULT

ALB = "alb.ingress.kubernetes.io/"
EXAMPLE = example("auto-mode")
BARE = {"version": 1, "name": "auto", "region": "us-east-1", "autoMode": True}
WEB = {"image": "nginx", "host": "web.example.com"}
WITHOUT_FILE = ("--name", "auto", "--region", "us-east-1")
CLAIM = """
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: Pod
metadata: {name: data}
spec:
  containers: [{name: data, image: nginx}]
  volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
"""


def instances(account):
    found = show_managed_resources(account.ec2).describe_instances()["Reservations"]
    every = [each for one in found for each in one["Instances"]]
    return [each for each in every if each["State"]["Name"] == "running"]


def refusals(eksup, config):
    plan = eksup.json("plan", config=config, expect=1)
    return "\n".join(f"{one['message']} {one['hint']}" for one in plan["blockers"])


def test_what_it_cannot_do_is_refused_before_any_call(eksup):
    def app(**annotations):
        return {"apps": {"web": WEB | {"annotations": annotations}}}

    pool = {"labels": {"karpenter.k8s.aws/instance-category": "c"}}
    for more, words in [
        (app(**{f"{ALB}auth-type": "oidc"}), "Auto Mode does not support this annotation"),
        (app(**{f"{ALB}waf-acl-id": "a"}), "use `wafv2-acl-arn`"),
        ({"karpenter": True}, "Auto Mode has Karpenter built in"),
        ({"addons": {"vpc-cni": {}}}, "runs only on node groups"),
        ({"autoMode": {"nodePools": {"system": {}}}}, "EKS keeps this name"),
        ({"autoMode": {"nodePools": {"a": pool}}}, "use `eks.amazonaws.com/instance-category`"),
        ({"autoMode": {"nodePools": {"a": {"nodeClass": "b"}}}}, "no such node class"),
        ({"autoMode": {"nodeClasses": {"a": {"spec": {"userData": "b"}}}}}, "AWS decides this"),
        ({"autoMode": {"ingressGroups": ["auto"]}}, "Auto Mode serves every group"),
    ]:
        assert words in eksup.run("validate", config=BARE | more, expect=1).stderr
    assert eksup.account.calls() == []


def test_the_first_plan_prices_the_fee_and_checks_manifests(eksup):
    cost = eksup.json("plan", config=BARE | {"apps": {"web": WEB}})["cost"]
    parts = {part["name"]: part["hourly"] for part in cost["parts"]}
    assert parts["Auto Mode fee for c6a.large"] == pytest.approx(0.12 * parts["c6a.large"], 0.02)
    assert not cost["complete"]

    metadata = {"name": "a", "annotations": {f"{ALB}group.name": "a"}}
    backend = {"service": {"name": "a", "port": {"number": 80}}}
    ingress = {"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": metadata}
    eksup.write(
        ingress | {"spec": {"ingressClassName": "alb", "defaultBackend": backend}}, "a.yaml"
    )
    assert f"annotation {ALB}group.name" in refusals(eksup, BARE | {"manifests": ["a.yaml"]})


def test_the_example_under_its_policy_and_every_fault(account, eksup):
    deployer = rights.role_with(account, "ci", eksup.json("policy", config=EXAMPLE)["policies"])
    before = account.snapshot()
    account.configure(seed=7, tokenLifetime=5)
    with account.faults(**EVERY_FAULT, autoModeLeaks=True):
        eksup.up(EXAMPLE, principal=deployer)
        assert eksup.plan(principal=deployer) == {}
        eksup.down(principal=deployer)
    assert account.snapshot() == before


@pytest.fixture(scope="module")
def env(module_eksup):
    env = Environment(module_eksup, BARE | {"network": SMALL["network"]})
    env.zone = dns.zone(env.account, "auto.example")
    env.before = env.account.snapshot()
    env.up = module_eksup.up(env.config)
    return env


def test_with_no_pod_it_has_no_node_and_is_well(env):
    assert instances(env.account) == []
    assert "zero" not in env.up.stdout + env.up.stderr
    assert env.eksup.json("status")["healthy"]
    assert {check["status"] for check in env.eksup.json("doctor")["checks"]} == {"ok"}


def test_a_job_a_domain_and_a_preview_serve(env, new_eksup):
    env.config |= {
        "dns": True,
        "apps": {"web": WEB | {"host": "web.auto.example"}},
        "jobs": {"migrate": {"app": "web", "command": ["true"], "before": ["web"]}},
    }
    assert "https://web.auto.example/" in env.eksup.up(env.config).stdout
    assert env.kubectl.get("job", "migrate")["status"]["succeeded"] == 1

    preview = new_eksup(env.account)
    own = {"version": 1, "name": "pr-1", "region": "us-east-1", "host": "auto", "dns": True}
    own["apps"] = {"web": WEB | {"host": "pr-1.auto.example"}}
    with_login = merged(own, {"apps": {"web": {"annotations": {f"{ALB}auth-type": "oidc"}}}})
    assert "Auto Mode does not support" in refusals(preview, with_login)
    preview.up(own)
    hosts = ["web.auto.example", "pr-1.auto.example"]
    address = load_balancers.by_group(env.account)["auto"]["DNSName"]
    assert dns.aliases(env.account, env.zone) == dict.fromkeys(hosts, address)
    routes = load_balancers.routes(env.account, "auto")
    assert [routes[443, host, "/*"] for host in hosts] == [["healthy"]] * 2
    assert env.eksup.plan() == preview.plan() == {}
    preview.down()


def test_sleep_ends_its_nodes_and_wake_brings_them_back(env):
    assert instances(env.account)
    env.eksup.run("sleep", "--yes")
    assert instances(env.account) == [] and env.eksup.run("drift", "-o", "json").changes() == {}
    env.eksup.run("wake")
    assert load_balancers.routes(env.account, "auto")[443, "web.auto.example", "/*"] == ["healthy"]


def test_drift_is_found_diagnosed_and_repaired(env):
    role = env.cluster()["roleArn"].rpartition("/")[2]
    policy = "arn:aws:iam::aws:policy/AmazonEKSComputePolicy"
    env.account.iam.detach_role_policy(RoleName=role, PolicyArn=policy)
    selector = {"spec": {"subnetSelectorTerms": [{"id": "subnet-0123456789abcdef0"}]}}
    env.kubectl.patch("nodeclass", "eksup-default", selector)
    env.kubectl.run("label", "namespace", "default", "eks.amazonaws.com/pod-readiness-gate-inject-")

    eventually(lambda: "NodeClass eksup-default starts no node" in doctor(env))
    assert "AmazonEKSComputePolicy" in doctor(env)
    assert not env.eksup.json("status")["healthy"]
    assert set(env.eksup.run("drift", "-o", "json", expect=2).changes()) >= {
        "role/cluster",
        "k8s/namespace/default",
        "k8s/nodeclass.eks.amazonaws.com/eksup-default",
    }
    env.eksup.up()
    env.eksup.run("doctor")


def doctor(env):
    return env.eksup.run("doctor", expect=1).stdout


def test_a_claim_gets_an_encrypted_volume(env):
    env.kubectl.apply(CLAIM)
    eventually(lambda: env.kubectl.get("pod", "data")["status"]["phase"] == "Running")
    volumes = show_managed_resources(env.account.ec2).describe_volumes()["Volumes"]
    (volume,) = [one for one in volumes if "CSIVolumeName" in tags_of(one)]
    assert (volume["Encrypted"], volume["VolumeType"]) == (True, "gp3")


def test_down_finds_what_is_hidden_when_the_cluster_is_gone(env):
    with env.account.faults(autoModeLeaks=True):
        env.account.eks.delete_cluster(name="auto")
        eventually(lambda: not env.account.eks.list_clusters()["clusters"])
        (env.eksup.folder / "eksup.yaml").unlink()
        said = env.eksup.down(*WITHOUT_FILE, "--delete-volumes").stdout
    for kind in ("auto-mode-instance-profile", "auto-mode-launch-template", "volume"):
        assert f"swept-{kind}/" in said
    assert env.account.snapshot() == env.before


def test_the_steps_that_a_refusal_gives_turn_it_on_and_off(account, eksup):
    def step(group=None, **config):
        """Applies the file, after which the app serves from its group's load balancer."""
        app = WEB | config.pop("web", {}) | ({"group": group} if group else {})
        eksup.up(base | config | {"apps": {"web": app}})
        routes = load_balancers.routes(account, group or "shop")
        assert routes == {(80, WEB["host"], "/*"): ["healthy"]}

    base = {"version": 1, "name": "shop", "network": SMALL["network"]}
    old = {"nodeGroups": {"main": {"desired": 1}}, "loadBalancerController": {"replicas": 1}}
    step(**old)
    refused = refusals(eksup, base | {"autoMode": True, "apps": {"web": WEB}})
    assert "1. keep it under `nodeGroups`" in refused and "cannot take it over" in refused

    step(**old, autoMode=True, web={"nodeGroup": "default"})
    hasty = WEB | {"nodeGroup": "default", "group": "new", "args": ["--new"]}
    both = base | old | {"autoMode": {"ingressGroups": ["new"]}, "apps": {"web": hasty}}
    assert "1. change only its pods" in refusals(eksup, both)
    step("new", **old, autoMode={"ingressGroups": ["new"]}, web={"nodeGroup": "default"})
    step("new", autoMode=True, web={"nodeGroup": "default"})
    assert account.eks.list_addons(clusterName="shop")["addons"] == []
    assert [tags_of(one)["eks:kubernetes-node-pool-name"] for one in instances(account)] == [
        "default"
    ]

    refused = refusals(eksup, base | old | {"apps": {"web": WEB}})
    assert "ends its nodes without a drain" in refused and "deletes the load balancer" in refused
    step("back", **old, autoMode=True, web={"nodeGroup": "default"})
    step("back", **old, autoMode={"nodePools": {}})
    step("back", **old)
    assert not Environment(eksup, base).cluster()["computeConfig"]["enabled"]
    assert eksup.plan() == {}
    eksup.down()
    assert account.snapshot() == {}
