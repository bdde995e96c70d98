"""The ways to take a turn of a one-node graph, and the savers that mark a turn's floor."""

import os
import time
import uuid

from langchain_core.messages import AIMessage, HumanMessage
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple

from support import line_graph


class Holder(BaseCheckpointSaver):
    """Keeps each thread's latest checkpoint as it is, so a turn's time is LangGraph's own."""

    def __init__(self):
        super().__init__()
        self._latest = {}

    def get_tuple(self, config):
        return self._latest.get(config["configurable"]["thread_id"])

    def put(self, config, checkpoint, metadata, new_versions):
        thread_id = config["configurable"]["thread_id"]
        place = {"configurable": {"thread_id": thread_id, "checkpoint_ns": "", "checkpoint_id": checkpoint["id"]}}
        self._latest[thread_id] = CheckpointTuple(place, checkpoint, metadata, None, [])
        return place

    def put_writes(self, config, writes, task_id, task_path=""):
        pass

    async def aget_tuple(self, config):
        return self.get_tuple(config)

    async def aput(self, *arguments):
        return self.put(*arguments)

    async def aput_writes(self, config, writes, task_id, task_path=""):
        pass


class Floor(Holder):
    """Adds the least that a durable saver behind a server must do: a request for each read and put, and an fsync."""

    def __init__(self, http, file):
        super().__init__()
        self._http, self._file = http, file

    def get_tuple(self, config):
        self._http.request("POST", "/drafts", {"runs": []})
        return super().get_tuple(config)

    def put(self, *arguments):
        self._http.request("POST", "/drafts", {"runs": []})
        os.pwrite(self._file.fileno(), bytes(4096), 0)
        os.fsync(self._file.fileno())
        return super().put(*arguments)


class Subject:
    """`way` is invoke, run or handle. With a `loop` it is that way's async twin. A turn ends when it is stored."""

    def __init__(self, saver, way="invoke", loop=None):
        self.times, self.cpu_times = {}, {}
        """In ms, by the turn's number."""
        self._saver, self._way, self._loop = saver, way, loop
        self._graph = line_graph(saver, self._answer_async if loop else self._answer)

    def turn(self, thread_id, number, question, answer):
        self._text = answer
        start, cpu_start = time.perf_counter(), time.process_time()
        if self._loop:
            state = self._loop.run_until_complete(self._take_async(thread_id, question))
        else:
            state = self._take(thread_id, question)
        self.times.setdefault(number, []).append((time.perf_counter() - start) * 1000)
        self.cpu_times.setdefault(number, []).append((time.process_time() - cpu_start) * 1000)
        assert (len(state["messages"]), state["messages"][-1].text) == (2 * (number + 1), answer)

    def _answer(self, _):
        return {"messages": [AIMessage(self._text)]}

    async def _answer_async(self, state):
        return self._answer(state)

    def _take(self, thread_id, question):
        if self._way == "handle":
            return self._saver.handle(self._graph, thread_id, _sending(question)).done.result().result
        if self._way == "run":
            with self._saver.run(thread_id, graph=self._graph) as config:
                return self._graph.invoke(_saying(question), config)
        return self._graph.invoke(_saying(question), {"configurable": {"thread_id": thread_id}})

    async def _take_async(self, thread_id, question):
        if self._way == "handle":
            accepted = await self._saver.ahandle(self._graph, thread_id, _sending(question))
            return (await accepted.done).result
        if self._way == "run":
            async with self._saver.arun(thread_id, graph=self._graph) as config:
                return await self._graph.ainvoke(_saying(question), config)
        return await self._graph.ainvoke(_saying(question), {"configurable": {"thread_id": thread_id}})


def _sending(question):
    return {"type": "send", "id": str(uuid.uuid4()), "text": question}


def _saying(question):
    return {"messages": [HumanMessage(question)]}
