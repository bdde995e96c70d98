import { html, nothing, type TemplateResult } from "lit";
import { live } from "lit/directives/live.js";
import { ArrowUp, Paperclip, Square, X } from "lucide";
import type { Controls } from "./controls.ts";
import { icon } from "./icon.ts";
import { hasTouchScreen, submitOnEnter } from "./keys.ts";
import type { Outbox } from "./outbox.ts";

const MAX_ROWS = 8;

/** `accept` lists the kinds of files that may be attached, as for a file input. Undefined allows none. */
export function composerView(outbox: Outbox, controls: Controls, accept: string | undefined): TemplateResult {
  const { words, chat, conversation } = controls;
  const { run } = chat.state;
  const canStop = controls.canPost && run?.state === "running";
  const fieldOf = (event: Event) =>
    (event.currentTarget as HTMLElement).closest("form")?.querySelector("textarea");

  function submit(event: SubmitEvent) {
    event.preventDefault();
    fieldOf(event)?.focus();
    void outbox.submit(controls);
  }
  function type(event: Event) {
    const field = event.target as HTMLTextAreaElement;
    field.rows = rowsFor(field.value);
    outbox.type(field.value);
  }
  function paste(event: ClipboardEvent) {
    const data = event.clipboardData;
    // Office programs put a picture of the copied text beside the text.
    const isText = data?.types.includes("text/plain") && data.types.includes("text/html");
    if (accept === undefined || !data?.files.length || isText) return;
    event.preventDefault();
    outbox.attach(data.files, accept, words);
  }
  function pick(event: Event) {
    const input = event.currentTarget as HTMLInputElement;
    outbox.attach(input.files ?? [], accept ?? "", words);
    input.value = ""; // Or picking the same file again would raise no event.
    fieldOf(event)?.focus();
  }
  const chip = (file: File) => html`<li><span dir="auto">${file.name}</span>
    <button type="button" class="icon-button" aria-label=${words.removeFile(file.name)} @click=${(
      event: Event,
    ) => {
      fieldOf(event)?.focus();
      outbox.detach(file);
    }}>${icon(X)}</button></li>`;

  return html`<form class="composer" part="composer" aria-busy=${outbox.posting} @submit=${submit} @paste=${paste}>
    ${outbox.files.length > 0 ? html`<ul class="files">${outbox.files.map(chip)}</ul>` : nothing}
    <textarea name="text" .rows=${live(rowsFor(outbox.text))} dir="auto" aria-label=${words.messageField} enterkeyhint=${hasTouchScreen() ? "enter" : "send"}
      placeholder=${conversation.state.leaf ? words.attemptPlaceholder : words.placeholder}
      .value=${live(outbox.text)} @keydown=${submitOnEnter}
      @input=${type}></textarea>
    ${
      accept === undefined
        ? nothing
        : html`<button type="button" class="round attach" aria-label=${words.attach} title=${words.attach}
            @click=${openPicker}>${icon(Paperclip)}</button><input type="file" hidden multiple accept=${accept} @change=${pick}>`
    }
    <button class="round send" aria-label=${words.send} title=${words.send}>${icon(ArrowUp)}</button>
    ${
      canStop
        ? html`<button type="button" class="round stop" aria-label=${words.stop} title=${words.stop}
            @click=${(event: UIEvent) => event.detail < 2 && controls.stop()}>${icon(Square)}</button>`
        : nothing
    }
  </form>`;
}

/** For browsers without `field-sizing`, where the field would not grow. */
function rowsFor(text: string): number {
  return text.split("\n", MAX_ROWS).length;
}

function openPicker(event: Event): void {
  ((event.currentTarget as HTMLElement).nextElementSibling as HTMLInputElement).click();
}
