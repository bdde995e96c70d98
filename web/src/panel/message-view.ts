import { html, nothing, type TemplateResult } from "lit";
import { ChevronLeft, ChevronRight, CircleAlert, CircleCheck, Pencil, RefreshCw, ShieldCheck } from "lucide";
import type { Message } from "../client/index.ts";
import { copyButton, iconButton } from "./buttons.ts";
import { callOfMessage, customView } from "./call.ts";
import { badge, decisionBadge } from "./collapsible-view.ts";
import { contextView } from "./context-view.ts";
import { kindOf, type Outcome, outcomeOf, type Part, partsOf, roleOf } from "./entry.ts";
import type { AttemptArrows } from "./host.ts";
import { icon } from "./icon.ts";
import { Lazy } from "./lazy.ts";
import { partsView } from "./parts-view.ts";
import type { RowContext } from "./row-context.ts";
import { timeView } from "./time-view.ts";
import { callView, sectionsView } from "./tool-view.ts";
import { contentText, fieldsOf, oneLine, stringOf } from "./values.ts";
import type { Words } from "./words.ts";

const progressViews = new Lazy(() => import("./progress-view.ts"));

/** What a message's view needs to know of the chat around it. */
export interface MessageContext extends RowContext {
  /** The calls of an agent's message, while no row below shows them. */
  readonly openCalls: readonly Part[];
  /** Whether the message is only the way to the tool calls below it. */
  readonly isWordless: boolean;
  /** Of an approval request. */
  readonly outcome: Outcome;
  readonly attempts: AttemptArrows | undefined;
  readonly retry: (() => void) | undefined;
  readonly edit: (() => void) | undefined;
  /** Shown in place of the message while it is edited. */
  readonly editor: unknown;
}

function attemptsView({ shown, count, show }: AttemptArrows, words: Words): TemplateResult {
  return html`<span class="attempts" role="group" aria-label=${words.attempt(shown + 1, count)}>
    ${iconButton(words.previousAttempt, ChevronLeft, shown > 0 ? () => show(shown - 1) : undefined)}
    <span>${shown + 1}/${count}</span>
    ${iconButton(words.nextAttempt, ChevronRight, shown < count - 1 ? () => show(shown + 1) : undefined)}
  </span>`;
}

function controls(message: Message, { attempts, retry, edit, words }: MessageContext): TemplateResult {
  return html`${edit ? iconButton(words.edit, Pencil, edit) : nothing}
    ${retry ? iconButton(kindOf(message) === "user" ? words.retry : words.regenerate, RefreshCw, retry) : nothing}
    ${attempts ? attemptsView(attempts, words) : nothing}`;
}

/** A draft's is empty, and keeps the room for its message's. */
function footer(message: Message, around: MessageContext): TemplateResult {
  if (around.isDraft) return html`<div class="meta"></div>`;
  const { words } = around;
  const author = stringOf(kindOf(message) === "other" ? message.message_type : message.component_name);
  const outcome = outcomeOf(message.status);
  const feedback = around.host.feedbackOn(message, around.redraw);
  return html`<div class="meta">
    ${outcome === "completed" ? nothing : badge(outcome, words)}
    ${author ? html`<span>${oneLine(author, 40)}</span>` : nothing}
    ${timeView(message)}
    ${copyButton(words.copyMessage, () => contentText(message.content), words)}
    ${feedback?.buttons}${controls(message, around)}
  </div>${feedback?.comment}`;
}

/** A row that is not speech has a footer only when an attempt starts with it. */
function arrows(message: Message, around: MessageContext): unknown {
  return around.attempts ? html`<div class="meta">${controls(message, around)}</div>` : nothing;
}

function userView(message: Message, around: MessageContext): TemplateResult {
  const body = html`<div class="bubble">${partsView(partsOf(message), around, { isTyped: true })}</div>${footer(message, around)}`;
  return html`${contextView(message, around)}${around.editor ?? body}`;
}

/** One template for a draft and its message, so that the message takes over the draft's elements. */
function agentView(message: Message, around: MessageContext): TemplateResult {
  const role = roleOf(message);
  const parts = [...partsOf(message), ...around.openCalls];
  if (around.isWordless && parts.length === 0) return html`${arrows(message, around)}`;
  return html`${role ? html`<div class="speaker">${role}</div>` : nothing}${partsView(parts, around)}
    ${contextView(message, around)}${footer(message, around)}`;
}

function toolView(message: Message, around: MessageContext): TemplateResult {
  const call = callOfMessage(message);
  const custom = customView(message, around.host.toolViews());
  // The application's view may take a status that it does not know for a success.
  const doubt = message.status === "unknown" ? badge("outcomeUnknown", around.words) : nothing;
  const body =
    custom === undefined
      ? callView("call", call, around, timeView(message))
      : html`<div class="custom" part="tool-view" data-passage="custom">${custom}</div>${decisionBadge(call, around.words)}${doubt}`;
  const { steps, progress } = fieldsOf(message.tool_info);
  const hasProgress = around.isDraft && custom === undefined && (steps || progress !== undefined);
  if (hasProgress && !progressViews.module)
    void progressViews.load().then((module) => module && around.redraw());
  return html`${body}${hasProgress ? progressViews.module?.progressView(steps, progress, around) : nothing}${arrows(message, around)}`;
}

function requestView(message: Message, around: MessageContext): TemplateResult {
  const { name, sections } = callOfMessage(message);
  return html`<div class="card ${around.outcome}">
    <div class="card-title">
      ${icon(ShieldCheck)}<strong>${around.words.approvalRequest}</strong>
      ${name ? html`<span class="tool-name" data-passage="call name">${name}</span>` : nothing}
      ${badge(around.outcome, around.words)}${timeView(message)}
    </div>
    ${partsView(partsOf(message), around)}${sectionsView("call", sections, around)}
  </div>${arrows(message, around)}`;
}

/** The end of a workflow, or a mark for something missing. */
function dividerView(message: Message, around: MessageContext): TemplateResult {
  const isEnd = kindOf(message) === "workflow_end";
  const tone = outcomeOf(message.status) === "failed" ? "danger" : isEnd ? "success" : "warning";
  const parts = partsOf(message);
  return html`<div class="ending ${tone}">
    ${icon(tone === "success" ? CircleCheck : CircleAlert)}
    <div>${parts.length === 0 && isEnd ? around.words.workflowEnded : partsView(parts, around)}</div>
    ${timeView(message)}
  </div>${arrows(message, around)}`;
}

const VIEWS = {
  user: userView,
  agent: agentView,
  other: agentView,
  tool: toolView,
  request: requestView,
  workflow_end: dividerView,
  notice: dividerView,
};

export function messageView(message: Message, around: MessageContext): TemplateResult {
  return VIEWS[kindOf(message)](message, around);
}
