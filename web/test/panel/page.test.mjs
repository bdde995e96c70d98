import { describe, expect, test } from "vitest";
import { message, skipBrowser, startChat } from "../support/index.mjs";
import { button, texts, useStage } from "./stage.mjs";

describe.skipIf(skipBrowser())("the page", () => {
  const stage = useStage();
  const link = (chat, token = stage.server.token) => `/?workflow=${chat.id}#token=${token}`;
  const fact = (page, name) => page.locator(`dt:text-is("${name}") + dd`).innerText();

  async function named(goal, text) {
    const chat = await startChat(stage.server, { goal });
    await chat.append([message("agent", text)]);
    return chat;
  }

  /** How many records the origin's databases hold. */
  const stored = async (page) => {
    const { origins } = await page.context().storageState({ indexedDB: true });
    return origins
      .flatMap((origin) => origin.indexedDB ?? [])
      .flatMap(({ stores }) => stores.flatMap(({ records }) => records)).length;
  };

  test("it asks for a token, refuses a wrong one, and then opens the newest chat", async () => {
    await named("Newest", "Welcome");
    const page = await stage.visit("/");
    await page.getByLabel("Token").fill("wrong");
    await page.keyboard.press("Enter");
    await page.getByText("The server refused this token").waitFor();
    await page.getByLabel("Token").fill(stage.server.token);
    await page.keyboard.press("Enter");
    await expect.poll(() => texts(page)).toEqual(["Welcome"]);
    expect(await page.title()).toBe("Newest · chatfold");
    expect(await page.getByRole("textbox").or(page.getByText("scripted")).count()).toBe(0);
  });

  test("it runs under a strict policy, and takes the token out of the address", async () => {
    const chat = await named("Strict", "Hello");
    const page = await stage.visit(link(chat));
    await page.waitForSelector("[data-fold=client]");
    expect(page.url()).toBe(`${stage.server.url}/?workflow=${chat.id}`);
    const policy = (await page.reload()).headers()["content-security-policy"];
    expect(policy).toContain("default-src 'none'");
    expect(policy).not.toMatch(/'unsafe-|\*|https?:/);
    await expect.poll(() => texts(page)).toEqual(["Hello"]);
  });

  test("the list previews chats, pages, switches between them and goes back", async () => {
    const old = await named("An <old> chat", "Its **last** words");
    for (let count = 0; count < 20; count++) await stage.server.createWorkflow();
    const recent = await named("A recent chat", "Hello");
    const page = await stage.visit(link(recent));
    await button(page, "Show older chats").click();
    await page.getByRole("link", { name: /An <old> chat.*Its last words/ }).click();
    await expect.poll(() => texts(page)).toEqual(["Its last words"]);
    await old.append([message("agent", "Fresh")]);
    await page.getByRole("link", { name: /An <old> chat.*Fresh/ }).waitFor();
    await page.goBack();
    await expect.poll(() => texts(page)).toEqual(["Hello"]);
  });

  test("on a phone the list is a drawer", async () => {
    await named("Other", "From the drawer");
    const page = await stage.visit(link(await named("Open", "Hello")), {
      viewport: { width: 375, height: 700 },
    });
    await page.locator("article").waitFor();
    expect(await page.getByRole("navigation").isVisible()).toBe(false);
    await button(page, "Show chats").click();
    await page.getByRole("link", { name: "From the drawer" }).click();
    await expect.poll(() => texts(page)).toEqual(["From the drawer"]);
    expect(await page.getByRole("navigation").isVisible()).toBe(false);
  });

  test("a reader token shows its own chat alone", async () => {
    const chat = await named("Mine", "Hello");
    const page = await stage.visit(link(chat, await stage.server.readerToken(chat.id)));
    await expect.poll(() => page.locator("nav .title").allInnerTexts()).toEqual(["Mine"]);
    await expect.poll(() => texts(page)).toEqual(["Hello"]);
  });

  test("the inspector shows who folds, the cursor, the bytes and the rewinds", async () => {
    const chat = await named("Inspected", "x".repeat(5000));
    const fork = chat.head;
    const page = await stage.visit(link(chat));
    await expect.poll(() => fact(page, "Folded by")).toBe("this browser");
    await chat.append([message("user", "One")]);
    await expect.poll(() => fact(page, "Cursor")).toBe(chat.head);
    expect(await fact(page, "Rewinds")).toBe("0");
    await chat.append([message("user", "Two")], { parent: fork });
    await expect.poll(() => fact(page, "Rewinds")).toBe("1");
    expect(await fact(page, "History")).toMatch(/^5\.\d kB$/);
    expect(Number.parseFloat(await fact(page, "Received"))).toBeGreaterThan(5);
  });

  test("a reload shows the chat while the API is down", async () => {
    const page = await stage.visit(link(await named("Kept", "Still here")));
    await expect.poll(() => stored(page)).toBeGreaterThan(0);
    await page.route("**/api/**", (route) => route.abort());
    await page.routeWebSocket(/subscribe/, (socket) => socket.close({ code: 1012 }));
    await page.reload();
    await page.getByText("Offline, reconnecting").waitFor();
    expect(await texts(page)).toEqual(["Still here"]);
  });

  test("signing out erases the token and the stored chats, in every tab", async () => {
    const chat = await named("Private", "A secret");
    const page = await stage.visit(link(chat));
    const other = await page.context().newPage();
    await other.goto(stage.server.url + link(chat));
    await other.locator("article").waitFor();
    await expect.poll(() => stored(page)).toBeGreaterThan(0);
    await button(page, "Sign out").click();
    await expect.poll(() => stored(page)).toBe(0);
    for (const tab of [page, other]) {
      await tab.getByLabel("Token").waitFor();
      expect(await tab.evaluate(() => sessionStorage.length + localStorage.length)).toBe(0);
    }
  });
});
