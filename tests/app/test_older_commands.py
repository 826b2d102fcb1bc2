"""The first release's commands rewrite a blob without the fields that they do not know.

fields-v1.json lists those that they know. Never edit it.
"""

import json
from pathlib import Path

import msgspec
import pytest
from msgspec import Struct, inspect, structs

from nodesmith.control.agenda import Agenda, amend_agenda
from nodesmith.control.state import Hold
from tests.app.test_stored_formats import KINDS
from tests.support import draining
from tests.support.migrating import availability
from tests.support.playbooks import play, pool_to_pool

KNOWN = {
    place: keys.split()
    for place, keys in json.loads(Path(__file__).with_name("fields-v1.json").read_text()).items()
}


def records(kind, place, above=()):
    """Each struct in a type, by the keys that lead to it."""
    if isinstance(kind, inspect.StructType):
        yield place, kind
        for field in kind.fields if kind.cls not in above else ():
            yield from records(field.type, f"{place}.{field.encode_name}", (*above, kind.cls))
    else:
        single = (getattr(kind, name, None) for name in ("type", "item_type", "value_type"))
        several = (*getattr(kind, "types", ()), *getattr(kind, "item_types", ()))
        for each in filter(None, (*single, *several)):
            yield from records(each, place, above)


def stored_records():
    return dict(
        pair for name, kind in KINDS.items() for pair in records(inspect.type_info(kind), name)
    )


def test_no_stored_field_is_gone_and_each_new_one_has_a_default():
    now = stored_records()
    for place, known in KNOWN.items():
        fields = {field.encode_name: field for field in now[place].fields}
        assert set(known) <= fields.keys(), place
        assert {key for key, field in fields.items() if field.required} <= set(known), place


def as_rewritten(value, place, known=KNOWN):
    if isinstance(value, dict):
        return {key: as_rewritten(each, place, known) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [as_rewritten(each, place, known) for each in value]
    if not isinstance(value, Struct):
        return value
    return {
        key: as_rewritten(getattr(value, field.name), f"{place}.{key}", known)
        for field in structs.fields(value)
        if (key := field.encode_name) in known[place]
    }


def rewrite(agenda, known=KNOWN):
    kept = msgspec.json.encode(as_rewritten(agenda, "agenda", known))
    for name, value in structs.asdict(msgspec.json.decode(kept, type=Agenda)).items():
        setattr(agenda, name, value)


def test_a_rewrite_drops_just_what_is_unknown(sim):
    agenda = Agenda(rest=Hold(until=sim.clock.now(), reason="why"), rebalance="asked")
    rewrite(agenda, KNOWN | {"agenda": ["rest"]})
    assert agenda == Agenda(rest=Hold(until=sim.clock.now(), reason="why"))


@pytest.fixture
def older_command(sim):
    """A watcher that rewrites the agenda once in each stage of each drain."""

    def watch():
        stages = {(drain.id, drain.stage.value) for drain in sim.agenda().drains.values()}
        if stages - watch.seen:
            amend_agenda(sim.store, sim.cluster.id, rewrite)
        watch.seen |= stages

    watch.seen = set()
    return watch


def test_a_drain_ends_well_though_an_older_command_rewrites_the_agenda(sim, older_command):
    (old,) = draining.wasteful(sim, 1, draining.app("web", 2))
    draining.settle(sim, older_command)
    assert {"launching", "evicting", "removing"} <= {stage for _, stage in older_command.seen}
    assert old not in draining.names(sim) and len(draining.ready(sim, "web")) == 2
    assert (sim.cloud.vms_bought, draining.alerts(sim)) == (1 + len(draining.names(sim)), [])
    draining.assert_nothing_left(sim)


def test_so_does_a_migration(sim, older_command):
    is_available = availability(sim)
    play(pool_to_pool, sim, lambda: is_available() or older_command())
    assert "evicting" in {stage for _, stage in older_command.seen}
