import { parseExact } from "./json.ts";
import { batches, type FoldedItem, type Step, sharedSteps, toStep } from "./steps.ts";
import { finishesWithin } from "./time.ts";
import type { Answer, Call } from "./worker.ts";

/** worker.ts, bundled by build.mjs. A worker made from text runs under any origin and any bundler. */
declare const WORKER_SOURCE: string;

/** A worker that the browser kills for its memory raises no event. */
const CALL_TIMEOUT_MS = 30_000;

/** The module, running in a worker. It takes one call at a time, and is useless after any has failed. */
export class Folder {
  version = 0;
  readonly #worker: Worker;
  /** The steps that the module holds. */
  #held: readonly Step[] = [];

  /** Starts a worker that holds `history`, and lives until `signal` aborts. */
  static async start(
    module: WebAssembly.Module,
    history: readonly Step[],
    signal: AbortSignal,
  ): Promise<Folder> {
    signal.throwIfAborted();
    const url = URL.createObjectURL(new Blob([WORKER_SOURCE], { type: "text/javascript" }));
    try {
      const folder = new Folder(url, signal);
      folder.version = Number(await folder.#call({ method: "start", module }));
      await folder.#hold(history);
      return folder;
    } finally {
      URL.revokeObjectURL(url);
    }
  }

  private constructor(url: string, signal: AbortSignal) {
    this.#worker = new Worker(url, { name: "chatfold" });
    signal.addEventListener("abort", () => this.#worker.terminate());
  }

  async fold(history: readonly Step[], update: string): Promise<Step[]> {
    await this.#hold(history);
    const items = parseExact<FoldedItem[]>(await this.#call({ method: "apply", input: update }));
    const steps = items.map((item) => toStep(item));
    this.#held = history.concat(steps);
    return steps;
  }

  /** Brings the module to `history`: it may have missed a rewind, and steps that the server folded. */
  async #hold(history: readonly Step[]): Promise<void> {
    const keep = sharedSteps(this.#held, history);
    if (keep < this.#held.length) await this.#call({ method: "cut", keep });
    for (const batch of batches(history.slice(keep))) {
      await this.#call({
        method: "restore",
        input: JSON.stringify({ items: batch.map((step) => step.item) }),
      });
    }
    this.#held = history;
  }

  async #call(call: Call): Promise<string> {
    const answer = new Promise<string>((resolve, reject) => {
      this.#worker.onmessage = ({ data }: MessageEvent<Answer>) =>
        "error" in data ? reject(new Error(data.error)) : resolve(data.output);
      this.#worker.onerror = () => reject(new Error("the worker did not start"));
      this.#worker.postMessage(call);
    });
    try {
      if (!(await finishesWithin(CALL_TIMEOUT_MS, answer))) throw new Error("the worker does not answer");
      return await answer;
    } catch (error) {
      this.#worker.terminate();
      this.#held = [];
      throw error;
    }
  }
}
