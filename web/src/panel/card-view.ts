// One card of a run that waits: an approval of a tool call, or a question.
import { html, nothing, type TemplateResult } from "lit";
import { live } from "lit/directives/live.js";
import { MessageCircleQuestion, ShieldCheck } from "lucide";
import { equalJSON, parseExact } from "../client/json.ts";
import { argumentsOf, hasLines, nameOf, readArgument, textOfArgument, withArgument } from "./arguments.ts";
import { icon } from "./icon.ts";
import type { Card, Decision } from "./interrupts.ts";
import { submitOnEnter } from "./keys.ts";
import { isFields, textOf } from "./values.ts";
import type { Words } from "./words.ts";

export interface CardContext {
  readonly words: Words;
  readonly canPost: boolean;
  readonly isStarting: boolean;
  decide(decision: Decision): void;
  changed(): void;
}

export function cardView(card: Card, context: CardContext): TemplateResult {
  const { words, canPost } = context;
  const { request, prompt, details, field, decision } = card;
  const title = request ? words.approvalRequest : words.question;
  const isEditing = canPost && !decision && (field === "arguments" || field === "json");
  return html`<section class="ask" part="card" role="group" aria-label=${request ? `${title}: ${request.name}` : title} @click=${moveOn}>
    <header>${icon(request ? ShieldCheck : MessageCircleQuestion)}<strong>${title}</strong>
      ${request ? html`<code>${request.name}</code>` : nothing}</header>
    ${prompt ? html`<p dir="auto">${prompt}</p>` : nothing}
    ${isEditing ? editorView(card, context) : detailsView(decision?.args ?? details)}
    ${canPost ? formView(card, context) : nothing}
  </section>`;
}

/** Nothing is clipped: the user approves all of it. */
function detailsView(details: unknown): unknown {
  if (details === undefined) return nothing;
  if (!isFields(details)) return html`<pre>${textOf(details)}</pre>`;
  const rows = argumentsOf(details).map(
    (each) => html`<dt>${nameOf(each)}</dt><dd><pre>${textOfArgument(each)}</pre></dd>`,
  );
  return rows.length > 0 ? html`<dl>${rows}</dl>` : nothing;
}

function onInput({ changed }: CardContext, take: (text: string) => void): (event: Event) => void {
  return (event) => {
    take((event.target as HTMLTextAreaElement).value);
    changed();
  };
}

function editorView(card: Card, context: CardContext): unknown {
  const field = (text: string, take: (text: string) => void, label?: string) =>
    html`<textarea class="arguments" rows="1" dir="ltr" spellcheck="false" autocapitalize="off" aria-label=${label ?? nothing}
      aria-invalid=${Boolean(label && card.error)} .value=${live(text.replace(/\r\n?/g, "\n"))} @input=${onInput(context, take)}></textarea>`;
  if (card.field === "json")
    return field(card.text, (text) => Object.assign(card, { text }), context.words.argumentsField);
  return argumentsOf(card.details).map((each, at) => {
    const take = (text: string) => Object.assign(card, { edits: { ...card.edits, [at]: text } });
    return html`<label>${nameOf(each)}${field(card.edits?.[at] ?? textOfArgument(each), take)}</label>`;
  });
}

/** The arguments as edited. If they are not valid, it says so on the card. */
function readEdited(card: Card, { words }: CardContext): unknown {
  let args = card.details;
  try {
    card.error = words.badArguments;
    if (card.field === "json") args = parseExact(card.text);
    for (const [at, each] of argumentsOf(card.details).entries()) {
      const text = card.edits?.[at];
      if (text === undefined) continue;
      card.error = words.badArgument(nameOf(each));
      args = withArgument(args, each.path, readArgument(each, text));
    }
  } catch {
    return undefined;
  }
  if (!isFields(args)) return undefined;
  card.error = "";
  return args;
}

function formView(card: Card, context: CardContext): TemplateResult {
  const { words, isStarting, decide } = context;
  const { field, request, decision } = card;
  const submit = (event: SubmitEvent) => {
    event.preventDefault();
    if (card.text.trim()) decide({ type: "respond", message: card.text });
  };
  const isAnswer = field === "answer";
  // Enter sends an answer, and never decides on a call.
  const text = html`<textarea class=${field} rows="1" dir="auto" aria-label=${isAnswer ? words.answerField : words.reasonField}
    placeholder=${isAnswer ? words.answerField : words.reasonPlaceholder} .value=${live(card.text)}
    @keydown=${isAnswer ? submitOnEnter : nothing} @input=${onInput(context, (text) => Object.assign(card, { text }))}></textarea>`;
  return html`<form @submit=${submit} aria-busy=${isStarting}>
    ${(isAnswer || field === "reason") && !(request && decision) ? text : nothing}
    ${card.error ? html`<p class="problem" role="alert">${card.error}</p>` : nothing}
    <div class="choices">${choices(card, context)}</div>
  </form>`;
}

function choices(card: Card, context: CardContext): unknown {
  const { words, isStarting, decide, changed } = context;
  const { request, field, details } = card;
  const button = (label: string, style: string, action?: () => void) =>
    html`<button type=${action ? "button" : "submit"} class=${style} aria-disabled=${isStarting}
      @click=${(event: UIEvent) => {
        // The second click of a double click would land on whatever took this button's place.
        if (isStarting || event.detail > 1) event.preventDefault();
        else action?.();
      }}>${label}</button>`;
  const change = (changes: Partial<Card>) => {
    Object.assign(card, { error: "" }, changes);
    changed();
  };
  const withEdited = (use: (args: unknown) => void) => () => {
    const args = readEdited(card, context);
    if (args) use(args);
    else changed();
  };

  if (request && card.decision) {
    const declined = card.decision.type === "reject";
    return [
      html`<span class="badge ${declined ? "danger" : "success"}">${declined ? words.rejected : words.approved}</span>`,
      button(words.undo, "text-button", () => change({ decision: undefined })),
    ];
  }
  if (!request || field === "answer") return button(words.answer, "choice primary");
  const allows = (type: Decision["type"]) => request.allowed.includes(type);
  const cancel = button(words.editCancel, "choice", () =>
    change({ field: undefined, text: "", edits: undefined }),
  );
  const editAsJSON = (args: unknown) => change({ field: "json", text: textOf(args), edits: undefined });

  // No agent reads a reason with an approval, so one that is being written can only go with a refusal.
  if (field === "reason") {
    const decline = () => decide({ type: "reject", ...(card.text.trim() && { message: card.text }) });
    return [button(words.decline, "choice primary", decline), cancel];
  }
  if (field) {
    const approve = (args: unknown) =>
      decide(allows("approve") && equalJSON(args, details) ? { type: "approve" } : { type: "edit", args });
    return [
      button(words.approveEdited, "choice primary", withEdited(approve)),
      cancel,
      field === "arguments" ? button(words.editAsJSON, "text-button", withEdited(editAsJSON)) : nothing,
    ];
  }
  const edit = () =>
    isFields(details) && hasLines(details) ? change({ field: "arguments" }) : editAsJSON(details ?? {});
  return [
    allows("approve") ? button(words.approve, "choice primary", () => decide({ type: "approve" })) : nothing,
    allows("edit") ? button(words.edit, "choice", edit) : nothing,
    allows("reject") ? button(words.decline, "choice", () => decide({ type: "reject" })) : nothing,
    allows("reject") ? button(words.addReason, "text-button", () => change({ field: "reason" })) : nothing,
  ];
}

/**
 * A pressed button often gives way to others. The focus then goes to the card's field, or its first button, and
 * once the card is decided, the next one comes into view.
 */
function moveOn(event: Event): void {
  const card = event.currentTarget as HTMLElement;
  const root = card.getRootNode() as ShadowRoot;
  if (!(event.target instanceof HTMLButtonElement)) return;
  requestAnimationFrame(() => {
    const movedAway = root.activeElement && !card.contains(root.activeElement);
    if (movedAway) return;
    const first = card.querySelector<HTMLElement>("textarea, button");
    if (first?.matches("textarea.arguments")) (first as HTMLTextAreaElement).setSelectionRange(0, 0);
    first?.focus();
    const isDecided = card.querySelector(".badge");
    if (isDecided) root.querySelector(".ask:not(:has(.badge))")?.scrollIntoView({ block: "nearest" });
  });
}
