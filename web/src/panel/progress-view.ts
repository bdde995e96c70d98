// What a running tool is doing, under its call. Loaded when a tool first tells.
import { html, nothing } from "lit";
import { callOfPart } from "./call.ts";
import type { RowContext } from "./row-context.ts";
import { callView } from "./tool-view.ts";
import { fieldsOf, isFields, oneLine, textOf } from "./values.ts";

const LINE_LENGTH = 300;

/** An object is mostly a few counts and words, which read better without the marks of JSON. */
function lineOf(progress: unknown): string {
  const fields = Object.entries(fieldsOf(progress)).map(([name, value]) => `${name}: ${textOf(value)}`);
  return oneLine(isFields(progress) ? fields.join(" · ") : textOf(progress), LINE_LENGTH);
}

export function progressView(steps: unknown, progress: unknown, row: RowContext): unknown {
  const calls = (Array.isArray(steps) ? steps : []).map((step, at) => {
    const key = `step ${at}`;
    return callView(key, callOfPart({ ...fieldsOf(step), type: "server_tool", key }), row);
  });
  const line = lineOf(progress);
  return html`<div class="reasoning" part="progress">${calls}${line ? html`<div>${line}</div>` : nothing}</div>`;
}
