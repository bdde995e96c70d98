"""Keeps an agent's chats in a chatfold server: `Chatfold` for AG-UI and the AI SDK, `ChatfoldSaver` for LangGraph."""

from typing import TYPE_CHECKING

from ._agent.chatfold import AgentContext, Chatfold
from ._agent.client import OwnerAccess, ReaderAccess
from ._agent.error import ChatfoldError
from ._agent.execution import Accepted, Outcome

__all__ = [
    "Accepted",
    "AgentContext",
    "Chatfold",
    "ChatfoldError",
    "ChatfoldSaver",
    "ImportProgress",
    "Outcome",
    "OwnerAccess",
    "ReaderAccess",
]

if TYPE_CHECKING:
    from ._langgraph.importer import ImportProgress
    from ._langgraph.saver import ChatfoldSaver
else:

    def __getattr__(name):
        """LangGraph is imported only for those who use it."""
        if name not in ("ChatfoldSaver", "ImportProgress"):
            raise AttributeError(f"module 'chatfold' has no attribute {name!r}")
        try:
            from ._langgraph import saver
        except ModuleNotFoundError as error:
            raise ImportError(f"chatfold: {name} needs LangGraph; install chatfold[langgraph]") from error
        return getattr(saver, name)
