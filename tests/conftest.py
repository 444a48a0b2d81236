"""Fixtures. Each test, or each module that shares a cluster, has an AWS account to itself."""

import os
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

from support import Account, Eksup  # noqa: E402

_LOG_POSITION = pytest.StashKey[int]()
_LONGEST = """
    foreign_clusters convergence examples drift releases dns serving jobs forget deletions rolls
    auto_mode release_recovery locking lag node_groups proof leftovers doctor node_changes
    occupants switches existing_vpc secrets cluster autoscaling existing_cluster service sleep
    throwaway previews aws_secrets object_plans eks random_edits apps teardown rarer_options
    partitions upgrade unreachable
"""


def pytest_configure():
    if "EKSUP_SANDBOX" not in os.environ:
        raise pytest.UsageError("the tests need the sandbox: run them with localstack/sandbox test")


def pytest_sessionstart(session):
    """Loading a service stalls the sandbox for seconds, which would hit other workers' tests."""
    if session.config.getoption("numprocesses"):
        with closing(Account()) as account:
            account.snapshot()
            account.ecr.describe_repositories()
            account.secretsmanager.list_secrets()
            account.pricing.get_products(ServiceCode="AmazonEKS")
            account.client("service-quotas").list_service_quotas(ServiceCode="vpc")


def pytest_collection_modifyitems(items):
    """The longest files go first, so that no worker is left alone with one at the end."""
    rank = {f"test_{name}.py": place for place, name in enumerate(_LONGEST.split())}
    items.sort(key=lambda item: rank.get(item.path.name, len(rank)))


def _sandbox_log():
    return Path(os.environ["EKSUP_SANDBOX"]) / "sandbox.log"


def pytest_runtest_setup(item):
    item.stash[_LOG_POSITION] = _sandbox_log().stat().st_size


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Show what the sandbox logged during a test that failed."""
    report = yield
    if report.failed and (
        logged := _sandbox_log().read_bytes()[item.stash.get(_LOG_POSITION, 0) :]
    ):
        report.sections.append(("sandbox log", logged[-6000:].decode(errors="replace")))
    return report


@pytest.fixture
def new_account():
    """Makes further accounts, such as `new_account("cn-north-1")`."""
    with ExitStack() as stack:
        yield lambda *region: stack.enter_context(closing(Account(*region)))


@pytest.fixture
def new_eksup(tmp_path_factory):
    """Makes further runners, as if on other machines: `new_eksup(account)`."""
    with ExitStack() as stack:
        yield lambda account: stack.enter_context(
            closing(Eksup(account, tmp_path_factory.mktemp("eksup")))
        )


@pytest.fixture
def account(new_account):
    return new_account()


@pytest.fixture
def eksup(account, new_eksup):
    return new_eksup(account)


@pytest.fixture(scope="module")
def module_account():
    with closing(Account()) as account:
        yield account


@pytest.fixture(scope="module")
def module_eksup(module_account, tmp_path_factory):
    with closing(Eksup(module_account, tmp_path_factory.mktemp("eksup"))) as eksup:
        yield eksup
