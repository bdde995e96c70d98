import { html, nothing } from "lit";
import { FileText, Paperclip } from "lucide";
import type { Message } from "../client/index.ts";
import { icon } from "./icon.ts";
import { fieldsOf, isFields, oneLine, textOf } from "./values.ts";

const MAX_CHIPS = 12;

function itemsOf(message: Message): unknown[] {
  return [message.additional_context].flat().filter((item) => item != null);
}

function labelOf(item: unknown): string {
  const { metadata, id, category } = fieldsOf(item);
  const label = isFields(item) ? (fieldsOf(metadata).title ?? id ?? category) : item;
  return oneLine(textOf(label), 80) || "Context";
}

export function contextLabels(message: Message): string[] {
  return itemsOf(message).map(labelOf);
}

function chip(item: unknown): unknown {
  const { category, content } = fieldsOf(item);
  const hint = [category, content].map((part) => oneLine(textOf(part))).filter(Boolean);
  return html`<li class="chip" title=${hint.join(": ")}>
    ${icon(category === "file" ? FileText : Paperclip)}<span>${labelOf(item)}</span></li>`;
}

/** What was attached to a message, as chips. */
export function contextView(message: Message): unknown {
  const items = itemsOf(message);
  if (items.length === 0) return nothing;
  return html`<ul class="chips" aria-label="Context">
    ${items.slice(0, MAX_CHIPS).map(chip)}
    ${items.length > MAX_CHIPS ? html`<li class="chip">${items.length - MAX_CHIPS} more</li>` : nothing}
  </ul>`;
}
