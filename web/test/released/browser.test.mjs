// The released client, panel and list work with today's server, as an application has bundled them. And the programs
// that the released docs show work with those scripts, and with today's.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { basename, join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { send } from "../panel/application.mjs";
import { newPage } from "../panel/stage.mjs";
import { launchBrowser, message, skipBrowser, startChat, startServer } from "../support/index.mjs";
import { skipReleased, source } from "./source.mjs";

describe.skipIf(skipReleased() || skipBrowser())("with today's server", () => {
  // The released commit holds its own built bundle.
  const host = createServer(({ url }, response) => {
    const isScript = url.endsWith(".js");
    response.setHeader("content-type", isScript ? "text/javascript" : "text/html");
    response.end(isScript ? readFileSync(join(source, "server/internal/assets/static", basename(url))) : "");
  });
  let hostUrl;
  let server;
  let browser;

  beforeAll(async () => {
    await once(host.listen(0, "127.0.0.1"), "listening");
    hostUrl = `http://127.0.0.1:${host.address().port}`;
    [server, browser] = await Promise.all([
      startServer({ args: ["--allow-origin", hostUrl] }),
      launchBrowser(),
    ]);
  });
  afterAll(async () => {
    await browser?.close();
    await server?.close();
    host.close();
  });

  /** Returns a chat, and the checkpoint after its first turn. */
  async function startConversation() {
    const chat = await startChat(server);
    await chat.write();
    return [chat, await chat.append([message("user", "hello"), message("agent", "**hi**")])];
  }

  test.each(["client", "server"])(
    "the released client follows and resumes, folded by the %s",
    async (fold) => {
      const [chat, fork] = await startConversation();
      const options = {
        url: server.url,
        workflow: chat.id,
        token: await server.readerToken(chat.id, 600),
        fold,
      };
      const page = await newPage(browser);
      const state = () => page.evaluate(() => chat.state);
      const open = async () => {
        await page.goto(hostUrl);
        await page.addScriptTag({
          type: "module",
          content: `import { Chat } from "/client.js"; window.chat = new Chat(${JSON.stringify(options)});`,
        });
        await page.waitForFunction(
          (fold) => window.chat?.state.source === "live" && chat.state.fold === fold,
          fold,
        );
      };
      const expectSame = async () => {
        const messages = await server.messages(chat.id);
        await expect.poll(async () => (await state()).messages).toEqual(messages);
      };

      await open();
      await chat.append([message("user", "first try")], { channels: { status: "running" } });
      await expectSame();
      const retry = message("user", "second try");
      await chat.append([retry], { parent: fork });
      await chat.snapshot([retry, message("agent", "after a trim")], { channels: { status: "idle" } });
      await expectSame();
      expect(await state()).toMatchObject({ fold, connection: "live", channelValues: { status: "idle" } });

      await open();
      await expectSame();
      expect((await state()).stats.resets).toBe(0);
      await server.request("DELETE", `/${chat.id}`);
      await expect.poll(async () => (await state()).error?.kind).toBe("not_found");
    },
  );

  /** A released page's code blocks in one language, as programs for this server. */
  function programsOf(page, language, replacements) {
    const text = readFileSync(join(source, "docs", page), "utf8");
    const blocks = [...text.matchAll(new RegExp(`\`{3}${language}\n(.*?)\`{3}`, "gs"))].map(
      ([, code]) => code,
    );
    const pairs = [...Object.entries(replacements), ["https://chat.example.com", server.url]];
    return blocks.map((code) => pairs.reduce((program, [from, to]) => program.replaceAll(from, to), code));
  }

  /** A page of the host's, and the actions that it posts. */
  async function hostPage() {
    const page = await newPage(browser);
    const posted = [];
    await page.route(/\/(agent|chat)$/, (route) => {
      posted.push(route.request().postDataJSON());
      return route.fulfill({ json: {} });
    });
    await page.goto(hostUrl);
    return [page, posted];
  }

  describe.each(["the released", "today's"])("the released docs' programs, with %s scripts", (scripts) => {
    const assets = () => (scripts === "today's" ? `${server.url}/assets` : hostUrl);
    const run = (page, program) =>
      page.addScriptTag({
        type: "module",
        content: `const draw = (shown) => { window.drawn = shown; };${program}`,
      });
    const drawn = (page, field) => page.evaluate((field) => window.drawn?.map((each) => each[field]), field);

    async function ownersChat() {
      const owner = randomUUID();
      const chat = await startChat(server, { owner });
      await chat.append([message("user", "hello")]);
      return [chat, (await server.request("POST", "/tokens", { owner })).token];
    }

    test("a Chat is drawn, and its Conversation sends", async () => {
      const [chat, token] = await ownersChat();
      const [page, posted] = await hostPage();
      await page.route("**/my-app/chat-token", (route) => route.fulfill({ body: token }));
      const replacements = { '"chatfold"': `"${assets()}/client.js"`, 42: chat.id };
      await run(page, programsOf("client.md", "js", replacements).join(""));
      await chat.append([message("agent", "hi")]);
      await expect.poll(() => drawn(page, "content")).toEqual(["hello", "hi"]);
      await expect.poll(() => posted).toMatchObject([{ type: "send", text: "Hello", workflow: chat.id }]);
    });

    test("a ChatList is drawn, and is live", async () => {
      const [chat, token] = await ownersChat();
      const [page] = await hostPage();
      const [program] = programsOf("owners.md", "js", { '"chatfold"': `"${assets()}/client.js"` });
      await run(page, `const url = "${server.url}", token = "${token}";${program}`);
      await expect.poll(() => drawn(page, "title")).toEqual(["hello"]);
      await server.request("PATCH", `/${chat.id}`, { title: "Renamed" });
      await expect.poll(() => drawn(page, "title")).toEqual(["Renamed"]);
    });

    test("the list opens a chat in the panel, which sends", async () => {
      const [chat, token] = await ownersChat();
      const [page, posted] = await hostPage();
      const replacements = { "https://chat.example.com/assets": assets(), OWNER_TOKEN: token };
      await page.setContent(programsOf("owners.md", "html", replacements)[0]);
      await page.locator("chatfold-list .row").click();
      await page.getByRole("article").getByText("hello").waitFor();
      await send(page, "More");
      await expect.poll(() => posted).toMatchObject([{ type: "send", text: "More", workflow: chat.id }]);
    });
  });

  test("the released panel shows new messages and earlier attempts", async () => {
    const [chat, fork] = await startConversation();
    const token = server.signToken([chat.id]);
    const page = await newPage(browser);
    await page.goto(hostUrl);
    await page.setContent(`<script type="module" src="/panel.js"></script>
      <chatfold-panel url="${server.url}" workflow="${chat.id}" token="${token}"></chatfold-panel>`);
    await page.waitForSelector("chatfold-panel[data-fold=client]");
    const texts = async () =>
      (await page.locator("article .prose").allTextContents()).map((text) => text.trim());

    await chat.append([message("user", "first try")]);
    await chat.append([message("user", "second try")], { parent: fork });
    await expect.poll(texts).toEqual(["hello", "hi", "second try"]);
    await page.getByRole("button", { name: /previous attempt/i }).click();
    await expect.poll(texts).toEqual(["hello", "hi", "first try"]);
  });
});
