import { html, nothing, type TemplateResult } from "lit";
import {
  Ban,
  CircleAlert,
  CircleHelp,
  FileText,
  type IconNode,
  LoaderCircle,
  Pencil,
  Search,
  SquareTerminal,
  Wrench,
} from "lucide";
import { attachmentView, unknownView } from "./attachment-view.ts";
import { copyButton } from "./buttons.ts";
import { listedFields, type Section, type ShownCall } from "./call.ts";
import { badge, collapsibleView, decisionBadge } from "./collapsible-view.ts";
import type { Outcome, Part } from "./entry.ts";
import { icon } from "./icon.ts";
import type { RowContext } from "./row-context.ts";
import { outputView } from "./text-view.ts";
import { textOf, withoutTerminalCodes } from "./values.ts";
import type { Words } from "./words.ts";

const ICONS: readonly [RegExp, IconNode][] = [
  [/search|grep|find/i, Search],
  [/edit|write|create|update/i, Pencil],
  [/read|list|get/i, FileText],
  [/run|command|shell|exec/i, SquareTerminal],
];

const OUTCOME_ICONS: Partial<Record<Outcome, IconNode>> = {
  failed: CircleAlert,
  rejected: Ban,
  cancelled: Ban,
  running: LoaderCircle,
  outcomeUnknown: CircleHelp,
};

function titled(title: string, value: unknown, body: unknown, words: Words): TemplateResult {
  const copy = copyButton(words.copySection(title), () => withoutTerminalCodes(textOf(value)), words);
  return html`<div class="tool-section"><div class="code-bar"><span>${title}</span>${copy}</div>${body}</div>`;
}

function valueView(name: string, value: unknown, row: RowContext): unknown {
  const listed = listedFields(value)?.map(
    ([field, text], at) =>
      html`<dt data-passage="${name} ${at} name">${field}</dt><dd>${outputView(`${name} ${at}`, text, row)}</dd>`,
  );
  return listed ? html`<dl>${listed}</dl>` : outputView(name, textOf(value), row);
}

function responsePart(name: string, part: Part, row: RowContext): unknown {
  if (part.type === "attachment") return attachmentView(part, row);
  return typeof part.text === "string"
    ? outputView(`${name} ${part.key}`, part.text, row)
    : unknownView(part, row);
}

/** `key` tells the calls of one row apart. */
export function sectionsView(key: string, sections: readonly Section[], row: RowContext): TemplateResult {
  return html`<div class="tool-body">${sections.map(({ title, value, parts }) => {
    const name = `${key} ${title}`;
    const body = parts?.map((part) => responsePart(name, part, row)) ?? valueView(name, value, row);
    return titled(row.words[title], value, body, row.words);
  })}</div>`;
}

/** A tool call collapsed to a line. */
export function callView(key: string, call: ShownCall, row: RowContext, lineEnd?: unknown): TemplateResult {
  const { name, line, outcome, sections } = call;
  const shape = OUTCOME_ICONS[outcome] ?? ICONS.find(([words]) => words.test(name))?.[1] ?? Wrench;
  const lineView = html`<span class="tool-icon ${outcome}">${icon(shape)}</span>
    ${line || !name ? html`<span class="tool-summary" data-passage="${key} line">${line || row.words.toolCall}</span>` : nothing}
    ${name ? html`<span class="tool-name" data-passage="${key} name">${name}</span>` : nothing}
    ${decisionBadge(call, row.words)}
    ${outcome === "completed" ? nothing : badge(outcome, row.words)}`;
  return collapsibleView(row.toggle(key), lineView, () => sectionsView(key, sections, row), lineEnd);
}
