"""Pending pods, gathered into groups that are interchangeable."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from nodesmith.model.digest import digest
from nodesmith.model.pods import Needs, Pod
from nodesmith.scheduling.between_pods import RulesBetweenPods
from nodesmith.scheduling.census import Check, Marks, Tally, View
from nodesmith.scheduling.pod_affinity import Attraction
from nodesmith.scheduling.topology_spread import Balance

T = TypeVar("T")


@dataclass(frozen=True)
class Group:
    needs: Needs
    pods: tuple[Pod, ...]
    checks: tuple[Check, ...]
    marks: Marks

    @cached_property
    def digest(self) -> str:
        return digest(self.needs)

    @cached_property
    def hard(self) -> tuple[Check, ...]:
        return tuple(check for check in self.checks if not check.soft)

    @cached_property
    def views(self) -> tuple[View, ...]:
        """All by which it matters where these pods go, to themselves or to others."""
        tallies = (*(tally for check in self.checks for tally in check.tallies), *self.marks)
        return tuple(dict.fromkeys(tally.view for tally in tallies))


def natural_order(name: str) -> tuple[str, int]:
    """Puts `web-2` before `web-10`."""
    stem = name.rstrip("0123456789")
    return stem, int(name[len(stem) :][:18] or -1)


def group_pods(pods: Iterable[Pod], rules: RulesBetweenPods) -> list[Group]:
    """The result does not depend on the order of `pods`."""
    alike: dict[tuple[Needs, object], list[Pod]] = {}
    for pod in sorted(pods, key=lambda pod: (natural_order(pod.key), pod.key)):
        alike.setdefault((pod.needs, rules.selecting(pod)), []).append(pod)
    checks = [rules.checks(members[0]) for members in alike.values()]
    return [
        Group(members[0].needs, tuple(members), own, rules.marks(members[0]))
        for members, own in zip(alike.values(), checks, strict=True)
    ]


def in_turns(pods: Sequence[Pod]) -> list[Pod]:
    """Workloads that are alike take turns, so that no node holds more of one than it must."""
    by_owner: dict[tuple[str, str], list[Pod]] = {}
    for pod in pods:
        by_owner.setdefault((pod.namespace, pod.owner_name), []).append(pod)
    return interleaved(by_owner.values())


def interleaved(queues: Iterable[Sequence[T]]) -> list[T]:
    """Each queue's items, spread evenly through the whole."""
    places = (((i + 0.5) / len(own), item) for own in queues for i, item in enumerate(own))
    return [item for _, item in sorted(places, key=lambda pair: pair[0])]


def counted_ones_first(groups: Sequence[Group], order: Iterable[int]) -> list[int]:
    """`order`, except that a group comes after those which its rules count one-sidedly.

    Nothing stops those from spoiling a spread, or from leaving a first pod alone in its domain.
    """
    watched = [_watched(group) for group in groups]
    heedless: dict[Tally, list[int]] = {}
    for index in (order := list(order)):
        for tally in groups[index].marks:
            if tally not in watched[index]:
                heedless.setdefault(tally, []).append(index)
    result: dict[int, None] = {}
    seen: set[int] = set()
    stack = order[::-1]
    while stack:
        if (index := stack[-1]) in seen:
            result.setdefault(stack.pop())
            continue
        seen.add(index)
        earlier = [other for tally in watched[index] for other in heedless.pop(tally, ())]
        stack += [other for other in reversed(earlier) if other not in seen]
    return list(result)


def _watched(group: Group) -> dict[Tally, None]:
    one_sided = (c for c in group.checks if c.soft or isinstance(c, Attraction | Balance))
    return dict.fromkeys(tally for check in one_sided for tally in check.tallies)
