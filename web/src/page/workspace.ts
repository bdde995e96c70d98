import { html, nothing, type TemplateResult } from "lit";
import { LogOut, Menu, MessagesSquare } from "lucide";
import type { ChatState } from "../client/index.ts";
import { icon } from "../panel/icon.ts";
import type { SendDetail } from "../panel/index.ts";
import { serverUrl, tellDemoAgent } from "./api.ts";
import { ChatList, titleOf } from "./chat-list.ts";
import { inspectorView } from "./inspector.ts";
import { logo } from "./sign-in.ts";

const REFRESH_MS = 15_000;

const isDemo = document.querySelector<HTMLMetaElement>('meta[name="chatfold-demo"]')?.content === "on";

export interface WorkspaceListener {
  changed(): void;
  /** The server no longer accepts the token. */
  refused(): void;
  signOut(): void;
}

/** The page of someone who has a token: the list of chats, and the open one. */
export class Workspace {
  readonly #token: string;
  readonly #listener: WorkspaceListener;
  readonly #list: ChatList;
  readonly #timer: number;
  #openId: string | undefined;
  #live: ChatState | undefined;
  #problem = "";

  constructor(token: string, listener: WorkspaceListener) {
    this.#token = token;
    this.#listener = listener;
    this.#list = new ChatList(token, () => this.#listed());
    this.#timer = window.setInterval(() => {
      if (!document.hidden) void this.#list.refresh(this.#openId);
    }, REFRESH_MS);
    this.followAddress();
  }

  /** Opens the chat that the address names. */
  followAddress(): void {
    const id = new URLSearchParams(location.search).get("workflow") || undefined;
    if (id !== this.#openId) this.#live = undefined;
    this.#openId = id;
    this.#problem = "";
    void this.#list.refresh(id);
  }

  close(): void {
    clearInterval(this.#timer);
    this.#list.close();
  }

  get title(): string | undefined {
    const open = this.#list.workflows.find(({ id }) => String(id) === this.#openId);
    return open ? titleOf(open) : this.#openId && `Chat ${this.#openId}`;
  }

  view(): TemplateResult {
    return html`
      <aside id="sidebar" popover aria-label="Chats and sync">
        <div class="brand">${logo}chatfold${isDemo ? html`<span class="tag">demo</span>` : nothing}</div>
        ${this.#list.view(this.#openId, this.#live, (id) => this.#open(id))}
        ${this.#live ? inspectorView(this.#live) : nothing}
        <button type="button" class="row-button" @click=${this.#listener.signOut}>${icon(LogOut)}Sign out</button>
      </aside>
      <main>${this.#openId ? this.#panelView() : this.#welcomeView()}</main>`;
  }

  #panelView(): TemplateResult {
    const say = (event: CustomEvent<SendDetail>) => void this.#say(event.detail);
    return html`<chatfold-panel url=${serverUrl} workflow=${this.#openId} .token=${this.#token}
      ?composer=${isDemo && this.#list.state !== "reader"} @chatfold-send=${say} @chatfold-retry=${say}
      @chatfold-state=${(event: CustomEvent<ChatState>) => this.#onState(event.detail)}>
      <div slot="header" class="heading">${menuButton}<h1>${this.title}</h1></div>
      ${
        isDemo
          ? html`<div slot="footer" class="footnote">
              <p class="problem" role="alert">${this.#problem}</p>
              <p>This agent is scripted. The storage and the sync are real.</p>
            </div>`
          : nothing
      }
    </chatfold-panel>`;
  }

  #welcomeView(): TemplateResult {
    const [title, hint] = {
      loading: ["Loading", ""],
      unauthorized: ["Loading", ""],
      listed: ["No chats yet", "They appear here once an agent saves a checkpoint."],
      reader: ["This token opens only its own chats", "Add ?workflow=ID to the address."],
      failed: ["Can't reach the server", "This page keeps trying."],
    }[this.#list.state];
    return html`${menuButton}
      <div class="welcome">${icon(MessagesSquare)}<h1>${title}</h1><p class="hint">${hint}</p></div>`;
  }

  #open(id: string): void {
    document.getElementById("sidebar")?.hidePopover();
    if (id === this.#openId) return;
    history.pushState(null, "", `?workflow=${id}`);
    this.followAddress();
    this.#listener.changed();
  }

  #listed(): void {
    if (this.#list.state === "unauthorized") {
      this.#listener.refused();
      return;
    }
    const newest = this.#list.workflows[0];
    if (!this.#openId && newest) {
      this.#openId = String(newest.id);
      history.replaceState(null, "", `?workflow=${newest.id}`);
    }
    this.#listener.changed();
  }

  #onState(state: ChatState): void {
    this.#live = state;
    if (state.error?.kind === "unauthorized") this.#listener.refused();
    else this.#listener.changed();
  }

  async #say(said: SendDetail): Promise<void> {
    this.#problem = await tellDemoAgent(this.#token, said).then(
      () => "",
      (error: Error) => `Not sent: ${error.message}`,
    );
    this.#listener.changed();
  }
}

const menuButton = html`<button type="button" class="menu" popovertarget="sidebar" aria-label="Show chats">${icon(Menu)}</button>`;
