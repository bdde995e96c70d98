import { html, type TemplateResult } from "lit";
import type { RowContext } from "./row-context.ts";

/** Safari ends an IME's composition before the key that ends it arrives, and marks that key with this code. */
const IME_KEY_CODE = 229;

export function isComposing(event: KeyboardEvent): boolean {
  return event.isComposing || event.keyCode === IME_KEY_CODE;
}

/** A message that is being rewritten. It outlives its row's elements, so that scrolling loses no text. */
export class Editor {
  /** The message's text when editing began. Once that is rewritten, as by a redaction, the editor goes. */
  readonly original: string;
  #text: string;
  #isSending = false;
  readonly #closed: () => void;

  constructor(text: string, closed: () => void) {
    this.original = text;
    this.#text = text;
    this.#closed = closed;
  }

  /** Without `send`, as while the agent works, the text can only wait. */
  view(
    send: ((text: string) => Promise<boolean>) | undefined,
    { words, redraw }: RowContext,
  ): TemplateResult {
    const submit = async (event: Event) => {
      event.preventDefault();
      if (!send || this.#isSending || !this.#text.trim()) return;
      this.#isSending = true;
      redraw();
      const wasTaken = await send(this.#text).finally(() => {
        this.#isSending = false;
      });
      if (wasTaken) this.#closed();
      else redraw();
    };
    const onKey = (event: KeyboardEvent) => {
      if (isComposing(event)) return;
      if (event.key === "Enter" && !event.shiftKey) void submit(event);
      if (event.key !== "Escape") return;
      event.preventDefault();
      this.#closed();
    };
    const onInput = (event: Event) => {
      this.#text = (event.target as HTMLTextAreaElement).value;
    };
    return html`<form class="editor" @submit=${submit}>
      <textarea dir="auto" aria-label=${words.editField} .value=${this.#text} @input=${onInput} @keydown=${onKey}></textarea>
      <button type="button" @click=${this.#closed}>${words.editCancel}</button>
      <button aria-disabled=${!send || this.#isSending}>${words.editSend}</button>
    </form>`;
  }
}
