import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { button, inView, newPage } from "../panel/stage.mjs";
import { launchBrowser, skipBrowser } from "../support/index.mjs";
import { finished, run, started, startStage, text } from "./support.mjs";

describe.skipIf(skipBrowser())("the page of a server with an agent", () => {
  let stage;
  let browser;
  beforeAll(async () => {
    [stage, browser] = await Promise.all([startStage(), launchBrowser()]);
  });
  afterAll(() => Promise.all([browser.close(), stage.close()]));

  async function signIn(fields) {
    const { token } = await stage.server.request("POST", "/tokens", fields);
    const page = await newPage(browser, { viewport: { width: 1100, height: 700 } });
    await page.goto(`${stage.server.url}/#token=${token}`);
    return page;
  }

  const composer = (page) => page.getByRole("textbox", { name: "Message" });
  const shown = (page, words) => page.locator("article", { hasText: words }).waitFor();
  const titles = (page) => page.locator("chatfold-list .title").allTextContents();

  async function say(page, words) {
    await composer(page).fill(words);
    await page.keyboard.press("Enter");
  }

  test("has New chat, Rename and Delete for a token that acts, and for no other", async () => {
    const [page, reading] = [await signIn({ owner: "ann", act: true }), await signIn({ owner: "ann" })];
    await page.getByText("Press New chat").waitFor();
    await button(page, "New chat").click();
    await say(page, "Hello");
    await shown(page, "You said: Hello");
    await say(page, "Again");
    await shown(reading, "You said: Again");
    expect([await composer(reading).count(), await button(reading, "New chat").count()]).toEqual([0, 0]);

    await page.getByRole("link", { name: "Hello" }).press("F2");
    await page.keyboard.type("Greetings");
    await page.keyboard.press("Enter");
    await expect.poll(() => titles(reading)).toEqual(["Greetings"]);
    await page.getByRole("link", { name: "Greetings" }).press("Delete");
    await button(page, "Delete").click();
    await page.getByText("Press New chat").waitFor();
  });

  test("keeps a search's message in its address, until the user writes", async () => {
    const chat = await stage.newChat({ owner: "gus", title: "Trip" });
    const long = "Line\n\n".repeat(60);
    for (const [at, words] of ["Hello", "To Zanzibar", "Goodbye"].entries())
      await chat.send(words, run(text(`m${at}`, `${long}End ${at}`)));
    await stage.newChat({ owner: "gus", title: "Other" });
    const page = await signIn({ owner: "gus", act: true });
    const sees = (tab, words) =>
      expect.poll(() => inView(tab.locator("article").getByText(words, { exact: true }))).toBe(true);
    await page.getByRole("searchbox").fill("zanzib");
    const found = page.getByRole("link", { name: "Zanzibar" });
    const [tab] = await Promise.all([page.context().waitForEvent("page"), found.click({ button: "middle" })]);
    await sees(tab, "To Zanzibar");
    await tab.close();
    await found.click();
    await sees(page, "To Zanzibar");
    expect(page.url()).not.toMatch(/zanzib/i);
    await page.reload();
    await sees(page, "To Zanzibar");
    await page.getByRole("link", { name: "Other" }).click();
    await page.goBack();
    await sees(page, "To Zanzibar");

    chat.script = run(text("last", "Welcome back"));
    await say(page, "Again");
    await sees(page, "Welcome back");
    expect(page.url()).toBe(`${stage.server.url}/?workflow=${chat.workflow}`);
  });

  test("pins and archives in every tab, and after a reload", async () => {
    for (const title of ["Old", "Middle", "New"]) await stage.newChat({ owner: "dee", title });
    const [page, other] = [await signIn({ owner: "dee", act: true }), await signIn({ owner: "dee" })];
    const lists = (tab, ...wanted) => expect.poll(() => titles(tab)).toEqual(wanted);
    await button(page, "Pin Old").click();
    await lists(other, "Old", "New", "Middle");
    await button(page, "Archive Middle").click();
    await lists(other, "Old", "New");
    await other.getByRole("searchbox").fill("mid");
    await other.getByRole("link", { name: "Middle" }).getByRole("img", { name: "Archived" }).waitFor();

    await button(page, "Archived chats").click();
    await lists(page, "Middle");
    await page.reload();
    await lists(page, "Old", "New");
    await button(page, "Unpin Old").click();
    await button(page, "Archived chats").click();
    await button(page, "Unarchive Middle").click();
    await page.getByText("No archived chats").waitFor();
    await button(page, "Archived chats").click();
    await lists(page, "New", "Middle", "Old");
  });

  test("shows thumbs and a comment alike in every tab, after a reload and after a redaction", async () => {
    const chat = await stage.newChat({ owner: "eve" });
    chat.script = run(text("m", "Hi"));
    const [page, other] = [
      await signIn({ owner: "eve", act: true }),
      await signIn({ owner: "eve", act: true }),
    ];
    const pressed = (tab, ...labels) =>
      expect
        .poll(() =>
          tab.locator("article [aria-pressed=true]").evaluateAll((all) => all.map((each) => each.title)),
        )
        .toEqual(labels);
    const comments = (tab, ...texts) =>
      expect.poll(() => tab.locator(".comment").allTextContents()).toEqual(texts);
    const field = page.getByRole("textbox", { name: "Your comment" });
    await say(page, "Hello");
    await button(page, "Good answer").dblclick();
    await pressed(other, "Good answer");
    await button(page, "Comment").click();
    await page.keyboard.type("<b>Not</b> hunter2hunter2");
    await page.reload();
    await field.press("Enter");
    await comments(other, "<b>Not</b> hunter2hunter2");
    await button(other, "Bad answer").click();
    await pressed(page, "Bad answer");
    await page.reload();
    await comments(page, "<b>Not</b> hunter2hunter2");

    await button(page, "Comment").click();
    await stage.server.request("POST", `/${chat.workflow}/redactions`, { text: "hunter2hunter2" });
    await comments(page, "<b>Not</b> [redacted]");
    expect(await field.count()).toBe(0);

    await page.route("**/actions", (route) => route.abort(), { times: 1 });
    await button(page, "Good answer").click();
    await page.getByText("That didn't go through.").waitFor();
    await pressed(page, "Bad answer");
    await other.routeWebSocket(/subscribe/, (socket) => socket.close());
    await other.reload();
    await pressed(other, "Bad answer");
    await button(page, "Bad answer").click();
    await pressed(other);
    await comments(other);
  });

  test("shares a chat as it stands, also without a socket, until sharing stops", async () => {
    const chat = await stage.newChat({ owner: "fay", title: "Trip" });
    chat.script = ({ runId, messages }) => run(text(runId, `You said: ${messages.at(-1).content}`));
    const page = await signIn({ owner: "fay", act: true });
    await say(page, "Hello");
    await shown(page, "You said: Hello");
    await page
      .getByRole("link", { name: "Trip" })
      .getByRole("img", { name: "Working" })
      .waitFor({ state: "hidden" });
    await button(page, "Share Trip").click();
    await button(page, "Share").click();
    const link = await page.getByRole("textbox", { name: "Link" }).inputValue();
    await say(page, "Later");
    await shown(page, "You said: Later");

    const guests = [await page.context().newPage(), await newPage(browser)];
    await guests[1].routeWebSocket(/subscribe/, (socket) => socket.close());
    const refused = [];
    for (const guest of guests) {
      guest.on("response", (response) => response.status() === 403 && refused.push(response.url()));
      await guest.goto(link);
      await guest.reload();
      await guest.getByRole("heading", { name: "Trip" }).waitFor();
      await shown(guest, "You said: Hello");
      expect([await guest.locator("article").count(), await composer(guest).count()]).toEqual([2, 0]);
    }

    await page.reload();
    await page.getByRole("img", { name: "Shared" }).waitFor();
    await button(page, "Share Trip").click();
    await button(page, "Stop sharing").click();
    for (const guest of guests) await guest.getByText("This link doesn't work").waitFor();
    await page.getByRole("img", { name: "Shared" }).waitFor({ state: "hidden" });
    await shown(page, "You said: Later");
    expect(refused).toEqual([]);
  });

  test("keeps a message in the composer if the agent refuses it, however late", async () => {
    const chat = await stage.newChat({ owner: "bob" });
    chat.script = (_, { response }) =>
      sleep(2500).then(() => response.writeHead(429).end("Your quota is spent."));
    const page = await signIn({ owner: "bob", act: true });
    await say(page, "Hello");
    await page.getByText("Your quota is spent.").waitFor();
    expect([await composer(page).inputValue(), await chat.messages()]).toEqual(["Hello", []]);
    chat.script = run(text("m", "Welcome back"));
    await composer(page).press("Enter");
    await shown(page, "Welcome back");
    expect([await composer(page).inputValue(), await chat.lines()]).toEqual([
      "",
      ["user Hello", "agent Welcome back"],
    ]);
  });

  test("shows the whole answer after its network was cut", async () => {
    const chat = await stage.newChat({ owner: "cy" });
    const page = await signIn({ owner: "cy", act: true });
    chat.script = async function* () {
      yield* [started, { type: "TEXT_MESSAGE_CHUNK", messageId: "m", delta: "Before," }];
      await shown(page, "Before,");
      await page.context().setOffline(true);
      yield* [{ type: "TEXT_MESSAGE_CHUNK", delta: " and after." }, finished()];
    };
    await say(page, "Hello");
    await expect.poll(() => chat.lines()).toEqual(["user Hello", "agent Before, and after."]);
    await page.context().setOffline(false);
    await shown(page, "Before, and after.");
    expect(await page.locator("article").count()).toBe(2);
  });
});
