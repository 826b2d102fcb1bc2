"""From a snapshot to a plan: present nodes first, then new ones, then reasons for the rest."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count, islice

from nodesmith.model.pods import Pod
from nodesmith.model.snapshot import Snapshot
from nodesmith.provisioning.fleet import Fleet, NewHost
from nodesmith.provisioning.groups import in_turns, natural_order
from nodesmith.provisioning.packing.bound import lower_bound
from nodesmith.provisioning.passes import arrange_fairly
from nodesmith.provisioning.plan import NewNode, Plan
from nodesmith.provisioning.problem import Problem
from nodesmith.provisioning.reasons import Reasons
from nodesmith.provisioning.rounds import settled
from nodesmith.provisioning.warnings import (
    daemon_set_warnings,
    few_pool_slots,
    guessed_disks,
    input_warnings,
    missed_spot,
    price_of_preferences,
    price_warnings,
    too_many_nodes,
)
from nodesmith.scheduling.census import Host
from nodesmith.scheduling.refusal import Refusal, Rule
from nodesmith.scheduling.taints import SOFT


def make_plan(snapshot: Snapshot, with_bound: bool = True) -> Plan:
    wanting = [pod for pod in snapshot.objects.pods if pod.wants_node]
    problem = Problem(snapshot, [pod for pod in wanting if pod.key not in snapshot.held_pods])
    fleet, remarks = _best_fleet(problem)

    queues = [iter(in_turns(group.pods)) for group in problem.groups]
    pods: dict[Host, list[Pod]] = {}
    order = []
    for group, host, number in fleet.seats:
        seated = list(islice(queues[group], number))
        pods.setdefault(host, []).extend(seated)
        order += seated
    on = {h: tuple(sorted(own, key=lambda pod: natural_order(pod.key))) for h, own in pods.items()}

    unschedulable = [
        (pod, Refusal(Rule.ATTEMPTS, snapshot.held_pods[pod.key]))
        for pod in wanting
        if pod.key in snapshot.held_pods
    ]
    reasons = Reasons(fleet)
    for group in (group for group, left in enumerate(fleet.waiting) if left):
        refusal = reasons.why_not(group)
        unschedulable += [(pod, refusal) for pod in queues[group]]

    offerings = problem.offerings
    hosts = sorted(
        fleet.new_hosts,
        key=lambda h: (offerings[h.row].template.pool.name, -offerings.price[h.row]),
    )
    named = zip(_node_names(problem, hosts), hosts, strict=True)
    nodes = tuple(_new_node(fleet, host, name, on[host]) for name, host in named)
    present = [(host.node.name, on[host]) for host in problem.existing.hosts if host in on]
    caveat = [snapshot.catalog.caveat] if snapshot.catalog.caveat else []
    return Plan(
        region=snapshot.catalog.region,
        node_model=snapshot.node_model,
        nodes=nodes,
        existing=tuple(sorted(present, key=lambda pair: pair[0])),
        unschedulable=tuple(sorted(unschedulable, key=lambda pair: natural_order(pair[0].key))),
        warnings=(
            *caveat,
            *input_warnings(snapshot, wanting),
            *price_warnings(offerings),
            *daemon_set_warnings(offerings),
            *few_pool_slots(fleet),
            *missed_spot(fleet),
            *guessed_disks(nodes),
            *too_many_nodes(fleet),
            *remarks,
        ),
        order=tuple(order),
        lower_bound=round(lower_bound(fleet), 6) if with_bound else 0,
    )


def _best_fleet(problem: Problem) -> tuple[Fleet, list[str]]:
    """With the pods' preferences, unless following them leaves a pod out."""
    fleet = arrange_fairly(problem, wishful=True)
    pools = problem.snapshot.objects.node_pools
    wishes = any(taint.effect in SOFT for pool in pools for taint in pool.taints) or any(
        group.needs.preferred_terms or group.checks != group.hard for group in problem.groups
    )
    if not (wishes and (fleet.new_hosts or any(fleet.waiting))):
        return fleet, []
    plain = arrange_fairly(problem, wishful=False)
    if plain.score() > fleet.score():
        return plain, ["Preferences are set aside, because following them would leave pods out."]
    remarks = list(price_of_preferences(fleet, plain))
    return settled(fleet.problem, fleet.new_hosts, fleet.seats), remarks


def _new_node(fleet: Fleet, host: NewHost, name: str, pods: tuple[Pod, ...]) -> NewNode:
    problem, load = fleet.problem, fleet.loads[host]
    allocatable, room = problem.offerings.allocatable[host.row], problem.offerings.room[host.row]
    bought_for: Counter[str] = Counter()
    for group, number in load.items():
        bought_for[problem.groups[group].digest] += number
    return NewNode(
        name=name,
        offering=problem.offerings[host.row],
        pods=pods,
        allocatable=problem.columns.named(allocatable),
        requested=problem.columns.named(allocatable - room + problem.needed(load)),
        bought_for=bought_for,
        site=host.site,
        offers=problem.offerings.offers(host.row),
    )


def _node_names(problem: Problem, hosts: Sequence[NewHost]) -> Iterator[str]:
    taken = {node.name for node in problem.snapshot.objects.nodes}
    numbers: dict[str, Iterator[int]] = {}
    for host in hosts:
        pool = problem.offerings[host.row].template.pool.name
        names = (f"{pool}-{number}" for number in numbers.setdefault(pool, count(1)))
        yield next(name for name in names if name not in taken)
