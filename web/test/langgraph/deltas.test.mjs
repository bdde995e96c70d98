// What the saver sends for a value, and that the server folds it back into that value.
import { AIMessage, ToolMessage } from "@langchain/core/messages";
import { emptyCheckpoint } from "@langchain/langgraph";
import { expect, test } from "vitest";
import { collect, lineGraph, newThread, say, startProxy, texts, useServer } from "./support.mjs";

const context = useServer();

/** Saves a child of `config` whose one channel holds `value`. */
function put(saver, config, value) {
  const checkpoint = emptyCheckpoint();
  checkpoint.channel_values = { value };
  checkpoint.channel_versions = { value: 1 };
  return saver.put(config, checkpoint, { source: "loop", step: 0, parents: {} }, { value: 1 });
}

async function read(config) {
  return (await context.saver().get(config)).channel_values.value;
}

const SNAPSHOT = Symbol("snapshot");
const NOTHING = Symbol("nothing");

test.each([
  ["a list that grew", [1, [2]], [1, [2], [3], 4], [[3], 4]],
  ["an empty list that grew", [], [1], [1]],
  ["a list that is the same", [1], [1], NOTHING],
  ["a list whose last number got a digit", [1], [12], SNAPSHOT],
  ["a list whose last list grew", [[1]], [[1, 2]], SNAPSHOT],
  ["a list that was edited and grew", [1, 2], [1, 3, 4], SNAPSHOT],
  ["a list that shrank", [1, 2], [1], SNAPSHOT],
  ["an object with a new key", { a: [1] }, { a: [1], b: [2] }, { b: [2] }],
  ["an object whose list grew", { a: [1], n: 1, s: "s" }, { a: [1, 2], n: 2, s: "s" }, { a: [2], n: 2 }],
  [
    "an object that grew, with a member of a new type",
    { a: [1] },
    { a: { x: 1 }, b: 1 },
    { a: { x: 1 }, b: 1 },
  ],
  ["an object that grew, with a list replaced", { a: [1] }, { a: [2], b: 1 }, SNAPSHOT],
  ["an object that grew, with a list emptied", { a: [1] }, { a: [], b: 1 }, SNAPSHOT],
  ["an object that lost a key", { a: [1], b: 1 }, { a: [1, 2] }, SNAPSHOT],
  ["an object whose keys moved", { a: 1, b: 1 }, { b: 1, a: 1, c: 1 }, SNAPSHOT],
  ["an object that changed and did not grow", { a: 1 }, { a: 2 }, SNAPSHOT],
  ["a longer text", "a", "a,b", SNAPSHOT],
  ["a Set that grew", new Set([1]), new Set([1, 2]), SNAPSHOT],
  ["a list in place of an object", {}, [], SNAPSHOT],
])("what is sent for %s", async (_, before, after, delta) => {
  const proxy = await startProxy(context.server);
  const saver = context.saver({ url: proxy.url });
  const child = await put(saver, await put(saver, newThread(), before), after);

  const expected = delta === SNAPSHOT ? [["compaction", expect.anything()]] : [["conversation", delta]];
  expect(proxy.blobs("value").slice(1)).toEqual(delta === NOTHING ? [] : expected);
  expect(await read(child)).toEqual(after);
});

test.each([1, 2])("random changes on random branches read back as written (seed %i)", async (seed) => {
  let state = seed * 7919;
  const below = (n) => {
    state = (state * 48271) % 2147483647;
    return state % n;
  };
  const pick = (items) => items[below(items.length)];
  const fresh = () => pick([[], {}, [1], [1, 1], { a: [] }, 1, 11, null, "],", "é", [[1]]]);
  const change = (value) => {
    if (below(8) === 0 || typeof value !== "object" || value === null) return fresh();
    if (Array.isArray(value)) return below(5) ? [...value, fresh()] : value.slice(1);
    const key = pick(["a", "b", "7", 'é"']);
    return { ...value, [key]: change(value[key]) };
  };
  const proxy = await startProxy(context.server);
  const [saver, thread] = [context.saver({ url: proxy.url }), newThread()];
  const saved = [{ config: await put(saver, thread, {}), value: {} }];
  while (saved.length < 120) {
    const parent = below(6) ? saved.at(-1) : pick(saved);
    if (below(3) === 0) await saver.getTuple(parent.config);
    const value = change(parent.value);
    saved.push({ config: await put(saver, parent.config, value), value });
  }

  const stored = (await collect(context.saver().list(thread))).reverse();
  expect(stored.map(({ checkpoint }) => JSON.stringify(checkpoint.channel_values.value))).toEqual(
    saved.map(({ value }) => JSON.stringify(value)),
  );
  expect(proxy.actions("value").filter((action) => action === "conversation").length).toBeGreaterThan(20);
});

test("each message is sent once, by a new saver too, and while someone polls the state", async () => {
  const proxy = await startProxy(context.server);
  const thread = newThread();
  for (const text of ["a", "b", "c"]) {
    const saver = context.saver({ url: proxy.url });
    const nodes = {
      // A tool's message has undefined fields, which it loses when it is loaded.
      run: () => ({ messages: [new ToolMessage({ content: "ran", tool_call_id: text, name: undefined })] }),
      answer: async () => {
        await saver.getTuple(thread);
        return { messages: [new AIMessage({ contentBlocks: [{ type: "text", text: "done" }] })] };
      },
    };
    await lineGraph(saver, { nodes }).invoke(say(text), { ...thread, durability: "sync" });
  }

  const shape = (channel) => proxy.blobs(channel).map(([action, items]) => `${action} of ${items.length}`);
  expect(shape("messages")).toEqual(["compaction of 0", ...Array(9).fill("conversation of 1")]);
  expect(proxy.bodies().flatMap((body) => body.turn?.messages ?? [])).toHaveLength(9);
});

test("a message that a node changes in place is stored changed", async () => {
  const [saver, thread] = [context.twin(), newThread()];
  const redact = ({ messages }) => {
    messages[0].content = "redacted";
    return { messages: [new AIMessage("done")] };
  };
  const graph = lineGraph(saver, { nodes: { redact } });
  await graph.invoke(say("a"), { ...thread, durability: "sync" });

  expect(texts((await graph.getState(thread)).values)).toEqual(["redacted", "done"]);
});

test("a value is stored as it was when put was called", async () => {
  const value = [1];
  const saving = put(context.saver(), newThread(), value);
  value.push(2);

  expect(await read(await saving)).toEqual([1]);
});

test("baselines are bounded: the least recently used goes, and its thread sends a snapshot", async () => {
  const proxy = await startProxy(context.server);
  const saver = context.saver({ url: proxy.url, baselineBytes: 5000 });
  const configs = [];
  for (let i = 0; i < 10; i++) configs.push(await put(saver, newThread(), [1]));
  const children = [await put(saver, configs.at(-1), [1, 2]), await put(saver, configs[0], [1, 2])];

  expect(proxy.actions("value").slice(10)).toEqual(["conversation", "compaction"]);
  for (const child of children) expect(await read(child)).toEqual([1, 2]);
});

test("a baseline moves only after a 201", async () => {
  const proxy = await startProxy(context.server);
  const saver = context.saver({ url: proxy.url });
  const parent = await put(saver, newThread(), [1]);
  proxy.intercept = () => new Response(null, { status: 500 });
  await expect(put(saver, parent, [1, 2])).rejects.toThrow("500");
  const lost = {
    configurable: { ...parent.configurable, checkpoint_id: proxy.requests.at(-1).body.thread_ts },
  };
  proxy.intercept = (_, forward) => forward();

  expect(await read(await put(saver, lost, [1, 2, 3]))).toEqual([1, 2, 3]);
  expect(await read(await put(saver, parent, [1, 4]))).toEqual([1, 4]);
  expect(proxy.blobs("value").slice(2)).toEqual([
    ["compaction", [1, 2, 3]],
    ["conversation", [4]],
  ]);
});
