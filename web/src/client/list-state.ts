// A list of chats as a value, and how the server's messages change it.
import { equalJSON } from "./json.ts";
import type { ChatError, ChatState, Run } from "./types.ts";

/** What a chat can be called by. */
export interface ChatTitle {
  readonly id: number;
  readonly key: string | null;
  /** The title that was given, or else the start of the first user message. */
  readonly title: string | null;
  /** The start of the workflow's goal, if it has one and no title. */
  readonly goal?: string;
  /** Rises with each redaction, and is left out before the first. */
  readonly epoch?: number;
}

/** Where a search found its words. Both names are null if only the title has them. */
export interface SearchMatch {
  readonly message_id: unknown;
  readonly thread_ts: string | null;
  /** One line of plain text around them. */
  readonly snippet: string;
}

/** One row of a list of chats. */
export interface ListedChat extends ChatTitle {
  /** The start of the last message, as plain text. */
  readonly preview: string | null;
  /** The state of the latest run: "running" while it works, and "waiting" until it is answered. */
  readonly run: Run["state"] | null;
  /** The status channel, if that is a short text that the token may read. */
  readonly status: string | null;
  readonly pinned: boolean;
  readonly archived: boolean;
  /** Present if the chat has a share. */
  readonly shared?: true;
  readonly created_at: string;
  readonly updated_at: string;
  /** During a search of an owner's chats. The panel's `match` takes it. */
  readonly match?: SearchMatch;
}

/** Immutable, and replaced on each change. A row that did not change keeps its identity. */
export interface ListState {
  /** By newest activity, and an owner's pinned chats before the others. */
  readonly chats: readonly ListedChat[];
  /** Of the chats that `followTitles` named, those that exist and that the token opens. A search hides none. */
  readonly titles: readonly ChatTitle[];
  /** What is searched for. While `loading`, `chats` may still be those of the search before. */
  readonly search: string;
  /** Whether the archived chats are listed, in place of the others. */
  readonly showsArchived: boolean;
  readonly hasMore: boolean;
  /** Whether the first page, a further one or a search is under way. */
  readonly loading: boolean;
  readonly source: "none" | "stored" | "live";
  readonly connection: ChatState["connection"];
  /** Why the server refused the list. It has then stopped, and is empty. */
  readonly error: ChatError | null;
}

export const EMPTY_LIST: ListState = {
  chats: [],
  titles: [],
  search: "",
  showsArchived: false,
  hasMore: false,
  loading: true,
  source: "none",
  connection: "connecting",
  error: null,
};

/** The part of a list that a client wants to hold: the newest `count` chats that match `search`. */
export interface Wanted {
  readonly search: string;
  readonly count: number;
  readonly only_archived?: true;
}

/** A whole answer of the server, with what was wanted when it was made. */
export interface ListUpdate extends Wanted {
  /** Whether `rows` replace all that is held. */
  readonly reset: boolean;
  readonly rows: readonly ListedChat[];
  readonly removed: readonly number[];
  readonly has_more: boolean;
}

/** What has changed of the titles that were asked for. */
export interface TitlesUpdate {
  readonly rows: readonly ChatTitle[];
  /** Those that do not exist, or that the token does not open. */
  readonly gone: readonly number[];
}

/** Returns `held` itself if the update changes nothing. */
export function applyUpdate(
  held: readonly ListedChat[],
  update: ListUpdate,
  { pinnedFirst = true } = {},
): readonly ListedChat[] {
  const before = new Map(held.map((chat) => [chat.id, chat]));
  const after = new Map(update.reset ? [] : before);
  for (const row of update.rows) {
    const known = before.get(row.id);
    after.set(row.id, known && equalJSON(known, row) ? known : row);
  }
  for (const id of update.removed) after.delete(id);
  const chats = [...after.values()].sort(pinnedFirst ? byPinThenActivity : byNewestActivity);
  return chats.length === held.length && chats.every((chat, index) => chat === held[index]) ? held : chats;
}

function byPinThenActivity(a: ListedChat, b: ListedChat): number {
  return Number(b.pinned) - Number(a.pinned) || byNewestActivity(a, b);
}

function byNewestActivity(a: ListedChat, b: ListedChat): number {
  if (a.updated_at === b.updated_at) return b.id - a.id;
  return a.updated_at < b.updated_at ? 1 : -1;
}
