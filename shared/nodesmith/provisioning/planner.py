"""From a snapshot to a plan: present nodes first, then new ones, then reasons for the rest."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count, islice

import numpy as np

from nodesmith.model.pods import Needs, Pod
from nodesmith.model.snapshot import Snapshot
from nodesmith.provisioning.allowance import Allowance
from nodesmith.provisioning.existing import ExistingNodes
from nodesmith.provisioning.groups import Group, group_pods, natural_order
from nodesmith.provisioning.offerings import Offerings
from nodesmith.provisioning.packer import Demand, Purchase, pack
from nodesmith.provisioning.plan import NewNode, Plan
from nodesmith.provisioning.reasons import why_not
from nodesmith.provisioning.warnings import input_warnings, missed_spot
from nodesmith.scheduling.node_affinity import Mask
from nodesmith.scheduling.refusal import Refusal, Rule
from nodesmith.scheduling.resources import Amounts, ResourceColumns, how_many_fit
from nodesmith.scheduling.taints import SOFT


def make_plan(snapshot: Snapshot) -> Plan:
    wanting = [pod for pod in snapshot.objects.pods if pod.wants_node]
    groups = group_pods(pod for pod in wanting if pod.key not in snapshot.held_pods)
    columns = ResourceColumns(group.needs.requests for group in groups)
    requests = columns.matrix(group.needs.requests for group in groups)
    waiting = np.array([len(group.pods) for group in groups], dtype=np.int64)
    queues = [iter(group.pods) for group in groups]

    def take(load: Counter[int]) -> tuple[Pod, ...]:
        pods = (pod for group, n in load.items() for pod in islice(queues[group], n))
        return tuple(sorted(pods, key=lambda pod: natural_order(pod.key)))

    on_existing = ExistingNodes(snapshot.objects, columns).fill(groups, requests, waiting)
    existing = tuple((name, take(load)) for name, load in sorted(on_existing.items()))
    needy = [group for group, left in zip(groups, waiting, strict=True) if left]

    offerings = Offerings(snapshot, [group.needs for group in needy], columns)
    allowance = Allowance(offerings)
    purchases = _buy(groups, requests, waiting, offerings, allowance)
    names = _node_names(purchases, offerings)
    nodes = []
    for name, purchase in zip(names, purchases, strict=True):
        row, load = purchase.row, purchase.load
        used = sum(requests[group] * pods for group, pods in load.items())
        nodes.append(
            NewNode(
                name=name,
                offering=offerings[row],
                pods=take(load),
                allocatable=columns.named(offerings.allocatable[row]),
                requested=columns.named(offerings.allocatable[row] - offerings.room[row] + used),
                bought_for={groups[group].digest: pods for group, pods in load.items()},
            )
        )

    unschedulable = [
        (pod, Refusal(Rule.ATTEMPTS, snapshot.held_pods[pod.key]))
        for pod in wanting
        if pod.key in snapshot.held_pods
    ]
    for group in np.flatnonzero(waiting).tolist():
        refusal = why_not(groups[group].needs, offerings, allowance, columns)
        unschedulable += [(pod, refusal) for pod in queues[group]]
    caveat = [snapshot.catalog.caveat] if snapshot.catalog.caveat else []
    return Plan(
        region=snapshot.catalog.region,
        node_model=snapshot.node_model,
        nodes=tuple(nodes),
        existing=existing,
        unschedulable=tuple(sorted(unschedulable, key=lambda pair: natural_order(pair[0].key))),
        warnings=(*caveat, *input_warnings(snapshot, wanting), *missed_spot(needy, offerings)),
    )


def _buy(
    groups: Sequence[Group],
    requests: Amounts,
    waiting: Amounts,
    offerings: Offerings,
    allowance: Allowance,
) -> list[Purchase]:
    """Once with preferences and once without, so that a preference never leaves a pod out."""
    possible = np.zeros((len(groups), len(offerings)), dtype=bool)
    preferred = possible.copy()
    affordable = allowance.affordable()
    for group in np.flatnonzero(waiting).tolist():
        needs = groups[group].needs
        fits = how_many_fit(offerings.room, requests[group]) > 0
        possible[group] = offerings.accepting(needs) & fits
        preferred[group] = _narrowed(possible[group] & affordable, needs, offerings)
    priority = np.array([group.needs.priority for group in groups], dtype=np.int64)
    purchases = pack(offerings, Demand(requests, priority, preferred), waiting, allowance)
    # Merging nodes gives some allowance back, which a pod that was left out may be able to use.
    while waiting.any() and (
        more := pack(offerings, Demand(requests, priority, possible), waiting, allowance)
    ):
        purchases += more
    return sorted(
        purchases, key=lambda p: (offerings[p.row].template.pool.name, -offerings.price[p.row])
    )


def _narrowed(rows: Mask, needs: Needs, offerings: Offerings) -> Mask:
    wishes = [offerings.tolerated(needs.tolerations, SOFT)]
    wishes += [offerings.matching([term]) for term in needs.preferred_terms]
    for wish in wishes:
        if (rows & wish).any():
            rows = rows & wish
    return rows


def _node_names(purchases: Sequence[Purchase], offerings: Offerings) -> Iterator[str]:
    taken = {node.name for node in offerings.snapshot.objects.nodes}
    numbers: dict[str, Iterator[int]] = {}
    for purchase in purchases:
        pool = offerings[purchase.row].template.pool.name
        names = (f"{pool}-{number}" for number in numbers.setdefault(pool, count(1)))
        yield next(name for name in names if name not in taken)
