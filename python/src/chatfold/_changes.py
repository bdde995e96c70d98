"""The blob that takes a channel from its value at the parent checkpoint to a new one."""

from __future__ import annotations

from typing import NamedTuple

from ._api import DELTA, SNAPSHOT, Row, to_blob
from ._baselines import StoredValue
from ._json import Json, is_same, size_of, starts_with, to_text
from ._repeats import Repeats
from ._splice import literal, splice

MIN_SPLICE_BYTES = 1024
"""A smaller change is sent as it is."""
MIN_REPEAT_BYTES = 256 * 1024
"""A subgraph's input, a task's, and a DeltaChannel's whole value repeat the thread in a channel that did not hold it.

From this size on they go as splices even if there is nothing to refer to, or a long thread would pass the limit
of a blob.
"""


class Change(NamedTuple):
    blob: Row | None
    """None if nothing changed."""
    stored: StoredValue
    appended: int | None = None
    """How many items a list gained at its end, if that is all."""


def change_to(
    channel: str, version: object, before: StoredValue | None, value: Json, repeats: Repeats | None, *, may_repeat: bool
) -> Change:
    is_mostly_new = may_repeat and size_of(value) >= max(MIN_REPEAT_BYTES, 2 * before.size if before else 0)
    if before and before.value and not is_mostly_new and starts_with(value, before.value):
        items = value[len(before.value) :]
        blob = to_blob(channel, version, DELTA, items) if items else None
        return Change(blob, StoredValue(value, before.size + sum(map(size_of, items))), len(items))
    appended = len(value) if before and before.value == [] and type(value) is list else None
    if before and is_same(value, before.value):
        return Change(None, before, appended)
    action, sent, write_type = _smallest_change(before.value, value) if before else (SNAPSHOT, value, "json")
    repeat = repeats.of(value, len(to_text(sent))) if repeats else None
    if repeat:
        blob = to_blob(channel, version, SNAPSHOT, None, "splice") | repeat._asdict()
    elif is_mostly_new and write_type != "splice":
        blob = to_blob(channel, version, SNAPSHOT, [literal(to_text(value))], "splice")
    else:
        blob = to_blob(channel, version, action, sent, write_type)
    return Change(blob, StoredValue.of(value), appended)


def _smallest_change(earlier: Json, value: Json) -> tuple[str, Json, str]:
    """A blob's action, data and write type, from what the channel itself held."""
    if earlier == [] and type(value) is list:
        return DELTA, value, "json"
    delta = _added_members(earlier, value) if type(earlier) is dict and type(value) is dict else None
    plain_length = len(to_text(delta or value))
    if plain_length >= MIN_SPLICE_BYTES:
        parts = splice(earlier, value)
        if len(to_text(parts)) < plain_length * 0.9:
            return SNAPSHOT, parts, "splice"
    return DELTA if delta else SNAPSHOT, delta or value, "json"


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
        if key in earlier and is_same(before, member):
            continue
        if type(before) is not list or type(member) is not list:
            delta[key] = member
        elif starts_with(member, before):
            delta[key] = member[len(before) :]
            grew = True
        else:
            return None
    return delta if grew else None
