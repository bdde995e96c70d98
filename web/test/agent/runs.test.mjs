import { randomBytes } from "node:crypto";
import { mkdtempSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { convertToModelMessages, stepCountIs, streamText, tool, validateUIMessages } from "ai";
import { MockLanguageModelV3 } from "ai/test";
import { describe, expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { ChatfoldSaver } from "../../src/langgraph/index.ts";
import { startServer } from "../support/index.mjs";
import { begun, decision, hanging, saying, sse, step, useServer, words } from "./support.mjs";

const context = useServer({ args: ["--run-lease", "2s"] });

const calling = (toolCallId) => ({
  type: "tool-input-available",
  toolCallId,
  toolName: "deploy",
  input: { to: "prod" },
});
const returning = (toolCallId) => ({ type: "tool-output-available", toolCallId, output: "live" });
const respond = (text, init) => () =>
  new Response(text, { headers: { "content-type": "text/event-stream" }, ...init });

/** Calls `deploy` after a user's message, and reports its result. */
function deployingAgent(execute) {
  const usage = { inputTokens: { total: 1234567 }, outputTokens: { total: 1 } };
  const model = new MockLanguageModelV3({
    async doStream({ prompt }) {
      const isAsked = prompt.at(-1).role === "user";
      const parts = isAsked
        ? [
            {
              type: "tool-call",
              toolCallId: `c${prompt.length}`,
              toolName: "deploy",
              input: "{}",
              providerMetadata: { p: { key: "secret" } },
            },
          ]
        : words("t", "Done.");
      return {
        stream: ReadableStream.from([
          ...parts,
          { type: "finish", finishReason: { unified: isAsked ? "tool-calls" : "stop" }, usage },
        ]),
      };
    },
  });
  const tools = { deploy: tool({ inputSchema: z.object({}), needsApproval: true, execute }) };
  const agent = async ({ messages }, { signal }) =>
    streamText({
      model,
      tools,
      abortSignal: signal,
      stopWhen: stepCountIs(5),
      messages: await convertToModelMessages(await validateUIMessages({ messages })),
    }).toUIMessageStreamResponse({
      messageMetadata: ({ part }) =>
        part.totalUsage && { model: "m", spent: { totalUsage: part.totalUsage } },
    });
  return { agent, model };
}

async function decide(thread, agent, ...given) {
  const [{ id }] = (await thread.run()).interrupts;
  return thread.answer(agent, { [id]: decision(...given) });
}

describe("under streamText", () => {
  test("a tool waits for its approval, and readers get neither provider metadata nor usage", async () => {
    const [thread, { agent, model }] = [context.thread(), deployingAgent(() => ({ url: "a.example" }))];
    expect(await thread.send(agent, "Deploy")).toBe("waiting");
    await expect(thread.send(agent)).rejects.toMatchObject({ status: 409 });
    await expect(decide(thread, agent, "edit")).rejects.toMatchObject({ status: 400 });
    expect(await decide(thread, agent, "approve")).toBe("finished");
    expect(await thread.send(agent, "Again")).toBe("waiting");
    expect(await decide(thread, agent, "reject", "Not now")).toBe("finished");
    expect(await thread.lines()).toEqual([
      ...["user: Deploy", "agent: Calling `deploy`", 'tool: {"url":"a.example"}', "agent: Done."],
      ...["user: Again", "agent: Calling `deploy`", "tool: Not now (rejected)", "agent: Done."],
    ]);
    expect((await thread.entries()).flatMap(({ chatfold }) => chatfold?.decision ?? [])).toEqual([
      "approved",
    ]);
    expect(JSON.stringify(model.doStreamCalls.at(-1).prompt)).toContain("secret");
    expect(JSON.stringify(await thread.entries())).not.toMatch(/secret|1234567/);
  });

  test("Stop from another process aborts a tool, and the next turn is one that the SDK takes", async () => {
    let aborted = false;
    const never = (_, { abortSignal }) =>
      new Promise(() => abortSignal.addEventListener("abort", () => (aborted = true)));
    const [thread, { agent }] = [context.thread(), deployingAgent(never)];
    await thread.send(agent, "Deploy");
    const running = decide(thread, agent, "approve");
    await expect
      .poll(async () => (await thread.shown()).drafts.map(({ running }) => running?.name))
      .toContain("deploy");
    await context.chats().handle(agent, thread.id, { type: "stop" });
    expect([await running, aborted]).toEqual(["stopped", true]);
    expect((await thread.lines()).at(-1)).toMatch(/^tool: The call was cancelled.*\(cancelled\)$/);
    expect(await thread.send(agent, "Again")).toBe("waiting");
  });
});

describe("a run", () => {
  test("keeps what it had said at a Stop, for readers and for the agent", async () => {
    const thread = context.thread();
    const running = thread.send(
      hanging([
        ...begun("Half"),
        { type: "tool-input-start", toolCallId: "c", toolName: "deploy" },
        { type: "tool-input-delta", toolCallId: "c", inputTextDelta: '{"to":"pr' },
      ]),
    );
    await expect.poll(() => thread.workflow && thread.draftText()).toBe("Half");
    await thread.stop();
    expect([await running, thread.signal.aborted]).toEqual(["stopped", true]);
    await thread.send(saying("Next"));
    expect((await thread.lines()).slice(0, 2)).toEqual(["user: Hi", "agent: Half (stopped)"]);
    expect(thread.inputs[1].messages[1].parts).toEqual([
      { type: "step-start" },
      { type: "text", text: "Half", state: "streaming" },
      {
        type: "tool-deploy",
        toolCallId: "c",
        state: "output-error",
        input: { to: "pr" },
        errorText: "The call was cancelled, and gave no result.",
      },
    ]);
  });

  test("saves each step as it ends, and a process that dies loses none of its text", async () => {
    let isDead = false;
    const thread = context.thread({
      fetch: (...request) => (isDead ? new Promise(() => {}) : fetch(...request)),
    });
    const events = [
      { type: "start" },
      ...step(calling("a"), returning("a")),
      { type: "start-step" },
      ...words("t", "And"),
      calling("b"),
    ];
    await thread.start(hanging(events), { type: "send", text: "Go" }, { timeoutMs: 20_000 });
    await expect.poll(() => thread.lines()).toEqual(["user: Go", "agent: Calling `deploy`", "tool: live"]);
    await expect.poll(() => thread.draftText()).toBe("And");
    isDead = true;
    await expect
      .poll(() => thread.run())
      .toMatchObject({ state: "lost", error: expect.stringContaining("`deploy` is unknown") });
    thread.chats = context.chats();
    await thread.send(saying("Sorry"), "Well?");
    expect((await thread.lines()).slice(2)).toEqual([
      "tool: live",
      "agent: And (stopped)",
      expect.stringMatching(/cut off.*\(unknown\)$/),
      "user: Well?",
      "agent: Sorry",
    ]);
    await validateUIMessages({ messages: thread.inputs[1].messages });
  });

  test("is done once, though every reply is lost at first", async () => {
    const seen = new Set();
    async function losing(url, init) {
      const reply = await fetch(url, init);
      if (url.endsWith("/drafts") || seen.has(init.body)) return reply;
      seen.add(init.body);
      throw new Error("lost");
    }
    const thread = context.thread({ fetch: losing });
    const agent = async function* () {
      yield* [{ type: "start" }, ...step(calling("a"), returning("a"))];
      await expect.poll(() => thread.workflow && thread.lines()).toContain("tool: live");
      yield* [
        ...step(calling("b"), { type: "tool-approval-request", toolCallId: "b", approvalId: "ok" }),
        { type: "finish" },
      ];
    };
    const action = { type: "send", id: "once", text: "Go" };
    expect(await thread.act(agent, action)).toBe("waiting");
    expect(await thread.act(agent, action)).toBeUndefined();
    expect(await decide(thread, [returning("b"), { type: "finish" }], "approve")).toBe("finished");
    expect(await thread.lines()).toEqual([
      "user: Go",
      "agent: Calling `deploy`",
      "tool: live",
      "agent: Calling `deploy`",
      "tool: live",
    ]);
    expect(thread.inputs).toHaveLength(2);
  });

  test("ends as lost when its process drains, with its text", async () => {
    const thread = context.thread();
    const { done } = await thread.start(hanging(begun("Half")), { type: "send", text: "Hi" });
    await thread.chats.drain({ timeoutMs: 50 });
    expect([(await done).state, (await thread.run()).state]).toEqual(["lost", "lost"]);
    await expect(thread.send([])).rejects.toMatchObject({ status: 503 });
    thread.chats = context.chats();
    expect(await thread.act(saying("Whole"), { type: "retry", run: (await thread.run()).id })).toBe(
      "finished",
    );
    expect(await thread.lines()).toEqual(["user: Hi", "agent: Whole"]);
    expect(
      (await context.server.request("GET", `/${thread.workflow}/attempts`)).forks[0].leaves,
    ).toHaveLength(2);
  });

  test("is aborted by a redaction, and the agent goes on from the redacted messages", async () => {
    const thread = context.thread();
    await thread.send(saying("Your key is hunter22"), "My key is hunter22");
    const running = thread.send(hanging(begun("Still hunter22")), "And?");
    await expect.poll(() => thread.draftText()).toContain("Still");
    await context.server.request("POST", `/${thread.workflow}/redactions`, { text: "hunter22" });
    expect([await running, thread.signal.aborted]).toEqual(["failed", true]);
    await thread.send(saying("Gone"));
    expect(JSON.stringify([thread.inputs[2], await thread.entries()])).not.toContain("hunter22");
    expect(thread.inputs[2].messages[1].parts[1].text).toBe("Your key is [redacted]");
  });

  test("takes a file that is too large for a draft, and shows the text after it", async () => {
    const thread = context.thread();
    const file = {
      type: "file",
      mediaType: "image/png",
      url: `data:image/png;base64,${"QUJD".repeat(1_200_000)}`,
    };
    const running = thread.send(hanging([{ type: "start-step" }, file, ...words("t", "See")]));
    await expect.poll(() => thread.workflow && thread.draftText()).toBe("See");
    await thread.stop();
    await running;
    expect((await thread.entries())[1].chatfold.parts[0]).toMatchObject({
      type: "attachment",
      size: 3_600_000,
    });
  });
});

describe("a bad stream", () => {
  const said = sse(begun("Half"));
  async function* broken() {
    yield* begun("Half");
    throw new Error("private");
  }
  async function* endless(event, pauseMs) {
    yield* begun("Half");
    for (;;) yield pauseMs ? await sleep(pauseMs, event) : event;
  }
  test.each([
    ["cut", respond(`${said}data: {"type":"text-del`), /cut off/],
    ["broken", broken, /^The agent's stream was cut off\.$/],
    ["silent", hanging(begun("Half")), /silent for 0.3 s/, { idleTimeoutMs: 300 }],
    ["not JSON", respond(`${said}data: {oops\n\n`), /not JSON/],
    ["too deep", respond(`${said}data: ${"[".repeat(600)}${"]".repeat(600)}\n\n`), /400 levels/],
    ["no object", hanging([...begun("Half"), 7]), /no object with a type/],
    [
      "without a field",
      hanging([...begun("Half"), { type: "text-delta", id: "t" }]),
      /text-delta needs a string as delta/,
    ],
    ["out of order", hanging([...begun("Half"), returning("nobody")]), /tool-output-available names a part/],
    ["an error", hanging([...begun("Half"), { type: "error", errorText: "Overloaded" }]), /^Overloaded$/],
    ["endless and slow", () => endless({ type: "ping" }, 20), /did not end in 0.3 s/, { timeoutMs: 300 }],
    ["endless and fast", () => endless(`: ${"x".repeat(9999)}\n`), /32 MiB/],
  ])("that is %s fails its run by name, and keeps what was said", async (_, agent, cause, options) => {
    const thread = context.thread();
    expect(await thread.send(agent, "Hi", options)).toBe("failed");
    expect((await thread.run()).error).toMatch(cause);
    expect(await thread.lines()).toEqual(["user: Hi", "agent: Half (stopped)"]);
    expect(thread.errors).toHaveLength(1);
    expect(await thread.send(saying("Fine"))).toBe("finished");
  });

  test.each([
    [undefined, null],
    [(error) => `${error.message}!`, "private!"],
  ])("that ends in RUN_ERROR tells readers only what errorText says", async (errorText, told) => {
    const thread = context.thread({ format: "ag-ui" });
    const events = [{ type: "RUN_STARTED" }, { type: "RUN_ERROR", message: "private" }];
    expect(await thread.send(events, "Hi", { errorText })).toBe("failed");
    expect([(await thread.run()).error, thread.errors]).toEqual([told, [new Error("private")]]);
  });

  test("that lacks its last blank line is whole", async () => {
    const text = sse([{ type: "RUN_STARTED" }, { type: "RUN_FINISHED" }]).trimEnd();
    expect(await context.thread({ format: "ag-ui" }).send(respond(text))).toBe("finished");
  });

  test.each([
    [
      "a page",
      () => new Response("<html>", { headers: { "content-type": "text/html" } }),
      /not server-sent events/,
    ],
    ["plain text", () => new Response("Hello"), /not server-sent events/],
    ["a refusal", respond("private", { status: 500 }), /status 500/],
    ["nothing", () => undefined, /no Response/],
    ["another format", [{ type: "RUN_STARTED" }], /without any event of the AI SDK/],
  ])("that is %s fails its run by name", async (_, agent, cause) => {
    const thread = context.thread();
    expect(await thread.send(agent)).toBe("failed");
    expect([(await thread.run()).error, await thread.lines()]).toEqual([
      expect.stringMatching(cause),
      ["user: Hi"],
    ]);
  });

  test("has no fault if it has unknown events, a BOM, CRLF and comments, or neither start nor finish", async () => {
    const thread = context.thread();
    const text = `\ufeff${sse([{ type: "new-thing" }, ...words("t", "é")])}: ping\n\n`.replaceAll(
      "\n",
      "\r\n",
    );
    const bytes = [...Buffer.from(text)].map((byte) => Uint8Array.of(byte));
    expect(await thread.send(bytes)).toBe("finished");
    expect(await thread.lines()).toEqual(["user: Hi", "agent: é"]);
  });
});

describe("a chat", () => {
  const user = (id, text) => ({ id, role: "user", parts: [{ type: "text", text }] });
  const answer = (text) => ({
    id: "",
    role: "assistant",
    parts: [{ type: "text", text, providerMetadata: { p: { key: "secret" } } }],
  });
  const old = [
    { ...user("s", "Be brief"), role: "system" },
    user("u1", "One"),
    answer("1"),
    user("u2", "Two"),
    answer("2"),
  ];

  test("moves in once, and can be edited and continued", async () => {
    const thread = context.thread();
    await thread.chats.importMessages(thread.id, old.slice(0, 2));
    await thread.chats.importMessages(thread.id, old);
    thread.workflow = (await thread.chats.importMessages(thread.id, old)).workflow;
    expect(await thread.lines()).toEqual(["user: One", "agent: 1", "user: Two", "agent: 2"]);
    await thread.send(saying("3"), "Three");
    expect(thread.inputs[0].messages.slice(0, -1)).toEqual(old);
    await thread.again(saying("II"), "edit", (await thread.entries())[2], { text: "Zwei" });
    expect(thread.inputs[1].messages).toEqual([...old.slice(0, 3), user("u2", "Zwei")]);
    await expect(thread.chats.importMessages(thread.id, old)).rejects.toMatchObject({ status: 409 });
    await expect(
      thread.chats.importMessages("new", [old[1], { id: "x", role: "user", content: "v4" }]),
    ).rejects.toThrow(/messages\[1\].*parts/);
  });

  test("goes on from an earlier attempt, whose approval is then cancelled", async () => {
    const thread = context.thread();
    await thread.send([
      ...step(calling("a"), { type: "tool-approval-request", toolCallId: "a", approvalId: "ok" }),
      { type: "finish" },
    ]);
    const { thread_ts: from } = await thread.run();
    await thread.again(saying("Other"), "retry", (await thread.entries())[1]);
    await thread.act(saying("Fine"), { type: "send", text: "Skip it", from });
    expect((await thread.lines()).slice(2)).toEqual([
      expect.stringContaining("(cancelled)"),
      "user: Skip it",
      "agent: Fine",
    ]);
    await validateUIMessages({ messages: thread.inputs[2].messages });
  });

  test("stores each text once, and its export goes on with an approval on another server", async () => {
    const [thread, text] = [context.thread(), randomBytes(150_000).toString("base64")];
    const request = { type: "tool-approval-request", toolCallId: "a", approvalId: "ok" };
    await thread.send([...step(...words("t", text), calling("a"), request), { type: "finish" }]);
    const file = join(mkdtempSync(join(tmpdir(), "chatfold-export-")), "chat.jsonl");
    writeFileSync(file, await (await context.server.fetch("GET", `/${thread.workflow}/export`)).text());
    const server = await startServer();
    onTestFinished(() => server.close().then(() => rmSync(dirname(file), { recursive: true })));
    Object.assign(thread, { server, chats: context.chats({ url: server.url, token: server.token }) });
    thread.workflow = await server.importFile(file);
    expect(await decide(thread, [returning("a"), ...saying("Done")], "approve")).toBe("finished");
    expect(thread.inputs[1].messages[1].parts[1].text).toBe(text);
    await server.stop();
    const empty = await startServer();
    onTestFinished(() => empty.close());
    await empty.stop();
    expect(statSync(server.database).size - statSync(empty.database).size).toBeLessThan(1.2 * text.length);
  });

  test("refuses a turn of another format by name", async () => {
    const [thread, saver] = [
      context.thread(),
      new ChatfoldSaver({ url: context.server.url, token: context.server.token }),
    ];
    const graph = { invoke: async () => {} };
    await thread.send(saying("Hello"));
    const action = { type: "send", id: "other", text: "Hi" };
    await expect(saver.handle(graph, thread.id, action)).rejects.toMatchObject({
      status: 409,
      message: expect.stringMatching(/ai-sdk.*langchain/),
    });
    await (await saver.handle(graph, "graph's", action)).done;
    await expect(thread.chats.handle(() => {}, "graph's", { ...action, id: "next" })).rejects.toMatchObject({
      status: 409,
      message: expect.stringMatching(/langchain.*ai-sdk/),
    });
  });

  test("is its owner's alone, has a title, and keeps its messages from readers", async () => {
    const chats = context.chats();
    const agent = () => ReadableStream.from(saying("Hello"));
    const { workflow } = await chats.handleFor("ann", agent, { type: "create", id: "c" });
    const action = { type: "send", id: "s", workflow, text: "Plan a trip" };
    await expect(chats.handleFor("bob", agent, action)).rejects.toMatchObject({ status: 404 });
    await expect(
      chats.handleFor("ann", agent, { ...action, body: { a: "x".repeat(20_000) } }),
    ).rejects.toMatchObject({ status: 413 });
    const { done, threadId } = await chats.handleFor("ann", agent, action);
    await done;
    expect((await chats.readerAccess(threadId)).workflow).toBe(workflow);
    const headers = { authorization: `Bearer ${(await chats.ownerAccess("ann")).token}` };
    const read = (path) =>
      fetch(`${context.server.url}/api/v4/ai/duo_workflows/workflows${path}`, { headers });
    expect(await (await read("")).json()).toMatchObject([{ id: workflow, title: "Plan a trip" }]);
    expect((await read(`/${workflow}/checkpoints`)).status).toBe(403);
  });

  test("is shared with the file that an edited message kept, until sharing stops", async () => {
    const chats = context.chats();
    const agent = () => ReadableStream.from(saying("Hello"));
    const { workflow } = await chats.handleFor("sue", agent, { type: "create", id: "c" });
    const post = (action) => chats.handleFor("sue", agent, { ...action, workflow });
    const attachments = [{ name: "a.txt", mime_type: "text/plain", data: btoa("notes") }];
    await (await post({ type: "send", id: "1", text: "First", attachments })).done;
    const [{ thread_ts, message_id, chatfold }] = await context.server.messages(workflow);
    await (await post({ type: "edit", id: "2", text: "Second", thread_ts, message_id })).done;
    const { share } = JSON.parse(JSON.stringify(await post({ type: "share", id: "3" })));
    await (await post({ type: "send", id: "4", text: "Later" })).done;

    const headers = { authorization: `Bearer ${share.token}` };
    const read = (path) =>
      fetch(`${context.server.url}/api/v4/ai/duo_workflows/workflows/${workflow}${path}`, { headers });
    const { messages } = await (await read("/messages")).json();
    expect(messages).toMatchObject([{ content: expect.stringContaining("Second") }, { content: "Hello" }]);
    const { attachment } = chatfold.parts.find((part) => part.attachment);
    expect(await (await read(`/attachments/${attachment}`)).text()).toBe("notes");
    await post({ type: "unshare", share: share.id });
    expect((await read("/messages")).status).toBe(404);
  });
});
