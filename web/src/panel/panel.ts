import {
  type CSSResultGroup,
  html,
  LitElement,
  nothing,
  type PropertyDeclarations,
  type PropertyValues,
} from "lit";
import { keyed } from "lit/directives/keyed.js";
import { ArrowDown, GitBranch, Search, TriangleAlert } from "lucide";
import { Chat, type ChatState, type Message, type TokenSource } from "../client/index.ts";
import { Branches } from "./branches.ts";
import { iconButton } from "./buttons.ts";
import { composerView } from "./composer.ts";
import type { ToolViews } from "./host.ts";
import { icon } from "./icon.ts";
import { describeStatus } from "./status.ts";
import { emptyView, errorView, statusView } from "./status-view.ts";
import { frameStyles } from "./styles/frame.ts";
import { messageStyles } from "./styles/messages.ts";
import { proseStyles } from "./styles/prose.ts";
import { themeStyles } from "./styles/theme.ts";
import { Transcript } from "./transcript.ts";
import { proseOf } from "./values.ts";
import { type Words, wordsWith } from "./words.ts";

/** The detail of `chatfold-send` and `chatfold-retry`. */
export interface SendDetail {
  readonly workflow: number;
  readonly text: string;
  /** The checkpoint to fork from, or null to continue the latest chain. */
  readonly forkThreadTs: string | null;
}

/** `<chatfold-panel>` shows one chat, live. */
export class ChatfoldPanel extends LitElement {
  static override styles: CSSResultGroup = [themeStyles, frameStyles, messageStyles, proseStyles];
  static override properties: PropertyDeclarations = {
    url: {},
    workflow: {},
    token: {},
    composer: { type: Boolean },
    persist: { converter: (value) => value !== "false" },
    words: { attribute: false },
    toolViews: { attribute: false },
  };

  /** The server's URL. The default is the page's origin. */
  declare url: string | undefined;
  declare workflow: number | string | undefined;
  /** A token, or a function that returns a fresh one. */
  declare token: TokenSource | undefined;
  /** Whether to show the composer and Retry. */
  declare composer: boolean;
  /** False keeps the history out of IndexedDB. */
  declare persist: boolean;
  /** Replaces some or all of the panel's own words. */
  declare words: Partial<Words> | undefined;
  /** The embedder's own views of tool calls, by tool name. */
  declare toolViews: ToolViews | undefined;

  #words = wordsWith({});
  #branches: Branches | undefined;
  #chat: Chat | undefined;
  #transcript: Transcript | undefined;
  /** Why the attributes were refused. */
  #refusal = "";

  constructor() {
    super();
    this.composer = false;
    this.persist = true;
    this.addEventListener("keydown", (event) => {
      // The browser's own search cannot see the rows that are not rendered.
      if (event.key !== "f" || !(event.ctrlKey || event.metaKey) || !this.#transcript) return;
      event.preventDefault();
      this.#transcript.openSearch();
    });
  }

  override connectedCallback(): void {
    super.connectedCallback();
    this.requestUpdate();
  }

  override disconnectedCallback(): void {
    super.disconnectedCallback();
    this.#close();
  }

  protected override willUpdate(changed: PropertyValues<this>): void {
    // Frameworks pass a new function on every render, which is no reason to reconnect.
    const sameSource = typeof changed.get("token") === "function" && typeof this.token === "function";
    const newToken = changed.has("token") && (!sameSource || this.#chat?.state.error);
    if (newToken || changed.has("url") || changed.has("workflow") || changed.has("persist")) this.#close();
    if (!this.#chat && this.isConnected) this.#open();
    if (changed.has("words")) this.#words = wordsWith(this.words);
    this.#sync();
  }

  #sync(): void {
    if (!this.#chat || !this.#branches) return;
    const { messages, drafts, source } = this.#chat.state;
    this.#transcript?.sync({
      messages: this.#branches.apply(messages),
      drafts: this.#branches.forkThreadTs ? [] : drafts,
      source,
    });
  }

  protected override updated(): void {
    this.#transcript?.paint();
    if (this.#chat) this.dataset.fold = this.#chat.state.fold;
    else delete this.dataset.fold;
  }

  #open(): void {
    const { url, workflow, token, persist } = this;
    this.#refusal = "";
    if (!workflow || !token) return;
    const currentToken = () => (typeof this.token === "function" ? this.token() : (this.token ?? ""));
    try {
      this.#chat = new Chat({
        url: url || undefined,
        workflow,
        persist,
        token: typeof token === "function" ? currentToken : token,
      });
    } catch (error) {
      this.#refusal = (error as Error).message;
      return;
    }
    const chat = this.#chat;
    chat.subscribe((state) => {
      if (chat !== this.#chat) return;
      this.requestUpdate();
      this.#emit("chatfold-state", state);
    });
    const branches = new Branches(chat, (position) => {
      this.requestUpdate();
      this.#sync();
      if (position !== undefined) void this.#transcript?.showAttempt(position);
    });
    this.#branches = branches;
    this.#transcript = new Transcript({
      requestUpdate: () => this.requestUpdate(),
      words: () => this.#words,
      toolViews: () => this.toolViews,
      attachment: (id) => chat.attachment(id),
      attemptsAt: (message, position) => branches.attemptsAt(message, position),
      retryOf: (message, previous) => this.#retryOf(message, previous),
      editOf: () => undefined,
    });
  }

  /** A retry forks at the checkpoint's parent, so it suits only a message that is its checkpoint's first. */
  #retryOf(message: Message, previous: Message | undefined): (() => void) | undefined {
    if (!this.composer || message.message_type !== "user") return undefined;
    const text = proseOf(message.content);
    const fork = message.parent_ts;
    if (!text || !fork || previous?.thread_ts === message.thread_ts) return undefined;
    return () => this.#say("chatfold-retry", text, fork);
  }

  #showLatest(): void {
    this.#branches?.leave();
    this.#sync();
    this.#transcript?.paint();
    this.#transcript?.list.follow();
    this.requestUpdate();
  }

  #close(): void {
    const chat = this.#chat;
    this.#branches?.leave();
    this.#transcript?.close();
    this.#transcript = undefined;
    this.#chat = undefined;
    chat?.close();
  }

  #emit(type: string, detail: SendDetail | ChatState): boolean {
    return this.dispatchEvent(
      new CustomEvent(type, { detail, bubbles: true, composed: true, cancelable: true }),
    );
  }

  #say(type: string, text: string, forkThreadTs: string | null): boolean {
    const taken = this.#emit(type, { workflow: Number(this.workflow), text, forkThreadTs });
    if (taken) this.#showLatest();
    return taken;
  }

  protected override render(): unknown {
    const transcript = this.#transcript;
    const state = this.#chat?.state;
    return html`
      <div class="bar" part="header">
        <slot name="header"></slot>
        ${state ? statusView(state) : nothing}
        ${transcript?.length ? iconButton(this.#words.search, Search, () => transcript.openSearch()) : nothing}
      </div>
      ${
        // Keyed by server and workflow, so that a draft never moves to another chat.
        transcript && state && this.#branches
          ? keyed(`${this.url} ${this.workflow}`, this.#chatView(transcript, this.#branches, state))
          : html`<div class="body">${this.#refusal ? errorView({ kind: "rejected", message: this.#refusal }) : nothing}</div>`
      }
      <slot name="footer"></slot>`;
  }

  #chatView(transcript: Transcript, branches: Branches, state: ChatState): unknown {
    const { list, length } = transcript;
    const fork = branches.forkThreadTs;
    const status = describeStatus(state.channelValues.status);
    const isWorking = status?.tone === "working" && !fork && list.following && state.connection !== "offline";
    const warning = (text: string) => html`<div class="notice warning">${icon(TriangleAlert)}${text}</div>`;
    const moveOn = (move: () => void) => () => {
      move();
      list.scroller.focus({ preventScroll: true });
    };
    return html`
      ${transcript.search?.view()}
      <div aria-live="polite">
        ${state.incomplete ? warning("This history is incomplete: earlier messages have not arrived.") : nothing}
        ${branches.failed ? warning("The other attempt could not be loaded. Try again.") : nothing}
        ${
          fork
            ? html`<div class="notice">${icon(GitBranch)}You are viewing another attempt.
                <button type="button" class="text-button" @click=${moveOn(() => this.#showLatest())}>Back to latest</button></div>`
            : nothing
        }
      </div>
      <div class="body ${length > 0 ? "" : "empty"}">
        ${list.scroller}
        ${length === 0 ? emptyView(state) : nothing}
        ${isWorking && length > 0 ? html`<div class="activity" aria-hidden="true"><i></i><i></i><i></i></div>` : nothing}
        ${
          list.following
            ? nothing
            : html`<button type="button" class="jump" aria-label=${transcript.hasUnseen ? nothing : "Jump to the newest message"}
                @click=${moveOn(() => list.follow())}>${icon(ArrowDown)}${transcript.hasUnseen ? "New messages" : nothing}</button>`
        }
      </div>
      ${
        this.composer && !state.error
          ? composerView(fork ? "Continue from this attempt" : "Message the agent", (text) =>
              this.#say("chatfold-send", text, branches.forkThreadTs),
            )
          : nothing
      }
      <div class="announcer" aria-live="polite">${transcript.announcement}</div>`;
  }
}
