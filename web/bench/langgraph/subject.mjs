// One saver with one kind of channel: its database, its graph, and the web application in front of them.
import { once } from "node:events";
import { createServer } from "node:http";
import { gzipSync } from "node:zlib";
import { AIMessage, HumanMessage } from "@langchain/core/messages";
import { START, StateGraph, StateSchema } from "@langchain/langgraph";
import { PostgresSaver } from "@langchain/langgraph-checkpoint-postgres";
import { createDatabase, startServer } from "../../test/support/index.mjs";
import { Meter } from "./visitor.mjs";

export const MESSAGE_BYTES = 2048;
const THREAD = "measured";

function seeded(seed) {
  let state = (seed * 2654435761) % 2147483647;
  return () => {
    state = (state * 48271) % 2147483647;
    return state / 2147483647;
  };
}

const LETTERS = "eeeeettttaaaooiiinnnssshhrrddllcumwfgypbvk";
const WORDS = Array.from({ length: 5000 }, (_, rank) => {
  const random = seeded(rank + 1);
  const length = 2 + Math.floor(Math.log(rank + 1) * (0.4 + random() / 2));
  return Array.from({ length }, () => LETTERS[Math.floor(random() * LETTERS.length)]).join("");
});

/** Made-up words at Zipf's frequencies. One repeated letter would compress to nothing in either store. */
export function prose(seed, bytes = MESSAGE_BYTES) {
  const random = seeded(seed);
  let text = "";
  while (text.length < bytes) text += `${WORDS[Math.floor(WORDS.length ** random()) - 1]} `;
  return text.slice(0, bytes);
}

export class Subject {
  /** How many messages the measured thread has. */
  length = 0;
  meter = new Meter();
  #seed = 0;
  #cleanups = [];

  constructor(name, kind, channel) {
    Object.assign(this, { name, kind, channel });
  }

  async start() {
    const { url, storedBytes, drop } = await createDatabase();
    Object.assign(this, { database: url, storedBytes });
    this.#cleanups.push(drop);

    const app = createServer((request, response) => this.#serve(request, response));
    await once(app.listen(0, "127.0.0.1"), "listening");
    this.#cleanups.push(
      () => app.close().closeAllConnections(),
      () => this.meter.close(),
    );
    this.origin = await this.meter.front(app.address().port);

    const checkpointer = await (this.kind === "chatfold" ? this.#startChatfold() : this.#startPostgres());
    this.graph = new StateGraph(new StateSchema({ messages: this.channel }))
      .addNode("answer", () => ({ messages: [new AIMessage(prose(++this.#seed))] }))
      .addEdge(START, "answer")
      .compile({ checkpointer });
  }

  async close() {
    for (const cleanup of this.#cleanups.toReversed()) await cleanup();
  }

  /** Returns the turn's milliseconds, until all of its checkpoints are stored. */
  async turn(threadId = THREAD) {
    const input = { messages: [new HumanMessage(prose(++this.#seed))] };
    const start = performance.now();
    const { messages } = await this.graph.invoke(input, { configurable: { thread_id: threadId } });
    const ms = performance.now() - start;
    if (threadId !== THREAD) return ms;
    this.length += 2;
    if (messages.length !== this.length) throw new Error(`${this.name} lost messages`);
    return ms;
  }

  async #startPostgres() {
    const saver = PostgresSaver.fromConnString(this.database);
    this.#cleanups.push(() => saver.end());
    await saver.setup();
    return saver;
  }

  async #startChatfold() {
    const { ChatfoldSaver } = await import("chatfold/langgraph");
    const server = await startServer({ database: this.database, args: ["--allow-origin", this.origin] });
    this.#cleanups.push(() => server.close());
    const saver = new ChatfoldSaver({ url: server.url, token: server.token });
    const url = await this.meter.front(new URL(server.url).port);
    this.access = { url, ...(await saver.readerAccess(THREAD)) };
    return saver;
  }

  /** `/messages` is what an application on the Postgres saver would write: the state, trimmed and gzipped. */
  async #serve(request, response) {
    if (request.url !== "/messages") {
      return response.writeHead(200, { "content-type": "text/html" }).end('<link rel="icon" href="data:,">');
    }
    const { values } = await this.graph.getState({ configurable: { thread_id: THREAD } });
    const messages = values.messages.map(({ id, type, content }) => ({ id, type, content }));
    response.writeHead(200, { "content-encoding": "gzip" }).end(gzipSync(JSON.stringify(messages)));
  }
}
