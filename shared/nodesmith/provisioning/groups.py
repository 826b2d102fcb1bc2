"""Pending pods, gathered into groups that are interchangeable."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from nodesmith.model.digest import digest
from nodesmith.model.pods import Needs, Pod


@dataclass(frozen=True)
class Group:
    needs: Needs
    pods: tuple[Pod, ...]

    @cached_property
    def digest(self) -> str:
        return digest(self.needs)


def natural_order(name: str) -> tuple[str, int]:
    """Puts `web-2` before `web-10`."""
    stem = name.rstrip("0123456789")
    return stem, int(name[len(stem) :][:18] or -1)


def group_pods(pods: Iterable[Pod]) -> list[Group]:
    """The result does not depend on the order of `pods`."""
    by_needs: dict[Needs, list[Pod]] = {}
    for pod in sorted(pods, key=lambda pod: (natural_order(pod.key), pod.key)):
        by_needs.setdefault(pod.needs, []).append(pod)
    return [Group(needs, tuple(members)) for needs, members in by_needs.items()]
