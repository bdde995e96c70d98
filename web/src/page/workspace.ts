import { html, nothing, type TemplateResult } from "lit";
import { keyed } from "lit/directives/keyed.js";
import { LogOut, Menu, MessagesSquare } from "lucide";
import { claimsOf } from "../client/credentials.ts";
import type { ChatList, ChatState, ChatTitle, ListAction, ListState } from "../client/index.ts";
import { placeOf } from "../client/match.ts";
import { post } from "../client/post.ts";
import { icon } from "../panel/icon.ts";
import { oneLine } from "../panel/values.ts";
import { addressOf, chatInAddress, claimAddress, clearAddress, matchInAddress } from "./address.ts";
import { ACTIONS_URL, SERVER_URL } from "./api.ts";
import { inspectorView } from "./inspector.ts";
import { type Session, userOf } from "./session.ts";
import { logo } from "./sign-in.ts";

const meta = document.querySelector<HTMLMetaElement>('meta[name="chatfold-agent"]');
const agent = meta?.content;
const isDemo = agent === "demo";
const hasAgent = isDemo || agent === "on";

export interface WorkspaceListener {
  changed(): void;
  /** The server no longer accepts the token. */
  refused(): void;
  signOut(): void;
}

/** The page of someone who has a token: the list of chats, and the open one. */
export class Workspace {
  readonly session: Session;
  readonly #user: string;
  readonly #listener: WorkspaceListener;
  /** A reader token cannot list, but it names its chats. Undefined for any other token. */
  readonly #readerChats: readonly string[] | undefined;
  /** Set if the token may talk to the server's agent. */
  readonly #action: ((action: ListAction) => Promise<Response>) | undefined;
  /** Follows the titles of `#readerChats`. */
  #readerTitles: ChatList | undefined;
  /** The only source of titles, so that none outlasts a redaction or its chat. */
  #list: ListState | undefined;
  #openId: string | undefined;
  /** The chat that was last deleted here, which the list may still hold. */
  #deletedId: number | undefined;
  #live: ChatState | undefined;
  /** Rises to have a new panel try again. */
  #attempt = 0;
  #closed = false;

  constructor(session: Session, listener: WorkspaceListener) {
    this.session = session;
    this.#user = userOf(session.token);
    this.#listener = listener;
    const { workflows, owner, act } = claimsOf(session.token);
    if (Array.isArray(workflows) && workflows.length > 0 && !owner) this.#readerChats = workflows.map(String);
    const mayAct = owner ? act === true : !workflows;
    if (hasAgent && mayAct) this.#action = (action) => this.#post(action);
    this.followAddress();
    if (this.#readerChats) void this.#openReaderTitles();
  }

  /** Opens the chat that the address names. */
  followAddress(): void {
    const id = chatInAddress(this.#user);
    if (id !== this.#openId) this.#live = undefined;
    this.#openId = id;
    this.#openFirstUnlessOpen();
    this.#followReaderTitles();
  }

  close(): void {
    this.#closed = true;
    this.#readerTitles?.close();
  }

  get title(): string | undefined {
    return this.#openId && this.#titleOf(this.#openId);
  }

  #titleOf(id: string): string {
    const { title, goal, key } = titleIn(this.#list, id) ?? {};
    return oneLine(title || goal || key || `Chat ${id}`);
  }

  view(): unknown {
    return keyed(
      this,
      html`<aside id="sidebar" popover aria-label="Chats and sync">
        <div class="brand">${logo}chatfold${isDemo ? html`<span class="tag">demo</span>` : nothing}</div>
        ${this.#readerChats ? this.#readerView(this.#readerChats) : this.#listView()}
        ${this.#live && !this.#live.error ? inspectorView(this.#live) : nothing}
        <button type="button" class="row-button" @click=${this.#listener.signOut}>${icon(LogOut)}Sign out</button>
      </aside>
      <main>${this.#openId ? keyed(this.#attempt, this.#panelView()) : this.#welcomeView()}</main>`,
    );
  }

  #listView(): TemplateResult {
    const select = (event: HTMLElementEventMap["chatfold-select"]) => {
      event.preventDefault();
      this.#open(String(event.detail.workflow), placeOf(event.detail.match));
    };
    const href = `?workflow={workflow}${this.#list?.search ? "&match={match}" : ""}#session=${this.session.id}`;
    return html`<chatfold-list url=${SERVER_URL} href=${href} .token=${this.session.token} .sharing=${meta?.dataset.sharing}
      .workflow=${this.#openId} .action=${this.#action} .words=${this.#listWords} @chatfold-select=${select}
      @chatfold-list-state=${(event: CustomEvent<ListState>) => this.#onList(event.detail)}></chatfold-list>`;
  }

  readonly #listWords = { untitled: (id: number) => this.#titleOf(String(id)) };

  #readerView(ids: readonly string[]): TemplateResult {
    const select = (event: MouseEvent, id: string) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
      event.preventDefault();
      this.#open(id);
    };
    const linkView = (id: string) =>
      html`<a class="row-button" href="${addressOf(id)}#session=${this.session.id}" @click=${(event: MouseEvent) => select(event, id)}
        aria-current=${id === this.#openId ? "page" : nothing}>
        <span class="title">${this.#titleOf(id)}</span></a>`;
    return html`<nav aria-label="Chats">${ids.map(linkView)}</nav>`;
  }

  #panelView(): TemplateResult {
    // Once the user writes, a reload must show the chat's end.
    const dropMatch = () => history.replaceState(history.state, "", addressOf(String(this.#openId)));
    return html`<chatfold-panel url=${SERVER_URL} workflow=${this.#openId} .token=${this.session.token} match=${matchInAddress()}
      ?composer=${Boolean(this.#action)} .action=${this.#action && ACTIONS_URL} @chatfold-send=${dropMatch}
      @chatfold-state=${(event: CustomEvent<ChatState>) => this.#onChat(event.detail)}>
      <div slot="header" class="heading">${menuButton}<h1>${this.title}</h1></div>
      ${isDemo ? html`<p slot="footer" class="footnote">This agent is scripted. The storage and the sync are real.</p>` : nothing}
    </chatfold-panel>`;
  }

  #welcomeView(): TemplateResult {
    let [title, hint] = ["Loading", ""];
    if (this.#list?.connection === "offline")
      [title, hint] = ["Can't reach the server", "This page keeps trying."];
    else if (this.#list?.source === "live")
      [title, hint] = [
        "No chats yet",
        this.#action ? "Press New chat to begin." : "They appear here once an agent saves a checkpoint.",
      ];
    return html`${menuButton}
      <div class="welcome">${icon(MessagesSquare)}<h1>${title}</h1><p class="hint">${hint}</p></div>`;
  }

  #open(id: string, match?: string): void {
    document.getElementById("sidebar")?.hidePopover();
    const isOpen = id === this.#openId;
    history[isOpen ? "replaceState" : "pushState"]({ user: this.#user }, "", addressOf(id, match));
    if (isOpen && this.#live?.error) this.#tryAgain();
    this.followAddress();
    this.#listener.changed();
  }

  async #post(action: ListAction): Promise<Response> {
    const response = await post(ACTIONS_URL, action, { authorization: `Bearer ${this.session.token}` });
    if (response.ok && action.type === "delete" && String(action.workflow) === this.#openId) {
      this.#deletedId = action.workflow;
      clearAddress(this.#user);
      this.followAddress();
      this.#listener.changed();
    }
    return response;
  }

  #tryAgain(): void {
    this.#live = undefined;
    this.#attempt++;
  }

  #openFirstUnlessOpen(): void {
    const listed = this.#list?.source === "live" ? this.#list.chats : [];
    const first = this.#readerChats?.[0] ?? listed.find(({ id }) => id !== this.#deletedId)?.id;
    if (this.#openId || first === undefined) return;
    this.#openId = String(first);
    history.replaceState({ user: this.#user }, "", addressOf(this.#openId));
  }

  async #openReaderTitles(): Promise<void> {
    const { ChatList } = await import("../client/list.ts");
    if (this.#closed) return;
    this.#readerTitles = new ChatList({ url: SERVER_URL, token: this.session.token, titlesOnly: true });
    this.#readerTitles.subscribe((state) => this.#onList(state));
    this.#followReaderTitles();
  }

  #followReaderTitles(): void {
    this.#readerTitles?.followTitles([this.#openId ?? [], this.#readerChats ?? []].flat());
  }

  #onList(list: ListState): void {
    if (this.#closed) return;
    const isOpenNew = titleIn(list, this.#openId) && !titleIn(this.#list, this.#openId);
    if (isOpenNew && this.#live?.error) this.#tryAgain();
    this.#list = list;
    this.#openFirstUnlessOpen();
    this.#report(list);
  }

  #onChat(state: ChatState): void {
    this.#live = state;
    this.#report(state);
  }

  #report({ error, source }: ChatState | ListState): void {
    if (this.#closed) return;
    // Not before the server has taken the token, or a mistyped one would cost its user the chat of their link.
    if (source === "live") claimAddress(this.#user);
    if (error?.kind === "unauthorized") this.#listener.refused();
    else this.#listener.changed();
  }
}

/** The open chat's title is followed even while a search hides its row. */
function titleIn(list: ListState | undefined, id: string | undefined): ChatTitle | undefined {
  const isIt = (chat: ChatTitle) => String(chat.id) === id;
  return list?.titles.find(isIt) ?? list?.chats.find(isIt);
}

const menuButton = html`<button type="button" class="menu" popovertarget="sidebar" aria-label="Show chats">${icon(Menu)}</button>`;
