"""Which pods are on which node."""

from collections import defaultdict
from collections.abc import Mapping

from nodesmith.model.pods import Pod
from nodesmith.model.snapshot import Objects


def pods_by_node(objects: Objects) -> Mapping[str, list[Pod]]:
    by_node = defaultdict(list)
    for pod in objects.pods:
        by_node[pod.node or pod.nominated_node].append(pod)
    return by_node
