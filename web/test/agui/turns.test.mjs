import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { Chat, Conversation } from "../../src/client/index.ts";
import { isOwnRoute } from "../../src/client/post.ts";
import { withFields } from "../../src/react/acting.ts";
import { API } from "../support/index.mjs";
import { call, interrupted, reasoning, result, run, started, startStage, text } from "./support.mjs";

let stage;
beforeAll(async () => {
  stage = await startStage("--agent-reasoning");
});
afterAll(() => stage.close());

const state = (snapshot) => ({ type: "STATE_SNAPSHOT", snapshot });
const decide = (type, more) => ({ decisions: [{ type, ...more }] });
const contents = ({ messages }) => messages.map(({ content }) => content);
const approval = (toolCallId, ...properties) => ({
  id: `i-${toolCallId}`,
  reason: "tool_call",
  toolCallId,
  message: "May I?",
  responseSchema: { properties: Object.fromEntries(["approved", ...properties].map((name) => [name, {}])) },
});

/** Begins a run whose agent says so much, and then waits to be aborted. */
async function linger(chat, ...events) {
  chat.script = async function* (_, { closed }) {
    yield* [started, ...events.flat()];
    await closed;
  };
  await chat.post({ type: "send", text: "Go" });
}

async function draftsOf({ server, workflow }) {
  const chat = new Chat({ url: server.url, workflow, token: server.token, persist: false, fold: "server" });
  onTestFinished(() => chat.close());
  return () =>
    chat.state.drafts.map((draft) => draft.running?.name ?? draft.parts.map((part) => part.text).join("|"));
}

test("a turn shows its reasoning, calls, results, activities and subagents", async () => {
  const chat = await stage.newChat();
  const own = { subagentRunId: "s" };
  const activity = { messageId: "a", activityType: "plan" };
  await chat.sendBoth(
    "Weather?",
    run(
      reasoning("t", "Hm."),
      text("m1", "Looking."),
      call("c", "weather", { city: "Oslo" }, { parentMessageId: "m1" }),
      result("c", "Rain"),
      { type: "ACTIVITY_SNAPSHOT", ...activity, content: { done: 0 } },
      { type: "SUBAGENT_STARTED", name: "poet", ...own },
      text("task", "Rhyme it", { role: "user", ...own }),
      text("m2", "Rain again.", own),
      { type: "SUBAGENT_FINISHED", ...own },
      { type: "ACTIVITY_DELTA", ...activity, patch: [{ op: "replace", path: "/done", value: 1 }] },
      text("hidden", "Be brief.", { role: "system" }),
    ),
  );
  expect(await chat.messages()).toMatchObject([
    { message_type: "user", content: "Weather?" },
    { content: "", chatfold: { parts: [{ type: "reasoning", text: "Hm." }] } },
    {
      content: "Looking.",
      tool_info: { tool_calls: [{ id: "c", name: "weather", args: { city: "Oslo" } }] },
    },
    { correlation_id: "c", tool_info: { name: "weather", args: { city: "Oslo" }, tool_response: "Rain" } },
    { chatfold: { parts: [{ name: "plan", args: { done: 1 } }] } },
    { role: "poet", content: "Rain again." },
  ]);
  await chat.sendBoth("Thanks", run());
});

test("approvals are answered one by one, and the agent resumes once", async () => {
  const chat = await stage.newChat();
  const calls = ["a", "b", "c"].flatMap((id) => call(id, "pay", { sum: 9 }, { parentMessageId: "m" }));
  await chat.sendBoth(
    "Pay",
    interrupted(calls, approval("a"), approval("b", "editedArgs"), approval("c", "reason")),
  );
  expect(chat.run.interrupts[1].value).toEqual({
    actionRequests: [{ name: "pay", args: { sum: 9 }, description: "May I?" }],
    reviewConfigs: [{ actionName: "pay", allowedDecisions: ["approve", "edit", "reject"] }],
  });
  await expect(chat.send("Never mind")).rejects.toThrow("409");
  await expect(chat.answer({ "i-a": decide("edit", { args: {} }) })).rejects.toThrow(
    "one of: approve, reject",
  );
  await chat.answer({ "i-c": decide("reject", { message: "Too much" }) });
  const rest = { "i-a": decide("approve"), "i-b": decide("edit", { args: { sum: 1 } }) };
  await expect(chat.answer(rest, (_, { response }) => response.writeHead(429).end("Later"))).rejects.toThrow(
    "Later",
  );
  expect(await chat.ended()).toMatchObject({ state: "waiting", interrupts: [{ id: "i-a" }, { id: "i-b" }] });
  await chat.answer(rest, run(result("a", "Paid"), result("b", "Paid"), result("c", "Denied")));
  const payloads = {
    a: { approved: true },
    b: { approved: true, editedArgs: { sum: 1 } },
    c: { approved: false, reason: "Too much" },
  };
  await chat.expectSameOfClient({
    resume: Object.entries(payloads).map(([id, payload]) => ({
      interruptId: `i-${id}`,
      status: "resolved",
      payload,
    })),
  });
  expect((await chat.messages()).slice(2)).toMatchObject([
    { content: "Paid", chatfold: { decision: "approved" }, tool_info: { args: { sum: 9 } } },
    { content: "Paid", chatfold: { decision: "edited" }, tool_info: { args: { sum: 1 } } },
    { content: "Denied", status: "rejected" },
  ]);
});

test.each([
  [{ reason: "confirmation" }, decide("reject"), { payload: false }],
  [{ reason: "input_required" }, "Oslo", { payload: "Oslo" }],
  [{ reason: "input_required" }, null, { status: "cancelled" }],
  [{ reason: "x", responseSchema: { type: "integer" } }, "12", { payload: 12 }],
  [
    { reason: "x", responseSchema: { type: "object", properties: { city: { type: "string" } } } },
    "Oslo",
    { payload: { city: "Oslo" } },
  ],
])("the interrupt %j takes the answer %j", async (interrupt, answer, entry) => {
  const chat = await stage.newChat();
  await chat.sendBoth("Ask me", interrupted([], { id: "i", ...interrupt }));
  await chat.answer({ i: answer }, run());
  await chat.expectSameOfClient({ resume: [{ interruptId: "i", status: "resolved", ...entry }] });
});

test("a call that is left to the client waits for its result, unless the agent has gone on", async () => {
  const chat = await stage.newChat();
  await chat.sendBoth("One", run(call("own", "search", {}), text("m", "Found.")));
  expect(chat.run.state).toBe("finished");
  await chat.sendBoth("Two", run(call("c", "locate", {}), reasoning("t", "Hm.")));
  await chat.answer({ c: decide("respond", { message: "Oslo" }) }, run());
  expect(chat.inputs.at(-1).messages.at(-1)).toMatchObject({
    role: "tool",
    toolCallId: "c",
    content: "Oslo",
  });
  expect(chat.inputs.at(-1)).not.toHaveProperty("resume");
});

test("Stop keeps what was said, and leaves the agent no open call and no broken arguments", async () => {
  const chat = await stage.newChat();
  const drafts = await draftsOf(chat);
  const [start] = call("d", "write", {}, { parentMessageId: "m" });
  await linger(chat, call("c", "slow", {}), text("m", "Half"), start, {
    type: "TOOL_CALL_ARGS",
    toolCallId: "d",
    delta: '{"a":"b',
  });
  await expect.poll(drafts).toEqual(["slow", 'Half|{"a":"b']);
  expect((await chat.act({ type: "stop" })).state).toBe("stopped");
  const cancelled = expect.stringMatching(/^tool \(cancelled\)/);
  expect(await chat.lines()).toEqual([
    "user Go",
    "agent Calling `slow`",
    cancelled,
    "agent (stopped) Half",
    cancelled,
  ]);
  await chat.send("On", run());
  const error = { role: "tool", error: expect.stringContaining("cancelled") };
  expect(chat.inputs.at(-1).messages.slice(2, 5)).toEqual([
    expect.objectContaining({ toolCallId: "c", ...error }),
    {
      id: "m",
      role: "assistant",
      content: "Half",
      toolCalls: [{ id: "d", type: "function", function: { name: "write", arguments: '{"a":"b"}' } }],
    },
    expect.objectContaining({ toolCallId: "d", ...error }),
  ]);
});

test("an agent's error fails its run, and Retry asks the same again", async () => {
  const chat = await stage.newChat();
  const failed = await chat.send("Go", [
    started,
    ...text("m", "Well"),
    { type: "RUN_ERROR", message: "No credit" },
  ]);
  expect([failed.error, await chat.lines()]).toEqual([null, ["user Go", "agent (stopped) Well"]]);
  await chat.act({ type: "retry", run: failed.id }, run(text("n", "Done")));
  expect([contents(chat.inputs[1]), await chat.lines()]).toEqual([["Go"], ["user Go", "agent Done"]]);
});

test("the hooks post to the server's own route with their token, and give it to no other", async () => {
  const { server, workflow, inputs } = await stage.newChat({ owner: "ann" });
  const { token } = await server.request("POST", "/tokens", { owner: "ann", act: true });
  const tokens = [server.signToken([workflow], -5), token];
  const chat = new Chat({
    url: server.url,
    workflow,
    token: () => tokens.shift() ?? token,
    persist: false,
    fold: "server",
  });
  onTestFinished(() => chat.close());
  const own = `${server.url}${API}/actions`;
  const action = withFields(chat.authorized(own), { body: { model: "small" } });
  await new Conversation(chat, { action }).send("Go");
  expect([isOwnRoute(action), inputs[0].forwardedProps]).toEqual([true, { model: "small" }]);
  for (const other of [`${server.url}/act`, own.replace("127.0.0.1", "localhost")])
    expect(chat.authorized(other)).toBe(other);
});

test("more words of a message that is saved already stream too", async () => {
  const chat = await stage.newChat();
  const drafts = await draftsOf(chat);
  await linger(
    chat,
    text("m", "One."),
    call("c", "f", {}, { parentMessageId: "m" }),
    result("c", "ok"),
    text("m", " Two."),
  );
  await expect.poll(drafts).toEqual([" Two."]);
  await chat.act({ type: "stop" });
  expect(await chat.lines()).toEqual(["user Go", "agent One. Two.", "tool ok"]);
});

test("a retry and an edit go back to the messages and the state of that time, with the files", async () => {
  const chat = await stage.newChat();
  await chat.send("One", run(text("a", "1"), state({ n: 1 })));
  const attachments = [{ name: "notes.md", mime_type: "application/octet-stream", data: btoa("# Hi") }];
  await chat.send("Two", run(text("b", "2"), state({ n: 2 })), { attachments });
  const file = {
    type: "document",
    source: { type: "data", value: btoa("# Hi"), mimeType: "text/plain" },
    metadata: { filename: "notes.md" },
  };
  const [, , asked, answered] = await chat.messages();
  const bytes = await chat.server.fetch(
    "GET",
    `/${chat.workflow}/attachments/${asked.chatfold.parts[1].attachment}`,
  );
  expect(await bytes.text()).toBe("# Hi");
  for (const [type, { thread_ts, message_id }, words] of [
    ["retry", answered, "Two"],
    ["edit", asked, "Three"],
  ]) {
    await chat.act({ type, thread_ts, message_id, text: words }, run(text(type, "again")));
    expect(chat.inputs.at(-1).state).toEqual({ n: 1 });
    expect(contents(chat.inputs.at(-1))).toEqual(["One", "1", [{ type: "text", text: words }, file]]);
  }
  expect((await chat.messages())[2]).toMatchObject({ content: "Three\n[file]", alternative_count: 1 });
});

test("snapshots change what the agent gets, and show no message twice", async () => {
  const chat = await stage.newChat();
  const snapshot = (...messages) => ({ type: "MESSAGES_SNAPSHOT", messages });
  await chat.sendBoth("One", ({ messages }) =>
    run(text("streamed", "1"), snapshot(...messages, { id: "final", role: "assistant", content: "1" })),
  );
  const earlier = chat.client.messages;
  await chat.sendBoth("Two", ({ messages }) => run(snapshot(messages.at(-1)), text("b", "2")));
  await chat.sendBoth("Three", ({ messages }) =>
    run(snapshot(earlier[0], messages[0], { ...messages[1], content: "[removed]" })),
  );
  expect(contents(chat.inputs.at(-1))).toEqual(["Two", "2", "Three"]);
  expect(await chat.lines()).toEqual(["user One", "agent 1", "user Two", "agent [removed]", "user Three"]);
});

test("an agent may stream each answer under one id, and name it in a snapshot", async () => {
  const chat = await stage.newChat();
  for (const n of ["1", "2", "3"]) {
    const tagged = (messages) => messages.map((message) => ({ ...message, metadata: { n } }));
    const answer = { id: `final-${n}`, role: "assistant", content: `Answer ${n}` };
    await chat.sendBoth(n, ({ messages }) =>
      run(text("streamed", answer.content), {
        type: "MESSAGES_SNAPSHOT",
        messages: [...tagged(messages), answer],
      }),
    );
  }
  expect(await chat.lines()).toEqual(["1", "2", "3"].flatMap((n) => [`user ${n}`, `agent Answer ${n}`]));
});

test("an imported chat goes on, and a redaction reaches the agent", async () => {
  const chat = await stage.newChat();
  const toolCalls = [
    { id: "c", type: "function", function: { name: "f", arguments: "{}" }, encryptedValue: "sig" },
  ];
  const messages = [
    { id: "s", role: "system", content: "Be brief." },
    { id: "u", role: "user", content: "My key is sk-12345678" },
    { id: "a", role: "assistant", toolCalls },
    { id: "r", role: "tool", toolCallId: "c", content: "", error: "No access" },
  ];
  const store = (list) =>
    chat.server.request("POST", "/turns/import", { format: "ag-ui", key: chat.key, messages: list });
  await expect(store([{ role: "user", parts: [] }])).rejects.toThrow(
    "messages[0] is no message of the format ag-ui",
  );
  await store(messages);
  expect(await chat.lines()).toEqual([
    "user My key is sk-12345678",
    "agent Calling `f`",
    "tool (failure) No access",
  ]);
  chat.client.setMessages(messages);
  await chat.sendBoth("Go on", run(state({ key: "sk-12345678" })));
  await chat.server.request("POST", `/${chat.workflow}/redactions`, { text: "sk-12345678" });
  await chat.send("And on", run());
  expect(JSON.stringify(chat.inputs.at(-1))).not.toContain("sk-12345678");
});

test("what a server that died had shown stays, and its call's outcome is unknown", async () => {
  const own = await startStage("--run-lease", "1s");
  onTestFinished(() => own.close());
  const chat = await own.newChat();
  const drafts = await draftsOf(chat);
  await linger(chat, call("c", "pay", {}), text("m", "Paying").slice(0, 2));
  await expect
    .poll(async () => [drafts(), await chat.lines()])
    .toEqual([
      ["pay", "Paying"],
      ["user Go", "agent Calling `pay`"],
    ]);
  await own.server.stop("SIGKILL");
  await own.server.start();
  expect(await chat.ended()).toMatchObject({ state: "lost", error: expect.stringContaining("`pay`") });
  await chat.send("Well?", run());
  expect((await chat.lines()).slice(2)).toEqual([
    expect.stringMatching(/^tool \(unknown\)/),
    "agent (stopped) Paying",
    "user Well?",
  ]);
});
