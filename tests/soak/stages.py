"""The rule that a stored drain never goes back to an earlier stage of the same move."""

from tests.soak.truth import opened

_ORDER = ("launching", "tainted", "evicting", "proving", "removing", "undoing")


def steps_back(before, after):
    """Takes two versions of the agenda's blob, and yields what has gone backwards."""
    old, new = ((opened(data) or {}).get("drains", {}) for data in (before, after))
    for name in (name for name in new if name in old):
        was, now = (
            (-len(drain["steps"]), _ORDER.index(drain["stage"])) for drain in (old[name], new[name])
        )
        # A drain that is called off may drop its later moves, but never gets one back.
        if now < was:
            yield f"drain {name} went from {old[name]['stage']} back to {new[name]['stage']}"
