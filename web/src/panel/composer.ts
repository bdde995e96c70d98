import { html, type TemplateResult } from "lit";
import { ArrowUp } from "lucide";
import { icon } from "./icon.ts";

/** `send` says whether the text was taken. If not, the draft stays. */
export function composerView(placeholder: string, send: (text: string) => boolean): TemplateResult {
  function submit(event: SubmitEvent) {
    event.preventDefault();
    const form = event.currentTarget as HTMLFormElement;
    const field = form.elements.namedItem("text") as HTMLTextAreaElement;
    if (field.value.trim() && send(field.value)) form.reset();
    field.focus();
  }
  return html`<form class="composer" part="composer" @submit=${submit}>
    <textarea name="text" rows="1" dir="auto" aria-label="Message" placeholder=${placeholder}
      enterkeyhint="send" @keydown=${sendOnEnter}></textarea>
    <button aria-label="Send" title="Send">${icon(ArrowUp)}</button>
  </form>`;
}

function sendOnEnter(event: KeyboardEvent): void {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  (event.target as HTMLTextAreaElement).form?.requestSubmit();
}
