"""An application in a process of its own, which takes one turn in each thread that it is given.

It imports whichever chatfold is first on its path, so it uses only what the released one has.
"""

import sys
import threading

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, PIIMiddleware

from chatfold import ChatfoldSaver
from support import line_graph
from turns import PATIENCE, PNG, Script, call, deploy, upload

EMAIL = "ann@example.org"


def slow() -> str:
    """Blocks, but not in the process of the test."""
    threading.Event().wait(PATIENCE if __name__ == "__main__" else 0)
    return "late"


def quick() -> str:
    """Returns."""
    return "quick"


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
    "works": [call("quick"), call("slow", 1)],
}


def agent_for(kind, model, saver):
    guards = [PIIMiddleware("email", apply_to_output=True)] * (kind == "guarded")
    middleware = [*guards, HumanInTheLoopMiddleware({"deploy": True})]
    agent = create_agent(model, [deploy, slow, quick, broken], middleware=middleware)
    return line_graph(saver, agent) if kind.endswith("-inside") else agent.copy({"checkpointer": saver})


if __name__ == "__main__":
    saver, runs = ChatfoldSaver(url=sys.argv[1], token=sys.argv[2]), []
    for thread in sys.argv[3:]:
        kind = thread.partition("/")[0]
        files = [upload("a.png", "image/png", PNG)] * (kind == "answers")
        action = {"type": "send", "id": "1", "text": "Go", "attachments": files}
        model = Script(replies=[REPLIES.get(kind.partition("-")[0]) or endless()])
        durability = "exit" if kind.endswith("-exit") else "async"
        runs.append(saver.handle(agent_for(kind, model, saver), thread, action, durability=durability))
    for run in runs:
        run.done.result()
