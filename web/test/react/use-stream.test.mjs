import { randomUUID } from "node:crypto";
import { createAgent, humanInTheLoopMiddleware, todoListMiddleware } from "langchain";
import { describe, expect, onTestFinished, test } from "vitest";
import { Chatfold } from "../../src/agent/index.ts";
import { ChatfoldSaver } from "../../src/langgraph/index.ts";
import { saying } from "../agent/support.mjs";
import { call, gate, inTurn, openAi } from "../langgraph/models.mjs";
import { toolOf } from "../langgraph/turns.mjs";
import { button, newPage } from "../panel/stage.mjs";
import { skipBrowser } from "../support/index.mjs";
import { PHONE, useHost } from "./host.mjs";

const shownIn = (page) =>
  page.evaluate(() => {
    const { messages = [], toolCalls = [], interrupts = [], isLoading, error, values } = window.stream ?? {};
    return {
      said: messages.map(({ type, text }) => `${type}: ${text}`),
      calls: toolCalls.map(({ name, args, status, output }) => [name, args, status, output]),
      asks: interrupts.map(({ value }) => value.actionRequests[0].name),
      channels: Object.keys(values ?? {}).sort(),
      isLoading,
      error: error?.message,
    };
  });

const show = (tabs, shown) =>
  Promise.all(tabs.map((tab) => expect.poll(() => shownIn(tab)).toMatchObject(shown)));

const wholeMessages = (page) => page.evaluate(() => JSON.stringify(stream.messages));

async function type(page, text) {
  await page.getByLabel("Message").fill(text);
  await page.keyboard.press("Enter");
}

describe.skipIf(skipBrowser())("ChatfoldTransport", () => {
  const host = useHost("use-stream.jsx");

  /** One chat under useStream, and on a phone under useChatfoldStream. */
  async function open(adapter, agent) {
    const thread = randomUUID();
    host.handle = (action) =>
      adapter.handle(agent, thread, action, { onError() {}, errorText: () => "It broke." });
    const { workflow, token } = await adapter.readerAccess(thread);
    const tabs = await Promise.all([newPage(host.browser), newPage(host.browser, PHONE)]);
    const [origins, strays] = [[host.server.url, host.address()].map((url) => new URL(url).origin), []];
    const isStray = ({ origin }) => !origins.includes(origin);
    onTestFinished(() => expect(strays).toEqual([]));
    for (const tab of tabs)
      await tab.route(isStray, (route) => strays.push(route.request().url()) && route.abort());
    await tabs[0].goto(host.address({ workflow, token }));
    await tabs[1].goto(host.address({ workflow, token, hook: true }));
    return tabs;
  }

  function openGraph(replies, middleware = []) {
    const saver = new ChatfoldSaver({
      url: host.server.url,
      token: host.server.token,
      readerChannels: ["todos"],
    });
    const tools = [toolOf("pay", ({ sum }) => `paid ${sum}`)];
    return open(
      saver,
      createAgent({ model: openAi(inTurn(...replies)), tools, middleware, checkpointer: saver }),
    );
  }

  test("messages, calls, values and interrupts show live, in another tab and after a reload", async () => {
    const [held, todos] = [gate(), [{ content: "Pay", status: "pending" }]];
    const tabs = await openGraph(
      [call("write_todos", { todos }), ["I will ", held, "pay.", ...call("pay", { sum: 1 })], ["Done."]],
      [todoListMiddleware(), humanInTheLoopMiddleware({ interruptOn: { pay: true } })],
    );
    const [page, phone] = tabs;
    await type(page, "Pay");
    const start = ["human: Pay", "ai: ", expect.stringMatching(/^tool: Updated todo/)];
    await show(tabs, { said: [...start, "ai: I will "], isLoading: true, channels: ["messages", "todos"] });
    await phone.reload();
    await show([phone], { said: [...start, "ai: I will "], isLoading: true });
    expect(await phone.evaluate(() => stream.values.todos)).toEqual(todos);
    await page.evaluate(() => Object.assign(window, { first: stream.messages.slice(0, 3) }) && undefined);
    held.open();
    await show(tabs, { said: [...start, "ai: I will pay."], asks: ["pay"], isLoading: false });
    expect(await page.evaluate(() => first.every((each, at) => each === stream.messages[at]))).toBe(true);
    await page.reload();
    await show([page], { asks: ["pay"], isLoading: false });

    await page.evaluate(() =>
      stream.respond({ decisions: [{ type: "edit", editedAction: { name: "pay", args: { sum: 2 } } }] }),
    );
    const calls = [
      expect.arrayContaining(["write_todos", "finished"]),
      ["pay", { sum: 2 }, "finished", "paid 2"],
    ];
    const end = {
      said: [...start, "ai: I will pay.", "tool: paid 2", "ai: Done."],
      calls,
      asks: [],
      isLoading: false,
    };
    await show(tabs, end);
    await page.reload();
    await show([page], end);
    expect(await wholeMessages(phone)).toBe(await wholeMessages(page));
  });

  test("Stop stops the agent, from the tab that began the run and from one that joined it", async () => {
    const tabs = await openGraph([["One", gate()], ["Two", gate()], ["Three"]]);
    const [page, phone] = tabs;
    const said = [];
    for (const [word, stopper] of [
      ["One", page],
      ["Two", phone],
    ]) {
      await type(page, "Count");
      said.push("human: Count", `ai: ${word}`);
      await show(tabs, { said, isLoading: true });
      await button(stopper, "Stop").click();
      await show(tabs, { said, isLoading: false, error: undefined });
    }
    await phone.evaluate(() => stream.submit({ messages: ["More"] }));
    await show(tabs, { said: [...said, "human: More", "ai: Three"], isLoading: false });
  });

  test("it shows an AI SDK agent's chat with its file, a failure, a retry and another tab's edit", async () => {
    const chats = new Chatfold({ url: host.server.url, token: host.server.token, format: "ai-sdk" });
    const next = inTurn([{ type: "error", errorText: "Overloaded." }], saying("A cat."), saying("A dog."));
    const tabs = await open(chats, () => ReadableStream.from(next()));
    const [page, phone] = tabs;
    const content = [
      { type: "text", text: "What?" },
      { type: "image", mimeType: "image/gif", data: btoa("GIF89a.") },
    ];
    await page.evaluate((content) => stream.submit({ messages: [{ type: "human", content }] }), content);
    await show(tabs, { said: ["human: What?"], error: "Overloaded.", isLoading: false });
    await page.evaluate(() => stream.submit(null));
    await show(tabs, { said: ["human: What?", "ai: A cat."], error: undefined, isLoading: false });
    const bytes = async () =>
      (await stream.transport.attachment(stream.messages[0].content[0].fileId)).text();
    expect(await phone.evaluate(bytes)).toBe("GIF89a.");

    const [{ thread_ts, message_id }] = await phone.evaluate(() => stream.transport.state.messages);
    await host.handle({ type: "edit", id: "edit", thread_ts, message_id, text: "And now?" });
    await show(tabs, { said: ["human: And now?", "ai: A dog."], isLoading: false });

    const sockets = [];
    page.on("websocket", (socket) => sockets.push(socket));
    await page.reload();
    await expect.poll(() => sockets.length).toBe(1);
    await page.evaluate(() => root.unmount());
    await expect.poll(() => sockets[0].isClosed()).toBe(true);
  });

  test("feedback goes through the transport or the hook, and shows in both", async () => {
    const [theirs, ours] = await openGraph([["Hi."]]);
    await type(theirs, "Hello");
    await show([theirs, ours], { said: ["human: Hello", "ai: Hi."], isLoading: false });
    await theirs.evaluate(() => transport.rate(stream.messages[1].id, -1, "Curt"));
    await expect
      .poll(() => ours.evaluate(() => stream.feedback[stream.messages[1].id]))
      .toMatchObject({ score: -1, comment: "Curt" });
    await ours.evaluate(() => stream.rate(stream.messages[1].id, 1));
    await theirs.reload();
    await expect
      .poll(() => theirs.evaluate(() => window.transport?.feedback[stream.messages[1]?.id]))
      .toMatchObject({ score: 1, comment: null });
  });

  test("a subscription that comes late gets a tool's progress, and the chat goes on as it was", async () => {
    const saver = new ChatfoldSaver({ url: host.server.url, token: host.server.token, progress: true });
    const held = gate();
    const tools = [toolOf("pay", (_, { writer }) => writer({ step: 1 }) ?? held)];
    const tabs = await open(
      saver,
      createAgent({ model: openAi(inTurn(call("pay"), ["Done."])), tools, checkpointer: saver }),
    );
    await type(tabs[0], "Pay");
    await show(tabs, { calls: [["pay", {}, "running", null]] });
    const first = await tabs[0].evaluate(async () => {
      for await (const event of await stream.getThread().subscribe({ channels: ["custom"] }))
        return event.params.data;
    });
    expect(first).toEqual({ payload: { step: 1 } });
    held.open("paid");
    await show(tabs, { said: ["human: Pay", "ai: ", "tool: paid", "ai: Done."], isLoading: false });
  });
});
