import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/**/*.test.{mjs,js,ts}"],
    globalSetup: "test/support/global-setup.mjs",
    // LangGraph's validation suite calls describe and it without importing them.
    globals: true,
    // Each worker also runs a server and a browser. A third uses the time in which the others wait for timers.
    maxWorkers: 3,
    // A worker loads LangChain and Playwright once, which takes longer than many files' tests.
    isolate: false,
    testTimeout: 60_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 30_000, interval: 25 } },
  },
});
