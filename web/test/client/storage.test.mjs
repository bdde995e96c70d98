import { describe, expect, test } from "vitest";
import { API, message, skipBrowser } from "../support/index.mjs";
import { noise, numbered, say, useWorld } from "./world.mjs";

const MIB = 1024 * 1024;
const serverFolds = { fold: "server" };

/** Records in the page's `puts` the index of each step written. */
function watchPuts(tab) {
  return tab.page.evaluate(() => {
    window.puts = [];
    const { put } = IDBObjectStore.prototype;
    IDBObjectStore.prototype.put = function (value, key) {
      if (this.name === "steps") puts.push(key.at(-1));
      return put.call(this, value, key);
    };
  });
}

describe.skipIf(skipBrowser())("the stored copy", () => {
  const world = useWorld();

  test("a reload paints the newest messages first, needs neither socket nor module, and receives no item", async () => {
    const contents = numbered(40);
    const chat = await world.chat(...contents);
    await chat.write({ channels: { status: "idle" } });
    const tab = await world.visit(chat, serverFolds);

    world.gateway.sockets = "hold";
    world.gateway.stall("/fold.wasm");
    world.gateway.requests = [];
    await tab.reload({ fold: "client" });
    await tab.until({
      source: "stored",
      connection: "connecting",
      contents,
      channelValues: { status: "idle" },
    });
    expect(await tab.page.evaluate(() => states[0].messages.map((m) => m.content))).toEqual(
      contents.slice(-24),
    );

    world.gateway.release();
    await tab.until({ source: "live", contents, stats: { resets: 0, rewinds: 0 } });
    expect(tab.items).toEqual([]);
    expect((await tab.state()).stats.bytesReceived).toBeLessThan(1024);
    expect(world.gateway.requests.filter(({ path }) => path.startsWith(API))).toEqual([]);
    expect(await tab.page.evaluate(() => new Set(states.map((state) => state.messages.at(-1))).size)).toBe(1);
  });

  test("a reload paints while the API is down, and catches up when it returns", async () => {
    const chat = await world.chat("one");
    const tab = await world.visit(chat, serverFolds);
    await tab.load();
    await say(chat, "two");
    await world.server.stop();
    await tab.start(tab.options);
    await tab
      .until({ source: "stored", connection: "offline", contents: ["one"], error: null })
      .finally(() => world.server.start());

    await tab.until({ connection: "live", contents: ["one", "two"] });
    expect(tab.items).toHaveLength(1);
  });

  test("storing an update writes its own steps, also after a fork", async () => {
    const chat = await world.chat(...numbered(10));
    const fork = chat.head;
    const tab = await world.visit(chat, serverFolds);
    await watchPuts(tab);
    for (const [content, options] of [["a"], ["b"], ["retry", { parent: fork }]]) {
      await say(chat, content, options);
      await tab.agreesWith(world.server);
      await tab.saved();
    }
    expect(await tab.page.evaluate(() => puts.length)).toBe(3);
    expect(await tab.stored("steps")).toHaveLength(11);
  });

  test("two tabs share one copy without corrupting it or writing the history again", async () => {
    const chat = await world.chat(...numbered(40));
    const tabs = [await world.visit(chat), await world.visit(chat, serverFolds)];
    await Promise.all(tabs.map(watchPuts));
    let fork;
    for (let round = 0; round < 12; round++) {
      if (round % 4 === 1) fork = chat.head;
      await say(chat, `round ${round}`, round % 4 === 3 ? { parent: fork } : {});
    }
    for (const tab of tabs) {
      await tab.agreesWith(world.server);
      await tab.saved();
      // Each tab may write the new steps more than once, when the other lags.
      expect(await tab.page.evaluate(() => puts.filter((index) => index < 40))).toEqual([]);
    }

    const third = await world.visit(chat, serverFolds);
    await third.agreesWith(world.server);
    expect(third.items).toEqual([]);
  });

  test("a tab replaces a copy that it does not continue", async () => {
    const chat = await world.chat("one", "two");
    const tab = await world.visit(chat, serverFolds);
    const [header] = await tab.stored("chats");
    const cursor = { ...header.cursor, digest: "another" };
    await tab.tamper("chats", "put", { ...header, cursor, trail: [{ digest: "another", intact: 2 }] });
    await tab.tamper("steps", "put", JSON.stringify({ entries: [{ content: "foreign" }] }), [
      ...header.key,
      0,
    ]);
    await say(chat, "three");
    await tab.until({ contents: ["one", "two", "three"] });
    await tab.saved();

    await tab.reload();
    await tab.until({ connection: "live", contents: ["one", "two", "three"] });
    expect(tab.items).toEqual([]);
  });

  test.each([
    [
      "a wrong digest",
      1,
      (header) => ["chats", "put", { ...header, cursor: { ...header.cursor, digest: "0" } }],
    ],
    [
      "a wrong count",
      1,
      (header) => ["chats", "put", { ...header, cursor: { ...header.cursor, blob_count: 9 } }],
    ],
    ["fewer steps than its cursor", 2, (header) => ["chats", "put", { ...header, stepCount: 1 }]],
  ])("a copy with %s gives one reset and no loop", async (_, sockets, damage) => {
    const { tab, chat } = await reloadDamaged(damage);
    await say(chat, "three");
    await tab.until({ contents: ["one", "two", "three"], stats: { resets: 1 } });
    expect(tab.items).toHaveLength(3);
    expect(world.gateway.socketAttempts).toBe(sockets);
    await expectRepaired(tab);
  });

  test.each([
    ["a lost step", ({ key }) => ["steps", "delete", [...key, 0]]],
    ["a step that is not JSON", ({ key }) => ["steps", "put", "{", [...key, 1]]],
  ])("a copy with %s is fetched again, once", async (_, damage) => {
    const { tab } = await reloadDamaged(damage);
    expect(tab.items).toHaveLength(2);
    await expectRepaired(tab);
  });

  async function reloadDamaged(damage) {
    const chat = await world.chat("one", "two");
    const tab = await world.visit(chat, serverFolds);
    await tab.load();
    await tab.tamper(...damage((await tab.stored("chats"))[0]));
    world.gateway.socketAttempts = 0;
    await tab.start(tab.options);
    await tab.until({ connection: "live", contents: ["one", "two"] });
    return { tab, chat };
  }

  async function expectRepaired(tab) {
    await tab.saved();
    await tab.reload();
    await tab.until({ connection: "live", stats: { resets: 0 } });
    await tab.agreesWith(world.server);
    expect(tab.items).toEqual([]);
  }

  test.each([
    ["missing", () => delete window.indexedDB],
    [
      "never answering",
      () => {
        // An upgrade that never ends makes every other opening wait.
        indexedDB.open("chatfold", 1).onupgradeneeded = ({ target }) => {
          const store = target.result.createObjectStore("busy");
          const spin = () => store.count().addEventListener("success", spin);
          spin();
        };
      },
    ],
  ])("with IndexedDB %s, the chat works from memory", async (_, sabotage) => {
    const chat = await world.chat("one");
    await world.context.clock.install();
    const tab = await world.tab();
    await tab.page.evaluate(sabotage);
    await tab.start({ workflow: chat.id, token: world.server.token, ...serverFolds });
    await world.context.clock.fastForward(5000);
    await tab.until({ connection: "live", contents: ["one"] });
    await say(chat, "two");
    await tab.until({ contents: ["one", "two"] });
  });

  test("deleting the database mid-chat is not blocked, and the chat goes on", async () => {
    const chat = await world.chat("one");
    const tab = await world.visit(chat, serverFolds);
    await tab.page.evaluate(
      () =>
        new Promise((resolve) =>
          indexedDB.deleteDatabase("chatfold").addEventListener("success", () => resolve()),
        ),
    );
    await say(chat, "two");
    await tab.until({ connection: "live", contents: ["one", "two"] });
    expect(await tab.stored("chats")).toEqual([]);
  });

  test("clearing the site's data mid-chat leaves the chat working", async () => {
    const chat = await world.chat("one");
    const tab = await world.visit(chat, serverFolds);
    const devtools = await world.context.newCDPSession(tab.page);
    await devtools.send("Storage.clearDataForOrigin", {
      origin: world.gateway.url,
      storageTypes: "indexeddb",
    });
    await say(chat, "two");
    await tab.until({ connection: "live", contents: ["one", "two"] });
    expect(await tab.stored("chats")).toEqual([]);
  });

  test("a full disk first evicts other chats, then leaves the chat in memory and its copy whole", async () => {
    const [old, chat] = [await world.chat(noise(MIB / 4)), await world.chat("one")];
    const blank = await world.tab();
    const devtools = await world.context.newCDPSession(blank.page);
    await devtools.send("Storage.overrideQuotaForOrigin", { origin: world.gateway.url, quotaSize: MIB });
    await (await world.visit(old, serverFolds)).page.close();
    const tab = await world.visit(chat, serverFolds);

    // How much fits depends on the browser's bookkeeping.
    let steps = 1;
    for (; (await tab.storedWorkflows()).includes(old.id); steps++) {
      await say(chat, noise(MIB / 8));
      await tab.until({ cursor: { thread_ts: chat.head } });
      await tab.saved();
    }

    await chat.append([message("agent", noise(2 * MIB))]);
    await say(chat, "last");
    await tab.agreesWith(world.server);
    await tab.reload();
    await tab.agreesWith(world.server);
    expect(tab.updates[0].keep).toBe(steps);
  });

  test("beyond the budget, the least recently used chats go", async () => {
    const [first, second, third] = [await world.chat("1"), await world.chat("2"), await world.chat("3")];
    const tab = await world.tab();
    const visit = async ({ id }) => {
      await tab.reload({ workflow: id, token: world.server.token, ...serverFolds });
      await tab.until({ connection: "live" });
      await tab.saved();
    };
    for (const chat of [first, second, first]) await visit(chat);
    for (const header of await tab.stored("chats"))
      await tab.tamper("chats", "put", { ...header, bytes: 100 * MIB });

    await visit(third);
    expect(await tab.storedWorkflows()).toEqual([first.id, third.id]);
    expect(await tab.stored("steps")).toHaveLength(2);
  });

  test("forget erases one chat, one server or all, and an open tab does not write its copy back", async () => {
    const [first, second] = [await world.chat("1"), await world.chat("2")];
    const [tab, other] = [await world.visit(first, serverFolds), await world.visit(second, serverFolds)];
    await tab.page.evaluate(() => client.forget({ url: "https://elsewhere.invalid" }));
    expect(await tab.storedWorkflows()).toEqual([first.id, second.id]);
    await tab.page.evaluate((workflow) => client.forget({ workflow }), first.id);
    expect(await tab.storedWorkflows()).toEqual([second.id]);

    await tab.page.evaluate(() => client.forget());
    await say(second, "more");
    await other.until({ contents: ["2", "more"] });
    expect([await tab.stored("chats"), await tab.stored("steps")]).toEqual([[], []]);

    await tab.reload();
    await tab.until({ connection: "live" });
    await tab.saved();
    await tab.page.evaluate((url) => client.forget({ url }), `${world.gateway.url}/`);
    expect(await tab.stored("steps")).toEqual([]);
    await tab.page.evaluate(() => delete window.indexedDB && client.forget());
  });

  test("persist: false never opens IndexedDB", async () => {
    const tab = await world.open(await world.chat("one"), { persist: false, ...serverFolds });
    await tab.until({ connection: "live", contents: ["one"] });
    expect(await tab.page.evaluate(() => indexedDB.databases())).toEqual([]);
  });
});
