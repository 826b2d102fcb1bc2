"""The nodes that are there or on their way, and the room that is left on them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from nodesmith.model.nodes import Node
from nodesmith.model.pods import Needs, Pod
from nodesmith.model.quantity import DISKS, Resources, total
from nodesmith.model.snapshot import Snapshot
from nodesmith.provisioning.daemon_sets import arriving, in_order
from nodesmith.scheduling.between_pods import RulesBetweenPods
from nodesmith.scheduling.census import Host, Site
from nodesmith.scheduling.node_affinity import LabelTable, Mask
from nodesmith.scheduling.node_labels import lasting_labels
from nodesmith.scheduling.resources import Amounts, ResourceColumns
from nodesmith.scheduling.taints import HARD, lasting_taints, untolerated


@dataclass(eq=False)
class PresentHost(Host):
    node: Node


class SiteTable:
    """Tests a pod's labels and taints against many nodes at once."""

    def __init__(self, sites: Sequence[Site]) -> None:
        self.labels = LabelTable([site.labels for site in sites])
        distinct = dict.fromkeys(site.taints for site in sites)
        self._taint_sets = {own: index for index, own in enumerate(distinct)}
        self._taint_set_of = np.array([self._taint_sets[s.taints] for s in sites], dtype=np.intp)

    def tolerated(self, needs: Needs, effects: tuple[str, ...] = HARD) -> Mask:
        flags = [untolerated(own, needs.tolerations, effects) is None for own in self._taint_sets]
        return np.array(flags, dtype=bool)[self._taint_set_of]

    def accepting(self, needs: Needs) -> Mask:
        rows = self.tolerated(needs)
        for terms in needs.label_choices:
            rows &= self.labels.matching(terms)
        return rows


class ExistingNodes:
    """Every node is here, because even one that can take no pod is a domain of a spread."""

    def __init__(
        self, snapshot: Snapshot, columns: ResourceColumns, rules: RulesBetweenPods
    ) -> None:
        objects = snapshot.objects
        nodes = sorted(objects.nodes, key=lambda node: (node.starting, node.name))
        startup = {pool.name: pool.startup_taints for pool in objects.node_pools}
        self.hosts = [
            PresentHost(Site(lasting_labels(n), lasting_taints(n, startup.get(n.node_pool, ()))), n)
            for n in nodes
        ]
        self.usable: Mask = np.array(
            [(node.ready or node.starting) and not node.deleting for node in nodes], dtype=bool
        )
        disks = {size.name.lower(): {DISKS: size.data_disks} for size in snapshot.catalog.sizes}
        offered = {n.name: {**disks.get(n.vm_size.lower(), {}), **n.allocatable} for n in nodes}
        pods = self._pods_by_node(snapshot, offered)
        for host in self.hosts:
            rules.census.open(host)
            for pod in pods[host.node.name]:
                rules.census.count(rules.marks(pod), host)
        rules.census.keep_as_baseline()

        used = (total(pod.needs.requests for pod in pods[node.name]) for node in nodes)
        self.room: Amounts = columns.room(offered[n.name] for n in nodes) - columns.matrix(used)

    def _pods_by_node(
        self, snapshot: Snapshot, offered: Mapping[str, Resources]
    ) -> dict[str, list[Pod]]:
        """With the DaemonSet pods that are yet to arrive."""
        pods: dict[str, list[Pod]] = defaultdict(list)
        running = set()
        for pod in snapshot.objects.pods:
            pods[pod.holds_room_on].append(pod)
            if pod.owner_kind == "DaemonSet":
                running.add((pod.holds_room_on, pod.namespace, pod.owner_name))
        table = SiteTable([host.site for host in self.hosts])
        due: dict[str, list[Pod]] = defaultdict(list)
        for daemon in in_order(snapshot.objects.daemon_sets):
            for row in np.flatnonzero(table.accepting(daemon.needs)).tolist():
                name = self.hosts[row].node.name
                if (name, daemon.namespace, daemon.name) not in running:
                    due[name].append(daemon)
        for name, own in due.items():
            pods[name] += arriving(own, offered[name], pods[name])
        return pods
