import { fieldsOf, stringOf } from "./values.ts";

/** The name under which all of a run's cards are kept. */
export const CARDS = "cards";

/**
 * What the user has typed outside the composer, by name: open edits, and what is in a run's cards. It is stored with
 * the composer's text. Unlike that it repeats the chat's own words, so a redaction drops it.
 */
export class UnsentFields {
  /** Replaced on each change. */
  state: { readonly epoch: number; readonly texts: Readonly<Record<string, string>> } = {
    epoch: 0,
    texts: {},
  };
  readonly #changed: () => void;

  constructor(changed: () => void) {
    this.#changed = changed;
  }

  get isEmpty(): boolean {
    return Object.keys(this.state.texts).length === 0;
  }

  get(name: string): string | undefined {
    return this.state.texts[name];
  }

  set(name: string, text: string | undefined): void {
    const { [name]: former, ...others } = this.state.texts;
    if (text === former) return;
    this.state = { ...this.state, texts: text === undefined ? others : { ...others, [name]: text } };
    this.#changed();
  }

  restore(stored: unknown): void {
    const { epoch, texts } = fieldsOf(stored);
    const entries = Object.entries(fieldsOf(texts)).map(([name, text]) => [name, stringOf(text)]);
    this.state = { epoch: Number(epoch) || 0, texts: Object.fromEntries(entries) };
  }

  followEpoch(epoch: number): void {
    if (epoch > this.state.epoch) this.state = { epoch, texts: {} };
  }
}
