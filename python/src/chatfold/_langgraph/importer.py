"""Copies threads, from another saver or within this one."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

from langgraph.checkpoint.base import WRITES_IDX_MAP, CheckpointTuple
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.types import INTERRUPT

from .._agent.error import ChatfoldError
from .._agent.json import to_bytes
from .api import Api, Row
from .catalog import Listed, Source
from .codec import Codec
from .messages import interrupts_in
from .pending import encode_writes
from .pins import Pin
from .reader import Reader, config_of
from .run.closing import Services
from .threads import Threads
from .writer import Put, Target, Writer

IMPORTED_RUN = "imported-"
"""Starts the id of a run that stands for an imported interrupt."""
MAX_FAILURES_NAMED = 5


@dataclass(frozen=True)
class ImportProgress:
    threads: int
    """How many threads are done, of `total_threads`."""
    total_threads: int
    checkpoints: int
    """How many checkpoints this call has copied and checked."""
    thread_id: str | None = None
    """The thread that was done last."""


@dataclass
class Importer:
    source: Source
    services: Services
    api: Api
    threads: Threads
    writer: Writer
    codec_of: Callable[[str], Codec]
    _copied: int = 0

    def import_threads(
        self, thread_ids: Iterable[str] | None, on_progress: Callable[[ImportProgress], object] | None
    ) -> ImportProgress:
        """A thread that cannot be copied does not hold up the others. A server that cannot be used does."""
        catalog = self.source.catalog(thread_ids)
        progress = ImportProgress(0, len(catalog), 0)
        failures = []
        for thread_id, listed in catalog.items():
            times = sorted(checkpoint.time for checkpoint in listed)
            try:
                self.copy(thread_id, thread_id, listed, {"created_at": times[0], "updated_at": times[-1]})
            except ChatfoldError as error:
                # One that was deleted here stays deleted.
                if error.code != "deleted":
                    if error.status not in (400, 409, 413):
                        raise
                    failures.append(f"{thread_id!r} ({error})")
                    continue
            progress = ImportProgress(progress.threads + 1, len(catalog), self._copied, thread_id)
            if on_progress:
                on_progress(progress)
        if failures:
            named = ", ".join(failures[:MAX_FAILURES_NAMED])
            raise ChatfoldError(f"chatfold: {len(failures)} of {len(catalog)} threads were not imported: {named}")
        return progress

    def copy(self, source_id: str, target_id: str, listed: list[Listed], times: Row) -> None:
        """Copies what the target lacks of a thread's checkpoints, and then gives it these `times`."""
        key = self.threads.key_of(target_id)
        workflow = self.threads.ensure(key, times and times | {"unless_deleted": True})
        reader = Reader(self.api, self.codec_of(key), target_id, workflow)
        stored_writes: dict[str, int] = {}
        is_redacted = False
        for row in self.api.headers(reader.workflow):
            stored_writes[row["thread_ts"]] = len(row["checkpoint_writes"])
            is_redacted |= bool(row.get("epoch"))
        lacking = {one.id for one in listed if stored_writes.get(one.id, -1) < one.write_count}
        if is_redacted and lacking:
            raise ChatfoldError("it has been redacted here, and newer turns would bring the text back", 409)
        has_moved_on = is_redacted or bool(stored_writes.keys() - {one.id for one in listed})
        stored_parents = {one.parent_id for one in listed if one.id in stored_writes}
        latest_id = max((one.id for one in listed if not one.namespace), default=None)

        latest = None
        for checkpoint in listed:
            # Where an earlier import ended, it may not have checked its copy, and an interrupt may have been replaced.
            was_last = not has_moved_on and checkpoint.id not in stored_parents
            if checkpoint.id not in lacking and not was_last:
                continue
            saved = self.source.get_tuple(config_of(source_id, checkpoint.namespace, checkpoint.id))
            if saved:
                target = Target(
                    reader.codec, key, checkpoint.namespace, checkpoint.parent_id, Pin(key, reader.workflow, 0)
                )
                self._copy_checkpoint(reader, target, saved, is_stored=checkpoint.id in stored_writes)
            if checkpoint.id == latest_id:
                latest = saved
        if latest and not has_moved_on:
            self._show_interrupts(reader.workflow, latest)
        if times and not has_moved_on:
            self.api.update_workflow(reader.workflow, times)

    def _copy_checkpoint(self, reader: Reader, target: Target, saved: CheckpointTuple, *, is_stored: bool) -> None:
        checkpoint = saved.checkpoint
        if not is_stored:
            self.writer.put(Put(target, checkpoint, saved.metadata, checkpoint["channel_versions"]))
            self._copied += 1
        # A tuple has no task paths, by which writes are ordered, so each task's rank stands in for its path.
        rows = [
            row
            for rank, (task_id, writes) in enumerate(_writes_by_task(saved).items())
            for row in encode_writes(target.codec, writes, task_id, f"{rank:06}")
        ]
        self.writer.put_writes(replace(target, checkpoint_id=checkpoint["id"]), checkpoint["id"], rows)

        row = self.api.checkpoint(reader.workflow, checkpoint["id"])
        if not row or not _is_same(reader.codec, _content_of(reader.to_tuple(row)), _content_of(saved)):
            raise ChatfoldError(f"checkpoint {checkpoint['id']} reads back differently from its source", 409)

    def _show_interrupts(self, workflow: int, latest: CheckpointTuple) -> None:
        """The panel draws its cards from a waiting run, so an interrupt that waits gets one."""
        interrupts = _waiting_interrupts(latest)
        last = self.api.http.request("GET", f"/{workflow}/run")["run"]
        needs_run = last["id"].startswith(IMPORTED_RUN) if last else bool(interrupts)
        if not needs_run:
            return
        checkpoint_id, chat = latest.checkpoint["id"], self.services.chat
        run = IMPORTED_RUN + hashlib.sha256(to_bytes([checkpoint_id, interrupts])).hexdigest()[:32]

        def end(**ending: object) -> None:
            self.services.turns.end(workflow, chat.settings | ending, chat.answerer(chat.outgoing()))

        if last and last["state"] == "running" and last["id"] != run:
            end(run=last["id"], state="finished")
        self.api.http.request("POST", f"/{workflow}/runs", {"id": run, "holder": "import"})
        end(run=run, state="waiting" if interrupts else "finished", interrupts=interrupts, at=checkpoint_id)


def _waiting_interrupts(saved: CheckpointTuple) -> list[Row]:
    """Those of the tasks that have not finished since."""
    return [
        interrupt
        for writes in _writes_by_task(saved).values()
        if all(channel in WRITES_IDX_MAP for channel, _ in writes)
        for interrupt in interrupts_in(writes)
    ]


def _writes_by_task(saved: CheckpointTuple) -> dict[str, list[tuple[str, Any]]]:
    tasks = defaultdict(list)
    for task_id, channel, value in saved.pending_writes or ():
        tasks[task_id].append((channel, list(value) if channel == INTERRUPT and type(value) is tuple else value))
    return tasks


def _content_of(saved: CheckpointTuple) -> list[object]:
    """What a copy must share with its source. Savers differ in where they list a task's interrupts and errors."""
    tasks = {task: sorted(writes, key=lambda write: write[0]) for task, writes in _writes_by_task(saved).items()}
    parent_id = saved.parent_config["configurable"]["checkpoint_id"] if saved.parent_config else None
    return [dict(saved.checkpoint), dict(saved.metadata), parent_id, tasks]


def _is_same(codec: Codec, copy: object, original: object) -> bool:
    """By their encoding if `==` cannot tell, as with NaN, arrays and objects that only equal themselves."""
    try:
        if copy == original:
            return True
    except ValueError:
        pass
    plain = Codec(codec.serde.serde if isinstance(codec.serde, EncryptedSerializer) else codec.serde)
    return bool(plain.encode(copy) == plain.encode(original))
