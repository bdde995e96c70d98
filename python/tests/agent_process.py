"""An application in a process of its own, which takes one turn in each thread that it is given.

It imports whichever chatfold is first on its path, so it uses only what the released one has.
"""

import sys
import threading

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, PIIMiddleware

from chatfold import ChatfoldSaver
from turns import PATIENCE, PNG, Script, call, deploy, upload

EMAIL = "ann@example.org"


def slow() -> str:
    """Blocks."""
    threading.Event().wait(PATIENCE)
    return "late"


def broken() -> str:
    """Raises."""
    raise KeyError


def endless():
    yield "Half"
    for _ in range(PATIENCE * 20):
        threading.Event().wait(0.05)
        yield ""


REPLIES = {
    "answers": ["One"],
    "asks": ["May I?", call("deploy", service="web")],
    "guarded": [f"Ask {EMAIL}", call("deploy", service="web")],
    "fails": [call("broken")],
    "speaks": endless(),
    "works": [call("slow")],
}


def agent_for(kind, model, saver):
    guards = [PIIMiddleware("email", apply_to_output=True)] * (kind == "guarded")
    middleware = [*guards, HumanInTheLoopMiddleware({"deploy": True})]
    return create_agent(model, [deploy, slow, broken], middleware=middleware, checkpointer=saver)


if __name__ == "__main__":
    saver, runs = ChatfoldSaver(url=sys.argv[1], token=sys.argv[2]), []
    for thread in sys.argv[3:]:
        kind = thread.partition("/")[0]
        files = [upload("a.png", "image/png", PNG)] * (kind == "answers")
        action = {"type": "send", "id": "1", "text": "Go", "attachments": files}
        runs.append(saver.handle(agent_for(kind, Script(replies=[REPLIES[kind]]), saver), thread, action))
    for run in runs:
        run.done.result()
