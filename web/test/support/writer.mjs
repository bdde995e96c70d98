import { randomUUID } from "node:crypto";
import { deflateSync } from "node:zlib";

/** Base64 of zlib of JSON text, as a blob's `data`. */
export function pack(text) {
  return deflateSync(text).toString("base64");
}

/** A chat entry with an id of its own. */
export function message(type, content, fields = {}) {
  return { message_type: type, content, message_id: randomUUID(), ...fields };
}

/** Creates a workflow, and returns a Writer for it. */
export async function startChat(server, fields) {
  return new Writer(server, await server.createWorkflow(fields));
}

/** Writes checkpoints as an agent does. Each is the newest, and by default the child of the one before. */
export class Writer {
  /** The `thread_ts` of the last checkpoint written. */
  head = null;
  #count = 0;

  constructor(server, id) {
    this.server = server;
    this.id = id;
  }

  /** Appends entries, given as a list or as exact JSON text. Takes the options of `write`. */
  append(entries, options) {
    return this.write({ ...options, chat: { action: "conversation", entries } });
  }

  /** Writes the whole list, as a compaction does. */
  snapshot(entries, options) {
    return this.write({ ...options, chat: { action: "compaction", entries } });
  }

  /** Writes one checkpoint, and returns its `thread_ts`. `parent` forks; `channels` sets values, such as `status`. */
  async write({ parent = this.head, channels = {}, chat, blobs: given = [] } = {}) {
    const version = String(++this.#count);
    const threadTs = `w${version.padStart(8, "0")}`;
    const blob = (channel, action, text) => ({
      channel,
      version,
      write_type: "json",
      step_action: action,
      data: pack(text),
    });
    const blobs = Object.entries(channels).map(([name, value]) =>
      blob(name, "compaction", JSON.stringify(value)),
    );
    if (chat) {
      const text = typeof chat.entries === "string" ? chat.entries : JSON.stringify(chat.entries);
      blobs.push(blob("ui_chat_log", chat.action, text));
    }
    await this.server.request("POST", `/${this.id}/checkpoints`, {
      thread_ts: threadTs,
      parent_ts: parent,
      checkpoint: { id: threadTs },
      metadata: {},
      channel_blobs: [...blobs, ...given],
    });
    this.head = threadTs;
    return threadTs;
  }
}
