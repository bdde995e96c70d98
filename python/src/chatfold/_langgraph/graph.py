"""A compiled graph as the server wants to know it: its nodes, and where their edges lead."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from types import FunctionType, MethodType
from typing import Any

from langgraph.constants import START

from .._agent.fields import Fields

FRAMEWORKS = ("langchain.", "langchain_anthropic.", "langchain_aws.", "langchain_openai.", "deepagents.")
"""The `wrap_model_call` of their middleware changes the request, or repeats it, and leaves the answer alone."""
DECORATORS = ("wrap_model_call.", "wrap_tool_call.", "before_agent.", "before_model.", "after_model.", "after_agent.")
"""These wrap the application's function in one of LangChain's."""
PII_SWITCHES = {"after_model": "apply_to_output", "before_model": "apply_to_tool_results"}


def describe(graph: Any) -> Fields | None:
    """None unless it was compiled from a `StateGraph`."""
    builder = getattr(graph, "builder", None)
    if not builder:
        return None
    described: Fields = {START: {"to": []}}
    for name, spec in builder.nodes.items():
        if not getattr(spec, "is_error_handler", False):
            described[name] = {"to": list(spec.ends or ())} | _facts_of(name, spec.runnable, graph.nodes.get(name))
    edges = [*builder.edges, *((one, end) for starts, end in builder.waiting_edges for one in starts)]
    for start, end in sorted(edges):
        described.get(start, {"to": []})["to"].append(end)
    for start in described.keys() & builder.branches.keys():
        for branch in builder.branches[start].values():
            described[start]["to"] += (branch.ends or {}).values()
            if not branch.ends:
                described[start]["anywhere"] = True
    return described


def is_agents_model(graph: Fields | None, nodes: list[str]) -> bool:
    """Whether `create_agent` calls its model in the node with this path."""
    node: Fields = {"graph": graph}
    for name in nodes:
        node = (node.get("graph") or {}).get(name, {})
    return node.get("kind") == "model"


def _facts_of(name: str, runnable: Any, compiled: Any) -> Fields:
    code = getattr(runnable, "func", None) or getattr(runnable, "afunc", None)
    if hasattr(runnable, "tools_by_name"):
        return {"kind": "tools", "wrappers": _tool_wrappers_in(name, runnable)}
    if isinstance(code, FunctionType) and code.__module__ == "langchain.agents.factory":
        return {"kind": "model", "wrappers": _wrappers_in(name, code)}
    subgraphs = list(getattr(compiled, "subgraphs", ()))
    if len(subgraphs) == 1:
        return {"graph": describe(subgraphs[0])} | ({"kind": "graph"} if subgraphs[0] is runnable else {})
    if not isinstance(code, MethodType) or _is_own(code) or _is_own(getattr(runnable, "afunc", None) or code):
        return {"own": True}
    is_pii = type(code.__self__).__module__ == "langchain.agents.middleware.pii"
    return {"off": is_pii and getattr(code.__self__, PII_SWITCHES.get(code.__name__, ""), True) is False}


def _is_own(hook: Callable[..., object]) -> bool:
    """Whether it runs code of the application's."""
    return not str(hook.__module__).startswith(FRAMEWORKS) or getattr(hook, "__qualname__", "").startswith(DECORATORS)


def _wrappers_in(node: str, code: FunctionType) -> dict[str, bool]:
    """The middleware around the model's call, each with whether it is the application's.

    `create_agent` keeps these hooks nowhere but in the closures that it composes them into. If they are not found
    there, the node itself counts as one of the application's, and so does not stream.
    """
    # Middleware that has only the async hook is in the sync chain too.
    handler = _variables_of(code).get("wrap_model_call_handler", code)
    owners: list[Any] = [method.__self__ for method in _methods_reached(handler, {id(code)})]
    wrappers = {
        one.name: _is_own(one.wrap_model_call) or _is_own(one.awrap_model_call)
        for one in owners
        if hasattr(one, "wrap_model_call")
    }
    return wrappers if wrappers or handler is None else {node: True}


def _tool_wrappers_in(node: str, tools: Any) -> dict[str, bool]:
    """The same for the calls of tools."""
    handler = getattr(tools, "_wrap_tool_call", tools) or getattr(tools, "_awrap_tool_call", tools)
    owners: list[Any] = [method.__self__ for method in _methods_reached(handler, set())]
    wrappers = {
        one.name: _is_own(one.wrap_tool_call) or _is_own(one.awrap_tool_call)
        for one in owners
        if hasattr(one, "awrap_tool_call")
    }
    return wrappers if wrappers or handler is None else {node: True}


def _variables_of(code: FunctionType) -> dict[str, object]:
    variables = {}
    for name, cell in zip(code.__code__.co_freevars, code.__closure__ or (), strict=True):
        try:
            variables[name] = cell.cell_contents
        except ValueError:  # It was never assigned.
            continue
    return variables


def _methods_reached(code: object, seen: set[int]) -> Iterator[MethodType]:
    if isinstance(code, MethodType):
        yield code
    elif isinstance(code, FunctionType) and id(code) not in seen:
        seen.add(id(code))
        for inner in _variables_of(code).values():
            yield from _methods_reached(inner, seen)
