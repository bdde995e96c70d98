import { serverURL } from "./api.ts";
import {
  type Database,
  emptyRecord,
  erase,
  holdsChat,
  openDatabase,
  transact,
  transactOnce,
} from "./database.ts";
import { eraseFromLists } from "./stored-list.ts";
import { eraseUnsent, eraseUnsentInAllTabs } from "./unsent.ts";

/**
 * Erases stored copies and unsent text, as for signing out: all, those of the server at `url`, or one workflow's.
 * Chats and lists that are open, in any tab, go on from memory and store nothing more.
 */
export async function forget({
  url,
  workflow,
}: {
  url?: string;
  workflow?: number | string;
} = {}): Promise<void> {
  const server = url === undefined && workflow === undefined ? [] : [serverURL(url)];
  const prefix = workflow === undefined ? server : [...server, String(workflow)];
  eraseUnsent(prefix);
  if (workflow === undefined) eraseUnsentInAllTabs(server);
  await eraseCopies(prefix);
}

/** `prefix` is a server and a workflow, or the start of that. */
export async function eraseCopies(prefix: readonly string[]): Promise<void> {
  const [server, workflow] = prefix;
  let database: Database;
  try {
    database = await openDatabase();
  } catch (error) {
    // Where IndexedDB is missing or forbidden, nothing was stored.
    if (error instanceof DOMException && error.name !== "SecurityError") throw error;
    return;
  }
  await transact(database, "readwrite", async (transaction) => {
    await erase(transaction, prefix);
    if (server && workflow) await eraseFromLists(transaction, server, ({ id }) => String(id) === workflow);
  }).finally(() => database.close());
}

/** Erases what was stored of a chat before `epoch`. Resolves to whether its copy was among that. */
export function eraseRedacted(server: string, workflow: string, epoch: number): Promise<boolean> {
  const isOutdated = (stored: { epoch?: number }) => (stored.epoch ?? 0) < epoch;
  return transactOnce("readwrite", async (transaction) => {
    await eraseFromLists(transaction, server, (row) => String(row.id) === workflow && isOutdated(row));
    const chats = transaction.objectStore("chats");
    const record = await chats.get([server, workflow]);
    if (!record || !holdsChat(record) || !isOutdated(record)) return false;
    await erase(transaction, record.key);
    // A tab that has the chat open would take a missing record for a sign-out, and store it no more.
    await chats.put(emptyRecord(record.key));
    return true;
  });
}
