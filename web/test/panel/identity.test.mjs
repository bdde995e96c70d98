import { describe, expect, test } from "vitest";
import { message, skipBrowser, startChat } from "../support/index.mjs";
import { Application, composerOf } from "./application.mjs";
import { button, newPage, placesOf, texts, useStage } from "./stage.mjs";

describe.skipIf(skipBrowser())("several users in one browser", () => {
  const stage = useStage();
  const form = (page) => page.getByRole("heading", { name: "Sign in to chatfold" });
  const rows = (page) => page.locator("nav .title").allInnerTexts();

  async function user(owner) {
    const chat = await startChat(stage.server, { owner });
    await chat.append([message("user", `${owner}'s`)]);
    const { token } = await stage.server.request("POST", "/tokens", { owner });
    return { chat, token, link: `/?workflow=${chat.id}#token=${token}` };
  }

  /** Returns a function that opens tabs in one profile. */
  async function profile() {
    const context = (await newPage(stage.browser)).context();
    await context.route("**/fold.wasm", (route) => route.abort()); // which takes long to compile
    return async (path, { signedIn = true } = {}) => {
      const tab = await context.newPage();
      await tab.goto(stage.server.url + path);
      await (signedIn ? tab.locator("article") : form(tab)).waitFor();
      return tab;
    };
  }

  async function paste(page, token) {
    await page.getByLabel("Token").fill(token);
    await page.keyboard.press("Enter");
  }

  test("a row opens in a new tab as the user whose row it is, and any other new tab asks", async () => {
    const [ada, bob] = [await user("Ada"), await user("Bob")];
    const open = await profile();
    const tabs = { "Ada's": await open(ada.link), "Bob's": await open(bob.link) };
    for (const title of ["Bob's", "Ada's", "Bob's"]) {
      const [tab] = await Promise.all([
        tabs[title].context().waitForEvent("page"),
        tabs[title].getByRole("link", { name: title }).click({ modifiers: ["ControlOrMeta"] }),
      ]);
      await expect.poll(() => rows(tab)).toEqual([title]);
      expect(tab.url()).not.toContain("#");
      await tab.close();
    }
    await open("/", { signedIn: false });

    const bobsRow = await tabs["Bob's"].getByRole("link").getAttribute("href");
    await tabs["Bob's"].close();
    await open(`/${bobsRow}`, { signedIn: false });
    await open("/#token=once.spent", { signedIn: false });
    expect(await texts(await open("/"))).toEqual(["Ada's"]);
  });

  test("a tab whose token has expired, or that was signed out, takes no neighbour's", async () => {
    const { chat } = await user("Cy");
    const open = await profile();
    const service = await open(`/?workflow=${chat.id}#token=${stage.server.token}`);
    const reader = await open(`/?workflow=${chat.id}#token=${stage.server.signToken([chat.id], 3)}`);
    await form(reader).waitFor();
    for (const again of [() => reader.reload(), () => reader.goto(`${stage.server.url}/`)]) {
      await again();
      await form(reader).waitFor();
    }

    const signedOut = await open(`/?workflow=${chat.id}`);
    await button(signedOut, "Sign out").click();
    await paste(service, stage.server.token);
    await service.locator("article").waitFor();
    await signedOut.reload();
    await form(signedOut).waitFor();
  });

  test("whoever signs in next does not land on the last user's chat, nor by Back", async () => {
    const [dee, eli] = [await user("Dee"), await user("Eli")];
    await startChat(stage.server, { owner: "Dee", title: "Second" });
    const open = await profile();
    const [here, away] = [await open(dee.link), await open(dee.link)];
    await here.getByRole("link", { name: "Second" }).click();
    await away.goto(stage.hostUrl);
    await button(here, "Sign out").click();
    await away.goBack();
    for (const tab of [here, away]) {
      await form(tab).waitFor();
      expect(tab.url()).toBe(`${stage.server.url}/`);
      await paste(tab, eli.token);
      await expect.poll(() => texts(tab)).toEqual(["Eli's"]);
    }
    await here.goBack();
    await expect.poll(() => here.url()).toBe(`${stage.server.url}/?workflow=${eli.chat.id}`);
    await expect.poll(() => texts(here)).toEqual(["Eli's"]);
  });

  test("a link's chat outlasts a mistyped token", async () => {
    const { chat, token } = await user("Flo");
    await startChat(stage.server, { owner: "Flo", title: "Newer" });
    const page = await (await profile())(`/?workflow=${chat.id}#token=wrong`, { signedIn: false });
    await paste(page, token);
    await expect.poll(() => texts(page)).toEqual(["Flo's"]);
  });

  test("`forget` in one tab erases the text that is unsent in the others", async () => {
    const chat = await stage.chat([message("agent", "Hello")]);
    const away = await new Application(chat).open(stage);
    const [open, signingOut] = [await away.context().newPage(), await away.context().newPage()];
    for (const tab of [open, signingOut]) await tab.goto(away.url());
    for (const tab of [away, open]) await composerOf(tab).fill("Half a thought");
    await away.goto("about:blank");
    await signingOut.evaluate(
      `import("${stage.server.url}/assets/client.js").then(({ forget }) => forget())`,
    );

    await away.goBack();
    const nextToken = stage.server.signToken([chat.id], 99);
    await open
      .locator("chatfold-panel")
      .evaluate((panel, token) => panel.setAttribute("token", token), nextToken);
    for (const tab of [away, open]) {
      await tab.locator("article").waitFor();
      await expect.poll(() => placesOf(tab, "Half a thought")).toEqual([]);
    }
    await composerOf(away).fill("The next user's");
    await away.reload();
    await expect.poll(() => composerOf(away).inputValue()).toBe("The next user's");
  });
});
