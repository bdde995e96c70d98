import { randomUUID } from "node:crypto";
import { describe, expect, test } from "vitest";
import { Chatfold } from "../../src/agent/index.ts";
import { button, newPage, useStage } from "../panel/stage.mjs";
import { message, skipBrowser, startChat } from "../support/index.mjs";

describe.skipIf(skipBrowser())("sharing in <chatfold-list>", () => {
  const stage = useStage();
  const linkIn = (page) => page.getByRole("textbox", { name: "Link" });

  /** A new owner's list with the chat Trip, whose actions go to `handleFor`. */
  async function open(attributes, options) {
    const { url, token: serviceToken } = stage.server;
    const owner = randomUUID();
    const chat = await startChat(stage.server, { owner, key: owner, title: "Trip" });
    await chat.append([message("user", "Hello")]);
    const chats = new Chatfold({ url, token: serviceToken, format: "ai-sdk" });
    const { token } = await chats.ownerAccess(owner);
    const page = await newPage(stage.browser, options);
    await page.route("**/action", async (route) =>
      route.fulfill({ json: await chats.handleFor(owner, () => [], route.request().postDataJSON()) }),
    );
    await page.goto(stage.hostUrl);
    await page.setContent(`<!doctype html><script type="module" src="${url}/assets/list.js"></script>
      <script type="module" src="${url}/assets/panel.js"></script>
      <chatfold-list url="${url}" token="${token}" action="/action" style="height: 400px" ${attributes}></chatfold-list>`);
    return { page, chat };
  }

  test("Copy link copies the embedder's link, whose token opens a panel without the module", async () => {
    const permissions = ["clipboard-read", "clipboard-write"];
    const { page, chat } = await open('share-href="/shared/{workflow}#{token}"', { permissions });
    await button(page, "Share Trip").click();
    await button(page, "Share").dblclick();
    await button(page, "Copy link").click();
    await button(page, "Copied").waitFor();
    const [address, token] = (await page.evaluate(() => navigator.clipboard.readText())).split("#");
    expect(address).toBe(`${stage.hostUrl}/shared/${chat.id}`);

    const requests = [];
    page.on("request", (request) => requests.push(request.url()));
    const panel = `<chatfold-panel url="${stage.server.url}" workflow="${chat.id}" token="${token}" style="height: 200px">`;
    await page.evaluate((html) => document.body.insertAdjacentHTML("beforeend", html), panel);
    await page.locator("article", { hasText: "Hello" }).waitFor();
    await button(page, "Stop sharing").click();
    await page.locator("article").waitFor({ state: "detached" });
    expect(requests.filter((url) => url.endsWith(".wasm"))).toEqual([]);
  });

  test("without a clipboard the link is selected, and it goes once it is revoked elsewhere", async () => {
    const { page, chat } = await open("");
    await page.evaluate(() => delete Navigator.prototype.clipboard);
    await page.route("**/action", (route) => route.abort(), { times: 1 });
    await button(page, "Share Trip").click();
    await page.keyboard.press("Enter");
    await page.getByText("That didn't work.").waitFor();
    await page.keyboard.press("Enter");
    await button(page, "Copy link").waitFor();
    await page.keyboard.press("Enter");
    const selected = (field) => field.value.slice(field.selectionStart, field.selectionEnd);
    await expect.poll(() => linkIn(page).evaluate(selected)).toContain(`${stage.server.url}/#share=share_`);

    await expect
      .poll(() => page.locator("chatfold-list").evaluate(({ state }) => state.chats[0].shared))
      .toBe(true);
    await stage.server.request("DELETE", `/${chat.id}/shares`);
    await button(page, "Share").waitFor();
    expect([await linkIn(page).count(), await button(page, "Stop sharing").count()]).toEqual([0, 0]);
  });

  test('with sharing="false" it offers only to stop', async () => {
    const { page, chat } = await open('sharing="false"');
    const offered = () => page.getByRole("button", { name: /shar/i }).and(page.locator(":not(.row)")).count();
    await button(page, "Pin Trip").waitFor();
    expect(await offered()).toBe(0);
    await stage.server.request("POST", `/${chat.id}/shares`, {});
    await button(page, "Stop sharing Trip").click();
    expect(await offered()).toBe(1);
    await button(page, "Stop sharing").click();
    await expect.poll(offered).toBe(0);
  });
});
