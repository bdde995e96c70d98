import type { ListState } from "../client/list-state.ts";

/** The next page loads when the end is this near. */
const NEAR_END_PX = 200;
/** How far down the list is loaded to find the open chat. */
const MAX_ROWS_TO_REVEAL = 2000;

/** Brings the open chat into view, and tells when the list needs another page. */
export class Scrolling {
  /** Whether the open chat's row has yet to be brought into view. */
  #revealing = false;

  noteOpened(workflow: number | string | undefined): void {
    this.#revealing = Boolean(workflow);
  }

  /** `findOpen` gives the open chat's row, if it is loaded. Returns whether to load more, for it or to fill the view. */
  settle(
    scroller: HTMLElement,
    { chats, loading, hasMore }: ListState,
    findOpen: () => HTMLElement | undefined,
  ): boolean {
    const item = this.#revealing ? findOpen() : undefined;
    if (item) revealIn(scroller, item);
    if (!loading) this.#revealing &&= !item && hasMore && chats.length < MAX_ROWS_TO_REVEAL;
    return (
      this.#revealing || scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < NEAR_END_PX
    );
  }
}

/** Unlike scrollIntoView, this leaves the host page where it is. */
function revealIn(scroller: HTMLElement, item: HTMLElement): void {
  const frame = scroller.getBoundingClientRect();
  const { top, bottom, height } = item.getBoundingClientRect();
  if (top < frame.top || bottom > frame.bottom)
    scroller.scrollTop += top - frame.top - (frame.height - height) / 2;
}
