"""NodePools that can launch nothing, may launch anything, or compete with each other."""

from collections.abc import Iterator
from itertools import islice

from msgspec import structs

from nodesmith.linting.keys import SIZE_KEYS, is_offered, located_requirements
from nodesmith.manifests.nodepool_forms import CLAIM
from nodesmith.model import labels
from nodesmith.model.finding import Finding, Path, Severity
from nodesmith.model.nodepools import NodePool
from nodesmith.model.requirements import Operator, Requirement
from nodesmith.model.snapshot import Snapshot
from nodesmith.provisioning.daemon_set_findings import daemon_set_findings
from nodesmith.provisioning.offerings import Offerings
from nodesmith.provisioning.templates import can_all_hold, pool_requirements
from nodesmith.scheduling.node_labels import is_set_by_offering
from nodesmith.scheduling.resources import ResourceColumns
from nodesmith.scheduling.taints import HARD

# Of all that Azure sells, with room to grow.
_RANGES = {"cpu": (2, 2048), "memory": (3584, 2**25), "gpu-count": (0, 16), "version": (1, 12)}
_WITHIN: tuple[Operator, Operator] = ("Gte", "Lte")
# A table of common sizes has every combination of these that exists.
_COARSE = (*labels.CLOSED_SETS, *labels.ALIASES.values(), labels.SKU + "gpu-count")
# For each NodePool. Many alike would otherwise give a finding for every pair.
_MOST_OVERLAPS = 5


def pool_findings(snapshot: Snapshot, whole_catalog: bool) -> Iterator[tuple[NodePool, Finding]]:
    """Without the region's `whole_catalog`, a size that is not listed may still exist."""
    pools = snapshot.objects.node_pools
    offerings = _offerings(snapshot, *pools)
    for pool in pools:
        if not (pool.limits or pool.static):
            message = "it has no limits, so a runaway workload can buy without end; set spec.limits"
            yield pool, Finding("warning", "no-limits", message, ("spec",))
        if refusal := offerings.refusals.get(pool.name):
            certain = whole_catalog or _never_has_a_size(snapshot, pool)
            doubt = "" if certain else " (only common sizes are known; check with --catalog)"
            path = _blamed_requirement(pool, refusal.reason)
            severity: Severity = "error" if certain else "warning"
            yield pool, Finding(severity, "no-size", f"it {refusal.reason}{doubt}", path)
        elif lack := offerings.inflexibility(pool, offerings.of_pool(pool.name)):
            key, found = lack
            message = f"minValues is {pool.min_values[key]} for {key}, and its sizes have {found}"
            severity = "error" if whole_catalog else "warning"
            yield pool, Finding(severity, "min-values", message, _blamed_requirement(pool, key))
    dynamic = [pool for pool in pools if not pool.static]
    for index, second in enumerate(dynamic):
        rivals = (first for first in dynamic[:index] if _overlap(first, second, offerings))
        for first in islice(rivals, _MOST_OVERLAPS):
            message = (
                f"it overlaps NodePool {first.name} at the same weight, so either may get a pod; "
                "give one a higher weight, a taint or a label of its own"
            )
            yield second, Finding("warning", "overlapping-nodepools", message, ("spec",))


def daemon_set_fit(snapshot: Snapshot) -> Iterator[Finding]:
    return daemon_set_findings(_offerings(snapshot, *snapshot.objects.node_pools))


def _offerings(snapshot: Snapshot, *pools: NodePool) -> Offerings:
    dynamic = tuple(structs.replace(pool, replicas=None, deleting=False) for pool in pools)
    objects = structs.replace(snapshot.objects, node_pools=dynamic)
    return Offerings(structs.replace(snapshot, objects=objects), [], ResourceColumns([]))


def _blamed_requirement(pool: NodePool, reason: str) -> Path:
    located = located_requirements(pool)
    exact = [path for requirement, path in located if str(requirement) in reason]
    by_key = [path for requirement, path in located if requirement.key in reason]
    return next(iter(exact + by_key), (*CLAIM, "requirements"))


def _never_has_a_size(snapshot: Snapshot, pool: NodePool) -> bool:
    """Whatever sizes the catalogue lacks."""
    own = pool_requirements(pool)
    if not all(_satisfiable(key, [r for r in own if r.key == key]) for key in {r.key for r in own}):
        return True
    families = {size.name.partition("_")[2][:1] for size in snapshot.catalog.sizes}
    by_family = [r for r in own if r.key == labels.SKU + "family"]
    if any(
        all(r.admits(family) for r in by_family) and by_family
        for family in set(labels.CLOSED_SETS[labels.SKU + "family"]) - families
    ):
        return False
    coarse = tuple(r for r in own if r.key in _COARSE and r.key not in SIZE_KEYS)
    narrowed = structs.replace(pool, requirements=coarse, labels={})
    return pool.name in _offerings(snapshot, narrowed).refusals


def _satisfiable(key: str, requirements: list[Requirement]) -> bool:
    if key in labels.CLOSED_SETS:
        absent = key.endswith(("gpu-manufacturer", "fips_enabled"))
        values = (*labels.CLOSED_SETS[key], *([None] if absent else []))
        return any(all(r.admits(value) for r in requirements) for value in values)
    if bounds := _RANGES.get(key.rpartition("/sku-")[2]):
        within = [Requirement(key, op, (str(n),)) for op, n in zip(_WITHIN, bounds, strict=True)]
        return can_all_hold([*requirements, *within])
    if key in SIZE_KEYS:
        named = {value for r in requirements for value in r.values}
        refused = tuple(name for name in named if not is_offered(name))
        return can_all_hold([*requirements, Requirement(key, "NotIn", refused)])
    return can_all_hold(requirements)


def _overlap(first: NodePool, second: NodePool, offerings: Offerings) -> bool:
    taints = [{t for t in pool.taints if t.effect in HARD} for pool in (first, second)]
    if first.weight != second.weight or taints[0] != taints[1]:
        return False
    if any(0 in pool.limits.values() for pool in (first, second)):
        return False
    own = [
        r for p in (first, second) for r in pool_requirements(p) if not is_set_by_offering(r.key)
    ]
    if not all(can_all_hold([r for r in own if r.key == key]) for key in {r.key for r in own}):
        return False
    skus = [
        set(offerings.sku_of[offerings.of_pool(pool.name)].tolist()) for pool in (first, second)
    ]
    return bool(skus[0] & skus[1])
