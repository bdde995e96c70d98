import { expect } from "vitest";

/** A browser page that runs the client without the panel. In the page, `chat` is the Chat, `states` its states. */
export class Tab {
  /** The socket messages since the page last loaded, parsed. */
  sent = [];
  received = [];
  errors = [];

  constructor(page, pageURL, scriptURL) {
    this.page = page;
    this.pageURL = pageURL;
    this.scriptURL = scriptURL;
    page.on("pageerror", (error) => this.errors.push(error.message));
    page.on("websocket", (socket) => {
      const { sent, received } = this;
      socket.on("framesent", ({ payload }) => sent.push(JSON.parse(payload)));
      socket.on("framereceived", ({ payload }) => received.push(JSON.parse(payload)));
    });
  }

  /** Loads the page anew, with the client's exports as `client`. */
  async load() {
    this.sent = [];
    this.received = [];
    await this.page.goto(this.pageURL);
    // As text, because vitest rewrites a dynamic import in a test's functions.
    await this.page.evaluate(`import("${this.scriptURL}").then((exports) => { window.client = exports; })`);
  }

  /** Starts a Chat. Without a `token`, it takes tokens from the page's function `nextToken`. */
  async start(options) {
    this.options = options;
    await this.page.evaluate((options) => {
      const states = [];
      window.chat = new client.Chat({ token: () => nextToken(), ...options });
      window.states = states;
      chat.subscribe((state) => states.push(state));
    }, options);
  }

  async reload(changes) {
    await this.load();
    await this.start({ ...this.options, ...changes });
  }

  /** The state, with `contents` in place of the messages. */
  state() {
    return this.page.evaluate(() => {
      const { messages, ...state } = chat.state;
      return { ...state, contents: messages.map((message) => message.content) };
    });
  }

  /** Waits until the state matches. */
  until(expected) {
    return expect.poll(() => this.state()).toMatchObject(expected);
  }

  /** The messages as JSON text. */
  text() {
    return this.page.evaluate(() => JSON.stringify(chat.state.messages));
  }

  /** Waits until the messages equal the server's. */
  async agreesWith(server) {
    const expected = await server.messages(this.options.workflow);
    await expect.poll(async () => JSON.parse(await this.text())).toEqual(expected);
  }

  get updates() {
    return this.received.filter(({ type }) => type === "update");
  }

  get items() {
    return this.updates.flatMap(({ items }) => items ?? []);
  }

  /** Reads one store of the client's database. */
  stored(store) {
    return this.page.evaluate(async (store) => {
      const result = (request) =>
        new Promise((resolve) => request.addEventListener("success", () => resolve(request.result)));
      if ((await indexedDB.databases()).length === 0) return [];
      const database = await result(indexedDB.open("chatfold"));
      const values = await result(database.transaction(store).objectStore(store).getAll());
      database.close();
      return values;
    }, store);
  }

  async storedWorkflows() {
    return (await this.stored("chats")).map(({ key }) => Number(key[1])).sort((a, b) => a - b);
  }

  /** Waits until the stored copy is at the cursor on show. */
  async saved() {
    const { cursor } = await this.state();
    await expect
      .poll(async () => (await this.stored("chats")).map((header) => header.cursor))
      .toContainEqual(cursor);
  }

  /** Calls `method` on a store, as other code on the origin might. */
  tamper(store, method, ...args) {
    return this.page.evaluate(
      async ([store, method, args]) => {
        const opening = indexedDB.open("chatfold");
        await new Promise((resolve) => opening.addEventListener("success", resolve));
        const transaction = opening.result.transaction(store, "readwrite");
        transaction.objectStore(store)[method](...args);
        await new Promise((resolve) => transaction.addEventListener("complete", resolve));
        opening.result.close();
      },
      [store, method, args],
    );
  }
}
