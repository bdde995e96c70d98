import { elementScroll, observeElementOffset, observeElementRect, Virtualizer } from "@tanstack/virtual-core";
import type { Rows } from "../rows.ts";

const ESTIMATED_HEIGHT = 120;
const PADDING_START = 12;
const PADDING_END = 44;
/** The window reaches this many rows to each side of the reader, and moves when they are within `MARGIN` of its edge. */
const REACH = 500;
const MARGIN = 150;
/** Browsers cut off an element that is much higher. */
const MAX_HEIGHT = 8_000_000;

/**
 * Says where each row lies. The virtualizer lays all of its items out again whenever one is added, so it is
 * given only a window of rows around the reader. Those before and after the window are padding.
 */
export class RowLayout {
  readonly #rows: Rows;
  readonly #scroller: HTMLElement;
  readonly #changed: () => void;
  readonly #virtualizer: Virtualizer<HTMLElement, HTMLElement>;
  /** The index of the window's first row, and the keys of its rows. An index into them is a slot. */
  #start = 0;
  #keys: readonly string[] = [];
  #rowsAfter = 0;
  /** The height that a row outside the window counts for. */
  #spareHeight = ESTIMATED_HEIGHT;
  /** The first row in the viewport that had been measured before the rows were last placed, or -1. */
  #firstSeenSlot = -1;

  constructor(rows: Rows, scroller: HTMLElement, changed: () => void) {
    this.#rows = rows;
    this.#scroller = scroller;
    this.#changed = changed;
    this.#virtualizer = new Virtualizer(this.#options());
    // What the reader has seen stays put when a row above it turns out to have another height.
    this.#virtualizer.shouldAdjustScrollPositionOnItemSizeChange = (
      item,
      _,
      { scrollOffset, itemSizeCache },
    ) => {
      const top = scrollOffset ?? 0;
      return itemSizeCache.has(item.key)
        ? item.end <= top
        : item.start < top || item.index < this.#firstSeenSlot;
    };
  }

  get height(): number {
    return this.#virtualizer.getTotalSize();
  }

  /** Takes in the rows as they are now, with the window around the row at `centre`, or else around the viewport. */
  update(centre = this.#indexAtViewport()): void {
    const count = this.#rows.length;
    let start = this.#start;
    let end = this.#rowsAfter === 0 ? count : Math.min(count, start + this.#keys.length);
    const nearsEdge = (start > 0 && centre < start + MARGIN) || (end < count && centre > end - MARGIN);
    if (nearsEdge || end - start > 2 * REACH + MARGIN) {
      start = Math.max(0, Math.min(centre, count) - REACH);
      end = Math.min(count, centre + REACH);
      this.#spareHeight = Math.min(ESTIMATED_HEIGHT, MAX_HEIGHT / count);
    }
    const keys = Array.from({ length: end - start }, (_, slot) => this.#rows.at(start + slot)?.key ?? "");
    const hasSameKeys =
      keys.length === this.#keys.length && keys.every((key, slot) => key === this.#keys[slot]);
    if (hasSameKeys && start === this.#start && count - end === this.#rowsAfter) return;
    this.#start = start;
    this.#keys = keys;
    this.#rowsAfter = count - end;
    this.#virtualizer.setOptions(this.#options());
  }

  /** The indexes of the rows in and near the viewport. */
  nearViewport(): number[] {
    return this.#virtualizer.getVirtualItems().map(({ index }) => this.#start + index);
  }

  /** Moves each row's element to its place, and then measures them. */
  place(elements: ReadonlyMap<number, HTMLElement>): void {
    const virtualizer = this.#virtualizer;
    const { startIndex = 0, endIndex = -1 } = virtualizer.range ?? {};
    const seen = this.#keys
      .slice(startIndex, endIndex + 1)
      .findIndex((key) => virtualizer.itemSizeCache.has(key));
    this.#firstSeenSlot = seen < 0 ? -1 : startIndex + seen;
    for (const [index, element] of elements) {
      const slot = index - this.#start;
      const item = virtualizer.measurementsCache[slot];
      element.dataset.slot = String(slot);
      // A row that is held outside the window is far from the viewport, wherever it is put.
      element.style.top = `${item?.start ?? -MAX_HEIGHT}px`;
    }
    virtualizer._willUpdate();
    virtualizer.measureElement(null);
    for (const element of elements.values()) virtualizer.measureElement(element);
    // During a scroll the virtualizer waits for its observer, and a frame would show rows at guessed places.
    if (this.#scroller.clientHeight === 0) return;
    const heights = [...elements].map(
      ([index, element]) => [index - this.#start, element.offsetHeight] as const,
    );
    for (const [slot, height] of heights) virtualizer.resizeItem(slot, height);
  }

  /** The row must be in the window. */
  async scrollTo(index: number, align: "auto" | "center"): Promise<void> {
    await new Promise((onSettled) =>
      this.#virtualizer.scrollToIndex(index - this.#start, { align, onSettled }),
    );
  }

  cancelScroll(): void {
    this.#virtualizer.cancelScroll();
  }

  close(): void {
    this.#virtualizer._didMount()();
  }

  #indexAtViewport(): number {
    const offset = this.#virtualizer.scrollOffset ?? 0;
    const item = this.#virtualizer.getVirtualItemForOffset(offset);
    if (!item) return this.#rows.length - 1;
    // Rows may have come or gone before this one.
    const former = this.#start + item.index;
    const index = this.#rows.indexOf(String(item.key), former);
    const intoPadding = Math.min(0, offset - item.start) + Math.max(0, offset - item.end);
    return Math.max(0, (index < 0 ? former : index) + Math.trunc(intoPadding / this.#spareHeight));
  }

  #options() {
    const keys = this.#keys;
    const paddingStart = PADDING_START + Math.round(this.#start * this.#spareHeight);
    return {
      count: keys.length,
      enabled: keys.length > 0,
      getItemKey: (slot: number) => keys[slot] ?? slot,
      indexAttribute: "data-slot",
      getScrollElement: () => this.#scroller,
      estimateSize: () => ESTIMATED_HEIGHT,
      initialOffset: () => paddingStart + keys.length * ESTIMATED_HEIGHT,
      anchorTo: "end" as const,
      // The list decides when to stay at the end. A row that the reader opens there must not pull the view.
      scrollEndThreshold: -1,
      overscan: 4,
      paddingStart,
      scrollPaddingStart: PADDING_START,
      paddingEnd: PADDING_END + Math.round(this.#rowsAfter * this.#spareHeight),
      scrollToFn: elementScroll,
      observeElementRect,
      observeElementOffset,
      onChange: this.#changed,
    };
  }
}
