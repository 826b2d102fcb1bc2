"""Placement rules of a pod that do not mean what they are often taken for."""

from collections.abc import Iterator

from msgspec import structs

from nodesmith.model import labels
from nodesmith.model.finding import Finding
from nodesmith.model.pods import Needs
from nodesmith.model.requirements import Term
from nodesmith.model.topology import Spread
from nodesmith.scheduling.node_labels import label_advice


def placement_findings(needs: Needs, replicas: int) -> Iterator[Finding]:
    """The paths are within the pod's spec."""
    advice = [[text for r in term if (text := label_advice(r))] for term in needs.node_terms]
    if advice and all(advice):
        message = f"no node is launched for it: {advice[0][0]}"
        yield Finding("warning", "no-nodepool-can", message, ("affinity",))
    apart = any(term.key == labels.HOSTNAME and not term.weight for term in needs.anti_affinity)
    zones = [_zones(term) for term in needs.node_terms]
    only = set().union(*(z for z in zones if z)) if all(z is not None for z in zones) else set()
    for index, spread in enumerate(needs.spreads):
        path = ("topologySpreadConstraints", index)
        if spread.key == labels.HOSTNAME and spread.max_skew == 1 and spread.hard and not apart:
            message = (
                "a hostname spread does not keep replicas apart: the scheduler doubles up once "
                "every node has one. To forbid that, use required pod anti-affinity"
            )
            yield Finding("warning", "hostname-spread", message, path)
        if spread.key in labels.ZONE_KEYS and len(only) == 1:
            yield structs.replace(_one_zone(spread, min(only), replicas), path=path)


def _zones(term: Term) -> set[str] | None:
    """None unless the term names its zones."""
    own = [requirement for requirement in term if requirement.key in labels.ZONE_KEYS]
    named = {value for r in own if r.operator == "In" for value in r.values}
    return {zone for zone in named if all(r.admits(zone) for r in own)} if named else None


def _one_zone(spread: Spread, zone: str, replicas: int) -> Finding:
    opening = f"its node affinity allows only {zone}, and it spreads over zones"
    stuck = replicas - spread.max_skew
    if spread.hard and stuck > 0 and spread.min_domains > 1:
        message = (
            f"{opening} with minDomains {spread.min_domains}: {spread.max_skew} of {replicas} "
            f"pods can run, and {stuck} stay Pending"
        )
        return Finding("error", "one-zone-spread", message)
    if spread.hard and stuck > 0 and not spread.honors_affinity:
        message = (
            f"{opening} with nodeAffinityPolicy: Ignore, so {stuck} of {replicas} pods stay "
            "Pending while another zone has a node"
        )
    else:
        message = f"{opening}, so the spread does nothing: all {replicas} pod(s) run in that zone"
    return Finding("warning", "one-zone-spread", message)
