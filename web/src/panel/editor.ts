import { html, type TemplateResult } from "lit";
import { isComposing, submitOnEnter } from "./keys.ts";
import type { RowContext } from "./row-context.ts";

export interface EditorHost {
  readonly takesBlank?: boolean;
  typed(text: string): void;
  closed(): void;
}

/** A message or a comment that is being rewritten. It outlives its row's elements, so that scrolling loses no text. */
export class Editor {
  /** The message's text when editing began. Once that is rewritten, as by a redaction, the editor goes. */
  readonly original: string;
  #text: string;
  #isSending = false;
  readonly #host: EditorHost;

  constructor(original: string, text: string, host: EditorHost) {
    this.original = original;
    this.#text = text;
    this.#host = host;
  }

  /** Without `send`, as while the agent works, the text can only wait. */
  view(
    send: ((text: string) => Promise<boolean>) | undefined,
    { words, redraw }: Pick<RowContext, "words" | "redraw">,
  ): TemplateResult {
    const submit = async (event: Event) => {
      event.preventDefault();
      if (!send || this.#isSending || !(this.#text.trim() || this.#host.takesBlank)) return;
      this.#isSending = true;
      redraw();
      const wasTaken = await send(this.#text).finally(() => {
        this.#isSending = false;
      });
      if (wasTaken) this.#host.closed();
      else redraw();
    };
    const onKey = (event: KeyboardEvent) => {
      submitOnEnter(event);
      if (event.key !== "Escape" || isComposing(event)) return;
      event.preventDefault();
      this.#host.closed();
    };
    const onInput = (event: Event) => {
      this.#text = (event.target as HTMLTextAreaElement).value;
      this.#host.typed(this.#text);
    };
    return html`<form class="editor" @submit=${submit}>
      <textarea dir="auto" aria-label=${words.editField} .value=${this.#text} @input=${onInput} @keydown=${onKey}></textarea>
      <button type="button" @click=${this.#host.closed}>${words.editCancel}</button>
      <button aria-disabled=${!send || this.#isSending}>${words.editSend}</button>
    </form>`;
  }
}
