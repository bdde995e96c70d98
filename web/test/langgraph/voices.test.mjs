// Which answers stream, by the edges of their graph.
import { readdirSync, readFileSync } from "node:fs";
import { AIMessage } from "@langchain/core/messages";
import { Command, END, MessagesValue, START, StateGraph, StateSchema } from "@langchain/langgraph";
import { createReactAgent, ToolNode, toolsCondition } from "@langchain/langgraph/prebuilt";
import { createDeepAgent, createSummarizationMiddleware, StateBackend } from "deepagents";
import { createAgent } from "langchain";
import { expect, onTestFinished, test, vi } from "vitest";
import { call, gate, inTurn, openAi } from "./models.mjs";
import { texts, useServer } from "./support.mjs";
import { draftsHadTheirChance, openChat, toolOf } from "./turns.mjs";

const context = useServer();
const speaking =
  (model, prompt) =>
  async ({ messages }) => ({ messages: [await model.invoke(prompt ?? messages)] });
const rewrite = ({ messages }) => ({
  messages: [new AIMessage({ id: messages.at(-1).id, content: "Checked" })],
});
const graph = () => new StateGraph(new StateSchema({ messages: MessagesValue }));
const started = (model) => graph().addNode("speak", speaking(model)).addEdge(START, "speak");
const loop = (name, node, map) => (model) =>
  started(model)
    .addNode(name, node)
    .addConditionalEdges("speak", (state) => (toolsCondition(state) === END ? END : name), map && [name, END])
    .addEdge(name, "speak");

function watchWarnings() {
  const spy = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
  onTestFinished(() => spy.mockRestore());
  return () => spy.mock.calls.map(([message]) => message);
}

test.each([
  ["a tools node with a guard's word inside its name", loop("vanguard_lookup", () => ({}), true), true],
  ["the same behind an edge without a map", loop("guardianNews", () => ({})), true],
  [
    "a ToolNode that may end the turn",
    (model) =>
      started(model)
        .addNode("act", new ToolNode([]))
        .addConditionalEdges("speak", () => END),
    true,
  ],
  [
    "another agent, if it is an agent's",
    (model) =>
      graph()
        .addNode("speak", createAgent({ model }).graph)
        .addNode("next", createAgent({ model: openAi(() => ["More"]) }).graph)
        .addEdge(START, "speak")
        .addEdge("speak", "next"),
    true,
  ],
  ["a node that leads back, and is named a guard", loop("checkPII", () => ({}), true), false],
  [
    "a node of any name on the way to the end",
    (model) => started(model).addNode("safety_check", rewrite).addEdge("speak", "safety_check"),
    false,
  ],
  [
    "the same behind an edge without a map",
    (model) =>
      started(model)
        .addNode("check", rewrite)
        .addConditionalEdges("speak", () => "check"),
    false,
  ],
  [
    "the same behind a Command",
    (model) =>
      graph()
        .addNode(
          "speak",
          async (state) => new Command({ update: await speaking(model)(state), goto: "check" }),
          { ends: ["check"] },
        )
        .addNode("check", rewrite)
        .addEdge(START, "speak"),
    false,
  ],
  [
    "a node after the graph that it speaks in",
    (model) =>
      graph()
        .addNode("inner", createAgent({ model }).graph)
        .addNode("check", rewrite)
        .addEdge(START, "inner")
        .addEdge("inner", "check"),
    false,
  ],
  [
    "a node that waits for it and another",
    (model) =>
      started(model)
        .addNode("a", () => ({}))
        .addNode("b", () => ({}))
        .addNode("check", rewrite)
        .addEdge(START, "a")
        .addEdge("a", "b")
        .addEdge(["speak", "b"], "check"),
    false,
  ],
])("an answer before %s (%#)", async (_, build, streams) => {
  watchWarnings();
  const spoken = gate();
  const model = openAi(inTurn(["Raw", spoken]));
  const chat = await openChat(context, (checkpointer) => build(model).compile({ checkpointer }));
  const turn = chat.say("a");
  await expect.poll(() => model.requests.length).toBe(1);
  await draftsHadTheirChance(chat);
  expect((await chat.drafts()).includes("text: Raw")).toBe(streams);
  spoken.open();

  expect(await turn).toBe("finished");
  const [, answer] = await chat.lines();
  expect((await chat.shared()).includes("Raw")).toBe(answer === "agent: Raw");
  expect(texts((await chat.process().agent.getState(chat.config)).values)[1]).toBe(
    answer.slice("agent: ".length),
  );
});

test.each([
  ["a node", speaking],
  ["an agent", (model) => createAgent({ model }).graph],
])("a router's label never shows, and the answer of %s after it streams", async (_, nodeOf) => {
  const warnings = watchWarnings();
  const [routed, spoken] = [gate(), gate()];
  const [router, model] = [openAi(() => ["billing", routed]), openAi(() => ["Hello", spoken])];
  const chat = await openChat(context, (checkpointer) =>
    graph()
      .addNode("route", async () => (await router.invoke("a")) && {})
      .addNode("speak", nodeOf(model))
      .addEdge(START, "route")
      .addConditionalEdges("route", () => "speak")
      .compile({ checkpointer }),
  );
  const turn = chat.say("a");
  await draftsHadTheirChance(chat);
  routed.open();
  await expect.poll(chat.drafts).toContain("text: Hello");
  spoken.open();
  await turn;

  expect(await chat.shared()).not.toContain("billing");
  // To declare the next node harmless would let the label stream.
  expect(warnings()).toEqual([]);
});

test("Stop before a guardrail of any name has run keeps the answer out", async () => {
  watchWarnings();
  const checking = gate();
  const check = () => checking.open() ?? gate();
  const chat = await openChat(context, (checkpointer) =>
    started(openAi(() => ["Raw"]))
      .addNode("check", check)
      .addEdge("speak", "check")
      .compile({ checkpointer }),
  );
  const turn = chat.say("a");
  await checking;
  await chat.post({ type: "stop" });
  await turn;
  expect(await chat.lines()).toEqual(["user: a", expect.stringMatching(/^notice: .*never checked/)]);
});

test.each([
  [
    "a title that is done",
    ["Title"],
    (model, aside) =>
      started(model)
        .addNode("generate_title", async () => (await aside.invoke("a")) && {})
        .addEdge(START, "generate_title"),
  ],
  [
    "a title that is not",
    ["Title", gate()],
    (model, aside) =>
      started(model)
        .addNode("generate_title", async () => (await aside.invoke("a")) && {})
        .addEdge(START, "generate_title"),
  ],
  [
    "a digest",
    ["Digest"],
    (model, aside) =>
      graph()
        .addNode("speak", async (state) => (await aside.invoke("a")) && speaking(model)(state))
        .addEdge(START, "speak"),
  ],
])("Stop keeps the answer, and not %s", async (_, steps, build) => {
  const [model, aside] = [openAi(() => ["Once", gate()]), openAi(() => steps)];
  const chat = await openChat(context, (checkpointer) => build(model, aside).compile({ checkpointer }));
  const turn = chat.say("a");
  await expect.poll(chat.drafts).toContain("text: Once");
  if (steps.length === 1 && steps[0] === "Title") await chat.showsDrafts("text: Once");
  await chat.post({ type: "stop" });
  await turn;

  expect(await chat.lines()).toEqual(["user: a", "agent (stopped): Once"]);
  expect(texts((await chat.process().agent.getState(chat.config)).values)).toEqual(["a", "Once"]);
});

test("LangGraph's prebuilt agent streams", async () => {
  const model = openAi(() => ["Hello", gate()]);
  const chat = await openChat(context, (checkpointer) =>
    createReactAgent({ llm: model, tools: [toolOf("t", () => "ok")], checkpointer }),
  );
  const turn = chat.say("a");
  await chat.showsDrafts("text: Hello");
  await chat.post({ type: "stop" });
  expect(await turn).toBe("stopped");
});

test("a deep agent streams as it comes, with skills, memory and a summary, and Stop keeps its answer", async () => {
  const warnings = watchWarnings();
  const summarized = gate();
  const replies = inTurn(["Looking", ...call("ls", { path: "/" })], ["One"], ["Tw", gate()]);
  const isSummary = ({ tools }) => !tools;
  const model = openAi((request) => (isSummary(request) ? ["Private summary", summarized] : replies()));
  const summary = createSummarizationMiddleware({
    backend: new StateBackend(),
    trigger: { type: "messages", value: 5 },
    keep: { type: "messages", value: 1 },
  });
  const chat = await openChat(context, (checkpointer) =>
    createDeepAgent({
      model,
      checkpointer,
      skills: ["/skills/"],
      memory: ["/AGENTS.md"],
      middleware: [summary],
    }),
  );
  expect([await chat.say("a"), ...chat.errors]).toEqual(["finished"]);
  const turn = chat.say("b");
  await expect.poll(() => model.requests.some(isSummary)).toBe(true);
  await draftsHadTheirChance(chat);
  summarized.open();
  await chat.showsDrafts("text: Tw");
  await chat.post({ type: "stop" });
  await turn;

  expect(await chat.lines()).toEqual([
    "user: a",
    "agent: Looking",
    expect.stringMatching(/^tool/),
    "agent: One",
    "user: b",
    "agent (stopped): Tw",
  ]);
  expect(await chat.shared()).not.toContain("Private");
  expect(warnings()).toEqual([]);
});

test("all the middleware of the installed packages streams, but for their guardrails", async () => {
  const folder = (path) => new URL(`../../node_modules/${path}/`, import.meta.url);
  const sources = ["langchain/dist/agents/middleware", "deepagents/dist"].flatMap((path) =>
    readdirSync(folder(path), { recursive: true })
      .filter((name) => name.endsWith(".js"))
      .map((name) => readFileSync(new URL(name, folder(path)), "utf8")),
  );
  const made = sources.flatMap((source) => source.split("createMiddleware({").slice(1));
  // Tools' wrappers alone are no step after the model.
  const names = made
    .filter((code) => /^\t\t(async )?(wrapModelCall|afterModel|afterAgent)\b/m.test(code.split("\n}")[0]))
    .flatMap((code) => /^\s*name: "(\w+)"/.exec(code)?.[1] ?? []);
  const graphOf = (name) => ({
    model: { kind: "model", to: [`${name}.after_model`], wrappers: { [name]: null } },
    [`${name}.after_model`]: { to: [] },
  });
  const held = [];
  for (const name of new Set(names)) {
    const request = { format: "langchain.js", key: name, holder: "test", graph: graphOf(name) };
    if (!(await context.server.request("POST", "/turns", request)).voices.model.streams) held.push(name);
  }

  expect(names.length).toBeGreaterThan(25);
  expect(held.sort()).toEqual(["OpenAIModerationMiddleware", "PIIRedactionMiddleware"]);
});
