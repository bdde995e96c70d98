// Measures the panel in Chromium against a real server, over an emulated 10 Mbit/s link.
//
//   node bench/panel.mjs [--file LONG_CHAT.jsonl] [--large-file SCALE_10.jsonl] [--runs 7]
//
// Without files, it generates long-chat at scale 1 and 10.
import { cpus } from "node:os";
import { parseArgs } from "node:util";
import { launchBrowser, startServer } from "../test/support/index.mjs";
import { measureLoading } from "./panel.loading.mjs";
import { measureSmoothness } from "./panel.smoothness.mjs";

const { values } = parseArgs({
  options: {
    file: { type: "string" },
    "large-file": { type: "string" },
    runs: { type: "string", default: "7" },
  },
});
const runs = Number(values.runs);
if (!Number.isInteger(runs) || runs < 1) throw new Error("--runs must be a positive whole number");

const server = await startServer();
const browser = await launchBrowser();
try {
  console.log(`Chromium ${browser.version()}, ${cpus().length} × ${cpus()[0].model}`);
  const load = (file, scale) => (file ? server.importFile(file) : server.importWorkload("long-chat", scale));
  await measureLoading(browser, server, await load(values.file, 1), runs);
  await measureSmoothness(browser, server, await load(values["large-file"], 10));
} finally {
  await browser.close();
  await server.close();
}
