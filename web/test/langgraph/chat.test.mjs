// What readers see of a graph's messages.
import { AIMessage, HumanMessage, RemoveMessage, SystemMessage, ToolMessage } from "@langchain/core/messages";
import { DeltaValue, MessagesValue, REMOVE_ALL_MESSAGES, ReducedValue } from "@langchain/langgraph";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { API } from "../support/index.mjs";
import { at, CHANNELS, collect, echo, lineGraph, newThread, say, texts, useServer } from "./support.mjs";

const context = useServer();

const list = () => z.custom().default(() => []);

function watchWarnings() {
  const spy = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
  onTestFinished(() => spy.mockRestore());
  return () => spy.mock.calls.map(([message]) => message);
}

describe.each(CHANNELS)("with %s", (_, messages) => {
  const state = { messages };

  test("messages become entries with their ids and tool calls, and nothing else of theirs is stored there", async () => {
    const thread = newThread();
    const calls = [
      { id: "c1", name: "weather", args: { city: "Oslo" } },
      { id: "c2", name: "weather", args: { city: "Atlantis" } },
    ];
    const metadata = { response_metadata: { model: "hidden" }, additional_kwargs: { signature: "hidden" } };
    const nodes = {
      call: () => ({
        messages: [new AIMessage({ id: "a1", content: "Checking", tool_calls: calls, ...metadata })],
      }),
      run: () => ({
        messages: [
          new ToolMessage({ id: "t1", tool_call_id: "c1", content: "4 °C", artifact: "hidden" }),
          new ToolMessage({ id: "t2", tool_call_id: "c2", content: "No such city", status: "error" }),
        ],
      }),
    };
    const picture = { type: "image_url", image_url: { url: "data:image/png;base64,hidden" } };
    const question = new HumanMessage({ id: "u1", content: [{ type: "text", text: "Here?" }, picture] });
    const graph = lineGraph(context.saver(), { state, nodes });
    await graph.invoke({ messages: [new SystemMessage("hidden"), question] }, thread);

    const sent = await context.stored(
      (await context.saver().readerAccess(thread.configurable.thread_id)).workflow,
    );
    const entry = (message_id, message_type, content, fields) => {
      const timestamp = expect.stringMatching(/^\d{4}-.*Z$/);
      return { message_id, message_type, content, timestamp, status: "success", ...fields };
    };
    const image = { type: "attachment", attachment: expect.any(String), mime_type: "image/png", size: 4 };
    const callOf = ({ id, name, args }, more) => ({ correlation_id: id, tool_info: { name, args, ...more } });
    expect(sent).toEqual([
      entry("u1", "user", "Here?\n[image]", {
        chatfold: { parts: [{ type: "text", text: "Here?" }, image] },
      }),
      entry("a1", "agent", "Checking", { tool_info: { tool_calls: calls } }),
      entry("t1", "tool", "4 °C", callOf(calls[0], { tool_response: "4 °C" })),
      entry("t2", "tool", "No such city", {
        ...callOf(calls[1], { tool_response: "No such city" }),
        status: "failure",
      }),
    ]);
    expect(await context.chat(thread)).toMatchObject(sent);
  });

  test("a wordless call says what it calls, and a new saver links the result to it", async () => {
    const thread = newThread();
    const call = { id: "c1", name: "weather", args: { city: "Oslo" } };
    const nodes = { call: () => ({ messages: [new AIMessage({ content: "", tool_calls: [call] })] }) };
    await lineGraph(context.saver(), { state, nodes }).invoke(say("a"), thread);
    const forecast = `${"-".repeat(38)}🌧 until Monday`;
    const result = new ToolMessage({ tool_call_id: "c1", content: forecast });
    await lineGraph(context.saver(), { state, nodes }).updateState(thread, { messages: [result] });

    expect((await context.chat(thread)).slice(1)).toMatchObject([
      { content: "Calling `weather`", tool_info: { tool_calls: [call] } },
      {
        content: `${"-".repeat(38)}…`,
        tool_info: { name: "weather", args: call.args, tool_response: forecast },
      },
    ]);
  });

  test("the graph never sees ui_chat_log", async () => {
    const [saver, thread] = [context.saver(), newThread()];
    await lineGraph(saver, { state }).invoke(say("a"), thread);

    expect(await context.chat(thread)).toHaveLength(2);
    const tuples = [await saver.getTuple(thread), ...(await collect(saver.list(thread)))];
    expect(JSON.stringify(tuples)).not.toMatch(/ui_chat_log|chatfold/);
  });

  test.each([
    ["one saver", {}],
    ["a saver that can remember nothing", { baselineBytes: 1 }],
  ])("the chat outlives RemoveMessage and a summary, with %s", async (_, options) => {
    const [saver, thread] = [context.twin(options), newThread()];
    const graph = lineGraph(saver, { state });
    await graph.invoke(say("a"), thread);
    const [first, , ...kept] = (await graph.invoke(say("b"), thread)).messages;
    await graph.updateState(thread, { messages: [new RemoveMessage({ id: first.id })] });
    await graph.invoke(say("c"), thread);
    const summary = new HumanMessage({
      content: "so far",
      additional_kwargs: { lc_source: "summarization" },
    });
    await graph.updateState(thread, {
      messages: [new RemoveMessage({ id: REMOVE_ALL_MESSAGES }), summary, ...kept],
    });
    saver.restart();

    expect(texts(await graph.invoke(say("d"), thread))).toEqual(["so far", "b", "re b", "d", "re d"]);
    expect(await context.lines(thread)).toEqual(
      ["a", "b", "c", "d"].flatMap((text) => [`user: ${text}`, `agent: re ${text}`]),
    );
    await saver.expectSameHistory(thread);
  });

  test("an edit in place shows, in the place and with the time of what was first said", async () => {
    const [saver, thread] = [context.twin(), newThread()];
    const graph = lineGraph(saver, { state });
    const [, reply] = (await graph.invoke(say("a"), thread)).messages;
    const before = await context.chat(thread);
    saver.restart();
    await graph.updateState(thread, { messages: [new AIMessage({ id: reply.id, content: "edited" })] });

    expect(texts((await graph.getState(thread)).values)).toEqual(["a", "edited"]);
    expect(await context.chat(thread)).toMatchObject([before[0], { ...before[1], content: "edited" }]);
    await saver.expectSameHistory(thread);
  });

  describe.each([
    ["its text", ({ content }) => say(content), {}],
    ["no input", () => null, {}],
    ["its text and no baseline", ({ content }) => say(content), { baselineBytes: 1 }],
  ])("a run from a user message's parent_ts with %s", (_, inputFor, options) => {
    test.each([
      ["the first", 0],
      ["a later", 2],
    ])("retries %s message, and shows as its alternative", async (_, position) => {
      const [saver, thread] = [context.twin(options), newThread()];
      let answers = 0;
      const answer = () => ({ messages: [new AIMessage(`answer ${++answers}`)] });
      const graph = lineGraph(saver, { state, nodes: { answer } });
      for (const text of ["a", "b"]) await graph.invoke(say(text), thread);
      const original = await context.lines(thread);

      for (const count of [1, 2]) {
        const asked = (await context.chat(thread))[position];
        saver.restart();
        await graph.invoke(inputFor(asked), at(thread, asked.parent_ts));
        expect(await context.lines(thread)).toEqual([
          ...original.slice(0, position + 1),
          `agent: answer ${answers}`,
        ]);
        expect((await context.chat(thread))[position].alternative_count).toBe(count);
      }

      const { workflow } = await context.saver().readerAccess(thread.configurable.thread_id);
      const { thread_ts } = (await context.chat(thread))[position];
      const [first] = await context.server.request("GET", `/${workflow}/branches?thread_ts=${thread_ts}`);
      await graph.invoke(say("back"), at(thread, first.fork_thread_ts));
      expect(await context.lines(thread)).toEqual([...original, "user: back", "agent: answer 5"]);
      await saver.expectSameHistory(thread);
    });
  });
});

test("messagesChannel names another channel", async () => {
  const thread = newThread();
  const nodes = {
    answer: () => ({ talk: [new AIMessage("shown")], messages: [new AIMessage("not shown")] }),
  };
  const state = { talk: MessagesValue, messages: MessagesValue };
  await lineGraph(context.saver({ messagesChannel: "talk" }), { state, nodes }).invoke(
    { talk: ["a"] },
    thread,
  );

  expect(await context.lines(thread)).toEqual(["user: a", "agent: shown"]);
});

test("plain messages without ids show once each, also when they repeat", async () => {
  const thread = newThread();
  const messages = new ReducedValue(list(), { reducer: (all, more) => [...all, ...more] });
  const nodes = {
    answer: () => ({ messages: [{ type: "ai", content_blocks: [{ type: "text", text: "ok" }] }] }),
  };
  for (const baselineBytes of [1e6, 1e6, 1]) {
    await lineGraph(context.saver({ baselineBytes }), { state: { messages }, nodes }).invoke(
      say("yes"),
      thread,
    );
  }

  expect(await context.lines(thread)).toEqual(Array(3).fill(["user: yes", "agent: ok"]).flat());
});

test("a channel's default messages show once", async () => {
  const thread = newThread();
  const greeting = z.custom().default(() => [new AIMessage("welcome")]);
  const messages = new ReducedValue(greeting, { inputSchema: z.custom(), reducer: MessagesValue.reducer });
  const graph = lineGraph(context.saver(), { state: { messages }, nodes: { echo } });
  for (const text of ["a", "b"]) await graph.invoke(say(text), thread);

  expect((await context.chat(thread)).map(({ content }) => content)).toEqual([
    "welcome",
    "a",
    "re a",
    "b",
    "re b",
  ]);
});

test.each([
  [
    "a DeltaChannel's messages have no ids",
    new DeltaValue(list(), { reducer: (all, writes) => [...all, ...writes.flat()] }),
    { role: "user", content: "a" },
    /"messages" is a DeltaChannel with messages that have no id/,
  ],
  [
    "the channel holds something else",
    new ReducedValue(list(), { reducer: (all, more) => [...all, ...more] }),
    { reading: 7 },
    /"messages" holds items that are not LangChain messages/,
  ],
])("the saver says once why there is no chat when %s", async (_, messages, item, reason) => {
  const warnings = watchWarnings();
  const [saver, thread] = [context.twin(), newThread()];
  const graph = lineGraph(saver, { state: { messages }, nodes: { idle: () => ({}) } });
  await graph.invoke({ messages: [item] }, thread);

  expect(await graph.invoke({ messages: [item] }, thread)).toEqual({ messages: [item, item] });
  expect(await context.chat(thread)).toEqual([]);
  expect(warnings()).toEqual([expect.stringMatching(reason)]);
});

test("a reader token opens its own chat, even before the first turn, and nothing else", async () => {
  const [saver, thread] = [context.saver(), newThread()];
  const access = await saver.readerAccess(thread.configurable.thread_id, { ttlSeconds: 600 });
  const other = await saver.readerAccess(newThread().configurable.thread_id);
  const read = (path) =>
    fetch(`${context.server.url}${API}${path}`, { headers: { authorization: `Bearer ${access.token}` } });

  expect(await (await read(`/${access.workflow}/messages`)).json()).toMatchObject({ total: 0 });
  await lineGraph(saver).invoke(say("a"), thread);
  expect(await (await read(`/${access.workflow}/messages`)).json()).toMatchObject({ total: 2 });
  expect((await read(`/${access.workflow}/checkpoints`)).status).toBe(403);
  expect((await read(`/${other.workflow}/messages`)).status).toBe(404);
  expect(Math.abs(access.expiresAt - Date.now() - 600_000)).toBeLessThan(120_000);
});
