// What is uploaded after a trim, a removal or an edit, and what a redaction does to a graph that runs.
import { AIMessage, HumanMessage, RemoveMessage } from "@langchain/core/messages";
import {
  Command,
  emptyCheckpoint,
  MessagesValue,
  Send,
  START,
  StateGraph,
  StateSchema,
} from "@langchain/langgraph";
import { describe, expect, onTestFinished, test } from "vitest";
import { splice } from "../../src/langgraph/splice.ts";
import { startServer } from "../support/index.mjs";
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

const context = useServer();

function put(saver, config, value) {
  const checkpoint = { ...emptyCheckpoint(), channel_values: { value }, channel_versions: { value: 1 } };
  return saver.put(config, checkpoint, { source: "loop", step: 0, parents: {} }, { value: 1 });
}

const items = Array.from({ length: 100 }, (_, id) => ({ id, text: noise(600) }));
const numbers = Array.from({ length: 20_000 }, (_, n) => (n * 7919) % 100_003);
const table = Object.fromEntries(numbers.map((n) => [`k${n}`, n]));

describe.each([
  ["remembers the value", {}],
  ["has no room for the value", { baselineBytes: 10_000 }],
])("a saver that %s uploads under 2 KB for", (_, options) => {
  test.each([
    ["a list that slides", items, [...items.slice(2), { id: "new" }]],
    ["a removal in the middle", items, items.toSpliced(40, 3)],
    ["an edit beside a long text", items, items.with(50, { ...items[50], id: "edited" })],
    ["two halves that change places", items, [...items.slice(50), ...items.slice(0, 50)]],
    ["a list of numbers that slides", numbers, [...numbers.slice(10), 1]],
    ["a deep list that grows", { a: { b: [items] } }, { a: { b: [[...items, 1]] } }],
    ["a value that moves to another key", { draft: items }, { final: { items } }],
    ["an object that grows while a member changes", { a: { items, n: 1 } }, { a: { items, n: 2 }, b: 1 }],
    ["one of many small members, deep down", { table }, { table: { ...table, k7919: "changed" } }],
  ])("%s", async (_, before, after) => {
    const proxy = await startProxy(context.server);
    const saver = context.saver({ url: proxy.url, ...options });
    const parent = await put(saver, newThread(), before);
    proxy.requests.length = 0;
    const child = await put(saver, parent, after);

    expect(uploaded(proxy.requests)).toBeLessThan(2000);
    const { value } = (await context.saver().get(child)).channel_values;
    expect(JSON.stringify(value)).toBe(JSON.stringify(after));
  });
});

test("a splice's parts join to the new value, whatever was changed", () => {
  let state = 7;
  const below = (n) => {
    state = (state * 48271) % 2147483647;
    return state % n;
  };
  const leaves = [1, "1", null, "null", true, [], {}, '"[', "x".repeat(60), "y".repeat(60)];
  const change = (value, depth = 0) => {
    if (typeof value !== "object" || value === null || depth > 4) return leaves[below(leaves.length)];
    const entries = Object.entries(value);
    const at = below(entries.length + 1);
    const moved = entries[below(entries.length + 1)]?.[1] ?? [];
    if (below(2) && entries[at]) entries[at] = [entries[at][0], change(entries[at][1], depth + 1)];
    else
      entries.splice(at, below(3) ? 0 : 2, [
        ["a", "7", "__proto__", 'é"'][below(4)],
        change(moved, depth + 1),
      ]);
    return Array.isArray(value) ? entries.map(([, item]) => item) : Object.fromEntries(entries);
  };
  const textOf = (before, part) => {
    if (typeof part === "string") return part;
    const reach = (path) => path.reduce((value, key) => value[key], before);
    if (part.count === undefined) return JSON.stringify(reach(part.path));
    const [container, key] = [reach(part.path.slice(0, -1)), part.path.at(-1)];
    if (Array.isArray(container)) return JSON.stringify(container.slice(key, key + part.count)).slice(1, -1);
    const members = Object.entries(container).slice(Object.keys(container).indexOf(key));
    return JSON.stringify(Object.fromEntries(members.slice(0, part.count))).slice(1, -1);
  };
  let [before, references] = [[], 0];
  for (let round = 0; round < 600; round++) {
    const after = change(round % 100 ? before : [{}, []]);
    const parts = splice(before, after);
    expect(parts.map((part) => textOf(before, part)).join("")).toBe(JSON.stringify(after));
    references += parts.filter((part) => part.path).length;
    before = after;
  }
  expect(references).toBeGreaterThan(300);
});

test("a thread with three 3 MB photos goes on when its window slides, at a few KB a turn", async () => {
  const proxy = await startProxy(context.server);
  const thread = newThread();
  const slide = ({ messages }) => ({
    messages: [...messages.slice(0, -7).map(({ id }) => new RemoveMessage({ id })), new AIMessage("seen")],
  });
  const turn = (content) =>
    lineGraph(context.saver({ url: proxy.url }), { nodes: { slide } }).invoke(
      { messages: [new HumanMessage({ content })] },
      thread,
    );
  await turn("hello");
  for (let photo = 0; photo < 3; photo++) {
    await turn([{ type: "image_url", image_url: { url: `data:image/png;base64,${noise(3e6)}` } }]);
  }
  proxy.requests.length = 0;
  const { messages } = await turn("and now?");

  expect(uploaded(proxy.requests)).toBeLessThan(6000);
  const stored = (await context.saver().get(thread)).channel_values.messages;
  expect(stored.map(({ content }) => content)).toEqual(messages.map(({ content }) => content));
  expect(stored).toHaveLength(8);
});

test("a thread past the limit of a blob goes on through a subgraph and a task that get all of it", async () => {
  const server = await startServer({ args: ["--max-blob", "300KiB"] });
  onTestFinished(() => server.close());
  const graph = new StateGraph(new StateSchema({ messages: MessagesValue }))
    .addNode("send", (state) => new Command({ goto: new Send("inner", state) }), { ends: ["inner"] })
    .addNode("inner", lineGraph(undefined, { nodes: { see: () => ({ messages: [new AIMessage("seen")] }) } }))
    .addEdge(START, "send")
    .compile({ checkpointer: context.saver({ url: server.url, token: server.token }) });
  const thread = newThread();
  const photos = [noise(180_000), noise(180_000)];
  for (const photo of photos) await graph.invoke(say(photo), thread);

  expect(texts((await graph.getState(thread)).values)).toEqual(photos.flatMap((photo) => [photo, "seen"]));
  await expect(graph.invoke(say(noise(400_000)), thread)).rejects.toMatchObject({ status: 413 });
});

test("a value is sent whole if the server cannot find what a splice refers to", async () => {
  const proxy = await startProxy(context.server);
  const saver = context.saver({ url: proxy.url });
  const parent = await put(saver, newThread(), items);
  proxy.intercept = ({ body }, forward) =>
    body?.channel_blobs?.[0].write_type === "splice"
      ? Response.json({ message: "no base", code: "no_base" }, { status: 409 })
      : forward();
  const child = await put(saver, parent, items.slice(1));

  expect((await context.saver().get(child)).channel_values.value).toEqual(items.slice(1));
});

describe.each(CHANNELS)("with %s", (_, messages) => {
  const SECRET = "sk-live-0123456789abcdef";

  test.each(["a node", "a subgraph"])(
    "%s that runs during a redaction cannot bring the text back",
    async (kind) => {
      const [saver, thread] = [context.saver(), newThread()];
      const { workflow } = await saver.readerAccess(thread.configurable.thread_id);
      const state = { messages };
      const repeat = async (input) => {
        await context.server.request("POST", `/${workflow}/redactions`, { text: SECRET });
        // Someone else reads the redacted state through the same saver.
        await saver.getTuple(thread);
        return kind === "a node" ? echo(input) : lineGraph(undefined).invoke(input);
      };
      const run = lineGraph(saver, { state, nodes: { repeat } }).invoke(say(`my key is ${SECRET}`), {
        ...thread,
        durability: "sync",
      });
      await expect(run).rejects.toMatchObject({ name: "ChatfoldError", status: 409, code: "redacted" });

      const next = await lineGraph(saver, { state }).invoke(say("b"), thread);
      expect(texts(next)).toEqual(["my key is [redacted]", "b", "re b"]);
      const rows = await context.server.request("GET", `/${workflow}/checkpoints?per_page=100`);
      expect(JSON.stringify([rows, await context.chat(thread)])).not.toContain(SECRET);
    },
  );
});
