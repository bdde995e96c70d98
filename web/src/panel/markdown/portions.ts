// A long text is drawn over several frames, since drawing it at once would stall the page. Its end comes first,
// which is what a reader sees who has reloaded or scrolls up.
import type { Token } from "markdown-it";
import type { Words } from "../words.ts";
import { blocksOf } from "./elements.ts";

/** A portion has this many characters or more, and usually less than twice as many. */
const PORTION_LENGTH = 8000;

/** For each element that is not yet whole, a function that draws one more portion. */
const unfinished = new Map<Element, () => void>();

/** Cuts between top-level blocks. */
function portionsOf(tokens: readonly Token[], length: number): Token[][] {
  const portions: Token[][] = [[]];
  let drawn = 0;
  let nextCut = PORTION_LENGTH;
  for (const token of tokens) {
    const startsBlock = token.level === 0 && token.nesting >= 0;
    if (startsBlock && drawn >= nextCut && length - drawn >= PORTION_LENGTH) {
      portions.push([]);
      nextCut = drawn + PORTION_LENGTH;
    }
    portions.at(-1)?.push(token);
    drawn += token.content.length;
  }
  return portions;
}

/** Fills an empty element with the tokens of a text of this length. */
export function drawInPortions(
  element: Element,
  tokens: readonly Token[],
  length: number,
  words: Words,
): void {
  const portions = portionsOf(tokens, length);
  function drawNext(): void {
    element.prepend(blocksOf(portions.pop() ?? [], words));
    if (portions.length === 0) unfinished.delete(element);
  }
  function drawLater(): void {
    if (unfinished.get(element) !== drawNext) return;
    requestAnimationFrame(() => {
      if (!element.isConnected) unfinished.delete(element);
      if (unfinished.get(element) === drawNext) drawNext();
      drawLater();
    });
  }
  unfinished.set(element, drawNext);
  drawNext();
  drawLater();
}

/** Draws what is left inside `root` now, for code that is about to read or change it. */
export function finishDrawing(root: Element): void {
  for (const [element, drawNext] of unfinished) {
    while (root.contains(element) && unfinished.has(element)) drawNext();
  }
}
