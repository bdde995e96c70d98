import { html, nothing, type TemplateResult } from "lit";
import {
  ChevronRight,
  CircleAlert,
  FileText,
  type IconNode,
  Pencil,
  Search,
  ShieldCheck,
  SquareTerminal,
  Wrench,
} from "lucide";
import type { Message } from "../client/index.ts";
import { copyButton } from "./buttons.ts";
import { icon } from "./icon.ts";
import { markdown } from "./markdown.ts";
import { clipped, contentView, type Toggle } from "./text-view.ts";
import { timeView } from "./time-view.ts";
import { contentText, fieldsOf, isFields, oneLine, stringOf, textOf } from "./values.ts";
import type { Words } from "./words.ts";

const MAX_LISTED_FIELDS = 12;

const ICONS: readonly [RegExp, IconNode][] = [
  [/search|grep|find/i, Search],
  [/edit|write|create|update/i, Pencil],
  [/read|list|get/i, FileText],
  [/run|command|shell|exec/i, SquareTerminal],
];

export function hasFailed(message: Message): boolean {
  return ["failure", "error", "timed_out"].includes(stringOf(message.status));
}

/** An object is listed field by field, so that code in a string keeps its lines. */
function fieldsToList(value: unknown): [string, unknown][] | undefined {
  const fields = isFields(value) ? Object.entries(value) : [];
  return fields.length > 0 && fields.length <= MAX_LISTED_FIELDS ? fields : undefined;
}

/** The texts that an open tool call shows. */
export function toolTexts(message: Message): string[] {
  const tool = message.tool_info;
  if (!isFields(tool)) return [textOf(tool)];
  return [tool.name, tool.args, tool.tool_response].flatMap(
    (value) => fieldsToList(value)?.map(([, field]) => textOf(field)) ?? textOf(value),
  );
}

const output = (text: string) => html`<pre tabindex="0">${text}</pre>`;

function section(title: string, value: unknown, whole: Toggle): unknown {
  if (value == null || value === "") return nothing;
  const listed = fieldsToList(value)?.map(
    ([name, field]) =>
      html`<dt>${oneLine(name, 60)}</dt><dd>${clipped(textOf(field ?? "null"), whole, output)}</dd>`,
  );
  return html`<div class="tool-section">
    <div class="code-bar"><span>${title}</span>${copyButton(`Copy ${title.toLowerCase()}`, () => textOf(value))}</div>
    ${listed ? html`<dl>${listed}</dl>` : clipped(textOf(value), whole, output)}
  </div>`;
}

/** A titled value, for a box of the class `tool-body` outside the list. */
export function valueSection(title: string, value: unknown, _words: Words): unknown {
  return section(title, value, { on: true, set() {} });
}

function toolSections(message: Message, whole: Toggle): unknown {
  const tool = message.tool_info;
  if (!isFields(tool)) return section("Details", tool, whole);
  return [section("Arguments", tool.args, whole), section("Response", tool.tool_response, whole)];
}

function toolName(message: Message): string {
  return oneLine(textOf(fieldsOf(message.tool_info).name), 60);
}

/** A tool call folded to a line. Its inside exists only while it is open. */
export function toolView(message: Message, open: Toggle, whole: Toggle): TemplateResult {
  const name = toolName(message);
  const content = contentText(message.content);
  const summary = oneLine(content, 120);
  const failed = hasFailed(message);
  const shape = failed ? CircleAlert : (ICONS.find(([words]) => words.test(name))?.[1] ?? Wrench);
  // A narrow panel cuts the line short, so all but a brief one is repeated inside.
  const repeatContent = content.length > 40 || message.tool_info == null;
  return html`<details .open=${open.on} @toggle=${(event: ToggleEvent) => open.set(event.newState === "open")}>
    <summary class=${failed ? "failed" : ""}>
      ${icon(shape)}
      <span class="tool-summary">${summary || name || "Tool call"}</span>
      ${summary && name ? html`<span class="tool-name">${name}</span>` : nothing}
      ${failed ? html`<span class="badge danger">Failed</span>` : nothing}
      ${message.status === "pending" ? html`<span class="badge">Pending</span>` : nothing}
      <span class="chevron">${icon(ChevronRight)}</span>
      ${timeView(message)}
    </summary>
    ${
      open.on
        ? html`<div class="tool-body">
            ${repeatContent ? section("Summary", content, whole) : nothing}${toolSections(message, whole)}
          </div>`
        : nothing
    }
  </details>`;
}

export type Outcome = "waiting" | "unanswered" | "completed" | "failed";

const OUTCOME_BADGES: Record<Outcome, TemplateResult> = {
  waiting: html`<span class="badge warning">Waiting</span>`,
  unanswered: html`<span class="badge">No result</span>`,
  completed: html`<span class="badge success">Completed</span>`,
  failed: html`<span class="badge danger">Failed</span>`,
};

export function requestView(message: Message, outcome: Outcome, whole: Toggle): TemplateResult {
  return html`<div class="card ${outcome}">
    <div class="card-title">
      ${icon(ShieldCheck)}<strong>Approval request</strong>
      <span class="tool-name">${toolName(message)}</span>${OUTCOME_BADGES[outcome]}${timeView(message)}
    </div>
    ${contentView(message.content, whole, markdown)}
    <div class="tool-body">${toolSections(message, whole)}</div>
  </div>`;
}
