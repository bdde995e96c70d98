import {
  type CSSResultGroup,
  html,
  LitElement,
  nothing,
  type PropertyDeclarations,
  type PropertyValues,
} from "lit";
import { keyed } from "lit/directives/keyed.js";
import { Search } from "lucide";
import { serverURL } from "../client/api.ts";
// Not by the client's index, which would bring the list of chats into the first paint.
import { Chat } from "../client/chat.ts";
import type { ActionTarget, ChatError, ChatState, SearchMatch, TokenSource } from "../client/index.ts";
import { retryDelay } from "../client/time.ts";
import { iconButton } from "./buttons.ts";
import { ChatView } from "./chat-view.ts";
import type { DataViews, ToolViews } from "./host.ts";
import { Outbox } from "./outbox.ts";
import { errorView, noChatView, statusView } from "./status-view.ts";
import { controlStyles } from "./styles/controls.ts";
import { frameStyles } from "./styles/frame.ts";
import { messageStyles } from "./styles/messages.ts";
import { proseStyles } from "./styles/prose.ts";
import { themeStyles } from "./styles/theme.ts";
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
  static override styles: CSSResultGroup = [
    themeStyles,
    frameStyles,
    controlStyles,
    messageStyles,
    proseStyles,
  ];
  static override properties: PropertyDeclarations = {
    url: {},
    workflow: {},
    token: {},
    composer: { converter: (value) => value !== null && value !== "false" },
    action: {},
    attachments: {},
    feedback: { converter: (value) => value !== "false" },
    persist: { converter: (value) => value !== "false" },
    match: { type: Object },
    words: { attribute: false },
    toolViews: { attribute: false },
    dataViews: { attribute: false },
  };

  /** The server's URL. The default is the page's origin. */
  declare url: string | undefined;
  declare workflow: number | string | undefined;
  /** A token, or a function that returns a fresh one. */
  declare token: TokenSource | undefined;
  /** Whether to show the composer and the other controls. */
  declare composer: boolean;
  /** Where to post what the user does. Without it, the panel only raises events for sending and retrying. */
  declare action: ActionTarget | undefined;
  /** Lets the user attach files: of any kind, or of those listed as in a file input's `accept`. */
  declare attachments: boolean | string | undefined;
  /** False leaves out the thumbs and comments, which answers have with `composer` and `action`. */
  declare feedback: boolean;
  /** False keeps the history and unsent text out of the browser's storage. */
  declare persist: boolean;
  /** The match of a search's row: the chat opens at that message. As an attribute, it is the `{match}` of a list's link. */
  declare match: SearchMatch | undefined;
  /** Replaces some or all of the panel's own words. */
  declare words: Partial<Words> | undefined;
  /** The embedder's own views of tool calls, by tool name. */
  declare toolViews: ToolViews | undefined;
  /** The same for data parts and activities. */
  declare dataViews: DataViews | undefined;

  #words = wordsWith({});
  #view: ChatView | undefined;
  /** By `#chatKey`, so that what was typed in one chat waits there while another is on show. */
  readonly #outboxes = new Map<string, Outbox>();
  /** Why the attributes or the chat were refused. It stays on show while a token function is tried again. */
  #error: ChatError | null = null;
  #refusals = 0;
  /** The row that was chosen last, until its chat is on show. */
  #chosen: { workflow: unknown; match?: SearchMatch } | undefined;
  #reopening: ReturnType<typeof setTimeout> | undefined;

  constructor() {
    super();
    this.composer = false;
    this.feedback = true;
    this.persist = true;
    this.addEventListener("keydown", (event) => {
      // The browser's own search cannot see the rows that are not rendered.
      if (event.key !== "f" || !(event.ctrlKey || event.metaKey) || !this.#view) return;
      event.preventDefault();
      this.#view.transcript.openSearch();
    });
    this.addEventListener("dragover", (event) => this.#takeFiles(event));
    this.addEventListener("drop", (event) => this.#takeFiles(event));
  }

  /** The browser would leave the chat to open a dropped file. What the page has put in the panel may take it first. */
  #takeFiles(event: DragEvent): void {
    const data = event.dataTransfer;
    const [target] = event.composedPath() as Element[];
    if (!data?.types.includes("Files") || event.defaultPrevented || target?.matches("[type=file]")) return;
    event.preventDefault();
    if (event.type === "drop") this.#view?.dropFiles(data.files);
  }

  readonly #noteChoice = (event: Event): void => {
    this.#chosen = (event as CustomEvent).detail;
    this.requestUpdate();
  };

  override connectedCallback(): void {
    super.connectedCallback();
    document.addEventListener("chatfold-select", this.#noteChoice, true);
    this.requestUpdate();
  }

  override disconnectedCallback(): void {
    super.disconnectedCallback();
    document.removeEventListener("chatfold-select", this.#noteChoice, true);
    this.#close();
  }

  protected override willUpdate(changed: PropertyValues<this>): void {
    // React and Vue set persist="false" as a property, where the string would count as true.
    for (const flag of ["persist", "composer", "feedback"] as const) {
      const value: unknown = this[flag];
      if (typeof value === "string") this[flag] = value !== "false";
    }
    if (changed.has("words")) this.#words = wordsWith(this.words);
    // Frameworks pass a new function on every render, which is no reason to reconnect.
    const sameSource = typeof changed.get("token") === "function" && typeof this.token === "function";
    const newToken = changed.has("token") && (!sameSource || this.#view?.chat.state.error);
    const newPersist = changed.has("persist") && changed.get("persist") !== this.persist;
    if (newToken || newPersist || changed.has("url") || changed.has("workflow")) {
      this.#close();
      this.#error = null;
    }
    if (!this.#view && this.isConnected) this.#open();
    if (changed.has("match")) this.#chosen = { workflow: this.workflow, match: this.match };
    if (this.#view && String(this.#chosen?.workflow) === String(this.workflow)) {
      if (this.#chosen?.match) this.#view.showMatch(this.#chosen.match);
      this.#chosen = undefined;
    }
    this.#view?.sync();
  }

  protected override updated(): void {
    this.#view?.transcript.paint();
    if (this.#view) this.dataset.fold = this.#view.chat.state.fold;
    else delete this.dataset.fold;
  }

  get #chatKey(): string {
    return `${this.url} ${this.workflow}`;
  }

  #open(): void {
    const { url, workflow, token, persist } = this;
    if (!workflow || !token) return;
    const currentToken = () => (typeof this.token === "function" ? this.token() : (this.token ?? ""));
    let chat: Chat;
    try {
      chat = new Chat({
        url: url || undefined,
        workflow,
        persist,
        token: typeof token === "function" ? currentToken : token,
      });
    } catch (error) {
      this.#setError({ kind: "rejected", message: (error as Error).message });
      return;
    }
    const kept = this.#outboxes.get(this.#chatKey);
    const outbox = kept && !kept.isForgotten ? kept : new Outbox(() => this.requestUpdate());
    outbox.storedAs = persist === false ? undefined : [serverURL(url || undefined), String(workflow)];
    this.#outboxes.set(this.#chatKey, outbox);
    this.#view = new ChatView(chat, outbox, this, {
      words: () => this.#words,
      emit: (type, text, forkThreadTs) => this.#emit(type, { workflow: chat.workflow, text, forkThreadTs }),
    });
    chat.subscribe((state) => {
      if (chat === this.#view?.chat) this.#follow(state);
    });
  }

  #follow(state: ChatState): void {
    if (state.source === "live" || state.source === "preview") {
      this.#error = null;
      this.#refusals = 0;
    }
    if (state.error) this.#setError(state.error);
    // A token function may give good tokens again, as after its route's outage or a sign-in in another tab.
    if (state.error?.kind === "unauthorized" && typeof this.token === "function") {
      const reopen = () => {
        this.#close();
        this.requestUpdate();
      };
      this.#reopening = setTimeout(reopen, retryDelay(++this.#refusals));
    }
    this.requestUpdate();
    this.#emit("chatfold-state", state);
  }

  /** The user reads only its kind. Its cause is for the developer. */
  #setError(error: ChatError): void {
    if (error.message !== this.#error?.message) console.warn(`chatfold: ${error.message}`);
    this.#error = error;
  }

  #close(): void {
    const view = this.#view;
    this.#view = undefined;
    clearTimeout(this.#reopening);
    view?.close();
  }

  #emit(type: string, detail: SendDetail | ChatState): boolean {
    return this.dispatchEvent(
      new CustomEvent(type, { detail, bubbles: true, composed: true, cancelable: true }),
    );
  }

  protected override render(): unknown {
    const view = this.#view;
    const error = this.#error;
    return html`
      <div class="bar" part="header">
        <slot name="header"></slot>
        ${view ? statusView(view.status) : nothing}
        ${view?.transcript.length ? iconButton(this.#words.search, Search, () => view.transcript.openSearch()) : nothing}
      </div>
      ${
        // Keyed, so that the composer's undo history never moves to another chat or user.
        view
          ? keyed(this.#outboxes.get(this.#chatKey), view.view(error))
          : html`<div class="body">${error ? errorView(error, this.#words) : this.token && !this.workflow ? noChatView(this.#words) : nothing}</div>`
      }
      <slot name="footer"></slot>`;
  }
}
