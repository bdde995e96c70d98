import { html, nothing, type TemplateResult } from "lit";
import type { ChatState, Message } from "../client/index.ts";
import type { TranscriptHost } from "./host.ts";
import { Marks, rangesOf, scrollToRange } from "./marks.ts";
import { kindOf, labelOf, messageView } from "./message-view.ts";
import { type Row, toRows } from "./rows.ts";
import { Search } from "./search.ts";
import { CLIP_LENGTH, type Toggle } from "./text-view.ts";
import { dayView } from "./time-view.ts";
import { hasFailed, type Outcome } from "./tool-view.ts";
import { contentText, oneLine } from "./values.ts";
import { WindowedList } from "./windowed-list.ts";

/** The part of a chat's state that is drawn. */
export interface Shown extends Pick<ChatState, "messages" | "source"> {
  readonly drafts: readonly unknown[];
}

/** One chat's rows, and what the reader did to them. Showing another chat starts a new one. */
export class Transcript {
  readonly list: WindowedList;
  search: Search | undefined;
  rows: readonly Row[] = [];
  /** What a screen reader is told of the newest message. */
  announcement = "";
  /** Whether messages arrived while the reader was further up. */
  hasUnseen = false;

  #source: Shown["source"] = "none";
  readonly #host: TranscriptHost;
  readonly #marks: Marks;
  readonly #opened = new Set<string>();
  readonly #unclipped = new Set<string>();
  #latest: readonly Message[] = [];
  #openedForMatch: string | undefined;
  #wasLive = false;
  #keys: readonly string[] = [];

  constructor(host: TranscriptHost) {
    this.#host = host;
    this.list = new WindowedList(
      (index) => this.#rowView(index),
      () => {
        this.hasUnseen = false;
        host.requestUpdate();
      },
    );
    this.#marks = new Marks(this.list.feed);
  }

  get length(): number {
    return this.rows.length;
  }

  sync({ messages, source }: Shown): void {
    this.#source = source;
    if (messages !== this.#latest) {
      const lastKey = this.#keys.at(-1);
      this.#latest = messages;
      this.#buildRows();
      const newest = this.rows.at(-1);
      if (this.#wasLive && newest && newest.key !== lastKey) {
        this.hasUnseen = !this.list.following;
        this.announcement = `${labelOf(newest.message)}: ${oneLine(contentText(newest.message.content), 300)}`;
      }
    }
    this.#wasLive = source === "live";
  }

  paint(): void {
    this.list.show(this.#keys);
    this.#marks.show(this.search?.pattern);
  }

  openSearch(closed: () => void): void {
    this.search ??= new Search(this.rows, {
      changed: () => this.#host.requestUpdate(),
      found: (row, offset) => void this.#showMatch(row, offset),
      closed: () => {
        this.search = undefined;
        closed();
      },
    });
  }

  close(): void {
    this.search?.close();
    this.#marks.show(undefined);
    this.list.close();
  }

  #buildRows(): void {
    this.rows = toRows(this.#latest);
    this.#keys = this.rows.map((row) => row.key);
    this.search?.setRows(this.rows);
  }

  /** Brings the place where attempts part into view. Call it after the `sync` that switched them. */
  async showAttempt(position: number): Promise<void> {
    const pressed = this.list.feed.querySelector(".attempts :focus");
    const pressedAt = pressed?.getBoundingClientRect().top ?? 0;
    this.paint();
    const index = this.rows.findIndex((row) => row.position >= position && kindOf(row.message) === "user");
    const row = await this.list.reveal(index < 0 ? this.rows.length - 1 : index, "auto");
    // The pressed arrow went with the former attempt's row. Its twin takes its focus and its place.
    const twin = pressed && row?.querySelector<HTMLElement>(`.attempts [aria-label="${pressed.ariaLabel}"]`);
    if (!twin) return;
    twin.focus({ preventScroll: true });
    this.list.scroller.scrollTop += twin.getBoundingClientRect().top - pressedAt;
  }

  async #showMatch({ key }: Row, offset: number): Promise<void> {
    // Each letter typed may pass another tool call, and those should not all stay open.
    if (this.#openedForMatch) this.#opened.delete(this.#openedForMatch);
    this.#openedForMatch = this.#opened.has(key) ? undefined : key;
    this.#opened.add(key);
    if (offset > CLIP_LENGTH) this.#unclipped.add(key);
    this.#host.requestUpdate();
    this.paint();
    const row = await this.list.reveal(this.#keys.indexOf(key), "center");
    const pattern = this.search?.currentKey === key && this.search.pattern;
    const range = row && pattern && rangesOf(pattern, row)[0];
    if (range) scrollToRange(range, this.list.scroller);
  }

  #toggle(keys: Set<string>, key: string): Toggle {
    return {
      on: keys.has(key),
      set: (on) => {
        if (on) keys.add(key);
        else keys.delete(key);
        this.paint();
      },
    };
  }

  #outcome(index: number): Outcome {
    const result = this.rows[index]?.result;
    if (result) return hasFailed(result.message) ? "failed" : "completed";
    const lastSpoken = this.rows.findLastIndex(
      ({ message }) => !["request", "tool"].includes(kindOf(message)),
    );
    return lastSpoken < index ? "waiting" : "unanswered";
  }

  #rowView(index: number): TemplateResult | typeof nothing {
    const row = this.rows[index];
    if (!row) return nothing;
    const { key, message, position } = row;
    const previous = this.rows[index - 1];
    const next = this.rows[index + 1];
    const isResult = previous?.result === row;
    const traits = {
      paired: row.result,
      result: isResult,
      // An agent's remark on the way to a tool call needs no line of actions.
      aside: kindOf(message) === "agent" && !hasFailed(message) && next && kindOf(next.message) === "tool",
      current: this.search?.currentKey === key,
    };
    const classes = Object.entries(traits).flatMap(([name, applies]) => (applies ? name : []));
    return html`<article class=${[kindOf(message), ...classes].join(" ")} part="message ${kindOf(message)}"
      data-index=${index} tabindex="-1" aria-label=${isResult ? "Result of the approval request" : labelOf(message)}
      aria-posinset=${index + 1} aria-setsize=${this.#source === "preview" ? -1 : this.rows.length}>
      ${isResult ? nothing : dayView(message, previous?.message)}
      ${messageView(message, {
        open: this.#toggle(this.#opened, key),
        whole: this.#toggle(this.#unclipped, key),
        outcome: kindOf(message) === "request" ? this.#outcome(index) : "completed",
        attempts: this.#host.attemptsAt(message, position),
        retry: this.#host.retryOf(message, previous?.message),
      })}
    </article>`;
  }
}
