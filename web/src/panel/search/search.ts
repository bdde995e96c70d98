// Loaded when the reader first opens the search.
import { html, type TemplateResult } from "lit";
import { ChevronDown, ChevronUp, Search as SearchIcon, X } from "lucide";
import { iconButton } from "../buttons.ts";
import type { WindowedList } from "../feed/windowed-list.ts";
import type { TranscriptHost } from "../host.ts";
import { icon } from "../icon.ts";
import { isComposing } from "../keys.ts";
import { finishDrawing } from "../markdown/portions.ts";
import { type Toggle, WHOLE } from "../row-context.ts";
import type { Rows } from "../rows.ts";
import { Marks, rangesOf, scrollToRange } from "./marks.ts";
import { type Match, Matches } from "./matches.ts";

export interface SearchScope {
  readonly rows: Rows;
  readonly list: WindowedList;
  readonly host: TranscriptHost;
  toggle(key: string, name: string): Toggle;
  closed(): void;
}

/** Any case, and any run of white space for a space, as a line may break there. Formulas have their own minus. */
function patternOf(query: string): RegExp | undefined {
  if (!query.trim()) return undefined;
  return new RegExp(
    query
      .replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")
      .replaceAll("-", "[-−]")
      .replace(/^\s+/, " ")
      .replace(/(?<!^)\s+/g, "\\s+"),
    "gi",
  );
}

/** The search bar, which steps through the matches and opens what hides them. */
export class Search {
  readonly #scope: SearchScope;
  readonly #matches: Matches;
  readonly #marks: Marks;
  #current: Match | undefined;
  /** Whether the query has been counted once. */
  #isCounted = false;
  /** What was opened to show the current match. Each letter typed may pass another, and those should not stay open. */
  #opened: { key: string; name: string } | undefined;

  constructor(scope: SearchScope) {
    this.#scope = scope;
    this.#matches = new Matches(scope.rows, scope.host);
    this.#marks = new Marks(scope.list.feed, () => this.#currentRange());
  }

  get currentKey(): string | undefined {
    return this.#current?.key;
  }

  focus(): void {
    this.#scope.host.requestUpdate();
    setTimeout(() => {
      const root = this.#scope.list.scroller.getRootNode() as ParentNode;
      const field = root.querySelector<HTMLInputElement>(".search input");
      field?.focus({ preventScroll: true });
      field?.select();
    });
  }

  rowsChanged(): void {
    // The row above the first changed one shows its calls only while none follows it.
    void this.#count(this.#scope.rows.firstChanged - 1);
  }

  /** Ends the counting, and removes the marks. */
  stop(): void {
    this.#setQuery("");
  }

  view(): TemplateResult {
    const words = this.#scope.host.words();
    const { count } = this.#matches;
    const step = (by: number) => (this.#isCounted && count > 0 ? () => this.#step(by) : undefined);
    const summary = count > 0 ? words.match(this.#number() + 1, count) : words.noMatches;
    return html`<div class="search" role="search" @keydown=${(event: KeyboardEvent) => this.#onKey(event)}>
      ${icon(SearchIcon)}
      <input type="search" dir="auto" aria-label=${words.searchField} placeholder=${words.searchField} maxlength="500"
        @input=${(event: Event) => this.#setQuery((event.target as HTMLInputElement).value)}>
      <output>${this.#isCounted ? summary : ""}</output>
      ${iconButton(words.earlierMatch, ChevronUp, step(-1))}
      ${iconButton(words.laterMatch, ChevronDown, step(1))}
      ${iconButton(words.closeSearch, X, () => this.#close())}
    </div>`;
  }

  #close(): void {
    const row = this.#currentRow();
    this.stop();
    (row ?? this.#scope.list.scroller).focus({ preventScroll: true });
    this.#scope.closed();
  }

  #number(): number {
    return this.#current ? this.#matches.numberOf(this.#current) : -1;
  }

  #setQuery(query: string): void {
    this.#matches.pattern = patternOf(query);
    this.#scope.list.isPinned = false;
    this.#isCounted = false;
    this.#current = undefined;
    this.#marks.show(this.#matches.pattern);
    this.#scope.host.requestUpdate();
    void this.#count(0);
  }

  async #count(from: number): Promise<void> {
    if (!(await this.#matches.scan(from))) return;
    const last = this.#matches.count - 1;
    // Only typing moves the list. A match that arrives later is counted, and waits.
    if (!this.#isCounted) void this.#goTo(last);
    else if (this.#number() < 0) this.#current = this.#matches.at(last);
    this.#isCounted = true;
    this.#scope.host.requestUpdate();
  }

  #step(by: number): void {
    const { count } = this.#matches;
    if (this.#isCounted && count > 0) void this.#goTo((this.#number() + by + count) % count);
  }

  async #goTo(number: number): Promise<void> {
    const { list, host, toggle } = this.#scope;
    const match = this.#matches.at(number);
    this.#current = match;
    host.requestUpdate();
    if (!match) return;
    this.#openToggleOf(match);
    const box = this.#currentRow()?.getBoundingClientRect();
    const frame = list.scroller.getBoundingClientRect();
    if (!box || box.bottom < frame.top || box.top > frame.bottom) await list.reveal(match.index, "center");
    if (match !== this.#current) return;
    if (!this.#currentRange()) toggle(match.key, WHOLE).set(true);
    const range = this.#currentRange();
    if (range) scrollToRange(range, list.scroller);
    list.pin();
    this.#marks.show(this.#matches.pattern);
  }

  #openToggleOf({ key, passage: { toggle: name } }: Match): void {
    const { toggle } = this.#scope;
    const opened = this.#opened;
    if (opened?.key !== key || opened.name !== name) {
      if (opened) toggle(opened.key, opened.name).set(false);
      this.#opened = name && !toggle(key, name).on ? { key, name } : undefined;
    }
    if (name && !toggle(key, name).on) toggle(key, name).set(true);
  }

  #currentRow(): HTMLElement | undefined {
    const { list, rows } = this.#scope;
    return this.#current && list.element(rows.indexOf(this.#current.key, this.#current.index));
  }

  #currentRange(): Range | undefined {
    const match = this.#current;
    const { pattern } = this.#matches;
    const row = this.#currentRow();
    if (row) finishDrawing(row);
    const passages = [...(row?.querySelectorAll<HTMLElement>("[data-passage]") ?? [])];
    const passage = passages.find(({ dataset }) => dataset.passage === match?.passage.name);
    return match && pattern && passage
      ? rangesOf(pattern, passage, { from: match.inPassage, count: 1 })[0]
      : undefined;
  }

  #onKey(event: KeyboardEvent): void {
    if (isComposing(event)) return;
    if (event.key === "Escape") {
      // The key would otherwise also close a dialog around the panel.
      event.preventDefault();
      this.#close();
    }
    if (event.key === "Enter" && event.target instanceof HTMLInputElement)
      this.#step(event.shiftKey ? 1 : -1);
  }
}
