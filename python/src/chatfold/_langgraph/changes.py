"""The blob that takes a channel from its value at the parent checkpoint to a new one."""

from __future__ import annotations

from typing import NamedTuple

from .._agent.json import Json, is_same, size_of, starts_with, to_text
from .api import DELTA, SNAPSHOT, Row, to_blob
from .baselines import StoredValue
from .repeats import Repeats
from .splice import literal, splice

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


class _Upload(NamedTuple):
    """One way to send a value."""

    action: str
    data: Json
    write_type: str
    length: int

    @staticmethod
    def of(action: str, data: Json, write_type: str = "json") -> _Upload:
        return _Upload(action, data, write_type, len(to_text(data)))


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
    upload = _smallest_upload(before.value, value) if before else _Upload.of(SNAPSHOT, value)
    repeat = repeats.of(value, upload.length) if repeats else None
    if repeat:
        blob = to_blob(channel, version, SNAPSHOT, repeat.parts, "splice")
        blob |= {"base": repeat.base, "sha256": repeat.sha256}
    elif is_mostly_new and upload.write_type != "splice":
        blob = to_blob(channel, version, SNAPSHOT, [literal(to_text(value))], "splice")
    else:
        blob = to_blob(channel, version, upload.action, upload.data, upload.write_type)
    return Change(blob, StoredValue.of(value), appended)


def _smallest_upload(earlier: Json, value: Json) -> _Upload:
    """The least that gives the value, from what the channel itself held."""
    if earlier == [] and type(value) is list:
        return _Upload.of(DELTA, value)
    delta = _added_members(earlier, value) if type(earlier) is dict and type(value) is dict else None
    plain = _Upload.of(DELTA if delta else SNAPSHOT, delta or value)
    if plain.length < MIN_SPLICE_BYTES:
        return plain
    spliced = _Upload.of(SNAPSHOT, splice(earlier, value), "splice")
    return spliced if spliced.length < plain.length * 0.9 else plain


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
