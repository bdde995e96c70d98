import { File, OpenFile, WASI } from "@bjorn3/browser_wasi_shim";

/** The calls that return a number return the output's length, or minus the length of an error message. */
interface Exports {
  readonly memory: WebAssembly.Memory;
  fold_version(): number;
  input(size: number): number;
  output(): number;
  cut(keep: number): number;
  apply(): number;
  restore(): number;
}

/** Moves text in and out of one instance of fold.wasm. */
export class Instance {
  readonly #exports: Exports;

  static async start(module: WebAssembly.Module): Promise<Instance> {
    const standardStreams = [0, 1, 2].map(() => new OpenFile(new File([])));
    const wasi = new WASI([], [], standardStreams, { debug: false });
    const instance = await WebAssembly.instantiate(module, { wasi_snapshot_preview1: wasi.wasiImport });
    const exports = instance.exports as unknown as Exports;
    wasi.initialize({ exports });
    return new Instance(exports);
  }

  private constructor(exports: Exports) {
    this.#exports = exports;
  }

  get version(): number {
    return this.#exports.fold_version();
  }

  cut(keep: number): string {
    return this.#output(this.#exports.cut(keep));
  }

  call(method: "apply" | "restore", input: string): string {
    const bytes = new TextEncoder().encode(input);
    this.#view(this.#exports.input(bytes.length), bytes.length).set(bytes);
    return this.#output(this.#exports[method]());
  }

  #output(length: number): string {
    const text = new TextDecoder().decode(this.#view(this.#exports.output(), Math.abs(length)));
    if (length < 0) throw new Error(text);
    return text;
  }

  /** Any call may grow the memory, which detaches older views. A pointer past 2 GiB arrives negative. */
  #view(pointer: number, length: number): Uint8Array {
    return new Uint8Array(this.#exports.memory.buffer, pointer >>> 0, length);
  }
}
