import { execFile, execFileSync } from "node:child_process";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { buildSync } from "esbuild";
import "../langgraph/no-tracing.mjs";
import { python } from "../support/examples.mjs";
import { repository } from "../support/index.mjs";

/** The folder with a released commit's files. It is empty text in a clone without that history. */
export const sourceOf = (commit) =>
  execFileSync(join(repository, "scripts/released-source"), [commit], { encoding: "utf8" }).trim();

/** That of the last release. */
export const source = sourceOf("2916c23");

/** Builds a released server, and has `startServer` start that one from now on. */
export function useServerOf(folder) {
  process.env.CHATFOLD_BIN = join(folder, "chatfold");
  execFileSync("go", ["build", "-buildvcs=false", "-o", "chatfold", "."], { cwd: folder, stdio: "inherit" });
}

/** For `describe.skipIf(skipReleased())`. */
export function skipReleased() {
  if (!source)
    process.stderr.write("\n*** SKIPPING THE RELEASED PROGRAMS: this clone lacks their commit ***\n\n");
  return !source;
}

/** Builds the released saver as its package did, and returns its class. */
export async function releasedSaver(folder = source) {
  const outfile = join(folder, "web/dist/langgraph.js");
  const entryPoints = [join(folder, "web/src/langgraph/index.ts")];
  buildSync({ entryPoints, outfile, bundle: true, format: "esm", packages: "external" });
  return (await import(pathToFileURL(outfile).href)).ChatfoldSaver;
}

/** Runs agent.py with the saver of a checkout, and returns what it prints. */
export async function runPythonAgent(checkout, server, thread, command) {
  const env = { ...process.env, CHATFOLD_TOKEN: server.token, PYTHONPATH: join(checkout, "python/src") };
  const args = [join(repository, "web/test/released/agent.py"), server.url, thread, command];
  const { stdout } = await promisify(execFile)(python, args, { env, maxBuffer: 64e6 });
  return JSON.parse(stdout);
}
