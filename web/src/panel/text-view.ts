import { html, nothing, type TemplateResult } from "lit";
import { guard } from "lit/directives/guard.js";
import { codeBlock } from "./code-block.ts";
import { proseOf, startOf, textOf } from "./values.ts";

/** Longer text is cut until the reader asks for the rest, since laying out a megabyte stalls the page. */
export const CLIP_LENGTH = 12_000;

/** A yes or no that outlives its row's elements, which come and go with scrolling. */
export interface Toggle {
  readonly on: boolean;
  set(on: boolean): void;
}

export function clipped(text: string, whole: Toggle, view: (text: string) => unknown): TemplateResult {
  const shown = whole.on ? text : startOf(text, CLIP_LENGTH);
  return html`${guard([shown, view], () => view(shown))}${
    text.length > CLIP_LENGTH
      ? html`<button type="button" class="text-button" @click=${() => whole.set(!whole.on)}>
          ${whole.on ? "Show less" : `Show all ${text.length.toLocaleString()} characters`}</button>`
      : nothing
  }`;
}

const jsonBlock = (text: string) => codeBlock(text, "json");

/** A message's content: prose through `view`, and any other value as JSON. */
export function contentView(
  content: unknown,
  whole: Toggle,
  view: (text: string) => unknown,
): TemplateResult {
  const prose = proseOf(content);
  if (prose === undefined) return clipped(textOf(content), whole, jsonBlock);
  return prose.trim() ? clipped(prose, whole, view) : html`<p class="absent">No content</p>`;
}
