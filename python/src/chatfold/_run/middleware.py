"""What can be told of an agent's middleware from its compiled nodes, beyond their names."""

from __future__ import annotations

from collections.abc import Iterator
from types import FunctionType, MethodType
from typing import Any

OWN_PACKAGES = ("langchain.", "langchain_anthropic.", "langchain_aws.", "langchain_openai.")
"""The `wrap_model_call` of their middleware changes the request, or repeats it, and leaves the answer alone."""
PII_SWITCHES = {"after_model": "apply_to_output", "before_model": "apply_to_tool_results"}


def is_switched_off(node: Any) -> bool:
    """Whether this step is LangChain's PII middleware, set to leave answers or results alone."""
    hook = _code_of(node)
    if not isinstance(hook, MethodType) or type(hook.__self__).__module__ != "langchain.agents.middleware.pii":
        return False
    return getattr(hook.__self__, PII_SWITCHES.get(hook.__name__, ""), True) is False


def is_agents_model(node: Any) -> bool:
    """Whether this is the step in which `create_agent` calls the model."""
    code = _code_of(node)
    return isinstance(code, FunctionType) and code.__module__ == "langchain.agents.factory"


def wrappers_in(node: Any) -> dict[str, bool]:
    """Whether each `wrap_model_call` in an agent's model step may rewrite answers, by its name in `guardrails`."""
    wrappers: dict[str, bool] = {}
    for hook in _methods_reached(_code_of(node), set()):
        middleware = hook.__self__
        for method in ("wrap_model_call", "awrap_model_call"):
            if getattr(middleware, method, None) == hook:
                name = f"{getattr(middleware, 'name', '')}.wrap_model_call"
                wrappers[name] = wrappers.get(name, False) or _may_rewrite(middleware)
    return wrappers


def _may_rewrite(middleware: Any) -> bool:
    hooks = (middleware.wrap_model_call, middleware.awrap_model_call)
    # The decorator of this name wraps the application's function in one of LangChain's.
    return any(
        not hook.__module__.startswith(OWN_PACKAGES) or hook.__qualname__.startswith("wrap_model_call.")
        for hook in hooks
    )


def _code_of(node: Any) -> object:
    return getattr(getattr(node, "bound", None), "func", None)


def _methods_reached(code: object, seen: set[int]) -> Iterator[MethodType]:
    """`create_agent` keeps these hooks nowhere but in the closures that it composes them into."""
    if isinstance(code, MethodType):
        yield code
    elif isinstance(code, FunctionType) and id(code) not in seen:
        seen.add(id(code))
        for cell in code.__closure__ or ():
            try:
                inner = cell.cell_contents
            except ValueError:  # A variable that was never assigned.
                continue
            yield from _methods_reached(inner, seen)
