// A real server, a browser, and a host application on another origin that embeds the panel.
import { once } from "node:events";
import { createServer } from "node:http";
import axe from "axe-core";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { launchBrowser, message, startChat, startServer } from "../support/index.mjs";

/** Call inside a `describe`. The fields are set once its tests run. */
export function useStage(...serverArgs) {
  const stage = new Stage();
  beforeAll(() => stage.start(serverArgs));
  afterAll(() => stage.stop());
  return stage;
}

/** A page in a profile of its own. An uncaught error or a breach of its policy fails the test. */
export async function newPage(browser, options) {
  const context = await browser.newContext({
    viewport: { width: 900, height: 700 },
    locale: "en-US",
    timezoneId: "UTC",
    ...options,
  });
  const problems = [];
  await context.exposeFunction("reportProblem", (problem) => problems.push(problem));
  await context.addInitScript(() => {
    addEventListener("error", (event) => reportProblem(event.message));
    addEventListener("unhandledrejection", (event) => reportProblem(String(event.reason)));
    addEventListener("securitypolicyviolation", (event) => reportProblem(`CSP: ${event.violatedDirective}`));
  });
  onTestFinished(async () => {
    await context.close();
    expect(problems).toEqual([]);
  });
  return context.newPage();
}

class Stage {
  #host = createServer((request, response) => {
    const { searchParams } = new URL(request.url, this.hostUrl);
    this.hostRequests.push(request.url);
    if (searchParams.has("policy")) response.setHeader("content-security-policy", searchParams.get("policy"));
    response.setHeader("content-type", "text/html");
    response.end(this.#html);
  });
  #html = "";
  hostRequests = [];

  async start(serverArgs) {
    await once(this.#host.listen(0, "127.0.0.1"), "listening");
    this.hostUrl = `http://127.0.0.1:${this.#host.address().port}`;
    [this.server, this.browser] = await Promise.all([
      startServer({ args: ["--allow-origin", this.hostUrl, ...serverArgs] }),
      launchBrowser(),
    ]);
  }

  async stop() {
    await this.browser?.close();
    await this.server?.close();
    this.#host.close();
  }

  /** A chat with one checkpoint for each list of entries. */
  async chat(...checkpoints) {
    const chat = await startChat(this.server);
    await chat.write();
    for (const entries of checkpoints) await chat.append(entries);
    return chat;
  }

  /** Opens a host page that holds nothing but the script tag and the element. It has no policy unless given one. */
  async embed(
    chat,
    { attributes = "", token = this.server.signToken([chat.id]), policy, prepare, ...options } = {},
  ) {
    this.#html = `<!doctype html><html lang="en"><title>Host</title>
      <script type="module" src="${this.server.url}/assets/panel.js"></script>
      <chatfold-panel url="${this.server.url}" workflow="${chat.id}" token="${token}" ${attributes}></chatfold-panel>`;
    const page = await newPage(this.browser, options);
    await prepare?.(page);
    await page.goto(`${this.hostUrl}/?${new URLSearchParams(policy ? { policy } : {})}`);
    return page;
  }

  /** Like `embed`, and waits until the module folds: by then the whole history is there. */
  async show(chat, options) {
    const page = await this.embed(chat, options);
    await page.waitForSelector("chatfold-panel[data-fold=client]");
    await page.waitForSelector("article:not([aria-setsize='-1'])");
    return page;
  }

  /** Opens the server's own page. */
  async visit(path, options) {
    const page = await newPage(this.browser, options);
    await page.goto(this.server.url + path);
    return page;
  }
}

/** Messages of uneven heights, whose texts start with "message 0.", "message 1." and so on. */
export function numbered(count, from = 0) {
  return Array.from({ length: count }, (_, offset) => {
    const number = from + offset;
    return message(number % 2 ? "agent" : "user", `message ${number}.${"\n\nmore".repeat(number % 5)}`);
  });
}

/** The text of each rendered user and agent message. */
export function texts(page) {
  return page.locator("article .prose").allTextContents();
}

export function button(scope, name) {
  return scope.getByRole("button", { name, exact: true });
}

/** Whether some of the element can be seen in the list's viewport. */
export async function inView(locator) {
  const [visible = false] = await locator.evaluateAll((elements) =>
    elements.map((element) => {
      const frame = element.closest(".scroller").getBoundingClientRect();
      const { top, bottom } = element.getBoundingClientRect();
      return bottom > frame.top && top < frame.bottom;
    }),
  );
  return visible;
}

export async function total(page) {
  return Number(await page.locator("article").last().getAttribute("aria-setsize"));
}

/** Records the details of the panel's events, as the host's document receives them. */
export async function recordEvents(page) {
  await page.evaluate(() => {
    window.heard = [];
    for (const type of ["chatfold-send", "chatfold-retry"]) {
      document.addEventListener(type, ({ detail, composed }) => heard.push({ type, composed, ...detail }));
    }
  });
  return () => page.evaluate(() => heard);
}

/** Gives a lost run this `error` on its way to the page. */
export function explainLoss(page, error) {
  return page.routeWebSocket(/subscribe/, (socket) =>
    socket.connectToServer().onMessage((text) => {
      const news = JSON.parse(text);
      socket.send(
        news.run?.state === "lost" ? JSON.stringify({ ...news, run: { ...news.run, error } }) : text,
      );
    }),
  );
}

/** What axe finds wrong inside an element. */
export async function axeFindings(locator) {
  await locator.page().evaluate(axe.source);
  const { violations } = await locator.evaluate((element) => window.axe.run(element));
  return violations.map(({ id, impact, nodes }) => `${impact} ${id}: ${nodes.map((node) => node.html)}`);
}

/**
 * Where in an open page a text is: in any node, attribute or field, also inside shadow roots, in the address and
 * the history's state, or in any of the origin's storages. An empty list means nowhere.
 */
export function placesOf(page, text) {
  return page.evaluate(async (text) => {
    const places = [];
    const check = (place, value) => JSON.stringify(value ?? "").includes(text) && places.push(place);
    const walk = (root) => {
      // As a whole, since highlighting cuts a text into many nodes.
      check(`the text under ${root.host?.localName ?? "html"}`, root.textContent);
      for (const element of root.querySelectorAll("*")) {
        for (const { name, value } of element.attributes) check(`${element.localName}[${name}]`, value);
        check(`the value of ${element.localName}`, element.value);
        check(`the state of ${element.localName}`, element.state);
        if (element.shadowRoot) walk(element.shadowRoot);
      }
    };
    walk(document.documentElement);
    check("document.title", document.title);
    check("the address", [location.href, history.state]);
    check("cookies", document.cookie);
    check("localStorage", { ...localStorage });
    check("sessionStorage", { ...sessionStorage });
    for (const name of await caches.keys()) places.push(`the cache ${name}, which nothing should make`);
    const result = (request) =>
      new Promise((resolve) => request.addEventListener("success", () => resolve(request.result)));
    for (const { name } of await indexedDB.databases()) {
      const database = await result(indexedDB.open(name));
      for (const store of database.objectStoreNames) {
        check(`IndexedDB ${store}`, await result(database.transaction(store).objectStore(store).getAll()));
      }
      database.close();
    }
    return places;
  }, text);
}
