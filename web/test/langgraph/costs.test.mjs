// What a turn may cost, in requests and bytes, and that gathering writes and remembering states give up nothing.
import { randomUUID } from "node:crypto";
import { AIMessage, HumanMessage } from "@langchain/core/messages";
import { DynamicStructuredTool } from "@langchain/core/tools";
import { createAgent } from "langchain";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { call, gate, inTurn, openAi } from "./models.mjs";
import {
  CHANNELS,
  echo,
  lineGraph,
  newThread,
  noise,
  say,
  startProxy,
  texts,
  uploaded,
  useServer,
} from "./support.mjs";
import { toolOf } from "./turns.mjs";

const context = useServer();

/** A process that stays, with a thread. `cost` gives what some work sent and got, but for drafts. */
async function open(build = lineGraph, options = {}) {
  const proxy = await startProxy(context.server);
  const saver = context.saver({ url: proxy.url, retries: 1, ...options });
  const [graph, config] = [build(saver), newThread()];
  const threadId = config.configurable.thread_id;
  const post = (text, options) =>
    saver.handle(graph, threadId, { type: "send", id: randomUUID(), text }, { onError() {}, ...options });
  const ways = {
    handle: async (text, options) => (await post(text, options)).done,
    run: (text) => saver.run(threadId, (config) => graph.invoke(say(text), config), { agent: graph }),
    invoke: (text) => graph.invoke(say(text), config),
  };
  async function cost(work) {
    let down = 0;
    proxy.requests.length = 0;
    proxy.intercept = async (_, forward) => {
      const response = await forward();
      down += (await response.clone().text()).length;
      return response;
    };
    await work();
    const requests = proxy.requests.filter(({ url }) => !url.endsWith("/drafts"));
    return { requests: requests.length, up: uploaded(requests), down };
  }
  const elsewhere = () => build(context.saver());
  const storedTexts = async () => texts((await elsewhere().getState(config)).values);
  return { proxy, saver, graph, config, threadId, post, ...ways, cost, elsewhere, storedTexts };
}

/** Writes gather by the clock, so a busy machine may split those of one turn. */
async function leastOf(count, measure) {
  const costs = [];
  while (costs.length < count) costs.push(await measure());
  return costs.sort((a, b) => a.requests - b.requests)[0];
}

test.each([
  ["handle", 2],
  ["run", 3],
  ["invoke", 4],
])("a turn under %s takes %i requests, and no more bytes in a long thread", async (way, requests) => {
  const chat = await open();
  await chat[way]("first");
  const short = await leastOf(5, () => chat.cost(() => chat[way]("again")));
  await chat.graph.invoke(
    { messages: Array.from({ length: 200 }, () => new HumanMessage(noise(1000))) },
    chat.config,
  );
  const long = await leastOf(5, () => chat.cost(() => chat[way]("again")));

  expect([short.requests, long.requests]).toEqual([requests, requests]);
  expect(Math.max(short.up, long.up)).toBeLessThan(7000);
  expect(Math.max(short.down, long.down)).toBeLessThan(2000);
  expect(await chat.storedTexts()).toHaveLength(2 + 10 + 201 + 10);
});

test("with a DeltaChannel, a turn reads only the steps since the last", async () => {
  const chat = await open((saver) => lineGraph(saver, { state: { messages: CHANNELS[1][1] } }));
  for (const text of [noise(20_000), "b", "c", "d", "e"]) await chat.handle(text);
  const { requests, down } = await leastOf(5, () => chat.cost(() => chat.handle("again")));

  expect(requests).toBe(3);
  expect(down).toBeLessThan(12_000);
  expect(texts((await chat.handle("last")).result)).toEqual(await chat.storedTexts());
  expect(await context.lines(chat.config)).toHaveLength(22);
});

test("a new thread is created once, and a subgraph does not look for it again", async () => {
  const chat = await open((saver) => lineGraph(saver, { nodes: { inner: lineGraph() } }));
  await chat.invoke("a");
  expect(chat.proxy.bodies().filter(({ key }) => key)).toHaveLength(1);
  await chat.cost(() => chat.invoke("b"));
  expect(chat.proxy.requests.filter(({ url }) => url.includes("key="))).toEqual([]);
});

test("a chat's first turn takes two requests too", async () => {
  const first = async () => {
    const chat = await open();
    return chat.cost(() => chat.handle("a"));
  };
  expect((await leastOf(5, first)).requests).toBe(2);
});

describe("writes that gather", () => {
  const stepsIn = (proxy) => proxy.bodies().flatMap(({ metadata }) => metadata?.step ?? []);

  test("leave while a node works", async () => {
    const released = gate();
    const chat = await open((saver) =>
      lineGraph(saver, { nodes: { echo: (state) => released.then(() => echo(state)) } }),
    );
    const { done } = await chat.post("a");
    await expect.poll(() => stepsIn(chat.proxy)).toEqual([-1, 0]);
    released.open();
    expect((await done).state).toBe("finished");
  });

  test('are durable before each step under durability "sync", and to a read in the run', async () => {
    const seen = [];
    const chat = await open((saver) => lineGraph(saver, { nodes: { echo, look: () => look() } }));
    let look = async () => void seen.push(await chat.storedTexts());
    await chat.handle("a", { config: { durability: "sync" } });
    look = async () => {
      await new Promise(setImmediate);
      seen.push(texts((await chat.graph.getState({ configurable: { thread_id: chat.threadId } })).values));
    };
    await chat.handle("b");
    expect(seen).toEqual([
      ["a", "re a"],
      ["a", "re a", "b", "re b"],
    ]);
  });

  test("are durable before a tool starts", async () => {
    const look = toolOf("look", async () => (await context.lines(chat.config)).join("; "));
    const model = openAi(inTurn(call("look"), ["Done"]));
    const chat = await open((checkpointer) => createAgent({ model, tools: [look], checkpointer }));
    const { result } = await chat.handle("a");
    expect(result.messages[2].text).toBe("user: a; agent: Calling `look`");
  });

  test("let no tool start if its call is refused", async () => {
    const runs = [];
    // Unlike what `tool` makes, this class does not look at the signal.
    const func = async () => `${runs.push("ran")}`;
    const tools = [
      new DynamicStructuredTool({ name: "deploy", description: "", schema: z.object({}), func }),
    ];
    const chat = await open((checkpointer) =>
      createAgent({ model: openAi(() => call("deploy")), tools, checkpointer }),
    );
    chat.proxy.intercept = ({ bodies }, forward) =>
      bodies.some(({ metadata }) => metadata?.step === 1) ? new Response("", { status: 413 }) : forward();
    expect((await chat.handle("a")).state).toBe("failed");
    expect(runs).toEqual([]);
  });

  test("finish their run once, though the reply to its end is lost", async () => {
    const chat = await open();
    let losses = 1;
    chat.proxy.intercept = async ({ body }, forward) => {
      const response = await forward();
      return body?.writes?.at(-1).end && losses-- > 0 ? undefined : response;
    };
    expect((await chat.handle("a")).state).toBe("finished");
    expect(losses).toBe(-1);
    expect(await context.lines(chat.config)).toEqual(["user: a", "agent: re a"]);
  });

  test("go one by one if a proxy refuses their list", async () => {
    const chat = await open();
    chat.proxy.intercept = ({ body }, forward) =>
      body?.writes ? new Response("", { status: 413 }) : forward();
    expect((await chat.handle("a")).state).toBe("finished");
    expect(await chat.storedTexts()).toEqual(["a", "re a"]);
  });

  test.each(CHANNELS)(
    "store no checkpoint after one of them that is refused, with %s",
    async (_, messages) => {
      const chat = await open((saver) => lineGraph(saver, { state: { messages } }));
      const isAnswer = ({ checkpoint_writes: writes }) => writes?.some(({ data }) => data.includes("re a"));
      chat.proxy.intercept = ({ bodies }, forward) =>
        bodies.some(isAnswer) ? new Response("", { status: 413 }) : forward();
      expect((await chat.handle("a")).state).toBe("failed");
      expect(await chat.storedTexts()).toEqual(["a"]);
      expect((await chat.handle("b")).state).toBe("finished");
      expect((await chat.storedTexts()).slice(-2)).toEqual(["b", "re b"]);
    },
  );

  test("keep the checkpoints that led to a refused answer, though it overtook them", async () => {
    const chat = await open((saver) =>
      lineGraph(saver, { nodes: { echo: () => ({ messages: [new AIMessage("refused")] }) } }),
    );
    const isAnswer = ({ checkpoint_writes: writes }) => writes?.some(({ data }) => data?.includes("refused"));
    chat.proxy.intercept = ({ bodies }, forward) =>
      bodies.some(isAnswer) ? new Response("", { status: 413 }) : forward();
    // So long a text is compressed on another thread, while the node goes on.
    const text = noise(50_000);
    await expect(chat.run(text)).rejects.toMatchObject({ status: 413 });
    expect(await chat.storedTexts()).toEqual([text]);
  });
});

describe.each(["handle", "invoke"])("a state that is remembered, under %s,", (way) => {
  test("gives way to another process's turn, to a redaction, and to a checkpoint that is put again", async () => {
    const chat = await open();
    await chat[way]("hunter2hunter2");
    await chat.elsewhere().invoke(say("b"), chat.config);
    await chat[way]("c");
    const { workflow } = await chat.saver.readerAccess(chat.threadId);
    await context.server.request("POST", `/${workflow}/redactions`, { text: "hunter2hunter2" });
    await chat[way]("d");
    const other = context.saver();
    const { parentConfig, checkpoint, metadata } = await other.getTuple(chat.config);
    checkpoint.channel_values.messages.pop();
    await other.put(parentConfig, checkpoint, metadata, checkpoint.channel_versions);
    await chat[way]("e");

    const expected = ["[redacted]", "re [redacted]", "b", "re b", "c", "re c", "d", "e", "re e"];
    expect(await chat.storedTexts()).toEqual(expected);
    expect(texts((await chat.graph.getState(chat.config)).values)).toEqual(expected);
  });

  test("is not changed through what a caller was given, and takes what a node changes in place", async () => {
    const change = ({ messages, log = [] }) => {
      if (messages.length === 5) messages[1].additional_kwargs.seen = true;
      const entry = messages.length === 3 ? new Set([1]) : { at: [messages.length] };
      return { messages: [new AIMessage("ok")], log: [...log, entry] };
    };
    const state = { messages: CHANNELS[0][1], log: z.any() };
    const chat = await open((saver) => lineGraph(saver, { state, nodes: { change } }));
    for (const text of ["a", "b", "c", "d"]) {
      await chat[way](text);
      const tuple = await chat.saver.getTuple(chat.config);
      expect(tuple).toStrictEqual(await context.saver().getTuple(chat.config));
      tuple.checkpoint.channel_values.messages[0].content = "changed";
      tuple.checkpoint.channel_values.log[0].at.push("changed");
    }
    const { messages, log } = (await chat.elsewhere().getState(chat.config)).values;
    expect([messages[0].text, messages[1].additional_kwargs]).toEqual(["a", { seen: true }]);
    expect(log).toEqual([{ at: [1] }, new Set([1]), { at: [5] }, { at: [7] }]);
  });
});
