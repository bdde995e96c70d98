// Typesets TeX as MathML, which needs no font to be fetched. Loaded with the first formula.
import temml from "temml";
// By its path, so that the npm package carries the text and asks no CSS loader of its user's bundler.
import temmlStyles from "../../../node_modules/temml/dist/Temml-Local.css";
import { Slices } from "../lazy.ts";

const sheet = new CSSStyleSheet();
sheet.replaceSync(temmlStyles.replace(/@font-face\s*{[^}]*}/g, ""));

const waiting: HTMLElement[] = [];

/** An element that holds the formula's MathML, unless it is not valid TeX. */
export function toMathML(tex: string, { displayMode }: { displayMode: boolean }): HTMLElement | undefined {
  const output = document.createElement("span");
  try {
    // Temml draws \pmb with a style attribute, which a Content-Security-Policy refuses.
    const macros = { "\\pmb": "\\boldsymbol" };
    // `trust` is off by default, which refuses links, images and styles. The sizes are in em and pt.
    temml.render(tex, output, { displayMode, macros, throwOnError: true, maxSize: [20, 200] });
  } catch {
    return undefined;
  }
  for (const reference of output.querySelectorAll("[href]")) reference.removeAttribute("href");
  return output;
}

/** To a triple click, each formula would end the paragraph. */
function selectParagraph(event: Event): void {
  if ((event as UIEvent).detail !== 3) return;
  const block = (event.target as Element).closest(
    ".formula.displayed, .prose :is(p, li, td, th, h3, h4, h5, h6)",
  );
  if (block?.querySelector("math"))
    getSelection()?.setBaseAndExtent(block, 0, block, block.childNodes.length);
}

function render(element: HTMLElement): void {
  const root = element.getRootNode();
  if (!(root instanceof ShadowRoot)) return;
  if (!root.adoptedStyleSheets.includes(sheet)) root.adoptedStyleSheets = [...root.adoptedStyleSheets, sheet];
  root.addEventListener("click", selectParagraph);
  const displayMode = element.classList.contains("displayed");
  const output = toMathML(element.dataset.tex ?? "", { displayMode });
  if (!output) return;
  element.firstChild?.replaceWith(output);
  // A wide formula scrolls, which the keyboard must be able to do too.
  if (displayMode) element.tabIndex = 0;
}

/** Replaces a formula's source with its MathML, unless the element has left the document. */
export async function typeset(element: HTMLElement): Promise<void> {
  waiting.push(element);
  if (waiting.length > 1) return;
  // The other formulas of this paint join the queue meanwhile.
  await undefined;
  const slices = new Slices();
  for (const next of waiting) {
    if (slices.isSpent) await slices.next();
    render(next);
  }
  waiting.length = 0;
}
