"""A real server, small graphs, and a saver that compares every answer with InMemorySaver's."""

import base64
import contextlib
import copy
import functools
import json
import os
import random
import re
import sqlite3
import subprocess
import tempfile
import uuid
import zlib
from pathlib import Path

import httpx
from langchain_core.messages import AIMessage
from langgraph.checkpoint.base import BaseCheckpointSaver, empty_checkpoint
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph

from chatfold import ChatfoldSaver

for prefix in ("LANGSMITH", "LANGCHAIN"):
    os.environ[f"{prefix}_TRACING"] = os.environ[f"{prefix}_TRACING_V2"] = "false"

REPOSITORY = Path(__file__).resolve().parents[2]
API = "/api/v4/ai/duo_workflows/workflows"


@functools.cache
def binary():
    """CHATFOLD_BIN, or else the command built now."""
    if "CHATFOLD_BIN" in os.environ:
        return os.environ["CHATFOLD_BIN"]
    path = REPOSITORY / ".cache" / "chatfold"
    subprocess.run(["go", "build", "-o", path, "."], cwd=REPOSITORY, check=True)
    return path


class Server:
    """`chatfold serve` on a free port and a scratch SQLite file."""

    def __init__(self, *flags, token=None):
        self.token = token or str(uuid.uuid4())
        self._directory = tempfile.TemporaryDirectory(prefix="chatfold-test-")
        self._process = subprocess.Popen(
            [binary(), "serve", "--listen", "127.0.0.1:0", "--database", "chatfold.db", *flags],
            cwd=self._directory.name,
            env=os.environ | {"CHATFOLD_TOKEN": self.token},
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        )
        self.url = re.search(r"http:\S+", self._process.stdout.readline()).group()
        self.client = httpx.Client(timeout=60, trust_env=False)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.communicate()
        self._directory.cleanup()

    def stored_bytes(self):
        """The pages in use, also those that are still in the write-ahead log."""
        with contextlib.closing(sqlite3.connect(Path(self._directory.name, "chatfold.db"))) as database:
            pages, free, size = (
                database.execute(f"PRAGMA {name}").fetchone()[0]
                for name in ("page_count", "freelist_count", "page_size")
            )
        return (pages - free) * size

    def saver(self, wire=None, **options):
        client = httpx.Client(transport=wire) if wire else None
        return ChatfoldSaver(**{"url": self.url, "token": self.token, "http_client": client} | options)

    def fetch(self, method, path, body=None, token=None):
        headers = {"authorization": f"Bearer {token or self.token}"}
        return self.client.request(method, self.url + API + path, json=body, headers=headers)

    def request(self, method, path, body=None, token=None):
        response = self.fetch(method, path, body, token)
        return response.raise_for_status().json() if response.status_code != 204 else None

    def workflow(self, thread):
        return self.saver().reader_access(thread["configurable"]["thread_id"])["workflow"]

    def chat(self, thread):
        return self.request("GET", f"/{self.workflow(thread)}/messages")["messages"]

    def lines(self, thread):
        return [f"{entry['message_type']}: {entry['content']}" for entry in self.chat(thread)]

    def run(self, thread):
        return self.request("GET", f"/{self.workflow(thread)}/run")


def bodies_of(request):
    """Each write of a list counts as one."""
    body = body_of(request)
    return [one for write in body["writes"] for one in write.values()] if "writes" in body else [body]


class Wire(httpx.BaseTransport):
    """Records a saver's requests. `intercept(request, forward)` may answer one itself, or raise."""

    def __init__(self):
        self.requests = []
        self.intercept = lambda _, forward: forward()
        self._transport = httpx.HTTPTransport(verify=False)  # Only http: this spares loading certificates.

    def handle_request(self, request):
        self.requests.append(request)
        return self.intercept(request, lambda: self._transport.handle_request(request))

    def bodies(self):
        return [body for request in self.requests for body in bodies_of(request)]

    def uploaded(self):
        return sum(len(request.content) for request in self.requests)

    def blobs(self, channel):
        """What was sent for a channel, as (kind, value)."""
        kinds = {"conversation": "delta", "compaction": "snapshot"}
        return [
            (
                "splice" if blob["write_type"] == "splice" else kinds[blob["step_action"]],
                json.loads(blob.get("text") or zlib.decompress(base64.b64decode(blob["data"]))),
            )
            for body in self.bodies()
            for blob in body.get("channel_blobs", [])
            if blob["channel"] == channel
        ]


class Masking:
    """Stands for a cipher: like one, it writes the same text differently each time."""

    def encrypt(self, plaintext):
        mask = random.randrange(1, 256)
        return "mask", bytes([mask, *(byte ^ mask for byte in plaintext)])

    def decrypt(self, _, ciphertext):
        return bytes(byte ^ ciphertext[0] for byte in ciphertext[1:])


def body_of(request):
    return json.loads(request.content or "{}")


def noise(length, seed):
    return base64.b64encode(random.Random(seed).randbytes(length)).decode()


def new_thread():
    return {"configurable": {"thread_id": str(uuid.uuid4()), "checkpoint_ns": ""}}


def id_of(thread):
    return thread["configurable"]["thread_id"]


def everywhere(thread):
    """A config that lists all of a thread's namespaces."""
    return {"configurable": {"thread_id": id_of(thread)}}


def at(thread, checkpoint_id):
    return {"configurable": thread["configurable"] | {"checkpoint_id": checkpoint_id}}


def say(text):
    return {"messages": [{"role": "user", "content": text}]}


def texts(state):
    return [message.text for message in state["messages"]]


def echo(state):
    return {"messages": [AIMessage(f"re {state['messages'][-1].text}")]}


def line_graph(checkpointer, *nodes, state=MessagesState):
    """A graph that runs `nodes` one after another."""
    named = [(getattr(node, "__name__", "subgraph"), node) for node in nodes or [echo]]
    return StateGraph(state).add_sequence(named).add_edge(START, named[0][0]).compile(checkpointer=checkpointer)


def put(saver, parent, metadata=None, **values):
    """Saves a child of `parent` whose channels hold `values`."""
    versions = {channel: uuid.uuid4().hex for channel in values}
    checkpoint = empty_checkpoint() | {"channel_values": values, "channel_versions": versions}
    return saver.put(parent, checkpoint, metadata or {}, versions)


def content_of(saved):
    """What two savers must agree on. They may list the writes of parallel tasks in either order."""
    if saved is None:
        return None
    writes = sorted(saved.pending_writes, key=lambda write: write[:2])
    parent_id = saved.parent_config and saved.parent_config["configurable"]["checkpoint_id"]
    return saved.config["configurable"]["checkpoint_ns"], saved.checkpoint, saved.metadata, parent_id, writes


def history_of(saver, thread):
    found = sorted(saver.list(thread and everywhere(thread)), key=lambda saved: saved.checkpoint["id"])
    return [content_of(saved) for saved in found]


class Twin(BaseCheckpointSaver):
    """Writes to both chatfold and an InMemorySaver. The graph runs on chatfold's answers, which must be the same."""

    def __init__(self, server, **options):
        super().__init__()
        self._create = lambda: server.saver(**options)
        self._memory = InMemorySaver(serde=options.get("serde"))
        self.restart()

    def restart(self):
        """Goes on with a saver that remembers nothing."""
        self.chatfold = self._create()

    def get_next_version(self, current, channel):
        return self._memory.get_next_version(current, channel)

    def get_tuple(self, config):
        saved, expected = self.chatfold.get_tuple(config), self._memory.get_tuple(config)
        assert (saved and content_of(saved)[1:]) == (
            expected and content_of(expected._replace(config=saved.config))[1:]
        )
        return saved

    def list(self, config, **options):
        found = list(self.chatfold.list(config, **options))
        assert list(map(content_of, found)) == list(map(content_of, self._memory.list(config, **options)))
        return iter(found)

    def put(self, config, *arguments):
        # The graph gives messages their ids in place, while they are being saved.
        arguments = [config, *copy.deepcopy(arguments)]
        self._memory.put(*arguments)
        return self.chatfold.put(*arguments)

    def put_writes(self, config, writes, task_id, task_path=""):
        writes = copy.deepcopy(writes)
        self._memory.put_writes(config, writes, task_id, task_path)
        self.chatfold.put_writes(config, writes, task_id, task_path)

    def check_history(self, thread):
        """Compares every checkpoint of a thread, in every namespace, as a new saver reads it."""
        stored = history_of(self._create(), thread)
        assert stored
        assert stored == history_of(self._memory, thread)
        return stored
