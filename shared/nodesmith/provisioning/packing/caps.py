"""Caps on one node, by number, and without those that the waiting pods could never reach."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from nodesmith.provisioning.packing.crowding import Crowding
from nodesmith.scheduling.census import Tally


class Term(NamedTuple):
    """What a pod has to do with one tally."""

    tally: int
    adds: int
    # The most that the tally may count on the pod's node, or -1 if the pod does not mind.
    cap: int


_NO_TERM = Term(-1, 0, 0)

Terms = tuple[Term, ...]


class Guard(NamedTuple):
    """A cap that a further pod must keep."""

    tally: int
    adds: int
    cap: int
    # For another pod's cap: the tally that shows whether such a pod is on the node. Else -1.
    if_present: int


def terms_of(crowding: Crowding, waiting: Sequence[int]) -> list[Terms]:
    """For each lot. Tallies that say the same, as a rule and its mirror image do, become one."""
    members: dict[Tally, list[tuple[int, int, int]]] = {}
    for lot, (counts, caps) in enumerate(zip(crowding.counts, crowding.caps, strict=True)):
        for tally in {**counts, **caps} if waiting[lot] else ():
            members.setdefault(tally, []).append((lot, counts[tally], caps.get(tally, -1)))
    terms: list[list[Term]] = [[] for _ in waiting]
    for number, own in enumerate(dict.fromkeys(map(tuple, members.values()))):
        total = sum(waiting[lot] * adds for lot, adds, _ in own)
        if any(0 <= cap < total for _, _, cap in own):
            for lot, adds, cap in own:
                terms[lot].append(Term(number, adds, cap))
    return [tuple(own) for own in terms]


class Caps:
    """The terms of each kind of pod, laid out for checking and for the relaxation."""

    def __init__(self, terms: Sequence[Terms]) -> None:
        self._terms = terms
        members: dict[int, list[Term]] = {}
        for term in (term for own in terms for term in own):
            members.setdefault(term.tally, []).append(term)
        # A cap that every counted pod has needs no record of who set it.
        markers: dict[int, dict[int, int]] = {tally: {} for tally in members}
        free_number = max(members, default=0) + 1
        for tally, own in members.items():
            for cap in sorted({term.cap for term in own} - {-1}):
                if any(term.adds and not 0 <= term.cap <= cap for term in own):
                    markers[tally][cap], free_number = free_number, free_number + 1

        self.guards = [
            [Guard(*term, -1) for term in own if term.cap >= 0]
            + [
                Guard(term.tally, term.adds, cap, marker)
                for term in own
                for cap, marker in markers[term.tally].items()
                if term.adds
            ]
            for own in terms
        ]
        self.adds = [
            {term.tally: term.adds for term in own if term.adds}
            | {markers[t.tally][t.cap]: 1 for t in own if t.cap in markers[t.tally]}
            for own in terms
        ]
        self.tallies = free_number
        # For a quick test of many: each kind's first cap that it counts towards, then NOTHING's.
        firsts = (next((t for t in own if t.adds and t.cap > 0), _NO_TERM) for own in (*terms, ()))
        self.first_tally, adds, cap = np.array(list(firsts), dtype=np.int64).T
        self.first_spare = cap - adds
        # By tally and kind: the share of a node that one pod takes up, whatever the node's size.
        self.shares: dict[int, dict[int, float]] = {}
        loosest = {tally: max(term.cap for term in own) for tally, own in members.items()}
        for kind, kinds_terms in enumerate(terms):
            for term in (term for term in kinds_terms if term.adds and term.cap > 0):
                self.shares.setdefault(term.tally, {})[kind] = term.adds / loosest[term.tally]

    def allow(self, load: Mapping[int, int]) -> bool:
        held: dict[int, int] = {}
        for kind, pods in load.items():
            for tally, adds, _ in self._terms[kind]:
                held[tally] = held.get(tally, 0) + adds * pods
        return not any(0 <= cap < held[tally] for k in load for tally, _, cap in self._terms[k])
