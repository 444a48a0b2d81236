"""Forgetting an environment, with the account and the cluster read back."""

import re

from support.foreign import differences

# What a forget removes whole: the record, eksup's notes in the cluster, and DNS markers.
_OWN = re.compile(r"^/eksup/|eksup\.release\.|/eksup-secrets$|_eksup")
_MARK = re.compile(r"^eksup[:/]")
# Cluster Autoscaler needs the first, pod templates repeat the second, and nodes have the third.
_KEPT = ("eksup:autoscale", "eksup/changes", "eksup/node-group")
_KEPT += ("eksup/after-jobs", "eksup/entries", "eksup/source", "eksup/source-version")


def _is_mark(key, value, kept):
    is_own = _MARK.match(str(key)) and key not in kept
    return is_own or (key, value) == ("app.kubernetes.io/managed-by", "eksup")


def _unmarked(value, kept=()):
    """Without marks at any depth, other than those `kept`. A `spec` stays as it is."""
    if isinstance(value, list):
        tags = [
            one for one in value if isinstance(one, dict) and _is_mark(one.get("Key"), None, kept)
        ]
        return [_unmarked(one, kept) for one in value if one not in tags]
    if not isinstance(value, dict):
        return value
    return {
        key: inner if key == "spec" else _unmarked(inner, kept)
        for key, inner in value.items()
        if not _is_mark(key, inner, kept)
    }


def _plain(snapshot):
    def fields(item):
        return {key: value for key, value in _unmarked(item).items() if value}

    return {
        kind: {name: fields(item) for name, item in items.items() if isinstance(item, dict)}
        for kind, items in snapshot.items()
    }


def marked(snapshot):
    """The kind and id of all that has a mark. Pods and ReplicaSets keep their template's."""
    return {
        (kind, name)
        for kind, items in snapshot.items()
        for name, item in items.items()
        if kind not in ("Pod", "ReplicaSet") and _unmarked(item, _KEPT) != item
    }


def only_marks_went(before, after):
    changed = differences(_plain(before), _plain(after))
    others = {place: how for place, how in changed.items() if not _OWN.search(str(place[1]))}
    assert not others, others


def is_unknown(eksup, account, **options):
    """No command sees the environment of the file, and `down` touches nothing of it."""
    account.clear_calls()
    assert eksup.json("list", "--region", account.region)["environments"] == []
    for command in ("status", "forget", "down"):
        refused = eksup.run(command, "--yes", expect=1, **options)
        assert "there is no environment" in refused.stderr
    eksup.run("gc", "--yes", "--region", account.region)
    assert account.writes() == []


def forget(eksup, account, cluster):
    """Forgets the environment of the working folder's file, which is on `cluster`."""
    before = cluster.snapshot()
    eksup.run("forget", "--yes")
    after = cluster.snapshot()
    only_marks_went(before, after)
    assert not marked(after), marked(after)
    is_unknown(eksup, account)
