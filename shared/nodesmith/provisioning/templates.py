"""The kinds of node that a NodePool can launch, before a size is chosen."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, product

from msgspec import structs

from nodesmith.model import labels
from nodesmith.model.digest import digest
from nodesmith.model.nodepools import NodeClass, NodePool
from nodesmith.model.pods import Needs
from nodesmith.model.requirements import Requirement, Term
from nodesmith.model.snapshot import NodeModel, Snapshot
from nodesmith.scheduling.node_labels import class_labels, is_set_by_offering

# AKS wants room for 30 pods in a pool, and a pool of ours may have one node.
LEAST_MAX_PODS = 30

_MOST_COMBINATIONS = 200


@dataclass(frozen=True)
class Template:
    """A NodePool that allows several values for a label of its own has several templates."""

    pool: NodePool
    node_class: NodeClass
    labels: Mapping[str, str]
    max_pods: int

    @cached_property
    def digest(self) -> str:
        """Covers what cannot be changed on an agent pool, or must not differ within one."""
        settings = structs.replace(self.node_class, name="", tags={}, max_pods=self.max_pods)
        return digest([self.labels, self.pool.taints, settings])


def pool_requirements(pool: NodePool) -> Term:
    """Each template label is a requirement too."""
    written = (*pool.requirements, *(Requirement(k, "In", (v,)) for k, v in pool.labels.items()))
    # The two keys mean the same, but an on-demand agent pool carries only the second.
    return tuple(
        structs.replace(r, key=labels.PRIORITY) if r.key == labels.SCALE_SET_PRIORITY else r
        for r in written
    )


def templates_of(
    pool: NodePool, node_class: NodeClass, wanted: Iterable[Needs], snapshot: Snapshot
) -> list[Template]:
    """One for each choice of the pool's open labels that some pod asks for, and a plain one."""
    max_pods = node_class.max_pods or snapshot.default_max_pods
    fixed = {labels.NODE_POOL: pool.name, **class_labels(node_class)}
    modes = ["user", "system"]
    if snapshot.node_model is NodeModel.AGENT_POOL:
        max_pods, modes = max(max_pods, LEAST_MAX_PODS), ["user"]
    else:
        fixed[labels.NODE_CLASS] = node_class.name

    own = pool_requirements(pool)
    open_keys = sorted(
        {labels.MODE, *(r.key for r in own if not is_set_by_offering(r.key))} - set(fixed)
    )
    choices: dict[tuple[tuple[str, str], ...], None] = {}
    for term in ((), *dict.fromkeys(_terms_of(wanted, pool))):
        if term and not any(requirement.key in open_keys for requirement in term):
            continue
        chosen = []
        for key in open_keys:
            by_pool = [r for r in own if r.key == key]
            by_both = by_pool + [r for r in term if r.key == key]
            values = modes if key == labels.MODE else list(_values_to_try(by_both))
            admitted = (v for rs in (by_both, by_pool) for v in values if _admit(rs, v))
            if (value := next(admitted, values[0])) is not None:
                chosen.append((key, value))
        choices[tuple(chosen)] = None
    return [Template(pool, node_class, fixed | dict(choice), max_pods) for choice in choices]


def _terms_of(wanted: Iterable[Needs], pool: NodePool) -> Iterable[Term]:
    """What pods may ask of the labels that the pool leaves open."""
    domains: dict[str, list[Term]] = {}
    for r in (r for r in pool.requirements if not is_set_by_offering(r.key)):
        each = [(Requirement(r.key, "In", (value,)),) for value in r.values if r.operator == "In"]
        domains.setdefault(r.key, []).extend(each or [(Requirement(r.key, "Exists"),)])
    for needs in wanted:
        choices = [domains[key] for key in dict.fromkeys(needs.topology_keys) if key in domains]
        wishes = ((), *needs.preferred_terms)
        yield from needs.node_terms
        combinations = product(needs.node_terms, wishes, *choices)
        yield from (sum(terms, ()) for terms in islice(combinations, _MOST_COMBINATIONS))


def can_all_hold(requirements: Sequence[Requirement]) -> bool:
    """For requirements on one label."""
    return any(_admit(requirements, value) for value in _values_to_try(requirements))


def _admit(requirements: Sequence[Requirement], value: str | None) -> bool:
    return all(requirement.admits(value) for requirement in requirements)


def _values_to_try(requirements: Sequence[Requirement]) -> Iterator[str | None]:
    """If any value meets all the requirements, one of these does."""
    yield None
    yield from (value for r in requirements if r.operator == "In" for value in r.values)
    excluded = sum(len(r.values) for r in requirements if r.operator == "NotIn")
    bounds = [r.bound for r in requirements if r.bound is not None]
    for start in (*bounds, 0):
        yield from (str(max(start, 0) + step) for step in range(excluded + 2))
