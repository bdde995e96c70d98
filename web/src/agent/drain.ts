// The work that a process has under way, so that it can end that before it exits.
import { ChatfoldError } from "./error.ts";
import { LONGEST_DELAY_MS } from "./time.ts";

export interface DrainOptions {
  /** How long runs get to finish: 8,000 ms by default, which is within what Docker allows after a SIGTERM. */
  timeoutMs?: number;
}

export function shuttingDown(): ChatfoldError {
  return new ChatfoldError("The agent is restarting. Try again in a moment.", 503, { code: "draining" });
}

export class Drain {
  readonly #work = new Set<Promise<unknown>>();
  readonly #cutOff = new Set<() => void>();
  #state: "open" | "draining" | "over" = "open";

  /** Refuses once the process drains. */
  async admit<Result>(work: () => Promise<Result>): Promise<Result> {
    if (this.#state !== "open") throw shuttingDown();
    return this.track(work());
  }

  /** `cutOff` is called if the work outlasts the drain's time, and must make it end. */
  track<Result>(work: Promise<Result>, cutOff?: () => void): Promise<Result> {
    const forget = () => this.#work.delete(ended) && cutOff && this.#cutOff.delete(cutOff);
    const ended: Promise<unknown> = work.then(forget, forget);
    this.#work.add(ended);
    if (cutOff) this.#cutOff.add(cutOff);
    if (this.#state === "over") cutOff?.();
    return work;
  }

  async drain({ timeoutMs = 8000 }: DrainOptions): Promise<void> {
    if (!(timeoutMs >= 0)) throw new TypeError("chatfold: timeoutMs must be a number, 0 or more");
    if (this.#state === "open") this.#state = "draining";
    const timer = setTimeout(
      () => {
        this.#state = "over";
        for (const cutOff of this.#cutOff) cutOff();
      },
      Math.min(timeoutMs, LONGEST_DELAY_MS),
    );
    while (this.#work.size > 0) await Promise.all(this.#work);
    clearTimeout(timer);
  }
}
