"""Remembers why Azure refused a launch, so that the next plan goes elsewhere."""

from datetime import timedelta

from nodesmith.control.arm_errors import ArmError, Fault
from nodesmith.control.backoff import Backoff, retry_time
from nodesmith.control.market import QuotaCap
from nodesmith.control.pauses import pause_node_pool, strike
from nodesmith.control.state import Facts, Hold, OwnPool, Phase, held
from nodesmith.control.survey import BUSY_WAIT
from nodesmith.control.tick import Tick
from nodesmith.model import labels
from nodesmith.model.catalog import REGION_QUOTA, SPOT_QUOTA, Shortage, VmSize

_QUOTA_WAIT = timedelta(minutes=10)
_SETTING_WAIT = timedelta(minutes=5)
_SHORTAGE_WAITS = {
    Fault.ZONE_FULL: timedelta(hours=1),
    Fault.REGION_FULL: timedelta(hours=1),
    Fault.ZONE_REFUSED: timedelta(hours=23),
    Fault.SIZE_REFUSED: timedelta(hours=23),
}
_QUOTA_FAULTS = (Fault.FAMILY_QUOTA, Fault.REGION_QUOTA, Fault.SPOT_QUOTA)


def remember(tick: Tick, facts: Facts, record: OwnPool, error: ArmError, nodes: int) -> None:
    """`nodes` is how many were asked for."""
    fault, shape, now = error.fault, record.shape, tick.now
    what = f"{nodes} x {describe_pool(record, facts)}"
    tick.report.act("refused", f"Azure refused {what}: {error.cause}")
    market = tick.market(facts)
    size = market.priced_sizes().size(shape.vm_size)
    if size and fault in _QUOTA_FAULTS:
        names = {Fault.REGION_QUOTA: REGION_QUOTA, Fault.SPOT_QUOTA: SPOT_QUOTA}
        name = names.get(fault, size.quota_names(shape.capacity_type)[0])
        # A figure that would allow the same request again cannot be right.
        left = error.vcpus_left if error.vcpus_left < nodes * size.vcpus else 0
        market.remember(QuotaCap(now + _QUOTA_WAIT, name, left))
    elif size and fault in _SHORTAGE_WAITS:
        market.remember(_shortage(tick, facts, record, size, error))
    elif fault is Fault.POOL_THROTTLED:
        if any(
            "throttled" in held(p.hold, now) for p in tick.state.pools.values() if p is not record
        ):
            # Two pools at once: the limit is not the pool's own after all.
            backoff = Backoff(tick.ports.store, tick.ports.clock, tick.cluster.subscription)
            backoff.wait_until(retry_time(error, now))
        record.hold = Hold(
            until=retry_time(error, now), reason=f"agent pool {record.name} is throttled"
        )
    elif fault is Fault.POOL_BUSY:
        record.hold = Hold(until=now + BUSY_WAIT, reason=f"agent pool {record.name} is busy")
    elif fault is Fault.CLUSTER_BUSY:
        reason = f"An operation on the cluster blocks launches. {error}"
        tick.state.hold = Hold(until=now + BUSY_WAIT, reason=reason)
    elif fault is Fault.LABEL_REFUSED and not tick.state.karpenter_labels_refused:
        tick.state.karpenter_labels_refused = True
    elif error.status == 200 and fault is not Fault.SUBNET_FULL:
        record.hold = Hold(until=now + _SETTING_WAIT, reason=f"its last launch failed. {error}")
        for claim in record.in_phase(Phase.LAUNCHED)[:1]:
            strike(tick, record.node_pool, claim, str(error))
    elif fault is not Fault.THROTTLED:
        # A full subnet, a missing role or a bad setting: another size would fare no better.
        # Only a setting can be a pod's own choice.
        is_setting = error.status == 400 and fault is not Fault.SUBNET_FULL
        claims = record.in_phase(Phase.INTENDED)[:1] if is_setting else []
        blamed = claims[0].workloads[:1] if claims else []
        why = f"a launch was refused. {error}"
        pause_node_pool(tick, record.node_pool, _SETTING_WAIT, why, blamed)


def describe_pool(record: OwnPool, facts: Facts) -> str:
    shape = record.shape
    zonal = shape.zone != labels.NO_ZONE
    place = labels.zone_label(facts.cluster.region, shape.zone) if zonal else facts.cluster.region
    return f"{shape.vm_size} ({shape.capacity_type}) in {place}"


def _shortage(tick: Tick, facts: Facts, record: OwnPool, size: VmSize, error: ArmError) -> Shortage:
    fault, shape = error.fault, record.shape
    spot = shape.capacity_type == labels.SPOT
    sold_out = fault in (Fault.ZONE_FULL, Fault.REGION_FULL)
    return Shortage(
        until=tick.now + _SHORTAGE_WAITS[Fault.REGION_FULL if spot else fault],
        reason=f"{describe_pool(record, facts)} {'is sold out' if sold_out else 'is not on offer'}",
        family=size.family.lower(),
        min_vcpus=size.vcpus,
        zone=shape.zone if fault in (Fault.ZONE_FULL, Fault.ZONE_REFUSED) else "",
        # Spot runs out long before on-demand does, but never the other way round.
        capacity_type=labels.SPOT if spot else "",
    )
