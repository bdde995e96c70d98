import { ActionError, type ActionTarget, deliver, REPLY_TIMEOUT_MS } from "./actions.ts";
import { serverURL } from "./api.ts";
import { CopyChecker } from "./copy-checker.ts";
import { Credentials, claimsOf } from "./credentials.ts";
import { ListConnection } from "./list-connection.ts";
import {
  applyUpdate,
  EMPTY_LIST,
  type ListState,
  type ListUpdate,
  type TitlesUpdate,
  type Wanted,
} from "./list-state.ts";
import { FollowedTitles } from "./list-titles.ts";
import { Listeners } from "./listeners.ts";
import { authorized } from "./post.ts";
import { randomId } from "./random.ts";
import type { Refusal } from "./refusal.ts";
import { listName, StoredList } from "./stored-list.ts";
import { finishesWithin } from "./time.ts";
import type { TokenSource } from "./types.ts";

const PAGE_ROWS = 20;
/** The server's limits. */
const MAX_ROWS = 20_000;
export const MAX_TITLE_LENGTH = 1000;

export interface ListOptions {
  /** The server's URL. The default is the page's origin. */
  url?: string;
  /** An owner's token, or a function that returns a fresh one. The service token lists everyone's chats. */
  token: TokenSource;
  /** With the service token: whose chats to list. */
  owner?: string;
  /** True lists nothing, and serves only `followTitles`. A reader token may do that too. */
  titlesOnly?: boolean;
  /** Whether to keep the first rows in IndexedDB, and to erase outdated chats there. The default is true. */
  persist?: boolean;
  /** Where `create`, `rename`, `pin`, `archive`, `share`, `unshare` and `delete` are posted. */
  action?: ActionTarget<ListAction>;
}

/** What a user asks the application to do to their list. */
export type ListActionFields =
  | { type: "create" }
  | { type: "rename"; workflow: number; title: string }
  | { type: "pin"; workflow: number; pinned: boolean }
  | { type: "archive"; workflow: number; archived: boolean }
  | { type: "share"; workflow: number }
  | { type: "unshare"; workflow: number; share?: string }
  | { type: "delete"; workflow: number };

/** The body that the application passes to the saver's `handleFor`. */
export type ListAction = ListActionFields & { id: string };

export interface Share {
  readonly id: string;
  /** Reads the chat as it stood when it was shared. */
  readonly token: string;
  /** Opens it on the server's page. */
  readonly url: string;
}

/** Follows one owner's chats, from construction until `close` or a refusal by the server. */
export class ChatList {
  readonly #options: ListOptions;
  readonly #server: string;
  readonly #credentials: Credentials;
  readonly #listeners = new Listeners<ListState>();
  readonly #lifetime = new AbortController();
  readonly #connection: ListConnection;
  #state = EMPTY_LIST;
  #wanted: Wanted = { search: "", count: PAGE_ROWS };
  /** The rows as the server believes them to be held. During a search they may not be the ones to show yet. */
  #held = EMPTY_LIST.chats;
  #token = "";
  #name = "";
  #stored: StoredList | undefined;
  #checker: CopyChecker | undefined;
  readonly #titles = new FollowedTitles();
  /** The chats that `followTitles` named. */
  #named: readonly number[] = [];
  /** Each chat's latest change, for the next to wait for, or the two might be done in the wrong order. */
  readonly #changes = new Map<number, Promise<unknown>>();
  /** A reply may be lost, so creating keeps its id until one comes, and the application makes one chat. */
  #createId: string | undefined;

  constructor(options: ListOptions) {
    this.#options = options;
    this.#server = serverURL(options.url);
    this.#credentials = new Credentials(options.token);
    const { owner, titlesOnly } = options;
    this.#connection = new ListConnection(
      {
        server: this.#server,
        owner,
        titlesOnly,
        credentials: this.#credentials,
        signal: this.#lifetime.signal,
      },
      {
        wanted: () => this.#wanted,
        wantedTitles: () => this.#titles.ids,
        presentToken: (token) => this.#presentToken(token),
        receive: (update, connection) => this.#receive(update, connection),
        receiveTitles: (update, connection) => this.#receiveTitles(update, connection),
        disconnected: (connection) => this.#change({ connection }),
        refused: (refusal) => this.#refused(refusal),
      },
    );
    void this.#connection.run();
  }

  get state(): ListState {
    return this.#state;
  }

  /** Calls `listener` after each change, until the returned function is called. */
  subscribe(listener: (state: ListState) => void): () => void {
    return this.#listeners.add(listener);
  }

  /**
   * Keeps to the chats that have all the words of `text`, in their titles or messages. In a list of everyone's
   * chats it looks for a part of the title. The empty text ends the search.
   */
  search(text: string): void {
    const search = [...text.replace(/[\p{Cc}\p{Cs}]/gu, " ").trim()].slice(0, MAX_TITLE_LENGTH).join("");
    if (search !== this.#wanted.search) this.#want({ ...this.#wanted, search, count: PAGE_ROWS });
  }

  /** Lists the archived chats in place of the others, or with false the others again. */
  showArchived(shows = true): void {
    const only_archived = shows || undefined;
    if (only_archived !== this.#wanted.only_archived)
      this.#want({ ...this.#wanted, only_archived, count: PAGE_ROWS });
  }

  /** Loads the next page, unless there is none or something is loading. */
  more(): void {
    const { hasMore, loading, chats } = this.#state;
    const count = Math.min(MAX_ROWS, chats.length + PAGE_ROWS);
    if (hasMore && !loading && count > this.#wanted.count) this.#want({ ...this.#wanted, count });
  }

  /** Keeps the titles of up to 500 chats in `state.titles`, in place of those that were named before. */
  followTitles(workflows: readonly (number | string)[]): void {
    this.#named = workflows.map(Number);
    this.#askForTitles();
    this.#change({ titles: this.#titles.of(this.#named, this.#state.titles) });
  }

  /** Resolves to the new chat's id. Like the other actions, it rejects with an ActionError. */
  async create(): Promise<number> {
    this.#createId ??= randomId();
    const response = await this.#post({ type: "create", id: this.#createId });
    this.#createId = undefined;
    const workflow = Number((await response.json().catch(() => null))?.workflow);
    if (!(workflow > 0)) throw new ActionError(response.status, "The reply does not name the new chat");
    return workflow;
  }

  async rename(workflow: number, title: string): Promise<void> {
    await this.#postInOrder({ type: "rename", workflow, title });
  }

  async pin(workflow: number, pinned = true): Promise<void> {
    await this.#postInOrder({ type: "pin", workflow, pinned });
  }

  async archive(workflow: number, archived = true): Promise<void> {
    await this.#postInOrder({ type: "archive", workflow, archived });
  }

  async share(workflow: number): Promise<Share> {
    const response = await this.#postInOrder({ type: "share", workflow });
    const { id, token } = (await response.json().catch(() => null))?.share ?? {};
    if (typeof token !== "string") throw new ActionError(response.status, "The reply has no share");
    return { id, token, url: `${this.#server}/#share=${token}` };
  }

  /** Revokes the share with this id or, without one, all of the chat's. */
  async unshare(workflow: number, share?: string): Promise<void> {
    await this.#postInOrder({ type: "unshare", workflow, share });
  }

  async delete(workflow: number): Promise<void> {
    await this.#post({ type: "delete", workflow, id: randomId() });
  }

  /** Ends the socket and every request. The stored copy stays. */
  close(): void {
    this.#change({ connection: "closed", loading: false });
    this.#lifetime.abort();
    this.#listeners.clear();
  }

  async #postInOrder(fields: ListActionFields & { workflow: number }): Promise<Response> {
    const { workflow } = fields;
    const post = () => this.#post({ ...fields, id: randomId() });
    const posting = this.#changes.get(workflow)?.then(post, post) ?? post();
    this.#changes.set(workflow, posting);
    return posting.finally(() => {
      if (this.#changes.get(workflow) === posting) this.#changes.delete(workflow);
    });
  }

  async #post(action: ListAction): Promise<Response> {
    try {
      const reply = deliver(authorized(this.#options.action, this.#server, this.#credentials), action);
      if (!(await finishesWithin(REPLY_TIMEOUT_MS, reply))) throw new ActionError(0);
      return await reply;
    } catch (error) {
      throw Object.assign(error instanceof ActionError ? error : new ActionError(0), { id: action.id });
    }
  }

  #want(wanted: Wanted): void {
    const togglesFilter = isFiltered(wanted) !== isFiltered(this.#wanted);
    this.#wanted = wanted;
    if (togglesFilter) void this.#checker?.read();
    this.#change({ search: wanted.search, showsArchived: Boolean(wanted.only_archived), loading: true });
    this.#connection.ask();
  }

  #askForTitles(): void {
    const { chats = [], listed = [] } = this.#checker ?? {};
    // Without a filter the stored rows are in the list itself, which replaces them as they change.
    const hidden = isFiltered(this.#wanted) ? listed : [];
    if (this.#titles.follow([...this.#named, ...hidden, ...chats])) this.#connection.askForTitles();
  }

  /** A token function may come to answer for another user, who must not see this one's rows. */
  #presentToken(token: string): void {
    const name = listName(token, this.#options.owner);
    this.#token = token;
    if (name === this.#name) return;
    this.#name = name;
    this.#held = EMPTY_LIST.chats;
    this.#titles.clear();
    this.#change({
      chats: this.#held,
      titles: EMPTY_LIST.titles,
      hasMore: false,
      loading: true,
      source: "none",
    });
    if (this.#options.persist === false) return;
    this.#checker ??= new CopyChecker(this.#server, () => this.#askForTitles(), this.#lifetime.signal);
    const checker = this.#checker;
    checker.changeUser();
    if (this.#options.titlesOnly) return;
    const stored = new StoredList(this.#server, name);
    this.#stored = stored;
    void stored.load(token).then((chats) => {
      if (stored === this.#stored) checker.noteOwn(chats ?? []);
      const isWanted = stored === this.#stored && this.#state.source === "none" && !isFiltered(this.#wanted);
      if (!chats || !isWanted) return;
      this.#held = chats;
      this.#change({ chats, source: "stored" });
      // Or the rows past the first page would vanish when the server answers.
      if (chats.length > this.#wanted.count) this.#want({ search: "", count: chats.length });
    });
  }

  #receive(update: ListUpdate, connection: ListState["connection"]): void {
    const before = this.#held;
    const pinnedFirst = Boolean(this.#options.owner ?? claimsOf(this.#token).owner);
    this.#held = applyUpdate(before, update, { pinnedFirst });
    this.#checker?.check(update.rows);
    if (update.search !== this.#wanted.search || update.only_archived !== this.#wanted.only_archived) {
      this.#change({ connection });
      return;
    }
    const hasChanged = this.#held !== before || this.#state.source !== "live";
    if (hasChanged && !isFiltered(update)) this.#stored?.save(this.#token, this.#held);
    const loading = update.count < this.#wanted.count;
    this.#change({ chats: this.#held, hasMore: update.has_more, loading, source: "live", connection });
  }

  #receiveTitles(update: TitlesUpdate, connection: ListState["connection"]): void {
    this.#checker?.check(update.rows);
    void this.#checker?.eraseGone(update.gone, this.#token);
    this.#titles.apply(update);
    this.#change({
      titles: this.#titles.of(this.#named, this.#state.titles),
      ...(this.#options.titlesOnly && { loading: false, source: "live", connection }),
    });
  }

  #refused({ kind, message }: Refusal): void {
    if (kind === "unauthorized") this.#stored?.erase();
    const error = { kind, message };
    this.#change({ ...EMPTY_LIST, search: this.#state.search, loading: false, connection: "closed", error });
    this.close();
  }

  #change(fields: Partial<ListState>): void {
    const differs = Object.entries(fields).some(
      ([name, value]) => this.#state[name as keyof ListState] !== value,
    );
    if (!differs || this.#lifetime.signal.aborted) return;
    this.#state = { ...this.#state, ...fields };
    this.#listeners.notify(this.#state);
  }
}

/** Only the list without a filter is stored. */
function isFiltered({ search, only_archived }: Wanted): boolean {
  return Boolean(search || only_archived);
}
