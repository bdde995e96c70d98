// A browser profile that opens a chat. Nothing is drawn: the clock stops when the page holds every message.
import { once } from "node:events";
import { connect, createServer } from "node:net";

/** Counts the bytes that servers send to the browser, on the wire. */
export class Meter {
  bytes = 0;
  #relays = [];

  /** Returns the origin of a relay to a local port. */
  async front(port) {
    const relay = createServer({ noDelay: true }, (browser) => {
      const server = connect({ port, host: "127.0.0.1", noDelay: true });
      server.on("data", (chunk) => {
        this.bytes += chunk.length;
      });
      browser.on("error", () => server.destroy()).pipe(server);
      server.on("error", () => browser.destroy()).pipe(browser);
    });
    await once(relay.listen(0, "127.0.0.1"), "listening");
    this.#relays.push(relay);
    return `http://127.0.0.1:${relay.address().port}`;
  }

  close() {
    for (const relay of this.#relays) relay.close();
  }
}

async function fetchState({ length }) {
  const start = performance.now();
  const messages = await (await fetch("/messages")).json();
  if (messages.length !== length) throw new Error(`got ${messages.length} of ${length} messages`);
  return performance.now() - start;
}

async function openChat({ length, access }) {
  const start = performance.now();
  const { Chat } = await import(`${access.url}/assets/client.js`);
  const chat = new Chat(access);
  const until = (holds) =>
    new Promise((resolve, reject) => {
      const check = (state) =>
        state.error ? reject(new Error(state.error.message)) : holds(state) && resolve();
      chat.subscribe(check);
      check(chat.state);
      setTimeout(() => reject(new Error("the chat did not open")), 60_000);
    });
  await until((state) => state.source === "live" && state.messages.length === length);
  const ms = performance.now() - start;
  // The module loads behind the messages. It costs them no time, but its bytes count.
  await until((state) => state.fold === "client");
  return ms;
}

export class Visitor {
  static async start(browser, subject) {
    return Object.assign(new Visitor(), { context: await browser.newContext(), subject });
  }

  async visit() {
    const { origin, kind, length, access, meter } = this.subject;
    const page = await this.context.newPage();
    await page.goto(origin);
    const bytesBefore = meter.bytes;
    const ms = await page.evaluate(kind === "chatfold" ? openChat : fetchState, { length, access });
    // A reader stays a moment, in which the client stores its copy.
    await page.waitForTimeout(500);
    const bytes = meter.bytes - bytesBefore;
    await page.close();
    return { ms, bytes };
  }

  close() {
    return this.context.close();
  }
}
