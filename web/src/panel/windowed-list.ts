import {
  defaultRangeExtractor,
  elementScroll,
  observeElementOffset,
  observeElementRect,
  type Range,
  Virtualizer,
} from "@tanstack/virtual-core";
import { render } from "lit";
import { repeat } from "lit/directives/repeat.js";

const ESTIMATED_HEIGHT = 120;
/** How near the end, in pixels, still counts as being there. */
const END_SLACK = 24;

/**
 * A feed that holds only the rows near the viewport. It follows new rows while the reader is at its
 * end, and otherwise keeps their place.
 */
export class WindowedList {
  readonly scroller: HTMLElement = document.createElement("div");
  readonly feed = document.createElement("div");
  following = true;

  readonly #view: (index: number) => unknown;
  readonly #followingChanged: () => void;
  readonly #virtualizer: Virtualizer<HTMLElement, HTMLElement>;
  #keys: readonly string[] = [];
  #focusedKey: string | undefined;
  #lastTop = 0;
  #lastLayout = "";
  #painting = false;
  #stale = false;
  readonly #viewport = new ResizeObserver(() => this.#keepAtEnd());

  /** `view` gives one element, with its index as `data-index`. */
  constructor(view: (index: number) => unknown, followingChanged: () => void) {
    this.#view = view;
    this.#followingChanged = followingChanged;
    this.#virtualizer = new Virtualizer(this.#options());
    Object.assign(this.feed, { className: "feed", role: "feed", ariaLabel: "Messages" });
    Object.assign(this.scroller, {
      className: "scroller",
      tabIndex: 0,
      role: "group",
      ariaLabel: "Chat history",
    });
    this.scroller.append(this.feed);
    this.scroller.addEventListener("scroll", () => this.#noticeScroll());
    this.scroller.addEventListener("keydown", (event) => this.#onKey(event));
    this.feed.addEventListener("focusin", (event) => {
      this.#focusedKey = this.#keys[this.#indexAround(event.target)];
    });
    this.#viewport.observe(this.scroller);
  }

  /** Renders the rows that have these keys. Call it once the scroller is in the document. */
  show(keys: readonly string[]): void {
    if (keys !== this.#keys) {
      this.#noticeScroll();
      this.#keys = keys;
      this.#virtualizer.setOptions(this.#options());
    }
    this.#paint();
  }

  follow(): void {
    this.#virtualizer.cancelScroll();
    this.#setFollowing(true);
    this.#lastLayout = "";
    this.#keepAtEnd();
  }

  /** Stops following until the reader is next at the end. */
  stay(): void {
    this.#setFollowing(false);
  }

  /** Scrolls a row into view, and gives its element unless the reader scrolled away first. */
  async reveal(index: number, align: "auto" | "center"): Promise<HTMLElement | undefined> {
    this.stay();
    await new Promise((onSettled) => this.#virtualizer.scrollToIndex(index, { align, onSettled }));
    this.#noticeScroll();
    return this.element(index);
  }

  element(index: number): HTMLElement | undefined {
    return this.feed.querySelector<HTMLElement>(`[data-index="${index}"]`) ?? undefined;
  }

  close(): void {
    this.#viewport.disconnect();
    this.#virtualizer._didMount()();
  }

  #options() {
    const keys = this.#keys;
    return {
      count: keys.length,
      enabled: keys.length > 0,
      getItemKey: (index: number) => keys[index] ?? index,
      getScrollElement: () => this.scroller,
      estimateSize: () => ESTIMATED_HEIGHT,
      initialOffset: () => keys.length * ESTIMATED_HEIGHT,
      rangeExtractor: (range: Range) => this.#withFocusedRow(defaultRangeExtractor(range)),
      anchorTo: "end" as const,
      overscan: 4,
      paddingStart: 12,
      scrollPaddingStart: 12,
      paddingEnd: 44,
      scrollToFn: elementScroll,
      observeElementRect,
      observeElementOffset,
      onChange: () => this.#paint(),
    };
  }

  /** Removing the row that has the focus would send the keyboard back to the top of the page. */
  #withFocusedRow(indexes: number[]): number[] {
    const focused = this.#focusedKey ? this.#keys.indexOf(this.#focusedKey) : -1;
    return focused < 0 || indexes.includes(focused) ? indexes : [...indexes, focused].sort((a, b) => a - b);
  }

  /** Measuring a row calls back here, so this repeats until the rows stand still. */
  #paint(): void {
    this.#stale = true;
    if (this.#painting) return;
    this.#painting = true;
    try {
      while (this.#stale) {
        this.#stale = false;
        this.#placeRows();
      }
    } finally {
      this.#painting = false;
    }
    this.#keepAtEnd();
  }

  #placeRows(): void {
    const virtualizer = this.#virtualizer;
    const items = virtualizer.getVirtualItems();
    this.feed.style.height = `${virtualizer.getTotalSize()}px`;
    const root = this.feed.getRootNode() as ShadowRoot;
    const focused = root.activeElement as HTMLElement | null;
    render(
      repeat(
        items,
        (item) => item.key,
        (item) => this.#view(item.index),
      ),
      this.feed,
    );
    // Lit may move a row that stays, and a move drops the focus.
    if (focused !== root.activeElement) focused?.focus({ preventScroll: true });
    const elements = [...this.feed.children] as HTMLElement[];
    for (const [at, element] of elements.entries()) element.style.top = `${items[at]?.start}px`;
    virtualizer._willUpdate();
    virtualizer.measureElement(null);
    for (const element of elements) virtualizer.measureElement(element);
  }

  #keepAtEnd(): void {
    const { scrollHeight, clientHeight } = this.scroller;
    // Only a change of layout moves the list, or a slow scroll away from the end would be pulled back.
    const layout = `${scrollHeight} ${clientHeight} ${this.#keys.at(-1)}`;
    if (layout === this.#lastLayout) return;
    this.#lastLayout = layout;
    if (!this.following) return;
    this.scroller.scrollTop = scrollHeight;
    this.#lastTop = this.scroller.scrollTop;
  }

  #noticeScroll(): void {
    const { scrollTop, scrollHeight, clientHeight } = this.scroller;
    if (clientHeight === 0) return;
    if (scrollHeight - clientHeight - scrollTop <= END_SLACK) this.#setFollowing(true);
    else if (scrollTop < this.#lastTop) this.#setFollowing(false);
    this.#lastTop = scrollTop;
  }

  #setFollowing(following: boolean): void {
    if (following === this.following) return;
    this.following = following;
    this.#followingChanged();
  }

  #indexAround(target: EventTarget | null): number {
    return Number((target as Element).closest<HTMLElement>("[data-index]")?.dataset.index ?? -1);
  }

  /** The keys of ARIA's feed pattern, and Home and End, whose native animation would stop short. */
  #onKey(event: KeyboardEvent): void {
    if (event.target instanceof HTMLPreElement) return;
    const current = this.#indexAround(event.target);
    const last = this.#keys.length - 1;
    const moves: Record<string, number> = { Home: 0, End: last };
    if (current >= 0) Object.assign(moves, { PageUp: current - 1, PageDown: current + 1 });
    const index = moves[event.key];
    if (index === undefined || index < 0 || index > last) return;
    event.preventDefault();
    void this.reveal(index, "auto").then((row) => {
      row?.focus({ preventScroll: true });
      if (event.key === "End") this.follow();
    });
  }
}
