// The keys of a list's rows.
import type { RowMode } from "./row-view.ts";

export interface Rows {
  items: HTMLElement[];
  /** The chat whose row asks a question. */
  asking: number | undefined;
  /** Absent in a list without actions. */
  ask?: (id: number, mode: RowMode) => void;
}

export function onRowKey(event: KeyboardEvent, { items, asking, ask }: Rows): void {
  const item = (event.target as HTMLElement).closest("li");
  if (!item || event.isComposing || event.altKey || event.ctrlKey || event.metaKey) return;
  const [id, at] = [Number(item.dataset.workflow), items.indexOf(item)];
  const goTo = (index: number) => () =>
    items[index]?.querySelector<HTMLElement>("[data-focus], .row")?.focus();
  const enter = (mode: RowMode) => ask && (() => ask(id, mode));
  const commands: Record<string, (() => void) | undefined> =
    asking === id
      ? { Escape: enter("shown") }
      : {
          ArrowUp: goTo(at - 1),
          ArrowDown: goTo(at + 1),
          Home: goTo(0),
          End: goTo(items.length - 1),
          F2: enter("renaming"),
          Delete: enter("deleting"),
        };
  const command = commands[event.key];
  if (!command) return;
  event.preventDefault();
  command();
}

/** A held Enter presses a button again and again. */
export function ignoreHeldKey(event: KeyboardEvent): void {
  if (event.repeat && event.key === "Enter") event.preventDefault();
}
