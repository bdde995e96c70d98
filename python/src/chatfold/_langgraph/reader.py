"""Stored checkpoints as LangGraph wants them back."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import Checkpoint, CheckpointTuple

from .._agent.error import ChatfoldError
from .._agent.json import to_text
from .api import Api, Row
from .codec import Codec
from .header import MISSING, OWN_FIELD, PARENT_FIELD, own_fields, parent_of, stored_values
from .messages import apply_writes, items_in, messages_in
from .pending import decode_writes

NOT_LANGGRAPHS = (OWN_FIELD, PARENT_FIELD, "channel_values")
MAX_FILTER_LENGTH = 1024
"""A longer filter might not pass a proxy in a URL."""


def config_of(thread_id: Any, namespace: str, checkpoint_id: str | None) -> RunnableConfig:
    return {"configurable": {"thread_id": thread_id, "checkpoint_ns": namespace, "checkpoint_id": checkpoint_id}}


@dataclass(frozen=True)
class Reader:
    """Reads one thread."""

    api: Api
    codec: Codec
    thread_id: Any
    workflow: int

    def to_tuple(self, row: Row) -> CheckpointTuple:
        namespace, parent_id = row["checkpoint_ns"] or "", parent_of(row)
        return CheckpointTuple(
            config=config_of(self.thread_id, namespace, row["thread_ts"]),
            checkpoint=self._checkpoint_in(row),
            metadata=self.codec.decode(row["metadata"]),
            parent_config=config_of(self.thread_id, namespace, parent_id) if parent_id else None,
            pending_writes=decode_writes(self.codec, row["checkpoint_writes"]),
        )

    def load(self, checkpoint_id: str) -> CheckpointTuple | None:
        row = self.api.checkpoint(self.workflow, checkpoint_id)
        return self.to_tuple(row) if row else None

    def items_at(self, saved: CheckpointTuple, channel: str) -> list[Any]:
        """The items of a checkpoint's messages channel, also where that is a DeltaChannel."""
        checkpoint = saved.checkpoint
        if channel in checkpoint["channel_values"] or channel not in checkpoint["channel_versions"]:
            return items_in(checkpoint["channel_values"].get(channel))
        row = self.api.header(self.workflow, checkpoint["id"])
        history = self.delta_histories(row, [channel])[channel] if row else {"writes": []}
        values = [history.get("seed"), *(value for _, _, value in history["writes"])]
        return list(apply_writes({}, (message for value in values for message in messages_in(value))).values())

    def _checkpoint_in(self, row: Row) -> Checkpoint:
        if not own_fields(row):
            raise ChatfoldError(f"chatfold: workflow {self.workflow} has this thread's key, but another writer's data")
        fields = {name: value for name, value in row["checkpoint"].items() if name not in NOT_LANGGRAPHS}
        values = {channel: self._value_in(row, channel, stored) for channel, stored in stored_values(row).items()}
        checkpoint = {name: self.codec.decode(value) for name, value in fields.items()}
        return cast(Checkpoint, checkpoint | {"id": row["thread_ts"], "channel_values": values})

    def search(
        self, configurable: Mapping[str, Any], wanted: Mapping[str, Any], before: str | None, expected: int | None
    ) -> Iterator[CheckpointTuple]:
        """Newest first. `expected` only sizes the requests: the caller stops."""
        namespace, only_id = configurable.get("checkpoint_ns"), configurable.get("checkpoint_id")
        rows: Iterator[Row | None]
        if only_id:
            rows = iter([self.api.checkpoint(self.workflow, only_id)])
        else:
            metadata = self._server_filter(wanted)
            rows = self.api.checkpoints(
                self.workflow, namespace=namespace, before=before, metadata=metadata, expected=expected
            )
        for row in rows:
            if not row or not own_fields(row) or (before and row["thread_ts"] >= before):
                continue
            if namespace not in (None, row["checkpoint_ns"] or ""):
                continue
            metadata = self.codec.decode(row["metadata"])
            if all(metadata.get(key) == value for key, value in wanted.items()):
                yield self.to_tuple(row)

    def delta_histories(self, target: Row, channels: Sequence[str]) -> dict[str, dict[str, Any]]:
        """For each channel, the value at the nearest ancestor that has one, and the writes since."""
        histories: dict[str, dict[str, Any]] = {channel: {"writes": []} for channel in channels}
        unseeded = dict(histories)
        for ancestor in self._ancestors_of(target):
            for channel, history in unseeded.items():
                history["writes"] += reversed(decode_writes(self.codec, ancestor["checkpoint_writes"], channel))
            seeded = unseeded.keys() & stored_values(ancestor)
            if seeded:
                whole = self.api.checkpoint(self.workflow, ancestor["thread_ts"])
                if not whole:
                    raise ChatfoldError(f"chatfold: workflow {self.workflow} was deleted while it was being read")
                for channel in seeded:
                    unseeded.pop(channel)["seed"] = self._value_in(whole, channel, stored_values(whole)[channel])
            if not unseeded:
                break
        for history in histories.values():
            history["writes"].reverse()
        return histories

    def _value_in(self, row: Row, channel: str, stored: Any) -> Any:
        if row.get("incomplete"):
            raise _incomplete(row, "an earlier checkpoint that its state builds on is missing")
        if stored is MISSING:
            raise _incomplete(row, f'it has lost the value of channel "{channel}"')
        return self.codec.decode(stored)

    def _server_filter(self, wanted: Mapping[str, Any]) -> Row:
        """The part of a filter that the server can apply: the values that are stored as they are.

        None is not among them, as it also matches a key that is absent.
        """
        return {
            key: value
            for key, value in wanted.items()
            if type(key) is str
            and type(value) in (str, int, float, bool, list, dict)
            and self.codec.encode({key: value}) == {key: value}
            and len(to_text(value)) < MAX_FILTER_LENGTH
        }

    def _ancestors_of(self, child: Row) -> Iterator[Row]:
        """Nearest first. They come from the list, a hundred to a request."""
        older = self.api.headers(self.workflow, child["checkpoint_ns"] or "", child["thread_ts"])
        wanted = child["parent_ts"]
        listed = next(older, None) if wanted else None
        while wanted:
            while listed and listed["thread_ts"] > wanted:
                listed = next(older, None)
            # A parent has a greater id than its child if the writers' clocks disagreed; the list has passed it.
            row = listed if listed and listed["thread_ts"] == wanted else self.api.header(self.workflow, wanted)
            if not row:
                raise _incomplete(child, f"its ancestor {wanted}, which a DeltaChannel needs, is missing")
            yield row
            wanted = row["parent_ts"]


def _incomplete(row: Row, cause: str) -> ChatfoldError:
    return ChatfoldError(f"chatfold: checkpoint {row['thread_ts']} is incomplete: {cause}", code="incomplete")
