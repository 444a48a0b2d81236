"""`import --eksctl`. The rules for single keys are tested in eksup-config."""

CLUSTER_CONFIG = """\
apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
metadata:
  name: Shop_Prod
  region: us-east-1
  tags: {team: "${TEAM}"}
managedNodeGroups:
  - name: web
    desiredCapacity: ${NODES}
    instanceName: web
nodeGroups:
  - name: batch
    instanceType: c5.large
    maxSize: 4
    privateNetworking: true
    iam:
      withAddonPolicies: {cloudWatch: true}
"""
WITHOUT_CREDENTIALS = {"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}


def test_a_converted_file_plans_what_eksctl_would_have_made(eksup, account):
    done = eksup.run("import", "--eksctl", "-", stdin=CLUSTER_CONFIG, env=WITHOUT_CREDENTIALS)
    assert account.calls() == []
    key = "managedNodeGroups[0].instanceName"
    assert f"not carried over: {key}" in done.stderr and f"# - {key}" in done.stdout

    changes = eksup.plan(done.stdout, env={"TEAM": "shop", "NODES": "3"})
    made = {
        address: {field["path"]: field["after"] for field in change["fields"]}
        for address, change in changes.items()
    }

    def of_kind(kind):
        return [fields for address, fields in made.items() if address.startswith(f"{kind}/")]

    cluster, web = made["cluster/main"], made["node-group/web"]
    assert "name: Shop_Prod" in done.stdout and cluster["tags"]["team"] == "shop"
    assert made["vpc/main"]["cidr"] == "192.168.0.0/16" and len(of_kind("nat-gateway")) == 1
    public = {one["cidr"]: "mapPublicIpOnLaunch" in one for one in of_kind("subnet")}
    assert public == {f"192.168.{start}.0/19": start < 64 for start in (0, 32, 64, 96)}
    assert (web["instanceTypes"], web["min"], web["desired"], web["max"]) == (["m5.large"], 3, 3, 3)
    batch = made["auto-scaling-group/batch"]
    assert (batch["min"], batch["desired"], batch["max"]) == (2, 2, 4)
    for template in of_kind("launch-template"):
        assert [one["size"] for one in template["volumes"].values()] == [80]
        assert template["metadata"]["hopLimit"] == 2
    policies = {
        arn.rpartition("/")[2] for one in of_kind("role") for arn in one.get("policies", ())
    }
    assert policies >= {"AmazonSSMManagedInstanceCore", "CloudWatchAgentServerPolicy"}
    addons = {address for address in made if address.startswith("addon/")}
    assert addons == {
        f"addon/{one}" for one in ("vpc-cni", "kube-proxy", "coredns", "metrics-server")
    }
    assert not [address for address in made if "load-balancer" in address]


def test_flags_rename_it_and_a_failure_prints_no_file(eksup):
    file = eksup.write(CLUSTER_CONFIG, "cluster.yaml")
    found = eksup.json("import", "--eksctl", file, "--name", "trial", "--region", "eu-west-1")
    assert (
        "name: trial\nregion: eu-west-1\n" in found["config"] and "Shop_Prod" not in found["config"]
    )
    assert [note["key"] for note in found["leftOut"]][:2] == ["metadata.name", "metadata.region"]

    for text, why in [
        (CLUSTER_CONFIG.replace("  name:", "\tname:"), "tabs"),
        ("", "ClusterConfig"),
    ]:
        failed = eksup.run("import", "--eksctl", "-", stdin=text, expect=1)
        assert failed.stdout == "" and why in failed.stderr
