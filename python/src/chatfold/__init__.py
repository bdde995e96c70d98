"""A LangGraph checkpointer that stores threads in a chatfold server and shows them as a live chat."""

from ._agent.error import ChatfoldError
from ._agent.execution import Accepted, Outcome
from ._langgraph.importer import ImportProgress
from ._langgraph.saver import ChatfoldSaver, OwnerAccess, ReaderAccess

__all__ = ["Accepted", "ChatfoldError", "ChatfoldSaver", "ImportProgress", "Outcome", "OwnerAccess", "ReaderAccess"]
