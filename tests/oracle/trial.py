"""Holds one case's plan against the scheduler, in both directions."""

import copy
import json
import random
import tempfile
import time
from collections import Counter
from pathlib import Path

from nodesmith.api.inputs import Inputs
from nodesmith.model.snapshot import NodeModel
from nodesmith.provisioning.planner import make_plan
from tests.oracle import reference
from tests.oracle.bench import key_of, pinned
from tests.support.objects import CAPACITY, REQUIRED, SKU, ZONE

_QUIET_SECONDS = 1.5
_MOST_PODS_RETRIED = 4


class Disagreement(AssertionError):
    pass


def plan_for(case):
    """The plan as it is printed, and an order in which its pods are to be acceptable."""
    with tempfile.TemporaryDirectory() as folder:
        manifests, catalog = Path(folder, "case.json"), Path(folder, "catalog.csv")
        manifests.write_text(json.dumps(case.manifests()))
        catalog.write_text(reference.CATALOG)
        inputs = Inputs([str(manifests)], str(catalog), node_model=NodeModel(case.model))
        plan = make_plan(inputs.snapshot())
    return plan.to_json(), [pod.key for pod in plan.order]


class Trial:
    def __init__(self, bench, case, plan, order):
        self._bench, self._case, self._plan, self._order = bench, case, plan, order
        self._pools = {pool["metadata"]["name"]: pool for pool in case.pools}
        self._bought = {name: [] for name in self._pools}
        self._random = random.Random(case.prefix)
        self.counts = Counter(cases=1)

    def run(self):
        """Raises Disagreement."""
        try:
            self._build_cluster()
            self._planned_pods_are_accepted()
            self._the_others_fit_nowhere()
        finally:
            self._bench.clear([f"{self._case.prefix}-{name}" for name in ("one", "two")])
        return self.counts

    def _build_cluster(self):
        bench, case = self._bench, self._case
        bench.kubectl.apply(*case.surroundings, *case.generated_claims)
        for body in case.nodes:
            bench.add_node(body)
        for new in self._plan["nodes"]:
            pool = self._pools[new["nodePool"]]
            wanted = {SKU + "name": new["vmSize"], ZONE: new["zone"], CAPACITY: new["capacityType"]}
            wanted[reference.RACK] = new["labels"].get(reference.RACK)
            kinds = reference.kinds_of_node(pool)
            labels = next((k for k in kinds if all(k.get(x) == wanted[x] for x in wanted)), None)
            self._bought[new["nodePool"]].append(labels)
            if not (labels and self._within_limits(pool)):
                raise Disagreement(f"NodePool {new['nodePool']} cannot launch {new['name']}")
            self._launch(new["name"], labels, pool)
        for body in case.running:
            bench.add_running(body)
        names = [n["metadata"]["name"] for n in case.nodes] + [
            n["name"] for n in self._plan["nodes"]
        ]
        bench.start_daemons(case.daemon_sets, names)

    def _planned_pods_are_accepted(self):
        bench, plan = self._bench, self._plan
        places = {pod: n["name"] for n in plan["nodes"] + plan["existing"] for pod in n["pods"]}
        left_out = [entry["pod"] for entry in plan["unschedulable"]]
        if sorted([*self._order, *left_out]) != sorted(self._case.pending):
            raise Disagreement("the plan does not name each pod once")
        pods = [pinned(self._case.pending[key], places[key]) for key in self._order]
        self.counts["pods accepted"] += len(pods)
        bench.kubectl.apply(*self._random.sample(pods, len(pods)))
        if bench.settle(pods, _QUIET_SECONDS):
            return
        # A pod that is bound first can bar another, as when both could start an affinity group.
        self.counts["cases that needed the plan's order"] += 1
        print(f"{self._case.prefix} needs the plan's order", flush=True)
        bench.remove(pods)
        # The scheduler looks once a second whether a pod that waits for its disk is still there.
        time.sleep(2)
        bench.catch_up()
        for key, body in zip(self._order, map(self._afresh, pods), strict=True):
            node, reason = bench.offer([body])[key_of(body)]
            if not node:
                raise Disagreement(f"{key} is refused on {places[key]}: {reason}")

    def _the_others_fit_nowhere(self):
        """New nodes are tried a domain at a time, since a domain changes what spreads allow."""
        entries = self._random.sample(self._plan["unschedulable"], len(self._plan["unschedulable"]))
        distinct = {json.dumps(self._case.pending[e["pod"]]["spec"]): e for e in entries}
        tried = {entry["pod"]: entry for entry in list(distinct.values())[:_MOST_PODS_RETRIED]}
        if not tried:
            return
        self.counts["pods refused"] += len(tried)
        batches = {(): []}
        for pool in self._case.pools:
            for labels in reference.kinds_of_node(pool):
                if self._within_limits(pool, labels):
                    domain = (labels[ZONE], labels[CAPACITY])
                    batches.setdefault(domain, []).append((labels, pool))
        for number, (domain, batch) in enumerate(batches.items()):
            names = [f"{self._case.prefix}-try{number}-{i}" for i in range(len(batch))]
            for name, (labels, pool) in zip(names, batch, strict=True):
                self._launch(name, labels, pool)
            daemons = self._bench.start_daemons(self._case.daemon_sets, names)
            pods = [self._case.pending[key] for key in tried]
            pods = [body for body in pods if "0" not in domain or not self._kept_zonal(body)]
            for key, (node, _) in self._bench.offer(pods).items():
                if node:
                    raise Disagreement(f"{key} fits on {node} {domain}: {tried[key]['reason']}")
            self._bench.remove(pods + daemons)
            for name in names:
                self._bench.kubectl.delete("Node", name)

    def _kept_zonal(self, body):
        """By design, a pod that is kept apart from others by zone gets no node in zone `0`."""
        everyone = [*self._case.running, *self._case.pending.values()]
        anti = [b["spec"]["affinity"]["podAntiAffinity"].get(REQUIRED, []) for b in everyone]
        terms = [*body["spec"]["topologySpreadConstraints"], *(t for each in anti for t in each)]
        return any(term["topologyKey"] == ZONE for term in terms)

    def _afresh(self, body):
        """A claim remembers the node that was chosen for it."""
        body = copy.deepcopy(body)
        body["metadata"]["name"] += "-again"
        claims = {key_of(claim): claim for claim in self._case.generated_claims}
        for mount in (volume["persistentVolumeClaim"] for volume in body["spec"]["volumes"]):
            if claim := claims.get(f"{body['metadata']['namespace']}/{mount['claimName']}"):
                mount["claimName"] += "-again"
                metadata = claim["metadata"] | {"name": mount["claimName"]}
                self._bench.kubectl.apply(claim | {"metadata": metadata})
        return body

    def _within_limits(self, pool, *more):
        bought = self._bought[pool["metadata"]["name"]]
        return reference.within_limits(pool, self._case.nodes, [*bought, *more])

    def _launch(self, name, labels, pool):
        node, csi_node = reference.launched(
            name, labels, pool, self._case.node_class, self._case.model
        )
        self._bench.kubectl.apply(csi_node)
        self._bench.add_node(node)
