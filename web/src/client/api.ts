import type { Credentials } from "./credentials.ts";
import { Refusal } from "./refusal.ts";

export const BASE = "/api/v4/ai/duo_workflows/workflows";

/** One spelling of a server's URL, without a final slash. It may have a path, as behind a proxy. */
export function serverURL(url: string = location.origin): string {
  const { protocol, origin, pathname } = new URL(url, globalThis.location?.href);
  if (!/^https?:$/.test(protocol))
    throw new TypeError(`url must start with http: or https:, not ${protocol}`);
  return origin + pathname.replace(/\/+$/, "");
}

export interface Reply {
  /** Undefined if the `etag` that was sent still holds. */
  readonly text: string | undefined;
  readonly etag: string | undefined;
}

interface RequestOptions {
  readonly etag?: string | undefined;
  readonly timeoutMs?: number;
}

/** One workflow's HTTP routes. */
export class Api {
  readonly url: string;
  readonly credentials: Credentials;
  readonly #signal: AbortSignal;

  constructor(server: string, workflow: string, credentials: Credentials, signal: AbortSignal) {
    this.url = `${server}${BASE}/${workflow}`;
    this.credentials = credentials;
    this.#signal = signal;
  }

  async get(path: string, options: RequestOptions = {}): Promise<Reply> {
    const response = await this.response(path, options);
    if (response.status === 304) return { text: undefined, etag: options.etag };
    return { text: await response.text(), etag: response.headers.get("etag") ?? undefined };
  }

  /** Rejects unless the status is a success or 304. A refused token is renewed once. */
  async response(path: string, options: RequestOptions = {}): Promise<Response> {
    let response = await this.#fetch(path, options);
    if (response.status === 401 && this.credentials.renewable) {
      this.credentials.discard();
      response = await this.#fetch(path, options);
    }
    if (!response.ok && response.status !== 304) throw await failure(response);
    return response;
  }

  async #fetch(path: string, { etag, timeoutMs = 300_000 }: RequestOptions): Promise<Response> {
    const authorization = `Bearer ${await this.credentials.current()}`;
    return fetch(this.url + path, {
      headers: etag ? { authorization, "if-none-match": etag } : { authorization },
      // The HTTP cache would keep a copy of the chat that `forget` cannot erase.
      cache: "no-store",
      signal: AbortSignal.any([this.#signal, AbortSignal.timeout(timeoutMs)]),
    });
  }
}

/**
 * A refusal erases the stored copy, so only chatfold's own counts. Proxies also answer 401 and 404, as during a
 * deployment, and some do it with a JSON `message`. A 401 has no `code`, and is known by its words.
 */
export async function failure(response: Response): Promise<Error> {
  const { status } = response;
  const { message, code } = (await response.json().catch(() => null)) ?? {};
  if (typeof message !== "string") return new Error(`the server answered ${status}`);
  if (status === 404 && code === "workflow_not_found") {
    return new Refusal("not_found", message);
  }
  if (status === 401 && /^token (is|has|names) /.test(message)) return new Refusal("unauthorized", message);
  return new Error(message);
}
