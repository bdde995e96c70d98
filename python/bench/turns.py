"""The Python saver beside InMemorySaver and the JavaScript saver. From the repository's root:

scripts/with-python python python/bench/turns.py [--turns 200]

Each chatfold subject has a server and a SQLite file of its own. All get the same messages, and take turns.
"""

import argparse
import asyncio
import json
import platform
import statistics
import subprocess
import sys
import time
from pathlib import Path

sys.path[:0] = [str(Path(__file__).resolve().parents[1] / folder) for folder in ("src", "tests")]

from langchain_core.messages import AIMessage, HumanMessage
from langgraph.checkpoint.memory import InMemorySaver

from support import REPOSITORY, Server, Wire, line_graph

WARM_UP_TURNS = 10


class JavaScript:
    """web/bench/langgraph/peer.mjs, which also makes the messages."""

    def __init__(self, server):
        self._process = subprocess.Popen(
            ["node", "bench/langgraph/peer.mjs"],
            cwd=REPOSITORY / "web",
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self._ask({"url": server.url, "token": server.token})

    def turn(self, thread_id):
        """Gives the bytes `uploaded`, the `question` and the `answer`."""
        return self._ask({"threadId": thread_id})

    def close(self):
        self._process.communicate()

    def _ask(self, request):
        print(json.dumps(request), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())


class Subject:
    def __init__(self, name, saver, *, wire=None, loop=None):
        self.name, self.times, self.cpu_times, self.uploaded = name, [], [], 0
        self._wire, self._loop = wire, loop
        self._graph = line_graph(saver, self.answer if loop is None else self.answer_async)

    def answer(self, _):
        return {"messages": [AIMessage(self._answer)]}

    async def answer_async(self, state):
        return self.answer(state)

    def turn(self, thread_id, question, answer):
        self._answer = answer
        arguments = {"messages": [HumanMessage(question)]}, {"configurable": {"thread_id": thread_id}}
        start, cpu_start = time.perf_counter(), time.process_time()
        state = (
            self._loop.run_until_complete(self._graph.ainvoke(*arguments))
            if self._loop
            else self._graph.invoke(*arguments)
        )
        self.times.append((time.perf_counter() - start) * 1000)
        self.cpu_times.append((time.process_time() - cpu_start) * 1000)
        assert state["messages"][-1].text == answer
        if self._wire:
            self.uploaded += self._wire.uploaded()
            self._wire.requests.clear()
        return len(state["messages"])


def measure(turns, javascript, subjects, thread_id):
    """Gives the JavaScript saver's turns."""
    peers_turns = []
    for subject in subjects:
        subject.times, subject.cpu_times, subject.uploaded = [], [], 0
    for number in range(turns):
        peers_turns.append(javascript.turn(thread_id))
        for offset in range(len(subjects)):
            subject = subjects[(number + offset) % len(subjects)]
            length = subject.turn(thread_id, peers_turns[-1]["question"], peers_turns[-1]["answer"])
            assert length == 2 * (number + 1), f"{subject.name} lost messages"
    return peers_turns


def print_times(subjects):
    print("| ms | " + " | ".join(f"{a.name} | {b.name} | ratio" for a, b in (subjects[:2], subjects[2:])) + " |")
    print("|---|" + "--:|" * 6)
    rows = {
        "a turn, median": lambda subject: statistics.median(subject.times),
        "a turn, 95th percentile": lambda subject: sorted(subject.times)[(len(subject.times) - 1) * 95 // 100],
        "the first 20 turns, median": lambda subject: statistics.median(subject.times[:20]),
        "the last 20 turns, median": lambda subject: statistics.median(subject.times[-20:]),
        "the last 20 turns, Python's CPU": lambda subject: statistics.median(subject.cpu_times[-20:]),
    }
    for label, summarize in rows.items():
        a, b, c, d = map(summarize, subjects)
        print(f"| {label} | {a:.1f} | {b:.1f} | {b / a:.2f} | {c:.1f} | {d:.1f} | {d / c:.2f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=200)
    turns = parser.parse_args().turns
    with Server() as for_sync, Server() as for_async, Server() as for_counted, Server() as for_javascript:
        javascript, wire, loop = JavaScript(for_javascript), Wire(), asyncio.new_event_loop()
        subjects = [
            Subject("InMemorySaver", InMemorySaver()),
            Subject("chatfold", for_sync.saver()),
            Subject("InMemorySaver, async", InMemorySaver(), loop=loop),
            Subject("chatfold, async", for_async.saver(), loop=loop),
            # A saver whose requests are counted is slower, so it is not timed.
            Subject("counted", for_counted.saver(wire), wire=wire),
        ]
        measure(WARM_UP_TURNS, javascript, subjects, "warm-up")
        before = [server.stored_bytes() for server in (for_javascript, for_sync)]
        peers_turns = measure(turns, javascript, subjects, "measured")
        stored = [server.stored_bytes() - size for server, size in zip((for_javascript, for_sync), before, strict=True)]
        javascript.close()

    print(f"{turns} turns of two 2 KB messages, on Python {platform.python_version()}.\n")
    print_times(subjects[:4])
    print("\n| KB | JavaScript | Python | ratio |\n|---|--:|--:|--:|")
    uploaded = [sum(turn["uploaded"] for turn in peers_turns), subjects[-1].uploaded]
    for label, (theirs, ours) in {"uploaded": uploaded, "stored, with indexes": stored}.items():
        print(f"| {label} | {theirs / 1000:,.0f} | {ours / 1000:,.0f} | {ours / theirs:.2f} |")


if __name__ == "__main__":
    main()
