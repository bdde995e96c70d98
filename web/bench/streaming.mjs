// Drafts beside resumable-stream on Redis and @durable-streams/server. It needs Linux and redis-server.
// From the repository's root:
//   scripts/with-postgres npm --prefix web run bench:streaming [-- --answers 500,50,1 --rate 50 --seconds 5 --delay 1 --only chatfold]
import { once } from "node:events";
import { cpus } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { startChatfold, startDurable, startResumable } from "./streaming/subjects.mjs";
import { dueAt, now, TOKEN_LENGTH, tokenAt } from "./streaming/tokens.mjs";
import { cpuOf } from "./support/measures.mjs";

const { values: flags } = parseArgs({
  options: {
    // The most come first, so that the few are not measured while Node.js still compiles.
    answers: { type: "string", default: "500,50,1" },
    rate: { type: "string", default: "50" },
    seconds: { type: "string", default: "5" },
    delay: { type: "string" },
    only: { type: "string", default: "" },
  },
});
const [rate, seconds, ...sizes] = [flags.rate, flags.seconds, ...flags.answers.split(",")].map(Number);
if (![...sizes, rate, seconds].every((count) => Number.isInteger(count) && count > 0)) {
  throw new Error("--answers, --rate and --seconds must be whole numbers above 0");
}
if (!process.env.CHATFOLD_TEST_POSTGRES) throw new Error("run this under scripts/with-postgres");

const RELOAD_TOKENS = 5000;
/** A token that has not come this long after the last was due counts as missed. */
const PATIENCE_MS = 12_000;

const cpuByRole = (subject) =>
  Object.entries(subject.pids()).map(([role, pids]) => [role, cpuOf([pids].flat())]);

async function until(holds, deadline) {
  while (!holds() && now() < deadline) await sleep(20);
}

/** Streams so many answers, each to one subscriber. They stay unfinished. */
async function stream(subject, plan) {
  const ids = [];
  while (ids.length < plan.answers) ids.push(await subject.newAnswer());
  subject.writer.send({ ids });
  await once(subject.writer, "message");

  const delays = [];
  const subscribers = [];
  for (const [answer, id] of ids.entries()) {
    let index = 0;
    const onText = (text) => {
      const time = now();
      // After a wrong or missing token, none of that answer's counts.
      for (let at = 0; at < text.length && text.startsWith(tokenAt(index), at); at += TOKEN_LENGTH) {
        delays.push(time - dueAt(plan, answer, index++));
      }
    };
    subscribers.push(subject.subscribe(id, onText));
    if (subscribers.length % 50 === 0) await Promise.all(subscribers);
  }
  await Promise.all(subscribers);
  await subject.settle?.();

  const total = plan.answers * plan.tokens;
  const before = { ...(await subject.counters()), cpu: cpuByRole(subject) };
  plan.startsAt = now();
  subject.writer.send({ plan });
  await until(() => delays.length === total, dueAt(plan, 0, plan.tokens) + PATIENCE_MS);
  const after = { cpu: cpuByRole(subject), ...(await subject.counters()) };
  const elapsed = (now() - plan.startsAt) / 1000;
  for (const subscriber of await Promise.all(subscribers)) subscriber.close();
  const sorted = Float64Array.from(delays).sort();
  const spent = after.cpu.map(([role, cpu], index) => [role, (cpu - before.cpu[index][1]) / total]);
  return {
    ids,
    missed: total - delays.length,
    delay: (quantile) => sorted[Math.floor((sorted.length - 1) * quantile)],
    cpu: spent.reduce((sum, [, cpu]) => sum + cpu, 0),
    cpuOfEach: Object.fromEntries(spent),
    transactions: (after.transactions - before.transactions) / elapsed,
    fsyncs: after.fsyncs - before.fsyncs,
  };
}

/** The bytes that a reload in mid-answer receives, before compression, for each of the text so far. */
async function reloadRatio(subject) {
  const { ids } = await stream(subject, { answers: 1, rate: RELOAD_TOKENS, tokens: RELOAD_TOKENS });
  let length = 0;
  const subscriber = await subject.subscribe(ids[0], (text) => {
    length += text.length;
  });
  await until(() => length === RELOAD_TOKENS * TOKEN_LENGTH, now() + PATIENCE_MS);
  subscriber.close();
  return subscriber.bytes / length;
}

async function measure(start) {
  const subject = await start(flags.delay);
  try {
    const reload = await reloadRatio(subject);
    const bySize = new Map();
    for (const answers of sizes) {
      bySize.set(
        answers,
        await stream(subject, { rate, answers, tokens: rate * (answers > 1 ? seconds : 2) }),
      );
    }
    return { reload, bySize };
  } finally {
    await subject.close();
  }
}

const subjects = {
  chatfold: startChatfold,
  "resumable-stream": startResumable,
  "durable-streams": startDurable,
};
const results = {};
for (const [name, start] of Object.entries(subjects)) {
  if (new RegExp(flags.only).test(name)) results[name] = await measure(start);
}

const rowsAt = (answers) => [
  ["tokens missed, or over 12 s late", ({ missed }) => missed, 0, "0"],
  ["median delay, ms", ({ delay }) => delay(0.5), 1, answers > 50 ? "25" : "8"],
  ["99th percentile of delay, ms", ({ delay }) => delay(0.99), 0],
  ["CPU per token, µs", ({ cpu }) => cpu, 1, answers > 1 ? "the better peer's" : ""],
  ...["writer", "first node", "second node", "store"].map((name) => [
    `  of which the ${name}`,
    ({ cpuOfEach }) => cpuOfEach[name],
    1,
  ]),
  ["writes a second", ({ transactions }) => transactions, 0, "no growth"],
  ["fsyncs", ({ fsyncs }) => fsyncs, 0, "none per token"],
];
const line = (label, cells, goal = "") =>
  console.log(`${label.padEnd(38)}${cells.map((cell) => cell.padStart(18)).join("")}   ${goal}`);
function row(label, read, digits, goal) {
  const figures = Object.values(results).map(read);
  const cells = figures.map((figure) => (Number.isFinite(figure) ? figure.toFixed(digits) : "-"));
  line(label, cells, goal);
}
console.log(`Answers of ${rate} tokens a second for ${seconds} s, on ${cpus().length} × ${cpus()[0].model}`);
line("", Object.keys(results), "goal");
for (const answers of sizes) {
  console.log(`${answers} at once`);
  for (const [label, read, ...rest] of rowsAt(answers)) {
    row(`  ${label}`, ({ bySize }) => read(bySize.get(answers)), ...rest);
  }
}
row("a reload's bytes per byte of text", ({ reload }) => reload, 2, "1.2");
console.log(
  "Writes are PostgreSQL's transactions, and Redis's commands. Both peers keep their text in memory alone, and sync nothing.",
);
