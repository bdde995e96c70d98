import type { Credentials } from "./credentials.ts";
import { refusalOf } from "./refusal.ts";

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
    this.url = `${server}/api/v4/ai/duo_workflows/workflows/${workflow}`;
    this.credentials = credentials;
    this.#signal = signal;
  }

  async get(path: string, options: RequestOptions = {}): Promise<Reply> {
    let response = await this.#fetch(path, options);
    if (response.status === 401 && this.credentials.renewable) {
      this.credentials.discard();
      response = await this.#fetch(path, options);
    }
    if (response.status === 304) return { text: undefined, etag: options.etag };
    if (!response.ok) throw await failure(response);
    return { text: await response.text(), etag: response.headers.get("etag") ?? undefined };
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

async function failure(response: Response): Promise<Error> {
  const message: unknown = (await response.json().catch(() => null))?.message;
  // A proxy's own 404 page, as during a deployment, says nothing about the workflow.
  if (typeof message !== "string") return new Error(`the server answered ${response.status}`);
  return refusalOf(response.status, message) ?? new Error(message);
}
