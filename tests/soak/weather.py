"""What goes wrong in Azure and in the Functions host, and the events that tell of it."""

import json
from datetime import timedelta

from nodesmith.sandbox.pod_runner import condition, time_text
from tests.soak.mishaps import Mishaps, mishap
from tests.support.events import AKS, event

_HEALTH = "Microsoft.ResourceNotifications.HealthResources."
_UPKEEP = "Microsoft.ResourceNotifications.ContainerServiceEventResources.ScheduledEventEmitted"
# AKS names no end, and its shortest maintenance window is this long.
_UPKEEP_LASTS = timedelta(hours=4)


class Weather(Mishaps):
    def __init__(self, simulation):
        super().__init__(simulation, "azure")
        self._cloud, self._timeline = self.world.cloud, simulation.timeline
        self.maintained_by = self.world.clock.now()

    def post(self, delivery):
        """An event comes never, once or twice, each time with a delay of its own."""
        text = json.dumps(delivery | {"eventTime": time_text(self.world.clock.now())})
        queue = self.world.host.hub.queues["nodesmith-events"]
        for _ in range(self.chance.choice((0, 1, 1, 1, 2))):
            self._timeline.counts["events"] += 1
            self._timeline.after(self.chance.choice((0, 0, 5, 60, 900)), lambda: queue.append(text))

    def announce_write(self, target):
        data = {"resourceUri": str(target.id)}
        self.post(event("Microsoft.Resources.ResourceWriteSuccess", "", str(target.id), data))

    @mishap(3)
    def sells_out(self):
        size = self.chance.choice(("*", "*", "Standard_D4as_v5", "Standard_D8as_v5"))
        self._cloud.faults.sold_out.add((size, self.chance.choice("123*")))
        return self._cloud.faults.sold_out.clear

    @mishap(2)
    def runs_out_of_quota(self):
        quota, used = self._cloud.quota, self._cloud.used_vcpus()
        name = self.chance.choice(("cores", "lowPriorityCores", *sorted(used)))
        before, quota[name] = quota[name], used[name] + self.chance.choice((0, 4))
        self._cloud.faults.usage_lag_vcpus = self.chance.choice((0, 100))
        return lambda: quota.update({name: before})

    @mishap(2)
    def boots_vms_that_never_join(self):
        self._cloud.faults.vms_never_join = True
        return lambda: setattr(self._cloud.faults, "vms_never_join", False)

    @mishap(2)
    def fails_the_next_operation(self):
        kind = self.chance.choice(("false_failures", "reserved_nics", "failed_updates"))
        setattr(self._cloud.faults, kind, 1)

    @mishap()
    def throttles_the_subscription(self):
        until = self.world.clock.now() + timedelta(seconds=self.chance.choice((30, 400)))
        self._cloud.throttle.subscription_blocked_until = until

    @mishap(3)
    def takes_a_spot_vm(self):
        if not (found := [(p, vm) for p, vm in self._vms() if p.spot]):
            return
        pool, vm = self.chance.choice(found)
        self._lose(vm)
        if self.chance.random() < 0.6:
            self._notify(
                vm, "Preempt", 30, self.chance.choice(("VMEventScheduled", "PreemptionScheduled"))
            )
        self._report(pool, vm, "ResourceAnnotated", annotationName="VirtualMachinePreempted")
        self._timeline.after(30, lambda: vm in pool.vms and self._cloud.evict(pool, vm))

    @mishap(3)
    def breaks_a_kubelet(self):
        if not (found := self._vms()):
            return None
        pool, vm = self.chance.choice(found)
        vm.broken = True
        self._lose(vm)
        if self.chance.random() < 0.5:
            self._report(pool, vm, "AvailabilityStatusChanged", availabilityState="Unavailable")
        return lambda: setattr(vm, "broken", False)

    @mishap()
    def schedules_a_redeploy(self):
        if not (found := self._vms()):
            return None
        _, vm = self.chance.choice(found)
        self.simulation.judge.hurried.add(vm.name)
        self._notify(vm, "Redeploy", 600, "VMEventScheduled")
        return lambda: self._notify(vm, "", 0, "")

    @mishap()
    def rolls_a_pool(self):
        cluster = self.world.cluster
        if (pool := self.chance.choice(list(cluster.pools.values()))).busy or cluster.busy:
            return
        data = {"nodePoolName": pool.name}
        self.post(event(AKS + "NodePoolRollingStarted", cluster.id, "", data))
        ended = event(AKS + "NodePoolRollingSucceeded", cluster.id, "", data)
        self._cloud.start(pool, "Upgrading", 400, lambda: self.post(ended))

    @mishap()
    def upgrades_the_control_plane(self):
        cluster = self.world.cluster
        if cluster.busy or any(pool.busy for pool in cluster.pools.values()):
            return

        def finish():
            if self.chance.random() < 0.5:
                cluster.version = f"1.34.{int(cluster.version.rpartition('.')[2]) + 1}"
            for pool in cluster.pools.values():
                self._cloud.touch(pool)
            self.announce_write(cluster)

        self._cloud.start(cluster, "Upgrading", 300, finish)

    @mishap()
    def releases_an_image(self):
        stem, _, number = self.world.cluster.latest_image.rpartition(".")
        self.world.cluster.latest_image = f"{stem}.{int(number) + 1}"

    @mishap()
    def announces_maintenance(self):
        starts = self.world.clock.now() + timedelta(minutes=self.chance.choice((10, 90)))
        at, self.maintained_by = time_text(starts), max(self.maintained_by, starts + _UPKEEP_LASTS)
        for status in ("Scheduled", "Cancelled")[: self.chance.choice((1, 2, 2))]:
            own = {"eventId": at, "eventStatus": status, "scheduledTime": at}
            data = {"resourceInfo": {"properties": own}}
            self.post(event(_UPKEEP, "", str(self.world.cluster.id), data))

    @mishap(2)
    def loses_the_orchestrations(self):
        self.world.host.hub.running.clear()

    @mishap(2)
    def breaks_the_leases(self):
        self.world.store.leases.clear()

    @mishap(2)
    def skews_the_clock(self):
        dispatcher = self.simulation.dispatcher
        dispatcher.skew = timedelta(seconds=self.chance.choice((-110, -20, 20, 110)))
        return lambda: setattr(dispatcher, "skew", timedelta(0))

    @mishap()
    def stops_the_app_for_a_while(self):
        lasts = timedelta(minutes=self.chance.choice((3, 12, 40, 90)))
        self.simulation.app_back_at = self.world.clock.now() + lasts

    def _vms(self):
        pools = (pool for pool in self.world.cluster.pools.values() if pool.name != "system")
        return [(pool, vm) for pool in pools for vm in pool.vms]

    def _lose(self, vm):
        self.say(f"({vm.name})")
        self.simulation.judge.lost.add(vm.name)
        self.simulation.has_outgrown = True

    def _notify(self, vm, what, seconds, kind):
        if node := self.simulation.api.objects["Node"].get(("", vm.name)):
            now = self.world.clock.now()
            message = (
                f"{what} Scheduled: {now + timedelta(seconds=seconds):%a, %d %b %Y %H:%M:%S} GMT"
            )
            notice = [condition(kind, True, now) | {"message": message}] if what else []
            conditions = [node["status"]["conditions"][0], *notice]
            self.world.kubectl.set_status("Node", vm.name, {"conditions": conditions})

    def _report(self, pool, vm, kind, **properties):
        own = {"targetResourceId": pool.vm_id(vm), **properties}
        self.post(event(_HEALTH + kind, "", "", {"resourceInfo": {"properties": own}}))
