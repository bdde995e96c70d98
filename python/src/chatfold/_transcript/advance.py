"""Decides what one top-level checkpoint does to the chat."""

from __future__ import annotations

from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from langchain_core.messages import BaseMessage

from .guardrails import GUARDED, Guardrails, is_approval, is_hook, is_middleware_step
from .message import Placed, message_type_of, tool_calls_of
from .shown import Shown, digests_of, place, summary_in
from .steps import START


@dataclass(frozen=True)
class Step:
    messages: list[BaseMessage]
    """All of the channel's messages if `is_whole`, and else those that the step wrote or that were held."""
    is_whole: bool
    next: list[str]
    number: int | None
    is_update: bool
    """The application wrote it, and no node did."""
    abandons: bool
    """The steps that were due will never run, as the turn was stopped or a new one begins."""
    nodes: list[str]
    """The graph's nodes, as far as they are known."""
    knows_all_nodes: bool
    injected: Container[str]
    """Ids of messages that were written for the model, where the parent checkpoint cannot tell."""
    unchecked: Container[str]
    """Ids of messages that no guardrail will see."""


class News(NamedTuple):
    placed: Placed
    kind: Literal["added", "changed", "withheld"]


def advance(before: Shown, step: Step, guardrails: Guardrails) -> tuple[list[News], Shown]:
    placed, open_calls = place(step.messages, before.open_calls)
    current = digests_of(placed)
    was_held = {one.id: one for one in before.held}
    is_next_step = bool(before.next) and not step.is_update and not skipped_steps(before, step.number)
    after_middleware = is_next_step and all(map(is_middleware_step, before.next))
    after_approval = is_next_step and all(map(is_approval, before.next))
    leaves_unchecked = step.abandons and any(
        guardrails.may_rewrite(node, *GUARDED) for node in (*before.next, *step.nodes)
    )

    news = _removed_while_held(before, current, step, guardrails)
    for one in placed:
        earlier = before.digests.get(one.id)
        if earlier == current[one.id]:
            continue
        held, is_from_user = was_held.get(one.id), message_type_of(one.message) == "user"
        is_rejection = held.is_rejection if held else after_approval
        one = one._replace(call=one.call or (held.call if held else None), is_rejection=is_rejection)
        is_unchecked = one.id in step.unchecked or (leaves_unchecked and held and not is_from_user)
        is_injected = one.id in step.injected or (after_middleware and not held and is_from_user)
        if earlier is not None and not is_unchecked:
            news.append(News(one, "changed"))
        if earlier is None and not is_injected:
            news.append(News(one, "withheld" if is_unchecked else "added"))

    passed = [*(before.passed if before.held else ()), *before.next]
    waits = (kind != "withheld" and _must_wait(one.message, step, passed, guardrails) for one, kind in news)
    first_held = next((index for index, must_wait in enumerate(waits) if must_wait), len(news))
    now_held = [one for one, _ in news[first_held:]]
    digests = current if step.is_whole else dict(before.digests) | current
    for one in now_held:
        if one.id in before.digests:
            digests[one.id] = before.digests[one.id]
        else:
            digests.pop(one.id, None)
    summary = summary_in(step.messages) or (None if step.is_whole else before.summary)
    return news[:first_held], Shown(digests, open_calls, summary, now_held, passed, step.next, step.number)


def skipped_steps(before: Shown, step: int | None) -> bool:
    """Under `durability="exit"`, a checkpoint stands for many steps."""
    return step is not None and before.step is not None and step > before.step + 1


def may_have_gap(before: Shown, after: Shown, news: list[News]) -> bool:
    """Whether messages may have come and gone between two checkpoints: in a subgraph, or in unsaved steps."""
    first = next((one for one, kind in news if kind == "added"), None)
    if not first or before.held:
        return False
    has_new_summary = after.summary is not None and after.summary != before.summary
    if not skipped_steps(before, after.step):
        # A summary has a step of its own. If one step brings it with other messages, a subgraph made it.
        return has_new_summary and any(node != START for node in before.next)
    kept = len(before.digests.keys() & after.digests.keys())
    if kept == 0:
        return has_new_summary or bool(before.digests) or message_type_of(first.message) != "user"
    # A subgraph's summary takes the place of one message, and removes no other from the top-level graph.
    return has_new_summary and kept >= len(before.digests) - 1


def _removed_while_held(before: Shown, current: Container[str], step: Step, guardrails: Guardrails) -> list[News]:
    """A guardrail may take a message away. One that a summary took was said all the same."""
    removed = [one for one in before.held if one.id not in current and one.id not in before.digests]
    if not removed or any(guardrails.may_rewrite(node, *GUARDED) for node in before.next):
        return []
    is_guarded = any(guardrails.may_rewrite(node, *GUARDED) for node in step.nodes)
    return [News(one, "withheld" if is_guarded else "added") for one in removed]


def _must_wait(message: BaseMessage, step: Step, passed: Sequence[str], guardrails: Guardrails) -> bool:
    kind = message_type_of(message) or "user"
    if kind == "user":
        return False
    if any(guardrails.may_rewrite(node, kind) for node in step.next):
        return True
    leading = [node for node in step.next if guardrails.may_lead_to_rewrite(node, kind)]
    if not leading:
        return False
    due = [node for node in step.nodes if guardrails.may_rewrite(node, kind) and node not in passed]
    # An approval may take days, and its reader needs the message. Other steps pass in a moment.
    if all(map(is_approval, leading)) and tool_calls_of(message):
        # A guardrail at the end of the turn sees only the final answer, which calls no tools.
        return any(not node.endswith(".after_agent") for node in due)
    return bool(due) or (any(map(is_hook, leading)) and not step.knows_all_nodes)
