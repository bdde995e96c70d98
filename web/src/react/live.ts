import { useInsertionEffect, useRef } from "react";
import type { TokenSource } from "../client/index.ts";

/** What a hook keeps open, such as a chat. */
export interface Source<State> {
  read(): State;
  subscribe(listener: () => void): void;
  close(): void;
}

/**
 * A store for `useSyncExternalStore` that is open only while React subscribes to it. Making one does nothing,
 * so a render on the server, or one that StrictMode throws away, leaves no socket behind.
 */
export class Live<State, Opened extends Source<State>> {
  #opened: Opened | undefined;
  #state: State;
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
    const opened = this.#open();
    this.#opened = opened;
    const update = () => {
      if (!opened || opened !== this.#opened) return;
      this.#state = opened.read();
      changed();
    };
    opened?.subscribe(update);
    update();
    return () => {
      this.#opened = undefined;
      opened?.close();
    };
  };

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
export function identityOf(token: TokenSource | null | undefined): string | boolean {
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
