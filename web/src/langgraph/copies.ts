import { randomUUID } from "node:crypto";
import { LRUCache } from "lru-cache";
import type { Turns } from "../agent/turns.ts";
import type { CheckpointRow } from "./api.ts";
import type { Baselines } from "./baselines.ts";
import type { Chat, Known } from "./chat.ts";
import { type Header, headerOf, parentOf, resendOf, storedValues } from "./header.ts";
import { parentAt, type Source, toTuple } from "./tuples.ts";

/**
 * Puts the chat in order after checkpoints were stored before their parents, as when a thread is copied in
 * the order of `list`. The server shows entries in the order of their arrival, and what a checkpoint adds
 * depends on its parent. So when the last missing parent has come, the whole chat is sent again.
 */
export class Copies {
  readonly #baselines: Baselines;
  readonly #chat: Chat;
  readonly #turns: Turns;
  /** By workflow, the checkpoint that completed a copy. A DeltaChannel's messages follow it, as pending writes. */
  readonly #completedBy = new LRUCache<number, string>({ max: 1000 });

  constructor(baselines: Baselines, chat: Chat, turns: Turns) {
    this.#turns = turns;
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

  /** Parents go first. */
  async #rewriteChat(source: Source, headers: CheckpointRow[]): Promise<void> {
    const { api, workflow } = source;
    const children = new Map<string | undefined, string[]>();
    for (const row of headers.toReversed().filter(headerOf))
      children.set(parentOf(row), [...(children.get(parentOf(row)) ?? []), row.thread_ts]);
    const again = randomUUID();
    const queue = (children.get(undefined) ?? []).map((id): [string, Known?] => [id]);
    for (const [id, before] of queue) {
      const row = await api.checkpoint(workflow, id);
      if (!row) return;
      const { checkpoint, metadata } = await toTuple(source, row);
      const [parentId, outgoing] = [parentOf(row), this.#chat.outgoing()];
      const parent = parentId === undefined ? undefined : parentAt(source, parentId, this.#chat, before);
      const { turn, known } = await this.#chat.step(checkpoint, metadata, parent, outgoing);
      const { orphan: _, ...chatfold } = (headerOf(row) as Header).chatfold;
      const write = { ...resendOf(row), checkpoint: { ...resendOf(row).checkpoint, chatfold } };
      await this.#turns.write(
        workflow,
        write,
        this.#chat.isKept ? { ...turn, again } : undefined,
        this.#chat.answerer(outgoing),
      );
      this.#baselines.delete(workflow, id);
      queue.push(...(children.get(id) ?? []).map((child): [string, Known] => [child, known]));
    }
  }
}

async function topLevelHeaders({ api, workflow }: Source): Promise<CheckpointRow[]> {
  const headers: CheckpointRow[] = [];
  for await (const row of api.headers(workflow, "")) headers.push(row);
  return headers;
}
