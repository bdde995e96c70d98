// A passage is a run of a message's text with a name. Search finds text by passage, so each view here
// must show the text that search/passages.ts gives under the same name.
import { html, nothing, type TemplateResult } from "lit";
import { guard } from "lit/directives/guard.js";
import { Lazy } from "./lazy.ts";
import { codeBlock, uncutCode } from "./markdown/code-block.ts";
import { create } from "./markdown/elements.ts";
import { prose } from "./markdown/prose.ts";
import { typedText } from "./markdown/typed.ts";
import { type RowContext, WHOLE } from "./row-context.ts";
import { startOf, withoutTerminalCodes } from "./values.ts";

/** Longer text is cut until the reader asks for the rest, since laying out a megabyte stalls the page. */
const CLIP_LENGTH = 12_000;
/** Text that streams in is laid out a little at a time, and a reload must show as much of it. */
const STREAMED_CLIP_LENGTH = 100_000;

const terminal = new Lazy(() => import("./terminal.ts"));

function clipped(
  name: string,
  text: string,
  row: RowContext,
  view: (shown: string) => unknown,
): TemplateResult {
  const whole = row.toggle(WHOLE);
  const limit = row.isStreamed ? STREAMED_CLIP_LENGTH : CLIP_LENGTH;
  const toggle = (event: Event) =>
    whole.set(!whole.on, whole.on ? (event.currentTarget as Element) : undefined);
  return html`<div data-passage=${name}>${view(whole.on ? text : startOf(text, limit))}</div>${
    text.length > limit
      ? html`<button type="button" class="text-button show-all" @click=${toggle}>
          ${whole.on ? row.words.showLess : row.words.showAll(text.length)}</button>`
      : nothing
  }`;
}

export function markdownView(
  name: string,
  text: string,
  row: RowContext,
  citations?: unknown,
): TemplateResult {
  const whole = withoutTerminalCodes(text);
  return clipped(name, whole, row, (shown) =>
    prose({
      text: shown,
      whole,
      citations,
      streaming: row.isDraft,
      isCut: row.isCutOff || shown !== whole,
      words: row.words,
    }),
  );
}

export function typedView(name: string, text: string, row: RowContext): TemplateResult {
  const whole = withoutTerminalCodes(text);
  return clipped(name, whole, row, (shown) =>
    guard([shown, whole, row.words], () => typedText(shown, whole, row.words)),
  );
}

export function jsonView(name: string, text: string, row: RowContext): TemplateResult {
  function block(shown: string): HTMLElement {
    const element = codeBlock(shown, "json", row.words);
    uncutCode.set(element, () => text);
    return element;
  }
  return clipped(name, text, row, (shown) => guard([shown, text, row.words], () => block(shown)));
}

function coloured(text: string): HTMLElement {
  const element = create("span", "", withoutTerminalCodes(text));
  void terminal.load().then((module) => module?.colour(element, text));
  return element;
}

/** What a program printed. */
function preformatted(text: string): TemplateResult {
  return html`<pre tabindex="0">${text.includes("\x1b") ? guard([text], () => coloured(text)) : text}</pre>`;
}

export function outputView(name: string, text: string, row: RowContext): TemplateResult {
  return clipped(name, text, row, preformatted);
}
