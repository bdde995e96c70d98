import { html, nothing } from "lit";
import { repeat } from "lit/directives/repeat.js";
import { Lightbulb } from "lucide";
import { attachmentView, unknownView } from "./attachment-view.ts";
import { callOfPart } from "./call.ts";
import { collapsibleView } from "./collapsible-view.ts";
import type { Part } from "./entry.ts";
import { icon } from "./icon.ts";
import type { RowContext } from "./row-context.ts";
import { jsonView, markdownView, typedView } from "./text-view.ts";
import { callView } from "./tool-view.ts";
import { lastLine, textOf } from "./values.ts";

/** Folded away. While it grows, its line shows its newest words. */
function reasoningView({ key, text }: Part, row: RowContext, isGrowing: boolean): unknown {
  const line = html`${icon(Lightbulb)}<span class="summary-title">${isGrowing ? row.words.thinking : row.words.reasoning}</span>
    ${isGrowing ? html`<span class="tool-summary newest"><bdi>${lastLine(textOf(text), 100)}</bdi></span>` : nothing}`;
  return collapsibleView(
    row.toggle(key),
    line,
    () => html`<div class="reasoning">${markdownView(key, textOf(text), row)}</div>`,
  );
}

function partView(
  part: Part,
  row: RowContext,
  { isTyped, isLast }: { isTyped: boolean; isLast: boolean },
): unknown {
  const text = textOf(part.text);
  // No JSON holds a function, so only the page's `dataViews` can have put one here.
  if (typeof part.draw === "function")
    return part.draw() ?? partView({ ...part, draw: null }, row, { isTyped, isLast });
  switch (part.type) {
    case "text":
      return isTyped ? typedView(part.key, text, row) : markdownView(part.key, text, row, part.citations);
    case "json":
      return jsonView(part.key, text, row);
    case "reasoning":
      return reasoningView(part, row, row.isDraft && isLast);
    case "refusal":
      return html`<div class="refusal"><span class="badge warning">${row.words.refusal}</span>${markdownView(part.key, text, row)}</div>`;
    case "server_tool":
    case "tool_call":
      return callView(part.key, callOfPart(part), row);
    case "attachment":
      return attachmentView(part, row);
    default:
      return unknownView(part, row);
  }
}

/** `isTyped` says that a person wrote the text, which is then not read as Markdown. */
export function partsView(parts: readonly Part[], row: RowContext, { isTyped = false } = {}): unknown {
  if (parts.length === 0 && !row.isDraft) return html`<p class="absent">${row.words.noContent}</p>`;
  return repeat(
    parts,
    ({ key }) => key,
    (part) =>
      html`<div class="piece ${part.type === "attachment" ? "attached" : ""}">${partView(part, row, { isTyped, isLast: part === parts.at(-1) })}</div>`,
  );
}
