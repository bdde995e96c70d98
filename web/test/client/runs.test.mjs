import { describe, expect, test } from "vitest";
import { Drafts } from "../../src/client/drafts.ts";
import { message, skipBrowser, startRun } from "../support/index.mjs";
import { useWorld } from "./world.mjs";

describe("drafts", () => {
  const text = (draft, text) => ({ draft, part: 0, type: "text", text });

  test("parts stand in the order of their numbers, and an unchanged draft keeps its identity", () => {
    const drafts = new Drafts();
    const call = { draft: "a", part: 7, type: "tool_call", name: "find", id: "c1", text: '{"q' };
    drafts.apply({
      run: { state: "running" },
      whole: true,
      changes: [call, text("a", "Hi"), text("b", "x")],
    });
    const before = drafts.list();
    drafts.apply({ changes: [{ draft: "a", part: 7, text: '":1}' }] });
    expect(drafts.list()[0]).toEqual({
      key: "a",
      content: "Hi",
      parts: [
        { type: "text", text: "Hi" },
        { type: "tool_call", name: "find", id: "c1", text: '{"q":1}' },
      ],
    });
    expect(drafts.list()[1]).toBe(before[1]);
  });

  test("a lost run keeps its text, but nothing of it is still running", () => {
    const drafts = new Drafts();
    const changes = [text("a", "So far"), { draft: "b", running: { type: "tool", name: "find" } }];
    changes.push({ draft: "c", running: { type: "subgraph", name: "research" } });
    const said = () => drafts.list().map(({ content, running, unknown }) => content || { running, unknown });
    drafts.apply({ run: { state: "lost" }, whole: true, changes });
    expect(said()).toEqual(["So far", { unknown: { name: "find" } }]);
    drafts.apply({ run: { state: "running" } });
    expect(said()).toEqual(["So far", { running: changes[1].running }, { running: changes[2].running }]);
  });
});

describe.skipIf(skipBrowser())("a run", () => {
  const world = useWorld();

  test.each([
    ["live", "pass"],
    ["polling", "refuse"],
  ])(
    "its draft grows, survives a reload and gives way to its message at once (%s)",
    async (connection, sockets) => {
      world.gateway.sockets = sockets;
      const chat = await world.chat("question");
      const run = await startRun(chat);
      const tab = await world.open(chat, { fold: "server" });
      await run.say("d", "An ");
      await tab.until({ connection, run: { id: run.id, state: "running" }, drafts: [{ content: "An " }] });

      await tab.reload();
      await run.say("d", "answer");
      await tab.until({ connection, contents: ["question"], drafts: [{ key: "d", content: "An answer" }] });
      await tab.page.evaluate(() => states.splice(0));
      await chat.append([message("agent", "An answer", { chatfold: { draft: "d" } })]);
      await tab.until({ contents: ["question", "An answer"], drafts: [] });
      await run.change({ draft: "d", drop: true });
      await run.end("failed", { error: "No credit" });
      await tab.until({ run: { state: "failed", error: "No credit" } });
      const counts = await tab.page.evaluate(() =>
        states.map((each) => each.messages.length + each.drafts.length),
      );
      expect(new Set(counts)).toEqual(new Set([2]));
    },
  );

  test("a page that was busy takes the text that queued up in one change", async () => {
    const chat = await world.chat("question");
    await startRun(chat);
    const tab = await world.tab();
    await tab.page.evaluate(() => {
      window.WebSocket = class extends WebSocket {
        constructor(url) {
          super(url);
          window.socket = this;
        }
      };
    });
    await tab.start({ workflow: chat.id, token: world.server.signToken([chat.id]), fold: "server" });
    await tab.until({ run: { state: "running" } });
    await tab.page.evaluate(() => {
      states.length = 0;
      const data = JSON.stringify({
        type: "run",
        changes: [{ draft: "d", part: 0, type: "text", text: "x" }],
      });
      for (let count = 0; count < 50; count++) socket.dispatchEvent(new MessageEvent("message", { data }));
    });
    await tab.until({ drafts: [{ content: "x".repeat(50) }] });
    expect(await tab.page.evaluate(() => states.length)).toBe(1);
  });

  test("an action keeps its id until it is accepted, and a refusal carries the application's words", async () => {
    const chat = await world.chat("question");
    const tab = await world.visit(chat, { fold: "server" });
    const { outcomes, posted } = await tab.page.evaluate(async () => {
      const replies = [
        () => Promise.reject(new TypeError("Failed to fetch")),
        () => new Response("<h1>Bad Gateway</h1>", { status: 502 }),
        () => Response.json({ message: "Slow down" }, { status: 429 }),
        () => new Response("Not yours", { status: 403 }),
        () => new Response(null, { status: 202 }),
        () => new Response(null, { status: 202 }),
      ];
      const [outcomes, posted] = [[], []];
      const conversation = new client.Conversation(chat, {
        action: async (action) => replies[posted.push(action) - 1](),
      });
      for (const _ of replies) {
        const twice = Promise.all([conversation.send("yes"), conversation.send("yes")]);
        outcomes.push(
          await twice.then(
            () => "accepted",
            ({ status, message }) => `${status} ${message}`,
          ),
        );
      }
      return { outcomes, posted };
    });
    expect(outcomes).toEqual(["0 ", "502 ", "429 Slow down", "403 Not yours", "accepted", "accepted"]);
    expect(posted[0]).toEqual({ type: "send", text: "yes", workflow: chat.id, id: expect.any(String) });
    expect(posted.map(({ id }) => id === posted[0].id)).toEqual([true, true, true, true, true, false]);
  });
});
