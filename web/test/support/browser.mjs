import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";

/** The path of the first of these programs that is on PATH. */
export function findProgram(...names) {
  return (process.env.PATH ?? "")
    .split(delimiter)
    .flatMap((directory) => names.map((name) => join(directory, name)))
    .find(existsSync);
}

/** Without a path it warns and is true; under CI it throws. */
export function skipWithout(name, path) {
  if (path) return false;
  if (process.env.CI === "true") throw new Error(`${name} is not on PATH, and CI may not skip a suite`);
  process.stderr.write(`\n*** SKIPPING A BROWSER SUITE: ${name} is not on PATH ***\n\n`);
  return true;
}

// The shell is Chromium without its windows and toolbars, which cost two thirds of a short test's time.
const executablePath = findProgram("chromium-headless-shell", "chromium", "chromium-browser");

/** For `describe.skipIf(skipBrowser())`. */
export function skipBrowser() {
  return skipWithout("chromium", executablePath);
}

/** Starts headless Chromium, and returns Playwright's Browser. */
export function launchBrowser({ args = [], ...options } = {}) {
  if (!executablePath) throw new Error("chromium is not on PATH");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic", ...args], ...options });
}
