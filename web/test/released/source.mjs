import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { buildSync } from "esbuild";
import { repository } from "../support/index.mjs";

/** The folder with a released commit's files. It is empty text in a clone without that history. */
export const sourceOf = (commit) =>
  execFileSync(join(repository, "scripts/released-source"), [commit], { encoding: "utf8" }).trim();

/** That of the last release. */
export const source = sourceOf("2916c23");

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
