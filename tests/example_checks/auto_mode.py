"""Auto Mode runs the nodes and the load balancer, and eksup none of their parts."""

from example_checks import checks
from support import load_balancers, tags_of

POOL = "karpenter.sh/nodepool"


@checks("auto-mode")
def it_serves_with_no_group_controller_or_add_on(env):
    eks, cluster = env.account.eks, {"clusterName": env.name}
    assert env.cluster()["computeConfig"]["enabled"]
    assert (
        eks.list_nodegroups(**cluster)["nodegroups"] == eks.list_addons(**cluster)["addons"] == []
    )
    assert env.kubectl.list("deployments", "kube-system") == []
    routes = load_balancers.routes(env.account, env.name)
    assert routes == {(80, "shop.example.com", "/*"): ["healthy", "healthy"]}
    assert tags_of(load_balancers.by_group(env.account)[env.name])["Team"] == "shop"


@checks("auto-mode")
def each_app_runs_in_its_pool_and_has_its_role(env):
    nodes = {
        one["metadata"]["name"]: one["metadata"]["labels"] for one in env.kubectl.list("nodes")
    }
    pods = {one["metadata"]["name"][:3]: one["spec"] for one in env.kubectl.list("pods", "default")}
    web, worker = (nodes[pods[name]["nodeName"]] for name in ("web", "wor"))
    assert (web[POOL], worker[POOL], worker["kubernetes.io/arch"]) == ("default", "batch", "arm64")
    labels = env.kubectl.get("namespace", "default")["metadata"]["labels"]
    assert labels["eks.amazonaws.com/pod-readiness-gate-inject"] == "enabled"
    (identity,) = env.account.eks.list_pod_identity_associations(clusterName=env.name)[
        "associations"
    ]
    assert identity["serviceAccount"] == pods["web"]["serviceAccountName"]
