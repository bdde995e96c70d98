// A turn while it runs: drafts, Stop and failures.
import { AIMessage, SystemMessage, ToolMessage } from "@langchain/core/messages";
import { createAgent, createMiddleware, humanInTheLoopMiddleware, summarizationMiddleware } from "langchain";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { call, gate, inTurn, MODELS, openAi } from "./models.mjs";
import { CHANNELS, lineGraph, say, texts, useServer } from "./support.mjs";
import { draftsHadTheirChance, openChat, toolOf } from "./turns.mjs";

const context = useServer();
const never = () => new Promise(() => {});
const speaker =
  (model) =>
  async ({ messages }) => ({ messages: [await model.invoke(messages)] });

describe.each(MODELS)("with %s", (_, modelOf) => {
  test("reasoning, text, arguments and a running tool are drafts, which their entries replace", async () => {
    const [spoken, ran] = [gate(), gate()];
    const steps = [
      { reasoning: "Hm" },
      "Let me ",
      "look 🌧",
      { call: "weather", id: "c1" },
      { args: '{"city":"Os' },
    ];
    const model = modelOf(inTurn([...steps, spoken, { args: 'lo"}' }], ["4 °C"]));
    const chat = await openChat(
      context,
      { model, tools: [toolOf("weather", () => ran)] },
      { reasoning: true },
    );
    const accepted = await chat.post({ type: "send", text: "Weather?" });

    expect(await chat.lines()).toEqual(["user: Weather?"]);
    await chat.showsDrafts("reasoning: Hm", "text: Let me look 🌧", 'tool_call: {"city":"Os');
    spoken.open();
    await chat.showsDrafts("running: weather");
    ran.open("cold");
    expect((await accepted.done).state).toBe("finished");
    expect(await chat.lines()).toEqual([
      "user: Weather?",
      "agent: Let me look 🌧",
      "tool: cold",
      "agent: 4 °C",
    ]);
    expect((await chat.entries())[1].chatfold).toMatchObject({
      draft: chat.firstDraft(),
      parts: [{ type: "reasoning", text: "Hm" }, { type: "text" }],
    });
    expect(JSON.parse(JSON.stringify(accepted))).toEqual({
      workflow: chat.workflow,
      run: (await chat.run()).id,
    });
  });

  test("Stop keeps the answer so far, closes its half-made call, and the next turn works", async () => {
    const model = modelOf(
      inTurn(["Once ", "upon", { call: "write", id: "c1" }, { args: '{"tale":"A ki' }, never()], ["Again"]),
    );
    const chat = await openChat(context, { model, tools: [toolOf("write", () => "written")] });
    const { done } = await chat.post({ type: "send", text: "Tell" });
    await chat.showsDrafts("text: Once upon", 'tool_call: {"tale":"A ki');
    await chat.post({ type: "stop" });

    expect((await done).state).toBe("stopped");
    expect(await chat.run()).toMatchObject({ state: "stopped" });
    expect(await chat.say("More")).toBe("finished");
    expect(await chat.lines()).toEqual([
      "user: Tell",
      "agent (stopped): Once upon",
      expect.stringMatching(/^tool \(cancelled\)/),
      "user: More",
      "agent: Again",
    ]);
    expect((await chat.entries())[1]).toMatchObject({
      chatfold: { draft: chat.firstDraft() },
      tool_info: { tool_calls: [{ args: { tale: "A ki" } }] },
    });
    expect(JSON.stringify(model.requests[1].messages)).toMatch(
      /Once upon.*"c1".*("c1".*cancelled|cancelled.*"c1").*More/,
    );
  });

  test("streamEvents of version 3 gives drafts too", async () => {
    const spoken = gate();
    const model = modelOf(
      inTurn(["Let ", "me", { call: "t", id: "c1" }, { args: '{"a"' }, { args: ":1}" }, spoken], ["Done"]),
    );
    const chat = await openChat(context, { model, tools: [toolOf("t", () => "ok")] });
    const { saver, agent } = chat.process();
    const running = saver.run(
      chat.threadId,
      async (config) => (await agent.streamEvents(say("a"), { ...config, version: "v3" })).output,
      { agent },
    );
    await chat.showsDrafts("text: Let me", 'tool_call: {"a":1}');
    spoken.open();
    await running;
    expect(await chat.lines()).toEqual(["user: a", "agent: Let me", "tool: ok", "agent: Done"]);
  });
});

test("saver.run streams, gives the call's result, and leaves reasoning and its tags out", async () => {
  const spoken = gate();
  const model = openAi(
    inTurn([{ reasoning: "secret" }, "<thi", "nk>secret</th", "ink>\n\nHel", "lo", spoken]),
  );
  const chat = await openChat(context, { model });
  const { saver, agent } = chat.process();
  const running = saver.run(chat.threadId, (config) => agent.invoke(say("a"), config), { agent });
  await chat.showsDrafts("text: Hello");
  await expect(saver.run(chat.threadId, () => {})).rejects.toMatchObject({ status: 409, code: "run_active" });
  spoken.open();

  expect((await running).messages).toHaveLength(2);
  expect(await chat.lines()).toEqual(["user: a", "agent: Hello"]);
  expect(await chat.shared()).not.toContain("secret");
});

const agentWith = (options) => (checkpointer) =>
  createAgent({
    model: openAi(inTurn(call("ask"), ["Done"])),
    tools: [toolOf("ask", () => "asked")],
    ...options,
    checkpointer,
  });
const graphWith = (name, run) => (saver) =>
  lineGraph(saver, { nodes: { [name]: async () => (await run()) && {} } });

test.each([
  [
    "a summary",
    (model) =>
      agentWith({
        middleware: [summarizationMiddleware({ model, trigger: { messages: 3 }, keep: { messages: 2 } })],
      }),
  ],
  [
    "a call inside a tool",
    (model) => agentWith({ tools: [toolOf("ask", async () => (await model.invoke("a")) && "asked")] }),
  ],
  [
    "a call around a tool",
    (model) => {
      const wrapToolCall = async (request, handler) => (await model.invoke("a")) && handler(request);
      return agentWith({ middleware: [createMiddleware({ name: "Check", wrapToolCall })] });
    },
  ],
  ["a call tagged nostream", (model) => graphWith("work", () => model.invoke("a", { tags: ["nostream"] }))],
  [
    "structured output",
    (model) =>
      graphWith("route", () => model.withStructuredOutput(z.object({}), { method: "jsonMode" }).invoke("a")),
  ],
  ["a node that summarizes", (model) => graphWith("summarize_conversation", () => model.invoke("a"))],
  [
    "an agent with a conversation of its own",
    (model) => graphWith("work", () => createAgent({ model }).invoke(say("b"))),
  ],
])("%s is not the agent's voice", async (_, buildWith) => {
  const spoken = gate();
  const helper = openAi(() => ['{"secret":', spoken, "1}"]);
  const chat = await openChat(context, buildWith(helper));
  const { done } = await chat.post({ type: "send", text: "a" });
  await expect.poll(() => helper.requests).toHaveLength(1);
  await draftsHadTheirChance(chat);
  spoken.open();

  expect(await done).toEqual({ state: "finished", result: expect.anything() });
  expect(await chat.shared()).not.toContain("secret");
});

describe.each(CHANNELS)("with %s", (_, messages) => {
  test("Stop in a plain graph keeps the partial answer in the state and the chat", async () => {
    const model = openAi(inTurn(["One"], ["Tw", never()], ["Three"]));
    const chat = await openChat(context, (saver) =>
      lineGraph(saver, { state: { messages }, nodes: { speak: speaker(model) } }),
    );
    await chat.say("a");
    const { saver, agent } = chat.process();
    const running = saver.run(chat.threadId, (config) => agent.invoke(say("b"), config), { agent });
    await chat.showsDrafts("text: Tw");
    await chat.post({ type: "stop" });

    expect(await running).toBeUndefined();
    expect((await agent.getState(chat.config)).next).toEqual([]);
    await chat.say("c");
    expect(await chat.lines()).toEqual([
      "user: a",
      "agent: One",
      "user: b",
      "agent (stopped): Tw",
      "user: c",
      "agent: Three",
    ]);
    expect(texts((await agent.getState(chat.config)).values)).toEqual(["a", "One", "b", "Tw", "c", "Three"]);
  });
});

test.each(["async", "sync", "exit"])(
  "Stop during a tool that ignores it keeps the result of one that ended (%s)",
  async (durability) => {
    const model = openAi(inTurn([...call("quick"), ...call("slow")], ["Next"]));
    const chat = await openChat(context, {
      model,
      tools: [toolOf("quick", () => "done"), toolOf("slow", never)],
    });
    const { done } = await chat.post({ type: "send", text: "Go" }, { config: { durability } });
    await expect
      .poll(async () => (await chat.drafts()).filter((draft) => draft.startsWith("running")))
      .toEqual(["running: slow"]);
    await chat.post({ type: "stop" });
    await done;

    await chat.say("On");
    expect(await chat.lines()).toEqual([
      "user: Go",
      "agent: Calling `quick`, `slow`",
      "tool: done",
      expect.stringMatching(/^tool \(cancelled\)/),
      "user: On",
      "agent: Next",
    ]);
    expect(model.requests[1].messages.map(({ role }) => role)).toEqual([
      "user",
      "assistant",
      "tool",
      "tool",
      "user",
    ]);
  },
);

test("Stop in a subgraph keeps all that it has said", async () => {
  const model = openAi(inTurn(["Looking", ...call("t")], ["It is", never()]));
  const sub = createAgent({ model, tools: [toolOf("t", () => "found")] }).graph;
  const chat = await openChat(context, (saver) => lineGraph(saver, { nodes: { research: sub } }));
  const { done } = await chat.post({ type: "send", text: "Go" });
  await expect
    .poll(chat.drafts)
    .toEqual(expect.arrayContaining(["running: research", "text: Looking", "text: It is"]));
  await chat.post({ type: "stop" });
  await done;

  expect(await chat.lines()).toEqual(["user: Go", "agent: Looking", "tool: found", "agent (stopped): It is"]);
});

test("Stop while the model only reasons keeps that in the chat, and no empty message in the state", async () => {
  const model = openAi(inTurn([{ reasoning: "Hm" }, never()], ["Yes"]));
  const chat = await openChat(context, { model }, { reasoning: true });
  const { done } = await chat.post({ type: "send", text: "a" });
  await chat.showsDrafts("reasoning: Hm");
  await chat.post({ type: "stop" });
  await done;
  await chat.say("b");

  expect((await chat.entries())[1]).toMatchObject({
    status: "stopped",
    chatfold: { parts: [{ type: "reasoning", text: "Hm" }] },
  });
  expect(model.requests[1].messages.map(({ role }) => role)).toEqual(["user", "user"]);
});

test("a run that throws has failed, without its text unless that is allowed, and Retry goes on", async () => {
  let failures = 2;
  const speak = () => {
    if (failures-- > 0) throw new Error("password");
    return { messages: [new AIMessage("At last")] };
  };
  const chat = await openChat(context, (saver) => lineGraph(saver, { nodes: { speak } }));
  const retry = async (options) => chat.act({ type: "retry", run: (await chat.run()).id }, options);

  expect(await chat.say("a")).toBe("failed");
  expect(await chat.run()).toMatchObject({ state: "failed", error: null });
  expect(chat.errors).toMatchObject([{ message: "password" }]);
  await retry({ errorText: (error) => error.message });
  expect(await chat.run()).toMatchObject({ state: "failed", error: "password" });
  expect(await retry()).toBe("finished");
  expect(await chat.lines()).toEqual(["user: a", "agent: At last"]);
  await expect(retry()).rejects.toMatchObject({ status: 409 });
});

test("a write that fails in mid-turn fails the run, and what its tool did is not lost", async () => {
  const ran = gate();
  const model = openAi(inTurn(call("t"), ["Unsaved"], ["Fine"]));
  const chat = await openChat(context, { model, tools: [toolOf("t", () => ran)] });
  const { done } = await chat.post({ type: "send", text: "a" }, { config: { durability: "sync" } });
  await chat.showsDrafts("running: t");
  chat.proxy.intercept = ({ url }, forward) =>
    /checkpoint|writes/.test(url) ? new Response("", { status: 500 }) : forward();
  ran.open("lost");

  expect((await done).state).toBe("failed");
  expect(await chat.run()).toMatchObject({ state: "failed" });
  chat.proxy.intercept = (_, forward) => forward();
  await chat.say("b");
  expect((await chat.lines()).slice(2, 4)).toEqual(["tool: lost", "user: b"]);
  expect(model.requests.at(-1).messages[2]).toMatchObject({ role: "tool", content: "lost" });
});

test("drafts that hang, fail or are lost neither slow the model nor lose a character", async () => {
  const [first, second, last] = [gate(), gate(), gate()];
  const model = openAi(inTurn(["One ", first, "two \ud83c", second, "\udf27 three", last], ["Unseen"]));
  const chat = await openChat(context, { model });
  const isDraft = ({ url }) => url.endsWith("/drafts");
  const { done } = await chat.post({ type: "send", text: "a" });
  await chat.showsDrafts("text: One ");

  // The server takes an update and its answer is lost; then it seems to have forgotten everything.
  const faults = [
    (forward) => forward().then(() => undefined),
    () => Response.json({ runs: [{ version: 0 }] }),
  ];
  chat.proxy.intercept = (request, forward) =>
    isDraft(request) && request.body.runs[0].updates && faults.length > 0
      ? faults.shift()(forward)
      : forward();
  first.open();
  await expect.poll(() => chat.updates().at(-1).events).toEqual(["One two \ud83c"]);
  second.open();
  await chat.showsDrafts("text: One two 🌧 three");
  last.open();
  await done;

  chat.proxy.intercept = (request, forward) => (isDraft(request) ? never() : forward());
  expect(await chat.say("b")).toBe("finished");
});

test("an answer past the limit of drafts is saved whole", async () => {
  const [begun, spoken] = [gate(), gate()];
  const chat = await openChat(context, {
    model: openAi(inTurn(["Start", begun, "x".repeat(1_100_000), "end", spoken])),
  });
  const { done } = await chat.post({ type: "send", text: "a" });
  await chat.showsDrafts("text: Start");
  begun.open();
  await expect.poll(async () => (await chat.drafts())[0].length).toBe("text: ".length + 2 ** 20);
  spoken.open();
  await done;

  expect((await chat.entries())[1].content).toHaveLength(1_100_008);
});

test("deleting a thread ends its run, and neither the run nor the page makes it again", async () => {
  const chat = await openChat(context, { model: openAi(inTurn(["Hel", never()])) });
  const { done } = await chat.post({ type: "send", text: "a" });
  await chat.showsDrafts("text: Hel");
  await context.saver().deleteThread(chat.threadId);

  expect((await done).state).toBe("failed");
  await expect(chat.say("b")).rejects.toMatchObject({ status: 404 });
  expect(await context.server.request("GET", `?key=${chat.threadId}`)).toEqual([]);
});

test("a redaction during a run is not undone by it, and Retry goes on without the text", async () => {
  const spoken = gate();
  const model = openAi(inTurn(["Your key hunter2hunter2", spoken], ["Fine"]));
  const chat = await openChat(context, { model });
  const { done } = await chat.post({ type: "send", text: "It is hunter2hunter2" });
  await chat.showsDrafts("text: Your key hunter2hunter2");
  await context.server.request("POST", `/${chat.workflow}/redactions`, { text: "hunter2hunter2" });
  spoken.open();
  await done;

  expect(await chat.act({ type: "retry", run: (await chat.run()).id })).toBe("finished");
  expect(await chat.lines()).toEqual(["user: It is [redacted]", "agent: Fine"]);
  expect(JSON.stringify(await context.server.request("GET", `/${chat.workflow}/checkpoints`))).not.toContain(
    "hunter2hunter2",
  );
});

test("after a failure, saver.run closes open calls before a new message, and not before a resume", async () => {
  let failures = 2;
  const act = ({ messages }) => {
    if (failures-- > 0) throw new Error("down");
    return { messages: [new ToolMessage({ tool_call_id: messages.at(-1).tool_calls[0].id, content: "ok" })] };
  };
  const chat = await openChat(
    context,
    (saver) => lineGraph(saver, { nodes: { speak: speaker(openAi(() => call("t"))), act } }),
    { guardrails: { act: false } },
  );
  const run = (input) => {
    const { saver, agent } = chat.process();
    return saver.run(chat.threadId, (config) => agent.invoke(input, config));
  };
  for (const text of ["a", "b"]) await expect(run(say(text))).rejects.toThrow("down");
  await run(null);

  const calling = "agent: Calling `t`";
  expect(await chat.lines()).toEqual([
    "user: a",
    calling,
    expect.stringMatching(/^tool \(cancelled\)/),
    "user: b",
    calling,
    "tool: ok",
  ]);
});

describe("a call that waits for approval", () => {
  const open = (...replies) =>
    openChat(context, {
      model: openAi(inTurn(...replies)),
      tools: [toolOf("t", () => "ok")],
      middleware: [humanInTheLoopMiddleware({ interruptOn: { t: true } })],
    });
  const afterSystem = (message) => ({ messages: [new SystemMessage("Be brief"), message] });

  test.each(["run", "handle"])("outside any run is closed by the next message under %s", async (way) => {
    const chat = await open(["A"], call("t"), ["B"]);
    const { saver, agent } = chat.process();
    await chat.say("a");
    await agent.invoke(say("b"), chat.config);
    if (way === "handle") await chat.say("c", { input: afterSystem });
    else await saver.run(chat.threadId, (config) => agent.invoke(afterSystem("c"), config));

    expect((await chat.lines()).slice(4)).toEqual([
      expect.stringMatching(/^tool \(cancelled\)/),
      "user: c",
      "agent: B",
    ]);
  });

  test("goes on waiting when the application reads the state in its run", async () => {
    const chat = await open(call("t"), ["Done"]);
    const { saver, agent } = chat.process();
    await saver.run(chat.threadId, (config) =>
      agent.invoke(say("a"), config).then(() => agent.getState(config)),
    );
    await chat.decide({ type: "approve" });

    expect(await chat.lines()).toEqual(["user: a", "agent: Calling `t`", "tool: ok", "agent: Done"]);
  });
});

test("a subgraph that fails keeps what it said, and the next message closes its calls", async () => {
  const fail = () => Promise.reject(new Error("down"));
  const sub = lineGraph(undefined, {
    nodes: { speak: speaker(openAi(() => ["Trying", ...call("t")])), fail },
  });
  const chat = await openChat(context, (saver) => lineGraph(saver, { nodes: { sub } }), {
    guardrails: { fail: false },
  });
  for (const text of ["a", "b"]) expect(await chat.say(text)).toBe("failed");

  expect(await chat.lines()).toEqual([
    "user: a",
    "agent: Trying",
    expect.stringMatching(/^tool \(cancelled\)/),
    "user: b",
    "agent: Trying",
  ]);
});
