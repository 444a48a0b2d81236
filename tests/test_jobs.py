"""Migrations, releases and rollbacks of one service, in the order of its life."""

import json

import pytest

from support import Environment, eventually, merged, rights
from support.images import push_image
from support.secrets import put_secret
from support.throwaway import SMALL, set_expiry

SHOP = SMALL | {
    "name": "shop",
    "protect": True,
    "nodeGroups": {"batch": {"desired": 1, "taints": {"batch": "NoSchedule"}}}
    | SMALL["nodeGroups"],
    "cluster": SMALL["cluster"] | {"oidcAudiences": ["example"]},
    "apps": {
        "api": {
            "image": "shop:v1",
            "port": 8080,
            "namespace": "shop",
            "role": ["AmazonS3ReadOnlyAccess"],
            "env": {"PASSWORD": "${PASSWORD}", "URL": {"secretsManager": "shop/db", "key": "url"}},
            "envFrom": [{"secretsManager": "shop/db"}],
        },
        "worker": {"app": "api", "command": ["bin/work"], "nodeGroup": "batch"},
    },
    "jobs": {
        "migrate": {"app": "api", "command": ["bin/migrate"], "before": ["api", "worker"]},
        "nightly": {"app": "api", "command": ["bin/report"], "schedule": "0 3 1 1 *"},
        "export": {
            "image": "export",
            "schedule": "0 3 1 1 *",
            "env": {"ALL": {"secretsManager": "shop/db"}},
        },
    },
}
VARIABLES = {"PASSWORD": "hunter2-hunter2"}
RUN = "job/shop/migrate"


class Shop(Environment):
    def run(self, *args, tag=None, **options):
        """`tag` becomes the image's in the file, for later runs too."""
        if tag:
            self.config = merged(self.config, {"apps": {"api": {"image": f"shop:{tag}"}}})
        return self.eksup.run(*args, "--yes", config=self.config, env=VARIABLES, **options)

    def changes(self, **options):
        return self.run("plan", "-o", "json", **options).changes()

    def tags(self):
        """Of both apps and of the schedule."""
        specs = [one["spec"] for one in self.kubectl.list("deployments", "shop")]
        specs.append(self.kubectl.get("cronjob", "nightly", "shop")["spec"]["jobTemplate"]["spec"])
        return {one["template"]["spec"]["containers"][0]["image"].split(":")[1] for one in specs}

    def job(self):
        job = self.kubectl.get("job", "migrate", "shop")
        return job and job["metadata"]["uid"]

    def releases(self):
        found = self.run("status", "-o", "json").json()["releases"]
        return [f"{one['image'].split(':')[1]} {one['state']}" for one in found]


@pytest.fixture(scope="module")
def shop(module_eksup):
    shop = Shop(module_eksup, SHOP)
    put_secret(shop.account, "shop/db", {"url": "postgres://db"})
    printed = shop.run("policy", "--deploy", "-o", "json").json()
    shop.deployer = rights.role_with(shop.account, "deployer", printed["policies"])
    access = printed["clusterAccess"]
    policy = {"name": access["policy"], "namespaces": access["namespaces"]}
    entry = {"principal": shop.deployer.arn, "policies": [policy]}
    shop.config = SHOP | {"access": {"entries": {"deployer": entry}}}
    shop.up = shop.run("up")
    return shop


def test_the_first_up_runs_the_job_and_no_later_one_does(shop):
    assert "the job migrate runs first" in shop.up.stdout
    log = shop.up.stderr
    assert log.index(f"created {RUN}") < log.index("creating k8s/deployment/shop/api")
    (pod,) = shop.kubectl.list("pods", "shop", "app.kubernetes.io/name=worker")
    node = shop.kubectl.get("node", pod["spec"]["nodeName"])
    assert node["metadata"]["labels"]["eks.amazonaws.com/nodegroup"] == "batch"
    variables = {one["name"] for one in pod["spec"]["containers"][0]["env"]}
    assert {"PASSWORD", "AWS_CONTAINER_CREDENTIALS_FULL_URI"} <= variables
    job = shop.kubectl.get("job", "migrate", "shop")["spec"]["template"]["spec"]["containers"][0]
    assert (
        job["envFrom"] == pod["spec"]["containers"][0]["envFrom"] and "valueFrom" in job["env"][1]
    )
    assert len(shop.kubectl.list("secrets", "default")) == 1

    assert shop.changes() == {}
    status = shop.run("status").stdout
    assert "healthy" in status and "(succeeded)" in status and "at 0 3 1 1 *" in status
    shop.kubectl.delete("job", "migrate", "shop")
    shop.run("drift")


def test_a_failed_job_leaves_the_apps_and_is_tried_again(shop):
    failed = shop.run("up", "-vv", tag="jobfails", expect=1)
    assert "exited with code 1" in failed.stderr and "PASSWORD=(sensitive)" in failed.stderr
    assert VARIABLES["PASSWORD"] not in failed.stdout + failed.stderr
    assert shop.tags() == {"v1"}
    first = shop.job()
    assert "job shop/migrate failed" in shop.run("doctor").stdout
    shop.run("up", expect=1)
    assert shop.job() != first
    assert shop.changes(tag="v1") == {}


def test_a_killed_up_waits_for_its_job(shop):
    def pods():
        found = shop.kubectl.list("pods", "shop", "eksup/job-run")
        return [one["metadata"]["name"] for one in found if one["status"]["phase"] == "Running"]

    shop.changes(tag="jobwaits")
    killed = shop.eksup.start("up", "--yes", env=VARIABLES)
    eventually(pods)
    killed.kill()
    first, second = shop.job(), shop.eksup.start("up", "--yes", "-v", env=VARIABLES)
    second.wait_for_output(f"waiting on {RUN}")
    assert shop.tags() == {"v1"}
    shop.kubectl.run("annotate", "pod", *pods(), "-n", "shop", "sandbox/end=now")
    second.wait()
    assert (shop.job(), shop.tags()) == (first, {"jobwaits"})
    shop.run("up", tag="v1")


def test_a_deploy_changes_only_images_under_its_own_policy(shop):
    pending = {"apps": {"api": {"replicas": 3}}, "jobs": {"migrate": {"command": ["false"]}}}
    before = shop.job()
    shop.account.clear_calls()
    options = {"config": merged(shop.config, pending), "principal": shop.deployer, "env": VARIABLES}
    assert "pass --yes" in shop.eksup.run("deploy", "api=shop:v2", expect=1, **options).stderr
    assert shop.account.writes() == []
    events = shop.eksup.run("deploy", "api=shop:v2", "--yes", "-o", "json", **options).events()
    assert events[-1]["images"] == {"api": "shop:v2"}
    assert shop.tags() == {"v2"} and shop.job() != before
    assert shop.kubectl.get("deployment", "api", "shop")["spec"]["replicas"] == 1
    assert {call.service for call in shop.account.calls()} == {"sts", "ssm", "eks"}

    assert "stands in for the file's shop:v1" in shop.run("drift").stdout
    shop.account.clear_calls()
    assert "No changes" in shop.run("deploy", "api=shop:v2").stdout
    assert "runs the image of api" in shop.run("deploy", "worker=shop:v3", expect=1).stderr
    assert "has no app web" in shop.run("deploy", "web=shop:v3", expect=1).stderr
    absent = push_image(shop.account, "shop:v1").replace(":v1", ":v3")
    assert "has no tag v3" in shop.run("deploy", f"api={absent}", expect=1).stderr
    added = merged(shop.config, {"jobs": {"seed": {"app": "api", "before": ["worker"]}}})
    refused = shop.eksup.run(
        "deploy", "api=shop:v3", "--yes", config=added, env=VARIABLES, expect=1
    )
    assert "the job seed before worker" in refused.stderr
    piped = {"file": "-", "stdin": json.dumps(added), "env": VARIABLES}
    refused = shop.eksup.run("deploy", "api=shop:v3", "--yes", **piped, expect=1)
    assert "the job seed before worker" in refused.stderr
    unloadable = merged(added, {"jobs": {"seed": {"env": {"TOKEN": "${NOT_SET}"}}}})
    refused = shop.eksup.run("deploy", "api=shop:v3", "--yes", config=unloadable, expect=1)
    assert "the job seed before worker" in refused.stderr
    assert shop.account.writes() == []


def test_a_release_that_fails_changes_nothing_or_is_undone(shop):
    for tag, words in [
        ("jobfails", "no app was changed"),
        ("missing", "could not start, and was removed"),
        ("appfails", "api runs shop:v2 again"),
    ]:
        assert words in shop.run("deploy", f"api=shop:{tag}", expect=1).stderr
        assert shop.tags() == {"v2"}
    assert shop.changes() == {}
    assert shop.releases() == ["appfails failed", "v2 current", "v1 superseded"]


def kill_once_recorded(shop, *args, writes):
    assert shop.eksup.kill_after_write(writes, *args, "--yes", ignore=["ssm:*lock*"])


def test_up_finishes_a_killed_deploy_and_a_killed_rollback_without_a_job(shop):
    kill_once_recorded(shop, "deploy", "api=shop:v3", writes=2)
    job = shop.job()
    assert shop.tags() == {"v2"} and shop.releases()[0] == "v3 unfinished"
    shop.run("up")
    assert (shop.tags(), shop.job()) == ({"v3"}, job)

    kill_once_recorded(shop, "rollback", writes=1)
    shop.run("up")
    assert (shop.tags(), shop.job()) == ({"v2"}, job)


def test_rollback_reaches_the_files_image_and_a_new_one_ends_a_release(shop):
    job = shop.job()
    shop.run("rollback", "api", principal=shop.deployer)
    assert (shop.tags(), shop.job(), shop.changes()) == ({"v1"}, job, {})
    assert "no earlier release" in shop.run("rollback", expect=1).stderr

    (shop.eksup.folder / "eksup.yaml").unlink()
    shop.eksup.run("deploy", "api=shop:v4", "--name", "shop", "--yes")
    assert "takes the place of the release shop:v4" in shop.run("up", tag="v5").stdout
    assert shop.tags() == {"v5"} and shop.releases()[:2] == ["v5 current", "v4 superseded"]


def test_a_preview_has_its_own_role_and_runs_on_its_hosts_group(shop, new_eksup):
    api = {"image": "shop:v1", "role": ["AmazonS3ReadOnlyAccess"], "nodeGroup": "batch"}
    config = {"version": 1, "name": "pr-1", "host": "shop", "apps": {"api": api}}
    config["apps"]["db"] = {"image": "postgres", "port": 5432}
    config["jobs"] = {"migrate": {"app": "api", "before": ["api"]}}
    preview = new_eksup(shop.account)
    policies = preview.json("policy", "--name-prefix", "pr-", config=config)["policies"]

    def roles():
        return shop.account.iam.list_roles(PathPrefix="/eksup/us-east-1/pr-")["Roles"]

    shop.account.clear_calls()
    assert "no node" in preview.up(None, "--set", "apps.api.nodeGroup=gpu", expect=1).stderr
    log = preview.up().stderr
    assert log.index("created k8s/deployment/pr-1/db") < log.index("creating job/pr-1/migrate")
    (role,) = roles()
    (pod,) = shop.kubectl.list("pods", "pr-1", "app.kubernetes.io/name=api")
    assert {"name": "AWS_ROLE_ARN", "value": role["Arn"]} in pod["spec"]["containers"][0]["env"]
    assert pod["spec"]["tolerations"][0]["key"] == "batch"
    preview.run("deploy", "api=shop:v2", "--yes")
    assert preview.plan() == {}
    set_expiry(shop.account, "pr-1")
    preview.run("gc", "--yes")
    assert roles() == [] and rights.missing(policies, shop.account) == set()
    preview.up(None, "--name", "pr-2")


def test_without_nodes_no_app_gets_ahead_of_its_job(shop):
    asleep = {"min": 0, "desired": 0}
    edits = {"protect": False, "nodeGroups": {"main": asleep, "batch": asleep}}
    shop.config, job = merged(shop.config, edits), shop.job()
    assert "cannot run while" in shop.run("up", "--override-protection", tag="v6").stdout
    assert (shop.tags(), shop.job(), shop.changes()) == ({"v5"}, job, {})


def test_down_leaves_nothing_not_even_a_previews_role(shop):
    shop.run("down")
    left = shop.account.snapshot()
    assert "clusters" not in left and len(left["roles"]) == 1, "only the deployer's role stays"
