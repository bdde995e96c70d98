import type { ChatState, Message, SearchMatch } from "../client/index.ts";
import { isMatch } from "../client/match.ts";
import { announcementOf } from "./announcement.ts";
import { Editor } from "./editor.ts";
import { draftKeyOf, isCutOff, kindOf, partsOf } from "./entry.ts";
import { handleKey } from "./feed/keyboard.ts";
import { WindowedList } from "./feed/windowed-list.ts";
import type { TranscriptHost } from "./host.ts";
import { Lazy } from "./lazy.ts";
import { arrivingMarkdown } from "./markdown/prose.ts";
import { type Toggle, WHOLE } from "./row-context.ts";
import { drawRow } from "./row-view.ts";
import { type Row, Rows } from "./rows.ts";
import type { Search } from "./search/search.ts";
import { textOf } from "./values.ts";

/** Of the messages that arrive together, a screen reader hears this many of the last. */
const MAX_ANNOUNCED = 3;

const searching = new Lazy(async () => {
  // An answer that was cut off is searched as it is shown.
  const [module] = await Promise.all([import("./search/search.ts"), arrivingMarkdown.load()]);
  return module;
});

/** The part of a chat's state that is drawn. */
export type TranscriptState = Pick<ChatState, "messages" | "drafts" | "source" | "epoch">;

/** One chat's rows, and what the reader did to them. Showing another chat starts a new one. */
export class Transcript {
  readonly list: WindowedList;
  search: Search | undefined;
  /** What a screen reader is told of the newest messages. A draft is silent until it is one. */
  announcement = "";
  /** Whether messages arrived while the reader was further up. */
  hasUnseen = false;
  /** The message to bring into view, once the whole history is there. */
  sought: SearchMatch | undefined;

  readonly #host: TranscriptHost;
  readonly #rows = new Rows();
  /** Each toggle that is on, as its name and its row's key. */
  readonly #toggles = new Set<string>();
  readonly #editors = new Map<string, Editor>();
  #shown: TranscriptState = { messages: [], drafts: [], source: "none", epoch: 0 };
  /** The messages that `announcement` tells of. */
  #announced: readonly Message[] = [];
  /** The row that was sought last, which stays marked. */
  #foundKey: string | undefined;
  #isClosed = false;

  constructor(host: TranscriptHost) {
    this.#host = host;
    this.list = new WindowedList(
      this.#rows,
      (index, article) => this.#draw(index, article),
      () => {
        this.hasUnseen = false;
        host.requestUpdate();
      },
    );
    this.list.scroller.addEventListener("keydown", (event) => handleKey(this.list, event));
    // Ahead of Ctrl+F, so that the search bar gets the first letters typed.
    this.list.scroller.addEventListener("focusin", () => void searching.load(), { once: true });
  }

  get length(): number {
    return this.#rows.length;
  }

  sync(shown: TranscriptState): void {
    const before = this.#shown;
    const keyAt = (index: number) => this.#rows.at(index)?.key;
    const lastKey = keyAt(this.length - 1);
    const lastMessageKey = keyAt(before.messages.length - 1);
    this.#shown = shown;
    if (shown.messages !== before.messages) this.#withdrawAnnouncement();
    // The viewer has a file and its name as they were.
    if (shown.epoch !== before.epoch) this.list.feed.querySelector("dialog")?.close();
    // An edit from before a reload may hold text that has been redacted since.
    if (shown.epoch !== before.epoch && before.source !== "live") this.#editors.clear();
    if (!this.#rows.update(shown.messages, this.#readyDrafts(shown))) return;
    this.search?.rowsChanged();
    if (before.source !== "live") return;
    if (keyAt(this.length - 1) !== lastKey) this.hasUnseen = !this.list.following;

    const count = shown.messages.length;
    const wasAppended = keyAt(before.messages.length - 1) === lastMessageKey;
    const added = wasAppended ? Math.min(count - before.messages.length, MAX_ANNOUNCED) : Math.min(count, 1);
    if (added > 0) this.#announce(shown.messages.slice(-added));
  }

  paint(): void {
    const { history, messages } = this.#host.words();
    if (this.list.scroller.ariaLabel !== history) this.list.scroller.ariaLabel = history;
    if (this.list.feed.ariaLabel !== messages) this.list.feed.ariaLabel = messages;
    this.list.show();
    if (this.sought && this.#shown.source === "live") void this.#showSought(this.sought);
  }

  /** Opens the search bar, or goes back to it. */
  openSearch(): void {
    void searching.load().then((module) => {
      if (!module || this.#isClosed) return;
      this.search ??= new module.Search({
        rows: this.#rows,
        list: this.list,
        host: this.#host,
        toggle: (key, name) => this.#toggle(key, name),
        closed: () => {
          this.search = undefined;
        },
      });
      this.search.focus();
    });
  }

  /** Brings the place where attempts part into view. Call it after the `sync` that switched them. */
  async showAttempt(position: number): Promise<void> {
    const pressed = this.list.feed.querySelector(".attempts :focus");
    const pressedAt = pressed?.getBoundingClientRect().top ?? 0;
    const { messages } = this.#shown;
    const forkTs = messages[position]?.thread_ts;
    let at = position;
    while (
      messages[at] &&
      messages[at]?.thread_ts === forkTs &&
      !this.#host.attemptsAt(messages[at] as Message, at)
    )
      at++;
    const index = this.#rows.indexOfPosition(messages[at]?.thread_ts === forkTs ? at : position);
    this.paint();
    const row = await this.list.reveal(index < 0 ? this.length - 1 : index, "auto");
    // The pressed arrow went with the former attempt's row. The same arrow of the new row takes its focus and its place.
    const arrows = [...(row?.querySelectorAll<HTMLElement>(".attempts button") ?? [])];
    const sameArrow = pressed && arrows.find(({ ariaLabel }) => ariaLabel === pressed.ariaLabel);
    if (!sameArrow) return;
    sameArrow.focus({ preventScroll: true });
    this.list.scroller.scrollTop += sameArrow.getBoundingClientRect().top - pressedAt;
  }

  close(): void {
    this.#isClosed = true;
    this.search?.stop();
    this.list.close();
  }

  async #showSought(match: SearchMatch): Promise<void> {
    this.sought = undefined;
    const position = this.#shown.messages.findIndex((message) => isMatch(message, match));
    const index = this.#rows.indexOfPosition(position);
    if (index < 0) return;
    this.#foundKey = this.#rows.at(index)?.key;
    this.list.show();
    const row = await this.list.reveal(index, "center");
    if (!row) return;
    // Of a message that is taller than the view, the start is shown.
    const { scroller } = this.list;
    scroller.scrollTop += Math.min(0, row.getBoundingClientRect().top - scroller.getBoundingClientRect().top);
    this.list.pin();
  }

  /** The first drafts wait a moment for the code that mends their Markdown, or they would show it raw. */
  #readyDrafts({ drafts }: TranscriptState): TranscriptState["drafts"] {
    if (drafts.length === 0 || arrivingMarkdown.module || arrivingMarkdown.failed) return drafts;
    void arrivingMarkdown.load().then(() => this.#host.requestUpdate());
    return [];
  }

  /** An announcement stays in the page, where it must not outlast a message that is rewritten or gone. */
  #withdrawAnnouncement(): void {
    if (this.#announced.every((message) => this.#shown.messages.lastIndexOf(message) >= 0)) return;
    this.#announced = [];
    this.announcement = "";
  }

  #announce(messages: readonly Message[]): void {
    this.#announced = messages;
    const text = messages.map((message) => announcementOf(message, this.#host.words())).join("\n");
    // A live region whose text stays the same says nothing.
    this.announcement = text === this.announcement ? `${text}\u00a0` : text;
  }

  #articleOf(key: string): HTMLElement | undefined {
    return this.list.element(this.#rows.indexOf(key));
  }

  /** Draws a change that the reader made to a row, and keeps the view still. */
  #redraw(key: string, anchor: Element | undefined = this.#articleOf(key)): void {
    if (anchor) this.list.showAround(anchor);
  }

  #toggle(key: string, name: string): Toggle {
    const id = `${name}\0${key}`;
    return {
      on: this.#toggles.has(id),
      set: (on, anchor) => {
        if (on) this.#toggles.add(id);
        else this.#toggles.delete(id);
        this.#redraw(key, anchor);
      },
    };
  }

  /** The row's open editor. One that was open before a reload is made again, and one for other words goes. */
  #editorOf({ key, message }: Row): Editor | undefined {
    const { fields } = this.#host;
    const name = `edit ${key}`;
    const text = fields.get(name);
    let editor = this.#editors.get(key);
    const close = () => {
      this.#editors.delete(key);
      fields.set(name, undefined);
    };
    if (!editor && text !== undefined) {
      editor = new Editor(editableText(message), text, {
        typed: (typed) => fields.set(name, typed),
        closed: () => {
          close();
          this.#redraw(key);
        },
      });
      this.#editors.set(key, editor);
    }
    if (editor && editor.original !== editableText(message)) close();
    return this.#editors.get(key);
  }

  #startEditing({ key, message }: Row): void {
    this.#host.fields.set(`edit ${key}`, editableText(message));
    this.#redraw(key);
    const field = this.#articleOf(key)?.querySelector("textarea");
    field?.focus();
    field?.setSelectionRange(field.value.length, field.value.length);
  }

  #draw(index: number, article: HTMLElement): void {
    const host = this.#host;
    const row = this.#rows.at(index) as Row;
    const { key, message, position, isDraft = false } = row;
    const previous = this.#shown.messages[position - 1];
    const sendEdit = !isDraft && kindOf(message) === "user" ? host.editOf(message, previous) : undefined;
    const isCopied = this.list.isCopied(index);
    const context = {
      host,
      words: host.words(),
      isDraft,
      isStreamed: isDraft || (kindOf(message) === "agent" && draftKeyOf(message) !== ""),
      isCutOff: isCutOff(message),
      toggle: (name: string) => ({
        ...this.#toggle(key, name),
        ...(isCopied && name === WHOLE && { on: true }),
      }),
      redraw: () => this.paint(),
    };
    drawRow(article, this.#rows, index, {
      ...context,
      isCurrent: (this.search ? this.search.currentKey : this.#foundKey) === key,
      setSize: this.#shown.source === "preview" ? -1 : this.length,
      attempts: isDraft ? undefined : host.attemptsAt(message, position),
      retry: isDraft ? undefined : host.retryOf(message, previous),
      edit: sendEdit && (() => this.#startEditing(row)),
      editor: this.#editorOf(row)?.view(sendEdit, context),
    });
  }
}

function editableText(message: Message): string {
  return partsOf(message)
    .flatMap(({ type, text }) => (type === "text" ? textOf(text) : []))
    .join("\n\n");
}
