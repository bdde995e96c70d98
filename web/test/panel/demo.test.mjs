import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { API, binary, launchBrowser, skipBrowser } from "../support/index.mjs";
import { button, newPage, total } from "./stage.mjs";

describe.skipIf(skipBrowser())("chatfold demo", () => {
  let demo;
  let browser;
  let link;
  let token;

  beforeAll(async () => {
    demo = spawn(binary(), ["demo", "--listen", "127.0.0.1:0"], { stdio: ["ignore", "pipe", "inherit"] });
    browser = await launchBrowser();
    for await (const line of createInterface(demo.stdout)) {
      link = line.match(/http:\S+#token=\S+/)?.[0];
      if (link) break;
    }
    token = link.split("#token=")[1];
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

  async function expectMore(page, fold) {
    await page.waitForSelector(`chatfold-panel[data-fold=${fold}]`);
    const before = await total(page);
    await expect.poll(() => total(page)).toBeGreaterThan(before);
    expect(await page.locator("chatfold-panel").getAttribute("data-fold")).toBe(fold);
  }

  async function say(page, text) {
    await page.getByRole("textbox").fill(text);
    await page.keyboard.press("Enter");
  }

  const shown = (page, text) => page.locator("article", { hasText: text }).last().waitFor();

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

    // The newest step may still be on its way to the disk, but those before it are there.
    const received = items().map((item) => item.blob_id);
    await expectMore(page, "client");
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
    await shown(page, "I just compacted my context");
    expect(await total(page)).toBeGreaterThanOrEqual(before + 3);
    const workflow = new URL(link).searchParams.get("workflow");
    const state = await fetch(new URL(`${API}/${workflow}/checkpoints?per_page=1`, link), {
      headers: { authorization: `Bearer ${token}` },
    });
    expect((await state.json())[0].checkpoint.channel_values.ui_chat_log).toHaveLength(6);

    const asked = page.locator("article.user", { hasText: "Please compact" });
    await button(asked, "Retry").click();
    await shown(page, "You just forked this chat");
    await asked.getByText("2/2").waitFor();

    await page.getByRole("link", { name: "Why is the orders page slow?" }).click();
    await page.getByText("Waiting", { exact: true }).waitFor();
    await say(page, "yes");
    await page.getByRole("article", { name: "Result of the approval request" }).waitFor();
  });

  test("the agent refuses what it cannot answer, and says why", async () => {
    const valid = { workflow: 1, text: "Hi", forkThreadTs: null };
    for (const [bearer, body, status, words] of [
      ["wrong", valid, 401, /token/],
      [token, "{", 400, /body/],
      [token, { ...valid, text: " " }, 400, /text/],
      [token, { ...valid, workflow: 999 }, 404, /workflow/],
      [token, { ...valid, forkThreadTs: "unknown" }, 404, /checkpoint|thread_ts/],
    ]) {
      const response = await fetch(new URL("/demo/say", link), {
        method: "POST",
        headers: { authorization: `Bearer ${bearer}` },
        body: JSON.stringify(body),
      });
      expect([response.status, (await response.json()).message]).toEqual([
        status,
        expect.stringMatching(words),
      ]);
    }
  });
});
