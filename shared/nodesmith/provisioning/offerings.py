"""Everything that could be bought, as arrays: a row for each template, size, zone and capacity."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from nodesmith.model import labels
from nodesmith.model.catalog import Shortage
from nodesmith.model.nodepools import NodePool
from nodesmith.model.pods import Needs
from nodesmith.model.quantity import MEMORY, Resources
from nodesmith.model.requirements import Requirement, Term
from nodesmith.model.snapshot import NodeModel, Shape, Snapshot
from nodesmith.model.taints import SPOT_TAINT, Toleration
from nodesmith.provisioning.commitments import commitments
from nodesmith.provisioning.overlays import Overlaid
from nodesmith.provisioning.skus import Sku, SkuTable, sku_table
from nodesmith.provisioning.templates import Template, pool_requirements, templates_of
from nodesmith.scheduling.allocatable import allocatable, carried_over, observed_allocatable
from nodesmith.scheduling.census import Site
from nodesmith.scheduling.min_values import values_among
from nodesmith.scheduling.node_affinity import Indices, LabelTable, Mask, admitted_in
from nodesmith.scheduling.node_class import excluding_field
from nodesmith.scheduling.node_labels import (
    cluster_labels,
    is_set_by_offering,
)
from nodesmith.scheduling.refusal import Refusal, Rule
from nodesmith.scheduling.resources import Amounts, ResourceColumns
from nodesmith.scheduling.taints import HARD, untolerated

# A node that costs nothing still counts for a little, so that none is larger than it need be.
_FREE_SHARE = 0.001
# The kernel takes these out of the memory that other pods can have.
_HUGE_PAGES = "hugepages-"


@dataclass(frozen=True)
class Offering:
    template: Template
    sku: Sku
    # What it adds to the owner's bill.
    price: float
    # Those of NodeOverlays.
    further_resources: Resources

    @property
    def shape(self) -> Shape:
        return Shape(
            self.template.digest, self.sku.size.name, self.sku.zone, self.sku.capacity_type
        )


class Offerings:
    def __init__(self, snapshot: Snapshot, wanted: Sequence[Needs], columns: ResourceColumns):
        self.snapshot = snapshot
        self.commitments = commitments(snapshot)
        self.table = table = sku_table(snapshot, self.commitments)
        self.skus = table.skus
        self._cluster_labels = cluster_labels(snapshot.objects.nodes, snapshot.node_model)
        self.templates: list[Template] = []
        # NodePools that have no offering at all.
        self.refusals: dict[str, Refusal] = {}

        self._sites: dict[int, Site] = {}
        rows: list[Indices] = []
        for pool in sorted(snapshot.objects.node_pools, key=lambda pool: pool.name):
            rows += self._add_pool(pool, wanted)
        self.sku_of: Indices = np.concatenate([np.zeros(0, np.intp), *rows])
        self.template_of: Indices = np.repeat(np.arange(len(rows)), [len(r) for r in rows])

        self._template_labels = LabelTable([self._labels_of(t) for t in self.templates])

        self.list_price = table.price[self.sku_of]
        self.vcpus = table.vcpus[self.sku_of]
        self.weight = np.array([t.pool.weight for t in self.templates])[self.template_of]
        self.spot: Mask = self.admitted(Requirement(labels.CAPACITY_TYPE, "In", (labels.SPOT,)))
        self.spot_tainted: Mask = self.spot & (snapshot.node_model is NodeModel.AGENT_POOL)
        discounted = np.where(self.spot, 1, 1 - snapshot.prices.discount_percent / 100)
        self.overlaid = Overlaid(
            snapshot.objects.overlays, self.matching, self.list_price * discounted
        )
        self.price = np.where(table.covered[self.sku_of], 0, self.overlaid.price.round(8))
        # The price by which offerings are compared.
        nudges = table.nudges[self.sku_of]
        self.rank = np.maximum(self.price, self.list_price * _FREE_SHARE) * nudges
        self._learnt = _learnt(snapshot)
        self.allocatable: Amounts = self._allocatable(columns)
        self.has_min_values = any(template.pool.min_values for template in self.templates)
        # What is left for pending pods once the DaemonSets have taken theirs.
        self.room: Amounts = self.allocatable.copy()
        for daemon_set in snapshot.objects.daemon_sets:
            self.room[self.accepting(daemon_set.needs)] -= columns.matrix(
                [daemon_set.needs.requests]
            )

    def __len__(self) -> int:
        return len(self.sku_of)

    def __getitem__(self, row: int) -> Offering:
        further = {name: int(own[row]) for name, own in self.overlaid.capacity.items() if own[row]}
        template, sku = self.templates[self.template_of[row]], self.skus[self.sku_of[row]]
        return Offering(template, sku, float(self.price[row]), further)

    def offers(self, row: int) -> dict[str, int]:
        template, size = self[row].template, self[row].sku.size
        settings = (template.max_pods, template.node_class.os_disk_gb)
        forecast = allocatable(size, self.snapshot.node_model, *settings, self._learnt)
        return {**self[row].further_resources, **forecast}

    def of_pool(self, name: str) -> Mask:
        return self._by_template(template.pool.name == name for template in self.templates)

    def admitted(self, requirement: Requirement) -> Mask:
        return admitted_in(self.column(requirement.key), requirement)

    def matching(self, terms: Iterable[Term]) -> Mask:
        matched = np.zeros(len(self), dtype=bool)
        for term in terms:
            matched |= np.logical_and.reduce([~matched, *map(self.admitted, term)])
        return matched

    def tolerated(
        self, tolerations: tuple[Toleration, ...], effects: tuple[str, ...] = HARD
    ) -> Mask:
        """By the NodePool's own taints alone."""
        return self._by_template(
            untolerated(template.pool.taints, tolerations, effects) is None
            for template in self.templates
        )

    def open_to(self, tolerations: tuple[Toleration, ...]) -> Mask:
        rows = self.tolerated(tolerations)
        return rows & ~self.spot_tainted if untolerated([SPOT_TAINT], tolerations) else rows

    def accepting(self, needs: Needs) -> Mask:
        """The rows whose labels and taints admit the pod, whatever it requests."""
        rows = self.open_to(needs.tolerations)
        for terms in needs.label_choices:
            rows &= self.matching(terms)
        return rows

    def column(self, key: str) -> tuple[list[str | None], Indices]:
        """The distinct values of a label, and each row's position among them."""
        if is_set_by_offering(key):
            values, codes = self.table.column(key)
            return values, codes[self.sku_of]
        values, codes = self._template_labels.column(key)
        return values, codes[self.template_of]

    def site(self, row: int) -> Site:
        if row not in self._sites:
            own = self._template_labels.rows[self.template_of[row]]
            taints = self[row].template.pool.taints + (SPOT_TAINT,) * bool(self.spot_tainted[row])
            self._sites[row] = Site({**own, **self.table.of(self.sku_of[row])}, taints)
        return self._sites[row]

    def inflexibility(self, pool: NodePool, rows: Mask) -> tuple[str, int] | None:
        """A label of which `rows` have fewer values than the pool's minValues, and how many."""
        own = self.of_pool(pool.name)
        for key, least in pool.min_values.items():
            # A label of the pool's own has its values whatever the size.
            if is_set_by_offering(key):
                values, codes = self.column(key)
                codes = (
                    np.where(codes == values.index(None), -1, codes) if None in values else codes
                )
                sizes = self.column(labels.INSTANCE_TYPE)[1]
                if (found := values_among(rows[own], sizes[own], codes[own])) < least:
                    return key, found
        return None

    def flexible(self, rows: Mask) -> Mask:
        """`rows`, less those of each NodePool whose minValues they do not meet."""
        for pool in self.snapshot.objects.node_pools if self.has_min_values else ():
            if pool.min_values and self.inflexibility(pool, rows):
                rows = rows & ~self.of_pool(pool.name)
        return rows

    def short(self, shortage: Shortage) -> Mask:
        hit = [
            shortage.family in ("", sku.size.family.lower())
            and sku.size.vcpus >= shortage.min_vcpus
            and shortage.zone in ("", sku.zone)
            and shortage.capacity_type in ("", sku.capacity_type)
            for sku in self.skus
        ]
        return np.array(hit, dtype=bool)[self.sku_of]

    def row_of(self, shape: Shape) -> int | None:
        size, *place = shape.vm_size, shape.zone, shape.capacity_type
        rows = self._by_template(template.digest == shape.template for template in self.templates)
        rows &= self.admitted(Requirement(labels.INSTANCE_TYPE, "In", (size,)))
        for row in np.flatnonzero(rows).tolist():
            if [(sku := self.skus[self.sku_of[row]]).zone, sku.capacity_type] == place:
                return int(row)
        return None

    def in_each_zone(self, row: int) -> Indices:
        """The rows that differ from this one in their zone at most."""
        rows = np.flatnonzero(self._products == self._products[row])
        return np.asarray(rows[self.price[rows] == self.price[row]])

    @cached_property
    def shape_of(self) -> Indices:
        """For each row, the first of its shape. Only what pays for it can tell two apart."""
        shapes = self._numbered(self.table.shapes)
        _, firsts, numbers = np.unique(shapes, return_index=True, return_inverse=True)
        return np.asarray(firsts[numbers])

    @cached_property
    def _products(self) -> Indices:
        return self._numbered(self.table.products)

    def _numbered(self, by_sku: Indices) -> Indices:
        """Equal for rows of one template whose SKUs have equal numbers."""
        return np.asarray(self.template_of * len(by_sku) + by_sku[self.sku_of])

    def _by_template(self, flags: Iterable[bool]) -> Mask:
        return np.fromiter(flags, dtype=bool)[self.template_of]

    def _labels_of(self, template: Template) -> dict[str, str]:
        return {**self._cluster_labels, **template.labels}

    def _add_pool(self, pool: NodePool, wanted: Iterable[Needs]) -> list[Indices]:
        classes = {c.name: c for c in self.snapshot.objects.node_classes}
        if unusable := _unusable(pool, classes):
            self.refusals[pool.name] = Refusal(Rule.NODE_POOL_UNUSABLE, unusable)
            return []
        templates = templates_of(pool, classes[pool.node_class], wanted, self.snapshot)
        allowed = np.ones(len(self.skus), dtype=bool)
        for requirement in pool_requirements(pool):
            if is_set_by_offering(requirement.key):
                allowed &= admitted_in(self.table.column(requirement.key), requirement)
            else:
                allowed &= requirement.admits(self._labels_of(templates[0]).get(requirement.key))
            if not allowed.any():
                self.refusals[pool.name] = _no_size(requirement, self.snapshot.node_model)
                return []
        rows = np.flatnonzero(allowed)
        by_size = [excluding_field(templates[0].node_class, size) for size in self.table.sizes]
        sizes = self.table.size_of[rows]
        excluded = np.array([bool(field) for field in by_size])[sizes]
        if excluded.all():
            fields = ", ".join(sorted({by_size[size] for size in sizes.tolist()}))
            reason = f"allows only sizes that AKSNodeClass {pool.node_class} rules out by {fields}"
            self.refusals[pool.name] = Refusal(Rule.NO_SIZE, reason)
            return []
        self.templates += templates
        return [rows[~excluded]] * len(templates)

    def _allocatable(self, columns: ResourceColumns) -> Amounts:
        size_of = self.table.size_of[self.sku_of]
        result = np.zeros((len(self), len(columns.names)), dtype=np.int64)
        learnt = tuple((key, tuple(own.items())) for key, own in sorted(self._learnt.items()))
        for index, template in enumerate(self.templates):
            settings = (self.snapshot.node_model, template.max_pods, template.node_class.os_disk_gb)
            rows = self.template_of == index
            result[rows] = _room_by_size(self.table, columns.names, *settings, learnt)[
                size_of[rows]
            ]
        for name, offered in self.overlaid.capacity.items():
            if name in columns.names:
                column = result[:, columns.names.index(name)]
                column[:] = np.where(column > 0, column, offered)
            if name.startswith(_HUGE_PAGES):
                result[:, columns.names.index(MEMORY)] -= offered
        return result


@lru_cache(maxsize=64)
def _room_by_size(
    table: SkuTable,
    resources: tuple[str, ...],
    model: NodeModel,
    max_pods: int,
    os_disk_gb: int,
    learnt: tuple[tuple[str, tuple[tuple[str, int], ...]], ...],
) -> Amounts:
    known = {key: dict(own) for key, own in learnt}
    forecasts = (allocatable(size, model, max_pods, os_disk_gb, known) for size in table.sizes)
    return ResourceColumns([dict.fromkeys(resources, 0)]).room(forecasts)


def _learnt(snapshot: Snapshot) -> dict[str, Resources]:
    if snapshot.node_model is NodeModel.NAP:
        return {}
    seen = {**snapshot.learnt, **observed_allocatable(snapshot.objects.nodes)}
    return carried_over(seen, snapshot.catalog)


def _unusable(pool: NodePool, classes: Iterable[str]) -> str:
    if pool.static:
        return "is static (spec.replicas) and does not launch for pods"
    if pool.deleting:
        return "is being deleted"
    if pool.node_class not in classes:
        return f"refers to AKSNodeClass {pool.node_class}, which does not exist; create it"
    return ""


def _no_size(requirement: Requirement, model: NodeModel) -> Refusal:
    if requirement.key == labels.MODE and model is NodeModel.AGENT_POOL:
        reason = "asks for system nodes, and nodesmith launches only User agent pools"
        return Refusal(Rule.NODE_POOL_UNUSABLE, reason)
    return Refusal(
        Rule.NO_SIZE,
        f"has no size in the catalogue left once it requires {requirement}; widen that",
    )
