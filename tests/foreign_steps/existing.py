"""`cluster.existing` on a cluster that another tool made, which must be as it was afterwards."""

import json
import subprocess

from support import dns, eventually, helm, load_balancers, merged, rights, tags_of
from support.foreign import NAMESPACE, differences
from support.secrets import app_variables, put_secret

ROLE = {"policies": ["AmazonS3ReadOnlyAccess"]}
WORKER = {"image": "nginx", "replicas": 1}


def use_as_existing(eksup, account, cluster):
    before = cluster.snapshot()
    steps = {
        "eksctl": _without_controller_or_roles,
        "terraform": _with_a_controller,
        "console": _with_pod_identity,
        "auto-mode": _with_auto_mode,
    }
    steps[cluster.maker](eksup, cluster, before)
    (eksup.folder / "eksup.yaml").unlink(missing_ok=True)
    left = {}

    def is_as_it_was():
        left.clear()
        left.update(differences(before, cluster.snapshot()))
        return not left

    try:
        eventually(is_as_it_was, timeout=60)
    finally:
        assert left == {}


def _file(cluster, name, **more):
    own = {"version": 1, "name": name, "region": cluster.account.region}
    return own | {"cluster": {"existing": cluster.name}, **more}


def _refusal(eksup, config, *flags, **options):
    eksup.account.clear_calls()
    said = eksup.up(config, *flags, expect=1, **options).stderr
    assert eksup.account.writes() == []
    return said


def _only_adds(cluster, before):
    changed = differences(before, cluster.snapshot())
    assert {key: how for key, how in changed.items() if how != "added"} == {}
    added = {kind for kind, _ in changed}
    assert not added & {"addons", "accessEntries", "oidcProviders", "CustomResourceDefinition"}


def _down_without_the_file(eksup, name, **options):
    (eksup.folder / "eksup.yaml").unlink(missing_ok=True)
    return eksup.down("--name", name, "--region", eksup.account.region, **options).stdout


def _without_controller_or_roles(eksup, cluster, before):
    """Capitals in its name, aws-auth alone, and charts and manifests in place of served apps."""
    account, kubectl = cluster.account, cluster.kubectl
    config = _file(cluster, "legacy-prod", apps={"worker": WORKER | {"nodeGroup": "ng-1"}})
    served = {"host": "web.example.com", "role": ROLE}
    said = _refusal(eksup, merged(config, {"apps": {"worker": served}}))
    assert "neither the AWS Load Balancer Controller nor Auto Mode" in said
    assert "neither an IAM OIDC provider nor the Pod Identity agent" in said
    labels = "--labels=app.kubernetes.io/name=worker"
    kubectl.run("run", "theirs", "--image=nginx", labels)
    assert "another's pod default/theirs" in _refusal(eksup, config)
    kubectl.delete("pod", "theirs")
    misspelt = config | {"cluster": {"existing": cluster.name.lower()}}
    assert "capitals count" in _refusal(eksup, misspelt)
    outsider = account.role("outsider")
    said = _refusal(eksup, config, principal=outsider)
    assert "aws-auth" in said and outsider.arn in said
    account.iam.delete_role_policy(RoleName="outsider", PolicyName="rights")
    account.iam.delete_role(RoleName="outsider")

    def settings(name, namespace):
        metadata = {"name": name, "namespace": namespace}
        return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"a": "b"}}

    helm.write_chart(eksup, "cache", helm.workload("cache"))
    objects = [settings("beside", NAMESPACE), settings("inside", "tools")]
    eksup.write("\n---\n".join(map(json.dumps, objects)), "objects.yaml")
    config |= {
        "charts": {"cache": {"chart": "charts/cache", "namespace": "cache"}},
        "manifests": ["objects.yaml"],
        "jobs": {"migrate": {"app": "worker", "before": ["worker"]}},
    }
    eksup.up(config)
    _only_adds(cluster, before)
    assert eksup.plan() == {}
    assert eksup.json("outputs")["outputs"]["clusterName"] == cluster.name
    assert eksup.json("status")["existingCluster"]["ready"]
    assert "does not stop or start" in eksup.run("sleep", "--yes", expect=1).stderr
    eksup.run("kubeconfig")
    listing = ["kubectl", "get", "deployment", "worker"]
    subprocess.run(listing, env=eksup.environment(), check=True, capture_output=True, timeout=60)

    kubectl.apply(settings("moved-in", "tools"))
    assert "configmap/tools/moved-in" in _down_without_the_file(eksup, "legacy-prod")
    assert kubectl.get("configmap", "moved-in", "tools")
    assert not kubectl.get("configmap", "inside", "tools")
    kubectl.delete("namespace", "tools")


def _with_a_controller(eksup, cluster, before):
    """Under the cluster's own name, which is also that of its owner's Ingress group."""
    account, kubectl, name = cluster.account, cluster.kubectl, cluster.name
    theirs = load_balancers.routes(account, cluster.ingress_group)
    zone = dns.zone(account, "existing.example")
    secret = put_secret(account, "existing/web", {"TOKEN": "t0ken"})
    web = WORKER | {
        "host": "web.existing.example",
        "namespace": "shop",
        "role": ROLE,
        "envFrom": [{"secretsManager": "existing/web"}],
    }
    config = _file(cluster, name, dns=True, tags={"Owner": "shop"}, apps={"web": web})
    config["previews"] = {"shareSecrets": True}
    policies = eksup.json("policy", config=config)["policies"]
    account.clear_calls()
    eksup.up()
    assert rights.missing(policies, account) == set()
    group = f"{name}-eksup"
    assert load_balancers.routes(account, group)[443, web["host"], "/*"] == ["healthy"]
    balancer = load_balancers.by_group(account)[group]
    assert tags_of(balancer).items() >= {"Owner": "shop", "Team": "platform"}.items()
    assert dns.aliases(account, zone) == {web["host"]: balancer["DNSName"].lower()}
    assert kubectl.get("ingress", "web", "shop")["spec"]["ingressClassName"] == "corp-alb"
    assert app_variables(kubectl, "web", "shop")["TOKEN"] == "t0ken"
    assert "role-arn" in str(kubectl.get("serviceaccount", "web", "shop")["metadata"])
    assert eksup.plan() == {} and eksup.json("status")["healthy"]

    eksup.up(None, "--name", "pr-1", "--on", name)
    assert (443, f"pr-1.{web['host']}", "/*") in load_balancers.routes(account, group)
    listed = {one["name"]: one for one in eksup.json("list")["environments"]}
    assert listed[name]["existingCluster"] == name and listed[name]["cost"]["hourly"] > 0
    assert load_balancers.routes(account, cluster.ingress_group) == theirs

    _down_without_the_file(eksup, name)
    assert dns.aliases(account, zone) == {}
    dns.change(account, zone, *(("DELETE", one) for one in dns.records(account, zone).values()))
    account.route53.delete_hosted_zone(Id=zone)
    account.secretsmanager.delete_secret(SecretId=secret, ForceDeleteWithoutRecovery=True)


def _with_pod_identity(eksup, cluster, before):
    """In the default VPC, with a release, and taken down by its file after the record is lost."""
    account, kubectl = cluster.account, cluster.kubectl
    config = _file(cluster, "shop", apps={"worker": WORKER | {"role": ROLE}})
    policies = eksup.json("policy", config=config)["policies"]
    account.clear_calls()
    eksup.up()
    assert rights.missing(policies, account) == set()
    _only_adds(cluster, before)
    (pod,) = kubectl.list("pods", "default")
    assert "AWS_CONTAINER_CREDENTIALS_FULL_URI" in str(pod["spec"]["containers"][0]["env"])
    eksup.run("deploy", "worker=httpd", "--yes")
    eksup.run("rollback", "--yes")
    assert eksup.plan() == {}

    owning = {key: value for key, value in config.items() if key != "cluster"}
    assert "eksup import --cluster" in _refusal(eksup, owning)
    assert "cannot change" in _refusal(eksup, config | {"cluster": {"existing": "other"}})
    for parameter in account.ssm.describe_parameters()["Parameters"]:
        account.ssm.delete_parameter(Name=parameter["Name"])
    (eksup.folder / "eksup.yaml").unlink()
    assert "were not looked for" in eksup.down("--name", "shop").stdout
    assert "nothing is left" in eksup.down(config=config).stdout


def _with_auto_mode(eksup, cluster, before):
    """Its subnets lose their tags for a while, as in a VPC that was not made for a cluster."""
    account, kubectl = cluster.account, cluster.kubectl
    role_tag = [{"Key": "kubernetes.io/role/elb", "Value": "1"}]
    public = [{"Name": "tag-key", "Values": [role_tag[0]["Key"]]}]
    subnets = [one["SubnetId"] for one in account.ec2.describe_subnets(Filters=public)["Subnets"]]
    account.ec2.delete_tags(Resources=subnets, Tags=role_tag)
    theirs = load_balancers.routes(account, cluster.ingress_group)
    web = WORKER | {"host": "web.example.com", "role": ROLE}
    config = _file(cluster, cluster.name, tags={"Owner": "shop"}, apps={"web": web})
    said = eksup.up(config, "--ttl", "1s")
    assert "cannot ask for readiness gates" in said.stdout + said.stderr
    assert load_balancers.routes(account, cluster.name) == {(80, web["host"], "/*"): ["healthy"]}
    parameters = kubectl.get("ingressclassparams", f"eksup-{cluster.name}")
    assert set(parameters["spec"]["subnets"]["ids"]) == set(subnets)
    assert eksup.plan() == {}
    eksup.up(None, "--name", "pr-1", "--on", cluster.name, "--ttl", "1s")
    assert len(load_balancers.routes(account, cluster.name)) == 2
    assert load_balancers.routes(account, cluster.ingress_group) == theirs

    (eksup.folder / "eksup.yaml").unlink()
    eventually(lambda: eksup.run("gc", "--dry-run").stdout.count("expired") >= 2)
    eksup.run("gc", "--yes")
    account.ec2.create_tags(Resources=subnets, Tags=role_tag)
