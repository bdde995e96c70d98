// What ran must be what the chat says, and what the model is told.
import { AIMessage, HumanMessage, RemoveMessage } from "@langchain/core/messages";
import {
  Annotation,
  END,
  interrupt,
  MemorySaver,
  MessagesValue,
  START,
  StateGraph,
  StateSchema,
} from "@langchain/langgraph";
import { ToolNode, toolsCondition } from "@langchain/langgraph/prebuilt";
import {
  createAgent,
  createMiddleware,
  humanInTheLoopMiddleware,
  modelCallLimitMiddleware,
  modelRetryMiddleware,
} from "langchain";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { anthropic, call, gate, inTurn, openAi } from "./models.mjs";
import { CHANNELS, lineGraph, newThread, say, useServer } from "./support.mjs";
import { openChat, toolOf } from "./turns.mjs";

const context = useServer({ args: ["--run-lease", "1s"] });
const retry = async (chat) => chat.act({ type: "retry", run: (await chat.run()).id });
const resultsIn = (request) =>
  request.messages.filter(({ role }) => role === "tool").map(({ content }) => content);
const nested = (graph) => (saver) => lineGraph(saver, { nodes: { agent: graph } });
const passThrough = createMiddleware({ name: "Throw", wrapToolCall: (request, handler) => handler(request) });

/** Where an agent may stand. */
const SHAPES = [
  ["an agent", (build) => build],
  ["an agent that is a node", (build) => nested(createAgent(build).graph)],
  ["an agent two graphs down", (build) => nested(nested(createAgent(build).graph)(undefined))],
  [
    "an agent that a node calls",
    (build) => {
      const agent = createAgent(build);
      return nested((state) => agent.invoke(state));
    },
  ],
];

function deployer(slow = gate, ...more) {
  const deployed = [];
  const model = openAi(inTurn([...call("slow"), ...call("deploy")], ["Next"]));
  const tools = [toolOf("slow", slow), toolOf("deploy", () => deployed.push(1) && "live")];
  return { deployed, model, build: { model, tools, middleware: more } };
}

async function runsOnly(chat, name) {
  const tools = async () => (await chat.drafts()).filter((draft) => /^running: (deploy|slow)/.test(draft));
  await expect.poll(tools).toEqual([`running: ${name}`]);
}

const CALLING = "agent: Calling `slow`, `deploy`";
const UNKNOWN = expect.stringMatching(/The outcome of `slow` is unknown/);

describe.each(SHAPES)("in %s, a tool that has finished keeps its result", (_, shape) => {
  test.each(["async", "exit"])("through an approval and Stop (%s)", async (durability) => {
    const { deployed, model, build } = deployer(
      gate,
      humanInTheLoopMiddleware({ interruptOn: { deploy: true } }),
    );
    const chat = await openChat(context, shape(build), { guardrails: { agent: false } });
    const options = { config: { durability } };
    await chat.say("a", options);
    const { id, interrupts } = await chat.run();
    const answers = { [interrupts[0].id]: { decisions: [{ type: "approve" }] } };
    const { done } = await chat.post({ type: "answer", run: id, answers }, options);
    await runsOnly(chat, "slow");
    await chat.post({ type: "stop" });
    await done;

    const lines = ["user: a", CALLING, "tool: live", expect.stringMatching(/^tool \(cancelled\)/)];
    expect(await chat.lines()).toEqual(lines);
    expect((await chat.process().agent.getState(chat.config)).next).toEqual([]);
    await chat.say("b", options);
    expect(await chat.lines()).toEqual([...lines, "user: b", "agent: Next"]);
    expect(resultsIn(model.requests[1])).toEqual(["live", expect.stringMatching(/cancelled/)]);
    expect(deployed).toHaveLength(1);
  });

  test("when its sibling throws", async () => {
    const thrown = gate();
    const { model, build } = deployer(
      () => thrown.then(() => Promise.reject(new Error("password"))),
      passThrough,
    );
    const chat = await openChat(context, shape(build));
    const turn = chat.say("a");
    await runsOnly(chat, "slow");
    thrown.open();

    expect(await turn).toBe("failed");
    const lines = ["user: a", CALLING, "tool: live", "tool (failure): The call failed, and gave no result."];
    expect(await chat.lines()).toEqual(lines);
    await chat.say("b");
    expect(await chat.lines()).toEqual([...lines, "user: b", "agent: Next"]);
    expect(resultsIn(model.requests[1])).toEqual(["live", "The call failed, and gave no result."]);
  });

  test.each(["killed", "drained"])(
    "when its process is %s, and the other's outcome is unknown",
    async (how) => {
      const { deployed, model, build } = deployer();
      const chat = await openChat(context, shape(build));
      const { saver, agent } = chat.process();
      await saver.handle(agent, chat.threadId, { type: "send", id: "1", text: "a" });
      await runsOnly(chat, "slow");
      await (how === "killed" ? chat.kill() : saver.drain({ timeoutMs: 0 }));

      expect(await chat.run()).toMatchObject({ state: "lost", error: UNKNOWN });
      await chat.say("b");
      expect(await chat.lines()).toEqual([
        "user: a",
        CALLING,
        "tool: live",
        UNKNOWN,
        expect.stringMatching(/^tool \(unknown\)/),
        "user: b",
        "agent: Next",
      ]);
      expect(resultsIn(model.requests[1])).toEqual(["live", expect.stringMatching(/may or may not/)]);
      expect(deployed).toHaveLength(1);
    },
  );
});

test("Retry after a lost run repeats only the tool that was under way, and the chat says so", async () => {
  const tries = [gate(), "ready"];
  const { deployed, build } = deployer(() => tries.shift());
  const chat = await openChat(context, build);
  await chat.post({ type: "send", text: "a" });
  await runsOnly(chat, "slow");
  await chat.kill();

  expect(await retry(chat)).toBe("finished");
  expect(await chat.lines()).toEqual([
    "user: a",
    CALLING,
    "tool: live",
    UNKNOWN,
    "tool: ready",
    "agent: Next",
  ]);
  expect(deployed).toHaveLength(1);
});

test.each([
  ["a ToolNode", (tools) => new ToolNode(tools), "tool: live"],
  [
    "a node of the application's, which might change it",
    (tools) =>
      async ({ messages }) => ({
        messages: await Promise.all(tools.map((tool, at) => tool.invoke(messages.at(-1).tool_calls[at]))),
      }),
    "tool: The call finished, but its result was n…",
  ],
])("Stop keeps a result that %s has yet to write", async (_, nodeOf, line) => {
  const { model, build } = deployer();
  const chat = await openChat(context, (checkpointer) =>
    new StateGraph(new StateSchema({ messages: MessagesValue }))
      .addNode("speak", async ({ messages }) => ({ messages: [await model.invoke(messages)] }))
      .addNode("tools", nodeOf(build.tools))
      .addEdge(START, "speak")
      .addConditionalEdges("speak", toolsCondition, ["tools", END])
      .addEdge("tools", "speak")
      .compile({ checkpointer }),
  );
  const turn = chat.say("a");
  await runsOnly(chat, "slow");
  await chat.post({ type: "stop" });
  await turn;
  await chat.say("b");

  expect((await chat.lines()).slice(1, 4)).toEqual([
    CALLING,
    line,
    expect.stringMatching(/^tool \(cancelled\)/),
  ]);
  expect(resultsIn(model.requests[1])).toEqual(["live", expect.stringMatching(/cancelled/)]);
});

describe.each(["async", "exit"])("a lost run keeps its text as stopped (%s)", (durability) => {
  const NEXT = {
    send: (chat) => chat.say("b"),
    retry,
    run(chat) {
      const { saver, agent } = chat.process();
      return saver.run(chat.threadId, (config) => agent.invoke(say("b"), config));
    },
    invoke: (chat) => chat.process().agent.invoke(say("b"), chat.config),
  };

  test.each(Object.keys(NEXT))("before a %s", async (next) => {
    const model = openAi(inTurn(["Once ", "upon", gate()], ["Next"]));
    const chat = await openChat(context, { model });
    await chat.post({ type: "send", text: "a" }, { config: { durability } });
    await chat.showsDrafts("text: Once upon");
    await chat.kill();
    await NEXT[next](chat);

    expect(await chat.lines()).toEqual([
      "user: a",
      "agent (stopped): Once upon",
      ...(next === "retry" ? [] : ["user: b"]),
      "agent: Next",
    ]);
    expect(await chat.drafts()).toEqual([]);
    if (next === "send" || next === "retry") expect(model.requests[1].messages[0].content).toBe("a");
    const { saver } = chat.process();
    for await (const { checkpoint } of saver.list(chat.config))
      expect(JSON.stringify(checkpoint)).not.toContain("Once upon");
  });
});

test("an edit after a lost run leaves its text with the attempt that it belongs to", async () => {
  const chat = await openChat(context, { model: openAi(inTurn(["Once", gate()], ["Next"])) });
  await chat.post({ type: "send", text: "a" });
  await chat.showsDrafts("text: Once");
  await chat.kill();
  const [{ thread_ts, message_id }] = await chat.entries();
  await chat.act({ type: "edit", text: "b", thread_ts, message_id });

  expect(await chat.lines()).toEqual(["user: b", "agent: Next"]);
  const { forks } = await context.server.request("GET", `/${chat.workflow}/attempts`);
  const { messages } = await context.server.request(
    "GET",
    `/${chat.workflow}/messages?thread_ts=${forks[0].leaves[0]}`,
  );
  expect(messages).toMatchObject([{ content: "a" }, { content: "Once", status: "stopped" }]);
});

test("drain refuses new actions, lets a run finish, and ends the rest at once", async () => {
  const finished = gate();
  const model = openAi(({ messages }) =>
    messages[0].content === "quick" ? ["Soon", finished] : ["Once", gate()],
  );
  const [quick, slow] = [await openChat(context, { model }), await openChat(context, { model })];
  const { saver, agent } = quick.process();
  const post = (chat, text) => saver.handle(agent, chat.threadId, { type: "send", id: text, text });
  const runs = [await post(quick, "quick"), await post(slow, "slow")];
  await slow.showsDrafts("text: Once");
  const drained = saver.drain({ timeoutMs: 1000 });
  finished.open();

  await expect(post(quick, "more")).rejects.toMatchObject({ status: 503 });
  await expect(saver.run("other", () => {})).rejects.toMatchObject({ status: 503 });
  await drained;
  expect([await quick.run(), await slow.run()]).toMatchObject([{ state: "finished" }, { state: "lost" }]);
  expect(await Promise.all(runs.map(({ done }) => done))).toMatchObject([
    { state: "finished" },
    { state: "lost" },
  ]);
  expect(await slow.lines()).toEqual(["user: slow", "agent (stopped): Once"]);
});

test.each([
  ["its size", ({ body }) => JSON.stringify(body).length > 2000, 413],
  ["its words", ({ body }) => JSON.stringify(body).includes("xxxx"), 403],
])(
  "a run whose drafts a proxy refuses for %s takes nothing from the others",
  async (_, isRefused, status) => {
    const warn = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
    onTestFinished(() => warn.mockRestore());
    const more = gate();
    const model = openAi(({ messages }) =>
      messages[0].content === "big" ? ["x".repeat(50_000), gate()] : ["One", more, " two", gate()],
    );
    const [big, small] = [await openChat(context, { model }), await openChat(context, { model })];
    big.proxy.intercept = (request, forward) =>
      request.url.endsWith("/drafts") && isRefused(request) ? new Response("", { status }) : forward();
    const { saver, agent } = big.process();
    const post = (chat, text) => saver.handle(agent, chat.threadId, { type: "send", id: text, text });
    const runs = [await post(big, "big"), await post(small, "small")];
    await expect.poll(() => warn.mock.calls.join()).toContain("a run sends no more drafts");
    more.open();
    await small.showsDrafts("text: One two");

    for (const chat of [big, small]) await chat.post({ type: "stop" });
    expect(await Promise.all(runs.map(({ done }) => done))).toEqual([
      { state: "stopped" },
      { state: "stopped" },
    ]);
    expect((await big.entries())[1].content).toHaveLength(50_000);
  },
);

test("a reply whose first delta has no role is an answer", async () => {
  const spoken = gate();
  const model = openAi(inTurn(Object.assign(["Hel", "lo", spoken], { hasNoRole: true })));
  const chat = await openChat(context, (saver) =>
    lineGraph(saver, { nodes: { speak: async () => ({ messages: [await model.invoke("a")] }) } }),
  );
  const turn = chat.say("a");
  await chat.showsDrafts("text: Hello");
  spoken.open();

  expect(await turn).toBe("finished");
  expect(await chat.say("b")).toBe("finished");
  expect((await chat.lines()).slice(0, 3)).toEqual(["user: a", "agent: Hello", "user: b"]);
});

test("no message, however odd, fails its write", async () => {
  const spoilt = (fields) => Object.assign(new AIMessage("odd"), fields);
  const circle = {};
  circle.self = circle;
  const odd = [
    spoilt({ content: undefined }),
    spoilt({ content: 7, tool_calls: "no" }),
    spoilt({ content: [null, 7, { type: 7 }], tool_calls: [null, { args: 1 }] }),
    spoilt({ additional_kwargs: null, response_metadata: null }),
    spoilt({ additional_kwargs: { circle, big: 1n } }),
    spoilt({ id: "\ud800 \0", content: "\ud800" }),
  ];
  for (const message of odd) {
    const chat = await openChat(context, (saver) =>
      lineGraph(saver, { nodes: { speak: () => ({ messages: [message] }) } }),
    );
    expect([await chat.say("a"), ...chat.errors]).toEqual(["finished"]);
    expect((await chat.entries()).map(({ message_type }) => message_type)).toEqual(["user", "agent"]);
  }
});

test("records that a tool returns are shown as they are", async () => {
  const records = [
    { type: "file", name: "notes.txt" },
    { type: "directory", name: "drafts" },
  ];
  const chat = await openChat(context, {
    model: openAi(inTurn(call("ls"))),
    tools: [toolOf("ls", () => records)],
  });
  await chat.say("a");
  expect(JSON.parse((await chat.entries())[2].tool_info.tool_response)).toEqual(records);
});

test.each([
  [openAi, "length"],
  [anthropic, "max_tokens"],
])("an answer that the provider cut off is marked (%#)", async (modelOf, finish) => {
  const chat = await openChat(context, { model: modelOf(inTurn(["Once", { finish }], ["Whole"])) });
  for (const text of ["a", "b"]) await chat.say(text);
  expect(await chat.lines()).toEqual(["user: a", "agent (truncated): Once", "user: b", "agent: Whole"]);
});

describe("what the framework writes is not an answer", () => {
  const failing = () => {
    let failures = 2;
    const model = openAi(() => {
      if (failures-- > 0) throw new Error("Rate limit of org-12345");
      return ["At last"];
    });
    return { model, middleware: [modelRetryMiddleware({ maxRetries: 1, initialDelayMs: 1 })] };
  };

  test.each(["async", "exit"])("a retry middleware that gives up has failed (%s)", async (durability) => {
    const build = failing();
    const chat = await openChat(context, build);
    expect(await chat.say("a", { config: { durability } })).toBe("failed");
    expect([await chat.run(), chat.errors.length]).toMatchObject([{ state: "failed", error: null }, 1]);
    expect(await chat.lines()).toEqual(["user: a"]);
    expect(await retry(chat)).toBe("finished");
    expect(await chat.lines()).toEqual(["user: a", "agent: At last"]);
    expect(build.model.requests.at(-1).messages).toHaveLength(1);
  });

  test("outside a run, readers do not get its error either", async () => {
    const chat = await openChat(context, failing());
    await chat.process().agent.invoke(say("a"), chat.config);
    expect(await chat.lines()).toEqual(["user: a", "notice (failure): The model could not answer."]);
  });

  test("a limit is a notice", async () => {
    const middleware = [modelCallLimitMiddleware({ threadLimit: 1, exitBehavior: "end" })];
    const chat = await openChat(context, { model: openAi(() => ["One"]), middleware });
    for (const text of ["a", "b"]) await chat.say(text);
    expect((await chat.lines())[3]).toMatch(/^notice: Model call limits exceeded/);
  });
});

test.each(CHANNELS)("with %s, a message that is removed and added back shows once", async (_, messages) => {
  const chat = await openChat(context, (saver) => lineGraph(saver, { state: { messages } }));
  await chat.say("a");
  const { agent } = chat.process();
  const [asked, answer] = (await agent.getState(chat.config)).values.messages;
  await agent.updateState(chat.config, {
    messages: [asked, answer].map(({ id }) => new RemoveMessage({ id })),
  });
  await chat
    .process()
    .agent.updateState(chat.config, { messages: [new HumanMessage({ id: asked.id, content: "b" }), answer] });
  expect(await chat.lines()).toEqual(["user: b", "agent: re a"]);
});

test.each([
  [{ type: "approve" }, { type: "accept", args: null }],
  [
    { type: "edit", args: { to: "b" } },
    { type: "edit", args: { action: "deploy", args: { to: "b" } } },
  ],
  [{ type: "reject" }, { type: "ignore", args: null }],
  [
    { type: "reject", message: "Later" },
    { type: "response", args: "Later" },
  ],
])("a HumanInterrupt is an approval, and %j answers it", async (decision, response) => {
  const config = { allow_accept: true, allow_edit: true, allow_ignore: true, allow_respond: true };
  const responses = [];
  const ask = () =>
    responses.push(interrupt([{ action_request: { action: "deploy", args: { to: "a" } }, config }])) && {};
  const chat = await openChat(context, (saver) => lineGraph(saver, { nodes: { ask } }));
  await chat.say("a");

  expect((await chat.run()).interrupts[0].value.actionRequests).toEqual([
    { name: "deploy", args: { to: "a" } },
  ]);
  await chat.decide(decision);
  expect(responses).toEqual([[response]]);
});

test("a file's type comes from its bytes, and a refusal names its cause", async () => {
  const model = openAi(() => ["Seen"]);
  const chat = await openChat(context, { model });
  const send = (name, mime_type, bytes) =>
    chat.act({ type: "send", attachments: [{ name, mime_type, data: btoa(bytes) }] });
  await send("receipt.jpg", "image/jpeg", "\x89PNG\r\n\x1a\n picture");

  expect(JSON.stringify(model.requests[0])).toContain("data:image/png;");
  expect((await context.server.request("GET", `/${chat.workflow}`)).title).toBe("receipt.jpg");
  await expect(send("a.csv", "text/csv", "caf\xe9;1\r\n")).rejects.toMatchObject({
    status: 415,
    message: expect.stringMatching(/^a.csv .*UTF-8.*Windows-1252/),
  });
  await expect(send("b.png", "image/png", "\0\0\0\x18ftypheic")).rejects.toMatchObject({
    status: 415,
    message: expect.stringContaining("b.png"),
  });
});

test("readers get only the channels that readerChannels names", async () => {
  const statusFor = async (readerChannels) => {
    const [saver, thread] = [context.saver({ readerChannels }), newThread()];
    const graph = new StateGraph(Annotation.Root({ status: Annotation() }))
      .addNode("a", () => ({ status: "secret" }))
      .addEdge(START, "a");
    await graph.compile({ checkpointer: saver }).invoke({ status: "" }, thread);
    const { workflow, token } = await saver.readerAccess(thread.configurable.thread_id);
    const reply = await fetch(`${context.server.url}/api/v4/ai/duo_workflows/workflows/${workflow}`, {
      headers: { authorization: `Bearer ${token}` },
    });
    return (await reply.json()).status;
  };
  expect([await statusFor(undefined), await statusFor(["status"])]).toEqual([null, "secret"]);
});

test("importFrom, run again, leaves a deleted thread deleted", async () => {
  const [source, saver, thread] = [new MemorySaver(), context.saver(), newThread()];
  await lineGraph(source).invoke(say("a"), thread);
  await saver.importFrom(source);
  await saver.deleteThread(thread.configurable.thread_id);

  expect(await saver.importFrom(source)).toMatchObject({ threads: 1, checkpoints: 0 });
  expect(await saver.getTuple(thread)).toBeUndefined();
});

test("by default a failure's text is not logged", async () => {
  const log = vi.spyOn(console, "error").mockImplementation(() => {});
  onTestFinished(() => log.mockRestore());
  const fail = () => Promise.reject(new RangeError("my password\n    at home"));
  const chat = await openChat(context, (saver) => lineGraph(saver, { nodes: { fail } }));
  await chat.say("a", { onError: undefined });

  await expect.poll(() => log.mock.calls.join()).toMatch(/RangeError.*\n {4}at .*outcomes\.test/);
  expect(log.mock.calls.join()).not.toMatch(/password|home/);
});
