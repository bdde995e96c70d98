import { randomUUID } from "node:crypto";
import { afterAll, beforeAll } from "vitest";
import { Chatfold } from "../../src/agent/index.ts";
import { Drafts } from "../../src/client/drafts.ts";
import { startServer } from "../support/index.mjs";

/** One server for the calling file. */
export function useServer(options) {
  const context = {
    chats: (more) =>
      new Chatfold({ url: context.server.url, token: context.server.token, format: "ai-sdk", ...more }),
    thread: (more) => new Thread(context.server, context.chats(more)),
  };
  beforeAll(async () => {
    context.server = await startServer(options);
  });
  afterAll(() => context.server.close());
  return context;
}

/** A chat, as its user acts in it and reads it. */
class Thread {
  id = randomUUID();
  /** What the agent was given, and what runs threw. */
  inputs = [];
  errors = [];

  constructor(server, chats) {
    Object.assign(this, { server, chats });
  }

  /** Resolves once the action is accepted. `agent` may be a list of events. */
  async start(agent, action, options) {
    const recording = (input, context) => {
      this.inputs.push(structuredClone(input));
      this.signal = context.signal;
      return Array.isArray(agent) ? ReadableStream.from(agent) : agent(input, context);
    };
    const onError = (error) => this.errors.push(error);
    const accepted = await this.chats.handle(
      recording,
      this.id,
      { id: randomUUID(), ...action },
      { onError, ...options },
    );
    this.workflow = accepted.workflow;
    return accepted;
  }

  /** Resolves to the run's last state. */
  async act(agent, action, options) {
    return (await (await this.start(agent, action, options)).done)?.state;
  }

  send(agent, text = "Hi", options = {}) {
    return this.act(agent, { type: "send", text }, options);
  }

  async answer(agent, answers) {
    return this.act(agent, { type: "answer", run: (await this.run()).id, answers });
  }

  async again(agent, type, { thread_ts, message_id }, more) {
    return this.act(agent, { type, thread_ts, message_id, ...more });
  }

  stop() {
    return this.start([], { type: "stop" });
  }

  entries() {
    return this.server.messages(this.workflow);
  }

  async lines() {
    const line = ({ message_type, content, status }) =>
      `${message_type}: ${content}${status === "success" ? "" : ` (${status})`}`;
    return (await this.entries()).map(line);
  }

  async run() {
    return (await this.server.request("GET", `/${this.workflow}/run`)).run;
  }

  /** The entries and the drafts, as the browser's client has them. */
  async shown() {
    const { run, drafts: changes } = await this.server.request("GET", `/${this.workflow}/run`);
    const [drafts, entries] = [new Drafts(), await this.entries()];
    drafts.apply({ run, changes, whole: true });
    drafts.hideReplacedBy(entries);
    return { entries, drafts: drafts.list() };
  }

  async draftText() {
    return (await this.shown()).drafts.map(({ content }) => content).join("");
  }
}

export const sse = (events) => events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join("");

export const words = (id, ...deltas) => [
  { type: "text-start", id },
  ...deltas.map((delta) => ({ type: "text-delta", id, delta })),
  { type: "text-end", id },
];

export const step = (...events) => [{ type: "start-step" }, ...events, { type: "finish-step" }];

export const saying = (text) => [{ type: "start" }, ...step(...words("t", text)), { type: "finish" }];

/** The start of an answer that is still being written. */
export const begun = (text) => saying(text).slice(0, 4);

/** An agent that sends some events, and is then silent. */
export const hanging = (events) =>
  async function* () {
    yield* events;
    await new Promise(() => {});
  };

export const decision = (type, message) => ({ decisions: [{ type, message }] });
