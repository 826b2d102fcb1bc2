"""The steps that change Kubernetes objects or the ClusterPolicy, each with its way back."""

import json
from collections.abc import Sequence
from typing import Any

from msgspec import structs

from nodesmith.migration.evidence import HELM_NAMESPACE, HELM_RELEASE, MANAGED_BY, Controller
from nodesmith.migration.spelling import command
from nodesmith.migration.steps import Act, Step
from nodesmith.model.taints import Taint

# The taints that keep the autoscaler's pods and NAP's apart, while both run.
CAS_BLOCK = Taint("autoscaling.azure.com/cas-block", "NoSchedule", "true")
NAP_BLOCK = Taint("autoscaling.azure.com/nap-block", "NoSchedule", "true")


def apply_objects(objects: Sequence[dict[str, Any]], for_nap: bool) -> Step:
    names = tuple(body["metadata"]["name"] for body in objects if body["kind"] == "NodePool")
    step = Step(
        id="apply-nodepools",
        title=f"Create NodePools {', '.join(names)}" if names else "Create the AKSNodeClasses",
        act=Act.APPLY,
        objects=tuple(objects),
        commands=("kubectl create -f NODEPOOLS.yaml",),
    )
    deletion = structs.replace(
        step, id="delete-nodepools", title="Delete what was created", act=Act.DELETE_OBJECTS
    )
    # Deleting a NodePool takes its nodes along.
    return structs.replace(step, undo=(*(leave_nap(names) if for_nap and names else ()), deletion))


def leave_nap(names: tuple[str, ...] = ()) -> tuple[Step, ...]:
    """For those NodePools, or for all."""
    whose, suffix = (f"NodePools {', '.join(names)}", "-created") if names else ("NodePools", "")
    limit = json.dumps({"spec": {"limits": {"cpu": 0}}})
    close = Step(
        id=f"close{suffix}-nodepools",
        title=f"Set the limits of {whose} to zero, so that NAP launches nothing",
        act=Act.CLOSE_NODE_POOLS,
        names=names,
        commands=(command("kubectl", "patch", "nodepool", "NAME", "--type=merge", "-p", limit),),
        undo=(reopen(),),
    )
    drain = Step(
        id=f"drain{suffix}-nap",
        title=f"Drain the nodes of {whose}: a canary node, then waves",
        act=Act.DRAIN_NAP,
        names=names,
        commands=(
            "kubectl drain NODE --ignore-daemonsets --delete-emptydir-data",
            "kubectl delete node NODE",
        ),
    )
    return close, drain


def reopen() -> Step:
    title = "Give the NodePools their limits back"
    return Step(id="reopen-nodepools", title=title, act=Act.REOPEN_NODE_POOLS)


def delete_static_pools(names: Sequence[str]) -> Step:
    return Step(
        id="delete-static-nodepools",
        title=f"Delete the emptied static NodePools {', '.join(names)}, which take no CPU limit",
        act=Act.DELETE_STATIC_POOLS,
        names=tuple(names),
        commands=(command("kubectl", "delete", "nodepool", *names),),
    )


def untaint_node_pools() -> Step:
    return Step(
        id="untaint-nodepools",
        title=f"Take {NAP_BLOCK.key} off the NodePools; NAP then replaces their nodes",
        act=Act.UNTAINT_NODE_POOLS,
        commands=("kubectl edit nodepool NAME",),
    )


def confirm_workloads_moved() -> Step:
    swap = f"swap its toleration of {CAS_BLOCK.key} for one of {NAP_BLOCK.key}"
    title = f"Wait while you move workloads: for each, {swap}. Approve to go on"
    return Step(id="move-workloads", title=title, act=Act.CONFIRM, needs_approval=True)


def verify_nap() -> Step:
    return Step(
        id="verify-nap",
        title="Wait until AKS manages Karpenter's CRDs",
        act=Act.VERIFY_NAP,
        commands=("kubectl get crd nodepools.karpenter.sh -o yaml",),
    )


def disown_crds(names: Sequence[str], needs_approval: bool) -> Step:
    return Step(
        id="disown-crds",
        title="Take Helm's ownership off Karpenter's CRDs, which stay with all their objects",
        act=Act.DISOWN_CRDS,
        needs_approval=needs_approval,
        names=tuple(names),
        commands=(
            command("kubectl", "label", "crd", *names, f"{MANAGED_BY}-"),
            command("kubectl", "annotate", "crd", *names, f"{HELM_RELEASE}-", f"{HELM_NAMESPACE}-"),
        ),
    )


def stop_controller(controller: Controller, needs_approval: bool) -> Step:
    namespace, name = controller.namespace, controller.name

    def scaled(verb: str, replicas: int) -> Step:
        words = ("scale", "deployment", name, "-n", namespace, f"--replicas={replicas}")
        return Step(
            id=f"{verb}-{name}",
            title=f"Scale Deployment {namespace}/{name} to {replicas}",
            act=Act.SCALE,
            needs_approval=needs_approval,
            fields={"namespace": namespace, "name": name, "replicas": replicas},
            commands=(command("kubectl", *words),),
        )

    return structs.replace(scaled("stop", 0), undo=(scaled("start", controller.replicas),))


def set_mode(mode: str, handed: dict[str, str], old_mode: str, old_handed: dict[str, str]) -> Step:
    """The maps have the NodePool that each agent pool is handed over to."""

    def setting(mode: str, handed: dict[str, str]) -> Step:
        entries = [{"agentPool": pool, "nodePool": owner} for pool, owner in handed.items()]
        return Step(
            id=f"set-mode-{mode}",
            title=f"Set the ClusterPolicy's mode to {mode}"
            + (f", and hand over {', '.join(handed)}" if handed else ""),
            act=Act.SET_POLICY,
            fields={"mode": mode, "disruption": {"handedOver": entries}},
            commands=("nodesmith cluster apply -f POLICY.yaml",),
        )

    return structs.replace(setting(mode, handed), undo=(setting(old_mode, old_handed),))
