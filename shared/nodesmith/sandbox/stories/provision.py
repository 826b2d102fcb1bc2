"""Pending pods get nodes, and the nodes go when the pods do."""

from nodesmith.sandbox import fixtures
from nodesmith.sandbox.stories.story import Story, expect


class ProvisionStory(Story):
    TOLD = ("launched", "refused", "ready", "deleting")

    def play(self) -> None:
        world, kubectl = self._world, self._world.kubectl
        kubectl.apply(fixtures.NODE_POOL)
        world.register("provision")

        self._chapter("Three pods of 2 CPU are Pending.")
        kubectl.apply(fixtures.deployment("web", 3))
        self._wait_for_pods(3)
        expect(len(world.user_nodes()) == 1, "the three pods should share one node")

        self._chapter("A batch of 10 pods of 3 CPU arrives, and zone 2 has just sold out.")
        world.cloud.faults.sold_out.add(("*", "2"))
        kubectl.apply(fixtures.deployment("batch", 10, cpu="3", memory="4Gi"))
        self._wait_for_pods(13)

        self._chapter("Both workloads scale to zero.")
        kubectl.scale("web", 0)
        kubectl.scale("batch", 0)
        self._wait_for(lambda: not world.claims())
        expect(not world.user_nodes(), "no node should be left")
        self._say("The nodes are gone")
        self._wait_for(lambda: list(world.cluster.pools) == ["system"])
        self._say("Their agent pools are gone")
        self._chapter(f"Done: {world.cloud.vms_bought} VMs bought, and nothing is left behind.")
