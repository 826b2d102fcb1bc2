"""Which series may start now, all together, and what each of the others waits for."""

from collections import Counter
from collections.abc import Iterator
from datetime import timedelta

from nodesmith.disruption.bill import Bill
from nodesmith.disruption.budgets import room_in_budgets
from nodesmith.disruption.caps import Caps
from nodesmith.disruption.moves import Reason, Series
from nodesmith.disruption.replicas import movers
from nodesmith.disruption.situation import Situation
from nodesmith.disruption.spans import moment_text


class Gate:
    def __init__(self, situation: Situation, bill: Bill) -> None:
        self._situation, self._caps = situation, Caps(situation.snapshot, bill)
        self._leaving, self._canaries = set(situation.leaving), set[str]()
        self._launches_left = situation.snapshot.launches_left
        self._drawn = self._drawn_by(list(self._leaving))

    def admit(self, series: Series) -> tuple[str, str] | None:
        """A code and a reason if it has to wait. Otherwise it is counted as started."""
        if wait := next(self._waits(series), None):
            return wait
        first, nodes = series.moves[0], self._situation.nodes
        self._leaving.update(first.remove)
        self._drawn += self._drawn_by(list(first.remove))
        self._caps.count(new.node for new in first.launch)
        if self._launches_left is not None:
            self._launches_left -= len(series.launched)
        if series.due.reason is Reason.DRIFTED:
            self._canaries.add(nodes[first.remove[0]].governor)
        return None

    def _drawn_by(self, names: list[str]) -> Counter[str]:
        situation = self._situation
        return situation.pod_budgets.drawn_by(p for n in names for p in movers(situation.pods[n]))

    def _waits(self, series: Series) -> Iterator[tuple[str, str]]:
        situation, first, reason = self._situation, series.moves[0], series.due.reason
        if situation.blocker:
            yield "blocked", situation.blocker
        if reason.is_urgent:
            return
        removed = [situation.nodes[name] for name in first.remove]
        if not reason.is_exempt(situation.settings):
            yield from self._of_time(series)
            for pool, count in sorted(Counter(node.governor for node in removed).items()):
                members, own = situation.members[pool], situation.pools[pool]
                room, why = room_in_budgets(
                    own, members, reason.in_budgets, situation.now, self._leaving
                )
                if count > room:
                    yield "budget", why
        own_nodes = {new.name for new in series.launched}
        seats = {seat for move in series.moves for seat in move.placement.values()}
        if seats - own_nodes - situation.nodes.keys():
            yield "earlier-move", "some of its pods go to a node that an earlier move launches"
        if budget := situation.pod_budgets.strained(
            self._drawn, self._drawn_by(list(first.remove))
        ):
            yield "pdb", f"another move is using up PodDisruptionBudget {budget}"
        pool = removed[0].governor
        if reason is Reason.DRIFTED and pool in situation.unproven and pool in self._canaries:
            yield "canary", "one node goes first, to show that the pods work on the new ones"
        if cap := self._caps.passed(removed, (new.node for new in first.launch)):
            yield "cap", f"its new nodes would pass {cap} until other moves have ended"
        if self._launches_left is not None and len(series.launched) > max(self._launches_left, 0):
            yield "cap", "its new nodes would pass the launchesPerHour ceiling"

    def _of_time(self, series: Series) -> Iterator[tuple[str, str]]:
        situation, now, first = self._situation, self._situation.now, series.moves[0]
        calendar, takes = situation.calendar, series.first_takes
        if not (first.launch or any(movers(situation.pods[name]) for name in first.remove)):
            calendar, takes = calendar.for_empty_nodes(situation.settings), timedelta(0)
        if closed := calendar.closed(now, takes):
            yield "window", closed
        for start, end in situation.maintenance:
            if start <= now + takes and now < end:
                yield "maintenance", f"AKS has scheduled maintenance from {moment_text(start)}"
