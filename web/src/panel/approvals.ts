// The cards of a run that waits: approvals of tool calls, and questions. Loaded when a run first waits.
import { html, nothing, type TemplateResult } from "lit";
import { live } from "lit/directives/live.js";
import { repeat } from "lit/directives/repeat.js";
import { MessageCircleQuestion, ShieldCheck } from "lucide";
import type { Interrupt, Run } from "../client/index.ts";
import { parseExact } from "../client/json.ts";
import { submitOnEnter } from "./composer.ts";
import type { Controls } from "./controls.ts";
import { icon } from "./icon.ts";
import { type Card, cardsOf, type Decision, type Request } from "./interrupts.ts";
import { isFields, textOf } from "./values.ts";

/** Draws a run's interrupts, and keeps what the user has entered in them. */
export class Approvals {
  readonly #controls: Controls;
  readonly #changed: () => void;
  /** By the interrupt as JSON. Answering one interrupt makes the others come back in the next run. */
  #cards = new Map<string, Card[]>();
  #run: Run | undefined;

  constructor(controls: Controls, changed: () => void) {
    this.#controls = controls;
    this.#changed = changed;
  }

  view(run: Run): unknown {
    const keys = run.interrupts.map((interrupt) => JSON.stringify(interrupt));
    if (run !== this.#run) {
      const former = this.#cards;
      this.#run = run;
      this.#cards = new Map(
        run.interrupts.map((interrupt, index) => {
          const key = keys[index] as string;
          return [key, former.get(key) ?? cardsOf(interrupt)];
        }),
      );
    }
    // Keyed by content too, so that a press which began on one request cannot end on another.
    return repeat(
      run.interrupts,
      (_, index) => keys[index],
      (interrupt, index) => {
        const cards = this.#cards.get(keys[index] as string) ?? [];
        const decide = (card: Card, decision: Decision) =>
          void this.#decide(run, interrupt, cards, card, decision);
        return cards.map((card) => this.#cardView(card, (decision) => decide(card, decision)));
      },
    );
  }

  /** An interrupt takes one answer for all of its tool calls, so that goes out with the last decision. */
  async #decide(
    run: Run,
    interrupt: Interrupt,
    cards: Card[],
    card: Card,
    decision: Decision,
  ): Promise<void> {
    if (this.#controls.isStarting) return;
    card.decision = decision;
    this.#changed();
    const decisions = cards.map((each) => each.decision);
    if (decisions.includes(undefined)) return;
    const accepted = await this.#controls.answer(
      run.id,
      interrupt.id,
      card.request ? { decisions } : card.text,
    );
    // The same question may be asked again, and must then be decided again.
    if (accepted) this.#cards.set(JSON.stringify(interrupt), cardsOf(interrupt));
    else card.decision = undefined;
    this.#changed();
  }

  #cardView(card: Card, decide: (decision: Decision) => void): TemplateResult {
    const { words, canPost } = this.#controls;
    const { request, prompt, details } = card;
    const title = request ? words.approvalRequest : words.question;
    return html`<section class="ask" part="card" role="group" aria-label=${request ? `${title}: ${request.name}` : title}>
      <header>${icon(request ? ShieldCheck : MessageCircleQuestion)}<strong>${title}</strong>
        ${request ? html`<code>${request.name}</code>` : nothing}</header>
      ${prompt ? html`<p dir="auto">${prompt}</p>` : nothing}
      ${card.field === "arguments" ? nothing : detailsView(card.decision?.args ?? details)}
      ${canPost ? this.#formView(card, decide) : nothing}
    </section>`;
  }

  #formView(card: Card, decide: (decision: Decision) => void): TemplateResult {
    const { words, isStarting } = this.#controls;
    const { field, request, decision } = card;
    const submit = (event: SubmitEvent) => {
      event.preventDefault();
      if (field === "reason") decide({ type: "reject", ...reasonIn(card) });
      else if (field === "arguments") this.#approveEdited(card, decide);
      else if (card.text.trim()) decide({ type: "respond", message: card.text });
    };
    const labels = { answer: words.answerField, reason: words.reasonField, arguments: words.argumentsField };
    return html`<form @submit=${submit} @click=${moveOn} aria-busy=${isStarting}>
      ${
        field && !(request && decision)
          ? html`<textarea class=${field} rows="1" dir=${field === "arguments" ? "ltr" : "auto"} aria-label=${labels[field]}
              placeholder=${labels[field]} spellcheck=${field !== "arguments"} aria-invalid=${Boolean(card.error)}
              .value=${live(card.text)} @keydown=${field === "arguments" ? nothing : submitOnEnter}
              @input=${(event: Event) => {
                card.text = (event.target as HTMLTextAreaElement).value;
              }}></textarea>`
          : nothing
      }
      ${card.error ? html`<p class="problem" role="alert">${card.error}</p>` : nothing}
      <div class="choices">${this.#choices(card, request, decide)}</div>
    </form>`;
  }

  #choices(card: Card, request: Request | undefined, decide: (decision: Decision) => void): unknown {
    const { words, isStarting } = this.#controls;
    const button = (label: string, style: string, action?: () => void) =>
      html`<button type=${action ? "button" : "submit"} class=${style} aria-disabled=${isStarting}
        @click=${(event: UIEvent) => {
          // The second click of a double click would land on whatever took this button's place.
          if (isStarting || event.detail > 1) event.preventDefault();
          else action?.();
        }}>${label}</button>`;
    const change = (changes: Partial<Card>) => () => {
      Object.assign(card, { error: "" }, changes);
      this.#changed();
    };

    if (request && card.decision) {
      const declined = card.decision.type === "reject";
      return [
        html`<span class="badge ${declined ? "danger" : "success"}">${declined ? words.rejected : words.approved}</span>`,
        button(words.undo, "text-button", change({ decision: undefined })),
      ];
    }
    if (!request || card.field === "answer") return button(words.answer, "choice primary");
    if (card.field === "arguments") {
      return [
        button(words.approveEdited, "choice primary"),
        button(words.editCancel, "choice", change({ field: undefined, text: "" })),
      ];
    }
    const allows = (type: string) => request.allowed.includes(type);
    const edit = change({ field: "arguments", text: textOf(card.details ?? {}) });
    return [
      allows("approve")
        ? button(words.approve, "choice primary", () => decide({ type: "approve" }))
        : nothing,
      allows("edit") ? button(words.edit, "choice", edit) : nothing,
      allows("reject")
        ? button(words.decline, "choice", () => decide({ type: "reject", ...reasonIn(card) }))
        : nothing,
      allows("reject") && !card.field
        ? button(words.addReason, "text-button", change({ field: "reason" }))
        : nothing,
    ];
  }

  #approveEdited(card: Card, decide: (decision: Decision) => void): void {
    let args: unknown;
    try {
      args = parseExact(card.text);
    } catch {}
    card.error = isFields(args) ? "" : this.#controls.words.badArguments;
    if (card.error) this.#changed();
    else decide({ type: "edit", args });
  }
}

function reasonIn({ field, text }: Card): { message?: string } {
  return field === "reason" && text.trim() ? { message: text } : {};
}

/** Nothing is clipped: the user approves all of it. */
function detailsView(details: unknown): unknown {
  const fields = isFields(details) ? Object.entries(details) : undefined;
  if (details === undefined || fields?.length === 0) return nothing;
  if (!fields) return html`<pre>${textOf(details)}</pre>`;
  return html`<dl>${fields.map(([name, value]) => html`<dt>${name}</dt><dd><pre>${textOf(value ?? "null")}</pre></dd>`)}</dl>`;
}

/**
 * A pressed button often gives way to others. The focus then goes to the card's field, or its first button, and
 * once the card is decided, the next one comes into view.
 */
function moveOn(event: Event): void {
  const form = event.currentTarget as HTMLFormElement;
  const root = form.getRootNode() as ShadowRoot;
  if (!(event.target instanceof HTMLButtonElement)) return;
  requestAnimationFrame(() => {
    const movedAway = root.activeElement && !form.contains(root.activeElement);
    if (movedAway) return;
    form.querySelector<HTMLElement>("textarea, button")?.focus();
    const isDecided = form.querySelector(".badge");
    if (isDecided) root.querySelector(".ask:not(:has(.badge))")?.scrollIntoView({ block: "nearest" });
  });
}
