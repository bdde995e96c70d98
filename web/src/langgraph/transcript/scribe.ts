// Writes the entries for a checkpoint's news, as the application wants them.
import { isDeepStrictEqual } from "node:util";
import type { BaseMessage } from "@langchain/core/messages";
import type { News } from "./advance.ts";
import type { Attachment, Entry } from "./entry.ts";
import { entryOf } from "./message.ts";

export type MapEntry = (entry: Entry, message: BaseMessage) => Entry | null | undefined;

const WITHHELD = "A message is not shown, because it was never checked.";
const UNSHOWABLE = "A message could not be shown.";
const REMOVED = "[removed]";

export interface Page {
  entries: Entry[];
  /** The bytes that the entries name, by id. */
  attachments: Map<string, Attachment>;
}

export interface Writing {
  timestamp: string;
  reasoning: boolean;
  mapEntry: MapEntry | undefined;
  /** The chat so far. It is needed only if a message has changed. */
  standing: Entry[];
  draftOf: (message: BaseMessage) => string | undefined;
  warn: (problem: string) => void;
}

export function writeEntries(news: News[], writing: Writing): Page {
  const page: Page = { entries: [], attachments: new Map() };
  const standing = new Map(writing.standing.map((entry) => [entry.message_id, entry]));
  for (const one of news) {
    try {
      const written =
        one.kind === "withheld"
          ? { entry: notice(one.id, WITHHELD, writing.timestamp) }
          : write(one, standing.get(one.id), writing);
      if (!written) continue;
      page.entries.push(written.entry);
      for (const [id, attachment] of written.attachments ?? []) page.attachments.set(id, attachment);
    } catch (error) {
      // The state is stored all the same, so this is no reason to fail a run.
      writing.warn(`making an entry threw ${(error as Error)?.name}; is mapEntry right?`);
      if (one.kind === "added") page.entries.push(notice(one.id, UNSHOWABLE, writing.timestamp));
    }
  }
  return page;
}

export function notice(id: string, content: string, timestamp: string): Entry {
  return { message_id: id, message_type: "notice", content, timestamp, status: "success" };
}

function write(
  news: News,
  standing: Entry | undefined,
  writing: Writing,
): { entry: Entry; attachments?: [string, Attachment][] } | undefined {
  const old = news.kind === "changed" ? standing : undefined;
  const oldCall =
    old?.tool_info?.name === undefined ? undefined : { name: old.tool_info.name, args: old.tool_info.args };
  const options = { reasoning: writing.reasoning, timestamp: old?.timestamp ?? writing.timestamp };
  const made = entryOf({ ...news, call: news.call ?? oldCall }, options);
  let entry = writing.mapEntry ? mapped(made.entry, news.message, writing.mapEntry) : made.entry;

  if (news.kind === "changed") {
    // What was left out stays out, and an edit cannot give a message to another speaker.
    if (!old || old.message_type === "notice") return undefined;
    entry ??= { ...notice(news.id, REMOVED, old.timestamp), message_type: old.message_type };
    if (looksTheSame(entry, old)) return undefined;
    entry.chatfold = { ...entry.chatfold, edit: true };
  }
  if (!entry) return undefined;
  const draft = writing.draftOf(news.message);
  if (draft) entry.chatfold = { ...entry.chatfold, draft };
  const named = new Set(entry.chatfold?.parts?.map((part) => part.type === "attachment" && part.attachment));
  return { entry, attachments: [...made.attachments].filter(([id]) => named.has(id)) };
}

/** The panel draws parts in place of the text, so parts that were left behind would undo a change to the text. */
function mapped(original: Entry, message: BaseMessage, mapEntry: MapEntry): Entry | undefined {
  const given = copyOf(original);
  const result = mapEntry(given, message);
  if (result === null) return undefined;
  const entry = copyOf(result ?? given);
  if (typeof entry.content !== "string") throw new TypeError("an entry needs content");
  const textChanged =
    entry.content !== original.content ||
    entry.tool_info?.tool_response !== original.tool_info?.tool_response;
  if (textChanged && isDeepStrictEqual(entry.chatfold, copyOf(original).chatfold)) delete entry.chatfold;
  return { ...entry, message_id: original.message_id };
}

function looksTheSame(a: Entry, b: Entry): boolean {
  const look = ({ content, status, tool_info, chatfold }: Entry) =>
    copyOf({ content, status, tool_info, parts: chatfold?.parts });
  return isDeepStrictEqual(look(a), look(b));
}

function copyOf<Value>(value: Value): Value {
  return JSON.parse(JSON.stringify(value));
}
