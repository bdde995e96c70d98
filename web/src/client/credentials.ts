import { Refusal } from "./refusal.ts";
import type { TokenSource } from "./types.ts";

/** Holds one token for the socket and the requests to share. */
export class Credentials {
  readonly #source: TokenSource;
  #token: Promise<string> | undefined;

  constructor(source: TokenSource) {
    this.#source = source;
  }

  get renewable(): boolean {
    return typeof this.#source === "function";
  }

  current(): Promise<string> {
    this.#token ??= this.#ask().catch((error) => {
      this.#token = undefined;
      throw error;
    });
    return this.#token;
  }

  /** Makes `current` ask the source again. */
  discard(): void {
    this.#token = undefined;
  }

  async #ask(): Promise<string> {
    const token = typeof this.#source === "function" ? await this.#source() : this.#source;
    if (this.renewable && !looksLikeToken(token)) {
      throw new Error("the token function returned something that is no token");
    }
    if (typeof token !== "string" || token === "") {
      throw new Refusal("unauthorized", "token must be a non-empty string, or a function that returns one");
    }
    return token.trim();
  }
}

/** A token route that is down often yields an error page, JSON or nothing. That is an outage, not a refusal. */
function looksLikeToken(value: unknown): boolean {
  return typeof value === "string" && /^(?![<{["])\S+$/.test(value.trim());
}

/** A share's token may not ask for a run or for attempts. */
export function isShare(token: unknown): boolean {
  return typeof token === "string" && /^share_\d+_[\da-f]{16}_/.test(token);
}

const SOONEST_RENEWAL_MS = 1000;
/** Also keeps the delay within what setTimeout can count. */
const LATEST_RENEWAL_MS = 24 * 3600_000;

/**
 * When to renew a token: after two thirds of the time it has left. Undefined if it names no expiry, or one
 * that has passed by this clock, which may be wrong. The server's 4401 then prompts the renewal.
 */
export function renewalDelay(token: string, now = Date.now()): number | undefined {
  const left = Number(claimsOf(token).exp) * 1000 - now;
  if (!(left > 0)) return undefined;
  return Math.min(LATEST_RENEWAL_MS, Math.max(SOONEST_RENEWAL_MS, (left * 2) / 3));
}

/** What a JWT says of itself. Only the server can check that it is true. */
export function claimsOf(token: string): {
  exp?: unknown;
  workflows?: unknown;
  owner?: unknown;
  act?: unknown;
} {
  try {
    const payload = atob((token.split(".")[1] ?? "").replaceAll("-", "+").replaceAll("_", "/"));
    const bytes = Uint8Array.from(payload, (character) => character.charCodeAt(0));
    return JSON.parse(new TextDecoder().decode(bytes)) ?? {};
  } catch {
    return {}; // The service token is no JWT.
  }
}
