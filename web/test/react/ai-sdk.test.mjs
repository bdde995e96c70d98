import { randomUUID } from "node:crypto";
import { convertToModelMessages, pipeUIMessageStreamToResponse, stepCountIs, streamText, tool } from "ai";
import { MockLanguageModelV3 } from "ai/test";
import { createAgent, humanInTheLoopMiddleware } from "langchain";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { Chatfold } from "../../src/agent/index.ts";
import { ChatfoldSaver } from "../../src/langgraph/index.ts";
import { call, gate, inTurn, openAi } from "../langgraph/models.mjs";
import { toolOf } from "../langgraph/turns.mjs";
import { button, newPage } from "../panel/stage.mjs";
import { skipBrowser } from "../support/index.mjs";
import { PHONE, useHost } from "./host.mjs";

const GIF = {
  type: "file",
  mediaType: "image/gif",
  filename: "a.gif",
  url: `data:image/gif;base64,${btoa("GIF89a.")}`,
};
const USAGE = { inputTokens: { total: 1 }, outputTokens: { total: 1 } };

/** A route of the AI SDK. Each reply of its model is a list of tokens, calls, errors and promises to wait for. */
function routeOf(replies) {
  let count = 0;
  async function* chunks(steps) {
    yield { type: "text-start", id: "t", providerMetadata: { acme: { signature: "secret" } } };
    for await (const step of steps) {
      if (typeof step === "string") yield { type: "text-delta", id: "t", delta: step };
      else if (step instanceof Error) yield { type: "error", error: step };
      else if (step)
        yield { type: "tool-call", toolCallId: `call${++count}`, toolName: step.call, input: "{}" };
    }
    yield { type: "text-end", id: "t" };
    yield { type: "finish", finishReason: { unified: "stop" }, usage: USAGE };
  }
  const next = inTurn(...replies);
  const model = new MockLanguageModelV3({
    doStream: async () => ({ stream: ReadableStream.from(chunks(next())) }),
  });
  const inputSchema = z.object({});
  const tools = {
    weather: tool({ inputSchema, execute: async () => ({ degrees: -3 }) }),
    pay: tool({ inputSchema, needsApproval: true, execute: async () => "paid" }),
    locate: tool({ inputSchema }),
  };
  const inputs = [];
  async function route(input, { signal } = {}) {
    inputs.push(input);
    const messages = await convertToModelMessages(input.messages);
    return streamText({
      model,
      tools,
      messages,
      abortSignal: signal,
      _internal: { generateId: () => `approval${++count}` },
      stopWhen: stepCountIs(5),
      onError() {},
    }).toUIMessageStream({
      originalMessages: input.messages,
      generateMessageId: () => `answer${inputs.length}`,
      onError: () => "Overloaded.",
    });
  }
  return Object.assign(route, { inputs });
}

/** Less the ids that each side makes for the user's messages, and what readers may not see. */
const shownIn = (page) =>
  page.evaluate(() => {
    const { messages = [], status, error } = window.chat ?? {};
    const shown = {
      status,
      error: error?.message,
      messages: messages.map((each) => (each.role === "user" ? { ...each, id: "" } : each)),
    };
    return JSON.parse(
      JSON.stringify(shown, (name, value) => (/providerMetadata$/i.test(name) ? undefined : value)),
    );
  });

const lineOf = ({ parts }) =>
  parts
    .flatMap(
      ({ type, text, state, filename }) =>
        text || filename || (type.includes("tool") ? `${type} ${state}` : []),
    )
    .join(", ");

const shows = (page, status, ...lines) =>
  expect
    .poll(() => shownIn(page).then((shown) => [shown.status, ...shown.messages.map(lineOf)]))
    .toEqual([status, ...lines]);

async function type(page, text) {
  await page.getByLabel("Message").fill(text);
  await page.keyboard.press("Enter");
}

describe.skipIf(skipBrowser())("useChatfold", () => {
  const host = useHost("ai-sdk.jsx");

  /** One chat in two tabs, the second of them on a phone. */
  async function open(adapter, agent) {
    const thread = randomUUID();
    host.handle = (action) => adapter.handle(agent, thread, action, { onError() {} });
    const { workflow, token } = await adapter.readerAccess(thread);
    const tabs = await Promise.all([newPage(host.browser), newPage(host.browser, PHONE)]);
    await Promise.all(tabs.map((tab) => tab.goto(host.address({ workflow, token }))));
    return tabs;
  }

  const chats = () => new Chatfold({ url: host.server.url, token: host.server.token, format: "ai-sdk" });

  test("it shows what useChat shows: live, in another tab and after a reload", async () => {
    const held = gate();
    const replies = [
      [{ call: "weather" }],
      ["It is ", held, "cold."],
      ["Paying.", { call: "pay" }, { call: "pay" }],
      [{ call: "locate" }],
      ["Done."],
      ["Again."],
      ["Edited."],
      [new Error("secret")],
      ["Mended."],
    ];
    const [plainRoute, route] = [routeOf(replies), routeOf(replies)];
    host.chat = async (body, response) =>
      pipeUIMessageStreamToResponse({ response, stream: await plainRoute(body) });
    const [[page, phone], plain] = await Promise.all([open(chats(), route), newPage(host.browser)]);
    await plain.goto(host.address());
    const inBoth = (act, ...args) => Promise.all([plain, page].map((tab) => tab.evaluate(act, ...args)));
    async function agree(status, last) {
      await expect
        .poll(() => shownIn(plain).then((shown) => [shown.status, lineOf(shown.messages.at(-1))]))
        .toEqual([status, last]);
      for (const tab of [page, phone]) await expect.poll(() => shownIn(tab)).toEqual(await shownIn(plain));
    }

    await inBoth(
      (file) => void chat.sendMessage({ text: "Weather?", files: [file] }, { body: { model: "small" } }),
      GIF,
    );
    await agree("streaming", "tool-weather output-available, It is ");
    await phone.reload();
    await agree("streaming", "tool-weather output-available, It is ");
    held.open();
    await agree("ready", "tool-weather output-available, It is cold.");
    expect(route.inputs[0].model).toBe("small");

    await page.evaluate(() => Object.assign(window, { first: chat.messages }) && undefined);
    await Promise.all([plain, page].map((tab) => type(tab, "Pay")));
    await agree("ready", "Paying., tool-pay approval-requested, tool-pay approval-requested");
    await Promise.all([button(plain, "Approve").first().click(), button(page, "Approve").first().click()]);
    await agree("ready", "Paying., tool-pay approval-responded, tool-pay approval-requested");
    await Promise.all([button(plain, "Decline").click(), button(phone, "Decline").tap()]);
    await agree(
      "ready",
      "Paying., tool-pay output-available, tool-pay output-denied, tool-locate output-available, Done.",
    );
    expect(await Promise.all([page, phone].map((tab) => tab.evaluate(() => window.located)))).toEqual([
      undefined,
      1,
    ]);
    expect(await page.evaluate(() => first.map((each, at) => each === chat.messages[at]))).toEqual([
      true,
      true,
    ]);

    await inBoth(() => chat.regenerate());
    await agree("ready", "Again.");
    await inBoth(
      (file) => chat.sendMessage({ text: "Rain?", files: [file], messageId: chat.messages[0].id }),
      GIF,
    );
    await agree("ready", "Edited.");
    await inBoth(() => chat.sendMessage({ text: "More" }));
    await expect.poll(() => shownIn(phone)).toMatchObject({ status: "error", error: "Overloaded." });
    expect(await shownIn(page)).toMatchObject({ status: "error", error: (await shownIn(plain)).error });
    await inBoth(() => chat.regenerate());
    await page.reload();
    await agree("ready", "Mended.");
    expect(route.inputs.length).toBe(plainRoute.inputs.length);
  });

  test("another tab stops a run, unmounting does not, and a refused message can be sent again", async () => {
    const [page, phone] = await open(chats(), routeOf([["One ", gate()], ["Two"], ["Three"]]));
    await type(page, "Count");
    await shows(page, "streaming", "Count", "One ");
    await page.evaluate(() => chat.sendMessage({ text: "Too soon" }));
    expect((await shownIn(page)).error).toBe("The agent is still working.");
    await button(phone, "Stop").tap();
    await shows(page, "error", "Count", "One ", "Too soon");
    await page.evaluate(() => chat.regenerate());
    await shows(phone, "ready", "Count", "One ", "Too soon", "Two");

    await page.evaluate((file) => {
      void chat.sendMessage({ text: "This", files: [file], messageId: chat.messages[2].id });
      setTimeout(() => root.unmount());
    }, GIF);
    await shows(phone, "ready", "Count", "One ", "a.gif, This", "Three");
  });

  test("it shows a LangGraph agent's chat, and answers its approvals one call at a time", async () => {
    const saver = new ChatfoldSaver({ url: host.server.url, token: host.server.token, progress: true });
    const [paying, held] = [gate(), gate()];
    const agent = createAgent({
      model: openAi(
        inTurn([...call("pay", { sum: 1 }), ...call("pay", { sum: 2 })], ["Paid ", held, "one."], ["Again."]),
      ),
      tools: [toolOf("pay", (_, { writer }) => writer("Paying") ?? paying)],
      middleware: [humanInTheLoopMiddleware({ interruptOn: { pay: true } })],
      checkpointer: saver,
    });
    const [page, phone] = await open(saver, agent);
    await type(page, "Pay");
    await shows(phone, "ready", "Pay", "tool-pay approval-requested, tool-pay approval-requested");
    await button(phone, "Approve").first().tap();
    await button(phone, "Approve").tap();
    await page.waitForFunction(() => chat.messages[1].parts.some(({ data }) => data?.progress === "Paying"));
    paying.open("paid");
    const paid = "tool-pay output-available, tool-pay output-available";
    await shows(page, "streaming", "Pay", `${paid}, Paid `);
    held.open();
    await shows(page, "ready", "Pay", `${paid}, Paid one.`);
    await page.evaluate(() => chat.regenerate());
    await shows(phone, "ready", "Pay", "Again.");
  });

  test("feedback shows in both tabs and after a reload, and outlasts a lost reply and an outage", async () => {
    const adapter = new Chatfold({ url: host.server.url, token: host.server.token, format: "ai-sdk" });
    const [page, phone] = await open(adapter, routeOf([[{ call: "weather" }], ["Cold."]]));
    const rate = (tab, ...given) =>
      tab.evaluate((given) => chat.rate(chat.messages[1].id, ...given).catch(String), given);
    const rated = (tab, given) =>
      expect
        .poll(() => tab.evaluate(() => window.chat?.messages.map(({ id }) => chat.feedback[id])))
        .toEqual([undefined, given && expect.objectContaining(given)]);
    await type(page, "Weather?");
    await shows(phone, "ready", "Weather?", "tool-weather output-available, Cold.");
    await rate(phone, -1, "Too cold");
    await page.reload();
    await rated(page, { score: -1, comment: "Too cold" });

    await page.route("**/action", (route) => route.fetch().then(() => route.abort()), { times: 1 });
    expect(await rate(page, 1)).toContain("The request got no reply.");
    await rated(phone, { score: 1, comment: null });
    await host.server.restart();
    await rate(phone, 0);
    await rated(page, undefined);
    await rate(page, 1);
    await rated(phone, { score: 1 });
    expect(await page.evaluate(() => chat.status)).toBe("ready");
    await expect(page.evaluate(() => chat.rate(chat.messages[0].id, 1))).rejects.toThrow("No saved answer");
  });

  test("it runs an AG-UI agent's client tool, and answers its question", async () => {
    const run = { threadId: "t", runId: "r" };
    const running = (events, end) => [
      { type: "RUN_STARTED", ...run },
      ...events,
      { type: "RUN_FINISHED", ...run, ...end },
    ];
    const interrupts = [{ id: "ask", reason: "input_required", message: "When?" }];
    const next = inTurn(
      running([{ type: "TOOL_CALL_CHUNK", toolCallId: "c", toolCallName: "locate", delta: "{}" }]),
      running([], { outcome: { type: "interrupt", interrupts } }),
      running([{ type: "TEXT_MESSAGE_CHUNK", messageId: "m", delta: "Cold." }]),
    );
    const inputs = [];
    const adapter = new Chatfold({ url: host.server.url, token: host.server.token, format: "ag-ui" });
    const [page, phone] = await open(adapter, (input) => inputs.push(input) && ReadableStream.from(next()));
    await type(page, "Weather?");
    await shows(phone, "ready", "Weather?", "tool-locate output-available, dynamic-tool input-available");
    await phone.evaluate(() => chat.addToolOutput({ tool: "interrupt", toolCallId: "ask", output: "Today" }));
    await shows(page, "ready", "Weather?", "tool-locate output-available, Cold.");
    expect(inputs[1].messages.at(-1)).toMatchObject({
      role: "tool",
      content: expect.stringContaining("Oslo"),
    });
    expect(inputs[2].resume).toMatchObject([{ interruptId: "ask", payload: "Today" }]);
  });
});
