"""The Python saver beside InMemorySaver and the JavaScript saver. From the repository's root:

scripts/with-python python python/bench/turns.py [--turns 200] [--chats 1] [--delay 1]

The servers are on SQLite. All subjects get the same messages, and take turns.
"""

import argparse
import asyncio
import contextlib
import json
import platform
import random
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path[:0] = [str(Path(__file__).resolve().parents[1] / folder) for folder in ("src", "tests")]

from langgraph.checkpoint.memory import InMemorySaver
from subjects import Floor, Holder, Subject

from chatfold._agent.http import Http
from support import REPOSITORY, Server, Wire

WARM_UP_TURNS = 10
PEER = "InMemorySaver"


def javascript_turns(turns):
    """Each turn's `question`, `answer` and bytes `uploaded`, and the bytes stored."""
    with Server() as server:
        before = server.stored_bytes()
        lines = [{"url": server.url, "token": server.token}, *[{"threadId": "measured"}] * turns]
        replies = subprocess.check_output(
            ["node", "bench/langgraph/peer.mjs"],
            cwd=REPOSITORY / "web",
            input="".join(f"{json.dumps(line)}\n" for line in lines),
            text=True,
        )
        return list(map(json.loads, replies.splitlines()))[1:], server.stored_bytes() - before


@contextlib.contextmanager
def delayed(url, delay):
    """The address of a link to `url`, with so many ms each way."""
    if not delay:
        yield url
        return
    origin, _, port = url.rpartition(":")
    command = ["go", "run", "./server/internal/bench/link", "-port", port, "-delay", f"{delay}ms"]
    with subprocess.Popen(command, cwd=REPOSITORY, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as link:
        yield f"{origin}:{link.stdout.readline().strip()}"


def take_turns(subjects, chat, turns):
    order = random.Random(chat)
    for number, turn in enumerate(turns):
        for index, subject in order.sample(list(enumerate(subjects)), len(subjects)):
            subject.turn(f"{chat}-{index}", number, turn["question"], turn["answer"])


def measure_times(turns, chats, delay):
    """By name, a sync and an async subject."""
    loops = None, asyncio.new_event_loop()
    with Server() as server, delayed(server.url, delay) as url, tempfile.TemporaryFile() as file:
        floor = Floor(Http(url, server.token, 0, None), file)
        rows = {
            "LangGraph alone": [Subject(Holder(), loop=loop) for loop in loops],
            "with bare requests and fsyncs": [Subject(floor, loop=loop) for loop in loops],
            PEER: [Subject(InMemorySaver(), loop=loop) for loop in loops],
        }
        for way in ("invoke", "run", "handle"):
            rows[way] = [Subject(server.saver(url=url), way, loop) for loop in loops]
        subjects = [subject for pair in rows.values() for subject in pair]
        take_turns(subjects, "warm-up", turns[:WARM_UP_TURNS])
        for subject in subjects:
            subject.times, subject.cpu_times = {}, {}
        for chat in range(chats):
            take_turns(subjects, chat, turns)
    return rows


def measure_bytes(turns):
    """Those uploaded and stored. A saver whose requests are counted is slower, so it is not timed."""
    with Server() as server:
        wire, before = Wire(), server.stored_bytes()
        take_turns([Subject(server.saver(wire))], "measured", turns)
        return wire.uploaded(), server.stored_bytes() - before


def print_times(title, rows, numbers):
    def median(times):
        return statistics.median(one for number in numbers for one in times[number])

    print(f"\n| {title}, median ms | Sync | Python's CPU | Ratio | Async | Python's CPU | Ratio |\n|---|" + "--:|" * 6)
    for name, pair in rows.items():
        cells = (
            f"{median(one.times):.2f} | {median(one.cpu_times):.2f} | {median(one.times) / median(peer.times):.2f}"
            for one, peer in zip(pair, rows[PEER], strict=True)
        )
        print(f"| {name} | {' | '.join(cells)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=200, help="of each chat")
    parser.add_argument("--chats", type=int, default=1)
    parser.add_argument("--delay", type=float, default=0, help="ms each way between saver and server")
    options = parser.parse_args()
    turns, peer_stored = javascript_turns(options.turns)
    rows = measure_times(turns, options.chats, options.delay)
    uploaded, stored = measure_bytes(turns)

    print(f"{len(turns)} turns of two 2 KB messages, on Python {platform.python_version()}.")
    print_times("The first 20 turns", rows, range(len(turns))[:20])
    if len(turns) > 20:
        print_times("The last 20 turns", rows, range(len(turns))[-20:])
    print("\n| KB | JavaScript | Python | Ratio |\n|---|--:|--:|--:|")
    sizes = {"Uploaded": (sum(turn["uploaded"] for turn in turns), uploaded), "Stored": (peer_stored, stored)}
    for label, (theirs, ours) in sizes.items():
        print(f"| {label} | {theirs / 1000:,.0f} | {ours / 1000:,.0f} | {ours / theirs:.2f} |")


if __name__ == "__main__":
    main()
