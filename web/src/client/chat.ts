import { Api, serverURL } from "./api.ts";
import { Connection } from "./connection.ts";
import { Credentials, isShare } from "./credentials.ts";
import { Folding } from "./folding.ts";
import { eraseCopies, eraseRedacted } from "./forget.ts";
import { parseExact } from "./json.ts";
import { preview } from "./polling.ts";
import { authorized, type Target } from "./post.ts";
import { Publisher } from "./publisher.ts";
import { Replica } from "./replica.ts";
import type { Attempts, Branch, ChatOptions, ChatState, Message } from "./types.ts";
import { eraseUnsent } from "./unsent.ts";

/** Follows one workflow's chat, from construction until `close` or a refusal by the server. */
export class Chat {
  readonly workflow: number;
  readonly #publisher = new Publisher();
  readonly #server: string;
  readonly #api: Api;

  constructor({ url, workflow, token, channels = ["status"], persist = true, fold = "client" }: ChatOptions) {
    // A share must neither replace nor erase the copy of a reader who has the whole chat.
    persist &&= !isShare(token);
    // It gets no blobs, so the module would have nothing to fold.
    if (isShare(token)) fold = "server";
    const publisher = this.#publisher;
    const server = serverURL(url);
    const id = String(workflow);
    this.workflow = Number(id);
    this.#server = server;
    this.#api = new Api(server, id, new Credentials(token), publisher.signal);

    // Ids often come from a page's address, so a bad one is a state to show, not an exception.
    if (!/^[1-9]\d*$/.test(id)) {
      const message = `workflow must be a positive whole number, not ${JSON.stringify(id)}`;
      queueMicrotask(() => publisher.close({ kind: "not_found", message }));
      return;
    }
    publisher.signal.addEventListener("abort", () => {
      const { error } = publisher.state;
      if (!persist || !error || error.kind === "rejected") return;
      eraseCopies([server, id]).catch(reportError);
      // After an expired token the user reloads, and wants their text back.
      if (error.kind === "not_found") eraseUnsent([server, id]);
    });
    let epoch = 0;
    publisher.subscribe((state) => {
      // A stored list has the chat's title and last words.
      if (persist && state.epoch > epoch) eraseRedacted(server, id, state.epoch).catch(() => {});
      epoch = state.epoch;
    });

    const folding = new Folding(fold === "client" ? `${server}/fold.wasm` : undefined, publisher);
    const replica = new Replica(persist ? [server, id] : undefined, [...channels], folding, publisher);
    void new Connection(this.#api, replica, publisher).run();
    // The connection meets, and reports, whatever makes the preview fail.
    replica.found.then(() => (replica.cursor ? undefined : preview(this.#api, publisher))).catch(() => {});
  }

  get state(): ChatState {
    return this.#publisher.state;
  }

  /** Calls `listener` after each change, until the returned function is called. */
  subscribe(listener: (state: ChatState) => void): () => void {
    return this.#publisher.subscribe(listener);
  }

  /** The other attempts at the user message that has this `thread_ts`, as GitLab's `branches` lists them. */
  branches(threadTs: string): Promise<Branch[]> {
    return this.#read("branches", { thread_ts: threadTs });
  }

  /** The forks on the chain that ends at `leaf`, or on the latest chain. */
  async attempts(leaf?: string): Promise<Attempts> {
    if (isShare(await this.#api.credentials.current())) return { leaf: null, status: null, forks: [] };
    return this.#read("attempts", leaf ? { leaf } : {});
  }

  /** The messages of the chain that ends at `leaf`. */
  async messagesAt(leaf: string): Promise<Message[]> {
    const { messages } = await this.#read<{ messages: Message[] }>("messages", { thread_ts: leaf });
    return messages;
  }

  /** Fetches the bytes of an attachment that a message names. */
  async attachment(id: string): Promise<Blob> {
    const response = await this.#api.response(`/attachments/${encodeURIComponent(id)}`);
    return response.blob();
  }

  /** Makes the URL of the server's own route for actions into a function that posts there with the chat's token. */
  authorized<Body>(target: Target<Body>): Target<Body> {
    return authorized(target, this.#server, this.#api.credentials);
  }

  /** Ends the socket, the worker and every request. The stored copy stays. */
  close(): void {
    this.#publisher.close();
  }

  async #read<Reply>(route: string, query: Record<string, string>): Promise<Reply> {
    const { text = "" } = await this.#api.get(`/${route}?${new URLSearchParams(query)}`);
    return parseExact(text);
  }
}
