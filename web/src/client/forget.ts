import { serverURL } from "./api.ts";
import { type Database, erase, openDatabase, transact } from "./database.ts";
import { eraseFromLists } from "./stored-list.ts";
import { eraseUnsent } from "./unsent.ts";

/**
 * Erases stored copies and this tab's unsent text, as for signing out: all, those of the server at `url`, or one workflow's.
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
    if (server && workflow !== undefined) await eraseFromLists(transaction, server, workflow);
  }).finally(() => database.close());
}
