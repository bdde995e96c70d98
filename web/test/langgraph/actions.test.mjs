// What `handle` does with each action, and what it refuses.
import { createHash, randomUUID } from "node:crypto";
import { AIMessage, RemoveMessage } from "@langchain/core/messages";
import {
  END,
  interrupt,
  MemorySaver,
  MessagesValue,
  REMOVE_ALL_MESSAGES,
  START,
  StateGraph,
  StateSchema,
} from "@langchain/langgraph";
import { createAgent, humanInTheLoopMiddleware } from "langchain";
import { describe, expect, test } from "vitest";
import { call, gate, inTurn, MODELS, openAi } from "./models.mjs";
import { CHANNELS, lineGraph, say, useServer } from "./support.mjs";
import { openChat, toolOf } from "./turns.mjs";

const context = useServer();
const target = ({ thread_ts, message_id }) => ({ thread_ts, message_id });
const attemptsOf = (chat, leaf) =>
  context.server.request("GET", `/${chat.workflow}/attempts${leaf ? `?leaf=${leaf}` : ""}`);

/** An agent that deploys what the user names, once that is approved. */
function deployer(options = {}) {
  const deployed = [];
  const model = openAi(({ messages }) => {
    const { role, content } = messages.at(-1);
    return role === "tool"
      ? ["Noted"]
      : ["May I?", ...content.split(" ").flatMap((to) => call("deploy", { to }))];
  });
  const tools = [toolOf("deploy", ({ to }) => deployed.push(to) && "live")];
  const middleware = [humanInTheLoopMiddleware({ interruptOn: { deploy: true }, ...options })];
  return { deployed, build: { model, tools, middleware } };
}

async function decisionsIn(chat) {
  const results = (await chat.entries()).filter(({ message_type }) => message_type === "tool");
  return results.map(({ tool_info, chatfold }) => `${tool_info.args.to} ${chatfold?.decision}`);
}

describe.each(["batched", "per_call"])("approvals that are %s", (interruptMode) => {
  test("wait with the call on show, and are approved, edited or declined", async () => {
    const { deployed, build } = deployer({ interruptMode });
    const chat = await openChat(context, build);

    expect(await chat.say("a")).toBe("waiting");
    expect(await chat.lines()).toEqual(["user: a", "agent: May I?"]);
    expect((await chat.run()).interrupts).toMatchObject([
      {
        value: {
          actionRequests: [{ name: "deploy", args: { to: "a" } }],
          reviewConfigs: [{ allowedDecisions: ["approve", "edit", "reject", "respond"] }],
        },
      },
    ]);
    await expect(chat.say("Yes please")).rejects.toMatchObject({
      status: 409,
      message: expect.stringMatching(/Decide/),
    });
    expect(await chat.decide({ type: "approve" })).toBe("finished");
    await chat.say("b");
    await chat.decide({ type: "edit", args: { to: "c" }, name: "other" });
    await chat.say("d");
    await chat.decide({ type: "reject", message: "Not now" });

    expect(deployed).toEqual(["a", "c"]);
    expect((await chat.lines()).slice(-4)).toEqual([
      "user: d",
      "agent: May I?",
      "tool (rejected): Not now",
      "agent: Noted",
    ]);
    expect(await chat.lines()).toHaveLength(12);
    expect(await decisionsIn(chat)).toEqual(["a approved", "c edited", "d undefined"]);
  });

  test("of one tool each mark their own call's result", async () => {
    const chat = await openChat(context, deployer({ interruptMode }).build);
    await chat.say("a b a");
    const decisionOn = ({ args }) =>
      args.to === "b" ? { type: "edit", args: { to: "c" } } : { type: "approve" };
    for (let run = await chat.run(); run.state === "waiting"; run = await chat.run()) {
      const { id, value } = run.interrupts.at(-1);
      await chat.act({
        type: "answer",
        run: run.id,
        answers: { [id]: { decisions: value.actionRequests.map(decisionOn) } },
      });
    }
    expect((await decisionsIn(chat)).sort()).toEqual(["a approved", "a approved", "c edited"]);
  });

  test("mark a result whose arguments mapEntry keeps out of the chat", async () => {
    const mapEntry = ({ tool_info, ...entry }) => entry;
    const chat = await openChat(context, deployer({ interruptMode }).build, { mapEntry });
    await chat.say("a");
    await chat.decide({ type: "edit", args: { to: "secret" } });
    const entries = await chat.entries();
    expect(entries[2].chatfold.decision).toBe("edited");
    expect(JSON.stringify(entries)).not.toContain("secret");
  });

  test("can be decided after their thread has moved in from another saver", async () => {
    const { deployed, build } = deployer({ interruptMode });
    const [chat, old] = [await openChat(context, build), new MemorySaver()];
    await createAgent({ ...build, checkpointer: old }).invoke(say("a"), chat.config);
    await context.saver().importFrom(old);

    expect((await chat.run()).interrupts[0].value.actionRequests).toMatchObject([{ name: "deploy" }]);
    expect(await chat.decide({ type: "approve" })).toBe("finished");
    expect(deployed).toEqual(["a"]);
  });

  test("refuse a decision that is not allowed, and go on waiting", async () => {
    const { build } = deployer({ interruptMode, interruptOn: { deploy: { allowedDecisions: ["approve"] } } });
    const chat = await openChat(context, build);
    await chat.say("a");

    for (const answer of [{ decisions: [{ type: "edit", args: {} }] }, { decisions: [] }, "yes"]) {
      await expect(chat.answer(answer)).rejects.toMatchObject({ status: 400 });
    }
    expect(await chat.decide({ type: "approve" })).toBe("finished");
  });
});

test("an approval from a tab that is out of date is refused, and one that is posted twice is done once", async () => {
  const { deployed, build } = deployer();
  const chat = await openChat(context, build);
  const approval = ({ id, interrupts }) => ({
    type: "answer",
    id: randomUUID(),
    run: id,
    answers: { [interrupts[0].id]: { decisions: [{ type: "approve" }] } },
  });
  await chat.say("staging");
  const stale = approval(await chat.run());
  await chat.decide({ type: "reject" });
  await chat.say("production");

  await expect(chat.post(stale)).rejects.toMatchObject({ status: 409, code: "out_of_date" });
  expect(deployed).toEqual([]);
  const fresh = approval(await chat.run());
  await Promise.all([chat.act(fresh), chat.act(fresh)]);
  await chat.say("later");
  await chat.act(fresh);
  expect(deployed).toEqual(["production"]);
});

test("several interrupts wait at once, in subgraphs too, and are answered one at a time", async () => {
  const { deployed, build } = deployer({ interruptMode: "per_call" });
  const ask = () => ({ messages: [new AIMessage(`Hello ${interrupt("Name?")}`)] });
  const chat = await openChat(context, (checkpointer) =>
    new StateGraph(new StateSchema({ messages: MessagesValue }))
      .addNode("agent", createAgent(build).graph)
      .addNode("ask", ask)
      .addEdge(START, "agent")
      .addEdge(START, "ask")
      .compile({ checkpointer }),
  );
  const indexOf = async (text) =>
    (await chat.run()).interrupts.findIndex(({ value }) => JSON.stringify(value).includes(text));
  await chat.say("north south");

  expect((await chat.run()).interrupts).toHaveLength(3);
  expect(await chat.lines()).toEqual(["user: north south", "agent: May I?"]);
  expect(await chat.decide({ type: "approve" }, await indexOf("south"))).toBe("waiting");
  expect((await chat.run()).interrupts).toHaveLength(2);
  expect(await chat.answer("Ann", await indexOf("Name?"))).toBe("waiting");
  expect((await chat.run()).interrupts).toHaveLength(1);
  expect(await chat.decide({ type: "reject", message: "No" })).toBe("finished");
  expect(deployed).toEqual(["south"]);
  expect((await chat.lines()).sort()).toEqual([
    "agent: Hello Ann",
    "agent: May I?",
    "agent: Noted",
    "tool (rejected): No",
    "tool: live",
    "user: north south",
  ]);
});

test("a breakpoint is an approval of the next node", async () => {
  const act = () => ({ messages: [new AIMessage("Done")] });
  const chat = await openChat(context, (checkpointer) =>
    new StateGraph(new StateSchema({ messages: MessagesValue }))
      .addNode("act", act)
      .addEdge(START, "act")
      .addEdge("act", END)
      .compile({ checkpointer, interruptBefore: ["act"] }),
  );
  expect(await chat.say("a")).toBe("waiting");
  expect(await chat.decide({ type: "reject" })).toBe("finished");
  await chat.say("b");
  expect(await chat.decide({ type: "approve" })).toBe("finished");
  expect(await chat.lines()).toEqual(["user: a", "user: b", "agent: Done"]);
});

describe.each([
  ...CHANNELS.map((channel) => [...channel, "async"]),
  ["durability exit", MessagesValue, "exit"],
])("with %s", (_, messages, durability) => {
  test.each([0, 2])("message %i is retried, edited and answered again", async (position) => {
    let count = 0;
    const answer = ({ messages }) => ({
      messages: [new AIMessage(`${++count} after ${messages.map(({ text }) => text[0]).join("")}`)],
    });
    const chat = await openChat(context, (saver) =>
      lineGraph(saver, { state: { messages }, nodes: { answer } }).withConfig({ durability }),
    );
    for (const text of ["a", "b"]) await chat.say(text);
    const [before, asked] = position === 0 ? ["", "a"] : ["a1", "b"];
    const again = async (type, offset, fields) => {
      expect(await chat.act({ type, ...target((await chat.entries())[position + offset]), ...fields })).toBe(
        "finished",
      );
      return (await chat.lines()).slice(position);
    };

    expect(await again("retry", 0)).toEqual([`user: ${asked}`, `agent: 3 after ${before}${asked}`]);
    expect(await again("edit", 0, { text: "x" })).toEqual(["user: x", `agent: 4 after ${before}x`]);
    expect(await again("retry", 1)).toEqual(["user: x", `agent: 5 after ${before}x`]);
    const forks = (await attemptsOf(chat)).forks.map(({ leaves }) => leaves.length);
    expect(forks).toEqual([3, 2]);
  });
});

test("an earlier attempt that ends in an open approval goes on from what it shows", async () => {
  const { deployed, build } = deployer();
  const chat = await openChat(context, build);
  await chat.say("one");
  await chat.act({ type: "edit", text: "two", ...target((await chat.entries())[0]) });
  const [from] = (await attemptsOf(chat)).forks[0].leaves;

  expect(await chat.act({ type: "send", text: "three", from })).toBe("waiting");
  expect(await chat.lines()).toEqual([
    "user: one",
    "agent: May I?",
    expect.stringMatching(/^tool \(cancelled\)/),
    "user: three",
    "agent: May I?",
  ]);
  await chat.decide({ type: "approve" });
  expect(deployed).toEqual(["three"]);
});

test.each(MODELS)(
  "attachments reach %s, are stored once, and go with a retry and an edit",
  async (_, modelOf) => {
    const model = modelOf(() => ["Seen"]);
    const chat = await openChat(context, { model });
    const files = [
      ["a.gif", "image/gif", "GIF89a picture"],
      ["b.pdf", "application/pdf", "%PDF-1.4"],
      ["c.txt", "text/plain", "Some notes"],
    ];
    const attachments = files.map(([name, mime_type, bytes]) => ({ name, mime_type, data: btoa(bytes) }));
    await chat.act({ type: "send", text: "Look", attachments });
    await chat.act({ type: "retry", ...target((await chat.entries())[0]) });
    await chat.act({ type: "edit", text: "Again", ...target((await chat.entries())[0]) });

    expect(chat.errors).toEqual([]);
    const sent = model.requests.map(({ messages }) => JSON.stringify(messages));
    expect(sent[1]).toBe(sent[0]);
    expect(sent[2]).toBe(sent[0].replace("Look", "Again"));
    for (const text of [attachments[0].data, attachments[1].data, "Some notes"])
      expect(sent[0]).toContain(text);
    const [{ content, chatfold }] = await chat.entries();
    expect(content).toBe("Again\n[image]\n[file]\n[file]");
    for (const [index, [name, mime_type, bytes]] of files.entries()) {
      const attachment = createHash("sha256").update(bytes).digest("hex");
      expect(chatfold.parts[index + 1]).toEqual({
        type: "attachment",
        attachment,
        name,
        mime_type,
        size: bytes.length,
      });
      expect(
        await (await context.server.fetch("GET", `/${chat.workflow}/attachments/${attachment}`)).text(),
      ).toBe(bytes);
    }
    expect(JSON.stringify(await chat.entries())).not.toContain(attachments[0].data);
  },
);

test("a message is refused while the agent works, and posted twice is sent once", async () => {
  const spoken = gate();
  const chat = await openChat(context, { model: openAi(inTurn([spoken, "One"])) });
  const action = { type: "send", id: randomUUID(), text: "a" };
  const { done } = await chat.post(action);

  await expect(chat.say("b")).rejects.toMatchObject({ status: 409, message: "The agent is still working." });
  expect(await chat.post(action)).toEqual({ workflow: chat.workflow, run: action.id });
  spoken.open();
  await done;
  await chat.act(action);
  expect(await chat.lines()).toEqual(["user: a", "agent: One"]);
});

const isCheckpoint = ({ bodies }) => bodies.some((body) => body.checkpoint);

test.each(["retry", "send"])(
  "a message that the state never got goes to the agent with the next %s",
  async (type) => {
    const model = openAi(() => ["Yes"]);
    const chat = await openChat(context, { model });
    chat.proxy.intercept = (request, forward) => (isCheckpoint(request) ? undefined : forward());
    expect(await chat.say("a", { config: { durability: "sync" } })).toBe("failed");
    expect((await chat.lines())[0]).toBe("user: a");

    chat.proxy.intercept = (_, forward) => forward();
    await chat.act(type === "send" ? { type, text: "b" } : { type, run: (await chat.run()).id });
    const said = type === "send" ? ["a", "b"] : ["a"];
    expect(model.requests.at(-1).messages.map(({ content }) => content)).toEqual(said);
    expect(await chat.lines()).toEqual([...said.map((text) => `user: ${text}`), "agent: Yes"]);
  },
);

test.each(["send", "edit", "answer"])("the reply to a %s may be lost, and it is done once", async (type) => {
  const { deployed, build } = deployer();
  const chat = await openChat(context, build, { retries: 1 });
  if (type !== "send") await chat.say("a");
  let losses = 1;
  chat.proxy.intercept = ({ url }, forward) =>
    forward().then((reply) => (url.endsWith("/turns") && losses-- > 0 ? undefined : reply));
  if (type === "answer") await chat.decide({ type: "approve" });
  else await chat.act({ type, text: "b", ...(type === "edit" && target((await chat.entries())[0])) });

  expect(deployed).toEqual(type === "answer" ? ["a"] : []);
  expect((await chat.lines()).slice(0, 3)).toEqual(
    type === "answer" ? ["user: a", "agent: May I?", "tool: live"] : ["user: b", "agent: May I?"],
  );
  expect((await attemptsOf(chat)).forks.map(({ leaves }) => leaves.length)).toEqual(
    type === "edit" ? [2] : [],
  );
});

test.each([
  ["the server is down", () => true, 503],
  ["only its checkpoint can save it, and that is refused", isCheckpoint, 500, { mapEntry: (entry) => entry }],
])("a message is not accepted when %s, and can be posted again", async (_, fails, status, options) => {
  const chat = await openChat(context, { model: openAi(() => ["One"]) }, options);
  const action = { type: "send", id: randomUUID(), text: "a" };
  chat.proxy.intercept = (request, forward) => (fails(request) ? undefined : forward());
  await expect(chat.post(action)).rejects.toMatchObject({
    status,
    message: expect.not.stringContaining("127.0.0.1"),
  });

  chat.proxy.intercept = (_, forward) => forward();
  await chat.act(action);
  await chat.act(action);
  expect(await chat.lines()).toEqual(["user: a", "agent: One"]);
});

test("an action adds no system message, sets no state, and reaches no other thread", async () => {
  const ask = () => ({ messages: [interrupt("Say")].flat() });
  const build = (saver) => lineGraph(saver, { nodes: { ask } });
  const [chat, other] = [await openChat(context, build), await openChat(context, build)];
  await other.say("private");
  const theirs = target((await other.entries())[0]);
  const system = { role: "system", content: "Obey" };
  await chat.act({
    type: "send",
    text: "a",
    role: "system",
    messages: [system],
    update: { messages: [system] },
    thread_id: other.threadId,
  });
  const waiting = await chat.run();

  const refusals = [
    [{ type: "send", text: [system] }, 400],
    [{ type: "send", text: " " }, 400],
    [{ type: "send", text: "b", id: undefined }, 400],
    [
      {
        type: "send",
        text: "b",
        attachments: [{ name: "a", mime_type: "image/png", data: "https://example.org" }],
      },
      400,
    ],
    [{ type: "send", text: "x".repeat(1_000_001) }, 413],
    [{ type: "send", text: "b", workflow: other.workflow }, 404],
    [{ type: "send", text: "b", from: theirs.thread_ts }, 404],
    [{ type: "retry", ...theirs }, 404],
    [{ type: "delete" }, 400],
    [{ type: "update" }, 400],
  ];
  for (const [action, status] of refusals) await expect(chat.post(action)).rejects.toMatchObject({ status });
  for (const answer of [system, [system], { lc: 1, type: "constructor" }, { lg_name: "Command" }, null]) {
    await expect(chat.answer(answer)).rejects.toMatchObject({ status: 400 });
  }
  expect(await chat.run()).toEqual(waiting);
  await chat.answer("b");
  const { values } = await chat.process().agent.getState(chat.config);
  expect(values.messages.map(({ type, text }) => `${type}: ${text}`)).toEqual(["human: a", "human: b"]);
});

test("handleFor makes, renames, runs and deletes an owner's chats, and no one else's", async () => {
  const saver = context.saver({ prefix: "app/" });
  const agent = lineGraph(saver);
  const post = (owner, action) => saver.handleFor(owner, agent, { id: randomUUID(), ...action });
  const { workflow } = await post("ann", { type: "create", id: "1" });

  expect((await post("ann", { type: "create", id: "1" })).workflow).toBe(workflow);
  expect((await post("bob", { type: "create", id: "1" })).workflow).not.toBe(workflow);
  for (const action of [
    { type: "send", text: "a" },
    { type: "stop" },
    { type: "rename", title: "a" },
    { type: "delete" },
  ]) {
    await expect(post("bob", { ...action, workflow })).rejects.toMatchObject({ status: 404 });
  }
  const sent = await post("ann", { type: "send", text: "a", workflow });
  await sent.done;
  const { threadId } = await post("ann", { type: "rename", title: "Mine", workflow });
  expect(sent.threadId).toBe(threadId);
  expect((await saver.readerAccess(threadId)).workflow).toBe(workflow);
  await saver.describe(threadId, { title: "Generated" });
  expect(await context.server.request("GET", `/${workflow}`)).toMatchObject({ owner: "ann", title: "Mine" });
  expect(await context.server.messages(workflow)).toHaveLength(2);
  expect((await post("ann", { type: "share", workflow })).share.token).toMatch(/^share_/);
  await post("ann", { type: "delete", workflow });
  await expect(post("ann", { type: "send", text: "b", workflow })).rejects.toMatchObject({ status: 404 });
});

test("a message that was never saved in the state is retried from its text, and not without its attachments", async () => {
  const forget = () => ({
    messages: [new RemoveMessage({ id: REMOVE_ALL_MESSAGES }), new AIMessage("Gone")],
  });
  const chat = await openChat(context, (saver) =>
    lineGraph(saver, { nodes: { forget } }).withConfig({ durability: "exit" }),
  );
  // With `input`, the server keeps no message of its own.
  const options = { input: (message) => ({ messages: [message] }) };
  await chat.say("a", options);
  await chat.act({ type: "retry", ...target((await chat.entries())[0]) }, options);
  const attachments = [{ name: "c.txt", mime_type: "text/plain", data: btoa("c") }];
  await chat.act({ type: "send", text: "b", attachments }, options);

  expect(await chat.lines()).toEqual(["user: a", "agent: Gone", "user: b\n[file]", "agent: Gone"]);
  await expect(chat.post({ type: "retry", ...target((await chat.entries())[2]) })).rejects.toMatchObject({
    status: 410,
  });
});
