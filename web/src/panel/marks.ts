/** One letter may occur a hundred thousand times in a long response. */
const MAX_MARKS_PER_MESSAGE = 500;
const CONTROLS = ".meta, .code-bar, .day, .badge, time, button, dt";

/** Where a pattern occurs in an element's text, also across the elements that colour or style it. */
export function rangesOf(pattern: RegExp, element: Element): Range[] {
  const pieces: { node: Node; start: number }[] = [];
  let text = "";
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  for (let node = walker.nextNode(); node; node = walker.nextNode()) {
    if (node.parentElement?.closest(CONTROLS)) continue;
    pieces.push({ node, start: text.length });
    text += node.nodeValue;
  }
  const ranges: Range[] = [];
  for (const { index, 0: found } of text.matchAll(pattern)) {
    const end = index + found.length;
    const first = pieces.findLast(({ start }) => start <= index);
    const last = pieces.findLast(({ start }) => start < end);
    if (!first || !last || ranges.length === MAX_MARKS_PER_MESSAGE) break;
    const range = new Range();
    range.setStart(first.node, index - first.start);
    range.setEnd(last.node, end - last.start);
    ranges.push(range);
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

/** Marks a search's matches in the rows that are rendered, as they come and go. */
export class Marks {
  readonly #feed: HTMLElement;
  readonly #observer = new MutationObserver(() => this.#mark());
  #pattern: RegExp | undefined;
  #ranges: Range[] = [];

  constructor(feed: HTMLElement) {
    this.#feed = feed;
  }

  show(pattern: RegExp | undefined): void {
    if (pattern === this.#pattern) return;
    this.#pattern = pattern;
    if (pattern) this.#observer.observe(this.#feed, { subtree: true, childList: true, characterData: true });
    else this.#observer.disconnect();
    this.#mark();
  }

  #mark(): void {
    // The registry belongs to the document, so the panels of a page share one entry.
    const highlight = CSS.highlights.get("chatfold-match") ?? new Highlight();
    CSS.highlights.set("chatfold-match", highlight);
    for (const range of this.#ranges) highlight.delete(range);
    const pattern = this.#pattern;
    this.#ranges = pattern ? [...this.#feed.children].flatMap((row) => rangesOf(pattern, row)) : [];
    for (const range of this.#ranges) highlight.add(range);
  }
}
