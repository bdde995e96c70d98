// One way to take a turn of a one-node graph, with a database of its own.
import { randomUUID } from "node:crypto";
import { BaseCallbackHandler } from "@langchain/core/callbacks/base";
import { AIMessage, HumanMessage } from "@langchain/core/messages";
import { MemorySaver, MessagesValue, START, StateGraph, StateSchema } from "@langchain/langgraph";
import { PostgresSaver } from "@langchain/langgraph-checkpoint-postgres";
import { createDatabase, startServer } from "../../test/support/index.mjs";
import { prose } from "../langgraph/subject.mjs";
import { startLink } from "../support/link.mjs";
import { cpuOf, postgresPids } from "../support/measures.mjs";

/** The least that a turn can cost: LangGraph's own work, with the callbacks and the signal that any run needs. */
class NoSaver extends MemorySaver {
  #latest = new Map();

  async getTuple({ configurable }) {
    return this.#latest.get(configurable.thread_id);
  }

  async put({ configurable: { thread_id } }, checkpoint, metadata) {
    const config = { configurable: { thread_id, checkpoint_id: checkpoint.id } };
    this.#latest.set(thread_id, { config, checkpoint, metadata, pendingWrites: [] });
    return config;
  }

  async putWrites() {}
}

const listener = BaseCallbackHandler.fromMethods({ awaitHandlers: true });

export class Subject {
  /** To chatfold, and to the database. */
  links = {};
  #cleanups = [];
  #said = 0;

  /** `way` is "postgres", "handle", "invoke" or "floor". With a `delayMs`, even of 0, each hop has a link that counts. */
  static async start(way, { delayMs, messageBytes, onSqlite }) {
    const subject = Object.assign(new Subject(), { way, messageBytes });
    const needsNone = way === "floor" || (onSqlite && way !== "postgres");
    const database = needsNone ? undefined : await createDatabase();
    subject.#cleanups.push(() => database?.drop());
    subject.storedBytes = () => database?.storedBytes();
    const url = database && (await subject.#link("database", database.url, delayMs));
    if (way === "floor") subject.saver = new NoSaver();
    else if (way === "postgres") subject.saver = await subject.#startPostgres(url);
    else subject.saver = await subject.#startChatfold(url, delayMs);
    subject.graph = new StateGraph(new StateSchema({ messages: MessagesValue }))
      .addNode("answer", () => ({ messages: [new AIMessage(subject.#text())] }))
      .addEdge(START, "answer")
      .compile({ checkpointer: subject.saver });
    return subject;
  }

  async close() {
    for (const cleanup of this.#cleanups.toReversed()) await cleanup();
  }

  /** Microseconds of this process, the server and PostgreSQL, each so far. */
  cpu() {
    const { user, system } = process.cpuUsage();
    return {
      client: user + system,
      server: cpuOf(this.server ? [this.server.pid] : []),
      database: cpuOf(postgresPids()),
    };
  }

  /** Takes a thread's turn with this number, from 1. Returns its milliseconds, until all of it is stored. */
  async turn(threadId, number) {
    const text = this.#text();
    const start = performance.now();
    const { messages } = await this.#take(threadId, text);
    const ms = performance.now() - start;
    if (messages.length !== 2 * number) throw new Error(`${this.way} lost messages`);
    return ms;
  }

  /** Gives a new thread so many turns in one, for a saver that only ever reads its latest checkpoint. */
  async skipTo(threadId, turns) {
    const messages = Array.from(
      { length: 2 * turns - 1 },
      (_, index) => new (index % 2 ? AIMessage : HumanMessage)(this.#text()),
    );
    await this.graph.invoke({ messages }, { configurable: { thread_id: threadId } });
  }

  async #take(threadId, text) {
    if (this.way === "handle") {
      const { done } = await this.saver.handle(this.graph, threadId, {
        type: "send",
        id: randomUUID(),
        text,
      });
      return (await done).result;
    }
    const [input, config] = [
      { messages: [new HumanMessage(text)] },
      { configurable: { thread_id: threadId } },
    ];
    if (this.way === "invoke") return this.graph.invoke(input, config);
    if (this.way === "floor")
      return this.graph.invoke(input, {
        ...config,
        callbacks: [listener],
        signal: new AbortController().signal,
      });
    let state;
    for await (state of await this.graph.stream(input, { ...config, streamMode: "values" }));
    return state;
  }

  #text() {
    return prose(++this.#said, this.messageBytes);
  }

  async #link(hop, url, delayMs) {
    if (delayMs === undefined) return url;
    const link = await startLink(url, delayMs);
    this.links[hop] = link;
    this.#cleanups.push(link.close);
    return link.url;
  }

  async #startPostgres(url) {
    const saver = PostgresSaver.fromConnString(url);
    this.#cleanups.push(() => saver.end());
    await saver.setup();
    return saver;
  }

  async #startChatfold(database, delayMs) {
    const { ChatfoldSaver } = await import("chatfold/langgraph");
    this.server = await startServer({ database });
    this.#cleanups.push(() => this.server.close());
    return new ChatfoldSaver({
      url: await this.#link("server", this.server.url, delayMs),
      token: this.server.token,
    });
  }
}
