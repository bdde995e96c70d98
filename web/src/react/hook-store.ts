import { useInsertionEffect, useRef } from "react";
import type { ChatState, TokenSource } from "../client/index.ts";
import { retryDelay } from "../client/time.ts";

/** What a hook keeps open, such as a chat. */
export interface Followed<State> {
  /** Whether its token is a function, which may give good tokens again after a refused one. */
  readonly renewsToken: boolean;
  read(): State;
  subscribe(listener: () => void): void;
  close(): void;
}

/**
 * A store for `useSyncExternalStore` that is open only while React subscribes to it. Making one does nothing,
 * so a render on the server, or one that StrictMode throws away, leaves no socket behind.
 */
export class HookStore<State extends Pick<ChatState, "error" | "source">, Opened extends Followed<State>> {
  #opened: Opened | undefined;
  #state: State;
  #reopening: ReturnType<typeof setTimeout> | undefined;
  readonly #initial: State;
  readonly #open: () => Opened | undefined;

  constructor(initial: State, open: () => Opened | undefined) {
    this.#initial = initial;
    this.#state = initial;
    this.#open = open;
  }

  /** Undefined before the component has mounted, and after it has gone. */
  get opened(): Opened | undefined {
    return this.#opened;
  }

  readonly subscribe = (changed: () => void): (() => void) => {
    this.#start(changed, 0);
    return () => {
      const opened = this.#opened;
      this.#opened = undefined;
      clearTimeout(this.#reopening);
      opened?.close();
    };
  };

  #start(changed: () => void, refusalsSoFar: number): void {
    const opened = this.#open();
    this.#opened = opened;
    if (!opened) return;
    let refusals = refusalsSoFar;
    const update = () => {
      if (opened !== this.#opened) return;
      const state = opened.read();
      if (state.source === "live") refusals = 0;
      // A refusal stays on show until the server has answered the next try.
      if (refusals > 0 && !state.error) return;
      this.#state = state;
      changed();
      if (state.error?.kind !== "unauthorized" || !opened.renewsToken) return;
      clearTimeout(this.#reopening);
      this.#reopening = setTimeout(() => this.#start(changed, refusals + 1), retryDelay(refusals + 1));
    };
    opened.subscribe(update);
    update();
  }

  readonly snapshot = (): State => this.#state;

  readonly serverSnapshot = (): State => this.#initial;

  /** Runs an action, which fails like any other if nothing is open. */
  async act<Result>(action: (opened: Opened) => Promise<Result>): Promise<Result> {
    if (!this.#opened)
      throw new Error("nothing is open: the component is not mounted, or lacks its token or workflow");
    return action(this.#opened);
  }
}

/** The value of the last render that was committed. */
export function useLatest<Value>(value: Value): { readonly current: Value } {
  const latest = useRef(value);
  // Before any other effect, and without a warning on the server.
  useInsertionEffect(() => {
    latest.current = value;
  });
  return latest;
}

/** What tells tokens apart. A component makes a new function on each render, which is no reason to reconnect. */
export function tokenKey(token: TokenSource | null | undefined): string | boolean {
  return typeof token === "string" ? token : Boolean(token);
}

/** The token as it is, or a function that calls the newest one. */
export function currentToken(options: { readonly current: { token?: TokenSource | null } }): TokenSource {
  const { token } = options.current;
  if (typeof token !== "function") return token ?? "";
  return () => {
    const newest = options.current.token;
    return typeof newest === "function" ? newest() : token();
  };
}
