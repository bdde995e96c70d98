// Each call's tokens count once, and only the service token learns of them.
import { randomUUID } from "node:crypto";
import { AIMessage, AIMessageChunk } from "@langchain/core/messages";
import { ChatGenerationChunk } from "@langchain/core/outputs";
import { FakeStreamingChatModel } from "@langchain/core/utils/testing";
import { Command, interrupt, MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { createAgent } from "langchain";
import { describe, expect, test } from "vitest";
import { saying, step, useServer as useStatelessServer, words } from "../agent/support.mjs";
import { API } from "../support/server.mjs";
import { call, gate, inTurn, openAi } from "./models.mjs";
import { CHANNELS, lineGraph, say, useServer } from "./support.mjs";
import { openChat, toolOf } from "./turns.mjs";

const context = useServer();
const costs = (input, output) => ({ usage: { prompt_tokens: input, completion_tokens: output } });
const row = (model, input_tokens, output_tokens) => ({ model, input_tokens, output_tokens });

/** Gives a workflow an owner of its own, and returns what asks for that owner's usage. */
async function meterOf(server, workflow) {
  const owner = randomUUID();
  await server.request("PATCH", `/${workflow}`, { owner });
  return (filter = "") => server.request("GET", `/usage?owner=${owner}${filter}`);
}

test.each([true, false])(
  "a run counts its subagents and abandoned attempts (chat: %s)",
  async (keepsChat) => {
    const subagent = createAgent({ model: openAi(() => ["Found", costs(100, 10)]), tools: [] });
    const research = toolOf(
      "research",
      async (_, config) => (await subagent.invoke(say("Look"), config)) && "ok",
    );
    const model = openAi(
      inTurn([...call("research"), costs(1, 2)], ["Done", costs(3, 4)], ["Again", costs(5, 6)]),
    );
    const chat = await openChat(context, { model, tools: [research] }, { chat: keepsChat });
    const usage = await meterOf(context.server, chat.workflow);

    await chat.say("a");
    expect(await usage()).toEqual([row("gpt-4o", 104, 16)]);
    const [asked] = await chat.entries();
    await (asked ? chat.act({ type: "edit", text: "b", ...asked }) : chat.say("b"));
    expect(await usage()).toEqual([row("gpt-4o", 109, 22)]);
    expect(await chat.shared()).not.toMatch(/_tokens|usage/);
  },
);

test("an answer that is stopped counts what its provider had reported", async () => {
  // The real clients tell of usage only at a stream's end.
  class Early extends FakeStreamingChatModel {
    bindTools = () => this;
    async *_streamResponseChunks(_messages, _options, run) {
      const usage_metadata = { input_tokens: 9, output_tokens: 1 };
      const message = new AIMessageChunk({
        content: "Half",
        usage_metadata,
        response_metadata: { model: "early" },
      });
      const chunk = new ChatGenerationChunk({ text: "Half", message });
      await run.handleLLMNewToken("Half", undefined, undefined, undefined, undefined, { chunk });
      yield chunk;
      await gate();
    }
  }
  const chat = await openChat(context, { model: new Early({}), tools: [] });
  const usage = await meterOf(context.server, chat.workflow);
  const { done } = await chat.post({ type: "send", text: "a" });
  await chat.showsDrafts("text: Half");
  await chat.post({ type: "stop" });
  await done;
  expect(await usage()).toEqual([row("early", 9, 1)]);
});

test("writes that are sent again count once", async () => {
  const chat = await openChat(
    context,
    { model: openAi(() => ["Hi", costs(7, 8)]), tools: [] },
    { retries: 2 },
  );
  const usage = await meterOf(context.server, chat.workflow);
  expect(await chat.say("a")).toBe("finished");
  const sent = chat.proxy.requests.filter(({ url }) => url.endsWith("/writes"));
  for (const { body } of sent) await context.server.request("POST", `/${chat.workflow}/writes`, body);
  expect(JSON.stringify(sent.map(({ body }) => body))).toContain('"input_tokens":7');
  expect(await usage()).toEqual([row("gpt-4o", 7, 8)]);
});

test.each(["async", "exit"])(
  "outside a run, new answers count, and an input's do not (%s)",
  async (durability) => {
    const chat = await openChat(context, { model: openAi(() => ["Hi", costs(7, 8)]), tools: [] });
    const usage = await meterOf(context.server, chat.workflow);
    const old = new AIMessage({ content: "Old", usage_metadata: { input_tokens: 50, output_tokens: 50 } });
    for (const messages of [[old, ...say("a").messages], say("b").messages])
      await chat.process().agent.invoke({ messages }, { ...chat.config, durability });
    expect(await usage()).toEqual([row("gpt-4o", 14, 16)]);
  },
);

test.each([
  ["async", true],
  ["sync", true],
  ["async", false],
])("outside a run, a subagent's answers count (%s, chat: %s)", async (durability, keepsChat) => {
  const subagent = createAgent({ model: openAi(() => ["Found", costs(100, 10)]), tools: [] });
  const research = toolOf(
    "research",
    async (_, config) => (await subagent.invoke(say("Look"), config)) && "ok",
  );
  const model = openAi(inTurn([...call("research"), costs(1, 2)], ["Done", costs(3, 4)]));
  const chat = await openChat(context, { model, tools: [research] }, { chat: keepsChat });
  const usage = await meterOf(context.server, chat.workflow);
  await chat.process().agent.invoke(say("a"), { ...chat.config, durability });
  expect(await usage()).toEqual([row("gpt-4o", 104, 16)]);
});

test.each(CHANNELS)("with %s, a subgraph's answers count once, whoever resumes it", async (_, messages) => {
  const model = openAi(() => ["Hi", costs(7, 8)]);
  const answer = async (state, config) => ({ messages: [await model.invoke(state.messages, config)] });
  const ask = () => void interrupt("Go on?");
  const line = (nodes, saver) => lineGraph(saver, { state: { messages }, nodes });
  const build = (saver) =>
    line({ answer, inner: line({ answer, ask, again: answer }), last: line({ answer }) }, saver);
  const chat = await openChat(context, build);
  const usage = await meterOf(context.server, chat.workflow);
  const invoke = (input) => chat.process().agent.invoke(input, chat.config);

  expect(await chat.say("a")).toBe("waiting");
  await invoke(new Command({ resume: "yes" }));
  expect(await usage()).toEqual([row("gpt-4o", 4 * 7, 4 * 8)]);
  await invoke(say("b"));
  expect(await usage()).toEqual([row("gpt-4o", 6 * 7, 6 * 8)]);
  const { saver, agent } = chat.process();
  await saver.run(chat.threadId, (config) => agent.invoke(new Command({ resume: "yes" }), config));
  expect(await usage()).toEqual([row("gpt-4o", 8 * 7, 8 * 8)]);
});

test.each(["handle", "invoke"])(
  "an answer beside an interrupt under %s counts once, also if it is edited",
  async (way) => {
    const model = openAi(() => ["Hi", costs(7, 8)]);
    const shorten = ({ messages }) => ({
      messages: messages.filter(AIMessage.isInstance).map((one) => new AIMessage({ ...one, content: "H" })),
    });
    const build = (checkpointer) =>
      new StateGraph(MessagesAnnotation)
        .addNode("shorten", shorten)
        .addNode("answer", async (state, config) => ({
          messages: [await model.invoke(state.messages, config)],
        }))
        .addNode("ask", () => void interrupt("Go on?"))
        .addEdge(START, "shorten")
        .addEdge("shorten", "answer")
        .addEdge("shorten", "ask")
        .compile({ checkpointer });
    const chat = await openChat(context, build);
    const usage = await meterOf(context.server, chat.workflow);
    const invoke = (input) => chat.process().agent.invoke(input, chat.config);

    for (const turns of [1, 2, 3]) {
      await (way === "handle" && turns === 1 ? chat.say("a") : invoke(say("a")));
      expect(await usage()).toEqual([row("gpt-4o", 7 * turns, 8 * turns)]);
      await invoke(new Command({ resume: "yes" }));
      expect(await usage()).toEqual([row("gpt-4o", 7 * turns, 8 * turns)]);
    }
  },
);

test("usage is chosen by time, copied, erased with its chat, and kept from readers", async () => {
  const { server } = context;
  const chat = await openChat(context, { model: openAi(() => ["Hi", costs(7, 8)]), tools: [] });
  const [usage, before] = [await meterOf(server, chat.workflow), new Date().toISOString()];
  await chat.say("a");
  expect(await usage(`&since=${before}`)).toEqual([row("gpt-4o", 7, 8)]);
  expect(await usage(`&until=${before}`)).toEqual([]);
  expect(await usage("&since=2999-01-01T00:00:00Z")).toEqual([]);
  await expect(usage("&since=yesterday")).rejects.toThrow(/400.*since must be a time/);

  const authorization = `Bearer ${await server.readerToken(chat.workflow)}`;
  expect((await fetch(`${server.url}${API}/usage`, { headers: { authorization } })).status).toBe(403);

  const usageOfCopy = await meterOf(server, await server.copy(chat.workflow, randomUUID()));
  await server.request("DELETE", `/${chat.workflow}`);
  expect([await usage(), await usageOfCopy(`&since=${before}`)]).toEqual([[], [row("gpt-4o", 7, 8)]]);
});

describe("of a stateless agent", () => {
  const stateless = useStatelessServer();
  const counts = (inputTokens, outputTokens) => ({ inputTokens, outputTokens });
  const start = { type: "start", messageMetadata: { model: "m" } };
  const spent = (usage) => ({ type: "message-metadata", messageMetadata: { usage } });
  const steps = [start, ...step(...words("a", "A")), spent(counts(1, 2)), ...step(...words("b", "B"))];

  test.each([
    ["the run's", [start, ...saying("A").slice(1, -1)], { totalUsage: counts(4, 6) }],
    ["its steps'", [...steps, spent(counts(3, 4))], undefined],
    ["both", [...steps, spent(counts(3, 4))], { usage: counts(4, 6) }],
  ])("an AI SDK route may report %s", async (_, events, messageMetadata) => {
    const thread = stateless.thread();
    async function* agent() {
      yield* events;
      // The steps are then saved apart from the end.
      if (events.includes(steps.at(-1)))
        await expect.poll(() => thread.workflow && thread.lines()).toContain("agent: A");
      yield { type: "finish", messageMetadata };
    }
    expect(await thread.send(agent)).toBe("finished");
    expect(await (await meterOf(stateless.server, thread.workflow))()).toEqual([row("m", 4, 6)]);
  });

  test("an AI SDK route may name its model among the counts, which readers do not get", async () => {
    const thread = stateless.thread();
    const messageMetadata = { mood: "calm", totalUsage: { ...counts(4, 6), model: "unlisted" } };
    await thread.send([...saying("A").slice(0, -1), { type: "finish", messageMetadata }]);
    expect(await (await meterOf(stateless.server, thread.workflow))()).toEqual([row("unlisted", 4, 6)]);
    const shown = JSON.stringify(await thread.shown());
    expect(shown).toContain("calm");
    expect(shown).not.toMatch(/unlisted|Tokens/);
  });

  test("AG-UI reports each model at a run's end, also if that fails", async () => {
    const thread = stateless.thread({ format: "ag-ui" });
    const ids = { threadId: "t", runId: "r" };
    const usage = [{ model: "big", ...counts(1, 2) }, counts(3, 4), { model: "none" }];
    await thread.send([
      { type: "RUN_STARTED", ...ids },
      { type: "RUN_FINISHED", ...ids, usage },
    ]);
    await thread.send([
      { type: "RUN_STARTED", ...ids },
      { type: "RUN_ERROR", message: "No", usage },
    ]);
    expect(await (await meterOf(stateless.server, thread.workflow))()).toEqual([
      row(null, 6, 8),
      row("big", 2, 4),
    ]);
  });
});
