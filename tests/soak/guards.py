"""Takes one of the app's guards away, to show that the simulation would notice its loss."""

from contextlib import ExitStack, suppress
from datetime import timedelta
from unittest.mock import patch

from nodesmith.adapters.kubernetes import KubernetesCluster
from nodesmith.control import agent_pools, dooming, loop, reviewing, rivals, situating, survey, view
from nodesmith.control.documents import Stored, UnreadableError
from nodesmith.control.draining import evicting, work
from nodesmith.control.ports import Eviction
from nodesmith.control.tick import Tick
from nodesmith.disruption import budgets, keepers, protection
from nodesmith.manifests import local_data

_load = Stored.load


def _nothing(*_):
    return None


def _load_or_start_afresh(stored):
    with suppress(UnreadableError):
        return _load(stored)
    return None


def _remove_whatever_has_failed(tick):
    tick.reread_policy()
    return tick.acting and not tick.policy.paused


def _delete_instead(kubernetes, pod):
    kubernetes.delete_pod(pod, pod.grace_seconds)
    return Eviction.DONE


def _any_user_pool(pool, _):
    return pool.name != "system"


# What is replaced, and by what.
GUARDS = {
    "failed-read": [(Tick, "may_remove", _remove_whatever_has_failed)],
    "ownership": [(each, "is_ours", _any_user_pool) for each in (agent_pools, survey)],
    "capacity-in-flight": [(view, "_with_claims", lambda _, objects, __: objects)],
    "eviction-api": [(KubernetesCluster, "evict", _delete_instead)],
    "do-not-disrupt": [(protection, "_protecting_annotation", lambda *_: "")],
    "jobs-and-host-paths": [(protection, "_losses", lambda *_: ())],
    "only-replica": [(each, "only_copy", _nothing) for each in (keepers, evicting)],
    "local-volumes": [(local_data, "_hosts", lambda *_: ())],
    "stale-drain-step": [(work, "_progress", _nothing)],
    "deleted-node-pool": [(reviewing, "_DELETED_AFTER", timedelta(0))],
    "freezes": [(each, "closed_to_empty", lambda _: "") for each in (dooming, situating)],
    "budgets": [(budgets, "allowed_disruptions", lambda _, nodes, *__: len(nodes))],
    "windows": [(Tick, "out_of_hours", lambda _: "")],
    "stray-taints": [(loop, "lift_stray_taints", _nothing)],
    "rival": [(rivals, "rival", lambda *_: "")],
    "unreadable-state": [(Stored, "load", _load_or_start_afresh)],
}


def without(guard):
    patches = ExitStack()
    for each in GUARDS.get(guard, ()):
        patches.enter_context(patch.object(*each))
    return patches
