// Tells the server what each top-level checkpoint did to the graph's messages. The server makes the chat of that.
import type { BaseMessage } from "@langchain/core/messages";
import { type Checkpoint, type CheckpointTuple, INTERRUPT } from "@langchain/langgraph-checkpoint";
import type { Entry } from "../agent/entry.ts";
import { type Fields, fieldsOf, merged } from "../agent/fields.ts";
import type { Answerer } from "../agent/turns.ts";
import { plain } from "./json.ts";
import {
  applyWrites,
  byId,
  digestOf,
  fromServer,
  itemsIn,
  messagesIn,
  Outgoing,
  type Told,
} from "./messages.ts";
import { nextNodes, START } from "./steps.ts";
import { Tally } from "./usage.ts";

export interface ChatOptions {
  /** The channel that the chat is kept from: `messages` by default. */
  messagesChannel?: string;
  /** False keeps no chat, and sends no drafts: only the state is stored. With a `serde` of your own it must be given. */
  chat?: boolean;
  /** True shows the model's reasoning, folded away. By default it is left out. */
  reasoning?: boolean;
  /** True shows, while a tool runs, the calls of its subagent and what `config.writer` last got. */
  progress?: boolean;
  /** Changes an entry before it is stored, or hides it by returning null. Drafts are then off by default. */
  mapEntry?: (entry: Entry, message: BaseMessage) => Entry | null | undefined;
  /**
   * Says of nodes, by name, whether they may rewrite what a model or a tool said. Readers see nothing before such a
   * node has run. By default that is every node of yours, and every hook of your middleware, on a way to the end.
   */
  guardrails?: Record<string, boolean>;
  /** The channels of the state that readers may follow, such as `["todos"]`. None by default. */
  readerChannels?: string[];
}

/** In the metadata of a checkpoint that ends a turn which its graph did not finish. */
export const CLOSES_TURN = "chatfold_closes_turn";

/** What must be known of a checkpoint to tell what its child changes. */
export interface Known {
  /** Of its messages, by id. */
  digests: ReadonlyMap<string, string>;
  /** They are only those that a DeltaChannel has been given since the thread was read. */
  isPartial?: boolean;
  next: string[];
  step?: number;
  /** Changes whenever the graph is given an input. */
  input?: unknown;
  /** Set if it was read, and not written here. */
  read?: { wasInterrupted: boolean; hasWrites: boolean; hasRecord: boolean };
}

const NOTHING: Known = { digests: new Map(), next: [], step: -2 };

/** The parent of a checkpoint that is about to be stored. Each method asks the server. */
export interface Parent {
  known: Known | undefined;
  readBack(): Promise<Known | undefined>;
  messages(): Promise<readonly unknown[]>;
  /** The values that its tasks have written to the messages channel. */
  writes(): Promise<unknown[]>;
}

/** What a run adds to the step of a checkpoint with this number. */
export interface Watched {
  stepFields(step: number, outgoing: Outgoing): Fields;
  draftOf(id: string): string | undefined;
}

export class Chat {
  readonly channel: string;
  readonly isKept: boolean;
  readonly readerChannels: string[] | undefined;
  readonly showsProgress: boolean;
  /** Go with every request that may make entries. */
  readonly settings: Fields;
  readonly #mapEntry: ChatOptions["mapEntry"];
  readonly #warned = new Set<string>();

  constructor({
    messagesChannel = "messages",
    chat = true,
    reasoning,
    progress,
    mapEntry,
    guardrails,
    readerChannels,
  }: ChatOptions) {
    if (typeof messagesChannel !== "string" || messagesChannel === "")
      throw new TypeError("chatfold: messagesChannel must be the name of a channel");
    if (mapEntry !== undefined && typeof mapEntry !== "function")
      throw new TypeError("chatfold: mapEntry must be a function");
    if (Object.values(guardrails ?? {}).some((rewrites) => typeof rewrites !== "boolean"))
      throw new TypeError("chatfold: guardrails must map the names of nodes to true or false");
    if (
      readerChannels &&
      !(Array.isArray(readerChannels) && readerChannels.every((name) => typeof name === "string"))
    )
      throw new TypeError("chatfold: readerChannels must be a list of the names of channels");
    this.channel = messagesChannel;
    this.isKept = chat;
    this.showsProgress = Boolean(progress);
    this.readerChannels = readerChannels;
    this.#mapEntry = mapEntry;
    const flags = { reasoning: Boolean(reasoning), no_chat: !chat, maps: chat && mapEntry !== undefined };
    this.settings = plain({ format: "langchain.js", ...flags, guardrails });
  }

  outgoing(): Outgoing {
    return new Outgoing({ withWords: this.isKept });
  }

  /** Those of some channels' values or writes that hold messages. A subagent's channel may have the usual name. */
  messageValues(byChannel: (readonly [string, unknown])[]): unknown[] {
    return byChannel
      .filter(([name]) => name === this.channel || name === "messages")
      .map(([, value]) => value);
  }

  /** Maps the entries that the server asks about. False stands for one on which that threw. */
  answerer({ byId }: Outgoing): Answerer {
    const map = ({ entry, message }: { entry: Entry; message?: Fields }) => {
      try {
        const mapped = this.#mapEntry?.(
          entry,
          message ? fromServer(message) : (byId.get(entry.message_id) as BaseMessage),
        );
        return JSON.parse(JSON.stringify(mapped === undefined ? entry : mapped));
      } catch {
        return false;
      }
    };
    return async ({ entries = [] }) => ({
      entries: Object.fromEntries(entries.map((one) => [one.entry.message_id, map(one)])),
    });
  }

  /** Of a checkpoint that was read. `remembered` spares going through its messages again. */
  knownAt(
    { checkpoint, metadata, pendingWrites = [] }: CheckpointTuple,
    hasRecord: boolean,
    remembered?: Known,
  ): Known {
    const wasInterrupted = pendingWrites.some(([, channel]) => channel === INTERRUPT);
    const read = { wasInterrupted, hasWrites: pendingWrites.length > 0, hasRecord };
    if (remembered || !this.isKept) return merged(remembered ?? NOTHING, { read });
    const whole = this.#messagesAt(checkpoint);
    return {
      ...placeOf(checkpoint, metadata),
      digests: digestsOf(byId(whole ?? [])),
      isPartial: !whole,
      read,
    };
  }

  /** The field `turn` of a checkpoint's write, and what is then known of it. */
  async step(
    checkpoint: Checkpoint,
    metadata: unknown,
    parent: Parent | undefined,
    outgoing: Outgoing,
    { run, tally = new Tally() }: { run?: Watched; tally?: Tally } = {},
  ) {
    const [place, whole] = [placeOf(checkpoint, metadata), this.#messagesAt(checkpoint)];
    let before = (parent && (parent.known ?? (await parent.readBack()))) ?? NOTHING;
    const isMidTurn = before.read !== undefined && before.next.some((node) => node !== START);
    let earlier: Told[] | undefined;
    if (parent && ((before.isPartial && (whole || isMidTurn)) || (isMidTurn && !before.read?.hasRecord))) {
      const all = messagesIn(await parent.messages());
      before = { ...before, digests: digestsOf(byId(all)), isPartial: false };
      const replies = all.slice(all.findLastIndex(({ type }) => type === "human") + 1);
      if (isMidTurn && !before.read?.hasRecord)
        earlier = replies.flatMap((message) => (message.id ? { id: message.id, message } : []));
    }

    const now = whole ? byId(whole) : applyWrites(new Map(before.digests), await this.#written(parent));
    const digests = digestsOf(now as Map<string, BaseMessage | string>);
    const told: Told[] = [];
    for (const [id, message] of now as Map<string, BaseMessage | string>) {
      if (typeof message === "string" || digests.get(id) === before.digests.get(id)) continue;
      const facts = { changed: before.digests.has(id) || undefined, unnamed: !message.id || undefined };
      told.push({ id, message, ...facts, draft: run?.draftOf(id) });
    }
    const removed = [...before.digests.keys()].filter((id) => !digests.has(id));
    const { source, [CLOSES_TURN]: closes } = fieldsOf(metadata);
    // An input may bring answers of earlier times.
    const asked =
      place.input === before.input ? -1 : told.findLastIndex(({ message }) => message.type === "human");
    const facts = {
      usage:
        !run && source === "loop" && tally.count(told.slice(asked + 1).filter(({ changed }) => !changed)),
      time: checkpoint.ts,
      ran: source !== "loop" ? [] : place.input === before.input ? before.next : [START],
      skipped: (place.step ?? 0) > (before.step ?? place.step ?? 0) + 1,
      resumed: before.read?.wasInterrupted,
      first: before.read !== undefined || !parent,
      next: place.next,
      seen: Object.keys(checkpoint.versions_seen),
      removed,
      kept: before.digests.size - removed.length,
      closes: closes === true && source === "update",
    };
    const turn: Fields = Object.assign(
      plain(facts),
      this.settings,
      earlier && { earlier: earlier.map((one) => outgoing.add(one)), pending: before.next },
      run?.stepFields(place.step ?? -1, outgoing),
      { messages: told.map((one) => outgoing.add(one)) },
    );
    return { turn, known: { digests, isPartial: before.isPartial && !whole, ...place } };
  }

  warnOnce(message: string): void {
    if (this.#warned.has(message)) return;
    this.#warned.add(message);
    process.emitWarning(message, "ChatfoldWarning");
  }

  /** Undefined between the snapshots of a DeltaChannel. */
  #messagesAt({ channel_values: values, channel_versions: versions }: Checkpoint): BaseMessage[] | undefined {
    // Until it is written the channel holds its default, whose messages have yet to be given their ids.
    if (!Object.hasOwn(versions, this.channel)) return [];
    return Object.hasOwn(values, this.channel) ? this.#read(values[this.channel]) : undefined;
  }

  /** A DeltaChannel's value is its parent's plus the parent's pending writes, which LangGraph awaits before it saves. */
  async #written(parent: Parent | undefined): Promise<BaseMessage[]> {
    const messages = ((await parent?.writes()) ?? []).flatMap((value) => this.#read(value));
    if (messages.some(({ id }) => !id))
      this.#leavesOut(
        `is a DeltaChannel with messages that have no id; give them ids, or use messagesDeltaReducer`,
      );
    return messages.filter(({ id }) => id);
  }

  #read(value: unknown): BaseMessage[] {
    const messages = messagesIn(value);
    if (messages.length < itemsIn(value).length)
      this.#leavesOut("holds items that are not LangChain messages; is messagesChannel right?");
    return messages;
  }

  /** The state is stored all the same, so this is no reason to fail a run. */
  #leavesOut(problem: string): void {
    this.warnOnce(`the chat leaves items out: channel "${this.channel}" ${problem}`);
  }
}

function placeOf({ channel_values, versions_seen }: Checkpoint, metadata: unknown) {
  const { step } = fieldsOf(metadata);
  return {
    next: nextNodes(channel_values),
    step: typeof step === "number" ? step : undefined,
    input: versions_seen[START]?.[START],
  };
}

/** A string is a digest already. */
function digestsOf(messages: Map<string, BaseMessage | string>): Map<string, string> {
  const digests = new Map<string, string>();
  for (const [id, message] of messages)
    digests.set(id, typeof message === "string" ? message : digestOf(message));
  return digests;
}
