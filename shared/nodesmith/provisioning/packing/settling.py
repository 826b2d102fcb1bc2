"""Moves and swaps pods until no node is overfull, or until that gets nowhere."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nodesmith.provisioning.packing.bins import NOTHING, Bins
from nodesmith.provisioning.packing.effort import GOLDEN, Effort
from nodesmith.scheduling.node_affinity import Indices
from nodesmith.scheduling.resources import PODS_COLUMN

# Kinds looked at in one step: on each node, and on all the partners together.
_KINDS_OF_A_NODE = 24
_PARTNER_KINDS = 256
_SWAPS_CHECKED = 200
_PLENTY = 0.7
_LEAST_GAIN = 1e-9
# Settling ends after this many passes that cut the excess by less than a tenth.
_PATIENCE, _PROGRESS = 4, 0.9
# Draining ends after this many steps that move less than this share of the node's load.
_IDLE_STEPS, _WORTHWHILE = 3, 0.002
# An excess that weighs this much more is never worth it.
_NEVER = 1e9


class _Swap(NamedTuple):
    """One pod leaves for the partner, and some pods of one kind come back."""

    leaving: int
    partner: int
    coming: int
    pods: int


class Settler:
    def __init__(self, bins: Bins, effort: Effort) -> None:
        self._bins, self._limit, self._effort = bins, bins.room.copy(), effort
        requests = bins.puzzle.requests
        # The last row is NOTHING's.
        self._requests = np.vstack([requests, np.zeros(requests.shape[1])])
        self._unit = 1 / np.maximum(bins.used.mean(axis=0), 1)
        # What each node's excess of each resource weighs.
        self._weights = np.tile(self._unit, (len(bins.room), 1))
        # A resource that the nodes have plenty of is left to the final check of each swap.
        self._scarce = np.flatnonzero((bins.used > bins.room * _PLENTY).any(axis=0))
        self._draining = False
        self._turn = 0

    def overfull(self) -> Indices:
        return np.flatnonzero((self._bins.used > self._limit).any(axis=1))

    def settle(self) -> bool:
        """Where swaps do not end an excess, it comes to weigh more, and is passed on."""
        least, stuck = np.inf, 0
        while len(overfull := self.overfull()) and self._effort and stuck <= _PATIENCE:
            for index in overfull.tolist():
                self._step(index)
                self._weights[index, self._bins.used[index] > self._limit[index]] *= 2
            excess = np.maximum(self._bins.used - self._limit, 0).sum(axis=0) @ self._unit
            least, stuck = (excess, 0) if excess < least * _PROGRESS else (least, stuck + 1)
        return not len(overfull)

    def drain(self, index: int) -> bool:
        """Moves what it can off a node, for good, and overfills none. True if that empties it."""
        # Pod slots are seldom what a node is paid for.
        worth = self._unit * np.where(np.arange(len(self._unit)) == PODS_COLUMN, 0.01, 1)
        self._draining, self._weights[:] = True, self._unit * _NEVER
        self._limit[index], self._weights[index] = 0, worth
        used = self._bins.used[index]
        idle, worthwhile = 0, used @ worth * _WORTHWHILE
        while idle < _IDLE_STEPS and used.any() and self._effort:
            before = used @ worth
            self._step(index)
            idle = idle + 1 if before - used @ worth < worthwhile else 0
        self._limit[index] = used
        return not used.any()

    def _step(self, index: int) -> None:
        """One swap for each partner, made as often as it helps."""
        done: set[int] = set()
        for swap in self._swaps(index) if self._effort and self._is_overfull(index) else ():
            if swap.partner not in done:
                while self._made(index, swap):
                    done.add(swap.partner)
                    if not self._is_overfull(index):
                        return

    def _is_overfull(self, index: int) -> bool:
        return bool((self._bins.used[index] > self._limit[index]).any())

    def _made(self, index: int, swap: _Swap) -> bool:
        """Earlier swaps may have taken its pods or its gain."""
        bins, (leaving, partner, coming, pods) = self._bins, swap
        if leaving not in bins.loads[index] or bins.loads[partner].get(coming, 0) < pods:
            return False
        self._effort.spend(1)
        if not (bins.may_swap(partner, coming, leaving) and bins.may_swap(index, leaving, coming)):
            return False
        self._effort.spend(5)
        passed = self._requests[leaving] - self._requests[coming] * pods
        here, there = (
            bins.used[index] - self._limit[index],
            bins.used[partner] - self._limit[partner],
        )
        better = (np.maximum(here, 0) - np.maximum(here - passed, 0)) @ self._weights[index]
        worse = (np.maximum(there + passed, 0) - np.maximum(there, 0)) @ self._weights[partner]
        if better - worse <= _LEAST_GAIN:
            return False
        if self._draining and (
            (bins.used[index] - passed > bins.room[index]).any() or (there + passed > 0).any()
        ):
            return False
        bins.put(index, leaving, -1)
        bins.put(partner, leaving, 1)
        if pods:
            bins.put(partner, coming, -pods)
            bins.put(index, coming, pods)
        return True

    def _swaps(self, index: int) -> Iterator[_Swap]:
        """Those that lessen the excess, best first, without regard to caps."""
        bins = self._bins
        self._turn += 1
        own = np.array(self._sample(index))
        partners, theirs, most = self._partners(index, own)
        self._effort.spend(70, 40 * len(own) * len(theirs) + 20 * len(bins.types))
        here = bins.used[index] - self._limit[index]
        scarce = np.union1d(self._scarce, [(here * self._unit).argmax()])
        here, own_weights = here[scarce], self._weights[index, scarce]
        theres = (bins.used[partners] - self._limit[partners]).T[scarce]
        their_weights = self._weights[partners].T[scarce]
        gives, takes = self._requests[own].T[scarce, :, None], self._requests[theirs].T[scarce]

        # As many pods come back as the partner needs to be rid of.
        needed = ((gives + np.minimum(theres, 0)[:, None]) / np.maximum(takes, 1)[:, None]).max(0)
        pods = np.minimum(np.maximum(np.ceil(needed), 1), most)
        gain = np.zeros(pods.shape)
        for r, there in enumerate(theres):
            passed = gives[r] - takes[r] * pods
            gain += (max(here[r], 0) - np.maximum(here[r] - passed, 0)) * own_weights[r]
            worse = np.maximum(there + passed, 0) - np.maximum(there, 0)
            gain -= worse * their_weights[r]
        gain *= bins.swappable(index, own, partners, theirs)

        rows, columns = np.nonzero(gain > _LEAST_GAIN)
        best = np.argsort(-gain[rows, columns], kind="stable")[:_SWAPS_CHECKED]
        rows, columns = rows[best], columns[best]
        fields = own[rows], partners[columns], theirs[columns], pods[rows, columns].astype(int)
        return map(_Swap, *(field.tolist() for field in fields))

    def _partners(self, index: int, own: Indices) -> Indices:
        """Rows of nodes, of kinds on them, and of how many pods may move together."""
        bins = self._bins
        spare = (self._limit - bins.used) * self._unit
        appeal = spare[:, spare[index].argmin()] + np.minimum(spare, 0).sum(axis=1)
        open_ = np.asarray(bins.puzzle.eligible[own].any(axis=0))[bins.types]
        open_[index] = False
        ranked = np.flatnonzero(open_)
        ranked = ranked[np.argsort(-appeal[ranked], kind="stable")]
        # Those with most to spare may have nothing that suits, so others take turns.
        picks = np.arange(min(len(ranked), _PARTNER_KINDS)) + self._turn * _PARTNER_KINDS
        turns = ranked[((picks * GOLDEN % 1) ** 2 * len(ranked)).astype(np.intp)]
        entries: list[tuple[int, int, int]] = []
        adds = bins.puzzle.caps.adds
        order = np.concatenate([ranked[:2], turns, ranked[:_PARTNER_KINDS]])
        for partner in dict.fromkeys(order.tolist()):
            load = bins.loads[partner]
            entries.append((partner, NOTHING, 0))
            entries += [(partner, k, 1 if adds[k] else load[k]) for k in self._sample(partner)]
            if len(entries) >= _PARTNER_KINDS:
                break
        return np.array(entries, dtype=np.intp).reshape(-1, 3).T

    def _sample(self, index: int) -> list[int]:
        kinds = list(self._bins.loads[index])
        stride = -(-len(kinds) // _KINDS_OF_A_NODE)
        return kinds[self._turn % stride :: stride] if stride > 1 else kinds
