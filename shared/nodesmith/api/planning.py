"""`nodesmith plan` and `nodesmith explain`."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from nodesmith.control.books.pending import answers_in
from nodesmith.errors import InputError
from nodesmith.linting.advice import advice
from nodesmith.manifests.fields import closest
from nodesmith.model.finding import Finding
from nodesmith.model.pods import Pod
from nodesmith.model.snapshot import Snapshot
from nodesmith.provisioning.plan import Plan
from nodesmith.provisioning.planner import make_plan
from nodesmith.provisioning.standing import static_plans, with_headroom


def plan_with_advice(snapshot: Snapshot) -> Plan:
    plan, objects = make_plan(with_headroom(snapshot)), snapshot.objects
    alike: dict[tuple[str, str], list[Finding]] = {}
    for finding in advice(objects, (pod for pod in objects.pods if pod.wants_node)):
        # A plan is about launches, which budgets that allow too much have no bearing on.
        if finding.code != "budget-always-allows":
            alike.setdefault((finding.subject.kind, finding.message), []).append(finding)
    more = {first: len(others) for first, *others in alike.values()}
    texts = (f"{f} (and so for {n} more)" if n else str(f) for f, n in more.items())
    static = (
        f"Static NodePool {pool.name} also gets {len(own.nodes)} node(s) for "
        f"${own.usd_per_hour:.3f} an hour, which this plan neither counts nor uses."
        for pool, own in static_plans(snapshot)
    )
    return replace(plan, warnings=(*plan.warnings, *texts, *static))


def explain_pod(snapshot: Snapshot, name: str, namespace: str | None) -> dict[str, Any]:
    """The output of `nodesmith explain -o json`. Keys may be added, and never removed."""
    pods = {pod.key: pod for pod in snapshot.objects.pods}
    pod = pods[find_pod(pods, name, namespace)]
    if not pod.wants_node:
        return {"pod": pod.key, "outcome": "not-pending", "reason": _not_pending(pod)}
    return answers_in(make_plan(snapshot).to_json())[pod.key]


def explain_pending(snapshot: Snapshot, namespace: str | None) -> dict[str, Any]:
    return {"pending": by_reason(answers_in(make_plan(snapshot).to_json()), namespace)}


def by_reason(answers: Mapping[str, dict[str, Any]], namespace: str | None) -> list[dict[str, Any]]:
    """Pods that share an answer, those that get no node first."""
    groups: dict[str, dict[str, Any]] = {}
    for pod, answer in answers.items():
        if namespace in (None, pod.partition("/")[0]):
            shared: dict[str, Any] = {
                key: answer[key] for key in ("outcome", "code", "reason") if key in answer
            }
            groups.setdefault(answer["reason"], {**shared, "pods": []})["pods"].append(pod)
    return sorted(groups.values(), key=lambda g: (g["outcome"] != "unschedulable", -len(g["pods"])))


def find_pod(keys: Iterable[str], name: str, namespace: str | None, among: str = "") -> str:
    """By `NAME`, `NAMESPACE/NAME` or `pod/NAME`."""
    keys = list(keys)
    if name in keys:
        return name
    name = name.removeprefix("pod/").removeprefix("pods/")
    matches = [key for key in keys if key in (name, f"{namespace or key.partition('/')[0]}/{name}")]
    if len(matches) > 1 and f"default/{name}" not in matches:
        raise InputError(f"{name} is in several namespaces; name one of {', '.join(matches[:5])}")
    if not matches:
        short = name.rpartition("/")[2]
        similar = [key for key in keys if key.partition("/")[2].startswith(short[:3])][:1000]
        meant = next((k for k in similar if f"/{short}-" in k), "") or closest(name, similar)
        hint = f"; did you mean {meant}?" if meant else ""
        raise InputError(f"there is no pod {name}{among}{hint}")
    return f"default/{name}" if len(matches) > 1 else matches[0]


def _not_pending(pod: Pod) -> str:
    if pod.finished or pod.terminating:
        return f"It {'has finished' if pod.finished else 'is being deleted'}, and needs no node."
    if pod.node:
        return f"It is on {pod.node} already."
    if pod.gated:
        return "It has scheduling gates, and gets a node once their owner lifts them."
    if pod.nominated_node:
        return f"The scheduler has nominated {pod.nominated_node}, and is making room there."
    return "It belongs to a DaemonSet, so it waits for room on its own node; no launch would help."
