"""The steps that change Kubernetes objects or the policy. Each returns once its work is done."""

import json
from collections.abc import Callable, Mapping
from datetime import timedelta
from typing import Any

import msgspec

from nodesmith.control.enlisting import LAUNCH_DEADLINE
from nodesmith.control.migrating.admission import admit
from nodesmith.control.migrating.record import Task
from nodesmith.control.migrating.run import Halt, Run, Wait
from nodesmith.control.reading import read_nodes
from nodesmith.control.registry import Registry
from nodesmith.control.state import IN_FLIGHT, Phase
from nodesmith.control.tick import visit
from nodesmith.disruption.replicas import workload_of
from nodesmith.migration.cluster_steps import NAP_BLOCK
from nodesmith.migration.evidence import (
    AKS_RELEASE,
    CRDS,
    HELM_NAMESPACE,
    HELM_RELEASE,
    MANAGED_BY,
    release_of,
)
from nodesmith.model import labels
from nodesmith.model.merging import is_applied, merged, value_at
from nodesmith.model.policy import PolicySpec

Body = dict[str, Any]

_CRD = "CustomResourceDefinition"
_CREATED_BY = "nodesmith.io/created-by-migration"
_PATIENCE = timedelta(minutes=15)


def exported(body: Mapping[str, Any]) -> Body:
    """As it could be created again."""
    own = ("name", "labels", "annotations")
    metadata = {key: value for key, value in body["metadata"].items() if key in own}
    return {key: body[key] for key in ("apiVersion", "kind", "spec")} | {"metadata": metadata}


def apply(run: Run, task: Task) -> None:
    """An object that exists is left as it is. Of a CRD, just the ownership is restored."""
    admit(run, task)
    mark = {} if run.migration.undoing else {"annotations": {_CREATED_BY: run.migration.id}}
    for body in task.step.objects:
        if body["kind"] == _CRD:
            run.tick.kubernetes.patch(
                _CRD, body["metadata"]["name"], {"metadata": body["metadata"]}
            )
        else:
            run.tick.kubernetes.create(merged(exported(body), {"metadata": mark}))


def delete_objects(run: Run, task: Task) -> None:
    kubernetes = run.tick.kubernetes
    for kind, name in reversed([(b["kind"], b["metadata"]["name"]) for b in task.step.objects]):
        body = kubernetes.read(kind, name)
        if value_at(body, "metadata", "annotations", _CREATED_BY) == run.migration.id:
            _check_no_nodes(
                run, labels.NODE_POOL if kind == "NodePool" else labels.NODE_CLASS, name
            )
            admit(run, task)
            kubernetes.delete(kind, name)


def delete_static_pools(run: Run, task: Task) -> None:
    for body in _node_pools(run, task):
        _check_no_nodes(run, labels.NODE_POOL, name := body["metadata"]["name"])
        task.saved = [*(b for b in task.saved if b["metadata"]["name"] != name), exported(body)]
        admit(run, task)
        run.tick.kubernetes.delete("NodePool", name)


def close_node_pools(run: Run, task: Task) -> None:
    def closing(body: Body) -> Body:
        key = "nodes" if "replicas" in body["spec"] else "cpu"
        before = json.dumps({key: value_at(body, "spec", "limits", key)})
        if str(value_at(body, "spec", "limits", key)) == "0":
            return {}
        return _limits({key: "0"}, before)

    _patch_node_pools(run, task, closing)


def reopen_node_pools(run: Run, task: Task) -> None:
    def reopening(body: Body) -> Body:
        before = value_at(body, "metadata", "annotations", labels.LIMITS_BEFORE)
        try:
            return _limits(msgspec.json.decode(before, type=dict), None) if before else {}
        except msgspec.DecodeError:
            where = f"the annotation {labels.LIMITS_BEFORE} of NodePool {body['metadata']['name']}"
            raise Halt(f"{where} cannot be read; set the limits yourself, and remove it") from None

    _patch_node_pools(run, task, reopening)


def untaint_node_pools(run: Run, task: Task) -> None:
    def untainting(body: Body) -> Body:
        taints = value_at(body, "spec", "template", "spec", "taints") or []
        kept = [taint for taint in taints if taint["key"] != NAP_BLOCK.key]
        return {"spec": {"template": {"spec": {"taints": kept}}}} if kept != taints else {}

    _patch_node_pools(run, task, untainting)


def disown_crds(run: Run, task: Task) -> None:
    kubernetes = run.tick.kubernetes
    keys = {"labels": (MANAGED_BY,), "annotations": (HELM_RELEASE, HELM_NAMESPACE)}
    for name in task.step.names:
        if release_of(crd := kubernetes.read(_CRD, name)) in ("", AKS_RELEASE):
            continue
        before = {
            part: {key: value for key in own if (value := value_at(crd, "metadata", part, key))}
            for part, own in keys.items()
        }
        others = (each for each in task.saved if each["metadata"]["name"] != name)
        task.saved = [*others, {"kind": _CRD, "metadata": {"name": name, **before}}]
        admit(run, task)
        kubernetes.patch(_CRD, name, {"metadata": {p: dict.fromkeys(k) for p, k in keys.items()}})


def scale(run: Run, task: Task) -> None:
    kubernetes, fields = run.tick.kubernetes, task.step.fields
    namespace, name, replicas = fields["namespace"], fields["name"], fields["replicas"]
    admit(run, task)
    kubernetes.scale(namespace, name, replicas)
    for pod in () if replicas else kubernetes.pods_in(namespace):
        if workload_of(pod) == f"{namespace}/Deployment/{name}" and not pod.finished:
            run.wait(task, f"pod {pod.key} has not stopped", _PATIENCE)


def verify_nap(run: Run, task: Task) -> None:
    kubernetes = run.tick.kubernetes
    for name in CRDS:
        if release_of(crd := kubernetes.read(_CRD, name)) != AKS_RELEASE:
            run.wait(task, f"AKS has not taken CRD {name} over", _PATIENCE)
        uid, before = value_at(crd, "metadata", "uid"), run.migration.crd_uids.pop(name, "")
        if before and before != uid and not run.migration.undoing:
            raise Halt(f"CRD {name} has been replaced, so its objects are lost; apply them again")
    claims = len(kubernetes.read_all("NodeClaim"))
    run.note("verified", f"AKS manages Karpenter's CRDs, with {claims} NodeClaim(s)")


def set_policy(run: Run, task: Task) -> None:
    tick, fields = run.tick, task.step.fields
    if (
        is_applied(fields, msgspec.json.decode(msgspec.json.encode(tick.policy)))
        and not task.begun_at
    ):
        return
    admit(run, task)
    leaves = fields["mode"] != "provision"
    with visit(tick.ports, tick.settings, tick.cluster) as loop:
        pools = loop.state.pools.values()
        unsettled = (*IN_FLIGHT, Phase.REMOVING, Phase.DELETING)
        if leaves and loop.acting and any(p.change or p.in_phase(*unsettled) for p in pools):
            run.wait(task, "nodesmith is still launching or removing a node", LAUNCH_DEADLINE)
        Registry(tick.ports.store).amend(
            tick.cluster,
            lambda spec: msgspec.convert(merged(msgspec.to_builtins(spec), fields), PolicySpec),
        )
        if leaves:  # Were the mode set back, the pools would be found again by their tags.
            loop.state.pools.clear()
            loop.save()
    tick.reread_policy()


def confirm(run: Run, task: Task) -> None:
    admit(run, task)


def _limits(limits: Mapping[str, Any], before: str | None) -> Body:
    return {"metadata": {"annotations": {labels.LIMITS_BEFORE: before}}, "spec": {"limits": limits}}


def _node_pools(run: Run, task: Task) -> list[Body]:
    names, bodies = task.step.names, run.tick.kubernetes.read_all("NodePool")
    return [body for body in bodies if not names or body["metadata"]["name"] in names]


def _patch_node_pools(run: Run, task: Task, patch_for: Callable[[Body], Body]) -> None:
    for body in _node_pools(run, task):
        if patch := patch_for(body):
            admit(run, task)
            name, version = body["metadata"]["name"], body["metadata"]["resourceVersion"]
            patch["metadata"] = {**patch.get("metadata", {}), "resourceVersion": version}
            if not run.tick.kubernetes.patch("NodePool", name, patch):
                raise Wait(f"NodePool {name} has just been changed")


def _check_no_nodes(run: Run, key: str, name: str) -> None:
    """NAP deletes the nodes of a NodePool that is deleted."""
    read_nodes(run.tick)
    for node in run.tick.nodes.values():
        if labels.NODE_CLASS in node.labels and node.labels.get(key) == name:
            raise Halt(f"{node.name} would go with {name}, so that is not deleted")
