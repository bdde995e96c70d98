import type { FoldWorker } from "./fold-worker.ts";
import type { Steps } from "./history.ts";
import type { Publisher } from "./publisher.ts";
import type { Step } from "./steps.ts";

/** Decides who folds: the server until the module is ready, and for good once the module has failed. */
export class Folding {
  /** Called when `mode` changes. */
  onChange = () => {};
  readonly #publisher: Publisher;
  /** Undefined once loading has begun, or if it never should. */
  #moduleURL: string | undefined;
  #worker: FoldWorker | undefined;

  constructor(moduleURL: string | undefined, publisher: Publisher) {
    this.#moduleURL = moduleURL;
    this.#publisher = publisher;
  }

  /** The fields that tell the server what to send. */
  get mode(): { fold: "client"; fold_version: number } | { fold: "server" } {
    return this.#worker ? { fold: "client", fold_version: this.#worker.version } : { fold: "server" };
  }

  /** Loads the module in the background, and gives it the history. Later calls do nothing. */
  start(history: () => Steps): void {
    if (this.#moduleURL) this.#load(this.#moduleURL, history).catch(() => {});
    this.#moduleURL = undefined;
  }

  /** Folds the items of `update`, a socket message, after `history`. */
  async fold(history: Steps, update: string): Promise<Step[]> {
    try {
      if (!this.#worker) throw new Error("the server sent a blob, but the module is not running");
      return await this.#worker.fold(history, update);
    } catch (error) {
      this.#use(undefined);
      throw error;
    }
  }

  async #load(url: string, history: () => Steps): Promise<void> {
    const { signal } = this.#publisher;
    const [module, { FoldWorker }] = await Promise.all([
      WebAssembly.compileStreaming(fetch(url, { signal })),
      import("./fold-worker.ts"),
    ]);
    this.#use(await FoldWorker.start(module, history(), signal));
  }

  #use(worker: FoldWorker | undefined): void {
    this.#worker = worker;
    this.onChange();
    this.#publisher.setFold(this.mode.fold);
  }
}
