import type { AppendMessage, AttachmentAdapter, CompleteAttachment } from "@assistant-ui/react";
import type { Attachment, Message } from "../client/index.ts";
import { randomId } from "../client/random.ts";
import { partsOf } from "../panel/entry.ts";
import { toAttachment } from "../panel/uploads.ts";
import { stringOf } from "../panel/values.ts";

const kindOf = (mimeType: string) => (mimeType.startsWith("image/") ? "image" : "file");

/** Holds files until their message is sent, since they travel in its action. */
export function attachmentAdapter(accept: string): AttachmentAdapter {
  return {
    accept,
    add: async ({ file }) => ({
      id: randomId(),
      type: kindOf(file.type),
      name: file.name,
      contentType: file.type,
      file,
      status: { type: "requires-action", reason: "composer-send" },
    }),
    send: async (pending) => ({ ...pending, status: { type: "complete" }, content: [] }),
    remove: async () => {},
  };
}

export function uploadsOf({ attachments = [] }: AppendMessage): Promise<Attachment[]> {
  return Promise.all(attachments.flatMap(({ file }) => (file ? toAttachment(file) : [])));
}

/** Without their bytes, which `chat.attachment(id)` fetches, and without a URL, which assistant-ui would fetch. */
export function attachmentsOf(message: Message): CompleteAttachment[] {
  return partsOf(message)
    .filter(({ type }) => type === "attachment")
    .map(({ key, attachment, name, url, mime_type }) => ({
      id: stringOf(attachment) || key,
      type: kindOf(stringOf(mime_type)),
      name: stringOf(name) || stringOf(url) || kindOf(stringOf(mime_type)),
      contentType: stringOf(mime_type),
      status: { type: "complete" },
      content: [],
    }));
}
