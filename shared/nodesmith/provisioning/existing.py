"""Fits pending pods onto the nodes that are there, or on their way, before anything is bought."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from nodesmith.model import labels
from nodesmith.model.pods import Needs
from nodesmith.model.quantity import Resources, total
from nodesmith.model.snapshot import Objects
from nodesmith.provisioning.groups import Group
from nodesmith.scheduling.node_affinity import LabelTable, Mask
from nodesmith.scheduling.resources import Amounts, ResourceColumns, how_many_fit
from nodesmith.scheduling.taints import lasting_taints, untolerated


class ExistingNodes:
    def __init__(self, objects: Objects, columns: ResourceColumns) -> None:
        usable = (n for n in objects.nodes if (n.ready or n.starting) and not n.deleting)
        self.nodes = sorted(usable, key=lambda node: (node.starting, node.name))
        self._labels = LabelTable([{labels.NODE_NAME: n.name, **n.labels} for n in self.nodes])
        startup = {pool.name: pool.startup_taints for pool in objects.node_pools}
        taints = [lasting_taints(node, startup.get(node.node_pool, ())) for node in self.nodes]
        self._taint_sets = {own: index for index, own in enumerate(dict.fromkeys(taints))}
        self._taint_set_of = np.array([self._taint_sets[own] for own in taints], dtype=np.intp)

        requests: dict[tuple[str, bool], list[Resources]] = defaultdict(list)
        for pod in objects.pods:
            requests[pod.holds_room_on, pod.owner_kind == "DaemonSet"].append(pod.needs.requests)
        used, daemons_running = (
            columns.matrix(total(requests[node.name, daemon]) for node in self.nodes)
            for daemon in (False, True)
        )
        daemons_due = np.zeros_like(used)
        for daemon_set in objects.daemon_sets:
            daemons_due[self.accepting(daemon_set.needs)] += columns.matrix(
                [daemon_set.needs.requests]
            )
        self.room: Amounts = (
            columns.matrix(node.allocatable for node in self.nodes)
            - used
            - np.maximum(daemons_running, daemons_due)
        )

    def accepting(self, needs: Needs) -> Mask:
        tolerated = [untolerated(taints, needs.tolerations) is None for taints in self._taint_sets]
        rows: Mask = np.array(tolerated, dtype=bool)[self._taint_set_of]
        return rows & self._labels.matching(needs.node_terms)

    def fill(
        self, groups: Sequence[Group], requests: Amounts, waiting: Amounts
    ) -> dict[str, Counter[int]]:
        """How many pods of each group go on each node. They are taken off `waiting`."""
        placed: dict[str, Counter[int]] = defaultdict(Counter)
        if not self.nodes:
            return placed
        accepting = [self.accepting(group.needs) for group in groups]

        def place(group: int, row: int, at_most: int) -> None:
            fitting = how_many_fit(self.room[row : row + 1], requests[group])[0]
            if accepting[group][row] and (count := int(min(at_most, waiting[group], fitting))):
                self.room[row] -= count * requests[group]
                waiting[group] -= count
                placed[self.nodes[row].name][group] += count

        # First-fit would not rebuild a tight packing, and the pods left over would be bought twice.
        by_digest = {group.digest: index for index, group in enumerate(groups)}
        for row, node in enumerate(self.nodes):
            for digest, count in node.bought_for.items():
                if digest in by_digest:
                    place(by_digest[digest], row, count)

        share = (requests / np.maximum(self.room.max(axis=0), 1)).max(axis=1)
        choices = [rows.sum() for rows in accepting]
        priority = [group.needs.priority for group in groups]
        for group in sorted(
            range(len(groups)), key=lambda g: (-priority[g], choices[g], -share[g])
        ):
            fitting = how_many_fit(self.room, requests[group]) * accepting[group]
            for row in np.flatnonzero(fitting).tolist():
                if not waiting[group]:
                    break
                place(group, row, waiting[group])
        return placed
