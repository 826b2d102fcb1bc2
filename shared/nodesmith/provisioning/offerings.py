"""Everything that could be bought, as arrays: a row for each template, size, zone and capacity."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nodesmith.model import labels
from nodesmith.model.catalog import Shortage
from nodesmith.model.nodepools import NodePool
from nodesmith.model.pods import Needs
from nodesmith.model.quantity import Resources
from nodesmith.model.requirements import Requirement, Term
from nodesmith.model.snapshot import NodeModel, Shape, Snapshot
from nodesmith.model.taints import SPOT_TAINT, Toleration
from nodesmith.provisioning.commitments import commitments
from nodesmith.provisioning.daemon_sets import DaemonSets
from nodesmith.provisioning.forecast import Forecast, add_overlaid
from nodesmith.provisioning.launchable import launchable_by
from nodesmith.provisioning.overlays import Overlaid
from nodesmith.provisioning.skus import Sku, sku_table
from nodesmith.provisioning.templates import Template
from nodesmith.scheduling.census import Site
from nodesmith.scheduling.min_values import values_among
from nodesmith.scheduling.node_affinity import Indices, LabelTable, Mask, admitted_in
from nodesmith.scheduling.node_labels import cluster_labels, is_set_by_offering
from nodesmith.scheduling.refusal import Refusal
from nodesmith.scheduling.resources import Amounts, ResourceColumns
from nodesmith.scheduling.taints import HARD, untolerated

# A node that costs nothing still counts for a little, so that none is larger than it need be.
_FREE_SHARE = 0.001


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
        shared_labels = cluster_labels(snapshot.objects.nodes, snapshot.node_model)
        self.templates: list[Template] = []
        # NodePools that have no offering at all.
        self.refusals: dict[str, Refusal] = {}

        self._sites: dict[int, Site] = {}
        rows: list[Indices] = []
        for pool in sorted(snapshot.objects.node_pools, key=lambda pool: pool.name):
            own = launchable_by(pool, wanted, snapshot, table, shared_labels)
            if isinstance(own, Refusal):
                self.refusals[pool.name] = own
            else:
                self.templates += own.templates
                rows += [own.skus] * len(own.templates)
        self.sku_of: Indices = np.concatenate([np.zeros(0, np.intp), *rows])
        self.template_of: Indices = np.repeat(np.arange(len(rows)), [len(r) for r in rows])

        self._template_labels = LabelTable([{**shared_labels, **t.labels} for t in self.templates])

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
        self._forecast = Forecast(snapshot, table)
        self.allocatable = self._allocatable(columns)
        self.has_min_values = any(template.pool.min_values for template in self.templates)
        self.daemon_sets = DaemonSets(
            snapshot.objects.daemon_sets,
            self.accepting,
            lambda own: self.allocatable if own.names == columns.names else self._allocatable(own),
            self.template_of,
        )
        # What is left for pending pods once the DaemonSets have taken theirs.
        self.room: Amounts = self.allocatable - self.daemon_sets.taken(columns)

    def __len__(self) -> int:
        return len(self.sku_of)

    def __getitem__(self, row: int) -> Offering:
        further = {name: int(own[row]) for name, own in self.overlaid.capacity.items() if own[row]}
        template, sku = self.templates[self.template_of[row]], self.skus[self.sku_of[row]]
        return Offering(template, sku, float(self.price[row]), further)

    def offers(self, row: int) -> dict[str, int]:
        offering = self[row]
        forecast = self._forecast.of(offering.template, offering.sku.size)
        return {**offering.further_resources, **forecast}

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

    def _allocatable(self, columns: ResourceColumns) -> Amounts:
        amounts = self._forecast.of_rows(self.templates, self.template_of, self.sku_of, columns)
        add_overlaid(amounts, self.overlaid.capacity, columns)
        return amounts

    def _numbered(self, by_sku: Indices) -> Indices:
        """Equal for rows of one template whose SKUs have equal numbers."""
        return np.asarray(self.template_of * len(by_sku) + by_sku[self.sku_of])

    def _by_template(self, flags: Iterable[bool]) -> Mask:
        return np.fromiter(flags, dtype=bool)[self.template_of]
