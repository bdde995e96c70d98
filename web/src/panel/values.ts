// An agent may write any JSON in any field, so the views read fields through these.

export type Fields = Readonly<Record<string, unknown>>;

/** Whether a value is a JSON object. An exact number (JSON.rawJSON) has no prototype, and is not one. */
export function isFields(value: unknown): value is Fields {
  return typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype;
}

export function fieldsOf(value: unknown): Fields {
  return isFields(value) ? value : {};
}

export function stringOf(value: unknown): string {
  return typeof value === "string" ? value : "";
}

/** A string as it is, nothing for null, and anything else as JSON. */
export function textOf(value: unknown): string {
  return typeof value === "string" ? value : value == null ? "" : JSON.stringify(value, null, 2);
}

/** The prose of a content that is a string or a list of text blocks. Otherwise undefined. */
export function proseOf(content: unknown): string | undefined {
  if (content == null || typeof content === "string") return content ?? "";
  if (!Array.isArray(content)) return undefined;
  const texts = content.map((block) => (isFields(block) && block.type === "text" ? block.text : block));
  return texts.every((text) => typeof text === "string") ? texts.join("\n\n") : undefined;
}

export function contentText(content: unknown): string {
  return proseOf(content) ?? textOf(content);
}

/** The first `length` characters, without half of a surrogate pair at the end. */
export function startOf(text: string, length: number): string {
  return text.length > length ? text.slice(0, length).replace(/[\ud800-\udbff]$/, "") : text;
}

export function oneLine(text: string, length = 200): string {
  return startOf(text, length).replace(/\s+/g, " ").trim() + (text.length > length ? "…" : "");
}

export function dateOf(timestamp: unknown): Date | undefined {
  const date = new Date(stringOf(timestamp));
  return Number.isNaN(date.getTime()) ? undefined : date;
}

/** The last `length` characters on one line, for text that is still growing. */
export function lastLine(text: string, length: number): string {
  const end = text.length > length ? `…${text.slice(-length).replace(/^[\udc00-\udfff]/, "")}` : text;
  return end.replace(/\s+/g, " ").trim();
}

export function isSafeLink(url: string): boolean {
  return /^(https?:\/\/|mailto:)/i.test(url);
}

/** Colours and cursor moves, a title or link, a character set, and a sequence that a cut left unfinished. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: these sequences start with the escape character
export const TERMINAL_CODE = /\x1b(?:\[[0-?]*[ -/]*(?:[@-~]|$)|\][^\x07\x1b]*(?:\x07|\x1b\\)|\([A-Z0-2])?/g;

export function withoutTerminalCodes(text: string): string {
  return text.replace(TERMINAL_CODE, "");
}
