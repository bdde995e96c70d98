// Files on their way into a message.
import type { Attachment } from "../client/index.ts";
import type { Words } from "./words.ts";

/** What the savers take with one message. */
const MAX_FILES = 10;
const MAX_TOTAL_MIB = 5;

/** Why `file` cannot join `others`, if it cannot. `accept` is written as for a file input. */
export function whyRefused(
  file: File,
  others: readonly File[],
  accept: string,
  words: Words,
): string | undefined {
  if (!accepts(accept, file)) return words.fileNotAllowed(file.name);
  const bytes = others.reduce((sum, { size }) => sum + size, file.size);
  if (bytes > MAX_TOTAL_MIB * 1024 * 1024) return words.fileTooLarge(file.name, MAX_TOTAL_MIB);
  if (others.length >= MAX_FILES) return words.tooManyFiles(MAX_FILES);
  return undefined;
}

/** A file input only suggests its `accept`, and a paste goes round it. */
function accepts(accept: string, { name, type }: File): boolean {
  const kinds = accept.toLowerCase().match(/[^\s,]+/g);
  const matches = (kind: string) =>
    kind.startsWith(".")
      ? name.toLowerCase().endsWith(kind)
      : [type, type.replace(/\/.*/, "/*"), "*/*"].includes(kind);
  return kinds?.some(matches) ?? true;
}

export function toAttachment(file: File): Promise<Attachment> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onerror = () => reject(reader.error);
    reader.onload = () => {
      const [, data = ""] = String(reader.result).split(";base64,");
      resolve({ name: file.name, mime_type: file.type || "application/octet-stream", data });
    };
    reader.readAsDataURL(file);
  });
}
