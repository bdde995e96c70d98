// Copying threads by hand, listing them, and moving in from another saver.
import { randomUUID } from "node:crypto";
import { Command, emptyCheckpoint, interrupt, MemorySaver } from "@langchain/langgraph";
import { PostgresSaver } from "@langchain/langgraph-checkpoint-postgres";
import { describe, expect, onTestFinished, test } from "vitest";
import { ChatfoldError, ChatfoldSaver } from "../../src/langgraph/index.ts";
import { API, createDatabase, startServer } from "../support/index.mjs";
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

/** Three turns, of which the second is a retry, so that the thread has a fork. */
async function converse(graph, thread) {
  await graph.invoke(say("a"), thread);
  const { config } = await graph.getState(thread);
  await graph.invoke(say("first try"), thread);
  await graph.invoke(say("b"), config);
  await graph.invoke(say("c"), thread);
}

async function putTuple(saver, thread, { config, parentConfig, checkpoint, metadata, pendingWrites }) {
  const place = { configurable: { ...config.configurable, ...thread.configurable } };
  const parent = at(place, parentConfig?.configurable.checkpoint_id);
  await saver.put(parent, checkpoint, metadata, checkpoint.channel_versions);
  for (const task of new Set(pendingWrites.map(([task]) => task))) {
    await saver.putWrites(
      place,
      pendingWrites.filter(([id]) => id === task).map(([, ...write]) => write),
      task,
    );
  }
}

const contents = (tuples) =>
  tuples
    .map(({ checkpoint, metadata, parentConfig, pendingWrites }) => ({
      checkpoint,
      metadata,
      parent: parentConfig?.configurable.checkpoint_id,
      writes: pendingWrites.map((write) => JSON.stringify(write)).sort(),
    }))
    .sort((a, b) => (a.checkpoint.id < b.checkpoint.id ? 1 : -1));

describe.each(CHANNELS)("with %s", (_, messages) => {
  test.each([
    ["newest first", (tuples) => tuples],
    ["oldest first", (tuples) => tuples.toReversed()],
    ["newest first, twice", (tuples) => [...tuples, ...tuples]],
  ])("tuples put under a new id, %s, are a copy of the state and the chat", async (_, order) => {
    const [saver, thread, copy] = [context.saver(), newThread(), newThread()];
    const graph = lineGraph(saver, { state: { messages } });
    await converse(graph, thread);
    const tuples = await collect(saver.list(thread));
    for (const tuple of order(tuples)) await putTuple(saver, copy, tuple);

    expect(contents(await collect(context.saver().list(copy)))).toEqual(contents(tuples));
    expect(await context.chat(copy)).toEqual(await context.chat(thread));
    expect(texts(await graph.invoke(say("d"), copy))).toEqual([
      "a",
      "re a",
      "b",
      "re b",
      "c",
      "re c",
      "d",
      "re d",
    ]);
    expect((await context.lines(copy)).slice(4)).toEqual([
      "user: c",
      "agent: re c",
      "user: d",
      "agent: re d",
    ]);
  });
});

test("the latest checkpoint can be put again with other values", async () => {
  const [saver, thread] = [context.saver(), newThread()];
  await converse(lineGraph(saver), thread);
  const tuple = await saver.getTuple(thread);
  tuple.checkpoint.channel_values.messages.splice(0, 4);
  await putTuple(saver, thread, tuple);

  expect(texts(await lineGraph(context.saver()).invoke(say("d"), thread))).toEqual([
    "c",
    "re c",
    "d",
    "re d",
  ]);
});

test("a copy of the newest tuples alone has the whole state and chat", async () => {
  const [saver, thread, copy] = [context.saver(), newThread(), newThread()];
  await converse(lineGraph(saver), thread);
  for (const tuple of await collect(saver.list(thread, { limit: 4 }))) await putTuple(saver, copy, tuple);

  expect(await context.lines(copy)).toEqual(await context.lines(thread));
  expect(texts(await lineGraph(saver).invoke(say("d"), copy))).toHaveLength(8);
});

test.each(CHANNELS)("with %s, a state that builds on a lost checkpoint is an error", async (_, messages) => {
  const proxy = await startProxy(context.server);
  const thread = newThread();
  proxy.intercept = ({ body }, forward) =>
    body?.metadata?.step === 1 ? Response.json({}, { status: 201 }) : forward();
  const graph = lineGraph(context.saver({ url: proxy.url }), {
    state: { messages },
    nodes: { echo, again: echo },
  });
  await graph.invoke(say("a"), thread);

  const reading = lineGraph(context.saver(), { state: { messages } }).getState(thread);
  await expect(reading).rejects.toThrow(ChatfoldError);
  await expect(reading).rejects.toMatchObject({ code: "incomplete" });
});

test("list with before, limit or filter takes one request among 120 checkpoints", async () => {
  const proxy = await startProxy(context.server);
  const [writer, thread, configs] = [context.saver(), newThread(), []];
  for (let step = 0; step < 120; step++) {
    const metadata = { source: "loop", step, parents: {} };
    configs.push(await writer.put(configs.at(-1) ?? thread, emptyCheckpoint(), metadata, {}));
  }
  const steps = async (options) =>
    (await collect(context.saver({ url: proxy.url }).list(thread, options))).map(
      ({ metadata }) => metadata.step,
    );

  expect(await steps({ before: configs[5], limit: 2 })).toEqual([4, 3]);
  expect(await steps({ filter: { step: 3, parents: {} } })).toEqual([3]);
  expect(await steps({ limit: 1 })).toEqual([119]);
  expect(proxy.requests.filter(({ url }) => url.includes("/checkpoints"))).toHaveLength(3);
  expect(await steps({})).toHaveLength(120);
});

/** Asks for approval in a subgraph when the user says "deploy". */
function agent(checkpointer, messages) {
  const ask = (state) =>
    state.messages.at(-1).text === "deploy" ? say(interrupt({ question: "Sure?" })) : {};
  const approve = lineGraph(undefined, { nodes: { ask } });
  return lineGraph(checkpointer, { state: messages && { messages }, nodes: { approve, echo } });
}

const cluster = process.env.CHATFOLD_TEST_POSTGRES;

test.skipIf(!cluster).each(CHANNELS)(
  "with %s, importFrom moves in from the Postgres saver in chatfold's own database",
  async (_, messages) => {
    const { url: database } = await createDatabase();
    const source = PostgresSaver.fromConnString(database);
    await source.setup();
    const server = await startServer({ database });
    onTestFinished(() => Promise.all([server.close(), source.end()]));
    const threads = Array.from({ length: 5 }, newThread);
    for (const thread of threads) await converse(agent(source, messages), thread);
    const [waiting] = threads;
    await agent(source, messages).invoke(say("deploy"), waiting);

    const saver = new ChatfoldSaver({ url: server.url, token: server.token });
    const reports = [];
    const done = await saver.importFrom(source, { onProgress: (progress) => reports.push(progress.threads) });

    const all = await collect(source.list({}));
    expect(all.length).toBeGreaterThan(100);
    expect(done).toEqual({ threads: 5, totalThreads: 5, checkpoints: all.length });
    expect(reports).toEqual([1, 2, 3, 4, 5]);
    expect(contents(await collect(saver.list({})))).toEqual(contents(all));
    const { workflow } = await saver.readerAccess(waiting.configurable.thread_id);
    const times = (await collect(source.list(waiting))).map(({ checkpoint }) => Date.parse(checkpoint.ts));
    const row = await server.request("GET", `/${workflow}`);
    expect([row.created_at, row.updated_at].map(Date.parse)).toEqual([
      Math.min(...times),
      Math.max(...times),
    ]);
    const chat = await server.messages(workflow);
    expect(chat.map(({ content }) => content)).toEqual(["a", "re a", "b", "re b", "c", "re c", "deploy"]);
    expect(chat[2].alternative_count).toBe(1);
    expect((await server.request("GET", `/${workflow}/run`)).run).toMatchObject({
      state: "waiting",
      interrupts: [{ value: { question: "Sure?" } }],
    });
    const resumed = await agent(saver, messages).invoke(new Command({ resume: "yes" }), waiting);
    expect(texts(resumed).slice(-3)).toEqual(["deploy", "yes", "re yes"]);
  },
);

test("importFrom goes on after an interruption, takes newer turns, and copies nothing twice", async () => {
  const proxy = await startProxy(context.server);
  const [source, thread] = [new MemorySaver(), newThread()];
  const saver = context.saver({ url: proxy.url, prefix: `${randomUUID()}/` });
  await converse(agent(source), thread);
  await agent(source).invoke(say("deploy"), thread);
  proxy.intercept = (_, forward) =>
    proxy.requests.length > 30 ? new Response(null, { status: 500 }) : forward();
  await expect(saver.importFrom(source)).rejects.toMatchObject({ status: 500 });
  proxy.intercept = (_, forward) => forward();
  await saver.importFrom(source);
  await agent(source).invoke(new Command({ resume: "yes" }), thread);
  await saver.importFrom(source);

  expect(await saver.importFrom(source)).toEqual({ threads: 1, totalThreads: 1, checkpoints: 0 });
  expect(contents(await collect(saver.list({})))).toEqual(contents(await collect(source.list({}))));
  const { workflow } = await saver.readerAccess(thread.configurable.thread_id);
  const chat = await context.server.messages(workflow);
  expect(chat.map(({ content }) => content).join()).toBe("a,re a,b,re b,c,re c,deploy,yes,re yes");
  expect((await context.server.request("GET", `/${workflow}/run`)).run.state).toBe("finished");
});

test("importFrom names a thread whose copy reads back wrong, and copies the others", async () => {
  const proxy = await startProxy(context.server);
  const [source, spoilt, sound] = [new MemorySaver(), newThread(), newThread()];
  await lineGraph(source).invoke(say("spoilt"), spoilt);
  await lineGraph(source).invoke(say("sound"), sound);
  proxy.intercept = async (_, forward) => {
    const reply = await forward();
    return new Response((await reply.text()).replaceAll("re spoilt", "other"), { status: reply.status });
  };

  await expect(context.saver({ url: proxy.url }).importFrom(source)).rejects.toThrow(
    new RegExp(
      `1 of 2 threads were not imported: "${spoilt.configurable.thread_id}" .*reads back differently`,
    ),
  );
  expect(await context.lines(sound)).toEqual(["user: sound", "agent: re sound"]);
});

test("describe sets what it is given, and ownerAccess lists that owner's chats", async () => {
  const [saver, owner, threadId] = [context.saver(), randomUUID(), randomUUID()];
  await saver.describe(threadId, { owner, title: "Trip", metadata: { plan: "pro" } });
  await saver.describe(threadId, { title: "Trip to Rome" });
  await saver.describe(randomUUID(), { owner: "another" });
  const { token, expiresAt } = await saver.ownerAccess(owner, { ttlSeconds: 60 });

  const [row] = await context.server.request("GET", `?key=${threadId}`);
  expect(row).toMatchObject({ owner, title: "Trip to Rome", metadata: { plan: "pro" } });
  const list = await fetch(context.server.url + API, { headers: { authorization: `Bearer ${token}` } });
  expect((await list.json()).map(({ id }) => id)).toEqual([row.id]);
  expect(expiresAt - Date.now()).toBeLessThan(62_000);
});
