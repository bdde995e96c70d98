import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { Gateway } from "../client/gateway.mjs";
import {
  launchBrowser,
  message,
  repository,
  skipBrowser,
  startChat,
  startRun,
  startServer,
} from "../support/index.mjs";
import { send, statusOf } from "./application.mjs";
import { newPage, texts } from "./stage.mjs";

const docs = readFileSync(join(repository, "docs/browser.md"), "utf8");
const snippetWith = (text) =>
  docs
    .split("```")
    .find((block, index) => index % 2 && block.includes(text))
    .replace(/^.*\n/, "");

/** A key and its self-signed certificate, in one text. */
function selfSigned() {
  const request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout -".split(" ");
  const pem = execFileSync("openssl", request, { stdio: "pipe" });
  return { key: pem, cert: pem };
}

describe.skipIf(skipBrowser())("the docs' page, over https and wss", () => {
  let site, proxy, server, browser;
  beforeAll(async () => {
    const tls = selfSigned();
    site = await Gateway.start(undefined, tls);
    [server, browser] = await Promise.all([
      startServer({ args: ["--allow-origin", site.url, "--run-lease", "1s"] }),
      launchBrowser(),
    ]);
    proxy = await Gateway.start(server.url, tls);
  });
  afterAll(() => Promise.all([site, proxy, server, browser].map((each) => each?.close())));

  /** Serves the docs' script tag, element, token function and policy, and returns a page that has not loaded them yet. */
  async function deploy(chat) {
    const here = (text) =>
      text.replaceAll("chat.example.com", new URL(proxy.url).host).replace('"42"', `"${chat.id}"`);
    const [scriptTag] = snippetWith("/assets/panel.js").split("\n");
    const html = `${scriptTag}${snippetWith('action="/agent"')}<script type="module" src="/page.js"></script>`;
    const policy = snippetWith("Content-Security-Policy:").replace(/^\S+/, "").replace(/\s+/g, " ");
    site.serve("/", "text/html", here(`<!doctype html>${html}`), {
      headers: { "content-security-policy": here(policy) },
    });
    site.serve("/page.js", "text/javascript", snippetWith("panel.token"));
    return newPage(browser, { ignoreHTTPSErrors: true });
  }
  const serveToken = (chat, body, options) =>
    site.serve(`/chats/${chat.id}/token`, "text/plain", body, options);

  async function greeting() {
    const chat = await startChat(server);
    await chat.append([message("agent", "Hello")]);
    return chat;
  }

  test("it gets its token, folds, posts an action, and shows the draft of a run that falls silent", async () => {
    const chat = await greeting();
    const page = await deploy(chat);
    const sockets = [];
    page.on("websocket", (socket) => sockets.push(new URL(socket.url()).protocol));
    serveToken(chat, await server.readerToken(chat.id));
    site.serve("/agent", "application/json", "{}");
    await page.goto(site.url);
    await page.waitForSelector("chatfold-panel[data-fold=client]");
    await send(page, "Hi");
    await expect.poll(() => site.requests).toContainEqual({ path: "/agent", status: 200 });
    await (await startRun(chat)).say("d", "So far");
    await expect.poll(() => texts(page)).toEqual(["Hello", "So far"]);
    await page.getByText("The agent was interrupted.").waitFor();
    expect([await statusOf(page), await texts(page)]).toEqual(["Interrupted", ["Hello", "So far"]]);
    expect(sockets).toEqual(["wss:"]);
  });

  test.each([
    ["answers 502", "Offline, reconnecting", "Bad Gateway", { status: 502 }],
    ["gives tokens that are refused", "You don't have access", "signed-out", {}],
  ])("it recovers when its token expires while the token route %s", async (_, shown, body, options) => {
    const chat = await greeting();
    const page = await deploy(chat);
    await page.route("**/fold.wasm", (route) => route.abort());
    serveToken(chat, server.signToken([chat.id], 1));
    await page.goto(site.url);
    await expect.poll(() => site.requests).toContainEqual({ path: `/chats/${chat.id}/token`, status: 200 });
    serveToken(chat, body, options);
    await page.getByText(shown).waitFor();

    serveToken(chat, server.signToken([chat.id]));
    await chat.append([message("agent", "Still here")]);
    await expect.poll(() => texts(page)).toEqual(["Hello", "Still here"]);
    expect(await page.getByText(shown).count()).toBe(0);
  });

  test('"false" as a property, as React and Vue set it, stores nothing and shows no composer', async () => {
    const chat = await greeting();
    const page = await deploy(chat);
    site.serve("/page.js", "text/javascript", "");
    await page.goto(site.url);
    const properties = { persist: "false", composer: "false", token: server.signToken([chat.id]) };
    await page
      .locator("chatfold-panel")
      .evaluate((panel, values) => void Object.assign(panel, values), properties);
    await page.waitForSelector("chatfold-panel[data-fold=client]");
    expect(await page.evaluate(() => indexedDB.databases())).toEqual([]);
    expect(await page.getByRole("textbox").count()).toBe(0);
  });
});
