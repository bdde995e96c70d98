// What another saver holds, without its values.
import type { RunnableConfig } from "@langchain/core/runnables";
import type { BaseCheckpointSaver, CheckpointTuple } from "@langchain/langgraph-checkpoint";

const PAGE_SIZE = 100;

export interface Listed {
  id: string;
  parentId: string | undefined;
  namespace: string;
  time: string;
  writeCount: number;
}

/** Each thread's checkpoints: the oldest first, but never one before its parent. */
export async function catalogOf(
  source: BaseCheckpointSaver,
  threadIds: string[] | undefined,
): Promise<Map<string, Listed[]>> {
  const threads = new Map<string, Map<string, Listed>>();
  const searches = threadIds?.map((id) => ({ thread_id: id })) ?? [{}];
  for (const configurable of searches) {
    for await (const { config, checkpoint, parentConfig, pendingWrites } of listAll(source, {
      configurable,
    })) {
      const threadId = String(config.configurable?.thread_id);
      const listed = threads.get(threadId) ?? new Map<string, Listed>();
      threads.set(threadId, listed);
      const namespace = config.configurable?.checkpoint_ns ?? "";
      listed.set(`${checkpoint.id} ${namespace}`, {
        id: checkpoint.id,
        parentId: parentConfig?.configurable?.checkpoint_id,
        namespace,
        time: checkpoint.ts,
        writeCount: pendingWrites?.length ?? 0,
      });
    }
  }
  return new Map([...threads].map(([threadId, listed]) => [threadId, parentsFirst(listed)]));
}

function parentsFirst(listed: Map<string, Listed>): Listed[] {
  const ordered = new Set<Listed>();
  for (const key of [...listed.keys()].sort()) {
    const waiting = new Set<Listed>();
    let next = listed.get(key);
    while (next && !ordered.has(next) && !waiting.has(next)) {
      waiting.add(next);
      next = listed.get(`${next.parentId} ${next.namespace}`);
    }
    for (const checkpoint of [...waiting].reverse()) ordered.add(checkpoint);
  }
  return [...ordered];
}

/**
 * May yield a checkpoint twice. LangGraph's SQL savers load all that they list at once, so they are asked
 * for pages. Others are not: paging by `before` skips checkpoints unless all threads are sorted as one.
 */
async function* listAll(
  source: BaseCheckpointSaver,
  config: RunnableConfig,
): AsyncGenerator<CheckpointTuple> {
  if (!isSqlSaver(source)) return yield* source.list(config);
  let before: RunnableConfig | undefined;
  for (let limit = PAGE_SIZE; ; ) {
    const ids: string[] = [];
    for await (const tuple of source.list(config, { before, limit })) {
      ids.push(tuple.checkpoint.id);
      yield tuple;
    }
    if (ids.length < limit) return;
    // Copies of a thread share ids, so the next page starts with the last id again.
    const boundary = ids.findLast((id) => id !== ids.at(-1));
    if (boundary) before = { configurable: { checkpoint_id: boundary } };
    else limit *= 2;
  }
}

function isSqlSaver(saver: object | null): boolean {
  if (saver === null) return false;
  return /^(Postgres|Sqlite)Saver$/.test(saver.constructor.name) || isSqlSaver(Object.getPrototypeOf(saver));
}
