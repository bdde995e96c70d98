import { html, nothing, type TemplateResult } from "lit";
import { CircleAlert, Clock, type IconNode, TriangleAlert } from "lucide";
import type { Run } from "../client/index.ts";
import type { Approvals } from "./approvals.ts";
import type { Controls } from "./controls.ts";
import { icon } from "./icon.ts";
import type { Outbox } from "./outbox.ts";
import { CARDS } from "./unsent-fields.ts";

/** What stands between the messages and the composer: a waiting run's cards, and lasting notices. */
export class Dock {
  readonly #controls: Controls;
  readonly #outbox: Outbox;
  readonly #root: ShadowRoot;
  readonly #changed: () => void;
  #approvals: Approvals | undefined;
  /** The run for which the cards' code was last asked for, and whether that failed, as it does offline. */
  #loading: { run: Run; failed: boolean } | undefined;

  constructor(controls: Controls, outbox: Outbox, root: ShadowRoot, changed: () => void) {
    this.#controls = controls;
    this.#outbox = outbox;
    this.#root = root;
    this.#changed = changed;
  }

  view(): TemplateResult {
    const outbox = this.#outbox;
    const { chat, conversation, words, notice } = this.#controls;
    const { run } = chat.state;
    // Cards come back after a run that answers others, and after no other.
    if (run && run.state !== "waiting" && run.state !== "running") outbox.fields.set(CARDS, undefined);
    const waits = run?.state === "waiting" && !conversation.state.leaf;
    return html`${waits ? this.#cardsView(run) : nothing}
      <div class="dock" aria-live="polite">
        ${run && !conversation.state.leaf ? this.#failureView(run) : nothing}
        ${waits && this.#loading?.failed ? noticeView("warning", TriangleAlert, words.requestsFailed) : nothing}
        ${notice ? noticeView("warning", TriangleAlert, notice) : nothing}
        ${outbox.notice ? noticeView(outbox.isQueued ? "" : "warning", outbox.isQueued ? Clock : TriangleAlert, outbox.notice) : nothing}
      </div>`;
  }

  #cardsView(run: Run): unknown {
    if (!this.#approvals) {
      if (this.#loading?.run !== run) void this.#loadCards(run);
      return nothing;
    }
    return html`<div class="dock cards" role="region" tabindex="0" aria-label=${this.#controls.words.requests}>
      ${this.#approvals.view(run)}</div>`;
  }

  async #loadCards(run: Run): Promise<void> {
    this.#loading = { run, failed: false };
    try {
      const { Approvals, sheet } = await import("./approvals.ts");
      if (!this.#root.adoptedStyleSheets.includes(sheet)) this.#root.adoptedStyleSheets.push(sheet);
      this.#approvals ??= new Approvals(this.#controls, this.#outbox.fields, this.#changed);
    } catch {
      this.#loading = { run, failed: true };
    }
    this.#changed();
  }

  #failureView({ id, state, error }: Run): unknown {
    const { words, canPost, isStarting } = this.#controls;
    if (state !== "failed" && state !== "lost") return nothing;
    const retry = html`<button type="button" class="choice" aria-disabled=${isStarting}
      @click=${() => this.#controls.resume(id)}>${words.retry}</button>`;
    const text = `${state === "lost" ? words.runLost : words.runFailed} ${error ?? ""}`;
    return noticeView("danger", CircleAlert, text, canPost ? retry : nothing);
  }
}

function noticeView(tone: string, shape: IconNode, text: string, button: unknown = nothing): TemplateResult {
  return html`<div class="note ${tone}" part="notice">${icon(shape)}<span dir="auto">${text}</span>${button}</div>`;
}
