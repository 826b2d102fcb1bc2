"""What `nodesmith sandbox set` can make happen in a running sandbox."""

import hmac
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta

import msgspec

from nodesmith.control.agenda import amend_agenda
from nodesmith.control.review_record import Review, last_review
from nodesmith.sandbox.arm.replies import Reply
from nodesmith.sandbox.real.servers import Handler
from nodesmith.sandbox.real.world import RealWorld


class Events(msgspec.Struct):
    sold_out: list[str]
    used_up: list[str]
    new_image: bool
    redeploy: bool
    clear: bool


def controls_handler(world: RealWorld, key: str) -> Handler:
    quota = dict(world.cloud.quota)

    def handle(method: str, url: str, headers: Mapping[str, str], body: bytes) -> Reply:
        if not hmac.compare_digest(headers.get("x-sandbox-key", "").encode(), key.encode()):
            return Reply(401, ["the key is wrong; source the sandbox's env file again"])
        try:
            return Reply(200, list(_happen(world, msgspec.json.decode(body, type=Events), quota)))
        except ValueError as error:
            return Reply(400, [str(error)])

    return handle


def _happen(world: RealWorld, events: Events, usual_quota: dict[str, int]) -> Iterator[str]:
    cloud, cluster = world.cloud, world.cluster
    if unknown := {*events.sold_out} - {*"123"}:
        raise ValueError(f"there is no zone {min(unknown)}; the zones are 1, 2 and 3")
    families = {letter: _families(world, letter) for letter in events.used_up}
    with cloud.lock:
        if events.clear:
            cloud.faults.sold_out, cloud.quota = set(), dict(usual_quota)
            yield "Every zone and every quota has room again."
        for zone in events.sold_out:
            cloud.faults.sold_out.add(("*", zone))
            yield f"Zone {zone} is sold out."
        for letter, names in families.items():
            cloud.quota |= {name: cloud.used_vcpus()[name] for name in names}
            yield f"The quota of every {letter.upper()} family is used up."
        if events.new_image:
            stem, _, number = cluster.latest_image.rpartition(".")
            cluster.latest_image = f"{stem}.{int(number) + 1}"
            yield f"AKS has released the node image {cluster.latest_image}."
    if events.new_image:
        last_review(world.app.ports.store, cluster.id).update(_as_if_an_hour_ago)
        amend_agenda(world.app.ports.store, cluster.id, lambda a: setattr(a, "next_review", None))
    if events.redeploy:
        world.restart_app()
        yield "The function app has been started afresh."


def _as_if_an_hour_ago(review: Review | None) -> Review:
    """The app asks for the latest image once an hour, and nobody wants to wait for that here."""
    review = review or Review(at=datetime.now(UTC))
    for image in review.images.values():
        image.read_at -= timedelta(hours=1)
    return review


def _families(world: RealWorld, letter: str) -> set[str]:
    sizes = world.cloud.sizes.values()
    if found := {s.family for s in sizes if s.name.startswith(f"Standard_{letter.upper()}")}:
        return found
    raise ValueError(f"no size starts with Standard_{letter}; try D, E or F")
