"""What the server is known to hold at a checkpoint, so that its child can be sent as changes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from .._agent.json import Json, size_of
from .api import Row
from .chat import Known
from .header import MISSING, own_fields, stored_values
from .lru import Lru

ENTRY_BYTES = 1000
CHANNEL_BYTES = 200
MESSAGE_BYTES = 200
MAX_NAMESPACES = 10_000


class StoredValue(NamedTuple):
    """A channel's value as the server spells it."""

    value: Json
    """Never changed, and never handed to a graph. It shares its strings with what the graph has."""
    size: int

    @classmethod
    def of(cls, value: Json) -> StoredValue:
        return cls(value, size_of(value))


@dataclass(frozen=True)
class Baseline:
    versions: Mapping[str, object]
    """Of the channels that live in blobs."""
    known: Known | None
    """None where it is not known, and in subgraphs."""
    epoch: int | None
    """The workflow's when this was learnt. After a redaction, the server holds something else."""
    group: int
    """The checkpoint's `current_thread`, which its children share."""
    edition: str | None = None
    """Set when the checkpoint is saved again, which may change its values."""
    cipher: str | None = None
    """The codec's, if this saver wrote the values. Others' may be under a key that is about to be retired."""

    @classmethod
    def of(cls, row: Row, known: Known | None = None) -> Baseline:
        versions = row["checkpoint"].get("channel_versions", {})
        in_blobs = {channel: versions.get(channel) for channel in own_fields(row).get("blobs", [])}
        return cls(in_blobs, known, row.get("epoch"), row["current_thread"], own_fields(row).get("edition"))

    def describes(self, row: Row) -> bool:
        return (self.epoch, self.edition) == (row.get("epoch"), own_fields(row).get("edition"))


def values_in(row: Row) -> dict[str, StoredValue]:
    stored = stored_values(row)
    in_blobs = own_fields(row).get("blobs", [])
    return {channel: StoredValue.of(stored[channel]) for channel in in_blobs if stored[channel] is not MISSING}


class Baselines:
    """The most recently used baselines, and apart from them their values, which are far larger.

    Whatever is forgotten is read back from the server. Workflow ids are never reused, so a deleted thread's
    baselines just age out.
    """

    def __init__(self, max_bytes: int) -> None:
        if not isinstance(max_bytes, int) or max_bytes < 1:
            raise ValueError("chatfold: baseline_bytes must be a whole number, 1 or more")
        self._baselines: Lru[tuple[int, str], Baseline] = Lru(max_bytes // 4)
        self._values: Lru[tuple[int, str, int | None], Mapping[str, StoredValue]] = Lru(max_bytes * 3 // 4)
        self._workflows: Lru[int, bool] = Lru(max_bytes * 3 // 4)
        """Those whose last values are likely to be still there."""
        self._newest: Lru[tuple[int, str], tuple[str, int | None]] = Lru(MAX_NAMESPACES)
        """By workflow and namespace, the id and the epoch of the checkpoint that was set last."""

    def get(self, workflow: int, checkpoint_id: str) -> Baseline | None:
        return self._baselines.get((workflow, checkpoint_id))

    def values(self, workflow: int, checkpoint_id: str, epoch: int | None) -> Mapping[str, StoredValue]:
        return self._values.get((workflow, checkpoint_id, epoch)) or {}

    def remembered(self, workflow: int, row: Row) -> Mapping[str, StoredValue] | None:
        """A stored checkpoint's values, if all of them are in memory."""
        known, values = self.get(workflow, row["thread_ts"]), self.values(workflow, row["thread_ts"], row.get("epoch"))
        return values if known and known.describes(row) and values.keys() == known.versions.keys() else None

    def newest(self, workflow: int, namespace: str) -> tuple[str | None, Mapping[str, StoredValue] | None]:
        """A namespace's newest checkpoint, and its values if they are in memory.

        Until a subgraph has one, it is that of the graph around it.
        """
        newest = self._newest.get((workflow, namespace))
        if newest:
            return newest[0], self._values.get((workflow, *newest))
        return self.newest(workflow, namespace.rpartition("|")[0]) if namespace else (None, None)

    def may_hold_latest(self, workflow: int) -> bool:
        return self._workflows.get(workflow) is not None

    def set(
        self, workflow: int, namespace: str, checkpoint_id: str, baseline: Baseline, values: Mapping[str, StoredValue]
    ) -> None:
        size = ENTRY_BYTES + CHANNEL_BYTES * len(baseline.versions)
        message_count = len(baseline.known.digests) if baseline.known else 0
        self._baselines.set((workflow, checkpoint_id), baseline, size + MESSAGE_BYTES * message_count)
        size += sum(value.size for value in values.values())
        self._values.set((workflow, checkpoint_id, baseline.epoch), values, size)
        self._workflows.set(workflow, True, size)
        self._newest.set((workflow, namespace), (checkpoint_id, baseline.epoch))

    def delete(self, workflow: int, checkpoint_id: str, epoch: int | None) -> None:
        self._baselines.delete((workflow, checkpoint_id))
        self._values.delete((workflow, checkpoint_id, epoch))
