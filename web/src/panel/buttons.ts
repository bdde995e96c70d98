import { html, type TemplateResult } from "lit";
import { Check, Copy, type IconNode } from "lucide";
import { icon } from "./icon.ts";
import type { Words } from "./words.ts";

const FEEDBACK_MS = 2000;

/** Without an action the button is disabled, but keeps the focus. */
export function iconButton(label: string, shape: IconNode, action?: () => void): TemplateResult {
  return html`<button type="button" class="icon-button" aria-label=${label} title=${label}
    aria-disabled=${!action} @click=${action}>${icon(shape)}</button>`;
}

export function copyButton(label: string, text: () => string, words: Words): TemplateResult {
  async function copy(event: Event) {
    const button = event.currentTarget as HTMLElement;
    const feedback = button.nextElementSibling as HTMLElement;
    try {
      await navigator.clipboard.writeText(text());
      button.classList.add("copied");
      feedback.textContent = words.copied;
    } catch {
      feedback.textContent = words.copyRefused;
    }
    setTimeout(() => {
      button.classList.remove("copied");
      feedback.textContent = "";
    }, FEEDBACK_MS);
  }
  return html`<span class="copy"><button type="button" class="icon-button" aria-label=${label} title=${label}
    @click=${copy}>${icon(Copy)}${icon(Check)}</button><span aria-live="polite"></span></span>`;
}
