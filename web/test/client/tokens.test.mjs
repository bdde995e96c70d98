import { describe, expect, test } from "vitest";
import { API, skipBrowser } from "../support/index.mjs";
import { say, useWorld } from "./world.mjs";

const serverFolds = { fold: "server" };
const refused = (kind) => ({
  connection: "closed",
  source: "none",
  contents: [],
  cursor: null,
  error: { kind },
});

describe.skipIf(skipBrowser())("tokens and refusals", () => {
  const world = useWorld();

  /** Opens `chat` with a token function that answers with `issue(call)`, and returns the tab and the tokens. */
  async function openRenewing(chat, issue) {
    const issued = [];
    let calls = 0;
    await world.context.exposeFunction("nextToken", () => {
      issued.push(issue(calls++));
      return issued.at(-1);
    });
    const tab = await world.tab();
    await tab.start({ workflow: chat.id, ...serverFolds });
    return { tab, issued };
  }

  test("a token is renewed on the open socket before it expires", async () => {
    const chat = await world.chat("one");
    await world.context.clock.install();
    const { tab, issued } = await openRenewing(chat, (call) =>
      world.server.signToken([chat.id], 60 + call * 600),
    );
    await tab.until({ connection: "live" });
    await world.context.clock.fastForward(45_000);
    await expect.poll(() => tab.sent.at(-1).type).toBe("token");
    expect(tab.sent.at(-1).token).toBe(issued[1]);

    await say(chat, "two");
    await tab.until({ contents: ["one", "two"] });
    expect(world.gateway.socketAttempts).toBe(1);
  });

  test("an expired token is replaced, and the stored copy stays", async () => {
    const chat = await world.chat("one");
    await world.visit(chat, serverFolds);
    const { tab } = await openRenewing(chat, (call) =>
      world.server.signToken([chat.id], call === 0 ? -600 : 600),
    );
    await tab.until({ connection: "live", contents: ["one"], error: null });
    expect(tab.items).toEqual([]);
  });

  test("a token function that fails is asked again", async () => {
    const chat = await world.chat("one");
    const { tab } = await openRenewing(chat, (call) => {
      if (call === 0) throw new Error("the application is away");
      return world.server.signToken([chat.id]);
    });
    await tab.until({ connection: "live", contents: ["one"] });
  });

  test("a function that only gives refused tokens is asked twice", async () => {
    const chat = await world.chat("secret");
    await world.visit(chat, serverFolds);
    const { tab, issued } = await openRenewing(chat, () => "revoked");
    await tab.until(refused("unauthorized"));
    expect(issued).toHaveLength(2);
  });

  describe.each(["pass", "refuse"])("when the network lets sockets %s", (sockets) => {
    test.each([
      ["a revoked token", "unauthorized", () => "revoked"],
      ["another user's token", "not_found", (chat) => world.server.signToken([chat.id + 1])],
    ])("%s is not left looking at the stored copy", async (_, kind, token) => {
      const chat = await world.chat("secret");
      const tab = await world.visit(chat, serverFolds);
      world.gateway.sockets = sockets;
      await tab.reload({ token: token(chat) });
      await tab.until(refused(kind));
      await expect.poll(() => tab.stored("steps")).toEqual([]);
      expect(await tab.stored("chats")).toEqual([]);
    });
  });

  test("a plain token that expires on an open socket ends the chat", async () => {
    const chat = await world.chat("secret");
    const tab = await world.tab();
    await tab.start({ workflow: chat.id, token: world.server.signToken([chat.id], 1), ...serverFolds });
    await tab.until(refused("unauthorized"));
  });

  test("deleting the workflow empties the chat and erases its copy", async () => {
    const chat = await world.chat("one");
    const tab = await world.visit(chat, serverFolds);
    await world.server.request("DELETE", `/${chat.id}`);
    await tab.until(refused("not_found"));
    await expect.poll(() => tab.stored("steps")).toEqual([]);
  });

  test.each([
    [404, "text/html", "<h1>No route</h1>"],
    [401, "text/plain", "Unauthorized"],
    [404, "application/json", '{"message":"no Route matched with those values"}'],
    [401, "application/json", '{"message":"Unauthorized"}'],
    [403, "application/json", '{"message":"Forbidden"}'],
  ])("a proxy's %s in %s is an outage, and erases nothing", async (status, type, body) => {
    const chat = await world.chat("one");
    const tab = await world.visit(chat, serverFolds);
    world.gateway.sockets = "refuse";
    world.gateway.serve(`${API}/${chat.id}`, type, body, { status });
    await tab.reload();
    await tab.until({ connection: "offline", contents: ["one"], error: null });
    expect(await tab.stored("steps")).toHaveLength(1);
  });

  test("a token route's error pages are an outage, and the chat opens when it is back", async () => {
    const chat = await world.chat("one");
    await world.context.clock.install();
    const replies = ["<html>502</html>", "Bad Gateway", "", '{"message":"down"}', undefined];
    const { tab } = await openRenewing(chat, (call) =>
      call < replies.length ? replies[call] : `${world.server.signToken([chat.id])}\n`,
    );
    await expect
      .poll(() => world.context.clock.fastForward(2000).then(() => tab.state()))
      .toMatchObject({ connection: "live", contents: ["one"] });
  });

  test("a page that stalled before it subscribed tries again", async () => {
    const chat = await world.chat("one");
    await world.context.clock.install();
    const sockets = [];
    await world.context.routeWebSocket(/subscribe/, (socket) => {
      if (sockets.length > 0) socket.connectToServer();
      else socket.onMessage(() => sockets.push(socket));
    });
    const tab = await world.open(chat, serverFolds);
    await expect.poll(() => sockets).toHaveLength(1);
    await world.context.clock.fastForward(10_000);
    await sockets[0].close({ code: 1013, reason: "no subscribe message within the limit of 10s" });
    await tab.until({ connection: "live", contents: ["one"], error: null });
  });

  test("a channel that readers may not follow is rejected, with the server's reason", async () => {
    const tab = await world.open(await world.chat("one"), { channels: ["ui_chat_log"] });
    await tab.until(refused("rejected"));
    expect((await tab.state()).error.message).toContain("ui_chat_log");
  });

  test("bad options name their cause", async () => {
    const tab = await world.tab();
    await tab.start({ workflow: "../1", token: "t" });
    await tab.until({
      error: { kind: "not_found", message: 'workflow must be a positive whole number, not "../1"' },
    });
    await tab.start({ workflow: 1, token: "" });
    await tab.until({
      error: { kind: "unauthorized", message: expect.stringContaining("non-empty string") },
    });
    await expect(tab.start({ workflow: 1, token: "t", url: "localhost:8080" })).rejects.toThrow(
      "url must start with http",
    );
    expect(world.gateway.socketAttempts).toBe(0);
  });
});
