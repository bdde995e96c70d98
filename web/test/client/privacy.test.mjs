import { describe, expect, test } from "vitest";
import { API, message, skipBrowser, startChat } from "../support/index.mjs";
import { say, useWorld } from "./world.mjs";

const serverFolds = { fold: "server" };
const SECRET = "sk-live-0123456789abcdef";

describe.skipIf(skipBrowser())("what a stored copy shows and keeps", () => {
  const world = useWorld();

  /** What the copy shows to each token while the server is out of reach. */
  async function shownOffline(tab, tokens) {
    world.gateway.sockets = "refuse";
    world.gateway.serve(`${API}/${tab.options.workflow}`, "text/plain", "down", { status: 503 });
    const shown = {};
    for (const [name, token] of Object.entries(tokens)) {
      await tab.start({ ...tab.options, token });
      await tab.until({ connection: "offline" });
      await tab.stored("steps"); // Queues behind the client's own read.
      shown[name] = (await tab.state()).contents.length > 0;
      await tab.page.evaluate(() => chat.close());
    }
    return shown;
  }
  const everythingStored = async (tab) =>
    JSON.stringify([await tab.stored("chats"), await tab.stored("steps")]);
  const redact = (chat) => world.server.request("POST", `/${chat.id}/redactions`, { text: SECRET });

  test("it shows only to a token that names the chat and has not expired, or that stored it", async () => {
    const { server } = world;
    const chat = await world.chat("private");
    const tab = await world.visit(chat, { token: server.token, ...serverFolds });
    expect(await everythingStored(tab)).not.toContain(server.token);
    const shown = await shownOffline(tab, {
      storer: server.token,
      naming: server.signToken([chat.id + 1, chat.id]),
      expired: server.signToken([chat.id], -60),
      another: server.signToken([chat.id + 1]),
      junk: "x",
    });
    expect(shown).toEqual({ storer: true, naming: true, expired: false, another: false, junk: false });
  });

  test("an owner's copy shows to that owner's later tokens, and to no other owner's", async () => {
    const ownerToken = async (owner, ttl_seconds) =>
      (await world.server.request("POST", "/tokens", { owner, ttl_seconds })).token;
    const chat = await startChat(world.server, { owner: "zoë" });
    await say(chat, "private");
    const tab = await world.visit(chat, { token: await ownerToken("zoë", 100), ...serverFolds });
    const shown = await shownOffline(tab, {
      later: await ownerToken("zoë", 900),
      other: await ownerToken("zoe"),
    });
    expect(shown).toEqual({ later: true, other: false });
  });

  test.each([
    ["an open tab", "pass", false],
    ["a tab that was away", "pass", true],
    ["a tab that can only poll", "refuse", true],
  ])("after a redaction, %s stores the text no more", async (_, sockets, wasAway) => {
    const chat = await world.chat("hello", `my key is ${SECRET}`);
    const tab = await world.visit(chat, serverFolds);
    expect(await everythingStored(tab)).toContain(SECRET);
    if (wasAway) await tab.load();
    await redact(chat);
    world.gateway.sockets = sockets;
    if (wasAway) await tab.start(tab.options);
    await tab.until({ contents: ["hello", "my key is [redacted]"] });
    await expect.poll(() => everythingStored(tab)).not.toContain(SECRET);
  });

  test("a copy that cannot be replaced after a redaction is erased", async () => {
    const chat = await world.chat(SECRET);
    const tab = await world.visit(chat, serverFolds);
    await tab.page.evaluate(() => {
      IDBObjectStore.prototype.put = () => {
        throw new DOMException("full", "QuotaExceededError");
      };
    });
    await redact(chat);
    await tab.until({ contents: ["[redacted]"] });
    await expect.poll(() => everythingStored(tab)).toBe("[[],[]]");
  });

  test("polling leaves a copy that is merely behind", async () => {
    const chat = await world.chat("one");
    const tab = await world.visit(chat, serverFolds);
    await tab.load();
    await say(chat, "two");
    world.gateway.sockets = "refuse";
    await tab.start(tab.options);
    await tab.until({ connection: "polling", contents: ["one", "two"] });
    expect(await tab.stored("steps")).toHaveLength(1);
  });

  test.each(["client", "server"])(
    "an edit is stored, and a reload shows only its text (%s fold)",
    async (fold) => {
      const chat = await world.chat();
      const answer = message("agent", "old");
      for (let count = 0; count < 30; count++)
        await chat.append([count === 28 ? answer : message("user", "x")]);
      const tab = await world.open(chat, { fold });
      await tab.until({ connection: "live", fold });
      await chat.append([{ ...answer, content: "new", chatfold: { edit: true } }]);
      await tab.agreesWith(world.server);
      await tab.saved();

      await tab.reload();
      await tab.until({ connection: "live" });
      await tab.agreesWith(world.server);
      expect(tab.items).toEqual([]);
      const shown = await tab.page.evaluate(() => states.map(({ messages }) => messages.at(-2)?.content));
      expect(new Set(shown)).toEqual(new Set(["new"]));
    },
  );
});
