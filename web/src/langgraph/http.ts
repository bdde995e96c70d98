import http from "node:http";
import https from "node:https";
import { setTimeout as sleep } from "node:timers/promises";

const BASE = "api/v4/ai/duo_workflows/workflows";
const TRANSIENT_STATUSES = new Set([429, 502, 503, 504]);
const TIMEOUT_MS = 60_000;
const FIRST_DELAY_MS = 250;
const MAX_DELAY_MS = 30_000;

/** The server refused a request or, without a `status`, did not answer. */
export class RequestError extends Error {
  override readonly name = "ChatfoldError";
  readonly status: number | undefined;

  constructor(message: string, status?: number, options?: ErrorOptions) {
    super(`chatfold: ${message}`, options);
    this.status = status;
  }
}

export function isNotFound(error: unknown): boolean {
  return error instanceof RequestError && error.status === 404;
}

interface Request {
  query?: Record<string, string>;
  body?: unknown;
}

type Attempt = { text: string } | { error: RequestError; retryAfterMs?: number };

/** Calls routes under the API's base. It may send a request twice, so every one must be idempotent. */
export class Http {
  readonly #base: string;
  readonly #headers: Record<string, string>;
  readonly #retries: number;

  constructor(url: string, token: string, retries: number) {
    const parsed = URL.canParse(url) ? new URL(url) : undefined;
    if (!parsed || !/^https?:$/.test(parsed.protocol) || parsed.username || parsed.password) {
      throw new TypeError("chatfold: url must be an http or https address without credentials");
    }
    if (typeof token !== "string" || !/^[ -~]+$/.test(token.trim())) {
      throw new TypeError("chatfold: token must be the server's service token, in printable ASCII");
    }
    if (!Number.isInteger(retries) || retries < 0) {
      throw new TypeError("chatfold: retries must be a whole number, 0 or more");
    }
    this.#base = `${parsed.origin}${parsed.pathname.replace(/\/*$/, "/")}${BASE}`;
    this.#headers = { authorization: `Bearer ${token.trim()}`, "content-type": "application/json" };
    this.#retries = retries;
  }

  async request<Reply>(method: string, path: string, { query, body }: Request = {}): Promise<Reply> {
    const target = query ? `${path}?${new URLSearchParams(query)}` : path;
    const json = body === undefined ? undefined : JSON.stringify(body);
    const label = `${method} workflows${path}`;
    for (let retry = 0; ; retry++) {
      const attempt = await this.#attempt(label, method, target, json);
      if ("text" in attempt) return parseReply(label, attempt.text) as Reply;
      const { error, retryAfterMs = 0 } = attempt;
      const transient = error.status === undefined || TRANSIENT_STATUSES.has(error.status);
      if (!transient || retry === this.#retries) throw error;
      const backoffMs = FIRST_DELAY_MS * 2 ** retry * (0.75 + Math.random() / 2);
      await sleep(Math.min(Math.max(backoffMs, retryAfterMs), MAX_DELAY_MS));
    }
  }

  async #attempt(label: string, method: string, target: string, body?: string): Promise<Attempt> {
    try {
      const { response, text } = await send(this.#base + target, { method, headers: this.#headers }, body);
      const { statusCode: status = 0, statusMessage, headers } = response;
      if (status >= 200 && status < 300) return { text };
      return {
        error: new RequestError(`${label}: ${status} ${messageIn(text) ?? statusMessage}`, status),
        retryAfterMs: Number(headers["retry-after"]) * 1000 || 0,
      };
    } catch (cause) {
      const message = `${label}: no answer from ${new URL(this.#base).origin}`;
      return { error: new RequestError(message, undefined, { cause }) };
    }
  }
}

/** Not fetch, which took a third of a short turn's CPU time. Node's agents keep connections alive. */
function send(url: string, options: http.RequestOptions, body?: string) {
  return new Promise<{ response: http.IncomingMessage; text: string }>((resolve, reject) => {
    const request = (url.startsWith("https:") ? https : http).request(url, {
      ...options,
      timeout: TIMEOUT_MS,
    });
    request.on("error", reject);
    request.on("timeout", () => request.destroy(new Error(`silent for ${TIMEOUT_MS} ms`)));
    request.on("response", (response) => {
      const chunks: Buffer[] = [];
      response.on("error", reject);
      response.on("data", (chunk) => chunks.push(chunk));
      response.on("end", () => resolve({ response, text: Buffer.concat(chunks).toString() }));
    });
    request.end(body);
  });
}

function parseReply(label: string, text: string): unknown {
  try {
    return text ? JSON.parse(text) : undefined;
  } catch {
    throw new RequestError(`${label}: the reply is not JSON; is url a chatfold server?`);
  }
}

/** A proxy's error page has no message. */
function messageIn(text: string): string | undefined {
  try {
    return JSON.parse(text).message;
  } catch {
    return undefined;
  }
}
