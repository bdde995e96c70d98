import { html, type TemplateResult } from "lit";
import { ChevronDown, ChevronUp, Search as SearchIcon, X } from "lucide";
import type { Message } from "../client/index.ts";
import { iconButton } from "./buttons.ts";
import { contextLabels } from "./context-view.ts";
import { icon } from "./icon.ts";
import type { Row } from "./rows.ts";
import { toolTexts } from "./tool-view.ts";
import { contentText } from "./values.ts";

/** The longest that a search holds the page before it lets other work in. */
const SLICE_MS = 12;

/** Where the pattern first occurs in the one of a message's texts that has it earliest, or Infinity. */
function firstOffset(message: Message, pattern: RegExp): number {
  const texts = [contentText(message.content), ...toolTexts(message), contextLabels(message).join("\n")];
  return Math.min(...texts.map((text) => text.search(pattern)).filter((offset) => offset >= 0));
}

export interface SearchListener {
  changed(): void;
  /** The reader moved to a match, which ends at `offset` of its text. */
  found(row: Row, offset: number): void;
  closed(): void;
}

/** Finds the messages that hold a text, in the whole history. */
export class Search {
  /** Undefined while the query is empty. */
  pattern: RegExp | undefined;
  currentKey: string | undefined;
  readonly #listener: SearchListener;
  #rows: readonly Row[];
  #query = "";
  #offsets = new WeakMap<Message, number>();
  #matches: Row[] = [];
  #scans = 0;
  #scanned = false;

  constructor(rows: readonly Row[], listener: SearchListener) {
    this.#rows = rows;
    this.#listener = listener;
  }

  setRows(rows: readonly Row[]): void {
    this.#rows = rows;
    void this.#scan();
  }

  close(): void {
    this.#scans++;
    this.#listener.closed();
  }

  view(): TemplateResult {
    const step = (by: number) => (this.#matches.length > 0 ? () => this.#step(by) : undefined);
    return html`<div class="search" role="search" @keydown=${(event: KeyboardEvent) => this.#onKey(event)}>
      ${icon(SearchIcon)}
      <input type="search" aria-label="Search this chat" placeholder="Search this chat" maxlength="500"
        @input=${(event: Event) => this.#setQuery((event.target as HTMLInputElement).value)}>
      <output>${this.#summary()}</output>
      ${iconButton("Earlier match", ChevronUp, step(-1))}
      ${iconButton("Later match", ChevronDown, step(1))}
      ${iconButton("Close search", X, () => this.close())}
    </div>`;
  }

  #summary(): string {
    if (!this.pattern || !this.#scanned) return "";
    return this.#matches.length > 0 ? `${this.#current() + 1} of ${this.#matches.length}` : "No matches";
  }

  #current(): number {
    return this.#matches.findIndex((row) => row.key === this.currentKey);
  }

  #setQuery(query: string): void {
    this.#query = query;
    this.pattern = query.trim() ? new RegExp(query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "gi") : undefined;
    this.#offsets = new WeakMap();
    this.#matches = [];
    this.#scanned = false;
    this.currentKey = undefined;
    this.#listener.changed();
    void this.#scan();
  }

  async #scan(): Promise<void> {
    const scan = ++this.#scans;
    const { pattern } = this;
    if (!pattern) return;
    const matches: Row[] = [];
    let pauseAt = performance.now() + SLICE_MS;
    for (const row of this.#rows) {
      let offset = this.#offsets.get(row.message);
      if (offset === undefined) {
        if (performance.now() > pauseAt) {
          await new Promise((resolve) => setTimeout(resolve));
          if (scan !== this.#scans) return;
          pauseAt = performance.now() + SLICE_MS;
        }
        offset = firstOffset(row.message, pattern);
        this.#offsets.set(row.message, offset);
      }
      if (Number.isFinite(offset)) matches.push(row);
    }
    const isFirstScan = !this.#scanned;
    this.#matches = matches;
    this.#scanned = true;
    // Only typing moves the list. A match that arrives later is counted, and waits.
    if (isFirstScan) this.#goTo(matches.at(-1));
    else if (this.#current() < 0) this.currentKey = matches.at(-1)?.key;
    this.#listener.changed();
  }

  #step(by: number): void {
    this.#goTo(this.#matches.at((this.#current() + by) % this.#matches.length));
  }

  #goTo(row: Row | undefined): void {
    this.currentKey = row?.key;
    if (row) this.#listener.found(row, (this.#offsets.get(row.message) ?? 0) + this.#query.length);
  }

  #onKey(event: KeyboardEvent): void {
    if (event.isComposing) return;
    if (event.key === "Escape") {
      // The key would otherwise also close a dialog around the panel.
      event.preventDefault();
      this.close();
    }
    if (event.key === "Enter" && event.target instanceof HTMLInputElement)
      this.#step(event.shiftKey ? 1 : -1);
  }
}
