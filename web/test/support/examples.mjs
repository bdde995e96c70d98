// What it takes to run an application as a newcomer would, in either language.
import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { cp, mkdtemp, symlink } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { repository } from "./binary.mjs";

/** scripts/with-python makes it. */
export const python = process.env.CHATFOLD_TEST_PYTHON ?? join(repository, ".cache/python/bin/python");

/** Builds the package in a copy, because other tests rebuild dist/ meanwhile. */
export async function buildCopy(checkout = repository) {
  const web = await mkdtemp(join(tmpdir(), "chatfold-example-"));
  for (const name of ["src", "example", "build.mjs", "package.json", "tsconfig.json"]) {
    await cp(join(checkout, "web", name), join(web, name), { recursive: true });
  }
  await symlink(join(repository, "web/node_modules"), join(web, "node_modules"));
  await promisify(execFile)(process.execPath, ["build.mjs", "--package"], { cwd: web });
  return web;
}

export const languages = existsSync(python) ? ["JavaScript", "Python"] : ["JavaScript"];
