// Reads the events of whatever a stateless agent returns.
import { createParser } from "eventsource-parser";
import { nextTask } from "./time.ts";

/** A `Response` of server-sent events, or a stream of events or of that response's text. */
export type AgentReply = Response | ReadableStream<unknown> | AsyncIterable<unknown>;

/** Something is wrong with an agent's stream. The message quotes none of it, and is for readers. */
export class StreamError extends Error {
  override readonly name = "StreamError";
}

const MAX_BYTES = 32 * 2 ** 20;
/** The server takes 512 levels by default, of which a request and a message need a few. */
const MAX_DEPTH = 400;
/** A stream that always has its next event ready would keep all other runs waiting. */
const CHUNKS_AT_A_TIME = 1000;

export interface EventListener {
  /** `size` is about that of its JSON. */
  event(event: unknown, size: number): void;
  /** Anything has come, be it a comment or half an event. */
  heard(): void;
}

interface Source {
  next(): Promise<{ done?: boolean; value?: unknown }>;
  cancel(): unknown;
}

function sourceOf(reply: AgentReply): Source {
  if (typeof (reply as ReadableStream | undefined)?.getReader === "function") {
    const reader = (reply as ReadableStream).getReader();
    return { next: () => reader.read(), cancel: () => reader.cancel() };
  }
  if (typeof reply === "object" && reply && Symbol.asyncIterator in reply) {
    const iterator = reply[Symbol.asyncIterator]();
    return { next: () => iterator.next(), cancel: () => iterator.return?.() };
  }
  if (typeof reply?.status !== "number") {
    throw new StreamError("The agent returned no Response, ReadableStream or async iterable of events.");
  }
  const isOtherType = /html|json/.test(reply.headers.get("content-type") ?? "");
  if (reply.ok && reply.body && !isOtherType) return sourceOf(reply.body);
  void reply.body?.cancel().catch(() => {});
  throw reply.ok ? notEvents() : new StreamError(`The agent answered with status ${reply.status}.`);
}

function notEvents(): StreamError {
  return new StreamError("The agent's reply is not server-sent events.");
}

function isDeeperThan(depth: number, value: unknown): boolean {
  if (typeof value !== "object" || value === null) return false;
  return depth === 0 || Object.values(value).some((inner) => isDeeperThan(depth - 1, inner));
}

function parse(json: () => string): [event: unknown, size: number] {
  let [text, event]: [string, unknown] = ["", undefined];
  try {
    text = json();
    event = text === "[DONE]" ? { type: text } : JSON.parse(text);
  } catch {
    throw new StreamError("The agent sent a malformed event: it is not JSON.");
  }
  if (text.length > 2 * MAX_DEPTH && isDeeperThan(MAX_DEPTH, event))
    throw new StreamError(`The agent sent a malformed event: it has more than ${MAX_DEPTH} levels.`);
  return [event, text.length];
}

/** Resolves at the stream's end. Once the signal aborts, the stream is cancelled and the listener gets no more. */
export async function readEvents(reply: AgentReply, signal: AbortSignal, listener: EventListener) {
  const source = sourceOf(reply);
  const cancel = () => void (async () => source.cancel())().catch(() => {});
  let [bytes, hasEvents, hasText] = [0, false, false];
  const decoder = new TextDecoder();
  const parser = createParser({
    onEvent({ data }) {
      hasEvents = true;
      if (data.trim()) listener.event(...parse(() => data));
    },
  });
  signal.addEventListener("abort", cancel);
  try {
    for (let count = 1; !signal.aborted; count++) {
      const { done, value } = await source.next();
      if (done || signal.aborted) break;
      listener.heard();
      const text = ArrayBuffer.isView(value) ? decoder.decode(value, { stream: true }) : value;
      // A copy, as the agent may change the object that it has sent.
      const copy = typeof text === "string" ? undefined : parse(() => JSON.stringify(text));
      bytes += copy?.[1] ?? (text as string).length;
      if (bytes > MAX_BYTES) throw new StreamError("The agent's stream is longer than the limit of 32 MiB.");
      if (copy) listener.event(...copy);
      else parser.feed(text as string);
      hasText ||= !copy;
      if (count % CHUNKS_AT_A_TIME === 0) await nextTask();
    }
  } finally {
    cancel();
  }
  if (signal.aborted) return;
  try {
    parser.feed("\n\n"); // AG-UI's own client takes a last event that lacks its blank line.
  } catch {
    throw new StreamError("The agent's stream was cut off.");
  }
  if (hasText && !hasEvents) throw notEvents();
}
