import type { RunnableConfig } from "@langchain/core/runnables";
import type { Place } from "./api.ts";
import type { Watched } from "./chat.ts";
import type { Outbox } from "./outbox.ts";
import { Tally } from "./usage.ts";

/** What a write needs of the run that it belongs to. */
export interface PinnedRun extends Watched {
  readonly id: string;
  /** Takes a top-level checkpoint that is on its way, and gives what to call when that is stored. */
  noteSent(head: Head, step: number): (held: string[]) => void;
  /** Takes a write that its graph does not wait for. */
  watch(write: Promise<unknown>): void;
}

export interface Head {
  id: string;
  next: string[];
  seen: string[];
}

/**
 * What one invocation of a graph found when it read its thread. Its writes go to that workflow and carry
 * that epoch, so that they cannot undo a deletion or a redaction that came meanwhile.
 */
export interface Pin {
  /** Undefined until a new thread's first write. */
  workflow: number | undefined;
  /** The first writes come side by side. */
  creating?: Promise<number>;
  epoch: number | undefined;
  /** Where the checkpoint stands that it read. */
  read?: Place;
  run?: PinnedRun;
  /** A run's, or made at the first write. */
  outbox?: Outbox;
  /** Set if this write returns before it is durable: how long it may wait for others. */
  gathersMs?: number;
  tally?: Tally;
}

/** A run needs none, as it hears the calls themselves. */
export function tallyOf(pin: Pin | undefined): Tally | undefined {
  if (!pin || pin.run) return undefined;
  pin.tally ??= new Tally();
  return pin.tally;
}

/**
 * Tells invocations apart, as a thread may be read by others through the same saver while one runs.
 * LangGraph gives each invocation a `writer` function, and hands it to its subgraphs and to every call of
 * the saver. A call from elsewhere has none, and so no pin.
 */
export class Pins {
  readonly #byInvocation = new WeakMap<object, Map<string, Pin>>();

  get(config: RunnableConfig, key: string): Pin | undefined {
    const invocation = invocationOf(config);
    return invocation && this.#byInvocation.get(invocation)?.get(key);
  }

  /** A subgraph's read leaves the pin as it is: its input comes from what the top-level graph read. */
  noteRead(config: RunnableConfig, key: string, pin: Pin): void {
    const invocation = invocationOf(config);
    if (!invocation) return;
    const pins = this.#byInvocation.get(invocation) ?? new Map<string, Pin>();
    this.#byInvocation.set(invocation, pins);
    if (!pins.has(key) || !config.configurable?.checkpoint_ns) pins.set(key, pin);
  }
}

export function invocationOf(config: RunnableConfig & { writer?: unknown }): object | undefined {
  return typeof config.writer === "function" ? config.writer : undefined;
}
