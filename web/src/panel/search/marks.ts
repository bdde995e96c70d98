import { BLOCK_END } from "../markdown/plain.ts";

/** One letter may occur a hundred thousand times in a long response. */
const MAX_MARKS_PER_PASSAGE = 500;
const UNSEARCHED = ".code-bar, style, script, [hidden]";
const BLOCKS = "p, li, ul, ol, td, th, pre, blockquote, hr, h3, h4, h5, h6, div, .formula, .source";

interface TextSpan {
  readonly node: Node;
  readonly start: number;
}

/** A node's text as search/passages.ts would give it, and where in it each text node starts. */
export function shownText(root: Node): { text: string; pieces: TextSpan[] } {
  const pieces: TextSpan[] = [];
  let text = "";
  function visit(node: Node): void {
    if (node instanceof Text) {
      pieces.push({ node, start: text.length });
      text += node.data;
    }
    if (!(node instanceof Element)) return;
    const isSkipped = node.matches(UNSEARCHED);
    const edge = isSkipped || node.matches(BLOCKS) ? BLOCK_END : "";
    text += node.tagName === "BR" ? "\n" : edge;
    // A code block has white space between its bar and its code, which is not shown.
    const children = node.matches(".code-block") ? node.children : node.childNodes;
    if (!isSkipped) for (const child of children) visit(child);
    text += edge;
  }
  visit(root);
  return { text, pieces };
}

/** Where a pattern occurs in a passage's element, also across the elements that colour or style its text. */
export function rangesOf(
  pattern: RegExp,
  passage: Element,
  { from = 0, count = MAX_MARKS_PER_PASSAGE } = {},
): Range[] {
  const { text, pieces } = shownText(passage);
  const ranges: Range[] = [];
  let at = 0;
  const pieceAt = (offset: number) => {
    while ((pieces[at + 1]?.start ?? Number.POSITIVE_INFINITY) <= offset) at++;
    return pieces[at] as TextSpan;
  };
  let number = 0;
  for (const { index, 0: found } of text.matchAll(pattern)) {
    if (number++ < from) continue;
    const end = index + found.length;
    const range = new Range();
    const place = ({ node, start }: TextSpan, offset: number) =>
      [node, Math.max(0, Math.min(offset - start, (node as Text).length))] as const;
    range.setStart(...place(pieceAt(index), index));
    range.setEnd(...place(pieceAt(end - 1), end));
    if (ranges.push(range) === count) break;
  }
  return ranges;
}

/** Scrolls each box between a range and `outermost` so that the range shows. The page itself stays put. */
export function scrollToRange(range: Range, outermost: Element): void {
  for (
    let box = range.startContainer.parentElement;
    box && outermost.contains(box);
    box = box.parentElement
  ) {
    const target = range.getBoundingClientRect();
    const frame = box.getBoundingClientRect();
    if (target.top < frame.top || target.bottom > frame.bottom)
      box.scrollTop += target.top - frame.top - frame.height / 2;
    if (target.left < frame.left || target.right > frame.right)
      box.scrollLeft += target.left - frame.left - frame.width / 2;
  }
}

/** Marks a search's matches in the rows that are in the document, as they come and go. */
export class Marks {
  readonly #feed: HTMLElement;
  readonly #current: () => Range | undefined;
  readonly #observer = new MutationObserver(() => this.#mark());
  readonly #marked = new Map<string, Range[]>();
  #pattern: RegExp | undefined;

  /** `current` gives the match that the reader is at. */
  constructor(feed: HTMLElement, current: () => Range | undefined) {
    this.#feed = feed;
    this.#current = current;
  }

  show(pattern: RegExp | undefined): void {
    this.#pattern = pattern;
    if (pattern) this.#observer.observe(this.#feed, { subtree: true, childList: true, characterData: true });
    else this.#observer.disconnect();
    this.#mark();
  }

  #mark(): void {
    const pattern = this.#pattern;
    const passages = [...this.#feed.querySelectorAll("[data-passage]")];
    const current = pattern && this.#current();
    this.#replace("chatfold-match", pattern ? passages.flatMap((passage) => rangesOf(pattern, passage)) : []);
    this.#replace("chatfold-current-match", current ? [current] : []);
  }

  /** The registry belongs to the document, so the panels of a page share its entries. */
  #replace(name: string, ranges: Range[]): void {
    const highlight = CSS.highlights.get(name) ?? new Highlight();
    CSS.highlights.set(name, highlight);
    for (const range of this.#marked.get(name) ?? []) highlight.delete(range);
    for (const range of ranges) highlight.add(range);
    this.#marked.set(name, ranges);
  }
}
