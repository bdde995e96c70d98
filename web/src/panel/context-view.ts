import { html, nothing } from "lit";
import { FileText, Paperclip } from "lucide";
import type { Message } from "../client/index.ts";
import { icon } from "./icon.ts";
import type { RowContext } from "./row-context.ts";
import { fieldsOf, isFields, oneLine, textOf } from "./values.ts";
import type { Words } from "./words.ts";

/** More chips than this wait behind one that counts them. */
export const MAX_CHIPS = 12;
/** The name of that chip's toggle. */
export const ALL_CONTEXT = "context";

function itemsOf(message: Message): unknown[] {
  return [message.additional_context].flat().filter((item) => item != null);
}

function labelOf(item: unknown, words: Words): string {
  const { metadata, id, category } = fieldsOf(item);
  const label = isFields(item) ? (fieldsOf(metadata).title ?? id ?? category) : item;
  return oneLine(textOf(label), 80) || words.context;
}

export function contextLabels(message: Message, words: Words): string[] {
  return itemsOf(message).map((item) => labelOf(item, words));
}

function chip(item: unknown, at: number, words: Words): unknown {
  const { category, content } = fieldsOf(item);
  const hint = [category, content].map((part) => oneLine(textOf(part))).filter(Boolean);
  return html`<li class="chip" title=${hint.join(": ")}>
    ${icon(category === "file" ? FileText : Paperclip)}<span data-passage="context ${at}">${labelOf(item, words)}</span></li>`;
}

/** A message's `additional_context`, as chips. */
export function contextView(message: Message, { words, toggle }: RowContext): unknown {
  const items = itemsOf(message);
  if (items.length === 0) return nothing;
  const all = toggle(ALL_CONTEXT);
  return html`<ul class="chips" aria-label=${words.context}>
    ${(all.on ? items : items.slice(0, MAX_CHIPS)).map((item, at) => chip(item, at, words))}
    ${
      items.length > MAX_CHIPS
        ? html`<li><button type="button" class="chip" aria-expanded=${all.on} @click=${() => all.set(!all.on)}>
            ${all.on ? words.showLess : words.moreContext(items.length - MAX_CHIPS)}</button></li>`
        : nothing
    }
  </ul>`;
}
