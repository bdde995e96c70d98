import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";

const executablePath = (process.env.PATH ?? "")
  .split(delimiter)
  .flatMap((directory) => ["chromium", "chromium-browser"].map((name) => join(directory, name)))
  .find(existsSync);

/** For `describe.skipIf(skipBrowser())`. Without Chromium it warns and is true; under CI it throws. */
export function skipBrowser() {
  if (executablePath) return false;
  if (process.env.CI === "true") throw new Error("chromium is not on PATH, and CI may not skip a suite");
  process.stderr.write("\n*** SKIPPING A BROWSER SUITE: chromium is not on PATH ***\n\n");
  return true;
}

/** Starts headless Chromium, and returns Playwright's Browser. */
export function launchBrowser({ args = [], ...options } = {}) {
  if (!executablePath) throw new Error("chromium is not on PATH");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic", ...args], ...options });
}
