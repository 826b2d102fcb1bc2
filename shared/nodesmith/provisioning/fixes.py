"""Works out the smallest change that would give a pod a node."""

import math

import numpy as np
from msgspec import structs

from nodesmith.manifests.fields import closest
from nodesmith.model import labels
from nodesmith.model.nodepools import NodePool
from nodesmith.model.quantity import PODS, STORAGE, describe, is_extended
from nodesmith.model.requirements import Requirement
from nodesmith.provisioning.offerings import Offerings
from nodesmith.provisioning.problem import Problem
from nodesmith.provisioning.templates import pool_requirements
from nodesmith.scheduling.allocatable import USABLE_DISK
from nodesmith.scheduling.node_labels import is_set_by_offering, label_advice
from nodesmith.scheduling.resources import how_many_fit


class Fixes:
    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._unbounded: dict[str, Offerings] = {}

    def widening(self, pool: NodePool, group: int) -> str:
        """The one requirement of the pool to widen, if that would do, for the cheapest size."""
        needs, offerings = self._problem.groups[group].needs, self._without_requirements(pool)
        roomy = how_many_fit(offerings.room, self._problem.requests[group]) > 0
        fitting = offerings.accepting(needs) & roomy
        own = [r for r in pool_requirements(pool) if is_set_by_offering(r.key)]
        ways = []
        for key in dict.fromkeys(requirement.key for requirement in own):
            rows = fitting & offerings.matching([tuple(r for r in own if r.key != key)])
            if rows.any():
                row = int(np.where(rows, offerings.price, np.inf).argmin())
                ways.append((offerings.price[row], key, row))
        if not ways:
            return ""
        _, key, row = min(ways)
        value, size = offerings.site(row).labels.get(key), offerings[row].sku.size.name
        allowed = f"{key} {value}" if value else f"nodes without {key}"
        return f"allow {allowed} in its requirements, and a {size} would take the pod"

    def for_resource(self, pool: NodePool, group: int, resource: str, most: int) -> str:
        asked = self._problem.groups[group].needs.requests[resource]
        if resource == STORAGE:
            more = math.ceil((asked - most) / (USABLE_DISK * 10**9))
            return f"raise osDiskSizeGB of AKSNodeClass {pool.node_class} by {more}"
        if resource == PODS:
            return f"raise maxPods of AKSNodeClass {pool.node_class}"
        if widening := self.widening(pool, group):
            return widening
        if most:
            return f"request at most {describe(resource, most)}"
        if resource.endswith("/gpu"):
            return "use a NodePool and a catalogue that have such GPUs"
        if is_extended(resource) or resource.startswith("hugepages-"):
            return "no new node is known to offer that, so it needs a node pool of your own"
        return "lower the DaemonSets' requests, or allow larger sizes"

    def _without_requirements(self, pool: NodePool) -> Offerings:
        if pool.name not in self._unbounded:
            problem = self._problem
            loose = structs.replace(
                pool,
                requirements=tuple(r for r in pool.requirements if not is_set_by_offering(r.key)),
                labels={k: v for k, v in pool.labels.items() if not is_set_by_offering(k)},
                min_values={},
            )
            objects = structs.replace(problem.snapshot.objects, node_pools=(loose,))
            self._unbounded[pool.name] = Offerings(
                structs.replace(problem.snapshot, objects=objects),
                [group.needs for group in problem.groups],
                problem.columns,
            )
        return self._unbounded[pool.name]


def label_fix(requirement: Requirement, offerings: Offerings) -> str:
    """For a requirement of the pod that no widening of the NodePool's would meet."""
    key = requirement.key
    if advice := label_advice(requirement):
        return advice
    if key in (labels.HOSTNAME, labels.NODE_NAME, *labels.AGENT_POOL_KEYS):
        return "no new node can have that name, so make room there or drop the requirement"
    known = sorted(filter(None, offerings.column(key)[0]))
    if requirement.operator == "In" and known and not set(requirement.values) & set(known):
        meant = closest(requirement.values[0], known) if requirement.values else ""
        if is_set_by_offering(key):
            return f"the catalogue has {meant or ', '.join(known[:6])}, and not that"
        if meant:
            return f"check the spelling against {meant}, or add the label to the NodePool"
    if is_set_by_offering(key):
        return "no size meets all of the pod's requirements and the NodePool's, so drop one"
    if key == labels.NODE_POOL or requirement.operator in ("NotIn", "DoesNotExist"):
        return "drop that requirement to use this NodePool"
    return "add that label to the NodePool's template"
