import type { BaseMessage } from "@langchain/core/messages";
import {
  type Checkpoint,
  INTERRUPT,
  isDeltaSnapshot,
  type SerializerProtocol,
} from "@langchain/langgraph-checkpoint";
import type { Api } from "./api.ts";
import { decode, decodeWrites } from "./codec.ts";
import { headerOf, storedValues } from "./header.ts";
import { advance, mayHaveGap, type News, skippedSteps } from "./transcript/advance.ts";
import type { Entry } from "./transcript/entry.ts";
import { fieldsOf } from "./transcript/fields.ts";
import { Guardrails, withImpliedHooks } from "./transcript/guardrails.ts";
import { besideResults, inOwnRole, messagesIn } from "./transcript/message.ts";
import { type MapEntry, notice, type Page, writeEntries } from "./transcript/scribe.ts";
import {
  applyWrites,
  confirmed,
  latestReplies,
  NOTHING_SHOWN,
  place,
  type Shown,
  shownIn,
} from "./transcript/shown.ts";
import { nextNodes, runsToolsAlone, START } from "./transcript/steps.ts";

export interface ChatOptions {
  /** The channel that the chat is kept from: `messages` by default. */
  messagesChannel?: string;
  /** False keeps no chat, and sends no drafts: only the state is stored. */
  chat?: boolean;
  /** True shows the model's reasoning, folded away. By default it is left out. */
  reasoning?: boolean;
  /** Changes an entry before it is stored, or hides it by returning null. Drafts are then off by default. */
  mapEntry?: MapEntry;
  /**
   * Says of nodes, by name, whether they may rewrite what a model or a tool said. Readers see nothing before
   * such a node has run. By default these are the hooks of middleware, such as `Name.after_model`
   * and, for drafts, `Name.wrap_model_call`.
   */
  guardrails?: Record<string, boolean>;
}

/** What a run knows that its checkpoints do not tell. */
export interface Witness {
  readonly injected: ReadonlySet<string>;
  readonly unchecked: ReadonlySet<string>;
  readonly nodes: {
    topLevel(): string[];
    isComplete: boolean;
    mayHideGuardrail(namespace: string, only: "after_model"): boolean;
  };
  /** Whether `restore` knows of every message that was said. */
  readonly sawAll: boolean;
  restore(
    messages: BaseMessage[],
    before: Shown,
    options: { skippedSteps: boolean; closesTurn: boolean },
  ): BaseMessage[];
  draftOf(message: BaseMessage): string | undefined;
}

/** A top-level checkpoint that is about to be stored. */
export interface Arriving {
  serde: SerializerProtocol;
  workflow: number;
  checkpoint: Checkpoint;
  metadata: unknown;
  /** Undefined for a thread's first checkpoint. */
  parentId: string | undefined;
  /** What the parent shows, if that is remembered. */
  shown: Shown | undefined;
  /** False if the messages are known to be the parent's. */
  changed: boolean;
  witness?: Witness;
}

/** In the metadata of a checkpoint that ends a turn which its graph did not finish. */
export const CLOSES_TURN = "chatfold_closes_turn";
const GAP = "Some messages may be missing here: they were summarized before they were saved.";

/** Finds what each top-level checkpoint adds to the chat. */
export class ChatLog {
  readonly channel: string;
  readonly isKept: boolean;
  readonly reasoning: boolean;
  readonly mapEntry: MapEntry | undefined;
  readonly guardrails: Guardrails;
  readonly #api: Api;
  readonly #warned = new Set<string>();

  constructor(
    api: Api,
    { messagesChannel = "messages", chat, reasoning, mapEntry, guardrails }: ChatOptions,
  ) {
    if (typeof messagesChannel !== "string" || messagesChannel === "") {
      throw new TypeError("chatfold: messagesChannel must be the name of a channel");
    }
    if (mapEntry !== undefined && typeof mapEntry !== "function")
      throw new TypeError("chatfold: mapEntry must be a function");
    if (Object.values(guardrails ?? {}).some((rewrites) => typeof rewrites !== "boolean")) {
      throw new TypeError("chatfold: guardrails must map the names of nodes to true or false");
    }
    this.#api = api;
    this.channel = messagesChannel;
    this.isKept = chat ?? true;
    this.reasoning = reasoning ?? false;
    this.mapEntry = mapEntry;
    this.guardrails = new Guardrails(guardrails);
  }

  /** What a checkpoint that was read back shows. `known` is what was remembered of it. */
  shownAt(checkpoint: Checkpoint, metadata: unknown, known?: Shown): Shown {
    if (!this.isKept) return NOTHING_SHOWN;
    const next = nextNodes(checkpoint.channel_values);
    // In the middle of a turn, messages may be held back, or a run may have added those of a subgraph.
    const isMidTurn = next.length > 0 && !next.includes(START);
    if (known) return isMidTurn ? { ...known, isGuess: true } : known;
    const position = { next, step: stepOf(metadata) };
    const messages = this.#wasWritten(checkpoint) ? this.#messagesAt(checkpoint) : [];
    if (!messages) return { ...NOTHING_SHOWN, ...position, isGuess: true };
    const held = this.#mayHoldBack(next) ? latestReplies(messages) : [];
    return { ...shownIn(messages), ...position, held, isGuess: isMidTurn };
  }

  /**
   * Only entries that are new may be sent, and no blob without one: the server counts every checkpoint
   * with a chat blob as a turn, and would credit a retry's alternatives to the wrong one.
   */
  async additions(arriving: Arriving): Promise<Page & { shown: Shown }> {
    const { checkpoint, metadata, witness } = arriving;
    const nothing = (shown: Shown) => ({ entries: [], attachments: new Map(), shown });
    const [next, number] = [nextNodes(checkpoint.channel_values), stepOf(metadata)];
    if (!this.isKept || !this.#wasWritten(checkpoint))
      return nothing({ ...NOTHING_SHOWN, next, step: number });
    const whole = this.#messagesAt(checkpoint);
    let before =
      arriving.parentId === undefined
        ? { ...NOTHING_SHOWN, step: -2 }
        : (arriving.shown ?? (await this.#readBack(arriving)));
    const written =
      whole || !arriving.changed ? [] : await this.#messagesWrittenAt(arriving, arriving.parentId);
    const hasNews = whole ? arriving.changed : written.length > 0;
    if (!hasNews && !this.#mayHoldBack(before.next)) return nothing({ ...before, next, step: number });

    let standing: Entry[] | undefined;
    if (before.isGuess) {
      standing = await this.#chatBefore(arriving);
      const held =
        before.digests.size === 0 ? latestReplies(await this.#writtenWhileHeld(arriving)) : before.held;
      before = confirmed({ ...before, held }, standing);
    }
    const closesTurn = fieldsOf(metadata)[CLOSES_TURN] === true;
    const saved =
      whole ??
      applyWrites(
        before.held.map(({ message }) => message),
        written,
      );
    const messages =
      witness?.restore(saved, before, { skippedSteps: skippedSteps(before, number), closesTurn }) ?? saved;
    const step = {
      messages,
      isWhole: whole !== undefined,
      next,
      number,
      isUpdate: fieldsOf(metadata).source === "update",
      abandons: next.includes(START) || closesTurn,
      nodes: [
        ...withImpliedHooks(Object.keys(checkpoint.versions_seen)),
        ...(witness?.nodes.topLevel() ?? this.guardrails.declared()),
      ],
      knowsAllNodes: witness?.nodes.isComplete ?? false,
      awaitsHooks: witness?.nodes.mayHideGuardrail("", "after_model") ?? false,
      injected: new Set([
        ...(witness?.injected ?? []),
        ...(await this.#addedByTools(arriving, before, saved)),
      ]),
      unchecked: witness?.unchecked,
    };
    const { news, shown } = advance(before, step, this.guardrails);
    if (news.some(({ kind }) => kind === "changed")) standing ??= await this.#chatBefore(arriving);
    const page = this.#write(news, checkpoint.ts, standing ?? [], witness);
    if (!witness?.sawAll && mayHaveGap(before, shown, news)) {
      page.entries.unshift(notice(`gap-${checkpoint.id}`, GAP, checkpoint.ts));
      this.#warn(
        "messages were summarized before they were saved; run the graph through saver.run or saver.handle",
      );
    }
    return { ...page, shown };
  }

  /** The entries for messages that no top-level checkpoint holds, but for those that are in the chat already. */
  async beside(
    workflow: number,
    checkpointId: string,
    messages: BaseMessage[],
    witness: Witness,
  ): Promise<Page> {
    const standing = await this.#api.messages<Entry>(workflow, checkpointId);
    const { digests, openCalls } = confirmed(NOTHING_SHOWN, standing);
    const missing = place(messages, openCalls).placed.filter(
      ({ id }) => !digests.has(id) && !witness.injected.has(id),
    );
    return this.#write(
      missing.map((one) => ({ ...one, kind: "added" })),
      new Date().toISOString(),
      [],
      witness,
    );
  }

  warnOnce(message: string): void {
    if (this.#warned.has(message)) return;
    this.#warned.add(message);
    process.emitWarning(message, "ChatfoldWarning");
  }

  #write(news: News[], timestamp: string, standing: Entry[], witness: Witness | undefined): Page {
    const { reasoning, mapEntry } = this;
    const draftOf = (message: BaseMessage) => witness?.draftOf(message);
    return writeEntries(news, {
      timestamp,
      reasoning,
      mapEntry,
      standing,
      draftOf,
      warn: (problem) => this.#warn(problem),
    });
  }

  /** Such as a screenshot in the user's role. A tool that has asked the user may pass on their own words. */
  async #addedByTools(
    { workflow, parentId, metadata }: Arriving,
    before: Shown,
    messages: BaseMessage[],
  ): Promise<string[]> {
    const isNextStep = fieldsOf(metadata).source === "loop" && !skippedSteps(before, stepOf(metadata));
    if (!parentId || !isNextStep || !runsToolsAlone(before.next)) return [];
    const ids = besideResults(messages.filter(({ id = "" }) => !before.digests.has(id)));
    const parent = ids.length > 0 ? await this.#api.header(workflow, parentId) : undefined;
    return parent?.checkpoint_writes.some(({ channel }) => channel === INTERRUPT) ? [] : ids;
  }

  #mayHoldBack(next: string[]): boolean {
    return next.some(
      (node) =>
        this.guardrails.mayLeadToRewrite(node, "agent") || this.guardrails.mayLeadToRewrite(node, "tool"),
    );
  }

  /** Until then the channel holds its default, whose messages have yet to be given their ids. */
  #wasWritten(checkpoint: Checkpoint): boolean {
    return Object.hasOwn(checkpoint.channel_versions, this.channel);
  }

  #messagesAt(checkpoint: Checkpoint): BaseMessage[] | undefined {
    const values = checkpoint.channel_values;
    if (!Object.hasOwn(values, this.channel)) return undefined;
    const value = values[this.channel];
    return this.#read(isDeltaSnapshot(value) ? value.value : value, checkpoint);
  }

  async #chatBefore({ workflow, parentId }: Arriving): Promise<Entry[]> {
    return parentId === undefined ? [] : this.#api.messages<Entry>(workflow, parentId);
  }

  /** What the parent shows, when its baseline is forgotten. */
  async #readBack({ serde, workflow, parentId }: Arriving): Promise<Shown> {
    const row = await this.#api.checkpoint(workflow, parentId as string);
    const header = row && headerOf(row);
    if (!row || !header) return { ...NOTHING_SHOWN, isGuess: true };
    const values = Object.fromEntries(storedValues(row));
    if (values[this.channel] !== undefined) values[this.channel] = await decode(serde, values[this.channel]);
    return this.shownAt({ ...header, channel_values: values }, row.metadata);
  }

  /**
   * Between snapshots, a DeltaChannel's value is its parent's plus the parent's pending writes, and
   * LangGraph awaits those before it saves the child.
   */
  async #messagesWrittenAt(
    { serde, workflow, checkpoint }: Arriving,
    id: string | null | undefined,
  ): Promise<BaseMessage[]> {
    const row = id ? await this.#api.header(workflow, id) : undefined;
    const writes = await decodeWrites(serde, row?.checkpoint_writes ?? [], this.channel);
    const messages = writes.flatMap(([, , value]) => this.#read(value, checkpoint));
    if (messages.every((message) => message.id)) return messages;
    this.#warn(
      `channel "${this.channel}" is a DeltaChannel with messages that have no id; give them ids, or use messagesDeltaReducer`,
    );
    return messages.filter((message) => message.id);
  }

  /** What a DeltaChannel was given in the steps before the parent, for as long as they held messages back. */
  async #writtenWhileHeld(arriving: Arriving): Promise<BaseMessage[]> {
    const writes: BaseMessage[] = [];
    for (let id = arriving.parentId; id; ) {
      const row = await this.#api.header(arriving.workflow, id);
      if (!row || !this.#mayHoldBack(nextNodes(Object.fromEntries(storedValues(row))))) break;
      writes.unshift(...(await this.#messagesWrittenAt(arriving, row.parent_ts)));
      id = row.parent_ts ?? undefined;
    }
    return applyWrites([], writes);
  }

  #read(value: unknown, { versions_seen: nodesSoFar }: Checkpoint): BaseMessage[] {
    const { messages, unreadable } = messagesIn(value);
    if (unreadable > 0)
      this.#warn(
        `channel "${this.channel}" holds items that are not LangChain messages; is messagesChannel right?`,
      );
    return messages.map((message) => inOwnRole(message, nodesSoFar));
  }

  /** The state is stored all the same, so this is no reason to fail a run. */
  #warn(problem: string): void {
    this.warnOnce(`the chat leaves items out: ${problem}`);
  }
}

function stepOf(metadata: unknown): number | undefined {
  const { step } = fieldsOf(metadata);
  return typeof step === "number" ? step : undefined;
}
