import { describe, expect, test } from "vitest";
import { API, skipBrowser, startChat, startServer } from "../support/index.mjs";
import { Gateway } from "./gateway.mjs";
import { withTrap } from "./trapping-module.mjs";
import { say, useWorld } from "./world.mjs";

describe.skipIf(skipBrowser())("a browser or a network that fails", () => {
  const world = useWorld();

  async function serveTrapping(name) {
    const module = await (await fetch(`${world.server.url}/fold.wasm`)).arrayBuffer();
    world.gateway.serve("/fold.wasm", "application/wasm", withTrap(new Uint8Array(module), name));
  }

  const servePolicy = (policy) =>
    world.gateway.serve("/blank", "text/html", "<!doctype html>", {
      headers: { "content-security-policy": policy },
    });

  /** Makes the page's `gaveUp` true once compiling has failed or the worker has been ended. */
  function noticeGivingUp() {
    const giveUp = () => {
      window.gaveUp = true;
    };
    const { compileStreaming } = WebAssembly;
    WebAssembly.compileStreaming = (source) => {
      const compiling = compileStreaming(source);
      compiling.catch(giveUp);
      return compiling;
    };
    const { terminate } = Worker.prototype;
    Worker.prototype.terminate = function () {
      giveUp();
      terminate.call(this);
    };
  }

  test.each([
    ["is blocked", () => world.gateway.routes.set("/fold.wasm", (response) => response.destroy())],
    [
      "is not a module",
      () => world.gateway.serve("/fold.wasm", "application/wasm", "sign in to this network"),
    ],
    ["is forbidden by the page's policy", () => servePolicy("script-src 'self'")],
    ["has no worker to run in", () => servePolicy("worker-src 'none'")],
    ["traps as it starts", () => serveTrapping("_initialize")],
    ["traps on the stored steps", () => serveTrapping("restore")],
    [
      "cannot be compiled at all",
      () => world.context.addInitScript("delete window.WebAssembly; window.gaveUp = true"),
    ],
  ])("when the module %s, the server folds", async (_, sabotage) => {
    await world.context.addInitScript(noticeGivingUp);
    await sabotage();
    const chat = await world.chat("one");
    const tab = await world.visit(chat);
    await expect.poll(() => tab.page.evaluate(() => window.gaveUp)).toBe(true);

    await say(chat, "two");
    await tab.until({ fold: "server", connection: "live", contents: ["one", "two"] });
    expect(tab.items.map((item) => "entries" in item)).toEqual([true, true]);
    expect(world.gateway.socketAttempts).toBe(1);
  });

  test("when the module traps mid-chat, the server folds from the same cursor", async () => {
    await serveTrapping("apply");
    const chat = await world.chat("one");
    const tab = await world.open(chat);
    await world.untilFolding(tab);

    await say(chat, "two");
    await tab.until({ fold: "server", connection: "live", contents: ["one", "two"], stats: { resets: 0 } });
    expect(tab.items.map((item) => "value" in item)).toEqual([false, true, false]);
    await expect.poll(() => tab.page.workers()).toEqual([]);
  });

  test("without sockets it polls with an ETag, and takes a socket when one opens", async () => {
    const chat = await world.chat("one");
    world.gateway.sockets = "refuse";
    const tab = await world.open(chat, { fold: "server" });
    await tab.until({ connection: "polling", source: "live", contents: ["one"] });
    await expect
      .poll(() => world.gateway.requests)
      .toContainEqual({ path: `${API}/${chat.id}/messages`, status: 304 });

    await say(chat, "two", { channels: { status: "idle" } });
    await tab.until({ connection: "polling", contents: ["one", "two"], channelValues: { status: "idle" } });

    world.gateway.sockets = "pass";
    await tab.page.evaluate(() => dispatchEvent(new Event("online")));
    await tab.until({ connection: "live", contents: ["one", "two"] });
    expect(await tab.page.evaluate(() => new Set(states.flatMap((state) => state.messages)).size)).toBe(2);
  });

  test("a socket that never finishes opening also leads to polling", async () => {
    const chat = await world.chat("one");
    await world.context.clock.install();
    world.gateway.sockets = "hold";
    const tab = await world.open(chat, { fold: "server" });
    await expect
      .poll(async () => {
        await world.context.clock.fastForward(1000);
        return tab.state();
      })
      .toMatchObject({ connection: "polling", contents: ["one"] });
  });

  test("after a restart it resumes from its cursor, and never downloads the history", async () => {
    const chat = await world.chat("one");
    const tab = await world.open(chat);
    await world.untilFolding(tab);
    await world.server.stop();
    await tab.until({ connection: "offline", contents: ["one"] }).finally(() => world.server.start());

    await say(chat, "two");
    await tab.until({ connection: "live", fold: "client", contents: ["one", "two"] });
    expect(tab.items).toHaveLength(2);
    expect(world.gateway.requests.filter(({ path }) => path.endsWith("/messages"))).toEqual([]);
  });

  test("a link that falls silent is noticed, and replaced", async () => {
    const chat = await world.chat("one");
    await world.context.clock.install();
    const tab = await world.visit(chat, { fold: "server" });
    world.gateway.silence();
    await say(chat, "two");
    await world.context.clock.fastForward(30_000);
    expect(await tab.state()).toMatchObject({ connection: "live", contents: ["one"] });

    await world.context.clock.fastForward(31_000);
    await tab.until({ connection: "live", contents: ["one", "two"] });
    expect(world.gateway.socketAttempts).toBe(2);
  });

  test("from an allowed origin the script, the module, the socket and polling all work", async ({
    onTestFinished,
  }) => {
    const [site, stranger] = [await Gateway.start(), await Gateway.start()];
    const server = await startServer({ args: ["--allow-origin", site.url] });
    const network = await Gateway.start(server.url);
    onTestFinished(() => Promise.all([site, stranger, network, server].map((each) => each.close())));
    const chat = await startChat(server);
    await say(chat, "one");
    const openFrom = async ({ url }) => {
      const tab = await world.tab({ pageURL: `${url}/blank`, scriptURL: `${network.url}/assets/client.js` });
      await tab.start({ url: network.url, workflow: chat.id, token: await server.readerToken(chat.id) });
      return tab;
    };

    const tab = await openFrom(site);
    await world.untilFolding(tab, network);
    await say(chat, "two");
    await tab.until({ contents: ["one", "two"] });
    expect(tab.items.at(-1)).toHaveProperty("value");

    await (await openFrom(stranger)).until({ connection: "offline", contents: [] });

    network.sockets = "refuse";
    network.cut();
    await expect
      .poll(() => network.requests)
      .toContainEqual({ path: `${API}/${chat.id}/messages`, status: 304 });
    await tab.until({ connection: "polling", contents: ["one", "two"] });
  });
});
