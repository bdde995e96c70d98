import type { Folder } from "./folder.ts";
import type { Output } from "./output.ts";
import type { Step } from "./steps.ts";

/** Decides who folds: the server until the module is ready, and for good once the module has failed. */
export class Folding {
  /** Called when `mode` changes. */
  onChange = () => {};
  readonly #output: Output;
  /** Undefined once loading has begun, or if it never should. */
  #moduleURL: string | undefined;
  #folder: Folder | undefined;

  constructor(moduleURL: string | undefined, output: Output) {
    this.#moduleURL = moduleURL;
    this.#output = output;
  }

  /** The fields that tell the server what to send. */
  get mode(): { fold: "client"; fold_version: number } | { fold: "server" } {
    return this.#folder ? { fold: "client", fold_version: this.#folder.version } : { fold: "server" };
  }

  /** Loads the module in the background, and gives it the history. Later calls do nothing. */
  start(history: () => readonly Step[]): void {
    if (this.#moduleURL) this.#load(this.#moduleURL, history).catch(() => {});
    this.#moduleURL = undefined;
  }

  /** Folds the items of `update`, a socket message, after `history`. */
  async fold(history: readonly Step[], update: string): Promise<Step[]> {
    try {
      if (!this.#folder) throw new Error("the server sent a blob, but the module is not running");
      return await this.#folder.fold(history, update);
    } catch (error) {
      this.#use(undefined);
      throw error;
    }
  }

  async #load(url: string, history: () => readonly Step[]): Promise<void> {
    const { signal } = this.#output;
    const [module, { Folder }] = await Promise.all([
      WebAssembly.compileStreaming(fetch(url, { signal })),
      import("./folder.ts"),
    ]);
    this.#use(await Folder.start(module, history(), signal));
  }

  #use(folder: Folder | undefined): void {
    this.#folder = folder;
    this.onChange();
    this.#output.setFold(this.mode.fold);
  }
}
