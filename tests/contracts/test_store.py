"""The store in memory and Blob storage on Azurite must behave alike."""

import threading

import pytest

from nodesmith.control.documents import Stored
from nodesmith.control.ports import Superseded


@pytest.fixture
def store(world):
    return world.app.ports.store


def test_a_blob_is_created_once_and_replaced_only_by_whoever_read_it_last(store):
    assert store.read("a/b") is None
    first = store.write("a/b", b"1", None)
    with pytest.raises(Superseded):
        store.write("a/b", b"2", None)
    second = store.write("a/b", b"3", first)
    with pytest.raises(Superseded):
        store.write("a/b", b"4", first)
    assert store.read("a/b") == (b"3", second)


def test_names_are_listed_by_prefix(store):
    for name in ("x/2", "x/1", "xy"):
        store.write(name, b"", None)
    assert (store.names("x/"), store.names("z")) == (["x/1", "x/2"], [])


def test_no_update_is_lost_among_racing_writers(store):
    def add_one():
        Stored(store, "counter", int).update(lambda count: (count or 0) + 1)

    threads = [threading.Thread(target=add_one) for _ in range(6)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert Stored(store, "counter", int).load() == 6


def test_a_lease_has_one_holder_until_it_is_released(store):
    lease = store.lease("lock", 15)
    lease.renew()
    assert store.lease("lock", 15) is None
    lease.release()
    assert store.lease("lock", 15) is not None


def test_an_expired_lease_is_lost_only_once_another_takes_it(world, store):
    lost, kept = store.lease("one", 15), store.lease("two", 15)
    world.clock.sleep(16)
    assert store.lease("one", 15) is not None
    with pytest.raises(Superseded):
        lost.renew()
    kept.renew()
    assert store.lease("two", 15) is None
