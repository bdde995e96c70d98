// Real graphs on chatfold, held against MemorySaver.
import { AIMessage, HumanMessage, ToolMessage } from "@langchain/core/messages";
import {
  Annotation,
  Command,
  DeltaValue,
  END,
  entrypoint,
  getPreviousState,
  interrupt,
  MemorySaver,
  messagesDeltaReducer,
  Overwrite,
  Send,
  START,
  StateGraph,
  StateSchema,
  task,
} from "@langchain/langgraph";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import {
  at,
  CHANNELS,
  collect,
  echo,
  lineGraph,
  newThread,
  say,
  startProxy,
  texts,
  useServer,
} from "./support.mjs";

const context = useServer();

describe.each(CHANNELS)("with %s", (_, messages) => {
  const state = { messages };

  test.each(["async", "sync", "exit"])("a chat round-trips under %s durability", async (durability) => {
    const [saver, thread] = [context.twin(), newThread()];
    const graph = lineGraph(saver, { state });
    for (const text of ["a", "b", "c"]) await graph.invoke(say(text), { ...thread, durability });

    expect(texts((await graph.getState(thread)).values)).toEqual(["a", "re a", "b", "re b", "c", "re c"]);
    expect(await context.lines(thread)).toEqual(
      ["a", "b", "c"].flatMap((text) => [`user: ${text}`, `agent: re ${text}`]),
    );
    await saver.expectSameHistory(thread);
  });

  test("pending writes may arrive before their checkpoint", async () => {
    const proxy = await startProxy(context.server);
    const [saver, thread] = [context.twin({ url: proxy.url }), newThread()];
    const arrivals = [];
    const put = saver.put.bind(saver);
    saver.put = async (config, checkpoint, metadata, versions) => {
      if (metadata.step === -1) await expect.poll(() => arrivals.length).toBe(2);
      return put(config, checkpoint, metadata, versions);
    };
    proxy.intercept = async ({ bodies }, forward) => {
      const response = await forward();
      for (const body of bodies)
        if (body.thread_ts) arrivals.push(body.checkpoint_writes ? "writes" : "checkpoint");
      return response;
    };
    await lineGraph(saver, { state }).invoke(say("a"), thread);

    expect(arrivals).toEqual(["writes", "writes", "checkpoint", "checkpoint", "checkpoint"]);
    const history = await saver.expectSameHistory(thread);
    expect(history.map((tuple) => tuple.pendingWrites.length > 0)).toEqual([false, true, true]);
    expect(await context.lines(thread)).toEqual(["user: a", "agent: re a"]);
  });

  test.each([
    ["the same saver", () => {}],
    ["a new saver", (saver) => saver.restart()],
  ])("a __copy__ fork by %s keeps its values, though it names no new version", async (_, prepare) => {
    const [saver, thread] = [context.twin(), newThread()];
    const graph = lineGraph(saver, { state });
    await graph.invoke(say("a"), thread);
    const afterFirstTurn = (await graph.getState(thread)).config;
    await graph.invoke(say("b"), thread);
    prepare(saver);

    const copy = await graph.updateState(afterFirstTurn, undefined, "__copy__");
    expect(texts((await graph.getState(copy)).values)).toEqual(["a", "re a"]);
    expect(texts(await graph.invoke(say("c"), copy))).toEqual(["a", "re a", "c", "re c"]);
    expect(await context.lines(thread)).toEqual(["user: a", "agent: re a", "user: c", "agent: re c"]);
    await saver.expectSameHistory(thread);
  });

  test("a __copy__ of a thread's first checkpoint keeps its input", async () => {
    const [saver, thread] = [context.twin(), newThread()];
    const graph = lineGraph(saver, { state });
    await graph.invoke(say("a"), thread);
    const first = (await collect(graph.getStateHistory(thread))).at(-1).config;

    const copy = await graph.updateState(first, undefined, "__copy__");
    expect(texts(await graph.invoke(null, copy))).toEqual(["a", "re a"]);
    await saver.expectSameHistory(thread);
  });

  test("sibling branches that reuse a version keep their own values", async () => {
    const [saver, thread] = [context.twin(), newThread()];
    const graph = lineGraph(saver, { state });
    await graph.invoke(say("a"), thread);
    const forkPoint = (await graph.getState(thread)).config;
    const leaves = [];
    for (const text of ["left", "right"]) {
      await graph.invoke(say(text), forkPoint);
      leaves.push(await saver.getTuple(thread));
    }

    const [left, right] = leaves;
    expect(left.checkpoint.channel_versions.messages).toBe(right.checkpoint.channel_versions.messages);
    expect(texts((await graph.getState(left.config)).values)).toEqual(["a", "re a", "left", "re left"]);
    expect(texts((await graph.getState(right.config)).values)).toEqual(["a", "re a", "right", "re right"]);
    await saver.expectSameHistory(thread);
  });

  test("an interrupt in a subgraph is resumed by a new saver, and the chat shows each message once", async () => {
    const [saver, thread] = [context.twin(), newThread()];
    const confirm = () => ({ messages: [new AIMessage(`confirmed ${interrupt("sure?")}`)] });
    const inner = lineGraph(undefined, { state, nodes: { echo, confirm } });
    const graph = lineGraph(saver, { state, nodes: { inner } });

    for (const text of ["a", "b"]) {
      expect((await graph.invoke(say(text), thread)).__interrupt__).toMatchObject([{ value: "sure?" }]);
      saver.restart();
      const { tasks } = await graph.getState(thread, { subgraphs: true });
      expect(texts(tasks[0].state.values).at(-1)).toBe(`re ${text}`);
      await graph.invoke(new Command({ resume: text }), thread);
    }

    expect(await context.lines(thread)).toEqual(
      ["a", "b"].flatMap((text) => [`user: ${text}`, `agent: re ${text}`, `agent: confirmed ${text}`]),
    );
    const history = await saver.expectSameHistory(thread);
    expect(new Set(history.map((tuple) => tuple.config.configurable.checkpoint_ns)).size).toBe(3);
    const nested = history.find((tuple) => tuple.config.configurable.checkpoint_ns);
    expect(await saver.getTuple(at(thread, nested.checkpoint.id))).toBeUndefined();
  });

  test("a node that interrupts twice gets each answer", async () => {
    const [saver, thread] = [context.twin(), newThread()];
    const ask = () => ({ messages: [new AIMessage(`${interrupt("first?")} ${interrupt("second?")}`)] });
    const graph = lineGraph(saver, { state, nodes: { ask } });
    await graph.invoke(say("a"), thread);
    await graph.invoke(new Command({ resume: "one" }), thread);
    expect((await graph.getState(thread)).tasks[0].interrupts).toMatchObject([{ value: "second?" }]);
    await graph.invoke(new Command({ resume: "two", update: say("aside") }), thread);

    expect(await context.lines(thread)).toEqual(["user: a", "user: aside", "agent: one two"]);
    await saver.expectSameHistory(thread);
  });

  test("a new saver for every turn goes on where the last stopped", async () => {
    const [saver, thread] = [context.twin(), newThread()];
    const graph = lineGraph(saver, { state });
    for (const text of ["a", "b", "c", "d"]) {
      saver.restart();
      await graph.invoke(say(text), thread);
    }

    expect(await context.lines(thread)).toEqual(
      ["a", "b", "c", "d"].flatMap((text) => [`user: ${text}`, `agent: re ${text}`]),
    );
    await saver.expectSameHistory(thread);
  });

  test("parallel tasks keep their order, and one that succeeded is not run again after a failure", async () => {
    const [saver, thread] = [context.twin(), newThread()];
    const runs = [];
    const names = ["n0", "n1", "n2", "n3", "n4"];
    const graph = new StateGraph(new StateSchema(state))
      .addNode("work", async ({ name }) => {
        runs.push(name);
        if (name === "n2" && runs.length <= names.length) {
          const finished = async () => (await saver.chatfold.getTuple(thread))?.pendingWrites ?? [];
          await expect.poll(async () => (await finished()).filter(([, , m]) => m?.[0]?.name).length).toBe(4);
          throw new Error("n2 failed");
        }
        return { messages: [new AIMessage({ content: name, name })] };
      })
      .addConditionalEdges(START, () => names.map((name) => new Send("work", { name })))
      .compile({ checkpointer: saver });

    await expect(graph.invoke(say("a"), thread)).rejects.toThrow("n2 failed");
    await graph.invoke(null, thread);

    expect(runs.toSorted()).toEqual(["n0", "n1", "n2", "n2", "n3", "n4"]);
    expect(texts((await graph.getState(thread)).values)).toEqual(["a", ...names]);
    expect(await context.lines(thread)).toEqual(["user: a", ...names.map((name) => `agent: ${name}`)]);
    await saver.expectSameHistory(thread);
  });

  test("messages with content_blocks and no content round-trip and show", async () => {
    const [saver, thread] = [context.twin(), newThread()];
    const blocks = (text) => [{ type: "text", text }];
    const answer = () => {
      const call = { type: "tool_call", id: "call", name: "look", args: { up: 1 } };
      const reasoning = { type: "reasoning", reasoning: "private" };
      const reply = new AIMessage({ contentBlocks: [reasoning, ...blocks("looking"), call] });
      expect(reply.toJSON().kwargs).toHaveProperty("content_blocks");
      expect(reply.toJSON().kwargs).not.toHaveProperty("content");
      return { messages: [reply, new ToolMessage({ contentBlocks: blocks("found"), tool_call_id: "call" })] };
    };
    const graph = lineGraph(saver, { state, nodes: { answer } });
    await graph.invoke({ messages: [new HumanMessage({ contentBlocks: blocks("a") })] }, thread);

    expect(texts((await graph.getState(thread)).values)).toEqual(["a", "looking", "found"]);
    expect(await context.chat(thread)).toMatchObject([
      { content: "a" },
      { content: "looking", tool_info: { tool_calls: [{ name: "look", args: { up: 1 } }] } },
      { tool_info: { name: "look", tool_response: "found" } },
    ]);
    await saver.expectSameHistory(thread);
  });

  test("getStateHistory filters, limits and pages like MemorySaver", async () => {
    const [saver, thread] = [context.twin(), newThread()];
    const graph = lineGraph(saver, { state });
    for (let turn = 0; turn < 36; turn++) await graph.invoke(say(`t${turn}`), thread);

    const inputs = await collect(graph.getStateHistory(thread, { filter: { source: "input" } }));
    expect(inputs.map(({ values }) => values.messages.length)).toEqual(inputs.map((_, i) => 70 - 2 * i));
    expect(inputs).toHaveLength(36);
    const older = await collect(graph.getStateHistory(thread, { before: inputs[33].config, limit: 2 }));
    expect(older.map(({ metadata }) => metadata.step)).toEqual([4, 3]);
  });
});

test("a DeltaChannel round-trips across its snapshots and an Overwrite", async () => {
  const [saver, thread] = [context.twin(), newThread()];
  const messages = new DeltaValue(
    z.custom().default(() => []),
    {
      inputSchema: z.custom(),
      reducer: messagesDeltaReducer,
      snapshotFrequency: 3,
    },
  );
  const graph = lineGraph(saver, { state: { messages } });
  for (const text of ["a", "b", "c", "d"]) {
    saver.restart();
    await graph.invoke(say(text), thread);
  }
  await graph.updateState(thread, { messages: new Overwrite([new AIMessage("afresh")]) });

  expect(texts(await graph.invoke(say("e"), thread))).toEqual(["afresh", "e", "re e"]);
  expect((await context.chat(thread)).map(({ content }) => content).join()).toBe(
    "a,re a,b,re b,c,re c,d,re d,afresh,e,re e",
  );
  const history = await saver.expectSameHistory(thread);
  expect(history.filter((tuple) => tuple.checkpoint.channel_values.messages).length).toBeGreaterThan(2);
});

/** A graph whose only node writes `values`, each to a channel of its name. */
function writerOf(checkpointer, values) {
  const channels = Object.fromEntries(Object.keys(values).map((name) => [name, Annotation()]));
  return new StateGraph(Annotation.Root({ ...channels, turn: Annotation() }))
    .addNode("write", ({ turn }) => (turn === 1 ? values : {}))
    .addEdge(START, "write")
    .addEdge("write", END)
    .compile({ checkpointer });
}

test("Uint8Array values come back as bytes, in channels and in pending writes", async () => {
  const bytes = Uint8Array.from({ length: 256 }, (_, i) => i);
  const values = { bytes, empty: new Uint8Array(), part: bytes.subarray(3, 6), nested: { files: [bytes] } };
  const thread = newThread();
  const memory = new MemorySaver();
  for (const saver of [memory, context.saver()]) await writerOf(saver, values).invoke({ turn: 1 }, thread);

  const [latest, parent] = await collect(context.saver().list(thread));
  expect(latest.checkpoint.channel_values).toStrictEqual((await memory.get(thread)).channel_values);
  expect(latest.checkpoint.channel_values).toMatchObject(values);
  // MemorySaver itself cannot read a pending write of bytes back.
  expect(Object.fromEntries(parent.pendingWrites.map(([, ...write]) => write))).toStrictEqual(values);
});

test.each([
  [
    "values that JSON lacks or strains",
    { set: new Set([1]), map: new Map([["k", [undefined]]]), none: null, text: "\0 \ud800 é <>", big: 1e21 },
  ],
  [
    "more channels than a write may name",
    Object.fromEntries(Array.from({ length: 130 }, (_, i) => [`c${i}`, [i]])),
  ],
  ["names that the server would refuse or misread", { ["n".repeat(300)]: 1, "a,b": 2, " c ": 3, "d\0": 4 }],
  ["a graph's own ui_chat_log", { ui_chat_log: [{ message_type: "user", content: "its own" }] }],
])("%s round-trip", async (_, values) => {
  const [saver, thread] = [context.twin(), newThread()];
  const graph = writerOf(saver, values);
  await graph.invoke({ turn: 1 }, thread);

  expect(await graph.invoke({ turn: 2 }, thread)).toEqual({ ...values, turn: 2 });
  expect(await context.chat(thread)).toEqual([]);
  await saver.expectSameHistory(thread);
});

test("the functional API remembers its tasks and its previous state", async () => {
  const [saver, thread] = [context.twin(), newThread()];
  let runs = 0;
  const double = task("double", (n) => {
    runs++;
    return 2 * n;
  });
  const total = entrypoint({ name: "total", checkpointer: saver }, async (n) => {
    return (getPreviousState() ?? 0) + (await double(n)) + interrupt("bonus?");
  });
  const totals = [];
  for (const n of [1, 2]) {
    await total.invoke(n, thread);
    totals.push(await total.invoke(new Command({ resume: 100 }), thread));
  }

  expect([totals, runs]).toEqual([[102, 206], 2]);
  await saver.expectSameHistory(thread);
});
