"""A hash that a release has put in a blob, a tag or a name must come out the same ever after."""

import json
from pathlib import Path

import msgspec
import pytest
from msgspec import Struct, structs

from nodesmith.control.migrating.record import stored_migration
from nodesmith.model.digest import _ALWAYS_HASHED, digest
from tests.app import hashed
from tests.support.migrating import Migration, blank, check, run_workloads, web
from tests.support.playbooks import karpenters_nodes, one_pool
from tests.support.worlds import make_pending, own_pools, state, wait

PINNED = json.loads(Path(__file__).with_name("hashes-v1.json").read_text())


def of_a_launch(sim):
    make_pending(sim)
    wait(sim, lambda: own_pools(sim))
    (pool,), (claim,) = own_pools(sim), state(sim).claims()
    return {"pool": pool.name, "tags": pool.properties["tags"], "bought for": claim.bought_for}


def of_a_migration(sim):
    one_pool(blank(sim))
    run_workloads(sim, *web())
    stored = stored_migration(sim.store, sim.cluster.id, Migration(sim, to="nap").id).load()
    return {
        "request": stored.request_digest,
        "plan": stored.consent.plan,
        "aspects": stored.consent.aspects,
        # The rest is a time and a count.
        "orchestrations": [name.rsplit("-", 2)[0] for name in sim.host.hub.running],
    }


def of_fixed_pools(sim):
    karpenters_nodes(blank(sim), 2)
    run_workloads(sim, *web())
    sim.cluster.nap = True
    return [step["id"] for step in check(sim, to="fixed")["steps"] if "fx" in step["id"]]


SCENES = (of_a_launch, of_a_migration, of_fixed_pools)


def test_values_hash_as_they_did():
    assert hashed.of_values() == PINNED["of_values"]


@pytest.mark.parametrize("scene", SCENES)
def test_the_app_stores_the_hashes_that_it_did(sim, scene):
    assert scene(sim) == PINNED[scene.__name__]


def later(value, only=None, **added):
    """As a release would hold it whose structs have another order, and two more fields."""
    if isinstance(value, dict):
        return {key: later(each, only, **added) for key, each in value.items()}
    if type(value) in (tuple, list):
        return tuple(later(each, only, **added) for each in value)
    if not isinstance(value, Struct):
        return value
    own, name = structs.fields(value)[::-1], type(value).__name__
    old = [(each.name, object, _declared(each)) for each in own]
    new = [("share", float, 0.5), ("zones", dict, {})]
    kind = msgspec.defstruct(name, new + old, kw_only=True)
    values = {each.name: later(getattr(value, each.name), only, **added) for each in own}
    return kind(**values, **(added if only == name else {}))


def _declared(field):
    return msgspec.field(
        name=field.encode_name, default=field.default, default_factory=field.default_factory
    )


@pytest.mark.parametrize("name", hashed.VALUES)
def test_a_new_field_changes_no_hash_while_it_is_not_set(name):
    assert digest(later(hashed.VALUES[name])) == PINNED["of_values"][name]


@pytest.mark.parametrize("kind", _ALWAYS_HASHED)
def test_a_new_field_counts_once_it_is_set(kind):
    def hash_with(**added):
        return digest(later(hashed.VALUES, kind, **added))

    assert hash_with() == hash_with(share=float("0.5"), zones={})
    assert len({hash_with(), hash_with(share=0.0), hash_with(zones={"1": 1})}) == 3


@pytest.mark.parametrize(
    ("name", "hash_of"), [("template", hashed.template_of), ("drift cause", hashed.cause_of)]
)
def test_a_new_field_of_a_node_class_opens_no_pool_and_lifts_no_halt_until_set(name, hash_of):
    assert hash_of(later(hashed.NODE_CLASS)) == PINNED["of_values"][name]
    assert hash_of(later(hashed.NODE_CLASS, "NodeClass", share=0.1)) != PINNED["of_values"][name]


def test_an_attribute_can_be_renamed_if_its_key_stays():
    fields = ["name", "effect", ("value", str, "")]
    renamed = msgspec.defstruct("Taint", fields, rename={"name": "key"})
    assert digest(renamed("team", "NoSchedule")) == digest(hashed.NODE_POOL.taints[0])
