// An AI SDK agent on chatfold, beside the AI SDK's own recipe: resumable-stream on Redis, and the messages saved to
// PostgreSQL. It needs Linux, Chromium and redis-server. From the repository's root:
//   scripts/with-postgres npm --prefix web run bench:ai-sdk [-- --answers 500 --rate 20 --tokens 60 --only first|reload|cpu]
import { createHash } from "node:crypto";
import { cpus } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { measureReload } from "./ai-sdk/reload.mjs";
import { startChatfold, startRecipe, userMessage } from "./ai-sdk/subjects.mjs";
import { now, TOKEN_LENGTH } from "./streaming/tokens.mjs";
import { cpuOf, interleave, median } from "./support/measures.mjs";

const { values: flags } = parseArgs({
  options: {
    answers: { type: "string", default: "500" },
    rate: { type: "string", default: "20" },
    tokens: { type: "string", default: "60" },
    only: { type: "string", default: "" },
  },
});
const [answers, rate, tokens] = [flags.answers, flags.rate, flags.tokens].map(Number);
if (![answers, rate, tokens].every((count) => Number.isInteger(count) && count > 0)) {
  throw new Error("--answers, --rate and --tokens must be whole numbers above 0");
}

/** Questions of one line, and answers of 2 KB of Markdown. */
function chatOf(length) {
  const words = (seed) =>
    createHash("shake256", { outputLength: 90 }).update(seed).digest("hex").match(/.{5}/g).join(" ");
  return Array.from({ length }, (_, at) => {
    if (at % 2 === 0) return userMessage(words(`${at}`));
    const lines = Array.from(
      { length: 9 },
      (_, line) => `${line % 3 ? "- " : "\n**So** "}${words(`${at} ${line}`)}`,
    );
    const text = `Answer ${at}\n${lines.join("\n")}`;
    return {
      id: `a${at}`,
      role: "assistant",
      parts: [{ type: "step-start" }, { type: "text", text, state: "done" }],
    };
  });
}

async function until(holds) {
  for (const deadline = now() + 120_000; !holds(); await sleep(10)) {
    if (now() > deadline) throw new Error("tokens are missing after two minutes; is the machine busy?");
  }
}

/** From the browser's request to the first token, in a chat that has so many messages at first. */
async function firstToken(subjects, length, rounds) {
  const chats = await Promise.all(subjects.map((subject) => subject.open(chatOf(length))));
  const samples = await interleave(chats, rounds, async (chat) => {
    const start = now();
    const time = await new Promise((resolve, reject) =>
      chat.send({}, () => resolve(now() - start)).catch(reject),
    );
    await sleep(200); // the run ends meanwhile
    return time;
  });
  for (const chat of chats) chat.close();
  return samples.map(median);
}

/** The CPU of every process but the browsers', while all answers stream. */
async function cpuPerToken(subject) {
  let [length, chats] = [0, []];
  const onText = (text) => {
    length += text.length;
  };
  while (chats.length < answers) {
    const more = await Promise.all(
      Array.from({ length: Math.min(20, answers - chats.length) }, () => subject.open([])),
    );
    await Promise.all(more.map((chat) => chat.send({ holds: true }, onText)));
    chats = chats.concat(more);
  }
  await until(() => length === answers * TOKEN_LENGTH);
  const before = cpuOf(subject.pids());
  subject.app.send({ tokens, rate });
  await until(() => length === answers * (1 + tokens) * TOKEN_LENGTH);
  const spent = cpuOf(subject.pids()) - before;
  for (const chat of chats) chat.close();
  await subject.close(); // its runs would go on costing the database
  return spent / (answers * tokens);
}

const subjects = [await startChatfold(), await startRecipe()];
const line = (label, ...cells) =>
  console.log(label.padEnd(40) + cells.map((cell) => cell.padStart(20)).join(""));
const row = (label, figures, compare, goal = "") =>
  line(label, ...figures.map((figure) => figure.toFixed(1)), compare(...figures), goal);
const later = (ours, theirs) => `${(ours - theirs).toFixed(1)} later`;
console.log(`${cpus().length} × ${cpus()[0].model}`);
line("", "chatfold", "recipe", "", "goal");
if ("first".includes(flags.only)) {
  await firstToken(subjects, 0, 8); // warms both up
  row("first token, short chat, ms", await firstToken(subjects, 2, 15), later, "10 later");
  row("first token, 400 messages, ms", await firstToken(subjects, 400, 7), later);
}
if ("reload".includes(flags.only)) {
  const sooner = (ours, theirs) => `${(theirs / ours).toFixed(1)} times sooner`;
  row(
    "reload of 400 messages, ms",
    await measureReload(...subjects, chatOf(400), 5),
    sooner,
    "5 times sooner",
  );
}
if ("cpu".includes(flags.only)) {
  const cpu = [await cpuPerToken(subjects[0]), await cpuPerToken(subjects[1])];
  row(
    `CPU per token, ${answers} answers of ${rate}/s, µs`,
    cpu,
    (ours, theirs) => `${(ours / theirs).toFixed(2)} times`,
    "less",
  );
} else await Promise.all(subjects.map((subject) => subject.close()));
