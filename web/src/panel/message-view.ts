import { html, nothing, type TemplateResult } from "lit";
import { ChevronLeft, ChevronRight, CircleAlert, CircleCheck, RefreshCw } from "lucide";
import type { Message } from "../client/index.ts";
import { copyButton, iconButton } from "./buttons.ts";
import { contextView } from "./context-view.ts";
import type { Attempts } from "./host.ts";
import { icon } from "./icon.ts";
import { markdown, typedText } from "./markdown.ts";
import { contentView, type Toggle } from "./text-view.ts";
import { timeView } from "./time-view.ts";
import { hasFailed, type Outcome, requestView, toolView } from "./tool-view.ts";
import { contentText, oneLine, stringOf } from "./values.ts";

const LABELS = {
  user: "User",
  agent: "Agent",
  tool: "Tool call",
  request: "Approval request",
  workflow_end: "End of the workflow",
  other: "Message",
};

export type Kind = keyof typeof LABELS;

export function kindOf(message: Message): Kind {
  const type = stringOf(message.message_type);
  return Object.hasOwn(LABELS, type) ? (type as Kind) : "other";
}

export function labelOf(message: Message): string {
  return LABELS[kindOf(message)];
}

/** What a message's view needs to know besides the message. */
export interface Surroundings {
  readonly open: Toggle;
  readonly whole: Toggle;
  readonly outcome: Outcome;
  readonly attempts: Attempts | undefined;
  readonly retry: (() => void) | undefined;
}

function attemptsView({ shown, count, show }: Attempts): TemplateResult {
  return html`<span class="attempts" role="group" aria-label="Attempt ${shown + 1} of ${count}">
    ${iconButton("Previous attempt", ChevronLeft, shown > 0 ? () => show(shown - 1) : undefined)}
    <span>${shown + 1}/${count}</span>
    ${iconButton("Next attempt", ChevronRight, shown < count - 1 ? () => show(shown + 1) : undefined)}
  </span>`;
}

function footer(message: Message, { attempts, retry }: Surroundings): TemplateResult {
  const author = kindOf(message) === "other" ? message.message_type : message.component_name;
  return html`<div class="meta">
    ${hasFailed(message) ? html`<span class="badge danger">Failed</span>` : nothing}
    ${stringOf(author) ? html`<span>${oneLine(stringOf(author), 40)}</span>` : nothing}
    ${timeView(message)}
    ${copyButton("Copy message", () => contentText(message.content))}
    ${retry ? iconButton("Retry", RefreshCw, retry) : nothing}
    ${attempts ? attemptsView(attempts) : nothing}
  </div>`;
}

export function messageView(message: Message, around: Surroundings): TemplateResult {
  switch (kindOf(message)) {
    case "user":
      return html`${contextView(message)}
        <div class="bubble">${contentView(message.content, around.whole, typedText)}</div>
        ${footer(message, around)}`;
    case "tool":
      return toolView(message, around.open, around.whole);
    case "request":
      return requestView(message, around.outcome, around.whole);
    case "workflow_end":
      return html`<div class="ending ${hasFailed(message) ? "failed" : ""}">
        ${icon(hasFailed(message) ? CircleAlert : CircleCheck)}
        <div>${contentView(message.content || "The workflow ended", around.whole, markdown)}</div>
        ${timeView(message)}
      </div>`;
    default:
      return html`${contentView(message.content, around.whole, markdown)}${contextView(message)}
        ${footer(message, around)}`;
  }
}
