import { html, nothing, type TemplateResult } from "lit";
import { ArrowDown, GitBranch, TriangleAlert } from "lucide";
import { Conversation } from "../client/conversation.ts";
import type { ActionTarget, Chat, ChatError, Message, SearchMatch } from "../client/index.ts";
import { composerView } from "./composer.ts";
import { Controls, type SendEvent } from "./controls.ts";
import type { DataParts } from "./data-views.ts";
import { Dock } from "./dock.ts";
import { callsOf } from "./entry.ts";
import type { Ratings } from "./feedback.ts";
import type { AttemptArrows, DataViews, FeedbackView, ToolViews } from "./host.ts";
import { icon } from "./icon.ts";
import { hasTouchScreen } from "./keys.ts";
import { Lazy } from "./lazy.ts";
import type { Outbox } from "./outbox.ts";
import { type Status, statusOf } from "./status.ts";
import { emptyView, errorView } from "./status-view.ts";
import { Transcript } from "./transcript.ts";
import type { Words } from "./words.ts";

const rating = new Lazy(() => import("./feedback.ts"));
const dataViews = new Lazy(() => import("./data-views.ts"));

/** The public properties of `<chatfold-panel>` that a chat's view reads. */
export interface PanelProperties {
  readonly composer: boolean;
  readonly action: ActionTarget | undefined;
  readonly attachments: boolean | string | undefined;
  readonly feedback: boolean;
  readonly toolViews: ToolViews | undefined;
  readonly dataViews: DataViews | undefined;
  readonly renderRoot: ParentNode;
  requestUpdate(): void;
}

/** What a chat's view needs of the element besides its public properties. */
export interface ChatViewHost {
  words(): Words;
  emit(type: SendEvent, text: string, forkThreadTs: string | null): boolean;
}

/** All that the panel shows below its header, for one connection to one chat. */
export class ChatView {
  readonly chat: Chat;
  readonly transcript: Transcript;
  readonly #panel: PanelProperties;
  readonly #outbox: Outbox;
  readonly #conversation: Conversation;
  readonly #controls: Controls;
  readonly #dock: Dock;
  #ratings: Ratings | undefined;
  #attemptFailed = false;
  #dataParts: DataParts | undefined;

  constructor(chat: Chat, outbox: Outbox, panel: PanelProperties, { words, emit }: ChatViewHost) {
    const requestUpdate = () => panel.requestUpdate();
    this.chat = chat;
    this.#panel = panel;
    this.#outbox = outbox;
    this.#conversation = new Conversation(chat);
    this.#conversation.subscribe(requestUpdate);
    this.#controls = new Controls(chat, this.#conversation, {
      words,
      emit,
      requestUpdate,
      isEnabled: () => panel.composer,
      moveFocus: () => this.#moveFocus(),
      followChat: () => this.#followChat(),
      edited: (id, text, before) => outbox.keepUntilSaved(id, text, before),
    });
    this.#dock = new Dock(this.#controls, outbox, panel.renderRoot as ShadowRoot, requestUpdate);
    this.transcript = new Transcript({
      fields: outbox.fields,
      words,
      requestUpdate,
      toolViews: () => panel.toolViews,
      attachment: (id) => chat.attachment(id),
      epoch: () => chat.state.epoch,
      attemptsAt: (_, position) => this.#attemptsAt(position),
      retryOf: (message, previous) => this.#controls.retryOf(message, previous),
      feedbackOn: (message, redraw) => this.#feedbackOn(message, redraw),
      editOf: (message, previous) => this.#controls.editOf(message, previous),
    });
  }

  get status(): Status | undefined {
    return statusOf(this.chat.state, this.#conversation.state, this.#controls.words);
  }

  /** Takes in the chat's state and the panel's properties. Call it before each `view`. */
  sync(): void {
    this.#conversation.action = this.#panel.action;
    this.#outbox.follow(this.#controls);
    this.#syncTranscript();
  }

  /** A search finds its words in the latest attempt. Call it before `sync`. */
  showMatch(match: SearchMatch): void {
    if (!match.thread_ts) return;
    if (this.#conversation.state.leaf) this.#conversation.showLatest();
    this.transcript.sought = match;
  }

  dropFiles(files: Iterable<File>): void {
    if (this.#panel.composer) this.#outbox.attach(files, this.#acceptedFiles(), this.#controls.words);
  }

  close(): void {
    this.transcript.close();
    this.chat.close();
  }

  /** With an `error`, that is shown in place of the messages. */
  view(error: ChatError | null): TemplateResult {
    const { words } = this.#controls;
    const { state } = this.chat;
    const { leaf, drafts } = this.#conversation.state;
    const { list, length, hasUnseen } = this.transcript;
    const isBusy = this.status?.tone === "working" || this.#controls.isStarting;
    const showsActivity = isBusy && !leaf && drafts.length === 0 && list.following && length > 0;
    const warning = (text: string) => html`<div class="notice warning">${icon(TriangleAlert)}${text}</div>`;
    const moveOn = (move: () => void) => () => {
      move();
      this.#followChat();
      list.scroller.focus({ preventScroll: true });
    };
    return html`
      ${this.transcript.search?.view()}
      <div aria-live="polite">
        ${state.incomplete ? warning(words.incomplete) : nothing}
        ${this.#attemptFailed ? warning(words.attemptFailed) : nothing}
        ${
          leaf
            ? html`<div class="notice">${icon(GitBranch)}${words.otherAttempt}
                <button type="button" class="text-button" @click=${moveOn(() => this.#conversation.showLatest())}>${words.backToLatest}</button></div>`
            : nothing
        }
      </div>
      <div class="body ${length > 0 ? "" : "empty"}">
        ${list.scroller}
        ${error ? errorView(error, words) : length === 0 ? emptyView(state, words) : nothing}
        ${showsActivity ? html`<div class="activity" aria-hidden="true"><i></i><i></i><i></i></div>` : nothing}
        ${
          list.following
            ? nothing
            : html`<button type="button" class="jump" aria-label=${hasUnseen ? nothing : words.jumpToNewest}
                @click=${moveOn(() => {})}>${icon(ArrowDown)}${hasUnseen ? words.newMessages : nothing}</button>`
        }
      </div>
      ${error ? nothing : this.#dock.view()}
      ${this.#panel.composer && !error ? composerView(this.#outbox, this.#controls, this.#acceptedFiles()) : nothing}
      <div class="announcer" aria-live="polite">${this.transcript.announcement}</div>`;
  }

  /** Files travel only in an action, since the events carry none. */
  #acceptedFiles(): string | undefined {
    const { attachments } = this.#panel;
    if (!this.#controls.canPost || attachments == null || String(attachments) === "false") return undefined;
    return String(attachments) === "true" ? "" : String(attachments);
  }

  #syncTranscript(): void {
    const { state } = this.#conversation;
    const views = this.#panel.dataViews;
    if (views && !dataViews.module && !dataViews.failed)
      void dataViews.load().then(() => this.#panel.requestUpdate());
    if (views !== this.#dataParts?.views)
      this.#dataParts = views && dataViews.module && new dataViews.module.DataParts(views);
    const { messages, drafts } = this.#dataParts?.add(state) ?? state;
    const { source, epoch } = this.chat.state;
    this.transcript.sync({ messages, drafts, source, epoch });
  }

  /** An agent's remark on the way to a tool call is no answer. */
  #feedbackOn(message: Message, redraw: () => void): FeedbackView | undefined {
    const isAnswer = message.message_type === "agent" && callsOf(message).length === 0;
    if (
      !this.#panel.feedback ||
      !this.#controls.canPost ||
      !isAnswer ||
      typeof message.message_id !== "string"
    )
      return undefined;
    const requestUpdate = () => this.#panel.requestUpdate();
    if (rating.module)
      this.#ratings ??= new rating.module.Ratings(this.#controls, this.#outbox.fields, requestUpdate);
    else if (!rating.failed) void rating.load().then(requestUpdate);
    return this.#ratings?.view(message, redraw);
  }

  #attemptsAt(position: number): AttemptArrows | undefined {
    const fork = this.#conversation.forkAt(position);
    if (!fork) return undefined;
    const show = (attempt: number) => void this.#showAttempt(fork.leaves[attempt] as string, position);
    return { shown: fork.index, count: fork.leaves.length, show };
  }

  async #showAttempt(leaf: string, position: number): Promise<void> {
    // The transcript must learn of the switch before it is painted, to keep the pressed arrow in its place.
    const before = this.#conversation.state.leaf;
    const unsubscribe = this.#conversation.subscribe((state) => {
      if (state.leaf === before) return;
      unsubscribe();
      this.#syncTranscript();
      void this.transcript.showAttempt(position);
    });
    try {
      await this.#conversation.showAttempt(leaf);
      this.#attemptFailed = false;
    } catch {
      this.#attemptFailed = true;
    }
    unsubscribe();
    this.#panel.requestUpdate();
  }

  #followChat(): void {
    if (this.chat.state.connection === "closed") return;
    this.#attemptFailed = false;
    // The fork that this tab has just asked for would not end the look at a kept attempt.
    if (this.#conversation.keepsAttempt) this.#conversation.showLatest();
    this.#syncTranscript();
    this.transcript.paint();
    this.transcript.list.follow();
    this.#panel.requestUpdate();
  }

  /** On a touch screen, focusing the composer would cover the chat with the keyboard. */
  #moveFocus(): void {
    const field = this.#panel.renderRoot.querySelector<HTMLElement>(".composer textarea");
    const target = field && !hasTouchScreen() ? field : this.transcript.list.scroller;
    target.focus({ preventScroll: true });
  }
}
