import { randomBytes, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { inflateSync } from "node:zlib";
import { AIMessage } from "@langchain/core/messages";
import {
  BaseCheckpointSaver,
  END,
  MemorySaver,
  MessagesDeltaValue,
  MessagesValue,
  START,
  StateGraph,
  StateSchema,
} from "@langchain/langgraph";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { ChatfoldSaver } from "../../src/langgraph/index.ts";
import { startServer } from "../support/index.mjs";
import "./no-tracing.mjs";

/** The two ways in which LangGraph keeps messages, for `describe.each`. */
export const CHANNELS = [
  ["the default channel", MessagesValue],
  ["a DeltaChannel", MessagesDeltaValue],
];

/** One server for the calling file. */
export function useServer(options) {
  const context = {
    saver: (options) =>
      new ChatfoldSaver({ url: context.server.url, token: context.server.token, ...options }),
    twin: (options) => new Twin(() => context.saver(options)),
    async chat(config) {
      const { workflow } = await context.saver().readerAccess(config.configurable.thread_id);
      return context.server.messages(workflow);
    },
    /** Every entry that was stored on the latest chain, edits too, before any view. */
    stored: async (workflow) =>
      (await context.server.request("GET", `/${workflow}/trace?channels=ui_chat_log`)).ui_chat_log ?? [],
    /** The chat as "type: content" lines. */
    lines: async (config) => (await context.chat(config)).map((m) => `${m.message_type}: ${m.content}`),
  };
  beforeAll(async () => {
    context.server = await startServer(options);
  });
  afterAll(() => context.server.close());
  return context;
}

export function newThread() {
  return { configurable: { thread_id: randomUUID() } };
}

export function at(config, checkpointId) {
  return { configurable: { ...config.configurable, checkpoint_id: checkpointId } };
}

export function say(content) {
  return { messages: [{ role: "user", content }] };
}

export function texts(state) {
  return state.messages.map((message) => message.text);
}

export function noise(bytes) {
  return randomBytes(bytes).toString("base64");
}

/** The bytes of the bodies that a proxy recorded. */
export function uploaded(requests) {
  return requests.reduce((sum, { body }) => sum + (JSON.stringify(body)?.length ?? 0), 0);
}

export async function collect(iterable) {
  const items = [];
  for await (const item of iterable) items.push(item);
  return items;
}

export function echo({ messages }) {
  return { messages: [new AIMessage(`re ${messages.at(-1).text}`)] };
}

/** A graph that runs `nodes` one after another. */
export function lineGraph(checkpointer, { state = { messages: MessagesValue }, nodes = { echo } } = {}) {
  const graph = new StateGraph(new StateSchema(state));
  let previous = START;
  for (const [name, node] of Object.entries(nodes)) {
    graph.addNode(name, node).addEdge(previous, name);
    previous = name;
  }
  return graph.addEdge(previous, END).compile({ checkpointer });
}

/** Writes to both chatfold and a MemorySaver. The graph runs on chatfold's answers, which must be the same. */
class Twin extends BaseCheckpointSaver {
  #memory = new MemorySaver();
  #create;

  constructor(create) {
    super();
    this.#create = create;
    this.restart();
  }

  /** Goes on with a saver that remembers nothing. */
  restart() {
    this.chatfold = this.#create();
  }

  async getTuple(config) {
    const tuple = await this.chatfold.getTuple(config);
    const expected = await this.#memory.getTuple(config);
    // MemorySaver hands the caller's whole config back.
    expect(tuple && { ...tuple, config: null }).toEqual(expected && { ...expected, config: null });
    return tuple;
  }

  async *list(config, options) {
    const tuples = await collect(this.chatfold.list(config, options));
    expect(tuples).toEqual(await collect(this.#memory.list(config, options)));
    yield* tuples;
  }

  async getDeltaChannelHistory(options) {
    const history = await this.chatfold.getDeltaChannelHistory(options);
    expect(history).toEqual(await this.#memory.getDeltaChannelHistory(options));
    return history;
  }

  async put(...args) {
    return (await Promise.all([this.chatfold.put(...args), this.#memory.put(...args)]))[0];
  }

  async putWrites(...args) {
    await Promise.all([this.chatfold.putWrites(...args), this.#memory.putWrites(...args)]);
  }

  /** Compares every checkpoint of a thread, in every namespace, as a new saver reads it. */
  async expectSameHistory(config) {
    const stored = await collect(this.#create().list(config));
    const expected = await collect(this.#memory.list(config));
    expected.sort((a, b) => (a.checkpoint.id < b.checkpoint.id ? 1 : -1));
    expect(stored.length).toBeGreaterThan(0);
    expect(stored).toEqual(expected);
    return stored;
  }
}

/**
 * Stands before the server for one test, and records requests. `intercept(request, forward, outgoing)` may delay
 * one, answer it with a Response of its own, or return nothing to drop the connection.
 */
export async function startProxy(server) {
  const proxy = {
    requests: [],
    intercept: (_, forward) => forward(),
    /** Those of all requests, with each write of a list as one. */
    bodies: () => proxy.requests.flatMap(({ bodies }) => bodies),
    /** The blobs sent for a channel, as [step_action, value]. */
    blobs: (channel) =>
      proxy
        .bodies()
        .flatMap((body) => body.channel_blobs ?? [])
        .filter((blob) => blob.channel === channel)
        .map((blob) => [
          blob.step_action,
          JSON.parse(blob.text ?? inflateSync(Buffer.from(blob.data, "base64"))),
        ]),
    actions: (channel) => proxy.blobs(channel).map(([action]) => action),
  };
  async function serve(incoming, outgoing) {
    const { method, url, headers } = incoming;
    const bytes = await buffer(incoming);
    const body = bytes.length > 0 ? bytes : undefined;
    const request = { method, url, body: body && JSON.parse(body) };
    request.bodies = request.body?.writes?.flatMap(Object.values) ?? [request.body ?? []].flat();
    proxy.requests.push(request);
    const forward = () =>
      fetch(server.url + url, { method, body, headers: { authorization: headers.authorization } });
    const response = await proxy.intercept(request, forward, outgoing);
    await proxy.afterEach?.(request).catch(() => {});
    if (!response) return outgoing.destroy();
    const kept = [...response.headers].filter(([name]) => ["retry-after", "location"].includes(name));
    outgoing.writeHead(response.status, Object.fromEntries(kept)).end(await response.text());
  }
  const listener = createServer((incoming, outgoing) =>
    serve(incoming, outgoing).catch((error) => {
      // A saver may give up a request, and one that outlives its test may find the server gone.
      if (listener.listening && !incoming.errored) throw error;
    }),
  );
  await once(listener.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => listener.close().closeAllConnections());
  proxy.url = `http://127.0.0.1:${listener.address().port}`;
  return proxy;
}
