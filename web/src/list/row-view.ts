import { html, nothing, type TemplateResult } from "lit";
import { keyed } from "lit/directives/keyed.js";
import { Archive, ArchiveRestore, Link, Pencil, Pin, PinOff, Trash2 } from "lucide";
import { MAX_TITLE_LENGTH } from "../client/list.ts";
import type { ListedChat } from "../client/list-state.ts";
import { icon } from "../panel/icon.ts";
import { describeStatus } from "../panel/status.ts";
import type { ListWords } from "./words.ts";

export type RowMode = "shown" | "renaming" | "sharing" | "deleting";

export interface RowOptions {
  readonly chat: ListedChat;
  readonly words: ListWords;
  readonly mode: RowMode;
  readonly href: string | undefined;
  readonly isOpen: boolean;
  /** One row is reached by Tab, and the others by the arrow keys. */
  readonly isTabStop: boolean;
  readonly hasActions: boolean;
  /** Whether it offers Pin and Archive too. */
  readonly canPost: boolean;
  readonly mayShare: boolean;
  pin(pinned: boolean): void;
  archive(archived: boolean): void;
  open(event: MouseEvent): void;
  enter(mode: RowMode): void;
  rename(title: string): void;
  delete(): void;
}

export function titleOf(chat: ListedChat, words: ListWords): string {
  return chat.title || chat.goal || words.untitled(chat.id);
}

/** Passes over the second click of a double click, which would act twice, or on a button that has just appeared. */
export function once(action: () => void): (event: UIEvent) => void {
  return (event) => {
    if (event.detail < 2) action();
  };
}

export function rowView(row: RowOptions): unknown {
  // After a redaction the field starts over, since what was typed in it began as the title.
  if (row.mode === "renaming") return keyed(row.chat.epoch, renameView(row));
  if (row.mode === "deleting") return deleteView(row);
  const { chat, words } = row;
  const title = titleOf(chat, words);
  const preview = chat.match?.thread_ts ? chat.match.snippet : chat.preview;
  const tabIndex = row.isTabStop ? 0 : -1;
  const current = row.isOpen ? "page" : nothing;
  const content = html`<span class="title" dir="auto" title=${title}>${title}</span>
    <span class="marks">${activityView(chat, words)}${chat.pinned ? markView(words.pinned, Pin) : nothing}${
      chat.archived ? markView(words.archived, Archive) : nothing
    }${chat.shared ? markView(words.shared, Link) : nothing}</span>
    <time datetime=${chat.updated_at}>${ageOf(chat.updated_at, words)}</time>
    <span class="preview" dir="auto">${preview ?? words.noPreview}</span>`;
  const tool = (mode: RowMode, label: string, hint: string, shape: typeof Pencil) =>
    html`<button type="button" class="icon-button" tabindex=${tabIndex} aria-label=${label} title=${hint}
      @click=${() => row.enter(mode)}>${icon(shape)}</button>`;
  const command = (name: string, shape: typeof Pencil, act: () => void) =>
    html`<button type="button" class="icon-button command" tabindex=${tabIndex} aria-label=${words.commandFor(name, title)} title=${name}
      @click=${once(act)}>${icon(shape)}</button>`;
  const { pinned, archived } = chat;
  const commands = [
    command(pinned ? words.unpin : words.pin, pinned ? PinOff : Pin, () => row.pin(!pinned)),
    command(archived ? words.unarchive : words.archive, archived ? ArchiveRestore : Archive, () =>
      row.archive(!archived),
    ),
    row.mayShare || chat.shared
      ? command(row.mayShare ? words.share : words.unshare, Link, () => row.enter("sharing"))
      : nothing,
  ];
  return html`${
    row.href
      ? html`<a class="row" part="row" href=${row.href} tabindex=${tabIndex} aria-current=${current} @click=${row.open}>${content}</a>`
      : html`<button type="button" class="row" part="row" tabindex=${tabIndex} aria-current=${current} @click=${row.open}>${content}</button>`
  }${
    row.hasActions
      ? html`<span class="tools">
          ${tool("renaming", words.renameChat(title), words.rename, Pencil)}
          ${row.canPost ? commands : nothing}
          ${tool("deleting", words.deleteChat(title), words.delete, Trash2)}
        </span>`
      : nothing
  }`;
}

function markView(label: string, shape: typeof Pencil): TemplateResult {
  return html`<span role="img" aria-label=${label} title=${label}>${icon(shape)}</span>`;
}

function renameView({ chat, words, rename, enter }: RowOptions): TemplateResult {
  function submit(event: SubmitEvent) {
    event.preventDefault();
    rename(String(new FormData(event.target as HTMLFormElement).get("title")).trim());
  }
  // As an attribute the title only starts the field off, so a change of the row leaves what was typed.
  return html`<form class="question" @submit=${submit}>
    <input name="title" class="field" dir="auto" autocomplete="off" aria-label=${words.titleField} required
      pattern=".*\\S.*" maxlength=${MAX_TITLE_LENGTH} value=${chat.title ?? ""} data-focus>
    <span class="answers">
      <button type="button" @click=${() => enter("shown")}>${words.cancel}</button>
      <button class="primary">${words.rename}</button>
    </span>
  </form>`;
}

function deleteView(row: RowOptions): TemplateResult {
  const { chat, words } = row;
  return html`<div class="question" role="group" aria-labelledby="question">
    <span id="question">${words.confirmDelete(titleOf(chat, words))}</span>
    <span class="answers">
      <button type="button" data-focus @click=${() => row.enter("shown")}>${words.cancel}</button>
      <button type="button" class="primary danger" @click=${once(row.delete)}>${words.delete}</button>
    </span>
  </div>`;
}

const RUN_TONES = { running: "working", waiting: "warning", failed: "danger", lost: "danger" } as const;
const TONE_WORDS = { working: "working", warning: "waiting", danger: "failed" } as const;

/** A run says what the chat is doing. For a writer that has no runs, its status channel does. */
function activityView({ run, status }: ListedChat, words: ListWords): unknown {
  const tone = run ? RUN_TONES[run as keyof typeof RUN_TONES] : describeStatus(status)?.tone;
  if (!tone || !(tone in TONE_WORDS)) return nothing;
  const label = words[TONE_WORDS[tone as keyof typeof TONE_WORDS]];
  return html`<span class="activity ${tone}" role="img" aria-label=${label} title=${label}></span>`;
}

const ageFormat = (unit: string) =>
  new Intl.NumberFormat(undefined, { style: "unit", unit, unitDisplay: "narrow" });
const DAY_MS = 86_400_000;
const AGES = [
  [DAY_MS, ageFormat("day")],
  [3_600_000, ageFormat("hour")],
  [60_000, ageFormat("minute")],
] as const;
const dayOfYear = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const monthOfYear = new Intl.DateTimeFormat(undefined, { month: "short", year: "numeric" });

function ageOf(time: string, words: ListWords): string {
  const date = new Date(time);
  const age = Date.now() - date.getTime();
  if (age >= 7 * DAY_MS) return (age < 300 * DAY_MS ? dayOfYear : monthOfYear).format(date);
  const [length, format] = AGES.find(([length]) => age >= length) ?? [];
  return length && format ? format.format(Math.floor(age / length)) : words.now;
}
