// The tasks of a run's graphs. A top-level checkpoint shows neither what a subgraph said and summarized, nor, under
// `durability: "exit"`, the steps before it, nor what was said after the last one.
import { randomUUID } from "node:crypto";
import { BaseMessage } from "@langchain/core/messages";
import { type Fields, fieldsOf, isFields, listOf } from "../../agent/fields.ts";
import { digestOf, itemsIn, messagesIn, type Outgoing, type Told } from "../messages.ts";

export interface ToolRun {
  id?: string;
  name: string;
  threw?: boolean;
  returned?: boolean;
  result?: Told;
}

export interface Task {
  /** The tasks that it runs in, and then itself, each as node:id. */
  path: string[];
  /** Its number in its own graph. */
  step: number;
  open?: boolean;
  messages?: Told[];
  tools?: Map<string, ToolRun>;
}

export function tellTasks(tasks: Task[], outgoing: Outgoing): Fields[] {
  const tell = ({ result, ...tool }: ToolRun) => ({ ...tool, result: result && outgoing.add(result) });
  return tasks.map(({ path, step, open, messages, tools }) => ({
    path,
    step,
    open,
    messages: messages?.map((one) => outgoing.add(one)),
    tools: open && tools ? [...tools.values()].map(tell) : undefined,
  }));
}

/** What one invocation of the top-level graph or of a subgraph is known to hold. */
export class Conversation {
  readonly #channel: string;
  /** By id. */
  readonly #digests = new Map<string, string>();
  /** Those that were written without an id, until the reducer has given them one. */
  #unnamed: Told[] = [];
  #hasSeenState = false;

  constructor(channel: string) {
    this.#channel = channel;
  }

  has(id: unknown): boolean {
    return this.#digests.has(id as string);
  }

  /** Takes what a node is given, which may be the state or a part of it. */
  see(state: unknown): void {
    const value = fieldsOf(state)[this.#channel];
    if (!Array.isArray(value) || (this.#hasSeenState && this.#unnamed.length === 0)) return;
    const unknown = messagesIn(value).filter(({ id }) => id && !this.has(id));
    for (const [told, message] of this.#unnamed
      .reverse()
      .map((one, index) => [one, unknown.at(-1 - index)] as const)) {
      if (message && digestOf(message) === digestOf(told.message))
        Object.assign(told, { id: message.id, message, unnamed: undefined });
    }
    for (const message of unknown) this.#digests.set(message.id as string, digestOf(message));
    [this.#unnamed, this.#hasSeenState] = [[], true];
  }

  /** What is new in a node's output, which may be an update, a Command or a list of those. */
  write(output: unknown): Told[] {
    const told: Told[] = [];
    let isCleared = false;
    for (const item of updatesIn(output).flatMap((update) => itemsIn(update[this.#channel]))) {
      const [message] = messagesIn([BaseMessage.isInstance(item) ? named(item) : item]);
      if (!message) continue;
      const { id = randomUUID() } = message;
      const [earlier, digest] = [this.#digests.get(id), digestOf(message)];
      isCleared ||= message.type === "remove";
      // After a removal, the server has to hear which messages come back.
      if (earlier === digest && !isCleared) continue;
      told.push({
        id,
        message,
        changed: earlier !== undefined || undefined,
        unnamed: !message.id || undefined,
      });
      if (message.type === "remove") this.#digests.delete(id);
      else if (message.id) this.#digests.set(id, digest);
    }
    this.#unnamed.push(...told.filter(({ unnamed }) => unnamed));
    return told;
  }
}

/** The reducer would give it an id a moment later. With one now, a pending write has it too. */
export function named(message: BaseMessage): BaseMessage {
  if (!message.id) message._updateId(randomUUID());
  return message;
}

function updatesIn(output: unknown): Fields[] {
  if (Array.isArray(output)) return output.flatMap(updatesIn);
  if (!isFields(output)) return [];
  // Callbacks get a list wrapped in an object.
  if (output.lg_name !== "Command") return Array.isArray(output.output) ? updatesIn(output.output) : [output];
  const { update } = output;
  return isFields(update) ? [update] : listOf(update).map((pair) => Object.fromEntries([listOf(pair)]));
}
