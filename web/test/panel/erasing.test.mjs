import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { message, skipBrowser, startChat } from "../support/index.mjs";
import { Application } from "./application.mjs";
import { attach, withParts } from "./samples.mjs";
import { button, newPage, placesOf, texts, useStage } from "./stage.mjs";

const SECRET = "sk-live-9f8e7d6c5b4a3210";
const QUESTION = `My key is ${SECRET} why 401?`;

describe.skipIf(skipBrowser())("redacted and deleted text", () => {
  const stage = useStage();
  const redact = ({ id }) => stage.server.request("POST", `/${id}/redactions`, { text: SECRET });
  const remove = ({ id }) => stage.server.request("DELETE", `/${id}`);
  const erasures = [
    ["redaction", redact],
    ["deletion", remove],
  ];
  const isIn = (page, place) => expect.poll(() => placesOf(page, SECRET)).toContain(place);
  const isNowhere = (page) => expect.poll(() => placesOf(page, SECRET)).toEqual([]);
  const rows = (page) => page.locator("nav .title").allInnerTexts();
  const row = (page, name) => page.getByRole("link", { name });

  async function newOwner() {
    const owner = randomUUID();
    const { token } = await stage.server.request("POST", "/tokens", { owner });
    async function chatOf(...contents) {
      const chat = await startChat(stage.server, { owner });
      for (const content of contents) await chat.append([message("user", content)]);
      return chat;
    }
    return { token, chatOf };
  }

  async function visit(chat, token, prepare) {
    const page = await newPage(stage.browser);
    await page.context().route("**/fold.wasm", (route) => route.abort()); // which takes long to compile
    await prepare?.(page);
    await page.goto(`${stage.server.url}/?workflow=${chat.id}#token=${token}`);
    await page.locator("article").first().waitFor();
    return page;
  }

  const withoutSockets = (page) => page.addInitScript(() => delete window.WebSocket);

  test.each(erasures)("leaves a reader's page on %s, in both tabs", async (_, erase) => {
    const { chatOf } = await newOwner();
    const [chat, other] = [await chatOf(QUESTION), await chatOf("Another")];
    const page = await visit(chat, stage.server.signToken([chat.id, other.id]));
    await isIn(page, "document.title");
    const tab = await page.context().newPage();
    await tab.goto(page.url());
    await isIn(tab, "document.title");
    await tab.locator("nav a").last().click();
    const answer = `Drop [it](https://example.com/${SECRET}):\n\n\`\`\`sh\nunset ${SECRET}\n\`\`\`\n\n$\\text{${SECRET}}$`;
    const call = { name: "curl", args: { key: SECRET }, tool_response: SECRET };
    await chat.append([message("tool", SECRET, { tool_info: call }), message("agent", answer)]);
    await expect.poll(() => page.locator(".announcer").textContent()).toContain(SECRET);
    await erase(chat);
    await isNowhere(page);
    await isNowhere(tab);
  });

  test("a reader's titles are live", async () => {
    const { chatOf } = await newOwner();
    const [chat, other] = [await chatOf(QUESTION), await chatOf()];
    const page = await visit(chat, stage.server.signToken([chat.id, other.id]));
    await isIn(page, "document.title");
    await redact(chat);
    await other.append([message("user", "First words")]);
    await expect.poll(() => rows(page)).toEqual(["My key is [redacted] why 401?", "First words"]);
    await stage.server.restart();
    await stage.server.request("PATCH", `/${chat.id}`, { title: "Renamed" });
    await expect.poll(() => page.title()).toBe("Renamed · chatfold");
    expect(await page.locator("h1").innerText()).toBe("Renamed");
  });

  test.each(erasures)("leaves an owner's page on %s, while a search hides the rows", async (_, erase) => {
    const { token, chatOf } = await newOwner();
    const [open, neverOpened] = [await chatOf(QUESTION), await chatOf(QUESTION), await chatOf("Trip")];
    const page = await visit(open, token);
    await isIn(page, "IndexedDB chats");
    await page.getByRole("searchbox").fill("trip");
    await expect.poll(() => rows(page)).toEqual(["Trip"]);
    expect(await page.title()).toBe(`${QUESTION} · chatfold`);
    await erase(open);
    await erase(neverOpened);
    await isNowhere(page);
    if (erase === redact) expect(await page.title()).toBe("My key is [redacted] why 401? · chatfold");
  });

  describe.each(erasures)("a chat that is not open loses its stored copy on %s", (_, erase) => {
    /** Views a chat with the secret where its row does not show it, and goes on to another. */
    async function viewAndLeave(prepare) {
      const { token, chatOf } = await newOwner();
      const [left, next] = [await chatOf("Left", SECRET, "Last"), await chatOf("Next")];
      const page = await visit(next, token, prepare);
      await row(page, /Left/).click();
      await isIn(page, "IndexedDB steps");
      await row(page, /Next/).click();
      await expect.poll(() => texts(page)).toEqual(["Next"]);
      return [page, left];
    }

    test("so that it does not show offline", async () => {
      const [page, left] = await viewAndLeave();
      await erase(left);
      await isNowhere(page);
      await page.context().setOffline(true);
      await page.goBack();
      await page.getByRole("main").getByText("Offline, reconnecting").waitFor();
      expect([await texts(page), await placesOf(page, SECRET)]).toEqual([[], []]);
      await page.goForward();
      await expect.poll(() => texts(page)).toEqual(["Next"]);
    });

    test("while a search hides its row", async () => {
      const [page, left] = await viewAndLeave();
      await page.getByRole("searchbox").fill("next");
      await expect.poll(() => rows(page)).toEqual(["Next"]);
      await erase(left);
      await isNowhere(page);
    });

    test.each([
      ["a socket", () => {}],
      ["polling", withoutSockets],
    ])("while the browser was away, by %s", async (_, prepare) => {
      const [page, left] = await viewAndLeave();
      await page.goto(stage.hostUrl);
      await erase(left);
      await prepare(page);
      await page.goBack();
      await isNowhere(page);
    });
  });

  test("a list leaves another user's copies, and a copy that is newer than the redaction", async () => {
    const [ada, bob] = [await newOwner(), await newOwner()];
    const [adas, bobs, next] = [
      await ada.chatOf("Ada's"),
      await bob.chatOf(QUESTION),
      await bob.chatOf("Next"),
    ];
    const page = await visit(adas, ada.token);
    await expect.poll(() => placesOf(page, "Ada's")).toContain("IndexedDB steps");
    const tab = await page.context().newPage();
    await tab.goto(`${stage.server.url}/?workflow=${bobs.id}#token=${bob.token}`);
    await isIn(tab, "IndexedDB steps");
    await redact(bobs);
    await isNowhere(tab);
    await bobs.append([message("agent", "Stored after")]);
    await expect.poll(() => placesOf(tab, "Stored after")).toContain("IndexedDB steps");
    await tab.goto(`${stage.server.url}/?workflow=${next.id}`);
    await stage.server.request("PATCH", `/${next.id}`, { title: "Settled" });
    await expect.poll(() => tab.title()).toContain("Settled");
    for (const text of ["Ada's", "Stored after"])
      expect(await placesOf(tab, text)).toContain("IndexedDB steps");
  });

  test("leaves an open editor, and a file that was fetched before", async () => {
    const chat = await stage.chat([message("user", QUESTION)]);
    const file = await attach(chat, "notes.txt", "text/plain", Buffer.from(QUESTION));
    await chat.append([withParts("agent", [file])]);
    const page = await new Application(chat).open(stage);
    async function download() {
      const [saved] = await Promise.all([page.waitForEvent("download"), page.getByText("notes.txt").click()]);
      return readFileSync(await saved.path(), "utf8");
    }
    expect(await download()).toBe(QUESTION);
    await button(page, "Edit").click();
    await page.keyboard.type(" And 403?");
    await redact(chat);
    await isNowhere(page);
    expect(await download()).not.toContain(SECRET);
  });

  test("leaves an earlier attempt that is on show while polling", async () => {
    const chat = await stage.chat();
    const fork = chat.head;
    await chat.append([message("user", QUESTION)]);
    await chat.append([message("user", "Again")], { parent: fork });
    const page = await stage.embed(chat, { prepare: withoutSockets });
    await page.getByRole("button", { name: /previous attempt/i }).click();
    await expect.poll(() => texts(page)).toEqual([QUESTION]);
    await redact(chat);
    await isNowhere(page);
  });
});
