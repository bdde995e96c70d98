import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { describe, expect, onTestFinished, test } from "vitest";
import { binary, message, skipBrowser, startChat } from "../support/index.mjs";
import { button, inView, newPage, texts, useStage } from "./stage.mjs";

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

  test.each([
    ["a socket", () => {}],
    ["polling", (page) => page.routeWebSocket(/subscribe/, (socket) => socket.close())],
  ])("a search by %s finds what was said, and opens the chat there", async (owner, prepare) => {
    const [long, other] = [
      await startChat(stage.server, { owner }),
      await startChat(stage.server, { owner }),
    ];
    const said = { 70: "Try <b>Zanzíbar</b>", 200: "Or 東京タワー" };
    await long.append(
      Array.from({ length: 300 }, (_, at) => message(at % 2 ? "agent" : "user", said[at] ?? `Message ${at}`)),
    );
    await other.append([message("user", "Something else")]);
    const { token } = await stage.server.request("POST", "/tokens", { owner });
    const page = await newPage(stage.browser);
    await prepare(page);
    await page.goto(stage.server.url + link(other, token));
    for (const [typed, text] of [
      ["ZANZIB", said[70]],
      ["京タ", said[200]],
    ]) {
      await page.getByRole("searchbox").fill(typed);
      await expect.poll(() => page.locator(".preview").allTextContents()).toEqual([text]);
      await page.locator(".row", { hasText: text }).click();
      const found = page.locator("article.current", { hasText: text });
      const isInView = () =>
        found.evaluate(
          (row) => row.getBoundingClientRect().top > 0 && row.getBoundingClientRect().bottom < innerHeight,
        );
      await expect.poll(isInView).toBe(true);
      await long.append([message("agent", "Later")]);
      await button(page, "New messages").waitFor();
      expect(await isInView()).toBe(true);
    }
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
    await button(page, "Show older chats").scrollIntoViewIfNeeded();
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
    expect(await page.locator(".inspector").getAttribute("open")).toBe(null);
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
    await page.getByRole("main").getByText("Offline, reconnecting").waitFor();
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

  const signInForm = (page) => page.getByRole("heading", { name: "Sign in to chatfold" });

  async function paste(page, token) {
    await page.getByLabel("Token").fill(token);
    await page.keyboard.press("Enter");
  }

  test("a tab that was away during a sign-out comes back to the form", async () => {
    const chat = await named("Away", "Hello");
    const away = await stage.visit(link(chat));
    const other = await away.context().newPage();
    await other.goto(stage.server.url + link(chat));
    await away.locator("article").waitFor();
    await away.goto(stage.hostUrl);
    await button(other, "Sign out").click();
    await signInForm(other).waitFor();
    await away.goBack();
    await signInForm(away).waitFor();
  });

  test("the printed link works once, and does not hold the service token", async () => {
    const folder = mkdtempSync(join(tmpdir(), "chatfold-link-"));
    const env = { ...process.env, CHATFOLD_TOKEN: "" };
    const serve = spawn(binary(), ["serve", "--listen", "127.0.0.1:0"], { cwd: folder, env });
    onTestFinished(async () => {
      if (serve.kill()) await once(serve, "exit");
      rmSync(folder, { recursive: true });
    });
    let printed;
    for await (const line of createInterface(serve.stdout)) {
      printed = line.match(/^Open (\S+)/)?.[1];
      if (printed) break;
    }
    expect(printed).not.toContain(readFileSync(join(folder, "chatfold.db.token"), "utf8").trim());
    const page = await newPage(stage.browser);
    await page.goto(printed);
    await page.getByRole("heading", { name: "No chats yet" }).waitFor();
    await button(page, "Sign out").click();
    await page.goto(printed);
    await page.getByText("This link has been used").waitFor();
  });

  test("a link whose token has expired erases the stored chats", async () => {
    const chat = await named("Expired", "A secret");
    const page = await stage.visit(link(chat));
    await expect.poll(() => stored(page)).toBeGreaterThan(2);
    await page.goto(stage.server.url + link(chat, stage.server.signToken([chat.id], -60)));
    await signInForm(page).waitFor();
    await expect.poll(() => stored(page)).toBe(0);
  });

  test("a pasted reader's or owner's token opens its chat", async () => {
    const chat = await startChat(stage.server, { owner: "pasted" });
    await chat.append([message("user", "My own")]);
    await named("Another's", "Hello");
    const { token } = await stage.server.request("POST", "/tokens", { owner: "pasted" });
    for (const pasted of [await stage.server.readerToken(chat.id), token]) {
      const page = await stage.visit("/");
      await paste(page, pasted);
      await expect.poll(() => texts(page)).toEqual(["My own"]);
      await expect.poll(() => page.locator("nav .title").allInnerTexts()).toEqual(["My own"]);
    }
  });

  test("a chat whose address was opened before it existed opens once it does", async () => {
    const id = (await stage.server.createWorkflow()) + 1;
    const page = await stage.visit(link({ id }));
    await page.getByText("doesn't exist").waitFor();
    await named("Late", "Here now");
    await page.getByRole("link", { name: /^Late / }).click();
    await expect.poll(() => texts(page)).toEqual(["Here now"]);
  });

  test("an old chat's row is in view after a reload and after Back, and opens in a new tab", async () => {
    const old = await named("Ancient", "Long ago");
    for (let count = 0; count < 45; count++) await stage.server.createWorkflow();
    await named("Modern", "Today");
    const page = await stage.visit(link(old));
    const row = page.getByRole("link", { name: /Ancient/ });
    await page.reload();
    await expect.poll(() => inView(row)).toBe(true);
    await page.getByRole("link", { name: /Modern/ }).click();
    await expect.poll(() => inView(row)).toBe(false);
    await page.goBack();
    await expect.poll(() => inView(row)).toBe(true);

    const [tab] = await Promise.all([
      page.context().waitForEvent("page"),
      page.getByRole("link", { name: /Modern/ }).click({ modifiers: ["ControlOrMeta"] }),
    ]);
    await expect.poll(() => texts(tab)).toEqual(["Today"]);
  });

  test.each(["…", "\u200b", "."])("a token that ends in a stray %j is called wrong", async (stray) => {
    const page = await stage.visit(`/#token=${stage.server.token}${stray}`);
    await page.getByRole("alert").getByText("wrong").waitFor();
  });
});
