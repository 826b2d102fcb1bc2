"""From a situation to moves: what has to go first, then empty nodes, then whatever saves money."""

from msgspec import structs

from nodesmith.disruption.gate import Gate
from nodesmith.disruption.keepers import keeper, quiet_until
from nodesmith.disruption.layout import Layout
from nodesmith.disruption.moves import Due, Move, Reason, Series
from nodesmith.disruption.outlook import Outlook
from nodesmith.disruption.protection import Kept, occupant
from nodesmith.disruption.replacing import replacement
from nodesmith.disruption.replicas import movers
from nodesmith.disruption.search import Search
from nodesmith.disruption.situation import Situation
from nodesmith.disruption.worth import fair_prices
from nodesmith.model import labels
from nodesmith.provisioning.standing import headroom_plan

# More than budgets let go before the next look.
_MOST_REPLACEMENTS = 60
_EMPTY = Due(Reason.EMPTY, "it is empty")


def plan_moves(situation: Situation) -> Outlook:
    layout, due = Layout(situation), situation.due
    kept = {n: k for n, node in situation.nodes.items() if (k := keeper(situation, node))}
    closed = closed_nodes(situation)
    if kept.keys() != situation.nodes.keys():
        kept = {each.node: each for each in seat_waiting_pods(layout, closed)} | kept
    series = []
    going = [name for name in due if name in situation.nodes and name not in kept]
    for number, name in enumerate(sorted(going, key=lambda name: _urgency(situation, name))):
        if number >= _MOST_REPLACEMENTS and not due[name].reason.is_urgent:
            kept[name] = Kept(name, "queued", f"{due[name].why}; other nodes go first")
        elif isinstance(result := replacement(layout, name, due[name], closed), Kept):
            kept[name] = result
        else:
            series.append(result)
    for name in set(layout.home.values()) & situation.nodes.keys():
        kept.setdefault(name, Kept(name, "awaited", "it takes pods from a node that has to go"))
    candidates = [name for name in layout.nodes if name in situation.nodes and name not in kept]
    worth: dict[str, float] = {}
    if situation.consolidating:
        governed = (name for name, node in layout.nodes.items() if node.governor)
        worth = fair_prices(
            situation.snapshot, [p for n in governed for p in movers(layout.pods[n])]
        )
        series += _savings(layout, candidates, closed, kept, worth)
    for name in candidates:
        kept.setdefault(name, Kept(name, "resting", "consolidation rests after moved pods failed"))
    gate = Gate(situation, layout.bill)
    waits = [gate.admit(each) for each in series]
    staying = [kept[name] for name in situation.nodes if name in kept and name in layout.nodes]
    return Outlook(layout, series, waits, staying, worth)


def closed_nodes(situation: Situation) -> set[str]:
    """Those that take no pods."""
    return {*situation.due, *situation.leaving, *situation.filling, *situation.unfit}


def _urgency(situation: Situation, name: str) -> tuple[object, ...]:
    node, reason = situation.nodes[name], situation.due[name].reason
    # A canary without pods would show nothing.
    idle = not movers(situation.pods[name])
    late = idle if node.governor in situation.unproven else not idle
    return list(Reason).index(reason), late, node.created_at or situation.now, name


def seat_waiting_pods(layout: Layout, closed: set[str], with_buffers: bool = True) -> list[Kept]:
    """Room that pending pods and headroom need is not there to be saved."""
    snapshot = layout.situation.snapshot
    headroom = snapshot.objects.headroom * with_buffers
    doomed = {node.name for node in snapshot.objects.nodes if node.deleting}
    pods = tuple(
        structs.replace(pod, node="") if pod.node in doomed and movers([pod]) else pod
        for pod in snapshot.objects.pods
    )
    if not (headroom or any(pod.wants_node for pod in pods)):
        return []
    nodes = (
        structs.replace(node, ready=False, starting=False) if node.name in closed else node
        for node in snapshot.objects.nodes
    )
    objects = structs.replace(
        snapshot.objects, pods=pods, nodes=tuple(nodes), node_pools=(), headroom=headroom
    )
    for name in doomed:
        layout.pods[name] = [pod for pod in layout.pods[name] if not movers([pod])]
    kept = []
    for name, seated in headroom_plan(structs.replace(snapshot, objects=objects)).existing:
        layout.seat(seated, name)
        if not all(pod.is_headroom for pod in seated):
            kept.append(Kept(name, "awaited", "pending pods fit on it"))
        elif not occupant(layout.situation.pods[name]):
            why = f"it holds the headroom of CapacityBuffer {seated[0].owner_name}"
            kept.append(Kept(name, "headroom", why))
    return kept


def _savings(
    layout: Layout,
    candidates: list[str],
    closed: set[str],
    kept: dict[str, Kept],
    worth: dict[str, float],
) -> list[Series]:
    situation, bill, series, in_use = layout.situation, layout.bill, [], []
    for name in candidates:
        node = layout.nodes[name]
        if not occupant(layout.pods[name]):
            saving = bill.saving(bill.tab(layout.nodes.values()), [node], [])
            series.append(Series(_EMPTY, (Move((name,), (), {}),), saving))
            layout.take({name: {}})
        elif bill.list_price(node) is None:
            why = f"the catalogue has no price for {node.vm_size or 'a node without a size label'}"
            kept[name] = Kept(name, "price-unknown", why)
        else:
            in_use.append(name)
    if not in_use:
        return series
    # As in Karpenter, a node whose pods have just changed takes none from others either.
    restless = {name for name, node in situation.nodes.items() if quiet_until(situation, node)}
    search = Search(layout, in_use, closed | restless, worth)
    series += search.run()
    for name in (name for name in in_use if name in layout.nodes):
        verdict = search.verdicts.get(name) or Kept(
            name, "no-saving", "no cheaper nodes were found for its pods"
        )
        if (
            situation.nodes[name].capacity_type == labels.SPOT
            and not situation.settings.spot_to_spot
        ):
            why = "its pods fit on no other present node, and spot-to-spot replacement is off"
            verdict = Kept(name, "spot-to-spot", why)
        if len(layout.pods[name]) > len(situation.pods[name]) and name in layout.home.values():
            verdict = Kept(name, "destination", "it takes pods from nodes that are removed")
        kept[name] = verdict
    return series
