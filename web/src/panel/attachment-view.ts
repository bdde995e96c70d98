import { html, nothing, type TemplateResult } from "lit";
import { guard } from "lit/directives/guard.js";
import { CircleAlert, FileText, Image as ImageIcon } from "lucide";
import type { StoredFile } from "./downloads.ts";
import type { Part } from "./entry.ts";
import { icon } from "./icon.ts";
import { Lazy } from "./lazy.ts";
import type { RowContext } from "./row-context.ts";
import { isSafeLink, oneLine, stringOf } from "./values.ts";
import type { Words } from "./words.ts";

/** Not SVG, which can hold script. */
const RASTER = /^image\/(png|jpe?g|gif|webp|avif|bmp)$/i;

const files = new Lazy(() => import("./downloads.ts"));

function isImage({ mime_type }: Part): boolean {
  return stringOf(mime_type).startsWith("image/");
}

export function attachmentName(part: Part, words: Words): string {
  const url = stringOf(part.url);
  return (
    oneLine(stringOf(part.name) || (isSafeLink(url) ? url : ""), 80) ||
    (isImage(part) ? words.image : words.attachment)
  );
}

function sizeOf(bytes: unknown): string {
  if (typeof bytes !== "number") return "";
  const [unit, scale] = bytes < 1e6 ? ["kilobyte", 1e3] : ["megabyte", 1e6];
  return Math.max(bytes / scale, 0.1).toLocaleString(undefined, {
    style: "unit",
    unit,
    maximumFractionDigits: 1,
  });
}

/** A box of a fixed size, so that the image moves nothing when it arrives. */
function thumbnail(file: StoredFile, row: RowContext): HTMLElement {
  const box = Object.assign(document.createElement("span"), { className: "thumbnail" });
  void files.load().then((module) => module?.showThumbnail(box, file, row.host));
  return box;
}

/** A thumbnail or a chip. A remote file is a link, and is never fetched. */
export function attachmentView(part: Part, row: RowContext): TemplateResult {
  const { words } = row;
  const id = stringOf(part.attachment);
  const url = stringOf(part.url);
  const name = attachmentName(part, words);
  const label = html`${icon(isImage(part) ? ImageIcon : FileText)}<span data-passage=${part.key}>${name}</span><small>${sizeOf(part.size)}</small>`;
  if (!id && isSafeLink(url)) {
    return html`<a class="chip attachment" href=${url} title=${url} target="_blank" rel="noopener noreferrer">${label}</a>`;
  }
  if (!id) return html`<span class="chip attachment">${label}</span>`;

  const file = { id, name, type: stringOf(part.mime_type).match(RASTER)?.[0] };
  const failed = row.toggle(`${part.key} failed`);
  async function open(event: Event) {
    const button = event.currentTarget as HTMLElement;
    const hasOpened = await (await files.load())?.open(button, file, row.host);
    if (!hasOpened !== failed.on) failed.set(!hasOpened);
  }
  return html`<button type="button" class="chip attachment ${file.type ? "pictured" : ""}" @click=${open}>
    ${file.type ? guard([id], () => thumbnail(file, row)) : nothing}${label}
    ${failed.on ? html`<small class="danger" role="alert">${words.attachmentFailed}</small>` : nothing}</button>`;
}

/** The mark for what the panel cannot show. */
export function unknownView({ type, name }: Part, { words }: RowContext): TemplateResult {
  return html`<p class="absent unknown">${icon(CircleAlert)}${words.notShown(oneLine(stringOf(name) || type, 60))}</p>`;
}
