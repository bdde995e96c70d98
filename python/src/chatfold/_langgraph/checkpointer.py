"""LangGraph's checkpointer contract, on a chatfold server.

The logic is written once, in the sync methods. An async method encodes what it is given and leaves the rest
to a pool of threads, so that nothing here belongs to an event loop.
"""

from __future__ import annotations

import random
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    PendingWrite,
    get_checkpoint_metadata,
)
from langgraph.checkpoint.serde.base import SerializerProtocol

from .._agent.json import Json
from .._agent.turns import Turns
from .._agent.workers import Workers
from .api import Api, Row
from .baselines import Baseline, Baselines, values_in
from .catalog import Source
from .chat import Chat
from .codec import Codec, codec_for
from .header import NOTE_FIELD
from .importer import Importer
from .lru import Lru
from .pending import encode_writes
from .pins import Pin, pin_in, pin_invocation
from .reader import Reader, config_of
from .run.active_run import ActiveRun
from .run.closing import Services, close_turn
from .steps import next_nodes
from .threads import Threads
from .writer import Put, Target, Writer


class Checkpointer(BaseCheckpointSaver[Any]):
    """`with_allowlist` makes a shallow copy with another serializer, so no part of this holds on to `serde`."""

    def __init__(
        self,
        api: Api,
        threads: Threads,
        chat: Chat,
        baseline_bytes: int,
        serde: SerializerProtocol | None,
        workers: Workers,
    ) -> None:
        super().__init__(serde=serde)
        self._api = api
        self._threads = threads
        self._chat = chat
        self._turns = Turns(api.http)
        self._baselines = Baselines(baseline_bytes)
        self._writer = Writer(api, threads, self._baselines, chat, self._turns)
        self._opaque_records: Lru[bytes, Json] = Lru(baseline_bytes)
        self._workers = workers

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        pin, reader, row = self._find(config, with_values=True)
        pin_invocation(config, pin)
        run = _run_of(pin_in(config, pin.key))
        saved = reader.to_tuple(row) if reader and row else None
        begins_turn = run and run.begin_call(config, saved)
        if not reader or not row or not saved:
            return None
        self._keep_baseline(reader.workflow, row, saved)
        if not run:
            self._skip_usage(config, saved.checkpoint["channel_values"], saved.pending_writes or ())
            return saved
        run.note_read(saved)
        # A user's message cannot follow open tool calls.
        is_open = begins_turn and next_nodes(saved.checkpoint["channel_values"])
        if is_open and close_turn(self._services(), run, saved):
            return self.get_tuple(run.own_config(run.head.id))
        return saved

    def list(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> Iterator[CheckpointTuple]:
        configurable = (config or {}).get("configurable", {})
        before_id = (before or {}).get("configurable", {}).get("checkpoint_id")
        found = (
            saved
            for reader in self._readers_to_list(configurable.get("thread_id"))
            for saved in reader.search(configurable, filter or {}, before_id or None, limit)
        )
        yield from islice(found, None if limit is None else max(limit, 0))

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        return self._prepare_put(config, checkpoint, metadata, new_versions)()

    def put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        self._prepare_writes(config, writes, task_id, task_path)()

    def delete_thread(self, thread_id: str) -> None:
        found = self._threads.find(self._threads.key_of(thread_id))
        if found:
            self._api.delete_workflow(found["id"])

    def copy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        """Copies every checkpoint and pending write, and so the chat. The copy has no owner until it is given one."""
        source = Source(self)
        for listed in source.catalog([source_thread_id]).values():
            self._importer(source).copy(source_thread_id, target_thread_id, listed, {})

    def get_delta_channel_history(self, *, config: RunnableConfig, channels: Sequence[str]) -> Mapping[str, Any]:
        """For each channel, its `seed` at the nearest ancestor that has a value, and the `writes` since."""
        if not channels:
            return {}
        _, reader, row = self._find(config, with_values=False)
        if not reader or not row:
            return {channel: {"writes": []} for channel in channels}
        histories = reader.delta_histories(row, channels)
        for channel, history in histories.items():
            self._skip_usage(config, {channel: history.get("seed")}, history["writes"])
        return histories

    def get_next_version(self, current: Any, channel: None = None) -> Any:
        """Numbers, or strings in a thread that came from a saver that writes those, as the two do not compare."""
        if isinstance(current, str):
            return f"{int(current.partition('.')[0]) + 1:032}.{random.random():016}"
        return 1 if current is None else current + 1

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return await self._workers.run(lambda: self.get_tuple(config))

    async def alist(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> AsyncIterator[CheckpointTuple]:
        found = self.list(config, filter=filter, before=before, limit=limit)
        while True:
            saved = await self._workers.run(lambda: next(found, None))
            if saved is None:
                return
            yield saved

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        return await self._workers.run(self._prepare_put(config, checkpoint, metadata, new_versions))

    async def aput_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        await self._workers.run(self._prepare_writes(config, writes, task_id, task_path))

    async def adelete_thread(self, thread_id: str) -> None:
        await self._workers.run(lambda: self.delete_thread(thread_id))

    async def acopy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        await self._workers.run(lambda: self.copy_thread(source_thread_id, target_thread_id))

    async def aget_delta_channel_history(self, *, config: RunnableConfig, channels: Sequence[str]) -> Mapping[str, Any]:
        return await self._workers.run(lambda: self.get_delta_channel_history(config=config, channels=channels))

    def _skip_usage(self, config: RunnableConfig, values: Mapping[str, Any], writes: Sequence[PendingWrite]) -> None:
        """What an invocation reads was counted when it was written."""
        pin = pin_in(config, self._threads.key_of(config["configurable"]["thread_id"]))
        if pin and not pin.run:
            pin.tally.skip(self._chat.message_values([*values.items(), *(write[1:] for write in writes)]))

    def _header(self, workflow: int, namespace: str, checkpoint_id: str | None) -> Row | None:
        return (
            self._api.header(workflow, checkpoint_id) if checkpoint_id else self._api.latest_header(workflow, namespace)
        )

    def _read(self, workflow: int, namespace: str, checkpoint_id: str | None) -> Row | None:
        """Most turns go on from a checkpoint that this saver wrote. Its header shows if memory has its values."""
        if checkpoint_id and not self._baselines.get(workflow, checkpoint_id):
            return self._api.checkpoint(workflow, checkpoint_id)
        if not checkpoint_id and (namespace or not self._baselines.may_hold_latest(workflow)):
            return self._api.latest_checkpoint(workflow, namespace)
        header = self._header(workflow, namespace, checkpoint_id)
        return header if not header or NOTE_FIELD in header["checkpoint"] else self._with_values(workflow, header)

    def _with_values(self, workflow: int, header: Row) -> Row | None:
        values = self._baselines.remembered(workflow, header)
        if values is None:
            return self._api.checkpoint(workflow, header["thread_ts"])
        header["checkpoint"]["channel_values"] = {name: stored.value for name, stored in values.items()}
        return header

    def _keep_baseline(self, workflow: int, row: Row, saved: CheckpointTuple) -> None:
        """A graph begins by reading its parent, so even a new saver continues with deltas."""
        namespace, earlier = row["checkpoint_ns"] or "", self._baselines.get(workflow, row["thread_ts"])
        baseline = earlier if earlier and earlier.describes(row) else Baseline.of(row)
        if not namespace:
            baseline = replace(baseline, known=self._chat.known_at(saved, row, baseline.known))
        values = self._baselines.remembered(workflow, row)
        self._baselines.set(
            workflow, namespace, row["thread_ts"], baseline, values_in(row) if values is None else values
        )

    def _prepare_put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> Callable[[], RunnableConfig]:
        put = Put(self._target_of(config), checkpoint, get_checkpoint_metadata(config, metadata), new_versions)

        def store() -> RunnableConfig:
            self._writer.put(put)
            return config_of(config["configurable"]["thread_id"], put.target.namespace, checkpoint["id"])

        return store

    def _prepare_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str
    ) -> Callable[[], None]:
        target = self._target_of(config)
        checkpoint_id = target.checkpoint_id
        if not checkpoint_id:
            raise ValueError("chatfold: pending writes need a checkpoint_id in configurable")
        run = _run_of(target.pin)
        if run and task_id in run.watcher.failed_tasks:
            writes = ()
        if run and not target.namespace:
            run.note_writes(checkpoint_id, task_id, writes)
        if run and run.may_hold_result(writes):
            target = replace(target, may_gather=False)
        rows = encode_writes(target.codec, writes, task_id, task_path)
        return lambda: self._writer.put_writes(target, checkpoint_id, rows, writes) if rows else None

    def _target_of(self, config: RunnableConfig) -> Target:
        place = config.get("configurable", {})
        key = self._threads.key_of(place.get("thread_id"))
        namespace, checkpoint_id = place.get("checkpoint_ns") or "", place.get("checkpoint_id") or None
        pin = pin_in(config, key)
        return Target(self._codec_of(key), key, namespace, checkpoint_id, pin, may_gather=bool(pin and pin.is_bound))

    def _find(self, config: RunnableConfig, *, with_values: bool) -> tuple[Pin, Reader | None, Row | None]:
        """The checkpoint that a config names, or else its namespace's latest."""
        target = self._target_of(config)
        namespace, run = target.namespace, _run_of(target.pin)
        checkpoint_id = target.checkpoint_id or (run.latest_id() if run and not namespace else None)
        read = self._read if with_values else self._header
        planned = run.take_header(checkpoint_id or "") if run and with_values and not namespace else {}
        if run and planned is None:
            return Pin(target.key, run.workflow, run.plan.get("epoch", 0)), None, None

        def read_state(workflow: int) -> Row | None:
            if run and planned and workflow == run.workflow:
                return self._with_values(workflow, planned)
            row = read(workflow, namespace, checkpoint_id)
            if not row or NOTE_FIELD not in row["checkpoint"]:
                return row
            state = row["checkpoint"][NOTE_FIELD]["state"]
            return read(workflow, namespace, state) if state else None

        # A subgraph mostly finds nothing, which casts no doubt on the workflow that the graph around it has just read.
        if namespace and target.pin and target.pin.is_bound and target.pin.workflow:
            pin, row = target.pin, read_state(target.pin.workflow)
        else:
            pin, row = self._threads.read(target.key, read_state)
        if not row or pin.workflow is None or (row["checkpoint_ns"] or "") != namespace:
            return pin, None, None
        return pin, Reader(self._api, target.codec, config["configurable"]["thread_id"], pin.workflow), row

    def _readers_to_list(self, thread_id: str | None) -> Iterator[Reader]:
        if thread_id is None:
            threads = self._threads.all()
        else:
            found = self._threads.find(self._threads.key_of(thread_id))
            threads = {thread_id: found["id"]} if found else {}
        for one, workflow in threads.items():
            yield Reader(self._api, self._codec_of(self._threads.key_of(one)), one, workflow)

    def _codec_of(self, key: str) -> Codec:
        return codec_for(self.serde, self._opaque_records, key)

    def _importer(self, source: Source) -> Importer:
        return Importer(source, self._services(), self._api, self._threads, self._writer, self._codec_of)

    def _services(self) -> Services:
        return Services(
            self, self._turns, self._chat, lambda workflow: Reader(self._api, self._codec_of(""), "", workflow)
        )


def _run_of(pin: Pin | None) -> ActiveRun | None:
    return pin.run if pin and isinstance(pin.run, ActiveRun) else None
