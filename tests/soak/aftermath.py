"""What must hold once the faults have stopped: pods run, and nothing is leaked or held."""

from nodesmith.sandbox.kubectl import is_finished
from nodesmith.sandbox.simulated.availability import is_ready
from tests.soak.truth import NODE_POOL, Truth, is_up, stored, taint_keys


def left_over(simulation):
    """Yields a rule and what breaks it."""
    truth = Truth(simulation, simulation.dispatcher.skew)
    yield from _pods(simulation, truth)
    yield from _edits(simulation, truth)
    yield from _work(simulation, truth)
    yield from _machines(simulation, truth)
    if simulation.scene.name == "assist":
        yield from _naps_machines(simulation, truth)


def _pods(simulation, truth):
    """There is no stand-in for the cluster autoscaler, so nothing else makes up for lost room."""
    is_supplied = truth.mode == "provision" or simulation.world.cluster.nap
    is_supplied &= all(each["state"] != "cancelled" for each in simulation.runbook.migrations)
    if is_supplied or not simulation.has_outgrown:
        for pod in simulation.world.user_pods():
            if not (is_ready(pod) or is_finished(pod)):
                yield "pods-run", f"{pod['metadata']['name']} on {pod['spec'].get('nodeName')!r}"


def _edits(simulation, truth):
    world = simulation.world
    for node in world.kubectl.all("Node"):
        ours = [key for key in sorted(taint_keys(node)) if key.startswith("nodesmith.io/")]
        ours += [
            key for key in node["metadata"]["labels"] if key.endswith("external-load-balancers")
        ]
        ours += ["a cordon"] * bool(node["spec"].get("unschedulable"))
        for each in ours:
            yield "nothing-held", f"{node['metadata']['name']} has {each}"
    for pod in world.user_pods():
        metadata = pod["metadata"]
        if "nodesmith.io/released" in metadata["labels"] or metadata["namespace"] == "nodesmith":
            yield "nothing-held", f"pod {metadata['name']} is released, or a placeholder"
        # On a pod that is bound, a nomination has no effect.
        if pod["status"].get("nominatedNodeName") and not pod["spec"].get("nodeName"):
            yield "nothing-held", f"pod {metadata['name']} is nominated"


def _work(simulation, truth):
    for drain in truth.agenda.get("drains", {}).values():
        yield "work-ends", f"drain {drain['id']} is {drain['stage']}: {drain['waitsFor']}"
    if truth.agenda.get("tenure") or not simulation.runbook.is_done:
        states = [(each["state"], each["waitsFor"]) for each in simulation.runbook.migrations]
        yield "work-ends", f"a migration has the cluster: {states}"
    for name in simulation.host.hub.running:
        yield "work-ends", f"orchestration {name} runs on"


def _should_have_gone(truth, node):
    is_static = truth.pool_of[node] == "static"
    return node not in truth.occupied and not (is_static or truth.is_paused)


def _naps_machines(simulation, truth):
    """The budgets that the app writes must let NAP remove an empty node."""
    world = simulation.world
    pools = {pool["metadata"]["name"]: pool["spec"] for pool in world.kubectl.all("NodePool")}
    for claim in world.cluster.nap_claims.values():
        name, pool = claim.vms[0].name, pools[claim.properties["nodeLabels"][NODE_POOL]]
        if name in truth.up and "replicas" not in pool and _should_have_gone(truth, name):
            yield "nothing-leaks", f"NAP's {name} is empty"


def _machines(simulation, truth):
    if truth.mode != "provision":
        return
    world, records = simulation.world, stored(simulation.world, "state").get("pools", {})
    nodes = {node["metadata"]["name"]: node for node in world.user_nodes()}
    claimed = {c["node"]: c["phase"] for record in records.values() for c in record["claims"]}
    pools = simulation.users.own_pools()
    vms = {vm.name for pool in world.cluster.pools.values() for vm in pool.vms}
    for name, phase in claimed.items():
        if phase != "ready" or name not in vms:
            yield "nothing-leaks", f"the claim for {name!r} is {phase}"
    for name, node in nodes.items():
        if (
            name not in vms
            and node["metadata"]["labels"]["agentpool"] in simulation.judge.own_pools
        ):
            yield "nothing-leaks", f"Node {name} has no VM"
    for pool in pools:
        for vm in pool.vms:
            if vm.name not in claimed or vm.name not in nodes or not is_up(nodes[vm.name]):
                yield "nothing-leaks", f"VM {vm.name} has no claim, or no working Node"
            elif _should_have_gone(truth, vm.name):
                yield "nothing-leaks", f"{vm.name} is empty"
        if not (pool.vms or truth.is_paused):
            yield "nothing-leaks", f"agent pool {pool.name} is empty"
