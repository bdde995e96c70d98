import { indexOfElement } from "./feed.ts";
import type { WindowedList } from "./windowed-list.ts";

/** Tab visits the controls of one row and then leaves the list, or a long chat would never let it out. */
function confineTab(list: WindowedList, target: Element): void {
  const rows = [...list.feed.children] as HTMLElement[];
  const frame = list.scroller.getBoundingClientRect();
  const current =
    rows.find((row) => row.contains(target)) ??
    (list.following ? rows.at(-1) : rows.find((row) => row.getBoundingClientRect().bottom > frame.top));
  for (const row of rows) row.inert = row !== current;
  // By then the browser has moved the focus.
  setTimeout(() => {
    for (const row of rows) row.inert = false;
  });
}

/** The keys of ARIA's feed pattern, and Home and End, whose native animation would stop short. */
function moveFocus(list: WindowedList, event: KeyboardEvent): void {
  const current = indexOfElement(event.target as Element);
  const last = list.length - 1;
  const moves: Record<string, number> = { Home: 0, End: last };
  if (current >= 0) Object.assign(moves, { PageUp: current - 1, PageDown: current + 1 });
  const index = moves[event.key];
  if (index === undefined || index < 0 || index > last) return;
  event.preventDefault();
  void list.reveal(index, "auto").then((row) => {
    row?.focus({ preventScroll: true });
    if (event.key === "End") list.follow();
  });
}

export function handleKey(list: WindowedList, event: KeyboardEvent): void {
  const [target] = event.composedPath() as HTMLElement[];
  if (event.key === "Tab") confineTab(list, event.target as Element);
  if (target?.isContentEditable || target?.matches("pre, textarea, input, select, dialog *")) return;
  moveFocus(list, event);
  if (event.key !== "a" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  list.selectAll();
}
