"""The blob that takes a channel from its value at the parent checkpoint to a new one."""

from __future__ import annotations

from ._api import DELTA, SNAPSHOT, Row, to_blob
from ._baselines import StoredValue
from ._json import Json, freeze, thaw, to_text
from ._splice import splice

MIN_SPLICE_BYTES = 1024
"""A smaller change is sent as it is."""


def blob_for(channel: str, version: object, before: StoredValue | None, after: StoredValue, value: Json) -> Row | None:
    """None if nothing changed. `after` is `value`, frozen."""
    if before is None:
        return to_blob(channel, version, SNAPSHOT, value)
    if before.frozen == after.frozen:
        return None
    count = before.item_count
    if count is not None and type(value) is list and freeze(value[:count]) == before.frozen:
        return to_blob(channel, version, DELTA, value[count:])

    earlier = thaw(before.frozen)
    delta = _added_members(earlier, value) if type(earlier) is dict and type(value) is dict else None
    plain_length = len(to_text(delta or value))
    if plain_length >= MIN_SPLICE_BYTES:
        parts = splice(earlier, value)
        if len(to_text(parts)) < plain_length * 0.9:
            return to_blob(channel, version, SNAPSHOT, parts, "splice")
    return to_blob(channel, version, DELTA if delta else SNAPSHOT, delta or value)


def _added_members(earlier: Row, value: Row) -> Row | None:
    """The delta of an object that gained a key or a list item. Other members may be replaced along the way.

    A delta can neither drop or move a key nor replace one list by another, which it would extend.
    """
    if list(value)[: len(earlier)] != list(earlier):
        return None
    grew = len(value) > len(earlier)
    delta = {}
    for key, member in value.items():
        before = earlier.get(key)
        if key in earlier and freeze(before) == freeze(member):
            continue
        if type(before) is not list or type(member) is not list:
            delta[key] = member
        elif freeze(member[: len(before)]) == freeze(before):
            delta[key] = member[len(before) :]
            grew = True
        else:
            return None
    return delta if grew else None
