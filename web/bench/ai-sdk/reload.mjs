// Reloads a long chat in Chromium, over 10 Mbit/s: in the panel, and in a page on useChat.
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { launchBrowser } from "../../test/support/index.mjs";
import { slowLink } from "../panel.link.mjs";
import { watchFor } from "../panel.loading.mjs";
import { interleave, median } from "../support/measures.mjs";

/** The least that such a page does: it fetches the messages, and draws their Markdown. */
async function recipeScript() {
  const contents = `
    import { useChat } from "@ai-sdk/react";
    import markdownIt from "markdown-it";
    import { useLayoutEffect } from "react";
    import { createRoot } from "react-dom/client";
    const markdown = markdownIt();
    const stored = await (await fetch("/messages/" + location.hash.slice(1))).json();
    function Page() {
      const { messages } = useChat({ messages: stored });
      useLayoutEffect(() => void scrollTo(0, 1e9), []);
      const html = (parts) => markdown.render(parts.map((part) => part.text ?? "").join(""));
      return messages.map(({ id, parts }) => <article key={id} dangerouslySetInnerHTML={{ __html: html(parts) }} />);
    }
    createRoot(document.querySelector("#whole").attachShadow({ mode: "open" })).render(<Page />);`;
  const stdin = { contents, loader: "jsx", resolveDir: fileURLToPath(new URL(".", import.meta.url)) };
  const { outputFiles } = await build({
    stdin,
    bundle: true,
    minify: true,
    format: "esm",
    jsx: "automatic",
    write: false,
  });
  return outputFiles[0].text;
}

/** The median milliseconds until the newest message shows, for chatfold and for the recipe. */
export async function measureReload(chatfold, recipe, messages, rounds) {
  const [ours, theirs] = [await chatfold.open(messages), await recipe.open(messages)];
  ours.close();
  const page = (body) => ["text/html", `<!doctype html><link rel="icon" href="data:,">${body}`];
  const panel = `<chatfold-panel workflow="${ours.id}" token="${chatfold.server.signToken([ours.id])}" style="height: 95vh"></chatfold-panel>`;
  const toChatfold = await slowLink(chatfold.server.url, {
    "/page": page(`<script type="module" src="/assets/panel.js"></script>${panel}`),
  });
  const toRecipe = await slowLink(recipe.app.url, {
    "/page": page(
      '<div id="whole" style="width: 760px"></div><script type="module" src="/page.js"></script>',
    ),
    "/page.js": ["text/javascript", await recipeScript(), "max-age=3600"],
  });
  const browser = await launchBrowser();
  try {
    const context = await browser.newContext({ viewport: { width: 1280, height: 800 } });
    await context.addInitScript(watchFor, messages.at(-1).parts.at(-1).text.replace(/\W/g, "").slice(0, 9));
    const settled = (page) =>
      page.waitForSelector(`#whole, [data-fold=client] article[aria-setsize="${messages.length}"]`);
    const pages = [await context.newPage(), await context.newPage()];
    await pages[0].goto(`${toChatfold.url}/page`);
    await pages[1].goto(`${toRecipe.url}/page#${theirs.id}`);
    await settled(pages[0]);
    const samples = await interleave(pages, rounds, async (page) => {
      await page.reload();
      const time = await page.evaluate(() => painted);
      await settled(page);
      return time;
    });
    return samples.map(median);
  } finally {
    await browser.close();
  }
}
