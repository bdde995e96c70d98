// What stays of an answer whose run did not finish.
import { createAgent, modelRetryMiddleware, piiMiddleware } from "langchain";
import { expect, test } from "vitest";
import { call, gate, inTurn, openAi } from "./models.mjs";
import { lineGraph, useServer } from "./support.mjs";
import { draftsHadTheirChance, openChat, toolOf } from "./turns.mjs";

const context = useServer();

/** A step of a reply, at which its stream breaks. */
const cut = (opened = Promise.resolve()) => {
  const broken = opened.then(() => Promise.reject(new Error("cut")));
  broken.catch(() => {});
  return broken;
};
const retry = async (chat, options) => chat.act({ type: "retry", run: (await chat.run()).id }, options);

test.each([
  ["at the top", false, "async"],
  ["with durability exit", false, "exit"],
  ["in a subgraph", true, "async"],
])(
  "an answer that breaks off %s stays in the chat, and Retry asks again",
  async (_, inSubgraph, durability) => {
    const shown = gate();
    const model = openAi(inTurn(["Half", ...call("t"), cut(shown)], ["Whole"], ["Next"]));
    const build = { model, tools: [toolOf("t", () => "ok")] };
    const chat = await openChat(
      context,
      inSubgraph ? (saver) => lineGraph(saver, { nodes: { agent: createAgent(build).graph } }) : build,
    );
    const options = { config: { durability } };
    const turn = chat.say("a", options);
    await chat.showsDrafts(...(inSubgraph ? ["running: agent"] : []), "text: Half", "tool_call: {}");
    shown.open();

    expect(await turn).toBe("failed");
    expect(await chat.lines()).toEqual(["user: a", "agent (stopped): Half"]);
    expect((await chat.entries())[1].chatfold.draft).toBe(chat.firstDraft());
    expect(await retry(chat, options)).toBe("finished");
    expect(model.requests[1].messages).toEqual(model.requests[0].messages);
    await chat.say("b", options);
    expect(await chat.lines()).toEqual([
      "user: a",
      "agent (stopped): Half",
      "agent: Whole",
      "user: b",
      "agent: Next",
    ]);
  },
);

test("a regenerated answer that breaks off leaves the first attempt as it was", async () => {
  const chat = await openChat(context, { model: openAi(inTurn(["One"], ["Tw", cut()], ["Two"])) });
  await chat.say("a");
  const [, { thread_ts, message_id }] = await chat.entries();
  expect(await chat.act({ type: "retry", thread_ts, message_id })).toBe("failed");
  expect(await chat.lines()).toEqual(["user: a", "agent (stopped): Tw"]);
  await retry(chat);

  expect(await chat.lines()).toEqual(["user: a", "agent (stopped): Tw", "agent: Two"]);
  const first = await context.server.request("GET", `/${chat.workflow}/messages?thread_ts=${thread_ts}`);
  expect(JSON.stringify(first)).not.toContain('Tw"');
});

test("a regenerated answer that is stopped stays", async () => {
  const chat = await openChat(context, { model: openAi(inTurn(["One"], ["Tw", gate()])) });
  await chat.say("a");
  const [, { thread_ts, message_id }] = await chat.entries();
  const turn = chat.act({ type: "retry", thread_ts, message_id });
  await chat.showsDrafts("text: Tw");
  await chat.post({ type: "stop" });
  await turn;
  expect(await chat.lines()).toEqual(["user: a", "agent (stopped): Tw"]);
});

test("a whole answer that its node refuses stays out, and one whose write fails is shown once", async () => {
  const model = openAi(inTurn(["Refused"], ["Unsaved"], ["Unsaved"]));
  async function speak() {
    const answer = await model.invoke("a");
    if (answer.content === "Refused") throw new Error("refused");
    return { messages: [answer] };
  }
  const chat = await openChat(context, (saver) => lineGraph(saver, { nodes: { speak } }));
  expect(await chat.say("a")).toBe("failed");
  expect(await chat.lines()).toEqual(["user: a"]);

  chat.proxy.intercept = ({ bodies }, forward) =>
    bodies.some((body) => body.metadata?.step === 1) ? new Response("", { status: 500 }) : forward();
  expect(await retry(chat)).toBe("failed");
  expect(await chat.lines()).toEqual(["user: a", "agent: Unsaved"]);
  chat.proxy.intercept = (_, forward) => forward();
  await retry(chat);
  expect(await chat.lines()).toEqual(["user: a", "agent: Unsaved"]);
});

test("only the last of a model's tries stays", async () => {
  const middleware = [modelRetryMiddleware({ maxRetries: 1, initialDelayMs: 1, onFailure: "error" })];
  const model = openAi(inTurn(["One", cut()], ["Two", cut()], ["Three", cut()], ["Four"]));
  const chat = await openChat(context, { model, middleware });
  for (const text of ["a", "b"]) await chat.say(text);
  expect(await chat.lines()).toEqual(["user: a", "agent (stopped): Two", "user: b", "agent: Four"]);
});

test("an answer that breaks off before its guardrail stays out", async () => {
  const middleware = [piiMiddleware("email", { applyToOutput: true })];
  const chat = await openChat(context, { model: openAi(() => ["ann@example.org", cut()]), middleware });
  expect(await chat.say("a")).toBe("failed");
  expect(await chat.lines()).toEqual(["user: a"]);
});

test.each([
  ["an agent's answer", (model) => ({ model }), ["agent (stopped): Half"]],
  [
    "nothing from a node that may rewrite it",
    (model) => (saver) => lineGraph(saver, { nodes: { speak: () => model.invoke("a").then(() => ({})) } }),
    [],
  ],
])("with drafts off, Stop keeps %s", async (_, buildWith, kept) => {
  const model = openAi(() => ["Half", gate()]);
  const chat = await openChat(context, buildWith(model));
  const turn = chat.say("a", { drafts: false });
  await expect.poll(() => model.requests.length).toBe(1);
  await draftsHadTheirChance(chat);
  await chat.post({ type: "stop" });

  expect(await turn).toBe("stopped");
  expect(await chat.lines()).toEqual(["user: a", ...kept]);
  expect(chat.updates()).toEqual([]);
});
