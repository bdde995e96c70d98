import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { build } from "esbuild";
import { describe, expect, test } from "vitest";
import { Application, approval, composerOf, send } from "../panel/application.mjs";
import { button, newPage, useStage } from "../panel/stage.mjs";
import { message, repository, skipBrowser } from "../support/index.mjs";

describe.skipIf(skipBrowser())("the React example of the docs", () => {
  const stage = useStage();

  async function open(chat, app) {
    const docs = await readFile(join(repository, "docs/browser.md"), "utf8");
    const example = docs.match(/```jsx\n(import [^\n]*"chatfold\/react".*?)```/s)[1];
    const contents = `${example.replace("https://chat.example.com", stage.server.url)}
      import { createRoot } from "react-dom/client";
      createRoot(document.body).render(<Chat workflow="${chat.id}" token="${stage.server.signToken([chat.id])}" />);`;
    const web = join(repository, "web");
    const { outputFiles } = await build({
      stdin: { contents, loader: "jsx", resolveDir: web },
      absWorkingDir: web,
      alias: { "chatfold/react": "./src/react/index.ts" },
      define: { WORKER_SOURCE: '""' },
      jsx: "automatic",
      bundle: true,
      write: false,
    });
    const page = await newPage(stage.browser);
    await page.route("**/fold.wasm", (route) => route.abort());
    await page.route("**/agent", (route) => app.serve(route));
    await page.goto(stage.hostUrl);
    await page.addScriptTag({ content: outputFiles[0].text });
    return page;
  }

  test("outlives refusals and odd content, and takes approvals, answers, Stop and Retry", async () => {
    const chat = await stage.chat([message("agent", { odd: "content" })]);
    const app = new Application(chat);
    const page = await open(chat, app);
    await page.getByText('"odd": "content"').waitFor();
    await send(page, "");
    app.reply = () => ({ status: 429, json: { message: "Slow down." } });
    await send(page, "Ship it");
    await page.getByRole("alert").getByText("Slow down.").waitFor();
    expect([await composerOf(page).inputValue(), app.actions.length]).toEqual(["Ship it", 1]);

    app.reply = (action) => app.accept(action);
    await button(page, "Send").click();
    await app.received({ text: "Ship it" });
    await expect.poll(() => composerOf(page).inputValue()).toBe("");
    await app.run.ask({ i: approval({ deploy: { to: "all" } }) });
    await page.getByText('deploy {"to":"all"}').waitFor();
    await button(page, "Approve").click();
    await app.received({ answers: { i: { decisions: [{ type: "approve" }] } } });
    await app.run.ask({ q: { question: "Which city?" } });
    await page.getByText("Which city?").waitFor();
    await send(page, "Oslo");
    await app.received({ answers: { q: "Oslo" } });
    await app.run.end("failed");
    await button(page, "Retry").click();
    await app.received({ type: "retry" });
    await button(page, "Stop").click();
    await expect.poll(() => app.actions.at(-1).type).toBe("stop");
  });
});
