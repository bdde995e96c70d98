import { describe, expect, test } from "vitest";
import { message, skipBrowser, startRun } from "../support/index.mjs";
import { Application, composerOf, send, statusOf } from "./application.mjs";
import { button, recordEvents, texts, useStage } from "./stage.mjs";

describe.skipIf(skipBrowser())("a panel with an action", () => {
  const stage = useStage();

  async function open(options) {
    const [question, answer] = [message("user", "Hi"), message("agent", "Hello")];
    const chat = await stage.chat([message("agent", "Welcome")], [question], [answer]);
    const app = new Application(chat);
    return { chat, app, question, answer, page: await app.open(stage, options) };
  }
  const typed = (page) => expect.poll(() => composerOf(page).inputValue());
  const notices = (page) => expect.poll(async () => (await page.locator(".note").allInnerTexts()).join("\n"));

  test("a turn: the event, the post, a draft that becomes its message in one paint, and Stop", async () => {
    const { chat, app, page } = await open();
    const heard = await recordEvents(page);
    await page.evaluate(() =>
      addEventListener("chatfold-send", (event) => event.preventDefault(), { once: true }),
    );
    await send(page, "Go on");
    await composerOf(page).dispatchEvent("keydown", { key: "Enter", keyCode: 229 });
    expect([await heard(), app.actions]).toMatchObject([[{ text: "Go on" }], []]);
    await composerOf(page).press("Enter");
    await app.received({ type: "send", text: "Go on", workflow: chat.id });
    await typed(page).toBe("");

    await chat.append([message("user", "Go on")]);
    await app.run.say("d", "Half an answer");
    await expect.poll(() => texts(page)).toContain("Half an answer");
    expect(await statusOf(page)).toBe("Working");
    await page.locator(".feed").evaluate((feed) => {
      window.counts = new Set();
      const count = () => counts.add(feed.textContent.split("Half an answer").length - 1);
      new MutationObserver(count).observe(feed, { subtree: true, childList: true, characterData: true });
    });
    await button(page, "Stop").click();
    await expect.poll(() => statusOf(page)).toBe("Stopping");
    expect(app.actions.at(-1)).toMatchObject({ type: "stop", run: app.run.id });
    await chat.append([message("agent", "Half an answer", { status: "stopped", chatfold: { draft: "d" } })]);
    await app.run.end("stopped");
    await expect.poll(() => statusOf(page)).toBe("Stopped");
    expect(await page.evaluate(() => [...counts])).toEqual([1]);
    expect(await button(page, "Stop").count()).toBe(0);
  });

  test("text sent while the agent works waits its turn, unless the user types on", async () => {
    const { chat, app, page } = await open();
    const run = await startRun(chat);
    await button(page, "Stop").waitFor();
    await send(page, "Next");
    await notices(page).toContain("will be sent when it is done");
    await composerOf(page).pressSequentially(" one");
    await notices(page).toBe("");
    await composerOf(page).press("Enter");
    await typed(page).toBe("Next one");
    expect(app.actions).toEqual([]);
    await run.end();
    await app.received({ text: "Next one" });
    await typed(page).toBe("");
  });

  test("Retry works at once when this tab's run has been followed by another tab's", async () => {
    const { chat, app, page } = await open();
    await send(page, "Go on");
    await app.received({ type: "send" });
    await chat.append([message("user", "Go on")]);
    await app.run.end();
    const other = await startRun(chat);
    await chat.append([message("agent", "Done")]);
    await other.end();
    await expect.poll(() => texts(page)).toContain("Done");
    await button(page, "Regenerate").last().click();
    await expect.poll(() => app.actions.map(({ type }) => type)).toEqual(["send", "retry"]);
  });

  test("text stays through an outage and a refusal, and leaves once its run has saved it", async () => {
    const { chat, app, page } = await open();
    app.reply = () => Promise.reject();
    await send(page, "Keep me");
    await notices(page).toContain("Your message was not sent. The server can't be reached.");
    app.reply = () => ({ status: 429, json: { message: "slow <b>down</b>" } });
    await composerOf(page).press("Enter");
    await notices(page).toContain("Slow <b>down</b>");
    await typed(page).toBe("Keep me");

    await app.accept(app.actions[0]); // The first post arrived after all.
    await button(page, "Stop").waitFor();
    await typed(page).toBe("Keep me");
    await chat.append([message("user", "Keep me")]);
    await typed(page).toBe("");
    await notices(page).toBe("");
  });

  test("a refusal counts also when the run had started, and a reply that never comes is not waited for", async () => {
    const { app, page } = await open();
    app.reply = async (action) => {
      await app.accept(action);
      await app.run.end("failed");
      return { status: 413, body: "The message is too large to be saved." };
    };
    await send(page, "Heavy");
    await notices(page).toContain("too large to be saved");
    await typed(page).toBe("Heavy");

    app.reply = (action) => app.accept(action).then(() => new Promise(() => {}));
    await send(page, "Light");
    await typed(page).toBe("");
  });

  test("a run that fails shows so after a reload too, returns an unsaved message, and can be retried", async () => {
    const { chat, app, page } = await open();
    await send(page, "Never saved");
    await app.received({ type: "send" });
    await typed(page).toBe("");
    await chat.write({ channels: { status: "Execution" } });
    const failed = await app.run.end("failed");
    await typed(page).toBe("Never saved");

    await page.reload();
    await notices(page).toContain("The agent failed.");
    expect(await statusOf(page)).toBe("Failed");
    await typed(page).toBe("Never saved");
    await button(page.locator(".note"), "Retry").dblclick();
    await app.received({ type: "retry", run: failed.id });
    await notices(page).toBe("");
    expect(app.actions).toHaveLength(2);
  });

  test("typed text waits in its own chat while another is on show", async () => {
    const { chat, page } = await open();
    const other = await stage.chat([message("agent", "Elsewhere")]);
    const token = stage.server.signToken([chat.id, other.id]);
    const show = (workflow) =>
      page
        .locator("chatfold-panel")
        .evaluate((panel, values) => void Object.assign(panel, values), { workflow, token });
    await composerOf(page).fill("Unfinished");
    await show(other.id);
    await typed(page).toBe("");
    await show(chat.id);
    await typed(page).toBe("Unfinished");
  });

  test("typed text outlasts a reload and a refused token, but not its sending or a sign-out", async () => {
    const { chat, app, page } = await open();
    const reload = async () => {
      await page.reload();
      await page.locator("article").first().waitFor();
    };
    const stored = () => page.evaluate(() => Object.values(sessionStorage).join());
    await composerOf(page).fill("Half a thought");
    await page.locator("chatfold-panel").evaluate((panel) => panel.setAttribute("token", "x"));
    await page.getByText("You don't have access").waitFor();
    await reload();
    await typed(page).toBe("Half a thought");

    // The page is reloaded before the reply has come.
    app.reply = () => new Promise(() => {});
    await composerOf(page).press("Enter");
    await expect.poll(() => app.actions).toHaveLength(1);
    await reload();
    await typed(page).toBe("Half a thought");
    await chat.append([message("user", "Half a thought")]);
    await typed(page).toBe("");
    expect(await stored()).toBe("");

    await composerOf(page).fill("Private");
    await page.evaluate(`import("${stage.server.url}/assets/client.js").then(({ forget }) => forget())`);
    await chat.append([message("agent", "News")]);
    await expect.poll(() => texts(page)).toContain("News");
    await page.locator("chatfold-panel").evaluate((panel) => panel.setAttribute("persist", "false"));
    await composerOf(page).fill("Also private");
    expect(await stored()).toBe("");
  });

  test("retry, regenerate and edit name their message, once for a double click, and keep the focus", async () => {
    const { app, page, question, answer } = await open();
    const heard = await recordEvents(page);
    const finish = async () => {
      await button(page, "Stop").waitFor();
      await app.run.end();
      await expect.poll(() => statusOf(page)).toBe("Ready");
    };
    expect(await button(page, "Regenerate").count()).toBe(1); // The greeting answers nothing.
    await button(page, "Retry").dblclick();
    await app.received({ type: "retry", message_id: question.message_id, thread_ts: "w00000003" });
    expect(await page.locator(".composer textarea:focus").count()).toBe(1);
    await finish();
    await button(page, "Regenerate").click();
    await app.received({ type: "retry", message_id: answer.message_id, thread_ts: "w00000004" });
    await finish();

    await button(page, "Edit").click();
    const field = page.getByRole("textbox", { name: "Edit the message" });
    await field.fill("Hi there");
    app.reply = () => ({ status: 503 });
    await field.press("Enter");
    await notices(page).toContain("The server answered 503.");
    expect(await field.inputValue()).toBe("Hi there");
    app.reply = (action) => app.accept(action);
    await field.press("Enter");
    await app.received({ type: "edit", message_id: question.message_id, text: "Hi there" });
    await field.waitFor({ state: "detached" });
    expect(app.actions).toHaveLength(4);
    expect((await heard()).map(({ text, forkThreadTs }) => `${text} ${forkThreadTs}`)).toEqual(
      ["Hi", "Hi", "Hi there", "Hi there"].map((text) => `${text} w00000002`),
    );
  });

  test("files are attached by picking or pasting, of the kinds that the page allows", async () => {
    const { app, page } = await open();
    expect(await button(page, "Attach files").count()).toBe(0);
    await page
      .locator("chatfold-panel")
      .evaluate((panel) => panel.setAttribute("attachments", "image/*, .txt"));
    const file = (name, mimeType, size = 3) => ({ name, mimeType, buffer: Buffer.alloc(size, "a") });
    const [chooser] = await Promise.all([
      page.waitForEvent("filechooser"),
      button(page, "Attach files").click(),
    ]);
    await chooser.setFiles([
      file("a.TXT", "text/plain"),
      file("b.png", "image/png"),
      file("run.exe", "application/x-msdownload"),
      file("huge.png", "image/png", 5 * 1024 * 1024 - 5),
    ]);
    await notices(page).toMatch(/run.exe is not a kind .* huge.png is too large/);
    await button(page, "Remove b.png").click();
    await composerOf(page).evaluate((field) => {
      const clipboardData = new DataTransfer();
      clipboardData.items.add(new File([new Uint8Array([0, 255])], "shot.png", { type: "image/png" }));
      field.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true }));
    });
    await button(page, "Send").click();
    const { attachments } = await app.received({ type: "send", text: "" });
    expect(attachments).toEqual([
      { name: "a.TXT", mime_type: "text/plain", data: "YWFh" },
      { name: "shot.png", mime_type: "image/png", data: "AP8=" },
    ]);
    await expect.poll(() => page.locator(".files").count()).toBe(0);
  });
});
