"""Interrupts as readers get them, and their answers as LangGraph wants them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from .._api import Row
from .._error import ChatfoldError
from .._transcript.fields import Fields, as_json, fields_of, list_of, value_at

BREAKPOINT = "breakpoint"
"""The id under which a graph's `interrupt_before` or `interrupt_after` waits."""
MAX_ANSWER_DEPTH = 64
RESERVED_KEYS = ("lc", "__overwrite__")
"""LangChain and LangGraph take a dict with one of these for an instance of a class of theirs."""


def for_readers(write: Any) -> list[Row]:
    """The interrupts in the value of a pending write."""
    return [{"id": one.id, "value": as_json(one.value)} for one in list_of(write) or [write] if hasattr(one, "id")]


def breakpoint_before(nodes: Iterable[str]) -> Row:
    name = ", ".join(dict.fromkeys(nodes))
    review = {"action_name": name, "allowed_decisions": ["approve", "reject"]}
    return {"id": BREAKPOINT, "value": {"action_requests": [{"name": name, "args": {}}], "review_configs": [review]}}


def resume_value(interrupt: Row, answer: object) -> Any:
    """Checks a browser's answer against its interrupt, and gives the value to resume with."""
    value = fields_of(interrupt["value"])
    requests, reviews = value.get("action_requests"), value.get("review_configs")
    if not isinstance(requests, list) or not isinstance(reviews, list):
        return _plain_answer(answer)
    given = list_of(fields_of(answer).get("decisions"))
    if len(given) != len(requests):
        raise ChatfoldError(f"The answer needs {len(requests)} decisions, one for each call.", 400)
    allowed = {
        review.get("action_name"): list_of(review.get("allowed_decisions")) for review in map(fields_of, reviews)
    }
    names = [fields_of(request).get("name") for request in requests]
    decisions = zip(names, map(fields_of, given), strict=True)
    return {"decisions": [_decision_on(name, allowed.get(name, []), decision) for name, decision in decisions]}


def _decision_on(name: object, allowed: list[str], given: Fields) -> Fields:
    """An edit gives new arguments, and never another tool."""
    kind, args, message = given.get("type"), given.get("args"), given.get("message")
    if kind not in allowed:
        raise ChatfoldError(f"A decision on {name} must be one of: {', '.join(allowed)}.", 400)
    if kind == "approve" or (kind == "reject" and message in (None, "")):
        return {"type": kind}
    if kind == "edit":
        if not isinstance(args, dict):
            raise ChatfoldError("An edit needs its arguments as an object.", 400)
        _check_plain(args)
        return {"type": kind, "edited_action": {"name": name, "args": args}}
    if not isinstance(message, str):
        raise ChatfoldError("A decision's message must be text.", 400)
    return {"type": kind, "message": message}


def _plain_answer(answer: object) -> object:
    """Graphs often add an answer to their messages, where an object could name any role."""
    if answer is None:
        raise ChatfoldError("An answer cannot be null.", 400)
    if any(map(_names_role, [answer, *list_of(answer)])):
        raise ChatfoldError("An answer cannot be a message.", 400)
    _check_plain(answer)
    return answer


def _names_role(item: object) -> bool:
    fields = fields_of(item)
    is_typed = "type" in fields and value_at(fields, "content", "id") is not None
    return "role" in fields or is_typed or list_of(item)[:1] in (["system"], ["developer"])


def _check_plain(value: object, depth: int = 0) -> None:
    if depth > MAX_ANSWER_DEPTH:
        raise ChatfoldError("The answer is nested too deeply.", 400)
    for key in fields_of(value).keys() & RESERVED_KEYS:
        raise ChatfoldError(f"An answer cannot have the key {key}.", 400)
    for inner in list_of(value) or fields_of(value).values():
        _check_plain(inner, depth + 1)
