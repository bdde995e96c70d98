import { createRequire } from "node:module";
import { describe, expect, test } from "vitest";
import { message, skipBrowser, startRun } from "../support/index.mjs";
import { Application, approval, composerOf, send, statusOf } from "./application.mjs";
import { button, useStage } from "./stage.mjs";

describe.skipIf(skipBrowser())("a run that waits", () => {
  const stage = useStage();

  async function openWaiting(interrupts, options) {
    const chat = await stage.chat([message("user", "Ship it")]);
    const run = await startRun(chat);
    await run.ask(interrupts);
    const app = new Application(chat);
    const page = await app.open(stage, options);
    await page.locator(".ask").first().waitFor();
    return { chat, app, run, page };
  }
  const card = (page, name) => page.getByRole("group", { name: `Approval request: ${name}` });

  test("typing is no decision, and an answer names the run that the user saw", async () => {
    const { app, run, page } = await openWaiting({ i: approval({ deploy: { to: "staging" } }) });
    expect(await statusOf(page)).toBe("Needs approval");
    await send(page, "Yes please");
    await page.getByText("Approve or decline the request first").waitFor();
    expect([await composerOf(page).inputValue(), app.actions]).toEqual(["Yes please", []]);

    app.reply = () => ({ status: 409, json: { message: "no longer waiting" } });
    await button(page, "Approve").dblclick();
    await page.getByText("out of date").waitFor();
    expect(app.actions).toMatchObject([
      { type: "answer", run: run.id, answers: { i: { decisions: [{ type: "approve" }] } } },
    ]);

    // Nothing can be decided any more, so the message must be free to go.
    app.reply = (action) => app.accept(action);
    await composerOf(page).press("Enter");
    await app.received({ type: "send", text: "Yes please" });
  });

  test("the calls of one interrupt are decided one by one, and answered together", async () => {
    const calls = { deploy: { to: "staging" }, mail: { to: "all" }, tag: {} };
    const { app, page } = await openWaiting({ i: approval(calls) });
    await button(card(page, "tag"), "Decline").click();
    await button(card(page, "tag"), "Undo").click();
    await button(card(page, "tag"), "Approve").click();

    await button(card(page, "deploy"), "Edit").click();
    const field = page.getByRole("textbox", { name: "Arguments as JSON" });
    await expect.poll(() => page.locator(".ask textarea:focus").count()).toBe(1);
    expect(JSON.parse(await field.inputValue())).toEqual(calls.deploy);
    await field.fill("[1]");
    await button(page, "Approve with changes").click();
    await page.getByText("must be a JSON object").waitFor();
    await field.fill('{"to": "test"}');
    await button(page, "Approve with changes").click();
    expect(app.actions).toEqual([]);

    await button(card(page, "mail"), "Add a reason").click();
    await page.getByRole("textbox", { name: "Reason" }).fill("Too many");
    await button(card(page, "mail"), "Decline").click();
    const { answers } = await app.received({ type: "answer" });
    expect(answers.i.decisions).toEqual([
      { type: "edit", args: { to: "test" } },
      { type: "reject", message: "Too many" },
      { type: "approve" },
    ]);
    await expect.poll(() => page.locator(".ask").count()).toBe(0);
  });

  test("a reason goes only with Decline, and Enter in it decides nothing", async () => {
    const { app, page } = await openWaiting({ i: approval({ deploy: {} }) });
    await button(page, "Add a reason").click();
    await page.getByRole("textbox", { name: "Reason" }).pressSequentially("Not now.\nTomorrow.");
    expect([await page.locator(".ask button").allInnerTexts(), app.actions]).toEqual([
      ["Decline", "Cancel"],
      [],
    ]);
    await button(page, "Decline").click();
    await app.received({
      answers: { i: { decisions: [{ type: "reject", message: "Not now.\nTomorrow." }] } },
    });
  });

  test("long texts leave the buttons in sight, and are edited as lines", async () => {
    const lines = Array.from({ length: 80 }, (_, number) => `print("${number}")`).join("\n");
    const args = { path: "007", mode: 420, edits: [{ old: "a\r\nb", new: lines }], kept: "x\r\ny\nz" };
    const { app, page } = await openWaiting(
      { i: approval({ write: args }) },
      { viewport: { width: 360, height: 640 }, attributes: 'style="position: fixed; inset: 0"' },
    );
    const isInSight = (name) =>
      button(page.locator(".ask"), name).evaluate((element) => {
        const { x, y, width, height } = element.getBoundingClientRect();
        return element.getRootNode().elementFromPoint(x + width / 2, y + height - 2) === element;
      });
    expect(await isInSight("Approve")).toBe(true);
    await button(page.locator(".ask"), "Edit").click();
    const field = (name) => page.getByRole("textbox", { name, exact: true });
    expect(await field("edits.0.new").inputValue()).toBe(lines);
    expect(await isInSight("Approve with changes")).toBe(true);
    await field("edits.0.old").fill("a\nc");
    await field("path").fill("008");
    await field("mode").fill("4x");
    await button(page, "Approve with changes").click();
    await page.getByText("mode must be valid JSON").waitFor();
    await field("mode").fill("493");
    await button(page, "Edit as JSON").click();
    const edited = { ...args, path: "008", mode: 493, edits: [{ old: "a\r\nc", new: lines }] };
    expect(JSON.parse(await field("Arguments as JSON").inputValue())).toEqual(edited);
    await button(page, "Approve with changes").click();
    await app.received({ answers: { i: { decisions: [{ type: "edit", args: edited }] } } });
  });

  test("of several interrupts each is answered alone, and the others keep what was typed", async () => {
    const python = {
      action_requests: [{ name: "wipe", args: {}, description: "Careful\n\nTool: wipe\nArgs: {}" }],
      review_configs: [{ action_name: "wipe", allowed_decisions: ["approve", "reject"] }],
    };
    const questions = { city: "Which <b>city</b>?", size: { question: "How large?", options: ["S", "L"] } };
    const { app, page } = await openWaiting({ python, ...questions });
    expect(await card(page, "wipe").locator("p, button").allInnerTexts()).toEqual([
      "Careful",
      "Approve",
      "Decline",
      "Add a reason",
    ]);
    const field = (text) => page.locator(".ask", { hasText: text }).getByRole("textbox");
    await field("Which <b>city</b>?").fill("Oslo");
    await button(page, "Decline").click();
    await app.received({ answers: { python: { decisions: [{ type: "reject" }] } } });
    await app.run.ask(questions);
    const waiting = app.run.id;

    await expect.poll(() => statusOf(page)).toBe("Needs an answer");
    await field("Which <b>city</b>?").press("Enter");
    const { answers } = await app.received({ run: waiting });
    expect(answers).toEqual({ city: "Oslo" });
  });

  test("on a phone a card shows its tool's whole name and arguments, and passes axe", async () => {
    const name = "mcp__production_cluster__roll_out_a_new_release_to_every_region";
    const args = { url: `https://example.com/${"x".repeat(200)}` };
    const { page } = await openWaiting(
      { a: approval({ [name]: args }), b: "Why?" },
      { viewport: { width: 340, height: 700 }, colorScheme: "dark" },
    );
    expect(await card(page, name).innerText()).toContain(args.url);
    expect(await card(page, name).locator("code").isVisible()).toBe(true);
    const overflowing = (elements) =>
      elements.filter((each) => each.scrollWidth > each.clientWidth + 1).length;
    expect(await page.locator(".cards, .ask, .ask *").evaluateAll(overflowing)).toBe(0);
    await page.addScriptTag({ path: createRequire(import.meta.url).resolve("axe-core") });
    expect(await page.evaluate(async () => (await axe.run("chatfold-panel")).violations)).toEqual([]);
  });
});
