// Reads what a browser posted. Only the fields named here get any further.
import { isUtf8 } from "node:buffer";
import { type ContentBlock, HumanMessage } from "@langchain/core/messages";
import { ChatfoldError } from "../error.ts";
import { type Fields, fieldsOf, isFields } from "../transcript/fields.ts";

export interface Upload {
  name: string;
  mime_type: string;
  /** In base64. */
  data: string;
}

/** A message in the chat, with the checkpoint that added it. */
export interface Target {
  thread_ts: string;
  message_id: string;
}

export type TurnAction = { id: string } & (
  | { type: "send"; text: string; attachments: Upload[]; from?: string }
  | ({ type: "edit"; text: string } & Target)
  | ({ type: "retry" } & Target)
  | { type: "resume"; run: string }
  | { type: "answer"; run: string; answers: Fields }
);

export type ListAction =
  { type: "create"; id: string } | { type: "rename"; title: string | null } | { type: "delete" };

export type Action = { workflow?: number } & (TurnAction | ListAction | { type: "stop"; run?: string });

const MAX_TEXT_LENGTH = 1_000_000;
const MAX_NAME_LENGTH = 255;
const MAX_TITLE_LENGTH = 1000;
const MAX_ID_LENGTH = 100;
const MAX_UPLOADS = 10;
/** A step's messages go into one blob, which the server limits to 8 MiB. */
const MAX_UPLOAD_BYTES = 5 * 2 ** 20;
const PDF = "application/pdf";
const IMAGE_TYPES = new Set(["image/png", "image/jpeg", "image/gif", "image/webp"]);

export function parseAction(body: unknown): Action {
  if (!isFields(body)) throw invalid("An action must be a JSON object.");
  const workflow = body.workflow == null ? undefined : Number(body.workflow);
  const isWorkflow =
    ["number", "string"].includes(typeof body.workflow) &&
    Number.isSafeInteger(workflow) &&
    Number(workflow) > 0;
  if (workflow !== undefined && !isWorkflow)
    throw invalid("An action's workflow must be a whole number above 0.");
  return { ...fieldsOfType(body), workflow };
}

function fieldsOfType(body: Fields): Action {
  const { type } = body;
  const target = () => ({ thread_ts: nameIn(body, "thread_ts"), message_id: nameIn(body, "message_id") });
  switch (type) {
    case "send": {
      const attachments = uploadsIn(body.attachments);
      const text =
        attachments.length > 0 && !body.text ? "" : textIn(body, { mayBeBlank: attachments.length > 0 });
      return {
        type,
        id: idIn(body),
        text,
        attachments,
        from: body.from == null ? undefined : nameIn(body, "from"),
      };
    }
    case "edit":
      return { type, id: idIn(body), text: textIn(body, { mayBeBlank: false }), ...target() };
    case "retry":
      return body.run == null
        ? { type, id: idIn(body), ...target() }
        : { type: "resume", id: idIn(body), run: nameIn(body, "run") };
    case "answer":
      if (Object.keys(fieldsOf(body.answers)).length === 0)
        throw invalid("An answer needs answers, by the ids of interrupts.");
      return { type, id: idIn(body), run: nameIn(body, "run"), answers: fieldsOf(body.answers) };
    case "stop":
      return { type, run: body.run == null ? undefined : nameIn(body, "run") };
    case "create":
      return { type, id: idIn(body) };
    case "rename":
      if (
        typeof body.title !== "string" ||
        [...body.title.slice(0, 2 * MAX_TITLE_LENGTH + 1)].length > MAX_TITLE_LENGTH
      ) {
        throw invalid(`A title must be text of at most ${MAX_TITLE_LENGTH} characters.`);
      }
      // Without a title, a chat is named after its first message again.
      return { type, title: body.title.trim() || null };
    case "delete":
      return { type };
    default:
      throw invalid("An action's type must be send, retry, edit, answer or stop.");
  }
}

function idIn({ id }: Fields): string {
  if (typeof id === "string" && id.length <= MAX_ID_LENGTH && /^[!-~]+$/.test(id)) return id;
  throw invalid(`An action needs an id of 1 to ${MAX_ID_LENGTH} printable ASCII characters.`);
}

function nameIn(fields: Fields, field: string): string {
  const name = fields[field];
  if (typeof name === "string" && name.length <= MAX_NAME_LENGTH && /^[^\0\p{Surrogate}]+$/u.test(name))
    return name;
  throw invalid(`The ${field} must be text of 1 to ${MAX_NAME_LENGTH} characters.`);
}

function textIn({ text }: Fields, { mayBeBlank }: { mayBeBlank: boolean }): string {
  if (typeof text !== "string" || (!mayBeBlank && text.trim() === "")) throw invalid("A message needs text.");
  if (text.length > MAX_TEXT_LENGTH)
    throw new ChatfoldError("A message may have at most a million characters.", 413);
  return text;
}

function uploadsIn(given: unknown): Upload[] {
  if (given == null) return [];
  if (!Array.isArray(given)) throw invalid("Attachments must be a list.");
  if (given.length > MAX_UPLOADS)
    throw new ChatfoldError(`A message may have at most ${MAX_UPLOADS} attachments.`, 413);
  let bytes = 0;
  return given.map(fieldsOf).map((upload) => {
    const { data } = upload;
    const mimeType = upload.mime_type || "application/octet-stream";
    if (typeof data !== "string") throw invalid("An attachment needs its data, in base64.");
    bytes += Buffer.byteLength(data, "base64");
    if (bytes > MAX_UPLOAD_BYTES)
      throw new ChatfoldError("A message's attachments may have at most 5 MiB in all.", 413);
    if (data === "" || Buffer.from(data, "base64").toString("base64") !== data)
      throw invalid("An attachment needs its data, in base64.");
    if (typeof mimeType !== "string" || !/^[\w.+-]{1,100}\/[\w.+-]{1,100}$/.test(mimeType))
      throw invalid("An attachment's mime_type must be such as image/png.");
    return { name: nameIn(upload, "name"), mime_type: mimeType.toLowerCase(), data };
  });
}

/** In LangChain's standard blocks, which each provider's client translates. */
export function userMessage(id: string, text: string, uploads: Upload[]): HumanMessage {
  if (uploads.length === 0) return new HumanMessage({ id, content: text });
  const files = uploads.map(blockOf) as ContentBlock.Standard[];
  const chatfold_files = uploads.map(({ name, mime_type }) => ({
    name,
    mime_type,
    heading: headingOf(name),
  }));
  return new HumanMessage({
    id,
    contentBlocks: text.trim() ? [{ type: "text", text }, ...files] : files,
    response_metadata: { chatfold_files },
  });
}

/** A file that the provider refuses would fail every later turn too, as it stays in the conversation. */
export function isWidelyRead({ mime_type: mimeType, data }: Upload): boolean {
  return IMAGE_TYPES.has(mimeType) || mimeType === PDF || textOf(data) !== undefined;
}

function blockOf({ name, mime_type: mimeType, data }: Upload): Fields {
  const file = { mimeType, data, metadata: { filename: name } };
  if (IMAGE_TYPES.has(mimeType)) return { type: "image", ...file };
  const text = mimeType === PDF ? undefined : textOf(data);
  if (text === undefined) return { type: "file", ...file };
  // Providers differ on text files, and all read text.
  return { type: "text", text: headingOf(name) + text };
}

function headingOf(name: string): string {
  return `File ${JSON.stringify(name)}:\n`;
}

function textOf(data: string): string | undefined {
  const bytes = Buffer.from(data, "base64");
  return isUtf8(bytes) && !bytes.includes(0) ? bytes.toString() : undefined;
}

function invalid(message: string): ChatfoldError {
  return new ChatfoldError(message, 400);
}
