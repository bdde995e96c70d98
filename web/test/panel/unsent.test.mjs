import { describe, expect, test } from "vitest";
import { message, skipBrowser, startRun } from "../support/index.mjs";
import { Application, approval, composerOf, send } from "./application.mjs";
import { button, placesOf, texts, useStage } from "./stage.mjs";

describe.skipIf(skipBrowser())("what the user has not sent yet", () => {
  const stage = useStage();
  const notices = (page) => expect.poll(async () => (await page.locator(".note").allInnerTexts()).join());
  const shows = (page, ...all) => expect.poll(() => texts(page)).toEqual(all);
  const file = { name: "a.txt", mimeType: "text/plain", buffer: Buffer.from("a") };

  async function open(options) {
    const chat = await stage.chat([message("user", "Hi")]);
    const app = new Application(chat);
    return { chat, app, page: await app.open(stage, options) };
  }

  async function writeUnderEarlierAttempt() {
    const { chat, app, page } = await open();
    const parent = chat.head;
    const first = await chat.append([message("agent", "First")]);
    const regenerate = (text) => chat.append([message("agent", text)], { parent });
    await regenerate("Second");
    await button(page, "Previous attempt").click();
    await shows(page, "Hi", "First");
    await composerOf(page).fill("About the first");
    return { chat, app, page, first, regenerate };
  }

  test("stays under its attempt through another tab's fork, a reload and a redaction", async () => {
    const { chat, app, page, first, regenerate } = await writeUnderEarlierAttempt();
    await regenerate("Third, with sk-0123456789abcdef");
    await page.getByRole("group", { name: "Attempt 1 of 3" }).waitFor();
    await shows(page, "Hi", "First");
    await page.reload();
    await shows(page, "Hi", "First");
    const again = page.waitForResponse(/messages\?thread_ts/);
    await stage.server.request("POST", `/${chat.id}/redactions`, { text: "sk-0123456789abcdef" });
    await again;
    await shows(page, "Hi", "First");
    await composerOf(page).press("Enter");
    await app.received({ type: "send", text: "About the first", from: first });
    await chat.append([message("user", "About the first")], { parent: first });
    await shows(page, "Hi", "First", "About the first");
  });

  test("goes along when the user leaves the attempt, or regenerates there", async () => {
    const { app, page, regenerate } = await writeUnderEarlierAttempt();
    await button(page, "Regenerate").click();
    await app.received({ type: "retry" });
    await regenerate("Third");
    await app.run.end();
    await shows(page, "Hi", "Third");
    await button(page, "Previous attempt").click();
    await button(page, "Back to latest").click();
    await page.reload();
    await shows(page, "Hi", "Third");
    await composerOf(page).press("Enter");
    expect(await app.received({ type: "send" })).not.toHaveProperty("from");
  });

  test("says so if its attempt cannot be shown again", async () => {
    const { page } = await writeUnderEarlierAttempt();
    await page.route(/messages\?thread_ts/, (route) => route.abort());
    await page.reload();
    await notices(page).toContain("under another attempt");
  });

  test("a queued message stays queued through a reload, and is sent once", async () => {
    const { chat, app, page } = await open();
    const run = await startRun(chat);
    await button(page, "Stop").waitFor();
    await send(page, "Next");
    await notices(page).toContain("will be sent");
    await page.reload();
    await notices(page).toContain("will be sent");
    await run.end();
    await app.received({ text: "Next" });
    await expect.poll(() => composerOf(page).inputValue()).toBe("");
    expect(app.actions).toHaveLength(1);
  });

  test("files that a reload takes are named, and their message is not sent without them", async () => {
    const { chat, app, page } = await open({ attributes: "attachments" });
    const run = await startRun(chat);
    await button(page, "Stop").waitFor();
    await page.locator("[type=file]").setInputFiles(file);
    await send(page, "See");
    await notices(page).toContain("will be sent");
    await page.reload();
    await notices(page).toMatch(/not sent.*Attach again: a.txt/);
    await run.end();
    await page.reload();
    await notices(page).toContain("Attach again: a.txt");
    expect([await composerOf(page).inputValue(), app.actions]).toEqual(["See", []]);
    await page.locator("[type=file]").setInputFiles(file);
    await notices(page).toBe("");
  });

  test("an open edit outlasts a reload, and not its Cancel", async () => {
    const { page } = await open();
    const field = page.getByRole("textbox", { name: "Edit the message" });
    await button(page, "Edit").click();
    await field.fill("Hi there");
    await page.reload();
    expect(await field.inputValue()).toBe("Hi there");
    await button(page, "Cancel").click();
    await expect.poll(() => placesOf(page, "Hi there")).toEqual([]);
  });

  test("an edit does not bring back text that was redacted while the tab was away", async () => {
    const { chat, page } = await open();
    await chat.append([message("user", "It is sk-0123456789abcdef")]);
    await button(page.locator("article", { hasText: "It is" }), "Edit").click();
    await page.keyboard.type("!");
    await page.goto(stage.server.url);
    await stage.server.request("POST", `/${chat.id}/redactions`, { text: "sk-0123456789abcdef" });
    await page.goBack();
    await shows(page, "Hi", "It is [redacted]");
    await expect.poll(() => placesOf(page, "sk-0123456789abcdef")).toEqual([]);
  });

  test("what was entered in cards outlasts a reload, and not the run's end", async () => {
    const { chat, app, page } = await open();
    await (await startRun(chat)).ask({
      i: approval({ tag: {}, deploy: { to: "all" }, mail: {} }),
      q: "Which city?",
    });
    const card = (name) => page.getByRole("group", { name });
    await button(card("tag"), "Approve").click();
    await button(card("deploy"), "Edit").click();
    await card("deploy").getByRole("textbox").fill('{"to": "test"}');
    await button(card("mail"), "Add a reason").click();
    await card("mail").getByRole("textbox").fill("Too many");
    await card("Question").getByRole("textbox").fill("Oslo");
    await page.reload();
    expect(await card("Question").getByRole("textbox").inputValue()).toBe("Oslo");
    await button(page, "Approve with changes").click();
    await button(page, "Decline").click();
    const decisions = [
      { type: "approve" },
      { type: "edit", args: { to: "test" } },
      { type: "reject", message: "Too many" },
    ];
    await app.received({ answers: { i: { decisions } } });
    await app.run.end();
    await expect.poll(() => placesOf(page, "Oslo")).toEqual([]);
  });

  test("on a phone Enter starts a line, in the composer and in an edit", async () => {
    const { app, page } = await open({
      viewport: { width: 360, height: 640 },
      isMobile: true,
      hasTouch: true,
    });
    await send(page, "One");
    await page.keyboard.type("Two");
    await button(page, "Edit").click();
    await page.keyboard.type("\nthere");
    expect(await page.locator(".editor textarea").inputValue()).toBe("Hi\nthere");
    await page.locator(".composer .send").click();
    await app.received({ type: "send", text: "One\nTwo" });
    expect(app.actions).toHaveLength(1);
  });

  test("a file dropped on the messages is attached or refused, and never opened", async () => {
    const { page } = await open();
    const drop = () =>
      page.locator("article").evaluate((article) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File(["a"], "a.txt"));
        const init = { dataTransfer, bubbles: true, composed: true, cancelable: true };
        return ["dragover", "drop"].map((type) => article.dispatchEvent(new DragEvent(type, init)));
      });
    expect(await drop()).toEqual([false, false]);
    await notices(page).toBe("Files can't be attached here.");
    await page.locator("chatfold-panel").evaluate((panel) => panel.setAttribute("attachments", ""));
    expect(await drop()).toEqual([false, false]);
    await button(page, "Remove a.txt").waitFor();
  });
});
