import { html, nothing, type TemplateResult } from "lit";
import type { Chat, Message } from "../client/index.ts";
import { Branches } from "./branches.ts";
import { Marks, rangesOf, scrollToRange } from "./marks.ts";
import { kindOf, labelOf, messageView } from "./message-view.ts";
import { type Row, toRows } from "./rows.ts";
import { Search } from "./search.ts";
import { CLIP_LENGTH, type Toggle } from "./text-view.ts";
import { dayView } from "./time-view.ts";
import { hasFailed, type Outcome } from "./tool-view.ts";
import { contentText, oneLine, proseOf } from "./values.ts";
import { WindowedList } from "./windowed-list.ts";

export interface TranscriptHost {
  canRetry(): boolean;
  requestUpdate(): void;
  retry(text: string, forkThreadTs: string): void;
}

/** One chat's rows, and what the reader did to them. Showing another chat starts a new one. */
export class Transcript {
  readonly list: WindowedList;
  readonly branches: Branches;
  search: Search | undefined;
  rows: readonly Row[] = [];
  /** What a screen reader is told of the newest message. */
  announcement = "";
  /** Whether messages arrived while the reader was further up. */
  hasUnseen = false;

  readonly #chat: Chat;
  readonly #host: TranscriptHost;
  readonly #marks: Marks;
  readonly #opened = new Set<string>();
  readonly #unclipped = new Set<string>();
  #latest: readonly Message[] = [];
  #openedForMatch: string | undefined;
  #wasLive = false;
  #keys: readonly string[] = [];

  constructor(chat: Chat, host: TranscriptHost) {
    this.#chat = chat;
    this.#host = host;
    this.list = new WindowedList(
      (index) => this.#rowView(index),
      () => {
        this.hasUnseen = false;
        host.requestUpdate();
      },
    );
    this.#marks = new Marks(this.list.feed);
    this.branches = new Branches(chat, (position) => void this.#showAttempt(position));
  }

  /** Takes in the chat's state. */
  sync(): void {
    const { messages, source } = this.#chat.state;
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

  /** Goes to the end of the latest chain. */
  showLatest(): void {
    this.branches.leave();
    this.#buildRows();
    this.paint();
    this.list.follow();
    this.#host.requestUpdate();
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
    this.branches.leave();
    this.search?.close();
    this.#marks.show(undefined);
    this.list.close();
  }

  #buildRows(): void {
    this.rows = toRows(this.branches.apply(this.#latest));
    this.#keys = this.rows.map((row) => row.key);
    this.search?.setRows(this.rows);
  }

  async #showAttempt(position: number | undefined): Promise<void> {
    this.#host.requestUpdate();
    if (position === undefined) return;
    const pressed = this.list.feed.querySelector(".attempts :focus");
    const pressedAt = pressed?.getBoundingClientRect().top ?? 0;
    this.#buildRows();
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

  /** A retry forks at the checkpoint's parent, so it suits only a message that is its checkpoint's first. */
  #retry(message: Message, previous: Message | undefined): (() => void) | undefined {
    if (!this.#host.canRetry() || kindOf(message) !== "user") return undefined;
    const text = proseOf(message.content);
    const fork = message.parent_ts;
    if (!text || !fork || previous?.thread_ts === message.thread_ts) return undefined;
    return () => this.#host.retry(text, fork);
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
      aria-posinset=${index + 1} aria-setsize=${this.#chat.state.source === "preview" ? -1 : this.rows.length}>
      ${isResult ? nothing : dayView(message, previous?.message)}
      ${messageView(message, {
        open: this.#toggle(this.#opened, key),
        whole: this.#toggle(this.#unclipped, key),
        outcome: kindOf(message) === "request" ? this.#outcome(index) : "completed",
        attempts: this.branches.attemptsAt(message, position),
        retry: this.#retry(message, previous?.message),
      })}
    </article>`;
  }
}
