// With `chat: false` no message leaves the process but through the serializer. So the server gets an action without
// its words and files, and this does what the server would have done with those.
import { isUtf8 } from "node:buffer";
import { ChatfoldError } from "../../agent/error.ts";
import { type Fields, fieldsOf, listOf } from "../../agent/fields.ts";

const SIGNATURES: [RegExp, string][] = [
  [/^\x89PNG/, "image/png"],
  [/^\xff\xd8\xff/, "image/jpeg"],
  [/^GIF8[79]a/, "image/gif"],
  [/^RIFF....WEBP/s, "image/webp"],
  [/^%PDF-/, "application/pdf"],
];

/** The action to send, and the fields of the user's message. */
export function withhold(
  body: unknown,
  options: { anyFile: boolean },
): { action?: Fields; content?: Fields } {
  const { type, id, workflow, from, thread_ts, message_id, text, attachments } = fieldsOf(body);
  if (type !== "send" && type !== "edit") return {};
  const files = listOf(attachments)
    .map(fieldsOf)
    .map((file) => ({ ...file, bytes: Buffer.from(String(file.data), "base64") }));
  const words = typeof text === "string" && text.trim() !== "" ? text : "";
  if (words === "" && files.length === 0) throw new ChatfoldError("A message needs text.", 400);
  if (
    words.length > 1_000_000 ||
    files.length > 10 ||
    files.reduce((sum, { bytes }) => sum + bytes.length, 0) > 5 * 2 ** 20
  )
    throw new ChatfoldError(
      "A message may have at most a million characters, and 10 attachments of 5 MiB in all.",
      413,
    );
  const blocks = [
    ...(words ? [{ type: "text", text: words }] : []),
    ...files.map((file) => blockOf(file, options)),
  ];
  const content =
    files.length === 0
      ? { content: words }
      : { content: blocks, response_metadata: { output_version: "v1" } };
  return { action: { type, id, workflow, from, thread_ts, message_id, text: "withheld" }, content };
}

function blockOf(
  { name, mime_type: claimed, bytes }: Fields & { bytes: Buffer },
  options: { anyFile: boolean },
): Fields {
  const [, found] = SIGNATURES.find(([start]) => start.test(bytes.toString("latin1", 0, 12))) ?? [];
  if (!found && isUtf8(bytes) && !bytes.includes(0))
    return { type: "text", text: `File ${JSON.stringify(String(name))}:\n${bytes}` };
  if (!found && !options.anyFile)
    throw new ChatfoldError("Only images, PDFs and text files in UTF-8 can be attached.", 415);
  const file = {
    mimeType: found ?? String(claimed),
    data: bytes.toString("base64"),
    metadata: { filename: String(name) },
  };
  return { type: found?.startsWith("image") ? "image" : "file", ...file };
}
