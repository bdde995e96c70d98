"""Which steps of a graph may still rewrite a message, and so must run before a reader sees it."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping

from .steps import START

HOOK = re.compile(r"(.+)\.(before_agent|before_model|after_model|after_agent)")
"""The nodes that `create_agent` makes of a middleware's hooks."""
HARMLESS = re.compile(r"(HumanInTheLoop|Summarization|ModelCallLimit|ToolCallLimit|TodoList|ShellTool)Middleware\b")
"""LangChain's middleware that takes nothing out of what a model or a tool said."""
NAMED_AS_GUARDRAIL = re.compile(r"(?!.*input).*(guard|moderat(e|ion)|redact|censor|saniti[sz]|pii)", re.IGNORECASE)
"""An application's own node whose name says what it is for."""
TWO_SIDED = re.compile(r"(PIIMiddleware\[.*\]|OpenAIModerationMiddleware)\.before_model")

GUARDED = ("agent", "tool")
"""What a step may rewrite: the model's answers, or the results of tools."""


def is_hook(node: str) -> bool:
    return HOOK.fullmatch(node) is not None


def is_preparation(node: str) -> bool:
    """A hook that runs before the model."""
    return node.endswith((".before_agent", ".before_model"))


def is_approval(node: str) -> bool:
    """The step at which the human-in-the-loop middleware waits for a person."""
    return re.fullmatch(r"HumanInTheLoopMiddleware\b.*\.after_model", node) is not None


def is_middleware_step(node: str) -> bool:
    """No user speaks in such a step, so a message in the user's role is meant for the model."""
    return is_hook(node) and not is_approval(node)


def with_implied_hooks(nodes: Collection[str]) -> list[str]:
    """LangChain's guardrails have a hook on either side of the model, so the first tells of the second."""
    return [*nodes, *(f"{guard[1]}.after_model" for guard in map(TWO_SIDED.fullmatch, nodes) if guard)]


class Guardrails:
    def __init__(self, declared: Mapping[str, bool]) -> None:
        """`declared` says of nodes, by name, whether they may rewrite messages."""
        if not isinstance(declared, Mapping) or not all(isinstance(value, bool) for value in declared.values()):
            raise ValueError("chatfold: guardrails must be a dict from the names of nodes to True or False")
        self._declared = dict(declared)

    def may_rewrite(self, node: str, *kinds: str) -> bool:
        if node in self._declared:
            return self._declared[node]
        if not is_hook(node):
            return NAMED_AS_GUARDRAIL.match(node) is not None
        return not HARMLESS.match(node) and _precedes(kinds, node)

    def may_lead_to_rewrite(self, node: str, *kinds: str) -> bool:
        """Whether this step is, or may be followed by, one that rewrites.

        Middleware's hooks run in a row, and a declared guardrail may come after any step but the input's.
        """
        if node != START and self.declared():
            return True
        return self.may_rewrite(node, *kinds) or _precedes(kinds, node)

    def is_evident(self, node: str) -> bool:
        """Whether the application knows this step to be a guardrail, as against the saver's guess."""
        return self.declared_of(node, NAMED_AS_GUARDRAIL.match(node) is not None)

    def declared_of(self, name: str, default: bool) -> bool:
        return self._declared.get(name, default)

    def declared(self) -> list[str]:
        """The application's own nodes that it has declared to be guardrails."""
        return [node for node, rewrites in self._declared.items() if rewrites]


def _precedes(kinds: tuple[str, ...], node: str) -> bool:
    """Whether such a message is the newest when this hook runs. A tool may also end the turn."""
    hooks = [".after_model" if kind == "agent" else ".before_model" for kind in kinds]
    return node.endswith((".after_agent", *hooks))
