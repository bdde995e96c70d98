// What readers must not get, and what they must not miss.
import { randomUUID } from "node:crypto";
import { AIMessage, HumanMessage, RemoveMessage, ToolMessage } from "@langchain/core/messages";
import { Command, interrupt } from "@langchain/langgraph";
import {
  createAgent,
  createMiddleware,
  humanInTheLoopMiddleware,
  modelCallLimitMiddleware,
  modelRetryMiddleware,
  piiMiddleware,
  summarizationMiddleware,
} from "langchain";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { call, gate, inTurn, openAi } from "./models.mjs";
import { CHANNELS, lineGraph, say, useServer } from "./support.mjs";
import { draftsHadTheirChance, openChat, toolOf } from "./turns.mjs";

const context = useServer();
const ADDRESS = "ann@example.org";
const pii = (options) =>
  piiMiddleware("email", { strategy: "redact", applyToOutput: true, applyToToolResults: true, ...options });
const approval = () => humanInTheLoopMiddleware({ interruptOn: { find: true } });
const tools = [toolOf("find", () => `It is ${ADDRESS}`)];
const censor = ({ messages }) => ({
  messages: [new AIMessage({ id: messages.at(-1).id, content: "Censored" })],
});

const speaking = (model) => async () => ({ messages: [await model.invoke("a")] });

const DRIVERS = {
  handle: (chat, text, config) => chat.say(text, { config }),
  run(chat, text, more) {
    const { saver, agent } = chat.process();
    return saver.run(chat.threadId, (config) => agent.invoke(say(text), { ...config, ...more }), { agent });
  },
  "run, without the agent"(chat, text, more) {
    const { saver, agent } = chat.process();
    return saver.run(chat.threadId, (config) => agent.invoke(say(text), { ...config, ...more }));
  },
  invoke: (chat, text, more) => chat.process().agent.invoke(say(text), { ...chat.config, ...more }),
};

/** Takes a turn that waits at `spoken` for as long as a draft would need. */
async function slowTurn(driver, chat, model, spoken) {
  const turn = DRIVERS[driver](chat, "a");
  await expect.poll(() => model.requests.length).toBeGreaterThan(0);
  if (driver !== "invoke") await draftsHadTheirChance(chat);
  spoken.open();
  await turn;
}

describe.each(Object.keys(DRIVERS))("under %s", (driver) => {
  test("what piiMiddleware takes from answers and results is never sent for readers", async () => {
    const spoken = gate();
    const model = openAi(inTurn([`Is it ${ADDRESS}?`, spoken, ...call("find")], [`Write to ${ADDRESS}`]));
    const chat = await openChat(context, {
      model,
      tools,
      middleware: [modelCallLimitMiddleware({ runLimit: 9 }), pii()],
    });
    await slowTurn(driver, chat, model, spoken);

    expect(await chat.lines()).toEqual([
      "user: a",
      "agent: Is it [REDACTED_EMAIL]?",
      "tool: It is [REDACTED_EMAIL]",
      "agent: Write to [REDACTED_EMAIL]",
    ]);
    expect(await chat.shared()).not.toContain(ADDRESS);
  });

  test.each([
    [
      "afterModel",
      (model) => ({ model, tools, middleware: [createMiddleware({ name: "Guard", afterModel: censor })] }),
    ],
    [
      "afterAgent",
      (model) => ({ model, tools, middleware: [createMiddleware({ name: "Guard", afterAgent: censor })] }),
    ],
    ...["afterModel", "afterAgent"].map((hook) => [
      `${hook}, behind hooks that rewrite nothing`,
      (model) => ({
        model,
        tools,
        middleware: [
          createMiddleware({ name: "Guard", [hook]: censor }),
          modelCallLimitMiddleware({ runLimit: 9 }),
          approval(),
        ],
      }),
    ]),
    [
      "a node that is named as one",
      (model) => (saver) => lineGraph(saver, { nodes: { speak: speaking(model), censor } }),
    ],
    [
      "a declared node, some steps later",
      (model) => (saver) =>
        lineGraph(saver, { nodes: { speak: speaking(model), log: () => ({}), review: censor } }),
      { guardrails: { review: true } },
    ],
  ])("a guardrail in %s sees an answer first", async (_, buildWith, options) => {
    const spoken = gate();
    const model = openAi(inTurn([ADDRESS, spoken]));
    const chat = await openChat(context, buildWith(model), options);
    await slowTurn(driver, chat, model, spoken);

    expect(await chat.lines()).toEqual(["user: a", "agent: Censored"]);
    expect(await chat.shared()).not.toContain(ADDRESS);
  });

  const rewriting = (name) =>
    createMiddleware({
      name,
      afterModel: ({ messages }) => {
        const { id, text, tool_calls } = messages.at(-1);
        return {
          messages: [new AIMessage({ id, tool_calls, content: text.replace(ADDRESS, "[REDACTED_EMAIL]") })],
        };
      },
    });

  test.each([
    ["piiMiddleware", pii],
    ["a hook of any name", () => rewriting("Mine")],
  ])("%s behind an approval sees the answer first, also in a thread's first turn", async (_, guard) => {
    const model = openAi(inTurn([`Ask ${ADDRESS}`, ...call("find")], ["Done"]));
    const chat = await openChat(context, {
      model,
      tools: [toolOf("find", () => "ok")],
      middleware: [guard(), approval()],
    });
    await DRIVERS[driver](chat, "a");
    expect(await chat.lines()).toEqual(["user: a"]);
    await chat
      .process()
      .agent.invoke(new Command({ resume: { decisions: [{ type: "approve" }] } }), chat.config);

    expect((await chat.lines())[1]).toBe("agent: Ask [REDACTED_EMAIL]");
    expect(await chat.shared()).not.toContain(ADDRESS);
  });

  test("an answer that was blocked stays out, also in later turns", async () => {
    const model = openAi(inTurn([ADDRESS], ["Fine"], ["Still fine"]));
    const chat = await openChat(context, { model, middleware: [pii({ strategy: "block" })] });
    await DRIVERS[driver](chat, "a").catch(() => {});
    for (const text of ["b", "c"]) await DRIVERS[driver](chat, text);

    expect(await chat.lines()).toEqual([
      "user: a",
      expect.stringMatching(/^notice/),
      "user: b",
      "agent: Fine",
      "user: c",
      "agent: Still fine",
    ]);
    expect(await chat.shared()).not.toContain(ADDRESS);
  });

  // Without a run, one checkpoint for a whole turn cannot tell which step wrote a message.
  test.each(driver === "invoke" ? ["async"] : ["async", "exit"])(
    "what middleware tells the model in the user's role is left out (%s)",
    async (durability) => {
      const remind = createMiddleware({
        name: "Remind",
        beforeModel: () => ({ messages: [new HumanMessage("Be brief")] }),
      });
      const chat = await openChat(context, { model: openAi(() => ["Yes"]), middleware: [remind] });
      for (const text of ["a", "b"]) await DRIVERS[driver](chat, text, { durability });
      expect(await chat.lines()).toEqual(["user: a", "agent: Yes", "user: b", "agent: Yes"]);
    },
  );

  test.each(driver === "invoke" ? ["async"] : ["async", "exit"])(
    "what a tool shows the model in the user's role is left out, unless it has asked the user (%s)",
    async (durability) => {
      const adding = (name, words) =>
        toolOf(name, (_, { toolCall }) => {
          const result = new ToolMessage({ tool_call_id: toolCall.id, content: "ok" });
          return new Command({ update: { messages: [result, new HumanMessage(words())] } });
        });
      const chat = await openChat(context, {
        model: openAi(inTurn(call("look"), call("ask"), ["Done"])),
        tools: [adding("look", () => "The screenshot"), adding("ask", () => interrupt("Which?"))],
      });
      await DRIVERS[driver](chat, "a", { durability });
      const { saver, agent } = chat.process();
      await saver.run(chat.threadId, (config) =>
        agent.invoke(new Command({ resume: "That one" }), { ...config, durability }),
      );

      expect((await chat.lines()).filter((line) => line.startsWith("user"))).toEqual([
        "user: a",
        "user: That one",
      ]);
    },
  );

  test.each([
    ["at the top", false, "async"],
    ["in a subgraph", true, "async"],
    ["with durability exit", false, "exit"],
    ["in a subgraph with durability exit", true, "exit"],
  ])("summarization %s loses no message unmarked", async (_, isSubgraph, durability) => {
    const warn = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
    onTestFinished(() => warn.mockRestore());
    const steps = [1, 2, 3, 4].map((step) => [`step ${step}`, ...call("t")]);
    const summarizing = summarizationMiddleware({
      model: openAi(() => [`summary ${randomUUID()}`]),
      trigger: { messages: 5 },
      keep: { messages: 2 },
    });
    const build = {
      model: openAi(inTurn(...steps, ["Done"], ...steps, ["Done"])),
      tools: [toolOf("t", () => "ok")],
      middleware: [summarizing],
    };
    const chat = await openChat(
      context,
      isSubgraph ? (saver) => lineGraph(saver, { nodes: { agent: createAgent(build).graph } }) : build,
    );
    for (const text of ["a", "b"]) await DRIVERS[driver](chat, text, { durability, recursionLimit: 50 });

    const turn = (text) => [
      `user: ${text}`,
      ...steps.flatMap(([said]) => [`agent: ${said}`, "tool: ok"]),
      "agent: Done",
    ];
    const seesAll = driver !== "invoke" || (!isSubgraph && durability === "async");
    if (seesAll) expect(await chat.lines()).toEqual([...turn("a"), ...turn("b")]);
    else
      expect((await chat.lines()).filter((line) => line.startsWith("notice: Some messages"))).toHaveLength(2);
    const warnings = warn.mock.calls
      .map(([message]) => message)
      .filter((message) => !message.includes("the agent, as in"));
    expect(warnings).toEqual(
      Array(seesAll ? 0 : 2).fill(expect.stringMatching(/summarized before they were saved/)),
    );
  });
});

test.each(["handle", "run"])(
  "an agent whose middleware rewrites nothing streams under %s",
  async (driver) => {
    const spoken = gate();
    const model = openAi(inTurn(["Hello", spoken]));
    const middleware = [
      approval(),
      modelCallLimitMiddleware({ runLimit: 9 }),
      createMiddleware({ name: "Mine", beforeModel() {} }),
      modelRetryMiddleware(),
      piiMiddleware("email"),
    ];
    const chat = await openChat(context, { model, tools, middleware });
    const turn = DRIVERS[driver](chat, "a");
    await chat.showsDrafts("text: Hello");
    spoken.open();
    await turn;
    expect((await chat.entries()).slice(-2)).toMatchObject([
      {},
      { content: "Hello", chatfold: { draft: chat.firstDraft() } },
    ]);
  },
);

test.each([
  ["after", () => [pii(), approval()], []],
  ["before", () => [approval(), pii()], ["agent: Ask [REDACTED_EMAIL]"]],
])("a guardrail that runs %s an approval sees the answer first", async (_, middlewareOf, whileWaiting) => {
  const model = openAi(inTurn([`Ask ${ADDRESS}`, ...call("find")], ["Done"]));
  const chat = await openChat(context, { model, tools, middleware: middlewareOf() });
  await chat.say("a");
  expect(await chat.lines()).toEqual(["user: a", ...whileWaiting]);
  await chat.decide({ type: "approve" });

  expect(await chat.lines()).toEqual([
    "user: a",
    "agent: Ask [REDACTED_EMAIL]",
    "tool: It is [REDACTED_EMAIL]",
    "agent: Done",
  ]);
  expect(await chat.shared()).not.toContain(ADDRESS);
});

test.each([
  ["run", "a guardrail", [createMiddleware({ name: "Guard", afterModel: censor })], []],
  ["run, without the agent", "a guardrail", [createMiddleware({ name: "Guard", afterModel: censor })], []],
  ["run", "nothing", [], [`agent: Ask ${ADDRESS}`]],
  ["handle", "a filter of the input", [piiMiddleware("email")], [`agent: Ask ${ADDRESS}`]],
])("%s finds %s behind an approval", async (driver, _, behind, whileWaiting) => {
  const model = openAi(inTurn([`Ask ${ADDRESS}`, ...call("find")], ["Done"]));
  const chat = await openChat(context, { model, tools, middleware: [...behind, approval()] });
  await DRIVERS[driver](chat, "a");
  expect(await chat.lines()).toEqual(["user: a", ...whileWaiting]);
  await chat.decide({ type: "approve" });

  const rest = whileWaiting.length > 0 ? [`tool: It is ${ADDRESS}`, "agent: Done"] : ["agent: Censored"];
  expect(await chat.lines()).toEqual(["user: a", ...whileWaiting, ...rest]);
  expect((await chat.shared()).includes(ADDRESS)).toBe(whileWaiting.length > 0);
});

test("a context that switches piiMiddleware on for answers stops their drafts", async () => {
  const spoken = gate();
  const model = openAi(inTurn([ADDRESS, spoken]));
  const chat = await openChat(context, { model, middleware: [piiMiddleware("email")] });
  const turn = chat.say("a", { config: { context: { applyToOutput: true } } });
  await expect.poll(() => model.requests.length).toBe(1);
  await draftsHadTheirChance(chat);
  spoken.open();
  await turn;

  expect(await chat.lines()).toEqual(["user: a", "agent: [REDACTED_EMAIL]"]);
  expect(await chat.shared()).not.toContain(ADDRESS);
});

test.each([undefined, false])("a wrapModelCall that is declared %s to rewrite", async (rewrites) => {
  const spoken = gate();
  const model = openAi(inTurn([ADDRESS, spoken]));
  const wrapModelCall = async (request, handler) =>
    censor({ messages: [await handler(request)] }).messages[0];
  const chat = await openChat(
    context,
    { model, middleware: [createMiddleware({ name: "Mine", wrapModelCall })] },
    { guardrails: rewrites === undefined ? {} : { "Mine.wrap_model_call": rewrites } },
  );
  await slowTurn("handle", chat, model, spoken);

  expect(await chat.lines()).toEqual(["user: a", "agent: Censored"]);
  expect((await chat.shared()).includes(ADDRESS)).toBe(rewrites === false);
});

const logging = (name) =>
  createMiddleware({ name, afterModel() {}, wrapModelCall: (request, handler) => handler(request) });
const LINE =
  'guardrails: { "A.after_model": false, "A.wrap_model_call": false, "B.after_model": false, "B.wrap_model_call": false }';

test.each([
  ["run", [logging("A"), logging("B")], LINE],
  ["run, without the agent", [approval()], "give saver.run the agent"],
  ["run", [pii(), logging("A")], undefined],
])(
  "the application is told once if answers do not stream for want of its word (%#)",
  async (driver, middleware, advice) => {
    const warn = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
    onTestFinished(() => warn.mockRestore());
    await DRIVERS[driver](await openChat(context, { model: openAi(() => ["Hello"]), middleware }), "a");

    expect(warn.mock.calls).toEqual(advice ? [[expect.stringContaining(advice), "ChatfoldWarning"]] : []);
  },
);

test("Stop does not go round a guardrail", async () => {
  const model = openAi(inTurn([...call("find"), ...call("slow")]));
  const chat = await openChat(context, {
    model,
    tools: [...tools, toolOf("slow", gate)],
    middleware: [pii()],
  });
  const { done } = await chat.post({ type: "send", text: "a" });
  await chat.showsDrafts("running: slow");
  await chat.post({ type: "stop" });
  await done;

  expect((await chat.lines()).slice(2)).toEqual([
    expect.stringMatching(/^notice/),
    expect.stringMatching(/^tool \(cancelled\)/),
  ]);
  expect(await chat.shared()).not.toContain(ADDRESS);
});

describe.each(CHANNELS)("with %s", (_, messages) => {
  test.each([
    ["rewrites", censor, ["agent: Censored"]],
    ["removes", ({ messages }) => ({ messages: [new RemoveMessage({ id: messages.at(-1).id })] }), []],
    ["passes", () => ({}), ["agent: Raw"]],
  ])("a message is held across processes until a guardrail %s it", async (_, check, expected) => {
    const nodes = {
      speak: () => ({ messages: [new AIMessage("Raw")] }),
      guard: (state) => interrupt("Wait") && check(state),
    };
    const chat = await openChat(context, (saver) => lineGraph(saver, { state: { messages }, nodes }), {
      guardrails: { guard: true },
    });
    await chat.say("a");
    expect(await chat.lines()).toEqual(["user: a"]);
    await chat.answer("go");
    expect(await chat.lines()).toEqual(["user: a", ...expected]);
  });
});

describe.each(CHANNELS)("with %s", (_, messages) => {
  test("an agent's answer that its node passes on in the user's role stays the agent's", async () => {
    const model = openAi(() => ["Found"]);
    const researcher = async () => ({
      messages: [new HumanMessage({ name: "researcher", content: (await model.invoke("a")).text })],
    });
    const chat = await openChat(context, (saver) =>
      lineGraph(saver, { state: { messages }, nodes: { researcher } }),
    );
    await chat.say("a");
    await chat
      .process()
      .agent.invoke({ messages: [new HumanMessage({ name: "ann", content: "b" })] }, chat.config);

    const answer = { message_type: "agent", role: "researcher", content: "Found" };
    const drafted = { ...answer, chatfold: { draft: expect.any(String) } };
    const asked = { message_type: "user" };
    expect(await chat.entries()).toMatchObject([asked, drafted, asked, answer]);
  });
});

test("mapEntry changes and hides entries, and no draft or part goes round it", async () => {
  const spoken = gate();
  const model = openAi(inTurn([{ reasoning: ADDRESS }, `Ask ${ADDRESS}`, spoken, ...call("find")], ["Done"]));
  const mapEntry = (entry) =>
    entry.message_type === "tool" ? null : { ...entry, content: entry.content.replace(ADDRESS, "…") };
  const chat = await openChat(context, { model, tools }, { mapEntry, reasoning: true });
  await slowTurn("handle", chat, model, spoken);

  expect(await chat.lines()).toEqual(["user: a", "agent: Ask …", "agent: Done"]);
  expect(await chat.shared()).not.toContain(ADDRESS);
});

test("with chat: false only the state is kept, and no message leaves but through the serializer", async () => {
  const model = openAi(inTurn(["Private answer", ...call("slow", { what: "Private" })], ["Private too"]));
  const chat = await openChat(context, { model, tools: [toolOf("slow", gate)] }, { chat: false });
  const attachments = [{ name: "a.jpg", mime_type: "image/jpeg", data: btoa("GIF89a Private") }];
  const { done } = await chat.post({ type: "send", text: "Private question", attachments });
  await expect.poll(async () => (await chat.process().agent.getState(chat.config)).next).toEqual(["tools"]);
  await chat.post({ type: "stop" });
  await done;
  await chat.say("Private again");

  expect(await chat.shared()).toBe("[[]]");
  expect(model.requests[1].messages.map(({ role }) => role)).toEqual(["user", "assistant", "tool", "user"]);
  expect(JSON.stringify(model.requests[1].messages[0])).toMatch(/Private question.*data:image\/gif/);
  const beside = chat.proxy.bodies().map(({ channel_blobs, checkpoint, checkpoint_writes, ...rest }) => rest);
  expect(JSON.stringify(beside)).not.toMatch(new RegExp(`Private|${attachments[0].data}`));
});

test("a guardrail's edit of the user's message shows, and a regenerated answer after it has arrows", async () => {
  const chat = await openChat(context, { model: openAi(inTurn(["One"], ["Two"])), middleware: [pii()] });
  await chat.say(`I am ${ADDRESS}`);
  const [, { thread_ts, message_id }] = await chat.entries();
  await chat.act({ type: "retry", thread_ts, message_id });

  expect(await chat.lines()).toEqual(["user: I am [REDACTED_EMAIL]", "agent: Two"]);
  const { forks } = await context.server.request("GET", `/${chat.workflow}/attempts`);
  expect(forks).toMatchObject([{ thread_ts: (await chat.entries())[1].thread_ts, index: 1 }]);
});

test("a subgraph that summarizes and waits for an approval loses no message", async () => {
  const steps = ["t", "t", "find", "t"].map((name, index) => [`step ${index}`, ...call(name)]);
  const summarizing = summarizationMiddleware({
    model: openAi(() => [randomUUID()]),
    trigger: { messages: 5 },
    keep: { messages: 2 },
  });
  const agent = createAgent({
    model: openAi(inTurn(...steps, ["Done"])),
    tools: ["t", "find"].map((name) => toolOf(name, () => "ok")),
    middleware: [summarizing, approval()],
  });
  const work = (state) => agent.invoke(state, { recursionLimit: 50 });
  const chat = await openChat(context, (saver) => lineGraph(saver, { nodes: { work } }), {
    guardrails: { work: false },
  });
  const all = ["user: a", ...steps.flatMap(([said]) => [`agent: ${said}`, "tool: ok"]), "agent: Done"];

  await chat.say("a");
  expect(await chat.lines()).toEqual(all.slice(0, 6));
  await chat.decide({ type: "approve" });
  expect(await chat.lines()).toEqual(all);
});
