import { randomUUID } from "node:crypto";
import { LRUCache } from "lru-cache";
import type { CheckpointRow } from "./api.ts";
import type { Baselines } from "./baselines.ts";
import { chatBlobs, sendAgain } from "./chat-blobs.ts";
import type { ChatLog } from "./chat-log.ts";
import { CHAT_CHANNEL, headerOf, storedValues } from "./header.ts";
import { toBlob } from "./state.ts";
import { NOTHING_SHOWN, type Shown } from "./transcript/shown.ts";
import { type Source, toTuple } from "./tuples.ts";

interface Step {
  id: string;
  /** What its parent shows. */
  shown: Shown | undefined;
  /** Whether an ancestor has cleared the chat. */
  cleared: boolean;
}

/**
 * Puts the chat in order after checkpoints were stored before their parents, as when a thread is copied in
 * the order of `list`. The server shows entries in the order of their arrival, and what a checkpoint adds
 * depends on its parent. So when the last missing parent has come, the whole chat is sent again.
 */
export class Copies {
  readonly #baselines: Baselines;
  readonly #chat: ChatLog;
  /** By workflow, the checkpoint that completed a copy. A DeltaChannel's messages follow it, as pending writes. */
  readonly #completedBy = new LRUCache<number, string>({ max: 1000 });

  constructor(baselines: Baselines, chat: ChatLog) {
    this.#baselines = baselines;
    this.#chat = chat;
  }

  async afterLateCheckpoint(source: Source, checkpointId: string): Promise<void> {
    const headers = await topLevelHeaders(source);
    const ids = new Set(headers.map((row) => row.thread_ts));
    if (!headers.some((row) => headerOf(row)?.chatfold.orphan)) return;
    if (headers.some((row) => row.parent_ts && !ids.has(row.parent_ts))) return;
    await this.#rewriteChat(source, headers);
    const { channel } = this.#chat;
    const lacksValue = (row: CheckpointRow) =>
      Object.hasOwn(headerOf(row)?.channel_versions ?? {}, channel) && !storedValues(row).has(channel);
    if (headers.some(lacksValue)) this.#completedBy.set(source.workflow, checkpointId);
  }

  async afterLateMessages(source: Source, checkpointId: string): Promise<void> {
    if (this.#completedBy.get(source.workflow) !== checkpointId) return;
    await this.#rewriteChat(source, await topLevelHeaders(source));
  }

  /** Parents go first. A branch's first entries follow a delta that is no list, which clears the chat. */
  async #rewriteChat(source: Source, headers: CheckpointRow[]): Promise<void> {
    const { api, serde, workflow } = source;
    const children = new Map<string, string[]>();
    for (const { thread_ts: id, parent_ts: parentId } of headers.toReversed()) {
      children.set(parentId ?? "", [...(children.get(parentId ?? "") ?? []), id]);
    }
    // A new version, as the server keeps the first blob of each.
    const version = randomUUID();
    const queue = (children.get("") ?? []).map((id): Step => ({ id, shown: NOTHING_SHOWN, cleared: false }));
    for (let step = queue.shift(); step; step = queue.shift()) {
      const row = await api.checkpoint(workflow, step.id);
      if (!row) return;
      const { checkpoint, metadata } = await toTuple(source, row);
      const parent = { parentId: row.parent_ts ?? undefined, shown: step.shown };
      const { shown, ...page } = await this.#chat.additions({
        serde,
        workflow,
        checkpoint,
        metadata,
        ...parent,
        changed: true,
      });
      const blobs = await chatBlobs(page, version);
      const clears = blobs.length > 0 && !step.cleared;
      if (clears) blobs.unshift(await toBlob(CHAT_CHANNEL, `${version} clear`, "conversation", "null"));
      await sendAgain(api, workflow, row, blobs);
      this.#baselines.delete(workflow, step.id);
      for (const id of children.get(step.id) ?? [])
        queue.push({ id, shown, cleared: step.cleared || clears });
    }
  }
}

async function topLevelHeaders({ api, workflow }: Source): Promise<CheckpointRow[]> {
  const headers: CheckpointRow[] = [];
  for await (const row of api.headers(workflow, "")) headers.push(row);
  return headers;
}
