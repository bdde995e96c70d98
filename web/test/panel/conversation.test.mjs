import { describe, expect, test } from "vitest";
import { message, skipBrowser } from "../support/index.mjs";
import { button, recordEvents, texts, useStage } from "./stage.mjs";

describe.skipIf(skipBrowser())("attempts, the composer and Retry", () => {
  const stage = useStage();

  /** A greeting, then three attempts at a question. */
  async function retriedChat() {
    const chat = await stage.chat([message("agent", "Hello")]);
    const fork = chat.head;
    const tips = [];
    for (const attempt of [1, 2, 3]) {
      await chat.append([message("user", `Question ${attempt}`)], { parent: fork });
      tips.push(await chat.append([message("agent", `Answer ${attempt}`)]));
    }
    return { chat, fork, tips };
  }

  async function expectAttempt(page, attempt, count = 3) {
    await expect.poll(() => texts(page)).toEqual(["Hello", `Question ${attempt}`, `Answer ${attempt}`]);
    expect((await page.locator(".attempts").innerText()).trim()).toBe(`${attempt}/${count}`);
  }

  test("the arrows show the other branches and lead back, also by keyboard", async () => {
    const page = await stage.show((await retriedChat()).chat);
    const focused = page.locator(".attempts :focus");
    await expectAttempt(page, 3);
    expect(await button(page, "Next attempt").isDisabled()).toBe(true);
    await button(page, "Previous attempt").click();
    await expectAttempt(page, 2);
    await focused.press("Enter");
    await expectAttempt(page, 1);
    expect(await button(page, "Previous attempt").isDisabled()).toBe(true);
    await button(page, "Next attempt").click();
    await expectAttempt(page, 2);
    await focused.press("Enter");
    await expectAttempt(page, 3);
    expect(await button(page, "Back to latest").count()).toBe(0);
  });

  test("a new message leaves the branch in view, and a fork above it ends the visit", async () => {
    const { chat, fork } = await retriedChat();
    const page = await stage.show(chat);
    await button(page, "Previous attempt").click();
    await expectAttempt(page, 2);
    await page.evaluate(() =>
      addEventListener("chatfold-state", ({ detail }) => {
        window.latestStatus = detail.channelValues.status;
      }),
    );
    await chat.append([message("agent", "Later")], { channels: { status: "Execution" } });
    await page.waitForFunction(() => window.latestStatus === "Execution");
    await expectAttempt(page, 2);
    expect(await page.getByText("Working").count()).toBe(0);
    await button(page, "Back to latest").click();
    await page.getByText("Working").waitFor();
    await page.locator("article", { hasText: "Later" }).waitFor();

    await button(page, "Previous attempt").click();
    await expectAttempt(page, 2);
    await chat.append([message("user", "Question 4"), message("agent", "Answer 4")], { parent: fork });
    await expectAttempt(page, 4, 4);
  });

  test("a branch that fails to load says so, and can be asked for again", async () => {
    const page = await stage.show((await retriedChat()).chat);
    await page.route("**/attempts?*", (route) => route.abort());
    await button(page, "Previous attempt").click();
    await page.getByText("could not be loaded").waitFor();
    await expectAttempt(page, 3);
    await page.unrouteAll();
    await button(page, "Previous attempt").click();
    await expectAttempt(page, 2);
    expect(await page.getByText("could not be loaded").count()).toBe(0);
  });

  test("both are off until the composer attribute is set", async () => {
    const page = await stage.show(await stage.chat([message("user", "Hi")]));
    const controls = page.getByRole("textbox").or(button(page, "Retry"));
    expect(await controls.count()).toBe(0);
    await page.locator("chatfold-panel").evaluate((panel) => panel.toggleAttribute("composer"));
    await expect.poll(() => controls.count()).toBe(2);
  });

  test("they tell the host the text and the checkpoint to fork from", async () => {
    const { chat, fork, tips } = await retriedChat();
    const page = await stage.show(chat, { attributes: "composer" });
    const heard = await recordEvents(page);
    const field = page.getByRole("textbox", { name: "Message" });

    await field.fill("  ");
    await field.press("Enter");
    await field.fill("one");
    await field.press("Shift+Enter");
    await field.pressSequentially("two");
    await field.dispatchEvent("keydown", { key: "Enter", isComposing: true });
    expect(await heard()).toEqual([]);
    await field.press("Enter");
    expect(await field.inputValue()).toBe("");

    await button(page, "Retry").click();
    await button(page, "Previous attempt").click();
    await expectAttempt(page, 2);
    await field.fill("from the branch");
    await button(page, "Send").click();
    await expectAttempt(page, 3);

    const common = { composed: true, workflow: chat.id };
    expect(await heard()).toEqual([
      { ...common, type: "chatfold-send", text: "one\ntwo", forkThreadTs: null },
      { ...common, type: "chatfold-retry", text: "Question 3", forkThreadTs: fork },
      { ...common, type: "chatfold-send", text: "from the branch", forkThreadTs: tips[1] },
    ]);
  });

  test("a host that cancels the event keeps the draft", async () => {
    const page = await stage.show(await stage.chat([message("user", "Hi")]), { attributes: "composer" });
    await page.evaluate(() => addEventListener("chatfold-send", (event) => event.preventDefault()));
    await page.getByRole("textbox").fill("draft");
    await page.keyboard.press("Enter");
    expect(await page.getByRole("textbox").inputValue()).toBe("draft");
  });

  test("Retry is not offered where no checkpoint lies just before the message", async () => {
    const chat = await stage.chat();
    await chat.append([message("user", "At the root")], { parent: null });
    await chat.append([message("user", "First of two"), message("user", "Second of two")]);
    const page = await stage.show(chat, { attributes: "composer" });
    const retriable = page.locator("article", { has: button(page, "Retry") });
    expect(await retriable.locator(".prose").allInnerTexts()).toEqual(["First of two"]);
  });
});
