// What tests and benchmarks share. Nothing here depends on vitest.
export { binary, repository } from "./binary.mjs";
export { launchBrowser, skipBrowser } from "./browser.mjs";
export { createDatabase } from "./database.mjs";
export { startRun } from "./runs.mjs";
export { API, startServer } from "./server.mjs";
export { message, pack, startChat, Writer } from "./writer.mjs";
