import { randomBytes } from "node:crypto";
import { afterAll, afterEach, beforeAll, beforeEach, expect } from "vitest";
import { launchBrowser, message, startChat, startServer } from "../support/index.mjs";
import { Gateway } from "./gateway.mjs";
import { Tab } from "./tab.mjs";

/**
 * Gives a suite a server and a browser, and each test a fresh profile behind a fresh gateway. A test fails
 * if a page throws.
 */
export function useWorld() {
  let tabs;
  const world = {
    /** Loads an empty page with the client. */
    async tab({
      pageURL = `${world.gateway.url}/blank`,
      scriptURL = `${world.gateway.url}/assets/client.js`,
    } = {}) {
      const tab = new Tab(await world.context.newPage(), pageURL, scriptURL);
      tabs.push(tab);
      await tab.load();
      return tab;
    },

    /** Opens a workflow with a reader token. */
    async open({ id }, options) {
      const tab = await world.tab();
      await tab.start({ workflow: id, token: world.server.signToken([id]), ...options });
      return tab;
    },

    /** Like `open`, but waits until the chat is live and stored. */
    async visit(chat, options) {
      const tab = await world.open(chat, options);
      await tab.until({ connection: "live" });
      await tab.saved();
      return tab;
    },

    /** Waits until the module runs and the server has been told, so that the next checkpoint comes as a blob. */
    async untilFolding(tab, gateway = world.gateway) {
      await tab.until({ fold: "client" });
      await expect.poll(() => gateway.forwarded).toBeGreaterThan(1);
    },

    /** A new workflow, with one checkpoint for each content. */
    async chat(...contents) {
      const chat = await startChat(world.server);
      for (const content of contents) await say(chat, content);
      return chat;
    },
  };

  beforeAll(async () => {
    [world.server, world.browser] = await Promise.all([startServer(), launchBrowser()]);
  });
  beforeEach(async () => {
    tabs = [];
    world.gateway = await Gateway.start(world.server.url);
    world.context = await world.browser.newContext();
  });
  afterEach(async () => {
    await world.context.close();
    world.gateway.close();
    expect(tabs.flatMap((tab) => tab.errors)).toEqual([]);
  });
  afterAll(() => Promise.all([world.browser?.close(), world.server?.close()]));
  return world;
}

/** Appends one user message. */
export function say(chat, content, options) {
  return chat.append([message("user", content)], options);
}

/** Text that compresses only to about half. */
export function noise(bytes) {
  return randomBytes(bytes / 2).toString("hex");
}

export function numbered(count) {
  return Array.from({ length: count }, (_, index) => `message ${index}`);
}
