// ChatfoldSaver beside LangGraph's Postgres saver, on one PostgreSQL cluster. From the repository's root:
//   scripts/with-postgres npm --prefix web run bench:langgraph [-- --turns 200 --visits 5]
import { execFileSync } from "node:child_process";
import { cpus } from "node:os";
import { parseArgs } from "node:util";
import { deflateSync } from "node:zlib";
import { MessagesDeltaValue, MessagesValue } from "@langchain/langgraph";
import "../test/langgraph/no-tracing.mjs";
import { launchBrowser, repository } from "../test/support/index.mjs";
import { MESSAGE_BYTES, prose, Subject } from "./langgraph/subject.mjs";
import { Visitor } from "./langgraph/visitor.mjs";
import { interleave, median, quantile } from "./support/measures.mjs";

const { values: flags } = parseArgs({
  options: { turns: { type: "string", default: "200" }, visits: { type: "string", default: "5" } },
});
const [turns, visits] = [Number(flags.turns), Number(flags.visits)];
if (![turns, visits].every((count) => Number.isInteger(count) && count > 0)) {
  throw new Error("--turns and --visits must be whole numbers above 0");
}

execFileSync(process.execPath, ["web/build.mjs", "--package"], { cwd: repository, stdio: "inherit" });

const subjects = [
  new Subject("Postgres saver", "postgres", MessagesValue),
  new Subject("chatfold", "chatfold", MessagesValue),
  new Subject("Postgres saver, DeltaChannel", "postgres", MessagesDeltaValue),
  new Subject("chatfold, DeltaChannel", "chatfold", MessagesDeltaValue),
];

const mean = (values) => values.reduce((sum, value) => sum + value) / values.length;

function printRow(label, samples, summarize) {
  const values = samples.map(summarize);
  const cells = values.map((value) =>
    value.toLocaleString("en", { maximumFractionDigits: value < 100 ? 1 : 0 }),
  );
  const ratios = [values[0] / values[1], values[2] / values[3]].map((ratio) => ratio.toFixed(2));
  console.log(`| ${[label, cells[0], cells[1], ratios[0], cells[2], cells[3], ratios[1]].join(" | ")} |`);
}

function printHead() {
  const deflated = deflateSync(prose(1)).length;
  console.log(
    `${turns} turns of two ${MESSAGE_BYTES}-byte messages, each deflating to about ${deflated} bytes.`,
  );
  console.log(`${cpus().length} x ${cpus()[0].model}, Node.js ${process.version}.`);
  console.log("A ratio is the Postgres saver's figure over chatfold's: below 1, chatfold loses.\n");
  const [a, b, c, d] = subjects.map(({ name }) => name);
  console.log(`| | ${a} | ${b} | ratio | ${c} | ${d} | ratio |\n|---|${"--:|".repeat(6)}`);
}

async function measureTurns() {
  await interleave(subjects, 20, (subject) => subject.turn("warm-up"));
  const before = await interleave(subjects, 1, (subject) => subject.storedBytes());
  const times = await interleave(subjects, turns, (subject) => subject.turn());
  const after = await interleave(subjects, 1, (subject) => subject.storedBytes());
  printRow("stored, KB", after, ([bytes], index) => (bytes - before[index][0]) / 1000);
  printRow("turn, mean, ms", times, mean);
  printRow("turn, median, ms", times, median);
  printRow("turn, 95th percentile, ms", times, (all) => quantile(all, 0.95));
  printRow("first 20 turns, median, ms", times, (all) => median(all.slice(0, 20)));
  printRow("last 20 turns, median, ms", times, (all) => median(all.slice(-20)));
}

async function measureVisits(browser) {
  const visitors = [];
  const first = await interleave(subjects, visits, async (subject, index) => {
    await visitors[index]?.close();
    visitors[index] = await Visitor.start(browser, subject);
    return visitors[index].visit();
  });
  const again = await interleave(subjects, visits, async (subject, index) => {
    await subject.turn();
    return visitors[index].visit();
  });
  await Promise.all(visitors.map((visitor) => visitor.close()));
  for (const [label, samples] of [
    ["first visit", first],
    ["return after one more turn", again],
  ]) {
    printRow(`${label}, ms`, samples, (all) => median(all.map(({ ms }) => ms)));
    printRow(`${label}, KB`, samples, (all) => median(all.map(({ bytes }) => bytes)) / 1000);
  }
}

const browser = await launchBrowser();
try {
  for (const subject of subjects) await subject.start();
  printHead();
  await measureTurns();
  await measureVisits(browser);
} finally {
  await browser.close();
  for (const subject of subjects) await subject.close();
}
