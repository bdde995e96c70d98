import { serverURL } from "./api.ts";
import { type Database, erase, openDatabase, transact } from "./database.ts";
import { eraseFromLists } from "./stored-list.ts";

/**
 * Erases stored copies, as for signing out: all of them, those of the server at `url`, or one workflow's.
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
    if (workflow !== undefined) await eraseFromLists(transaction, serverURL(url), String(workflow));
  }).finally(() => database.close());
}
