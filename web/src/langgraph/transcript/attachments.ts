// Images, sounds and files, in each provider's spelling.
import { createHash } from "node:crypto";
import querystring from "node:querystring";
import type { Attachment, AttachmentPart } from "./entry.ts";
import { type Fields, fieldsOf, firstText, listOf, webUrl } from "./fields.ts";

/** What a block of each type holds, as the word that marks it in plain text. */
const KINDS = new Map([
  ["image", "image"],
  ["image_url", "image"],
  ["input_image", "image"],
  ["audio", "audio"],
  ["input_audio", "audio"],
  ["video", "video"],
  ["video_url", "video"],
  ["file", "file"],
  ["input_file", "file"],
  ["document", "file"],
  ["text-plain", "file"],
  ["media", "file"],
  ["inlineData", "file"],
  ["fileData", "file"],
  ["container_upload", "file"],
  ["resource", "file"],
  ["resource_link", "file"],
]);

export interface Attached {
  kind: string;
  part: AttachmentPart;
  /** Absent if the block only points at its bytes. */
  content?: Attachment;
}

export function attachedIn(block: Fields): Attached | undefined {
  const kind = KINDS.get(String(block.type));
  if (!kind) return undefined;
  const fields = flatten(block);
  const address = firstText(
    fields.url,
    fields.image_url,
    fields.file_url,
    fields.uri,
    fields.fileUri,
    fields.file_uri,
  );
  const data = fields.data ?? fields.base64 ?? fields.file_data ?? fields.blob ?? fields.bytes;
  const dataUrl = parseDataUrl(firstText(address, data));
  const text =
    fields.sourceType === "text" || fields.source_type === "text"
      ? firstText(data, fields.text)
      : firstText(fields.text);
  const bytes = dataUrl?.bytes ?? (text === undefined ? bytesOf(data) : Buffer.from(text));
  const format = firstText(fields.format);
  const mimeType = firstText(
    dataUrl?.mimeType,
    fields.mimeType,
    fields.mime_type,
    fields.media_type,
    format && `${kind === "file" ? "application" : kind}/${format}`,
    text && "text/plain",
    kind === "image" && "image/*",
  );
  const url = webUrl(address);
  const otherAddress = dataUrl || url ? undefined : address;
  const name = firstText(fields.filename, fields.name, fields.title, otherAddress);
  if (!bytes) return { kind, part: { type: "attachment", url, mime_type: mimeType, name } };

  const mime_type = mimeType ?? "application/octet-stream";
  const attachment = createHash("sha256").update(bytes).digest("hex");
  return {
    kind,
    part: { type: "attachment", attachment, mime_type, name, size: bytes.length },
    content: { mime_type, data: bytes.toString("base64") },
  };
}

/** `handle` gives the model a text file as text under a heading, which it notes. This is the file again. */
export function attachedTextIn(
  { text }: Fields,
  message: { response_metadata?: unknown },
): Fields | undefined {
  if (typeof text !== "string") return undefined;
  const files = listOf(fieldsOf(message.response_metadata).chatfold_files).map(fieldsOf);
  const file = files.find(({ heading }) => typeof heading === "string" && text.startsWith(heading));
  return file && { ...file, type: "text-plain", text: text.slice(String(file.heading).length) };
}

/** Providers nest the same few fields under the block's type, its `source` or its metadata. */
function flatten(block: Fields): Fields {
  const inner = fieldsOf(block[String(block.type)]);
  const source = fieldsOf(block.source ?? inner.source);
  return {
    ...fieldsOf(block.metadata),
    ...fieldsOf(block.extras),
    ...block,
    ...inner,
    ...source,
    sourceType: source.type,
  };
}

function bytesOf(data: unknown): Buffer | undefined {
  if (data instanceof Uint8Array) return Buffer.from(data);
  return typeof data === "string" && data !== "" ? Buffer.from(data, "base64") : undefined;
}

function parseDataUrl(url = ""): { mimeType: string; bytes: Buffer } | undefined {
  const comma = url.startsWith("data:") ? url.indexOf(",") : -1;
  if (comma < 0) return undefined;
  const [mimeType = "", ...parameters] = url.slice("data:".length, comma).split(";");
  const body = url.slice(comma + 1);
  return {
    mimeType,
    bytes: parameters.includes("base64")
      ? Buffer.from(body, "base64")
      : Buffer.from(querystring.unescape(body)),
  };
}
