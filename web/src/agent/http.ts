import { ChatfoldError } from "./error.ts";
import { sleep } from "./time.ts";

const BASE = "api/v4/ai/duo_workflows/workflows";
const TRANSIENT_STATUSES = new Set([429, 502, 503, 504]);
const TIMEOUT_MS = 60_000;
const FIRST_DELAY_MS = 250;
const MAX_DELAY_MS = 30_000;

export type Fetch = (url: string, init: RequestInit) => Promise<Response>;

interface Request {
  query?: Record<string, string>;
  /** A string is JSON already. */
  body?: unknown;
  /** In place of the client's own. */
  retries?: number;
  timeoutMs?: number;
}

export interface Outgoing {
  url: string;
  method: string;
  headers: Record<string, string>;
  body: string | undefined;
  timeoutMs: number;
}

export type Transport = (request: Outgoing) => Promise<Incoming>;

export interface Incoming {
  status: number;
  statusText: string;
  retryAfter: string | null | undefined;
  text: string;
}

/** Calls routes under the API's base. It may send a request twice, so every one must be idempotent. */
export class Http {
  readonly #base: string;
  readonly #headers: Record<string, string>;
  readonly #retries: number;
  readonly #send: Transport;

  constructor(url: string, token: string, retries: number, fetch?: Fetch, transport?: Transport) {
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
    if (fetch !== undefined && typeof fetch !== "function") {
      throw new TypeError("chatfold: fetch must be a function like the global fetch");
    }
    this.#base = `${parsed.origin}${parsed.pathname.replace(/\/*$/, "/")}${BASE}`;
    this.#headers = { authorization: `Bearer ${token.trim()}`, "content-type": "application/json" };
    this.#retries = retries;
    this.#send = (!fetch && transport) || ((request) => sendByFetch(fetch ?? globalThis.fetch, request));
  }

  async request<Reply>(
    method: string,
    path: string,
    { query, body, retries = this.#retries, timeoutMs = TIMEOUT_MS }: Request = {},
  ): Promise<Reply> {
    const url = this.#base + (query ? `${path}?${new URLSearchParams(query)}` : path);
    const json = body === undefined || typeof body === "string" ? body : JSON.stringify(body);
    const label = `chatfold: ${method} workflows${path}`;
    for (let retry = 0; ; retry++) {
      let incoming: Incoming | undefined;
      let error: ChatfoldError | undefined;
      try {
        incoming = await this.#send({ url, method, headers: { ...this.#headers }, body: json, timeoutMs });
        error = refusalIn(label, incoming);
      } catch (cause) {
        error = new ChatfoldError(`${label}: no answer from ${new URL(url).origin}`, undefined, { cause });
      }
      if (incoming && !error) return parseReply(label, incoming) as Reply;
      if (retry >= retries || !mayPass(error as ChatfoldError)) throw error;
      const backoffMs = FIRST_DELAY_MS * 2 ** retry * (0.75 + Math.random() / 2);
      const retryAfter = incoming?.retryAfter ?? "";
      const retryAfterMs =
        Number(retryAfter) * 1000 ||
        Date.parse(retryAfter.endsWith("GMT") ? retryAfter : "") - Date.now() ||
        0;
      await sleep(Math.min(Math.max(backoffMs, retryAfterMs), MAX_DELAY_MS));
    }
  }
}

/** A 404 without a code is a proxy's, which may know the route again in a moment. */
function mayPass({ status, code }: ChatfoldError): boolean {
  return status === undefined || TRANSIENT_STATUSES.has(status) || (status === 404 && code === undefined);
}

async function sendByFetch(fetch: Fetch, { url, timeoutMs, ...init }: Outgoing): Promise<Incoming> {
  // Following a redirect would turn a write into a GET, which would pass for a success.
  const response = await fetch(url, { ...init, redirect: "manual", signal: AbortSignal.timeout(timeoutMs) });
  const text = await response.text();
  return {
    status: response.status,
    statusText: response.statusText,
    retryAfter: response.headers.get("retry-after"),
    text,
  };
}

function parseReply(label: string, { status, text }: Incoming): unknown {
  try {
    return status === 204 ? undefined : JSON.parse(text);
  } catch {
    throw new ChatfoldError(`${label}: the reply is not JSON; is url a chatfold server?`);
  }
}

function refusalIn(label: string, { status, statusText, text }: Incoming): ChatfoldError | undefined {
  if (status >= 200 && status < 300) return undefined;
  const { message = statusText, code } = fieldsOf(text);
  const known =
    typeof code === "string" &&
    (status !== 404 || /^((workflow|checkpoint)_not_found|action_refused)$/.test(code));
  return new ChatfoldError(`${label}: ${status} ${message}`, status, {
    code: known ? code : undefined,
    reason: message,
  });
}

/** A proxy's error page has none. */
function fieldsOf(text: string): { message?: string; code?: unknown } {
  try {
    return JSON.parse(text) ?? {};
  } catch {
    return {};
  }
}
