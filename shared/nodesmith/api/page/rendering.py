"""The fleet's report as HTML."""

import base64
import hashlib
from collections.abc import Mapping
from datetime import datetime
from functools import cache
from importlib import resources
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from nodesmith import __version__
from nodesmith.api.page import chart
from nodesmith.model.duration import HOURS_PER_MONTH, format_duration
from nodesmith.model.phrases import counted
from nodesmith.model.quantity import figure

# Of the whole page. Beyond them, each cluster shows its emptiest nodes.
_MOST_NODES, _LEAST_NODES_EACH = 5000, 50
_OPEN_UP_TO_CLUSTERS = 4


@cache
def _style() -> str:
    return resources.files(__package__).joinpath("page.css").read_text("utf-8")


def content_policy() -> str:
    own = base64.b64encode(hashlib.sha256(_style().encode()).digest()).decode()
    return f"default-src 'none'; style-src 'sha256-{own}'; img-src data:; base-uri 'none'"


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader(str(__package__), ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"usd": _usd, "monthly": _monthly, "moment": _moment, "fill": _fill}
    environment.filters["counted"] = counted
    environment.globals |= {"figure": figure, "age": _age, "geometry": chart, "shown": _shown}
    return environment


def render(report: Mapping[str, Any]) -> str:
    clusters = report["clusters"]
    is_crowded = sum(len(each["nodes"]) for each in clusters) > _MOST_NODES
    return (
        _templates()
        .get_template("page.html")
        .render(
            report=report,
            chart=chart.chart(report["periods"], report["periodHours"], report["at"]),
            most_nodes=max(_MOST_NODES // len(clusters), _LEAST_NODES_EACH) if is_crowded else None,
            is_open=len(clusters) <= _OPEN_UP_TO_CLUSTERS,
            style=Markup(_style()),
            policy=content_policy(),
            version=__version__,
        )
    )


def _shown(nodes: list[Any], most: int | None) -> list[Any]:
    if most is None or len(nodes) <= most:
        return nodes
    return sorted(nodes, key=lambda node: max(_fill(node, "cpu"), _fill(node, "memory")))[:most]


def _usd(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    digits = 0 if abs(amount) >= 100 else 2
    return f"{'-' * (round(amount, digits) < 0)}${abs(amount):,.{digits}f}"


def _monthly(usd_per_hour: float | None) -> str:
    return _usd(usd_per_hour and usd_per_hour * HOURS_PER_MONTH)


def _moment(at: datetime | str) -> str:
    return f"{_parsed(at):%a %d %b %H:%M}"


def _age(since: datetime | str, now: datetime) -> str:
    return format_duration(now - _parsed(since))


def _parsed(at: datetime | str) -> datetime:
    return datetime.fromisoformat(at) if isinstance(at, str) else at


def _fill(node: Mapping[str, Any], resource: str) -> int:
    offered = node["allocatable"][resource]
    return int(min(round(node["requested"][resource] / offered * 100), 100)) if offered else 0
