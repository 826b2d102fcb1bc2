"""Cuts an order of removals into moves that fit the budgets, and those into series that pay."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from nodesmith.disruption.budgets import widest_move
from nodesmith.disruption.layout import Layout
from nodesmith.disruption.moves import Due, Move, Reason, Series
from nodesmith.disruption.paying import Paying
from nodesmith.disruption.replicas import movers
from nodesmith.model.nodes import Node
from nodesmith.provisioning.plan import NewNode

UNDERUSED = Due(Reason.UNDERUTILIZED, "cheaper nodes hold the same pods")
_MOST_NODES_IN_A_MOVE = 5


@dataclass
class Cutter:
    """Made from the layout as it stands before the first of the removals."""

    layout: Layout
    paying: Paying
    _pods: dict[str, list[str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        layout = self.layout
        self._nodes, self._first_caps = dict(layout.nodes), layout.caps.fork()
        self._pods = {name: [pod.key for pod in movers(own)] for name, own in layout.pods.items()}
        present = layout.situation.nodes.values()
        self._unready = Counter(n.governor for n in present if not n.ready and not n.starting)
        drawn_by = layout.situation.pod_budgets.drawn_by
        self._drawn = {name: drawn_by(movers(own)) for name, own in layout.pods.items()}

    def cut(
        self, order: Sequence[str], home: Mapping[str, str], planned: Mapping[str, NewNode]
    ) -> list[Series] | None:
        """None if a move would pass a limit, the quota or a ceiling."""
        bill = self.layout.bill
        self._caps = self._first_caps.fork()
        self._members = Counter(node.governor for node in self._nodes.values() if not node.starting)
        unlaunched = {name: node for name, node in planned.items() if name not in self._nodes}
        tab, done = bill.tab(self._nodes.values()), list[Series]()
        moves: list[Move] = []
        move = Move((), (), {})
        for name in order:
            if move.remove and not self._may_join(move, name):
                if not self._make(move):
                    return None
                moves, move = [*moves, move], Move((), (), {})
            placement = {key: home[key] for key in self._pods[name]}
            needed = [unlaunched.pop(n) for n in sorted(set(placement.values())) if n in unlaunched]
            move = Move(
                (*move.remove, name), (*move.launch, *needed), {**move.placement, **placement}
            )
            removed, launched = self._nodes_of([*moves, move])
            saving = bill.saving(tab, removed, launched)
            if not self.paying.objection(saving, removed, launched) and self._make(move):
                done.append(Series(UNDERUSED, (*moves, move), saving))
                tab = tab + bill.tab(launched) - bill.tab(removed)
                moves, move = [], Move((), (), {})
        if move.remove:
            if not self._make(move):
                return None
            moves.append(move)
            done.append(Series(UNDERUSED, tuple(moves), bill.saving(tab, *self._nodes_of(moves))))
        # What is left over at the end pays only together with what came before.
        while len(done) > 1 and self.paying.objection(
            done[-1].saving, *self._nodes_of(done[-1].moves)
        ):
            first, second = done[-2:]
            done[-2:] = [
                Series(UNDERUSED, first.moves + second.moves, first.saving + second.saving)
            ]
        return done

    def _nodes_of(self, moves: Sequence[Move]) -> tuple[list[Node], list[Node]]:
        removed = [self._nodes[name] for move in moves for name in move.remove]
        return removed, [new.node for move in moves for new in move.launch]

    def _make(self, move: Move) -> bool:
        removed, launched = self._nodes_of([move])
        if self._caps.passed(removed, launched):
            return False
        self._caps.count(launched)
        self._caps.count(removed, -1)
        self._members.update(node.governor for node in launched)
        self._members.subtract(node.governor for node in removed)
        return True

    def _may_join(self, move: Move, name: str) -> bool:
        situation, pool = self.layout.situation, self._nodes[name].governor
        most = widest_move(situation.pools[pool], self._members[pool], UNDERUSED.reason.value)
        most -= self._unready[pool]
        drawn = sum((self._drawn[other] for other in move.remove), Counter[str]())
        return (
            len(move.remove) < _MOST_NODES_IN_A_MOVE
            and sum(self._nodes[other].governor == pool for other in move.remove) < most
            and not situation.pod_budgets.strained(drawn, self._drawn[name])
        )
