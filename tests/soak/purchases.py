"""The safety rules on buying: intent first, never twice, never beside a rival, within ceilings."""

from collections import Counter
from datetime import timedelta
from typing import NamedTuple

from tests.soak.truth import opened

# After this long the app may give a VM up, and buy another.
_COUNTS_FOR = timedelta(minutes=12)


class Purchase(NamedTuple):
    vm: object
    pool: object
    operation: object
    # The uids of the pods that it is for.
    pods: list
    replaces: str
    # The uids of all pods that were pending when it was planned.
    answered: set


class Purchases:
    def __init__(self, simulation, judge):
        self._world, self._timeline, self._judge = simulation.world, simulation.timeline, judge
        self._made = []

    def check(self, run, moments, pool, vms):
        violate, now = self._timeline.violate, self._world.clock.now()
        operation = next(reversed(self._world.cloud.operations.values()))
        record = (opened(run.blobs.get("state.json", b"")) or {}).get("pools", {}).get(pool.name)
        claims = [c for c in record["claims"] if c["phase"] == "intended"] if record else []
        # An earlier launch's VM may have vanished before it joined, and is then made again.
        unseen = (
            sum(not c["node"] and c["phase"] == "launched" for c in record["claims"])
            if record
            else 0
        )
        # So is a spot VM that Azure took after the run's last look, since no ETag tells of that.
        gone = run.machines.get(pool.name, set()) - {vm.name for vm in pool.vms}
        taken = len(gone & self._judge.lost) if pool.spot else 0
        if not claims or len(vms) > len(claims) + unseen + taken:
            violate("intent-first", f"{len(vms)} VMs in {pool.name}, for {len(claims)} intended")
        if all(truth.has_rival or truth.mode != "provision" for truth in moments):
            violate("one-provisioner", f"{pool.name} was grown")
        pending = {uid: kind for truth in moments for uid, kind in truth.pending.items()}
        coming = [each for each in self._made if self._is_coming(each, moments)]
        new = [
            Purchase(
                vm,
                pool,
                operation,
                claim["podUids"],
                claim["replaces"],
                set.intersection(*(set(truth.pending) for truth in moments)),
            )
            for vm, claim in zip(vms, claims, strict=False)
        ]
        self._check_once(new, coming, pending)
        self._made += new
        self._timeline.counts["purchases"] += len(new)
        hour = [
            each for each in self._made if now - each.operation.started_at < timedelta(minutes=45)
        ]
        working = [each for each in hour if each.vm.joins_at]
        if all(
            t.policy and len(working) > t.policy["ceilings"]["launchesPerHour"] for t in moments
        ):
            violate("ceilings", f"{len(working)} VMs were launched within the hour")

    def _check_once(self, new, coming, pending):
        for each in new:
            if each.replaces and each.replaces in {other.replaces for other in coming}:
                self._timeline.violate("buy-once", f"replacement {each.replaces} was bought again")

        def seats_in(purchases):
            return Counter(
                pending[uid] for each in purchases for uid in each.pods if uid in pending
            )

        # Pods that have turned up since may have taken the earlier seats.
        standing = [each for each in coming if pending.keys() <= each.answered]
        # So may pods with no seat, on a VM that is packed anew because one of its pods has left.
        if pending.keys() - {uid for each in (*new, *coming) for uid in each.pods}:
            standing = [each for each in standing if pending.keys() >= {*each.pods}]
        earlier = seats_in(standing)
        wanted = Counter(pending.values())
        for kind, seats in seats_in(new).items():
            if earlier[kind] and earlier[kind] + seats > wanted[kind]:
                what = f"{seats} more seats for {wanted[kind]} pods of {kind}"
                self._timeline.violate("buy-once", f"{what}, with {earlier[kind]} on the way")

    def _is_coming(self, purchase, moments):
        vm, operation = purchase.vm, purchase.operation
        is_sound = vm in purchase.pool.vms and vm.joins_at and not (vm.broken or operation.error)
        is_new = self._world.clock.now() - operation.started_at < _COUNTS_FOR
        is_there = vm.registered_at or any(vm.name in truth.up for truth in moments)
        return is_sound and is_new and not is_there
