import { isDeepStrictEqual } from "node:util";
import type { RunnableConfig } from "@langchain/core/runnables";
import {
  BaseCheckpointSaver,
  type ChannelVersions,
  type Checkpoint,
  type CheckpointListOptions,
  type CheckpointMetadata,
  type CheckpointTuple,
  type DeltaChannelHistory,
  getCheckpointId,
  type PendingWrite,
  type SerializerProtocol,
} from "@langchain/langgraph-checkpoint";
import { Api, type CheckpointRow, NO_CHANNEL } from "./api.ts";
import { Baselines } from "./baselines.ts";
import { ChatLog } from "./chat-log.ts";
import { decode, encode, encodeWrites } from "./codec.ts";
import { CHAT_CHANNEL, type Header, headerOf } from "./header.ts";
import { Http } from "./http.ts";
import { captureChanged, loadedChannels, stateChanges, toBlob } from "./state.ts";
import { type Thread, Threads } from "./threads.ts";
import { configOf, deltaHistories, type Source, toTuple } from "./tuples.ts";

export interface ChatfoldSaverOptions {
  /** The server's address, such as `http://127.0.0.1:8080`. */
  url: string;
  /** The server's service token. */
  token: string;
  /** Goes before each thread id to make its workflow's key. None by default. */
  prefix?: string;
  /** The channel that the chat is kept from: `messages` by default. */
  messagesChannel?: string;
  /** How often a request is repeated while the server is busy or unreachable: 6 times by default. */
  retries?: number;
  /** About how much memory may go to remembering what the server holds: 32 MiB by default. */
  baselineBytes?: number;
  /** LangGraph's own by default. Only values that it writes as JSON can be sent as deltas. */
  serde?: SerializerProtocol;
}

/** What `<chatfold-panel>` needs to show one thread. */
export interface ReaderAccess {
  workflow: number;
  /** Reads this chat and nothing else, so it may go to a browser. */
  token: string;
  expiresAt: Date;
}

/** Stores a graph's checkpoints in a chatfold server, and keeps a chat there from its messages. */
export class ChatfoldSaver extends BaseCheckpointSaver {
  readonly #api: Api;
  readonly #threads: Threads;
  readonly #baselines: Baselines;
  readonly #chat: ChatLog;

  constructor(options: ChatfoldSaverOptions) {
    super(options.serde);
    this.#api = new Api(new Http(options.url, options.token, options.retries ?? 6));
    this.#threads = new Threads(this.#api, options.prefix ?? "");
    this.#baselines = new Baselines(options.baselineBytes ?? 32 * 2 ** 20);
    this.#chat = new ChatLog(this.#api, options.messagesChannel ?? "messages");
  }

  /** A thread's workflow and a reader token for it. A thread that has not begun gets an empty chat. */
  async readerAccess(threadId: string, options: { ttlSeconds?: number } = {}): Promise<ReaderAccess> {
    const workflow = await this.#threads.ensure(threadId);
    const { token, expires_at } = await this.#api.readerToken(workflow, options.ttlSeconds);
    return { workflow, token, expiresAt: new Date(expires_at) };
  }

  async getTuple(config: RunnableConfig): Promise<CheckpointTuple | undefined> {
    const found = await this.#find(config, "checkpoint");
    if (!found) return undefined;
    const { source, row } = found;
    const tuple = await toTuple(source, row);

    // A run begins by reading its parent, so even a new saver continues with deltas.
    const { checkpoint } = tuple;
    const known = this.#baselines.get(source.workflow, row.thread_ts);
    this.#baselines.set(source.workflow, row.thread_ts, {
      channels: await loadedChannels(this.serde, checkpoint, headerOf(row)?.chatfold.blobs ?? [], known),
      shown: row.checkpoint_ns ? undefined : (known?.shown ?? this.#chat.shownAt(checkpoint)),
    });
    return tuple;
  }

  async *list(config: RunnableConfig, options: CheckpointListOptions = {}): AsyncGenerator<CheckpointTuple> {
    const { thread_id: threadId, checkpoint_ns: namespace } = config.configurable ?? {};
    const onlyId = getCheckpointId(config);
    const beforeId = options.before && getCheckpointId(options.before);
    let remaining = options.limit ?? Number.POSITIVE_INFINITY;
    if (remaining <= 0) return;

    for (const thread of await this.#threadsToList(threadId)) {
      // Values are read one checkpoint at a time, since a page of them can be a hundred whole chats.
      for await (const header of this.#api.headers(thread.workflow, namespace ?? undefined)) {
        const id = header.thread_ts;
        if (!headerOf(header) || (onlyId && id !== onlyId) || (beforeId && id >= beforeId)) continue;
        if (options.filter && !(await this.#matches(header, options.filter))) continue;
        const row = await this.#api.checkpoint(thread.workflow, id);
        if (!row) break;
        yield await toTuple(this.#sourceOf(thread), row);
        if (--remaining <= 0 || onlyId) return;
      }
    }
  }

  async put(
    config: RunnableConfig,
    checkpoint: Checkpoint,
    metadata: CheckpointMetadata,
    newVersions: ChannelVersions,
  ): Promise<RunnableConfig> {
    const threadId = config.configurable?.thread_id;
    const namespace = config.configurable?.checkpoint_ns ?? "";
    const parentId = getCheckpointId(config) || undefined;
    const key = this.#threads.keyOf(threadId);
    // A copy is saved under its original's parent, with no new versions whatever it holds.
    const isNew = (channel: string) => metadata.source === "fork" || Object.hasOwn(newVersions, channel);
    const saved = parentId ? checkpoint : withoutInherited(checkpoint, isNew);
    const [captured, metadataText] = await Promise.all([
      captureChanged(this.serde, saved, isNew),
      encode(this.serde, metadata),
    ]);

    await this.#threads.write(threadId, async (workflow) => {
      const parent = parentId ? this.#baselines.get(workflow, parentId) : undefined;
      const chatChanged = !namespace && (!parentId || isNew(this.#chat.channel));
      const [state, chat] = await Promise.all([
        stateChanges(this.serde, saved, captured, parent),
        chatChanged
          ? this.#chat.additions(this.serde, saved, { workflow, id: parentId, shown: parent?.shown })
          : { entries: [], shown: parent?.shown },
      ]);
      const blobs = [...state.channels.keys()];
      const { channel_values: _, ...fields } = checkpoint;
      const header: Header = { ...fields, chatfold: { key, blobs, inline: state.inline } };
      if (chat.entries.length > 0) {
        const version = checkpoint.channel_versions[this.#chat.channel];
        state.blobs.push(await toBlob(CHAT_CHANNEL, version, "conversation", JSON.stringify(chat.entries)));
      }
      await this.#api.putCheckpoint(workflow, {
        thread_ts: checkpoint.id,
        parent_ts: parentId,
        checkpoint_ns: namespace,
        checkpoint: header,
        metadata: JSON.parse(metadataText.toString()),
        // The chat is not among the keys, which keeps it out of every read of the state.
        channel_keys: blobs.length > 0 ? blobs : [NO_CHANNEL],
        channel_blobs: state.blobs,
      });
      if (parentId) this.#baselines.delete(workflow, parentId);
      this.#baselines.set(workflow, checkpoint.id, { channels: state.channels, shown: chat.shown });
    });
    return configOf(threadId, namespace, checkpoint.id);
  }

  async putWrites(
    config: RunnableConfig,
    writes: PendingWrite[],
    taskId: string,
    taskPath = "",
  ): Promise<void> {
    const checkpointId = getCheckpointId(config);
    if (!checkpointId) throw new TypeError("chatfold: pending writes need a checkpoint_id in configurable");
    if (writes.length === 0) return;
    const rows = await encodeWrites(this.serde, writes, taskId, taskPath);
    await this.#threads.write(config.configurable?.thread_id, (workflow) =>
      this.#api.putWrites(workflow, checkpointId, rows),
    );
  }

  async deleteThread(threadId: string): Promise<void> {
    const workflow = await this.#threads.find(threadId);
    if (workflow !== undefined) await this.#api.deleteWorkflow(workflow);
  }

  /** The inherited method gives the same answer, at one request for each ancestor. */
  override async getDeltaChannelHistory(options: {
    config: RunnableConfig;
    channels: string[];
  }): Promise<Record<string, DeltaChannelHistory>> {
    const { config, channels } = options;
    const found = channels.length > 0 ? await this.#find(config, "header") : undefined;
    if (!found) return Object.fromEntries(channels.map((channel) => [channel, { writes: [] }]));
    return Object.fromEntries(await deltaHistories(found.source, found.row, channels));
  }

  /** The checkpoint that a config names, or else its namespace's latest. */
  async #find(
    config: RunnableConfig,
    part: "checkpoint" | "header",
  ): Promise<{ source: Source; row: CheckpointRow } | undefined> {
    const threadId = config.configurable?.thread_id;
    if (threadId === undefined) return undefined;
    const namespace = config.configurable?.checkpoint_ns ?? "";
    const id = getCheckpointId(config);
    const found = await this.#threads.read(threadId, (workflow) =>
      id ? this.#api[part](workflow, id) : this.#api.latestCheckpoint(workflow, namespace),
    );
    if (!found || (found.row.checkpoint_ns ?? "") !== namespace) return undefined;
    return { source: this.#sourceOf({ threadId, workflow: found.workflow }), row: found.row };
  }

  async #threadsToList(threadId: string | undefined): Promise<Thread[]> {
    if (threadId === undefined) return this.#threads.all();
    const workflow = await this.#threads.find(threadId);
    return workflow === undefined ? [] : [{ threadId, workflow }];
  }

  async #matches(row: CheckpointRow, filter: Record<string, unknown>): Promise<boolean> {
    const metadata = await decode<Record<string, unknown>>(this.serde, row.metadata);
    return Object.entries(filter).every(([key, value]) => isDeepStrictEqual(metadata[key], value));
  }

  #sourceOf(thread: Thread): Source {
    return { ...thread, api: this.#api, serde: this.serde };
  }
}

/** A channel whose version is not new is inherited, and a first checkpoint has nothing to inherit from. */
function withoutInherited(checkpoint: Checkpoint, isNew: (channel: string) => boolean): Checkpoint {
  const own = Object.entries(checkpoint.channel_values).filter(
    ([channel]) => isNew(channel) || !Object.hasOwn(checkpoint.channel_versions, channel),
  );
  return { ...checkpoint, channel_values: Object.fromEntries(own) };
}
