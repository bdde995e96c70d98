/** Code that the first paint does without. */
export class Lazy<Module> {
  /** Undefined until it has loaded. */
  module: Module | undefined;
  /** Whether the last attempt to load it failed, as it does offline. */
  failed = false;
  readonly #load: () => Promise<Module>;

  constructor(load: () => Promise<Module>) {
    this.#load = load;
  }

  /** Resolves to undefined if it cannot be loaded now. */
  async load(): Promise<Module | undefined> {
    this.module ??= await this.#load().catch(() => undefined);
    this.failed = !this.module;
    return this.module;
  }
}

/** The longest that work in the background holds the page. */
const SLICE_MS = 10;

/** Browsers space out a chain of timeouts, which leaves them idle time to paint in. */
export const nextTimeout = (): Promise<void> => new Promise((resolve) => setTimeout(resolve));

/** Cuts long work into short tasks: `if (slices.isSpent) await slices.next()`. */
export class Slices {
  #end = performance.now() + SLICE_MS;

  get isSpent(): boolean {
    return performance.now() > this.#end;
  }

  async next(): Promise<void> {
    await nextTimeout();
    this.#end = performance.now() + SLICE_MS;
  }
}
