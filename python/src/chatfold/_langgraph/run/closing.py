"""The checkpoints that a run writes itself: a fork, and the end of a turn that its graph did not finish.

For the second, the server says which messages the state must gain, once it has been told what the graph had stored.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timezone
from typing import Any, NamedTuple

from langgraph.checkpoint.base import WRITES_IDX_MAP, BaseCheckpointSaver, CheckpointTuple, empty_checkpoint
from langgraph.checkpoint.base.id import uuid6
from langgraph.constants import START

from ..._agent.fields import Fields, fields_of
from ..._agent.turns import Turns
from ..chat import CLOSES_TURN, Chat
from ..messages import Told, by_id, from_server, messages_in, type_of
from ..reader import Reader, config_of
from ..steps import TOOLS_NODE, id_of, next_nodes, node_of, path_of, triggers_task
from .active_run import ActiveRun
from .tasks import Task, tell_tasks

CHECKPOINT_FORMAT = 4


class Services(NamedTuple):
    saver: BaseCheckpointSaver[Any]
    turns: Turns
    chat: Chat
    reader_of: Callable[[int], Reader]


def stored_tasks(reader: Reader, top: CheckpointTuple, channel: str, live: Sequence[Task] = ()) -> list[Task]:
    """The work that is stored past a top-level checkpoint, but for what `live` tasks have told of.

    That is what its finished tasks wrote, and the state of the subgraphs in those that did not finish.
    """
    top_id = top.checkpoint["id"]
    in_state = {message.id for message in messages_in(reader.items_at(top, channel))} - {None}
    told = {one.id for task in live for one in task.messages if not one.changed} | {
        id_of(task.path[-1]) for task in live if not task.open
    }
    finished = set(told)
    tasks: list[Task] = []

    def news_in(value: object, name: str) -> list[Told]:
        news = (message for message in messages_in(value) if message.id not in in_state and message.id not in told)
        return [Told(one.id or f"{name}-{index}", one, unnamed=not one.id) for index, one in enumerate(news)]

    def add_tasks_of(saved: CheckpointTuple, path: list[str]) -> None:
        checkpoint, step = saved.checkpoint, saved.metadata.get("step", 0)
        due = list(dict.fromkeys(next_nodes(checkpoint["channel_values"])))
        if path:
            items = reader.items_at(saved, channel)
            if START in due or not any(message.id in in_state for message in messages_in(items)):
                return
            tasks.extend(Task([*path, f"{node}:seen"], -1) for node in checkpoint["versions_seen"])
            tasks.append(Task([*path, ":state"], step, messages=news_in(items, checkpoint["id"])))
        tasks.extend(Task([*path, f"{node}:next"], step + 1, open=True) for node in due)
        for task, written, value in saved.pending_writes or ():
            if written not in WRITES_IDX_MAP:
                finished.add(task)
            if written == channel and task not in told:
                node = due[0] if len(due) == 1 else ""
                tasks.append(Task([*path, f"{node}:{task}"], step + 1, messages=news_in(value, task)))

    namespaces: dict[str, str] = {}
    for row in reader.api.headers(reader.workflow):
        if row["thread_ts"] <= top_id:
            break
        if row["checkpoint_ns"]:
            namespaces.setdefault(row["checkpoint_ns"], row["thread_ts"])
    add_tasks_of(top, [])
    for namespace, checkpoint_id in sorted(namespaces.items()):
        path = path_of(namespace)
        if not any(node_of(task) == TOOLS_NODE or id_of(task) in finished for task in path):
            inner = reader.load(checkpoint_id)
            # A later attempt's subgraphs have greater ids too.
            if inner and inner.metadata.get("parents", {}).get("") == top_id:
                add_tasks_of(inner, path)
    return tasks


def close_turn(services: Services, run: ActiveRun, top: CheckpointTuple | None, live: Sequence[Task] = ()) -> bool:
    """Writes a checkpoint with no step to come after `top`, and says whether that had anything to close."""
    saver, turns, chat, reader_of = services
    outgoing, reader = chat.outgoing(), reader_of(run.workflow)
    items = reader.items_at(top, chat.channel) if top else []
    in_state = [Told(*pair) for pair in by_id(messages_in(items)).items()]
    spoken = max((at for at, told in enumerate(in_state) if type_of(told.message) != "tool"), default=0)
    request = run.unfinished() | {
        "at": top.checkpoint["id"] if top else "",
        "tail": list(map(outgoing.add, in_state[spoken:])),
        "tasks": tell_tasks([*(stored_tasks(reader, top, chat.channel, live) if top else ()), *live], outgoing),
    }
    additions = turns.close(run.workflow, request, chat.answerer(outgoing))
    if live:
        with run.lock:
            run.watcher.step_stored(math.inf, ())
    known = {told.id for told in in_state}
    added = [
        from_server(one["message"]) if "message" in one else outgoing.by_id[one["id"]].model_copy(update=one)
        for one in additions or ()
        if one.get("id") not in known
    ]
    checkpoint = top.checkpoint if top else empty_checkpoint()
    if additions is None or not (added or next_nodes(checkpoint["channel_values"])):
        return False

    values = _without_triggers(checkpoint["channel_values"]) | ({chat.channel: items + added} if items or added else {})
    _put_after(saver, run, top, values, {"source": "update", CLOSES_TURN: True}, changed=values.keys() & {chat.channel})
    return True


def fork(services: Services, run: ActiveRun, graph: Any) -> None:
    """Writes a copy of the plan's checkpoint as its child, so that the attempt goes on from the latest.

    LangGraph's own forks will not do. In some releases, one that fails or waits in its first step has no checkpoint
    to go on from. In others a DeltaChannel, which has no value stored, takes on what the earlier attempt wrote.
    """
    saved = services.saver.get_tuple(run.own_config(run.plan["from"]))
    if not saved:
        return
    values = dict(saved.checkpoint["channel_values"])
    if run.plan.get("closes") and next_nodes(values) and close_turn(services, run, saved):
        return
    channels = getattr(graph, "channels", {})
    unseeded = [name for name, channel in channels.items() if hasattr(channel, "replay_writes") and name not in values]
    if unseeded:
        state = fields_of(graph.get_state(config_of(run.thread_id, "", saved.checkpoint["id"])).values)
        values |= {name: state[name] for name in unseeded if name in state}
    values = _without_triggers(values) if run.plan["do"] == "send" else values
    _put_after(services.saver, run, saved, values, {"source": "fork"})


def _without_triggers(values: Fields) -> Fields:
    return {name: value for name, value in values.items() if not triggers_task(name)}


def _put_after(
    saver: BaseCheckpointSaver[Any],
    run: ActiveRun,
    parent: CheckpointTuple | None,
    values: Fields,
    metadata: Fields,
    changed: Iterable[str] = (),
) -> None:
    before: Fields = {**parent.checkpoint} if parent else {**empty_checkpoint(), "v": CHECKPOINT_FORMAT}
    inherited: Fields = {**parent.metadata} if parent else {"step": -2}
    step = inherited.get("step", -1) + 1
    # A value that is left out would stay, as with other savers, unless its version changes.
    version = saver.get_next_version(max(before["channel_versions"].values(), default=None), None)
    versions = dict.fromkeys([*changed, *(before["channel_values"].keys() - values.keys())], version)
    checkpoint: Any = before | {
        "id": str(uuid6(clock_seq=step)),
        "ts": datetime.now(timezone.utc).isoformat(),
        "channel_values": values,
        "channel_versions": before["channel_versions"] | versions,
        "updated_channels": None,
    }
    whole: Any = {"parents": {}, **inherited, "step": step, **metadata}
    saver.put(run.own_config(before["id"] if parent else None), checkpoint, whole, versions)
