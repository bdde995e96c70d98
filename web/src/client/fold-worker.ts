import { type Steps, sharedSteps } from "./history.ts";
import { parseExact } from "./json.ts";
import { batches, type FoldedItem, type Step, toStep } from "./steps.ts";
import { finishesWithin } from "./time.ts";
import type { WorkerAnswer, WorkerCall } from "./worker.ts";

/** worker.ts, bundled by build.mjs. A worker made from text runs under any origin and any bundler. */
declare const WORKER_SOURCE: string;

/** A worker that the browser kills for its memory raises no event. */
const CALL_TIMEOUT_MS = 30_000;

/** The module, running in a worker. It takes one call at a time, and is useless after any has failed. */
export class FoldWorker {
  version = 0;
  readonly #worker: Worker;
  /** The steps that the module holds. Changed in place, so that a fold does not copy the history. */
  readonly #held: Step[] = [];

  /** Starts a worker that holds `history`, and lives until `signal` aborts. */
  static async start(module: WebAssembly.Module, history: Steps, signal: AbortSignal): Promise<FoldWorker> {
    signal.throwIfAborted();
    const url = URL.createObjectURL(new Blob([WORKER_SOURCE], { type: "text/javascript" }));
    try {
      const worker = new FoldWorker(url, signal);
      worker.version = Number(await worker.#call({ method: "start", module }));
      await worker.#hold(history);
      return worker;
    } finally {
      URL.revokeObjectURL(url);
    }
  }

  private constructor(url: string, signal: AbortSignal) {
    this.#worker = new Worker(url, { name: "chatfold" });
    signal.addEventListener("abort", () => this.#worker.terminate());
  }

  async fold(history: Steps, update: string): Promise<Step[]> {
    await this.#hold(history);
    const items = parseExact<FoldedItem[]>(await this.#call({ method: "apply", input: update }));
    const steps = items.map((item) => toStep(item));
    for (const step of steps) this.#held.push(step);
    return steps;
  }

  /** Brings the module to `history`: it may have missed a rewind, and steps that the server folded. */
  async #hold(history: Steps): Promise<void> {
    const keep = sharedSteps(this.#held, history);
    if (keep < this.#held.length) await this.#call({ method: "cut", keep });
    this.#held.length = keep;
    for (const batch of batches(history.slice(keep))) {
      await this.#call({
        method: "restore",
        input: JSON.stringify({ items: batch.map((step) => step.item) }),
      });
      this.#held.push(...batch);
    }
  }

  async #call(call: WorkerCall): Promise<string> {
    const answer = new Promise<string>((resolve, reject) => {
      this.#worker.onmessage = ({ data }: MessageEvent<WorkerAnswer>) =>
        "error" in data ? reject(new Error(data.error)) : resolve(data.output);
      this.#worker.onerror = () => reject(new Error("the worker did not start"));
      this.#worker.postMessage(call);
    });
    try {
      if (!(await finishesWithin(CALL_TIMEOUT_MS, answer))) throw new Error("the worker does not answer");
      return await answer;
    } catch (error) {
      this.#worker.terminate();
      this.#held.length = 0;
      throw error;
    }
  }
}
