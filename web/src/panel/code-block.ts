import { html, render } from "lit";
import { copyButton } from "./buttons.ts";
import { oneLine } from "./values.ts";

/** Colouring more than this would stall the page. */
const MAX_HIGHLIGHTED_LENGTH = 8000;

let queue = Promise.resolve();

/** Colours one block at a time, so that a screen full of code does not stall scrolling. */
function highlightLater(code: HTMLElement, language: string): void {
  queue = queue
    .then(() => import("./highlight.ts"))
    .then(({ highlight }) => highlight(code, language))
    .catch(() => {
      // Offline, the code stays plain.
    });
}

export function codeBlock(text: string, language: string): HTMLElement {
  const code = document.createElement("code");
  code.textContent = text;
  if (language && text.length <= MAX_HIGHLIGHTED_LENGTH) highlightLater(code, language);

  const block = document.createElement("div");
  block.className = "code-block";
  render(
    html`<div class="code-bar"><span>${oneLine(language, 30) || "text"}</span>${copyButton("Copy code", () => text)}</div>
      <pre tabindex="0">${code}</pre>`,
    block,
  );
  return block;
}
