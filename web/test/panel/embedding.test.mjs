import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { message, repository, skipBrowser } from "../support/index.mjs";
import { button, inView, numbered, texts, useStage } from "./stage.mjs";

describe.skipIf(skipBrowser())("embedding", () => {
  const stage = useStage();
  const set = (page, properties) =>
    page.locator("chatfold-panel").evaluate((panel, values) => void Object.assign(panel, values), properties);

  test("one script tag works under the policy that the docs give, and asks no third origin", async () => {
    const docs = readFileSync(join(repository, "docs/browser.md"), "utf8");
    const policy = docs
      .match(/Content-Security-Policy: ([^`]+)/)[1]
      .replace(/\s+/g, " ")
      .replaceAll("s://chat.example.com", `://${new URL(stage.server.url).host}`);
    const origins = new Set();
    const page = await stage.show(
      await stage.chat([message("agent", "| a |\n|:-:|\n| b |\n\n```go\nreturn\n```")]),
      {
        policy,
        prepare: (fresh) => fresh.on("request", (request) => origins.add(new URL(request.url()).origin)),
      },
    );
    await page.locator(".hljs-keyword").waitFor();
    expect([...origins]).toEqual([stage.hostUrl, stage.server.url]);
  });

  test("the first paint needs under 100 KB of compressed script", async () => {
    const scripts = [];
    const prepare = (fresh) =>
      fresh.route(/\.js$/, (route) => {
        if (/\/(highlight|fold-worker)-/.test(route.request().url())) return;
        scripts.push(route.request().url());
        return route.continue();
      });
    const page = await stage.embed(await stage.chat([message("agent", "```go\nreturn\n```")]), { prepare });
    await page.locator("article pre").waitFor();
    const bodies = await Promise.all(scripts.map(async (url) => (await fetch(url)).text()));
    expect(bodies.reduce((bytes, body) => bytes + gzipSync(body).length, 0)).toBeLessThan(100_000);
  });

  test("a token function is used, and a new function does not reconnect", async () => {
    const chat = await stage.chat([message("agent", "Hello")]);
    const page = await stage.embed(chat, { token: "" });
    let sockets = 0;
    page.on("websocket", () => sockets++);
    await page.exposeFunction("fetchToken", () => stage.server.signToken([chat.id]));
    for (const text of ["one", "two"]) {
      await page.locator("chatfold-panel").evaluate((panel) => {
        panel.token = () => fetchToken();
      });
      await page.locator("article").first().waitFor();
      await chat.append([message("agent", text)]);
      await expect.poll(() => texts(page)).toContain(text);
    }
    await expect.poll(() => sockets).toBe(1);
  });

  test("switching chats leaves nothing of the former", async () => {
    const [former, next] = [
      await stage.chat(numbered(100)),
      await stage.chat([message("agent", "Another chat")]),
    ];
    const page = await stage.show(former, { attributes: "composer", token: stage.server.token });
    await page.getByRole("textbox").fill("a draft");
    await button(page, "Search").click();
    await page.getByRole("searchbox").fill("message 3.");
    await Promise.all([former.append(numbered(1, 100)), set(page, { workflow: next.id })]);
    await expect.poll(() => texts(page)).toEqual(["Another chat"]);
    expect(await page.getByRole("textbox").inputValue()).toBe("");
    expect(await page.getByRole("searchbox").count()).toBe(0);
  });

  test("a removed panel closes its socket, and comes back when it is put back", async () => {
    const chat = await stage.chat(numbered(100));
    const sockets = [];
    const page = await stage.show(chat, {
      prepare: (fresh) => fresh.on("websocket", (socket) => sockets.push(socket)),
    });
    const panel = await page.$("chatfold-panel");
    await expect.poll(() => sockets.length).toBe(1);
    await panel.evaluate((element) => element.remove());
    await expect.poll(() => sockets[0].isClosed()).toBe(true);
    await chat.append([message("agent", "Meanwhile")]);
    await panel.evaluate((element) => document.body.append(element));
    await expect.poll(() => inView(page.locator("article", { hasText: "Meanwhile" }))).toBe(true);
  });

  test("a panel that starts hidden opens at the newest message", async () => {
    const page = await stage.embed(await stage.chat(numbered(100)), { attributes: "hidden" });
    await page.waitForSelector("[data-fold=client]", { state: "attached" });
    await set(page, { hidden: false });
    await expect.poll(() => inView(page.locator("article", { hasText: "message 99." }))).toBe(true);
  });

  test('persist="false" stores nothing', async () => {
    const page = await stage.show(await stage.chat(numbered(3)), { attributes: 'persist="false"' });
    expect(await page.evaluate(() => indexedDB.databases())).toEqual([]);
  });

  test("an empty, refused, missing or misaddressed chat says which it is", async () => {
    const chat = await stage.chat();
    const page = await stage.embed(chat);
    const warnings = [];
    page.on("console", (line) => warnings.push(line.text()));
    await page.getByText("No messages yet").waitFor();
    await chat.append([message("agent", "First")]);
    await expect.poll(() => inView(page.locator("article"))).toBe(true);
    for (const [properties, words] of [
      [{ token: "wrong" }, "You don't have access to this chat"],
      [{ token: stage.server.token, workflow: 99_999 }, "This chat doesn't exist, or was deleted"],
      [{ url: "http://" }, "This chat can't be opened"],
    ]) {
      await set(page, properties);
      await expect.poll(() => page.getByRole("alert").allInnerTexts()).toEqual([words]);
      expect(await page.locator("article").count()).toBe(0);
    }
    expect(warnings).toContain("chatfold: workflow not found");
    await set(page, { workflow: "" });
    await page.getByText("Choose a chat").waitFor();
  });

  test("it follows the colour scheme, and CSS properties theme it", async () => {
    const page = await stage.show(await stage.chat([message("user", "Hi")]));
    const background = (selector) =>
      page.locator(selector).evaluate((element) => getComputedStyle(element).backgroundColor);
    expect(await background("chatfold-panel")).toBe("rgb(255, 255, 255)");
    await page.emulateMedia({ colorScheme: "dark" });
    expect(await background("chatfold-panel")).toBe("rgb(26, 26, 29)");
    await page.addStyleTag({
      content: "chatfold-panel { color-scheme: light } body { --chatfold-bubble: rgb(1, 2, 3) }",
    });
    expect(await background("chatfold-panel")).toBe("rgb(255, 255, 255)");
    expect(await background(".bubble")).toBe("rgb(1, 2, 3)");
  });
});
