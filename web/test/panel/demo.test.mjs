import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { API, binary, launchBrowser, skipBrowser } from "../support/index.mjs";
import { button, newPage, placesOf, total } from "./stage.mjs";

describe.skipIf(skipBrowser())("chatfold demo", () => {
  let demo;
  let browser;
  let printedLink;
  let link;
  let token;

  beforeAll(async () => {
    demo = spawn(binary(), ["demo", "--listen", "127.0.0.1:0"], { stdio: ["ignore", "pipe", "inherit"] });
    browser = await launchBrowser();
    for await (const line of createInterface(demo.stdout)) {
      printedLink ??= line.match(/http:\S+#token=\S+/)?.[0];
      token = line.match(/with the token (\S+)/)?.[1];
      if (token) break;
    }
    link = printedLink.replace(/#.*/, `#token=${token}`);
  });

  afterAll(async () => {
    await browser?.close();
    if (demo.kill()) await once(demo, "exit");
  });

  async function open(prepare) {
    const page = await newPage(browser);
    await prepare?.(page);
    await page.goto(link);
    await expect.poll(() => total(page)).toBeGreaterThan(750);
    return page;
  }

  test("text that is unsent in a tab which was away does not survive Sign out", async () => {
    const away = await open();
    const other = await away.context().newPage();
    await other.goto(link);
    await away.getByRole("textbox").fill("Half a thought");
    await away.goto("about:blank");
    await button(other, "Sign out").click();
    await away.goBack();
    await away.getByLabel("Token").waitFor();
    expect(await placesOf(away, "Half a thought")).toEqual([]);
  });

  /** The place of the last message, which a draft is not. */
  const lastSaved = async (page) =>
    Number(await page.locator("article[aria-busy=false]").last().getAttribute("aria-posinset"));

  async function expectMore(page, fold, count = 1) {
    await page.waitForSelector(`chatfold-panel[data-fold=${fold}]`);
    const before = await lastSaved(page);
    await expect.poll(() => lastSaved(page)).toBeGreaterThanOrEqual(before + count);
    expect(await page.locator("chatfold-panel").getAttribute("data-fold")).toBe(fold);
  }

  async function say(page, text) {
    await page.getByRole("textbox").fill(text);
    await page.keyboard.press("Enter");
  }

  const post = (action, bearer = token) =>
    fetch(new URL(`${API}/actions`, link), {
      method: "POST",
      headers: { authorization: `Bearer ${bearer}` },
      body: JSON.stringify(action),
    });

  const shown = (page, text) => page.locator("article", { hasText: text }).last().waitFor();

  test("the printed link holds no token, works once, and lets its user find what was said", async () => {
    expect(printedLink).not.toContain(token);
    const page = await newPage(browser);
    await page.goto(printedLink);
    await expect.poll(() => total(page)).toBeGreaterThan(750);
    await page.getByRole("searchbox").fill("largest custom");
    await page.getByRole("link", { name: "our largest customer" }).waitFor();
    await button(page, "Sign out").click();
    await page.goto(printedLink);
    await page.getByText("This link has been used").waitFor();
  });

  test("the long chat grows, folded in the browser, and a reload receives nothing again", async () => {
    let updates = [];
    const requests = [];
    const page = await open((fresh) =>
      fresh.on("websocket", (socket) =>
        socket.on("framereceived", ({ payload }) => updates.push(JSON.parse(payload))),
      ),
    );
    const items = () => updates.flatMap((update) => update.items ?? []);
    await page.getByText("This agent is scripted").waitFor();
    await expectMore(page, "client");
    await expect.poll(() => items().some((item) => "value" in item)).toBe(true);

    // The newest steps may still be on their way to the disk, but those before them are there.
    const received = items().map((item) => item.blob_id);
    await expectMore(page, "client", 3);
    updates = [];
    page.on("request", (request) => requests.push(request.url()));
    await page.reload();
    await expect.poll(() => total(page)).toBeGreaterThan(750);
    await expectMore(page, "client");
    expect(items().filter((item) => received.includes(item.blob_id))).toEqual([]);
    expect(requests.filter((url) => /\/(messages|branches)/.test(url))).toEqual([]);
  });

  test("with the module blocked, the server folds", async () => {
    let blocked = 0;
    const page = await open((fresh) =>
      fresh.context().route("**/fold.wasm", (route) => route.abort().then(() => blocked++)),
    );
    await expect.poll(() => blocked).toBeGreaterThan(0);
    await expectMore(page, "server");
  });

  test("a newcomer chats, sees a compaction, retries, and approves a command", async () => {
    const page = await open();
    const before = await total(page);
    await say(page, "Please compact");
    await shown(page, "folded from all of its checkpoints");
    await button(page, "Stop").waitFor({ state: "hidden" });
    expect(await total(page)).toBeGreaterThanOrEqual(before + 3);
    const workflow = new URL(link).searchParams.get("workflow");
    const state = await fetch(new URL(`${API}/${workflow}/checkpoints?per_page=1`, link), {
      headers: { authorization: `Bearer ${token}` },
    });
    expect((await state.json())[0].checkpoint.channel_values.messages).toHaveLength(7);

    const asked = page.locator("article.user", { hasText: "Please compact" });
    await button(asked, "Retry").click();
    await shown(page, "You just forked this chat");
    await asked.getByText("2/2").waitFor();

    await page.getByRole("link", { name: "Why is the orders page slow?" }).click();
    await button(page, "Approve").click();
    await shown(page, "That went through");
  });

  test("an answer goes on through a reload, is stopped from a second tab, and stays", async () => {
    const { workflow } = await (await post({ type: "create", id: "new-chat" })).json();
    const [page, second] = [await newPage(browser), await newPage(browser)];
    for (const tab of [page, second]) await tab.goto(link.replace(/workflow=\d+/, `workflow=${workflow}`));
    const draftIn = (tab) => tab.locator("article[aria-busy=true]", { hasText: "1, 2, 3," });
    await say(page, "Please count");
    await draftIn(page).waitFor();
    await page.reload();
    const soFar = (await draftIn(page).innerText()).match(/1, 2, [\d, ]*\d/)[0];
    await expect.poll(() => draftIn(page).innerText()).toMatch(new RegExp(`${soFar}\\d*, \\d`));
    await button(second, "Stop").click();
    await page.locator("article", { hasText: "Stopped" }).waitFor();

    const reply = await fetch(new URL(`${API}/${workflow}/messages`, link), {
      headers: { authorization: `Bearer ${token}` },
    });
    const { messages } = await reply.json();
    expect(messages.map(({ status }) => status)).toEqual(["success", "stopped"]);
    expect(messages[1].content).toContain(soFar);
    await say(page, "Run the tests");
    await button(second, "Decline").click();
    await shown(page, "I won't run it");
  });

  test("the agent refuses what it cannot answer, and says why", async () => {
    const valid = { type: "send", id: "refused", workflow: 1, text: "Hi" };
    for (const [bearer, body, status, words] of [
      ["wrong", valid, 401, /token/],
      [token, "{", 400, /body/],
      [token, { ...valid, text: " " }, 400, /text/],
      [token, { ...valid, workflow: 999 }, 404, /no such chat/],
      [token, { ...valid, from: "unknown" }, 404, /not in this chat/],
      [token, { ...valid, type: "answer", run: "earlier", answers: { a: 1 } }, 409, /out of date/],
      [token, { ...valid, type: "other" }, 400, /type/],
    ]) {
      const response = await post(body, bearer);
      expect([response.status, (await response.json()).message]).toEqual([
        status,
        expect.stringMatching(words),
      ]);
    }
  });
});
