"""What a plan, or a run of the loop, has to say of each pending pod."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from nodesmith.manifests.defaults import NO_NODE_POOL
from nodesmith.provisioning.plan import launch_text

if TYPE_CHECKING:
    from nodesmith.control.migrating.scaling import NotScaling
    from nodesmith.control.report import Report

Answers = dict[str, dict[str, Any]]


def answers_in(plan: Mapping[str, Any]) -> Answers:
    """What becomes of each pod of a plan, by its key."""
    found = {e["pod"]: {"outcome": "unschedulable", **e} for e in plan["unschedulable"]}
    for node in plan["existing"]:
        reason = f"It fits on {node['name']}, which exists or is starting, so nothing is launched."
        answer = {"outcome": "existing-node", "reason": reason, "node": node["name"]}
        found |= dict.fromkeys(node["pods"], answer)
    for node in plan["nodes"]:
        reason = f"It gets {launch_text(node)}, at ${node['usdPerHour']:.3f} an hour."
        answer = {"outcome": "new-node", "reason": reason, "node": node["name"]}
        found |= dict.fromkeys(node["pods"], answer)
    answers = {key: {"pod": key, **answer} for key, answer in found.items()}
    if NO_NODE_POOL in plan["warnings"]:
        for answer in answers.values():
            answer["reason"] = _without_node_pool(answer)
    return answers


def _without_node_pool(answer: Mapping[str, Any]) -> str:
    """The plan has assumed NAP's default NodePools, which nobody can be advised to edit."""
    reason: str = answer["reason"]
    if answer["outcome"] == "new-node":
        return f"There is no NodePool, so NAP's default ones are assumed. {reason}"
    if not reason.startswith("NodePool "):
        return reason
    return (
        "There is no NodePool, and NAP's default ones (amd64, on-demand, D family) would refuse "
        f"the pod too ({answer['code']}). Create one that suits it; `nodesmith explain -f` tries "
        "it out."
    )


def answers_of_run(run: "Report", stopped: "NotScaling | None") -> Answers:
    """A run may have planned a node, and still not have launched it."""
    answers = answers_in(run.plan) if run.plan else {}
    for key, answer in answers.items():
        blocked = {"pod": key, "outcome": "unschedulable"}
        if answer["outcome"] != "existing-node" and stopped:
            answers[key] = blocked | {"code": "not-scaling", "reason": stopped.message}
        elif answer["outcome"] == "new-node" and (blocker := run.launch_blocker):
            answers[key] = blocked | {"code": blocker.code, "reason": blocker.message}
        elif answer["outcome"] == "new-node" and run.mode == "observe":
            answer["reason"] += " The cluster is in observe mode, so that node is not launched."
    return answers
