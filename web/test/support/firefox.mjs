import { launch } from "puppeteer-core";
import { findProgram, skipWithout } from "./browser.mjs";

const executablePath = findProgram("firefox-esr", "firefox");

/** Like `skipBrowser`. */
export function skipFirefox() {
  return skipWithout("firefox-esr", executablePath);
}

/** Starts headless Firefox, and returns Puppeteer's Browser. Playwright drives only its own build of Firefox. */
export function launchFirefox() {
  return launch({ browser: "firefox", executablePath, timeout: 120_000 });
}
