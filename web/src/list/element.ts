import {
  type CSSResultGroup,
  html,
  LitElement,
  nothing,
  type PropertyDeclarations,
  type PropertyValues,
} from "lit";
import { guard } from "lit/directives/guard.js";
import { repeat } from "lit/directives/repeat.js";
import { Archive, Search, SquarePen } from "lucide";
import { ActionError, type ActionTarget } from "../client/actions.ts";
import { ChatList, type ListAction, type ListActionFields } from "../client/list.ts";
import { EMPTY_LIST, type ListedChat, type ListState, type SearchMatch } from "../client/list-state.ts";
import { placeOf } from "../client/match.ts";
import { retryDelay } from "../client/time.ts";
import type { TokenSource } from "../client/types.ts";
import { icon } from "../panel/icon.ts";
import { themeStyles } from "../panel/styles/theme.ts";
import { ignoreHeldKey, onRowKey } from "./keys.ts";
import { once, type RowMode, rowView } from "./row-view.ts";
import { Scrolling } from "./scrolling.ts";
import { Sharing } from "./sharing.ts";
import { listStyles } from "./styles.ts";
import { UnderWay } from "./under-way.ts";
import { type ListWords, listWordsWith } from "./words.ts";

const TYPING_PAUSE_MS = 150;
const MINUTE_MS = 60_000;

/** The row that asks for a new title, or whether to share or delete its chat. */
interface Asking {
  readonly id: number;
  readonly mode: RowMode;
  sharing?: Sharing;
}

/** `<chatfold-list>` shows one owner's chats, live. */
export class ChatfoldList extends LitElement {
  static override styles: CSSResultGroup = [themeStyles, listStyles];
  static override properties: PropertyDeclarations = {
    url: {},
    token: {},
    owner: {},
    workflow: {},
    href: {},
    sharing: {},
    shareHref: { attribute: "share-href" },
    action: {},
    editable: { converter: (value) => value !== null && value !== "false" },
    persist: {},
    words: { attribute: false },
  };

  /** The server's URL. The default is the page's origin. */
  declare url: string | undefined;
  /** An owner's token, or a function that returns a fresh one. */
  declare token: TokenSource | undefined;
  /** With the service token: whose chats to list. */
  declare owner: string | undefined;
  /** The open chat, whose row is marked and brought into view. Choosing a row sets it. */
  declare workflow: number | string | undefined;
  /** Makes each row a link to this address, with `{workflow}` replaced, and `{match}` by the panel's `match`. */
  declare href: string | undefined;
  /** False, or "false", leaves out Share, though not Stop sharing. */
  declare sharing: boolean | string | undefined;
  /** The link to a share, with `{workflow}` and `{token}` replaced. The default is the server's page. */
  declare shareHref: string | undefined;
  /** Where New chat, Rename, Pin, Archive, Share and Delete are posted. */
  declare action: ActionTarget<ListAction> | undefined;
  /** Offers New chat, Rename and Delete without an `action`, for an application that handles their events. */
  declare editable: boolean | undefined;
  /** False, or "false", keeps the list out of IndexedDB. */
  declare persist: boolean | string | undefined;
  /** Replaces some or all of the list's own words. */
  declare words: Partial<ListWords> | undefined;

  #list: ChatList | undefined;
  #words = listWordsWith(undefined);
  #asking: Asking | undefined;
  #focusedId: number | undefined;
  #problem = "";
  readonly #underWay = new UnderWay();
  readonly #scrolling = new Scrolling();
  /** How many times in a row the token function's tokens were refused. */
  #refusals = 0;
  #reopening: ReturnType<typeof setTimeout> | undefined;
  #typing: ReturnType<typeof setTimeout> | undefined;
  #clock: ReturnType<typeof setInterval> | undefined;
  #resizes: ResizeObserver | undefined;
  /** What had the focus before a render, which loses it by moving or replacing its row. */
  #focusBefore: { element: Element; index: number } | undefined;

  get state(): ListState {
    return this.#list?.state ?? EMPTY_LIST;
  }

  /** React and Vue set editable="false" as a property, where the string would count as true. */
  get #hasActions(): boolean {
    return Boolean(this.action) || ["true", ""].includes(String(this.editable));
  }

  override connectedCallback(): void {
    super.connectedCallback();
    this.#clock = setInterval(() => this.requestUpdate(), MINUTE_MS);
    this.#resizes = new ResizeObserver(() => this.#fillView());
    this.#resizes.observe(this);
    this.requestUpdate();
  }

  override disconnectedCallback(): void {
    super.disconnectedCallback();
    clearInterval(this.#clock);
    this.#resizes?.disconnect();
    this.#close();
  }

  protected override willUpdate(changed: PropertyValues): void {
    if (changed.has("words")) this.#words = listWordsWith(this.words);
    if (changed.has("workflow")) this.#scrolling.noteOpened(this.workflow);
    // A framework passes a new function on each render, and the list always calls the latest.
    const onlyNewFunction = typeof this.token === "function" && typeof changed.get("token") === "function";
    const newToken = changed.has("token") && (!onlyNewFunction || this.state.error !== null);
    if (newToken || ["url", "owner", "persist"].some((name) => changed.has(name))) {
      this.#close();
      this.#refusals = 0;
    }
    try {
      if (!this.#list && this.token && this.isConnected) this.#open(this.token);
    } catch (error) {
      this.#problem = (error as Error).message; // The url is not one.
    }
    if (changed.has("workflow")) this.#followOpenChat();

    const element = this.shadowRoot?.activeElement;
    const index = this.#items().findIndex((item) => element && item.contains(element));
    this.#focusBefore = element && index >= 0 ? { element, index } : undefined;
  }

  #open(token: TokenSource): void {
    const action = () => this.action;
    this.#list = new ChatList({
      url: this.url || undefined,
      owner: this.owner || undefined,
      token:
        typeof token === "function"
          ? () => (typeof this.token === "function" ? this.token() : token())
          : token,
      persist: String(this.persist) !== "false",
      get action() {
        return action();
      },
    });
    this.#list.search(this.renderRoot.querySelector<HTMLInputElement>(".search input")?.value ?? "");
    this.#followOpenChat();
    this.#list.subscribe((state) => {
      if (state.source === "live") this.#refusals = 0;
      if (state.error?.kind === "unauthorized" && typeof this.token === "function") this.#reopenLater();
      this.requestUpdate();
      this.#raise("list-state", state);
    });
  }

  #followOpenChat(): void {
    this.#list?.followTitles(this.workflow ? [this.workflow] : []);
  }

  /** A token function may give good tokens again, as after its route's outage or a sign-in in another tab. */
  #reopenLater(): void {
    clearTimeout(this.#reopening);
    this.#reopening = setTimeout(
      () => {
        this.#close();
        this.requestUpdate();
      },
      retryDelay(++this.#refusals),
    );
  }

  #close(): void {
    const list = this.#list;
    clearTimeout(this.#reopening);
    this.#list = undefined;
    this.#asking = undefined;
    this.#problem = "";
    this.#underWay.clear();
    list?.close();
  }

  protected override render(): unknown {
    const words = this.#words;
    const { chats, hasMore, showsArchived } = this.state;
    const hasActions = this.#hasActions;
    const candidates = [this.#focusedId, Number(this.workflow)];
    const tabStop = candidates.find((id) => chats.some((chat) => chat.id === id)) ?? chats[0]?.id;
    const itemView = (chat: ListedChat) => this.#itemView(chat, chat.id === tabStop, hasActions);
    return html`<nav aria-label=${words.chats}>
      <div class="bar">
        <div class="search">${icon(Search)}<input type="search" class="field" dir="auto" autocomplete="off"
          aria-label=${words.search} placeholder=${words.search} @input=${this.#onSearch} @keydown=${this.#onSearchKey}></div>
        <button type="button" class="icon-button" aria-label=${words.showArchived} title=${words.showArchived}
          aria-pressed=${showsArchived} @click=${() => this.#list?.showArchived(!showsArchived)}>${icon(Archive)}</button>
        ${
          hasActions
            ? html`<button type="button" class="icon-button" aria-label=${words.create} title=${words.create}
                @click=${once(() => this.#create())} @keydown=${ignoreHeldKey}>${icon(SquarePen)}</button>`
            : nothing
        }
      </div>
      <p class="problem" role="alert">${this.#problem || nothing}</p>
      <p class="note" role="status">${this.#note() ?? nothing}</p>
      <div class="scroller" @scroll=${this.#fillView}>
        <ul @keydown=${this.#onRowKey} @focusin=${this.#onFocus}>${repeat(chats, ({ id }) => id, itemView)}</ul>
        ${hasMore ? html`<button type="button" class="more" @click=${() => this.#list?.more()}>${words.more}</button>` : nothing}
      </div>
    </nav>`;
  }

  #itemView(chat: ListedChat, isTabStop: boolean, hasActions: boolean): unknown {
    const { id } = chat;
    const words = this.#words;
    const { mode = "shown", sharing } = this.#asking?.id === id ? this.#asking : {};
    const canPost = Boolean(this.action);
    const mayShare = canPost && String(this.sharing) !== "false";
    const href = this.#linkTo(id, chat.match);
    const isOpen = String(this.workflow) === String(id);
    const row = { chat, words, mode, href, isOpen, isTabStop, hasActions, canPost, mayShare };
    const draw = () =>
      rowView({
        ...row,
        open: (event) => this.#onRowClick(event, chat),
        enter: (mode) => this.#ask(id, mode),
        rename: (title) => void this.#rename(chat, title),
        pin: (pinned) =>
          void this.#act({ type: "pin", workflow: id, pinned }, (list) => list.pin(id, pinned)),
        archive: (archived) =>
          void this.#act({ type: "archive", workflow: id, archived }, (list) => list.archive(id, archived)),
        delete: () => void this.#delete(id),
      });
    const minute = Math.floor(Date.now() / MINUTE_MS);
    const content = sharing?.view(chat, words, mayShare) ?? guard([...Object.values(row), minute], draw);
    return html`<li data-workflow=${id}>${content}</li>`;
  }

  #linkTo(workflow: number, match?: SearchMatch): string | undefined {
    const place = encodeURIComponent(placeOf(match));
    return this.href?.replaceAll("{workflow}", String(workflow)).replaceAll("{match}", place);
  }

  #note(): string | undefined {
    const { chats, connection, error, loading, search, showsArchived } = this.state;
    const words = this.#words;
    if (error || this.#refusals > 0) return words.refused;
    if (connection === "offline") return words.offline;
    if (chats.length > 0) return undefined;
    if (loading) return this.#list && words.loading;
    return search ? words.noMatches : showsArchived ? words.noArchived : words.empty;
  }

  protected override updated(): void {
    if (this.#focusBefore && !this.shadowRoot?.activeElement) {
      const { element, index } = this.#focusBefore;
      const items = this.#items();
      const item = this.#itemOf(this.#focusedId) ?? items[index] ?? items.at(-1);
      const next =
        item?.querySelector("[data-focus], .row") ?? this.renderRoot.querySelector(".search input");
      ((element.isConnected ? element : next) as HTMLElement).focus({ preventScroll: true });
    }
    this.#fillView();
  }

  /** Brings the open chat into view, and loads pages until the list reaches past the view's end. */
  #fillView(): void {
    const scroller = this.renderRoot?.querySelector<HTMLElement>(".scroller");
    if (!scroller?.clientHeight) return; // Hidden, as in a closed drawer.
    if (this.#scrolling.settle(scroller, this.state, () => this.#itemOf(this.workflow))) this.#list?.more();
  }

  #items(): HTMLElement[] {
    return [...(this.renderRoot?.querySelectorAll<HTMLElement>("li") ?? [])];
  }

  #itemOf(id: number | string | undefined): HTMLElement | undefined {
    return this.renderRoot.querySelector<HTMLElement>(`li[data-workflow="${Number(id)}"]`) ?? undefined;
  }

  #onSearch({ target }: Event): void {
    clearTimeout(this.#typing);
    this.#typing = setTimeout(() => {
      this.#list?.search((target as HTMLInputElement).value);
      this.renderRoot.querySelector(".scroller")?.scrollTo(0, 0);
    }, TYPING_PAUSE_MS);
  }

  #onSearchKey(event: KeyboardEvent): void {
    if (event.key !== "ArrowDown" || event.isComposing) return;
    event.preventDefault();
    this.renderRoot.querySelector<HTMLElement>(".row")?.focus();
  }

  #onFocus({ target }: FocusEvent): void {
    this.#focusedId = Number((target as HTMLElement).closest("li")?.dataset.workflow);
    this.requestUpdate();
  }

  #onRowKey(event: KeyboardEvent): void {
    const ask = this.#hasActions ? (id: number, mode: RowMode) => this.#ask(id, mode) : undefined;
    onRowKey(event, { items: this.#items(), asking: this.#asking?.id, ask });
  }

  #onRowClick(event: MouseEvent, { id, match }: ListedChat): void {
    if (this.href && (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey)) return;
    if (!this.#select(id, match)) event.preventDefault();
  }

  /** Returns false if the application cancelled the event. */
  #select(workflow: number, match?: SearchMatch): boolean {
    const accepted = this.#raise("select", { workflow, ...(match && { match }) });
    if (accepted) this.workflow = workflow;
    return accepted;
  }

  #ask(id: number, mode: RowMode): void {
    const asking: Asking = { id, mode };
    if (mode === "sharing")
      asking.sharing = new Sharing(id, {
        act: (fields, post) => this.#act(fields, post),
        href: () => this.shareHref,
        requestUpdate: () => this.requestUpdate(),
        close: () => this.#asking === asking && this.#ask(id, "shown"),
      });
    this.#asking = mode === "shown" ? undefined : asking;
    this.#problem = "";
    this.requestUpdate();
    void this.updateComplete.then(() => {
      const control = this.#itemOf(id)?.querySelector<HTMLElement>("[data-focus], .row");
      control?.focus();
      control?.closest("li")?.scrollIntoView({ block: "nearest" });
      if (control instanceof HTMLInputElement) control.select();
    });
  }

  #create(): void {
    void this.#act({ type: "create" }, async (list) => {
      const workflow = await list.create();
      if (list !== this.#list) return;
      const field = this.renderRoot.querySelector<HTMLInputElement>(".search input");
      if (field) field.value = "";
      list.search("");
      list.showArchived(false);
      const link = this.#linkTo(workflow);
      if (this.#select(workflow) && link) location.assign(link);
    });
  }

  async #rename({ id, title: before }: ListedChat, title: string): Promise<void> {
    const fields = { type: "rename", workflow: id, title } as const;
    const asking = this.#asking;
    // While another rename is under way, the row's title is not the one that the chat will have.
    const isSame = title === before && !this.#underWay.hasLike(fields);
    if (isSame || (await this.#act(fields, (list) => list.rename(id, title)))) this.#stopAsking(asking);
  }

  async #delete(id: number): Promise<void> {
    const asking = this.#asking;
    if (await this.#act({ type: "delete", workflow: id }, (list) => list.delete(id)))
      this.#stopAsking(asking);
  }

  /** The user may have gone on to another question while the action was under way. */
  #stopAsking(asking: Asking | undefined): void {
    if (this.#asking === asking) this.#asking = undefined;
    this.requestUpdate();
  }

  /**
   * Raises an action's event and, unless that is cancelled, posts it. Returns whether it is done. Actions do not
   * wait for each other, and only the repeat of one that is under way is passed over.
   */
  async #act(fields: ListActionFields, post: (list: ChatList) => Promise<void>): Promise<boolean> {
    const { type, ...detail } = fields;
    if (this.#underWay.has(fields)) return false;
    if (!this.#raise(type, detail) || !this.action) return true;
    this.#underWay.add(fields);
    this.#problem = "";
    this.requestUpdate();
    try {
      if (!this.#list) throw new ActionError(0);
      await post(this.#list);
      return true;
    } catch (error) {
      this.#problem = (error instanceof ActionError && error.message) || this.#words.actionFailed;
      return false;
    } finally {
      this.#underWay.remove(fields);
      this.requestUpdate();
    }
  }

  #raise(name: string, detail: unknown): boolean {
    const options = { detail, bubbles: true, composed: true, cancelable: true };
    return this.dispatchEvent(new CustomEvent(`chatfold-${name}`, options));
  }
}
