// What a turn costs, beside LangGraph's Postgres saver on one PostgreSQL cluster. From the repository's root:
//   scripts/with-postgres npm --prefix web run bench:turns -- short | many | long [--bytes 500] [--size N] [--played N] [--sqlite]
import { execFileSync } from "node:child_process";
import { cpus } from "node:os";
import { parseArgs } from "node:util";
import "../test/langgraph/no-tracing.mjs";
import { repository } from "../test/support/index.mjs";
import { interleave, median } from "./support/measures.mjs";
import { Subject } from "./turns/subject.mjs";

const { values: flags, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    bytes: { type: "string", default: "500" },
    size: { type: "string" },
    played: { type: "string", default: "100" },
    sqlite: { type: "boolean" },
  },
});
const TURNS_IN_A_CHAT = 5;
const AT_ONCE = 64;

/** A ratio is chatfold's figure over the Postgres saver's, and a goal is the most or the least that it should be. */
function printRow(label, [peer, ...ours], goal = "") {
  const text = (value) => value?.toLocaleString("en", { maximumFractionDigits: value < 100 ? 1 : 0 }) ?? "";
  const cells = ours.map((value) => text(value) + (peer && value ? ` (${(value / peer).toFixed(2)}×)` : ""));
  console.log(`| ${[label, text(peer), ...cells, goal].join(" | ")} |`);
}

async function withSubjects(options, use) {
  const subjects = [];
  try {
    for (const way of ["postgres", "handle", "invoke", "floor"]) {
      subjects.push(
        await Subject.start(way, { ...options, messageBytes: Number(flags.bytes), onSqlite: flags.sqlite }),
      );
    }
    await use(subjects);
  } finally {
    for (const subject of subjects) await subject.close();
  }
}

async function chat(subject, threadId) {
  const times = [];
  for (let turn = 1; turn <= TURNS_IN_A_CHAT; turn++) times.push(await subject.turn(threadId, turn));
  return times;
}

/** How much each of a subject's counters grew during some work, divided by the turns. */
async function perTurn(turns, counters, work) {
  const before = await counters();
  await work();
  const after = await counters();
  return Object.fromEntries(Object.keys(after).map((name) => [name, (after[name] - before[name]) / turns]));
}

async function countsOf({ links }) {
  const [server, database] = await Promise.all([links.server?.counts(), links.database?.counts()]);
  const { up = 0, down = 0 } = server ?? database ?? {};
  return { requests: server?.roundTrips, roundTrips: database?.roundTrips, bytes: up + down };
}

function printCpu(label, cpu) {
  const sum = ({ client, server, database }) => client + server + database;
  printRow(
    `${label}: CPU a turn, ms`,
    cpu.map((one) => sum(one) / 1000),
  );
  for (const part of ["client", "server", "database"])
    printRow(
      `of which the ${part}`,
      cpu.map((one) => one[part] / 1000),
    );
}

/** Chats of five turns, one turn at a time. */
async function short(chats = 40) {
  for (const delayMs of [undefined, 1]) {
    await withSubjects({ delayMs }, async (subjects) => {
      let count = 0;
      await interleave(subjects, chats / 2, (subject) => chat(subject, `${count++}`));
      const times = await interleave(subjects, chats, (subject) => chat(subject, `${count++}`));
      const link = delayMs ? "1 ms each way" : "loopback";
      printRow(
        `a short turn over ${link}, median, ms`,
        times.map((all) => median(all.flat())),
        "1×; 2×",
      );
      if (!delayMs) return;
      const counts = await interleave(subjects, 9, (subject) =>
        perTurn(
          TURNS_IN_A_CHAT,
          () => countsOf(subject),
          () => chat(subject, `${count++}`),
        ),
      );
      const medians = (name) => counts.map((all) => median(all.map((one) => one[name])) || undefined);
      printRow("requests", medians("requests"), "3");
      printRow("round trips to the database", medians("roundTrips"), "8; 2 a request");
      printRow("bytes to and from the application", medians("bytes"));
    });
  }
}

/** The same, 64 at once. */
function many(chats = 1000) {
  return withSubjects({}, async (subjects) => {
    let count = 0;
    const play = async (subject, left) => {
      const player = async () => {
        while (left-- > 0) await chat(subject, `${count++}`);
      };
      await Promise.all(Array.from({ length: AT_ONCE }, player));
    };
    const ROUNDS = 2;
    const turns = (chats / ROUNDS) * TURNS_IN_A_CHAT;
    const counters = (subject) => () => ({ ms: performance.now(), ...subject.cpu() });
    const rounds = await interleave(subjects, ROUNDS, (subject) =>
      perTurn(turns, counters(subject), () => play(subject, chats / ROUNDS)),
    );
    // The first round warms up.
    const last = rounds.map((all) => all.at(-1));
    printRow(
      `short turns a second, ${AT_ONCE} at once`,
      last.map(({ ms }) => 1000 / ms),
      "at least 2×",
    );
    printCpu("meanwhile", last);
    const stored = await interleave(subjects, 1, (subject) => subject.storedBytes());
    printRow(
      `${chats} chats of five turns on disk, MiB`,
      stored.map(([bytes]) => bytes && bytes / 2 ** 20),
      "0.5×",
    );
  });
}

/** One thread. It gets all but the last so many turns in one, as playing them takes minutes. */
function long(lastTurn = 2000) {
  const MEASURED = 9;
  return withSubjects({ delayMs: 0 }, async (subjects) => {
    for (const turns of [Math.ceil(lastTurn / 10), lastTurn]) {
      const taken = subjects.map(({ way }) =>
        Math.max(1, /postgres|floor/.test(way) ? turns : turns - flags.played),
      );
      const turn = (subject, index) => subject.turn(`${turns}`, ++taken[index]);
      const play = async (subject, index) => {
        await subject.skipTo(`${turns}`, taken[index]);
        while (taken[index] < turns) await turn(subject, index);
      };
      await Promise.all(subjects.map(play));
      const times = await interleave(subjects, MEASURED, turn);
      printRow(`turn ${turns}, median, ms`, times.map(median), "0.33×");
      const costs = await interleave(subjects, 1, (subject, index) =>
        perTurn(
          MEASURED,
          async () => ({ ...subject.cpu(), ...(await countsOf(subject)) }),
          async () => {
            for (let count = 0; count < MEASURED; count++) await turn(subject, index);
          },
        ),
      );
      printRow(
        "its KB to and from the application",
        costs.map(([{ bytes }]) => bytes / 1000),
      );
      printCpu(`turn ${turns}`, costs.flat());
    }
  });
}

const part = { short, many, long }[positionals[0]];
const size = flags.size && Number(flags.size);
if (!part) throw new Error("name a part: short, many or long");
if (
  ![Number(flags.bytes), Number(flags.played), size ?? 1].every(
    (count) => Number.isInteger(count) && count > 0,
  )
) {
  throw new Error("--bytes, --played and --size must be whole numbers above 0");
}
execFileSync(process.execPath, ["web/build.mjs", "--package"], { cwd: repository, stdio: "inherit" });
console.log(
  `Messages of ${flags.bytes} bytes. ${cpus().length} × ${cpus()[0].model}, Node.js ${process.version}.\n`,
);
console.log(
  "| | Postgres saver's `stream` | `handle` | plain `invoke` | No saver | Goal |\n|---|--:|--:|--:|--:|--:|",
);
await part(size);
