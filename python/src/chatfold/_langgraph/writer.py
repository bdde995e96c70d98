"""Stores checkpoints and pending writes, sending only what the server lacks."""

from __future__ import annotations

import hashlib
import uuid
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, NamedTuple

from langgraph.checkpoint.base import Checkpoint
from langgraph.checkpoint.serde.types import TASKS

from .._agent.error import ChatfoldError
from .._agent.json import Json
from .._agent.turns import Turns
from .api import Api, Row
from .baselines import Baseline, Baselines, StoredValue, values_in
from .changes import change_to
from .chat import CLOSES_TURN, Chat, Known, Parent
from .codec import Codec
from .copies import Copies
from .header import NOTE_FIELD, OWN_FIELD, PARENT_FIELD, blob_channels, channel_keys, own_fields, parent_of, resend_of
from .lru import Lru
from .messages import Outgoing, is_delta_snapshot
from .outbox import Outbox, Write
from .pins import Pin
from .reader import Reader
from .repeats import Repeats
from .threads import Threads


@dataclass(frozen=True)
class Target:
    """Where a write goes."""

    codec: Codec
    key: str
    namespace: str
    checkpoint_id: str | None
    """The parent of a checkpoint, or the checkpoint of pending writes."""
    pin: Pin | None
    may_gather: bool = False
    """The write returns before it is durable, if it is a run's and that allows it."""


class Put:
    """A checkpoint on its way.

    Make it before waiting for anything: the graph runs on while a checkpoint is saved, and may change its
    values in place. So what may have changed is encoded here.
    """

    def __init__(
        self, target: Target, checkpoint: Checkpoint, metadata: Mapping[str, Any], new_channels: Collection[str]
    ) -> None:
        self.target = target
        self.metadata = metadata
        self.new_channels = new_channels
        self.values = {
            name: value.copy() if type(value) is list else value for name, value in checkpoint["channel_values"].items()
        }
        self.checkpoint: Checkpoint = {**checkpoint, "channel_values": self.values}
        self.versions = dict(checkpoint["channel_versions"])
        self.encoded_metadata = target.codec.encode(dict(metadata))
        self.fields = {
            name: Codec(target.codec.serde).encode(value)
            for name, value in checkpoint.items()
            if name not in ("id", "channel_values")
        }
        # Only a running graph is trusted to name its changes. A `__copy__` names none, whatever it holds.
        names_changes = target.pin is not None and metadata.get("source") != "fork"
        self.captured = {
            name: target.codec.encode(value)
            for name, value in self.values.items()
            if not names_changes or name in new_channels or name not in self.versions
        }

    def may_repeat_thread(self, name: str) -> bool:
        if self.target.namespace or self.metadata.get(CLOSES_TURN):
            return True
        return name == TASKS or is_delta_snapshot(self.values[name])

    def encoded(self, name: str) -> Json:
        return self.captured[name] if name in self.captured else self.target.codec.encode(self.values[name])


class _Arrival(NamedTuple):
    """Where a checkpoint stands among those that are stored. A graph's is always the newest."""

    is_late: bool = False
    """A checkpoint with a greater id is stored."""
    stored: Row | None = None
    """Its header, if it is stored already."""


class _State(NamedTuple):
    blobs: list[Row]
    versions: dict[str, object]
    """Of every channel that lives in blobs, changed or not."""
    values: dict[str, StoredValue]
    appended: dict[str, int | None]


class Writer:
    def __init__(self, api: Api, threads: Threads, baselines: Baselines, chat: Chat, turns: Turns) -> None:
        self._turns = turns
        self._api = api
        self._threads = threads
        self._baselines = baselines
        self._chat = chat
        self._copies = Copies(baselines, chat, turns)
        self._latest_puts: Lru[int, str] = Lru(1000)
        """By workflow, the latest checkpoint that was put by hand. Its child need not ask where it stands."""

    def put(self, put: Put) -> None:
        self._write(put.target, lambda workflow: self._store(workflow, put))

    def put_writes(
        self, target: Target, checkpoint_id: str, rows: list[Row], values: Iterable[tuple[str, object]] = ()
    ) -> None:
        """`values` are the rows as a graph gave them."""

        def store(workflow: int) -> None:
            self._count_usage(workflow, target, values)
            fence = self._fence_of(workflow, target)
            writes, fields = Repeats(self._api, self._baselines, workflow, target.namespace).in_writes(rows)

            def alone() -> None:
                try:
                    self._api.put_writes(workflow, checkpoint_id, writes, fence | fields)
                except ChatfoldError as error:
                    if error.code != "no_base":
                        raise
                    self._api.put_writes(workflow, checkpoint_id, rows, fence)

            body = fence | fields | {"thread_ts": checkpoint_id, "checkpoint_writes": writes}
            self._send(workflow, target, Write("pending", body, alone))
            if not target.pin and any(row["channel"] == self._chat.channel for row in rows):
                self._copies.after_late_messages(self._reader_of(workflow, target), checkpoint_id)

        self._write(target, store)

    def _write(self, target: Target, store: Callable[[int], None]) -> None:
        pin = target.pin
        with pin.run.writing(is_own=pin.is_runs_own) if pin and pin.run else nullcontext():
            self._threads.write(target.key, pin, store)

    def _count_usage(self, workflow: int, target: Target, values: Iterable[tuple[str, object]]) -> None:
        """It goes in one request with the write that has the answers. A chat's step counts those it finds besides."""
        pin = target.pin
        if pin and not pin.run and (calls := pin.tally.count_values(self._chat.message_values(values))):
            self._outbox_of(workflow, pin).gather_usage({"format": self._chat.settings["format"], "calls": calls})

    def _outbox_of(self, workflow: int, pin: Pin) -> Outbox:
        pin.outbox = pin.outbox or self._api.outbox(workflow)
        return pin.outbox

    def _send(self, workflow: int, target: Target, write: Write) -> None:
        pin = target.pin
        if not pin:
            write.on_stored(write.alone())
            return
        outbox = self._outbox_of(workflow, pin)
        if target.may_gather and pin.run and pin.run.gathers(target.namespace):
            run = pin.run

            def on_failure(error: Exception) -> None:
                if write.kind == "checkpoint":
                    self._baselines.delete(workflow, write.body["thread_ts"], write.body["epoch"])
                run.note_failed_write(error)

            write.on_failure = on_failure
            outbox.gather(write)
        else:
            outbox.send(write, lingers=write.kind == "pending" and pin.is_bound)

    def _fence_of(self, workflow: int, target: Target) -> Row:
        """The server refuses a write unless these still hold."""
        pin, baseline = target.pin, self._baselines.get(workflow, target.checkpoint_id or "")
        epoch = pin.epoch if pin and pin.epoch is not None else baseline and baseline.epoch
        return {"epoch": epoch} | ({"run": pin.run.id} if pin and pin.run else {})

    def _reader_of(self, workflow: int, target: Target) -> Reader:
        return Reader(self._api, target.codec, self._threads.thread_id_of(target.key), workflow)

    def _store(self, workflow: int, put: Put) -> None:
        target, checkpoint_id = put.target, put.checkpoint["id"]
        parent_id = target.checkpoint_id
        fence = self._fence_of(workflow, target)
        parent = self._baseline_at(workflow, parent_id, fence["epoch"]) if parent_id else None
        is_orphan = bool(parent_id) and parent is None
        arrival = self._arrival_of(workflow, put)
        if arrival.stored and arrival.is_late:
            self._store_again(workflow, put, arrival.stored)
            return
        # The server folds blobs in the order of their arrival, so a late parent's values would replace its
        # child's. A group that starts with snapshots is read by itself.
        group = parent.group if parent else _group_of(checkpoint_id) if is_orphan else 0

        repeats = None if arrival.stored else Repeats(self._api, self._baselines, workflow, target.namespace)
        state = self._state_changes(workflow, put, None if arrival.stored else parent, repeats)
        edition = str(uuid.uuid4()) if arrival.stored else None
        if arrival.stored:
            group = arrival.stored["current_thread"]
            # The server keeps the first blob of each version, so values that are saved again need a new one.
            for blob in state.blobs:
                blob["version"] = edition
        outgoing = self._chat.outgoing()
        turn, known = self._chat_changes(workflow, put, parent, arrival, state, outgoing)
        if not turn and put.metadata.get("source") == "loop":
            self._count_usage(workflow, target, put.values.items())

        own: Row = {"key": target.key, "blobs": list(state.versions)}
        inline = {name: put.encoded(name) for name in put.values if name not in state.versions}
        if edition:
            own["edition"] = edition
        if inline:
            own["inline"] = inline
        if (is_orphan and not target.namespace) or (arrival.stored and own_fields(arrival.stored).get("orphan")):
            own["orphan"] = True
        if not target.namespace:
            own |= {"turn": True} | (
                {"reader_channels": self._chat.reader_channels} if self._chat.reader_channels else {}
            )
        body = fence | {
            "thread_ts": checkpoint_id,
            "parent_ts": parent_id,
            "checkpoint_ns": target.namespace,
            "current_thread": group,
            "checkpoint": put.fields | {OWN_FIELD: own},
            "metadata": put.encoded_metadata,
            "channel_keys": channel_keys(own["blobs"]),
        }
        if arrival.stored and PARENT_FIELD in arrival.stored["checkpoint"] and parent_of(arrival.stored) == parent_id:
            body["parent_ts"], body["checkpoint"][PARENT_FIELD] = arrival.stored["parent_ts"], parent_id
        answer = self._chat.answerer(outgoing)
        run, step = target.pin and target.pin.run, put.metadata.get("step", -1)
        note_stored = run.note_sent(target.namespace, put.checkpoint, step) if run else lambda _: None

        def alone() -> Row:
            try:
                return self._turns.write(workflow, body | {"channel_blobs": state.blobs}, turn, answer)
            except ChatfoldError as error:
                if error.code != "no_base":
                    raise
                whole = self._state_changes(workflow, put, None, None)
                return self._turns.write(workflow, body | {"channel_blobs": whole.blobs}, turn, answer)

        def on_stored(reply: Row | None) -> None:
            written = (reply or {}).get("turn", {})
            for warning in written.get("warnings", ()):
                self._chat.warn_once(warning)
            note_stored(written.get("held", ()))

        write = Write("checkpoint", body | {"channel_blobs": state.blobs, "turn": turn}, alone, on_stored)
        self._send(workflow, target, write)
        if run:
            run.note_handed_over(target.namespace, step)

        self._baselines.delete(workflow, parent_id or "", fence["epoch"])
        baseline = Baseline(state.versions, known, fence["epoch"], group, edition, target.codec.cipher)
        self._baselines.set(workflow, target.namespace, checkpoint_id, baseline, state.values)
        if arrival.is_late and not is_orphan:
            self._copies.after_late_checkpoint(self._reader_of(workflow, target), checkpoint_id)
        if not (target.pin or target.namespace or arrival.is_late):
            self._latest_puts.set(workflow, checkpoint_id)

    def _store_again(self, workflow: int, put: Put, stored: Row) -> None:
        """Only its metadata may change: a new blob would fold after those of its descendants."""
        parent_id = put.target.checkpoint_id
        moved = {} if parent_of(stored) == parent_id else {"parent_ts": parent_id}
        self._api.put_checkpoint(workflow, resend_of(stored) | moved | {"metadata": put.encoded_metadata})
        # A copy that is run again may have been cut off before its chat was put in order.
        if not parent_id:
            self._copies.after_late_checkpoint(self._reader_of(workflow, put.target), put.checkpoint["id"])

    def _baseline_at(self, workflow: int, checkpoint_id: str, epoch: int | None) -> Baseline | None:
        """None if the checkpoint is not stored."""
        known = self._baselines.get(workflow, checkpoint_id)
        if known and known.epoch == epoch:
            return known
        header = self._api.header(workflow, checkpoint_id)
        return Baseline.of(header) if header else None

    def _arrival_of(self, workflow: int, put: Put) -> _Arrival:
        if put.target.pin or put.target.namespace:
            return _Arrival()
        checkpoint_id, latest_id = put.checkpoint["id"], put.target.checkpoint_id
        if latest_id is None or latest_id != self._latest_puts.get(workflow):
            latest = self._api.latest_header(workflow)
            latest_id = latest["thread_ts"] if latest else ""
            # The server names a checkpoint of its own after the newest of ours, with a number after a dot.
            if latest and NOTE_FIELD in latest["checkpoint"]:
                latest_id = latest_id.rpartition(".")[0]
        stored = self._api.header(workflow, checkpoint_id) if latest_id >= checkpoint_id else None
        return _Arrival(latest_id > checkpoint_id, stored)

    def _chat_changes(
        self, workflow: int, put: Put, parent: Baseline | None, arrival: _Arrival, state: _State, outgoing: Outgoing
    ) -> tuple[Row | None, Known | None]:
        target, channel, parent_id = put.target, self._chat.channel, put.target.checkpoint_id
        # Of a copy that comes newest first, only the newest shows a chat until all have come.
        if (
            not self._chat.is_kept
            or target.namespace
            or arrival.stored
            or (arrival.is_late and parent_id and not parent)
        ):
            return None, None
        above = None
        if parent and parent_id:
            is_inherited = channel in state.versions and channel not in state.appended
            appended = 0 if is_inherited else state.appended.get(channel)
            above = Parent(self._reader_of(workflow, target), parent_id, parent.known, appended)
        run, tally = (target.pin.run, target.pin.tally) if target.pin else (None, None)
        return self._chat.step(put.checkpoint, put.metadata, above, outgoing, run, tally)

    def _state_changes(self, workflow: int, put: Put, parent: Baseline | None, repeats: Repeats | None) -> _State:
        parent_id = put.target.checkpoint_id or ""
        versions = parent.versions if parent else {}
        earlier = self._baselines.values(workflow, parent_id, parent.epoch) if parent else {}
        inherited = versions if parent and parent.cipher == put.target.codec.cipher else {}
        unchanged = [
            name
            for name, version in inherited.items()
            if version is not None and put.versions.get(name) == version
            if name not in put.captured and name not in put.new_channels
        ]
        state = _State([], {}, {}, {})
        has_read_back = False
        # As with other savers, a value that is left out stays if its version does.
        for name in blob_channels(dict.fromkeys([*put.values, *unchanged])):
            version = state.versions[name] = put.versions.get(name)
            if name in unchanged:
                if name in earlier:
                    state.values[name] = earlier[name]
                continue
            if name in versions and name not in earlier and not has_read_back:
                row = self._api.checkpoint(workflow, parent_id)
                earlier, has_read_back = values_in(row) if row and not row.get("incomplete") else {}, True
            blob, state.values[name], state.appended[name] = change_to(
                name, version, earlier.get(name), put.encoded(name), repeats, may_repeat=put.may_repeat_thread(name)
            )
            if blob:
                state.blobs.append(blob)
        return state


def _group_of(checkpoint_id: str) -> int:
    """A number above 0 that is the same for each resend of a checkpoint."""
    return int.from_bytes(hashlib.sha256(checkpoint_id.encode()).digest()[:6], "big") + 1
