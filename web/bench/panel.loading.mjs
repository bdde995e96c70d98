import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { API } from "../test/support/index.mjs";
import { slowLink } from "./panel.link.mjs";

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
const kilobytes = (bytes) => `${(bytes / 1000).toFixed(1)} kB`;

/** In the page: `painted` gives the time of the first frame that shows the text. */
export function watchFor(text) {
  window.painted = new Promise((resolve) => {
    requestAnimationFrame(function look() {
      const root = document.querySelector("chatfold-panel, #whole")?.shadowRoot;
      const row = [...(root?.querySelectorAll("article") ?? [])].at(-1);
      const box = row?.getBoundingClientRect();
      const shows =
        box?.top < innerHeight && box.bottom > 0 && row.textContent.replace(/\W/g, "").includes(text);
      if (shows) setTimeout(() => resolve(performance.now()));
      else requestAnimationFrame(look);
    });
  });
}

/** A page that fetches the whole history and renders all of it, with the panel's own views and styles. */
async function wholeHistoryScript() {
  const contents = `
    import { adoptStyles, html, render } from "lit";
    import { kindOf } from "./entry.ts";
    import { messageView } from "./message-view.ts";
    import { wordsWith } from "./words.ts";
    import { messageStyles } from "./styles/messages.ts";
    import { proseStyles } from "./styles/prose.ts";
    import { themeStyles } from "./styles/theme.ts";
    const { url, token } = JSON.parse(decodeURIComponent(location.hash.slice(1)));
    const response = await fetch(url, { headers: { authorization: "Bearer " + token }, cache: "no-store" });
    const { messages } = await response.json();
    window.fetched = performance.now();
    const root = document.querySelector("#whole").attachShadow({ mode: "open" });
    adoptStyles(root, [themeStyles, messageStyles, proseStyles]);
    const around = { host: { toolViews() {}, feedbackOn() {} }, words: wordsWith(), toggle: () => ({}), openCalls: [], outcome: "waiting" };
    const row = (each) => html\`<article class=\${kindOf(each)} style="position: static">\${messageView(each, around)}</article>\`;
    render(html\`<div style="overflow: auto; width: 760px">\${messages.map(row)}</div>\`, root);
    root.lastElementChild.scrollTop = 1e9;`;
  const { outputFiles } = await build({
    stdin: { contents, resolveDir: fileURLToPath(new URL("../src/panel", import.meta.url)) },
    external: ["highlight", "formula", "arriving", "terminal", "downloads", "progress-view"].map(
      (name) => `./${name}.ts`,
    ),
    alias: { entities: fileURLToPath(new URL("../src/panel/markdown/entities.ts", import.meta.url)) },
    bundle: true,
    minify: true,
    format: "esm",
    write: false,
  });
  return outputFiles[0].text;
}

export async function measureLoading(browser, server, workflow, runs) {
  const started = performance.now();
  const messages = await server.messages(workflow);
  console.log(
    `\n${messages.length} messages; the server's first read took ${Math.round(performance.now() - started)} ms`,
  );

  const link = await slowLink(server.url, {
    "/whole": [
      "text/html",
      '<!doctype html><div id="whole" style="height: 95vh"></div><script type="module" src="/whole.js"></script>',
    ],
    "/whole.js": ["text/javascript", await wholeHistoryScript()],
  });
  const context = await browser.newContext({ viewport: { width: 1280, height: 800 } });
  await context.addInitScript(watchFor, messages.at(-1).content.replace(/\W/g, "").slice(0, 12));
  context.on("weberror", (failure) => {
    throw failure.error(); // or the wait for its paint would never end
  });
  const page = await context.newPage();
  const settled = async () => {
    await page.waitForSelector(`article[aria-setsize="${messages.length}"]`);
    await page.waitForSelector("[data-fold=client]");
    await page.waitForSelector('dd:text-is("live")');
  };
  const received = (pattern) =>
    kilobytes(
      Object.entries(link.received).reduce((sum, [path, bytes]) => sum + (pattern.test(path) ? bytes : 0), 0),
    );

  await page.goto(`${link.url}/?workflow=${workflow}#token=${server.token}`);
  const firstVisit = await page.evaluate(() => painted);
  await settled();
  console.table({
    "first visit, newest message": `${Math.round(firstVisit)} ms`,
    "all bytes but the module": received(/^(?!\/fold\.wasm)/),
    "  script for the first paint": received(/^\/assets\/(page|chunk-\w+)\.js/),
    "  the newest messages": received(/\/messages$/),
    "  the websocket": received(/\/subscribe$/),
    "the module": received(/^\/fold\.wasm/),
    "messages seen by scrolling": `${await countByScrolling(page)} of ${messages.length}`,
  });

  const other = await context.newPage();
  const source = { url: `${API}/${workflow}/messages`, token: server.token };
  await other.goto(`${link.url}/whole#${encodeURIComponent(JSON.stringify(source))}`);
  await other.evaluate(() => painted);
  const times = { reload: [], whole: [], fetched: [] };
  for (let run = 0; run < runs; run++) {
    await other.reload();
    times.whole.push(await other.evaluate(() => painted));
    times.fetched.push(await other.evaluate(() => fetched));
    link.received = {};
    await page.reload();
    times.reload.push(await page.evaluate(() => painted));
    await settled();
  }
  const summary = (values) =>
    `${Math.round(median(values))} ms (${Math.round(Math.min(...values))} to ${Math.round(Math.max(...values))})`;
  console.table({
    [`reload, median of ${runs}`]: summary(times.reload),
    "fetch and render the whole history": summary(times.whole),
    "  of which until it is fetched": summary(times.fetched),
    "times sooner (goal: 3)": (median(times.whole) / median(times.reload)).toFixed(1),
    "a reload's bytes": received(/./),
    "  the websocket": received(/\/subscribe$/),
  });
  await context.close();
}

function countByScrolling(page) {
  return page.locator("chatfold-panel .scroller").evaluate(async (list) => {
    const seen = new Set();
    for (let atTop = false; !atTop; list.scrollTop -= list.clientHeight) {
      await new Promise(requestAnimationFrame);
      atTop = list.scrollTop === 0;
      for (const row of list.querySelectorAll("article")) seen.add(row.ariaPosInSet);
    }
    return seen.size;
  });
}
