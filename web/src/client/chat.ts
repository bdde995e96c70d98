import { Api, serverURL } from "./api.ts";
import { Credentials } from "./credentials.ts";
import { Folding } from "./folding.ts";
import { forget } from "./forget.ts";
import { parseExact } from "./json.ts";
import { Link } from "./link.ts";
import { Output } from "./output.ts";
import { preview } from "./polling.ts";
import { Replica } from "./replica.ts";
import type { Branch, ChatOptions, ChatState } from "./types.ts";

/** Follows one workflow's chat, from construction until `close` or a refusal by the server. */
export class Chat {
  readonly #output = new Output();
  readonly #api: Api;

  constructor({ url, workflow, token, channels = ["status"], persist = true, fold = "client" }: ChatOptions) {
    const output = this.#output;
    const server = serverURL(url);
    const id = String(workflow);
    this.#api = new Api(server, id, new Credentials(token), output.signal);

    // Ids often come from a page's address, so a bad one is a state to show, not an exception.
    if (!/^[1-9]\d*$/.test(id)) {
      const message = `workflow must be a positive whole number, not ${JSON.stringify(id)}`;
      queueMicrotask(() => output.close({ kind: "not_found", message }));
      return;
    }
    output.signal.addEventListener("abort", () => {
      const { error } = output.state;
      if (persist && error && error.kind !== "rejected")
        forget({ url: server, workflow: id }).catch(reportError);
    });

    const folding = new Folding(fold === "client" ? `${server}/fold.wasm` : undefined, output);
    const replica = new Replica(persist ? [server, id] : undefined, [...channels], folding, output);
    void new Link(this.#api, replica, output).run();
    // The link meets, and reports, whatever makes the preview fail.
    replica.found.then(() => (replica.cursor ? undefined : preview(this.#api, output))).catch(() => {});
  }

  get state(): ChatState {
    return this.#output.state;
  }

  /** Calls `listener` after each change, until the returned function is called. */
  subscribe(listener: (state: ChatState) => void): () => void {
    return this.#output.subscribe(listener);
  }

  /** The alternatives to the user message that has this `thread_ts`. */
  async branches(threadTs: string): Promise<Branch[]> {
    const { text = "" } = await this.#api.get(`/branches?${new URLSearchParams({ thread_ts: threadTs })}`);
    return parseExact(text);
  }

  /** Ends the socket, the worker and every request. The stored copy stays. */
  close(): void {
    this.#output.close();
  }
}
