// The cards of a run that waits: approvals of tool calls, and questions. Loaded when a run first waits.
import { repeat } from "lit/directives/repeat.js";
import type { Interrupt, Run } from "../client/index.ts";
import { parseExact } from "../client/json.ts";
import { cardView } from "./card-view.ts";
import type { Controls } from "./controls.ts";
import { type Card, cardsOf, type Decision, type Entered } from "./interrupts.ts";
import { cardStyles } from "./styles/cards.ts";
import { CARDS, type UnsentFields } from "./unsent-fields.ts";

interface Stored {
  readonly run?: string;
  readonly entered: [interrupt: string, cards: Entered[]][];
}

/** The panel adopts it when this module loads. */
export const sheet = cardStyles.styleSheet as CSSStyleSheet;

/** Draws a run's interrupts, and keeps what the user has entered in them. */
export class Approvals {
  readonly #controls: Controls;
  readonly #fields: UnsentFields;
  readonly #changed: () => void;
  /** By the interrupt as JSON. Answering one interrupt makes the others come back in the next run. */
  #cards = new Map<string, Card[]>();
  #run: Run | undefined;

  constructor(controls: Controls, fields: UnsentFields, changed: () => void) {
    this.#controls = controls;
    this.#fields = fields;
    this.#changed = () => {
      this.#store();
      changed();
    };
  }

  view(run: Run): unknown {
    const keys = run.interrupts.map((interrupt) => JSON.stringify(interrupt));
    if (run !== this.#run) {
      const former = this.#cards;
      this.#run = run;
      this.#cards = new Map(
        run.interrupts.map((interrupt, index) => {
          const key = keys[index] as string;
          return [key, former.get(key) ?? this.#restored(run, interrupt)];
        }),
      );
      this.#store();
    }
    // Keyed by content too, so that a press which began on one request cannot end on another.
    return repeat(
      run.interrupts,
      (_, index) => keys[index],
      (interrupt, index) => {
        const cards = this.#cards.get(keys[index] as string) ?? [];
        const { words, canPost, isStarting } = this.#controls;
        return cards.map((card) =>
          cardView(card, {
            words,
            canPost,
            isStarting,
            changed: this.#changed,
            decide: (decision) => void this.#decide(run, interrupt, cards, card, decision),
          }),
        );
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

  #store(): void {
    const entered = [...this.#cards]
      .filter(([, cards]) => cards.some(({ text, edits, decision }) => text || edits || decision))
      .map(([key, cards]) => [
        key,
        cards.map(({ field, text, edits, decision }) => ({ field, text, edits, decision })),
      ]);
    this.#fields.set(CARDS, entered.length > 0 ? JSON.stringify({ run: this.#run?.id, entered }) : undefined);
  }

  /** An interrupt's cards, with what was entered in them before a reload. */
  #restored(run: Run, interrupt: Interrupt): Card[] {
    const stored: Stored = parseExact(this.#fields.get(CARDS) ?? '{"entered":[]}');
    const entered = new Map(stored.entered).get(JSON.stringify(interrupt)) ?? [];
    // If all were decided, the answer was on its way, and did not arrive.
    const keepsDecisions = stored.run === run.id && entered.some(({ decision }) => !decision);
    return cardsOf(interrupt).map((card, at) => ({
      ...card,
      ...entered[at],
      ...(!keepsDecisions && { decision: undefined }),
    }));
  }
}
