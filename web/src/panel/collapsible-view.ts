import { html, nothing, type TemplateResult } from "lit";
import { ChevronRight } from "lucide";
import type { ShownCall } from "./call.ts";
import type { Outcome } from "./entry.ts";
import { icon } from "./icon.ts";
import type { Toggle } from "./row-context.ts";
import type { Words } from "./words.ts";

const TONES: Partial<Record<Outcome, string>> = {
  completed: "success",
  failed: "danger",
  rejected: "warning",
  waiting: "warning",
  truncated: "warning",
  outcomeUnknown: "warning",
  running: "working",
};

export function badge(outcome: Outcome, words: Words): TemplateResult {
  return html`<span class="badge ${TONES[outcome] ?? ""}">${words[outcome]}</span>`;
}

export function decisionBadge({ decision }: ShownCall, words: Words): unknown {
  return decision ? html`<span class="badge success">${words[decision]}</span>` : nothing;
}

/** One line that opens. Its inside exists only while it is open. */
export function collapsibleView(
  open: Toggle,
  line: unknown,
  inside: () => unknown,
  lineEnd: unknown = nothing,
): TemplateResult {
  // The browser would open it a task before it tells us, and the list would move in between.
  function toggle(event: Event) {
    event.preventDefault();
    open.set(!open.on);
  }
  return html`<details .open=${open.on}>
    <summary @click=${toggle}>${line}<span class="chevron">${icon(ChevronRight)}</span>${lineEnd}</summary>
    ${open.on ? inside() : nothing}
  </details>`;
}
