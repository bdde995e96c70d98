import { describe, expect, test } from "vitest";
import { message, skipBrowser } from "../support/index.mjs";
import { noise, numbered, say, useWorld } from "./world.mjs";

describe.skipIf(skipBrowser())("a live chat", () => {
  const world = useWorld();

  test("a new checkpoint comes as one blob, which the module folds in a worker", async () => {
    const chat = await world.chat("one", "two");
    const tab = await world.open(chat);
    await tab.until({ source: "live", connection: "live", contents: ["one", "two"] });
    await world.untilFolding(tab);

    await say(chat, "three", { channels: { status: "Execution" } });
    await tab.until({ contents: ["one", "two", "three"], channelValues: { status: "Execution" } });
    await tab.agreesWith(world.server);
    expect(tab.items.map((item) => "value" in item)).toEqual([false, false, true]);
    expect(tab.page.workers()).toHaveLength(1);
    const { stats, cursor } = await tab.state();
    expect(cursor).toMatchObject({ thread_ts: chat.head, blob_count: 3 });
    expect(stats).toMatchObject({ rewinds: 0, resets: 0 });
    expect(stats.historyBytes).toBeGreaterThan((await tab.text()).length / 2);
    expect(stats.bytesReceived).toBeGreaterThan(stats.historyBytes);
  });

  test("the module matches a snapshot against steps that came from the stored copy", async () => {
    const chat = await world.chat();
    const old = [message("user", "one"), message("agent", "two")];
    await chat.append(old);
    const tab = await world.visit(chat);
    await tab.reload();
    await world.untilFolding(tab);

    await chat.snapshot([...old, message("agent", "three")]);
    await tab.until({ contents: ["one", "two", "three"] });
    expect(tab.items.map((item) => item.value.length)).toEqual([3]);
  });

  test.each(["client", "server"])(
    "a fork keeps the earlier messages, as the same objects (%s fold)",
    async (fold) => {
      const chat = await world.chat("one");
      const fork = chat.head;
      await say(chat, "first try");
      const tab = await world.open(chat, { fold });
      await tab.until({ connection: "live", fold });

      await say(chat, "second try", { parent: fork });
      await tab.until({ contents: ["one", "second try"], stats: { rewinds: 1, resets: 0 } });
      expect(JSON.parse(await tab.text()).map((shown) => shown.alternative_count)).toEqual([0, 1]);
      expect(tab.updates.at(-1).keep).toBe(1);
      expect(
        await tab.page.evaluate(() => new Set(states.flatMap((state) => state.messages.slice(0, 1))).size),
      ).toBe(1);

      const branches = await tab.page.evaluate((threadTs) => chat.branches(threadTs), chat.head);
      expect(branches).toMatchObject([{ messages: [{ content: "first try" }] }]);
      await expect(tab.page.evaluate(() => chat.branches("w00000002"))).rejects.toThrow(/thread_ts/);
    },
  );

  test("a first visit shows the newest messages while the socket and the module are still away", async () => {
    const contents = numbered(30);
    const chat = await world.chat(...contents);
    world.gateway.sockets = "hold";
    world.gateway.stall("/fold.wasm");
    const tab = await world.open(chat);
    await tab.until({ source: "preview", contents: contents.slice(-20) });

    world.gateway.release();
    await tab.until({ source: "live", fold: "server", contents });
    expect(
      await tab.page.evaluate(() => states[0].messages.every((m, i) => m === chat.state.messages[i + 10])),
    ).toBe(true);
  });

  test("a long update that breaks off is neither shown nor stored, and comes again whole", async () => {
    const chat = await world.chat("one");
    const tab = await world.visit(chat, { fold: "server" });
    await tab.load();
    for (let count = 0; count < 4; count++) await say(chat, noise(600_000));
    world.gateway.breakAfter = 800_000;
    await tab.start(tab.options);

    await tab.until({ connection: "live", cursor: { thread_ts: chat.head } });
    await tab.agreesWith(world.server);
    const parts = tab.updates.map(({ keep, more }) =>
      keep === undefined ? (more ? "middle" : "last") : keep,
    );
    expect(parts.join(" ")).toMatch(/^1( middle)* 1 middle middle last$/);
    expect(new Set(await tab.page.evaluate(() => states.map((state) => state.messages.length)))).toEqual(
      new Set([1, 5]),
    );
    await tab.saved();
    expect(await tab.stored("steps")).toHaveLength(5);
  });

  test("a workflow without checkpoints is live and empty, until it has one", async () => {
    const chat = await world.chat();
    const tab = await world.open(chat);
    await tab.until({ source: "live", fold: "client", cursor: null, contents: [] });
    await say(chat, "one");
    await tab.until({ contents: ["one"], stats: { resets: 0, rewinds: 0 } });
  });

  test("a missing checkpoint makes the chat incomplete", async () => {
    const chat = await world.chat("one");
    const tab = await world.visit(chat);
    await say(chat, "orphan", { parent: "never-written" });
    await tab.until({ incomplete: true, contents: ["orphan"] });
  });

  test.each(["client", "server"])(
    "NUL, lone surrogates and huge numbers survive, also a reload (%s fold)",
    async (fold) => {
      const odd = String.raw`"content":"a\u0000b\ud800c\udfff","tool_info":{"n":[9007199254740993,-123456789012345678901234567890,1e400,0.10000000000000000001,1.5],"__proto__":{"x":1}}`;
      const chat = await world.chat("one");
      const tab = await world.open(chat, { fold, channels: ["plan"] });
      await tab.until({ connection: "live", fold });
      await chat.append(`[{"message_id":"odd",${odd}}]`);
      await expect.poll(() => tab.text()).toContain(odd);
      await tab.saved();

      await tab.reload();
      await tab.until({ connection: "live" });
      expect(tab.items).toEqual([]);
      expect(await tab.text()).toContain(odd);
    },
  );

  test("a chat closed in the middle of an update leaves nothing to the next", async () => {
    const [former, next] = [await world.chat("former"), await world.chat("next")];
    const token = world.server.signToken([former.id, next.id]);
    const tab = await world.tab();
    await tab.page.evaluate(() => {
      window.WebSocket = class extends WebSocket {
        constructor(url) {
          super(url);
          window.socket = this;
        }
      };
    });
    await tab.start({ workflow: former.id, token });
    await world.untilFolding(tab);
    // The client has the update by now, and has not finished with it.
    await tab.page.evaluate(
      (options) =>
        socket.addEventListener("message", ({ data }) => {
          if (!data.includes("late")) return;
          window.former = chat;
          chat.close();
          window.chat = new client.Chat(options);
        }),
      { workflow: next.id, token, fold: "server" },
    );
    await say(former, "late");

    await tab.until({ connection: "live", contents: ["next"] });
    expect(
      await tab.page.evaluate(() => [
        former.state === states.at(-1),
        former.state.connection,
        former.state.messages.length,
      ]),
    ).toEqual([true, "closed", 1]);
    await expect.poll(() => tab.page.workers()).toEqual([]);
    expect((await tab.stored("steps")).map((step) => JSON.parse(step).entries[0].content).sort()).toEqual([
      "former",
      "next",
    ]);
  });

  test("a listener that throws disturbs neither the others nor the link", async () => {
    const chat = await world.chat("one");
    const tab = await world.visit(chat, { fold: "server" });
    await tab.page.evaluate(() => {
      const stop = chat.subscribe(() => {
        stop();
        throw new Error("a bug in the page");
      });
      chat.subscribe((state) => {
        window.seen = state.messages.length;
      });
    });
    await say(chat, "two");
    await expect.poll(() => tab.page.evaluate(() => window.seen)).toBe(2);
    await expect.poll(() => tab.errors).toHaveLength(1);
    tab.errors.length = 0;
    expect(world.gateway.socketAttempts).toBe(1);
  });
});
