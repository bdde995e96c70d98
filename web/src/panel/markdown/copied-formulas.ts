import { selectionAround } from "../selection.ts";
import { create } from "./elements.ts";

/** Shows the selected formulas as their TeX until the next frame. The browser copies MathML one symbol to a line. */
export function showSelectedTeX(root: Element): void {
  const selection = selectionAround(root);
  if (!selection) return;
  for (const formula of root.querySelectorAll<HTMLElement>(".formula")) {
    if (!selection.intersectsNode(formula)) continue;
    const tex = formula.appendChild(create("span", "tex", formula.dataset.source));
    requestAnimationFrame(() => tex.remove());
    // A part of a formula has no TeX of its own.
    const hasStart = formula.contains(selection.startContainer);
    const hasEnd = formula.contains(selection.endContainer);
    if (hasStart) selection.setStart(formula, 0);
    if (hasEnd) selection.setEndAfter(tex);
    const { startContainer, startOffset, endContainer, endOffset } = selection;
    if (hasStart || hasEnd)
      getSelection()?.setBaseAndExtent(startContainer, startOffset, endContainer, endOffset);
  }
}
