import { showSelectedTeX } from "../markdown/copied-formulas.ts";
import { finishDrawing } from "../markdown/portions.ts";
import type { Rows } from "../rows.ts";
import { Feed } from "./feed.ts";
import { RowLayout } from "./layout.ts";

/** How near the end, in pixels, still counts as being there. */
const END_SLACK = 24;

/**
 * A scrolling feed that holds only the rows near the viewport. It follows new rows while the reader is at its
 * end, and otherwise keeps their place.
 */
export class WindowedList {
  readonly scroller: HTMLElement = document.createElement("div");
  following = true;
  /** While set, the list stays where it is even at its end. The reader's going to the end clears it. */
  isPinned = false;

  readonly #rows: Rows;
  readonly #feed: Feed;
  readonly #layout: RowLayout;
  readonly #followingChanged: () => void;
  readonly #viewport = new ResizeObserver(() => this.#keepAtEnd());
  /** The row that the list is scrolling to. */
  #destination: { index: number } | undefined;
  /** The rows that are drawn whole while the browser copies a selection. */
  #copied: ReadonlySet<number> = new Set();
  /** The first and last row, while they are drawn for a selection to end in. */
  #ends: readonly number[] = [];
  #lastTop = 0;
  #lastLayout = "";
  #painting = false;
  #needsPlacing = false;
  #needsDrawing = false;

  constructor(rows: Rows, draw: (index: number, article: HTMLElement) => void, followingChanged: () => void) {
    this.#rows = rows;
    this.#followingChanged = followingChanged;
    this.#feed = new Feed(rows, draw);
    this.#layout = new RowLayout(rows, this.scroller, () => this.#paint());
    Object.assign(this.scroller, { className: "scroller", tabIndex: 0, role: "group" });
    this.scroller.append(this.feed);
    this.scroller.addEventListener("scroll", () => this.#noticeScroll());
    document.addEventListener("copy", this.#prepareCopy, true);
    this.#viewport.observe(this.scroller);
  }

  get feed(): HTMLElement {
    return this.#feed.element;
  }

  get length(): number {
    return this.#rows.length;
  }

  /** Draws the rows as they are now. Call it once the scroller is in the document. */
  show(): void {
    if (this.feed.hasChildNodes()) this.#noticeScroll();
    this.#needsDrawing = true;
    this.#paint();
  }

  follow(): void {
    this.#layout.cancelScroll();
    this.#destination = undefined;
    this.isPinned = false;
    this.#setFollowing(true);
    this.#lastLayout = "";
    this.#paint();
  }

  /** Keeps what is in view now from being scrolled away by what arrives. */
  pin(): void {
    this.#noticeScroll();
    this.isPinned = true;
  }

  /** Draws a change of one row's height that the reader asked for, and keeps `anchor`, in that row, where it is. */
  showAround(anchor: Element): void {
    const { top } = anchor.getBoundingClientRect();
    this.#setFollowing(false);
    this.#needsDrawing = true;
    this.#paint();
    if (anchor.isConnected) this.scroller.scrollTop += anchor.getBoundingClientRect().top - top;
    this.#noticeScroll();
  }

  /** Scrolls a row into view, and gives its element unless the reader scrolled away first. */
  async reveal(index: number, align: "auto" | "center"): Promise<HTMLElement | undefined> {
    const destination = { index };
    this.#destination = destination;
    this.#setFollowing(false);
    this.#paint();
    await this.#layout.scrollTo(index, align);
    if (this.#destination === destination) this.#destination = undefined;
    this.#noticeScroll();
    return this.element(index);
  }

  element(index: number): HTMLElement | undefined {
    return this.#feed.article(index);
  }

  /** Whether the row is drawn whole to be copied. */
  isCopied(index: number): boolean {
    return this.#copied.has(index);
  }

  selectAll(): void {
    this.#ends = [0, this.length - 1];
    this.#paint();
    this.#ends = [];
    const first = this.element(0);
    const last = this.element(this.length - 1);
    if (first && last) getSelection()?.setBaseAndExtent(first, 0, last, last.childNodes.length);
  }

  close(): void {
    document.removeEventListener("copy", this.#prepareCopy, true);
    this.#viewport.disconnect();
    this.#layout.close();
  }

  /** The browser copies what is in the document once this event is over. */
  readonly #prepareCopy = (): void => {
    this.#fillSelection();
    showSelectedTeX(this.feed);
  };

  /** Draws the selection's middle. */
  #fillSelection(): void {
    const selected = this.#feed.selected();
    const [first = 0, last = 0] = [selected[0], selected.at(-1)];
    const between = Array.from({ length: last - first - 1 }, (_, offset) => first + 1 + offset);
    this.#copied = new Set([...between, ...selected.filter((index) => this.#feed.selectsAcrossCut(index))]);
    if (this.#copied.size === 0) return;
    this.#feed.show([...this.#layout.nearViewport(), ...this.#feed.held(), ...this.#copied], {
      redraw: true,
    });
    finishDrawing(this.feed);
    // They must be gone before the next frame measures them.
    requestAnimationFrame(() => {
      this.#copied = new Set();
      this.show();
    });
  }

  /** Measuring a row calls back here, so this repeats until the rows stand still. */
  #paint(): void {
    this.#needsPlacing = true;
    if (this.#painting) return;
    this.#painting = true;
    try {
      while (this.#needsPlacing) {
        this.#needsPlacing = false;
        this.#placeRows();
      }
    } finally {
      this.#painting = false;
    }
    this.#keepAtEnd();
  }

  #placeRows(): void {
    const feed = this.#feed;
    const layout = this.#layout;
    layout.update(this.following ? this.length - 1 : this.#destination?.index);
    const indexes = [...layout.nearViewport(), ...feed.held(), ...this.#ends];
    this.feed.style.height = `${layout.height}px`;

    const { focused } = feed;
    const focusedRow = focused?.closest("article");
    const redraw = this.#needsDrawing;
    this.#needsDrawing = false;
    const elements = feed.show(indexes, { redraw });
    // A control or a row that goes would send the keyboard back to the top of the page.
    if (focused && !feed.focused) {
      [focused, focusedRow, this.scroller]
        .find((element) => element?.isConnected)
        ?.focus({ preventScroll: true });
    }
    layout.place(elements);
  }

  #keepAtEnd(): void {
    const { scrollHeight, clientHeight } = this.scroller;
    // Only a change of layout moves the list, or a slow scroll away from the end would be pulled back.
    const layout = `${scrollHeight} ${clientHeight} ${this.#rows.at(this.length - 1)?.key}`;
    if (layout === this.#lastLayout) return;
    this.#lastLayout = layout;
    if (!this.following) return;
    if (this.isPinned) this.#setFollowing(this.#isAtEnd);
    else this.scroller.scrollTop = scrollHeight;
    this.#lastTop = this.scroller.scrollTop;
  }

  get #isAtEnd(): boolean {
    const { scrollTop, scrollHeight, clientHeight } = this.scroller;
    return scrollHeight - clientHeight - scrollTop <= END_SLACK;
  }

  #noticeScroll(): void {
    const { scrollTop, clientHeight } = this.scroller;
    if (clientHeight === 0 || this.#destination) return;
    if (this.#isAtEnd && !this.following && scrollTop > this.#lastTop) this.isPinned = false;
    if (this.#isAtEnd) this.#setFollowing(true);
    else if (scrollTop < this.#lastTop) this.#setFollowing(false);
    this.#lastTop = scrollTop;
  }

  #setFollowing(following: boolean): void {
    if (following === this.following) return;
    this.following = following;
    this.#followingChanged();
  }
}
