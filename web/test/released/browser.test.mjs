// The released client and panel, as an application has bundled them, follow a chat on today's server.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { basename, join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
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
