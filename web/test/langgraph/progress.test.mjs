// What readers see of a tool or a node while it works.
import { AIMessage } from "@langchain/core/messages";
import { END, MessagesValue, START, StateGraph, StateSchema } from "@langchain/langgraph";
import { ToolNode, toolsCondition } from "@langchain/langgraph/prebuilt";
import { createDeepAgent } from "deepagents";
import { createAgent, createMiddleware, piiMiddleware } from "langchain";
import { expect, test } from "vitest";
import { call, gate, inTurn, openAi } from "./models.mjs";
import { useServer } from "./support.mjs";
import { draftsHadTheirChance, openChat, toolOf } from "./turns.mjs";

const context = useServer();
const graph = () => new StateGraph(new StateSchema({ messages: MessagesValue }));
const calling = (name, args) => openAi(inTurn(call(name, args), ["Done"]));

async function runningIn(chat) {
  const { drafts } = await context.server.request("GET", `/${chat.workflow}/run`);
  return drafts.flatMap(({ running }) => running ?? []);
}

/** A tool or a node that tells of its progress, and waits. */
function reporting() {
  const [told, held] = [gate(), gate()];
  async function work(_, { writer }) {
    writer({ page: 1 });
    writer({ page: 2, of: "secret" });
    told.open();
    await held;
  }
  return { told, held, work, tool: toolOf("read", (...args) => work(...args).then(() => "Read")) };
}

test("a subagent's calls show under its own, and nothing else of it does", async () => {
  const { told, held, tool } = reporting();
  const model = openAi(inTurn(["A secret", ...call("find", { q: "a" })], call("read"), ["Found"]));
  const subagents = [
    {
      name: "finder",
      description: "Finds",
      systemPrompt: "Find",
      model,
      tools: [toolOf("find", () => "secret"), tool],
    },
  ];
  const main = calling("task", { description: "Look", subagent_type: "finder" });
  const chat = await openChat(
    context,
    (checkpointer) => createDeepAgent({ model: main, subagents, checkpointer }),
    { progress: true },
  );
  const { done } = await chat.post({ type: "send", text: "Hi" });
  await told;
  const steps = [
    { name: "find", args: '{"q":"a"}', status: "success" },
    { name: "read", args: "{}", status: "running" },
  ];
  await expect.poll(() => runningIn(chat)).toMatchObject([{ name: "task", steps }]);
  held.open();
  expect((await done).state).toBe("finished");
  expect(JSON.stringify(chat.updates())).not.toContain("secret");
  expect(await chat.lines()).toEqual(["user: Hi", "agent: Calling `task`", "tool: Found", "agent: Done"]);
});

test("a subgraph with a conversation of its own shows its calls too", async () => {
  const { held, tool } = reporting();
  const inner = createAgent({ model: calling("read"), tools: [tool] });
  const ask = async () => ({ messages: (await inner.invoke({ messages: ["Look"] })).messages.slice(-1) });
  const build = (checkpointer) => graph().addNode("ask", ask).addEdge(START, "ask").compile({ checkpointer });
  const chat = await openChat(context, build, { progress: true });
  const { done } = await chat.post({ type: "send", text: "Hi" });
  await expect.poll(() => runningIn(chat)).toMatchObject([{ name: "ask", steps: [{ name: "read" }] }]);
  held.open();
  await done;
});

const wrapping = createMiddleware({ name: "Logging", wrapToolCall: (request, handler) => handler(request) });
const agentWith =
  (...middleware) =>
  ({ tool }, checkpointer) =>
    createAgent({ model: calling("read"), tools: [tool], middleware, checkpointer });
const check = () => ({});

const loopBy =
  (...after) =>
  ({ tool }, checkpointer) => {
    const model = calling("read");
    const builder = graph()
      .addNode("speak", async ({ messages }) => ({ messages: [await model.invoke(messages)] }))
      .addNode("tools", new ToolNode([tool]))
      .addEdge(START, "speak")
      .addConditionalEdges("speak", toolsCondition, ["tools", END]);
    for (const name of after) builder.addNode(name, check).addEdge("tools", name);
    return builder.addEdge(after[0] ?? "tools", "speak").compile({ checkpointer });
  };

const nodeBefore =
  (...after) =>
  ({ work }, checkpointer) => {
    const speak = (...args) => work(...args).then(() => ({ messages: [new AIMessage("Done")] }));
    return graph()
      .addSequence([["speak", speak], ...after.map((name) => [name, check])])
      .addEdge(START, "speak")
      .compile({ checkpointer });
  };

const nodeAfterAnswer = ({ work }, checkpointer) =>
  graph()
    .addSequence([
      ["speak", () => ({ messages: [new AIMessage("Done")] })],
      ["review", work],
    ])
    .addEdge(START, "speak")
    .compile({ checkpointer });

test.each([
  ["an agent's tool", agentWith(), {}, true],
  ["a ToolNode's tool", loopBy(), {}, true],
  ["a node", nodeBefore(), {}, true],
  [
    "a tool under a wrapper that is declared harmless",
    agentWith(wrapping),
    { guardrails: { "Logging.wrap_tool_call": false } },
    true,
  ],
  ["a tool without the option", agentWith(), { progress: undefined }, false],
  ["a tool whose entries are mapped", agentWith(), { mapEntry: (entry) => entry }, false],
  ["a tool under a wrapper", agentWith(wrapping), {}, false],
  [
    "a tool whose results are filtered",
    agentWith(piiMiddleware("email", { applyToToolResults: true })),
    {},
    false,
  ],
  ["a tool before another node", loopBy("review"), {}, false],
  ["a node before another", nodeBefore("review"), {}, false],
  ["a node that an answer waits for", nodeAfterAnswer, {}, false],
])("what %s gives config.writer", async (_, build, options, shows) => {
  const worker = reporting();
  const chat = await openChat(context, (saver) => build(worker, saver), { progress: true, ...options });
  const { done } = await chat.post({ type: "send", text: "Hi" });
  await worker.told;
  if (shows) await expect.poll(() => runningIn(chat)).toMatchObject([{ progress: { page: 2 } }]);
  else await draftsHadTheirChance(chat);
  worker.held.open();
  expect((await done).state).toBe("finished");
  expect(JSON.stringify(chat.updates()).includes("secret")).toBe(shows);
  expect(await chat.shared()).not.toContain("secret");
});
