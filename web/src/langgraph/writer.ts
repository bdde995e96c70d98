// Stores checkpoints and pending writes, sending only what the server lacks.
import { createHash, randomUUID } from "node:crypto";
import type { RunnableConfig } from "@langchain/core/runnables";
import {
  type ChannelVersions,
  type Checkpoint,
  type CheckpointMetadata,
  getCheckpointId,
  type PendingWrite,
  type SerializerProtocol,
} from "@langchain/langgraph-checkpoint";
import { LRUCache } from "lru-cache";
import { hasCode } from "../agent/error.ts";
import { fieldsOf, merged } from "../agent/fields.ts";
import type { Turns } from "../agent/turns.ts";
import { type Api, type CheckpointRow, type Fence, isChannelName, type WriteRow } from "./api.ts";
import type { Baseline, Baselines } from "./baselines.ts";
import { type Chat, CLOSES_TURN } from "./chat.ts";
import { encode, encodeWrites } from "./codec.ts";
import { Copies } from "./copies.ts";
import { channelKeys, type Header, headerOf, parentOf, resendOf } from "./header.ts";
import type { Outbox, Write } from "./outbox.ts";
import { type Pin, tallyOf } from "./pins.ts";
import { isWorthSplicing, Repeats } from "./repeats.ts";
import { type Captured, captureChanged, type ParentState, type StateChanges, stateChanges } from "./state.ts";
import { nextNodes } from "./steps.ts";
import type { Threads } from "./threads.ts";
import { parentAt } from "./tuples.ts";

/** The arguments of `put`, with the values that may have changed already serialized. */
interface Put {
  threadId: string;
  namespace: string;
  parentId: string | undefined;
  checkpoint: Checkpoint;
  metadata: unknown;
  /** The same as it was given. */
  given: CheckpointMetadata;
  captured: ReadonlyMap<string, Captured>;
  pin: Pin | undefined;
  fence: Fence;
}

/** Where a checkpoint stands among those that are stored. A graph's always follows its parent. */
interface Arrival {
  /** Its parent is not stored. */
  isOrphan: boolean;
  /** A checkpoint with a greater id is stored. */
  isLate: boolean;
  /** Its header, if it is stored already. */
  stored?: CheckpointRow;
  /** Its `current_thread`. */
  group: number;
}

/** By checkpoint, and then by task and index, the writes to the messages that no child has applied yet. */
type Unapplied = Map<string, Map<string, WriteRow>>;

export class Writer {
  readonly #api: Api;
  readonly #threads: Threads;
  readonly #baselines: Baselines;
  readonly #chat: Chat;
  readonly #turns: Turns;
  readonly #copies: Copies;
  /** By workflow, the latest checkpoint that was put by hand. Its child need not ask where it stands. */
  readonly #latestPuts = new LRUCache<number, string>({ max: 1000 });
  /** By an invocation's outbox. A DeltaChannel's messages are known by these alone. */
  readonly #unapplied = new WeakMap<Outbox, Unapplied>();

  constructor(api: Api, threads: Threads, baselines: Baselines, chat: Chat, turns: Turns) {
    this.#turns = turns;
    this.#api = api;
    this.#threads = threads;
    this.#baselines = baselines;
    this.#chat = chat;
    this.#copies = new Copies(baselines, chat, turns);
  }

  async put(
    serde: SerializerProtocol,
    config: RunnableConfig,
    pin: Pin | undefined,
    given: { checkpoint: Checkpoint; metadata: CheckpointMetadata; newVersions: ChannelVersions },
  ): Promise<void> {
    const { thread_id: threadId, checkpoint_ns: namespace } = config.configurable ?? {};
    const parentId = getCheckpointId(config) || undefined;
    // LangGraph saves a `__copy__` under its original's parent, with no new versions whatever it holds.
    const isNew = (name: string) =>
      given.metadata.source === "fork" || Object.hasOwn(given.newVersions, name);
    const checkpoint = parentId ? given.checkpoint : withoutInherited(given.checkpoint, isNew);
    const baseline = parentId && pin?.workflow ? this.#baselines.get(pin.workflow, parentId) : undefined;
    const recall = (name: string) =>
      baseline && this.#baselines.recall(pin?.workflow ?? 0, namespace ?? "", baseline, name);
    const [captured, metadataText] = await Promise.all([
      captureChanged(serde, checkpoint, isNew, recall),
      encode(serde, given.metadata),
    ]);
    const metadata = JSON.parse(metadataText.toString());
    const put = {
      threadId,
      namespace: namespace ?? "",
      parentId,
      checkpoint,
      metadata,
      given: given.metadata,
      captured,
      pin,
    };
    await this.#threads.write(threadId, pin, (workflow) =>
      this.#store(serde, workflow, { fence: this.#fenceOf(config, pin, workflow), ...put }),
    );
  }

  async putWrites(
    serde: SerializerProtocol,
    config: RunnableConfig,
    pin: Pin | undefined,
    task: { id: string; path: string; writes: PendingWrite[] },
  ): Promise<void> {
    const threadId = config.configurable?.thread_id;
    const checkpointId = getCheckpointId(config);
    const rows = await encodeWrites(serde, task.writes, task.id, task.path);
    await this.#threads.write(threadId, pin, async (workflow) => {
      this.#countUsage(workflow, pin, task.writes);
      const fence = this.#fenceOf(config, pin, workflow);
      const unapplied = config.configurable?.checkpoint_ns ? undefined : this.#unappliedOf(workflow, pin);
      const own = unapplied?.get(checkpointId) ?? new Map<string, WriteRow>();
      unapplied?.set(checkpointId, own);
      // As on the server, the first write of a task and an index stays.
      for (const row of rows.filter(({ channel }) => channel === this.#chat.channel))
        if (!own.has(`${row.idx} ${row.task}`)) own.set(`${row.idx} ${row.task}`, row);
      const spliced =
        rows.some(({ data }) => isWorthSplicing(data.length)) &&
        (await this.#repeatsIn(workflow, config.configurable?.checkpoint_ns ?? "")?.inWrites(rows));
      const whole = { thread_ts: checkpointId, checkpoint_writes: rows, ...fence };
      const body = spliced ? { ...whole, ...spliced } : whole;
      const alone = () =>
        this.#api.putWrites(workflow, body).catch((error) => {
          if (!hasCode(error, "no_base")) throw error;
          return this.#api.putWrites(workflow, whole);
        });
      await this.#waitFor(this.#send(workflow, pin, { kind: "pending", body, alone }), pin);
      if (!pin && rows.some(({ channel }) => channel === this.#chat.channel)) {
        await this.#copies.afterLateMessages({ api: this.#api, serde, threadId, workflow }, checkpointId);
      }
    });
  }

  /** It goes in one request with the write that has the answers. A chat's step counts those that it finds besides. */
  #countUsage(workflow: number, pin: Pin | undefined, values: PendingWrite[]): void {
    const calls = tallyOf(pin)?.countValues(this.#chat.messageValues(values));
    if (pin && calls?.length)
      this.#outboxOf(workflow, pin).addUsage({ format: this.#chat.settings.format, calls });
  }

  #send<Reply>(workflow: number, pin: Pin | undefined, write: Write<Reply>): Promise<Reply> {
    return pin ? this.#outboxOf(workflow, pin).add(write, pin.gathersMs) : write.alone();
  }

  #outboxOf(workflow: number, pin: Pin): Outbox {
    pin.outbox ??= this.#api.outbox(workflow);
    return pin.outbox;
  }

  #unappliedOf(workflow: number, pin: Pin | undefined): Unapplied | undefined {
    if (!pin || !isChannelName(this.#chat.channel)) return undefined;
    const outbox = this.#outboxOf(workflow, pin);
    return this.#unapplied.get(outbox) ?? this.#unapplied.set(outbox, new Map()).get(outbox);
  }

  async #waitFor(write: Promise<unknown>, pin: Pin | undefined): Promise<void> {
    if (pin?.gathersMs === undefined) await write;
    else pin.run?.watch(write);
  }

  #repeatsIn(workflow: number, namespace: string): Repeats | undefined {
    const base = this.#baselines.newest(workflow, namespace);
    if (!base) return undefined;
    const readBack = async () =>
      (await this.#api.checkpoint(workflow, base.checkpointId))?.checkpoint.channel_values;
    return new Repeats({ readBack, ...base });
  }

  #fenceOf(config: RunnableConfig, pin: Pin | undefined, workflow: number): Fence {
    const epoch = pin?.epoch ?? this.#baselines.get(workflow, getCheckpointId(config))?.epoch;
    return { epoch, run: pin?.run?.id };
  }

  async #store(serde: SerializerProtocol, workflow: number, put: Put): Promise<void> {
    const { threadId, namespace, parentId, checkpoint, captured, fence } = put;
    const known = parentId ? this.#baselines.get(workflow, parentId) : undefined;
    const baseline = known?.epoch === fence.epoch ? known : undefined;
    const arrival = await this.#arrivalOf(workflow, put, baseline);
    if (arrival.stored && arrival.isLate) return this.#storeAgain(serde, workflow, put, arrival.stored);
    const hasBase = parentId && !arrival.isOrphan && !arrival.stored;
    const parent = hasBase ? this.#parentState(workflow, put, baseline) : undefined;
    const repeats = arrival.stored ? undefined : this.#repeatsIn(workflow, namespace);
    const mayRepeat = namespace !== "" || fieldsOf(put.given)[CLOSES_TURN] === true;
    // Of a copy that comes newest first, only the newest shows a chat until all have come.
    const hasChat =
      this.#chat.isKept && !namespace && !arrival.stored && !(arrival.isOrphan && arrival.isLate);
    const outgoing = this.#chat.outgoing();
    const unapplied = this.#unappliedOf(workflow, put.pin);
    const written = unapplied && [...(unapplied.get(parentId ?? "")?.values() ?? [])];
    unapplied?.delete(parentId ?? "");
    const above = hasBase
      ? parentAt(
          { api: this.#api, serde, threadId, workflow },
          parentId,
          this.#chat,
          baseline?.known,
          written,
        )
      : undefined;
    const [state, step] = await Promise.all([
      stateChanges(serde, checkpoint, captured, { parent, repeats, mayRepeat }),
      hasChat
        ? this.#chat.step(checkpoint, put.given, above, outgoing, {
            run: put.pin?.run,
            tally: tallyOf(put.pin),
          })
        : undefined,
    ]);
    if (!step && put.given.source === "loop")
      this.#countUsage(workflow, put.pin, Object.entries(checkpoint.channel_values));

    // The server keeps the first blob of each version, so values that are saved again need a new one.
    const resaved = arrival.stored && randomUUID();
    if (resaved) for (const blob of state.blobs) blob.version = resaved;

    const bodyOf = ({ blobs, channels, inline }: StateChanges) => {
      const { channel_values: _, ...fields } = checkpoint;
      const chatfold: Header["chatfold"] = {
        key: this.#threads.keyOf(threadId),
        blobs: [...channels.keys()],
        resaved,
        ...(!namespace && { turn: true, reader_channels: this.#chat.readerChannels }),
      };
      if (Object.keys(inline).length > 0) chatfold.inline = inline;
      const wasOrphan = arrival.stored && headerOf(arrival.stored)?.chatfold.orphan;
      if (wasOrphan || (arrival.isOrphan && !namespace)) chatfold.orphan = true;
      const isInPlace = arrival.stored && parentOf(arrival.stored) === parentId;
      return {
        thread_ts: checkpoint.id,
        ...fence,
        parent_ts: isInPlace ? arrival.stored?.parent_ts : parentId,
        checkpoint_ns: namespace,
        current_thread: arrival.group,
        checkpoint: merged(fields, { chatfold, chatfold_parent: arrival.stored?.checkpoint.chatfold_parent }),
        metadata: put.metadata,
        channel_keys: channelKeys(chatfold.blobs),
        channel_blobs: blobs,
      };
    };
    const send = (changes: StateChanges) =>
      this.#turns.write(workflow, bodyOf(changes), step?.turn, this.#chat.answerer(outgoing));
    const alone = () =>
      send(state).catch(async (error) => {
        if (!hasCode(error, "no_base")) throw error;
        return send(await stateChanges(serde, checkpoint, captured, { mayRepeat }));
      });
    const { pin } = put;
    const head = {
      id: checkpoint.id,
      next: nextNodes(checkpoint.channel_values),
      seen: Object.keys(checkpoint.versions_seen),
    };
    const noteStored = namespace ? undefined : pin?.run?.noteSent(head, put.given.step);
    const body = Object.assign(bodyOf(state), { turn: step?.turn });
    const needsEarlier = pin?.gathersMs !== undefined;
    const stored = this.#send(workflow, pin, { kind: "checkpoint", body, alone, needsEarlier }).then(
      ({ turn: { held = [], warnings = [] } = {} }) => {
        for (const warning of warnings) this.#chat.warnOnce(warning);
        noteStored?.(held);
      },
    );
    await this.#waitFor(stored, pin);

    if (parentId) this.#baselines.delete(workflow, parentId);
    const next = {
      channels: state.channels,
      known: step?.known,
      epoch: fence.epoch,
      group: arrival.group,
      resaved,
    };
    this.#baselines.set(workflow, checkpoint.id, next);
    this.#baselines.keepValues(workflow, namespace, checkpoint.id, next, state.stored);
    stored.catch(() => this.#baselines.delete(workflow, checkpoint.id));
    if (!pin && !namespace && !arrival.isLate) this.#latestPuts.set(workflow, checkpoint.id);
    if (arrival.isLate && !arrival.isOrphan) {
      await this.#copies.afterLateCheckpoint({ api: this.#api, serde, threadId, workflow }, checkpoint.id);
    }
  }

  /** Only its metadata may change: a new blob would fold after those of its descendants. */
  async #storeAgain(
    serde: SerializerProtocol,
    workflow: number,
    put: Put,
    stored: CheckpointRow,
  ): Promise<void> {
    await this.#api.putCheckpoint(workflow, {
      ...resendOf(stored),
      ...(parentOf(stored) !== put.parentId && { parent_ts: put.parentId }),
      metadata: put.metadata,
    });
    // A copy that is run again may have been cut off before its chat was put in order.
    const source = { api: this.#api, serde, threadId: put.threadId, workflow };
    if (!put.parentId) await this.#copies.afterLateCheckpoint(source, put.checkpoint.id);
  }

  async #arrivalOf(workflow: number, put: Put, baseline: Baseline | undefined): Promise<Arrival> {
    const { parentId, checkpoint } = put;
    const parent = parentId && !baseline ? await this.#api.header(workflow, parentId) : undefined;
    const isOrphan = parentId !== undefined && !baseline && !parent;
    // The server folds blobs in the order of their arrival, so a late parent's values would replace its
    // child's. A group that starts with snapshots is read by itself.
    const group = isOrphan ? groupOf(checkpoint.id) : (baseline?.group ?? parent?.current_thread ?? 0);
    if (put.pin || put.namespace) return { isOrphan, group, isLate: false };
    const followsOwn = parentId !== undefined && parentId === this.#latestPuts.get(workflow);
    const latest = followsOwn ? undefined : await this.#api.latest("header", workflow);
    // The server names a checkpoint of its own after the newest of ours, with a number after a dot.
    const newestId = latest?.checkpoint.chatfold_turn
      ? latest.thread_ts.replace(/\.\d+$/, "")
      : latest?.thread_ts;
    const latestId = followsOwn ? parentId : (newestId ?? "");
    const stored = latestId >= checkpoint.id ? await this.#api.header(workflow, checkpoint.id) : undefined;
    return { isOrphan, group: stored?.current_thread ?? group, isLate: latestId > checkpoint.id, stored };
  }

  #parentState(workflow: number, { namespace, parentId }: Put, baseline: Baseline | undefined): ParentState {
    let row: Promise<CheckpointRow | undefined> | undefined;
    return {
      channels: baseline?.channels,
      recall: (channel) => baseline && this.#baselines.recall(workflow, namespace, baseline, channel),
      readBack: async (channel) => {
        row ??= this.#api.checkpoint(workflow, parentId as string);
        return (await row)?.checkpoint.channel_values?.[channel];
      },
    };
  }
}

/** A number above 0 that is the same for each resend of a checkpoint. */
function groupOf(checkpointId: string): number {
  return createHash("sha256").update(checkpointId).digest().readUIntBE(0, 6) + 1;
}

/** A channel whose version is not new is inherited, and a first checkpoint has nothing to inherit from. */
function withoutInherited(checkpoint: Checkpoint, isNew: (channel: string) => boolean): Checkpoint {
  const own = Object.entries(checkpoint.channel_values).filter(
    ([channel]) => isNew(channel) || !Object.hasOwn(checkpoint.channel_versions, channel),
  );
  return { ...checkpoint, channel_values: Object.fromEntries(own) };
}
