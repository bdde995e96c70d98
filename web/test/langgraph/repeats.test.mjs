// What a turn uploads when its graph repeats the thread: in a node's result, a task's input or a subgraph's.
import { AIMessage, HumanMessage, RemoveMessage } from "@langchain/core/messages";
import {
  Command,
  MessagesValue,
  REMOVE_ALL_MESSAGES,
  Send,
  START,
  StateGraph,
  StateSchema,
} from "@langchain/langgraph";
import { expect, test } from "vitest";
import { z } from "zod";
import { lineGraph, newThread, noise, startProxy, texts, uploaded, useServer } from "./support.mjs";

const context = useServer();

const state = { messages: MessagesValue, files: z.any() };
const line = (nodes) => (saver) => lineGraph(saver, { state, nodes });
const see = () => ({ messages: [new AIMessage("seen")] });
const trim = ({ messages }) => ({
  messages: [new RemoveMessage({ id: REMOVE_ALL_MESSAGES }), ...messages.slice(1)],
});
const rename = ({ messages }) => {
  const { id, content } = messages.find((message) => Array.isArray(message.content));
  return { messages: [new HumanMessage({ id, content, name: `edit${messages.length}` })] };
};
const note = ({ files, messages }) => ({ files: { ...files, note: messages.length } });
const fanOut = (saver) =>
  new StateGraph(new StateSchema(state))
    .addNode("send", (all) => new Command({ goto: [1, 2].map((n) => new Send("see", { ...all, n })) }), {
      ends: ["see"],
    })
    .addNode("see", see)
    .addEdge(START, "send")
    .compile({ checkpointer: saver });

// With the most KB that a turn may upload. Each checkpoint's header is about 1 KB.
const SHAPES = [
  ["a trim that returns the messages that stay", line({ trim, see }), 8],
  ["an edit of one field of a photo's message", line({ rename }), 6],
  ["a large channel with one value changed", line({ note }), 6],
  ["a subgraph", line({ inner: line({ see })() }), 12],
  [
    "a subgraph, with no room to remember the thread",
    line({ inner: line({ see })() }),
    12,
    { baselineBytes: 40_000 },
  ],
  ["a trim in a subgraph's subgraph", line({ outer: line({ inner: line({ trim, see })() })() }), 21],
  ["tasks that are sent the whole state", fanOut, 9],
];

function album(bytes = 30_000) {
  const photo = () => [{ type: "image_url", image_url: { url: `data:image/png;base64,${noise(bytes)}` } }];
  const contents = ["one", "two", "three", photo(), photo(), photo()];
  return {
    messages: contents.map((content) => new HumanMessage({ content })),
    files: { a: noise(bytes), note: 0 },
  };
}

const ask = (text) => ({ messages: [new HumanMessage(text)] });
const pendingWrites = (proxy) => proxy.bodies().flatMap((body) => body.checkpoint_writes ?? []);

test.each(SHAPES)("a turn uploads a few KB for %s", async (_, build, mostKb, options = {}) => {
  const [proxy, thread] = [await startProxy(context.server), newThread()];
  const saver = context.twin({ url: proxy.url, ...options });
  await line({ see })(saver).invoke(album(), thread);
  for (const durability of ["async", "sync"]) {
    proxy.requests.length = 0;
    await build(saver).invoke(ask("and now?"), { ...thread, durability });
    expect(uploaded(proxy.requests)).toBeLessThan(mostKb * 1000);
    saver.restart();
  }
  await saver.expectSameHistory(thread);
});

test("a turn that repeats nothing sends its writes as they are, and reads nothing back", async () => {
  const [proxy, thread] = [await startProxy(context.server), newThread()];
  const graph = line({ answer: () => ({ messages: [new AIMessage(noise(6000))] }) })(
    context.saver({ url: proxy.url }),
  );
  await graph.invoke(album(), thread);
  proxy.requests.length = 0;
  await graph.invoke(ask("and now?"), thread);

  expect(pendingWrites(proxy).filter(({ splice }) => splice)).toEqual([]);
  expect(proxy.requests.filter(({ method }) => method === "GET")).toHaveLength(1);
});

test("a write is sent whole if its base is not what the saver remembers", async () => {
  const [proxy, thread] = [await startProxy(context.server), newThread()];
  const [saver, other] = [context.saver({ url: proxy.url }), context.saver()];
  const { files } = await line({ see })(other).invoke(album(), thread);
  const { config, parentConfig, checkpoint, metadata } = await saver.getTuple(thread);
  checkpoint.channel_values.files = { a: "saved again", note: 0 };
  await other.put(parentConfig, checkpoint, metadata, { files: 1 });
  await saver.putWrites(config, [["files", files]], "task");

  expect(pendingWrites(proxy).map((write) => "splice" in write)).toEqual([true, false]);
  expect((await other.getTuple(config)).pendingWrites).toEqual([["task", "files", files]]);
});

test("a trim that runs during a redaction cannot bring the text back", async () => {
  const [saver, thread, secret] = [context.saver(), newThread(), "sk-live-0123456789abcdef"];
  const { workflow } = await saver.readerAccess(thread.configurable.thread_id);
  await line({ see })(saver).invoke(album(), thread);
  const late = async (all) => {
    await context.server.request("POST", `/${workflow}/redactions`, { text: secret });
    return trim(all);
  };
  const run = line({ late })(saver).invoke(ask(secret), { ...thread, durability: "sync" });
  await expect(run).rejects.toMatchObject({ code: "redacted" });

  expect(texts(await line({ trim })(saver).invoke(ask("b"), thread)).slice(-2)).toEqual(["[redacted]", "b"]);
  const rows = await context.server.request("GET", `/${workflow}/checkpoints?per_page=100`);
  expect(JSON.stringify(rows).includes(secret)).toBe(false);
});
