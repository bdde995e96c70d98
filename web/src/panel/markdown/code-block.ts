import { html, render } from "lit";
import { copyButton } from "../buttons.ts";
import { Lazy } from "../lazy.ts";
import { oneLine } from "../values.ts";
import type { Words } from "../words.ts";

/** Colouring more than this would stall the page. */
const MAX_HIGHLIGHTED_LENGTH = 8000;

const highlighter = new Lazy(() => import("./highlight.ts"));
const queued = new WeakSet<Element>();
let queue = Promise.resolve();

/** For a block that "Show all" cuts short: gives all of its code. */
export const uncutCode = new WeakMap<Element, () => string | undefined>();

/** Colours one block at a time, so that a screen full of code does not stall scrolling. */
function highlightLater(code: HTMLElement, language: string): void {
  if (!language || code.textContent.length > MAX_HIGHLIGHTED_LENGTH || queued.has(code)) return;
  queued.add(code);
  queue = queue
    .then(async () => {
      const module = await highlighter.load();
      queued.delete(code);
      await module?.highlight(code, language.split(/[\s:]/)[0] ?? "");
    })
    .catch(reportError);
}

/** `language` is all that follows the opening fence, which may also name a file. */
export function codeBlock(text: string, language: string, words: Words): HTMLElement {
  const code = document.createElement("code");
  code.textContent = text;
  highlightLater(code, language);

  const block = document.createElement("div");
  block.className = "code-block";
  block.dataset.language = language;
  const copy = copyButton(words.copyCode, () => uncutCode.get(block)?.() ?? code.textContent, words);
  render(
    html`<div class="code-bar"><span>${oneLine(language, 80) || words.plainText}</span>${copy}</div>
      <pre tabindex="0">${code}</pre>`,
    block,
  );
  return block;
}

/** Gives a block the code of another. Code that only grew keeps its nodes, and so its colours and selection. */
export function updateCodeBlock(block: HTMLElement, newer: Element): void {
  uncutCode.delete(block);
  const code = block.querySelector("code") as HTMLElement;
  const before = code.textContent;
  const after = newer.querySelector("code")?.textContent ?? "";
  if (after === before) return;
  if (!after.startsWith(before)) code.textContent = after;
  else if (code.lastChild instanceof Text) code.lastChild.appendData(after.slice(before.length));
  else code.append(after.slice(before.length));
  highlightLater(code, block.dataset.language ?? "");
}
