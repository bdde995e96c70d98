"""A LangGraph checkpointer that stores threads in a chatfold server and shows them as a live chat."""

from ._error import ChatfoldError
from ._importer import ImportProgress
from ._run.runs import Outcome
from ._run.turn import Accepted
from ._saver import ChatfoldSaver, OwnerAccess, ReaderAccess

__all__ = ["Accepted", "ChatfoldError", "ChatfoldSaver", "ImportProgress", "Outcome", "OwnerAccess", "ReaderAccess"]
