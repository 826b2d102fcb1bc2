from datetime import UTC, datetime

import pytest

from nodesmith.disruption.budgets import allowed_disruptions
from nodesmith.model.nodepools import Budget, NodePool
from nodesmith.model.nodes import Node

MONDAY_NINE = datetime(2026, 1, 5, 9, 0, tzinfo=UTC)


def allowed(*budgets, nodes=11, not_ready=0, now=MONDAY_NINE):
    members = [Node(str(i), {}, {}, {}, ready=i >= not_ready) for i in range(nodes)]
    return allowed_disruptions(NodePool("p", budgets=budgets), members, "Empty", now)


def test_a_percentage_rounds_up_and_unready_nodes_use_it():
    assert (allowed(Budget("10%")), allowed(Budget("10%"), not_ready=1)) == (2, 1)


def test_the_smallest_budget_that_covers_the_reason_wins():
    assert allowed(Budget("5"), Budget("3", ("Empty",)), Budget("0", ("Drifted",))) == 3


def test_no_budget_and_a_budget_for_no_reason_set_no_cap():
    assert allowed() == allowed(Budget("0", ())) == 11


@pytest.mark.parametrize(
    ("day", "hour", "minute", "expected"),
    [(5, 8, 59, 11), (5, 9, 0, 0), (5, 16, 59, 0), (5, 17, 0, 11), (4, 12, 0, 11)],
)
def test_a_schedule_is_active_from_its_firing_for_its_duration(day, hour, minute, expected):
    office_hours = Budget("0", schedule="0 9 * * mon-fri", duration="8h")
    assert allowed(office_hours, now=datetime(2026, 1, day, hour, minute, tzinfo=UTC)) == expected


@pytest.mark.parametrize(
    "budget",
    [
        Budget("1", schedule="61 * * * *", duration="1h"),
        Budget("1", schedule="* * * * * *", duration="1h"),
        Budget("1", schedule="@daily"),
        Budget("1", ("Drifted",), "@daily", "1 day"),
    ],
)
def test_a_faulty_budget_is_an_error_whatever_reason_it_covers(budget):
    with pytest.raises(ValueError, match=r"cron|duration"):
        allowed(budget)
