import type { BaseMessage } from "@langchain/core/messages";
import { type Checkpoint, isDeltaSnapshot, type SerializerProtocol } from "@langchain/langgraph-checkpoint";
import type { Api } from "./api.ts";
import { decodeWrites } from "./codec.ts";
import {
  continueWith,
  type Entry,
  messagesIn,
  NOTHING_SHOWN,
  type Shown,
  shownBy,
  shownIn,
} from "./transcript.ts";

export interface Parent {
  workflow: number;
  /** Undefined for a thread's first checkpoint. */
  id: string | undefined;
  shown: Shown | undefined;
}

/** Finds what each top-level checkpoint adds to the chat. */
export class ChatLog {
  readonly channel: string;
  readonly #api: Api;
  readonly #warned = new Set<string>();

  constructor(api: Api, channel: string) {
    if (typeof channel !== "string" || channel === "") {
      throw new TypeError("chatfold: messagesChannel must be the name of a channel");
    }
    this.#api = api;
    this.channel = channel;
  }

  /** What a checkpoint that was read back shows, if it holds the channel's value. */
  shownAt(checkpoint: Checkpoint): Shown | undefined {
    if (!this.#wasWritten(checkpoint)) return NOTHING_SHOWN;
    const messages = this.#messagesAt(checkpoint);
    return messages && shownIn(messages);
  }

  /**
   * Only entries that are new may be sent, and no blob without one: the server counts every checkpoint
   * with a chat blob as a turn, and would credit a retry's alternatives to the wrong one.
   */
  async additions(
    serde: SerializerProtocol,
    checkpoint: Checkpoint,
    parent: Parent,
  ): Promise<{ entries: Entry[]; shown: Shown | undefined }> {
    if (!this.#wasWritten(checkpoint)) return { entries: [], shown: NOTHING_SHOWN };
    const whole = this.#messagesAt(checkpoint);
    if (whole) return continueWith(await this.#shownBefore(parent), whole, checkpoint.ts);

    const written = await this.#messagesWrittenAt(serde, parent);
    if (written.length === 0) return { entries: [], shown: parent.shown };
    const before = await this.#shownBefore(parent);
    const { entries, shown } = continueWith(before, written, checkpoint.ts);
    return { entries, shown: { ...shown, ids: new Set([...before.ids, ...shown.ids]) } };
  }

  /** Until then the channel holds its default, whose messages have yet to be given their ids. */
  #wasWritten(checkpoint: Checkpoint): boolean {
    return Object.hasOwn(checkpoint.channel_versions, this.channel);
  }

  #messagesAt({ channel_values: values }: Checkpoint): BaseMessage[] | undefined {
    if (!Object.hasOwn(values, this.channel)) return undefined;
    const value = values[this.channel];
    return this.#read(isDeltaSnapshot(value) ? value.value : value);
  }

  /**
   * Between snapshots, a DeltaChannel's value is its parent's plus the parent's pending writes, and
   * LangGraph awaits those before it saves the child.
   */
  async #messagesWrittenAt(serde: SerializerProtocol, { workflow, id }: Parent): Promise<BaseMessage[]> {
    const parent = id === undefined ? undefined : await this.#api.header(workflow, id);
    const writes = await decodeWrites(serde, parent?.checkpoint_writes ?? [], this.channel);
    const messages = writes.flatMap(([, , value]) => this.#read(value));
    if (messages.every((message) => message.id)) return messages;
    this.#warn("is a DeltaChannel with messages that have no id; give them ids, or use messagesDeltaReducer");
    return messages.filter((message) => message.id);
  }

  async #shownBefore({ workflow, id, shown }: Parent): Promise<Shown> {
    if (id === undefined) return NOTHING_SHOWN;
    return shown ?? shownBy(await this.#api.messages<Entry>(workflow, id));
  }

  #read(value: unknown): BaseMessage[] {
    const { messages, unreadable } = messagesIn(value);
    if (unreadable > 0) this.#warn("holds items that are not LangChain messages; is messagesChannel right?");
    return messages;
  }

  /** The state is stored all the same, so this is no reason to fail a run. */
  #warn(problem: string): void {
    if (this.#warned.has(problem)) return;
    this.#warned.add(problem);
    process.emitWarning(`the chat leaves items out: channel "${this.channel}" ${problem}`, "ChatfoldWarning");
  }
}
