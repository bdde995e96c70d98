import { execFileSync, spawn } from "node:child_process";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { repository } from "../../test/support/index.mjs";

const command = join(repository, "web/.cache/link");
let isBuilt = false;

/** A link to a URL on loopback, with a delay each way. `counts()` gives its round trips and its bytes so far. */
export async function startLink(target, delayMs) {
  if (!isBuilt)
    execFileSync("go", ["build", "-o", command, "./server/internal/bench/link"], { cwd: repository });
  isBuilt = true;
  const flags = ["-port", new URL(target).port, "-delay", `${delayMs}ms`];
  const child = spawn(command, flags, { stdio: ["pipe", "pipe", "inherit"] });
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  return {
    url: Object.assign(new URL(target), { port: (await lines.next()).value }).href.replace(/\/$/, ""),
    async counts() {
      child.stdin.write("\n");
      return JSON.parse((await lines.next()).value);
    },
    close: () => child.stdin.end(),
  };
}
