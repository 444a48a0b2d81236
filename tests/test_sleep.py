"""`sleep` and `wake`, under the printed policy. The tests share one cluster, and run in order."""

import pytest

from support import Environment, eventually, load_balancers, merged, nodes, rights
from support.manifests import database, manifest, volume_ids, volume_of
from support.throwaway import record

NEW_YEAR = {"cron": "0 7 1 1 *", "min": 1, "desired": 2}
CONFIG = {
    "version": 1,
    "name": "dev",
    "region": "us-east-1",
    "network": {"zones": 2, "nat": "single"},
    "addons": {"aws-ebs-csi-driver": {}},
    "nodeGroups": {
        "main": {"instanceTypes": ["m5.large"], "desired": 1, "schedules": {"work": NEW_YEAR}},
        "own": {
            "type": "selfManaged",
            "desired": 1,
            "max": 2,
            "taints": {"own": "NoSchedule"},
            "autoScaling": {"warmPool": {}},
        },
    },
    "fargateProfiles": {"side": None},
    "apps": {
        "web": {
            "image": "nginx",
            "host": "dev.example.com",
            "resources": {"requests": {"cpu": "50m"}},
            "autoscaling": {"min": 2, "max": 4},
        },
        "side": {"image": "nginx", "namespace": "side"},
    },
    "jobs": {"report": {"image": "busybox", "schedule": "0 3 1 1 *"}},
}
PREVIEW = {
    "version": 1,
    "name": "pr-1",
    "region": "us-east-1",
    "host": "dev",
    "apps": {"web": {"image": "nginx", "host": "pr-1.example.com"}},
}
LOCK_WRITES = ["ssm:*/lock/*"]
WITHOUT_FILE = ("--name", "dev", "--region", "us-east-1")


class Dev(Environment):
    def run(self, *args, **options):
        return self.eksup.run(*args, "--yes", principal=self.deployer, **options)

    def json(self, *args, **options):
        return self.run(*args, "-o", "json", **options).json()

    def kill_after_write(self, count, command):
        options = {"ignore": LOCK_WRITES, "principal": self.deployer}
        return self.eksup.kill_after_write(count, command, "--yes", **options)

    def state(self):
        """All that a sleep changes, and that waking must restore."""
        found = {}
        for key in CONFIG["nodeGroups"]:
            group = nodes.scaling_group(self, key)
            fields = ("MinSize", "DesiredCapacity", "MaxSize", "WarmPoolConfiguration")
            found[key] = {field: group.get(field) for field in (*fields, "SuspendedProcesses")}
        for item in self.kubectl.list("deployments,statefulsets,cronjobs"):
            spec, metadata = item["spec"], item["metadata"]
            key = f"{metadata['namespace']}/{metadata['name']}"
            found[key] = spec.get("replicas", spec.get("suspend"))
        return found

    def running_instances(self):
        alive = [{"Name": "instance-state-name", "Values": ["pending", "running", "stopped"]}]
        return self.account.ec2.describe_instances(Filters=alive)["Reservations"]

    def serves(self):
        routes = load_balancers.routes(self.account, self.name)
        return len(routes) == 2 and all("healthy" in states for states in routes.values())


@pytest.fixture(scope="module")
def dev(module_eksup, module_account):
    dev = Dev(module_eksup, CONFIG)
    # With Karpenter's share, since a test plays its part.
    asked = CONFIG | {"account": module_account.id, "karpenter": True}
    policies = module_eksup.json("policy", config=asked)["policies"]
    of_preview = module_eksup.json("policy", config=PREVIEW | {"account": module_account.id})
    dev.deployer = rights.role_with(module_account, "deployer", policies + of_preview["policies"])
    dev.empty = module_account.snapshot()
    dev.run("up", config=CONFIG)
    dev.kubectl = module_account.kubectl("dev").as_principal(dev.deployer)

    # The node moves to a zone that Auto Scaling would not choose first, and gets a volume there.
    scaling, (first,) = module_account.autoscaling, nodes.instances(dev, "main")
    name = nodes.scaling_group(dev, "main")["AutoScalingGroupName"]
    scaling.set_desired_capacity(AutoScalingGroupName=name, DesiredCapacity=2)
    eventually(lambda: len(nodes.ready_nodes(dev, "main")) == 2)
    scaling.terminate_instance_in_auto_scaling_group(
        InstanceId=first, ShouldDecrementDesiredCapacity=True
    )
    eventually(lambda: first not in str(dev.kubectl.list("nodes")))
    dev.kubectl.apply(database("db"))
    dev.volume = volume_of(dev.kubectl, "data-db-0")
    dev.kubectl.patch("deployment", "web", {"spec": {"replicas": 3}})
    dev.run("up")
    dev.preview = {"file": module_eksup.write(PREVIEW, "preview.yaml")}
    dev.run("up", **dev.preview)
    eventually(lambda: dev.kubectl.get("statefulset", "db")["status"].get("readyReplicas"))
    dev.awake = dev.state()
    return dev


def launch_as_karpenter(dev):
    marks = {
        "kubernetes.io/cluster/dev": "owned",
        "eks:eks-cluster-name": "dev",
        "karpenter.sh/nodepool": "default",
    }
    (model,) = nodes.instances(dev, "main").values()
    tags = [{"Key": key, "Value": value} for key, value in marks.items()]
    dev.account.ec2.run_instances(
        **{key: model[key] for key in ("ImageId", "InstanceType", "SubnetId")},
        MinCount=1,
        MaxCount=1,
        TagSpecifications=[{"ResourceType": "instance", "Tags": tags}],
    )


def test_what_must_not_sleep_is_refused_before_any_write(dev):
    dev.account.clear_calls()
    assert "protected" in dev.run("sleep", "--set", "protect=true", expect=1).stderr
    assert "only with it" in dev.run("sleep", expect=1, **dev.preview).stderr
    assert "no environment" in dev.eksup.run("wake", "--name", "absent", expect=1).stderr
    unconfirmed = dev.eksup.run("sleep", principal=dev.deployer, expect=1)
    assert "pass --yes" in unconfirmed.stderr and "spec.replicas" in unconfirmed.stdout
    assert "not asleep" in dev.run("wake").stdout
    assert dev.account.writes() == [] and dev.state() == dev.awake


def test_a_sleep_that_is_killed_again_and_again_stops_all_compute(dev):
    launch_as_karpenter(dev)
    (before,) = [one for one in dev.json("list")["environments"] if one["name"] == "dev"]
    dev.address = load_balancers.by_group(dev.account)["dev"]["DNSName"]
    assert dev.kill_after_write(1, "sleep").service == "ssm"
    assert record(dev.account, "dev")["formatVersion"] == 2 and dev.state() == dev.awake
    assert dev.json("status")["state"] == "falling-asleep"
    assert dev.kill_after_write(3, "sleep") and dev.kill_after_write(6, "sleep")

    done = dev.run("sleep", "-o", "json", *WITHOUT_FILE).events()[-1]
    assert dev.running_instances() == [] and done["stillRunning"] == []
    eventually(lambda: dev.kubectl.list("nodes") == [])
    assert dev.kubectl.get("cronjob", "report")["spec"]["suspend"]
    assert "ScheduledActions" in str(dev.state()["main"])
    assert done["saves"]["hourly"] > 0.2
    assert done["saves"]["hourly"] + done["cost"]["hourly"] == pytest.approx(
        before["cost"]["hourly"]
    )

    dev.account.clear_calls()
    again = dev.run("sleep").stdout
    assert "dev is asleep" in again and "control plane" in again and "NAT gateway" in again
    assert dev.account.writes() == []


def test_asleep_is_neither_drift_nor_broken(dev):
    for file in ({}, dev.preview):
        drift = dev.json("drift", **file)
        assert (drift["changes"], drift["unready"], drift["warnings"]) == ([], [], [])
        status = dev.json("status", **file)
        assert (status["state"], status["healthy"]) == ("asleep", True)
    assert {one["state"] for one in dev.json("list")["environments"]} == {"asleep"}
    doctor = dev.run("doctor").stdout
    assert "asleep" in doctor and "broken" not in doctor and "warning" not in doctor

    plan = dev.json("plan", "--set", "apps.side.replicas=2")
    changes = {change["address"]: change["fields"] for change in plan["changes"]}
    assert [address for address in changes if "/side/" not in address] == ["record/sleep"]
    assert changes["k8s/deployment/side/side"][0]["before"] == 1
    assert plan["cost"]["hourlyChange"] > 0.1


def test_what_needs_a_pod_is_told_to_wake_it_first(dev):
    dev.account.clear_calls()
    assert "eksup wake" in dev.run("deploy", "web=nginx:2", expect=1).stderr
    for command in (["up"], ["down"], ["deploy", "web=nginx:2"]):
        assert "eksup wake --name dev" in dev.run(*command, expect=1, **dev.preview).stderr
    assert dev.account.writes() == []


def test_a_wake_that_is_killed_restores_every_size_and_the_volumes_zone(dev):
    assert dev.kill_after_write(3, "wake")
    assert dev.json("status")["state"] == "waking"
    assert "dev is awake" in dev.run("wake").stdout
    assert dev.serves() and dev.state() == dev.awake
    assert dev.kubectl.get("statefulset", "db")["status"]["readyReplicas"] == 1
    assert volume_of(dev.kubectl, "data-db-0") == dev.volume
    assert load_balancers.by_group(dev.account)["dev"]["DNSName"] == dev.address
    assert "eksup-sleep" not in str(dev.kubectl.get("deployment", "coredns", "kube-system"))
    assert dev.json("drift")["changes"] == [] and "sleep" not in str(record(dev.account, "dev"))


def test_up_wakes_it_and_down_needs_no_waking(dev):
    pod = {"containers": [{"name": "main", "image": "nginx"}]}
    dev.kubectl.apply(manifest("v1", "Pod", "bare", "side", spec=pod))
    eventually(lambda: dev.kubectl.get("pod", "bare", "side")["spec"].get("nodeName"))
    assert "could not be stopped: the Fargate pod side/bare" in dev.run("sleep").stdout

    result = dev.run("up", config=merged(CONFIG, {"apps": {"side": {"replicas": 2}}}))
    assert "record/sleep" in result.stdout and "dev is ready" in result.stdout
    assert dev.serves() and dev.state() == dev.awake | {"side/side": 2}

    dev.run("sleep")
    (dev.eksup.folder / "eksup.yaml").unlink()
    dev.run("down", *WITHOUT_FILE)
    assert not volume_ids(dev.account) and dev.account.snapshot() == dev.empty
