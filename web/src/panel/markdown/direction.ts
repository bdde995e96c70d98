const RIGHT_TO_LEFT = /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]/;
const BLOCKS = "p, li, ul, ol, blockquote, table, th, td, h3, h4, h5, h6";

/** By most of its words, since an Arabic sentence often starts with a Latin name. Code has no say. */
function directionOf(block: Element): string | undefined {
  const copy = block.cloneNode(true) as Element;
  for (const code of copy.querySelectorAll("code, .code-block, .formula, .source")) code.remove();
  const words = copy.textContent.match(/[\p{L}\p{M}]+/gu);
  if (!words) return undefined;
  const lead = words.reduce((sum, word) => sum + (RIGHT_TO_LEFT.test(word) ? 1 : -1), 0);
  return lead > 0 || (lead === 0 && RIGHT_TO_LEFT.test(words[0])) ? "rtl" : "ltr";
}

/** Lays out each block in its own language's direction. The blocks go into a left-to-right element. */
export function setDirections(root: DocumentFragment): void {
  if (!RIGHT_TO_LEFT.test(root.textContent)) return;
  for (const block of root.querySelectorAll(BLOCKS)) {
    const direction = directionOf(block);
    const inherited = block.parentElement?.closest("[dir]")?.getAttribute("dir") ?? "ltr";
    if (direction && direction !== inherited) block.setAttribute("dir", direction);
  }
}
