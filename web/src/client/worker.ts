// The worker's entry. It answers each call with one message.
import { Instance } from "./instance.ts";

export type WorkerCall =
  | { method: "start"; module: WebAssembly.Module }
  | { method: "cut"; keep: number }
  | { method: "apply" | "restore"; input: string };

export type WorkerAnswer = { output: string } | { error: string };

let instance: Instance;

async function run(call: WorkerCall): Promise<string> {
  switch (call.method) {
    case "start":
      instance = await Instance.start(call.module);
      return String(instance.version);
    case "cut":
      return instance.cut(call.keep);
    default:
      return instance.call(call.method, call.input);
  }
}

const answer = (message: WorkerAnswer) => postMessage(message);

addEventListener("message", ({ data }: MessageEvent<WorkerCall>) => {
  run(data).then(
    (output) => answer({ output }),
    (error) => answer({ error: String(error) }),
  );
});
