"""Plans the move of each node that has to go."""

from collections.abc import Collection

from msgspec import structs

from nodesmith.disruption.layout import Layout, Rehousing
from nodesmith.disruption.moves import Due, Move, Reason, Series
from nodesmith.disruption.protection import Kept
from nodesmith.model.nodepools import NODES
from nodesmith.provisioning.standing import as_dynamic, placeholders


def replacement(layout: Layout, name: str, due: Due, closed: Collection[str]) -> Series | Kept:
    """If there is one, the layout has been changed to match."""
    node, bill = layout.nodes[name], layout.bill
    rehousing = _rehousing(layout, name, due, closed)
    if rehousing.homeless and not (due.reason.is_forced or due.reason is Reason.RETURNED):
        pod, refusal = rehousing.homeless[0]
        why = f"{due.why}, but pod {pod.key} has nowhere else to go: {refusal.reason}"
        return Kept(name, "no-room", why.rstrip("."))
    launched = [new.node for new in rehousing.launch.values()]
    saving = bill.saving(bill.tab(layout.nodes.values()), [node], launched)
    most = layout.situation.settings.max_extra_cost_percent
    if (
        due.reason.is_renewal
        and bill.price(node)
        and -saving > bill.price(node) * most / 100 + 1e-9
    ):
        return Kept(
            name,
            "extra-cost",
            f"{due.why}, but its {len(launched)} replacement(s) would cost ${-saving:.3f}/h more "
            f"({-saving / bill.price(node):.0%}), over maxExtraCostPercent ({most:g})",
        )
    own = {pod.key for pod in layout.pods[name]}
    placement = {key: seat for key, seat in rehousing.placement.items() if key in own}
    layout.take({name: placement}, rehousing.launch.values())
    return Series(due, (Move((name,), tuple(rehousing.launch.values()), placement),), saving)


def _rehousing(layout: Layout, name: str, due: Due, closed: Collection[str]) -> Rehousing:
    pools, node = layout.situation.snapshot.objects.node_pools, layout.nodes[name]
    if due.reason is Reason.RETURNED:
        return layout.rehouse([name], closed)  # NAP launches what they need.
    own = layout.situation.pools.get(node.node_pool)
    if not (own and own.static) or due.reason is Reason.SURPLUS:
        return layout.rehouse([name], closed, pools)
    # One node for one, and from the same pool before any other.
    count = sum(other.node_pool == own.name for other in layout.nodes.values())
    dynamic = structs.replace(as_dynamic(own), limits={NODES: count}, weight=101)
    others = (pool for pool in pools if pool is not own)
    taken = {*closed, *(n for n, other in layout.nodes.items() if other.node_pool == own.name)}
    return layout.rehouse([name], taken, [dynamic, *others], placeholders(own, 1))
