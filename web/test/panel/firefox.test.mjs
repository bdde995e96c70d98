import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { launchFirefox, skipFirefox } from "../support/firefox.mjs";
import { message, startChat, startRun, startServer } from "../support/index.mjs";
import { appendEveryKind } from "./samples.mjs";
import { numbered } from "./stage.mjs";

describe.skipIf(skipFirefox())("Firefox", () => {
  let server;
  let browser;
  beforeAll(async () => {
    [server, browser] = await Promise.all([startServer(), launchFirefox()]);
  });
  afterAll(() => Promise.all([browser?.close(), server?.close()]));

  test("shows a chat, streams an answer, searches, holds a selection and reloads", {
    timeout: 120_000,
  }, async () => {
    const chat = await startChat(server);
    await chat.append(numbered(2000));
    await appendEveryKind(chat);
    const page = await browser.newPage();
    const errors = [];
    page.on("pageerror", (error) => errors.push(error.message));
    await page.setViewport({ width: 900, height: 900 });
    await page.goto(`${server.url}/?workflow=${chat.id}#token=${await server.readerToken(chat.id)}`);
    // Puppeteer's own wait looks again only when the document changes, and misses changes in a shadow root.
    const inPanel = (selector) =>
      vi.waitUntil(() => page.$(`chatfold-panel[data-fold=client] >>> ${selector}`), { timeout: 30_000 });
    const textOf = async (selector) => (await inPanel(selector)).evaluate((element) => element.textContent);
    const isInView = async (selector) => (await inPanel(selector)).isIntersectingViewport();
    await inPanel("math");

    const run = await startRun(chat);
    await run.say("one", "Half **bol");
    expect(await textOf(".draft strong")).toBe("bol");
    await chat.append([message("agent", "Half **bold**", { chatfold: { draft: "one" } })]);
    await run.end();
    const last = "article:last-child[aria-busy=false]";
    await expect.poll(() => textOf(`${last} .prose`)).toBe("Half bold");
    expect(await isInView(last)).toBe(true);

    await (await inPanel(".bar [aria-label=Search]")).click();
    await inPanel(".search input:focus");
    await page.keyboard.type("message 7.");
    await expect.poll(() => textOf(".search output")).toBe("1 of 1");
    await expect.poll(() => isInView("article.current")).toBe(true);

    await (await inPanel("article.current p")).evaluate((paragraph) =>
      getSelection().selectAllChildren(paragraph),
    );
    await (await inPanel(".scroller")).evaluate((list) => list.scrollTo(0, list.scrollHeight));
    await inPanel("math");
    expect(await page.evaluate(() => String(getSelection()))).toBe("message 7.");

    await page.reload();
    await expect.poll(() => textOf(`${last} .prose`)).toBe("Half bold");
    expect(errors).toEqual([]);
  });
});
