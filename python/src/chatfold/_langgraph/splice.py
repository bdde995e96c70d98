"""A value as new text plus references into values that the server holds."""

from __future__ import annotations

from dataclasses import dataclass, field

from .._agent.json import Json, to_text, to_utf8

MIN_REFERENCE_LENGTH = 48
"""Shorter text is cheaper to send than to refer to."""


@dataclass(slots=True, eq=False)
class _Node:
    """A JSON value. Values with the same text have the same `id`, in either tree."""

    value: Json
    key: str | None
    """None in a list. At the top, the channel's name if paths begin with that."""
    parent: _Node | None
    position: int
    id: int = 0
    length: int = 0
    """Of its text, roughly."""
    children: list[_Node] = field(default_factory=list)

    def length_with_key(self) -> int:
        return self.length + 1 + (0 if self.key is None else len(self.key) + 3)

    def path(self) -> list[str | int]:
        if self.parent is None:
            return [] if self.key is None else [self.key]
        return [*self.parent.path(), self.position if self.key is None else self.key]

    def sibling(self, offset: int) -> _Node | None:
        siblings = self.parent.children if self.parent else []
        return siblings[self.position + offset] if self.position + offset < len(siblings) else None


def splice(before: Json, after: Json) -> list[Json]:
    """The parts whose text, joined, is `after`'s. The time is linear in the size of the two.

    A part is literal JSON text, or a reference: to one value, or to `count` items or members from that one on.
    """
    splicer = Splicer()
    splicer.add(before)
    return splicer.parts_of(after)


def literal(text: str) -> str:
    """JSON text as a part. Like a blob, it must spell a lone surrogate as an escape."""
    return to_utf8(text).decode()


def _outline(node: _Node, ids: dict[object, int]) -> _Node:
    value = node.value
    signature: object
    if type(value) is str:
        signature, node.length = value, len(value) + 2
    elif type(value) in (list, dict):
        members = value.items() if type(value) is dict else ((None, item) for item in value)
        for position, (key, member) in enumerate(members):
            node.children.append(_outline(_Node(member, key, node, position), ids))
        node.length = sum(child.length_with_key() for child in node.children)
        signature = (type(value), *((child.key, child.id) for child in node.children))
    else:
        signature, node.length = (repr(value),), len(repr(value))
    node.id = ids.setdefault(signature, len(ids))
    return node


class Splicer:
    def __init__(self) -> None:
        self._parts: list[Json] = []
        self._ids: dict[object, int] = {}
        self._text: list[str] = []
        self._by_id: dict[int, _Node] = {}
        self._run_starts: dict[tuple[str | None, int], _Node] = {}

    def add(self, before: Json, channel: str | None = None) -> None:
        """Takes a value that may be referred to: a state's channel, or without a name the only one."""
        # Level by level, so that the shortest path to a text is the one that is kept.
        queue = [_outline(_Node(before, channel, None, 0), self._ids)]
        for node in queue:
            if node.length < MIN_REFERENCE_LENGTH:
                continue
            self._by_id.setdefault(node.id, node)
            for child in node.children:
                self._run_starts.setdefault((child.key, child.id), child)
            queue.extend(node.children)

    def parts_of(self, after: Json) -> list[Json]:
        self._parts = []
        self._write(_outline(_Node(after, None, None, 0), self._ids))
        self._end_text()
        return self._parts

    def _write(self, node: _Node) -> None:
        if node.id in self._by_id:
            self._refer({"path": self._by_id[node.id].path()})
        elif node.length < MIN_REFERENCE_LENGTH or not node.children:
            self._text.append(to_text(node.value))
        else:
            opening, closing = ("[", "]") if type(node.value) is list else ("{", "}")
            self._text.append(opening)
            self._write_children(node.children)
            self._text.append(closing)

    def _end_text(self) -> None:
        if self._text:
            self._parts.append(literal("".join(self._text)))
            self._text = []

    def _refer(self, reference: Json) -> None:
        self._end_text()
        self._parts.append(reference)

    def _write_children(self, children: list[_Node]) -> None:
        # Where the children stand in the earlier value if those since the last run were only replaced.
        expected: _Node | None = None
        position = 0
        while position < len(children):
            child = children[position]
            if position > 0:
                self._text.append(",")
            run = _run_from(expected, child) or _run_from(self._run_starts.get((child.key, child.id)), child)
            start, count = run or (expected, 1)
            if run:
                self._refer({"path": run[0].path(), "count": count})
            else:
                self._text.append("" if child.key is None else f"{to_text(child.key)}:")
                self._write(child)
            expected = start.sibling(count) if start else None
            position += count


def _run_from(start: _Node | None, first: _Node) -> tuple[_Node, int] | None:
    """The siblings from `start` on that are repeated from `first` on, if they are worth a reference."""
    if start is None:
        return None
    count = length = 0
    while True:
        held, child = start.sibling(count), first.sibling(count)
        if not held or not child or (held.key, held.id) != (child.key, child.id):
            return (start, count) if length >= MIN_REFERENCE_LENGTH else None
        length += child.length_with_key()
        count += 1
